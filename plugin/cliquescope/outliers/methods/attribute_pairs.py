"""The score of the methods that go by the values of a link's ends alone, with a term per pair.

    score = mean_weight * mean(max(term, 0)) + ln(1 + exp(intercept + sum(weight * term)))

A method says which term it uses, and how much of the mean. One that is fitted has the second part.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from cliquescope.core.arrays import Floats, Int32s
from cliquescope.outliers.associations import Associations
from cliquescope.outliers.counts import SURPRISE, Formula, Pairs
from cliquescope.outliers.methods.model import Explanation, Model, Terms
from cliquescope.outliers.regression import shares


class Weights(NamedTuple):
    """A fitted method's `parameters`."""

    of_pairs: Floats
    """A row per first attribute, and a column per second."""
    intercept: Floats


class AttributePairModel(Model):
    @property
    def formula(self) -> Formula:
        """Which term a pair of attributes has."""
        return Formula(SURPRISE)

    @property
    def mean_weight(self) -> float:
        return 1.0

    @cached_property
    def associations(self) -> Associations:
        return self.pair.associations(self.formula.gamma)

    @cached_property
    def _weights(self) -> Weights | None:
        """None if the method is not fitted, or if a label has nothing to score."""
        if self.parameters and self.associations.size:
            return Weights(*self.parameters)
        return None

    # The formula. `score` and `explain` both go through these two.

    def _mean_part(self, positive_terms: Floats) -> Floats:
        return self.mean_weight / max(1, self.associations.size) * positive_terms

    @staticmethod
    def _fitted_part(pair_sums: Floats, weights: Weights) -> Floats:
        part: Floats = np.logaddexp(0, weights.intercept + pair_sums)
        return part

    def score(self) -> Floats:
        (near, far), weights = self.pair.ends, self._weights
        of_pairs = weights.of_pairs if weights else np.zeros(self.associations.shape)
        positive_sums, weighted_sums = self.associations.sums(near, far, self.formula, of_pairs).T
        scores = self._mean_part(positive_sums)
        if weights:
            scores += self._fitted_part(weighted_sums, weights)
        return scores

    def explain(self, near: Int32s, far: Int32s) -> Explanation:
        associations, is_link = self.associations, self.pair.links.find(near, far) >= 0
        details = np.zeros((3, len(near), *associations.shape))
        details[:, is_link] = associations.terms(Pairs(near[is_link], far[is_link]), self.formula)
        terms, observed, expected = details
        contribution = self._mean_part(np.maximum(terms, 0))
        if self._weights:
            weighted = terms * self._weights.of_pairs
            fitted = self._fitted_part(weighted.sum(axis=(1, 2)), self._weights)
            contribution += fitted[:, None, None] * shares(np.maximum(weighted, 0), axis=(1, 2))
        parts = Terms(contribution, observed, expected)
        return Explanation(associations.first, associations.second, parts, lambda _: self.pair.ends)
