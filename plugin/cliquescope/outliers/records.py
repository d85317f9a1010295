"""Scores how badly a node's own values fit each other, such as a plane's seats and its model."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from cliquescope.graph import tasks
from cliquescope.graph.adjacency import Csr
from cliquescope.graph.arrays import Floats, Int32s
from cliquescope.graph.nodes import NodeSet
from cliquescope.graph.snapshot import Snapshot
from cliquescope.outliers import counts
from cliquescope.outliers.attributes import attributes_of, choose
from cliquescope.outliers.counts import SURPRISE, Block, Formula, Side
from cliquescope.outliers.options import ScoreOptions
from cliquescope.outliers.regression import regress
from cliquescope.outliers.rehearsal import PENALTY

_DECOYS_PER_ATTRIBUTE = 500
_FEWEST_DECOYS = 20
_FEWEST_NODES = 50
_SPOILED_SHARE = 0.2
_MOST_ROUNDS = 12
_PRIOR = 0.1
"""The odds of a wrong value, before the evidence."""


def _block(side: Side, attribute: int) -> Block:
    """Counts an attribute against the others, as if each node were linked to itself."""
    nodes = len(side.columns)
    loops = Csr(np.arange(nodes + 1), np.arange(nodes, dtype=np.int32))
    return counts.count(side.attributes[attribute], loops, side, len(side.attributes), 0.0)


class Records:
    """A model per attribute tells its real values from those of other nodes."""

    def __init__(self, snapshot: Snapshot, nodes: NodeSet, options: ScoreOptions) -> None:
        self._snapshot, self._nodes, self._options = snapshot, nodes, options
        names, _, self._stamps = choose(snapshot, nodes, options)
        self._name = nodes.labels, names, options.preparation

    @cached_property
    def side(self) -> Side:
        def build() -> Side:
            every = attributes_of(self._snapshot, self._nodes, self._options)
            return Side.of([each for each in every if each.name], len(self._nodes))

        return self._snapshot.derived.remember(("record side", self._name), self._stamps, build)

    @cached_property
    def _blocks(self) -> list[Block]:
        places = range(len(self.side.attributes))
        return self._snapshot.derived.remember(
            ("record counts", self._name),
            self._stamps,
            lambda: list(tasks.run(lambda each: _block(self.side, each), places)),
        )

    @cached_property
    def _model(self) -> tuple[Floats, Floats, Floats]:
        """Each node's score, and each attribute's weights and intercept."""

        def build() -> tuple[Floats, Floats, Floats]:
            weights, intercepts = self._fit()
            everyone = np.arange(len(self._nodes), dtype=np.int32)

            def odds(at: int) -> Floats:
                sums = counts.score_links(
                    self._blocks[at], everyone, everyone, Formula(SURPRISE), weights[at]
                )
                known = self.side.attributes[at].codes >= 0
                return np.where(known, np.exp(intercepts[at] + sums[:, 1]), 0)

            total = sum(
                tasks.run(odds, np.flatnonzero(np.isfinite(intercepts)).tolist()),
                np.zeros(len(everyone)),
            )
            return np.log1p(_PRIOR * total / max(1, len(weights))), weights, intercepts

        return self._snapshot.keep(("records", self._name), self._stamps, build)

    @property
    def scores(self) -> Floats:
        return self._model[0]

    def _fit(self) -> tuple[Floats, Floats]:
        width, nodes = len(self.side.attributes), len(self._nodes)
        weights, intercepts = np.zeros((width, width)), np.full(width, -np.inf)
        if width < 2 or nodes < _FEWEST_NODES:
            return weights, intercepts
        random = np.random.default_rng(self._options.seed)
        count = max(1, min(_DECOYS_PER_ATTRIBUTE, int(nodes * _SPOILED_SHARE / width)))
        rounds = [
            self._rehearse(count, random)
            for _ in range(min(_MOST_ROUNDS, -(-_DECOYS_PER_ATTRIBUTE // count)))
        ]
        for at in range(width):
            others = np.arange(width) != at
            decoys, real = (
                np.ascontiguousarray(
                    np.vstack([each[at][part] for each in rounds])[:, others], np.float32
                )
                for part in (0, 1)
            )
            if min(len(decoys), len(real)) >= _FEWEST_DECOYS:
                solution = regress(decoys, real, PENALTY)
                intercepts[at], weights[at, others] = solution[0], solution[1:]
        return weights, intercepts

    def _rehearse(self, count: int, random: np.random.Generator) -> list[tuple[Floats, Floats]]:
        """For each attribute, the terms of some nodes that took another's value, and of others."""
        nodes, spoiled, samples = len(self._nodes), [], []
        for each in self.side.attributes:
            chosen, donors, *others = random.integers(nodes, size=(5, count))
            own, given = each.codes[chosen], each.codes[donors]
            hit = (own >= 0) & (given >= 0) & (own != given)
            codes, real = each.codes.copy(), np.hstack(others)
            codes[chosen[hit]] = given[hit]
            spoiled.append(replace(each, codes=codes))
            real = real[(codes[real] >= 0) & (codes[real] == each.codes[real])]
            samples.append((chosen[hit].astype(np.int32), real.astype(np.int32)))
        side = Side.of(spoiled, nodes)

        def terms(at: int) -> tuple[Floats, Floats]:
            both = np.hstack(samples[at])
            found = counts.detail_links(_block(side, at), both, both, Formula(SURPRISE))[0]
            return found[: len(samples[at][0])], found[len(samples[at][0]) :]

        return list(tasks.run(terms, range(len(spoiled))))

    def terms(self, nodes: Int32s) -> tuple[Floats, Floats, Floats]:
        """Contributions, observed and expected counts, by node, suspect attribute and other."""
        scores, weights, intercepts = self._model
        details = np.zeros((3, len(nodes), *weights.shape))
        for at in np.flatnonzero(np.isfinite(intercepts)):
            details[:, :, at] = counts.detail_links(
                self._blocks[at], nodes, nodes, Formula(SURPRISE)
            )
        weighted = details[0] * weights
        raising = (
            shares(np.maximum(weighted, 0), 2) * np.exp(intercepts + weighted.sum(2))[:, :, None]
        )
        return scores[nodes, None, None] * shares(raising, (1, 2)), details[1], details[2]


def shares(values: Floats, axis: int | tuple[int, ...]) -> Floats:
    totals: Floats = np.maximum(values.sum(axis, keepdims=True), 1e-300)
    return values / totals
