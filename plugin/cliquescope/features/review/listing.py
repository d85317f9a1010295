"""Lists the decisions, and the fixes with their places in the sources."""

import polars as pl

from cliquescope.features.audit.stored import StoredRecords
from cliquescope.features.review.ledgers import open_ledger, read_decisions
from cliquescope.features.review.standing import Standing
from cliquescope.features.session import Session
from cliquescope.results.result import Result

_FIXES = ["file", "line", "column", "value", "fixed", "record", "finding", "who", "at", "note"]
_DECISIONS = ["finding", "decision", "who", "at", "note", "record", "property", "value"]


def _result(rows: list[dict[str, object]], names: list[str]) -> Result:
    frame = pl.DataFrame(rows, {name: pl.Int64 if name == "line" else pl.String for name in names})
    moments = pl.col("at").str.to_datetime("%+", time_unit="us", time_zone="UTC")
    return Result(frame.with_columns(moments).to_dict(), {})


def list_decisions(session: Session) -> Result:
    """List every decision, fix and undoing, the earliest first."""
    decisions = read_decisions(session, open_ledger(session, to_write=False))
    rows = [detail | decision._asdict() for decision in decisions for detail in decision.details()]
    return _result(rows, _DECISIONS)


def list_fixes(session: Session) -> Result:
    """List the fixes that the sources still need, by file and line."""
    return fixes_needed(
        session, Standing(read_decisions(session, open_ledger(session, to_write=False)))
    )


def fixes_needed(session: Session, standing: Standing) -> Result:
    fixes = [fix for fix in standing.fixes.values() if not fix.is_taken_over]
    with session.read(quiet=True) as snapshot:
        findings = StoredRecords(snapshot).fixed_findings(standing, fixes)
    rows = [
        finding
        | fix.decision._asdict()
        | {"value": fix.change.old or finding["value"], "fixed": fix.change.new}
        for fix, finding in zip(fixes, findings, strict=True)
        if finding["holds"] and fix.decision
    ]
    return _result(sorted(rows, key=lambda row: (row["file"] or "", row["line"] or 0)), _FIXES)
