"""Cuts, spectral, tree and neighbor clusterings, their comparison, and influence."""

from itertools import combinations

import igraph
import networkx as nx
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cliquescope import QueryError
from cliquescope.algorithms import graph_shapes, spectral
from tests.graphs import (
    by_node,
    cliques,
    clusters,
    exact_influence,
    graphs,
    groups,
    keys,
    load_graph,
    loaded,
    procedure_calls,
    random_graphs,
)
from tests.support import edge_frame, rows

WEIGHTS = [[1], [0, 1, 2, 5], [0.1, 0.2, 0.3, 2.6], [1 / 3, 2**0.5, 0.01]]
weighted = random_graphs(25, (0.1, 0.2, 0.4, 1), WEIGHTS)
some = settings(max_examples=40)


def found_groups(result):
    return groups(by_node(result, "community"))


def complete(*names):
    return "; ".join(" ".join(pair) for each in names for pair in combinations(each, 2))


@pytest.mark.parametrize(
    "graph",
    [
        nx.empty_graph(0),
        nx.empty_graph(1),
        nx.empty_graph(3),
        nx.path_graph(2),
        nx.Graph([(0, 1), (2, 3)]),
    ],
    ids=str,
)
def test_every_procedure_answers_on_the_smallest_graphs(db, graph):
    load_graph(db, graph)
    for name, options in procedure_calls(seeds=list(graph)[:1]):
        for row in db.query(f"CALL {name}($options)", {"options": options}):
            assert all(each == each for each in row.values()), name
            assert row.get("nodeCount", len(graph)) == len(graph)
            assert row.get("communityCount", len(graph)) in range(
                min(1, len(graph)), len(graph) + 1
            )


@given(weighted)
def test_cuts_weigh_what_igraphs_do(graph):
    if len(graph) < 2:
        return
    peer, weights = (
        igraph.Graph(len(graph), list(graph.edges)),
        [weight for *_, weight in graph.edges(data="weight")],
    )
    with loaded(graph) as db:
        whole, between = (
            db.minimum_cut(weight_property="weight"),
            db.minimum_cut(weight_property="weight", source=0, target=1),
        )
    for result, expected in (
        (whole, peer.mincut_value(capacity=weights)),
        (between, peer.mincut_value(0, 1, weights)),
    ):
        one, other = found_groups(result)
        assert (
            nx.cut_size(graph, one, other, "weight")
            == pytest.approx(result.stats["cutWeight"])
            == expected
        )
    assert 1 in other


@some
@given(st.integers(0, 10**6), st.integers(1, 6))
def test_a_cut_between_dense_halves(seed, crossing):
    graph = nx.disjoint_union(
        nx.random_regular_graph(5, 30, seed), nx.random_regular_graph(6, 20, seed)
    )
    graph.add_edges_from((node, 30 + node) for node in range(crossing))
    with loaded(graph) as db:
        assert db.minimum_cut().stats["cutWeight"] == nx.edge_connectivity(graph)


def test_rounding_does_not_move_a_cuts_sides(db):
    db.load(edge_frame("a c 2.6; a d 0.2; b d 2.3; b e 2.1; c d 0.4; c e 0.9"))
    for ends in ({}, {"source": "a", "target": "e"}):
        result = db.minimum_cut(weight_property="weight", **ends)
        assert (clusters(result), result.stats["cutWeight"]) == (["bde", "ac"], 1.5)
    for ends, message in (
        ({"source": "a"}, "both `source` and `target`"),
        ({"source": "a", "target": "a"}, "same node"),
    ):
        with pytest.raises(QueryError, match=message):
            db.minimum_cut(**ends)


def test_one_column_as_strengths_and_as_lengths(db):
    db.load(edge_frame("a b 9; b c 9; c d 1; d e 9; e f 9; f a 1"))
    strong = {"weight_property": "weight"}
    for result in (
        db.girvan_newman(k=2, **strong),
        db.leiden(**strong),
        db.minimum_cut(**strong),
        db.spanning_tree_clusters(**strong),
        db.spectral_clusters(k=2, **strong),
    ):
        assert (clusters(result), result.stats["modularity"]) == (
            ["abc", "def"],
            pytest.approx(17 / 38),
        )
    assert clusters(db.spanning_tree_clusters(k=4, length_property="weight")) == [
        "af",
        "cd",
        "b",
        "e",
    ]
    with pytest.raises(QueryError, match="either `weightProperty` or `lengthProperty`"):
        db.spanning_tree_clusters(length_property="weight", **strong)


