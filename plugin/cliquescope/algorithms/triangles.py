"""Lists the triangles of a simple undirected graph, in O(m^1.5) time.

Each edge points to its end of higher degree, so that even a hub has few edges going out, and each
triangle is found once, from its lowest node (Chiba and Nishizeki, 1985).
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cliquescope.graph import tasks
from cliquescope.graph.arrays import Int32s, Int64s, kernel, offsets_of, prefetch


class Oriented(NamedTuple):
    """Arcs, grouped by the node that they leave."""

    offsets: Int64s
    sources: Int32s
    targets: Int32s
    edges: Int32s
    """Each arc's place in the edge list that it came from."""


def orient(first: Int32s, second: Int32s, nodes: int) -> Oriented:
    """`first` and `second` list each edge once, without loops."""
    return Oriented(*_orient(first, second, nodes))


def triangles(graph: Oriented) -> Iterator[Int32s]:
    """Batches with a row per triangle u < v < w: the positions of its arcs uv, uw and vw."""
    degrees = np.diff(graph.offsets)
    wedges = offsets_of(degrees * (degrees - 1) // 2)

    def search(nodes: tuple[int, int]) -> Int32s:
        found = np.empty((wedges[nodes[1]] - wedges[nodes[0]] + 1, 3), np.int32)
        return found[: _list_triangles(graph.offsets, graph.targets, *nodes, found)]

    return tasks.run(search, tasks.ranges(wedges))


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
