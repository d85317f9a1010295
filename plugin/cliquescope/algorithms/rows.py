"""Walks two sorted rows of an adjacency together, inside kernels."""

import numpy as np

from cliquescope.core.arrays import Int32s, inlined, lower_bound


@inlined
def seek(values: Int32s, start: int, end: int, wanted: int) -> int:
    """The first place from `start` on with at least `wanted`, in time log of the distance."""
    step = 1
    while start + step <= end and values[np.uint64(start + step - 1)] < wanted:
        start += step
        step <<= 1
    return lower_bound(values, start, min(end, start + step - 1), wanted)


@inlined
def next_common(
    first: Int32s, one: int, one_end: int, second: Int32s, other: int, other_end: int
) -> tuple[int, int]:
    """Advance two places until they hold the same value. If none is left, `one` is `one_end`."""
    if one_end - one > 8 * (other_end - other) or other_end - other > 8 * (one_end - one):
        while one < one_end and other < other_end:
            if first[one] == second[other]:
                return one, other
            if first[one] < second[other]:
                one = seek(first, one + 1, one_end, second[other])
            else:
                other = seek(second, other + 1, other_end, first[one])
    while one < one_end and other < other_end:
        left, right = first[np.uint64(one)], second[np.uint64(other)]
        if left == right:
            return one, other
        one += left < right
        other += right < left
    return one_end, other
