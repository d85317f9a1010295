"""Stores a load together with the decisions that bear on it."""

from typing import TYPE_CHECKING

from cliquescope.core.decisions import Action
from cliquescope.core.loads.reports import LoadReport
from cliquescope.core.loads.tables import Load
from cliquescope.features.review.ledgers import (
    new_decision,
    open_ledger,
    read_decisions,
    require_ledger,
)
from cliquescope.features.review.reloading import apply_fixes
from cliquescope.features.review.standing import Standing
from cliquescope.features.session import Session

if TYPE_CHECKING:
    from cliquescope.stores.ledger import Ledger


def store_load(session: Session, load: Load, brought: Ledger | None = None) -> LoadReport:
    """Store a load with the standing fixes made in it, and take in a copy's or export's ledger."""
    if brought and not brought.exists():
        brought = None
    ledger = open_ledger(session, to_write=False)
    standing = Standing(read_decisions(session, ledger))
    changes = standing.for_a_load()
    applied, taken_over = apply_fixes(load, changes) if changes else (set(), set())
    report = session.store.load(load)
    if brought:
        require_ledger(session).take_from(brought)
    elif ledger:  # A copy has the fixed values too, but no source gave it those.
        before = {finding for finding, fix in standing.fixes.items() if fix.is_taken_over}
        changed: dict[Action, set[str]] = {
            "resolved": taken_over - before,
            "returned": applied & before,
        }
        for action, findings in changed.items():
            if findings:
                about = [{"finding": finding} for finding in sorted(findings)]
                ledger.add(new_decision(action, about, "a load", None))
    return report
