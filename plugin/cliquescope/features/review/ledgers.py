"""Opens the place where a database's decisions are kept, and carries them along with its data."""

import getpass
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from cliquescope.core.decisions import Action, Decision, KeptAudit
from cliquescope.core.errors import StoreError, warn
from cliquescope.features.session import Session

if TYPE_CHECKING:
    from cliquescope.stores.ledger import Ledger

EXPORTED_LEDGER = "decisions.db"
"""The file in an export's folder that has its decisions."""


def new_decision(
    action: Action,
    about: pl.DataFrame | Sequence[Mapping[str, Any]],
    who: str | None,
    note: str | None,
) -> Decision:
    """Make a decision for a ledger, which gives it its id and its time.

    `about` has a row for each finding, with its id as `finding` and whatever else is to be kept.
    """
    if isinstance(about, pl.DataFrame):
        findings, detail = about["finding"].to_list(), about.write_ndjson()
    else:
        findings, detail = [row["finding"] for row in about], "\n".join(map(json.dumps, about))
    return Decision("", findings, action, who or _user_name(), "", note, detail)


def _user_name() -> str:
    try:
        return getpass.getuser()
    except OSError:  # A container's user may have no name.
        return "unknown"


def open_ledger(session: Session, *, to_write: bool) -> Ledger | None:
    """Open the ledger that the connection names, or else the store's own if there can be one."""
    if session.decisions is None:
        return session.store.ledger(to_write=to_write)
    from cliquescope.stores.ledger import Ledger  # Slow to import.

    ledger = Ledger.at(session.decisions)
    if session.may_merge_decisions and (own := session.store.ledger(to_write=False)):
        ledger.take_from(own)
    own = session.store.ledger(to_write=True) if to_write else None
    if own and ledger.place not in _moved_to(own.decisions()):
        own.add(new_decision("moved", [], None, ledger.place))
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
    if caveat := unread_decisions(session, decisions):
        warn(caveat)
    return [decision for decision in decisions if decision.decision != "moved"]


def unread_decisions(session: Session, decisions: Sequence[Decision]) -> str | None:
    """Say so if the decisions went on in a ledger that the connection does not name."""
    places = _moved_to(decisions)
    if session.decisions is not None or not places:
        return None
    return (
        f"This database has decisions and fixes in {places[-1]}, which were not read. "
        "Name that as `decisions` (--decisions)."
    )


def latest_decisions(decisions: Sequence[Decision]) -> dict[str, str]:
    """Give the id of the last decision on each finding."""
    return {finding: decision.id for decision in decisions for finding in decision.findings}


def _moved_to(decisions: Sequence[Decision]) -> list[str | None]:
    return [decision.note for decision in decisions if decision.decision == "moved"]


def forget_audited_values(session: Session) -> None:
    """Reduce the last audit to its ids, so that it holds nothing of what was dropped."""
    ledger = open_ledger(session, to_write=False)
    if ledger and (audit := ledger.last_audit()):
        texts = pl.col(pl.String).exclude("finding", "resolved", "check")
        ids = audit.findings.with_columns(pl.when(False).then(texts).name.keep())
        ledger.keep_audit(KeptAudit(ids, None))


def ledger_file(path: Path, mode: str) -> Ledger:
    from cliquescope.stores.ledger import Ledger  # Slow to import.

    return Ledger.in_file(path, mode)
