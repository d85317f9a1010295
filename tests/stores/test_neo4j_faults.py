"""Kills, restores and limits, on a server that these tests can stop and start."""

import datetime as dt
import os
import signal
import subprocess
import sys
import warnings
from pathlib import Path

import polars as pl
import pytest

import cliquescope
from cliquescope import CliquescopeWarning, Point, StoreError
from cliquescope.stores.neo4j import batches
from cliquescope.stores.neo4j.lease import Lease
from kit.servers import VERSIONS, local_server
from tests.every_kind import contents, load_every_kind
from tests.support import edge_frame, required, rows, scratch_database, value

NODES = 400
RING = pl.DataFrame({"source": [*range(NODES), 0], "target": [*range(1, NODES), 0, 1]})
WORK = {"load": lambda db: db.load(RING), "write": lambda db: db.coreness().write("core")}
UNFINISHED = {
    "load": ["load of (Node)-[LINK]->(Node)"],
    "write": ["write of Node.core"],
}
DONE = {"load": "MATCH ()-[r]->() RETURN count(r)", "write": "MATCH (n:Node) RETURN count(n.core)"}


@pytest.fixture(scope="module")
def own_server():
    with required(local_server, next(iter(VERSIONS))) as server:
        yield server


@pytest.fixture
def server(own_server):
    if own_server.settings:
        own_server.stop(kill=True)
        own_server.start()
    own_server.clear()
    return own_server


def client(server):
    return cliquescope.connect(server.uri, auth=server.auth)


def interrupt_midway(patch, work, accident):
    """Let the accident happen inside the transaction of the third batch of the work's last step."""
    original, seen = Lease.transact, []
    marker = "CREATE (a)" if work == "load" else "SET n."

    def transact(self, step):
        def watched(run):
            def run_and_count(statement, **given):
                rows = run(statement, **given)
                seen.extend([statement] * (marker in statement))
                if len(seen) == 3:
                    seen.append(accident())
                return rows

            return step(run_and_count)

        return original(self, watched)

    patch(batches, "BATCH_ROWS", 50)
    patch(Lease, "transact", transact)


def assert_unfinished_until_rerun(server, work):
    assert server.run(DONE[work]) == [(100,)]
    with client(server) as db:
        with pytest.warns(CliquescopeWarning, match="has an unfinished"):
            assert db.query("RETURN 1").summary["unfinished"] == UNFINISHED[work]
        assert db.info()["unfinished"] == UNFINISHED[work]
        with warnings.catch_warnings(action="ignore", category=CliquescopeWarning):
            WORK[work](db)
        assert db.info()["unfinished"] == []
    assert server.run(DONE[work]) == [(NODES + (work == "load"),)]
    assert server.run("MATCH (n:Node) RETURN count(n)") == [(NODES,)]
    assert (
        server.run(
            "MATCH (n:_Cliquescope) WHERE n.unfinished IS NOT NULL OR n.writer IS NOT NULL RETURN n"
        )
        == []
    )


