"""Scores the links between two labels. A clique or pattern scores the sum over its links."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from cliquescope.algorithms.leiden import leiden
from cliquescope.graph.adjacency import Csr
from cliquescope.graph.arrays import Floats, Int32s, Int64s
from cliquescope.graph.nodes import NodeSet
from cliquescope.graph.snapshot import Snapshot, Types
from cliquescope.outliers import baselines, calibration, rehearsal
from cliquescope.outliers.associations import Associations
from cliquescope.outliers.attributes import attributes_of, choose
from cliquescope.outliers.counts import PEAKEDNESS, SURPRISE, Formula, Side
from cliquescope.outliers.options import ScoreOptions
from cliquescope.outliers.records import Records, shares


class Mix(NamedTuple):
    """What a method takes of each part."""

    mean_term: float
    fitted: float = 0.0
    records: float = 0.0


MIXES = {
    "learned": Mix(2.0, 1.0, 0.5),
    "blend": Mix(2.0, 1.0),
    "surprise": Mix(1.0),
    "calibrated": Mix(0.0, 1.0),
    "peakedness": Mix(1.0),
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
        if options.method == "community":
            self.stamps |= snapshot.link_stamps(everyone := snapshot.nodes(None), everyone, via)
        self._names = [names for names, *_ in chosen]
        self.name = first.labels, second.labels, via, options, *self._names
        self._formula, self._is_learned = Formula(SURPRISE), options.method == "learned"
        if options.method == "peakedness":
            self._formula = Formula(
                PEAKEDNESS, options.gamma, options.beta, options.min_support, options.normalize
            )

    @cached_property
    def links(self) -> Csr:
        return self._matched or self.snapshot.links(self.first, self.second, self.via)

    @cached_property
    def sides(self) -> list[Side]:
        def side(nodes: NodeSet, names: tuple[str, ...], stamps: frozenset[str]) -> Side:
            return self.snapshot.derived.remember(
                ("side", nodes.labels, names, self.options.preparation, self._is_learned),
                stamps,
                lambda: Side.of(
                    attributes_of(self.snapshot, nodes, self.options), len(nodes), self._is_learned
                ),
            )

        return list(map(side, (self.first, self.second), self._names, self._stamps_of))

    @cached_property
    def _associations(self) -> Associations:
        def build() -> Associations:
            return Associations(
                self.sides[0], self.sides[1], self.links, self._formula.gamma, self.snapshot.runner
            )

        if self._matched:
            return build()
        settings = self.options.preparation, self._formula.gamma, self._is_learned
        name = "counts", *self.name[:3], *self._names, settings
        return self.snapshot.derived.remember(name, self.stamps, build)

    @cached_property
    def records(self) -> list[Records]:
        return [Records(self.snapshot, each, self.options) for each in (self.first, self.second)]

    @cached_property
    def degrees(self) -> tuple[Int64s, Int64s]:
        return rehearsal.end_degrees(self.links, len(self.second))

    @cached_property
    def usual_degrees(self) -> list[float]:
        return [float(np.percentile(each[each > 0], 50, method="lower")) for each in self.degrees]

    @cached_property
    def _crowding(self) -> list[Floats]:
        return list(map(rehearsal.crowding, self.degrees))

    def _weighted_crowding(self, near: Int32s, far: Int32s, model: rehearsal.Model) -> Floats:
        ends = self._crowding[0][near], self._crowding[1][far]
        return np.column_stack(ends) * model.others[1:]

    def _fit(self) -> rehearsal.Model:
        associations, seed = self._associations, self.options.seed
        same = self.first.labels == self.second.labels
        if self._is_learned:
            return rehearsal.fit(
                self.sides, self.links, associations.counted, same, seed, self.snapshot.runner
            )
        weights, intercept = np.zeros(associations.shape), 0.0
        if MIXES[self.options.method].fitted:
            weights, intercept = calibration.fit(associations, self.links, same, seed)
        return rehearsal.Model(weights, np.array([intercept, 0, 0]))

    def _baseline(self, near: Int32s, far: Int32s) -> Floats:
        snapshot, seed = self.snapshot, self.options.seed
        if self.options.method == "entity":
            first, second = (
                baselines.entity_scores(each.attributes, len(each.columns)) for each in self.sides
            )
            return first[near] + second[far]
        graph = snapshot.links(everyone := snapshot.nodes(None), everyone, self.via)
        (communities,) = snapshot.keep(
            ("communities", self.via, seed),
            snapshot.link_stamps(everyone, everyone, self.via),
            lambda: (leiden(graph, None, 1.0, seed),),
        )
        ends = everyone.number(self.first.ids[near]), everyone.number(self.second.ids[far])
        return baselines.community_divergence(graph, communities, *ends)

    def _build(self) -> tuple[Floats, Floats, Floats]:
        near, far = self.links.rows, self.links.neighbors
        if (mix := MIXES.get(self.options.method)) is None:
            return self._baseline(near, far), np.empty(0), np.empty(0)
        associations, model = self._associations, self._fit()
        sums = associations.sums(near, far, self._formula, model.weights)
        scores = mix.mean_term / max(1, associations.counted.sum()) * sums[:, 0]
        if mix.fitted and model.weights.size:
            margins = (
                model.others[0] + sums[:, 1] + self._weighted_crowding(near, far, model).sum(1)
            )
            scores += mix.fitted * np.logaddexp(0, margins)
        return scores, *model

    @cached_property
    def _kept(self) -> tuple[Floats, Floats, Floats]:
        if self._matched:
            return self._build()
        return self.snapshot.keep(("scores", self.name), self.stamps, self._build)

    @property
    def link_parts(self) -> Floats:
        """Each link's score, without what the records at its ends add."""
        return self._kept[0]

    def of(self, first: Int64s, second: Int64s) -> Floats:
        """The scores of links, given the node ids at their ends. A loop scores 0."""
        near, far = self.first.number(first), self.second.number(second)
        if self.first.labels == self.second.labels:
            near, far = np.minimum(near, far), np.maximum(near, far)
        positions = self.links.find(near, far)
        if not len(self.link_parts):
            return np.zeros(len(near))
        scores = self.link_parts[positions]
        if self._is_learned:
            own = self.records[0].scores[near] + self.records[1].scores[far]
            scores += MIXES["learned"].records * own
        return np.where(positions >= 0, scores, 0.0)

    def terms(self, near: Int32s, far: Int32s) -> tuple[Terms, Floats]:
        """What each pair of original attributes adds to some links, and what each end's degree."""
        associations, mix = self._associations, MIXES[self.options.method]
        table = np.zeros((3, len(near), *associations.shape))
        is_linked = self.links.find(near, far) >= 0
        found = table[:, is_linked]
        for pairs, details in associations.details(near[is_linked], far[is_linked], self._formula):
            found[:, :, *pairs] = details
        table[:, is_linked] = found
        terms, observed, expected = table
        contribution = mix.mean_term / max(1, associations.counted.sum()) * np.maximum(terms, 0)
        crowded = np.zeros((len(near), 2))
        if mix.fitted and is_linked.any():  # What raises the fitted score shares it in proportion.
            model = rehearsal.Model(*self._kept[1:])
            of_ends = self._weighted_crowding(near, far, model)
            weighted = np.hstack([of_ends, (terms * model.weights).reshape(len(near), -1)])
            score = np.logaddexp(0, model.others[0] + weighted.sum(1, keepdims=True))
            weighted[:, :2] *= self.degrees_at(near, far) > self.usual_degrees
            parts = mix.fitted * score * shares(np.maximum(weighted, 0), 1) * is_linked[:, None]
            crowded, contribution = parts[:, :2], contribution + parts[:, 2:].reshape(terms.shape)
        first, second = self.sides
        originals = np.ix_(range(len(near)), first.originals, second.originals)
        folded = second.folded(first.folded(contribution, 1), 2)
        return Terms(folded, observed[originals], expected[originals]), crowded

    def degrees_at(self, near: Int32s, far: Int32s) -> Int64s:
        return np.column_stack([self.degrees[0][near], self.degrees[1][far]])
