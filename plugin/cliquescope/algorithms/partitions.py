"""What all clusterings share: their numbering and their modularity."""

import numpy as np

from cliquescope.graph.adjacency import Csr
from cliquescope.graph.arrays import Floats, Int32s, Int64s, kernel


def number_by_size(communities: Int32s) -> Int32s:
    """Renumber from 0 for the largest. Of equal ones, that with the first node comes first.

    >>> number_by_size(np.array([5, 3, 3, 1], np.int32)).tolist()
    [1, 0, 0, 2]
    """
    sizes = np.bincount(communities)
    firsts = np.full(len(sizes), len(communities))
    np.minimum.at(firsts, communities, np.arange(len(communities)))
    numbers = np.empty(len(sizes), np.int32)
    numbers[np.lexsort((firsts, -sizes))] = np.arange(len(sizes))
    return numbers[communities]


def modularity(
    graph: Csr, weights: Floats | None, communities: Int32s, resolution: float = 1.0
) -> float:
    """Newman's modularity, with a weight per entry of the graph. It is 0 without edges."""
    totals = np.zeros(len(communities))
    inside = _weight_inside(
        *graph, np.empty(0) if weights is None else weights, communities, totals
    )
    total = totals.sum()
    return float(inside / total - resolution * ((totals / total) ** 2).sum()) if total else 0.0


@kernel
def _weight_inside(
    offsets: Int64s, neighbors: Int32s, weights: Floats, communities: Int32s, totals: Floats
) -> float:
    inside = 0.0
    for node in range(len(communities)):
        own, within, strength = communities[node], 0.0, 0.0
        for entry in range(np.uint64(offsets[node]), np.uint64(offsets[node + 1])):
            weight = weights[entry] if len(weights) else 1.0
            within += weight * (communities[np.uint32(neighbors[entry])] == own)
            strength += weight
        inside += within
        totals[own] += strength
    return inside
