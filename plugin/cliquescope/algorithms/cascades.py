"""Independent cascades, which are also SIR outbreaks in which a node recovers after one round."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from cliquescope.core.arrays import Flag, Floats, Int32s, Int64s, is_raised, kernel, offsets_of
from cliquescope.core.graph.adjacency import Csr
from cliquescope.core.runtime.progress import progress
from cliquescope.core.runtime.tasks import Shared

NO_NODE = -1
_RUNS_PER_TASK = 250


class Contagion(NamedTuple):
    """A graph with the chance that each link passes an infection on."""

    offsets: Int64s
    neighbors: Int32s
    chance: float
    """The largest chance that a link passes the contagion on."""
    shares: Floats
    """Each entry's share of that chance. Empty if all are 1."""

    @classmethod
    def of(cls, graph: Csr, chances: float | Floats) -> Contagion:
        if isinstance(chances, float):
            return cls(*graph, chances, np.empty(0))
        top = float(chances.max(initial=0))
        return cls(*graph, top, chances / (top or 1))


def outbreaks(
    contagion: Contagion,
    starts: Int64s,
    seeds: Int32s,
    stream: Sequence[int],
    stop: Flag,
    sentinel: int | None = None,
) -> tuple[Int64s, Int32s]:
    """Simulate an outbreak from each run of `seeds` that `starts` marks, and give their sizes.

    With a `sentinel`, which may be NO_NODE, their nodes are listed too. One that reaches the
    sentinel ends there, and lists that node alone.
    """
    random, listed = np.random.default_rng(stream), sentinel is not None
    return _spread(
        contagion, starts, seeds, random, listed, NO_NODE if sentinel is None else sentinel, stop
    )


def _simulate(
    seed: int, contagion: Contagion, share: tuple[Int32s, int, int], stop: Flag
) -> Int64s:
    group, first, count = share
    starts, seeds = offsets_of(np.full(count, len(group))), np.tile(group, count)
    sizes, _ = outbreaks(contagion, starts, seeds, [seed, first, *group.tolist()], stop)
    return sizes


def influences(
    contagion: Shared[Contagion], groups: Sequence[Int32s], runs: int, seed: int
) -> Iterator[tuple[float, float]]:
    """For each group of seeds, the mean number ever infected and its standard error."""
    firsts = range(0, runs, _RUNS_PER_TASK)

    shares = [
        (group, first, min(_RUNS_PER_TASK, runs - first)) for group in groups for first in firsts
    ]
    parts = []
    with progress("Simulating", len(shares)) as report:
        for task, part in enumerate(contagion.map(partial(_simulate, seed), shares)):
            report(task)
            parts.append(part)
            if len(parts) == len(firsts):
                sizes, parts = np.concatenate(parts), []
                yield float(sizes.mean()), float(sizes.std(ddof=1)) / math.sqrt(runs)


@kernel
def _spread(
    contagion: Contagion,
    starts: Int64s,
    seeds: Int32s,
    random: np.random.Generator,
    listed: bool,
    sentinel: int,
    stop: Flag,
) -> tuple[Int64s, Int32s]:
    """Run the outbreaks, and give their sizes and, if `listed`, their nodes.

    It jumps straight to the next link that passes the contagion on, so a small chance costs little.
    """
    offsets, neighbors, chance, shares = contagion
    infected = np.zeros(len(offsets), np.bool_)  # The spare last one stands for NO_NODE.
    queue, sizes = np.empty(len(offsets), np.int32), np.zeros(len(starts) - 1, np.int64)
    members, held = np.empty(1024, np.int32), 0
    scale = -1 / np.log1p(-chance) if chance else 1e300
    gap = int(min(random.standard_exponential() * scale, 1e18))
    for run in range(len(sizes)):
        if is_raised(stop):
            break
        head = tail = 0
        for node in seeds[starts[run] : starts[run + 1]]:
            queue[tail], infected[node] = node, True
            tail += 1
        while head < tail and not infected[sentinel]:
            entry, end = offsets[queue[head]] + gap, offsets[queue[head] + 1]
            head += 1
            while entry < end:
                node = neighbors[entry]
                if not infected[node] and (not len(shares) or random.random() < shares[entry]):
                    queue[tail], infected[node] = node, True
                    tail += 1
                entry += 1 + int(min(random.standard_exponential() * scale, 1e18))
            gap = entry - end
        if listed and held + tail > len(members):
            members = np.concatenate((members, np.empty(held + tail, np.int32)))
        cut_short = infected[sentinel]
        for node in queue[:tail]:
            infected[node] = False
        if cut_short:
            queue[0], tail = sentinel, 1
        for index in range(tail * listed):
            members[held + index] = queue[index]
        sizes[run], held = tail, held + tail * listed
    return sizes, members[:held]
