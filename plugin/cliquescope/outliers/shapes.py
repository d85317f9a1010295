"""Scores and explains whole matches of a clique or pattern."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cliquescope.graph.adjacency import Csr
from cliquescope.graph.arrays import Floats, Int64s
from cliquescope.graph.nodes import NodeSet
from cliquescope.graph.snapshot import Snapshot, Types
from cliquescope.outliers.attributes import check_names
from cliquescope.outliers.options import ScoreOptions
from cliquescope.outliers.scores import LinkScores, in_order

DIGITS = 12
"""Scores are rounded, so that matches which differ only by float noise tie."""


@dataclass(frozen=True)
class Shape:
    """Slots, and the pairs of them that every match links."""

    variables: Sequence[str | None]
    slots: Sequence[NodeSet]
    links: Sequence[tuple[int, int, Types]]


class Scorer:
    """`matches` lists all matches, and is called only for `scope: 'matches'`."""

    def __init__(
        self,
        snapshot: Snapshot,
        shape: Shape,
        options: ScoreOptions,
        matches: Callable[[], Iterable[Int64s]],
    ) -> None:
        check_names(snapshot, shape.slots, options)
        self.snapshot, self.shape, self.options, self._matches = snapshot, shape, options, matches
        self._ends = [
            (first, second, via)
            if in_order(shape.slots[first], shape.slots[second])
            else (second, first, via)
            for first, second, via in shape.links
        ]

    @cached_property
    def links(self) -> list[tuple[int, int, LinkScores]]:
        """The two slots and the scores of each link of the shape."""
        slots = self.shape.slots
        kinds = [(slots[first], slots[second], via) for first, second, via in self._ends]
        matched = self._matched_links(kinds) if self.options.scope == "matches" else {}
        scores = {
            kind: LinkScores(self.snapshot, *kind, self.options, matched.get(kind))
            for kind in set(kinds)
        }
        return [
            (first, second, scores[kind])
            for (first, second, _), kind in zip(self._ends, kinds, strict=True)
        ]

    def _matched_links(
        self, kinds: list[tuple[NodeSet, NodeSet, Types]]
    ) -> dict[tuple[NodeSet, NodeSet, Types], Csr]:
        used = {
            kind: np.zeros(len(self.snapshot.links(*kind).neighbors) + 1, np.bool_)
            for kind in kinds
        }
        for ids in self._matches():
            for (first, second, _), kind in zip(self._ends, kinds, strict=True):
                near, far = kind[0].number(ids[:, first]), kind[1].number(ids[:, second])
                links = self.snapshot.links(*kind)
                used[kind][links.find(near, far)] = True  # A loop marks the spare last place.
                if kind[0] is kind[1]:
                    used[kind][links.find(far, near)] = True
        matched = {}
        for kind, marks in used.items():
            links = self.snapshot.links(*kind)
            matched[kind] = Csr.from_pairs(
                links.rows[marks[:-1]], links.neighbors[marks[:-1]], links.row_count
            )
        return matched

    def score(self, ids: Int64s) -> Floats:
        """The score of each match, given a row of node ids per match."""
        total = np.zeros(len(ids))
        for first, second, scores in self.links if len(ids) else ():
            total += scores.of(ids[:, first], ids[:, second])
        return total.round(DIGITS)

    def weigh(self, first: NodeSet, second: NodeSet, near: Int64s, far: Int64s) -> Floats:
        """The scores of single links of a clique."""
        if not in_order(first, second):
            return self.weigh(second, first, far, near)
        labels = first.labels, second.labels
        return next(each for *_, each in self.links if each.name[:2] == labels).of(near, far)
