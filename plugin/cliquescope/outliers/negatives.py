"""Negative sampling: makes wrong links and wrong values for a model to learn from.

A wrong one always takes a part of another real one, so that it is as plausible as a slip would be.
"""

from typing import NamedTuple

import numpy as np

from cliquescope.core.arrays import Bools, Int32s, Int64s
from cliquescope.core.graph.adjacency import Csr
from cliquescope.core.graph.sampling import Sampler
from cliquescope.outliers.counts import Pairs

_CHOSEN, _DONORS, _REAL, _KEPT_END, _MOVED, _ACCOMPANIED = range(6)
"""The streams of a sampler."""


class Rewired(NamedTuple):
    """Wrong links, each made from a real one."""

    pairs: Pairs
    """Pairs that are not linked."""
    origins: Int64s
    is_moved: Bools
    """Whether each takes the place of its origin, or stands beside it."""
    is_accompanied: Bools
    """Whether other links are wrong with it, as when a row of a table has a wrong cell."""

    def count_distinct(self) -> int:
        return len(np.unique(self.pairs.first.astype(np.int64) << 32 | self.pairs.second))


def rewired(links: Csr, is_one_label: bool, count: int, sampler: Sampler) -> Rewired:
    """Give up to `count` links the node of another link, at one end or the other."""
    chosen, donors = sampler.draw(count, _CHOSEN), sampler.draw(count, _DONORS)
    keeps_first, rows = sampler.coins(count, _KEPT_END), links.rows
    first = rows[np.where(keeps_first, chosen, donors)]
    second = links.neighbors[np.where(keeps_first, donors, chosen)]
    is_new = links.find(first, second) < 0
    if is_one_label:
        is_new &= first != second
    coins = (sampler.coins(count, stream)[is_new] for stream in (_MOVED, _ACCOMPANIED))
    return Rewired(Pairs(first[is_new], second[is_new]), chosen[is_new], *coins)


def real_sample(count: int, sampler: Sampler) -> Int64s:
    """Draw the links that serve as real examples."""
    return sampler.draw(count, _REAL)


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
