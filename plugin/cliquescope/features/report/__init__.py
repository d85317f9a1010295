"""The HTML report."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cliquescope.core.errors import StoreError, file_errors
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.paths import drafting, expanded, is_folder, is_replaceable
from cliquescope.core.runtime.limits import interruptible
from cliquescope.core.runtime.progress import progress
from cliquescope.features.audit import preview
from cliquescope.features.audit.causes import UNSETTLED
from cliquescope.features.audit.evidence import picture_of
from cliquescope.features.audit.stored import StoredRecords
from cliquescope.features.findings import Finder, dismissed_in
from cliquescope.features.review.ledgers import open_ledger, read_decisions
from cliquescope.features.review.standing import Standing
from cliquescope.features.session import Session
from cliquescope.procedures.communities import leiden
from cliquescope.procedures.context import ProcedureContext
from cliquescope.procedures.cores import core_anomalies, core_patterns
from cliquescope.procedures.network import Selection

_NODES_LISTED, _FINDINGS_LISTED = 10, 10
_OPENING = b"<!DOCTYPE html><!-- cliquescope report -->"


def _require_room(path: Path) -> None:
    """Refuse to replace any file but an earlier report."""
    if not is_folder(path.parent):
        raise StoreError(f"There is no folder {path.parent}")
    if not is_replaceable(path, _OPENING):
        raise StoreError(f"{path} exists, and is no report", "choose another name.")


def _audit_parts(session: Session, snapshot: Snapshot, limit: int) -> dict[str, Any]:
    """Give the audit, and its first unsettled causes with a picture and their first findings."""
    audit, kept = preview(session, snapshot)
    stored = StoredRecords(snapshot)
    standing = Standing(read_decisions(session, open_ledger(session, to_write=False)))
    unsettled = [cause for cause in audit if cause["status"] in UNSETTLED]
    wrong = [cause for cause in unsettled if cause["kind"] != "rare"][:limit]
    rare = [cause for cause in unsettled if cause["kind"] == "rare"][:limit]
    first = audit.findings.to_polars().group_by("cause").head(_FINDINGS_LISTED)
    for cause in (*wrong, *rare):
        cause["findings"] = first.filter(cause=cause["cause"]).to_dicts()
        pictured = kept.filter(finding=cause["findings"][0]["finding"]).row(0, named=True)
        cause["picture"] = picture_of(stored, standing, pictured, kept)
    return {
        "audit": audit,
        "audit_parts": [("Probably wrong", wrong), ("Rare, but perhaps right", rare)],
    }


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
            **_audit_parts(session, snapshot, limit),
            "nodes": finder.odd_records(slots, "nodes", min(limit, _NODES_LISTED)),
            "anomalies": core_anomalies.run(context),
            "patterns": core_patterns.run(context).stats,
            "communities": leiden.run(context),
            "graph": context.network(Selection(None, None)).graph,
        }
    content = page.render(labels=slots, summary=snapshot.summary(), cliques=cliques, **parts)
    with drafting(target) as draft:
        draft.write_bytes(_OPENING + content.encode())
    highest = max((clique["score"] for clique in cliques), default=0.0)
    return {"path": str(target), "findings": len(cliques), "maxScore": highest}
