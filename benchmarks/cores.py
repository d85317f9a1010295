"""Triangles, trusses and cliques through the Python client, beside the libraries.

All start from a graph in memory, and the peers get every thread that they can use.
"""

import argparse
from functools import partial

import networkit
import networkx as nx
import numpy as np
import polars as pl

from benchmarks import plain, wikipedia
from benchmarks.measure import best_of, compare, require_equal, timed
from cliquescope.graph.tasks import thread_count

GRAPHS = {
    "Wikipedia-size": lambda: wikipedia.generate(attributes=3).edges,
    "Kronecker": lambda: plain.kronecker_edges(19, 2),
    "Enron": lambda: plain.shared_edges(plain.LARGE[0]),
    "GitHub": lambda: plain.shared_edges(plain.LARGE[3]),
}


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


def against_libraries(name: str, edges: pl.DataFrame) -> None:
    graph = plain.as_igraph(edges)
    kit = networkit.Graph(graph.vcount())
    kit.addEdges(tuple(each.to_numpy().astype(np.uint64) for each in edges))
    weights = np.random.default_rng(0).random(len(edges))
    with plain.database(edges.with_columns(weight=weights)) as db:
        counting, found = best_of(5, lambda: db.triangles().to_polars())
        peers = {
            "NetworKit": best_of(
                3, lambda: networkit.centrality.LocalClusteringCoefficient(kit, turbo=True).run()
            )[0]
        }
        peers["igraph"], shares = best_of(
            3, lambda: graph.transitivity_local_undirected(mode="zero")
        )
        degrees = np.array(graph.degree())
        expected = np.rint(np.array(shares) * degrees * (degrees - 1) / 2)
        require_equal("triangles", found["triangles"].to_list(), expected[degrees > 0].tolist())
        compare(f"{name}: triangles", counting, min(peers, key=peers.get), min(peers.values()), 3)

        ours, listed = best_of(3, lambda: db.maximal_cliques().to_polars())
        peers = {"NetworKit": timed(lambda: networkit.clique.MaximalCliques(kit).run())[0]}
        peers["igraph"], count = timed(lambda: len(graph.maximal_cliques(min=2)))
        require_equal("maximal cliques", len(listed), count)
        compare(
            f"{name}: {count:,} maximal cliques",
            ours,
            min(peers, key=peers.get),
            min(peers.values()),
            2,
        )

        ours, depths = best_of(3, lambda: db.trussness().to_polars())
        theirs, level, truss = networkx_trusses(edges, patience=100 * ours)
        require_equal(
            "trussness",
            depths.filter(pl.col("trussness") >= level)["node"].to_list(),
            sorted(truss),
        )
        compare(
            f"{name}: trussness",
            ours,
            f"NetworkX, to {level} of {depths['trussness'].max()}",
            theirs,
            50,
        )

        for method in ("budic", "dicliq"):
            seconds = best_of(
                3, lambda method=method: db.diverse_cliques(weight_property="weight", method=method)
            )[0]
            print(
                f"{name}: {method} takes {seconds:.3f} s, {seconds / counting:.1f} times the triangles",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", nargs="*", default=list(GRAPHS))
    networkit.setNumberOfThreads(thread_count())
    for name in parser.parse_args().graphs:
        edges = GRAPHS[name]()
        print(f"{name}: {len(edges):,} links")
        against_libraries(name, edges)


if __name__ == "__main__":
    main()