@pytest.mark.parametrize(
    ("edges", "k", "expected", "weight"),
    [
        ("1 2 2; 2 3 3; 3 4 2; 4 5 4; 1 3 4; 3 5 5; 2 4 6; 2 5 7", 3, ["12", "34", "5"], 11),
        ("a b 1; b c 5; c d 1; z z 1", 3, ["ab", "cd", "z"], 7),
        ("a b 1; b c 5; c d 1; z z 1", 2, ["abcd", "z"], 7),
        ("a b 1; b c 5; c d 1; z z 1", 1, ["abcd", "z"], 7),
        ("a b 5; b c 0; a c 1; c d 3; a d 2", 2, ["abc", "d"], 3),
    ],
)
def test_spanning_tree_fixtures(db, edges, k, expected, weight):
    db.load(edge_frame(edges))
    result = db.spanning_tree_clusters(k=k, length_property="weight")
    assert (clusters(result), result.stats["treeWeight"], result.stats["componentCount"]) == (
        expected,
        weight,
        1 + ("z" in edges),
    )


@some
@given(weighted, st.integers(1, 5))
def test_spanning_trees_equal_networkx(graph, k):
    k = min(k, len(graph)) or None
    with loaded(graph) as db:
        for option, tree in (
            ("length_property", nx.minimum_spanning_tree),
            ("weight_property", nx.maximum_spanning_tree),
        ):
            result = db.spanning_tree_clusters(k=k, **{option: "weight"})
            weights = sorted(
                (weight for *_, weight in tree(graph).edges(data="weight")),
                reverse=option == "weight_property",
            )
            parts = found_groups(result)
            assert len(parts) == max(k or 0, nx.number_connected_components(graph))
            assert result.stats["treeWeight"] == pytest.approx(sum(weights))
            assert sum(
                tree(graph.subgraph(each)).size("weight") for each in parts
            ) == pytest.approx(sum(weights[: len(graph) - len(parts)]))


def test_shared_neighbors_on_the_slides(db):
    db.load(edge_frame(complete("0123") + "; 2 4; 3 4"))
    assert clusters(db.shared_neighbor_clusters(threshold=3)) == ["23", "0", "1", "4"]
    assert (
        clusters(db.shared_neighbor_clusters())
        == clusters(db.spanning_tree_clusters())
        == ["0123", "4"]
    )


@some
@given(graphs, st.integers(0, 4))
def test_shared_neighbor_clusters_equal_their_definition(graph, threshold):
    close = nx.subgraph_view(
        graph, filter_edge=lambda a, b: len(nx.common_neighbors(graph, a, b)) >= threshold
    )
    with loaded(graph) as db:
        assert found_groups(db.shared_neighbor_clusters(threshold=threshold)) == sorted(
            map(sorted, nx.connected_components(close))
        )


def test_highly_connected_clusters_on_the_slides(db):
    db.load(edge_frame(complete("0123", "5678") + "; 2 4; 3 5; 4 5; 4 6; 4 7"))
    assert clusters(db.highly_connected_clusters()) == ["45678", "0123"]
    assert sorted(map("".join, cliques(db.maximal_cliques()))) == [
        "0123",
        "24",
        "35",
        "4567",
        "5678",
    ]


def test_lone_nodes_are_adopted_on_request(db):
    db.load(edge_frame(complete("abcdefghij", "mnop") + "; x a; x b; x m; y x; y c; z y"))
    assert clusters(db.highly_connected_clusters(adopt=True)) == [
        "abcdefghij",
        "mnop",
        "x",
        "y",
        "z",
    ]
    assert clusters(db.highly_connected_clusters(adopt=True, adopt_above=1)) == [
        "abcdefghijxy",
        "mnop",
        "z",
    ]


