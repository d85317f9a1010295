"""Lists the cliques of a typed graph that have a given number of nodes of each type.

A typed graph with T types is a `Csr` whose row `v * T + t` lists the type-t neighbors of v.

The search fills one slot at a time and keeps, per level and type, the nodes adjacent to all
members so far. Nodes of one type are taken in ascending order, so each clique comes once; number
them by ascending degree and hubs cost little. The search can stop and resume at any point, which
bounds both its memory and the time between two looks at Ctrl-C.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cliquescope.core.arrays import Bools, Floats, Int32s, Int64s, kernel, lower_bound
from cliquescope.core.graph.adjacency import Csr
from cliquescope.core.runtime.tasks import LOCAL, Runner

_MAX_SEARCHES = 16
_ENTRIES_PER_SEARCH = 100_000
_STEPS_PER_TURN = 20_000_000
_FIRST_BATCH, _LARGEST_BATCH = 256, 32_768
_LEVEL, _BATCH_SIZE = 0, 2  # Places in `_State.position`.
_SEARCH_COST = 6
"""A binary search costs about as much as scanning this many neighbors."""


class Bounds(NamedTuple):
    """Lets the search skip cliques whose non-negative edge weights sum to less than a floor."""

    weights: Floats
    """One per entry of the graph."""
    heaviest: Floats
    """Each node's heaviest edge."""
    floor: Floats
    """One value, which the consumer raises as it finds better cliques."""


class Batch(NamedTuple):
    found: int
    cliques: Int32s
    """A row per clique and a column per slot. It is empty when only counting."""


class _State(NamedTuple):
    position: Int64s  # The current level, the next root, and the size of the next batch.
    depth: NDArray[np.int8]  # The deepest level at which each node is a candidate.
    candidates: Int32s  # All levels' lists, stacked.
    gains: Floats  # Each candidate's total weight to the members.
    lists: Int64s  # Where the list of each level and type starts.
    cursors: Int64s
    members: Int32s
    totals: Floats  # The weight among the members, per level.
    reach: Floats  # The most that one more candidate can add, per level.


class _Job(NamedTuple):
    graph: Csr
    allowed: Bools
    roots: Int32s
    weights: Floats
    heaviest: Floats
    nodes: Int32s | None = None
    """Set if the graph is only the part around the roots."""


