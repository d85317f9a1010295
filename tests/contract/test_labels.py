"""One name as both a primary and a further label. A node stays in the table it was loaded into."""

import polars as pl
import pytest

from tests.support import load_people_and_actors, rows

TABLES = {"Actor": [10, 11], "Person": [1, 2, 3]}
LINKS = "MATCH (a)-[r]->(b) RETURN a.id, b.id, r.w ORDER BY a.id"


def tables(db):
    found = {}
    for (node,) in rows(db, "MATCH (n) RETURN n ORDER BY n.id"):
        found.setdefault(node.labels[0], []).append(node.key)
    return found


def test_replacing_and_widening_stay_within_the_table(db):
    load_people_and_actors(db)
    ends = {"type": "R", "source": ("Actor", "a"), "target": ("Actor", "b")}
    report = db.load_edges(pl.DataFrame({"a": [11], "b": [10], "w": [8]}), **ends, replace=True)
    assert (report.relationships[0].deleted, rows(db, LINKS)) == (1, [(1, 2, 7), (11, 10, 8)])
    db.load_edges(pl.DataFrame({"a": [10], "b": [10], "w": [0.5]}), **ends)
    db.load_nodes(pl.DataFrame({"id": [10], "n": [0.5]}), label="Actor", key="id")
    assert repr(rows(db, LINKS)) == "[(1, 2, 7), (10, 10, 0.5), (11, 10, 8.0)]"
    assert (
        repr(rows(db, "MATCH (n) RETURN n.n ORDER BY n.id")) == "[(3,), (4,), (5,), (0.5,), (2.0,)]"
    )


def test_the_same_load_again_and_a_drop_of_the_further_label(db):
    people = load_people_and_actors(db)
    assert db.load_nodes(people, label="Person", key="id", labels="also").nodes[0].unchanged == 3
    counts = {"nodesDeleted": 2, "relationshipsDeleted": 1, "labelsRemoved": 2}
    assert (db.drop_label("Actor", dry_run=True), tables(db)) == (counts, TABLES)
    assert (db.drop_label("Actor"), tables(db)) == (counts, {"Person": [1, 2, 3]})
    assert rows(db, LINKS) == [(1, 2, 7)]


def test_a_drop_deletes_what_was_loaded_under_the_label(db):
    load_people_and_actors(db)
    assert db.drop_label("Person")["nodesDeleted"] == 3
    assert (tables(db), rows(db, LINKS)) == ({"Actor": [10, 11]}, [(10, 11, 7)])


def test_adding_a_label_moves_no_node(db, other):
    load_people_and_actors(db)
    ids = "MATCH CLIQUE c = (), () RETURN findingId(c) AS id ORDER BY id"
    before = rows(db, ids)
    db.load_nodes(
        pl.DataFrame({"id": [10], "l": [["Person"]]}), label="Actor", key="id", labels="l"
    )
    for label, key, further in (
        ("Actor", 11, "Person"),
        ("Person", 3, "Actor"),
        ("Person", 1, "A"),
    ):
        assert other.tag(label, key, further)
    assert (tables(db), rows(db, ids)) == (TABLES, before)


@pytest.mark.parametrize("second", ["Actor", "Zebra"])
def test_a_graph_files_labels_are_not_chosen_by_name(db, write, second):
    db.load(write("a.csv", f"id:ID,:LABEL\nann,Person;{second}\nbob,Person;{second}\n"))
    db.load(write("b.csv", "id:ID,:LABEL\ncy,Person\n"))
    assert tables(db) == {"Person": ["ann", "bob", "cy"]}


def test_a_graph_file_finds_a_node_in_the_table_that_holds_it(db, write):
    load_people_and_actors(db)
    db.load(write("a.csv", "id:ID,:LABEL,n:int\n2,Actor;Person,40\n11,Actor;Person,20\n"))
    assert (tables(db), rows(db, "MATCH (n) WHERE n.n > 9 RETURN count(n)")) == (TABLES, [(2,)])
