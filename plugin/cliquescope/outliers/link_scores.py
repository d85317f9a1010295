"""The scores of the links between two labels, fitted once per state of the data."""

from functools import cached_property

import numpy as np

from cliquescope.core.arrays import Floats, Int32s, Int64s
from cliquescope.core.graph.derived import derived
from cliquescope.core.graph.nodes import NodeSet
from cliquescope.core.graph.snapshot import Snapshot, Types
from cliquescope.outliers.label_pair import LabelPair
from cliquescope.outliers.methods import method_named
from cliquescope.outliers.methods.model import Model
from cliquescope.outliers.options import ScoreOptions
from cliquescope.outliers.records import Records


def _fit_and_score(pair: LabelPair) -> tuple[Floats, ...]:
    """Give the links' scores, followed by the model's parameters."""
    model = method_named(pair.options.method).fit(pair)
    scores = model.score()
    if scores.shape != pair.links.neighbors.shape or not ((scores >= 0) & (scores < np.inf)).all():
        # The search for the best cliques would silently drop rows.
        raise ValueError(
            f"{type(model).__name__}.score must give each link a finite score, 0 or more"
        )
    return scores, *model.parameters


@derived("scores", on_disk=True)
def _network_scores(
    snapshot: Snapshot, first: NodeSet, second: NodeSet, via: Types, options: ScoreOptions
) -> tuple[Floats, ...]:
    return _fit_and_score(LabelPair(snapshot, first, second, via, options))


class LinkScores:
    def __init__(self, pair: LabelPair) -> None:
        self.pair = pair
        self._method = method_named(pair.options.method)
        self.record_weight = pair.tuning.record_weight if self._method.adds_record_scores else 0.0

    @cached_property
    def _fitted(self) -> tuple[Floats, ...]:
        pair = self.pair
        if pair.matched:
            return _fit_and_score(pair)
        return _network_scores(pair.snapshot, pair.first, pair.second, pair.via, pair.options)

    @property
    def link_parts(self) -> Floats:
        """Each link's score, without what the records at its ends add."""
        scores, *_ = self._fitted
        return scores

    @cached_property
    def model(self) -> Model:
        _, *parameters = self._fitted
        return self._method(self.pair, *parameters)

    @cached_property
    def records(self) -> list[Records]:
        """The record scores of the first label, and those of the second."""
        pair = self.pair
        labels = pair.first, pair.second
        return [Records(pair.snapshot, nodes, pair.options.preparation) for nodes in labels]

    @cached_property
    def _odd_links(self) -> list[Int64s]:
        """For each label, how many links of each node are among the highest in score."""
        pair, parts = self.pair, self.link_parts
        is_odd = parts > (np.quantile(parts, 1 - pair.tuning.odd_link_share) if len(parts) else 0)
        ends = zip(pair.ends, pair.nodes, strict=True)
        return [np.bincount(numbers[is_odd], minlength=len(nodes)) for numbers, nodes in ends]

    def standing(self, end: int, numbers: Int32s) -> Int64s:
        """Count the links of some nodes that fit, less those that do not."""
        return self.pair.degrees[end][numbers] - 2 * self._odd_links[end][numbers]

    def vouches_for(self, end: int, number: int) -> bool:
        """Say whether a node has several of these links, of which at least half fit."""
        has_several = self.pair.degrees[end][number] >= self.pair.tuning.vouching_links
        return bool(has_several and self.standing(end, np.array([number], np.int32))[0] >= 0)

    def of(self, first: Int64s, second: Int64s) -> Floats:
        """Look up the whole scores of links, given the node ids at their ends. A loop scores 0."""
        near, far = self.pair.first.number(first), self.pair.second.number(second)
        if self.pair.is_one_label:
            near, far = np.minimum(near, far), np.maximum(near, far)
        if not len(self.link_parts):
            return np.zeros(len(near))
        positions = self.pair.links.find(near, far)
        scores = self.link_parts[positions]
        if self.record_weight:
            scores += self.record_weight * (
                self.records[0].scores[near] + self.records[1].scores[far]
            )
        return np.where(positions >= 0, scores, 0.0)
