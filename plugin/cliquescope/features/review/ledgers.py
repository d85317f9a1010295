"""Opens the place where a database's decisions are kept, and carries them along with its data."""

import getpass
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from cliquescope.core.decisions import Action, Decision
from cliquescope.core.errors import StoreError, warn
from cliquescope.features.session import Session

if TYPE_CHECKING:
    from cliquescope.stores.ledger import Ledger

EXPORTED_LEDGER = "decisions.db"
"""The file in an export's folder that has its decisions."""


def new_decision(
    finding: str, action: Action, who: str | None, note: str | None, detail: str | None = None
) -> Decision:
    """Make a decision for a ledger, which gives it its id and its time."""
    try:
        return Decision("", finding, action, who or getpass.getuser(), "", note, detail)
    except OSError:  # A container's user may have no name.
        return Decision("", finding, action, "unknown", "", note, detail)


def open_ledger(session: Session, *, to_write: bool) -> Ledger | None:
    """Open the ledger that the connection names, or else the store's own if there can be one."""
    if session.decisions is None:
        return session.store.ledger(to_write=to_write)
    from cliquescope.stores.ledger import Ledger  # Slow to import.

    ledger = Ledger.at(session.decisions)
    if own := session.store.ledger(to_write=False):
        ledger.take_from(own)
    own = session.store.ledger(to_write=True) if to_write else None
    if own and ledger.place not in _moved_to(own.decisions()):
        own.add([new_decision("", "moved", None, ledger.place)])
    return ledger


def require_ledger(session: Session) -> Ledger:
    ledger = open_ledger(session, to_write=True)
    if ledger is None:
        raise StoreError(
            "There is no place to keep decisions, since the file is read-only or `cache_mb` is 0",
            "name a database for them as `decisions` (--decisions).",
        )
    return ledger


def read_decisions(session: Session, ledger: Ledger | None) -> list[Decision]:
    """List a ledger's decisions, and warn if the database has more in one that is not named."""
    decisions = ledger.decisions() if ledger else []
    if session.decisions is None and (places := _moved_to(decisions)):
        warn(
            f"This database has decisions and fixes in {places[-1]}, which were not read. "
            "Name that as `decisions` (--decisions)."
        )
    return [decision for decision in decisions if decision.decision != "moved"]


def _moved_to(decisions: list[Decision]) -> list[str | None]:
    return [decision.note for decision in decisions if decision.decision == "moved"]


def forget_audited_values(session: Session) -> None:
    """Reduce the last audit to its ids, so that it holds nothing of what was dropped."""
    ledger = open_ledger(session, to_write=False)
    findings = ledger.last_audit() if ledger else None
    if ledger and findings is not None:
        texts = pl.col(pl.String).exclude("finding", "resolved", "check")
        ledger.keep_audit(findings.with_columns(pl.when(False).then(texts).name.keep()))


def ledger_file(path: Path, mode: str) -> Ledger:
    from cliquescope.stores.ledger import Ledger  # Slow to import.

    return Ledger.in_file(path, mode)
