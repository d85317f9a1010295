"""Decides, fixes and undoes the findings that some ids name."""

from collections.abc import Sequence
from enum import Enum
from typing import Any, get_args

import polars as pl

from cliquescope.core.decisions import Verdict
from cliquescope.core.errors import OptionError, StoreError, suggest
from cliquescope.features.audit import look_up
from cliquescope.features.review.changes import Change
from cliquescope.features.review.reviewer import Reviewer
from cliquescope.features.review.standing import Fix, Standing
from cliquescope.features.review.values import as_text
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
    names = _listed(ids)
    findings = look_up(session, names)
    reviewer = Reviewer.of(session, note, by)
    fixes = reviewer.standing.fixes
    if fixed := [name for name in names if name in fixes]:
        raise OptionError(f"{fixed[0]} is fixed", "undo the fix first.")
    findings = findings.filter(~pl.col("finding").is_in(list(fixes)))
    if len(findings):
        reviewer.decide(findings, verdict)
    return {"findings": len(findings)}


def fix(session: Session, ids: Ids, value: Any, note: str | None, by: str | None) -> dict[str, int]:
    """Change what some findings are about, all together or not at all."""
    _require_unpinned(session)
    names = _listed(ids)
    findings = look_up(session, names)
    reviewer = Reviewer.of(session, note, by)
    chosen = to_fix(findings, set(names), value, reviewer.standing)
    return {"findings": len(reviewer.fix(chosen).findings)}


def to_fix(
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
                raise OptionError(f"{row['record']} cannot be fixed: {problem[0]}", problem[1])
            continue
        chosen.append((change, row))
    if not chosen:
        raise OptionError(
            "None of these findings is open and has a suggestion",
            "name one finding, and give it a `value`.",
        )
    return chosen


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
    reviewer = Reviewer.of(session, note, by)
    fixes: dict[str, Fix] = {}
    for name in _listed(ids):
        own = {
            finding: fix
            for finding, fix in reviewer.standing.fixes.items()
            if name in (finding, fix.finding["cause"])
        }
        if not own:
            raise OptionError(f"{name} has no fix to undo", "`fixes` lists them.")
        fixes |= own
    if fixes:
        reviewer.undo_fixes(list(fixes.values()))
    return {"findings": len(fixes)}
