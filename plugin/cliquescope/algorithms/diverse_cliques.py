"""Strong cliques that overlap little: DiCliQ and BUDiC (Bogdanov et al., 2013).

With weights up to 1, a clique's gain is alpha × its size × its lightest link, plus (1 - alpha) ×
its nodes that no earlier clique covers. Both methods choose one clique at a time.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cliquescope.algorithms.rows import next_common, seek
from cliquescope.core.arrays import (
    Bools,
    Flag,
    Floats,
    Int32s,
    Int64s,
    inlined,
    is_raised,
    kernel,
    offsets_of,
    spread,
)
from cliquescope.core.graph.adjacency import Csr
from cliquescope.core.runtime import tasks

_TIE = 1e-12
_FIRST_EXPOSED = 1024
_SAMPLE = 50_000


class Goal(NamedTuple):
    """The `alpha` of the gain, and the sizes that a clique may have."""

    alpha: float
    min_size: int
    max_size: int


class Choice(NamedTuple):
    members: Int32s
    gain: float


class _Weighted(NamedTuple):
    offsets: Int64s
    neighbors: Int32s
    weights: Floats


class _Progress(NamedTuple):
    covered: Bools
    chosen: Int32s
    """A row per clique so far: its members in order, and then -1."""

    @classmethod
    def start(cls, nodes: int, goal: Goal) -> _Progress:
        return cls(np.zeros(nodes, np.bool_), np.empty((0, goal.max_size), np.int32))

    def after(self, members: Int32s) -> _Progress:
        self.covered[members] = True
        row = np.full((1, self.chosen.shape[1]), -1, np.int32)
        row[0, : len(members)] = members
        return _Progress(self.covered, np.concatenate([self.chosen, row]))


def dicliq(graph: Csr, weights: Floats, goal: Goal) -> Iterator[Choice]:
    """Yield the choices of exhaustive greedy. Of equal gains, the first in dictionary order wins.

    Only the heaviest links are searched, as long as their best clique beats any that needs a
    lighter one. Each round searches afresh with bounds, so no list of candidates is held.
    """
    progress = _Progress.start(graph.row_count, goal)
    for hidden in _thresholds(weights):
        shown = np.flatnonzero(weights > hidden)
        heavy = _Weighted(*graph.only(shown), weights[shown])
        while True:
            covered = int(np.count_nonzero(progress.covered))
            uncovered = min(goal.max_size, graph.row_count - covered)
            unseen = _gain(goal.alpha, goal.max_size, hidden, uncovered) if hidden >= 0 else -1.0
            choice = Choice(*tasks.call_stoppable(_best_clique, heavy, goal, progress, unseen))
            if not len(choice.members):
                break
            yield choice
            progress = progress.after(choice.members)


def _thresholds(weights: Floats) -> list[float]:
    """List falling weights above which to search.

    Each exposes about four times the links of the one before, and the last all of them.
    """
    stride = len(weights) // _SAMPLE + 1
    sample = np.sort(weights[::stride])[::-1]
    places = _FIRST_EXPOSED * 4 ** np.arange(16) // stride
    return [*np.unique(sample[places[places < len(sample)]])[::-1].tolist(), -1.0]


def budic(graph: Csr, weights: Floats, goal: Goal) -> Iterator[Choice]:
    """Grows a clique from every node, by the best bound at each step, and takes the best.

    A node's clique is grown again only once a choice has touched its neighborhood.
    """
    weighted, progress = _Weighted(*graph, weights), _Progress.start(graph.row_count, goal)
    gains, degrees = np.full(graph.row_count, -1.0), graph.degrees
    stale = np.arange(graph.row_count, dtype=np.int32)
    while True:
        _regrow(weighted, goal, progress, stale, degrees, gains)
        if gains.max(initial=-1) < 0:
            return
        start = np.array([np.argmax(gains > gains.max() - _TIE)], np.int32)
        members = np.sort(_grow(weighted, goal, progress, start, gains))
        yield Choice(members, float(gains[start[0]]))
        progress = progress.after(members)
        _, entries = spread(graph.offsets[members], degrees[members])
        stale = np.unique(graph.neighbors[entries])


def _regrow(
    graph: _Weighted,
    goal: Goal,
    progress: _Progress,
    starts: Int32s,
    degrees: Int64s,
    gains: Floats,
) -> None:
    def grow(span: tuple[int, int]) -> None:
        first, last = span
        _grow(graph, goal, progress, starts[first:last], gains)

    list(tasks.run(grow, tasks.ranges(offsets_of(degrees[starts]))))


@inlined
def _gain(alpha: float, size: int, lightest: float, new: int) -> float:
    return alpha * size * lightest + (1 - alpha) * new


@inlined
def _was_chosen(chosen: Int32s, clique: Int32s, size: int) -> bool:
    for row in range(len(chosen)):
        same = size == chosen.shape[1] or chosen[row, size] < 0
        for index in range(size):
            if not same:
                break
            same = False
            for other in range(size):
                same |= chosen[row, other] == clique[index]
        if same:
            return True
    return False


@inlined
def _narrow(
    graph: _Weighted, node: int, nodes: Int32s, links: Floats, start: int, end: int, into: int
) -> int:
    """Copy the candidates that are linked to a new member, each with its lightest link so far."""
    entry, last = graph.offsets[node], graph.offsets[node + 1]
    while True:
        start, entry = next_common(nodes, start, end, graph.neighbors, entry, last)
        if start == end:
            return into
        nodes[into], links[into] = nodes[start], min(links[start], graph.weights[entry])
        start, entry, into = start + 1, entry + 1, into + 1


@inlined
def _copy_row(graph: _Weighted, start: int, end: int, nodes: Int32s, links: Floats) -> int:
    for index in range(end - start):
        nodes[index], links[index] = graph.neighbors[start + index], graph.weights[start + index]
    return end - start


@kernel
def _grow(
    graph: _Weighted, goal: Goal, progress: _Progress, starts: Int32s, gains: Floats
) -> Int32s:
    """Set the best gain from each start, or -1. Returns the last start's clique."""
    (alpha, min_size, max_size), (covered, chosen), offsets = goal, progress, graph.offsets
    room = 0
    for start in starts:
        room = max(room, offsets[start + 1] - offsets[start])
    nodes, links, clique = np.empty(room, np.int32), np.empty(room), np.empty(max_size, np.int32)
    best_size = 0
    for start in starts:
        count = _copy_row(graph, offsets[start], offsets[start + 1], nodes, links)
        clique[0], size, lightest, new, best = start, 1, 1.0, int(not covered[start]), -1.0
        while count and size < max_size:
            pick, top = 0, -1.0
            for index in range(count):
                fresh = int(not covered[np.uint32(nodes[index])])
                bound = _gain(alpha, max_size, min(lightest, links[index]), fresh)
                if bound > top + _TIE:
                    pick, top = index, bound
            clique[size] = node = nodes[pick]
            size, lightest, new = size + 1, min(lightest, links[pick]), new + int(not covered[node])
            gain = _gain(alpha, size, lightest, new)
            if (
                size >= min_size
                and gain > best + _TIE
                and (new or not _was_chosen(chosen, clique, size))
            ):
                best, best_size = gain, size
            count = _narrow(graph, node, nodes, links, 0, count, 0)
        gains[start] = best
    return clique[:best_size]


