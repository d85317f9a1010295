"""Lists the triangles of a simple undirected graph, in O(m^1.5) time.

Each edge points to its end of higher degree, so that even a hub has few edges going out, and each
triangle is found once, from its lowest node (Chiba and Nishizeki, 1985).
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cliquescope.algorithms.cores import narrow_degrees
from cliquescope.core.arrays import Int32s, Int64s, Ints, kernel, offsets_of, prefetch
from cliquescope.core.graph.adjacency import Csr
from cliquescope.core.runtime import tasks


class Oriented(NamedTuple):
    """Arcs, grouped by the node that they leave."""

    offsets: Int64s
    sources: Int32s
    targets: Int32s
    edges: Int32s
    """Each arc's place in the edge list that it came from."""


def orient(first: Int32s, second: Int32s, nodes: int) -> Oriented:
    """Point each edge to its end of higher degree.

    `first` and `second` list each edge once, without loops.
    """
    return Oriented(*_orient(first, second, nodes))


def ascending(graph: Csr, ranks: Ints) -> Csr:
    """Keep only the entries that lead to a higher rank, or to a later node of the same rank."""
    parts = tasks.run(lambda span: _ascend(*graph, ranks, *span), tasks.ranges(graph.offsets))
    sizes, targets = zip((np.empty(0, np.int64), np.empty(0, np.int32)), *parts, strict=True)
    return Csr(offsets_of(np.concatenate(sizes)), np.concatenate(targets))


def triangles(offsets: Int64s, targets: Int32s) -> Iterator[Int32s]:
    """Batches with a row per triangle u < v < w: the positions of its arcs uv, uw and vw."""
    degrees = np.diff(offsets)
    wedges = offsets_of(degrees * (degrees - 1) // 2)

    def search(nodes: tuple[int, int]) -> Int32s:
        first, last = nodes
        found = np.empty((wedges[last] - wedges[first] + 1, 3), np.int32)
        return found[: _list_triangles(offsets, targets, first, last, found)]

    return tasks.run(search, tasks.ranges(wedges))


def triangles_per_link(graph: Csr) -> tuple[Csr, Int32s]:
    """Each link once, as an arc from its end of lower degree, and the triangles on each arc."""
    arcs = ascending(graph, narrow_degrees(graph))
    counts = np.zeros(len(arcs.neighbors), np.int32)
    for batch in triangles(*arcs):
        _tally(batch.ravel(), counts)
    return arcs, counts


@kernel
def _ascend(
    offsets: Int64s, neighbors: Int32s, ranks: Ints, first: int, last: int
) -> tuple[Int64s, Int32s]:
    sizes, size = np.empty(last - first, np.int64), np.uint64(0)
    targets = np.empty(offsets[last] - offsets[first] + 1, np.int32)
    for node in range(first, last):
        own, before = np.int64(ranks[node]) << 32 | node, size
        for entry in range(np.uint64(offsets[node]), np.uint64(offsets[node + 1])):
            targets[size] = neighbor = neighbors[entry]
            size += np.uint64(np.int64(ranks[np.uint32(neighbor)]) << 32 | neighbor > own)
        sizes[node - first] = size - before
    return sizes, targets[:size]


@kernel
def _tally(arcs: Int32s, counts: Int32s) -> None:
    for arc in arcs:
        counts[np.uint32(arc)] += 1


@kernel
def _orient(first: Int32s, second: Int32s, nodes: int) -> tuple[Int64s, Int32s, Int32s, Int32s]:
    degrees = np.zeros(nodes, np.int32)
    for edge in range(len(first)):
        degrees[np.uint32(first[edge])] += 1
        degrees[np.uint32(second[edge])] += 1
    lower = np.empty(len(first), np.int32)
    cursors = np.zeros(nodes + 1, np.int32)
    for edge in range(len(first)):
        one, other = first[edge], second[edge]
        difference = 2 * np.int64(degrees[np.uint32(one)] - degrees[np.uint32(other)]) + (
            one > other
        )
        lower[edge] = other if difference > 0 else one
        cursors[np.uint32(lower[edge] + 1)] += 1
    offsets = np.cumsum(cursors).astype(np.int64)
    cursors[:] = offsets
    targets, edges = np.empty_like(lower), np.empty_like(lower)
    for edge in range(len(first)):
        source = np.uint32(lower[edge])
        arc = np.uint32(cursors[source])
        cursors[source] += 1
        targets[arc], edges[arc] = first[edge] ^ second[edge] ^ lower[edge], edge
    for node in range(nodes):
        lower[offsets[node] : offsets[node + 1]] = node
    return offsets, lower, targets, edges


@kernel
def _list_triangles(offsets: Int64s, targets: Int32s, first: int, last: int, found: Int32s) -> int:
    marked = np.zeros(len(offsets), np.bool_)
    arc_to = np.empty(len(offsets), np.int32)
    count = 0
    for node in range(first, last):
        start, end = offsets[node], offsets[node + 1]
        if end - start < 2:
            continue
        for arc in range(start, end):
            marked[np.uint32(targets[arc])] = True
        before = count
        for arc in range(start, end):
            prefetch(offsets, targets[min(arc + 16, len(targets) - 1)])
            prefetch(targets, offsets[targets[min(arc + 8, len(targets) - 1)]])
            middle = np.uint32(targets[arc])
            for closing in range(np.uint64(offsets[middle]), np.uint64(offsets[middle + 1])):
                if marked[np.uint32(targets[closing])]:
                    found[count, 0], found[count, 2] = arc, closing
                    count += 1
        for arc in range(start, end):
            marked[np.uint32(targets[arc])] = False
            if count > before:
                arc_to[np.uint32(targets[arc])] = arc
        for index in range(before, count):
            found[index, 1] = arc_to[targets[found[index, 2]]]
    return count