@some
@given(
    st.lists(st.integers(1, 12), min_size=1, max_size=6),
    st.sampled_from([0.7, 1]),
    st.sampled_from([0, 0.02, 0.1]),
    st.integers(0, 999),
)
def test_every_cluster_is_highly_connected(sizes, inside, between, seed):
    graph = nx.Graph(nx.random_partition_graph(sizes, inside, between, seed))
    with loaded(graph) as db:
        parts = [each for each in found_groups(db.highly_connected_clusters()) if len(each) > 1]
    assert all(nx.edge_connectivity(graph.subgraph(each)) > len(each) / 2 for each in parts)
    if (inside, between) == (1, 0):
        assert list(map(len, parts)) == [size for size in sizes if size > 2]


def test_a_repeated_eigenvalue_and_a_lone_node(db):
    db.load(edge_frame("a b; a c; b c; c d; d e; d f; e f; f g; f h"))
    assert clusters(db.spectral_clusters(k=2)) == ["defgh", "abc"]
    db.load(edge_frame("z z"))
    assert clusters(db.spectral_clusters(k=3)) == ["defgh", "abc", "z"]


@some
@given(weighted, st.integers(1, 25))
def test_spectral_clustering_gives_k_clusters_within_components(graph, k):
    strong = nx.subgraph_view(graph, filter_edge=lambda a, b: graph[a][b]["weight"] > 0)
    with loaded(graph) as db:
        parts = found_groups(
            db.spectral_clusters(k=min(k, len(graph)) or None, weight_property="weight")
        )
    assert len(parts) == max(min(k, len(graph)), nx.number_connected_components(strong))
    assert all(set(each) <= nx.node_connected_component(strong, each[0]) for each in parts)


@pytest.mark.parametrize("restarts", [150, 1])
@pytest.mark.parametrize(
    "make",
    [
        lambda: nx.ring_of_cliques(12, 40),
        lambda: nx.random_partition_graph([40] * 12, 0.5, 0.01, seed=1),
    ],
)
def test_the_eigengap_finds_planted_communities(db, monkeypatch, make, restarts):
    monkeypatch.setattr(spectral, "RESTARTS", restarts)
    assert (
        found_groups(load_graph(db, make()).spectral_clusters())
        == np.arange(480).reshape(12, 40).tolist()
    )


@some
@given(random_graphs(30, (0.2, 0.5), WEIGHTS[:1] + WEIGHTS[2:]), st.randoms(use_true_random=False))
def test_comparisons_equal_igraph_and_networkx(graph, rng):
    if len(graph) < 4 or not graph.edges:
        return
    first, second = ([rng.choice(names) for _ in graph] for names in ([1, 2, 3], "xy"))
    with loaded(graph) as db:
        db.load_nodes(
            pl.DataFrame({"id": list(graph), "p": first, "q": second}), label="Node", key="id"
        )
        row = next(iter(db.compare_communities(properties=["p", "q"], weight_property="weight")))
    parts, codes = groups(dict(enumerate(first))), list(map("xy".index, second))
    shares = [
        nx.conductance(graph, each, weight="weight")
        for each in parts
        if 0 < nx.volume(graph, each) < 2 * len(graph.edges)
    ]
    same = parts == groups(dict(enumerate(second)))
    assert row == pytest.approx(
        {
            "property": "p",
            "reference": "q",
            "communityCount": len(parts),
            "modularity": nx.community.modularity(graph, parts),
            "conductance": np.mean(shares) if shares else None,
            "nmi": igraph.compare_communities(first, codes, "nmi"),
            "ari": 1 if same else igraph.compare_communities(first, codes, "adjusted_rand"),
        },
        abs=1e-9,
    )


def test_comparing_written_partial_and_missing_properties(db):
    db.load(edge_frame(complete("abc", "def") + "; c d"))
    db.leiden().write("found")
    db.diverse_cliques(count=1).write("team")
    query = "CALL cliquescope.compareCommunities.stream({properties: ['team'], reference: 'found'}) YIELD communityCount, conductance, nmi"
    assert rows(db, query) == [(1, 1 / 7, 1)]
    assert db.compare_communities(properties=["team", "found"]).stats["bestProperty"] == "found"
    with pytest.raises(QueryError, match="did you mean `found`"):
        db.compare_communities(properties="fund")


