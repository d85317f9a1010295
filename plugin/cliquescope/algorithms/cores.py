"""Core decomposition of a simple undirected graph."""

import numpy as np

from cliquescope.core.arrays import Int32s, Int64s, Ints, kernel, prefetch
from cliquescope.core.graph.adjacency import Csr


def coreness(graph: Csr) -> Int64s:
    """For each node, the largest k such that it is in a subgraph of minimum degree k.

    Peels one level at a time. A node is looked at once per level up to its own, so the time
    is O(n + m).

    >>> ends = np.array([0, 1, 2, 2]), np.array([1, 2, 0, 3])
    >>> triangle_with_tail = Csr.from_pairs(np.hstack(ends), np.hstack(ends[::-1]), 4)
    >>> coreness(triangle_with_tail).tolist()
    [2, 2, 2, 1]
    """
    return peel(graph)[0]


def peel(graph: Csr) -> tuple[Int64s, Int32s]:
    """Coreness, and an order in which no node has more later neighbors than its coreness."""
    degrees = narrow_degrees(graph)
    order = np.zeros(len(degrees) + 1, np.int32)
    _peel(*graph, degrees, order)
    return degrees.astype(np.int64), order[:-1]


def narrow_degrees(graph: Csr) -> Ints:
    """Give the degrees as 16-bit integers if they fit, or else as 32-bit ones.

    That keeps them in the cache, for loops that read some neighbor's degree at every step.
    """
    degrees = graph.degrees
    return degrees.astype(np.int16 if degrees.max(initial=0) < 2**15 else np.int32)


@kernel
def _peel(offsets: Int64s, neighbors: Int32s, degrees: Ints, queue: Int32s) -> None:
    """Lower each degree in place to the node's coreness."""
    remaining = np.arange(len(degrees)).astype(np.int32)
    left, level, head, tail = len(degrees), 0, 0, 0
    while left:
        kept = 0
        for node in remaining[:left]:
            degree = degrees[np.uint32(node)]
            queue[tail], remaining[kept] = node, node
            tail += degree == level
            kept += degree > level
        left = kept
        while head < tail:
            prefetch(offsets, queue[min(head + 16, tail - 1)])
            prefetch(neighbors, offsets[queue[min(head + 8, tail - 1)]])
            peeled = np.uint32(queue[head])
            head += 1
            for entry in range(np.uint64(offsets[peeled]), np.uint64(offsets[peeled + 1])):
                neighbor = np.uint32(neighbors[entry])
                degree = degrees[neighbor]
                degrees[neighbor] = degree - (degree > level)
                queue[np.uint64(tail)] = neighbor
                tail += degree == level + 1
        level += 1
