"""The HTML report."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cliquescope.graph.errors import StoreError, file_errors
from cliquescope.graph.paths import drafting, expanded, is_replaceable
from cliquescope.graph.progress import progress
from cliquescope.procedures.network import Selection
from cliquescope.review import Review, dismissed_in

_OPENING = b"<!DOCTYPE html><!-- cliquescope report -->"


def _require_room(path: Path) -> None:
    """Only an earlier report is replaced."""
    if not path.parent.is_dir():
        raise StoreError(f"There is no folder {path.parent}")
    if not is_replaceable(path, _OPENING):
        raise StoreError(f"{path} exists, and is no report", "choose another name.")


class Reporting(Review):
    @progress("Report")
    def report(
        self,
        path: str | os.PathLike[str],
        labels: Sequence[str] | None = None,
        *,
        limit: int = 20,
        reviewed: Any = None,
    ) -> dict[str, Any]:
        """Write one HTML file that needs no network. The options are those of `findings`."""
        from cliquescope.report import page  # Slow to import.

        target = expanded(path).absolute()
        with file_errors(f"write {target}"):
            _require_room(target)
        slots = [labels] if isinstance(labels, str) else labels or self._likely_labels()
        dismissed = dismissed_in(reviewed)
        cliques, summary = self._odd_cliques(slots, limit, dismissed)
        content = page.render(
            labels=slots,
            summary=summary,
            cliques=cliques,
            nodes=self._odd_records(slots, "nodes", min(limit, 10), dismissed)[0],
            anomalies=self.core_anomalies(),
            patterns=self.core_patterns().stats,
            communities=self.leiden(),
            graph=self._network(Selection(None, None)).graph,
        )
        with drafting(target) as draft:
            draft.write_bytes(_OPENING + content.encode())
        highest = max((each["score"] for each in cliques), default=0.0)
        return {"path": str(target), "findings": len(cliques), "maxScore": highest}
