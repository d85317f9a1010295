"""What EXPLAIN and PROFILE report."""

from dataclasses import astuple, dataclass, fields
from typing import Any

import polars as pl

from cliquescope.core.values.columns import column_of


@dataclass
class Step:
    """One row of the plan."""

    match: int
    """Which MATCH of the query, from 1."""
    step: str
    slot: str | None
    detail: str
    candidates: int | None = None
    removed: int | None = None
    rows: int | None = None

    def count(self, **amounts: int) -> None:
        """Add to the named counts, which add up over batches."""
        for name, amount in amounts.items():
            setattr(self, name, (getattr(self, name) or 0) + int(amount))


class Plan:
    def __init__(self) -> None:
        self._steps: dict[tuple[Any, ...], Step] = {}

    def step(self, match: int, step: str, slot: str | None, detail: str) -> Step:
        """Find a step, or add it if it is new."""
        key = match, step, slot, detail
        if key not in self._steps:
            self._steps[key] = Step(*key)
        return self._steps[key]

    def columns(self) -> dict[str, pl.Series]:
        order = ["predicate", "index", "slot", "condition"]
        steps = sorted(self._steps.values(), key=lambda step: (step.match, order.index(step.step)))
        return {
            field.name: column_of([astuple(step)[at] for step in steps])
            for at, field in enumerate(fields(Step))
        }
