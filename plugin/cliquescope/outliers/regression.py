"""Logistic regression with non-negative weights, in which both classes weigh the same."""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cliquescope.core.arrays import Floats, summing_kernel
from cliquescope.core.runtime import tasks

_CELLS_PER_TASK = 2_000_000
_DIGITS = 5
"""The last digits of a fit depend on the BLAS at hand and its threads."""

Features = NDArray[np.float32]


def regress(
    negatives: Features, real: Features, penalty: float, prior: Floats | None = None
) -> Floats:
    """Fit what tells negative examples from real ones. Gives the intercept and then the weights.

    The penalty is on how far the weights are from those of the `prior`, or else from 0.
    """
    from scipy.optimize import Bounds, minimize

    pairs = real.shape[1]
    start = np.zeros(pairs + 1) if prior is None else prior
    rows = _CELLS_PER_TASK // (pairs + 20) + 1
    pieces = [
        (features[first : first + rows], sign, 0.5 / len(features))
        for features, sign in ((negatives, 1.0), (real, -1.0))
        for first in range(0, len(features), rows)
    ]

    def loss(piece: tuple[Features, float, float], solution: Floats) -> Floats:
        return _logistic_loss(*piece, solution)

    runner: Any = tasks.run if len(pieces) > 2 else map

    def objective(solution: Floats) -> tuple[float, Floats]:
        moved = solution[1:] - start[1:]
        total = np.concatenate([[penalty * (moved**2).sum(), 0], 2 * penalty * moved])
        for part in runner(partial(loss, solution=solution), pieces):
            total += part
        return float(total[0]), total[1:]

    bounds = Bounds(np.append(-np.inf, np.zeros(pairs)), np.inf)
    solution: Floats = minimize(
        objective,
        start,
        jac=True,
        method="L-BFGS-B",
        bounds=bounds,
        options={"ftol": 1e-7},
    ).x
    return solution.round(_DIGITS)


def shares(values: Floats, axis: int | tuple[int, ...]) -> Floats:
    """Scale values to add up to 1 along an axis, unless they are all 0."""
    totals: Floats = np.maximum(values.sum(axis, keepdims=True), 1e-300)
    return values / totals


@summing_kernel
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
