"""Procedures through the Python client, beside NetworKit and igraph. All start from a graph in memory."""

import argparse
import random
import tempfile
from pathlib import Path

import igraph
import networkit
import numpy as np

import cliquescope
from benchmarks import wikipedia
from benchmarks.measure import best_of, compare, require_equal, timed
from cliquescope.graph.tasks import thread_count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0)
    network = wikipedia.generate(parser.parse_args().scale, attributes=3)
    networkit.setNumberOfThreads(thread_count())
    random.seed(0)
    kit = networkit.Graph(network.size)
    kit.addEdges(tuple(each.to_numpy().astype(np.uint64) for each in network.edges))
    graph = igraph.Graph(network.size, network.edges.to_numpy())
    with (
        tempfile.TemporaryDirectory() as folder,
        cliquescope.connect(Path(folder) / "wikipedia.db") as db,
    ):
        db.load(network.write_manifest(Path(folder)))

        ours, cores = best_of(5, db.coreness)
        peers = {
            "NetworKit": best_of(3, lambda: networkit.centrality.CoreDecomposition(kit).run())[0],
            "igraph": best_of(3, graph.coreness)[0],
        }
        require_equal(
            "coreness", cores.to_polars().sort("node")["coreness"].to_list(), graph.coreness()
        )
        compare("coreness", ours, min(peers, key=peers.get), min(peers.values()), 2)

        ours, communities = best_of(3, db.leiden)
        theirs, plm = best_of(3, lambda: networkit.community.PLM(kit).run())
        compare("leiden", ours, "NetworKit PLM", theirs, 2)
        theirs, peer = timed(lambda: graph.community_leiden("modularity"))
        compare("leiden", ours, "igraph Leiden", theirs, 2)
        quality = graph.modularity(communities.to_polars().sort("node")["community"].to_list())
        require_equal("modularity", round(communities.stats["modularity"], 9), round(quality, 9))
        print(
            f"modularity: {quality:.4f}; igraph {peer.modularity:.4f}; PLM {graph.modularity(plm.getPartition().getVector()):.4f}"
        )


if __name__ == "__main__":
    main()
