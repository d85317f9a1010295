"""Evidence from how well an end's other links predict this one.

Whether a person has the occupation of poet is regressed on all their other links, over the people
who have any occupation. One inverse gives that ridge regression for every far end at once (Steck's
EASE, 2019), and what it would predict with any one node left out.
"""

from typing import NamedTuple

import numpy as np

from cliquescope.core.arrays import (
    Bools,
    Floats,
    Int32s,
    Int64s,
    inlined,
    kernel,
    offsets_of,
    spread,
)
from cliquescope.core.graph.adjacency import Csr
from cliquescope.core.graph.derived import derived
from cliquescope.core.graph.nodes import NodeSet
from cliquescope.core.graph.snapshot import Snapshot, Types
from cliquescope.outliers.links.evidence import Evidence, Remark
from cliquescope.outliers.links.neighborhoods import Step, neighborhoods
from cliquescope.outliers.links.typed import Trials, TypedLinks
from cliquescope.outliers.regression import Features
from cliquescope.outliers.tuning import Tuning
from cliquescope.outliers.wording import Wording

_FEWEST_HOLDERS = 3
_COMMON_ITEMS = 3000
_RIVALS_TRIED = 30
_SCALE = 4
"""Brings a chance to the size of the other features, which are log odds."""


class CommonItems(NamedTuple):
    """Which of a label's commonest items each of its nodes has."""

    held: Csr
    steps: list[Step]
    """The step of each item."""


def _commonest(counts: Int64s, most: int) -> Int64s:
    """List the places with the highest counts, in ascending order."""
    enough = np.flatnonzero(counts >= _FEWEST_HOLDERS)
    return np.sort(enough[np.argsort(-counts[enough], kind="stable")[:most]])


def _numbered(chosen: Int64s, size: int) -> Int32s:
    """Number some of `size` places from 0, and give the others -1."""
    numbers = np.full(size, -1, np.int32)
    numbers[chosen] = np.arange(len(chosen))
    return numbers


@derived("common items")
def common_items(snapshot: Snapshot, nodes: NodeSet, via: Types) -> CommonItems:
    around = list(neighborhoods(snapshot, nodes, via).values())
    counts = [np.bincount(neighborhood.items.neighbors) for neighborhood in around]
    starts = offsets_of(np.array(list(map(len, counts))))
    numbers = _numbered(_commonest(np.concatenate(counts), _COMMON_ITEMS), starts[-1])
    pairs, steps = [], []
    for neighborhood, start, end in zip(around, starts[:-1], starts[1:], strict=True):
        items = numbers[start:end][neighborhood.items.neighbors]
        pairs.append((neighborhood.items.rows[items >= 0], items[items >= 0]))
        chosen = np.flatnonzero(numbers[start:end] >= 0).astype(np.int32)
        steps += [neighborhood.steps[step] for step in neighborhood.steps_of(chosen).tolist()]
    holders, items = np.hstack(pairs)
    return CommonItems(Csr.from_pairs(holders, items, len(nodes)), steps)


def predicting_end(typed: TypedLinks) -> int:
    """Choose the end with more distinct nodes, since it gives more examples of each far end."""
    first, second = map(np.count_nonzero, typed.degrees)
    return int(second > first)


