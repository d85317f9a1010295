"""The embedded store as other SQL clients, other processes and accidents meet it."""

import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

import cliquescope
from cliquescope import LoadError, StoreError
from cliquescope.stores.sqlite.reader import SqliteReader
from cliquescope.stores.sqlite.writer import Writer
from tests.support import edge_frame, load_films, nodes, rows, value

pytestmark = pytest.mark.filterwarnings("ignore:.*name a node that is gone")

MATCH = "MATCH CLIQUE c = (f:Film), (p:Person), (s:Place)"
NAMES = f"{MATCH} RETURN p.name ORDER BY p.name"
TOP = f"{MATCH} RETURN f.title, outlierness(c) AS s ORDER BY s DESC LIMIT 2"


def sql(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def dump(path):
    with closing(sqlite3.connect(path)) as connection:
        return "\n".join(connection.iterdump())


def names(db):
    return " ".join(str(name) for (name,) in rows(db, NAMES))


@pytest.fixture
def films(db):
    assert names(load_films(db)) == "Ann Bob Bob Cy"
    return db


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        ("UPDATE Person SET name = 'Al' WHERE id = '1'", "Al Bob Bob Cy"),
        ("UPDATE Person SET id = '9' WHERE id = '1'", "Bob Bob Cy"),
        ("DELETE FROM Person WHERE id = '2'", "Ann Cy"),
        ("REPLACE INTO Person (id, name) VALUES ('3', 'Di')", "Ann Bob Bob Di"),
        ("INSERT INTO Person_ACTED_IN_Film VALUES ('3', 'f2')", "Ann Bob Bob Cy Cy"),
        ("UPDATE Person_LIVES_IN_Place SET source = 3", "Ann Bob Cy"),
        ("DELETE FROM Person_BORN_IN_Place", "Bob"),
        ("DROP TABLE Person_LIVES_IN_Place", "Ann Bob Cy"),
        ("ALTER TABLE Person DROP COLUMN name; ALTER TABLE Person ADD name DEFAULT 'X'", "X X X X"),
        ("DROP TRIGGER cliquescope_update_Person; UPDATE Person SET name = 'Y'", "Y Y Y Y"),
    ],
)
def test_the_next_call_sees_another_clients_edit(films, path, edit, expected):
    sql(path, edit)
    assert names(films) == names(cliquescope.connect(path)) == expected
    films.load(edge_frame("a b"))
    assert names(films) == expected


def test_scores_follow_an_edit(films, path):
    before = rows(films, TOP)
    sql(path, "UPDATE Film SET year = 1950")
    after = rows(films, TOP)
    shutil.rmtree(f"{path}-derived")
    assert before != after == rows(cliquescope.connect(path), TOP)


def test_a_table_that_pandas_replaced_is_read_again_until_it_is_watched(films, path):
    with closing(sqlite3.connect(path)) as connection:
        people = pd.read_sql("SELECT * FROM Person", connection)
        people.assign(id=[1, 2, 3], name=["A", "B", "C"]).to_sql(
            "Person", connection, if_exists="replace", index=False
        )
    assert names(films) == "A B B C"
    sql(path, "UPDATE Person SET name = 'D' WHERE id = 1")
    assert names(films) == "B B C D"
    films.load(edge_frame("a b"))
    assert names(films) == "B B C D"
    sql(path, "UPDATE Person SET name = 'E' WHERE id = 1")
    assert names(films) == "B B C E"


def test_a_restored_file_with_other_edits_is_not_taken_for_the_old_one(films, path, tmp_path):
    shutil.copy(path, backup := tmp_path / "backup")
    for name in ("P", "Q"):
        shutil.copy(backup, path)
        sql(path, f"UPDATE Person SET name = '{name}'")
        assert names(films) == " ".join(name * 4)
    script = dump(backup)
    for name in ("Abe", "Ada"):
        path.unlink()
        sql(path, script.replace("'Ann'", f"'{name}'"))
        assert names(films) == f"{name} Bob Bob Cy"


def test_a_mistyped_value_blocks_nothing(films, path):
    sql(
        path,
        "UPDATE Film SET year = 'soon' WHERE id = 'f3'; UPDATE Person SET born = 'May' WHERE id = '1'",
    )
    assert rows(films, f"{MATCH} RETURN DISTINCT f.year ORDER BY f.year") == [
        ("soon",),
        (1950,),
        (1990,),
    ]
    assert len(rows(films, TOP)) == 2


