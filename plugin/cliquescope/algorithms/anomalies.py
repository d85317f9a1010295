"""Core-A, and the dense subgraph that its scores point to (Shin et al., 2016)."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cliquescope.algorithms.heap import lift, pop
from cliquescope.core.arrays import Flag, Floats, Int32s, Int64s, is_raised, kernel
from cliquescope.core.graph.adjacency import Csr
from cliquescope.core.runtime import tasks


def ranks(values: NDArray[Any]) -> Floats:
    """Rank values from 1 for the largest. Equal values share their average rank."""
    return pl.Series(values).rank(descending=True).cast(pl.Float64).to_numpy()


def anomaly_scores(degrees: Int64s, depths: Int64s) -> Floats:
    """How far apart a node's ranks by degree and by coreness or trussness are."""
    scores: Floats = np.abs(np.log(ranks(degrees)) - np.log(ranks(depths << 32 | degrees)))
    return scores


def densest_subgraph(graph: Csr, bonuses: Floats) -> Int32s:
    """Find a dense subgraph by Charikar's peeling, and give its nodes in order.

    Its (links + bonuses) per node is at least half the best.
    """
    return np.sort(tasks.call_stoppable(_peel, *graph, bonuses))


@kernel
def _peel(offsets: Int64s, neighbors: Int32s, bonuses: Floats, stop: Flag) -> Int32s:
    nodes = len(bonuses)
    degrees = offsets[1:] - offsets[:-1]
    keys = degrees + bonuses
    heap, places = np.empty(nodes, np.int32), np.empty(nodes, np.int32)
    for node in range(nodes):
        lift(heap, places, keys, node, node)
    for size in range(nodes, 0, -1):
        if is_raised(stop):
            break
        heap[size - 1] = node = pop(heap, places, keys, size)
        for neighbor in neighbors[offsets[node] : offsets[node + 1]]:
            if places[neighbor] >= 0:
                degrees[neighbor] -= 1
                keys[neighbor] = degrees[neighbor] + bonuses[neighbor]
                lift(heap, places, keys, neighbor, places[neighbor])
    # A key is now what the node added to those that outlasted it. Of equals, the largest set wins.
    total, best, kept = 0.0, 0.0, 0
    for size in range(1, nodes + 1):
        total += keys[heap[size - 1]]
        if total / size >= best * (1 - 1e-12) and total > 0:
            best, kept = max(best, total / size), size
    return heap[:kept]
