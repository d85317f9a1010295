"""All attribute pairs of the links between two labels, as blocks of counts."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from cliquescope.core.arrays import Floats, Int32s
from cliquescope.core.graph.adjacency import Csr
from cliquescope.core.runtime import tasks
from cliquescope.core.runtime.tasks import Runner
from cliquescope.outliers import counts, remote_counts
from cliquescope.outliers.counts import SURPRISE, Block, Formula, Pairs, Side
from cliquescope.outliers.regression import Features

_TERMS_WORTH_THREADS = 100_000


class _PlacedBlock(NamedTuple):
    block: Block
    attribute: int
    flipped: bool
    """Whether the block's near label is the second."""

    @property
    def pairs(self) -> tuple[int | slice, int | slice]:
        """The block's place in a matrix with a row per first and a column per second attribute."""
        far = slice(self.block.width)
        return (far, self.attribute) if self.flipped else (self.attribute, far)


class Associations:
    def __init__(self, first: Side, second: Side, links: Csr, gamma: float, runner: Runner) -> None:
        self.first, self.second = first.attributes, second.attributes
        self.shape = len(first.attributes), len(second.attributes)
        self.size = len(first.attributes) * len(second.attributes)
        # An attribute with many bins must be the near one, whose rows are recounted.
        plan = [(place, False, self.shape[1]) for place in range(first.few, self.shape[0])]
        plan += [(place, True, first.few) for place in range(second.few, self.shape[1])]
        plan += [(place, False, second.few) for place in range(first.few)]
        plan = [step for step in plan if step[2]]
        reverse = links
        if any(flipped for _, flipped, _ in plan):
            reverse = Csr.from_pairs(links.neighbors, links.rows, len(second.columns))

        def count(step: tuple[int, bool, int]) -> _PlacedBlock:
            attribute, flipped, width = step
            near, far, edges = (second, first, reverse) if flipped else (first, second, links)
            make = counts.empty_block if runner.is_remote else partial(counts.count, gamma=gamma)
            return _PlacedBlock(
                make(near.attributes[attribute], edges, far, width), attribute, flipped
            )

        self._parts = list(self._map(count, plan, len(links.neighbors)))
        if runner.is_remote:
            for flipped, edges in ((False, links), (True, reverse)):
                blocks = [part.block for part in self._parts if part.flipped == flipped]
                remote_counts.fill(blocks, edges, gamma, runner)

    def _map[Item, Outcome](
        self, work: Callable[[Item], Outcome], items: list[Item], links: int
    ) -> Iterator[Outcome]:
        is_large = links * self.size >= _TERMS_WORTH_THREADS
        return tasks.run(work, items) if is_large else map(work, items)

    def sums(self, first: Int32s, second: Int32s, formula: Formula, weights: Floats) -> Floats:
        """For each link, the sum of its positive terms and the weighted sum of all its terms."""

        def score(part: _PlacedBlock) -> Floats:
            near, far = (second, first) if part.flipped else (first, second)
            return counts.score_links(part.block, near, far, formula, weights[part.pairs].copy())

        total = np.zeros((len(first), 2))
        for sums in self._map(score, self._parts, len(first)):
            total += sums
        return total

    def _details(
        self, pairs: Pairs, left_out: Pairs, formula: Formula
    ) -> Iterator[tuple[tuple[int | slice, int | slice], Floats]]:
        """Each block's attribute pairs, with their terms, observed counts and expected counts."""

        def detail(part: _PlacedBlock) -> Floats:
            if part.flipped:
                return counts.detail_links(part.block, pairs.flipped, left_out.flipped, formula)
            return counts.detail_links(part.block, pairs, left_out, formula)

        details = self._map(detail, self._parts, len(pairs.first))
        return zip((part.pairs for part in self._parts), details, strict=True)

    def terms(self, links: Pairs, formula: Formula) -> Floats:
        """Give the term, the observed count and the expected count of each link and pair."""
        table = np.zeros((3, len(links.first), *self.shape))
        for places, details in self._details(links, links, formula):
            table[:, :, *places] = details
        return table

    def features(self, pairs: Pairs, left_out: Pairs) -> Features:
        """Give a row for each pair of nodes, with the surprise of each pair of attributes."""
        features = np.zeros((len(pairs.first), *self.shape), np.float32)
        for places, details in self._details(pairs, left_out, Formula(SURPRISE)):
            features[:, *places] = details[0]
        return features.reshape(len(pairs.first), self.size)
