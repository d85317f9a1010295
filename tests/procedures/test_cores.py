"""CoreScope's procedures, against plain oracles and the authors' published results."""

import io
import json
import math
import subprocess
import sys

import networkx as nx
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import rankdata, spearmanr

import cliquescope
from cliquescope import LoadError, QueryError, QueryTimeoutError
from cliquescope.algorithms import triangle_counts
from cliquescope.cli import main
from kit.networks import SHARED_DATA
from tests.graphs import by_node, exact_influence, graphs, keys, load_graph, loaded, random_graphs
from tests.support import edge_frame, facts, load_films, needs_shared, rows, scratch_database, value

ENRON = SHARED_DATA / "plain" / "email-Enron.txt.gz"
some = settings(max_examples=40)


def slow_trussness(graph):
    values, level = dict.fromkeys(graph, 0), 2
    while (graph := nx.k_truss(graph, level)).edges:
        values |= dict.fromkeys(graph, level)
        level += 1
    return values


def slow_scores(graph, depths):
    def ranks(values):
        return rankdata([sum(other > each for other in values) for each in values])

    pairs = [(depths[node], graph.degree[node]) for node in graph]
    scores = abs(np.log(ranks([degree for _, degree in pairs])) - np.log(ranks(pairs)))
    return dict(zip(graph, scores, strict=True))


@some
@given(graphs)
def test_triangles_trusses_and_anomalies_equal_their_definitions(graph):
    with loaded(graph) as db:
        assert by_node(db.triangles(), "triangles") == nx.triangles(graph)
        depths = {"core": nx.core_number(graph), "truss": slow_trussness(graph)}
        assert by_node(db.trussness(), "trussness") == depths["truss"]
        for method, expected in depths.items():
            result = db.core_anomalies(method=method)
            assert by_node(result, "score") == pytest.approx(slow_scores(graph, expected))
            assert by_node(result, f"{method}ness") == expected
            assert result.to_polars()["score"].is_sorted(descending=True)


@some
@given(random_graphs(30), st.sampled_from([0, 1, 5]))
def test_the_suspicious_subgraph_is_the_best_that_peeling_meets(graph, weight):
    with loaded(graph) as db:
        scores, result = (
            by_node(db.core_anomalies(), "score"),
            db.suspicious_subgraph(anomaly_weight=weight),
        )
    rest, seen = graph.copy(), [(0, math.inf, [])]
    while rest:
        total = len(rest.edges) + weight * sum(scores[node] for node in rest)
        seen.append((round(total / len(rest), 9), len(rest), sorted(rest)))
        rest.remove_node(
            min(rest, key=lambda node: (rest.degree[node] + weight * scores[node], node))
        )
    objective, _, members = max(seen)
    assert (keys(result), result.stats["objective"]) == (members, pytest.approx(objective))
    assert result.stats["linkCount"] == len(graph.subgraph(members).edges)


@some
@given(graphs)
def test_spreaders_and_patterns_equal_dense_algebra(graph):
    with loaded(graph) as db:
        found, patterns = by_node(db.spreaders(), "score"), db.core_patterns().stats
    core = nx.k_core(graph) if graph else graph
    assert (set(found), patterns["coreSize"]) == (set(core), len(core))
    if not core.edges:
        return
    matrix = nx.to_numpy_array(core)
    values, vectors = np.linalg.eigh(matrix)
    top = vectors[:, values > values[-1] - 1e-9]
    vector = top @ top.sum(axis=0)
    assert [found[node] for node in core] == pytest.approx(vector / vector.max(), abs=1e-7)
    score = (
        None
        if nx.is_regular(core)
        else np.corrcoef(matrix.ravel(), np.outer(vector, vector).ravel())[0, 1]
    )
    assert patterns["corePeripheryScore"] == pytest.approx(score, abs=1e-7)
    depths = list(nx.core_number(graph).values())
    mirror = (
        spearmanr([degree for _, degree in graph.degree], depths)[0] if np.ptp(depths) else None
    )
    assert patterns["degreeCorenessCorrelation"] == pytest.approx(mirror)
    assert patterns["coreDensity"] == pytest.approx(nx.density(core))


@pytest.mark.parametrize("hubs", [0, 100, 4096])
def test_triangles_do_not_depend_on_how_many_hubs_are_bits(db, monkeypatch, hubs):
    monkeypatch.setattr(triangle_counts, "_HUBS", hubs)
    graph = nx.powerlaw_cluster_graph(1500, 6, 0.7, seed=1)
    assert by_node(load_graph(db, graph).triangles(), "triangles") == nx.triangles(graph)


