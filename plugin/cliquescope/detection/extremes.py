"""Finds numbers and dates that lie far beyond all others, and negative values among counts.

A value is judged by the gap between it and the rest, and never by its rank: every column has a
largest value. Distances from the median are taken on a log scale, where the gaps in even a heavy
tail are exponential. The gaps just below tell how long the next one should be.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from cliquescope.core.arrays import Floats, Int64s, Ints
from cliquescope.detection.columns import Column
from cliquescope.detection.suspects import (
    LEAST_PROBABILITY,
    Suspect,
    Suspects,
    quoted,
    rarity,
    strongest,
)

FEWEST_VALUES = 10
_TAIL_SIZE = 40
"""How many values below a gap tell what gap to expect."""
_PRIOR_GAPS, _PRIOR_GAP = 2, 0.4
"""Until a tail shows otherwise, it is thought to be heavy."""
_LEAST_GAP, _LEAST_GAP_IN_TIME = 0.06, 0.02
"""Real tails are rougher than their last values suggest. Those of dates and years are less so."""
_GAP_AMONG_TIES = 0.3
_COMPACT, _FEWEST_COMPACT, _IF_COMPACT = 1.5, 20, 0.15
"""Values that all stay within 1.5 interquartile ranges of the median make a heavy tail unlikely."""
_CHANCE_OF_EXTREME = 0.1
"""That one end of a column holds a wrong value, before its gaps are seen."""
_GAP_OF_ERROR = 3.0
"""The mean gap below a wrong value, which is a factor of 20."""
_GROUP_SHARE = 0.01
"""More values than this beyond a gap are a group of their own, unless the gap is wide."""
_NEGATIVE_SHARE = 0.005


class Detached(NamedTuple):
    """Values beyond a gap."""

    places: Int64s
    probabilities: Floats
    nearest: Int64s
    """For each, the place of the last value before the gap."""


def extremes(column: Column, explained: Collection[int]) -> Suspects:
    """Judge a column's distinct values, apart from those that are `explained` as placeholders."""
    if column.numbers is None:
        return {}
    is_judged = np.isfinite(column.numbers)
    is_judged[list(explained)] = False
    codes = np.flatnonzero(is_judged)
    codes = codes[np.argsort(column.numbers[codes], kind="stable")]
    numbers, counts = column.numbers[codes], column.counts[codes]
    if counts.sum() < FEWEST_VALUES:
        return {}
    in_time = column.is_dated or column.holds_years
    least_gap = _LEAST_GAP_IN_TIME if in_time else _LEAST_GAP

    def described(found: Detached, order: Int64s, side: str) -> Suspects:
        suspects = {}
        for place, probability, nearest in zip(*(part.tolist() for part in found), strict=True):
            code, limit = int(order[place]), column.text(order[nearest])
            reason = f"{quoted(column.text(code))} is far {side} the rest, which reach {limit}"
            suspects[code] = Suspect(probability, "extreme", reason)
        return suspects

    findings = [
        described(detached(numbers, counts, least_gap), codes, "above"),
        described(detached(-numbers[::-1], counts[::-1], least_gap), codes[::-1], "below"),
    ]
    if not column.is_dated:
        findings.append(_negatives(column, codes))
    return strongest(findings)


def detached(numbers: Floats, counts: Int64s, least_gap: float = _LEAST_GAP) -> Detached:
    """Find the highest of some ascending numbers, if a gap sets them apart."""
    if numbers[-1] == _quartiles(numbers, counts)[1]:
        return Detached(np.empty(0, np.int64), np.empty(0), np.empty(0, np.int64))
    tail = _Tail(numbers, counts)
    beyond, gaps, total = tail.beyond, tail.gaps, int(counts.sum())
    # Each further record beyond a gap makes it likelier that they are right.
    if_wrong = _CHANCE_OF_EXTREME * _density(gaps, _GAP_OF_ERROR, 1) / np.sqrt(beyond)
    of_gaps = 0.97 * if_wrong / (if_wrong + tail.density_if_right(least_gap)) * (gaps > 0)
    of_gaps *= np.where(beyond == 1, 1, rarity(beyond, total, _GROUP_SHARE * (1 + gaps)))

    # A record is judged by the most telling gap below it.
    probabilities = np.maximum.accumulate(of_gaps[::-1])[::-1]
    telling = np.flatnonzero(of_gaps == probabilities)
    nearest = tail.places[beyond[telling[np.searchsorted(telling, beyond - 1)]]]
    kept = np.flatnonzero(probabilities >= LEAST_PROBABILITY)
    return Detached(tail.places[kept], probabilities[kept], nearest[kept])


