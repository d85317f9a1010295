"""One jar inside each version of Neo4j, called through the plain driver."""

import datetime as dt
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress

import neo4j
import networkx as nx
import psutil
import pytest
from neo4j.exceptions import Neo4jError

import cliquescope
from cliquescope import StoreError
from cliquescope.cli import main
from kit.manual import blocks
from kit.servers import VERSIONS, download, local_server
from tests import format_1
from tests.detection.league import load_league
from tests.graphs import add_flawed_values, load_graph, moon_moser, procedure_calls
from tests.support import (
    RandomNetwork,
    edge_frame,
    load_films,
    load_four,
    load_people_and_actors,
    required,
    rows,
)

CORES = "CALL cliquescope.coreness.stream() YIELD node, coreness RETURN node.id, coreness ORDER BY node.id"
ENDLESS = "CALL cliquescope.maximalCliques.stats()"
SECONDS_OF_LOAD = int(os.environ.get("CLIQUESCOPE_TEST_LOAD_SECONDS", 2))


@pytest.fixture(scope="module")
def jar(tmp_path_factory):
    file = tmp_path_factory.mktemp("jar") / "built.jar"
    with required(lambda: nullcontext(download(next(iter(VERSIONS))))) as libraries:
        main(["plugin", "build", str(file), "--lib", str(libraries)])
    return file


@pytest.fixture(scope="module", params=VERSIONS)
def own_server(request, jar):
    def install(server):
        main(["plugin", "install", str(server.home), "--jar", str(jar)])
        server.conf = server.home / "plugins" / "cliquescope.conf"
        server.installed = server.conf.read_text()
        server.conf.write_text("CLIQUESCOPE_PYTHON=/no/such/python")  # It must start all the same.
        return {"db.memory.transaction.max": "16m"}

    with required(lambda: local_server(request.param, prepare=install)) as server:
        yield server
        server.conf.write_text(server.installed)
        with calling(server, ENDLESS):
            left = workers(server)
            server.process.kill()
            wait_for(lambda: not any(map(is_alive, left)))  # No worker outlives its server.


@pytest.fixture
def server(own_server):
    own_server.conf.write_text(own_server.installed)
    own_server.clear()
    return own_server


@pytest.fixture
def db(server):
    with cliquescope.connect(server.uri, auth=server.auth) as database:
        yield database


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != "zombie"
    return False


def workers(server):
    return list(filter(is_alive, psutil.Process(server.process.pid).children()))


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


@contextmanager
def calling(server, statement):
    """Runs a statement over billions of cliques, and gives its future and its busy worker."""
    server.run(
        "UNWIND $links AS link MERGE (a:M {id: link[0]}) MERGE (b:M {id: link[1]}) MERGE (a)-[:L]->(b)",
        links=list(map(list, moon_moser(24).edges)),
    )
    server.run("CALL cliquescope.status()")
    before = {each: each.cpu_times().user for each in workers(server)}
    pool = ThreadPoolExecutor(1)
    call = pool.submit(server.run, statement)
    yield (
        call,
        wait_for(lambda: [each for each in before if each.cpu_times().user > before[each] + 0.5])[
            0
        ],
    )
    pool.shutdown(wait=False)


def comparable(value):
    """Nodes, of the driver or of the client, as their labels and properties."""
    if isinstance(value, neo4j.graph.Node | cliquescope.Node):
        return set(value.labels), comparable(dict(value))
    if isinstance(value, dict):
        return {name: comparable(each) for name, each in value.items()}
    if isinstance(value, list | tuple) and not isinstance(value, neo4j.time.Duration):
        return list(map(comparable, value))
    return value.to_native() if hasattr(value, "to_native") else value


def test_every_procedure_gives_the_clients_answers(server, db):
    load_graph(db, nx.relabel_nodes(nx.karate_club_graph(), lambda node: node * 7 % 34))
    add_flawed_values(db)
    server.run(
        "MATCH (n {id: 0}) SET n.id = 34 CREATE (:Node {id: 0})"
    )  # Ids and keys now differ in order.
    unweighted = [
        ("cliquescope.leiden.stream", {}),
        ("cliquescope.coreAnomalies.stream", {"method": "truss"}),
    ]
    for name, options in [*procedure_calls(seeds=[7, 33]), *unweighted]:
        found = comparable(server.run(f"CALL {name}($options)", options=options))
        expected = comparable(
            [
                [row.get(each) for each in row]
                for row in db.query(f"CALL {name}($options)", {"options": options})
            ]
        )
        if name.split(".")[1] in ("coreness", "triangles", "trussness"):
            found, expected = (
                sorted(
                    each,
                    key=lambda row: (
                        row[0][1]["id"] if len(row[1:]) and isinstance(row[0], tuple) else 0
                    ),
                )
                for each in (found, expected)
            )
        assert found == expected != [], name


