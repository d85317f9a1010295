"""Graph files that other tools are known to misread."""

import datetime as dt
import json

import pytest
from scipy.sparse import coo_array

from cliquescope import LoadError, Point
from tests.files import guesses, links
from tests.support import nodes

PLUS_TWO = dt.timezone(dt.timedelta(hours=2))


def test_an_edge_list_with_an_empty_end_or_one_name_twice(db, write):
    file = write("e.txt", "Name\tName\tScore\na\tb\t1\nb\t\t2\n")
    with pytest.raises(LoadError, match=r"line 3: .* is empty"):
        db.load(file)
    assert db.load(file, on_missing="skip").relationships[0].skipped == 1
    assert links(db, "Score") == [("a", "b", 1)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("name,ann,bob\nann,0,1\nbob,0,0\n", [("ann", "bob", 1)]),
        (",c,b,a\na,,2.5,0\nb,0,0,2.5\nc,0,0,0\n", [("b", "a", 2.5)]),
        (",0,1\n0,0,3\n1,4,0\n", [("0", "1", 3), ("1", "0", 4)]),
        ("name,a,b,c\na,NA,0,2\nb,0,NA,0\nc,0,0,NA\n", [("a", "c", 2)]),
        ('"","V1","V2","V3"\n"1",0,1,0\n"2",1,0,1\n"3",0,1,0\n', None),
        ("0.0,2.0,0.0\n2.0,0.0,1.0\n0.0,1.0,0.0\n", None),
        ("0,1,1\n1,0,0\n1,0,0\n", None),
        ("name,chess,golf,polo\nann,0,1,1\nbob,1,0,0\n", None),
    ],
)
def test_an_adjacency_matrix_is_no_edge_list(db, write, text, expected):
    if expected is None:
        with pytest.raises(LoadError, match="looks like a matrix"):
            db.load(write("m.csv", text))
    else:
        assert db.load(write("m.csv", text)).guesses[-1].kind == "matrix"
        assert links(db, "weight") == expected


@pytest.mark.parametrize(
    ("field", "entry", "weight"),
    [
        ("real", "1.5D+02", 150.0),
        ("float", "2.5d-1", 0.25),
        ("real", "1,5", None),
        ("integer", "3.000e+00", 3.0),
    ],
)
def test_matrix_market_as_other_programs_write_it(db, write, field, entry, weight):
    file = write(
        "m.mtx", f"%%MatrixMarket matrix coordinate {field} general\n2 2 2\n1 2 {entry}\n2 1 0\n"
    )
    if weight is None:
        with pytest.raises(LoadError, match="line 3"):
            db.load(file)
    else:
        assert (guesses(db.load(file)), links(db, "weight")) == (
            [(None, "zeros", 1, None)],
            [("1", "2", weight)],
        )


def test_a_stored_zero_is_no_link(db):
    db.load(coo_array(([0, 5], ([0, 1], [1, 2])), shape=(3, 3)))
    assert links(db, "weight") == [(1, 2, 5)]


def test_the_options_of_neo4j_admin(db, write):
    header = '"id:ID(G){label:Person,id-type:long}",at:datetime{timezone:+02:00},z:datetime,t:time{timezone:+02:00},p:point{crs:WGS-84},v:float[]'
    full = '1,2024-01-01T12:00,2024-07-01T12:00[Europe/Oslo],12:00,"{latitude:59.9, longitude:10.7}",1;2.5'
    people = write("p.csv", f"{header}\n{full}\n2,2024-01-01T12:00Z,2024-07-01T12:00,,,\n")
    db.load([people, write("k.csv", ":START_ID:int,:END_ID:int\n01,2\n")])
    first, second = nodes(db, "Person")
    assert [each.hour for each in (first["at"], first["z"], second["at"], second["z"])] == [
        10,
        10,
        12,
        12,
    ]
    assert (first["t"], first["p"], first["v"]) == (
        dt.time(12, tzinfo=PLUS_TWO),
        Point(4326, (10.7, 59.9)),
        [1.0, 2.5],
    )
    assert links(db) == [(1, 2)]


def test_apoc_with_types_and_gremlin_with_escapes(db, write):
    header = "_id:id,_labels:label,code:string,age:long,_start:id,_end:id,_type:label,since:long"
    db.load(write("a.csv", f"{header}\n0,:P,1.10,30,,,,\n1,:P,2,40,,,,\n,,,,0,1,KNOWS,1999\n"))
    assert (nodes(db)[0], links(db, "since")) == (
        {"id": "0", "code": "1.10", "age": 30},
        [("0", "1", 1999)],
    )
    db.load(write("g.csv", "~id,~label,tags:String[]\nv,G,a;b\\;c\n"))
    assert nodes(db, "G")[0]["tags"] == ["a", "b;c"]


@pytest.mark.parametrize(
    ("ids", "expected"), [(["a", "b"], ("b", "a")), ([10, 20], (20, 10)), ([1, 0], (1, 0))]
)
def test_node_link_json_whose_links_give_places(db, write, ids, expected):
    graph = {"nodes": [{"id": each} for each in ids], "links": [{"source": 1, "target": 0}]}
    db.load(write("g.json", json.dumps(graph)))
    assert links(db) == [expected]


def test_cytoscapes_flat_list(db, write):
    elements = [
        {"data": {"id": each}, "position": {"x": 1, "y": 2}, "grabbed": False} for each in "ab"
    ]
    db.load(
        write(
            "g.json", json.dumps([*elements, {"data": {"id": "e", "source": "a", "target": "b"}}])
        )
    )
    assert links(db) == [("a", "b")]


def test_gml_keeps_an_edges_key_and_a_line_break(db, write):
    text = 'graph [ node [ id 1 note "two\nlines &amp; &#228;" ] node [ id 2 ] # ]\n edge [ source 1 target 2 key "owner" ] ]'
    db.load(write("g.gml", text))
    assert (nodes(db, "Node")[0]["note"], links(db, "key")) == (
        "two\nlines & ä",
        [("1", "2", "owner")],
    )
    assert [row["line"] for row in db.sources(type="LINK")] == [3]


def test_a_header_for_neo4j_admin_below_other_lines_is_no_edge(db, write):
    with pytest.raises(LoadError, match="line 3: this header is not the file's first line"):
        db.load(write("n.csv", "Exported,today\n\nid:ID,name,:LABEL\n1,Ann,P\n"))
