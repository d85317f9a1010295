"""Compares an audit's suspicions with the last audit, and gives each finding its status.

A probability moves a little with every change to the data. So a listed finding stays for as long
as its check reports it at all, and a weak one is listed only once it has clearly risen.
"""

import datetime as dt
import json
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import polars as pl

from cliquescope.features.audit.causes import cause_ids
from cliquescope.features.audit.suspicions import REMEMBERED, Suspicion
from cliquescope.features.review.changes import Record
from cliquescope.features.review.standing import Standing
from cliquescope.outliers.finding_ids import id_of

_TEXTS = (
    "finding cause status heading kind record property value suggestion reason file column change "
    "check grounds"
)
KEPT = pl.Schema(
    {
        **dict.fromkeys(_TEXTS.split(), pl.String()),
        "ids": pl.List(pl.String),
        "subject": pl.String(),  # The record as JSON, unless `change` has it.
        "related": pl.String(),  # A list of further records, as JSON.
        # The node that it is about, or the type and the two ends of the relationship.
        **dict.fromkeys(["type", "label", "key", "target_label", "target_key"], pl.String()),
        "last_decision": pl.String(),  # The id of the last decision that `status` takes in.
        "probability": pl.Float64(),
        "line": pl.Int64(),
        "out_of_order": pl.Int64(),
        "weak": pl.Float64(),  # For one that is not listed, the strength that it first had.
        "resolved": pl.String(),  # The day on which it was gone.
    }
)
"""What the ledger keeps of each finding. Only those that are shown have a `status`."""
_DAYS_RESOLVED_SHOWN = 30

Row = dict[str, Any]


class Tracker:
    """Follows findings from the last audit to this one."""

    def __init__(self, last: pl.DataFrame, standing: Standing, fixed: set[str]) -> None:
        """`fixed` has the findings whose fixes the data shows."""
        self._last: list[Row] = last.to_dicts()
        self._standing, self._fixed = standing, fixed
        self._by_id = {id: row for row in self._last for id in row["ids"]}
        self._by_id |= {row["finding"]: row for row in self._last}
        self._met: set[str] = set()
        self._taken: set[str] = set()

    def follow(self, suspicions: Sequence[Suspicion], rules: Collection[str]) -> list[Row]:
        """List all findings to keep. Those to show have a `status`. `rules` are those that ran."""
        listed, weak = [], []
        self._tell_twins_apart(suspicions)
        for suspicion in suspicions:
            finding, before = self._identify(suspicion)
            self._met.add(finding)
            if self._is_listed(finding, suspicion, before):
                listed.append((finding, suspicion, before))
            else:
                first = (
                    before["weak"] if before and before["weak"] is not None else suspicion.strength
                )
                weak.append(
                    {
                        "finding": finding,
                        "ids": suspicion.ids,
                        "weak": first,
                        "check": suspicion.check,
                    }
                )
        causes = cause_ids([suspicion for _, suspicion, _ in listed])
        rows = [
            _row(finding, suspicion) | {"cause": cause, "status": self._status(finding, before)}
            for (finding, suspicion, before), cause in zip(listed, causes, strict=True)
        ]
        return [*rows, *weak, *self._gone(rules)]

    def _tell_twins_apart(self, suspicions: Sequence[Suspicion]) -> None:
        """Number the findings of equal rows. One that was fixed keeps its number."""
        self._taken = set(self._fixed)
        copies: Counter[str] = Counter()
        for suspicion in suspicions:
            first = suspicion.ids[0]
            while suspicion.ids[0] in self._taken:
                copies[first] += 1
                suspicion.ids = [id_of(f"{first} {copies[first]}")]
            self._taken.add(suspicion.ids[0])

    def _identify(self, suspicion: Suspicion) -> tuple[str, Row | None]:
        """Give a suspicion the id under which it was decided or listed before, or else its own."""

        def is_free(id: str) -> bool:
            return id not in self._met and (id == suspicion.ids[0] or id not in self._taken)

        known = [self._by_id[id] for id in suspicion.ids if id in self._by_id]
        known = [row for row in known if is_free(row["finding"])]
        known.sort(key=lambda row: row["weak"] is not None)
        if known:
            return known[0]["finding"], known[0]
        decided = (id for id in suspicion.ids if id in self._standing.verdicts and is_free(id))
        return next(decided, suspicion.ids[0]), None

    def _is_listed(self, finding: str, suspicion: Suspicion, before: Row | None) -> bool:
        if finding in self._standing.verdicts:
            return True
        if before is None or before["resolved"]:
            return suspicion.strength >= suspicion.bar
        if before["weak"] is None or suspicion.bar == 0:
            return True
        risen = before["weak"] + REMEMBERED * suspicion.bar
        return bool(suspicion.strength >= max(suspicion.bar, risen))

    def _status(self, finding: str, before: Row | None) -> str:
        verdict = self._standing.verdicts.get(finding)
        is_back = bool(before and before["resolved"])
        if verdict == "dismissed" or (verdict and not is_back):
            return verdict
        return "open" if before and before["weak"] is None and not is_back else "new"

    def _gone(self, rules: Collection[str]) -> Iterator[Row]:
        """List the last audit's findings that are gone, or whose rule did not run."""
        today = dt.datetime.now(dt.UTC).date()
        oldest = str(today - dt.timedelta(_DAYS_RESOLVED_SHOWN))
        for row in self._last:
            finding = row["finding"]
            if finding in self._met or row["weak"] is not None:
                continue
            if finding in self._standing.fixes:
                continue
            if row["check"] and row["check"] not in rules:
                yield row | {"status": None}
            elif row["cause"] and (day := row["resolved"] or str(today)) >= oldest:
                yield row | {"resolved": day, "status": "resolved"}


def _row(finding: str, suspicion: Suspicion) -> Row:
    subject, change = suspicion.subject, suspicion.change()
    is_end = isinstance(suspicion.changes, int)
    return {
        "finding": finding,
        "ids": suspicion.ids,
        "heading": suspicion.cause.heading,
        "kind": suspicion.kind,
        "record": subject.caption,
        "property": suspicion.property,
        "value": suspicion.value,
        "suggestion": suspicion.suggestion,
        "probability": suspicion.probability,
        "reason": suspicion.reason,
        "file": subject.file,
        "line": subject.line,
        "column": suspicion.property if is_end else subject.column_of(suspicion.property),
        "change": change and change.to_json(),
        "check": suspicion.check,
        "out_of_order": suspicion.out_of_order,
        "grounds": suspicion.grounds,
        "related": json.dumps(suspicion.related) if suspicion.related else None,
        "subject": json.dumps(subject.record) if subject.record and not change else None,
        **(_whereabouts(subject.record) if subject.record else {}),
    }


def _whereabouts(record: Record) -> Row:
    row = {"key": record.keys[0]}
    if isinstance(record.table, str):
        return row | {"label": record.table}
    type, source, target = record.table
    return row | {
        "type": type,
        "label": source,
        "target_label": target,
        "target_key": record.keys[1],
    }
