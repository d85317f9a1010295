"""Leiden community detection (Traag, Waltman and van Eck, 2019), for modularity.

Each level moves nodes to the best neighboring community, refines every community into connected
parts, and contracts the parts into the next level's nodes. The nodes of the last level are the
communities, which are therefore connected. Refinement is greedy rather than randomised.

Gains are kept in units of weight, not divided by the total, so that small ones do not vanish
beside one huge edge.
"""

from typing import NamedTuple

import numpy as np

from cliquescope.algorithms.partitions import modularity, number_by_size
from cliquescope.core.arrays import (
    Bools,
    Floats,
    Int32s,
    Int64s,
    bucket,
    inlined,
    kernel,
    offsets_of,
    prefetch,
)
from cliquescope.core.graph.adjacency import Csr
from cliquescope.core.runtime import tasks
from cliquescope.core.runtime.limits import check_time

_TOLERANCE = 1e-12
_SHUFFLED_BLOCKS = 8192
_ENTRIES_PER_TURN = 20_000_000
_ENTRIES_PER_SPAN = 250_000
_MAX_SWEEPS = 50
_NODES_PER_LAST_MOVE = 50
_SMALL_GRAPH = 500_000


class _Level(NamedTuple):
    offsets: Int64s
    neighbors: Int32s
    weights: Floats  # Empty if all are 1.
    strengths: Floats  # With the weight inside a contracted node.


def leiden(
    graph: Csr, weights: Floats | None, resolution: float, seed: int, iterations: int | None = None
) -> Int32s:
    """Each node's community, numbered from the largest. Weights must be finite and not negative.

    Each iteration starts from the result of the last, until one gains nothing.
    """
    nodes = graph.row_count
    if weights is None:
        level = _Level(*graph, np.empty(0), graph.degrees.astype(np.float64))
    else:
        level = _Level(*graph, weights, np.bincount(graph.rows, weights, nodes).astype(np.float64))
    communities = np.arange(nodes, dtype=np.int32)
    if not (total := level.strengths.sum()):
        return communities
    random, best = np.random.default_rng(seed), -np.inf
    if not iterations:
        iterations = 10 if len(graph.neighbors) < _SMALL_GRAPH else 2
    for remaining in reversed(range(iterations)):
        communities = _iterate(level, communities, resolution / total, random)
        if not remaining:
            break
        quality = modularity(graph, weights, communities, resolution)
        if quality <= best + _TOLERANCE:
            break
        best = quality
    return number_by_size(communities)


def _iterate(
    level: _Level, communities: Int32s, penalty: float, random: np.random.Generator
) -> Int32s:
    """Move, refine and contract level after level, and give each node's community."""
    contracted = np.arange(len(communities), dtype=np.int32)
    while True:
        order = _shuffled(len(communities), random)
        _move_nodes(level, order, communities, penalty)
        parts, count = _refine(level, order, communities, penalty)
        if count == len(communities):
            return contracted
        level, contracted = _contract(level, parts, count), parts[contracted]
        merged = np.empty(count, np.int32)
        merged[parts] = communities
        communities, _ = _consecutive(merged)


