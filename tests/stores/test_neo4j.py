"""Neo4j as other clients meet it: filled by someone else, changed under us, read by plain drivers."""

import datetime as dt
import sqlite3
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import polars as pl
import pytest

import cliquescope
from cliquescope import CliquescopeWarning, LoadError, QueryError, StoreError
from cliquescope.cli import main
from cliquescope.stores.neo4j import reader
from cliquescope.stores.neo4j.cypher_transport import CypherTransport
from cliquescope.stores.neo4j.lease import Lease
from cliquescope.stores.neo4j.loader import Neo4jLoader
from kit.networks import openflights
from kit.servers import free_port
from tests.support import edge_frame, load_films, needs_shared, rows, scratch_database, value

FOREIGN = """CREATE (a:Person:Actor {name: 'Ann', born: date('1950-01-02'), tag: 1, at: point({x: 1, y: 2})}),
    (b:Person:Actor:Director {name: 'Bob', born: date('1960-03-04'), tag: 'x', seen: datetime('2020-01-01T01:00+01:00')}),
    (c:Person {name: 'Cy', tag: [1, 2], born: date('+10000-01-01'), age: duration('P1Y')}),
    (f:Film {title: 'Alpha', genres: ['war'], length: duration('PT2H')}), (u {note: 'bare'}),
    (a)-[:IN]->(f), (b)-[:IN]->(f), (a)-[:KNOWS]->(b), (b)-[:KNOWS]->(c), (u)-[:ABOUT]->(f), (u)-[:ABOUT]->(a)"""
LINKS = "MATCH CLIQUE (a), (b) RETURN a.id + b.id AS link ORDER BY link"


@pytest.fixture
def db(server):
    with cliquescope.connect(server.uri, auth=server.auth) as database:
        yield database


def links(db):
    return " ".join(each for (each,) in rows(db, LINKS))


def test_a_database_that_someone_else_filled(server, db):
    server.run(FOREIGN)
    assert rows(
        db,
        "MATCH CLIQUE (d:Director), (a:Actor), (f:Film) RETURN d.name, a.name, f.genres, f.length",
    ) == [("Bob", "Ann", ["war"], dt.timedelta(hours=2))]
    assert value(db, "MATCH CLIQUE (:Person), (:Actor) RETURN count(*)") == 2
    assert value(db, "MATCH CLIQUE (a), (b), (c) WHERE a.note = 'bare' RETURN labels(a)") == []
    assert rows(
        db,
        "MATCH CLIQUE (a:Person), (:Person) WHERE a.tag = 'x' RETURN DISTINCT size(labels(a)), a.seen",
    ) == [(3, dt.datetime(2020, 1, 1, tzinfo=dt.UTC))]
    assert (
        len(
            db.query(
                "MATCH CLIQUE c = (), () RETURN c, outlierness(c) AS s, reasons(c) ORDER BY s DESC"
            )
        )
        == 6
    )
    assert (
        len(
            db.query(
                "MATCH CLIQUE c = (:Person), (:Actor), (:Film) RETURN outlierness(c), reasons(c)"
            )
        )
        == 1
    )
    with pytest.raises(QueryError, match="cannot take"):
        db.query("MATCH CLIQUE (a:Person), (:Film) RETURN a.at + 1")
    assert sum(each["count"] for each in db.info()["labels"]) == 5


def test_nodes_without_keys_are_written_too(server, db):
    server.run(FOREIGN)
    result = db.coreness()
    assert result.write("core")["nodePropertiesWritten"] == 5
    stored = dict(
        server.run("MATCH (n:!_Cliquescope) RETURN coalesce(n.name, n.title, n.note), n.core")
    )
    assert stored == {"Ann": 2, "Bob": 2, "Cy": 1, "Alpha": 2, "bare": 2}
    db.coreness(node_labels=["Director"]).write("core")
    assert server.run("MATCH (n:Person) RETURN n.core ORDER BY n.name") == [(2,), (0,), (1,)]
    server.run("MATCH (n {name: 'Cy'}) DETACH DELETE n CREATE (:Person {name: 'Di'})")
    with pytest.raises(StoreError, match="graph has changed"):
        result.write("core")


