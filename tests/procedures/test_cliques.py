"""Maximal and diverse cliques, against enumeration."""

import json
from collections import Counter
from itertools import islice

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cliquescope import QueryError, QueryTimeoutError
from cliquescope.algorithms import diverse_cliques
from cliquescope.cli import main
from kit.exhaustive import exhaustive_greedy, lightest
from tests.graphs import by_node, cliques, load_graph, loaded, moon_moser, random_graphs
from tests.support import edge_frame, load_films, rows, value

WEIGHTS = [[1], [0, 0.2, 0.5, 1], [1, 2, 30], [each / 997 for each in range(997)]]
goals = st.fixed_dictionaries(
    {
        "count": st.sampled_from([1, 6, 40]),
        "size": st.integers(3, 6),
        "min_size": st.integers(2, 3),
        "alpha": st.sampled_from([0, 0.1, 0.5, 0.9, 1]),
    }
)
weighted = random_graphs(14, (0.1, 0.4, 0.7, 1), WEIGHTS)


def assert_lists_them_all(graph, min_size):
    expected = sorted(
        tuple(sorted(each)) for each in nx.find_cliques(graph) if len(each) >= min_size
    )
    with loaded(graph) as db:
        result = db.maximal_cliques(min_size=min_size)
        assert sorted(cliques(result)) == expected
        assert [tuple(each) for each in result.to_polars()["nodes"].to_list()] == cliques(result)
        assert result.write("cliques")["cliqueCount"] == len(result) == len(expected)
        counts = dict(
            rows(db, "MATCH (n:Node) WHERE n.cliques > 0 RETURN n.id, n.cliques", strict=False)
        )
        assert counts == Counter(node for each in expected for node in each)


@settings(max_examples=40)
@given(random_graphs(45), st.sampled_from([1, 2, 4]))
def test_maximal_cliques_equal_networkx(graph, min_size):
    assert_lists_them_all(graph, min_size)


def test_neighborhoods_of_more_than_a_word():
    graph = nx.complete_graph(200)
    graph.remove_edges_from(nx.gnm_random_graph(200, 9, seed=1).edges)
    graph.add_edges_from(nx.gnm_random_graph(260, 1500, seed=2).edges)
    assert_lists_them_all(graph, 1)


def test_a_loop_hides_no_clique(db):
    db.load(edge_frame("a b; a c; b c; b d; c d; b b; e e"))
    assert sorted(map("".join, cliques(db.maximal_cliques()))) == ["abc", "bcd", "e"]
    assert by_node(db.triangles(), "triangles") == {"a": 1, "b": 2, "c": 2, "d": 1, "e": 0}


def test_a_hub_costs_no_more_than_its_links(db):
    graph = nx.star_graph(50_000)
    graph.add_edge(1, 2)
    load_graph(db, graph)
    assert (db.triangles().stats["triangleCount"], db.maximal_cliques().stats["cliqueCount"]) == (
        1,
        49_999,
    )
    assert Counter(db.trussness().to_polars()["trussness"]) == {3: 3, 2: 49_998}
    assert Counter(db.coreness().to_polars()["coreness"]) == {2: 3, 1: 49_998}
    for method in ("dicliq", "budic"):
        assert cliques(db.diverse_cliques(method=method))[0] == (0, 1, 2)


def test_a_search_goes_on_across_batches(db):
    result = load_graph(db, moon_moser(5)).maximal_cliques(limit=243)
    assert result.stats == {
        "cliqueCount": 243,
        "largestSize": 5,
        "truncated": False,
        "nodeCount": 15,
    }
    assert set(by_node(db.triangles(), "triangles").values()) == {54}
    assert set(by_node(db.coreness(), "coreness").values()) == {12}
    assert load_graph(db, moon_moser(11)).maximal_cliques().to_polars()["nodes"].n_unique() == 3**11


