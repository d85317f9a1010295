"""Counts each node's triangles without listing them.

A triangle is counted from its node of lowest degree. Most work would go into the links among the
nodes of highest degree, the hubs, so those are held as bits and compared a word at a time.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from cliquescope.algorithms.cores import narrow_degrees
from cliquescope.algorithms.triangles import ascending
from cliquescope.core.arrays import Bits, Int32s, Int64s, Ints, count_bits, kernel, prefetch
from cliquescope.core.graph.adjacency import Csr
from cliquescope.core.runtime import tasks
from cliquescope.core.runtime.tasks import LOCAL, Runner

_HUBS = 4096
_ARCS_PER_RANGE = 50_000


def triangles_per_node(graph: Csr, runner: Runner = LOCAL) -> Int64s:
    degrees = narrow_degrees(graph)
    arcs = ascending(graph, degrees)
    if not runner.is_remote:
        return _from_roots(arcs, degrees, 0, graph.row_count)

    def shares() -> Iterator[tuple[Int32s, Csr, Ints, int, int]]:
        for first, last in runner.ranges(arcs.offsets, _ARCS_PER_RANGE):
            nodes, own, _ = arcs.around(np.arange(first, last))
            start = int(np.searchsorted(nodes, first))
            yield nodes, own, degrees[nodes], start, start + last - first

    total = np.zeros(graph.row_count, np.int64)
    for nodes, counts in runner.map(_of_share, shares()):
        total[nodes] += counts
    return total


def _of_share(share: tuple[Int32s, Csr, Ints, int, int]) -> tuple[Int32s, Int64s]:
    nodes, arcs, degrees, first, last = share
    return nodes, _from_roots(arcs, degrees, first, last)


def _from_roots(arcs: Csr, degrees: Ints, first: int, last: int) -> Int64s:
    """Each node's triangles, of those whose lowest node is in a range."""
    # Whole degrees, so that every arc from a hub leads to a hub.
    at_least = np.cumsum(np.bincount(degrees)[::-1])[::-1]
    most_hubs = min(_HUBS, len(arcs.neighbors) ** 0.5 * 4)
    hub_degree = np.count_nonzero(at_least > most_hubs)
    hubs = np.flatnonzero(degrees >= hub_degree)
    hubs = hubs[np.argsort(degrees[hubs], kind="stable")]
    bits = np.full(arcs.row_count, -1, np.int16)
    bits[hubs] = np.arange(len(hubs))
    rows, counts = _hub_rows(*arcs, hubs, bits), np.zeros(len(arcs.neighbors), np.int32)
    work = arcs.offsets[first : last + 1] - arcs.offsets[first]
    spans = tasks.ranges(work, max(_ARCS_PER_RANGE, arcs.row_count // 4))

    def count(span: tuple[int, int]) -> None:
        start, end = span
        _count(*arcs, bits, rows, first + start, first + end, counts)

    list(tasks.run(count, spans))
    return _add_to_ends(*arcs, counts)


@kernel
def _hub_rows(offsets: Int64s, targets: Int32s, hubs: Int64s, bits: NDArray[np.int16]) -> Bits:
    rows = np.zeros((len(hubs), len(hubs) // 64 + 1), np.uint64)
    for bit, hub in enumerate(hubs):
        for target in targets[offsets[hub] : offsets[hub + 1]]:
            other = bits[target]
            rows[bit, other >> 6] |= np.uint64(1) << np.uint64(other & 63)
            rows[other, bit >> 6] |= np.uint64(1) << np.uint64(bit & 63)
    return rows


@kernel
def _count(
    offsets: Int64s,
    targets: Int32s,
    bits: NDArray[np.int16],
    rows: Bits,
    first: int,
    last: int,
    counts: Int32s,
) -> None:
    """For each arc, the triangles on it whose lowest node is the arc's source."""
    marks = np.zeros(len(bits), np.int32)  # 1 for a target, plus the triangles that it closes.
    hubs, used = np.zeros(rows.shape[1], np.uint64), np.empty(rows.shape[1] + 1, np.uint32)
    for node in range(first, last):
        start, end, words = offsets[node], offsets[node + 1], 0
        if end - start < 2:
            continue
        for arc in range(start, end):
            target = np.uint32(targets[arc])
            marks[target] = 1
            if bits[target] >= 0:
                used[words] = word = np.uint32(bits[target] >> 6)
                words += hubs[word] == 0
                hubs[word] |= np.uint64(1) << np.uint64(bits[target] & 63)
        for arc in range(start, end):
            prefetch(offsets, targets[min(arc + 16, len(targets) - 1)])
            prefetch(targets, offsets[targets[min(arc + 8, len(targets) - 1)]])
            middle, closed = np.uint32(targets[arc]), 0
            if bits[middle] >= 0:
                for index in range(words):
                    closed += count_bits(
                        rows[np.uint32(bits[middle]), used[index]] & hubs[used[index]]
                    )
            else:
                for closing in range(np.uint64(offsets[middle]), np.uint64(offsets[middle + 1])):
                    highest = np.uint32(targets[closing])
                    hit = marks[highest] != 0
                    marks[highest] += hit
                    closed += hit
            counts[arc] = closed
        for arc in range(start, end):
            counts[arc] += marks[np.uint32(targets[arc])] - 1
            marks[np.uint32(targets[arc])] = 0
        for index in range(words):
            hubs[used[index]] = 0


@kernel
def _add_to_ends(offsets: Int64s, targets: Int32s, counts: Int32s) -> Int64s:
    sums = np.zeros(len(offsets) - 1, np.int64)
    for node in range(len(sums)):
        own = 0
        for arc in range(np.uint64(offsets[node]), np.uint64(offsets[node + 1])):
            own += counts[arc]
            sums[np.uint32(targets[arc])] += counts[arc]
        sums[node] += own // 2
    return sums
