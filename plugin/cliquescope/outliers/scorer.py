"""Scores and explains whole matches of a clique or pattern."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from cliquescope.core.arrays import Floats, Int64s
from cliquescope.core.graph.adjacency import Csr
from cliquescope.core.graph.nodes import NodeSet, table_of
from cliquescope.core.graph.snapshot import Snapshot, Types
from cliquescope.outliers.attributes import check_names
from cliquescope.outliers.label_pair import LabelPair
from cliquescope.outliers.link_scores import LinkScores
from cliquescope.outliers.methods import method_named
from cliquescope.outliers.options import ScoreOptions

DIGITS = 12
"""Scores are rounded, so that matches which differ only by float noise tie."""


class SlotLink(NamedTuple):
    """Two slots that every match links, and the relationship types that can link them."""

    first: int
    second: int
    via: Types


@dataclass(frozen=True)
class Shape:
    """The slots of a clique or pattern, and the links between them."""

    variables: Sequence[str | None]
    slots: Sequence[NodeSet]
    links: Sequence[SlotLink]

    @classmethod
    def of_clique(
        cls, variables: Sequence[str | None], slots: Sequence[NodeSet], via: Types
    ) -> Self:
        pairs = combinations(range(len(slots)), 2)
        return cls(variables, slots, [SlotLink(first, second, via) for first, second in pairs])


class Scorer:
    """Scores matches of one shape, each as the sum over its links.

    A link is counted among those between its slots' labels. Where a slot has no label, or several,
    each node's own primary label takes its place. `matches` lists all matches, and is called only
    for `scope: 'matches'`.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        shape: Shape,
        options: ScoreOptions,
        matches: Callable[[], Iterable[Int64s]] = list,
    ) -> None:
        self.method = method_named(options.method)
        check_names(snapshot, shape.slots, options.preparation)
        self.snapshot, self.shape, self.options, self._matches = snapshot, shape, options, matches
        self._scores: dict[tuple[str, str, Types], LinkScores] = {}

    def _possible_labels(self, slot: int) -> list[str]:
        nodes = self.shape.slots[slot]
        if nodes.labels and len(nodes.labels) == 1:
            return [nodes.labels[0]]
        return [self.snapshot.tables[number].label for number in nodes.tables]

    def by_labels(self, slots: Sequence[int], ids: Int64s) -> Iterator[tuple[Int64s, list[str]]]:
        """Split matches by the label that counts for each slot. `ids` has a column per slot."""
        possible = [self._possible_labels(slot) for slot in slots]
        if all(len(labels) == 1 for labels in possible):
            yield np.arange(len(ids)), [labels[0] for labels in possible]
            return
        tables = table_of(ids) * np.array([len(labels) > 1 for labels in possible])
        groups = (
            pl.DataFrame(tables, orient="row")
            .with_row_index()
            .group_by(pl.exclude("index"))
            .agg("index")
        )
        for rows in groups["index"]:
            own = (self.snapshot.tables[number].label for number in table_of(ids[rows[0]]))
            yield (
                rows.to_numpy().astype(np.int64),
                [
                    label if len(labels) > 1 else labels[0]
                    for label, labels in zip(own, possible, strict=True)
                ],
            )

    def between(self, first: str, second: str, via: Types) -> LinkScores:
        """Give the scores between two labels, with the one that sorts first as the first."""
        key = min(first, second), max(first, second), via
        if key not in self._scores:
            near, far = (self.snapshot.nodes([label]) for label in key[:2])
            matched = (
                self._matched_links(near, far, via) if self.options.scope == "matches" else None
            )
            self._scores[key] = LinkScores(
                LabelPair(self.snapshot, near, far, via, self.options, matched)
            )
        return self._scores[key]

    def _matched_links(self, near: NodeSet, far: NodeSet, via: Types) -> Csr:
        links = self.snapshot.links(near, far, via)
        used = np.zeros(len(links.neighbors) + 1, np.bool_)
        for ids in self._matches():
            for first, second, _ in self.shape.links:
                for one, other in ((first, second), (second, first)):
                    rows, columns = near.number(ids[:, one]), far.number(ids[:, other])
                    inside = (rows >= 0) & (columns >= 0)
                    # A loop marks the spare last place.
                    used[links.find(rows[inside], columns[inside])] = True
        return Csr.from_pairs(links.rows[used[:-1]], links.neighbors[used[:-1]], links.row_count)

    def link_scores(
        self, first: int, second: int, near: Int64s, far: Int64s, link: int = 0
    ) -> Floats:
        """The scores of links between two slots, under the types of the shape's given link."""
        scores = np.zeros(len(near))
        for rows, labels in self.by_labels([first, second], np.column_stack([near, far])):
            ends = (near[rows], far[rows]) if labels[0] <= labels[1] else (far[rows], near[rows])
            scores[rows] = self.between(labels[0], labels[1], self.shape.links[link].via).of(*ends)
        if self.method.scores_nodes:  # Every link counts both its ends.
            scores *= len(self.shape.slots) / (2 * len(self.shape.links))
        return scores

    def score(self, ids: Int64s) -> Floats:
        """The score of each match, given a row of node ids per match."""
        total = np.zeros(len(ids))
        if not len(ids):
            return total
        for link, (first, second, _) in enumerate(self.shape.links):
            total += self.link_scores(first, second, ids[:, first], ids[:, second], link)
        return total.round(DIGITS)
