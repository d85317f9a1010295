"""Every node and relationship knows its file, its line, and the load that last changed it."""

from pathlib import Path

import polars as pl
import pytest

from tests.support import nodes, rows, scratch_database

ENDS = {"type": "R", "source": ("P", "a"), "target": ("P", "b"), "on_missing": "create"}


def places(db, **which):
    return [
        (
            row.get("key") or row["source"] + row["target"],
            row["file"] and Path(row["file"]).name,
            row["line"],
            row["load"],
        )
        for row in db.sources(**which)
    ]


def test_a_node_belongs_to_the_load_that_last_changed_it(db, connect, write, other, monkeypatch):
    file = write("p.csv", "id,x\na,1\nb,2\n")
    monkeypatch.chdir(file.parent)
    db.load_nodes("p.csv", label="P", key="id")
    db.load_nodes(write("p.csv", "id,x\nc,3\na,1\nb,5\n"), label="P", key="id")
    db.load_nodes(write("q.csv", "id,x\nc,3\n"), label="P", key="id")
    db.load_edges(write("e.csv", "a,b\na,b\n\nb,d\n"), **ENDS)
    db.load_nodes(pl.DataFrame({"id": ["e"]}), label="P", key="id")
    other.create("P", "f")
    other.set("P", "a", "x", 7)
    assert places(connect(), label="P") == [
        ("a", "p.csv", 3, 1),
        ("b", "p.csv", 4, 2),
        ("c", "p.csv", 2, 2),
        ("d", "e.csv", 4, 3),
        ("e", "the frame", 1, 4),
        ("f", None, None, None),
    ]
    assert next(iter(db.sources(label="P")))["file"] == str(file)
    assert nodes(db)[0] == {"id": "a", "x": 7}


def test_parallel_relationships_each_have_their_own_line(db, write):
    def lines():
        weights = [w for (w,) in rows(db, "MATCH ()-[r]->() RETURN r.w ORDER BY r.w")]
        listed = [
            (row["properties"]["w"], row["line"], row["load"]) for row in db.sources(type="R")
        ]
        assert sorted(w for w, _, _ in listed) == weights
        return sorted(listed)

    db.load_edges(write("e.csv", "a,b,n,w\nx,y,1,30\nx,y,2,10\nx,y,3,20\n"), **ENDS)
    assert lines() == [(10, 3, 1), (20, 4, 1), (30, 2, 1)]
    db.load_edges(write("e.csv", "a,b,n,w\nx,y,3,25\nx,y,2,10\n"), **ENDS, key="n")
    assert lines() == [(10, 3, 1), (25, 2, 2), (30, 2, 1)]
    db.load_edges(write("e.csv", "a,b,n,w\nx,y,2,10\nx,y,2,10\n"), **ENDS, replace=True)
    assert lines() == [(10, 2, 1), (10, 3, 3)]


def test_a_copy_keeps_files_and_lines(db, write):
    with scratch_database() as first, scratch_database() as last:
        first.load_edges(write("e.csv", "a,b\nx,y\ny,z\n"), **ENDS)
        first.copy_to(db)
        db.copy_to(last)
        assert places(last, type="R") == [("xy", "e.csv", 2, 1), ("yz", "e.csv", 3, 1)]
        assert places(last, label="P") == places(first, label="P")


@pytest.mark.parametrize("how", ["drop", "remove_absent"])
def test_a_node_that_comes_back_does_not_inherit_its_old_source(db, write, other, how):
    db.load_nodes(write("p.csv", "id\na\n"), label="P", key="id")
    if how == "drop":
        db.drop_label("P")
    db.load_nodes(write("q.csv", "id\nb\n"), label="P", key="id", remove_absent=True)
    other.create("P", "a")
    assert places(db, label="P") == [("a", None, None, None), ("b", "q.csv", 2, 2)]
