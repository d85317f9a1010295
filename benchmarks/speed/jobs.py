"""Every query shape and procedure, with the peers that can do the same."""

import random
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Any

import igraph
import ladybug
import networkit
import networkx as nx
import numpy as np

from cliquescope.core.runtime.tasks import thread_count
from kit.wikipedia import Network

# With distinct labels no relationship can repeat, which Ladybug would allow and Neo4j would not.
_TRIANGLE = "(a:Person)-[:LINK]->(b:Place)-[:LINK]->(c:Film), (a)-[:LINK]->(c)"
QUERIES = {
    "3-cliques": f"MATCH {_TRIANGLE} WHERE a.number0 > $low RETURN count(*)",
    "4-cliques": f"MATCH {_TRIANGLE}, (a)-[:LINK]->(d:Company), (b)-[:LINK]->(d), (c)-[:LINK]->(d) WHERE a.number0 > $low RETURN count(*)",
    "two hops, counted": "MATCH (a:Person)-[:LINK]->(b:Place)-[:LINK]->(c:Film) WHERE a.number0 > $low RETURN count(*)",
    "two hops, ends compared": "MATCH (a:Person)-[:LINK]->(b:Place)-[:LINK]->(c:Film) WHERE a.number0 > $low AND a.count2 < c.count2 RETURN count(*)",
    "grouped by a category": "MATCH (a:Person)-[:LINK]->(b:Place) WHERE a.number0 > $low AND b.category1 IS NOT NULL RETURN b.category1 AS k, count(*), max(a.count2) ORDER BY k",
    "grouped by node, top 10": "MATCH (a:Person)-[:LINK]->(b:Place) WHERE a.number0 > $low RETURN b.id AS k, count(*) AS n ORDER BY n DESC, k LIMIT 10",
}


CLIQUES = {
    "typed 3-cliques": (
        "MATCH CLIQUE (a:Person), (:Place), (:Film) WHERE a.number0 > $low RETURN count(*)",
        QUERIES["3-cliques"],
    ),
    "typed 4-cliques": (
        "MATCH CLIQUE (a:Person), (:Place), (:Film), (:Company) WHERE a.number0 > $low RETURN count(*)",
        QUERIES["4-cliques"],
    ),
    "top 10 outliers": (
        "MATCH CLIQUE c = (a:Person), (b:Place), (:Film) WHERE a.number0 > $low RETURN a.id, b.id, outlierness(c) AS s, size(reasons(c, 3)) ORDER BY s DESC LIMIT 10",
        None,
    ),
}
"""Each with the plain Cypher that says the same."""
QUERIES |= {
    "one node's neighbors": "MATCH (a:Person {id: toInteger($low)})-[:LINK]->(b:Place) RETURN b.id ORDER BY b.id",
    "no such link": "MATCH (a:Person) WHERE a.number0 > $low AND NOT EXISTS { MATCH (a)-[:LINK]->(:Film) } RETURN count(*)",
    "sorted nodes": "MATCH (a:Person) WHERE a.number0 > $low RETURN a.id ORDER BY a.number0, a.id LIMIT 100",
}
PATIENCE = 5
"""The seconds that a peer gets for a query."""


class Peers:
    """The network in each library, built when first needed and never timed."""

    def __init__(self, network: Network, folder: Path) -> None:
        self.network, self.folder, self.ends = (
            network,
            folder,
            network.edges.select("source", "target"),
        )
        networkit.setNumberOfThreads(thread_count())

    @cached_property
    def igraph(self) -> igraph.Graph:
        return igraph.Graph(
            self.network.size,
            self.ends.to_numpy(),
            edge_attrs={"w": self.network.edges["weight"].to_list()},
        )

    @cached_property
    def kit(self) -> networkit.Graph:
        graph = networkit.Graph(self.network.size)
        graph.addEdges(tuple(each.to_numpy().astype(np.uint64) for each in self.ends))
        return graph

    @cached_property
    def networkx(self) -> nx.Graph:
        return nx.Graph(self.ends.iter_rows())

    @cached_property
    def ladybug(self) -> ladybug.Connection:
        """It holds the four labels that the queries name."""
        connection = ladybug.Connection(
            ladybug.Database(str(self.folder / "ladybug")), num_threads=thread_count()
        )
        labels, file = list(self.network.nodes)[:4], self.folder / "peer.parquet"
        for label in labels:
            connection.execute(
                f"CREATE NODE TABLE {label}(id INT64 PRIMARY KEY, number0 DOUBLE, category1 STRING, count2 INT64)"
            )
            self.network.nodes[label][:, :4].write_parquet(file)
            connection.execute(f"COPY {label} FROM '{file}'")
        pairs = list(combinations(labels, 2))
        connection.execute(
            f"CREATE REL TABLE LINK({', '.join(f'FROM {a} TO {b}' for a, b in pairs)})"
        )
        for first, second in pairs:
            self.network.between(first, second)[:, :2].write_parquet(file)
            connection.execute(f"COPY LINK FROM '{file}' (from='{first}', to='{second}')")
        connection.set_query_timeout(1000 * PATIENCE)
        return connection

    def query(self, text: str, low: float) -> list[list[Any]]:
        return self.ladybug.execute(
            text.replace("toInteger($low)", "CAST($low AS INT64)"), {"low": low}
        ).get_all()