def test_keys_come_from_constraints_or_the_caller(server, db):
    server.run(FOREIGN)
    server.run("CREATE CONSTRAINT FOR (p:Person) REQUIRE p.name IS UNIQUE")
    assert [(each["label"], each["key"]) for each in db.info()["labels"]] == [
        ("", None),
        ("Film", None),
        ("Person", "name"),
    ]
    films = pl.DataFrame({"title": ["Alpha", "Beta"], "year": [1, 2]})
    with pytest.raises(LoadError, match="have no key"):
        db.load_nodes(films, label="Film", key="title")
    with cliquescope.connect(server.uri, auth=server.auth, keys={"Film": "title"}) as keyed:
        keyed.load_nodes(films, label="Film", key="title")
    db.load_nodes(pl.DataFrame({"name": ["Ann", "Di"], "tag": [5, 6]}), label="Person", key="name")
    assert server.run("MATCH (f:Film) RETURN f.year, f.genres ORDER BY f.year") == [
        (1, ["war"]),
        (2, None),
    ]
    assert server.run("MATCH (p:Person) RETURN p.tag ORDER BY p.name") == [
        (5,),
        ("x",),
        ([1, 2],),
        (6,),
    ]


def test_the_next_call_sees_another_clients_change(server, db):
    db.load(edge_frame("a b; c d"))
    assert links(db) == "ab cd"
    server.run("MATCH (n {id: 'a'}) SET n.id = 'e'")
    assert links(db) == "be cd"
    server.run("MATCH (c {id: 'c'})-[r]->(), (b {id: 'b'}) DELETE r CREATE (c)-[:LINK]->(b)")
    assert links(db) == "bc be"


def test_a_call_reads_only_what_it_needs_and_only_once(server, db, monkeypatch):
    load_films(db)
    server.run("CREATE (:Other)")
    sent = []
    original = CypherTransport.run
    monkeypatch.setattr(
        CypherTransport,
        "run",
        lambda self, text, **given: sent.append(text) or original(self, text, **given),
    )
    monkeypatch.setattr("cliquescope.stores.neo4j.cypher_transport._VALUES_PER_CHUNK", 2)
    query = "MATCH CLIQUE (f:Film), (p:Person) WHERE f.year > 1960 RETURN p.name"
    assert value(db, query) == "Bob"
    assert {
        name for name in ("Place", "year", "name", "title", "born") if f"`{name}`" in " ".join(sent)
    } == {"year", "name"}
    sent.clear()
    with cliquescope.connect(server.uri, auth=server.auth) as other:
        assert (value(other, query), sent) == ("Bob", [])


def test_calls_answer_beside_a_steady_writer(server, db):
    db.load(edge_frame("a b; b c; a c; c d"))
    stop = threading.Event()

    def churn():
        while not stop.is_set():
            server.run("CREATE (:Noise {x: rand()})-[:LINK]->(:Noise)")
            server.run("MATCH (n:Noise) WITH n LIMIT 2 DETACH DELETE n")

    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(churn)
        try:
            with pytest.warns(CliquescopeWarning, match="Other clients committed"):
                results = [db.coreness() for _ in range(8)]
            with warnings.catch_warnings(action="ignore", category=CliquescopeWarning):
                db.coreness(node_labels=["Node"]).write("core")
        finally:
            stop.set()
        writer.result()
    for each in results:  # A node caught in mid-change may show up too, even without its label.
        assert each.to_polars().filter(label="Node")["coreness"].to_list() == [2, 2, 2, 1]
    assert not all(each.summary["consistent"] for each in results)
    assert db.coreness().summary["consistent"]
    assert server.run("MATCH (n:Node) RETURN sum(n.core)") == [(7,)]


def test_loads_at_the_same_time_double_nothing(server, db):
    edges = pl.DataFrame({"source": range(300), "target": range(1, 301)})
    with ThreadPoolExecutor(3) as pool:
        added = [each.relationships[0].added for each in pool.map(db.load, [edges] * 3)]
    assert sorted(added) == [0, 0, 300]
    assert server.run("RETURN count { (:Node) }, count { ()-->() }") == [(301, 300)]


def test_a_refused_load_leaves_nothing(server, db):
    with pytest.raises(LoadError, match="there are no P nodes"):
        db.load_edges(edge_frame("a b"), type="T", source=("P", "source"), target=("P", "target"))
    assert server.run("MATCH (n) RETURN n") == server.run("SHOW CONSTRAINTS") == []


@needs_shared
def test_the_plain_driver_reads_written_properties(server, db):
    openflights().load(db)
    for name, result in (("coreness", db.coreness()), ("community", db.leiden())):
        result.write(name)
        stored = server.run(
            f"MATCH (n:!_Cliquescope) RETURN labels(n)[0] AS label, n.key AS key, n.{name} ORDER BY label, key"
        )
        assert stored == result.to_polars().rows()


