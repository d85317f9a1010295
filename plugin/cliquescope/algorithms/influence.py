"""Influence maximisation by reverse-reachable sets, stopping as OPIM-C does (Tang et al., 2018).

Seeds are chosen greedily to cover one sample of sets, which also bounds the best possible cover.
A second sample judges them. Both grow until the two bounds prove the guarantee.
"""

import math
from functools import partial
from itertools import count as counting
from typing import NamedTuple

import numpy as np

from cliquescope.algorithms.cascades import NO_NODE, Contagion, outbreaks
from cliquescope.algorithms.heap import lift, pop
from cliquescope.core.arrays import (
    Flag,
    Floats,
    Int32s,
    Int64s,
    bucket,
    is_raised,
    kernel,
    offsets_of,
)
from cliquescope.core.runtime import tasks
from cliquescope.core.runtime.limits import require_memory
from cliquescope.core.runtime.progress import progress
from cliquescope.core.runtime.tasks import Runner, Shared

_PILOT_SETS = 256
_GIANT_SET = 200
_MEMBERS_PER_TASK = 1 << 19
_AMPLE_MEMBERS = 4_000_000
_BYTES_PER_MEMBER = 16


class Seeds(NamedTuple):
    """The chosen nodes, what each adds to the influence, and the share of the best proven."""

    nodes: Int32s
    gains: Floats
    guarantee: float
    samples: int


def _draw(
    sentinel: int, contagion: Contagion, share: tuple[list[int], int], stop: Flag
) -> tuple[Int64s, Int32s]:
    stream, count = share
    nodes = len(contagion.offsets) - 1
    roots = np.random.default_rng([*stream, 1]).integers(nodes, size=count, dtype=np.int32)
    return outbreaks(contagion, np.arange(count + 1), roots, stream, stop, sentinel)


class _Sets:
    """A growing sample of reverse-reachable sets, drawn as outbreaks from random nodes.

    On an undirected graph, those who can reach a node are those whom it can reach.
    """

    def __init__(self, contagion: Shared[Contagion], stream: list[int], sentinel: int) -> None:
        self._contagion, self._stream, self._sentinel = contagion, stream, sentinel
        self.sizes, self.members = np.empty(0, np.int64), np.empty(0, np.int32)

    def grow(self, total: int) -> None:
        if not len(self.sizes) and total > _PILOT_SETS:  # Their size decides how many a task gets.
            self.grow(_PILOT_SETS)
        step = _MEMBERS_PER_TASK // int(self.sizes.mean()) + 1 if len(self.sizes) else 32

        shares = [
            ([*self._stream, first], min(step, total - first))
            for first in range(len(self.sizes), total, step)
        ]
        parts, held = [(self.sizes, self.members)], len(self.members)
        for sizes, members in self._contagion.map(partial(_draw, self._sentinel), shares):
            parts.append((sizes, members))
            held += len(members)
            require_memory(held * _BYTES_PER_MEMBER, "raise `epsilon`")
        self.sizes, self.members = map(np.concatenate, zip(*parts, strict=True))


