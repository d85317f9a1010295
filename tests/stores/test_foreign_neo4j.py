"""A Neo4j that someone else filled keeps its nodes, its constraints and its secrets."""

import socket

import neo4j
import polars as pl
import pytest

import cliquescope
from cliquescope import LoadError, StoreError
from cliquescope.cli import main
from cliquescope.stores.neo4j import bolt
from cliquescope.stores.neo4j.cypher_transport import CypherTransport
from cliquescope.stores.neo4j.loader import Neo4jLoader
from cliquescope.stores.neo4j.writer import Neo4jWriter
from tests.other_clients import CypherClient
from tests.support import edge_frame, load_four, rows, scratch_database, value

PEOPLE = """CREATE (a:Person {id: 1, name: 'Hidden Ann'})-[:KNOWS]->(b:Person {id: 2}),
    (b)-[:KNOWS]->(:Person {id: 3})"""
FINDINGS = "MATCH CLIQUE c = (), () RETURN findingId(c) AS id ORDER BY id"


@pytest.fixture
def client(server):
    return CypherClient(server)


@pytest.fixture
def db(client):
    with client.connect() as database:
        yield database


@pytest.mark.parametrize("tag", ["Criminal", "Suspect"])
def test_dropping_a_tag_only_untags(server, db, tag):
    server.run(PEOPLE)
    server.run("MATCH (n:Person) WHERE n.id < 3 SET n:Criminal:Suspect")
    assert db.drop_label(tag) == {"nodesDeleted": 0, "relationshipsDeleted": 0, "labelsRemoved": 2}
    assert server.run("RETURN count { (:Person) }, count { ()-->() }") == [(3, 2)]


@pytest.mark.parametrize("is_keyed", [False, True])
def test_a_node_with_another_label_outlasts_a_drop(server, db, is_keyed):
    server.run(PEOPLE)
    server.run("MATCH (n:Person) WHERE n.id < 3 SET n:Member")
    if is_keyed:
        server.run("CREATE CONSTRAINT FOR (n:Person) REQUIRE n.id IS UNIQUE")
        db.load_nodes(pl.DataFrame({"id": [1], "age": [30]}), label="Person", key="id")
    assert db.drop_label("Person") == {
        "nodesDeleted": 1,
        "relationshipsDeleted": 1,
        "labelsRemoved": 2,
    }
    assert rows(db, "MATCH (a)-->(b) RETURN labels(a), labels(b)") == [(["Member"], ["Member"])]


@pytest.mark.parametrize(
    "tagging",
    [
        "MATCH (n:Person {id: 1}) SET n:Checked",
        "MATCH (n) SET n:AllChecked",
        "MATCH (n) WHERE n.id < 3 SET n:AnOldTag",
    ],
)
def test_adding_a_tag_moves_no_node(server, db, tagging):
    server.run("CREATE (n:AnOldTag) DELETE n")
    server.run(PEOPLE + ", (b)-[:SAW]->(:Film {id: 0}), (:Film)")
    before = rows(db, FINDINGS), [(each["label"], each["count"]) for each in db.info()["labels"]]
    server.run(tagging)
    after = rows(db, FINDINGS), [(each["label"], each["count"]) for each in db.info()["labels"]]
    assert after == before


def test_a_drop_takes_only_our_constraint(server, db):
    load_four(db)
    server.run("CREATE CONSTRAINT FOR (n:A) REQUIRE n.code IS UNIQUE")
    server.run("CREATE CONSTRAINT FOR (n:X) REQUIRE n.v IS UNIQUE")
    assert db.info()["labels"][0]["key"] == "id"
    db.drop_label("X")
    assert db.drop_label("A")["nodesDeleted"] == 4
    listing = "SHOW CONSTRAINTS YIELD properties RETURN properties[0] AS name ORDER BY name"
    assert server.run(listing) == [("code",), ("v",)]


def test_a_further_label_whose_key_would_repeat_is_refused_whole(server, db):
    db.load_nodes(pl.DataFrame({"id": [1]}), label="Actor", key="id")
    people = pl.DataFrame({"id": [1], "also": [["Actor"]]})
    with pytest.raises(LoadError, match="label Actor would have the `id` 1"):
        db.load_nodes(people, label="Person", key="id", labels="also")
    assert (server.run("MATCH (n:Person) RETURN n"), db.info()["unfinished"]) == ([], [])


@pytest.mark.parametrize("step", ["_load_edges", "_delete_edges"])
def test_an_interrupted_replace_has_lost_nothing(server, db, monkeypatch, step):
    def interrupt(*_):
        raise KeyboardInterrupt

    def stored():
        return {ends for (ends,) in server.run("MATCH (a)-->(b) RETURN a.id + b.id")}

    db.load(edge_frame("a b; b c"))
    with monkeypatch.context() as patch:
        patch.setattr(Neo4jLoader, step, interrupt)
        with pytest.raises(KeyboardInterrupt):
            db.load(edge_frame("a c; b c"), replace=True)
    assert stored() >= {"ab", "bc"}
    db.load(edge_frame("a c; b c"), replace=True)
    assert (stored(), db.check()["findings"]) == ({"ac", "bc"}, [])


def test_a_value_stored_during_a_write_is_not_replaced(client, db, monkeypatch):
    original = Neo4jWriter._set

    def edit_first(*arguments):
        client.set("A", 2, "core", 99)
        original(*arguments)

    result = load_four(db).coreness()
    monkeypatch.setattr(Neo4jWriter, "_set", edit_first)
    with pytest.raises(StoreError, match="Another client changed"):
        result.write("core")
    assert client.values("core") == {2: 99}


