"""Keeps the betweenness of links up to date while they are removed.

Every source's distances and path counts are held. A removal changes them only below the link,
and changes credit only there and on the paths that lead there. Credit is summed as integers, so
that taking it back leaves no rounding behind.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cliquescope.algorithms.betweenness import MOST_PATHS, Roads
from cliquescope.algorithms.heap import lift, pop
from cliquescope.graph import tasks
from cliquescope.graph.arrays import (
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

BYTES_PER_PAIR = 24
_UNIT = 2.0**34
_DISTANCE, _PATHS, _WORTH = 0, 1, 2
_BELOW, _ABOVE = 1, 2


class _Graph(NamedTuple):
    """Nodes are numbered component by component. A row loses its removed links."""

    starts: Int64s
    ends: Int64s
    neighbors: Int32s
    links: Int32s
    lengths: Floats
    """Per link."""
    tolerance: float


class _Scratch(NamedTuple):
    marks: NDArray[np.uint8]
    below: Int32s
    heap: Int32s
    places: Int32s
    keys: Floats


class FallingBetweenness:
    """Raises OverflowError if there are too many shortest paths to count."""

    def __init__(self, roads: Roads, parts: Int32s) -> None:
        nodes = len(parts)
        self._bounds, self._order = bucket(parts, nodes)
        numbers = np.argsort(self._order).astype(np.int32)
        first, second, entries = roads.graph.links()
        self._ends, self._parts = np.column_stack([numbers[first], numbers[second]]), parts[first]
        starts, arcs = bucket(self._ends.ravel(), nodes)
        lengths = roads.lengths[entries] if len(roads.lengths) else np.ones(len(entries))
        self._graph = _Graph(
            starts,
            starts[1:].copy(),
            self._ends.ravel()[arcs ^ 1],
            arcs >> 1,
            lengths,
            roads.tolerance,
        )
        self._cells = offsets_of(np.diff(self._bounds) ** 2)
        self._tables = np.zeros((self._cells[-1], 3))
        self._tables[:, _DISTANCE] = np.inf
        self._credits = np.zeros(len(entries), np.int64)
        below, heap, places = np.empty((3, nodes + 1), np.int32)
        self._scratch = _Scratch(np.zeros(nodes, np.uint8), below, heap, places, np.empty(nodes))
        arguments = (
            self._graph,
            self._scratch,
            self._tables,
            self._credits,
            self._bounds,
            self._cells,
        )
        if not tasks.call_stoppable(_start, *arguments):
            raise OverflowError

    def scores(self) -> Floats:
        return self._credits / (2 * _UNIT)

    def remove(self, link: int) -> Ints | None:
        """If that splits a component, gives the nodes on one side."""
        part, (one, other) = self._parts[link], self._ends[link]
        low, high = self._bounds[part : part + 2]
        tables = self._tables[self._cells[part] : self._cells[part + 1]]
        if not _remove(
            self._graph, self._scratch, tables, self._credits, low, high, link, one, other
        ):
            raise OverflowError
        distances = tables.reshape(high - low, high - low, 3)[other - low, :, _DISTANCE]
        return self._order[low:high][distances < np.inf] if distances[one - low] == np.inf else None


@inlined
def _leads(table: Floats, parent: int, child: int, length: float, tolerance: float) -> bool:
    near, far = table[np.uint64(parent), _DISTANCE], table[np.uint64(child), _DISTANCE]
    return bool((near + length <= far * (1 + tolerance)) & (near < far))


@inlined
def _credit(table: Floats, parent: int, worth: float) -> int:
    return int(table[np.uint64(parent), _PATHS] * worth * _UNIT + 0.5)


@inlined
def _queue_above(scratch: _Scratch, table: Floats, base: int, node: int, size: int) -> int:
    """The farthest comes first."""
    scratch.marks[node], scratch.keys[node] = _ABOVE, -table[base + node, _DISTANCE]
    lift(scratch.heap, scratch.places, scratch.keys, node, size)
    return size + 1


@inlined
def _withdraw(
    graph: _Graph, scratch: _Scratch, table: Floats, base: int, credits: Int64s, top: int
) -> tuple[int, int]:
    """List `top` and all below it, and take back the credit of every step into them.

    The parents that they may lose follow them in the list, from its end backwards.
    """
    marks, below = scratch.marks, scratch.below
    below[0], marks[top], head, tail = top, _BELOW, 0, 1
    while head < tail:
        node = below[head]
        head += 1
        for arc in range(np.uint64(graph.starts[node]), np.uint64(graph.ends[node])):
            other, length = graph.neighbors[arc], graph.lengths[np.uint32(graph.links[arc])]
            if _leads(table, base + node, base + other, length, graph.tolerance) & (
                not marks[other]
            ):
                below[tail], marks[other] = other, _BELOW
                tail += 1
    parents = 0
    for index in range(tail):
        node = below[index]
        for arc in range(np.uint64(graph.starts[node]), np.uint64(graph.ends[node])):
            other, link = graph.neighbors[arc], np.uint32(graph.links[arc])
            if _leads(table, base + other, base + node, graph.lengths[link], graph.tolerance):
                credits[link] -= _credit(table, base + other, table[base + node, _WORTH])
                if not marks[other]:
                    parents += 1
                    below[len(below) - parents], marks[other] = other, _ABOVE
    for index in range(tail):
        table[base + below[index], _DISTANCE], table[base + below[index], _WORTH] = np.inf, 0.0
    return tail, parents


@inlined
def _settle(graph: _Graph, scratch: _Scratch, table: Floats, base: int, count: int) -> int:
    """Find distances and path counts for the listed nodes, by Dijkstra's method.

    The list then holds those that can be reached, nearest first. Gives how many, or -1 on overflow.
    """
    marks, below, heap, places, keys = scratch
    for index in range(count):
        node, nearest = below[index], np.inf
        for arc in range(np.uint64(graph.starts[node]), np.uint64(graph.ends[node])):
            known = table[np.uint64(base + graph.neighbors[arc]), _DISTANCE]
            nearest = min(nearest, known + graph.lengths[np.uint32(graph.links[arc])])
        keys[node] = nearest
        lift(heap, places, keys, node, index)
    reached = 0
    for size in range(count, 0, -1):
        node, paths = pop(heap, places, keys, size), 0.0
        marks[node] = 0
        if keys[node] == np.inf:
            continue
        table[base + node, _DISTANCE], below[reached], marks[node] = keys[node], node, _ABOVE
        reached += 1
        for arc in range(np.uint64(graph.starts[node]), np.uint64(graph.ends[node])):
            other, length = graph.neighbors[arc], graph.lengths[np.uint32(graph.links[arc])]
            paths += table[np.uint64(base + other), _PATHS] * _leads(
                table, base + other, base + node, length, graph.tolerance
            )
            if marks[other] == _BELOW and keys[node] + length < keys[other]:
                keys[other] = keys[node] + length
                lift(heap, places, keys, other, places[other])
        table[base + node, _PATHS] = paths
        if not 0 < paths < MOST_PATHS:
            return -1
    return reached


@inlined
def _repay(
    graph: _Graph,
    scratch: _Scratch,
    table: Floats,
    base: int,
    credits: Int64s,
    reached: int,
    size: int,
) -> None:
    """Work the credit out anew, from the farthest changed node back to the source."""
    marks, below, heap, places, keys = scratch
    while reached or size:
        if reached and (not size or table[base + below[reached - 1], _DISTANCE] > -keys[heap[0]]):
            reached -= 1
            node = int(below[reached])
        else:
            node = pop(heap, places, keys, size)
            size -= 1
        marks[node] = 0
        old, worth = table[base + node, _WORTH], 1 / table[base + node, _PATHS]
        for arc in range(np.uint64(graph.starts[node]), np.uint64(graph.ends[node])):
            other, length = graph.neighbors[arc], graph.lengths[np.uint32(graph.links[arc])]
            worth += table[np.uint64(base + other), _WORTH] * _leads(
                table, base + node, base + other, length, graph.tolerance
            )
        table[base + node, _WORTH] = worth
        for arc in range(np.uint64(graph.starts[node]), np.uint64(graph.ends[node])):
            other, link = graph.neighbors[arc], np.uint32(graph.links[arc])
            if _leads(table, base + other, base + node, graph.lengths[link], graph.tolerance):
                credits[link] += _credit(table, base + other, worth) - _credit(
                    table, base + other, old
                )
                if not marks[other]:
                    size = _queue_above(scratch, table, base, other, size)


@kernel
def _renew(
    graph: _Graph,
    scratch: _Scratch,
    table: Floats,
    base: int,
    credits: Int64s,
    count: int,
    parents: int,
) -> bool:
    reached, size = _settle(graph, scratch, table, base, count), 0
    for index in range(parents):
        size = _queue_above(
            scratch, table, base, scratch.below[len(scratch.below) - 1 - index], size
        )
    if reached >= 0:
        _repay(graph, scratch, table, base, credits, reached, size)
    return reached >= 0


@kernel
def _start(
    graph: _Graph,
    scratch: _Scratch,
    tables: Floats,
    credits: Int64s,
    bounds: Int64s,
    cells: Int64s,
    stop: Flag,
) -> bool:
    for part in range(len(bounds) - 1):
        low, high = bounds[part], bounds[part + 1]
        for source in range(low, high):
            base, count = cells[part] + (source - low) * (high - low) - low, 0
            tables[base + source, _DISTANCE], tables[base + source, _PATHS] = 0.0, 1.0
            for node in range(low, high):
                if node != source:
                    scratch.below[count], scratch.marks[node] = node, _BELOW
                    count += 1
            if is_raised(stop) or not _renew(graph, scratch, tables, base, credits, count, 0):
                return False
    return True


@kernel
def _remove(
    graph: _Graph,
    scratch: _Scratch,
    tables: Floats,
    credits: Int64s,
    low: int,
    high: int,
    link: int,
    one: int,
    other: int,
) -> bool:
    for node in (one, other):
        last = graph.ends[node] - 1
        arc = graph.starts[node] + np.argmax(graph.links[graph.starts[node] : last + 1] == link)
        graph.neighbors[arc], graph.links[arc], graph.ends[node] = (
            graph.neighbors[last],
            graph.links[last],
            last,
        )
    credits[link] = 0
    for source in range(high - low):
        base = source * (high - low) - low
        near, far = one, other
        if tables[base + one, _DISTANCE] > tables[base + other, _DISTANCE]:
            near, far = other, one
        if tables[base + far, _DISTANCE] < np.inf and _leads(
            tables, base + near, base + far, graph.lengths[link], graph.tolerance
        ):
            count, parents = _withdraw(graph, scratch, tables, base, credits, far)
            if not scratch.marks[near]:
                parents += 1
                scratch.below[len(scratch.below) - parents], scratch.marks[near] = near, _ABOVE
            if not _renew(graph, scratch, tables, base, credits, count, parents):
                return False
    return True