def maximize_influence(
    contagion: Contagion, count: int, epsilon: float, seed: int, runner: Runner
) -> Seeds:
    """Choose `count` seeds whose influence is within 1 - 1/e - epsilon of the best.

    That fails with a chance of 1 in max(nodes, 100).
    """
    degrees = np.diff(contagion.offsets)
    nodes, sentinel, wanted = len(degrees), NO_NODE, 1 - 1 / math.e - epsilon
    if not nodes:
        return Seeds(np.empty(0, np.int32), np.empty(0), 1.0, 0)
    shared = runner.sharing(contagion)
    pilot = _Sets(shared, [seed, 0], NO_NODE)
    pilot.grow(_PILOT_SETS)
    if pilot.sizes.mean() > _GIANT_SET and count > 1 and epsilon >= 0.05:
        # Most of the work would go into giant sets that the first seed covers anyway. Choosing it
        # now lets a set end once it is hit (Guo et al., 2020), and the bounds still hold.
        sentinel = int((np.bincount(pilot.members, minlength=nodes) << 32 | degrees).argmax())
    # The guarantee is met long before the choice settles, so cheap sets are drawn beyond it.
    ample = 100_000 if sentinel != NO_NODE else min(max(20 * nodes, 50_000), 2_000_000)
    choosing = _Sets(shared, [seed, 1], sentinel)
    judging = _Sets(shared, [seed, 2], sentinel)
    with progress("Sampling", wanted) as report:
        for attempt in counting():
            total = _PILOT_SETS << attempt
            choosing.grow(total)
            if total < ample and len(choosing.members) < _AMPLE_MEMBERS:
                continue
            judging.grow(total)
            starts, places = bucket(choosing.members, nodes)
            sets = np.repeat(np.arange(total, dtype=np.int32), choosing.sizes)[places]
            chosen, ceiling = tasks.call_stoppable(
                _cover,
                offsets_of(choosing.sizes),
                choosing.members,
                starts,
                sets,
                degrees,
                count,
                sentinel,
            )
            ranks = np.full(nodes, count)
            ranks[chosen] = np.arange(count)
            first_hits = np.minimum.reduceat(ranks[judging.members], offsets_of(judging.sizes)[:-1])
            covered = np.bincount(first_hits, minlength=count + 1)[:count]
            risk = math.log(max(nodes, 100) * 2 * (attempt + 1) * (attempt + 2))
            low = (math.sqrt(covered.sum() + 2 * risk / 9) - math.sqrt(risk / 2)) ** 2 - risk / 18
            high = min(total, (math.sqrt(ceiling + risk / 2) + math.sqrt(risk / 2)) ** 2)
            report(low / high)
            if low / high >= wanted:
                break
    return Seeds(chosen, covered * nodes / total, low / high, 2 * total)


@kernel
def _cover(
    offsets: Int64s,
    members: Int32s,
    starts: Int64s,
    sets: Int32s,
    degrees: Int64s,
    count: int,
    sentinel: int,
    stop: Flag,
) -> tuple[Int32s, float]:
    """Choose seeds greedily, equals by degree, and bound the sets that any `count` seeds cover."""
    gains = starts[1:] - starts[:-1]
    covered, chosen = np.zeros(len(offsets), np.bool_), np.zeros(count, np.int32)
    tally = np.bincount(gains)  # How many nodes have each gain.
    keys = -(gains + degrees / (degrees.max() + 1))
    heap, places = np.empty(len(gains), np.int32), np.empty(len(gains), np.int32)
    for node in range(len(gains)):
        keys[node] = -np.inf if node == sentinel else keys[node]
        lift(heap, places, keys, node, node)
    total, ceiling, known, top = 0, np.inf, gains.copy(), len(tally) - 1
    for rank in range(count):
        if is_raised(stop):
            break
        node = pop(heap, places, keys, len(gains) - rank)
        while known[node] != gains[node]:
            keys[node] += known[node] - gains[node]
            known[node] = gains[node]
            lift(heap, places, keys, node, len(gains) - rank - 1)
            node = pop(heap, places, keys, len(gains) - rank)
        if rank or sentinel == NO_NODE:
            ceiling = min(ceiling, total + _sum_of_largest(tally, top, count))
        chosen[rank] = node
        total += gains[node]
        for hit in sets[starts[node] : starts[node + 1]]:
            if not covered[hit]:
                covered[hit] = True
                for member in members[offsets[hit] : offsets[hit + 1]]:
                    tally[gains[member]] -= 1
                    gains[member] -= 1
                    tally[gains[member]] += 1
        while not tally[top]:
            top -= 1
    return chosen, min(ceiling, total + _sum_of_largest(tally, top, count))


@kernel
def _sum_of_largest(tally: Int64s, top: int, count: int) -> int:
    total = 0
    while top and count:
        taken = min(count, tally[top])
        total, count, top = total + taken * top, count - taken, top - 1
    return total
