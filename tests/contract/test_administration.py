"""Copies, further labels, drops and checks behave alike on every store."""

import polars as pl
import pytest

from cliquescope import StoreError
from tests.every_kind import contents, load_every_kind
from tests.support import load_films, rows, scratch_database, value


def test_a_copy_there_and_back_keeps_every_value_and_type(connect):
    with scratch_database() as first, scratch_database() as last:
        load_every_kind(first).copy_to(connect())
        again = first.copy_to(middle := connect())
        middle.copy_to(last)
        assert contents(last) == contents(middle) == contents(first)
    assert not any(each.added + each.updated for each in again.nodes + again.relationships)
    assert middle.check() == {"ok": True, "findings": []}


def test_further_labels_and_unscored_attributes_last(db):
    load_films(db)
    score = "MATCH CLIQUE c = (:Film), (:Person) RETURN outlierness(c, $options)"
    before, without = (rows(db, score, {"options": each}) for each in ({}, {"ignore": ["year"]}))
    films = pl.DataFrame({"id": ["f1", "f2"], "year": [1950, 1990], "also": ["Old|Short", "Short"]})
    db.load_nodes(films, label="Film", key="id", labels="also", unscored=["year"])
    db.load_nodes(films.with_columns(also=pl.lit("Seen")), label="Film", key="id", labels="also")
    assert rows(db, score, {"options": {}}) == without
    assert rows(db, "MATCH (f:Short:Seen) RETURN f.id, f:Old ORDER BY f.id") == [
        ("f1", True),
        ("f2", False),
    ]
    assert db.drop_label("Short") == {
        "nodesDeleted": 0,
        "relationshipsDeleted": 0,
        "labelsRemoved": 2,
    }
    db.load_nodes(films.drop("also"), label="Film", key="id", unscored=[])
    film = db.info()["labels"][0]
    assert (film["furtherLabels"], film["unscored"], rows(db, score, {"options": {}})) == (
        ["Old", "Seen"],
        [],
        before,
    )


def test_dropping(db):
    load_films(db).coreness().write("core")
    assert db.drop_type("LIVES_IN") == {"relationshipsDeleted": 1}
    assert db.drop_label("Film") == {
        "nodesDeleted": 3,
        "relationshipsDeleted": 7,
        "labelsRemoved": 0,
    }
    with pytest.raises(StoreError, match="No procedure wrote a property `name`"):
        db.drop_property("name")
    with pytest.raises(StoreError, match="There is no label `Film`"):
        db.drop_label("Film")
    assert db.drop_property("core") == {"propertiesRemoved": 5}
    assert [
        (each["label"], each["written"], list(each["properties"])) for each in db.info()["labels"]
    ] == [("Person", [], ["born", "id", "name"]), ("Place", [], ["name"])]
    assert (value(db, "MATCH ()-[r]->() RETURN count(r)"), db.check()["findings"]) == (3, [])
    assert (
        db.load_nodes(pl.DataFrame({"number": [1]}), label="Film", key="number").nodes[0].added == 1
    )


@pytest.mark.parametrize("how", ["label", "type", "absent"])
def test_dropped_values_leave_the_disk(db, tmp_path, how):
    def files_with_it():
        files = (each for each in tmp_path.rglob("*") if each.is_file())
        return [each.name for each in files if b"Quixotic" in each.read_bytes()]

    name = "other" if how == "type" else "Quixotic"
    load_films(db).load_nodes(
        pl.DataFrame({"id": [1, 2], "name": [name, "x"]}), label="P", key="id"
    )
    links = pl.DataFrame({"a": [1], "b": [2], "note": ["Quixotic"]})
    db.load_edges(links, type="R", source=("P", "a"), target=("P", "b"))
    db.rebuild_derived()
    assert files_with_it()
    if how == "absent":
        db.load_nodes(pl.DataFrame({"id": [2]}), label="P", key="id", remove_absent=True)
    else:
        db.drop_type("R") if how == "type" else db.drop_label("P")
    assert files_with_it() == []
