"""What release 0.1.0 stored is read without being changed, and migrated at the first write."""

import os
import shutil
import signal
import subprocess
import sys

import polars as pl
import pytest

import cliquescope
from cliquescope import StoreError
from tests import format_1
from tests.every_kind import contents, load_every_kind
from tests.other_clients import CypherClient, SqlClient
from tests.support import counts, scratch_database

pytestmark = pytest.mark.filterwarnings("ignore:The database has an unfinished")

FIRST_WRITES = {
    "write": lambda db: db.coreness().write("core"),
    "load": lambda db: db.load_nodes(pl.DataFrame({"id": [10]}), label="Film", key="id"),
}
# The process is killed once the migration has done all but commit.
KILLED = """import os, signal, sys, cliquescope
from cliquescope.stores.neo4j.records import RecordWriter
from cliquescope.stores.sqlite import store

for owner in (store, RecordWriter):
    def migrate_and_die(*arguments, migrate=owner.migrate_format_1):
        migrate(*arguments)
        os.kill(os.getpid(), signal.SIGKILL)
    owner.migrate_format_1 = migrate_and_die
cliquescope.connect(sys.argv[1]).drop_property("core")"""


class OldFile(SqlClient):
    store = "sqlite"

    def __init__(self, path):
        super().__init__(path)
        shutil.copy(format_1.FOLDER / "films.sqlite", path)
        self.location, self.environment = str(path), {}

    def state(self):
        self.run("PRAGMA wal_checkpoint")
        return self.path.read_bytes()

    def formats(self):
        return {number for (number,) in self.run("SELECT format FROM cliquescope_state")}


class OldNeo4j(CypherClient):
    store = "neo4j"

    def __init__(self, server):
        super().__init__(server)
        format_1.fill_neo4j(server)
        self.location, self.environment = server.uri, {"NEO4J_PASSWORD": server.auth[1]}

    def state(self):
        return format_1.records_in(self.server)

    def formats(self):
        return {record.get("format", 1) for record in self.state()}


@pytest.fixture
def old(other):
    return OldFile(other.path) if isinstance(other, SqlClient) else OldNeo4j(other.server)


@pytest.mark.parametrize("first_write", FIRST_WRITES)
def test_the_answers_stay_the_same(old, first_write):
    expected, before = format_1.recorded_answers(old.store), old.state()
    with old.connect() as db:
        assert format_1.answers(db) == expected
        with pytest.raises(StoreError, match="Film nodes already have a property `rank`"):
            db.coreness().write("rank")
        assert (old.state(), old.formats()) == (before, {1})
        FIRST_WRITES[first_write](db)
        assert (old.formats(), format_1.answers(db)) == ({2}, expected)
        assert counts(db.coreness().write("core")) == (0, 0)
        old.set("Person", 1, "rank", 99)
        assert db.drop_property("rank") == {"propertiesRemoved": 3}
    assert old.values("rank") == {1: 99, 10: 7, 11: 8}


def test_a_kill_during_the_migration_leaves_format_1_whole(old):
    before = old.state()
    done = subprocess.run(
        [sys.executable, "-c", KILLED, old.location], env=os.environ | old.environment
    )
    assert (done.returncode, old.state(), old.formats()) == (-signal.SIGKILL, before, {1})
    with old.connect() as db:
        assert format_1.answers(db) == format_1.recorded_answers(old.store)
        assert db.drop_property("core") == {"propertiesRemoved": 6}


def test_unfinished_work_is_completed(server):
    with OldNeo4j(server).connect() as db:
        assert counts(db.coreness().write("late")) == (4, 0)
        assert db.info()["unfinished"] == ["load of (Person)-[KNOWS]->(Person)"]
        links = pl.DataFrame({"a": [1], "b": [2]})
        db.load_edges(links, type="KNOWS", source=("Person", "a"), target=("Person", "b"))
        assert db.check() == {"ok": True, "findings": []}


@pytest.mark.parametrize("has_records", [False, True])
def test_nodes_stay_in_their_tables_and_a_reload_adopts_them(server, has_records):
    def tables():
        return {each["label"]: each["count"] for each in db.info()["labels"]}

    for label in ("OldStaff", "OldPerson"):
        server.run(f"CREATE CONSTRAINT FOR (n:{label}) REQUIRE n.id IS UNIQUE")
    server.run("CREATE (:OldStaff {id: 'x'}), (:OldPerson:OldStaff {id: 'a'})")
    if has_records:
        server.run(
            "CREATE (:OldPerson {id: 'b'}), (:_Cliquescope {label: 'OldStaff', unscored: 'n'})"
        )
    with CypherClient(server).connect() as db:
        assert tables() == {"OldPerson": 1 + has_records, "OldStaff": 1}
        db.coreness().write("core")
        assert tables() == {"OldPerson": 1 + has_records, "OldStaff": 1}
        people = pl.DataFrame({"id": ["a"], "also": [["OldStaff"]]})
        db.load_nodes(people, label="OldPerson", key="id", labels="also")
        assert db.drop_label("OldPerson")["labelsRemoved"] == 0
        assert tables() == {"OldPerson": 0, "OldStaff": 1}  # The constraint may be the user's.


def test_records_of_a_later_format_are_refused(server):
    server.run("CREATE (:_Cliquescope {format: 3})")
    with CypherClient(server).connect() as db, pytest.raises(StoreError, match="format 3"):
        db.info()


def test_every_kind_of_value_opens_whole(path):
    shutil.copy(format_1.FOLDER / "every-kind.sqlite", path)
    with cliquescope.connect(path) as old, scratch_database() as new:
        expected = contents(load_every_kind(new))
        assert (contents(old), old.check()["findings"]) == (expected, [])
        assert counts(old.diverse_cliques(count=2).write("teams")) == (0, 0)
        assert (contents(old), old.check()["findings"]) == (expected, [])
