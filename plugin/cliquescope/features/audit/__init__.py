"""The audit: one list of what is wrong in a network, by cause, and what is new since last time.

`gathering` runs the `checks`, which give `suspicions` about the records that `stored` describes.
`tracking` compares those with the last audit and the decisions, and `causes` ranks them.
"""

import re
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import polars as pl

from cliquescope.core.errors import OptionError, warn
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.paths import expanded
from cliquescope.core.runtime.limits import interruptible
from cliquescope.core.runtime.progress import progress
from cliquescope.features.audit import causes
from cliquescope.features.audit.checks.own_rules import OwnRule, read_rules
from cliquescope.features.audit.gathering import gather
from cliquescope.features.audit.stored import StoredRecords
from cliquescope.features.audit.tracking import KEPT, Tracker
from cliquescope.features.findings import marks_in
from cliquescope.features.loading import FilePath
from cliquescope.features.review.ledgers import (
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


class _Outcome(NamedTuple):
    findings: pl.DataFrame
    """With the columns of `KEPT`, and a `status` for those to show."""
    not_checked: list[str]


def run_audit(session: Session, rules: FilePath | None, reviewed: Any) -> Audit:
    """Audit the network, and remember the findings, so that the next audit can tell what is new."""
    started = time.perf_counter()
    own_rules = [] if rules is None else read_rules(expanded(rules))
    with interruptible(), progress("Audit"):
        if reviewed is not None:
            _record_marks(session, reviewed)
        with session.read() as snapshot:
            outcome = _examine(session, snapshot, open_ledger(session, to_write=False), own_rules)
        if ledger := open_ledger(session, to_write=True):
            ledger.keep_audit(outcome.findings.drop("status"))
        else:
            warn(
                "This audit was not kept, so the next cannot tell what is new. "
                "Name a database for it as `decisions` (--decisions)."
            )
    return _shown(outcome, snapshot, started)


def preview(session: Session, snapshot: Snapshot) -> Audit:
    """Audit one state of the network, and remember nothing of it."""
    started = time.perf_counter()
    return _shown(
        _examine(session, snapshot, open_ledger(session, to_write=False), []), snapshot, started
    )


def _examine(
    session: Session, snapshot: Snapshot, ledger: Ledger | None, rules: Sequence[OwnRule]
) -> _Outcome:
    stored = StoredRecords(snapshot)
    suspicions, not_checked = gather(stored, session.store, rules)
    standing = Standing(read_decisions(session, ledger))
    fixed = stored.fixed_findings(standing, list(standing.fixes.values()))
    holding = {row["finding"] for row in fixed if row["holds"]}
    # The store remembers a cell that a load left empty, also once a fix has filled it.
    suspicions = [
        one
        for one in suspicions
        if not (holding.intersection(one.ids) if one.is_cleared else standing.cleared(one.change()))
    ]
    names = {rule.name for rule in rules}
    rows = Tracker(ledger.last_audit() if ledger else None, standing, holding).follow(
        suspicions, names
    )
    if absent := sorted({row["check"] for row in rows if row["check"]} - names):
        not_checked.append(f"Your rules of an earlier audit: {', '.join(absent)}")
    still_wrong = {row["finding"] for row in rows}
    for fix, row in zip(standing.fixes.values(), fixed, strict=True):
        if fix.id not in still_wrong:
            status = "fixed" if row["holds"] and not fix.is_taken_over else "resolved"
            rows.append(row | {"status": status, "suggestion": fix.change.new})
    return _Outcome(pl.DataFrame(rows, {**KEPT, "status": pl.String}), not_checked)


def _shown(outcome: _Outcome, snapshot: Snapshot, started: float) -> Audit:
    by_cause, findings = causes.ranked(outcome.findings.filter(pl.col("status").is_not_null()))
    status, is_rare = pl.col("status"), pl.col("kind") == "rare"
    unsettled = findings.filter(status.is_in(causes.UNSETTLED))
    chance = pl.when(status == "confirmed").then(1.0).otherwise("probability")
    summary = {
        "findingCount": len(unsettled),
        "rareCount": len(unsettled.filter(is_rare)),
        "expectedErrors": round(unsettled.select(chance.sum()).item(), 1),
        "newCount": len(findings.filter(status == "new", ~is_rare)),
        "statuses": {name: int((findings["status"] == name).sum()) for name in causes.STATUSES},
        "notChecked": outcome.not_checked,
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
    read = {(one.finding, one.decision) for one in decisions if one.note == _FROM_A_LIST}
    new = []
    for finding, mark in marks.items():
        verdict: Any = "dismissed" if mark.is_dismissed else "open"
        is_change = (standing.verdicts.get(finding) == "dismissed") != mark.is_dismissed
        if is_change and (finding, verdict) not in read and finding not in standing.fixes:
            new.append(new_decision(finding, verdict, None, _FROM_A_LIST))
    ledger.add(new)


_FROM_A_LIST = "Marked in a reviewed list"


def look_up(session: Session, ids: list[str]) -> pl.DataFrame:
    """Give the findings with some ids, and those of the causes with them.

    They are as the last audit found them. An id that it lacks may be from a report or a procedure,
    so the network is examined for it.
    """

    def chosen(findings: pl.DataFrame) -> pl.DataFrame:
        is_named = pl.col("finding").is_in(ids) | pl.col("cause").is_in(ids)
        return findings.filter(is_named & pl.col("cause").is_not_null()).select(KEPT.names())

    def unknown(found: pl.DataFrame) -> list[str]:
        known = {*found["finding"], *found["cause"]}
        return [id for id in ids if id not in known]

    ledger = open_ledger(session, to_write=False)
    last = ledger.last_audit() if ledger else None
    found = KEPT.to_frame() if last is None else chosen(last)
    if unknown(found) and all(re.fullmatch("[cf][0-9a-f]{15}", id) for id in unknown(found)):
        with interruptible(), progress("Audit"), session.read() as snapshot:
            now = chosen(_examine(session, snapshot, ledger, []).findings)
        found = pl.concat([found, now]).unique("finding", keep="first", maintain_order=True)
    if lacking := unknown(found):
        raise OptionError(
            f"There is no finding or cause {lacking[0]!r}", "take its id from an audit."
        )
    return found
