"""Minimum cuts: of a whole graph, and between two nodes."""

import numpy as np

from cliquescope.algorithms.decimals import as_whole_numbers
from cliquescope.algorithms.forests import components, root_of, unite
from cliquescope.algorithms.heap import lift, pop
from cliquescope.core.arrays import Bools, Flag, Floats, Int32s, Int64s, is_raised, kernel
from cliquescope.core.graph.adjacency import Csr
from cliquescope.core.runtime import tasks


def lightest_cut(graph: Csr, weights: Floats) -> Bools:
    """One side of a minimum cut. A graph in pieces is cut around its largest."""
    strong = np.flatnonzero(weights > 0)
    graph = graph.only(strong)
    parts = components(graph)
    if parts.any() or len(parts) < 2:
        return np.asarray(parts == np.bincount(parts, minlength=1).argmax())
    return tasks.call_stoppable(cut_connected, *graph, as_whole_numbers(weights[strong])[0])


def lightest_cut_between(graph: Csr, weights: Floats, source: int, target: int) -> Bools:
    """The smallest side with `source` of a minimum cut that parts it from `target`."""
    spare = as_whole_numbers(weights)[0].copy()
    return tasks.call_stoppable(_saturate, *graph, graph.reverse(), spare, source, target)


@kernel
def cut_connected(offsets: Int64s, neighbors: Int32s, weights: Floats, stop: Flag) -> Bools:
    """Mark one side of a minimum cut of a connected graph.

    It contracts the links that no cut lighter than the best so far holds (Nagamochi et al., 1994).
    """
    merged = np.arange(len(offsets) - 1).astype(np.int32)
    side, best = np.zeros(len(merged), np.bool_), np.inf
    while len(offsets) > 2 and not is_raised(stop):
        strengths = np.empty(len(offsets) - 1)
        for node in range(len(strengths)):
            strengths[node] = weights[offsets[node] : offsets[node + 1]].sum()
        weakest = strengths.argmin()
        if strengths[weakest] < best:
            best, side = strengths[weakest], merged == weakest
        if best <= weights.min():
            break
        parents = _safe_merges(offsets, neighbors, weights, strengths, best)
        offsets, neighbors, weights, numbers = _contract(offsets, neighbors, weights, parents)
        merged = numbers[merged]
    return side


@kernel
def _safe_merges(
    offsets: Int64s, neighbors: Int32s, weights: Floats, strengths: Floats, best: float
) -> Int32s:
    """Unite the nodes that can be merged without losing a cut lighter than `best`."""
    nodes = len(strengths)
    parents, pulls = np.arange(nodes).astype(np.int32), np.zeros(nodes)
    heap, places = np.empty(nodes, np.int32), np.full(nodes, -2, np.int32)
    lift(heap, places, pulls, 0, 0)
    size, last, before = 1, 0, 0
    while size:  # In order of attachment to the nodes so far, which is capped at `best`.
        before, last = last, pop(heap, places, pulls, size)
        size -= 1
        for entry in range(offsets[last], offsets[last + 1]):
            other = neighbors[entry]
            if places[other] == -1:
                continue
            if -pulls[other] < best:
                pulls[other] = max(pulls[other] - weights[entry], -best)
                waiting = places[other] >= 0
                lift(heap, places, pulls, other, places[other] if waiting else size)
                size += not waiting
            if -pulls[other] >= best:
                unite(parents, last, other)
    if -pulls[last] < best:  # Only rounding can leave it short.
        unite(parents, before, last)
    # Padberg and Rinaldi: a node with half its weight on one link loses nothing by following it.
    moved = np.zeros(nodes, np.bool_)
    for node in range(nodes):
        moved[node] |= parents[node] != node
        moved[parents[node]] |= parents[node] != node
    for node in range(nodes):
        for entry in range(offsets[node], offsets[node + 1]):
            if not moved[node] and 2 * weights[entry] >= strengths[node]:
                moved[node] = moved[neighbors[entry]] = True
                unite(parents, node, neighbors[entry])
    return parents


@kernel
def _contract(
    offsets: Int64s, neighbors: Int32s, weights: Floats, parents: Int32s
) -> tuple[Int64s, Int32s, Floats, Int32s]:
    """Merge united nodes. Gives the new graph, its weights, and each old node's new number."""
    numbers, following, count = np.empty_like(parents), np.full(len(parents), -1, np.int32), 0
    for node in range(len(parents)):
        root = root_of(parents, node)
        numbers[node] = count if root == node else numbers[root]
        count += root == node
        if root != node:
            following[node], following[root] = following[root], node
    starts, places, size = np.zeros(count + 1, np.int64), np.full(count, -1, np.int64), 0
    joined, sums = np.empty(len(neighbors), np.int32), np.zeros(len(neighbors))
    for root in range(len(parents)):
        if parents[root] != root:
            continue
        own, member = numbers[root], root
        while member >= 0:
            for entry in range(offsets[member], offsets[member + 1]):
                other = numbers[neighbors[entry]]
                if other != own:
                    if places[other] < starts[own]:
                        places[other], joined[size] = size, other
                        size += 1
                    sums[places[other]] += weights[entry]
            member = following[member]
        starts[own + 1] = size
    return starts, joined[:size], sums[:size], numbers


@kernel
def _saturate(
    offsets: Int64s,
    neighbors: Int32s,
    reverse: Int32s,
    spare: Floats,
    source: int,
    target: int,
    stop: Flag,
) -> Bools:
    """Dinic's maximum flow. Gives the nodes that the source still reaches."""
    nodes = len(offsets) - 1
    levels, queue, path = (
        np.empty(nodes, np.int32),
        np.empty(nodes, np.int32),
        np.empty(nodes, np.int64),
    )
    while True:
        levels[:] = -1
        levels[source], queue[0], head, tail = 0, source, 0, 1
        while head < tail and levels[target] < 0:
            for entry in range(offsets[queue[head]], offsets[queue[head] + 1]):
                if spare[entry] > 0 and levels[neighbors[entry]] < 0:
                    levels[neighbors[entry]], queue[tail] = (
                        levels[queue[head]] + 1,
                        neighbors[entry],
                    )
                    tail += 1
            head += 1
        if levels[target] < 0 or is_raised(stop):
            return levels >= 0
        cursors, depth = offsets.copy(), 0
        while depth >= 0:
            node = neighbors[path[depth - 1]] if depth else source
            entry = cursors[node]
            if node == target:
                flow = spare[path[:depth]].min()
                for step in range(depth - 1, -1, -1):
                    spare[path[step]] -= flow
                    spare[reverse[path[step]]] += flow
                    depth = step if spare[path[step]] == 0 else depth
            elif entry == offsets[node + 1]:
                levels[node] = -1
                depth -= 1
            elif spare[entry] > 0 and levels[neighbors[entry]] == depth + 1:
                path[depth] = entry
                depth += 1
            else:
                cursors[node] += 1
