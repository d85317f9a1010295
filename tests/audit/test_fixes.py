"""Fixes and decisions on both stores: they hold, can be undone, and are never lost."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

import cliquescope
from cliquescope import CliquescopeWarning, QueryError, StoreError
from kit.postgres import postgres
from tests.audit import shop
from tests.support import required, rows, value

SALE = shop.tables()["sales"][30]
TOTAL = str(SALE["total"])
EVERYTHING = """MATCH (c:Customer)-[s]->(p:Product)
    RETURN c.customer_id, c.town, c.age, s.price, s.count, s.total, p.product_id"""


def stored(db):
    return sorted(rows(db, EVERYTHING))


def as_stored(tables):
    """Join the files' rows as the query does."""
    customers = {row["customer_id"]: row for row in tables["customers"]}
    return sorted(
        (
            sale["customer_id"],
            customer["town"],
            customer["age"],
            sale["price"],
            sale["count"],
            sale["total"],
            sale["product_id"],
        )
        for sale in tables["sales"]
        if sale["product_id"] in shop.GOODS and (customer := customers[sale["customer_id"]])
    )


def corrected():
    tables = shop.tables()
    tables["customers"][8]["town"], tables["customers"][13]["age"] = "Aberdeen", None
    tables["sales"][30]["total"] -= 700
    tables["sales"][50]["product_id"], tables["sales"][60]["product_id"] = "mirror", "lamp"
    return tables


def fix_all(steward):
    ids = steward.ids()
    steward.db.fix([ids["Abredeen"], ids[TOTAL], ids["Mirror"]], note="Checked")
    steward.db.fix(ids["4100"], None)
    steward.db.fix(ids["piano"], value="lamp")
    return ids


def test_fixes_hold_over_loads_and_can_be_undone(connect, tmp_path):
    steward = shop.Steward(connect(), tmp_path)
    steward.deliver()
    db, ids = steward.db, fix_all(steward)
    assert stored(db) == as_stored(corrected())
    assert set(steward.statuses().values()) == {"fixed"}

    steward.tables["sales"].reverse()
    (note,) = steward.deliver("later").notes
    assert "still have 5 of the values" in note
    assert stored(connect()) == as_stored(corrected())
    assert db.fixes().to_polars().select("line", "column", "value", "fixed").rows() == [
        (10, "town", "Abredeen", "Aberdeen"),
        (15, "age", "4100", None),
        (841, "product_id", "piano", "lamp"),
        (851, "product_id", "Mirror", "mirror"),
        (871, "total", TOTAL, str(SALE["total"] - 700)),
    ]

    db.undo_fix(list(ids.values()))
    assert stored(db) == as_stored(shop.tables())
    assert steward.statuses() == dict.fromkeys(ids, "open")
    assert steward.deliver("later").notes == []
    assert stored(db) == as_stored(shop.tables())


def test_a_wrong_end_is_moved_with_its_values_and_its_line(connect, tmp_path):
    steward = shop.Steward(connect(), tmp_path)
    steward.tables["sales"][70] |= {"product_id": "lamp", "price": 3, "count": 2, "total": 6}
    steward.tables["products"].append({"product_id": "kettel", "weight": 3})
    steward.deliver()
    db = steward.db
    (rules := tmp_path / "rules").mkdir()
    (rules / "cheap.cypher").write_text(
        "MATCH ()-[s {price: 3}]->({product_id: 'lamp'}) RETURN s, 'target' AS property"
    )
    found = steward.audit(rules=rules)["sales", 72]
    with pytest.raises(QueryError, match="no Product 'lump'"):
        db.fix(found["finding"], "lump")
    before = stored(db)
    db.fix(found["finding"], "clock")
    for _ in range(2):
        assert rows(db, "MATCH ()-[s {price: 3}]->(p) RETURN p.product_id, s.total") == [
            ("clock", 6)
        ]
        assert [row["line"] for row in db.fixes()] == [72]
        steward.deliver()
    db.undo_fix(found["finding"])
    assert stored(db) == before


def test_a_value_that_has_changed_is_left_alone(connect, tmp_path):
    steward = shop.Steward(connect(), tmp_path)
    steward.deliver()
    db, ids = steward.db, steward.ids()
    db.fix(ids["4100"], 41)
    edited = pl.DataFrame(
        {"customer_id": ["c008", "c013"], "town": ["Dundee", "Brighton"], "age": [50, 42]}
    )
    connect().load_nodes(edited, label="Customer", key="customer_id")
    before = stored(db)
    for change in (lambda: db.fix([ids[TOTAL], ids["Abredeen"]]), lambda: db.undo_fix(ids["4100"])):
        with pytest.raises(StoreError, match="has changed"):
            change()
    assert stored(db) == before
    assert [row["decision"] for row in db.decisions()] == ["fixed"]


def test_mistaken_fixes_are_refused(steward):
    ids = steward.ids()
    for arguments, message in (
        ((ids["4100"],), "no suggestion"),
        ((ids["4100"], "old"), "holds integer"),
        ((ids["4100"], 4100), "dismiss"),
        ((ids["piano"], None), "each end"),
    ):
        with pytest.raises(QueryError, match=message):
            steward.db.fix(*arguments)
    with pytest.raises(QueryError, match="no fix"):
        steward.db.undo_fix(ids["4100"])
    assert len(steward.db.decisions()) == 0


def test_a_fix_that_the_source_takes_over_is_resolved(steward):
    fix_all(steward)
    steward.tables["customers"][8]["town"] = "Aberdeen"
    steward.tables["customers"][13]["age"] = 44
    steward.deliver()
    statuses = steward.statuses()
    assert [statuses[value] for value in ("Abredeen", "4100", TOTAL)] == [
        "resolved",
        "resolved",
        "fixed",
    ]
    assert value(steward.db, "MATCH (c {customer_id: 'c013'}) RETURN c.age") == 44
    assert {row["value"] for row in steward.db.fixes()} == {TOTAL, "Mirror", "piano"}
    steward.tables = shop.tables()
    steward.deliver()
    assert set(steward.statuses().values()) == {"fixed"}


