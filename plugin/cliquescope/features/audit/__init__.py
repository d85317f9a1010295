"""The audit: one list of what is wrong in a network, by cause, and what is new since last time.

`gathering` runs the `checks`, which give `suspicions` about the records that `stored` describes.
`tracking` compares those with the last audit and the decisions, and `causes` ranks them.
"""

import re
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import polars as pl

from cliquescope.core.decisions import KeptAudit, Verdict
from cliquescope.core.errors import OptionError, warn
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.paths import expanded
from cliquescope.core.runtime.limits import interruptible
from cliquescope.core.runtime.progress import progress
from cliquescope.features.audit import causes
from cliquescope.features.audit.checks.own_rules import OwnRule, read_rules
from cliquescope.features.audit.gathering import Begin, Step, gather
from cliquescope.features.audit.stored import StoredRecords
from cliquescope.features.audit.tracking import KEPT, Tracker
from cliquescope.features.findings import marks_in
from cliquescope.features.loading import FilePath
from cliquescope.features.review.ledgers import (
    latest_decisions,
    new_decision,
    open_ledger,
    read_decisions,
    require_ledger,
)
from cliquescope.features.review.standing import Standing
from cliquescope.features.session import Session
from cliquescope.results.audit import Audit
from cliquescope.results.result import Result

if TYPE_CHECKING:
    from cliquescope.stores.ledger import Ledger


def run_audit(
    session: Session, rules: FilePath | None, reviewed: Any, begin: Begin = lambda _: None
) -> Audit:
    """Audit the network, and remember the findings, so that the next audit can tell what is new."""
    started = time.perf_counter()
    own_rules = [] if rules is None else read_rules(expanded(rules))
    with interruptible(), progress("Audit"):
        if reviewed is not None:
            _record_marks(session, reviewed)
        with session.read() as snapshot:
            audit = examine(session, snapshot, own_rules, begin)
        if ledger := open_ledger(session, to_write=True):
            ledger.keep_audit(audit)
        else:
            warn(
                "This audit was not kept, so the next cannot tell what is new. "
                "Name a database for it as `decisions` (--decisions)."
            )
    return _shown(audit, snapshot, started)


def examine(
    session: Session,
    snapshot: Snapshot,
    rules: Sequence[OwnRule] = (),
    begin: Begin = lambda _: None,
) -> KeptAudit:
    """Audit one state of the network, and remember nothing of it."""
    stored, ledger = StoredRecords(snapshot), open_ledger(session, to_write=False)
    suspicions, not_checked = gather(stored, session.store, rules, begin)
    begin(Step.COMPARING)
    decisions = read_decisions(session, ledger)
    standing = Standing(decisions)
    fixed = stored.fixed_findings(standing, list(standing.fixes.values()))
    holding = {row["finding"] for row in fixed if row["holds"]}
    # The store remembers a cell that a load left empty, also once a fix has filled it.
    suspicions = [
        one
        for one in suspicions
        if not (holding.intersection(one.ids) if one.is_cleared else standing.cleared(one.change()))
    ]
    names = {rule.name for rule in rules}
    rows = Tracker(_last_findings(ledger), standing, holding).follow(suspicions, names)
    if absent := sorted({row["check"] for row in rows if row["check"]} - names):
        not_checked.append(f"Your rules of an earlier audit: {', '.join(absent)}")
    still_wrong = {row["finding"] for row in rows}
    for fix, row in zip(standing.fixes.values(), fixed, strict=True):
        if fix.id not in still_wrong:
            status = "fixed" if row["holds"] and not fix.is_taken_over else "resolved"
            rows.append(row | {"status": status})
    latest = latest_decisions(decisions)
    decided = pl.Series([latest.get(row["finding"]) for row in rows], dtype=pl.String)
    return KeptAudit(pl.DataFrame(rows, KEPT).with_columns(last_decision=decided), not_checked)