def _shuffled(nodes: int, random: np.random.Generator) -> Int32s:
    """Put the nodes in a random order.

    A large graph is shuffled in runs of nodes, whose edges lie together in memory.
    """
    size = nodes // _SHUFFLED_BLOCKS + 1
    order = (random.permutation(-(-nodes // size))[:, None] * size + np.arange(size)).ravel()
    return order[order < nodes].astype(np.int32)


def _consecutive(labels: Int32s) -> tuple[Int32s, int]:
    """Renumber labels from 0 without gaps. Also gives how many there are."""
    numbers = np.cumsum(np.bincount(labels) > 0, dtype=np.int32)
    return numbers[labels] - np.int32(1), int(numbers[-1])


def _move_nodes(level: _Level, order: Int32s, communities: Int32s, penalty: float) -> None:
    """Sweep over the nodes whose neighborhood changed, until hardly any moves."""
    nodes = len(order)
    tally = np.zeros((nodes, 2))
    tally[:, 1] = np.bincount(communities, level.strengths, nodes)
    waiting = np.ones(nodes, np.bool_)
    touched = np.empty(nodes + 1, np.int32)
    turn = max(1, _ENTRIES_PER_TURN * nodes // max(1, len(level.neighbors)))
    for _ in range(_MAX_SWEEPS):
        active = order[waiting[order]]
        if not len(active):
            break
        moved = 0
        for start in range(0, len(active), turn):
            check_time()
            moved += _sweep(
                level, active[start : start + turn], communities, tally, waiting, touched, penalty
            )
        if moved <= nodes // _NODES_PER_LAST_MOVE:
            break


def _refine(
    level: _Level, order: Int32s, communities: Int32s, penalty: float
) -> tuple[Int32s, int]:
    """Split each community into connected parts. Gives each node's part, and their number.

    Communities are independent here, so threads share the arrays without touching each other.
    """
    starts, places = bucket(communities[order], len(order))
    members = order[places]
    parts = np.arange(len(order), dtype=np.int32)
    tally = np.column_stack([np.zeros(len(order)), level.strengths])
    alone = np.ones(len(order), np.bool_)

    def refine(span: tuple[int, int]) -> None:
        first, last = span
        nodes = members[starts[first] : starts[last]]
        _merge_within(level, nodes, communities, parts, tally, alone, penalty)

    entry_offsets = offsets_of(np.diff(level.offsets)[members])[starts]
    list(tasks.run(refine, tasks.ranges(entry_offsets)))
    return _consecutive(parts)


def _contract(level: _Level, parts: Int32s, count: int) -> _Level:
    """Build the next level, which has a node for each part."""
    starts, members = bucket(parts, count)
    room = offsets_of(np.diff(level.offsets)[members])[starts]

    def contract(span: tuple[int, int]) -> tuple[Int64s, Int32s, Floats]:
        first, last = span
        pulls = np.zeros((count, 1))  # Numpy asks for huge pages, and numba does not.
        return _join_rows(
            level, starts[first : last + 1], members, parts, pulls, room[last] - room[first]
        )

    spans = tasks.ranges(room, max(_ENTRIES_PER_SPAN, 2 * count))  # Each clears a tally of `count`.
    degrees, neighbors, weights = map(np.concatenate, zip(*tasks.run(contract, spans), strict=True))
    return _Level(
        offsets_of(degrees),
        neighbors,
        weights,
        np.bincount(parts, level.strengths, count).astype(np.float64),
    )


@inlined
def _choose(
    tally: Floats, touched: Int32s, size: int, own: int, strength: float, cost: float
) -> int:
    """Move a node's strength to its best label. `tally` has each label's pull and its strength."""
    tally[own, 1] -= strength
    best, gain = own, tally[own, 0] - cost * tally[own, 1] + _TOLERANCE * strength
    for index in range(size):
        label = np.uint32(touched[index])
        offer = tally[label, 0] - cost * tally[label, 1]
        if offer > gain:
            best, gain = touched[index], offer
        tally[label, 0] = 0.0
    tally[best, 1] += strength
    return best


@inlined
def _pull(tally: Floats, touched: Int32s, size: int, label: int, weight: float) -> int:
    touched[np.uint64(size)] = label
    new = tally[np.uint32(label), 0] == 0 and weight > 0
    tally[np.uint32(label), 0] += weight
    return size + int(new)


@kernel
def _sweep(
    level: _Level,
    active: Int32s,
    communities: Int32s,
    tally: Floats,
    waiting: Bools,
    touched: Int32s,
    penalty: float,
) -> int:
    """Move each active node to its best community, and give how many moved."""
    offsets, neighbors, weights, strengths = level
    last, moved = len(neighbors) - 1, 0
    for turn, node in enumerate(active):
        prefetch(neighbors, offsets[active[min(turn + 4, len(active) - 1)]])
        waiting[node] = False
        size = 0
        for entry in range(offsets[node], offsets[node + 1]):
            prefetch(communities, neighbors[np.uint64(min(entry + 24, last))])
            prefetch(
                tally,
                2 * np.int64(communities[np.uint32(neighbors[np.uint64(min(entry + 12, last))])]),
            )
            label = communities[np.uint32(neighbors[np.uint64(entry)])]
            size = _pull(
                tally, touched, size, label, weights[np.uint64(entry)] if len(weights) else 1.0
            )
        best = _choose(
            tally, touched, size, communities[node], strengths[node], penalty * strengths[node]
        )
        if best != communities[node]:
            communities[node] = best
            moved += 1
            for entry in range(offsets[node], offsets[node + 1]):
                neighbor = np.uint32(neighbors[np.uint64(entry)])
                waiting[neighbor] |= communities[neighbor] != best
    return moved


@kernel
def _merge_within(
    level: _Level,
    members: Int32s,
    communities: Int32s,
    parts: Int32s,
    tally: Floats,
    alone: Bools,
    penalty: float,
) -> None:
    """Merge nodes into parts within their communities.

    Only a node that is still alone joins a part, and one next to it, so parts stay connected.
    """
    offsets, neighbors, weights, strengths = level
    touched = np.empty(len(members) + 1, np.int32)
    for turn, node in enumerate(members):
        prefetch(offsets, members[min(turn + 8, len(members) - 1)])
        prefetch(neighbors, offsets[members[min(turn + 4, len(members) - 1)]])
        if not alone[node]:
            continue
        size = 0
        for entry in range(np.uint64(offsets[node]), np.uint64(offsets[node + 1])):
            neighbor = np.uint32(neighbors[entry])
            if communities[neighbor] == communities[node]:
                size = _pull(
                    tally, touched, size, parts[neighbor], weights[entry] if len(weights) else 1.0
                )
        best = _choose(tally, touched, size, node, strengths[node], penalty * strengths[node])
        if best != node:
            parts[node], alone[best] = best, False


@kernel
def _join_rows(
    level: _Level, starts: Int64s, members: Int32s, parts: Int32s, pulls: Floats, room: int
) -> tuple[Int64s, Int32s, Floats]:
    offsets, neighbors, weights, _ = level
    degrees = np.zeros(len(starts) - 1, np.int64)
    joined, sums = np.empty(room + 1, np.int32), np.empty(room + 1)
    size = 0
    for row in range(len(degrees)):
        first = size
        for turn in range(starts[row], starts[row + 1]):
            prefetch(offsets, members[min(turn + 8, len(members) - 1)])
            prefetch(neighbors, offsets[members[min(turn + 4, len(members) - 1)]])
            node = members[turn]
            for entry in range(np.uint64(offsets[node]), np.uint64(offsets[node + 1])):
                part = parts[np.uint32(neighbors[entry])]
                weight = (weights[entry] if len(weights) else 1.0) * (part != parts[node])
                size = _pull(pulls, joined, size, part, weight)
        for index in range(first, size):
            sums[index], pulls[np.uint32(joined[index]), 0] = (
                pulls[np.uint32(joined[index]), 0],
                0.0,
            )
        degrees[row] = size - first
    return degrees, joined[:size], sums[:size]
