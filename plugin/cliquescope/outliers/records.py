"""Scores how badly a node's own values fit each other, such as a plane's seats and its model.

Each attribute has a model that tells its real values from those that were taken from another node,
by their surprise beside the node's other values.
"""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cliquescope.core.arrays import Floats, Int32s
from cliquescope.core.graph.adjacency import Csr
from cliquescope.core.graph.derived import derived
from cliquescope.core.graph.nodes import NodeSet
from cliquescope.core.graph.sampling import Sampler, node_hashes
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.runtime import tasks
from cliquescope.outliers import counts
from cliquescope.outliers.attributes import Attribute, attributes_of
from cliquescope.outliers.counts import SURPRISE, Block, Formula, Pairs, Side
from cliquescope.outliers.methods.model import Terms
from cliquescope.outliers.negatives import corrupt_values
from cliquescope.outliers.options import Preparation
from cliquescope.outliers.regression import regress, shares
from cliquescope.outliers.screening import most_related
from cliquescope.outliers.tuning import Tuning


class _Fitted(NamedTuple):
    scores: Floats
    weights: Floats
    """A row per suspect attribute, and a column per other attribute."""
    intercepts: Floats
    """Minus infinity for an attribute that has no model."""


class _Examples(NamedTuple):
    """The terms of one attribute with all others, for nodes with a wrong value and without."""

    negatives: Floats
    real: Floats


class Records:
    """The record scores of some nodes."""

    def __init__(self, snapshot: Snapshot, nodes: NodeSet, preparation: Preparation) -> None:
        self._arguments = snapshot, nodes, preparation

    @cached_property
    def _fitted(self) -> _Fitted:
        return _Fitted(*_fit_and_score(*self._arguments))

    @property
    def scores(self) -> Floats:
        return self._fitted.scores

    @cached_property
    def attributes(self) -> list[Attribute]:
        return _side(*self._arguments).attributes

    def odds_of(self, node: int, name: str) -> float:
        """Give the odds that one value is wrong, by the node's others. They are 1 if unknown."""
        _, weights, intercepts = self._fitted
        names = [attribute.name for attribute in self.attributes]
        if name not in names or not np.isfinite(intercepts[place := names.index(name)]):
            return 1.0
        terms, _, _ = _details(_blocks(*self._arguments)[place], np.array([node], np.int32))
        return float(_odds(intercepts[place], terms @ weights[place])[0])

    def explain(self, nodes: Int32s) -> Terms:
        """Split the scores of some nodes by suspect attribute and other attribute."""
        scores, weights, intercepts = self._fitted
        details = np.zeros((3, len(nodes), *weights.shape))
        blocks = _blocks(*self._arguments)
        for place in np.flatnonzero(np.isfinite(intercepts)):
            details[:, :, place] = _details(blocks[place], nodes)
        terms, observed, expected = details
        weighted = terms * weights
        odds = _odds(intercepts, weighted.sum(axis=2))
        raising = shares(np.maximum(weighted, 0), axis=2) * odds[:, :, None]
        return Terms(scores[nodes, None, None] * shares(raising, axis=(1, 2)), observed, expected)


def _odds(intercept: Floats, weighted_sums: Floats) -> Floats:
    """Give the odds that a value is wrong, if wrong and real values were equally common."""
    return np.exp(intercept + weighted_sums)


@derived("record side")
def _side(snapshot: Snapshot, nodes: NodeSet, preparation: Preparation) -> Side:
    attributes = attributes_of(snapshot, nodes, preparation)
    named = [attribute for attribute in attributes if attribute.name]
    return Side.of(
        most_related(snapshot, nodes, named, preparation), len(nodes), preparation.tuning
    )


def _block(side: Side, place: int) -> Block:
    """Count an attribute against the others, as if each node were linked to itself."""
    nodes = len(side.columns)
    loops = Csr(np.arange(nodes + 1), np.arange(nodes, dtype=np.int32))
    return counts.count(side.attributes[place], loops, side, len(side.attributes), 0.0)


def _details(block: Block, nodes: Int32s) -> Floats:
    loops = Pairs(nodes, nodes)
    return counts.detail_links(block, loops, loops, Formula(SURPRISE))


@derived("record counts")
def _blocks(snapshot: Snapshot, nodes: NodeSet, preparation: Preparation) -> list[Block]:
    side = _side(snapshot, nodes, preparation)
    return list(tasks.run(lambda place: _block(side, place), range(len(side.attributes))))


@derived("records", on_disk=True)
def _fit_and_score(
    snapshot: Snapshot, nodes: NodeSet, preparation: Preparation
) -> tuple[Floats, Floats, Floats]:
    side, tuning = _side(snapshot, nodes, preparation), preparation.tuning
    width = len(side.attributes)
    weights, intercepts = np.zeros((width, width)), np.full(width, -np.inf)
    if width < 2 or len(nodes) < tuning.fewest_records:
        return _Fitted(np.zeros(len(nodes)), weights, intercepts)

    per_round = int(len(nodes) * tuning.corrupted_record_share / width)
    per_round = max(1, min(tuning.record_negatives, per_round))
    round_count = min(tuning.most_rounds, -(-tuning.record_negatives // per_round))
    hashes = node_hashes(snapshot, nodes)
    rounds = [
        _corrupted_round(side, per_round, Sampler(hashes, preparation.seed, number), tuning)
        for number in range(round_count)
    ]
    for place in range(width):
        others = np.arange(width) != place
        negatives = np.vstack([examples[place].negatives for examples in rounds])[:, others]
        real = np.vstack([examples[place].real for examples in rounds])[:, others]
        if min(len(negatives), len(real)) >= tuning.fewest_record_negatives:
            solution = regress(
                np.ascontiguousarray(negatives, np.float32),
                np.ascontiguousarray(real, np.float32),
                tuning.penalty,
            )
            intercepts[place], weights[place, others] = solution[0], solution[1:]

    blocks, everyone = _blocks(snapshot, nodes, preparation), np.arange(len(nodes), dtype=np.int32)

    def odds_of(place: int) -> Floats:
        sums = counts.score_links(
            blocks[place], everyone, everyone, Formula(SURPRISE), weights[place]
        )
        has_value = side.attributes[place].codes >= 0
        return np.where(has_value, _odds(intercepts[place], sums[:, 1]), 0)

    modelled = np.flatnonzero(np.isfinite(intercepts)).tolist()
    total = sum(tasks.run(odds_of, modelled), np.zeros(len(nodes)))
    return _Fitted(np.log1p(tuning.wrong_value_odds * total / width), weights, intercepts)


def _corrupted_round(side: Side, count: int, sampler: Sampler, tuning: Tuning) -> list[_Examples]:
    """Corrupt some values of every attribute, count anew, and give each attribute's examples."""
    corruptions = [
        corrupt_values(attribute.codes, count, sampler, place)
        for place, attribute in enumerate(side.attributes)
    ]
    attributes = [
        replace(attribute, codes=corruption.codes)
        for attribute, corruption in zip(side.attributes, corruptions, strict=True)
    ]
    corrupted = Side.of(attributes, len(side.columns), tuning)

    def examples(place: int) -> _Examples:
        _, negatives, real = corruptions[place]
        nodes = np.hstack([negatives, real])
        terms, _, _ = _details(_block(corrupted, place), nodes)
        return _Examples(terms[: len(negatives)], terms[len(negatives) :])

    return list(tasks.run(examples, range(len(attributes))))
