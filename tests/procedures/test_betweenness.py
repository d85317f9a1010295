"""Betweenness, and the clusterings that rest on it."""

import logging
from fractions import Fraction

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cliquescope import QueryError, QueryTimeoutError
from cliquescope.algorithms import decremental_betweenness, divisive
from tests.graphs import by_node, clusters, groups, load_graph, loaded, random_graphs
from tests.support import edge_frame, rows, scratch_database

LENGTHS = [[1], [1, 2, 3], [0.1, 0.15, 0.2, 0.3], [1 / 3, 2 / 3, 1]]
BARBELLS = (
    "1 2; 1 3; 2 3; 4 5; 4 6; 5 6; 9 10; 9 11; 10 11; 12 13; 12 14; 13 14; 3 7; 6 7; 7 8; 8 9; 8 12"
)
SLIDES = "0 1; 0 3; 1 3; 2 3; 3 4; 4 5; 4 6; 5 6; 5 7; 6 7"
lengthy = random_graphs(22, (0, 0.08, 0.15, 0.3, 1), LENGTHS)
some = settings(max_examples=40)


def exact(graph):
    """NetworkX compares sums of lengths for equality, which is right for fractions."""
    return nx.Graph(
        {
            node: {
                other: {"weight": Fraction(link["weight"]).limit_denominator(100)}
                for other, link in around.items()
            }
            for node, around in graph.adjacency()
        }
    )


def by_link(result):
    return {(row["source"].key, row["target"].key): row["score"] for row in result}


def link_scores(graph, weight, normalized=False):
    found = nx.edge_betweenness_centrality(graph, weight=weight, normalized=normalized)
    return {tuple(sorted(link)): score for link, score in found.items()}


@some
@given(lengthy, st.sampled_from([None, "weight"]), st.booleans())
def test_betweenness_equals_networkx(graph, weight, normalized):
    with loaded(graph) as db:
        options = {"length_property": weight, "normalized": normalized}
        expected = nx.betweenness_centrality(exact(graph), weight=weight, normalized=normalized)
        assert by_node(db.betweenness(**options), "score") == pytest.approx(expected)
        assert by_link(db.edge_betweenness(**options)) == pytest.approx(
            link_scores(exact(graph), weight, normalized)
        )


def test_credit_from_one_source(db):
    credits = {4: "AD", 2: "AB AC AE DG", 1: "BF CF DH EH FI HJ", 0.5: "GI GJ IK JK", 0: "BC"}
    expected = {
        tuple(link): credit * 11 / 2 for credit, links in credits.items() for link in links.split()
    }
    db.load(edge_frame(";".join(map(" ".join, expected))))
    samples = [by_link(db.edge_betweenness(sampling_size=1, seed=seed)) for seed in range(60)]
    assert pytest.approx(expected) in samples


def test_a_sample_estimates_the_exact_scores(db, monkeypatch):
    load_graph(db, nx.powerlaw_cluster_graph(1200, 3, 0.3, seed=1))
    whole, sampled = (
        db.betweenness(sampling_size=size).to_polars()["score"] for size in (None, 400)
    )
    assert (whole - sampled).abs().sum() < 0.2 * whole.sum()
    monkeypatch.setenv("CLIQUESCOPE_THREADS", "1")
    assert db.betweenness().to_polars()["score"].equals(whole)


def test_the_slides_scores(db):
    db.load(edge_frame(BARBELLS))
    assert sorted(by_link(db.edge_betweenness()).values()) == [1] * 4 + [12] * 8 + [33] * 4 + [49]
    assert db.edge_betweenness().to_polars().sort("score").row(-1) == ("Node", "7", "Node", "8", 49)


@pytest.mark.parametrize(
    ("edges", "expected"),
    [
        ("a b; a b; b a; a b; b c; c d; d a; a c", [0.5, 0, 0.5, 0]),
        ("a b 1; b a 4; b c 1; a c 3", [0, 1, 0]),
        ("a c 3; b c 1; b a 4; a b 1", [0, 1, 0]),
        ("s a 0.1; a t 0.2; s b 0.15; b t 0.15", [0.5, 0.5, 1, 0]),
        ("a b 1e13; a c 1e13; b c 0.3333333333333333", [0, 0, 0]),
        ("a b 1e14; b c 1e14; a c 200000000000001", [0, 1, 0]),
    ],
)
def test_parallel_links_and_decimal_ties(db, edges, expected):
    db.load(frame := edge_frame(edges))
    assert [
        row["score"]
        for row in db.betweenness(length_property="weight" if frame.width > 2 else None)
    ] == expected


