"""The neighbors that two nodes share, each in its own adjacency."""

import numpy as np

from cliquescope.graph.adjacency import Csr
from cliquescope.graph.arrays import Bools, Int32s, Int64s, inlined, kernel, prefetch


def shared_entries(
    first: Csr, second: Csr, near: Int32s, far: Int32s, allowed: Bools, room: int
) -> Int64s:
    """For each pair of rows and each `allowed` neighbor of both: the pair, and its entry in each.

    `room` is the sum over the pairs of the smaller degree, which also bounds the time.
    """
    found = np.empty((3, room + 1), np.int64)
    return found[:, : _intersect(first, second, near, far, allowed, found)]


@inlined
def _gallop(neighbors: Int32s, low: int, high: int, node: int) -> int:
    """The first entry from `low` on that is not below `node`."""
    step = 1
    while low + step < high and neighbors[np.uint64(low + step)] < node:
        low += step
        step *= 2
    size = min(step, high - low)
    while size > 0:
        half = size >> 1
        low = low + size - half if neighbors[np.uint64(low + half)] < node else low
        size = half
    return low


@kernel
def _intersect(
    first: Csr, second: Csr, near: Int32s, far: Int32s, allowed: Bools, found: Int64s
) -> int:
    size = 0
    for pair in range(len(near)):
        ahead = min(pair + 8, len(near) - 1)
        prefetch(first.neighbors, first.offsets[near[ahead]])
        prefetch(second.neighbors, second.offsets[far[ahead]])
        one, one_end = first.offsets[near[pair]], first.offsets[near[pair] + 1]
        other, other_end = second.offsets[far[pair]], second.offsets[far[pair] + 1]
        while one < one_end and other < other_end:
            left, right = first.neighbors[np.uint64(one)], second.neighbors[np.uint64(other)]
            if left < right:
                one = _gallop(first.neighbors, one + 1, one_end, right)
            elif right < left:
                other = _gallop(second.neighbors, other + 1, other_end, left)
            else:
                found[0, size], found[1, size], found[2, size] = pair, one, other
                size += allowed[np.uint32(left)]
                one, other = one + 1, other + 1
    return size