def test_the_queries_of_rules_run_in_neo4j_and_a_relationship_has_no_node(server, db):
    load_league(db)
    for query, exceptions in server.run("CALL cliquescope.rules.stream() YIELD query, exceptions"):
        assert len(server.run(query)) == exceptions, query
    assert server.run(
        "CALL cliquescope.suspectValues.stream() YIELD node, source, type, property "
        "WHERE property = 'salary' RETURN node, source.id, type"
    ) == [(None, 8, "PLAYED_FOR")]


def test_labels_types_and_changes_are_seen(server, db):
    RandomNetwork.make(3, size=8).load(db)
    server.run("MATCH (n:A) WITH n LIMIT 3 SET n:Extra CREATE (n)-[:T]->({id: 1000})")
    changes = [
        "RETURN 1",
        "MATCH (n:B) SET n.id = 999 - n.id",
        "MATCH ()-[r:R]->() WITH r LIMIT 40 DELETE r",
    ]
    for change in changes:
        server.run(change)
        for options in ({}, {"nodeLabels": ["Extra", "B"]}, {"relationshipTypes": ["S"]}):
            for name, column in (("leiden", "community"), ("triangles", "triangles")):
                query = f"CALL cliquescope.{name}.stream($options) YIELD node, {column} RETURN node:A AS a, node:B AS b, node.id AS id, {column} AS v ORDER BY a, b, id, v"
                assert server.run(query, options=options) == rows(
                    db, query, {"options": options}
                ), (change, options)


@pytest.mark.every_version
def test_queries_take_and_give_nodes_and_every_kind_of_value(server, db):
    load_films(db)
    query = "MATCH CLIQUE c = (f:Film), (p:Person) WHERE p.born < $day RETURN c, p, p.born, f.genres, outlierness(c) AS score, reasons(c, 2) ORDER BY score DESC"
    given = {"day": dt.date(1990, 1, 1)}
    assert (
        comparable(
            [
                row
                for (row,) in server.run(
                    "CALL cliquescope.query($query, $given)", query=query, given=given
                )
            ]
        )
        == comparable(list(db.query(query, given)))
        != []
    )
    values = "[1, 1.5, 'é\"\\n', true, null, {node: 1}, date('2020-02-29'), localtime('10:00'), localdatetime('2020-01-01T10:00'), datetime('2020-01-01T10:00+01:00'), duration('P1M2DT-3.5S'), duration('PT1H')]"
    assert server.run(
        f"CALL cliquescope.query('RETURN $x AS x', {{x: {values}}}) YIELD row RETURN row.x = {values}, [each IN row.x WHERE each IS NOT NULL] = [each IN {values} WHERE each IS NOT NULL]"
    ) == [(None, True)]
    assert server.run(
        "MATCH (p:Person {name: 'Ann'}) CALL cliquescope.query('MATCH (a)-[r]->(f:Film) WHERE a = $p RETURN f, r', {p: p}) YIELD row RETURN row.f.title, row.r.type, row.r.start = p"
    ) == [("Alpha", "ACTED_IN", True)]
    assert server.run(
        "MATCH (p:Person) WITH collect(p) AS seeds CALL cliquescope.simulateSpread.stats({seeds: seeds, probability: 0}) YIELD influence RETURN influence"
    ) == [(3,)]


def test_the_manuals_examples(server, db):
    load_films(db)
    for code in blocks("plugin", ""):
        for statement in filter(str.strip, code.split(";")):
            assert server.run(statement) or "IN TRANSACTIONS" in statement


