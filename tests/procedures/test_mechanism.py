"""The procedure mechanism, and coreness and Leiden against NetworkX and igraph."""

import json
import random
from dataclasses import replace

import igraph
import networkx as nx
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cliquescope import QueryError
from cliquescope.algorithms.cores import coreness
from cliquescope.algorithms.leiden import leiden
from cliquescope.algorithms.partitions import modularity
from cliquescope.cli import main
from cliquescope.cli.reference import generated_files
from cliquescope.core.graph.adjacency import Csr
from cliquescope.procedures.registry import PROCEDURES
from kit import ROOT
from kit.networks import SHARED_DATA
from tests.graphs import clusters, graphs
from tests.support import edge_frame, facts, load_films, needs_shared, rows, scratch_database, value


def csr_of(graph):
    ends = np.array(list(graph.to_directed().edges), np.int32).reshape(-1, 2)
    return Csr.from_pairs(ends[:, 0], ends[:, 1], len(graph))


@given(graphs)
def test_coreness_equals_networkx(graph):
    assert dict(enumerate(coreness(csr_of(graph)).tolist())) == nx.core_number(graph)


@given(graphs, st.booleans(), st.sampled_from([0, 0.5, 1, 3]), st.integers(0, 9))
def test_leiden_communities_are_connected_and_numbered_by_size(graph, weighted, resolution, seed):
    csr, rng = csr_of(graph), random.Random(seed)
    nx.set_edge_attributes(
        graph,
        {edge: rng.choice([0, 0.1, 1, 7]) if weighted else 1 for edge in graph.edges},
        "weight",
    )
    weights = np.array(
        [graph.edges[edge]["weight"] for edge in zip(csr.rows, csr.neighbors, strict=True)],
        np.float64,
    )
    found = leiden(csr, weights if weighted else None, resolution, seed)
    groups = [np.flatnonzero(found == each).tolist() for each in range(found.max(initial=-1) + 1)]
    assert all(nx.is_connected(graph.subgraph(each)) for each in groups)
    assert groups == sorted(groups, key=lambda each: (-len(each), each))
    if weights.any():
        expected = nx.community.modularity(graph, groups, resolution=resolution)
        assert modularity(csr, weights, found, resolution) == pytest.approx(expected)


def test_leiden_is_the_same_at_any_thread_count(monkeypatch):
    graph = csr_of(nx.random_partition_graph([200] * 100, 0.1, 0.0005, seed=1))
    found = []
    for threads in ("1", "4"):
        monkeypatch.setenv("CLIQUESCOPE_THREADS", threads)
        found.append(leiden(graph, None, 1.0, 0).tolist())
    assert found[0] == found[1]
    assert igraph.compare_communities(found[0], np.repeat(range(100), 200).tolist(), "nmi") > 0.95


@needs_shared
@pytest.mark.parametrize(
    "name",
    ["plain/email-Enron.txt.gz", "plain/CA-CondMat.txt.gz", "community/email-Eu-core.txt.gz"],
)
def test_real_networks(db, name):
    db.load(SHARED_DATA / name)
    expected, cores = facts()["graphs"][name], db.coreness()
    assert cores.stats == {"degeneracy": expected["degeneracy"], "nodeCount": expected["nodes"]}
    assert (cores.to_polars()["coreness"] == expected["degeneracy"]).sum() == expected[
        "degeneracy_core_nodes"
    ]
    random.seed(0)
    peer = igraph.Graph.TupleList(rows(db, "MATCH CLIQUE (a), (b) RETURN a.id, b.id"))
    assert db.leiden().stats["modularity"] > peer.community_leiden("modularity").modularity - 0.005


def test_loops_and_parallel_edges_do_not_count(db):
    db.load(edge_frame("a b; a b; b a; a c; b c; b d; c d; b b; e e"))
    assert db.coreness().to_polars().rows() == [("Node", key, 2 * (key != "e")) for key in "abcde"]


def test_small_gains_survive_a_huge_weight(db):
    db.load(edge_frame("a b 1; b c 1; a c 1; d e 1; e f 1; d f 1; x y 1e18"))
    assert clusters(db.leiden(weight_property="weight")) == ["abc", "def", "xy"]


def test_a_ring_is_cut_alike_in_any_row_order():
    edges, found = ["a b", "b c", "c d", "d e", "e f", "f a"], []
    for text in (edges, [each[::-1] for each in edges[::-1]]):
        with scratch_database() as db:
            db.load(edge_frame(";".join(text)))
            assert db.leiden().stats["modularity"] == pytest.approx(1 / 6)
            found.append(clusters(db.leiden()))
    assert found[0] == found[1]


