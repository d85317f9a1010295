"""Highly connected subgraphs (Hartuv and Shamir, 2000): split along minimum cuts until each part
has an edge connectivity above half its size, which is the same as a minimum degree above it."""

import numpy as np

from cliquescope.algorithms.cores import coreness
from cliquescope.algorithms.cuts import cut_connected
from cliquescope.algorithms.forests import components
from cliquescope.algorithms.partitions import groups, number_by_size
from cliquescope.core.arrays import Flag, Int32s, Ints, kernel
from cliquescope.core.graph.adjacency import Csr
from cliquescope.core.runtime import tasks
from cliquescope.core.runtime.limits import check_time
from cliquescope.core.runtime.progress import progress, warn_if_long

_SECONDS_PER_ENTRY = 3e-8
_ENTRIES_PER_TURN = 1_000_000


def highly_connected(graph: Csr) -> Int32s:
    """For each node, the first node of its cluster. A node in none names itself."""
    clusters = np.arange(graph.row_count, dtype=np.int32)
    waiting = _pieces(graph, clusters.copy())
    entries = sum(len(nodes) * len(piece.neighbors) for piece, nodes in waiting)
    seconds = entries * _SECONDS_PER_ENTRY
    warn_if_long("highlyConnectedClusters", seconds, "sharedNeighborClusters or leiden.")

    def split(stop: Flag) -> None:
        work = 0
        while waiting and work < _ENTRIES_PER_TURN and not stop[0]:
            piece, nodes = waiting.pop()
            work += len(piece.neighbors) + 1000
            if 2 * piece.degrees.min() > len(nodes):
                clusters[nodes] = nodes[0]
                continue
            side = cut_connected(*piece, np.ones(len(piece.neighbors)), stop)
            for members in (np.flatnonzero(side), np.flatnonzero(~side)):
                if len(members) >= 3:
                    waiting.append((piece.among(members)[0], nodes[members]))

    with progress("Cutting", graph.row_count) as report:
        while waiting:
            report(graph.row_count - sum(len(nodes) for _, nodes in waiting))
            tasks.call_stoppable(split)
    return clusters


def _pieces(graph: Csr, names: Int32s) -> list[tuple[Csr, Ints]]:
    """The components, without the trees that cuts of one link would take off node by node."""
    nodes = np.flatnonzero(coreness(graph) >= 2)
    core, _ = graph.among(nodes)
    pieces = core.split(groups(components(core)))
    return [(piece, names[nodes[members]]) for members, piece, _ in pieces]


def adopt(graph: Csr, clusters: Int32s, above: int) -> Int32s:
    """Put each lone node in the cluster that holds most of its neighbors, if more than `above`."""
    clusters = number_by_size(clusters)
    count = int(np.count_nonzero(np.bincount(clusters) > 1))
    while True:
        check_time()
        if np.array_equal(adopted := _adopt(*graph, clusters, count, above), clusters):
            return clusters
        clusters = adopted


@kernel
def _adopt(offsets: Ints, neighbors: Int32s, clusters: Int32s, count: int, above: int) -> Int32s:
    """Run one round of `adopt`. Of clusters with equally many, the one largest at first wins."""
    adopted, tally = clusters.copy(), np.zeros(len(clusters), np.int64)
    for node in np.flatnonzero(clusters >= count):
        around, most = clusters[neighbors[offsets[node] : offsets[node + 1]]], above
        for cluster in around:
            tally[cluster] += cluster < count
        for cluster in np.sort(around):
            if tally[cluster] > most:
                adopted[node], most = cluster, tally[cluster]
            tally[cluster] = 0
    return adopted
