"""NetworkX graphs for testing procedures against oracles."""

import math
import random
from contextlib import contextmanager
from itertools import combinations, compress, product

import networkx as nx
import polars as pl
from hypothesis import strategies as st

from cliquescope.procedures.registry import PROCEDURES
from tests.support import scratch_database


def random_graphs(most_nodes, densities=(0, 0.03, 0.1, 0.3, 0.5, 1), weights=None):
    """With `weights`, each link's `weight` is drawn from one of those lists."""

    def make(nodes, density, seed, choices):
        graph, rng = nx.gnp_random_graph(nodes, density, seed), random.Random(seed)
        nx.set_edge_attributes(graph, {each: rng.choice(choices) for each in graph.edges}, "weight")
        return graph

    seeds, lists = st.integers(0, 10**6), st.sampled_from(weights or [[1]])
    return st.builds(make, st.integers(0, most_nodes), st.sampled_from(densities), seeds, lists)


graphs = random_graphs(60)


def load_graph(db, graph):
    db.load_nodes(pl.DataFrame({"id": list(graph)}, {"id": pl.Int64}), label="Node", key="id")
    if graph.edges:
        schema = {"source": pl.Int64, "target": pl.Int64, "weight": pl.Float64}
        db.load(pl.DataFrame(list(graph.edges(data="weight", default=1)), schema, orient="row"))
    return db


@contextmanager
def loaded(graph):
    with scratch_database() as db:
        yield load_graph(db, graph)


def by_node(result, column):
    return {row["node"].key: row[column] for row in result}


def keys(result):
    return [row["node"].key for row in result]


def cliques(result):
    return [tuple(node.key for node in row["nodes"]) for row in result]


def clusters(result):
    found = {}
    for row in result:
        found.setdefault(row["community"], []).append(row["node"].key)
    return ["".join(map(str, found[each])) for each in sorted(found)]


def moon_moser(groups):
    """The graph with the most maximal cliques for its size."""
    return nx.Graph(
        pair for pair in combinations(range(3 * groups), 2) if pair[0] // 3 != pair[1] // 3
    )


def add_flawed_values(db):
    """Give the karate club's 34 nodes a rule, an extreme and a duplicate."""
    ids = [*range(33), 5]
    frame = pl.DataFrame(
        {
            "id": range(34),
            "joined": [1950 + id for id in ids],
            "left": [1951 + id + id % 3 for id in ids],
            "fee": [20 + id if id != 9 else 90_000 for id in ids],
            "email": [f"m{id * 7919}@club.example" for id in ids],
        }
    )
    db.load_nodes(frame, label="Node", key="id")
    return db


def procedure_calls(seeds=(0, 33)):
    """Every procedure's reading modes, with options that suit the karate club."""
    suitable = {"seeds": list(seeds), "properties": ["id"], "weightProperty": "weight"}
    for declared in PROCEDURES.values():
        taken = {each.camel_name for each in declared.options()}
        for mode in ("stream", "stats"):
            yield (
                f"cliquescope.{declared.name}.{mode}",
                {name: suitable[name] for name in taken & suitable.keys()},
            )


def exact_influence(graph, seeds):
    """Over every set of links that could pass it on."""
    total = 0
    for live in product([False, True], repeat=len(graph.edges)):
        chances = [
            weight if on else 1 - weight
            for on, (*_, weight) in zip(live, graph.edges(data="weight"), strict=True)
        ]
        passing = nx.Graph(compress(graph.edges, live))
        passing.add_nodes_from(seeds)
        total += math.prod(chances) * len(
            set().union(*(nx.node_connected_component(passing, each) for each in seeds))
        )
    return total


def groups(communities):
    """The nodes that share a value, as sorted lists."""
    return sorted(
        sorted(node for node in communities if communities[node] == each)
        for each in set(communities.values())
    )
