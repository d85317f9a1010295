"""The leading eigenvector of a graph, and what CoreScope derives from it."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from cliquescope.core.arrays import Floats
from cliquescope.core.graph.adjacency import Csr
from cliquescope.core.runtime.limits import check_time

TOLERANCES = 1e-12, 1e-6, 1e-4, 1e-2
"""Tried in turn. Where eigenvalues lie too close to tell apart, any mix of their vectors serves."""
RESTARTS = 150
_POWER_WORK = 20_000_000
_DIGITS = 10


def stoppable(multiply: Callable[[Floats], Any], size: int) -> Any:
    """Wrap a product as an operator for scipy's solvers, which then respect the timeout."""
    from scipy.sparse.linalg import LinearOperator

    def checked(vector: Floats) -> Any:
        check_time()
        return multiply(vector)

    return LinearOperator((size, size), matvec=checked, dtype=np.float64)  # type: ignore[call-overload,unused-ignore]


def leading_eigenvector(graph: Csr, tolerance: float = 1e-12) -> tuple[float, Floats]:
    """The largest eigenvalue, and its vector with a largest entry of 1.

    Power iteration from all ones comes first: it shares the weight between components that tie,
    which Lanczos leaves to chance. It runs on A + I, since A oscillates on a bipartite graph.
    """
    vector = np.ones(graph.row_count)
    if not len(graph.neighbors):
        return 0.0, vector
    matrix = graph.matrix()
    for _ in range(min(2000, 2 + _POWER_WORK // len(graph.neighbors))):
        previous, vector = vector, matrix @ vector + vector
        vector /= vector.max()
        if np.abs(vector - previous).max() < tolerance:
            break
    else:
        from scipy.sparse.linalg import ArpackNoConvergence, eigsh

        operator = stoppable(matrix.dot, len(vector))
        for attempt in (allowed for allowed in TOLERANCES if allowed >= tolerance):
            with suppress(ArpackNoConvergence):
                restarts = RESTARTS if attempt < TOLERANCES[-1] else None
                found = eigsh(operator, 1, which="LA", v0=vector, tol=attempt, maxiter=restarts)[1]
                break

        vector = np.abs(found[:, 0]) / np.abs(found).max()
    return float(vector @ (matrix @ vector) / (vector @ vector)), vector.round(_DIGITS)


def epidemic_threshold(graph: Csr) -> float:
    """The chance per link above which an outbreak can reach a share of the whole graph."""
    return float(f"{1 / max(1.0, leading_eigenvector(graph, 1e-4)[0]):.4g}")


def core_periphery_score(graph: Csr) -> float | None:
    """Pearson's correlation between the entries of A and of x xᵀ. None for a regular graph."""
    if not graph.row_count or np.ptp(graph.degrees) == 0:
        return None
    value, vector = leading_eigenvector(graph)
    cells, squares = graph.row_count**2, float(vector @ vector)
    links, products = len(graph.neighbors) / cells, float(vector.sum()) ** 2 / cells
    variances = (links - links**2) * (squares**2 / cells - products**2)
    # The last digits depend on the BLAS at hand.
    return round((value * squares / cells - links * products) / math.sqrt(variances), _DIGITS)
