"""Lists maximal cliques: Bron-Kerbosch with pivots, in degeneracy order (Eppstein et al., 2010).

A clique is found from its earliest member, the root. The root's later neighbors are few, so sets
of them are bit rows. Its earlier neighbors only ever rule cliques out, and stay in a list.
"""

from collections.abc import Iterator
from itertools import starmap
from typing import NamedTuple

import numpy as np

from cliquescope.algorithms.cores import peel
from cliquescope.algorithms.triangles import ascending
from cliquescope.core.arrays import (
    Bits,
    Int32s,
    Int64s,
    count_bits,
    inlined,
    kernel,
    offsets_of,
    prefetch,
)
from cliquescope.core.graph.adjacency import Csr
from cliquescope.core.runtime.tasks import LOCAL, Runner

_NODES_PER_BATCH = 1 << 17
_STEPS_PER_BATCH = 1 << 17
_WORK_PER_SEARCH = 1 << 20
_ONE = np.uint64(1)


class Cliques(NamedTuple):
    """A batch of cliques of any sizes."""

    sizes: Int32s
    members: Int32s
    """The members of all the cliques, end to end."""

    def by_size(self) -> Iterator[Int32s]:
        """A table per size, from the largest, with a clique per row in node order."""
        counts = np.bincount(self.sizes)
        ends = offsets_of(counts * np.arange(len(counts)))
        members = _arrange(self.sizes, self.members, ends.copy())
        for size in np.flatnonzero(counts)[::-1]:
            yield members[ends[size] : ends[size + 1]].reshape(-1, size)


class _Search(NamedTuple):
    """Everything that a search needs in order to go on later."""

    position: Int64s
    """The next root, and the depth within the current one."""
    local: Int32s
    """For the root's later neighbors, 1 + their bit."""
    rows: Bits
    """For each neighbor of the root, which later neighbors it is linked to."""
    earlier: Int32s
    """Rows of earlier neighbors. The first `blockers[depth]` are linked to the whole clique."""
    blockers: Int32s
    candidates: Bits
    excluded: Bits
    untried: Bits
    clique: Int32s


class _Job(NamedTuple):
    graph: Csr
    later: Csr
    first: int
    last: int
    min_size: int
    nodes: Int32s | None = None
    """Set if the graphs are only the part around the roots."""


