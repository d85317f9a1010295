"""Files as other tools write them: each gives the network that was meant, or a refusal."""

import json

import igraph
import networkx as nx
import polars as pl
import pytest

from cliquescope import LoadError
from tests.files import sizes, workbook
from tests.support import nodes, rows, scratch_database, value

WEIGHTS = "MATCH ()-[r]->() RETURN r.weight ORDER BY r.weight"


def test_rows_of_several_files_are_different_nodes(db, write):
    write("jan.csv", "from,delay\nA,1\nB,2\n")
    write("feb.csv", "from,delay\nC,3\n")
    entity = 'flight = { label = "Flight", row = true, attributes = ["delay"] }'
    db.load(
        write("m.toml", f'[[tables]]\nfile = "*.csv"\nheader = true\n[tables.entities]\n{entity}')
    )
    found = [(each["row"], each["delay"]) for each in nodes(db, "Flight")]
    assert found == [("feb.csv:2", 3), ("jan.csv:2", 1), ("jan.csv:3", 2)]


@pytest.mark.parametrize("at_once", [False, True])
def test_labels_keep_two_graphs_with_the_same_ids_apart(db, tmp_path, write, at_once):
    for name, graph in (("One", nx.path_graph(3)), ("Two", nx.complete_graph(3))):
        nx.set_node_attributes(graph, "Anybody", "labelV")
        nx.write_graphml(graph, tmp_path / f"{name}.graphml")
        if not at_once:
            db.load(tmp_path / f"{name}.graphml", label=name)
    entries = (
        f'[[graphs]]\nfile = "{each}.graphml"\nlabel = "{each}"\n' for each in ("One", "Two")
    )
    db.load(write("both.toml", "".join(entries)))
    links = "MATCH (a:Anybody)-->(b) RETURN a:One AS one, b:One, count(*) ORDER BY one"
    assert rows(db, links) == [(False, False, 3), (True, True, 2)]


def test_a_stored_label_stays_the_primary_one(db, write):
    db.load(write("a.csv", "id:ID,:LABEL\n1,Person;Actor\n2,Person\n"))
    db.load(write("b.csv", "id:ID,:LABEL\n1,Person;Actor\n3,Person;Actor\n"))
    assert value(db, "MATCH (n) RETURN count(n)") == 3


@pytest.mark.filterwarnings("ignore:Infinite value")
def test_reals_in_igraphs_gml(db, tmp_path):
    graph = igraph.Graph([(0, 1), (1, 2), (2, 3)], edge_attrs={"weight": [1e-5, 2, float("inf")]})
    graph.vs["label"] = ["a 1e5 b", "Inf", "c", "d"]
    graph.write_gml(str(tmp_path / "g.gml"))
    db.load(tmp_path / "g.gml")
    assert rows(db, WEIGHTS) == [(1e-5,), (2,), (float("inf"),)]
    assert nodes(db, "Node")[0]["label"] == "a 1e5 b"


def test_whole_and_fractional_weights_in_networkxs_graphml(db, tmp_path):
    graph = nx.Graph([(0, 1, {"weight": 1}), (1, 2, {"weight": 2.5})])
    nx.write_graphml(graph, tmp_path / "g.graphml")
    db.load(tmp_path / "g.graphml")
    assert rows(db, WEIGHTS) == [(1,), (2.5,)]


def test_a_decimal_comma_leaves_a_spreadsheets_numbers_alone(db, tmp_path):
    workbook(tmp_path / "p.xlsx", one=[["id", "x"], ["a", 1.234], ["b", "2,5"]])
    db.load_nodes(tmp_path / "p.xlsx", label="P", key="id", decimal=",")
    assert [each["x"] for each in nodes(db)] == [1.234, 2.5]


def test_sets_with_escapes_come_back_from_csv(db, tmp_path):
    tags = [['say "hi"', "a\\b"], ["two\nlines", "it's"]]
    db.load_nodes(pl.DataFrame({"id": ["a", "b"], "tags": tags}), label="P", key="id")
    db.export(tmp_path / "out", format="csv")
    with scratch_database() as again:
        again.load(tmp_path / "out")
        assert nodes(again) == nodes(db)


def test_one_json_line_is_a_row(db, write):
    db.load_nodes(write("p.jsonl", '{"id": "a", "pets": [{"id": "b"}]}\n'), label="P", key="id")
    assert [each["id"] for each in nodes(db)] == ["a"]


ELEMENTS = [{"data": {"id": "b"}}, {"data": {"id": "a"}}, {"data": {"source": "a", "target": "b"}}]


@pytest.mark.parametrize(
    "graph",
    [
        ELEMENTS,
        {"elements": ELEMENTS},
        {"nodes": [{"key": "b"}, {"key": "a"}], "edges": [{"source": "a", "target": "b"}]},
    ],
)
def test_graphs_of_cytoscape_and_graphology(db, write, graph):
    db.load(write("g.json", json.dumps(graph)))
    assert rows(db, "MATCH (a)-->(b) RETURN a.id, b.id") == [("a", "b")]
    assert sizes(db)[0] == {"Node": 2}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("nodes.csv", "Id,Label\n1,Ann\n2,Bob\n", "table of nodes"),
        ("g.sif", "a pp b\nb pp c\n", "Cannot read .sif"),
        ("g.edgelist", "1 2 {}\n2 3 {}\n", "line 1.*Python dict"),
        ("g.json", '{"source": {"0": "a"}, "target": {"0": "b"}}', "orient"),
        ("g.json", '{"columns": ["source", "target"], "data": [["a", "b"]]}', "orient"),
    ],
)
def test_what_is_no_edge_list_is_refused(db, write, name, content, message):
    with pytest.raises(LoadError, match=message):
        db.load(write(name, content))


def test_networkx_nodes_that_would_merge_are_refused(db):
    with pytest.raises(LoadError, match="several nodes that are spelt 1"):
        db.load(nx.Graph([(1, "1")]))
