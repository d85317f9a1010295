"""Finds numbers and dates that lie far beyond all others, and negative values among counts.

A value is judged by the gap between it and the rest, and never by its rank: every column has a
largest value. Distances from the median are taken on a log scale, where the gaps in even a heavy
tail are exponential. The gaps just below tell how long the next one should be.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from cliquescope.core.arrays import Floats, Int64s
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
    total, reached = int(counts.sum()), np.cumsum(counts)
    lower, median, upper = numbers[np.searchsorted(reached, np.array([0.25, 0.5, 0.75]) * total)]
    steps = np.diff(numbers)
    steps = steps[steps > 0]
    if not len(steps) or numbers[-1] == median:
        return Detached(np.empty(0, np.int64), np.empty(0), np.empty(0, np.int64))
    unit = max(upper / 4 - lower / 4, min(steps.min(), max(abs(median), 1)))

    tail_size = min(_TAIL_SIZE, max(3, total // 5))
    # A row for each of the highest records, from the top down to the median.
    most_beyond = max(2, int(4 * _GROUP_SHARE * total))
    ranks = np.arange(min(most_beyond + tail_size + 1, total))
    places = np.searchsorted(reached, total - ranks)
    places = places[: np.count_nonzero(numbers[places] > median) + 1]
    heights = np.log(numbers[places] / 2 - median / 2 + unit / 2)  # Halves cannot overflow.

    first_below = np.arange(1, min(most_beyond + 1, len(heights)))
    gaps = heights[first_below - 1] - heights[first_below]
    base = np.minimum(first_below + tail_size, len(heights) - 1)
    sums, known = np.append(0, np.cumsum(heights)), base - first_below
    excess = sums[base] - sums[first_below] - known * heights[base]
    scale = excess + known * least_gap + _PRIOR_GAPS * _PRIOR_GAP
    shape = known + _PRIOR_GAPS
    if median:  # Where most values are the median, they show a short tail. Zeros show nothing.
        ties = np.minimum(tail_size - known, counts[numbers == median].sum() - 1)
        scale, shape = scale + ties * _GAP_AMONG_TIES, shape + ties
    if_right = shape / scale * (1 + gaps / scale) ** -(shape + 1.0)
    if_wrong = _CHANCE_OF_EXTREME / _GAP_OF_ERROR * (1 + gaps / _GAP_OF_ERROR) ** -2.0
    # Each further record beyond a gap makes it likelier that they are right.
    if_wrong /= np.sqrt(first_below)
    of_gaps = 0.97 * if_wrong / (if_wrong + if_right) * (gaps > 0)
    of_gaps *= np.where(first_below == 1, 1, rarity(first_below, total, _GROUP_SHARE * (1 + gaps)))

    probabilities = np.maximum.accumulate(of_gaps[::-1])[::-1]  # The best gap below each.
    best_gaps = np.flatnonzero(of_gaps == probabilities)
    nearest = places[first_below[best_gaps[np.searchsorted(best_gaps, first_below - 1)]]]
    kept = np.flatnonzero(probabilities >= LEAST_PROBABILITY)
    return Detached(places[kept], probabilities[kept], nearest[kept])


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
    lower_quartile = numbers[np.searchsorted(np.cumsum(counts), total / 4)]
    is_slight = below > 1 and reach < lower_quartile
    is_far = mirrored >= 20 * negative or tail[0] + reach > spacing
    if tail[0] > spacing or (is_far and not is_slight):
        belief = 0.9 * rarity(negative, total, 2 * _NEGATIVE_SHARE)
    else:
        belief = 0.65 / negative**0.5 * rarity(negative, total, _NEGATIVE_SHARE)
    reason = f"is negative, and {total - negative:,} of the {total:,} values are not"
    return {
        code: Suspect(belief, "extreme", f"{quoted(column.text(code))} {reason}")
        for code in codes[:below].tolist()
    }