class Prediction(Evidence):
    """How unlikely the far end is, and how much likelier another that the node is linked to."""

    def __init__(self, typed: TypedLinks, common: CommonItems, tuning: Tuning) -> None:
        super().__init__(typed, 3)
        self._end = end = predicting_end(typed)
        holders = np.flatnonzero(typed.degrees[end])
        far_degrees = typed.degrees[1 - end]
        self._far_ends = _commonest(far_degrees.astype(np.int64), tuning.predicted_ends)
        self._row_of = _numbered(holders, len(typed.nodes[end]))
        self._item_of = _numbered(self._far_ends, len(far_degrees))
        self._rows, width = self._design(holders, common, tuning.predictors)
        gram = np.zeros((width, width))
        _add_products(*self._rows, gram)
        gram[np.diag_indices(width - 1)] += tuning.prediction_penalty
        self._inverse = _inverted(gram)
        self._leverages = _leverages(*self._rows, self._inverse)

    def _design(self, holders: Int64s, common: CommonItems, most: int) -> tuple[Csr, int]:
        """List each node's far ends, then its other items, and last one that all nodes have."""
        typed, predicted = self.typed, len(self._far_ends)
        items = self._item_of[typed.ends[1 - self._end]]
        own = self._row_of[typed.ends[self._end]][items >= 0], items[items >= 0]
        offsets = common.held.offsets
        rows, entries = spread(offsets[holders], offsets[holders + 1] - offsets[holders])
        items = common.held.neighbors[entries]
        counts = np.bincount(items, minlength=len(common.steps))
        counts[[step == typed.step(self._end) for step in common.steps]] = 0
        if _is_mutual(typed):  # The link back would give each one away.
            counts[[step == typed.step(1 - self._end) for step in common.steps]] = 0
        chosen = _commonest(counts, most if predicted else 0)
        items = _numbered(chosen, len(counts))[items]
        others = rows[items >= 0], predicted + items[items >= 0]
        constant = np.arange(len(holders)), np.full(len(holders), predicted + len(chosen))
        rows, items = np.hstack([own, others, constant])
        return Csr.from_pairs(rows, items, len(holders)), predicted + len(chosen) + 1

    def _items(self, trials: Trials) -> Int32s:
        """Give the number of each trial's far end, or -1 where nothing is predicted."""
        has_row = self._row_of[trials.pairs[self._end]] >= 0
        return np.where(has_row, self._item_of[trials.pairs[1 - self._end]], np.int32(-1))

    def is_telling(self, trials: Trials) -> Bools:
        return self._items(trials) >= 0

    def _predict(self, trials: Trials) -> tuple[Floats, Floats, Int32s]:
        """Give each trial's chance, and the chance and item of its likeliest rival."""
        nodes, left_out = trials.pairs[self._end], trials.left_out
        rows, items = self._row_of[nodes], self._items(trials)
        gone = np.where(left_out[self._end] == nodes, self._item_of[left_out[1 - self._end]], -1)
        chances, best, rivals = _chances(
            *self._rows,
            self._inverse,
            self._leverages,
            len(self._far_ends),
            rows,
            items,
            gone.astype(np.int32),
        )
        return chances.clip(0, 1), best.clip(0, 1), rivals

    def features(self, trials: Trials) -> Features:
        chances, rivals, _ = self._predict(trials)
        # The last keeps a far end that is not predicted from passing for an unlikely one.
        is_predicted = self.is_telling(trials)
        columns = np.column_stack([-chances, np.maximum(rivals - chances, 0), is_predicted - 1])
        return np.asarray(_SCALE * columns, np.float32)

    def remark(self, trial: Trials, column: int, wording: Wording) -> Remark:
        typed, names = self.typed, self.names(trial, wording)
        (chance,), (best,), (rival,) = self._predict(trial)
        text = f"The other links of {names[self._end]} give its {typed.type} link with "
        text += f"{names[1 - self._end]} a chance of {_percent(chance)}"
        if rival >= 0 and best > chance:
            other = wording.holder(typed.nodes[1 - self._end], self._far_ends[rival], None)
            text += f", and its link with {other} {_percent(best)}"
        return Remark(text, 1, float(chance))


def _percent(chance: float) -> str:
    return "under 1%" if chance < 0.01 else f"{min(chance, 0.99):.0%}"


def _is_mutual(typed: TypedLinks) -> bool:
    if not typed.is_one_label:
        return False
    return bool((typed.links.find(*typed.ends.flipped) >= 0).mean() > 0.5)


def _inverted(gram: Floats) -> Features:
    """Invert a positive definite matrix. Rounding hides how the BLAS at hand adds up."""
    from scipy.linalg import inv

    return np.ascontiguousarray(inv(gram, assume_a="pos", overwrite_a=True), np.float32)


@kernel
def _add_products(offsets: Int64s, items: Int32s, gram: Floats) -> None:
    for row in range(len(offsets) - 1):
        held = items[offsets[row] : offsets[row + 1]]
        for one in held:
            for other in held:
                gram[np.uint32(one), np.uint32(other)] += 1


@kernel
def _leverages(offsets: Int64s, items: Int32s, inverse: Features) -> Floats:
    """Measure how much each row pulls the fit towards itself, from 0 to 1."""
    leverages = np.zeros(len(offsets) - 1)
    for row in range(len(leverages)):
        held, total = items[offsets[row] : offsets[row + 1]], 0.0
        for one in held:
            for other in held:
                total += inverse[np.uint32(one), np.uint32(other)]
        leverages[row] = min(total, 0.999)
    return leverages


@inlined
def _chance(held: Int32s, inverse: Features, leverage: float, item: int, gone: int) -> float:
    """Predict whether a row has an item, from a fit without that row, and less one other item."""
    product, has = 0.0, False
    for other in held:
        product += inverse[item, np.uint32(other)]
        has |= other == item
    chance = has - product / (inverse[item, item] * (1 - leverage) + product**2)
    if gone >= 0 and gone != item:
        chance += inverse[item, gone] / inverse[item, item]
    return float(chance)


@kernel
def _chances(
    offsets: Int64s,
    held_items: Int32s,
    inverse: Features,
    leverages: Floats,
    predicted: int,
    rows: Int32s,
    items: Int32s,
    gone: Int32s,
) -> tuple[Floats, Floats, Int32s]:
    chances, best = np.zeros(len(rows)), np.zeros(len(rows))
    rivals = np.full(len(rows), -1, np.int32)
    for trial, item in enumerate(items):
        if item < 0:
            continue
        row = rows[trial]
        held = held_items[offsets[row] : offsets[row + 1]]
        chances[trial] = _chance(held, inverse, leverages[row], item, gone[trial])
        for rival in held[:_RIVALS_TRIED]:
            if rival < predicted and rival != item and rival != gone[trial]:
                chance = _chance(held, inverse, leverages[row], rival, gone[trial])
                if gone[trial] != item:  # The trial's own link is new, and counts for its rivals.
                    chance -= inverse[rival, item] / inverse[rival, rival]
                if chance > best[trial]:
                    best[trial], rivals[trial] = chance, rival
    return chances, best, rivals
