"""The embedded store as other SQL clients, other processes and accidents meet it."""

import datetime as dt
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import cliquescope
from cliquescope import CliquescopeWarning, LoadError, StoreError
from cliquescope.core.cache import memory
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
        assert films._session.store._known
        with closing(sqlite3.connect(path)) as other:
            other.executescript(f"UPDATE Person SET name = '{name}'")
            if name == "A":  # The edit is still in the log.
                time.sleep(0.15)
                assert names(films) == "A A A A"
        time.sleep(0.15)
        assert names(films) == " ".join(name * 4)


@pytest.mark.parametrize("event", ["UPDATE OF title", "INSERT"])
def test_a_users_trigger_changes_another_column_during_a_load(films, path, event):
    years = "MATCH (f:Film) RETURN min(f.year)"
    sql(path, f"CREATE TRIGGER mine AFTER {event} ON Film BEGIN UPDATE Film SET year = 1800; END")
    films.load(edge_frame("a b"))
    assert value(films, years) == 1950
    frame = pl.DataFrame({"id": ["f1" if "UPDATE" in event else "f9"], "title": ["New"]})
    films.load_nodes(frame, label="Film", key="id")
    assert value(films, years) == value(cliquescope.connect(path), years) == 1800


def test_a_restored_file_that_is_altered_in_another_way(films, path, tmp_path):
    shutil.copy(path, backup := tmp_path / "backup")
    for default in (1, 2):
        shutil.copy(backup, path)
        sql(path, f"ALTER TABLE Film ADD COLUMN n DEFAULT {default}")
        assert value(cliquescope.connect(path), "MATCH (f:Film) RETURN max(f.n)") == default


@pytest.mark.parametrize("lost", [1, 100, 4095])
def test_a_file_cut_short_inside_its_last_page_is_refused(films, path, lost):
    films.load(pl.DataFrame({"source": range(2000), "target": range(2000)}))
    sql(path, "INSERT INTO Node_LINK_Node SELECT * FROM Node_LINK_Node")  # The last page is data.
    path.write_bytes(cut := path.read_bytes()[:-lost])
    for call in (films.info, films.check, lambda: films.load(edge_frame("a b"))):
        with pytest.raises(StoreError, match="it is cut short"):
            call()
    assert path.read_bytes() == cut


def test_relationships_that_lost_a_node_are_warned_of_and_rejoin_it(films, path):
    sql(path, "DELETE FROM Film WHERE id = 'f1'")
    for db in (films, films, cliquescope.connect(path)):  # Read, in memory, and on the disk.
        with pytest.warns(
            CliquescopeWarning, match=r"2 of the relationships \(Person\)-\[ACTED_IN"
        ):
            db.coreness(relationship_types=["ACTED_IN"])
    cast = edge_frame("1 f1; 2 f1; 2 f2; 3 f3")
    ends = {"source": ("Person", "source"), "target": ("Film", "target")}
    films.load_edges(cast, type="ACTED_IN", **ends, on_missing="create")
    assert value(films, "MATCH ()-[r:ACTED_IN]->() RETURN count(r)") == 4


def test_a_damaged_kind_in_the_catalog_is_named(films, path):
    sql(path, "UPDATE cliquescope_columns SET kind = 'intger' WHERE name = 'year'")
    with pytest.raises(StoreError, match="`year` of Film the unknown kind 'intger'"):
        films.info()
    assert "unknown kind" in films.check()["findings"][0]["problem"]


@pytest.mark.parametrize("declared", ["TEXT", "REAL", "INTEGER", ""])
def test_a_column_that_the_user_added_converts_nothing(films, path, declared):
    sql(
        path,
        f"ALTER TABLE Place ADD COLUMN n {declared}; ALTER TABLE Place ADD COLUMN m {declared}",
    )
    films.load_nodes(pl.DataFrame({"name": ["Oslo"], "m": ["007"]}), label="Place", key="name")
    written = [films.coreness().write("n")["nodePropertiesWritten"] for _ in range(2)]
    assert (written, repr(nodes(films, "Place")[0])) == (
        [8, 0],
        "{'m': '007', 'n': 2, 'name': 'Oslo'}",
    )


def test_an_index_of_the_users_outlasts_writes_and_drops(films, path):
    films.coreness().write("core")
    sql(path, "CREATE INDEX mine ON Film (core)")
    with pytest.raises(StoreError, match="`core` of Film needs another SQL type"):
        films.betweenness().write("core")
    assert films.drop_property("core") == {"propertiesRemoved": 8}
    assert "CREATE INDEX mine" in dump(path)


def test_derived_data_stays_within_its_bounds(path, monkeypatch):
    numbers = np.random.default_rng(0).random((8, 30_000))
    frame = pl.DataFrame(
        {"id": range(30_000), **{f"c{at}": each for at, each in enumerate(numbers)}}
    )
    monkeypatch.setattr(memory, "memory_budget", lambda: 1 << 20)
    with cliquescope.connect(path, cache_mb=1) as db:
        db.load_nodes(frame, label="P", key="id")
        for at, each in enumerate(numbers):
            assert value(db, f"MATCH (n:P) RETURN max(n.c{at})") == each.max()
            sizes = [file.stat().st_size for file in Path(f"{path}-derived").rglob("*.npz")]
            assert 0 < sum(sizes) <= 1 << 20
            assert db._session.store.derived._bytes_held < 2 << 20


def test_a_columns_default_and_constraints_are_never_lost(films, path):
    sql(
        path,
        "ALTER TABLE Film ADD n INTEGER NOT NULL DEFAULT 7; ALTER TABLE Film ADD e INT CHECK (e >= 0)",
    )
    with pytest.raises(StoreError, match="would lose its default or its constraints"):
        films.betweenness().write("n", overwrite=True)
    films.coreness().write("e")
    films.drop_property("e")
    assert "n INTEGER NOT NULL DEFAULT 7, e INT CHECK (e >= 0)" in dump(path)


def test_a_load_leaves_an_unchanged_cell_as_it_was_spelt(db, path):
    noon = dt.datetime(2020, 1, 1, 12)
    db.load_nodes(pl.DataFrame({"id": [1, 2], "at": noon, "v": 1}), label="P", key="id")
    sql(path, "UPDATE P SET at = '2020-01-01 12:00:00.000000123' WHERE id = 1")
    db.load_nodes(pl.DataFrame({"id": [1, 2], "at": [noon, None], "v": 2}), label="P", key="id")
    assert "00.000000123" in dump(path)
