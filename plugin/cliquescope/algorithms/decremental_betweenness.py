"""Keeps the betweenness of links up to date while they are removed.

Every source's distances and path counts are held. A removal changes them only below the link,
and changes credit only there and on the paths that lead there. Credit is summed as integers, so
that taking it back leaves no rounding behind.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cliquescope.algorithms.betweenness import MOST_PATHS, WeightedGraph
from cliquescope.algorithms.heap import lift, pop
from cliquescope.core.arrays import (
    Flag,
    Floats,
    Int32s,
    Int64s,
    Ints,
    bucket,
    inlined,
    is_raised,
    kernel,
    offsets_of,
)
from cliquescope.core.runtime import tasks

BYTES_PER_PAIR = 24
_MOST_THREADS = 8
_SCORE_FOR_THREADS = 250
_UNIT = 2.0**34
_BELOW, _ABOVE = 1, 2


class _Graph(NamedTuple):
    """The remaining links, with nodes numbered component by component.

    A row loses its removed links.
    """

    starts: Int64s
    ends: Int64s
    neighbors: Int32s
    links: Int32s
    lengths: Floats
    slack: float
    """1 plus the tolerance for equal distances."""
    even: bool
    """Whether all lengths are 1."""


class _Tables(NamedTuple):
    """What is held for each source and node. The cell is at the source's `base` plus the node."""

    distances: Floats
    paths: Floats
    worth: Floats
    """The credit that each shortest path to the node carries."""


class _Work(NamedTuple):
    """One thread's share of the links' credits, and its scratch arrays."""

    credits: Int64s
    marks: NDArray[np.uint8]
    below: Int32s
    above: Int32s
    changes: Floats
    """What is still to be added to each node's worth."""
    heap: Int32s
    places: Int32s
    keys: Floats

    @classmethod
    def empty(cls, nodes: int, links: int) -> _Work:
        below, above, heap, places = np.empty((4, nodes + 1), np.int32)
        credits, marks = np.zeros(links, np.int64), np.zeros(nodes, np.uint8)
        return cls(credits, marks, below, above, np.zeros(nodes), heap, places, np.empty(nodes))


class DecrementalBetweenness:
    """The betweenness of each link of a graph from which links are removed one by one.

    Raises OverflowError if there are too many shortest paths to count.
    """

    def __init__(self, weighted: WeightedGraph, parts: Int32s) -> None:
        nodes = len(parts)
        self._bounds, self._order = bucket(parts, nodes)
        numbers = np.argsort(self._order).astype(np.int32)
        first, second, entries = weighted.graph.links()
        self._ends, self._parts = np.column_stack([numbers[first], numbers[second]]), parts[first]
        starts, arcs = bucket(self._ends.ravel(), nodes)
        if len(weighted.lengths):
            lengths = weighted.lengths[entries][arcs >> 1]
        else:
            lengths = np.ones(len(arcs))
        self._graph = _Graph(
            starts=starts,
            ends=starts[1:].copy(),
            neighbors=self._ends.ravel()[arcs ^ 1],
            links=arcs >> 1,
            lengths=lengths,
            slack=1 + weighted.tolerance,
            even=not len(weighted.lengths),
        )
        self._cells = offsets_of(np.diff(self._bounds) ** 2)
        self._tables = _Tables(np.full(self._cells[-1], np.inf), *np.zeros((2, self._cells[-1])))
        self._works = [
            _Work.empty(nodes, len(entries))
            for _ in range(min(tasks.thread_count(), _MOST_THREADS))
        ]
        if not tasks.call_stoppable(
            _start, self._graph, self._tables, self._works[0], self._bounds, self._cells
        ):
            raise OverflowError

    def scores(self) -> Floats:
        return np.asarray(sum(work.credits for work in self._works) / (2 * _UNIT))

    def remove(self, link: int) -> Ints | None:
        """Remove a link. If that splits a component, give the nodes on one side."""
        part, (one, other) = self._parts[link], self._ends[link].tolist()
        low, high = self._bounds[part : part + 2].tolist()
        base, length = self._cells[part] - low, _unlink(self._graph, link, one, other)
        score = sum(work.credits[link] for work in self._works) / (2 * _UNIT)
        shares = len(self._works) if score >= _SCORE_FOR_THREADS else 1
        for work in self._works:
            work.credits[link] = 0

        def update(share: int) -> bool:
            bases = base + (high - low) * np.array_split(np.arange(high - low), shares)[share]
            return _remove(self._graph, self._tables, self._works[share], bases, length, one, other)

        if not all(list(tasks.run(update, range(shares)))):
            raise OverflowError
        row = base + (other - low) * (high - low)
        distances = self._tables.distances[row + low : row + high]
        if distances[one - low] == np.inf:
            return self._order[low:high][distances < np.inf]
        return None