def test_a_call_belongs_to_its_transaction(server, db):
    db.load(edge_frame("a b; b c"))
    with server.driver.session() as session, session.begin_transaction() as transaction:
        transaction.run(
            "MATCH (a {id: 'a'}), (c {id: 'c'}) CREATE (a)-[:NEW]->(c), (:Fresh {id: 'd'})"
        )
        assert transaction.run(CORES).values() == [["a", 2], ["b", 2], ["c", 2], ["d", 0]]
        transaction.run("CALL cliquescope.coreness.write({writeProperty: 'core'})").consume()
        assert transaction.run("MATCH (n) RETURN sum(n.core)").value() == [6]
        assert server.run(CORES) == [("a", 1), ("b", 1), ("c", 1)]
        transaction.rollback()
    assert server.run("MATCH (n:Node) RETURN count(n), count(n.core)") == [(3, 0)]
    with server.driver.session(default_access_mode="READ") as session:
        assert len(session.run(CORES).values()) == 3
        with pytest.raises(Neo4jError, match=r"(?i)read"):
            session.run("CALL cliquescope.coreness.write({writeProperty: 'core'})").consume()
    with pytest.raises(Neo4jError, match="only reads"):
        server.run(
            "CALL cliquescope.query($text)",
            text="CALL cliquescope.coreness.write({writeProperty: 'core'})",
        )


@pytest.mark.every_version
def test_writes_follow_the_clients_rules(server, db):
    def write(name, **options):
        return server.run(
            f"CALL cliquescope.{name}.write($options) YIELD nodePropertiesWritten RETURN *",
            options={"writeProperty": "x"} | options,
        )[0][0]

    db.load(edge_frame("a b; b c; a c; c d"))
    assert (
        write("coreness"),
        write("coreness"),
        db.coreness().write("x")["nodePropertiesWritten"],
    ) == (4, 0, 0)
    assert (write("diverseCliques", count=1), write("diverseCliques", count=1)) == (3, 0)
    assert rows(db, "MATCH (n) RETURN n.x ORDER BY n.id") == [([0],), ([0],), ([0],), (None,)]
    server.run("MATCH (n:Node) SET n.mine = 1")
    for name, message in (("mine", "did not write"), ("id", "must be unique")):
        with pytest.raises(Neo4jError, match=message):
            write("coreness", writeProperty=name)
    assert write("coreness", writeProperty="mine", overwrite=True) == 3


@pytest.mark.every_version
def test_the_jar_and_the_client_agree_on_who_wrote_what(server, db):
    def write(name, **options):
        yields = "nodePropertiesWritten AS written, nodePropertiesRemoved AS removed"
        call = f"CALL cliquescope.{name}.write($options) YIELD {yields} RETURN written, removed"
        return server.run(call, options={"writeProperty": "v"} | options)[0]

    def stored():
        return [v for (v,) in server.run("MATCH (n:A) RETURN n.v ORDER BY n.id")]

    load_four(db)
    assert (write("coreness", nodeLabels=["X"], overwrite=True), stored()) == (
        (2, 0),
        [1, 1, 30, 40],
    )
    with pytest.raises(StoreError, match="did not write"):
        db.coreness().write("v")
    assert (write("spreaders", nodeLabels=["X"], count=1)[1], stored()[1:]) == (1, [None, 30, 40])
    db.coreness(node_labels=["X"]).write("v")
    server.run("MATCH (n:A {id: 2}) SET n.v = 99")
    with pytest.raises(Neo4jError, match="did not write"):
        write("coreness", nodeLabels=["X"])
    assert (db.drop_property("v"), stored()) == ({"propertiesRemoved": 1}, [None, 99, 30, 40])


def test_the_jar_puts_nodes_in_the_tables_that_the_client_does(server, db):
    load_people_and_actors(db)
    server.run("MATCH (n:Actor {id: 10}) SET n:Person CREATE (n)-[:R]->(:Zebra:Aardvark {id: 20})")
    query = "MATCH CLIQUE c = (), () RETURN findingId(c) AS id ORDER BY id"
    in_server = server.run("CALL cliquescope.query($text) YIELD row RETURN row.id", text=query)
    assert in_server == rows(db, query) != []


def test_the_jar_migrates_format_1_in_the_callers_transaction(server, db):
    format_1.fill_neo4j(server)
    before = format_1.records_in(server)
    call = "CALL cliquescope.coreness.write({writeProperty: 'core'}) YIELD nodePropertiesWritten AS n RETURN n"
    with server.driver.session() as session:
        transaction = session.begin_transaction()
        transaction.run(call).consume()
        transaction.rollback()
    assert (format_1.records_in(server), server.run(call)) == (before, [(0,)])
    assert {record["format"] for record in format_1.records_in(server)} == {2}
    assert db.drop_property("rank") == {"propertiesRemoved": 4}


