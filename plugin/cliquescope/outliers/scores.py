"""Scores the links between two labels. A clique or pattern scores the sum over its links."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cliquescope.graph.adjacency import Csr
from cliquescope.graph.arrays import Floats, Int32s, Int64s
from cliquescope.graph.nodes import NodeSet
from cliquescope.graph.snapshot import Snapshot, Types
from cliquescope.outliers import calibration
from cliquescope.outliers.associations import Associations
from cliquescope.outliers.attributes import attributes_of, choose
from cliquescope.outliers.counts import PEAKEDNESS, SURPRISE, Formula, Side
from cliquescope.outliers.options import ScoreOptions

# How much of the mean positive term, and of the calibrated score, each method takes.
_MIX = {
    "blend": (2.0, 1.0),
    "surprise": (1.0, 0.0),
    "calibrated": (0.0, 1.0),
    "peakedness": (1.0, 0.0),
}


class Terms(NamedTuple):
    """Arrays indexed by link, first attribute and second attribute."""

    contribution: Floats
    observed: Floats
    expected: Floats


class LinkScores:
    """`matched` gives the links to count. By default they are all those of the network."""

    def __init__(
        self,
        snapshot: Snapshot,
        first: NodeSet,
        second: NodeSet,
        via: Types,
        options: ScoreOptions,
        matched: Csr | None = None,
    ) -> None:
        self.snapshot, self.first, self.second = snapshot, first, second
        self.via, self.options, self._matched = via, options, matched
        chosen = [choose(snapshot, nodes, options) for nodes in (first, second)]
        self._stamps_of = [stamps for *_, stamps in chosen]
        self.stamps = snapshot.link_stamps(first, second, via).union(*self._stamps_of)
        self._names = [names for names, *_ in chosen]
        self.name = first.labels, second.labels, via, options, *self._names
        self._formula = Formula(SURPRISE)
        if options.method == "peakedness":
            self._formula = Formula(
                PEAKEDNESS, options.gamma, options.beta, options.min_support, options.normalize
            )

    @cached_property
    def _links(self) -> Csr:
        return self._matched or self.snapshot.links(self.first, self.second, self.via)

    @cached_property
    def sides(self) -> list[Side]:
        def side(nodes: NodeSet, names: tuple[str, ...], stamps: frozenset[str]) -> Side:
            return self.snapshot.derived.remember(
                ("side", nodes.labels, names, self.options.preparation),
                stamps,
                lambda: Side.of(attributes_of(self.snapshot, nodes, self.options), len(nodes)),
            )

        return list(map(side, (self.first, self.second), self._names, self._stamps_of))

    @cached_property
    def _associations(self) -> Associations:
        def build() -> Associations:
            return Associations(self.sides[0], self.sides[1], self._links, self._formula.gamma)

        if self._matched:
            return build()
        name = "counts", *self.name[:3], *self._names, self.options.preparation, self._formula.gamma
        return self.snapshot.derived.remember(name, self.stamps, build)

    @cached_property
    def _model(self) -> tuple[Floats, Floats, Floats]:
        """Each link's score, each attribute pair's weight, and the intercept."""

        def build() -> tuple[Floats, Floats, Floats]:
            associations, links = self._associations, self._links
            weights, intercept = np.zeros(associations.shape), 0.0
            plain, calibrated = _MIX[self.options.method]
            if calibrated:
                same = self.first.labels == self.second.labels
                weights, intercept = calibration.fit(associations, links, same, self.options.seed)
            sums = associations.sums(links.rows, links.neighbors, self._formula, weights)
            scores = plain / max(1, math.prod(associations.shape)) * sums[:, 0]
            if calibrated and weights.size:
                scores += calibrated * np.logaddexp(0, intercept + sums[:, 1])
            return scores, weights, np.array([intercept])

        return (
            build()
            if self._matched
            else self.snapshot.keep(("scores", self.name), self.stamps, build)
        )

    def of(self, first: Int64s, second: Int64s) -> Floats:
        """The scores of links, given the node ids at their ends. A loop scores 0."""
        near, far = self.first.number(first), self.second.number(second)
        if self.first.labels == self.second.labels:
            near, far = np.minimum(near, far), np.maximum(near, far)
        positions = self._links.find(near, far)
        scores = self._model[0]
        return (
            np.where(positions >= 0, scores[positions], 0.0) if len(scores) else np.zeros(len(near))
        )

    def terms(self, near: Int32s, far: Int32s) -> Terms:
        """What each attribute pair adds to the scores of some links, given their ends' numbers."""
        associations = self._associations
        table = np.zeros((3, len(near), *associations.shape))
        linked = np.flatnonzero(self._links.find(near, far) >= 0)
        found = table[:, linked]
        for pairs, details in associations.details(near[linked], far[linked], self._formula):
            found[:, :, *pairs] = details
        table[:, linked] = found
        terms, observed, expected = table
        plain, calibrated = _MIX[self.options.method]
        contribution = plain / max(1, math.prod(associations.shape)) * np.maximum(terms, 0)
        if calibrated:  # The pairs that raise the calibrated score share it in proportion.
            _, weights, intercept = self._model
            weighted = terms * weights
            score = np.logaddexp(0, intercept + weighted.sum((1, 2), keepdims=True))
            raising = np.maximum(weighted, 0)
            contribution += (
                calibrated
                * score
                * raising
                / np.maximum(raising.sum((1, 2), keepdims=True), 1e-300)
            )
        return Terms(contribution, observed, expected)