def test_billions_of_cliques_stream_and_stop(db, path, capsys, monkeypatch):
    result = load_graph(db, moon_moser(20)).maximal_cliques(limit=10)
    assert (len(set(cliques(result))), result.stats["truncated"]) == (10, True)
    with pytest.raises(QueryError, match="cut short"):
        result.write("cliques")
    assert [row["size"] for row in islice(db.maximal_cliques(), 3)] == [20] * 3
    assert "The first" in repr(db.maximal_cliques())
    assert (
        value(db, "CALL cliquescope.maximalCliques.stream() YIELD nodes RETURN size(nodes) LIMIT 1")
        == 20
    )
    assert db.query("CALL cliquescope.maximalCliques.stream({limit: 2})").summary["truncated"]
    with pytest.raises(QueryTimeoutError):
        db.query("CALL cliquescope.maximalCliques.stats()", timeout=0.2)
    main(["maximal-cliques", str(path), "--limit", "2", "--format", "json"])
    printed = capsys.readouterr()
    assert (len(json.loads(printed.out)), "cut short" in printed.err) == (2, True)
    monkeypatch.setenv("CLIQUESCOPE_QUERY_MEMORY_MB", "20")
    with pytest.raises(QueryError, match="iterate over the result"):
        db.maximal_cliques().to_polars()


def test_cliques_hold_whole_nodes_in_a_query(db):
    query = "CALL cliquescope.maximalCliques.stream() YIELD nodes UNWIND nodes AS n WITH n WHERE n:Person RETURN n.name, count(*) ORDER BY n.name"
    assert rows(load_films(db), query) == [("Ann", 1), ("Bob", 2), ("Cy", 1)]
    assert (
        ["Film", "Person", "Place"],
        ["f1", "1", "Rome"],
        3,
    ) in db.maximal_cliques().to_polars().rows()


@given(weighted, goals)
def test_dicliq_equals_exhaustive_greedy(graph, goal):
    expected = exhaustive_greedy(graph, **goal)
    with loaded(graph) as db, pytest.MonkeyPatch.context() as patch:
        patch.setattr(diverse_cliques, "_FIRST_EXPOSED", 2)
        result = db.diverse_cliques(weight_property="weight", **goal)
    assert cliques(result) == [clique for clique, _ in expected]
    assert [row["gain"] for row in result] == pytest.approx([gain for _, gain in expected])
    assert [row["strength"] for row in result] == [
        lightest(graph, clique) for clique, _ in expected
    ]


def slow_budic(graph, count, size, min_size, alpha):
    top, covered, chosen = max([1, *nx.get_edge_attributes(graph, "weight").values()]), set(), []

    def worth(clique, nodes):
        return round(
            alpha * nodes * lightest(graph, clique) / top
            + (1 - alpha) * (nodes - len(covered & set(clique))),
            10,
        )

    for _ in range(count):
        prefixes = []
        for start in graph:
            clique = (start,)
            while len(clique) < size and (
                common := set.intersection(*(set(graph[each]) for each in clique))
            ):
                clique = max(
                    ((*clique, node) for node in sorted(common)), key=lambda each: worth(each, size)
                )
                prefixes.append(tuple(sorted(clique)))
        if not (
            prefixes := [each for each in prefixes if len(each) >= min_size and each not in chosen]
        ):
            break
        chosen.append(max(prefixes, key=lambda each: worth(each, len(each))))
        covered.update(chosen[-1])
    return chosen


@settings(max_examples=60)
@given(weighted, goals)
def test_budic_equals_its_definition(graph, goal):
    with loaded(graph) as db:
        assert cliques(
            db.diverse_cliques(weight_property="weight", method="budic", **goal)
        ) == slow_budic(graph, **goal)


@pytest.mark.parametrize("method", ["dicliq", "budic"])
@pytest.mark.parametrize(
    ("alpha", "second", "objective"), [(0.5, "456", 1.75), (0.9, "234", 1.66333)]
)
def test_alpha_trades_strength_for_new_nodes(db, method, alpha, second, objective):
    db.load(edge_frame("1 2 .9; 1 3 .9; 2 3 .9; 2 4 .8; 3 4 .8; 4 5 .6; 4 6 .6; 5 6 .6"))
    result = db.diverse_cliques(
        weight_property="weight", method=method, count=2, size=3, alpha=alpha
    )
    assert list(map("".join, cliques(result))) == ["123", second]
    assert result.stats["objective"] == pytest.approx(objective, abs=1e-5)


def test_equal_weights_need_no_list_of_candidates(db):
    """The graph has 3.8M cliques of five nodes, and 11 billion of ten."""
    load_graph(db, moon_moser(20))
    assert db.diverse_cliques().stats["objective"] == 10
    assert db.diverse_cliques(size=10, count=3).stats["coveredCount"] == 30