def test_a_fix_reaches_the_link_that_a_column_also_gave(db, tmp_path):
    steward = shop.Steward(db, tmp_path)
    steward.tables = {"customers": steward.tables["customers"]}
    steward.deliver()
    db.fix(steward.ids()["Abredeen"])
    for _ in range(2):
        assert rows(db, "MATCH (c {customer_id: 'c008'})-->(t:Town) RETURN c.town, t.name") == [
            ("Aberdeen", "Aberdeen")
        ]
        steward.deliver()
    assert value(db, "MATCH (t:Town) RETURN count(t)") == 4


@pytest.mark.parametrize("way", ["backup", "copy", "csv", "parquet", "neo4j-admin"])
def test_decisions_go_with_the_data(steward, tmp_path, way):
    db, ids = steward.db, steward.ids()
    db.fix(ids["Abredeen"])
    db.decide(ids["4100"], "dismissed", note="A tree")
    other = cliquescope.connect(tmp_path / "other.db")
    if way == "backup":
        db.backup(tmp_path / "other.db")
    elif way == "copy":
        db.copy_to(other)
    else:
        db.export(tmp_path / f"export.{way}", way)
        other.load(tmp_path / f"export.{way}")
    assert list(other.decisions()) == list(db.decisions())
    statuses = steward.statuses(other)
    assert [statuses[value] for value in ("Abredeen", "4100", TOTAL)] == [
        "fixed",
        "dismissed",
        "open",
    ]
    assert statuses["piano"] == ("open" if way in ("backup", "copy") else "resolved")


KILLED = """
import os, signal, sys
import cliquescope
from cliquescope.stores.sqlite.store import SqliteStore
edit = SqliteStore.edit
def dying(store, plan_for):
    def planned(snapshot):
        edits = plan_for(snapshot)
        edits.log = (os.kill(os.getpid(), signal.SIGKILL) for _ in [0])  # After the first step.
        return edits
    edit(store, planned)
SqliteStore.edit = dying
db = cliquescope.connect(sys.argv[1])
db.decide(sys.argv[2], "dismissed")
db.fix(sys.argv[3])
"""


def test_a_kill_in_the_middle_of_a_fix(steward, path):
    ids = steward.ids()
    killed = subprocess.run(
        [sys.executable, "-c", KILLED, path, ids["4100"], ids["Abredeen"]], check=False
    )
    assert killed.returncode == -signal.SIGKILL
    assert stored(steward.db) == as_stored(shop.tables())
    statuses = steward.statuses()
    assert (statuses["4100"], statuses["Abredeen"]) == ("dismissed", "confirmed")
    steward.deliver()
    assert steward.statuses()["Abredeen"] == "fixed"


@pytest.fixture(scope="module")
def team_url():
    with required(postgres) as url:
        yield url


def review_at_once(steward, path, **options):
    """Let two reviewers decide and fix the same findings at the same time."""
    ids = steward.ids()

    def review(name, age):
        with cliquescope.connect(path, **options) as db:
            for round in range(8):
                db.decide(ids["piano"], "confirmed", by=name, note=str(round))
            try:
                return db.fix(ids["4100"], age, by=name) and age
            except StoreError:
                return None

    with ThreadPoolExecutor(2) as pool:
        (age,) = filter(None, pool.map(review, ["ann", "bob"], [41, 14]))
    assert value(steward.db, "MATCH (c {customer_id: 'c013'}) RETURN c.age") == age
    assert [row["fixed"] for row in steward.db.fixes()] == [str(age)]
    assert (
        len(steward.db.decisions().to_polars().filter(finding=ids["piano"]).unique(["who", "note"]))
        == 16
    )


def test_two_reviewers_at_once(steward, path):
    review_at_once(steward, path)


def test_a_team_keeps_its_decisions_in_postgresql(steward, path, team_url):
    alone = steward.db
    alone.fix(steward.ids()["Abredeen"])
    alone.undo_fix(steward.ids()["Abredeen"])
    steward.db = cliquescope.connect(path, decisions=team_url)
    assert len(steward.db.decisions()) == 2
    review_at_once(steward, path, decisions=team_url)
    assert [row["decision"] for row in steward.db.decisions()][:2] == ["fixed", "undone"]
    steward.deliver()
    assert steward.statuses()["4100"] == "fixed"
    with pytest.warns(CliquescopeWarning, match="has decisions and fixes in postgresql"):
        assert len(alone.decisions()) == 2
    wrong = team_url.replace("steward@", "nobody:secret@")
    with pytest.raises(StoreError, match="Cannot use the decisions") as refusal:
        cliquescope.connect(path, decisions=wrong).audit()
    assert "secret" not in str(refusal.value)


def test_an_audit_writes_nothing_to_neo4j(server, tmp_path):
    server.run(
        "UNWIND range(1, 200) AS n CREATE (:Box {size: CASE n WHEN 7 THEN 90000 ELSE 20 + n % 30 END})"
    )
    with cliquescope.connect(server.uri, auth=server.auth) as db:
        revision = db._session.store._revision()
        (found,) = db.audit().findings
        db.decide(found["finding"], "confirmed")
        assert db._session.store._revision().stamp == revision.stamp
        db.fix(found["finding"], 27)
    assert server.run("MATCH (b:Box) RETURN max(b.size), count(b)") == [(49, 200)]
    assert os.listdir(tmp_path / "data" / "cliquescope" / "decisions")  # noqa: PTH208
