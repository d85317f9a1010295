"""What EXPLAIN and PROFILE report: a row for each operator, and for each step of a MATCH."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass, fields

import polars as pl

from cliquescope.core.values.columns import column_of
from cliquescope.query import syntax as s
from cliquescope.query.planning import operators as op

_STEPS = [None, "predicate", "index", "slot", "condition"]
_INDENT = "| "


@dataclass
class Step:
    """One row of the report."""

    operator: str
    match: int | None
    """Which MATCH of the query, from 1."""
    step: str | None
    slot: str | None
    detail: str
    candidates: int | None = None
    removed: int | None = None
    rows: int | None = None

    def count(self, **amounts: int) -> None:
        """Add to the named counts, which add up over batches."""
        for name, amount in amounts.items():
            setattr(self, name, (getattr(self, name) or 0) + int(amount))


class Section:
    """The rows of one operator."""

    def __init__(self, depth: int) -> None:
        self.depth = depth
        self.steps: dict[tuple[str | None, str | None, str], Step] = {}

    def add(self, step: Step) -> Step:
        """Add a step, unless an equal one is there, and give the one that counts."""
        return self.steps.setdefault((step.step, step.slot, step.detail), step)


class Report:
    def __init__(self) -> None:
        self._sections: list[Section] = []
        self._depth = 0

    def section(self) -> Section:
        self._sections.append(Section(self._depth))
        return self._sections[-1]

    @contextmanager
    def nested(self) -> Iterator[None]:
        """Indent the operators that are added inside the block."""
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1

    def columns(self) -> dict[str, pl.Series]:
        rows = [
            (_INDENT * section.depth + step.operator, *astuple(step)[1:])
            for section in self._sections
            for step in sorted(section.steps.values(), key=lambda step: _STEPS.index(step.step))
        ]
        return {
            field.name: column_of([row[at] for row in rows])
            for at, field in enumerate(fields(Step))
        }


def one_line(*parts: s.Syntax | None) -> str:
    return ", ".join(" ".join(part.span.text.split()) for part in parts if part)


def _window(operator: op.Limit | op.TopK) -> str:
    clauses = {"SKIP": operator.skip, "LIMIT": operator.limit}
    return " ".join(f"{word} {one_line(count)}" for word, count in clauses.items() if count)


def described(operator: op.Operator | op.Union) -> tuple[str, str] | None:
    """Name an operator and say what it works on. One that does no work itself gives None."""
    name = type(operator).__name__
    match operator:
        case op.Union():
            return name, "DISTINCT" if operator.distinct else "ALL"
        case op.Apply():
            return "OptionalApply" if operator.optional else name, ", ".join(
                op.names_of(operator.subquery)
            )
        case op.ShortestPath():
            return name, one_line(operator.path)
        case op.Unwind():
            return name, f"{one_line(operator.items)} AS {operator.variable.text}"
        case op.Call():
            return name, operator.clause.name.text if operator.clause.name else "SHOW PROCEDURES"
        case op.Filter():
            return name, one_line(operator.test)
        case op.Aggregate():
            return name, ", ".join(item.name for item in operator.items)
        case op.Sort():
            return name, one_line(*operator.keys)
        case op.Limit():
            return name, _window(operator)
        case op.TopK():
            return name, f"{one_line(*operator.keys)} {_window(operator)}"
        case op.Project():
            return name, ", ".join(operator.names)
    return None
