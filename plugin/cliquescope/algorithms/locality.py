"""Renumbers a graph so that linked nodes lie near each other in memory."""

import numpy as np

from cliquescope.core.arrays import Int32s, Int64s, Ints, kernel, prefetch
from cliquescope.core.graph.adjacency import Csr


def by_distance(graph: Csr) -> tuple[Int32s, Csr, Int64s]:
    """Each node's number in breadth-first order, the new graph, and where its entries were.

    Its rows are not sorted.
    """
    numbers, offsets, neighbors, entries = _renumber(*graph)
    return numbers, Csr(offsets, neighbors), entries


def inverse(order: Ints) -> Int64s:
    """Invert a permutation."""
    places = np.empty(len(order), np.int64)
    places[order] = np.arange(len(order))
    return places


@kernel
def _renumber(offsets: Int64s, neighbors: Int32s) -> tuple[Int32s, Int64s, Int32s, Int64s]:
    nodes = len(offsets) - 1
    numbers, order = np.full(nodes, -1, np.int32), np.empty(nodes, np.int32)
    starts, renumbered = np.zeros(nodes + 1, np.int64), np.empty_like(neighbors)
    entries = np.empty(len(neighbors), np.int64)
    tail = size = root = 0
    for head in range(nodes):
        if head == tail:
            while numbers[root] >= 0:
                root += 1
            order[tail], numbers[root] = root, tail
            tail += 1
        prefetch(offsets, order[min(head + 16, tail - 1)])
        prefetch(neighbors, offsets[order[min(head + 8, tail - 1)]])
        for entry in range(offsets[order[head]], offsets[order[head] + 1]):
            neighbor = neighbors[entry]
            if numbers[neighbor] < 0:
                order[tail], numbers[neighbor] = neighbor, tail
                tail += 1
            renumbered[size], entries[size] = numbers[neighbor], entry
            size += 1
        starts[head + 1] = size
    return numbers, starts, renumbered, entries