def test_a_second_write_waits_and_replaces_the_first_whole(server, db):
    db.load(edge_frame("a b; b c; a c; c d"))
    write = "CALL cliquescope.%s.write({writeProperty: 'x'})"
    server.run(write % "coreness")
    blocked = "SHOW TRANSACTIONS YIELD status WHERE status STARTS WITH 'Blocked' RETURN status"
    with server.driver.session() as session, ThreadPoolExecutor(1) as pool:
        with session.begin_transaction() as transaction:
            transaction.run(write % "triangles").consume()
            second = pool.submit(server.run, write % "coreness")
            wait_for(lambda: second.done() or server.run(blocked))
        second.result()
    assert server.run("MATCH (n:Node) RETURN n.x ORDER BY n.id") == [(2,), (2,), (2,), (1,)]


def test_two_labels_that_swap_their_keys_are_read_again(server):
    for label in "AB":
        server.run(f"CREATE CONSTRAINT FOR (n:{label}) REQUIRE n.id IS UNIQUE")
    server.run("CREATE (:A {id: 1})-[:L]->(:A {id: 2}), (:B {id: 4})-[:L]->(:B {id: 3})")
    ends = "CALL cliquescope.edgeBetweenness.stream() YIELD source, target RETURN source.id, target.id ORDER BY source.id"
    assert server.run(ends) == [(1, 2), (3, 4)]
    server.run("MATCH (n) SET n.id = 5 - n.id")
    assert server.run(ends) == [(1, 2), (3, 4)]


def test_a_write_that_is_too_large_shows_how_to_batch(server):
    server.run(
        "UNWIND range(1, 200000) AS i CALL () { CREATE (:Many) } IN TRANSACTIONS OF 10000 ROWS"
    )
    with pytest.raises(Neo4jError, match="nothing was changed") as caught:
        server.run("CALL cliquescope.coreness.write({writeProperty: 'core'})")
    assert server.run("MATCH (n:Many) RETURN count(n), count(n.core)") == [(200_000, 0)]
    server.run(caught.value.message.splitlines()[-1])
    assert server.run("MATCH (n) RETURN count(n.core)") == [(200_000,)]
    server.run("MATCH (n:Many) CALL (n) { DELETE n } IN TRANSACTIONS OF 10000 ROWS")


def test_no_procedure_takes_a_file(server, tmp_path):
    listed = server.run(
        "SHOW PROCEDURES YIELD name, description WHERE name STARTS WITH 'cliquescope.' RETURN name, description"
    )
    assert {name for name, _ in procedure_calls()} < dict(listed).keys()
    assert not [
        name
        for name, description in listed
        if "file" in description.lower() or "path" in description.partition("Options")[2].lower()
    ]
    for statement, message in (
        ("CALL cliquescope.estimateDegeneracy.stats({source: $file})", "no option `source`"),
        (
            "CALL cliquescope.query('LOAD CSV FROM $file AS row RETURN row', {file: $file})",
            "line 1, column 1",
        ),
    ):
        with pytest.raises(Neo4jError, match=message):
            server.run(statement, file=str(tmp_path / "edges.csv"))


