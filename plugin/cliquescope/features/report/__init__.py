"""The HTML report."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cliquescope.core.errors import StoreError, file_errors
from cliquescope.core.paths import drafting, expanded, is_folder, is_replaceable
from cliquescope.core.runtime.limits import interruptible
from cliquescope.core.runtime.progress import progress
from cliquescope.features.audit import preview
from cliquescope.features.findings import Finder, dismissed_in
from cliquescope.features.session import Session
from cliquescope.procedures.communities import leiden
from cliquescope.procedures.context import ProcedureContext
from cliquescope.procedures.cores import core_anomalies, core_patterns
from cliquescope.procedures.network import Selection

_NODES_LISTED = 10
_OPENING = b"<!DOCTYPE html><!-- cliquescope report -->"


def _require_room(path: Path) -> None:
    """Refuse to replace any file but an earlier report."""
    if not is_folder(path.parent):
        raise StoreError(f"There is no folder {path.parent}")
    if not is_replaceable(path, _OPENING):
        raise StoreError(f"{path} exists, and is no report", "choose another name.")


@progress("Report")
def write_report(
    session: Session,
    path: str | os.PathLike[str],
    labels: Sequence[str] | None,
    limit: int,
    reviewed: Any,
) -> dict[str, Any]:
    """Write the findings and the network's structure, all from one state of it, as one file."""
    from cliquescope.features.report import page  # Slow to import.

    target = expanded(path).absolute()
    with file_errors(f"write {target}"):
        _require_room(target)
    dismissed = dismissed_in(session, reviewed)
    with interruptible(), session.read() as snapshot:
        finder = Finder(snapshot, session.store, dismissed)
        context = ProcedureContext.on(snapshot, session.store)
        slots = [labels] if isinstance(labels, str) else labels or finder.likely_labels()
        cliques = finder.odd_cliques(slots, limit)
        parts: dict[str, Any] = {
            "audit": preview(session, snapshot),
            "nodes": finder.odd_records(slots, "nodes", min(limit, _NODES_LISTED)),
            "anomalies": core_anomalies.run(context),
            "patterns": core_patterns.run(context).stats,
            "communities": leiden.run(context),
            "graph": context.network(Selection(None, None)).graph,
        }
    content = page.render(
        labels=slots, summary=snapshot.summary(), cliques=cliques, limit=limit, **parts
    )
    with drafting(target) as draft:
        draft.write_bytes(_OPENING + content.encode())
    highest = max((clique["score"] for clique in cliques), default=0.0)
    return {"path": str(target), "findings": len(cliques), "maxScore": highest}
