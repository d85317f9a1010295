"""Makes sums of weights exact, so that 0.1 + 0.2 ties with 0.15 + 0.15."""

import numpy as np

from cliquescope.core.arrays import Floats

TOLERANCE = 1e-12


def as_whole_numbers(weights: Floats) -> tuple[Floats, float]:
    """Scale decimals to integers where their sum fits. Also gives the relative tolerance left."""
    for scale in 10.0 ** np.arange(13):
        if weights.sum() * scale >= 2**53:
            break
        samples = weights[:64], weights  # The first few rule most scales out cheaply.
        if all(np.array_equal(np.rint(sample * scale) / scale, sample) for sample in samples):
            return np.rint(weights * scale), 0.0
    return weights, TOLERANCE
