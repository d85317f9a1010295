"""The steps of a join on adjacency: the neighbors of one node, and those that two share."""

import numpy as np

from cliquescope.algorithms.rows import seek
from cliquescope.core.arrays import Bools, Int32s, Int64s, kernel, prefetch
from cliquescope.core.graph.adjacency import Csr

_STRIDE = 8


def next_neighbors(
    graph: Csr, nodes: Int32s, allowed: Bools | None, cursor: Int64s, size: int
) -> tuple[Int64s, Int64s, Int32s]:
    """Up to `size` `allowed` neighbors of the nodes, each with its node's place and its entry.

    `cursor` holds the place and the number of its neighbors to go on from, and is advanced.
    """
    places = np.empty(size + _STRIDE, np.int64)
    entries = np.empty(size + _STRIDE, np.int64)
    found = np.empty(size + _STRIDE, np.int32)
    count = _copy_neighbors(graph, nodes, cursor, size, places, entries, found)
    if allowed is not None:
        count = _keep_allowed(allowed, count, places, entries, found)
    return places[:count], entries[:count], found[:count]


@kernel
def _copy_neighbors(
    graph: Csr,
    nodes: Int32s,
    cursor: Int64s,
    size: int,
    places: Int64s,
    entries: Int64s,
    found: Int32s,
) -> int:
    offsets, neighbors = graph
    place, done, count = cursor[0], cursor[1], 0
    while place < len(nodes) and count < size:
        prefetch(offsets, nodes[min(place + 16, len(nodes) - 1)])
        start = offsets[nodes[place]] + done
        left = offsets[nodes[place] + 1] - start
        taken = min(left, size - count)
        # Most rows are short. Writing past their end spares a mispredicted branch for each.
        for first in range(0, max(taken, 1), _STRIDE):
            for step in range(_STRIDE):
                index = np.uint64(count + first + step)
                places[index], entries[index] = place, start + first + step
        count += taken
        place, done = (place + 1, 0) if taken == left else (place, done + taken)
    for position in range(count):
        found[position] = neighbors[np.uint64(entries[position])]
    cursor[0], cursor[1] = place, done
    return count


@kernel
def _keep_allowed(
    allowed: Bools, count: int, places: Int64s, entries: Int64s, found: Int32s
) -> int:
    kept = np.uint64(0)
    for index in range(count):
        node = found[index]
        places[kept], entries[kept], found[kept] = places[index], entries[index], node
        kept += np.uint64(allowed[np.uint32(node)])
    return int(np.int64(kept))


def shared_entries(
    first: Csr, second: Csr, near: Int32s, far: Int32s, allowed: Bools, room: int
) -> Int64s:
    """For each pair of rows and each `allowed` neighbor of both: the pair, and its entry in each.

    `room` is the sum over the pairs of the smaller degree, which also bounds the time.
    """
    found = np.empty((3, room + 1), np.int64)
    return found[:, : _intersect(first, second, near, far, allowed, found)]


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
                one = seek(first.neighbors, one + 1, one_end, right)
            elif right < left:
                other = seek(second.neighbors, other + 1, other_end, left)
            else:
                found[0, size], found[1, size], found[2, size] = pair, one, other
                size += allowed[np.uint32(left)]
                one, other = one + 1, other + 1
    return size
