"""The findings of the last audit in their ranked order, each with the status that it has by now."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from cliquescope.core.arrays import Int64s
from cliquescope.core.decisions import Decision, KeptAudit
from cliquescope.features.audit import causes
from cliquescope.features.audit.tracking import KEPT
from cliquescope.features.review.changes import Change, Record
from cliquescope.features.review.standing import Finding, Standing

UNDECIDED = causes.STATUSES[:2]
STATUS = pl.Enum(causes.STATUSES)
_STATUS_AFTER = {"undone": "open", "returned": "fixed", "moved": "open"}
"""The other actions are statuses themselves. `moved` is about no finding, so any will do."""
_OF_LOADS = ("resolved", "returned", "moved")
_SEARCHED = ["finding", "cause", "heading", "record", "property", "value", "suggestion", "reason"]


class Filter(NamedTuple):
    """Which findings to list. What is empty leaves none out."""

    status: str = ""
    """A status, or `undecided`."""
    kind: str = ""
    label: str = ""
    type: str = ""
    search: str = ""
    """Words that all have to occur."""
    only_new: bool = False
    """Whether to keep to those that the audit before did not list, whatever became of them."""
    cause: str = ""

    def conditions(self) -> list[pl.Expr]:
        found = [
            pl.col("text").str.contains(word, literal=True) for word in self.search.lower().split()
        ]
        for name, wanted in {"kind": self.kind, "type": self.type, "cause": self.cause}.items():
            if wanted:
                found.append(pl.col(name) == wanted)
        if self.status:
            statuses = UNDECIDED if self.status == "undecided" else [self.status]
            found.append(
                pl.col("status").is_in([one for one in statuses if one in causes.STATUSES])
            )
        if self.label:
            found.append((pl.col("label") == self.label) | (pl.col("target_label") == self.label))
        if self.only_new:
            found.append(pl.col("is_new"))
        return found


class Choices(NamedTuple):
    """What a filter can ask for."""

    kinds: list[str]
    labels: list[str]
    types: list[str]

    @classmethod
    def among(cls, findings: pl.DataFrame) -> Choices:
        def occurring(*columns: str) -> list[str]:
            return sorted(
                {name for column in columns for name in findings[column].unique() if name}
            )

        return cls(occurring("kind"), occurring("label", "target_label"), occurring("type"))


@dataclass(frozen=True)
class Worklist:
    """One state of a review. Deciding changes statuses, and never the order."""

    audit: KeptAudit
    causes: pl.DataFrame
    findings: pl.DataFrame
    """With each one's `row`, and `latest`: the number of its last among `decisions`, or -1."""
    decisions: Sequence[Decision]
    standing: Standing
    choices: Choices
    log: pl.DataFrame
    """The `row` of a finding and the `number` of a decision, for each that is about it."""

    @classmethod
    def of(cls, audit: KeptAudit) -> Worklist:
        """Rank an audit's findings. It has taken in no decisions yet."""
        by_cause, findings = causes.ranked(audit.findings.filter(pl.col("status").is_not_null()))
        file_name = pl.col("file").str.extract(r"[^/\\]*$", 0)
        findings = findings.with_row_index("row").with_columns(
            pl.col("status").cast(STATUS),
            audited=pl.col("status").cast(STATUS),
            is_new=pl.col("status") == "new",
            text=pl.concat_str(
                *_SEARCHED, file_name, separator="\n", ignore_nulls=True
            ).str.to_lowercase(),
            latest=pl.lit(-1, pl.Int64),
        )
        described = findings.group_by("cause").agg(pl.first("heading"), total=pl.len())
        by_cause = by_cause.join(described, "cause", maintain_order="left")
        log = pl.DataFrame(schema={"row": pl.UInt32, "number": pl.Int64})
        return cls(
            audit._replace(findings=pl.DataFrame()),
            by_cause,
            findings.rechunk(),
            [],
            Standing([]),
            Choices.among(findings),
            log,
        )

    def after(self, decisions: Sequence[Decision]) -> Worklist:
        """Take in a ledger's decisions, of which the first may be known already."""
        known = [decision.id for decision in self.decisions]
        first = len(known) if known == [one.id for one in decisions[: len(known)]] else 0
        if first == len(decisions) == len(known):
            return self
        standing, later = self.standing.copy() if first else Standing([]), decisions[first:]
        for decision in later:
            standing.replay(decision)
        named = pl.DataFrame(
            {
                "finding": pl.Series([id for one in later for id in one.findings], dtype=pl.String),
                "number": np.repeat(
                    np.arange(first, len(decisions)), [len(one.findings) for one in later]
                ),
            }
        )
        added = self.findings.select("finding", "row").join(named, "finding").drop("finding")
        log = pl.concat([self.log, added], rechunk=True) if first else added
        changed = replace(self, decisions=decisions, standing=standing, log=log)
        return replace(changed, findings=changed._with_statuses())

    def last_before(self, number: int, ignored: Collection[int] = ()) -> Int64s:
        """Give each finding the number of its last decision before some number, or -1."""
        earlier = self.log.filter(pl.col("number") < number, ~pl.col("number").is_in(list(ignored)))
        latest = np.full(len(self.findings), -1, np.int64)
        np.maximum.at(latest, earlier["row"].to_numpy(), earlier["number"].to_numpy())
        return latest

    def _with_statuses(self) -> pl.DataFrame:
        """Keep the audit's own status, unless a decision that it had not seen is the latest."""
        latest = self.last_before(len(self.decisions))
        actions = [_STATUS_AFTER.get(one.decision, one.decision) for one in self.decisions]
        ids = pl.Series([*(one.id for one in self.decisions), None], dtype=pl.String).gather(latest)
        statuses = pl.Series([*actions, None], dtype=STATUS).gather(latest)
        is_later = ids.ne_missing(self.findings["last_decision"]) & statuses.is_not_null()
        is_gone = pl.col("resolved").is_not_null()
        status = pl.when(is_later & ~is_gone).then(statuses).otherwise("audited")
        # A displaced fix's wrong value comes back if the later fix is taken back.
        displaced = {
            finding: "resolved" if by in self.standing.fixes else "confirmed"
            for finding, (_, by) in self.standing.displaced.items()
        }
        if displaced:
            instead = pl.col("finding").replace_strict(displaced, default=None, return_dtype=STATUS)
            status = pl.coalesce(pl.when(status == "fixed").then(instead), status)
        return self.findings.with_columns(latest=latest, status=status)

    def corrected(self, statuses: dict[str, str]) -> Worklist:
        """Give some findings another status until their next decision, as an audit would."""
        ids = pl.Series([*(one.id for one in self.decisions), None], dtype=pl.String)
        status = pl.col("finding").replace_strict(statuses, default=None, return_dtype=STATUS)
        seen = pl.when(status.is_not_null()).then(ids.gather(self.findings["latest"]))
        findings = self.findings.with_columns(
            status=pl.coalesce(status, "status"),
            audited=pl.coalesce(status, "audited"),
            last_decision=pl.coalesce(seen, "last_decision"),
        )
        return replace(self, findings=findings)

    def listed(self, filter: Filter, *columns: str) -> pl.DataFrame:
        """Give the findings that pass a filter, with their `row` and only some other columns."""
        passing = self.findings.lazy().filter(pl.lit(True), *filter.conditions())
        return passing.select("row", *columns).collect()

    def listed_causes(self, filter: Filter) -> pl.DataFrame:
        """Give the causes with findings that pass a filter, and count those."""
        passing = self.listed(filter, "cause", "status", "is_new").group_by("cause")
        counted = passing.agg(pl.min("status"), listed=pl.len(), new=pl.sum("is_new"))
        return self.causes.drop("status").join(counted, "cause", maintain_order="left")

    def has(self, id: str) -> bool:
        return id in self.findings["finding"]

    def finding(self, id: str) -> Finding | None:
        row = self.findings["finding"].index_of(id)
        return None if row is None else self.findings.row(row, named=True)

    def rows(self, chosen: pl.DataFrame) -> list[Finding]:
        """Give all that is known of some listed findings."""
        return self.findings[chosen["row"]].to_dicts()

    def as_kept(self, chosen: pl.DataFrame) -> pl.DataFrame:
        """Give some listed findings as the audit keeps them."""
        return self.findings.select(KEPT.names())[chosen["row"]]

    def undoable(self, cancelled: Collection[str]) -> set[int]:
        """List the reviewers' decisions that are still the last on all of their findings.

        `cancelled` has the ids of those that were undone, and of those that undid them.
        """
        ignored = [number for number, one in enumerate(self.decisions) if one.id in cancelled]
        latest = self.last_before(len(self.decisions), ignored)
        latest[self.findings["finding"].is_in(list(self.standing.displaced)).to_numpy()] = -1
        counts = np.bincount(latest + 1, minlength=len(self.decisions) + 1)[1:]
        return {
            number
            for number, decision in enumerate(self.decisions)
            if counts[number] == len(decision.findings) and decision.decision not in _OF_LOADS
        }

    def named(self, ids: Sequence[str]) -> pl.DataFrame:
        """List the findings with some ids."""
        return self.findings.select("row", "finding").filter(pl.col("finding").is_in(ids))

    def about(self, record: Record) -> pl.DataFrame:
        """List the findings of a record. Those of a node include its relationships'."""
        is_about = _is_about(record)
        if isinstance(record.table, str):
            is_about |= _is_at(record, "label", "key") | _is_at(
                record, "target_label", "target_key"
            )
            is_about |= pl.col("related").str.contains(json.dumps(record), literal=True)
        return self.findings.lazy().filter(is_about).select("row").collect()

    def doubted(self, record: Record, finding: Finding | None) -> set[str | int]:
        """List the properties or ends of a record that unsettled findings are about.

        A relationship has only that of one `finding`, since others may be about a parallel one.
        """
        if isinstance(record.table, str):
            own = self.findings.lazy().filter(
                _is_about(record), pl.col("status").is_in(causes.UNSETTLED)
            )
            return set(own.select("property").collect().to_series())
        if finding and finding["change"] and finding["status"] in causes.UNSETTLED:
            return {Change.from_json(finding["change"]).field}
        return set()

    def history(self, chosen: pl.DataFrame) -> list[int]:
        """List the numbers of the decisions on some findings, the latest first."""
        numbers = self.log.join(chosen, "row", how="semi")["number"]
        return numbers.unique().sort(descending=True).to_list()

    def counts(self, filter: Filter) -> dict[str, int]:
        """Count by status the findings that pass a filter, whichever status that asks for."""
        statuses = self.listed(filter._replace(status=""), "status")["status"]
        return dict.fromkeys(causes.STATUSES, 0) | dict(statuses.value_counts().rows())


def _is_at(node: Record, label: str, key: str) -> pl.Expr:
    return (pl.col(label) == str(node.table)) & (pl.col(key) == node.keys[0])


def _is_about(record: Record) -> pl.Expr:
    """Select the findings of one node, or of the relationships of one type between two."""
    if isinstance(record.table, str):
        return _is_at(record, "label", "key") & pl.col("type").is_null()
    source, target = record.nodes
    is_between = _is_at(source, "label", "key") & _is_at(target, "target_label", "target_key")
    return is_between & (pl.col("type") == record.table[0])
