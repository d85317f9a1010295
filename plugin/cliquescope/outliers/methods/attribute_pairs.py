"""The score that the methods with reasons share, from a term for each pair of attributes.

    score = mean_weight * mean(max(term, 0))
            + ln(1 + exp(intercept + sum(weight * term) + sum(degree_weight * excess_degree)))

A method says which term it uses, and how much of the mean. One that is fitted has the second line.
"""

from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from cliquescope.core.arrays import Floats, Int32s, Int64s
from cliquescope.outliers.associations import Associations
from cliquescope.outliers.counts import SURPRISE, Formula
from cliquescope.outliers.methods.model import Explanation, Model, Terms
from cliquescope.outliers.regression import shares


class Weights(NamedTuple):
    """A fitted method's `parameters`."""

    of_pairs: Floats
    """A row per first attribute, and a column per second."""
    of_degrees: Floats
    """One for each end."""
    intercept: Floats


def excess_degree(degrees: Int64s) -> Floats:
    """Estimate for each node the log odds that it has one link more than it should.

    It compares how many links belong to nodes of a slightly lower degree, and to those like it.
    Where nearly all films have one director, it is high for a film with two.
    """
    nodes = np.append(np.bincount(degrees), 0)
    degree = np.arange(len(nodes))
    links_below = np.append(0, np.cumsum(nodes * degree))
    width = np.maximum(1, degree // 3)
    lower = links_below[degree] - links_below[np.maximum(degree - width, 0)]
    alike = links_below[np.minimum(degree + width, len(nodes))] - links_below[degree]
    # Half of the node's own links go to each side, and each side is smoothed with the other.
    for_lower = lower + degree / 2 + alike / 100 + 1
    for_alike = np.maximum(alike - degree / 2 + lower / 100 + 1, 1)
    log_odds: Floats = np.log(for_lower / for_alike)
    return log_odds[degrees]


class AttributePairModel(Model):
    uses_coarse_bins: ClassVar[bool] = False

    @property
    def formula(self) -> Formula:
        """Which term a pair of attributes has."""
        return Formula(SURPRISE)

    @property
    def mean_weight(self) -> float:
        return 1.0

    @cached_property
    def associations(self) -> Associations:
        return self.pair.associations(self.uses_coarse_bins, self.formula.gamma)

    @cached_property
    def _weights(self) -> Weights | None:
        """None if the method is not fitted, or if a label has nothing to score."""
        if self.parameters and all(self.associations.shape):
            return Weights(*self.parameters)
        return None

    @cached_property
    def _excess_degrees(self) -> list[Floats]:
        return list(map(excess_degree, self.pair.degrees))

    # The formula. `score` and `explain` both go through these three.

    def _mean_part(self, positive_terms: Floats) -> Floats:
        return self.mean_weight / max(1, int(self.associations.counted.sum())) * positive_terms

    def _degree_terms(self, near: Int32s, far: Int32s, weights: Weights) -> Floats:
        first, second = self._excess_degrees
        return np.column_stack([first[near], second[far]]) * weights.of_degrees

    @staticmethod
    def _fitted_part(pair_sums: Floats, degree_terms: Floats, weights: Weights) -> Floats:
        part: Floats = np.logaddexp(0, weights.intercept + pair_sums + degree_terms.sum(axis=1))
        return part

    def score(self) -> Floats:
        near, far, weights = self.pair.links.rows, self.pair.links.neighbors, self._weights
        of_pairs = weights.of_pairs if weights else np.zeros(self.associations.shape)
        positive_sums, weighted_sums = self.associations.sums(near, far, self.formula, of_pairs).T
        scores = self._mean_part(positive_sums)
        if weights:
            degree_terms = self._degree_terms(near, far, weights)
            scores += self._fitted_part(weighted_sums, degree_terms, weights)
        return scores

    def explain(self, near: Int32s, far: Int32s) -> Explanation:
        is_link = self.pair.links.find(near, far) >= 0
        details = np.zeros((3, len(near), *self.associations.shape))
        details[:, is_link] = self.associations.terms(near[is_link], far[is_link], self.formula)
        terms, observed, expected = details
        contribution = self._mean_part(np.maximum(terms, 0))
        of_degrees = np.zeros((len(near), 2))
        if self._weights and is_link.any():
            parts = self._share_out(near, far, terms, self._weights) * is_link[:, None]
            of_degrees = parts[:, :2]
            contribution += parts[:, 2:].reshape(terms.shape)
        first, second = self.pair.sides(self.uses_coarse_bins)
        originals = np.ix_(range(len(near)), first.originals, second.originals)
        contribution = second.folded(first.folded(contribution, axis=1), axis=2)
        return Explanation(
            [first.attributes[place] for place in first.originals],
            [second.attributes[place] for place in second.originals],
            Terms(contribution, observed[originals], expected[originals]),
            of_degrees,
        )

    def _share_out(self, near: Int32s, far: Int32s, terms: Floats, weights: Weights) -> Floats:
        """Divide each link's fitted part among what raises it: its two ends, and then each pair."""
        weighted = (terms * weights.of_pairs).reshape(len(near), -1)
        degree_terms = self._degree_terms(near, far, weights)
        fitted = self._fitted_part(weighted.sum(axis=1), degree_terms, weights)
        is_above_usual = self.pair.degrees_at(near, far) > self.pair.usual_degrees
        raising = np.maximum(np.hstack([degree_terms * is_above_usual, weighted]), 0)
        return fitted[:, None] * shares(raising, axis=1)