def test_rival_spreaders_rank_every_node(db):
    graph = nx.karate_club_graph()
    load_graph(db, graph)
    central = nx.eigenvector_centrality_numpy(graph)
    for method, scores in (
        ("core", nx.core_number(graph)),
        ("truss", slow_trussness(graph)),
        ("eigenvector", central),
    ):
        expected = sorted(
            graph, key=lambda node: (-round(scores[node], 9), -graph.degree[node], node)
        )
        assert keys(db.spreaders(method=method)) == expected
        assert keys(db.spreaders(method=method, count=3)) == expected[:3]


def test_a_long_path_has_its_eigenvector(db):
    found = by_node(load_graph(db, nx.path_graph(400)).spreaders(), "score")
    wave = np.sin(np.arange(1, 401) * np.pi / 401)
    assert [found[node] for node in range(400)] == pytest.approx(wave / wave.max(), abs=1e-6)


@pytest.mark.parametrize("chances", [[0], [0.3], [1], [0.1, 0.9, 0.5]])
def test_simulated_influence_is_near_the_exact_one(db, chances):
    graph = nx.Graph([(0, 1), (1, 2), (0, 2), (2, 3), (3, 4), (4, 5), (3, 5), (5, 6)])
    nx.set_edge_attributes(graph, dict(zip(graph.edges, chances * 8, strict=False)), "weight")
    given = {"probability_property": "weight"} if len(chances) > 1 else {"probability": chances[0]}
    result = load_graph(db, graph).simulate_spread(seeds=[6, 0, 6], runs=20_000, **given)
    for row, seeds in zip([*result, result.stats], [[6], [0], [0, 6]], strict=True):
        assert (
            abs(row["influence"] - exact_influence(graph, seeds)) <= 4 * row["standardError"] < 0.06
        )


def test_seeds_are_named_in_any_usual_way(db, path, capsys):
    load_films(db).load_nodes(pl.DataFrame({"id": [1, 7]}), label="Award", key="id")
    named = [
        "f1",
        "Person:1",
        {"label": "Award", "key": 1},
        7,
        next(iter(db.spreaders(node_labels="Place")))["node"],
    ]
    frame = db.simulate_spread(seeds=named, probability=1).to_polars()
    assert frame.select("label", "influence").rows() == [
        ("Film", 8),
        ("Person", 8),
        ("Award", 1),
        ("Award", 1),
        ("Place", 8),
    ]
    query = "MATCH (n) WHERE n:Award OR n:Place WITH labels(n)[0] AS kind, collect(n) AS seeds CALL cliquescope.simulateSpread.stats({seeds: seeds, probability: 0}) YIELD influence RETURN kind, influence ORDER BY kind"
    assert rows(db, query) == [("Award", 2), ("Place", 2)]
    main(
        [
            "simulate-spread",
            str(path),
            "--seeds",
            "7",
            "--seeds",
            "Rome",
            "--probability",
            "1",
            "--stats",
            "--format",
            "json",
        ]
    )
    assert json.loads(capsys.readouterr().out)[0]["influence"] == 9
    for seeds, message in (
        (1, "Several nodes have the key 1"),
        ("07", "no node with the key '07'"),
        ([1.5], "does not name a node"),
    ):
        with pytest.raises(QueryError, match=message):
            db.simulate_spread(seeds=seeds)


def test_an_earlier_result_gives_seeds(db):
    load_graph(db, nx.path_graph(5))
    assert keys(db.simulate_spread(seeds=db.spreaders(count=1))) == [2]


def test_a_timeout_stops_a_long_kernel(db):
    load_graph(db, nx.complete_graph(300))
    with pytest.raises(QueryTimeoutError):
        db.query(
            "CALL cliquescope.simulateSpread.stats({seeds: 0, probability: 1, runs: 100000000})",
            timeout=0.3,
        )
    assert (
        value(db, "CALL cliquescope.trussness.stats() YIELD maxTrussness RETURN maxTrussness")
        == 300
    )


@pytest.fixture(scope="module")
def enron():
    with scratch_database() as db:
        db.load(ENRON)
        yield db


def published(name):
    file = SHARED_DATA / "plain" / "email-Enron-corescope" / f"{name}_result.tsv.gz"
    return pl.read_csv(file, separator="\t", schema_overrides={"vertex_index": pl.String})


@needs_shared
@pytest.mark.parametrize(("method", "objective"), [("core", 37.78973), ("truss", 38.11657)])
def test_anomalies_match_the_authors(enron, method, objective):
    theirs = published(f"{method}A").sort("vertex_index")
    ours = enron.core_anomalies(method=method).to_polars().sort("node")
    assert (
        ours.select("node", "degree", f"{method}ness").rows()
        == theirs.select("vertex_index", "degree", f"{method}ness").rows()
    )
    assert (ours["score"] - theirs["anomaly_score"]).abs().max() < 1e-9
    subgraph = enron.suspicious_subgraph(method=method)
    assert set(keys(subgraph)) == set(published(f"comb_{method}A")["vertex_index"])
    assert subgraph.stats["objective"] == pytest.approx(objective, abs=1e-5)


