"""What a load does to a network that is already stored, on every store."""

import datetime as dt

import pandas as pd
import polars as pl
import pytest

from cliquescope import LoadError
from tests.support import edge_frame, load_films, nodes, rows, value


def load(db, **columns):
    options = {name: columns.pop(name) for name in ["on_conflict"] if name in columns}
    return db.load_nodes(pl.DataFrame(columns), label="P", key="id", **options).nodes[0]


def test_nodes_are_upserted_and_keep_what_a_load_does_not_name(db):
    load(db, id=["a", "b"], x=[1, 2], y=["p", "q"])
    report = load(db, id=["a", "b", "c", "c"], x=[1, None, 3, 3])
    assert (report.read, report.added, report.updated, report.unchanged, report.merged) == (
        4,
        1,
        1,
        1,
        1,
    )
    assert nodes(db) == [
        {"id": "a", "x": 1, "y": "p"},
        {"id": "b", "x": None, "y": "q"},
        {"id": "c", "x": 3, "y": None},
    ]


@pytest.mark.parametrize(("policy", "kept"), [("first", 1), ("last", 3)])
def test_conflicting_rows_on_request(db, policy, kept):
    load(db, id=["a", "b", "a"], x=[1, 2, 3], on_conflict=policy)
    assert nodes(db) == [{"id": "a", "x": kept}, {"id": "b", "x": 2}]


def test_the_first_load_fixes_the_key_type(db, write):
    load(db, id=[7, 10])
    db.load_nodes(write("p.csv", "id,x\n7,1\n8,2\n"), label="P", key="id")
    db.load_nodes(pd.DataFrame({"id": [9.0]}), label="P", key="id")
    assert [each["id"] for each in nodes(db)] == [7, 8, 9, 10]
    with pytest.raises(LoadError, match="line 2: the key '007' cannot become an integer unchanged"):
        db.load_nodes(write("p.csv", "id\n007\n"), label="P", key="id")


def test_a_later_load_converts_attributes_where_nothing_is_lost(db, write):
    load(db, id=["a"], size=[1], code=["x1"])
    db.load_nodes(write("p.csv", "id,Size,code\nb,2.5,12\n"), label="P", key="id")
    assert nodes(db) == [
        {"id": "a", "size": 1.0, "code": "x1"},
        {"id": "b", "size": 2.5, "code": "12"},
    ]
    assert type(nodes(db)[0]["size"]) is float
    with pytest.raises(LoadError, match="row 2: 'big' is text, but `size` holds float values"):
        load(db, id=["c", "d"], size=["3", "big"])


def test_every_kind_comes_back_as_it_went_in(db, connect):
    values = {
        "integer": -(2**63),
        "float": 0.1 + 0.2,
        "infinite": float("-inf"),
        "text": "007",
        "boolean": False,
        "date": dt.date(987, 6, 5),
        "datetime": dt.datetime(2024, 2, 29, 23, 59, 59, 999_999),
        "instant": dt.datetime(1969, 1, 1, 12, tzinfo=dt.UTC),
        "time": dt.time(0, 0, 0, 1),
        "duration": dt.timedelta(-3, 2, 1),
        "set": ['a"b', "c\\", "é\n😀", ""],
    }
    load(db, id=["a", "b"], **{name: [each, None] for name, each in values.items()})
    for each in (db, connect()):
        assert nodes(each) == [{"id": "a", **values}, {"id": "b", **dict.fromkeys(values)}]


def test_repeated_rows_are_kept_but_a_rerun_adds_nothing(db):
    def counts(text, **options):
        report = db.load(edge_frame(text), **options).relationships[0]
        return (
            report.added,
            report.unchanged,
            report.absent,
            report.deleted,
            db.info()["relationships"][0]["count"],
        )

    assert counts("a b 1; a b 1; b c 2") == (3, 0, 0, 0, 3)
    assert counts("b c 2; a b 1; a b 1") == (0, 3, 0, 0, 3)
    assert counts("a b 1; a b 1; a b 1; b c 5", append=True) == (2, 2, 1, 0, 5)
    assert "replace=True" in db.load(edge_frame("a b 1")).notes[0]
    assert counts("a c 1", replace=True) == (1, 0, 0, 5, 1)
    assert rows(db, "MATCH CLIQUE (a), (b) RETURN a.id, b.id") == [("a", "c")]


