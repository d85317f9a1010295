"""Every format, in small files of the tests' own."""

import datetime as dt
import gzip
import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import networkx as nx
import numpy as np
import openpyxl
import polars as pl
import pytest
import scipy.sparse

from cliquescope import LoadError
from tests.files import sizes, workbook
from tests.graphs import by_node
from tests.support import nodes, rows, scratch_database

LINKS = "MATCH (a)-[r]->(b) RETURN a.id, type(r), b.id, properties(r) ORDER BY a.id, b.id"


def test_a_spreadsheet_mixes_numbers_and_text(db, tmp_path):
    db.load(
        workbook(
            tmp_path / "e.xlsx",
            Empty=[],
            Links=[["source", "target"], [101, "B7"], ["B7", 102], ["102", "101"]],
        )
    )
    assert by_node(db.triangles(), "triangles") == {"101": 1, "102": 1, "B7": 1}


def test_a_spreadsheet_as_people_make_it(db, tmp_path):
    cells = [
        ["Our people"],
        [],
        [None, "ID", "born", "seen", "share", "ok", "code"],
        [None, 1, dt.date(1990, 1, 2), dt.datetime(2020, 1, 1), 0.1 + 0.2, True, "007"],
        [],
        [None, 2, None, dt.datetime(2020, 1, 1, 9, 30), 1.234, False, "x"],
    ]
    file = workbook(tmp_path / "p.xlsx", Notes=[["read me"]], People=cells)
    with pytest.raises(LoadError, match=r"(?s)has 2 sheets.*`Notes`, `People`"):
        db.load_nodes(file, label="P", key="id")
    db.load_nodes(file, label="P", key="id", sheet="people")
    assert nodes(db) == [
        {
            "id": "1",
            "born": dt.date(1990, 1, 2),
            "seen": dt.datetime(2020, 1, 1),
            "share": 0.3,
            "ok": True,
            "code": "007",
        },
        {
            "id": "2",
            "born": None,
            "seen": dt.datetime(2020, 1, 1, 9, 30),
            "share": 1.234,
            "ok": False,
            "code": "x",
        },
    ]
    with pytest.raises(LoadError, match="sheet `People`, row 6: column `born` is empty"):
        db.load_nodes(file, label="Q", key="born", sheet="People")


RECORDS = [
    {"id": 7, "tags": ["a"], "at": {"city": "Rome"}, "x": 1, "code": "007"},
    {"id": "b", "x": 2.5, "born": "2020-01-02", "code": "12"},
]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("p.json", json.dumps(RECORDS, indent=1)),
        ("p.json", json.dumps({"count": 2, "data": RECORDS})),
        ("p.jsonl", "\ufeff" + "\r\n\r\n".join(map(json.dumps, RECORDS))),
    ],
)
def test_json_tables(db, write, name, text):
    db.load_nodes(write(name, text), label="P", key="id")
    assert nodes(db) == [
        {"id": "7", "tags": ["a"], "at.city": "Rome", "x": 1.0, "born": None, "code": "007"},
        {
            "id": "b",
            "tags": None,
            "at.city": None,
            "x": 2.5,
            "born": dt.date(2020, 1, 2),
            "code": "12",
        },
    ]


def test_a_type_or_a_name_may_first_show_in_the_last_line(db, write):
    lines = [
        {"source": f"n{each}", "target": f"n{each + 1}", "weight": 1} for each in range(30_000)
    ]
    lines.append({"source": "n0", "target": "n2", "weight": 0.25, "note": "late"})
    db.load(write("e.jsonl", "\n".join(map(json.dumps, lines))))
    db.load(
        write(
            "e.csv", pl.DataFrame(lines, infer_schema_length=None).write_csv().replace("1.0", "1")
        ),
        type="CSV",
    )
    assert rows(db, "MATCH ()-[r]->() RETURN type(r), sum(r.weight), count(r.note)") in (
        [(each, 30_000.25, 1) for each in order] for order in (("CSV", "LINK"), ("LINK", "CSV"))
    )