def test_the_attribute_copy_follows_neo4j(server, tmp_path):
    def copied(select):
        with closing(sqlite3.connect(tmp_path / "copy.db")) as connection:
            return connection.execute(select).fetchall()

    with cliquescope.connect(server.uri, auth=server.auth, attributes=tmp_path / "copy.db") as db:
        load_films(db).coreness().write("core")
        assert copied("SELECT id, title, genres, core FROM Film WHERE year = 1950") == [
            ("f1", "Alpha", '["drama","war"]', 2)
        ]
        server.run("MATCH (f:Film {id: 'f1'}) SET f.title = 'Omega'")
        server.run("MATCH (s:Place) DETACH DELETE s")
        db.query("MATCH CLIQUE (f:Film), (:Person) RETURN f.title")
        assert copied("SELECT title, year FROM Film WHERE id = 'f1'") == [("Omega", 1950)]
        assert copied("SELECT name FROM sqlite_master WHERE name = 'Place'") == []


def test_the_default_copy_is_private(db, tmp_path):
    load_films(db)
    (file,) = (tmp_path / "cache").rglob("*.db")
    assert (file.stat().st_mode & 0o777, file.parent.stat().st_mode & 0o777) == (0o600, 0o700)


def test_another_file_is_never_used_as_the_copy(server, path):
    load_films(cliquescope.connect(path))
    before = path.read_bytes()
    with (
        cliquescope.connect(server.uri, auth=server.auth, attributes=path) as db,
        pytest.raises(StoreError, match="not be overwritten"),
    ):
        db.load(edge_frame("a b"))
    assert (path.read_bytes(), server.run("MATCH (n) RETURN n")) == (before, [])


def test_the_command_line_takes_credentials_from_the_environment(
    server, monkeypatch, write, capsys
):
    monkeypatch.setenv("NEO4J_PASSWORD", server.auth[1])
    uri = server.uri.replace("bolt", "neo4j")
    main(["load", uri, str(write("e.txt", "1 2\n2 3\n"))])
    main(["coreness", uri, "--stats", "--format", "csv", "--key", "Node=id"])
    assert capsys.readouterr().out.split()[-2:] == ["degeneracy,nodeCount", "1,3"]


@pytest.mark.parametrize(
    ("uri", "database", "message"),
    [
        ("{uri}", "", "refused the user name or password"),
        ("bolt://127.0.0.1:{closed}", "", "Cannot reach Neo4j at 127.0.0.1:"),
        ("neo4j://127.0.0.1:{closed}", "", "Cannot reach Neo4j at 127.0.0.1:"),
        ("bolt://neo4j:wrong-secret@127.0.0.1:{closed}", "", "takes no credentials"),
        ("{uri}", "missing", "missing"),
    ],
)
def test_a_failed_connection_is_one_line_without_the_password(
    server, monkeypatch, uri, database, message
):
    password = server.auth[1] if database else "wrong-secret"
    monkeypatch.setenv("NEO4J_PASSWORD", password)
    monkeypatch.setenv("NEO4J_DATABASE", database)
    with pytest.raises(SystemExit, match=message) as caught:
        main(["info", uri.format(uri=server.uri, closed=free_port())])
    assert "\n" not in str(caught.value)
    assert password not in str(caught.value)


def test_a_load_never_links_a_node_that_took_over_a_deleted_ones_id(server, db, monkeypatch):
    db.load_nodes(pl.DataFrame({"id": range(2000)}), label="Node", key="id")
    original = Neo4jLoader._load_edges

    def replace_nodes_first(*arguments):
        freed = set(server.run("MATCH (n:Node) WITH n, id(n) AS id DELETE n RETURN id"))
        time.sleep(3)  # The server frees ids once a second.
        assert not freed & set(
            server.run("UNWIND range(1, 20000) AS i CREATE (n:Stranger) RETURN id(n)")
        )
        original(*arguments)

    monkeypatch.setattr(Neo4jLoader, "_load_edges", replace_nodes_first)
    with pytest.raises(StoreError, match="Another client changed the nodes"):
        db.load(pl.DataFrame({"source": [1], "target": [2]}))
    assert server.run("MATCH ()-[r]->() RETURN r") == []


def test_a_load_goes_by_key_once_the_server_has_ended_its_lease(db, monkeypatch):
    monkeypatch.setattr(Lease, "ids_hold", lambda _: False)
    assert value(load_films(db), "MATCH CLIQUE (:Film), (:Person), (:Place) RETURN count(*)") == 4


