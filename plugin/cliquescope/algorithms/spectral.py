"""Normalised cuts from the leading eigenvectors of D^-½ A D^-½, one component at a time."""

from contextlib import suppress
from typing import Any

import numpy as np

from cliquescope.algorithms.eigenvectors import RESTARTS, TOLERANCES, stoppable
from cliquescope.algorithms.forests import components
from cliquescope.algorithms.partitions import groups
from cliquescope.core.arrays import Floats, Int32s, Int64s
from cliquescope.core.graph.adjacency import Csr
from cliquescope.core.runtime.limits import check_time, require_memory
from cliquescope.core.runtime.progress import progress, warn_if_long

MOST_FOUND = 30
"""How many splits the eigengap may ask for."""
_DENSE_NODES = 300
_FACTORED_BANDWIDTH = 1500
_LLOYD_STEPS = 30


def spectral_clusters(graph: Csr, weights: Floats, count: int | None, seed: int) -> Int32s:
    """Make exactly `count` clusters, unless there are more components. None goes by the eigengap.

    Weights must be above 0.
    """
    clusters = components(graph)
    parts = groups(clusters)
    splits = MOST_FOUND + 1 if count is None else count - len(parts)
    pieces = list(graph.split([part for part in parts if len(part) > 1]))
    if splits <= 0 or not pieces:
        return clusters
    largest = max(len(members) for members, _, _ in pieces)
    require_memory(40 * largest * min(splits, largest), "ask for fewer clusters")
    warn_if_long(
        "spectralClusters", 2e-8 * largest * splits**2 + 4e-7 * len(weights) * splits, "leiden."
    )
    spectra: list[tuple[Floats, Floats]] = []
    with progress("Eigenvectors", len(pieces)) as report:
        for _, piece, entries in pieces:
            report(len(spectra))
            spectra.append(
                _spectrum(piece, weights[entries], min(splits + 1, piece.row_count), seed)
            )
    values = np.concatenate([eigenvalues[1:] for eigenvalues, _ in spectra]).round(9)
    owners = np.repeat(np.arange(len(pieces)), [len(eigenvalues) - 1 for eigenvalues, _ in spectra])
    order = np.argsort(-values, kind="stable")[:splits]
    if count is None:
        order = order[: _at_largest_gap(values[order], len(pieces) > 1)]
    for owner, extra in zip(*np.unique(owners[order], return_counts=True), strict=True):
        members, _, _ = pieces[owner]
        _, vectors = spectra[owner]
        found = _assign(vectors[:, : extra + 1])
        _, firsts = np.unique(found, return_index=True)
        clusters[members] = members[firsts][found]
    return clusters


def _at_largest_gap(values: Floats, in_pieces: bool) -> int:
    """How many of the falling eigenvalues to split by. One of 0 or less marks no community."""
    gaps = -np.diff(np.concatenate([[1], values]))
    gaps[1:][values[:-1] <= 0] = 0
    gaps[0] *= in_pieces
    return int(gaps.argmax())


def _spectrum(graph: Csr, weights: Floats, count: int, seed: int) -> tuple[Floats, Floats]:
    """The largest eigenvalues, falling, and their vectors."""
    check_time()
    rows, nodes = graph.rows, graph.row_count
    scales = np.bincount(rows, weights) ** -0.5
    entries = weights * scales[rows] * scales[graph.neighbors]
    if nodes <= max(_DENSE_NODES, 4 * count):
        dense = np.zeros((nodes, nodes))
        dense[rows, graph.neighbors] = entries
        values, vectors = np.linalg.eigh(dense)
    else:
        values, vectors = _sparse_spectrum(
            graph.matrix(entries), count, np.random.default_rng(seed)
        )
    order = np.argsort(-values, kind="stable")[:count]
    return values[order], vectors[:, order]


def _sparse_spectrum(matrix: Any, count: int, random: np.random.Generator) -> tuple[Floats, Floats]:
    from scipy.sparse import eye_array
    from scipy.sparse.linalg import ArpackNoConvergence, eigsh, splu

    nodes = matrix.shape[0]

    def largest(apply: Any, wanted: int, tolerance: float, restarts: int | None = None) -> Any:
        start, basis = random.standard_normal(nodes), min(nodes, max(20, 2 * wanted + 10))
        return eigsh(
            stoppable(apply, nodes),
            wanted,
            which="LA",
            v0=start,
            ncv=basis,
            tol=tolerance,
            maxiter=restarts,
        )

    operator: Any = lambda vector: matrix @ vector + vector  # noqa: E731
    for tolerance in TOLERANCES[1:]:
        with suppress(ArpackNoConvergence):
            values, vectors = largest(
                operator, count, tolerance, RESTARTS if tolerance < TOLERANCES[-1] else None
            )
            break
        if tolerance == TOLERANCES[1] and _bandwidth(matrix) <= _FACTORED_BANDWIDTH:
            # A long, thin graph has close eigenvalues, but also sparse factors.
            shifted = ((1 + 1e-8) * eye_array(nodes) - matrix).tocsc()
            operator = splu(shifted, "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True}).solve
    while True:  # Lanczos can miss the copies of a repeated eigenvalue.

        def rest(vector: Floats, known: Floats = vectors) -> Any:
            image = operator(vector - known @ (known.T @ vector))
            return image - known @ (known.T @ image)

        if largest(rest, 1, 1e-2)[0][0] <= values.min() * (1 + tolerance):
            return np.einsum("ij,ij->j", vectors, matrix @ vectors), vectors
        value, vector = largest(rest, 1, tolerance)
        vectors[:, values.argmin()], values[values.argmin()] = vector[:, 0], value[0]


def _bandwidth(matrix: Any) -> int:
    """Measure the matrix's bandwidth in reverse Cuthill-McKee order.

    It bounds the size of the graph's separators, and so the cost of factoring.
    """
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    places, entries = np.argsort(reverse_cuthill_mckee(matrix, symmetric_mode=True)), matrix.tocoo()
    return int((places[entries.row] - places[entries.col]).max())


def _assign(vectors: Floats) -> Int64s:
    """Give each row of the eigenvectors a cluster.

    Start from a pivoted QR (Damle, Minden and Ying, 2019), and refine by spherical k-means.
    """
    from scipy.linalg import qr

    count = vectors.shape[1]
    pivots = qr(vectors.T, mode="r", pivoting=True)[1][:count]
    left, _, right = np.linalg.svd(vectors[pivots].T)
    points = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-300)
    found: Int64s = (points @ (left @ right)).round(9).argmax(axis=1)
    found[pivots] = np.arange(count)
    for _ in range(_LLOYD_STEPS):
        check_time()
        centres = np.array([np.bincount(found, column, count) for column in points.T])
        centres = centres / np.maximum(np.linalg.norm(centres, axis=0), 1e-300)
        better = (points @ centres).round(9).argmax(axis=1)
        if np.array_equal(better, found) or not np.bincount(better, minlength=count).all():
            break
        found = better
    return found
