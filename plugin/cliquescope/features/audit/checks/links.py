"""Suspicions from the link models: links that are probably wrong, and some that are only rare."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
from rapidfuzz import fuzz
from scipy.special import expit

from cliquescope.core.arrays import Int64s
from cliquescope.core.graph.nodes import row_of
from cliquescope.core.graph.schema import EdgeSchema
from cliquescope.features.audit.checks.values import SuspectValue
from cliquescope.features.audit.stored import StoredRecords
from cliquescope.features.audit.suspicions import (
    PROBABLE,
    REMEMBERED,
    Cause,
    Subject,
    Suspicion,
    ids_for,
)
from cliquescope.outliers.finding_ids import link_ids
from cliquescope.outliers.links.reporting import Report, likelier, reports
from cliquescope.procedures.link_suspects import LinkGroup, link_groups
from cliquescope.procedures.node_suspects import prepare

RARE = 0.15
"""From this probability on, a link is listed as rare."""
MOST_EXPLAINED = 200
"""Of each type, since each costs a search for a likelier end."""
_MOST_PARALLEL = 10
_LEAST_LIKENESS = 75
"""In percent, of two nodes' keys and names."""


class Links:
    """The links of some types, each with the probability that it is wrong."""

    def __init__(self, stored: StoredRecords, types: Collection[str]) -> None:
        self._stored, self._groups = stored, list[LinkGroup]()
        self.cut_short: set[str] = set()
        """The types with more suspect links than are listed."""
        if types:
            every = len(types) == len(stored.snapshot.types)
            scorer, _ = prepare(stored.snapshot, None if every else sorted(types), None, 0)
            self._groups = [group for group in link_groups(scorer, None) if len(group.links)]

    def _table(self, group: LinkGroup) -> EdgeSchema:
        snapshot = self._stored.snapshot
        source, target = (
            snapshot.tables[int(end[0]) >> 32].label for end in (group.source, group.target)
        )
        return snapshot.edge_table_named[group.type, source, target]

    def probability_between(self, first: int, second: int) -> float:
        """Give the probability that a link between two nodes is wrong, in either direction."""
        found = [0.0]
        for group in self._groups:
            for start, end in ((first, second), (second, first)):
                if (start >> 32, end >> 32) == (group.source[0] >> 32, group.target[0] >> 32):
                    found += expit(
                        group.log_odds[(group.source == start) & (group.target == end)]
                    ).tolist()
        return max(found)

    def suspicions(self, values: list[SuspectValue]) -> tuple[list[Suspicion], list[SuspectValue]]:
        """List the suspect links, and the suspect values that no wrong end explains.

        A relationship that breaks a rule has a wrong end, and no wrong value, if another end fits.
        """
        breaches: dict[tuple[EdgeSchema, int], list[SuspectValue]] = {}
        for value in values:
            table, row = value.witness_at
            if isinstance(table, EdgeSchema) and value.suspicion.kind == "rule":
                breaches.setdefault((table, row), []).append(value)
        found, explained = [], set()
        for group in self._groups:
            table = self._table(group)
            rows = [
                row
                for (own, row), of_row in breaches.items()
                if own is table and _is_probable(of_row)
            ]
            for link in self._reported(group, table, rows):
                of_link = breaches.get((table, link.row), [])
                if link.report.suggestion is None and _is_probable(of_link):
                    continue  # The broken rule says it better.
                absorbed = of_link if link.report.suggestion is not None else []
                explained |= set(map(id, absorbed))
                found.append(_suspicion(table, link, absorbed))
        return found, [value for value in values if id(value) not in explained]

    def _chosen(self, group: LinkGroup, table: EdgeSchema, breaking: list[int]) -> Int64s:
        """Choose the places in a group to report on: the likeliest, and those that break a rule."""
        edges = self._stored.edges(table)
        pairs = row_of(group.source).astype(np.int64) << 32 | row_of(group.target)
        broken = edges.source[breaking].astype(np.int64) << 32 | edges.target[breaking]
        places = np.flatnonzero(
            (expit(group.log_odds) >= REMEMBERED * RARE) | np.isin(pairs, broken)
        )
        places = places[np.argsort(-group.log_odds[places], stable=True)]
        if (expit(group.log_odds[places[MOST_EXPLAINED:]]) >= RARE).any():
            self.cut_short.add(table.type)
        return places[:MOST_EXPLAINED]

    def _reported(
        self, group: LinkGroup, table: EdgeSchema, breaking: list[int]
    ) -> Iterator[_Link]:
        stored, places = self._stored, self._chosen(group, table, breaking)
        if not len(places):
            return
        sources, targets = group.source[places], group.target[places]
        ids = link_ids(stored.snapshot, sources, pl.Series([group.type] * len(places)), targets)
        words = list(reports(group.pair, group.model, group.links[places]))
        parallel = [
            (number, row)
            for number, ends in enumerate(zip(row_of(sources), row_of(targets), strict=True))
            for row in stored.rows_between(table, *ends)[
                : _MOST_PARALLEL if words[number].suggestion else 1
            ]
        ]
        subjects = stored.subjects(table, [row for _, row in parallel])
        for (number, row), subject in zip(parallel, subjects, strict=True):
            probability = float(expit(group.log_odds[places[number]]))
            report = words[number]
            if report.suspectEnd and not self._is_credible(
                table, row, subject, report, probability
            ):
                report = Report(
                    reason=report.reason.removesuffix(
                        likelier(report.suspectEnd, str(report.usual))
                    )
                )
            yield _Link(ids[number], row, subject, probability, report)

    def _is_credible(
        self, table: EdgeSchema, row: int, subject: Subject, report: Report, probability: float
    ) -> bool:
        """Say whether the suggested end can be what was meant, and is fit to be a fix.

        The end that the row itself is cannot be mistyped. Unless the link is probably wrong, the
        other node must be easy to mistake for the stored one.
        """
        stored, end = self._stored, int(report.suspectEnd == "target")
        label = table.ends[end]
        (node,) = stored.subjects(stored.snapshot.table(label), [int(stored.ends(table)[end][row])])
        is_own_row = subject.file and (node.file, node.line) == (subject.file, subject.line)
        if is_own_row and not stored.is_bare(label):
            return False
        ours, theirs = (
            caption.removeprefix(label) for caption in (node.caption, str(report.usual))
        )
        return probability >= PROBABLE or fuzz.ratio(ours, theirs) >= _LEAST_LIKENESS