def test_a_write_touches_only_nodes_of_the_labels_that_it_chose(server, db):
    def ranks():
        return [rank for (rank,) in server.run("MATCH (n:Person) RETURN n.rank ORDER BY n.id")]

    server.run("CREATE (:Person:Student {id: 1, rank: 5}), (:Person {id: 2, rank: 99}), (:Film)")
    db.coreness(node_labels=["Student"]).write("rank", overwrite=True)
    assert ranks() == [0, 99]
    server.run("CREATE CONSTRAINT FOR (n:Person) REQUIRE n.id IS UNIQUE")
    server.run("MATCH (n:Student) SET n:Admin")
    db.coreness(node_labels=["Student"]).write("rank")
    assert ranks() == [0, 99]
    db.coreness(node_labels=["Film"]).write("rank")
    assert ranks() == [0, 99]
    assert (db.drop_property("rank"), ranks()) == ({"propertiesRemoved": 2}, [None, 99])


def test_unique_properties_are_not_written_and_keys_are_checked(server, db):
    server.run("CREATE (:K {id: 1, mail: 'a'}), (:K {id: 2, mail: 'b'})")
    for name in ("id", "mail"):
        server.run(f"CREATE CONSTRAINT FOR (n:K) REQUIRE n.{name} IS UNIQUE")
    with pytest.raises(StoreError, match="`mail` must be unique"):
        db.coreness().write("mail", overwrite=True)
    with (
        cliquescope.connect(server.uri, auth=server.auth, keys={"K": "mial"}) as other,
        pytest.raises(StoreError, match="did you mean `mail`"),
    ):
        other.coreness()


def test_a_load_leaves_an_unchanged_value_as_fine_as_it_was(server, db):
    db.load_nodes(pl.DataFrame({"id": [1], "v": [1]}), label="P", key="id")
    server.run("MATCH (n:P) SET n.at = localdatetime('2020-01-01T23:30:00.123456789')")
    db.load_nodes(
        db.query("MATCH (n:P) RETURN n.id AS id, n.at AS at, 2 AS v").to_polars(),
        label="P",
        key="id",
    )
    assert server.run("MATCH (n:P) RETURN n.v, n.at.nanosecond") == [(2, 123_456_789)]


def test_properties_stay_with_their_relationships_when_others_commit_in_between(
    server, db, monkeypatch
):
    db.load(edge_frame("a b 1; c d 2; e f 3"))
    original = reader.Neo4jReader.read_edges

    def change_first(self, tables, handles, properties):
        if properties:
            server.run("MATCH ({id: 'a'})-[r]->() DELETE r")
        return original(self, tables, handles, properties)

    monkeypatch.setattr(reader.Neo4jReader, "read_edges", change_first)
    with pytest.warns(CliquescopeWarning, match="may mix two states") as caught:
        result = db.query("MATCH (n)-[r]->() RETURN n.id, r.weight", strict=False)
    assert caught[0].filename == __file__
    assert (result.to_polars().rows(), result.summary["consistent"]) == (
        [("a", None), ("c", 2), ("e", 3)],
        False,
    )


def test_a_write_that_waited_for_a_load_checks_its_graph_again(server, db):
    db.load(edge_frame("a b; b c"))
    result = db.coreness()
    with ThreadPoolExecutor(1) as pool, Lease(db._session.store._bolt).hold():
        writing = pool.submit(result.write, "core")
        while (
            server.run("MATCH (w:_Cliquescope {role: 'hold'}) RETURN count(*)") != [(2,)]
            and not writing.done()
        ):
            time.sleep(0.02)
        time.sleep(0.5)
        server.run("MATCH (a {id: 'a'}), (c {id: 'c'}) CREATE (a)-[:LINK]->(c)")
    with pytest.raises(StoreError, match="graph has changed"):
        writing.result()


def test_a_foreign_database_is_copied_to_a_file(server, db):
    server.run(FOREIGN.replace("+10000", "9999"))
    with scratch_database() as file:
        notes = db.copy_to(file).notes
        query = "MATCH (a)-[r]->(b) RETURN a:Person, a:Actor, a.name AS x, a.tag, type(r) AS t, b.genres, b.name AS y ORDER BY x, t, y"
        assert rows(file, query) == rows(db, query)
        assert value(file, "MATCH (n:Unlabelled) RETURN n.note") == "bare"
    assert {"`age` of Person", "Film has no key"} <= {each[:15] for each in notes}
