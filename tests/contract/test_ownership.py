"""A value that the user stored changes only under `overwrite`, and only on a node in the result."""

import datetime as dt

import polars as pl
import pytest

from cliquescope import StoreError
from tests.support import counts, load_films, load_four, nodes, rows, scratch_database


def column(db, name="v"):
    return [each.get(name) for each in nodes(db, "A")]


def test_writing_twice_beside_the_users_values(db):
    load_four(db).load_nodes(pl.DataFrame({"id": [3, 4], "w": [7, 8]}), label="A", key="id")
    written = [counts(db.coreness(node_labels=["X"]).write("w")) for _ in range(2)]
    assert (written, column(db, "w")) == ([(2, 0), (0, 0)], [1, 1, 7, 8])


@pytest.mark.parametrize(
    "users",
    [
        [10, 20, 30, 2**63 - 1],
        [0.5, 1.5, 2.0, 3.5],
        ["a", "b", "007", "[0]"],
        [True, False, True, False],
        [dt.date(2020, 1, day) for day in (1, 2, 3, 4)],
        [dt.timedelta(microseconds=each) for each in (5, 6, 1, 0)],
        [["a"], ["b"], ["c", "d"], []],
    ],
    ids=lambda users: type(users[0]).__name__,
)
def test_overwrite_leaves_other_nodes_values_and_types(db, connect, users):
    load_four(db, users)
    for result, ours in (
        (db.betweenness(node_labels=["X"]), [0.0, 0.0]),
        (db.coreness(node_labels=["X"]), [1, 1]),
        (db.diverse_cliques(node_labels=["X"], count=1), [[0], [0]]),
    ):
        result.write("v", overwrite=True)
        assert repr(column(connect())) == repr([*ours, *users[2:]])
    with scratch_database() as copy:
        db.copy_to(copy)
        assert repr(column(copy)) == repr(column(db))
    assert db.check()["findings"] == []
    assert db.drop_property("v") == {"propertiesRemoved": 2}
    assert repr(column(db)) == repr([None, None, *users[2:]])


def test_overwriting_some_nodes_does_not_claim_the_others(db):
    load_four(db).coreness(node_labels=["X"]).write("v", overwrite=True)
    with pytest.raises(StoreError, match="A nodes already have a property `v`"):
        db.coreness().write("v")
    assert db.drop_property("v", dry_run=True) == {"propertiesRemoved": 2}
    assert column(db) == [1, 1, 30, 40]
    assert (db.drop_property("v"), column(db)) == ({"propertiesRemoved": 2}, [None, None, 30, 40])
    with pytest.raises(StoreError, match="No procedure wrote a property `v`"):
        db.drop_property("v")


def test_a_result_of_one_node_changes_one_value(db):
    result = load_four(db).spreaders(count=1)
    (best,) = result
    expected = [best["score"] if key == best["node"].key else 10 * key for key in (1, 2, 3, 4)]
    assert (counts(result.write("v", overwrite=True)), column(db)) == ((1, 0), expected)


@pytest.mark.parametrize("through", ["copy", "parquet", "csv"])
def test_a_copied_written_value_claims_no_other_and_replaces_none(db, tmp_path, through):
    load_four(db)
    with scratch_database() as source:
        source.load_nodes(pl.DataFrame({"id": [4, 5, 6]}), label="A", key="id")
        source.coreness().write("v")
        source.load_nodes(pl.DataFrame({"id": [6], "v": [60]}), label="A", key="id")
        if through == "copy":
            report = source.copy_to(db)
        else:
            report = db.load(source.export(tmp_path / "out", through)["path"])
    assert column(db) == [10, 20, 30, 40, 0, 60]
    assert "1 nodes keep their own `v`" in " ".join(report.notes)
    with pytest.raises(StoreError, match="did not write"):
        db.coreness().write("v")
    assert (db.drop_property("v"), column(db)[4:]) == ({"propertiesRemoved": 1}, [None, 60])


def test_a_write_clears_only_within_the_labels_that_it_chose(db):
    def filled():
        return rows(db, "MATCH (n) RETURN labels(n)[0] AS label, count(n.c) ORDER BY label")

    load_films(db).leiden(node_labels=["Person"]).write("c")
    assert counts(db.leiden(node_labels=["Place"]).write("c")) == (2, 0)
    assert filled() == [("Film", 0), ("Person", 3), ("Place", 2)]
    assert counts(db.spreaders(node_labels=["Person"], count=1).write("c")) == (1, 2)
    assert filled() == [("Film", 0), ("Person", 1), ("Place", 2)]


def test_a_value_that_another_client_edits_is_the_users(db, other):
    load_four(db).coreness().write("core")
    other.set("A", 2, "core", 99)
    with pytest.raises(StoreError, match="did not write"):
        db.coreness().write("core")
    assert db.drop_property("core") == {"propertiesRemoved": 3}
    assert other.values("core") == {2: 99}


def test_only_the_users_values_decide_the_kind_of_a_later_load(db, connect, write):
    load_four(db).betweenness(node_labels=["X"]).write("w")
    db.load_nodes(write("w.csv", "id,w\n3,30\n4,40\n"), label="A", key="id")
    assert repr(column(connect(), "w")) == "[0.0, 0.0, 30, 40]"
    db.betweenness().write("v", overwrite=True)
    assert repr(column(load_four(db))) == "[10, 20, 30, 40]"
    db.coreness(node_labels=["X"]).write("code")
    db.load_nodes(write("c.csv", "id,code\n3,12\n4,A7\n"), label="A", key="id")
    db.load_nodes(write("c.csv", "id,code\n3,13\n"), label="A", key="id")
    assert column(connect(), "code") == [1, 1, "13", "A7"]


def test_a_loaded_value_is_the_users_even_if_it_equals_ours(db):
    load_four(db).coreness().write("core")
    db.load_nodes(pl.DataFrame({"id": [3], "core": [1]}), label="A", key="id")
    assert counts(db.coreness(node_labels=["X"]).write("core")) == (0, 0)
    db.drop_property("core")
    assert column(db, "core") == [None, None, 1, None]