@needs_shared
def test_the_other_figures_of_enron(enron):
    assert keys(enron.spreaders(count=10)) == published("coreS")["vertex_index"].to_list()
    densest = enron.suspicious_subgraph(anomaly_weight=0).stats
    assert (densest["size"], round(densest["density"], 5)) == (555, 37.34414)
    expected = {
        "degreeCorenessCorrelation": 0.98389,
        "coreDensity": 0.2557,
        "corePeripheryScore": 0.326,
        "coreLinkCount": 9633,
    }
    patterns = enron.core_patterns().stats
    assert {name: patterns[name] for name in expected} == pytest.approx(expected, abs=5e-4)
    assert enron.simulate_spread(seeds="136", runs=2).stats["probability"] == 0.008445
    assert 150 < enron.simulate_spread(seeds="136", probability=0.01).stats["influence"] < 225
    estimate = enron.estimate_degeneracy().stats
    assert [round(estimate[each], 3) for each in ("basic", "triangle", "overall")] == [
        43.287,
        44.612,
        54.603,
    ]
    assert cliquescope.estimate_degeneracy(ENRON) == estimate
    sampled = cliquescope.estimate_degeneracy(ENRON, sample_budget=20_000)
    assert (
        sampled["sampleRate"]
        == enron.estimate_degeneracy(sample_budget=20_000).stats["sampleRate"]
        < 0.12
    )
    for name in ("degeneracy", "nodeCount", "linkCount"):
        assert sampled[name] == pytest.approx(estimate[name], rel=0.06)


@needs_shared
def test_every_count_in_the_facts():
    for name, expected in facts()["graphs"].items():
        with scratch_database() as db:
            db.load(SHARED_DATA / name)
            patterns, degrees = db.core_patterns().stats, db.core_anomalies().to_polars()["degree"]
            found = {
                "nodes": patterns["nodeCount"],
                "edges": degrees.sum() // 2,
                "isolated_nodes": (degrees == 0).sum(),
                "triangles": patterns["triangleCount"],
                "degeneracy": patterns["degeneracy"],
                "degeneracy_core_nodes": patterns["coreSize"],
                "degeneracy_core_edges": patterns["coreLinkCount"],
                "edge_records_in_file": value(db, "MATCH ()-->() RETURN count(*)"),
                "self_loops_in_file": value(db, "MATCH (n)-->(n) RETURN count(*)"),
            }
            if expected["maximal_cliques"]:
                listed = db.maximal_cliques().stats
                found |= {
                    "maximal_cliques": listed["cliqueCount"],
                    "largest_clique": listed["largestSize"],
                }
                found["maximal_cliques_size_3_or_more"] = db.maximal_cliques(min_size=3).stats[
                    "cliqueCount"
                ]
        assert found == {
            each: count for each, count in expected.items() if isinstance(count, int)
        }, name


def test_an_estimate_does_not_depend_on_how_the_file_lists_links(write, monkeypatch):
    monkeypatch.setattr("cliquescope.ingest.text._PIECE_CHARACTERS", 3000)
    edges = list(nx.powerlaw_cluster_graph(400, 8, 0.8, seed=1).edges)
    once = "".join(f"é{a} é{b}\n" for a, b in edges)
    both = "From;To;Note\r\n" + "".join(
        f'é{b};é{a};"x\ny"\r\n# both\r\né{a};é{b};\r\né{a};é{a};\r\n' for a, b in edges[::-1]
    )
    sources = [
        write("once.txt", once),
        write("both.csv", both.encode("utf-16")),
        io.BytesIO(once.encode("utf-8-sig")),
    ]
    first, *others = (cliquescope.estimate_degeneracy(each, sample_budget=1000) for each in sources)
    assert others == [first, first]
    assert (first["nodeCount"], first["linkCount"]) == (400, pytest.approx(len(edges), rel=0.1))
    assert first["sampleRate"] < 0.4
    with pytest.raises(LoadError, match=f"bad.txt, line {len(edges) + 1}: the table has 2 columns"):
        cliquescope.estimate_degeneracy(write("bad.txt", once + "a\n"))


def test_the_command_estimates_from_standard_input(db, write, capsys):
    command = [sys.executable, "-m", "cliquescope", "estimate-degeneracy", "-", "--format", "json"]
    (row,) = json.loads(
        subprocess.run(command, input=b"1 2\n2 3\n", capture_output=True, check=True).stdout
    )
    db.load(edge_frame("1 2; 2 3"))
    assert row == db.estimate_degeneracy().stats
    main(["estimate-degeneracy", str(write("one.csv", "a,b\n")), "--no-header", "--format", "csv"])
    assert capsys.readouterr().out.endswith(",1,1.0,2\n")
    assert (row["model"], row["triangle"], row["degeneracy"]) == ("basic", None, row["basic"])
