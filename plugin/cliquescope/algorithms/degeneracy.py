"""Core-D: degeneracy from the counts of nodes, links and triangles, sampled in one pass.

A link is kept if the hash of its ends is low enough, so repeats and reversals change nothing.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from cliquescope.algorithms.triangle_counts import triangles_per_node
from cliquescope.core.arrays import Hashes, mix
from cliquescope.core.graph.adjacency import Csr
from cliquescope.core.values.columns import locate

MODELS = {
    "basic": (0.0, -0.34693, 0.61782, -0.032516),
    "triangle": (0.31542, 0.0, 0.0, -0.1994),
    "overall": (0.59436, 0.18139, -0.4948, 0.030208),
}
"""The authors' fits of log10 degeneracy to log10 of triangles, nodes and links, and a constant."""


class Counts(NamedTuple):
    """The counts from which a model estimates a graph's degeneracy."""

    triangles: float
    nodes: float
    links: float

    def degeneracy(self, model: str) -> float:
        *powers, constant = MODELS[model]
        estimate = 10**constant * np.prod(np.maximum(self, 1.0) ** np.array(powers))
        return float(estimate) if self.links else 0.0


class _Lowest:
    """The distinct rows with the lowest hashes: a uniform sample whose rate is known."""

    def __init__(self, budget: int, rate: float) -> None:
        self._budget = budget
        self._ceiling = min(int(rate * 2**64), 2**64 - 1)
        self._parts: list[pl.DataFrame] = []

    @property
    def rate(self) -> float:
        return self._ceiling / 2**64

    def add(self, hashes: Hashes, **columns: Hashes) -> None:
        kept = np.flatnonzero(hashes < self._ceiling)
        rows = {name: column[kept] for name, column in {"hash": hashes, **columns}.items()}
        self._parts.append(pl.DataFrame(rows))
        if sum(map(len, self._parts)) > 2 * self._budget:
            self.rows()

    def merge(self, other: _Lowest) -> None:
        rows = other.rows()
        self._ceiling = min(self._ceiling, other._ceiling)
        self._parts = [part.filter(pl.col("hash") < self._ceiling) for part in (*self._parts, rows)]
        self.rows()

    def rows(self) -> pl.DataFrame:
        rows = pl.concat(self._parts).unique("hash")
        if len(rows) > self._budget:
            self._ceiling = int(np.partition(rows["hash"].to_numpy(), self._budget)[self._budget])
            rows = rows.filter(pl.col("hash") < self._ceiling)
        self._parts = [rows]
        return rows


class Sample:
    """A uniform sample of the nodes and one of the links, each of at most `budget` rows."""

    def __init__(self, budget: int, rate: float, seed: int) -> None:
        self._nodes, self._links = _Lowest(budget, 1.0), _Lowest(budget, rate)
        self._salt = mix(np.array([seed + 1], np.uint64))

    def add_nodes(self, nodes: Hashes) -> None:
        self._nodes.add(mix(nodes ^ self._salt))

    def add_links(self, first: Hashes, second: Hashes) -> None:
        low, high = np.minimum(first, second), np.maximum(first, second)
        hashes = mix(mix(low ^ self._salt) + high)
        hashes[low == high] = 2**64 - 1  # No sample takes a loop.
        self._links.add(hashes, low=low, high=high)

    def merge(self, other: Sample) -> Sample:
        self._nodes.merge(other._nodes)
        self._links.merge(other._links)
        return self

    def counts(self) -> tuple[Counts, float]:
        """Estimate the whole graph's counts. Also gives the share of links that they rest on."""
        links, nodes = self._links.rows(), len(self._nodes.rows())
        ends = pl.concat([links["low"], links["high"]])
        distinct = ends.unique()
        first, second = np.split(locate(ends, distinct), 2)
        found = int(triangles_per_node(Csr.undirected(first, second, len(distinct))).sum()) // 3
        rate = self._links.rate
        return Counts(found / rate**3, nodes / self._nodes.rate, len(links) / rate), rate