@pytest.mark.parametrize("length", ["nan", "inf", "-1", "0"])
def test_an_unusable_length_is_named_and_nothing_is_written(db, length):
    db.load(edge_frame(f"a b 5; b c {length}; a c 1; c d 3; a d 2"))
    with pytest.raises(QueryError, match=r"(?s)from Node 'b' to Node 'c' has.*above 0"):
        db.query(
            "CALL cliquescope.betweenness.write({lengthProperty: 'weight', writeProperty: 'b'})"
        )
    assert "b" not in db.info()["labels"][0]["properties"]
    assert [row["score"] for row in db.betweenness()] == [0.5, 0, 0.5, 0]


@pytest.mark.parametrize("diamonds", [70, 1030])
def test_more_shortest_paths_than_a_number_holds(db, diamonds):
    db.load(
        edge_frame(
            ";".join(
                f"j{i - 1} {side}{i} 1; {side}{i} j{i} 1"
                for i in range(1, diamonds + 1)
                for side in "xy"
            )
        )
    )
    half = diamonds // 2
    for length in (None, "weight"):
        found = by_node(db.betweenness(length_property=length), "score")
        assert [found[each] for each in ("j0", "x1", f"j{half}")] == pytest.approx(
            [0.5, (3 * diamonds - 2) / 2, 9 * half**2 + 1]
        )


def slow_levels(graph, weight, strength):
    graph = exact(graph)
    levels = [sorted(map(sorted, nx.connected_components(graph)))]
    while graph.edges:
        scores = {
            link: score / (graph.edges[link]["weight"] if strength else 1)
            for link, score in link_scores(graph, weight).items()
        }
        graph.remove_edge(
            *min(
                link for link, score in scores.items() if score > max(scores.values()) * (1 - 1e-9)
            )
        )
        if (level := sorted(map(sorted, nx.connected_components(graph)))) != levels[-1]:
            levels.append(level)
    return levels


@some
@given(
    random_graphs(15, (0, 0.1, 0.2, 0.4), LENGTHS),
    st.sampled_from([None, "length_property", "weight_property"]),
    st.sampled_from([None, None, 0, 2]),
)
def test_girvan_newman_equals_recomputing_everything(graph, meaning, trouble):
    """The tables may also be too large to hold, or overflow at the start or on the way."""
    strength = "weight" if meaning == "weight_property" else None
    expected = slow_levels(graph, "weight" if meaning == "length_property" else None, strength)
    options = {meaning: "weight"} if meaning else {}
    with loaded(graph) as db, pytest.MonkeyPatch.context() as patch:
        patch.setattr(decremental_betweenness, "_SCORE_FOR_THREADS", 8)
        if trouble == 0:
            patch.setattr(divisive, "_TABLE_BYTES", 0)
        elif trouble:
            original = decremental_betweenness._remove
            patch.setattr(
                decremental_betweenness,
                "_remove",
                lambda *given: original(*given) and given[5] != trouble,
            )
        result, best = db.girvan_newman(hierarchy=True, **options), db.girvan_newman(**options)
    levels = by_node(result, "hierarchy")
    assert [
        groups({node: path[level] for node, path in levels.items()})
        for level in range(len(expected))
    ] == expected
    if graph.edges:
        qualities = [nx.community.modularity(graph, each, strength) for each in expected]
        assert result.stats["modularities"] == pytest.approx(qualities)
        assert (
            best.stats["modularity"] == result.stats["modularity"] == pytest.approx(max(qualities))
        )


