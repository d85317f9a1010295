"""Records a steward's decisions, and makes and undoes fixes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import polars as pl

from cliquescope.core.decisions import Decision, Verdict
from cliquescope.core.errors import OptionError, StoreError
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.values.columns import nulls
from cliquescope.core.values.spelling import texts_of
from cliquescope.features.review.changes import Change, is_same
from cliquescope.features.review.editing import LinkColumns, check_edits, link_columns, plan_edits
from cliquescope.features.review.ledgers import new_decision, read_decisions, require_ledger
from cliquescope.features.review.standing import Finding, Fix, Standing
from cliquescope.features.review.values import as_value
from cliquescope.features.session import Session

if TYPE_CHECKING:
    from cliquescope.stores.ledger import Ledger


@dataclass(frozen=True)
class Reviewer:
    """Acts under one name and with one note. `standing` is only read."""

    session: Session
    ledger: Ledger
    standing: Standing
    note: str | None
    by: str | None

    def __post_init__(self) -> None:
        for name, value in {"note": self.note, "by": self.by}.items():
            if value is not None and (not isinstance(value, str) or "\0" in value):
                raise OptionError(f"`{name}` has to be text")

    @classmethod
    def of(cls, session: Session, note: str | None, by: str | None) -> Reviewer:
        ledger = require_ledger(session)
        return cls(session, ledger, Standing(read_decisions(session, ledger)), note, by)

    def after(self, decision: Decision) -> Reviewer:
        """Give a reviewer who knows of a decision that was just made."""
        standing = self.standing.copy()
        standing.replay(decision)
        return replace(self, standing=standing)

    def decide(self, findings: pl.DataFrame, verdict: Verdict) -> Decision:
        about = findings.select("finding", "record", "property", "value")
        return self.ledger.add(new_decision(verdict, about, self.by, self.note))

    def fix(self, chosen: Sequence[tuple[Change, Finding]]) -> Decision:
        """Make some findings' changes, all together or not at all.

        The ledger is written first. If the process dies before the store is, the finding stays in
        the audit, and another `fix` or the next load completes the work.
        """
        standing, details, changes = self.standing.copy(), [], []
        # A trial, so that what is refused never shows as decided.
        with self.session.read(quiet=True) as snapshot:
            columns = link_columns(snapshot, [change for change, _ in chosen])
            for change, row in sorted(chosen, key=lambda pair: isinstance(pair[0].field, int)):
                kept, made = standing.propose(row, _as_stored(snapshot, change, columns))
                if is_same(kept.change.new, kept.change.old) or is_same(made.new, made.old):
                    raise OptionError(
                        f"{row['record']} has that value already, here or in the source",
                        "if that is right, dismiss the finding, or undo the earlier fix.",
                    )
                details.append(kept.detail())
                changes.append(made)
            check_edits(snapshot, changes, columns)
        recorded = self.ledger.add(new_decision("fixed", details, self.by, self.note))
        try:
            self.session.store.edit(lambda snapshot: plan_edits(snapshot, changes, columns))
        except StoreError, OptionError:
            self.ledger.withdraw(recorded)
            raise
        return recorded

    def undo_fixes(self, fixes: Sequence[Fix]) -> Decision:
        """Put back what fixes changed, unless that has changed since."""
        standing, changes = self.standing.copy(), []
        for fix in sorted(fixes, key=lambda fix: isinstance(fix.change.field, int)):
            if not fix.is_taken_over:
                changes.append(standing.as_made(fix))
                standing.remove(fix.id)
        if changes:
            with self.session.read(quiet=True) as snapshot:
                columns = link_columns(snapshot, changes)
            self.session.store.edit(lambda now: plan_edits(now, changes, columns, undo=True))
        details = [fix.detail() for fix in fixes]
        return self.ledger.add(new_decision("undone", details, self.by, self.note))


def _as_stored(snapshot: Snapshot, change: Change, columns: LinkColumns) -> Change:
    """Spell a change's new value as it will be read back, such as 19.9 for 19.90."""
    name, table = change.field, change.record.table
    if isinstance(name, int):
        return change
    if isinstance(table, str) and table in snapshot.table_number:
        (column,) = snapshot.columns(snapshot.table(table), [name])
    elif table in columns:
        column = columns[table].get(name, nulls(0))
    else:
        return change
    return change._replace(new=texts_of(as_value(change.new, name, column))[0])
