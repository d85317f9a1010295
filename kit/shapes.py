"""Networks of several shapes, with the labels and attributes that the benchmark's queries use."""

import random
from collections.abc import Callable

import igraph
import numpy as np
import polars as pl

from kit import plain, wikipedia
from kit.wikipedia import LABELS, Network

LINKS = 4_100_000
"""At scale 1, in all but the dense and the wide shape."""


def _labelled(ends: np.ndarray, labels: int = 4, attributes: int = 3) -> Network:
    rng = np.random.default_rng(0)
    edges = plain.simple(*rng.permutation(ends.max() + 1)[ends.T])
    names = [*LABELS, *(f"Label{each}" for each in range(labels))][:labels]
    ids = np.array_split(np.arange(edges["target"].max() + 1), labels)
    nodes = {
        name: wikipedia.attributes_of(own, rng.integers(12, size=len(own)), attributes, rng)
        for name, own in zip(names, ids, strict=True)
    }
    return Network(nodes, edges)


def _power_law(links: float) -> np.ndarray:
    """Forest fire, which gives heavy tails and many triangles."""
    random.seed(0)
    return np.array(igraph.Graph.Forest_Fire(int(links / 4.3), 0.37, 0.8, 1, True).get_edgelist())


def _roads(links: float) -> np.ndarray:
    """A grid that lacks a fifth of its streets, and has some diagonals."""
    rng, side = np.random.default_rng(0), int((links / 1.7) ** 0.5)
    grid = np.arange(side * side).reshape(side, side)
    kinds = (
        (grid[1:], grid[:-1], 0.8),
        (grid[:, 1:], grid[:, :-1], 0.8),
        (grid[1:, 1:], grid[:-1, :-1], 0.1),
    )
    return np.vstack(
        [
            np.column_stack([a.ravel(), b.ravel()])[rng.random(a.size) < share]
            for a, b, share in kinds
        ]
    )


def _dense(links: float) -> np.ndarray:
    """A tenth of all pairs are linked."""
    return plain.random_edges(int((20 * links) ** 0.5), int(links * 1.05)).to_numpy()


SHAPES: dict[str, Callable[[float], Network]] = {
    "wikipedia": lambda scale: wikipedia.generate(scale, attributes=3),
    "power-law": lambda scale: _labelled(_power_law(LINKS * scale)),
    "road": lambda scale: _labelled(_roads(LINKS * scale)),
    "dense": lambda scale: _labelled(_dense(LINKS * scale / 8)),
    "many-labels": lambda scale: _labelled(_power_law(LINKS * scale), labels=40),
    "wide": lambda scale: _labelled(_power_law(LINKS * scale / 20), attributes=100),
}


def build(shape: str, scale: float) -> Network:
    """Each link gets a `weight`."""
    network = SHAPES[shape](scale)
    weights = np.random.default_rng(0).integers(1, 1000, len(network.edges))
    return Network(network.nodes, network.edges.with_columns(weight=pl.Series(weights)))
