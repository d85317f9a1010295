"""What a reviewer can do to some findings of a worklist, and how that is undone."""

from typing import Literal, get_args

import polars as pl

from cliquescope.core.decisions import Decision, Verdict
from cliquescope.core.errors import CliquescopeError, OptionError
from cliquescope.features.review.changes import Change
from cliquescope.features.review.deciding import Default, to_fix
from cliquescope.features.review.reviewer import Reviewer
from cliquescope.features.review.standing import Finding, Fix
from cliquescope.features.review.worklist import UNDECIDED, Worklist
from cliquescope.outliers.wording import plural

Move = Literal["confirm", "dismiss", "accept", "set", "clear", "reopen"]
"""`accept` stores the suggestion, `set` a typed value, and `clear` none."""
_VERDICTS: dict[Move, Verdict] = {"confirm": "confirmed", "dismiss": "dismissed"}
_NOTHING_TO_DO = {
    "accept": ("There is no suggestion to accept here", "type the right value, or confirm."),
    "set": ("There is no value to change here", "correct the source file, and confirm."),
    "clear": ("There is no value to remove here", "type the right value, or confirm."),
    "reopen": ("Nothing is decided here", ""),
}


class DecidedMeanwhileError(CliquescopeError):
    """The reviewer has not seen the latest of what they were about to decide."""


def open_to(worklist: Worklist, chosen: pl.DataFrame, move: Move, is_whole: bool) -> pl.DataFrame:
    """Keep those of some listed findings that a move applies to, or say why there are none."""
    columns = "row", "finding", "status", "record", "property", "value", "change", "suggestion"
    findings = worklist.findings.select(columns)[chosen["row"]]
    findings = findings.with_columns(has_fix=_are_fixed(worklist, findings))
    if findings.filter(_has_status_for(move, is_whole)).is_empty() and move != "reopen":
        raise OptionError("That is settled already", "reopen it to decide again.")
    findings = findings.filter(_is_open_to(move, is_whole))
    if findings.is_empty():
        raise OptionError(*_NOTHING_TO_DO[move])
    return findings


def _has_status_for(move: Move, is_whole: bool) -> pl.Expr:
    """A move on a whole cause does not overrule what was decided about single findings."""
    if move == "reopen":
        statuses = ["confirmed", "dismissed", "fixed"]
    elif not is_whole:
        statuses = [*UNDECIDED, "confirmed", "dismissed"]
    else:
        statuses = UNDECIDED if move in _VERDICTS else [*UNDECIDED, "confirmed"]
    has_status = pl.col("status").is_in(statuses)
    return has_status & ~pl.col("has_fix") if move in _VERDICTS else has_status


def _is_open_to(move: Move, is_whole: bool) -> pl.Expr:
    needed = {"accept": ["change", "suggestion"], "set": ["change"], "clear": ["change"]}
    present = (pl.col(name).is_not_null() for name in needed.get(move, ()))
    return pl.all_horizontal(_has_status_for(move, is_whole), *present)


def moves_for(worklist: Worklist, finding: Finding) -> list[str]:
    """List the moves that one finding is open to."""
    has_fix = finding["finding"] in worklist.standing.fixes
    row = worklist.findings.slice(finding["row"], 1).with_columns(has_fix=has_fix)
    marks = row.select(_is_open_to(move, False).alias(move) for move in get_args(Move))
    return [move for move in marks.columns if marks[move].item()]


def _are_fixed(worklist: Worklist, findings: pl.DataFrame) -> pl.Series:
    """Mark those with a fix, also one that the data does not show."""
    fixes = worklist.standing.fixes
    if len(findings) < len(fixes):
        return pl.Series([id in fixes for id in findings["finding"]], dtype=pl.Boolean)
    return findings["finding"].is_in(list(fixes))


def require_seen(worklist: Worklist, chosen: pl.DataFrame, audit: str, seen: str) -> None:
    """Refuse if there is another audit than `audit`, or a decision after the time `seen`."""
    if audit != worklist.audit.id:
        raise DecidedMeanwhileError(
            "Nothing was changed, since the audit was run again meanwhile",
            "look at the findings as they are now.",
        )
    place = max(worklist.findings["latest"].gather(chosen["row"]).unique(), default=-1)
    if place >= 0 and (latest := worklist.decisions[place]).at > seen:
        raise DecidedMeanwhileError(
            f"Nothing was changed, since {latest.who} decided this meanwhile",
            "look at it again. You can still decide otherwise.",
        )


def act(
    reviewer: Reviewer, worklist: Worklist, findings: pl.DataFrame, move: Move, value: str
) -> list[Decision]:
    """Make a move on the findings that are `open_to` it."""
    if move in _VERDICTS:
        return [reviewer.decide(findings, _VERDICTS[move])]
    if move == "reopen":
        made, fixes, are_fixed = [], worklist.standing.fixes, findings["has_fix"]
        if fixed := [fixes[id] for id in findings.filter(are_fixed)["finding"]]:
            made.append(reviewer.undo_fixes(fixed))
        if len(others := findings.filter(~are_fixed)):
            made.append(reviewer.decide(others, "open"))
        return made
    new = {"accept": Default.SUGGESTION, "set": value, "clear": None}[move]
    named = set(findings["finding"])
    return [reviewer.fix(to_fix(worklist.as_kept(findings), named, new, worklist.standing))]


def undo(reviewer: Reviewer, worklist: Worklist, place: int) -> list[Decision]:
    """Put the findings of a decision back as they were before it."""
    decision = worklist.decisions[place]
    if not worklist.can_undo(place):
        raise DecidedMeanwhileError(
            f"Nothing was undone, since {plural(len(decision.findings), 'finding')} "
            "had a later decision or audit",
            "reopen the findings themselves.",
        )
    findings = worklist.findings.select("row", "finding", "record", "property", "value", "latest")
    findings = findings.with_columns(before=worklist.last_before(place)).filter(latest=place)
    if decision.decision == "undone":
        values = {fix.id: fix.change.new for fix in Fix.all_in(decision)}
        chosen = [
            (Change.from_json(row["change"])._replace(new=values[row["finding"]]), row)
            for row in worklist.as_kept(findings).iter_rows(named=True)
        ]
        return [reviewer.fix(chosen)]
    verdicts = {
        earlier: other.decision
        for earlier, other in enumerate(worklist.decisions[:place])
        if other.decision in _VERDICTS.values()
    }
    before = pl.col("before").replace_strict(verdicts, default="open", return_dtype=pl.String)
    findings, made = findings.with_columns(before), []
    if decision.decision == "fixed":
        made.append(reviewer.undo_fixes([worklist.standing.fixes[id] for id in decision.findings]))
        findings = findings.filter(pl.col("before") != "open")
    for (verdict,), part in findings.group_by("before"):
        made.append(reviewer.decide(part, verdict))
    return made
