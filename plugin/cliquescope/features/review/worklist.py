"""The findings of the last audit in their ranked order, each with the status that it has by now."""

import json
from collections.abc import Sequence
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
"""The other actions are statuses themselves."""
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
    """With each one's `row`, and `latest`: the place of its last decision in `decisions`, or -1."""
    decisions: Sequence[Decision]
    standing: Standing
    choices: Choices
    log: pl.DataFrame
    """The `row` of a finding and the `place` of a decision, for each that is about it."""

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
        log = pl.DataFrame(schema={"row": pl.UInt32, "place": pl.Int64})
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
                "place": np.repeat(
                    np.arange(first, len(decisions)), [len(one.findings) for one in later]
                ),
            }
        )
        added = self.findings.select("finding", "row").join(named, "finding").drop("finding")
        log = pl.concat([self.log, added], rechunk=True) if first else added
        changed = replace(self, decisions=decisions, standing=standing, log=log)
        return replace(changed, findings=changed._with_statuses())

    def last_before(self, place: int) -> Int64s:
        """Give each finding the place of its last decision before some place, or -1."""
        earlier = self.log.filter(pl.col("place") < place)
        latest = np.full(len(self.findings), -1, np.int64)
        np.maximum.at(latest, earlier["row"].to_numpy(), earlier["place"].to_numpy())
        return latest

    def _with_statuses(self) -> pl.DataFrame:
        """Keep the audit's own status, unless a decision that it had not seen is the latest."""
        latest = self.last_before(len(self.decisions))
        actions = [_STATUS_AFTER.get(one.decision, one.decision) for one in self.decisions]
        ids = pl.Series([*(one.id for one in self.decisions), None], dtype=pl.String).gather(latest)
        statuses = pl.Series([*actions, None], dtype=STATUS).gather(latest)
        is_news = ids.ne_missing(self.findings["decided"]) & statuses.is_not_null()
        is_gone = pl.col("resolved").is_not_null()
        status = pl.when(is_news & ~is_gone).then(statuses).otherwise("audited")
        return self.findings.with_columns(latest=latest, status=status)

    def listed(self, filter: Filter, *columns: str) -> pl.DataFrame:
        """Give the findings that pass a filter, with their `row` and only some other columns."""
        passing = self.findings.lazy().filter(pl.lit(True), *filter.conditions())
        return passing.select("row", *columns).collect()

    def listed_causes(self, filter: Filter) -> pl.DataFrame:
        """Give the causes with findings that pass a filter, and count those."""
        passing = self.listed(filter, "cause", "is_new").group_by("cause")
        status = pl.col("status")
        statuses = self.findings.group_by("cause").agg(status.min())
        return (
            self.causes.drop("status")
            .join(
                passing.agg(listed=pl.len(), new=pl.sum("is_new")), "cause", maintain_order="left"
            )
            .join(statuses, "cause", maintain_order="left")
        )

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

    def can_undo(self, place: int) -> bool:
        """Say whether a reviewer's decision is still the last on all of its findings."""
        decision = self.decisions[place]
        if decision.decision in ("resolved", "returned", "moved"):
            return False
        if decision.decision == "fixed" and not all(
            id in self.standing.fixes for id in decision.findings
        ):
            return False
        return (self.findings["latest"] == place).sum() == len(decision.findings)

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
        """List the places of the decisions on some findings, the latest first."""
        places = self.log.join(chosen, "row", how="semi")["place"]
        return places.unique().sort(descending=True).to_list()

    def counts(self) -> dict[str, int]:
        """Count the findings by status."""
        return dict.fromkeys(causes.STATUSES, 0) | dict(
            self.findings["status"].value_counts().rows()
        )


def _is_at(node: Record, label: str, key: str) -> pl.Expr:
    return (pl.col(label) == str(node.table)) & (pl.col(key) == node.keys[0])


def _is_about(record: Record) -> pl.Expr:
    """Select the findings of one node, or of the relationships of one type between two."""
    if isinstance(record.table, str):
        return _is_at(record, "label", "key") & pl.col("type").is_null()
    source, target = record.nodes
    is_between = _is_at(source, "label", "key") & _is_at(target, "target_label", "target_key")
    return is_between & (pl.col("type") == record.table[0])