def maximal_cliques(graph: Csr, min_size: int = 1, runner: Runner = LOCAL) -> Iterator[Cliques]:
    """List the maximal cliques in bounded batches, in an order that depends on the graph alone."""
    ranks = np.empty(graph.row_count, np.int32)
    _, order = peel(graph)
    ranks[order] = np.arange(graph.row_count, dtype=np.int32)
    later = ascending(graph, ranks)
    widths = later.degrees

    def job(first: int, last: int) -> _Job:
        if not runner.is_remote:
            return _Job(graph, later, first, last, min_size)
        nodes, own, _ = graph.around(np.arange(first, last))
        start = int(np.searchsorted(nodes, first))
        stop = start + last - first
        of_roots = own.only(np.arange(own.offsets[start], own.offsets[stop]))
        return _Job(of_roots, later.among(nodes)[0], start, stop, min_size, nodes)

    work = offsets_of(1 + 8 * graph.degrees + widths**2 * (1 + widths // 8))
    spans = runner.ranges(work, _WORK_PER_SEARCH, any_order=False)
    return runner.search(_step, starmap(job, spans))


def _start(job: _Job) -> _Search:
    degree = int(np.diff(job.graph.offsets[job.first : job.last + 1]).max())
    width = int(np.diff(job.later.offsets[job.first : job.last + 1]).max())
    words, depth = width // 64 + 1, width + 2
    candidates, excluded, untried = np.empty((3, depth * words), np.uint64)
    return _Search(
        position=np.array([job.first, 0]),
        local=np.zeros(job.graph.row_count, np.int32),
        rows=np.empty((degree + 1) * words, np.uint64),
        earlier=np.empty(degree + 1, np.int32),
        blockers=np.empty(depth, np.int32),
        candidates=candidates,
        excluded=excluded,
        untried=untried,
        clique=np.empty(depth, np.int32),
    )


def _step(job: _Job, state: _Search | None) -> tuple[Cliques, _Search | None]:
    state = state or _start(job)
    sizes, members = np.empty((2, _NODES_PER_BATCH + len(state.clique)), np.int32)
    count, size = _advance(*job.graph, *job.later, state, job.last, job.min_size, sizes, members)
    members = members[:size] if job.nodes is None else job.nodes[members[:size]]
    next_root, depth = state.position
    is_unfinished = next_root < job.last or depth > 0
    return Cliques(sizes[:count], members), state if is_unfinished else None


@inlined
def _set(bits: Bits, start: int, bit: int) -> None:
    bits[np.uint64(start + (bit >> 6))] |= _ONE << np.uint64(bit & 63)


@inlined
def _lowest(word: np.uint64) -> int:
    return count_bits(~word & (word - _ONE))


@inlined
def _shared(rows: Bits, row: int, sets: Bits, start: int, words: int) -> int:
    count = 0
    for word in range(words):
        count += count_bits(rows[np.uint64(row * words + word)] & sets[np.uint64(start + word)])
    return count


@inlined
def _start_root(
    offsets: Int64s, neighbors: Int32s, starts: Int64s, later: Int32s, state: _Search, root: int
) -> None:
    local, rows = state.local, state.rows
    width = starts[root + 1] - starts[root]
    words, blockers = width // 64 + 1, 0
    for word in range(words):
        state.candidates[word] = state.excluded[word] = 0
    for word in range((width + 1) * words):
        rows[word] = 0
    for bit in range(width):
        local[np.uint32(later[starts[root] + bit])] = bit + 1
        _set(state.candidates, 0, bit)
    for entry in range(offsets[root], offsets[root + 1]):
        prefetch(starts, neighbors[min(entry + 16, len(neighbors) - 1)])
        prefetch(later, starts[neighbors[min(entry + 8, len(neighbors) - 1)]])
        neighbor, linked = np.uint32(neighbors[entry]), False
        row = local[neighbor] - 1 if local[neighbor] else width + blockers
        for arc in range(np.uint64(starts[neighbor]), np.uint64(starts[neighbor + 1])):
            column = local[np.uint32(later[arc])] - 1
            if column >= 0:
                _set(rows, row * words, column)
                linked = True
                if row < width:
                    _set(rows, column * words, row)
        if linked and row >= width:
            state.earlier[blockers] = row
            blockers += 1
            for word in range(words):
                rows[(row + 1) * words + word] = 0
    for bit in range(width):
        local[np.uint32(later[starts[root] + bit])] = 0
    state.blockers[0], state.clique[0] = blockers, root


@inlined
def _choose_pivot(state: _Search, level: int, words: int, count: int) -> None:
    """Leave untried only the candidates that the best-linked node is not linked to."""
    rows, candidates, start = state.rows, state.candidates, level * words
    pivot, most = 0, -1
    for index in range(state.blockers[level]):
        linked = _shared(rows, state.earlier[index], candidates, start, words)
        if linked > most:
            pivot, most = state.earlier[index], linked
            if most == count:
                break
    for sets, enough in ((state.excluded, count), (candidates, count - 1)):
        for word in range(words):
            remaining = sets[start + word]
            while remaining and most < enough:
                row = 64 * word + _lowest(remaining)
                remaining &= remaining - _ONE
                linked = _shared(rows, row, candidates, start, words)
                if linked > most:
                    pivot, most = row, linked
    for word in range(words):
        state.untried[start + word] = candidates[start + word] & ~rows[pivot * words + word]


@inlined
def _descend(state: _Search, level: int, words: int, bit: int) -> tuple[int, bool]:
    """Fill the next level for one more member. Returns its candidates, and if any node blocks."""
    rows, earlier, start = state.rows, state.earlier, level * words
    word, mask = bit >> 6, _ONE << np.uint64(bit & 63)
    state.untried[start + word] ^= mask
    state.candidates[start + word] ^= mask
    count, excluded, blockers = 0, np.uint64(0), 0
    for index in range(words):
        here, row = np.uint64(start + index), rows[np.uint64(bit * words + index)]
        below = here + np.uint64(words)
        state.candidates[below] = state.candidates[here] & row
        state.excluded[below] = state.excluded[here] & row
        count += count_bits(state.candidates[below])
        excluded |= state.excluded[below]
    state.excluded[start + word] |= mask
    for index in range(state.blockers[level]):
        other = earlier[index]
        earlier[index], earlier[blockers] = earlier[blockers], other
        blockers += rows[np.uint64(other * words + word)] & mask != 0
    state.blockers[level + 1] = blockers
    return count, bool(excluded != 0 or blockers > 0)


@kernel
def _advance(
    offsets: Int64s,
    neighbors: Int32s,
    starts: Int64s,
    later: Int32s,
    state: _Search,
    last: int,
    min_size: int,
    sizes: Int32s,
    members: Int32s,
) -> tuple[int, int]:
    """Search on until the batch is full or its steps are spent. Counts its cliques and members."""
    following, depth = state.position
    found = held = 0
    for _ in range(_STEPS_PER_BATCH):
        if held >= _NODES_PER_BATCH or (not depth and following == last):
            break
        following += not depth
        root = following - 1
        count = starts[root + 1] - starts[root]
        words = count // 64 + 1
        if depth:
            start, word = (depth - 1) * words, 0
            while word < words and not state.untried[start + word]:
                word += 1
            if word == words:
                depth -= 1
                continue
            bit = 64 * word + _lowest(state.untried[start + word])
            state.clique[depth] = later[starts[root] + bit]
            count, blocked = _descend(state, depth - 1, words, bit)
        else:
            state.clique[0], blocked = root, offsets[root + 1] > offsets[root]
            if count and count + 1 >= min_size:
                _start_root(offsets, neighbors, starts, later, state, root)
        if depth + 1 + count < min_size:
            continue
        if count:
            _choose_pivot(state, depth, words, count)
            depth += 1
        elif not blocked:
            for index in range(depth + 1):
                members[held + index] = state.clique[index]
            sizes[found] = depth + 1
            found, held = found + 1, held + depth + 1
    state.position[0], state.position[1] = following, depth
    return found, held


@kernel
def _arrange(sizes: Int32s, members: Int32s, cursors: Int64s) -> Int32s:
    """Group cliques by size, and put each one's members in node order."""
    arranged, start = np.empty(len(members), np.int32), 0
    for size in sizes:
        for index in range(start, start + size):  # Counting beats sorting, which mispredicts.
            place = cursors[size]
            for other in range(np.uint64(start), np.uint64(start + size)):
                place += members[other] < members[index]
            arranged[place] = members[index]
        cursors[size] += size
        start += size
    return arranged
