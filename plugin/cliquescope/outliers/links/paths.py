"""Evidence from what else joins a link's ends: shared neighbors, and other relationships."""

import math
from typing import NamedTuple

import numpy as np

from cliquescope.core.arrays import Floats, Int32s, Int64s, kernel, lower_bound, prefetch
from cliquescope.core.graph.adjacency import Csr
from cliquescope.core.runtime import tasks
from cliquescope.outliers.counts import Pairs
from cliquescope.outliers.links.evidence import Evidence, Examples, Remark
from cliquescope.outliers.links.neighborhoods import Neighborhood
from cliquescope.outliers.links.typed import Trials, TypedLinks
from cliquescope.outliers.regression import Features
from cliquescope.outliers.wording import Wording, plural

_PAIRS_PER_TASK = 10_000


class _Meeting(NamedTuple):
    """The links of both ends to one label, where they can share a neighbor."""

    first: Neighborhood
    second: Neighborhood
    confidences: Features
    """For each step from the first end and each from the second: how well that path vouches."""

    def search(self, pairs: Pairs, found: Floats, table: Features, counts: bool = False) -> None:
        first, second = self.first, self.second
        _search(first.items, first.bits, second.items, second.bits, pairs, table, counts, found)


class SharedNeighbors(Evidence):
    """How few neighbors the ends share, and how seldom such paths go with a link of the type."""

    def __init__(
        self, typed: TypedLinks, around: list[dict[str, Neighborhood]], examples: Examples
    ) -> None:
        super().__init__(typed, 5)
        first, second = around
        labels = sorted(first.keys() & second.keys())
        self._meetings = [_learned(first[label], second[label], examples) for label in labels]
        self._sizes = [np.zeros(len(nodes), np.int32) for nodes in typed.nodes]
        self._counts_itself = [False, False]
        for end, own in enumerate(around):
            for label in labels:
                self._sizes[end] += own[label].items.degrees
            far_labels = typed.nodes[1 - end].labels or ()
            self._counts_itself[end] = not set(labels).isdisjoint(far_labels)
        shared = self._paths(examples.real.pairs)[:, 0]
        self._usual = int(np.percentile(shared, 50, method="lower"))

    def _paths(self, pairs: Pairs) -> Floats:
        """Give each pair its number of shared neighbors, and the confidence of its best path."""
        found = np.zeros((len(pairs.first), 2))

        def search(start: int) -> None:
            rows = slice(start, start + _PAIRS_PER_TASK)
            some = Pairs(pairs.first[rows], pairs.second[rows])
            for meeting in self._meetings:
                meeting.search(some, found[rows], meeting.confidences)

        list(tasks.run(search, range(0, len(found), _PAIRS_PER_TASK)))
        return found

    def _others(self, trials: Trials, end: int) -> Int32s:
        """Count the links of each trial's end that could lead to a shared neighbor."""
        nodes = trials.pairs[end]
        own = (nodes == trials.left_out[end]) & self._counts_itself[end]
        others: Int32s = np.maximum(self._sizes[end][nodes] - own, 0)
        return others

    def features(self, trials: Trials) -> Features:
        shared, confidence = self._paths(trials.pairs).T
        if len(kept := np.flatnonzero(trials.is_accompanied)):
            had, had_confidence = self._paths(Pairs(*(ends[kept] for ends in trials.origin))).T
            shared[kept] += had > 0
            confidence[kept] = np.maximum(confidence[kept], had_confidence)
        first, second = (np.maximum(self._others(trials, end), shared) for end in range(2))
        columns = [
            shared == 0,
            -np.log1p(shared),
            np.log((first + 1) / (shared + 1)),
            np.log((second + 1) / (shared + 1)),
            -confidence / 2,
        ]
        return np.column_stack(columns).astype(np.float32)

    def remark(self, trial: Trials, column: int, wording: Wording) -> Remark:
        names, shared = self.names(trial, wording), int(self._paths(trial.pairs)[0, 0])
        text = f"{' and '.join(names if self.typed.is_forward else names[::-1])} share "
        text += plural(shared, "neighbor") if shared else "no neighbor"
        sizes = [int(self._others(trial, end)[0]) for end in range(2)]
        if shared < self._usual:
            text += f", where {self._usual:,} is usual"
        elif shared < min(sizes):
            text += f", although each has {min(sizes):,} or more links that could lead to one"
        elif shared:
            text += ", which says little for such a link"
        return Remark(text, shared, self._usual)