@inlined
def _leads(near: float, far: float, length: float, slack: float) -> bool:
    """Say whether a link between nodes at these distances is a step of a shortest path."""
    return bool((near + length <= far * slack) & (near < far))


@inlined
def _credit(paths: float, worth: float) -> int:
    return int(paths * worth * _UNIT + 0.5)


@inlined
def _withdraw(
    graph: _Graph, tables: _Tables, work: _Work, base: int, near: int, far: int
) -> tuple[int, int]:
    """List `far`, all below it and their parents, and take back the credit of steps to them."""
    (distances, paths, worth), marks, below, above = tables, work.marks, work.below, work.above
    below[0], marks[far], above[0], marks[near] = far, _BELOW, near, _ABOVE
    work.changes[near] = -worth[base + far]
    head, tail, parents = 0, 1, 1
    while head < tail:
        node = np.uint32(below[head])
        own, own_worth = distances[base + node], worth[base + node]
        head += 1
        for arc in range(np.uint64(graph.starts[node]), np.uint64(graph.ends[node])):
            other = np.uint32(graph.neighbors[arc])
            cell, mark = np.uint64(base + other), marks[other]
            child = _leads(own, distances[cell], graph.lengths[arc], graph.slack)
            parent = _leads(distances[cell], own, graph.lengths[arc], graph.slack)
            below[np.uint64(tail)] = above[np.uint64(parents)] = other
            tail += child & (mark & _BELOW == 0)
            parents += parent & (mark == 0)
            marks[other] = mark | child * _BELOW | parent * _ABOVE
            work.credits[np.uint32(graph.links[arc])] -= _credit(paths[cell] * parent, own_worth)
            work.changes[other] -= own_worth * parent
    for index in range(tail):
        distances[base + below[index]], worth[base + below[index]] = np.inf, 0.0
    return tail, parents


@inlined
def _settle(graph: _Graph, tables: _Tables, work: _Work, base: int, count: int) -> int:
    """Find distances and path counts for the nodes below, by Dijkstra's method.

    Their list then holds those in reach, nearest first. Gives how many, or -1 on overflow.
    """
    (distances, paths, _), (_, marks, below, _, changes, heap, places, keys) = tables, work
    size = reached = 0
    for index in range(count):
        node, nearest = below[index], np.inf
        for arc in range(np.uint64(graph.starts[node]), np.uint64(graph.ends[node])):
            nearest = min(
                nearest, distances[np.uint64(base + graph.neighbors[arc])] + graph.lengths[arc]
            )
        keys[node], marks[node], changes[node] = nearest, _BELOW, 0.0
        if nearest < np.inf:
            lift(heap, places, keys, node, size)
            size += 1
    if not size:  # Those below a link hang together, so all are in reach or none.
        for index in range(count):
            marks[below[index]] = 0
    while size:
        node, total = pop(heap, places, keys, size), 0.0
        distances[base + node] = own = keys[node]
        below[reached], reached, size = node, reached + 1, size - 1
        for arc in range(np.uint64(graph.starts[node]), np.uint64(graph.ends[node])):
            other, length = np.uint32(graph.neighbors[arc]), graph.lengths[arc]
            cell = np.uint64(base + other)
            total += paths[cell] * _leads(distances[cell], own, length, graph.slack)
            if (distances[cell] == np.inf) & (own + length < keys[other]):
                new, keys[other] = keys[other] == np.inf, own + length
                lift(heap, places, keys, int(other), size if new else places[other])
                size += new
        paths[base + node], changes[node] = total, 1 / total
        if not 0 < total < MOST_PATHS:
            return -1
    return reached