@kernel
def _best_clique(
    graph: _Weighted, goal: Goal, progress: _Progress, floor: float, stop: Flag
) -> tuple[Int32s, float]:
    """The first clique of the highest gain above `floor`, by depth-first search with bounds."""
    (alpha, min_size, max_size), (covered, chosen), offsets = goal, progress, graph.offsets
    widest = np.max(offsets[1:] - offsets[:-1]) if len(covered) else 0
    nodes, links = np.empty(2 * widest, np.int32), np.empty(2 * widest)
    clique, best = np.empty(max_size, np.int32), np.empty(0, np.int32)
    # By the size of the clique: its next candidate, where those end, and how many are uncovered.
    nexts, ends, fresh, news = np.zeros((4, max_size + 1), np.int64)
    lightest = np.ones(max_size + 1)
    for root in range(len(covered)):
        first = seek(graph.neighbors, offsets[root], offsets[root + 1], root)
        nexts[1], ends[1] = 0, _copy_row(graph, first, offsets[root + 1], nodes, links)
        clique[0], size, news[1], fresh[1] = root, 1, not covered[root], 0
        for index in range(ends[1]):
            fresh[1] += not covered[nodes[index]]
        while size and not is_raised(stop):
            place = nexts[size]
            most = min(max_size, size + ends[size] - place)
            most_new = news[size] + min(most - size, fresh[size])
            if (
                most < max(min_size, size + 1)
                or _gain(alpha, most, lightest[size], most_new) <= floor + _TIE
            ):
                size -= 1
                continue
            clique[size] = node = nodes[place]
            nexts[size] += 1
            fresh[size] -= not covered[node]
            light, new = min(lightest[size], links[place]), news[size] + int(not covered[node])
            if _gain(alpha, most, light, new + min(most - size - 1, fresh[size])) <= floor + _TIE:
                continue
            size += 1
            gain = _gain(alpha, size, light, new)
            if (
                size >= min_size
                and gain > floor + _TIE
                and (new or not _was_chosen(chosen, clique, size))
            ):
                best, floor = clique[:size].copy(), gain
            top = ends[size - 1]
            if top + widest > len(nodes):
                nodes, links = np.concatenate((nodes, nodes)), np.concatenate((links, links))
            lightest[size], news[size], nexts[size], ends[size], fresh[size] = (
                light,
                new,
                top,
                top,
                0,
            )
            if size < max_size:
                ends[size] = _narrow(graph, node, nodes, links, place + 1, top, top)
            for index in range(top, ends[size]):
                fresh[size] += not covered[nodes[index]]
    return best, floor
