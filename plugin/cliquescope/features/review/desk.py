"""Holds a review in memory between requests, and reads only what the ledger has gained."""

import threading
from copy import copy
from typing import TYPE_CHECKING

import polars as pl

from cliquescope.core.decisions import Decision, KeptAudit
from cliquescope.core.paths import expanded
from cliquescope.features.audit import examine, run_audit
from cliquescope.features.audit.checks.own_rules import read_rules
from cliquescope.features.audit.gathering import Begin
from cliquescope.features.audit.stored import StoredRecords
from cliquescope.features.loading import FilePath
from cliquescope.features.review.ledgers import open_ledger, require_ledger
from cliquescope.features.review.reviewer import Reviewer
from cliquescope.features.review.worklist import Worklist
from cliquescope.features.session import Session

if TYPE_CHECKING:
    from cliquescope.stores.ledger import Ledger


class Desk:
    """What other reviewers and other audits add shows at the next call of `worklist`."""

    def __init__(
        self, session: Session, rules: FilePath | None, by: str | None, read_only: bool
    ) -> None:
        self.session = session = copy(session)
        session.may_merge_decisions = not read_only
        self.read_only, self._rules, self._by = read_only, rules, by
        self._own_rules = [] if rules is None else read_rules(expanded(rules))
        with session.read(quiet=True):  # Refuses a place that holds no network.
            pass
        self._ledger: Ledger | None = None if read_only else require_ledger(session)
        self.cancelled: set[str] = set()
        """The decisions that were undone here, and those that undid them."""
        self._lock = threading.Lock()
        self._kept: KeptAudit | None = None
        self._worklist: Worklist | None = None

    def worklist(self, *made: Decision) -> Worklist | None:
        """Give the review as it stands, or None before an audit. `made` were just recorded."""
        with self._lock:
            worklist = self._worklist
            self._ledger = ledger = self._ledger or open_ledger(self.session, to_write=False)
            if ledger is None:
                return worklist
            known = [*worklist.decisions, *made] if worklist else []
            decisions, kept = ledger.decisions(known), ledger.last_audit(self._kept)
            if kept is not self._kept:
                # The findings of an audit that a drop has emptied are not to be shown any more.
                is_whole = kept is not None and kept.not_checked is not None
                worklist = self._opened(kept, decisions) if kept and is_whole else None
                self._kept = kept and kept._replace(findings=pl.DataFrame())
            self._worklist = worklist and worklist.after(decisions)
            return self._worklist

    def _opened(self, audit: KeptAudit, decisions: list[Decision]) -> Worklist:
        """Open an audit. A later fix that the data does not show, as after a kill, is not done."""
        worklist = Worklist.of(audit).after(decisions)
        fixed = worklist.findings.filter(pl.col("audited") != "fixed", status="fixed")["finding"]
        fixes = [worklist.standing.fixes[id] for id in fixed if id in worklist.standing.fixes]
        if not fixes:
            return worklist
        changes = list(map(worklist.standing.as_made, fixes))
        with self.session.read(quiet=True) as snapshot:
            stored = StoredRecords(snapshot)
            new, old = stored.find([change.reversed() for change in changes]), stored.find(changes)
        lacking = {
            fix.id: "confirmed" if has_old or fix.change.is_skipped else "resolved"
            for fix, has_new, has_old in zip(fixes, new, old, strict=True)
            if not has_new
        }
        return worklist.corrected(lacking)

    def audit(self, begin: Begin) -> None:
        """Run the audit. If nothing may change, its findings are only held in memory."""
        if self.read_only:
            with self.session.read() as snapshot:
                audit = examine(self.session, snapshot, self._own_rules, begin)
            self._worklist = Worklist.of(audit)
        else:
            run_audit(self.session, self._rules, None, begin)
        self.worklist()

    def lacks_rules(self, worklist: Worklist) -> bool:
        """Say whether some findings are of the user's rules that another audit would not run."""
        names = worklist.findings["check"].unique()
        return bool(set(filter(None, names)) - {rule.name for rule in self._own_rules})

    def read_ahead(self) -> None:
        """Read the network, so that the first record to be shown does not wait for that."""
        with self.session.read(quiet=True) as snapshot:
            snapshot.read_everything()

    def reviewer(self, worklist: Worklist, note: str | None) -> Reviewer:
        assert self._ledger
        return Reviewer(self.session, self._ledger, worklist.standing, note, self._by)
