"""Records a steward's decisions, and makes and undoes fixes."""

import json
from collections.abc import Sequence
from enum import Enum
from typing import Any, get_args

import polars as pl

from cliquescope.core.decisions import Verdict
from cliquescope.core.errors import OptionError, StoreError, suggest
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.values.columns import nulls
from cliquescope.core.values.spelling import texts_of
from cliquescope.features.audit import look_up
from cliquescope.features.review.changes import Change, is_same
from cliquescope.features.review.editing import plan_edits
from cliquescope.features.review.ledgers import new_decision, read_decisions, require_ledger
from cliquescope.features.review.standing import Fix, Standing
from cliquescope.features.review.values import as_text, as_value
from cliquescope.features.session import Session

Ids = str | Sequence[str]
"""The id of a finding or a cause, or several."""


class Default(Enum):
    SUGGESTION = "the suggestion"


def _listed(ids: Ids) -> list[str]:
    names = [ids] if isinstance(ids, str) else list(ids)
    if not all(isinstance(name, str) for name in names):
        raise OptionError("The id of a finding or a cause is text")
    return [name.strip().lower() for name in names]


def _require_texts(**given: object) -> None:
    for name, value in given.items():
        if value is not None and (not isinstance(value, str) or "\0" in value):
            raise OptionError(f"`{name}` has to be text")


def _require_unpinned(session: Session) -> None:
    if session.is_pinned:
        raise StoreError("Cannot fix inside `with db.snapshot()`", "fix before or after the block.")


def decide(
    session: Session, ids: Ids, verdict: Verdict, note: str | None, by: str | None
) -> dict[str, int]:
    """Decide findings, or each finding that some causes have now. Fixed ones stay as they are."""
    if verdict not in get_args(Verdict):
        hint = suggest(str(verdict), get_args(Verdict), "decisions")
        raise OptionError(f"A decision cannot be {verdict!r}", hint)
    _require_texts(note=note, by=by)
    names = _listed(ids)
    findings = look_up(session, names)
    ledger = require_ledger(session)
    fixes = Standing(read_decisions(session, ledger)).fixes
    if fixed := [name for name in names if name in fixes]:
        raise OptionError(f"{fixed[0]} is fixed", "undo the fix first.")
    described = findings.filter(~pl.col("finding").is_in(list(fixes))).select(
        "finding", "record", "property", "value"
    )
    decisions = [
        new_decision(row["finding"], verdict, by, note, json.dumps(row))
        for row in described.iter_rows(named=True)
    ]
    return {"findings": len(ledger.add(decisions))}


def fix(session: Session, ids: Ids, value: Any, note: str | None, by: str | None) -> dict[str, int]:
    """Change what some findings are about, all together or not at all.

    The ledger is written first. If the process dies before the store is, the finding stays in
    the audit, and another `fix` or the next load completes the work.
    """
    _require_unpinned(session)
    _require_texts(note=note, by=by)
    names = _listed(ids)
    findings = look_up(session, names)
    ledger = require_ledger(session)
    standing = Standing(read_decisions(session, ledger))
    chosen = _to_fix(findings, set(names), value, standing)
    fixes, changes = [], []
    with session.read(quiet=True) as snapshot:  # So that what is refused never shows as decided.
        for change, row in chosen:
            kept, made = standing.propose(row, _as_stored(snapshot, change))
            if is_same(kept.change.new, kept.change.old) or is_same(made.new, made.old):
                raise OptionError(
                    f"{kept.id} cannot be fixed: that is the value which it has in the source",
                    "if that is right, dismiss the finding, or undo the earlier fix.",
                )
            fixes.append(kept)
            changes.append(made)
        plan_edits(snapshot, changes)
    recorded = ledger.add([new_decision(one.id, "fixed", by, note, one.to_json()) for one in fixes])
    try:
        session.store.edit(lambda snapshot: plan_edits(snapshot, changes))
    except StoreError, OptionError:
        ledger.withdraw(recorded)
        raise
    return {"findings": len(recorded)}


def _as_stored(snapshot: Snapshot, change: Change) -> Change:
    """Spell a change's new value as it will be read back, such as 19.9 for 19.90."""
    name, table = change.field, change.record.table
    if isinstance(name, int):
        return change
    if isinstance(table, str) and table in snapshot.table_number:
        (column,) = snapshot.columns(snapshot.table(table), [name])
    elif not isinstance(table, str) and table in snapshot.edge_table_named:
        (edges,) = snapshot.edges([snapshot.edge_table_named[table]], properties=True)
        column = edges.properties.get(name, nulls(0))
    else:
        return change
    return change._replace(new=texts_of(as_value(change.new, name, column))[0])


def _to_fix(
    findings: pl.DataFrame, named: set[str], value: Any, standing: Standing
) -> list[tuple[Change, dict[str, Any]]]:
    """Give each finding its change. Of a cause, only those that are still open to a fix count."""
    chosen = []
    for row in findings.iter_rows(named=True):
        finding = row["finding"]
        is_settled = finding in standing.fixes or standing.verdicts.get(finding) == "dismissed"
        if finding not in named and (is_settled or row["resolved"]):
            continue
        new = row["suggestion"] if value is Default.SUGGESTION else as_text(value)
        change = row["change"] and Change.from_json(row["change"])._replace(new=new)
        if problem := _obstacle(change, value):
            if finding in named:
                raise OptionError(f"{finding} cannot be fixed: {problem[0]}", problem[1])
            continue
        chosen.append((change, row))
    if not chosen:
        raise OptionError(
            "None of these findings is open and has a suggestion",
            "name one finding, and give it a `value`.",
        )
    return sorted(chosen, key=lambda pair: isinstance(pair[0].field, int))


def _obstacle(change: Change | None, value: Any) -> tuple[str, str] | None:
    """Say why a change cannot be made, and what to do."""
    if change is None:
        return "it is not about one value or one end of a link", "correct the source, or decide it."
    if change.new is None and value is Default.SUGGESTION:
        return "it has no suggestion", "give a `value`."
    if change.new is None and isinstance(change.field, int):
        return "a link needs a node at each end", "give that node's key as `value`."
    return None


def undo_fix(session: Session, ids: Ids, note: str | None, by: str | None) -> dict[str, int]:
    """Put back what fixes changed, unless that has changed since. Later loads leave it alone."""
    _require_unpinned(session)
    _require_texts(note=note, by=by)
    ledger = require_ledger(session)
    standing = Standing(read_decisions(session, ledger))
    fixes: dict[str, Fix] = {}
    for name in _listed(ids):
        own = {
            finding: fix
            for finding, fix in standing.fixes.items()
            if name in (finding, fix.finding["cause"])
        }
        if not own:
            raise OptionError(f"{name} has no fix to undo", "`fixes` lists them.")
        fixes |= own
    changes = []
    for fix in sorted(fixes.values(), key=lambda fix: isinstance(fix.change.field, int)):
        if not fix.is_taken_over:
            changes.append(standing.as_made(fix))
            standing.remove(fix.id)
    if changes:
        session.store.edit(lambda snapshot: plan_edits(snapshot, changes, undo=True))
    undone = [
        new_decision(finding, "undone", by, note, fix.to_json()) for finding, fix in fixes.items()
    ]
    return {"findings": len(ledger.add(undone))}
