"""The methods that learn which attribute pairs tell real links from pairs that are no links."""

from typing import Self

import numpy as np

from cliquescope.core.graph.sampling import Sampler, lowest
from cliquescope.outliers.counts import Pairs
from cliquescope.outliers.label_pair import LabelPair
from cliquescope.outliers.methods.attribute_pairs import AttributePairModel, Weights
from cliquescope.outliers.negatives import rewired
from cliquescope.outliers.regression import regress


class Calibrated(AttributePairModel):
    """Judges negative examples by the network's own counts, which they are not added to."""

    @property
    def mean_weight(self) -> float:
        return 0.0

    @classmethod
    def fit(cls, pair: LabelPair) -> Self:
        associations, links, tuning = cls(pair).associations, pair.links, pair.tuning
        equal = Weights(np.full(associations.shape, 1 / max(associations.size, 1)), np.zeros(1))
        if not associations.size or not len(links.neighbors):
            return cls(pair, *equal)
        sampler = Sampler(pair.link_hashes, pair.options.seed)
        negatives = rewired(links, pair.is_one_label, tuning.calibrated_sample, sampler)
        if negatives.count_distinct() < tuning.fewest_negatives:
            return cls(pair, *equal)
        chosen = lowest(pair.link_hashes, tuning.calibrated_sample, pair.options.seed)
        real = Pairs(links.rows[chosen], links.neighbors[chosen])
        no_links = Pairs(*np.full((2, len(negatives.origins)), -1, np.int32))
        solution = regress(
            associations.features(negatives.pairs, no_links),
            associations.features(real, real),
            tuning.calibrated_penalty,
        )
        weights = solution[1:].reshape(associations.shape)
        if pair.is_one_label:  # Such a link has no first end.
            weights = (weights + weights.T) / 2
        return cls(pair, *Weights(weights, intercept=solution[:1]))


class Blend(Calibrated):
    """`Calibrated` plus the mean surprise, which also rewards values that are merely rare."""

    @property
    def mean_weight(self) -> float:
        return self.pair.tuning.surprise_weight