def _learned(first: Neighborhood, second: Neighborhood, examples: Examples) -> _Meeting:
    """Learn how much commoner each kind of path is beside real links than beside wrong ones."""
    meeting = _Meeting(first, second, np.zeros((1 << first.bits, 1 << second.bits), np.float32))
    shares = []
    for trials in examples:
        paths = np.zeros_like(meeting.confidences)
        meeting.search(trials.pairs, np.zeros((len(trials.first), 2)), paths, counts=True)
        # A path is no evidence for the one example that has it.
        shares.append(np.maximum(paths - 2, 0) / max(len(trials.first), 1))
    wrong, real = shares
    floor = 3 / len(examples.real.first)
    meeting.confidences[:] = np.log((real + floor) / (wrong + floor))
    return meeting


@kernel
def _search(
    first: Csr,
    first_bits: int,
    second: Csr,
    second_bits: int,
    pairs: Pairs,
    table: Features,
    counts: bool,
    found: Floats,
) -> None:
    """Add to each pair's shared neighbors, and raise its confidence to that of each path.

    With `counts`, the `table` is filled with the number of paths of each kind.
    """
    for pair in range(len(pairs.first)):
        later, soon = min(pair + 12, len(found) - 1), min(pair + 6, len(found) - 1)
        prefetch(second.offsets, pairs.second[later])
        prefetch(second.neighbors, second.offsets[pairs.second[soon]])
        near, far = pairs.first[pair], pairs.second[pair]
        start, end = first.offsets[near], first.offsets[near + 1]
        low, high = second.offsets[far], second.offsets[far + 1]
        if start == end or low == high:
            continue
        few, bits, many, many_bits = first.neighbors, first_bits, second.neighbors, second_bits
        is_turned = end - start > high - low
        if is_turned:
            few, bits, many, many_bits = many, many_bits, few, bits
            start, end, low, high = low, high, start, end
        last = -1
        for entry in range(start, end):
            neighbor, step = few[entry] >> bits, few[entry] & ((1 << bits) - 1)
            other = low = lower_bound(many, low, high, np.int64(neighbor) << many_bits)
            while other < high and many[other] >> many_bits == neighbor:
                other_step = many[other] & ((1 << many_bits) - 1)
                row, column = (other_step, step) if is_turned else (step, other_step)
                if counts:
                    table[row, column] += 1
                else:
                    found[pair, 1] = max(found[pair, 1], table[row, column])
                found[pair, 0] += neighbor != last
                last = neighbor
                other += 1


class Companions(Evidence):
    """Whether no other relationship joins the ends, such as the link back."""

    def __init__(self, typed: TypedLinks, joined: Csr, counts: Int64s) -> None:
        """`counts` says how many links of any type and direction each of `joined` stands for."""
        super().__init__(typed, 1)
        self._joined, self._counts = joined, np.append(counts, 0)
        self._share = float((self._count(typed.ends) > 1).mean())

    def _count(self, pairs: Pairs) -> Int64s:
        return self._counts[self._joined.find(*pairs)]

    def features(self, trials: Trials) -> Features:
        is_itself = (trials.first == trials.origin.first) & (trials.second == trials.origin.second)
        has_companion = self._count(trials.pairs) > is_itself
        has_companion |= trials.is_accompanied & (self._count(trials.origin) > 1)
        return np.where(has_companion[:, None], np.float32(0), np.float32(2))

    def remark(self, trial: Trials, column: int, wording: Wording) -> Remark:
        text = (
            f"No link of another type or direction joins {' and '.join(self.names(trial, wording))}"
        )
        text += (
            f", as one does beside {math.floor(100 * self._share)}% of the {self.typed.type} links"
        )
        return Remark(text, 0, self._share)
