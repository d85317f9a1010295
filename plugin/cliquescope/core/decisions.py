"""What a ledger keeps: decisions about findings, and the last audit."""

import json
import re
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import polars as pl

Verdict = Literal["confirmed", "dismissed", "open"]
Action = Literal[Verdict, "fixed", "undone", "resolved", "returned", "moved"]
"""A load says `resolved` if the source has taken a fix over, and `returned` if the wrong value is
back. `moved` marks a ledger whose decisions went on in another."""


class Decision(NamedTuple):
    """What a reviewer, or a load, decided at one time about one finding or many."""

    id: str
    findings: Sequence[str]
    decision: Action
    who: str
    at: str
    note: str | None
    detail: str | None
    """A line of JSON for each finding: how it was listed and, for a fix, the change."""

    def details(self) -> list[dict[str, Any]]:
        if not self.detail:
            return [{"finding": finding} for finding in self.findings]
        return [json.loads(line) for line in self.detail.split("\n") if line]

    def first_detail(self) -> dict[str, Any]:
        """Read only the first of what may be very many lines."""
        first_line = re.match(".*", self.detail or "")
        return self._replace(detail=first_line and first_line[0]).details()[0]


class KeptAudit(NamedTuple):
    findings: pl.DataFrame
    not_checked: list[str] | None
    """It is None if only the findings' ids are kept, so that there is nothing to show."""
    id: str = ""
    at: str = ""