def _quartiles(numbers: Floats, counts: Int64s) -> Floats:
    ranks = np.array([0.25, 0.5, 0.75]) * counts.sum()
    return np.asarray(numbers[np.searchsorted(np.cumsum(counts), ranks)])


def _density(gaps: Floats, length: Floats | float, count: Ints | int) -> Floats:
    """Give the density of a next exponential gap, after `count` gaps of this `length` in all."""
    density: Floats = count / length * (1 + gaps / length) ** -(count + 1.0)
    return density


class _Tail:
    """The highest records of a column, from the top down, and the gaps between them."""

    def __init__(self, numbers: Floats, counts: Int64s) -> None:
        total = int(counts.sum())
        lower, self._median, upper = _quartiles(numbers, counts)
        self._size = min(_TAIL_SIZE, max(3, total // 5))
        self._at_median = int(counts[numbers == self._median].sum())
        most_beyond = max(2, int(4 * _GROUP_SHARE * total))
        ranks = np.arange(min(most_beyond + self._size + 1, total))
        places = np.searchsorted(np.cumsum(counts), total - ranks)
        self.places = places[: np.count_nonzero(numbers[places] > self._median) + 1]
        """Each record's place among the numbers. The last is at most the median."""

        steps = np.diff(numbers)
        least_step = min(steps[steps > 0].min(), max(abs(self._median), 1))
        # Everything is halved, so that no difference overflows.
        distances, spread = numbers[self.places] / 2 - self._median / 2, upper / 2 - lower / 2
        self._heights = np.log(distances + max(spread / 4, least_step / 2))
        self.beyond = np.arange(1, min(most_beyond + 1, len(self.places)))
        """For each gap, how many records are above it."""
        self.gaps = self._heights[self.beyond - 1] - self._heights[self.beyond]
        self._is_compact = (distances[self.beyond] < _COMPACT * spread) & (total >= _FEWEST_COMPACT)

    def density_if_right(self, least_gap: float) -> Floats:
        """Say how well the records below each gap explain it."""
        heights, first = self._heights, self.beyond
        last = np.minimum(first + self._size, len(heights) - 1)
        sums, known = np.append(0, np.cumsum(heights)), last - first
        length = sums[last] - sums[first] - known * (heights[last] - least_gap)
        ties = np.minimum(self._size - known, self._at_median - 1)
        if not self._median:  # Many records at the median show a short tail, but zeros do not.
            ties *= 0
        length += ties * _GAP_AMONG_TIES + _PRIOR_GAPS * _PRIOR_GAP
        density = _density(self.gaps, length, known + ties + _PRIOR_GAPS)
        return np.where(self._is_compact, _IF_COMPACT * density, density)


def _negatives(column: Column, codes: Int64s) -> Suspects:
    """Judge the few negative values of a column. `codes` are in ascending order."""
    assert column.numbers is not None
    numbers, counts = column.numbers[codes], column.counts[codes]
    below = int(np.searchsorted(numbers, 0))
    negative, total = int(counts[:below].sum()), int(counts.sum())
    if not 0 < negative < total:
        return {}
    # Zero is a bound if the values pile up above it or keep clear of it. Else a tail crosses it.
    reach = -numbers[below // 2]
    mirrored = int(counts[below:][numbers[below:] <= reach].sum())
    tail = numbers[below : below + _TAIL_SIZE]
    spacing = tail[-1] - tail[0]
    lower_quartile, median, _ = _quartiles(numbers, counts)
    # Where most values are zero, only the rest show which signs are usual.
    signed = total - int(counts[numbers == 0].sum()) if median == 0 and below > 1 else total
    half = _NEGATIVE_SHARE + 1 / total
    is_slight = below > 1 and reach < lower_quartile
    is_far = mirrored >= 20 * negative or tail[0] + reach > spacing
    if tail[0] > spacing or (is_far and not is_slight):
        belief = 0.9 * rarity(negative, signed, 2 * half)
    else:
        belief = 0.65 / negative**0.5 * rarity(negative, signed, half)
    reason = f"is negative, and {total - negative:,} of the {total:,} values are not"
    return {
        code: Suspect(belief, "extreme", f"{quoted(column.text(code))} {reason}")
        for code in codes[:below].tolist()
    }
