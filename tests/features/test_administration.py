"""Exports, checks and backups of a database file, and what it survives."""

import csv
import json
import multiprocessing
import os
import random
import shutil
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import networkx as nx
import polars as pl
import pytest

import cliquescope
from cliquescope import StoreError
from cliquescope.cli import main
from tests.every_kind import VALUES, contents, load_every_kind
from tests.support import load_films, nodes, rows, scratch_database, value

KILLS = int(os.environ.get("CLIQUESCOPE_TEST_KILLS", 8))
RING = 3000


def edit(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def test_a_parquet_export_keeps_every_value_and_type(db, path, tmp_path):
    load_every_kind(db)
    edit(path, "UPDATE Person SET real = 'n/a' WHERE id = 'NA'")
    assert db.export(tmp_path / "out") == {
        "path": str(tmp_path / "out"),
        "nodes": 5,
        "relationships": 5,
        "notes": [],
    }
    with scratch_database() as other:
        other.load(tmp_path / "out")
        assert contents(other)[1:] == contents(db)[1:]
        assert [each | {"properties": 0} for each in contents(other)[0]] == [
            each | {"properties": 0} for each in contents(db)[0]
        ]
    with pytest.raises(StoreError, match="exists already"):
        db.export(tmp_path / "out", "csv")


@pytest.mark.parametrize(
    ("format", "lost"),
    [
        ("csv", {"text", "teams"}),
        ("neo4j-admin", {"text", "tags", "teams"}),
        ("graphml", {"text", "tags", "teams", "day", "moment", "instant", "clock", "span"}),
    ],
)
def test_the_other_exports_lose_only_what_the_docs_say(db, tmp_path, format, lost):
    load_every_kind(db).export(target := tmp_path / f"out.{format}", format)
    query = f"MATCH (a:Actor)-[r:IN]->(b) RETURN a:Star, b.number, {', '.join(f'a.{each}, r.{each}' for each in VALUES.keys() - lost)} ORDER BY r.whole"
    with scratch_database() as other:
        other.load(target)
        assert rows(other, query) == rows(db, query)


def test_other_tools_read_the_exports(db, tmp_path):
    load_every_kind(db).export(tmp_path / "g.graphml")
    graph = nx.read_graphml(tmp_path / "g.graphml")
    assert (len(graph), len(graph.edges), graph.nodes["Person:NA"]["text"]) == (
        5,
        5,
        VALUES["text"][1],
    )
    db.export(tmp_path / "out", "csv")
    with (tmp_path / "out" / "Person.csv").open(encoding="utf-8-sig", newline="") as file:
        first = next(csv.DictReader(file))
    assert (first["id"], first["text"], first["whole"]) == ("007", "'=1+1", str(-(2**63)))


def test_the_commands_give_json_and_exit_codes(db, path, tmp_path, capsys):
    def run(*arguments):
        main([*map(str, arguments), "--format", "json"])
        return json.loads(capsys.readouterr().out)

    load_films(db).query("MATCH CLIQUE (:Film), (:Person), (:Place) RETURN count(*)")
    assert run("info", path)["indexes"] == 1
    assert run("derived", path, "delete")["bytesFreed"] > 0 == run("info", path)["indexes"]
    assert run("derived", path, "rebuild")["derivedBytes"] > 0
    assert run("export", path, tmp_path / "out", "--to", "csv")["relationships"] == 11
    assert run("copy", path, tmp_path / "copy.db")["nodes"][0]["added"] == 3
    assert run("backup", path, tmp_path / "backup.db")["bytes"] > 0
    assert run("drop", tmp_path / "backup.db", "--type", "LIVES_IN") == {"relationshipsDeleted": 1}
    assert run("check", path) == {"ok": True, "findings": []}
    edit(
        path,
        "DELETE FROM Place WHERE name = 'Rome'; UPDATE Film SET year = 'old' WHERE id = 'f1'; DROP TABLE Person_ACTED_IN_Film; DROP TRIGGER cliquescope_insert_Person",
    )
    with pytest.raises(SystemExit, match="3"):
        run("check", path)
    found = {
        each["place"]: (each["problem"], each["isFault"])
        for each in json.loads(capsys.readouterr().out)["findings"]
    }
    assert found["Film"] == ("1 values of `year` are no integer, such as 'old'.", True)
    assert [
        found[each][1] for each in ("(Film)-[SHOT_IN]->(Place)", "Person_ACTED_IN_Film", "Person")
    ] == [True, True, False]


@pytest.mark.parametrize("harm", ["cut", "overwritten", "text", "foreign", "newer"])
def test_a_file_that_cannot_be_used_is_left_as_it_is(db, path, tmp_path, harm):
    db.load(ring(1))
    db.delete_derived()
    whole = path.read_bytes()
    if harm in ("foreign", "newer"):
        edit(
            path,
            "DROP TABLE cliquescope_state"
            if harm == "foreign"
            else "UPDATE cliquescope_state SET format = 3",
        )
    else:
        path.write_bytes(
            {
                "cut": whole[: len(whole) // 2],
                "overwritten": whole[:30_000] + b"x" * (len(whole) - 30_000),
                "text": b"source,target\n" * 99,
            }[harm]
        )
    before = path.read_bytes()
    message = {
        "text": "no SQLite file",
        "foreign": "not a cliquescope one",
        "newer": "has format 3",
    }.get(harm, "damaged")
    for call in (
        db.coreness,
        lambda: db.load(ring(2)),
        lambda: db.drop_type("LINK"),
        lambda: db.backup(tmp_path / "backup.db"),
    ):
        with pytest.raises(StoreError, match=message):
            call()
    assert (path.read_bytes() == before, (tmp_path / "backup.db").exists()) == (True, False)
    if harm == "overwritten":
        assert not db.check()["ok"]


def ring(step):
    """Each step adds a ring of its own, and so raises every node's coreness by 2."""
    return pl.DataFrame(
        {"source": range(RING), "target": [(each + step) % RING for each in range(RING)]}
    )


def state(db):
    """How many rings there are, and how many the written coreness has seen. Both must be whole."""
    with db.snapshot():
        rings, rest = divmod(value(db, "MATCH ()-[r]->() RETURN count(r)"), RING)
        (core,) = {each["core"] for each in nodes(db, "Node")}
    assert rest == 0
    return rings, core // 2


def keep_writing(path, report):
    db = cliquescope.connect(path)
    rings = state(db)[0]
    db.coreness()
    report.send((rings, 0))
    while True:
        db.load(ring(rings := rings + 1))
        report.send((rings, 0))
        db.coreness().write("core")
        report.send((rings, rings))


def start(target, *arguments):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["cliquescope", "cliquescope.ingest.manifest", __name__])
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=target, args=(*arguments, theirs))
    process.start()
    theirs.close()
    return process, ours


