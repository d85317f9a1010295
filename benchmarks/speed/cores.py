"""Trussness beside NetworkX, and diverse cliques beside the triangle count, at Wikipedia size."""

from functools import partial

import networkx as nx
import numpy as np
import polars as pl

from benchmarks.measure import best_of, compare, require_equal, timed
from kit import plain, wikipedia


def networkx_trusses(edges: pl.DataFrame, patience: float) -> tuple[float, int, nx.Graph]:
    """Each truss from the one before, until the last or until `patience` seconds have passed."""
    truss, level, total = nx.Graph(edges.iter_rows()), 2, 0.0
    while total < patience:
        seconds, deeper = timed(partial(nx.k_truss, truss, level + 1))
        total += seconds
        if not deeper:
            break
        truss, level = deeper, level + 1
    return total, level, truss


def main() -> None:
    edges = wikipedia.generate(attributes=3).edges
    with plain.database(
        edges.with_columns(weight=np.random.default_rng(0).random(len(edges)))
    ) as db:
        ours, depths = best_of(3, lambda: db.trussness().to_polars())
        theirs, level, truss = networkx_trusses(edges, patience=100 * ours)
        require_equal(
            "trussness",
            depths.filter(pl.col("trussness") >= level)["node"].to_list(),
            sorted(truss),
        )
        compare(
            "trussness", ours, f"NetworkX, to {level} of {depths['trussness'].max()}", theirs, 50
        )
        counting = best_of(5, lambda: db.triangles().to_polars())[0]
        for method in ("budic", "dicliq"):
            seconds = best_of(
                3, partial(db.diverse_cliques, weight_property="weight", method=method)
            )[0]
            print(f"{method} takes {seconds:.3f} s, {seconds / counting:.1f} times the triangles")


if __name__ == "__main__":
    main()