def test_a_broken_set_up_says_how_to_fix_it(server, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    other = tmp_path / "other" / "cliquescope"
    shutil.copytree(
        cliquescope.__path__[0], other, ignore=shutil.ignore_patterns("__pycache__", "jar")
    )
    for settings, message in (
        (
            "CLIQUESCOPE_PYTHON=/no/such/python",
            "cannot run /no/such/python.*cliquescope plugin install",
        ),
        (
            f"CLIQUESCOPE_PYTHON={tmp_path}/bare/bin/python",
            "No module named.*cliquescope plugin install",
        ),
        (f"PYTHONPATH={other.parent}", "not made by the cliquescope.*restart Neo4j"),
        ("CLIQUESCOPE_WORKERS=none", "CLIQUESCOPE_WORKERS is 'none'"),
    ):
        server.conf.write_text(server.installed + settings)
        ((ok, problem),) = server.run("CALL cliquescope.status()")
        with pytest.raises(Neo4jError, match=f"(?s){message}") as caught:
            server.run(CORES)
        assert not ok
        assert problem in caught.value.message
    server.conf.write_text(server.installed)
    assert server.run("CALL cliquescope.status() YIELD ok RETURN ok") == [(True,)]


def test_a_killed_worker_fails_only_its_call(server):
    with calling(server, ENDLESS) as (call, worker):
        assert len(server.run(CORES)) == 72
        assert not [name for name in worker.environ() if name.startswith(("NEO4J", "PYTEST"))]
        worker.kill()
        with pytest.raises(Neo4jError, match="worker ended with code 137"):
            call.result()
    for idle in workers(server):
        idle.kill()
    assert len(server.run(CORES)) == 72


def test_a_terminated_or_abandoned_call_stops_computing(server):
    with calling(server, ENDLESS) as (call, worker):
        ((running,),) = server.run(
            "SHOW TRANSACTIONS YIELD transactionId, currentQuery WHERE currentQuery = $text RETURN transactionId",
            text=ENDLESS,
        )
        server.run("TERMINATE TRANSACTION $id", id=running)
        assert "terminated" in str(call.exception())
        wait_for(lambda: not is_alive(worker))
    with server.driver.session() as session, pytest.raises(Neo4jError, match=r"(?i)time"):
        session.run(neo4j.Query(ENDLESS, timeout=1)).consume()
    server.conf.write_text(server.installed + "CLIQUESCOPE_WORKERS=1")  # So that none is idle.
    assert server.run(
        "CALL cliquescope.maximalCliques.stream() YIELD nodes RETURN size(nodes) LIMIT 2"
    ) == [(24,), (24,)]
    wait_for(lambda: not workers(server))


def test_a_runaway_call_fails_alone(server):
    server.conf.write_text(
        server.installed + "CLIQUESCOPE_WORKER_MEMORY_MB=600\nCLIQUESCOPE_QUERY_MEMORY_MB=100000"
    )
    with pytest.raises(Neo4jError, match="needs more than 600 MB"):
        server.run(
            "CALL cliquescope.query('UNWIND range(1, 10000) AS a UNWIND range(1, 100000) AS b RETURN a, b')"
        )
    assert server.run(CORES) == []


def test_many_clients_get_right_answers_and_leak_nothing(server, db):
    db.load(edge_frame("a b; b c; a c; c d"))
    server.conf.write_text(server.installed + "CLIQUESCOPE_WORKERS=2")
    nested = "CALL cliquescope.coreness.stream() YIELD node CALL cliquescope.triangles.stats() YIELD triangleCount RETURN sum(triangleCount)"

    def client(number, seconds):
        deadline = time.monotonic() + seconds
        while True:
            with server.driver.session() as session, session.begin_transaction() as transaction:
                transaction.run("CREATE (:Own {id: $id})", id=f"z{number}")
                assert transaction.run(CORES).values() == [
                    ["a", 2],
                    ["b", 2],
                    ["c", 2],
                    ["d", 1],
                    [f"z{number}", 0],
                ]
                transaction.rollback()
            assert server.run(nested) == [(4,)]
            if time.monotonic() > deadline:
                return

    def after_load(seconds):
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(client, range(8), [seconds] * 8))
        return {each.pid: each.memory_info().rss for each in workers(server)}

    wait_for(lambda: len(after_load(0)) == 2)
    first, second = after_load(2), after_load(SECONDS_OF_LOAD)
    assert first.keys() <= second.keys()
    assert len(second) <= 2
    assert max(second.values()) < max(first.values()) + (40 << 20)


def test_installing_again_keeps_settings_and_removing_leaves_nothing(tmp_path, jar):
    with pytest.raises(SystemExit, match="There is no folder"):
        main(["plugin", "install", str(tmp_path)])
    (tmp_path / "plugins").mkdir()
    with pytest.raises(SystemExit, match="--lib"):
        main(["plugin", "install", str(tmp_path)])
    (conf := tmp_path / "plugins" / "cliquescope.conf").write_text(
        "CLIQUESCOPE_PYTHON=old\nCLIQUESCOPE_WORKERS=9"
    )
    (tmp_path / "lib").symlink_to(download(next(iter(VERSIONS))))
    main(["plugin", "install", str(tmp_path)])
    assert conf.read_text().splitlines() == [
        "CLIQUESCOPE_WORKERS=9",
        f"CLIQUESCOPE_PYTHON={sys.executable}",
    ]
    main(["plugin", "remove", str(tmp_path)])
    assert not list((tmp_path / "plugins").iterdir())