def test_parallel_weights_merge_by_maximum_unless_summed(db):
    db.load(edge_frame("a b 3; b c 2; c b 2; b c 2; c d 3; d a 2"))
    assert clusters(db.leiden(weight_property="weight")) == ["ab", "cd"]
    assert clusters(db.leiden(weight_property="weight", merge_weights="sum")) == ["ad", "bc"]


@pytest.mark.parametrize("weight", ["nan", "inf", "-1"])
def test_an_unusable_weight_is_named(db, weight):
    db.load(edge_frame(f"a b 5; b c {weight}; a c 1"))
    with pytest.raises(QueryError, match="LINK relationship from Node 'b' to Node 'c' has"):
        db.leiden(weight_property="weight")


def test_an_empty_network(db):
    db.load_nodes(pl.DataFrame({"id": pl.Series(dtype=pl.String)}), label="P", key="id")
    assert rows(db, "CALL cliquescope.leiden.stats()") == [(0, 0.0, 0)]
    assert (list(db.coreness()), db.coreness().write("core")["nodePropertiesWritten"]) == ([], 0)


def test_call_composes_with_other_clauses(db):
    query = """CALL cliquescope.coreness.stream({nodeLabels: ['Person', 'Film']}) YIELD node AS p, coreness
        WHERE p:Person AND p.name < 'C' MATCH CLIQUE (p), (s:Place) RETURN p.name, coreness, count(s) ORDER BY p.name"""
    assert rows(load_films(db), query) == [("Ann", 1, 1), ("Bob", 1, 2)]
    assert (
        value(db, "UNWIND [1, 2] AS x CALL cliquescope.coreness.stream YIELD node RETURN count(*)")
        == 16
    )


def test_show_procedures_lists_every_mode(db):
    listed = {row["name"]: row for row in load_films(db).query("SHOW PROCEDURES")}
    assert listed["cliquescope.leiden.write"]["options"][-2:] == ["writeProperty", "overwrite"]
    assert listed["cliquescope.coreness.stream"]["yields"] == ["node", "coreness"]
    assert (
        value(db, "SHOW PROCEDURES YIELD name WHERE name CONTAINS 'coreness' RETURN count(*)") == 3
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("cliquescope.corenes.stream()", "did you mean `cliquescope.coreness.stream`"),
        ("cliquescope.coreness.stream('graph', {})", "no graph name"),
        ("cliquescope.coreness.stream({nodeLabel: ['Film']})", "did you mean `nodeLabels`"),
        ("cliquescope.coreness.stream({nodeLabels: ['Flim']})", "did you mean `Film`"),
        ("cliquescope.coreness.write()", "`writeProperty` is required"),
        ("cliquescope.leiden.stats({resolution: -1})", "`resolution` must be a number from 0"),
        ("cliquescope.leiden.stats({weightProperty: 'w'})", "No relationship has the property `w`"),
        ("cliquescope.leiden.stream() YIELD communityId", "did you mean `community`"),
    ],
)
def test_a_mistaken_call_gets_its_place_and_a_hint(db, call, message):
    with pytest.raises(QueryError, match=f"(?s){message}") as caught:
        load_films(db).query(f"CALL {call}")
    assert caught.value.span.line == 1


def test_python_options_are_checked_too(db):
    assert load_films(db).coreness(node_labels="Film").stats["nodeCount"] == 3
    with pytest.raises(QueryError, match="`seed` must be a whole number"):
        db.leiden(seed=0.5)


def test_each_procedure_is_a_command(db, path, capsys):
    load_films(db)
    main(
        [
            "coreness",
            str(path),
            "--node-labels",
            "Film",
            "--node-labels",
            "Place",
            "--format",
            "csv",
        ]
    )
    assert capsys.readouterr().out.split()[:2] == ["label,node,coreness", "Film,f1,1"]
    main(["leiden", str(path), "--resolution", "0", "--write", "group", "--format", "json"])
    assert json.loads(capsys.readouterr().out)[0]["communityCount"] == 1
    assert value(db, "MATCH CLIQUE (a), (b) RETURN max(a.group)") == 0


def test_the_reference_page_is_current():
    for file, text in generated_files().items():
        assert (ROOT / file).read_text("utf-8") == text, "run python -m cliquescope.cli.reference"


def test_a_column_that_is_not_declared_is_an_error(db):
    db.load(edge_frame("a b"))
    misspelt = replace(PROCEDURES["coreness"], yields={"node": "node", "core": "integer"})
    with pytest.raises(ValueError, match="gives `coreness`, which is not in its `yields`"):
        list(misspelt.run(db._procedure_context))