@pytest.mark.skipif(os.name != "posix", reason="It needs a fork server.")
def test_kills_at_random_moments_lose_nothing_that_was_committed(db, path):
    rng = random.Random(0)
    for kill in range(KILLS):
        if kill % 10 == 0:
            for each in path.parent.glob("network.db*"):
                shutil.rmtree(each) if each.is_dir() else each.unlink()
            db.load(ring(1))
            db.coreness().write("core")
        process, reports = start(keep_writing, path)
        told = reports.recv()
        time.sleep(rng.uniform(0, 0.25))
        process.kill()
        process.join()
        with suppress(EOFError):
            while True:
                told = reports.recv()
        rings, written = state(db)
        assert told[0] <= rings <= told[0] + 1
        assert told[1] <= written <= rings
        assert (db.check()["findings"], db.coreness().stats["degeneracy"]) == ([], 2 * rings)


def write_without_room(path, report):
    import resource

    db, problems = cliquescope.connect(path), []
    result = db.coreness()
    resource.setrlimit(resource.RLIMIT_FSIZE, (33_000, 33_000))
    for call in (
        lambda: db.load(ring(2)),
        lambda: result.write("other"),
        lambda: db.backup(f"{path}.copy"),
        lambda: db.export(f"{path}.graphml"),
    ):
        try:
            call()
        except StoreError as error:
            problems.append(str(error))
    report.send(problems)


@pytest.mark.skipif(os.name != "posix", reason="It needs a limit on file sizes.")
def test_no_room_to_write_changes_nothing(db, path):
    db.load(ring(1))
    db.coreness().write("core")
    process, report = start(write_without_room, path)
    problems = report.recv()
    process.join()
    assert ["nothing was changed" in each for each in problems] == [True, True, False, False]
    assert (state(db), db.check()["findings"], list(path.parent.glob("network.db.*"))) == (
        (1, 1),
        [],
        [],
    )


def test_two_writers_beside_readers_and_backups(db, path, tmp_path):
    db.load(ring(1))
    db.coreness().write("core")

    def write(steps):
        for step in steps:
            cliquescope.connect(path).load(ring(step))

    def read(name):
        seen = []
        while not all(each.done() for each in writers):
            own = cliquescope.connect(path)
            if name == "backup":
                own = cliquescope.connect(own.backup(tmp_path / f"backup{len(seen)}.db")["path"])
            seen.append(state(own)[0])
        return seen

    with ThreadPoolExecutor(5) as pool:
        writers = [pool.submit(write, range(first, 14, 2)) for first in (2, 3)]
        for seen in pool.map(read, ["first", "second", "backup"]):
            assert seen == sorted(seen) != []
    assert ([each.result() for each in writers], state(db), db.check()["ok"]) == (
        [None, None],
        (13, 1),
        True,
    )
