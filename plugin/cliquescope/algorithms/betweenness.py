"""Betweenness of nodes and links (Brandes, 2001).

From each source, a search lists the steps of all shortest paths in order. One pass along that
list counts the paths, and one pass back shares out their credit.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from cliquescope.algorithms.decimals import as_whole_numbers
from cliquescope.algorithms.forests import components
from cliquescope.algorithms.heap import lift, pop
from cliquescope.algorithms.locality import by_distance, inverse
from cliquescope.core.arrays import (
    Flag,
    Floats,
    Int32s,
    Int64s,
    Ints,
    inlined,
    is_raised,
    kernel,
    offsets_of,
    prefetch,
)
from cliquescope.core.graph.adjacency import Csr
from cliquescope.core.runtime import tasks
from cliquescope.core.runtime.tasks import LOCAL, Runner

MOST_PATHS = 1e280
TIE = 1e-9
"""Scores within this share of each other count as equal."""
_TASKS, _STEPS_PER_TASK, _MOST_STEPS_PER_TASK = 128, 2_000_000, 500_000_000
_NODES_IN_CACHE = 100_000
_SECONDS_PER_STEP = 2e-9
_HEAP_SLOWDOWN = 5


class WeightedGraph(NamedTuple):
    """A graph with the length of each link, and the tolerance within which distances tie."""

    offsets: Int64s
    neighbors: Int32s
    lengths: Floats
    """One per entry, above 0. Empty if all are 1."""
    tolerance: float

    @classmethod
    def of(cls, graph: Csr, lengths: Floats | None) -> WeightedGraph:
        if lengths is None or not len(lengths):
            return cls(*graph, np.empty(0), 0.0)
        lengths, tolerance = as_whole_numbers(lengths)
        # A tie must never hide a whole link.
        return cls(*graph, lengths, min(tolerance, float(lengths.min() / lengths.sum())))

    @property
    def graph(self) -> Csr:
        return Csr(self.offsets, self.neighbors)

    def restricted(self, graph: Csr, entries: Int64s) -> WeightedGraph:
        """Carry the lengths over to another graph, whose entries were at `entries` in this one."""
        lengths = self.lengths[entries] if len(self.lengths) else self.lengths
        return WeightedGraph(*graph, lengths, self.tolerance)


class Search:
    """The work of one betweenness computation, from all sources or from some."""

    def __init__(self, weighted: WeightedGraph, sources: Ints | None = None) -> None:
        graph = weighted.graph
        self._weighted = weighted
        self._sources = np.arange(graph.row_count) if sources is None else sources.astype(np.int64)
        parts = components(graph)
        self._reach = np.bincount(parts)[parts][self._sources]
        steps_per_part = np.bincount(parts, graph.degrees + 4).astype(np.int64)
        self._steps = offsets_of(steps_per_part[parts][self._sources])

    @property
    def seconds(self) -> float:
        """A rough forecast of how long `scores` takes."""
        slowdown = _HEAP_SLOWDOWN if len(self._weighted.lengths) else 1
        return float(self._steps[-1]) * _SECONDS_PER_STEP * slowdown / tasks.thread_count()

    def scores(
        self,
        of_links: bool,
        report: Callable[[float], None] = lambda _: None,
        runner: Runner = LOCAL,
    ) -> Floats:
        """Compute the betweenness of each node, or of each link in the order of `Csr.links`.

        Each pair of nodes counts once.
        """
        weighted, sources = self._weighted, self._sources
        places: slice | Ints = slice(None)
        if weighted.graph.row_count > _NODES_IN_CACHE and len(sources) > 4:
            numbers, graph, entries = by_distance(weighted.graph)
            weighted = weighted.restricted(graph, entries)
            sources = numbers[sources].astype(np.int64)
            places = inverse(entries) if of_links else numbers
        total = np.zeros(len(weighted.neighbors) if of_links else weighted.graph.row_count)
        steps = min(int(self._steps[-1]) // _TASKS, _MOST_STEPS_PER_TASK)
        spans = tasks.ranges(self._steps, max(_STEPS_PER_TASK, 8 * len(weighted.neighbors), steps))
        shares = [(sources[first:last], self._reach[first:last]) for first, last in spans]
        parts = runner.sharing(weighted).map(partial(_credits, of_links, len(total)), shares)
        for (_, done), credits in zip(spans, parts, strict=True):
            total += credits
            report(done / len(self._sources))
        total = total[places]
        if of_links:
            _, _, entries = self._weighted.graph.links()
            total = total[entries] + total[self._weighted.graph.reverse()[entries]]
        return total / 2


def _credits(
    of_links: bool, size: int, weighted: WeightedGraph, share: tuple[Int64s, Int64s], stop: Flag
) -> Floats:
    sources, reaches = share
    credits = np.zeros(size)
    _credit(weighted, sources, reaches, of_links, credits, stop)
    return credits


def first_highest(scores: Floats) -> int:
    """Give the place of the first score that ties with the highest."""
    return int(np.argmax(scores >= scores.max() * (1 - TIE)))


@inlined
def _breadth_first(
    weighted: WeightedGraph, reach: int, order: Int32s, levels: Int32s, steps: Int32s, ends: Int32s
) -> None:
    offsets, neighbors = weighted.offsets, weighted.neighbors
    tail, count, last_level = 1, np.uint64(0), len(levels)
    levels[order[0]] = 0
    for head in range(reach):
        prefetch(offsets, order[min(head + 16, tail - 1)])
        prefetch(neighbors, offsets[order[min(head + 8, tail - 1)]])
        node = np.uint32(order[head])
        below = levels[node] + 1
        if tail == reach:
            last_level = levels[order[tail - 1]]
        if below <= last_level:  # The last level, often the largest, leads nowhere.
            for entry in range(np.uint64(offsets[node]), np.uint64(offsets[node + 1])):
                neighbor = np.uint32(neighbors[entry])
                level = levels[neighbor]
                order[np.uint64(tail)], steps[count] = neighbor, entry
                levels[neighbor] = min(level, below)
                tail += level > below
                count += np.uint64(level >= below)
        ends[head + 1] = count


@inlined
def _dijkstra(
    weighted: WeightedGraph,
    reach: int,
    order: Int32s,
    ranks: Int32s,
    steps: Int32s,
    ends: Int32s,
    distances: Floats,
    heap: Int32s,
    places: Int32s,
) -> None:
    offsets, neighbors, lengths, tolerance = weighted
    distances[order[0]], size = 0.0, 1
    lift(heap, places, distances, order[0], 0)
    for rank in range(reach):
        node = pop(heap, places, distances, size)
        order[rank], ranks[node], size = node, rank, size - 1
        for entry in range(np.uint64(offsets[node]), np.uint64(offsets[node + 1])):
            neighbor = neighbors[entry]
            known, offer = distances[np.uint32(neighbor)], distances[node] + lengths[entry]
            if offer < known:
                distances[neighbor] = offer
                lift(
                    heap, places, distances, neighbor, size if known == np.inf else places[neighbor]
                )
                size += known == np.inf
    count = 0
    for rank in range(reach):
        node = order[rank]
        for entry in range(np.uint64(offsets[node]), np.uint64(offsets[node + 1])):
            other = np.uint32(neighbors[entry])
            steps[count] = entry
            short = distances[node] + lengths[entry] <= distances[other] * (1 + tolerance)
            count += short & (ranks[other] > rank)
        ends[rank + 1] = count


@inlined
def _count_paths(
    targets: Int32s,
    reach: int,
    order: Int32s,
    steps: Int32s,
    ends: Int32s,
    paths: Floats,
    logs: bool,
) -> float:
    """Count the shortest paths to each node, and give the largest count.

    With `logs` the counts are logarithms, which cannot overflow.
    """
    most = 0.0
    for rank in range(reach):
        paths[np.uint32(order[rank])] = -np.inf if logs else 0.0
    paths[order[0]] = 0.0 if logs else 1.0
    for rank in range(reach):
        prefetch(paths, order[min(rank + 16, reach - 1)])
        prefetch(targets, steps[ends[min(rank + 16, reach - 1)]])
        own = paths[np.uint32(order[rank])]
        most = max(most, own)
        for step in range(np.uint64(ends[rank]), np.uint64(ends[rank + 1])):
            child = np.uint32(targets[np.uint32(steps[step])])
            paths[child] = np.logaddexp(paths[child], own) if logs else paths[child] + own
    return most


@kernel
def _credit(
    weighted: WeightedGraph,
    sources: Int64s,
    reaches: Int64s,
    of_links: bool,
    credits: Floats,
    stop: Flag,
) -> None:
    """Add to `credits` what the shortest paths from some sources give each node or entry."""
    nodes, neighbors = len(weighted.offsets) - 1, weighted.neighbors
    order, ends, heap, places = np.zeros((4, nodes + 1), np.int32)
    levels, distances = np.full(nodes, nodes + 1, np.int32), np.full(nodes, np.inf)
    steps, paths, worth = np.empty(len(neighbors) + 1, np.int32), np.empty(nodes), np.empty(nodes)
    for index in range(len(sources)):
        if is_raised(stop):
            break
        order[0], reach = sources[index], reaches[index]
        if len(weighted.lengths):
            _dijkstra(weighted, reach, order, levels, steps, ends, distances, heap, places)
        else:
            _breadth_first(weighted, reach, order, levels, steps, ends)
        logs = _count_paths(neighbors, reach, order, steps, ends, paths, False) > MOST_PATHS
        if logs:
            _count_paths(neighbors, reach, order, steps, ends, paths, True)
        for rank in range(reach - 1, -1, -1):
            ahead = max(rank - 16, 0)
            prefetch(paths, order[ahead])
            prefetch(worth, order[ahead])
            prefetch(neighbors, steps[ends[ahead]])
            prefetch(credits, steps[ends[ahead]] if of_links else order[ahead])
            node = np.uint32(order[rank])
            own, through = paths[node], 0.0
            for step in range(np.uint64(ends[rank]), np.uint64(ends[rank + 1])):
                entry = np.uint32(steps[step])
                child = np.uint32(neighbors[entry])
                share = worth[child] * (np.exp(own - paths[child]) if logs else own)
                through += share
                if of_links:
                    credits[entry] += share
            worth[node] = 1 + through if logs else (1 + through) / own
            if len(weighted.lengths):
                distances[node] = np.inf
            levels[node] = nodes + 1
            if rank and not of_links:
                credits[node] += through
