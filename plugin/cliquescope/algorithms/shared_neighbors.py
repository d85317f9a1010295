"""The shared-neighbors index of Gupta et al. (ASONAM 2013).

For a node v and types s and t, the index holds the largest number of type-t neighbors that v
shares with one of its type-s neighbors. It serves only to rule nodes out of small cliques, so
counts stop at 3 and take two bits each.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cliquescope.algorithms.triangles import orient, triangles
from cliquescope.core.arrays import Int32s, Int64s, inlined, kernel, prefetch

MAX_COUNT = 3
MAX_TYPES = 16

Bytes = NDArray[np.uint8]
Words = NDArray[np.uint32]

_LOW_BITS = 0x5555555555555555


class SharedNeighbors(NamedTuple):
    cells: Words
    """Two bits per node and pair of types, without gaps."""
    closed: Bytes
    """A bit per edge: whether its ends share any neighbor."""
    types: int

    def counts(self, nodes: Int64s, first: int, second: int) -> Int64s:
        """Read each node's count for neighbors of type `first` and shared ones of type `second`."""
        cells = (nodes * self.types + first) * self.types + second
        counts: Int64s = (self.cells[cells >> 4] >> 2 * (cells & 15)) & MAX_COUNT
        return counts


def shared_neighbors(
    first: Int32s, second: Int32s, node_types: Bytes, types: int
) -> SharedNeighbors:
    """Index a simple graph, given as the two ends of each edge."""
    graph = orient(first, second, len(node_types))
    counts = np.zeros(len(first), np.uint32)
    for batch in triangles(graph.offsets, graph.targets):
        _count_shared(batch, graph.sources, graph.targets, node_types, counts)
    cells = np.zeros(len(node_types) * types * types // 16 + 2, np.uint32)
    closed = np.zeros(len(first), np.bool_)
    arcs = np.flatnonzero(counts != 0)
    _raise_cells(
        arcs, graph.sources, graph.targets, graph.edges, counts, node_types, types, cells, closed
    )
    return SharedNeighbors(cells, np.packbits(closed), types)


@inlined
def _count_one(counts: Words, arc: int, kind: int) -> None:
    shift = 2 * np.int64(kind)
    counts[np.uint32(arc)] += (
        np.int64((counts[np.uint32(arc)] >> shift) & MAX_COUNT < MAX_COUNT) << shift
    )


@kernel
def _count_shared(
    found: Int32s, sources: Int32s, targets: Int32s, node_types: Bytes, counts: Words
) -> None:
    """Count each triangle on its three arcs, by the third node's type, in two bits per type."""
    for row in range(len(found)):
        prefetch(counts, found[min(row + 16, len(found) - 1), 2])
        low, high = np.uint32(found[row, 0]), np.uint32(found[row, 1])
        _count_one(counts, found[row, 0], node_types[np.uint32(targets[high])])
        _count_one(counts, found[row, 1], node_types[np.uint32(targets[low])])
        _count_one(counts, found[row, 2], node_types[np.uint32(sources[low])])


@inlined
def _raise_run(cells: Words, first: int, counts: int) -> None:
    """Raise the cells from `first` on to the two-bit `counts`, all at once."""
    word, new = np.uint64(first >> 4), np.int64(counts) << 2 * (first & 15)
    old = np.int64(cells[word]) | np.int64(cells[word + np.uint64(1)]) << 32
    # The larger high bit wins. A low bit counts only where its own high bit did not lose.
    old_high, new_high = old >> 1, new >> 1
    low = (old & (old_high | ~new_high)) | (new & (new_high | ~old_high))
    raised = (low & _LOW_BITS) | ((old | new) & ~_LOW_BITS)
    cells[word], cells[word + np.uint64(1)] = raised & 0xFFFFFFFF, (raised >> 32) & 0xFFFFFFFF


@kernel
def _raise_cells(
    arcs: Int64s,
    sources: Int32s,
    targets: Int32s,
    edges: Int32s,
    counts: Words,
    node_types: Bytes,
    types: int,
    cells: Words,
    closed: NDArray[np.bool_],
) -> None:
    for index, arc in enumerate(arcs):
        prefetch(
            cells, np.int64(targets[arcs[min(index + 16, len(arcs) - 1)]]) * types * types >> 4
        )
        closed[np.uint32(edges[arc])] = True
        one, other = np.int64(sources[arc]), np.int64(targets[arc])
        _raise_run(cells, (one * types + node_types[other]) * types, counts[arc])
        _raise_run(cells, (other * types + node_types[one]) * types, counts[arc])
