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

Move = Literal["confirm", "dismiss", "accept", "set", "clear", "reopen"]
"""`accept` stores the suggestion, `set` a typed value, and `clear` none."""
_VERDICTS: dict[Move, Verdict] = {"confirm": "confirmed", "dismiss": "dismissed"}
_NOTHING_TO_DO = {
    "accept": ("There is no suggestion to accept here", "type the right value, or confirm."),
    "set": ("No value can be changed here", "correct the source file, and confirm."),
    "clear": ("No value can be removed here", "correct the source file, and confirm."),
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
    number = max(worklist.findings["latest"].gather(chosen["row"]).unique(), default=-1)
    if number >= 0 and (latest := worklist.decisions[number]).at > seen:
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


def undo(
    reviewer: Reviewer, worklist: Worklist, numbers: list[int], cancelled: set[str]
) -> list[Decision]:
    """Put the findings of some decisions back as they were, and note what is `cancelled`."""
    if not worklist.undoable(cancelled).issuperset(numbers):
        raise DecidedMeanwhileError(
            "Nothing was undone, since there is a later decision or audit",
            "reopen the findings themselves.",
        )
    made = [one for number in numbers for one in _undo(reviewer, worklist, number)]
    cancelled.update(one.id for one in (*made, *(worklist.decisions[number] for number in numbers)))
    return made


def _undo(reviewer: Reviewer, worklist: Worklist, number: int) -> list[Decision]:
    decision, standing = worklist.decisions[number], worklist.standing
    findings = worklist.findings.select("row", "finding", "record", "property", "value")
    findings = findings.with_columns(before=worklist.last_before(number))
    findings = findings[worklist.log.filter(number=number)["row"].sort()]
    if decision.decision == "undone":
        values = {fix.id: fix.change.new for fix in Fix.all_in(decision)}
        chosen = [
            (Change.from_json(row["change"])._replace(new=values[row["finding"]]), row)
            for row in worklist.as_kept(findings).iter_rows(named=True)
        ]
        return [reviewer.fix(chosen)]
    verdicts = {
        its_number: other.decision
        for its_number, other in enumerate(worklist.decisions[:number])
        if other.decision in _VERDICTS.values()
    }
    before = pl.col("before").replace_strict(verdicts, default="open", return_dtype=pl.String)
    findings, made = findings.with_columns(before), []
    if decision.decision == "fixed":
        made.append(reviewer.undo_fixes([standing.fixes[id] for id in decision.findings]))
        undone = set(decision.findings)
        if earlier := [fix for fix, by in standing.displaced.values() if by in undone]:
            made.append(reviewer.after(made[0]).fix([(fix.change, fix.finding) for fix in earlier]))
        findings = findings.filter(pl.col("before") != "open")
    for (verdict,), part in findings.group_by("before"):
        made.append(reviewer.decide(part, verdict))
    return made