def test_girvan_newman_on_the_slides(db):
    db.load(edge_frame(BARBELLS))
    assert [round(db.girvan_newman(k=k).stats["modularity"], 4) for k in range(2, 7)] == [
        0.4412,
        0.5035,
        0.5657,
        0.5433,
        0.5208,
    ]
    assert sorted(map(len, groups(by_node(db.girvan_newman(), "community")))) == [3, 3, 4, 4]
    query = "CALL cliquescope.girvanNewman.stream({ties: 'together', hierarchy: true}) YIELD hierarchy UNWIND range(0, size(hierarchy) - 1) AS level RETURN level, count(DISTINCT hierarchy[level])"
    assert rows(db, query) == [(0, 1), (1, 2), (2, 6), (3, 14)]
    with pytest.raises(QueryError, match="`k` is 15, but the network has only 14 nodes"):
        db.girvan_newman(k=15)


def test_thresholds_on_the_slides(db):
    db.load(edge_frame(SLIDES))
    assert db.edge_betweenness(normalized=True).stats["maxScore"] == pytest.approx(16 / 28)
    assert db.betweenness(normalized=True).stats["maxScore"] == pytest.approx(14 / 21)
    assert (
        clusters(db.girvan_newman(threshold=0.2))
        == clusters(db.girvan_newman(threshold=0, k=2))
        == ["0123", "4567"]
    )
    assert clusters(db.girvan_newman(threshold=16 / 28, k=2)) == ["01234567"]
    overlapping = db.vertex_betweenness_clusters()
    assert clusters(overlapping) == ["34567", "013", "23"]
    assert overlapping.write("parts")["sharedCount"] == 1
    assert rows(db, "MATCH (n:Node {id: '3'}) RETURN n.parts") == [([0, 1, 2],)]
    with scratch_database() as bow_tie:
        bow_tie.load(edge_frame("1 2; 1 3; 2 3; 3 4; 3 5; 4 5"))
        assert clusters(bow_tie.vertex_betweenness_clusters()) == ["123", "345"]


@some
@given(lengthy, st.sampled_from([0, 0.05, 0.2]))
def test_vertex_clusters_equal_their_definition(graph, threshold):
    rest = exact(graph)
    while (
        len(rest) >= 3
        and max((scores := nx.betweenness_centrality(rest, weight="weight")).values())
        > threshold + 1e-9
    ):
        rest.remove_node(min(node for node in rest if scores[node] > max(scores.values()) - 1e-9))
    expected = [part | set(nx.node_boundary(graph, part)) for part in nx.connected_components(rest)]
    expected += [{node} for node in set(graph).difference(*expected)]
    with loaded(graph) as db:
        found = db.vertex_betweenness_clusters(
            threshold=threshold, length_property="weight"
        ).to_polars()
    assert sorted(found.group_by("community").agg("node")["node"].to_list()) == sorted(
        map(sorted, expected)
    )


@pytest.mark.parametrize(
    ("name", "faster"),
    [
        ("girvanNewman", "leiden"),
        ("betweenness", "samplingSize"),
        ("highlyConnectedClusters", "leiden"),
    ],
)
def test_a_call_of_hours_says_so_and_can_be_stopped(db, caplog, monkeypatch, name, faster):
    monkeypatch.setattr("cliquescope.core.runtime.progress._LONG_SECONDS", 0)
    load_graph(db, nx.karate_club_graph()).query(f"CALL cliquescope.{name}.stats()")  # Compiles.
    load_graph(db, nx.gnm_random_graph(20_000, 100_000, seed=1))
    caplog.clear()
    with caplog.at_level(logging.WARNING, "cliquescope"), pytest.raises(QueryTimeoutError):
        db.query(f"CALL cliquescope.{name}.stats()", timeout=2)
    assert faster in caplog.text


@pytest.mark.parametrize("length", [None, "weight"])
def test_renumbering_a_large_graph_changes_no_score(db, monkeypatch, length):
    graph = nx.gnm_random_graph(80, 110, 1)
    nx.set_edge_attributes(graph, {(a, b): 1 + a * b % 4 for a, b in graph.edges}, "weight")
    load_graph(db, graph)
    for method in (db.betweenness, db.edge_betweenness):
        expected = [row["score"] for row in method(length_property=length)]
        with monkeypatch.context() as patch:
            patch.setattr("cliquescope.algorithms.betweenness._NODES_IN_CACHE", 0)
            assert [row["score"] for row in method(length_property=length)] == pytest.approx(
                expected
            )