def _last_findings(ledger: Ledger | None) -> pl.DataFrame:
    audit = ledger.last_audit() if ledger else None
    parts = [KEPT.to_frame(), *([audit.findings] if audit else [])]
    return pl.concat(parts, how="diagonal").select(KEPT.names())


def preview(session: Session, snapshot: Snapshot) -> tuple[Audit, pl.DataFrame]:
    """Audit one state of the network, and also give all that is known of each finding."""
    started = time.perf_counter()
    audit = examine(session, snapshot)
    return _shown(audit, snapshot, started), audit.findings


def _shown(audit: KeptAudit, snapshot: Snapshot, started: float) -> Audit:
    by_cause, findings = causes.ranked(audit.findings.filter(pl.col("status").is_not_null()))
    status, is_rare = pl.col("status"), pl.col("kind") == "rare"
    unsettled = findings.filter(status.is_in(causes.UNSETTLED))
    chance = pl.when(status == "confirmed").then(1.0).otherwise("probability")
    summary = {
        "findingCount": len(unsettled),
        "rareCount": len(unsettled.filter(is_rare)),
        "expectedErrors": round(unsettled.select(chance.sum()).item(), 1),
        "newCount": len(findings.filter(status == "new", ~is_rare)),
        "statuses": {name: int((findings["status"] == name).sum()) for name in causes.STATUSES},
        "notChecked": audit.not_checked,
        "seconds": time.perf_counter() - started,
        **snapshot.summary(),
    }
    return Audit(
        by_cause.to_dict(), summary, Result(findings[causes.FINDING_COLUMNS].to_dict(), summary)
    )


def _record_marks(session: Session, reviewed: Any) -> None:
    """Record the marks under `dismissed` in a reviewed list, where they are not decided yet."""
    marks = marks_in(reviewed)
    ledger = require_ledger(session)
    decisions = read_decisions(session, ledger)
    standing = Standing(decisions)
    # A file that is passed every week must not overrule what was decided after it was first read.
    from_lists = [decision for decision in decisions if decision.note == _FROM_A_LIST]
    read = {(finding, one.decision) for one in from_lists for finding in one.findings}
    new: dict[Verdict, list[dict[str, str]]] = {}
    for finding, mark in marks.items():
        verdict: Verdict = "dismissed" if mark.is_dismissed else "open"
        is_change = (standing.verdicts.get(finding) == "dismissed") != mark.is_dismissed
        if is_change and (finding, verdict) not in read and finding not in standing.fixes:
            new.setdefault(verdict, []).append({"finding": finding})
    for verdict, about in new.items():
        ledger.add(new_decision(verdict, about, None, _FROM_A_LIST))


_FROM_A_LIST = "Marked in a reviewed list"


def look_up(session: Session, ids: list[str]) -> pl.DataFrame:
    """Give the findings with some ids, and those of the causes with them.

    They are as the last audit found them. An id that it lacks may be from a report or a procedure,
    so the network is examined for it.
    """

    def chosen(findings: pl.DataFrame) -> pl.DataFrame:
        is_named = pl.col("finding").is_in(ids) | pl.col("cause").is_in(ids)
        return findings.filter(is_named & pl.col("cause").is_not_null())

    def unknown(found: pl.DataFrame) -> list[str]:
        known = {*found["finding"], *found["cause"]}
        return [id for id in ids if id not in known]

    found = chosen(_last_findings(open_ledger(session, to_write=False)))
    if unknown(found) and all(re.fullmatch("[cf][0-9a-f]{15}", id) for id in unknown(found)):
        with interruptible(), progress("Audit"), session.read() as snapshot:
            now = chosen(examine(session, snapshot).findings)
        found = pl.concat([found, now]).unique("finding", keep="first", maintain_order=True)
    if lacking := unknown(found):
        raise OptionError(
            f"There is no finding or cause {lacking[0]!r}", "take its id from an audit."
        )
    return found
