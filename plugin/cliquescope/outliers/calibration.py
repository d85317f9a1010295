"""Learns which attribute pairs tell real links from decoys, with no labelled data."""

import math

import numpy as np

from cliquescope.graph.adjacency import Csr
from cliquescope.graph.arrays import Floats
from cliquescope.outliers.associations import Associations
from cliquescope.outliers.counts import DECOY_SURPRISE, SURPRISE
from cliquescope.outliers.regression import regress

_SAMPLE = 20_000
FEWEST_DECOYS = 100
"""Distinct ones. With fewer, a fit would follow noise."""
_PENALTY = 0.001


def fit(
    associations: Associations, links: Csr, same_label: bool, seed: int
) -> tuple[Floats, float]:
    """A non-negative weight per attribute pair, and the intercept, of a logistic regression."""
    pairs = math.prod(associations.shape)
    equal = np.full(associations.shape, 1 / max(pairs, 1)), 0.0
    first, second = links.rows, links.neighbors
    if not pairs or not len(first):
        return equal
    random = np.random.default_rng(seed)
    starts, ends = (each[random.integers(len(each), size=_SAMPLE)] for each in (first, second))
    unlinked = (links.find(starts, ends) < 0) & ~(same_label & (starts == ends))
    starts, ends = starts[unlinked], ends[unlinked]
    if len(np.unique(starts.astype(np.int64) << 32 | ends)) < FEWEST_DECOYS:
        return equal
    real = np.sort(random.choice(len(first), min(_SAMPLE, len(first)), replace=False))
    solution = regress(
        associations.features(starts, ends, DECOY_SURPRISE),
        associations.features(first[real], second[real], SURPRISE),
        _PENALTY,
    )
    weights = solution[1:].reshape(associations.shape)
    # A link within one label has no first end.
    return (weights + weights.T) / 2 if same_label else weights, float(solution[0])
