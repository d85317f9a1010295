"""Scores and explains whole matches of a clique or pattern."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import polars as pl

from cliquescope.graph.adjacency import Csr
from cliquescope.graph.arrays import Floats, Int64s
from cliquescope.graph.nodes import NodeSet, table_of
from cliquescope.graph.snapshot import Snapshot, Types
from cliquescope.outliers.attributes import check_names
from cliquescope.outliers.options import ScoreOptions
from cliquescope.outliers.scores import LinkScores

DIGITS = 12
"""Scores are rounded, so that matches which differ only by float noise tie."""


@dataclass(frozen=True)
class Shape:
    """Slots, and the pairs of them that every match links."""

    variables: Sequence[str | None]
    slots: Sequence[NodeSet]
    links: Sequence[tuple[int, int, Types]]


class Scorer:
    """A link is counted among those between its slots' labels.

    Where a slot has no label, or several, each node's own primary label takes its place.
    `matches` lists all matches, and is called only for `scope: 'matches'`.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        shape: Shape,
        options: ScoreOptions,
        matches: Callable[[], Iterable[Int64s]],
    ) -> None:
        check_names(snapshot, shape.slots, options)
        self.snapshot, self.shape, self.options, self._matches = snapshot, shape, options, matches
        self._scores: dict[tuple[str, str, Types], LinkScores] = {}

    def identity(self) -> tuple[Hashable, frozenset[str]]:
        """A name for these scores, and the stamps of all that they depend on."""
        labels = [self._possible_labels(slot) for slot in range(len(self.shape.slots))]
        pairs = {
            (near, far, via)
            for first, second, via in self.shape.links
            for near, far in product(labels[first], labels[second])
        }
        scores = [self.between(*each) for each in pairs]
        name = repr((len(labels), sorted({repr(each.name) for each in scores})))
        return name, frozenset[str]().union(*(each.stamps for each in scores))

    def _possible_labels(self, slot: int) -> list[str]:
        nodes = self.shape.slots[slot]
        if nodes.labels and len(nodes.labels) == 1:
            return [nodes.labels[0]]
        return [self.snapshot.tables[each].label for each in nodes.tables]

    def by_labels(self, slots: Sequence[int], ids: Int64s) -> Iterator[tuple[Int64s, list[str]]]:
        """Split matches by the label that counts for each slot. `ids` has a column per slot."""
        possible = [self._possible_labels(slot) for slot in slots]
        if all(len(each) == 1 for each in possible):
            yield np.arange(len(ids)), [each[0] for each in possible]
            return
        tables = table_of(ids) * np.array([len(each) > 1 for each in possible])
        groups = (
            pl.DataFrame(tables, orient="row")
            .with_row_index()
            .group_by(pl.exclude("index"))
            .agg("index")
        )
        for rows in groups["index"]:
            own = (self.snapshot.tables[each].label for each in table_of(ids[rows[0]]))
            yield (
                rows.to_numpy().astype(np.int64),
                [
                    label if len(each) > 1 else each[0]
                    for label, each in zip(own, possible, strict=True)
                ],
            )

    def between(self, first: str, second: str, via: Types) -> LinkScores:
        """Its first label is the one that sorts first, so the order of slots changes no score."""
        key = min(first, second), max(first, second), via
        if key not in self._scores:
            near, far = (self.snapshot.nodes([each]) for each in key[:2])
            matched = (
                self._matched_links(near, far, via) if self.options.scope == "matches" else None
            )
            self._scores[key] = LinkScores(self.snapshot, near, far, via, self.options, matched)
        return self._scores[key]

    def _matched_links(self, near: NodeSet, far: NodeSet, via: Types) -> Csr:
        links = self.snapshot.links(near, far, via)
        used = np.zeros(len(links.neighbors) + 1, np.bool_)
        for ids in self._matches():
            for first, second, _ in self.shape.links:
                for one, other in ((first, second), (second, first)):
                    rows, columns = near.number(ids[:, one]), far.number(ids[:, other])
                    inside = (rows >= 0) & (columns >= 0)
                    used[links.find(rows[inside], columns[inside])] = (
                        True  # A loop marks the spare last place.
                    )
        return Csr.from_pairs(links.rows[used[:-1]], links.neighbors[used[:-1]], links.row_count)

    def link_scores(
        self, first: int, second: int, near: Int64s, far: Int64s, link: int = 0
    ) -> Floats:
        """The scores of links between two slots, under the types of the shape's given link."""
        scores = np.zeros(len(near))
        for rows, labels in self.by_labels([first, second], np.column_stack([near, far])):
            ends = (near[rows], far[rows]) if labels[0] <= labels[1] else (far[rows], near[rows])
            scores[rows] = self.between(labels[0], labels[1], self.shape.links[link][2]).of(*ends)
        if self.options.method == "entity":  # Every link counts both its ends.
            scores *= len(self.shape.slots) / (2 * len(self.shape.links))
        return scores

    def score(self, ids: Int64s) -> Floats:
        """The score of each match, given a row of node ids per match."""
        total = np.zeros(len(ids))
        for link, (first, second, _) in enumerate(self.shape.links if len(ids) else ()):
            total += self.link_scores(first, second, ids[:, first], ids[:, second], link)
        return total.round(DIGITS)