def test_reading_makes_a_table_of_attributes_only_on_request(server, client, db, tmp_path):
    server.run(PEOPLE)
    db.info()
    assert list(tmp_path.rglob("*.db")) == []
    load_four(db).info()
    (default,) = tmp_path.rglob("*.db")
    with client.connect(attributes=tmp_path / "asked.db") as asking:
        asking.info()
    assert b"Hidden Ann" not in default.read_bytes()
    assert b"Hidden Ann" in (tmp_path / "asked.db").read_bytes()


def test_one_setting_keeps_everything_off_the_disk(server, client, tmp_path, monkeypatch):
    server.run(PEOPLE)
    monkeypatch.setenv("CLIQUESCOPE_CACHE_MB", "0")
    with client.connect() as db:
        load_four(db).coreness().write("core")
        links = pl.DataFrame({"a": [1], "b": [9]})
        report = db.load_edges(
            links, type="S", source=("A", "a"), target=("A", "b"), on_missing="skip"
        )
        db.drop_label("A")
        assert (len(report.skipped_rows), len(db.info()["labels"])) == (1, 1)
    assert list(tmp_path.rglob("*")) == []


def test_a_token_shares_no_answers_with_another_client(server, tmp_path, monkeypatch):
    """Community takes no tokens, so the driver is handed a password in place of each."""
    real, statements = neo4j.GraphDatabase.driver, []
    monkeypatch.setattr(
        neo4j.GraphDatabase, "driver", lambda uri, auth, **rest: real(uri, auth=server.auth, **rest)
    )
    run = CypherTransport.run
    monkeypatch.setattr(
        CypherTransport, "run", lambda *given, **named: statements.append(1) or run(*given, **named)
    )
    server.run(PEOPLE)
    for auth in (neo4j.bearer_auth("first"), neo4j.bearer_auth("second"), neo4j.kerberos_auth("x")):
        statements.clear()
        with cliquescope.connect(server.uri, auth=auth) as db:
            assert (value(db, "MATCH (n) RETURN max(n.name)"), bool(statements)) == (
                "Hidden Ann",
                True,
            )
    assert list(tmp_path.rglob("*")) == []


def test_where_there_are_roles_a_change_of_them_is_a_new_state(server, monkeypatch):
    monkeypatch.setattr(
        bolt, "_STARTED", bolt._STARTED.replace("max(edition)", "max('enterprise')")
    )
    connection = bolt.Bolt(server.uri, server.auth, None)
    with connection.driver:
        first, second = connection.revision().stamp, connection.revision().stamp
        server.run("CREATE USER passing SET PASSWORD 'only for a moment'")
        server.run("DROP USER passing")
        assert first == second != connection.revision().stamp


def test_a_copy_never_sends_the_sources_password_to_another_server(server, monkeypatch):
    monkeypatch.setenv("NEO4J_PASSWORD", server.auth[1])
    monkeypatch.delenv("NEO4J_TARGET_PASSWORD", raising=False)
    with socket.create_server(("127.0.0.1", 0)) as target:
        with pytest.raises(SystemExit, match="set NEO4J_TARGET_PASSWORD"):
            main(["copy", server.uri, f"bolt://127.0.0.1:{target.getsockname()[1]}"])
        target.setblocking(False)
        with pytest.raises(BlockingIOError):
            target.accept()
    monkeypatch.setenv("NEO4J_TARGET_PASSWORD", "")
    with pytest.raises(SystemExit, match="refused"):  # It sends none, and this server wants one.
        main(["copy", server.uri, server.uri.replace("bolt", "neo4j")])


ODD = """CREATE (:T {id: 1, t: time('09:00+02:00'), p: point({x: 1, y: 2}), v: [1.5, 2], z: datetime('2020-01-01T01:00+01:00')}),
    (:T {id: 2, t: time('07:00Z'), p: point({latitude: 59.9, longitude: 10.7}), v: [-1], z: datetime('2020-01-01T00:30Z')}),
    (:T {id: 3, t: time('00:30+01:00'), p: point({latitude: 52.5, longitude: 13.4}), v: [1.5], z: 5}),
    (:T {id: 4, t: time('23:00-05:00'), p: point({x: 0, y: 5, z: 1}), v: point({x: 0, y: 0})}),
    (:T {id: 5, t: localtime('08:00'), p: point({x: 0, y: 5}), v: time('01:00Z')})"""


@pytest.mark.parametrize("name", ["t", "p", "v", "z"])
def test_points_lists_and_zoned_times_compare_as_in_neo4j(server, db, tmp_path, name):
    server.run(ODD)
    queries = [
        f"MATCH (n:T) RETURN n.id ORDER BY n.{name}, n.id",
        f"MATCH (a:T), (b:T) RETURN a.{name} = b.{name}, a.{name} < b.{name}, a.{name} >= b.{name} ORDER BY a.id, b.id",
        "MATCH (a:T), (b:T) RETURN round(point.distance(a.p, b.p), 3) ORDER BY a.id, b.id",
        "MATCH (n:T) RETURN toString(n.t), n.p.x, n.p.srid, toString(n.p) ORDER BY n.id",
    ]
    with scratch_database() as file, scratch_database() as exported:
        db.copy_to(file)
        exported.load(db.export(tmp_path / "out")["path"])
        for query in queries:
            assert (
                rows(db, query) == rows(file, query) == rows(exported, query) == server.run(query)
            )


@pytest.mark.parametrize("moment", ["date('+20000-01-02')", "datetime('+20000-01-02T03:04:05Z')"])
def test_a_year_beyond_9999_is_returned_and_refused_by_name(server, db, tmp_path, moment):
    server.run(f"CREATE (:T {{ends: {moment}}})")
    assert f"'{value(db, 'MATCH (n) RETURN n.ends')}'" in moment
    with pytest.raises(StoreError, match=r"has the `ends` \+20000-01-02"):
        db.export(tmp_path / "out")