def typed_cliques(
    graph: Csr,
    types: int,
    slots: Sequence[int],
    allowed: Bools,
    roots: Int32s,
    *,
    listing: bool = True,
    bounds: Bounds | None = None,
    runner: Runner = LOCAL,
) -> Iterator[Batch]:
    """Find the cliques of `allowed` nodes. `slots` gives each one's type, and `roots` the first."""
    order = np.array(slots, np.int64)
    needed = np.array(
        [np.bincount(order[level:], minlength=types) for level in range(len(order) + 1)]
    )
    weights, heaviest, floor = bounds or [np.empty(0)] * 3

    def job(share: Int32s) -> _Job:
        if not runner.is_remote:
            return _Job(graph, allowed, share, weights, heaviest)
        nodes, own, entries = graph.around(share, types)
        own_roots = np.searchsorted(nodes, share).astype(np.int32)
        if bounds:
            return _Job(own, allowed[nodes], own_roots, weights[entries], heaviest[nodes], nodes)
        return _Job(own, allowed[nodes], own_roots, weights, heaviest, nodes)

    planned = min(_MAX_SEARCHES, len(graph.neighbors) // _ENTRIES_PER_SEARCH + 1)
    searches = min(runner.parts(planned, any_order=bool(bounds) or not listing), len(roots))
    jobs = (job(np.ascontiguousarray(roots[first::searches])) for first in range(searches))
    return runner.search(partial(_step, order, needed, listing, floor), jobs)


def _start(job: _Job, slots: int, types: int) -> _State:
    room = (slots - 1) * _widest(job.graph.offsets, types, job.roots) + 1
    return _State(
        position=np.array([0, 0, _FIRST_BATCH]),
        depth=np.zeros(len(job.allowed), np.int8),
        candidates=np.empty(room, np.int32),
        gains=np.empty(room if len(job.heaviest) else 0),
        lists=np.zeros((slots + 1, types + 1), np.int64),
        cursors=np.zeros(slots, np.int64),
        members=np.zeros(slots, np.int32),
        totals=np.zeros(slots + 1),
        reach=np.zeros(slots + 1),
    )


def _step(
    slots: Int64s, needed: Int64s, listing: bool, floor: Floats, job: _Job, state: _State | None
) -> tuple[Batch, _State | None]:
    state = state or _start(job, len(slots), needed.shape[1])
    batch_size = state.position[_BATCH_SIZE]
    cliques = np.empty((batch_size if listing else 0, len(slots)), np.int32)
    bounds = Bounds(job.weights, job.heaviest, floor)
    count = _advance(job.graph, slots, needed, job.allowed, job.roots, bounds, state, cliques)
    state.position[_BATCH_SIZE] = min(4 * batch_size, _LARGEST_BATCH)
    found = cliques[:count] if job.nodes is None else job.nodes[cliques[:count]]
    return Batch(count, found), state if state.position[_LEVEL] >= 0 else None


@kernel
def _widest(offsets: Int64s, types: int, roots: Int32s) -> int:
    widest = 0
    for root in roots:
        widest = max(widest, offsets[(root + 1) * types] - offsets[root * types])
    return widest


@kernel
def _advance(
    graph: Csr,
    slots: Int64s,
    needed: Int64s,
    allowed: Bools,
    roots: Int32s,
    bounds: Bounds,
    state: _State,
    cliques: Int32s,
) -> int:
    """Go on until `cliques` is full, the turn is over, or the level drops to -1 at the end."""
    offsets, neighbors = graph
    weights, heaviest, floor = bounds
    position, depth, candidates, gains, lists, cursors, members, totals, reach = state
    types, last = needed.shape[1], len(slots) - 1
    listing, bounded = len(cliques) > 0, len(floor) > 0
    lowest = floor[0] if bounded else 0.0
    level, next_root = position[0], position[1]
    count = steps = 0
    while steps < _STEPS_PER_TURN and not (listing and count == len(cliques)):
        if level == 0:
            if next_root == len(roots):
                level = -1
                break
            node, gain = roots[next_root], 0.0
            next_root += 1
        elif cursors[level] == lists[level, slots[level] + 1]:
            if level < last or level == 1:
                for index in range(lists[level, 0], lists[level, types]):
                    depth[candidates[index]] = level - 1
            level -= 1
            continue
        else:
            node = candidates[cursors[level]]
            gain = gains[cursors[level]] if bounded else 0.0
            cursors[level] += 1
        steps += 1
        members[level] = node
        if bounded:
            totals[level + 1] = totals[level] + gain
            best = totals[level + 1] + (last - level) * (heaviest[node] + reach[level])
            if level > 0 and best < lowest:
                continue
        if level == last:
            for slot in range(last + 1):
                cliques[count, slot] = members[slot]
            count += 1
            continue

        end = lists[level, types]
        viable = True
        for kind in range(types):
            lists[level + 1, kind] = begin = end
            if not needed[level + 1, kind] or not viable:
                continue
            low, high = offsets[node * types + kind], offsets[node * types + kind + 1]
            first, stop = lists[level, kind], lists[level, kind + 1]
            if kind == slots[level]:
                low, first = lower_bound(neighbors, low, high, node), cursors[level]
            if level > 0 and (stop - first) * _SEARCH_COST < high - low:
                steps += (stop - first) * _SEARCH_COST
                for index in range(first, stop):
                    low = lower_bound(neighbors, low, high, candidates[index])
                    if low < high and neighbors[low] == candidates[index]:
                        candidates[end] = candidates[index]
                        if bounded:
                            gains[end] = gains[index] + weights[low]
                        end += 1
            else:
                steps += high - low
                for entry in range(low, high):
                    other = np.uint32(neighbors[np.uint64(entry)])
                    if depth[other] == level if level else allowed[other]:
                        candidates[end] = other
                        if bounded:
                            gains[end] = weights[entry]
                            if level:
                                first = lower_bound(candidates, first, stop, np.int64(other))
                                gains[end] += gains[first]
                        end += 1
            viable = end - begin >= needed[level + 1, kind]
        lists[level + 1, types] = end
        if not viable:
            continue
        if level + 1 == last and not listing:
            count += end - lists[last, 0]
            continue

        level += 1
        cursors[level] = lists[level, slots[level]]
        if level < last or level == 1:
            for index in range(lists[level, 0], end):
                depth[candidates[index]] = level
        if bounded:
            reach[level] = 0.0
            for index in range(lists[level, 0], end):
                onward = (last - level - 1) / 2 * heaviest[candidates[index]]
                reach[level] = max(reach[level], gains[index] + onward)
    position[0], position[1] = level, next_root
    return count
