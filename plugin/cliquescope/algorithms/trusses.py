"""Truss decomposition (Wang and Cheng, 2012), in memory proportional to the links."""

import numpy as np

from cliquescope.algorithms.rows import next_common
from cliquescope.algorithms.triangles import triangles_per_link
from cliquescope.core.arrays import Flag, Int32s, Int64s, is_raised, kernel
from cliquescope.core.graph.adjacency import Csr
from cliquescope.core.runtime import tasks


def trussness(graph: Csr) -> Int64s:
    """The largest t such that a node is in a subgraph whose links each lie on t - 2 triangles."""
    arcs, support = triangles_per_link(graph)
    values = 2 * (graph.degrees > 0).astype(np.int64)
    closed = support > 0
    first, second, support = arcs.rows[closed], arcs.neighbors[closed], support[closed]
    level = 1
    while len(support):  # Each round starts from shorter rows.
        remaining = Csr.undirected(first, second, graph.row_count)
        links = np.empty(len(remaining.neighbors), np.int32)
        links[remaining.find(first, second)] = np.arange(len(first))
        links[remaining.find(second, first)] = np.arange(len(first))
        level = tasks.call_stoppable(
            _peel, *remaining, links, first, second, support, level, values
        )
        kept = support > 0
        first, second, support = first[kept], second[kept], support[kept]
    return values


@kernel
def _peel(
    offsets: Int64s,
    neighbors: Int32s,
    links: Int32s,
    first: Int32s,
    second: Int32s,
    support: Int32s,
    level: int,
    values: Int64s,
    stop: Flag,
) -> int:
    """Remove whole levels until half the links are gone, which leaves them a negative support."""
    queue, head, tail = np.empty(len(support) + 1, np.int32), 0, 0
    while 2 * tail <= len(support) and not is_raised(stop):
        for link in range(len(support)):
            queue[tail] = link
            tail += support[link] == level
        while head < tail and not is_raised(stop):
            link = queue[head]
            head += 1
            one, one_end = offsets[first[link]], offsets[first[link] + 1]
            other, other_end = offsets[second[link]], offsets[second[link] + 1]
            unseen, support[link] = support[link], -1
            values[first[link]] = values[second[link]] = level + 2
            while unseen:
                one, other = next_common(neighbors, one, one_end, neighbors, other, other_end)
                if support[links[one]] > 0 and support[links[other]] > 0:
                    unseen -= 1
                    for side in (links[one], links[other]):
                        support[side] -= 1
                        queue[tail] = side
                        tail += support[side] == level
                one, other = one + 1, other + 1
        level += 1
    return level
