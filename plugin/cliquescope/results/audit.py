"""The result of an audit."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from cliquescope.results.result import Result


class Audit(Result):
    """A row per cause, the likeliest faults first. `findings` has a row for each record."""

    def __init__(
        self, causes: Mapping[str, pl.Series], summary: dict[str, Any], findings: Result
    ) -> None:
        super().__init__(causes, summary)
        self.findings = findings

    def verdict(self) -> str:
        """Say in words how many findings there are, and how many are probably real."""
        summary = self.summary
        counts = [f"{count:,} {status}" for status, count in summary["statuses"].items() if count]
        if not counts:
            return "Nothing was found."
        return (
            f"Findings: {', '.join(counts)}. Probably real: about "
            f"{summary['expectedErrors']:,.0f} of the {summary['findingCount']:,} not yet settled."
        )