def test_a_repeated_key_is_named(films, path):
    sql(
        path,
        "CREATE TABLE x AS SELECT * FROM Place UNION ALL SELECT 'Oslo'; DROP TABLE Place; ALTER TABLE x RENAME TO Place",
    )
    with pytest.raises(StoreError, match="Table Place has the key 'Oslo' twice"):
        films.query(NAMES)


def test_a_pinned_snapshot_ignores_later_edits(films, path):
    with films.snapshot():
        sql(path, "UPDATE Film SET title = 'Z'")
        assert value(films, f"{MATCH} RETURN min(f.title)") == "Alpha"
    assert value(films, f"{MATCH} RETURN min(f.title)") == "Z"


def test_derived_data_serves_another_client_without_reading_tables(films, path, monkeypatch):
    expected = rows(films, TOP)
    films.load(edge_frame("a b"))
    monkeypatch.delattr(SqliteReader, "_select")
    assert rows(cliquescope.connect(path), TOP) == expected


def test_damaged_derived_data_is_rebuilt(films, path):
    expected = rows(films, TOP)
    files = list(Path(f"{path}-derived").rglob("*.npz"))
    assert len(files) > 10
    for number, file in enumerate(files):
        data = file.read_bytes()
        file.write_bytes(
            data[:200] + bytes(each ^ 1 for each in data[200:210]) + data[210:]
            if number % 2
            else data[:99]
        )
    assert rows(cliquescope.connect(path), TOP) == expected


def test_derived_data_is_private_and_forgets_what_was_changed(films, path):
    folder = Path(f"{path}-derived")
    assert folder.stat().st_mode & 0o077 == 0
    assert any(b"Ann" in each.read_bytes() for each in folder.rglob("*.npz"))
    sql(path, "DELETE FROM Person WHERE name = 'Ann'")
    names(films)
    assert not any(b"Ann" in each.read_bytes() for each in folder.rglob("*.npz"))


def test_a_load_that_fails_while_writing_changes_nothing(films, path, monkeypatch):
    before = dump(path)

    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Writer, "finish", interrupt)
    with pytest.raises(KeyboardInterrupt):
        films.load_nodes(
            pl.DataFrame({"id": ["1", "4"], "extra": [1, 2]}), label="Person", key="id"
        )
    assert dump(path) == before
    assert names(films) == "Ann Bob Bob Cy"


def test_reading_a_missing_file_creates_nothing(db, tmp_path):
    with pytest.raises(StoreError, match="There is no database at"):
        db.query("RETURN 1")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_text("just some text" * 100), "file is not a database"),
        (lambda path: sql(path, "DROP TABLE cliquescope_state"), "not a cliquescope one"),
        (lambda path: sql(path, "UPDATE cliquescope_state SET format = 3"), "has format 3"),
    ],
)
def test_a_foreign_or_newer_file_is_refused_and_left_alone(films, path, spoil, message):
    spoil(path)
    before = path.read_bytes()
    for call in (films.info, lambda: films.load(edge_frame("a b"))):
        with pytest.raises(StoreError, match=message):
            call()
    assert path.read_bytes() == before


def test_a_load_keeps_a_column_that_an_edit_made_mixed(db, path):
    db.load_nodes(pl.DataFrame({"id": ["a", "b"], "r": [1.5, 2.5]}), label="P", key="id")
    sql(path, "UPDATE P SET r = '' WHERE id = 'b'")
    db.load_nodes(pl.DataFrame({"id": ["c"], "r": [4]}), label="P", key="id")
    with pytest.raises(LoadError, match="holds float values"):
        db.load_nodes(pl.DataFrame({"id": ["d"], "r": ["007"]}), label="P", key="id")
    assert [each["r"] for each in nodes(db)] == [1.5, "", 4.0]


def test_an_edit_is_seen_however_long_the_file_lay_still(films, path):
    for name in "AB":
        time.sleep(0.15)
        names(films)
        assert films._store._known
        with closing(sqlite3.connect(path)) as other:
            other.executescript(f"UPDATE Person SET name = '{name}'")
            if name == "A":  # The edit is still in the log.
                time.sleep(0.15)
                assert names(films) == "A A A A"
        time.sleep(0.15)
        assert names(films) == " ".join(name * 4)