def _triangles(shares: Any, degrees: Any) -> dict[str, int]:
    return {
        "triangleCount": round(np.dot(shares, np.multiply(degrees, np.subtract(degrees, 1))) / 6)
    }


def _deepest_truss(graph: nx.Graph) -> dict[str, int]:
    level = 2
    while graph := nx.k_truss(graph, level + 1):
        level += 1
    return {"maxTrussness": level}


@dataclass(frozen=True)
class Peer:
    library: str
    """The attribute of `Peers` that it runs on."""
    run: Callable[[Any], Any]
    stats: Callable[[Any, Any], dict[str, Any]] = lambda *_: {}
    """From its outcome and its graph, the statistics that ours must have too."""
    most_links: float = np.inf


@dataclass(frozen=True)
class Call:
    options: dict[str, Any] = field(default_factory=dict)
    peers: dict[str, Peer] = field(default_factory=dict)
    target: float = 2
    most_links: float = 6e6
    """Past this it would take too long."""


_SAMPLES = 32
_WEIGHTED = {"weightProperty": "weight"}
CALLS = {
    "coreness": Call(
        peers={
            "NetworKit": Peer(
                "kit",
                lambda g: networkit.centrality.CoreDecomposition(g).run(),
                lambda found, _: {"degeneracy": found.maxCoreNumber()},
            ),
            "igraph": Peer(
                "igraph", igraph.Graph.coreness, lambda found, _: {"degeneracy": max(found)}, 6e6
            ),
        },
        most_links=np.inf,
    ),
    "triangles": Call(
        peers={
            "NetworKit": Peer(
                "kit",
                lambda g: networkit.centrality.LocalClusteringCoefficient(g, turbo=True).run(),
                lambda found, g: _triangles(found.scores(), list(map(g.degree, g.iterNodes()))),
            ),
            "igraph": Peer(
                "igraph",
                lambda g: g.transitivity_local_undirected(mode="zero"),
                lambda found, g: _triangles(found, g.degree()),
                6e6,
            ),
        },
        target=3,
        most_links=np.inf,
    ),
    "leiden": Call(
        peers={
            "NetworKit PLM": Peer("kit", lambda g: networkit.community.PLM(g).run()),
            "igraph": Peer("igraph", lambda g: g.community_leiden("modularity"), most_links=1e6),
        },
        most_links=np.inf,
    ),
    "maximalCliques": Call(
        peers={
            "NetworKit": Peer(
                "kit",
                lambda g: networkit.clique.MaximalCliques(g).run(),
                lambda found, _: {"cliqueCount": len(found.getCliques())},
            ),
            "igraph": Peer(
                "igraph",
                igraph.Graph.maximal_cliques,
                lambda found, _: {"cliqueCount": len(found)},
                1e5,
            ),
        }
    ),
    "trussness": Call(
        peers={"NetworkX": Peer("networkx", _deepest_truss, lambda found, _: found, 1e5)}, target=50
    ),
    "betweenness": Call(
        {"samplingSize": _SAMPLES},
        {
            "NetworKit": Peer(
                "kit",
                lambda g: networkit.centrality.EstimateBetweenness(
                    g, _SAMPLES, parallel=True
                ).run(),
            ),
            "igraph": Peer(
                "igraph",
                lambda g: g.betweenness(sources=random.sample(range(g.vcount()), _SAMPLES)),
                most_links=1e6,
            ),
        },
    ),
    "edgeBetweenness": Call(
        {"samplingSize": _SAMPLES},
        {
            "igraph": Peer(
                "igraph",
                lambda g: g.edge_betweenness(sources=random.sample(range(g.vcount()), _SAMPLES)),
            )
        },
        target=5,
    ),
    "spanningTreeClusters": Call(
        {"k": 10, "lengthProperty": "weight"},
        {"igraph": Peer("igraph", lambda g: g.spanning_tree("w", return_tree=False))},
    ),
    "minimumCut": Call(
        _WEIGHTED,
        {
            "igraph": Peer(
                "igraph",
                lambda g: g.mincut_value(capacity="w"),
                lambda found, _: {"cutWeight": found},
                1e4,
            )
        },
    ),
    "girvanNewman": Call({"k": 5}, most_links=1e4),
    "vertexBetweennessClusters": Call(most_links=1e4),
    "spectralClusters": Call({"k": 8}, most_links=6e5),
    "highlyConnectedClusters": Call(most_links=1e5),
    "sharedNeighborClusters": Call(),
    "clusterGraphs": Call({"k": 2, "graphProperty": "category1"}),
    "compareCommunities": Call({"properties": ["category1", "count2"]}),
    "coreAnomalies": Call(most_links=np.inf),
    "suspiciousSubgraph": Call(),
    "corePatterns": Call(),
    "estimateDegeneracy": Call(),
    "spreaders": Call(),
    "simulateSpread": Call({"seeds": ["Person:0", "Person:1"]}),
    "maximizeInfluence": Call({"k": 50}),
    "diverseCliques": Call(_WEIGHTED),
    "suspectValues": Call({"nodeLabels": ["Person"]}),
    "rules": Call({"nodeLabels": ["Person"]}),
    "suspectDuplicates": Call({"nodeLabels": ["Person"]}),
    "suspectNodes": Call({"nodeLabels": ["Person"]}),
    "suspectLinks": Call({"nodeLabels": ["Person", "Place"]}),
}