def test_a_killed_client(server):
    script = """import os, signal, sys, cliquescope
from tests.stores.test_neo4j_faults import WORK, interrupt_midway
interrupt_midway(setattr, sys.argv[2], lambda: os.kill(os.getpid(), signal.SIGKILL))
WORK[sys.argv[2]](cliquescope.connect(sys.argv[1]))"""
    environment = os.environ | {
        "NEO4J_PASSWORD": server.auth[1],
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    for work in WORK:
        assert (
            subprocess.run(
                [sys.executable, "-c", script, server.uri, work], env=environment
            ).returncode
            == -signal.SIGKILL
        )
        assert_unfinished_until_rerun(server, work)


@pytest.mark.thorough
def test_a_killed_server(server):
    for work in WORK:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("cliquescope.stores.neo4j.bolt._RETRY_DELAYS", ())
            interrupt_midway(patch.setattr, work, lambda: server.stop(kill=True))
            with client(server) as db, pytest.raises(StoreError, match="Cannot reach Neo4j"):
                WORK[work](db)
        server.start()
        assert_unfinished_until_rerun(server, work)


@pytest.mark.thorough
def test_a_restored_dump_whose_bookmark_repeats(server, tmp_path):
    def set_and_read(text):
        server.run("MATCH (n:Node) SET n.x = $text", text=text)
        with server.driver.session() as session:
            session.run("RETURN 1").consume()
            return value(
                db, "MATCH CLIQUE (a), (b) RETURN a.x"
            ), session.last_bookmarks().raw_values

    with client(server) as db:
        db.load(edge_frame("a b"))
        set_and_read("zero")
        server.stop()
        server.admin("database", "dump", "neo4j", f"--to-path={tmp_path}")
        server.start()
        first, bookmark = set_and_read("first")
        server.stop(kill=True)
        server.admin(
            "database", "load", "neo4j", f"--from-path={tmp_path}", "--overwrite-destination"
        )
        server.start()
        assert (first, set_and_read("second")) == ("first", ("second", bookmark))


@pytest.mark.thorough
def test_a_small_memory_limit_and_a_read_only_database(server):
    frame = pl.DataFrame({"id": range(30_000)}).with_columns(
        text=pl.col("id").cast(pl.String).str.pad_end(200, "x")
    )
    server.stop(kill=True)
    server.start({"db.memory.transaction.max": "8m"})
    with client(server) as db:
        assert db.load_nodes(frame, label="P", key="id").nodes[0].added == len(frame)
        assert db.load_nodes(frame, label="P", key="id").nodes[0].unchanged == len(frame)
    server.stop()  # A read-only database cannot recover from a kill.
    server.start({"server.databases.default_to_read_only": "true"})
    with client(server) as db:
        result = db.coreness()
        for call in (lambda: result.write("core"), lambda: db.load(RING)):
            with pytest.raises(StoreError, match=r"\AThe Neo4j database at \S+ is read-only\Z"):
                call()


@pytest.mark.thorough
def test_neo4j_admin_imports_an_export(server, tmp_path, monkeypatch):
    query = "MATCH (a:Actor)-[r:IN]->(b) RETURN a.id, a:Star, a.whole, a.real, a.flag, a.day, a.moment, a.instant, a.clock, a.teams, r.text, b.number ORDER BY r.whole"
    with scratch_database() as file:
        load_every_kind(file).export(tmp_path / "out", "neo4j-admin")
        expected = rows(file, query)
    server.stop(kill=True)
    monkeypatch.chdir(tmp_path / "out")
    server.admin("database", "import", "full", "--overwrite-destination", "@import.args")
    server.start()
    with client(server) as db:
        assert rows(db, query) == expected


@pytest.mark.thorough
def test_neo4j_admin_imports_awkward_names_and_values(server, tmp_path, monkeypatch):
    zone = dt.timezone(dt.timedelta(hours=2))
    columns = {
        "code (iso)": ["a\\", 'b"'],
        "price(usd)": [1.5, float("inf")],
        "a{b}": [1, None],
        "x:y[]": [["p;q", "r|s"], ["t"]],
        " padded ": ['back\\"slash', ""],
        'say "hi", (ok': [dt.datetime(2020, 1, 1, tzinfo=dt.UTC), None],
        "at {home}": pl.Series(
            [Point(4326, (10.7, 59.9)), Point(7203, (1.0, 2.0))], dtype=pl.Object
        ),
        "opens (local)": pl.Series([dt.time(9, tzinfo=zone), None], dtype=pl.Object),
        "two\nlines": [True, False],
        "vector": [[0.5, 1e-9], None],
        ":ID": [dt.date(2020, 1, 2), None],
    }
    frame = pl.DataFrame(columns | {"also": [["x;y"], []]})
    with scratch_database() as file, scratch_database() as again:
        file.load_nodes(frame, label="Con (a;b)", key="code (iso)", labels="also")
        ends = {"source": ("Con (a;b)", "code (iso)"), "target": ("Con (a;b)", "code (iso)")}
        file.load_edges(frame.drop("also"), type='IS; "IN"', **ends)
        file.export(tmp_path / "out", "neo4j-admin")
        again.load(tmp_path / "out")
        assert again.info()["labels"][0]["properties"] == file.info()["labels"][0]["properties"]
        expected = contents(file)[2:]
    server.stop(kill=True)
    monkeypatch.chdir(tmp_path / "out")
    server.admin("database", "import", "full", "--overwrite-destination", "@import.args")
    server.start()
    for statement in Path("restore-names.cypher").read_text().split(";\n")[:-1]:
        server.run(statement)
    with cliquescope.connect(server.uri, auth=server.auth, keys={"Con (a;b)": "code (iso)"}) as db:
        assert contents(db)[2:] == expected
