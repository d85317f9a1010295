"""What all clusterings share: their numbering, their quality and their agreement."""

import numpy as np
import polars as pl

from cliquescope.core.arrays import Floats, Int32s, Int64s, bucket, kernel
from cliquescope.core.graph.adjacency import Csr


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


def groups(communities: Int32s) -> list[Int32s]:
    """The nodes of each community that has any, in order."""
    starts, members = bucket(communities, len(communities))
    return np.split(members, np.unique(starts)[1:-1]) if len(members) else []


def conductance(graph: Csr, weights: Floats, communities: Int32s) -> float | None:
    """The mean share of a community's weight that leaves it, or of the rest's if that is less.

    Nodes marked -1 are in none.
    """
    own = communities[graph.rows] + 1
    volumes = np.bincount(own, weights, 1)[1:]
    leaving = np.bincount(own, weights * (own != communities[graph.neighbors] + 1), 1)[1:]
    smaller = np.minimum(volumes, np.bincount(own, weights, 1).sum() - volumes)
    return float((leaving[smaller > 0] / smaller[smaller > 0]).mean()) if smaller.any() else None


def agreement(first: Int32s, second: Int32s) -> tuple[float | None, float | None]:
    """Normalised mutual information and the adjusted Rand index, without nodes marked -1."""
    known = (first >= 0) & (second >= 0)
    first, second, nodes = first[known], second[known], int(np.count_nonzero(known))
    if not nodes:
        return None, None
    sizes = [
        np.sort(pl.Series(labels).unique_counts().to_numpy()).astype(np.float64)
        for labels in (first, second, first.astype(np.int64) << 32 | second)
    ]
    if len({len(counts) for counts in sizes}) == 1:
        return 1.0, 1.0
    one, other, joint = (float(-counts @ np.log(counts / nodes)) for counts in sizes)
    nmi = max(0.0, 2 * (one + other - joint) / (one + other))
    one, other, joint = (float(counts @ (counts - 1)) for counts in sizes)
    chance = one * other / (nodes * (nodes - 1))
    return nmi, (joint - chance) / ((one + other) / 2 - chance)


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