@pytest.mark.parametrize("most_linked", [3000, 12])
def test_graphs_are_grouped_by_shape(db, monkeypatch, most_linked):
    monkeypatch.setattr(graph_shapes, "MOST_LINKED", most_linked)
    families = [
        [nx.cycle_graph(size) for size in range(5, 12)],
        [nx.ladder_graph(size) for size in range(20, 28)],
        [nx.complete_graph(5)] * 3,
        [nx.hypercube_graph(6)] * 2,
    ]
    families[0] += [nx.path_graph(size) for size in range(40, 45)]
    union = nx.disjoint_union_all(each for family in families for each in family)
    ends = np.cumsum([sum(map(len, family)) for family in families])
    result = load_graph(db, union).cluster_graphs()
    assert found_groups(result) == [
        each.tolist() for each in np.split(np.arange(len(union)), ends[:-1])
    ]
    assert (result.stats["graphCount"], db.cluster_graphs(k=2).stats["communityCount"]) == (25, 2)


def test_a_property_names_the_graphs(db):
    db.load(edge_frame(complete("abc", "ghi") + "; d e; e f; c d; f g; i z"))
    db.load_nodes(
        pl.DataFrame({"id": list("abcdefghi"), "part": list("111222333")}), label="Node", key="id"
    )
    assert clusters(db.cluster_graphs(graph_property="part", k=3)) == ["abcghi", "def"]


@pytest.mark.parametrize("seed", range(4))
def test_chosen_seeds_are_nearly_the_best(db, seed):
    graph = nx.gnm_random_graph(8, 8, seed)
    nx.set_edge_attributes(
        graph, dict(zip(graph.edges, np.random.default_rng(seed).random(8), strict=True)), "weight"
    )
    result = load_graph(db, graph).maximize_influence(k=2, probability_property="weight")
    reached, best = (
        exact_influence(graph, keys(result)),
        max(exact_influence(graph, pair) for pair in combinations(graph, 2)),
    )
    assert result.stats["influence"] == pytest.approx(reached, rel=0.02)
    assert reached / best >= max(0.9, result.stats["guarantee"]) > 0.53


def test_seeds_beyond_a_giant_outbreak(db, monkeypatch):
    """One seed covers the dense part, so the others belong at the centres of the stars."""
    graph = nx.disjoint_union_all(
        [
            nx.gnm_random_graph(800, 8000, seed=1),
            nx.star_graph(60),
            nx.star_graph(30),
            nx.path_graph(99),
        ]
    )
    result = load_graph(db, graph).maximize_influence(k=3, probability=0.3)
    assert (keys(result)[0] < 800, keys(result)[1:]) == (True, [800, 861])
    assert [row["gain"] for row in result] == pytest.approx([798, 19, 10], rel=0.1)
    monkeypatch.setenv("CLIQUESCOPE_THREADS", "1")
    assert list(db.maximize_influence(k=3, probability=0.3)) == list(result)


def test_one_family_of_graphs_in_many_sizes_is_one_cluster(db):
    makers = nx.cycle_graph, nx.star_graph, nx.complete_graph
    union = nx.disjoint_union_all(make(size) for make in makers for size in range(10, 20))
    assert list(map(len, found_groups(load_graph(db, union).cluster_graphs()))) == [145, 155, 145]


def test_uneven_weights_are_not_factored(db, monkeypatch):
    """They make the solver slow, as a long and thin graph does, but its factors would fill up."""
    monkeypatch.setattr(spectral, "RESTARTS", 2)
    monkeypatch.delattr("scipy.sparse.linalg._dsolve.linsolve._superlu")
    graph = nx.barabasi_albert_graph(5000, 5, seed=1)
    weights = np.random.default_rng(0).lognormal(0, 5, len(graph.edges))
    nx.set_edge_attributes(graph, dict(zip(graph.edges, weights, strict=True)), "weight")
    assert (
        load_graph(db, graph)
        .spectral_clusters(k=4, weight_property="weight")
        .stats["communityCount"]
        == 4
    )


def test_lengths_are_never_summed_and_a_weight_of_0_is_no_link(db):
    db.load(edge_frame("a b 3; b a 3; b c 0; c d 5"))
    assert (
        db.spanning_tree_clusters(length_property="weight", merge_weights="sum").stats["treeWeight"]
        == 8
    )
    assert db.spectral_clusters(k=1, weight_property="weight").stats["componentCount"] == 2
