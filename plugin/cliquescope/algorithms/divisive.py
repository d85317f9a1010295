"""Clusterings that take out the link or the node of highest betweenness, again and again."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from cliquescope.algorithms.betweenness import TIE, Search, WeightedGraph, first_highest
from cliquescope.algorithms.decremental_betweenness import BYTES_PER_PAIR, DecrementalBetweenness
from cliquescope.algorithms.forests import components
from cliquescope.core.arrays import Bools, Floats, Int32s, Ints
from cliquescope.core.graph.adjacency import Csr
from cliquescope.core.runtime.limits import check_time
from cliquescope.core.runtime.progress import progress, warn_if_long

_TABLE_BYTES = 1 << 30
_SHARE_UPDATED = 0.15


class _Recomputed:
    """Computes the betweenness afresh in the component that lost a link."""

    def __init__(self, weighted: WeightedGraph, alive: Bools) -> None:
        self._weighted, self._alive = weighted, alive.copy()
        self._first, self._second, entries = weighted.graph.links()
        self._entries = np.array([entries, weighted.graph.reverse()[entries]])
        self._scores = np.zeros(len(alive))
        self._stale = np.ones(weighted.graph.row_count, np.bool_)

    def _remaining(self) -> WeightedGraph:
        entries = np.sort(self._entries[:, self._alive], axis=None)
        return self._weighted.restricted(self._weighted.graph.only(entries), entries)

    def scores(self) -> Floats:
        renewed = Search(self._remaining(), np.flatnonzero(self._stale)).scores(of_links=True)
        stale = self._stale[self._first]
        self._scores[self._alive & stale] = renewed[stale[self._alive]]
        self._stale[:] = False
        return self._scores

    def remove(self, link: int) -> Ints | None:
        self._alive[link] = False
        parts = components(self._remaining().graph)
        one, other = parts[self._first[link]], parts[self._second[link]]
        self._stale |= (parts == one) | (parts == other)
        return np.flatnonzero(parts == other) if one != other else None


def girvan_newman(
    weighted: WeightedGraph, strengths: Floats | None, floor: float, ties_together: bool
) -> Iterator[Int32s]:
    """Yield the components at first and after each split, until no betweenness is above `floor`.

    With `strengths`, one per link, a link's betweenness is divided by its strength.
    """
    parts = components(weighted.graph)
    alive, sizes = np.ones(len(weighted.neighbors) // 2, np.bool_), np.bincount(parts)
    yield parts.copy()
    tabled = int(sizes @ sizes) * BYTES_PER_PAIR <= _TABLE_BYTES
    links = np.bincount(parts, weighted.graph.degrees / 2, minlength=1)
    seconds = Search(weighted).seconds * links.max() / 2 * (_SHARE_UPDATED if tabled else 1)
    warn_if_long(
        "girvanNewman, run to its end,", seconds, "leiden, or spectralClusters for k communities."
    )
    scorer: DecrementalBetweenness | _Recomputed = _Recomputed(weighted, alive)
    with progress("Removing links", len(alive)) as report:
        if tabled:
            with suppress(OverflowError):
                scorer = DecrementalBetweenness(weighted, parts)
        while alive.any():
            check_time()
            report(len(alive) - int(np.count_nonzero(alive)))
            with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
                scores = scorer.scores() if strengths is None else scorer.scores() / strengths
            scores = np.where(alive, scores, -1)
            if (top := scores.max()) <= floor * (1 + TIE):
                return
            highest = np.flatnonzero(scores >= top * (1 - TIE))
            if not ties_together:
                highest = highest[:1]
            split = False
            for link in highest.tolist():
                try:
                    side = scorer.remove(link)
                except OverflowError:
                    scorer = _Recomputed(weighted, alive)
                    side = scorer.remove(link)
                alive[link] = False
                if side is not None:
                    split, whole = True, np.flatnonzero(parts == parts[side[0]])
                    rest = np.setdiff1d(whole, side, assume_unique=True)
                    parts[side], parts[rest] = side[0], rest[0]
            if split:
                yield parts.copy()


def vertex_betweenness_clusters(weighted: WeightedGraph, floor: float) -> Csr:
    """A row per node, with the clusters that it is in, each named by its first own node.

    Nodes are taken out while one's normalised betweenness is above `floor`. Each then joins every
    remaining component that it is linked to.
    """
    graph = weighted.graph
    kept, scores = np.ones(graph.row_count, np.bool_), np.zeros(graph.row_count)
    stale, warned = np.arange(graph.row_count), False
    while (left := int(np.count_nonzero(kept))) >= 3:
        search = Search(weighted.restricted(*graph.among(stale)))
        if not warned:
            job = "vertexBetweennessClusters, for each node that it takes out,"
            warned = warn_if_long(
                job, search.seconds, "leiden, or maximalCliques for groups that overlap."
            )
        with progress(f"Betweenness of {left:,} nodes", 1) as report:
            scores[stale] = search.scores(False, report)
        top = first_highest(scores)
        if scores[top] <= floor * (left - 1) * (left - 2) / 2 * (1 + TIE):
            break
        nodes = np.flatnonzero(kept)
        parts = components(graph.among(nodes)[0])
        stale = nodes[(parts == parts[np.searchsorted(nodes, top)]) & (nodes != top)]
        kept[top], scores[top] = False, 0
    nodes, names = np.flatnonzero(kept), np.arange(graph.row_count)
    names[nodes] = nodes[components(graph.among(nodes)[0])]
    joining = ~kept[graph.rows] & kept[graph.neighbors]
    own = np.setdiff1d(np.arange(graph.row_count), graph.rows[joining])
    return Csr.from_pairs(
        np.concatenate([own, graph.rows[joining]]),
        names[np.concatenate([own, graph.neighbors[joining]])],
        graph.row_count,
    )
