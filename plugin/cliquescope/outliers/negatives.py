"""Negative sampling: makes wrong links and wrong values for a model to learn from.

A wrong one always takes a part of another real one, so that it is as plausible as a slip would be.
"""

from typing import NamedTuple

import numpy as np

from cliquescope.core.arrays import Int32s, Int64s
from cliquescope.core.graph.adjacency import Csr
from cliquescope.core.graph.sampling import Sampler

_CHOSEN, _DONORS, _REAL, _KEPT_END, _MOVED = range(5)
"""The streams of a sampler."""


class Pairs(NamedTuple):
    """Pairs of nodes, as their numbers in the first and in the second label."""

    first: Int32s
    second: Int32s

    def count_distinct(self) -> int:
        return len(np.unique(self.first.astype(np.int64) << 32 | self.second))


class Rewired(NamedTuple):
    pairs: Pairs
    """Pairs that are not linked."""
    replaced: Int64s
    """The links that some of them would take the place of."""


def rewired(links: Csr, is_one_label: bool, count: int, sampler: Sampler) -> Rewired:
    """Give up to `count` links the node of another link, at one end or the other."""
    chosen, donors = sampler.draw(count, _CHOSEN), sampler.draw(count, _DONORS)
    keeps_first = sampler.coins(count, _KEPT_END)
    first = links.rows[np.where(keeps_first, chosen, donors)]
    second = links.neighbors[np.where(keeps_first, donors, chosen)]
    is_new = links.find(first, second) < 0
    if is_one_label:
        is_new &= first != second
    is_moved = sampler.coins(count, _MOVED)
    return Rewired(Pairs(first[is_new], second[is_new]), chosen[is_new & is_moved])


def real_sample(count: int, sampler: Sampler) -> Int64s:
    """Draw the links or nodes that serve as real examples."""
    return np.sort(sampler.draw(count, _REAL))


class CorruptedLinks(NamedTuple):
    links: Csr
    negatives: Pairs
    real: Pairs


def corrupt_links(links: Csr, is_one_label: bool, count: int, sampler: Sampler) -> CorruptedLinks:
    """Copy the links with some wrong ones. Half of those replace a link, and half are added."""
    first, second = links.rows, links.neighbors
    negatives, replaced = rewired(links, is_one_label, count, sampler)
    kept = np.ones(len(first), np.bool_)
    kept[replaced] = False
    added = negatives
    if is_one_label:
        kept[links.find(second[replaced], first[replaced])] = False
        added = Pairs(np.hstack(negatives), np.hstack(negatives[::-1]))
    corrupted = Csr.from_pairs(
        np.hstack([first[kept], added.first]),
        np.hstack([second[kept], added.second]),
        links.row_count,
    )
    real = real_sample(2 * count, sampler)
    real = real[kept[real]]
    return CorruptedLinks(corrupted, negatives, Pairs(first[real], second[real]))


class CorruptedValues(NamedTuple):
    codes: Int32s
    negatives: Int32s
    real: Int32s


def corrupt_values(codes: Int32s, count: int, sampler: Sampler, place: int) -> CorruptedValues:
    """Copy the attribute at a `place`, giving up to `count` nodes another node's value."""
    chosen, donors = sampler.draw(count, _CHOSEN, place), sampler.draw(count, _DONORS, place)
    own, given = codes[chosen], codes[donors]
    differs = (own >= 0) & (given >= 0) & (own != given)
    corrupted = codes.copy()
    corrupted[chosen[differs]] = given[differs]
    real = sampler.draw(3 * count, _REAL, place)
    real = real[(codes[real] >= 0) & (corrupted[real] == codes[real])]
    return CorruptedValues(corrupted, chosen[differs].astype(np.int32), real.astype(np.int32))