def test_replace_leaves_other_types_and_labels(db):
    load_films(db)
    db.load_edges(
        edge_frame("1 Oslo"),
        type="BORN_IN",
        source=("Person", "source"),
        target=("Place", "target"),
        replace=True,
    )
    counts = {each["type"]: each["count"] for each in db.info()["relationships"]}
    assert counts == {"ACTED_IN": 4, "BORN_IN": 1, "LIVES_IN": 1, "SHOT_IN": 3}


def test_keys_are_scoped_by_label_and_unknown_ones_are_named(db, write):
    for label in ("Author", "Paper"):
        db.load_nodes(write("n.csv", "id\n1\n2\n"), label=label, key="id")
    file = write("wrote.csv", "author,paper\n1,1\n1,2\n2,2\n2,9\n")
    roles = {"type": "WROTE", "source": ("Author", "author"), "target": ("Paper", "paper")}
    with pytest.raises(
        LoadError, match=r"wrote.csv, line 5: there is no Paper '9'\nHint: .*on_missing"
    ):
        db.load_edges(file, **roles)
    assert db.info()["relationships"] == []
    assert db.load_edges(file, **roles, on_missing="skip").relationships[0].skipped == 1
    assert value(db, "MATCH CLIQUE (), () RETURN count(*)") == 3
    assert db.load_edges(file, **roles, on_missing="create").nodes[0].added == 1
    assert value(db, "MATCH CLIQUE (), () RETURN count(*)") == 4


def test_another_column_cannot_quietly_become_the_key(db):
    load(db, id=["a"], name=["Ann"])
    with pytest.raises(LoadError, match="the key of P is `id`, not `name`"):
        db.load_nodes(pl.DataFrame({"name": ["Ann"]}), label="P", key="name")


NAMES = [
    "it's",
    'say "x"',
    "a`b",
    "back\\slash",
    "\\u0060",
    "x` DETACH DELETE n //",
    "x; DROP TABLE y; --",
    "Case",
    "case",
    "sqlite_x",
    "source",
    "^a.*$",
    "*",
]


def test_names_and_values_stay_data(db, connect):
    def quoted(name):
        return "`" + name.replace("`", "``") + "`"

    frame = pl.DataFrame({"id": NAMES[:2]} | {name: [name, None] for name in NAMES})
    for name in NAMES:
        db.load_nodes(frame, label=name, key="id")
        edges = pl.DataFrame({"s": NAMES[:1], "t": NAMES[1:2], name: [name]})
        db.load_edges(edges, type=name, source=(name, "s"), target=(name, "t"))
    db = connect()
    for name in map(quoted, NAMES):
        ((first, second),) = rows(
            db,
            f"MATCH CLIQUE (a:{name}), (b:{name}) VIA :{name} WHERE a.{name} IS NOT NULL RETURN a, b",
        )
        assert (dict(first), dict(second)) == (
            {"id": NAMES[0]} | {each: each for each in NAMES},
            {"id": NAMES[1]},
        )
    assert {(each["type"], *each["properties"]) for each in db.info()["relationships"]} == {
        (each, each) for each in NAMES
    }


def test_another_key_column_needs_to_be_named_as_the_key(db):
    load(db, id=["a"], name=["Ann"])
    frame = pl.DataFrame({"person": ["a"], "n": [1]})
    with pytest.raises(LoadError, match="set key_name to 'id'"):
        db.load_nodes(frame, label="P", key="person")
    db.load_nodes(frame, label="P", key="person", key_name="id")
    assert nodes(db) == [{"id": "a", "name": "Ann", "n": 1}]


def test_a_small_later_file_is_read_by_the_stored_kinds(db, write):
    db.load_nodes(write("p.csv", "id,s,r\na,x;y,1.5\nb,x;z,2\nc,y;z,3\n"), label="P", key="id")
    db.load_nodes(write("p.csv", "id,s,r\nc,x;y,NA\n"), label="P", key="id")
    assert nodes(db)[2] == {"id": "c", "s": ["x", "y"], "r": None}


def test_text_that_is_no_integer_key_is_an_unknown_node(db, write):
    load(db, id=[1, 2])
    file = write("e.csv", "s,t\n1,2\n1,x\n01,2\n")
    report = db.load_edges(file, type="T", source=("P", "s"), target=("P", "t"), on_missing="skip")
    assert (report.relationships[0].added, report.relationships[0].skipped) == (1, 2)
