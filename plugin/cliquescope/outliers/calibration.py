"""Learns which attribute pairs tell real links from decoys, with no labelled data."""

import math

import numba
import numpy as np
from numpy.typing import NDArray

from cliquescope.graph import tasks
from cliquescope.graph.adjacency import Csr
from cliquescope.graph.arrays import Floats, Int32s
from cliquescope.outliers.associations import Associations
from cliquescope.outliers.counts import DECOY_SURPRISE, SURPRISE, Formula

_SAMPLE = 20_000
_FEWEST_DECOYS = 100
"""Distinct ones. With fewer, a fit would follow noise."""
_PENALTY = 0.001
_ROWS_PER_TASK = 10_000

Features = NDArray[np.float32]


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
    if len(np.unique(starts.astype(np.int64) << 32 | ends)) < _FEWEST_DECOYS:
        return equal
    real = np.sort(random.choice(len(first), min(_SAMPLE, len(first)), replace=False))
    classes = (
        (_features(associations, starts, ends, DECOY_SURPRISE), 1.0),
        (_features(associations, first[real], second[real], SURPRISE), -1.0),
    )
    solution = _regress(classes, pairs)
    weights = solution[1:].reshape(associations.shape)
    # A link within one label has no first end.
    return (weights + weights.T) / 2 if same_label else weights, float(solution[0])


def _features(associations: Associations, first: Int32s, second: Int32s, kind: int) -> Features:
    features = np.zeros((len(first), *associations.shape), np.float32)
    for pairs, details in associations.details(first, second, Formula(kind)):
        features[:, *pairs] = details[0]
    return features.reshape(len(first), -1)


def _regress(classes: tuple[tuple[Features, float], ...], pairs: int) -> Floats:
    from scipy.optimize import minimize

    pieces = [
        (features[start : start + _ROWS_PER_TASK], sign, 0.5 / len(features))
        for features, sign in classes
        for start in range(0, len(features), _ROWS_PER_TASK)
    ]

    def objective(solution: Floats) -> tuple[float, Floats]:
        total = np.concatenate(
            [[_PENALTY * (solution[1:] ** 2).sum(), 0], 2 * _PENALTY * solution[1:]]
        )
        for part in tasks.run(lambda piece: _logistic_loss(*piece, solution), pieces):
            total += part
        return float(total[0]), total[1:]

    bounds = [(-np.inf, np.inf)] + [(0.0, np.inf)] * pairs
    return minimize(
        objective,
        np.zeros(pairs + 1),
        jac=True,
        method="L-BFGS-B",
        bounds=bounds,
        options={"ftol": 1e-7},
    ).x


# Reordering the sums lets them use vector instructions.
@numba.njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _logistic_loss(features: Features, sign: float, share: float, solution: Floats) -> Floats:
    """The loss of rows of one class, followed by its gradient."""
    weights, gradient = solution[1:].copy(), np.zeros(features.shape[1])
    result = np.zeros(len(solution) + 1)
    for row in range(len(features)):
        margin = solution[0]
        for pair in range(len(weights)):
            margin += weights[pair] * features[row, pair]
        margin *= sign
        small = math.exp(-abs(margin))
        slope = -sign * share * (small if margin > 0 else 1.0) / (1 + small)
        result[0] += share * (math.log1p(small) - min(margin, 0.0))
        result[1] += slope
        for pair in range(len(weights)):
            gradient[pair] += slope * features[row, pair]
    result[2:] = gradient
    return result