def test_sql_tables_and_queries(db, tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as shop:
        shop.executescript("""CREATE TABLE "my people" (id INTEGER, name TEXT, born DATE, spent NUMERIC);
            INSERT INTO "my people" VALUES (1, '50%: x', '1990-01-02', 1), (2, NULL, NULL, 2.5)""")
    url = f"sqlite:///{tmp_path}/shop.db"
    db.load_nodes(url, table="my people", label="P", key="id")
    db.load_edges(
        url,
        query="SELECT id AS a, 2 AS b FROM \"my people\" WHERE name LIKE '50%: x'",
        type="T",
        source=("P", "a"),
        target=("P", "b"),
    )
    assert nodes(db) == [
        {"id": 1, "name": "50%: x", "born": dt.date(1990, 1, 2), "spent": 1.0},
        {"id": 2, "name": None, "born": None, "spent": 2.5},
    ]
    assert rows(db, LINKS) == [(1, "T", 2, {})]
    for source, options, message in (
        (url, {"query": 'DROP TABLE "my people"'}, "readonly"),
        (url, {"table": "nobody"}, "no such table"),
        (url + "x", {"table": "t"}, "There is no file"),
        ("nothing://ann:secret@localhost/db", {"table": "t"}, r"nothing://ann:\*\*\*@localhost"),
    ):
        with pytest.raises(LoadError, match=message):
            db.load_nodes(source, label="P", key="id", **options)


def test_graphml_defaults_are_applied(db, write):
    text = """<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
      <key id="k" for="edge" attr.name="weight" attr.type="double"><default>5</default></key>
      <graph edgedefault="undirected"><node id="a"/><node id="b"/><node id="c"/>
        <edge source="a" target="b"><data key="k">2</data></edge>
        <edge source="b" target="c"><data key="k"> 2 </data></edge><edge source="a" target="c"/>
      </graph></graphml>"""
    db.load(write("g.graphml", text))
    assert by_node(db.betweenness(length_property="weight"), "score") == {"a": 0, "b": 1, "c": 0}


def small_graph():
    graph = nx.MultiDiGraph()
    graph.add_nodes_from([("é", {"age": 3, "name": "007"}), ("b", {"age": 4}), "alone"])
    graph.add_edges_from([("é", "b", {"w": 0.5}), ("é", "b", {"w": 1.5}), ("b", "b", {"w": 2.0})])
    return graph


@pytest.mark.parametrize("form", ["object", "graphml", "gml", "node-link", "cytoscape"])
def test_what_networkx_writes(db, tmp_path, write, form):
    graph = small_graph()
    source = {
        "object": lambda: graph,
        "graphml": lambda: write(
            "g.graphml.gz", gzip.compress("\n".join(nx.generate_graphml(graph)).encode())
        ),
        "gml": lambda: write("g.gml", "\n".join(nx.generate_gml(graph))),
        "node-link": lambda: write("g.json", json.dumps(nx.node_link_data(graph, edges="links"))),
        "cytoscape": lambda: write("g.cyjs", json.dumps(nx.cytoscape_data(graph))),
    }[form]()
    db.load(source)
    assert not any(each.added for each in db.load(source).relationships)
    name = "label" if form == "gml" else "id"
    assert rows(db, f"MATCH (n:Node) RETURN n.{name} AS id, n.age, n.name = '007' ORDER BY id")[
        2
    ] == ("é", 3, True)
    assert rows(db, f"MATCH (a)-[r:LINK]->(b) RETURN a.{name}, b.{name}, r.w ORDER BY r.w") == [
        ("é", "b", 0.5),
        ("é", "b", 1.5),
        ("b", "b", 2),
    ]
    assert sizes(db)[0] == {"Node": 3}


def test_matrices_and_two_sided_lists(write):
    symmetric = scipy.sparse.csr_array(np.array([[0, 2, 0], [2, 1, 0], [0, 0, 0]]))
    for source, labels, links in (
        (symmetric, {"Node": 3}, [(1, "LINK", 0, {"weight": 2}), (1, "LINK", 1, {"weight": 1})]),
        (
            scipy.sparse.coo_matrix(np.array([[False, True, False]])),
            {"Row": 1, "Column": 3},
            [(0, "LINK", 1, {})],
        ),
        (
            write(
                "m.mtx", "%%MatrixMarket matrix coordinate real general\n% c\n2 2 2\n1 2 .5\n2 1 .5"
            ),
            {"Node": 2},
            [("1", "LINK", "2", {"weight": 0.5}), ("2", "LINK", "1", {"weight": 0.5})],
        ),
        (
            write("out.x", "% bip unweighted\n1 1\n1 2\n"),
            {"Left": 1, "Right": 2},
            [("1", "LINK", "1", {}), ("1", "LINK", "2", {})],
        ),
    ):
        with scratch_database() as db:
            db.load(source)
            assert (sizes(db)[0], rows(db, LINKS)) == (labels, links)


def test_id_spaces_keep_equal_ids_apart(db, write):
    files = [
        write("a.csv", "id:ID(Author){id-type:long}|tags:string[]|:IGNORE|:IGNORE\n1|x;y||\n2|x||"),
        write("p.csv", ":ID(Paper)\tyear:int\tseen:date\n1\t1999\t2020-01-02\n2\t\t"),
        write("w.csv", ":START_ID(Author),:END_ID(Paper),:TYPE\n1,1,WROTE\n1,2,WROTE\n2,2,WROTE\n"),
    ]
    db.load(files)
    assert db.betweenness().to_polars().rows() == [
        ("Author", 1, 2),
        ("Author", 2, 0),
        ("Paper", "1", 0),
        ("Paper", "2", 2),
    ]
    assert (nodes(db, "Author")[0], nodes(db, "Paper")[0]) == (
        {"id": 1, "tags": ["x", "y"]},
        {"id": "1", "year": 1999, "seen": dt.date(2020, 1, 2)},
    )
    with pytest.raises(LoadError, match=r"more.csv, line 3: there is no node '9'"):
        db.load(more := write("more.csv", ":START_ID(Author),:END_ID(Paper)\n2,1\n2,9\n"))
    assert db.load(more, type="READ", on_missing="skip").skipped_rows.rows() == [
        (str(more), 3, "(Author)-[READ]->(Paper)", "there is no Paper 9", "there is no such Paper")
    ]
    with pytest.raises(LoadError, match="nodes of several labels have the id '1'"):
        db.load(write("any.csv", "~from,~to\n1,2\n"))


def test_apocs_csv_and_graphml(write):
    csv = '"_id","_labels","name","_start","_end","_type","since"\n"0",":Person:Actor","Ann",,,,\n"1",":Person","Bob",,,,\n,,,"0","1","KNOWS","1993"\n'
    xml = """<graphml><key id="name" for="node" attr.name="name"/><key id="since" for="edge" attr.name="since" attr.type="long"/><graph>
        <node id="0" labels=":Person:Actor"><data key="labels">:Person:Actor</data><data key="name">Ann</data></node>
        <node id="1" labels=":Person"><data key="name">Bob</data></node>
        <edge source="0" target="1" label="KNOWS"><data key="label">KNOWS</data><data key="since">1993</data></edge></graph></graphml>"""
    for file in (write("all.csv", csv), write("all.graphml", xml)):
        with scratch_database() as db:
            db.load(file)
            assert rows(
                db,
                "MATCH (a:Actor)-[r:KNOWS]->(b) RETURN labels(a), properties(a), properties(r), b.name",
            ) == [(["Person", "Actor"], {"id": "0", "name": "Ann"}, {"since": 1993}, "Bob")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "e.jsonl",
            '{"source": 1, "target": 2}\n\n{"source": 1,\n{"source": 2, "target": 3}',
            "e.jsonl, line 3 is not valid JSON",
        ),
        ("e.json", '[\n{"source": 1, "target": 2},\n]', "e.json, line 2 is not valid JSON"),
        ("e.json", "[[1, 2]]", "item 1 is no JSON object"),
        (
            "g.json",
            '{"nodes": [{"id": 1}], "links": [{"source": 1, "target": 2}]}',
            "link 1: there is no node 2",
        ),
        (
            "g.graphml",
            "<graphml>\n<graph>\n<node id='a'></graph>",
            "not valid XML: mismatched tag: line 3",
        ),
        (
            "g.graphml",
            "<graphml><key id='k' attr.type='int'/><graph>\n<node id='a'><data key='k'>x</data></node></graph></graphml>",
            "line 2: 'x' in column `k` is not a valid integer",
        ),
        ("g.xml", "<html/>", "not <graphml>"),
        (
            "g.gml",
            "graph [\n node [ id 1 ]\n edge [ source 1 target 2 ] ]",
            "line 3: there is no node '2'",
        ),
        (
            "m.mtx",
            "%%MatrixMarket matrix coordinate real general\n2 2 1\n3 1 1\n",
            "not valid Matrix Market: Line 3",
        ),
        ("b.xlsx", "source,target", "Cannot read .* as a workbook"),
    ],
)
def test_a_bad_file_gets_its_place_and_cause(db, path, write, name, content, message):
    with pytest.raises(LoadError, match=message):
        db.load(write(name, content))
    assert not path.exists()


