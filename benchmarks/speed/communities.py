"""The clusterings' speed beside the libraries, and the largest networks that they take."""

import argparse
import warnings
from functools import partial

import igraph
import numpy as np
import polars as pl
from sklearn.cluster import spectral_clustering

import cliquescope
from benchmarks.measure import best_of, compare, print_row, require_equal, timed
from benchmarks.quality.communities import METHODS, call
from kit import plain, wikipedia


def planted(
    nodes: int, communities: int, links: int, inside: float = 0.75
) -> tuple[pl.DataFrame, np.ndarray]:
    random = np.random.default_rng(0)
    first = np.concatenate([np.arange(nodes), random.integers(nodes, size=links - nodes)])
    beside = first % communities + communities * random.integers(nodes // communities, size=links)
    return plain.simple(
        first, np.where(random.random(links) < inside, beside, random.integers(nodes, size=links))
    ), np.arange(nodes) % communities


def limits() -> None:
    """The largest network, at 6 links per node and in steps of 3, that takes under 20 seconds."""
    print_row("Method", "Nodes", "Seconds")
    reached, going = {}, [each for each in METHODS if "adopting" not in each]
    for nodes in (300, 1000, 3000, 10_000, 30_000, 100_000, 300_000, 1_000_000):
        with plain.database(planted(nodes, 10, 6 * nodes)[0]) as db:
            db.coreness()
            for method in list(going):
                try:
                    reached[method] = nodes, timed(partial(call, db, method, 10, timeout=20))[0]
                except cliquescope.CliquescopeError:
                    going.remove(method)
    for method, (nodes, seconds) in reached.items():
        print_row(method, f"{nodes:,}", seconds)


def recursive_cuts(graph: igraph.Graph) -> list[list[int]]:
    graph.vs["id"] = range(graph.vcount())
    waiting, found = [graph], []
    while waiting:
        if (part := waiting.pop()).vcount() > 2:
            if (cut := part.mincut()).value > part.vcount() / 2:
                found.append(part.vs["id"])
            else:
                waiting += map(part.induced_subgraph, cut.partition)
    return found


def peers() -> None:
    edges = plain.random_edges(10_000, 100_000)
    with plain.database(edges) as db:
        ours, found = best_of(2, lambda: db.edge_betweenness().to_polars())
    theirs, expected = timed(plain.as_igraph(edges.sort("source", "target")).edge_betweenness)
    require_equal("edge betweenness", np.allclose(found["score"], expected), True)
    compare("edgeBetweenness, 100,000 links", ours, "igraph", theirs, 5)

    edges = plain.random_edges(500, 3000)
    with plain.database(edges) as db:
        ours, found = best_of(2, lambda: db.girvan_newman(hierarchy=True))
    theirs, tree = timed(plain.as_igraph(edges.sort("source", "target")).community_edge_betweenness)
    compare("girvanNewman, 3,000 links", ours, "igraph", theirs, 10)
    print(
        f"modularity: {found.stats['modularity']:.4f}; igraph {tree.as_clustering().modularity:.4f}"
    )

    for nodes, count in ((5000, 10), (100_000, 20)):
        edges, truth = planted(nodes, count, 8 * nodes)
        matrix = plain.as_igraph(edges).get_adjacency_sparse().astype(float)
        with plain.database(edges) as db:
            ours, found = best_of(3, partial(db.spectral_clusters, k=count))
        nmi = partial(igraph.compare_communities, truth.tolist(), method="nmi")
        # Its default solver factorises the matrix, which is out of reach on the larger network.
        for solver, assign in [
            ("lobpcg", "kmeans"),
            ("lobpcg", "cluster_qr"),
            ("arpack", "kmeans"),
        ][: 3 if nodes < 10_000 else 2]:
            with warnings.catch_warnings(action="ignore"):
                theirs, labels = timed(
                    partial(
                        spectral_clustering,
                        matrix,
                        n_clusters=count,
                        eigen_solver=solver,
                        assign_labels=assign,
                        random_state=0,
                    )
                )
            compare(f"spectralClusters, {nodes:,} nodes", ours, f"{solver}, {assign}", theirs, 2)
            print(
                f"NMI: {nmi(found.to_polars()['community'].to_list()):.4f}; scikit-learn {nmi(labels.tolist()):.4f}"
            )

    for name, edges in (
        ("planted", planted(1000, 50, 14_000, 0.97)[0]),
        ("Collins", plain.shared_edges(plain.YEAST[0])),
    ):
        with plain.database(edges) as db:
            ours, found = best_of(2, db.highly_connected_clusters)
        theirs, expected = timed(partial(recursive_cuts, plain.as_igraph(edges)))
        compare(f"highlyConnectedClusters, {name}", ours, "igraph's cuts", theirs, 10)
        print(
            f"clusters: {found.stats['communityCount'] - found.stats['singletonCount']}; igraph {len(expected)}"
        )


def large() -> None:
    edges = wikipedia.generate(attributes=3).edges
    with plain.database(
        edges.with_columns(weight=np.random.default_rng(0).random(len(edges)))
    ) as db:
        for name, job in {
            "spanningTreeClusters, weighted": partial(
                db.spanning_tree_clusters, k=100, weight_property="weight"
            ),
            "spanningTreeClusters": partial(db.spanning_tree_clusters, k=100),
            "sharedNeighborClusters": db.shared_neighbor_clusters,
            "maximizeInfluence, 50 seeds": partial(db.maximize_influence, k=50),
            "maximizeInfluence, 50 seeds, chance 0.01": partial(
                db.maximize_influence, k=50, probability=0.01
            ),
            "maximizeInfluence, 50 seeds, chance 0.1": partial(
                db.maximize_influence, k=50, probability=0.1
            ),
        }.items():
            seconds, result = best_of(2, job)
            print_row(name, seconds, result.stats)


if __name__ == "__main__":
    parts = {each.__name__: each for each in (peers, large, limits)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    for part in parser.parse_args().parts:
        parts[part]()
