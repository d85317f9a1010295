"""The methods that take the plain mean of a term over all pairs of attributes."""

from cliquescope.outliers.counts import PEAKEDNESS, Formula
from cliquescope.outliers.methods.attribute_pairs import AttributePairModel


class Surprise(AttributePairModel):
    """How much rarer two bins are together than apart, with the link left out of the counts."""


class Peakedness(AttributePairModel):
    """The published score: two bins that are seldom together, and each usual with another."""

    @property
    def formula(self) -> Formula:
        options = self.pair.options
        return Formula(
            PEAKEDNESS, options.gamma, options.beta, options.min_support, options.normalize
        )