@inlined
def _repay(
    graph: _Graph, tables: _Tables, work: _Work, base: int, reached: int, parents: int
) -> None:
    """Pass the changes of worth up, from the farthest node to the source."""
    (distances, paths, worth), (credits, marks, below, above, changes, heap, places, keys) = (
        tables,
        work,
    )
    size, head, tail, in_order = 0, 0, parents, False
    while True:
        while head < tail and not in_order:
            waiting, head = above[head], head + 1
            if marks[waiting] == _ABOVE:
                keys[waiting] = -distances[base + waiting]
                lift(heap, places, keys, waiting, size)
                size += 1
        in_order = graph.even  # Then new parents come up by falling distance, and need no heap.
        listed = distances[base + below[reached - 1]] if reached else -1.0
        queued = distances[base + above[head]] if head < tail else -1.0
        if size and -keys[heap[0]] >= max(listed, queued):
            node, size = pop(heap, places, keys, size), size - 1
        elif queued > listed:
            node, head = int(above[head]), head + 1
        elif reached:
            node, reached = int(below[reached - 1]), reached - 1
        else:
            return
        own, old, change = distances[base + node], worth[base + node], changes[node]
        worth[base + node], changes[node], marks[node] = old + change, 0.0, 0
        for arc in range(np.uint64(graph.starts[node]), np.uint64(graph.ends[node])):
            other = np.uint32(graph.neighbors[arc])
            cell, mark = np.uint64(base + other), marks[other]
            parent = _leads(distances[cell], own, graph.lengths[arc], graph.slack)
            if parent:
                credits[np.uint32(graph.links[arc])] += _credit(
                    paths[cell], old + change
                ) - _credit(paths[cell], old)
                changes[other] += change
                above[np.uint64(tail)], marks[other] = other, mark or _ABOVE
                tail += mark == 0


@inlined
def _renew(
    graph: _Graph, tables: _Tables, work: _Work, base: int, count: int, parents: int
) -> bool:
    reached = _settle(graph, tables, work, base, count)
    if reached >= 0:
        _repay(graph, tables, work, base, reached, parents)
    return reached >= 0


@kernel
def _start(
    graph: _Graph, tables: _Tables, work: _Work, bounds: Int64s, cells: Int64s, stop: Flag
) -> bool:
    """Fill the tables for every source. Gives False on overflow, or if it was stopped."""
    for part in range(len(bounds) - 1):
        low, high = bounds[part], bounds[part + 1]
        for source in range(low, high):
            base, count = cells[part] + (source - low) * (high - low) - low, 0
            tables.distances[base + source], tables.paths[base + source] = 0.0, 1.0
            for node in range(low, high):
                work.below[count] = node
                count += node != source
            if is_raised(stop) or not _renew(graph, tables, work, base, count, 0):
                return False
    return True


@kernel
def _unlink(graph: _Graph, link: int, one: int, other: int) -> float:
    """Take a link out of the rows of both its ends, and give its length."""
    for node in (one, other):
        graph.ends[node] = last = graph.ends[node] - 1
        arc = graph.starts[node] + np.argmax(graph.links[graph.starts[node] : last + 1] == link)
        length, graph.lengths[arc] = graph.lengths[arc], graph.lengths[last]
        graph.neighbors[arc], graph.links[arc] = graph.neighbors[last], graph.links[last]
    return float(length)


@kernel
def _remove(
    graph: _Graph, tables: _Tables, work: _Work, bases: Int64s, length: float, one: int, other: int
) -> bool:
    """Update some sources' tables for a link that is gone. Gives False on overflow."""
    distances = tables.distances
    for base in bases:
        near, far = (
            (one, other) if distances[base + one] < distances[base + other] else (other, one)
        )
        if _leads(distances[base + near], distances[base + far], length, graph.slack):
            count, parents = _withdraw(graph, tables, work, base, near, far)
            if not _renew(graph, tables, work, base, count, parents):
                return False
    return True