@pytest.mark.skipif(sys.platform != "linux", reason="The memory cap needs Linux.")
def test_inputs_past_the_limits_are_refused_within_a_memory_cap(tmp_path, write):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["ZZ1000000"] = "source", "stray"
    book.save(tmp_path / "stray.xlsx")
    entities = "".join(f'<!ENTITY e{each + 1} "{f"&e{each};" * 10}">' for each in range(12))
    files = {
        tmp_path / "stray.xlsx": "spans more than",
        write("deep.json", "[" * 10**6): "nests too deep",
        write(
            "deeper.json", '[{"source": 1, "target": 2, "x": ' + "[" * 50 + "]" * 50 + "}]"
        ): "nests too deep",
        write(
            "wide.jsonl", "\n".join(f'{{"k{each}": 1}}' for each in range(3000))
        ): "columns or more",
        write("deep.graphml", "<graphml>" + "<a>" * 10**6): "nest too deep",
        write(
            "laughs.graphml", f'<!DOCTYPE g [<!ENTITY e0 "x">{entities}]><graphml>&e12;</graphml>'
        ): "entities",
        write("deep.gml", "graph [ " + "a [ " * 10**4): "nests too deep",
        write(
            "huge.mtx",
            "%%MatrixMarket matrix coordinate real general\n9000000000 9000000000 1\n1 1 1\n",
        ): "the limit is",
        write(
            "long.mtx", "%%MatrixMarket matrix coordinate real general\n9 9 9000000000\n1 1 1\n"
        ): "too short",
        write(
            "labels.csv", ":ID,:LABEL\n" + "".join(f"{each},L{each}\n" for each in range(3000))
        ): "the limit is 2,000",
        write("deep.toml", "a = " + "[" * 10**5): "not valid TOML",
    }
    script = """import resource, sys, cliquescope
resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
for file in sys.argv[2:]:
    try:
        cliquescope.connect(sys.argv[1]).load(file)
    except cliquescope.LoadError as error:
        print(error.problem.splitlines()[0])"""
    done = subprocess.run(
        [sys.executable, "-c", script, tmp_path / "x.db", *files],
        capture_output=True,
        text=True,
        check=True,
    )
    for expected, found in zip(files.values(), done.stdout.splitlines(), strict=True):
        assert expected in found