class _Link(NamedTuple):
    id: str
    row: int
    subject: Subject
    probability: float
    report: Report


def _is_probable(values: list[SuspectValue]) -> bool:
    return any(value.suspicion.probability >= PROBABLE for value in values)


def _suspicion(table: EdgeSchema, link: _Link, breaches: list[SuspectValue]) -> Suspicion:
    record, report = link.subject.record, link.report
    assert record
    ids = ids_for(link.id, record, "link")
    if report.suggestion is None:  # It stands for all its parallel relationships.
        ids = list(dict.fromkeys([link.id, *ids]))
    ids += [id for value in breaches for id in value.suspicion.ids]
    probability = max([link.probability, *(value.suspicion.probability for value in breaches)])
    end = int(report.suspectEnd != "source")
    if probability < PROBABLE:
        kind, heading = "rare", f"{table.type} has links that are rare, but may be right"
    elif report.suggestion is None:
        kind, heading = "link", f"{table.type} has links that do not fit their ends"
    else:
        kind, heading = "link", f"{table.type} names the wrong {table.ends[end]}, and another fits"
    return Suspicion(
        ids,
        Cause(("link", *table.name, heading), heading),
        kind,
        link.subject,
        round(probability, 4),
        report.reason,
        link.subject.column_of(end),
        record.keys[end],
        report.suggestion,
        changes=end,
        bar=RARE,
    )
