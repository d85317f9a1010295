"""What the review page shows and does is what the audit and its decisions say."""

import random
import sqlite3
from contextlib import closing

import polars as pl
import pytest

import cliquescope
from cliquescope.cli import main
from tests.audit.test_fixes import TOTAL, as_stored, stored
from tests.support import value
from tests.web.visitor import Visitor

TYPED = {
    "Abredeen": "Aberdeen",
    "4100": "41",
    TOTAL: str(int(TOTAL) - 700),
    "Mirror": "lamp",
    "piano": "clock",
}


def test_any_moves_can_be_undone_one_by_one(steward, visitor, path):
    rng, ids = random.Random(0), {row["value"]: row["finding"] for row in visitor.findings()}

    def state():
        statuses = {
            doubted: status.replace("new", "open") for doubted, status in visitor.statuses().items()
        }
        with cliquescope.connect(path, cache_mb=0) as fresh:
            assert stored(fresh) == stored(steward.db)  # What was carried over in memory is right.
        return statuses, stored(steward.db)

    for _ in range(30):
        before, doubted = state(), rng.choice(list(ids))
        move = rng.choice(["confirm", "dismiss", "accept", "set", "reopen"])
        if visitor.act(ids[doubted], move, value=TYPED[doubted]) == 422:
            assert state() == before
        elif rng.random() < 0.5:
            assert visitor.send("#notice form") == 200
            assert state() == before
    assert visitor.statuses() == Visitor(steward.db).statuses()
    assert state()[0] == steward.statuses()


def test_undoing_goes_back_through_the_steps_of_one_value(steward, visitor):
    def age():
        return value(steward.db, "MATCH (c {customer_id: 'c013'}) RETURN c.age")

    first = visitor.findings(search="4100")[0]["finding"]
    visitor.act(first, "set", value="5100")
    second = steward.ids()["5100"]
    steps = []
    for move in ("confirm", "set"):
        visitor.act(second, move, value="41")
        steps.append(visitor.page.select_one("#notice [name=decision]")["value"])
    assert (age(), visitor.statuses()["4100"]) == (41, "resolved")
    for status in ("confirmed", "open"):
        assert visitor.send("#undo", decision=steps.pop()) == 200
        assert (age(), visitor.statuses()["4100"], visitor.statuses()["5100"]) == (
            5100,
            "fixed",
            status,
        )
    visitor.act(first, "reopen")
    assert age() == 4100
    assert visitor.act(first, "accept") == 422  # What was typed has not become a suggestion.


def test_filters_and_what_is_new(steward, visitor):
    def values(**filters):
        return {row["value"] for row in visitor.findings(**filters)}

    assert values(kind="dangling") == {"Mirror", "piano"}
    assert values(label="Product") == {"Mirror", "piano", TOTAL}
    assert values(type="SALES", search="PIANO sales.csv") == {"piano"}
    steward.db.decide(steward.ids()["piano"], "dismissed")
    steward.tables["customers"][20]["age"] = -700
    steward.deliver()
    visitor.open("/")
    visitor.send("form[action^='/audit']")
    assert "1 finding is new" in visitor.text("main")
    assert values(new=1) == {"-700"}
    assert values(status="dismissed") == {"piano"}
    assert "piano" not in values(status="undecided")
    visitor.open("/", search="nothing like it")
    assert visitor.text(".empty h2") == "No finding matches"


def test_a_whole_cause_is_paged_and_keeps_single_decisions(steward):
    for row in range(100, 160):
        steward.tables["sales"][row]["product_id"] = "piano"
    steward.deliver()
    cause = steward.db.audit().findings.to_polars().filter(value="piano")["cause"][0]
    visitor, lines = Visitor(steward.db), []
    visitor.open(f"/causes/{cause}", search="piano")
    while True:
        lines += [int(cell.text.split()[-1]) for cell in visitor.page.select(".place")]
        if not (link := visitor.page.select_one("[rel=next]")):
            break
        visitor.open(link["href"])
    assert lines == [62, *range(102, 162)]
    visitor.send("#decide", move="dismiss")
    visitor.send("#decide", move="set", value="lamp", whole="on")
    assert visitor.text("#notice p").startswith("60 findings fixed")
    for row in (60, *range(100, 149), *range(150, 160)):
        steward.tables["sales"][row]["product_id"] = "lamp"
    assert stored(steward.db) == as_stored(steward.tables)
    assert sorted(row["line"] for row in steward.db.fixes()) == [
        line for line in lines if line != 151
    ]


def test_what_has_changed_meanwhile_is_refused(steward, visitor):
    finding = steward.ids()["Abredeen"]
    visitor.open(f"/findings/{finding}")
    steward.db.audit()
    assert visitor.send("#decide", move="accept") == 409
    visitor.act(finding, "dismiss")
    steward.db.decide(finding, "confirmed", by="Bo")
    assert visitor.send("#notice form") == 409
    edited = pl.DataFrame({"customer_id": ["c008"], "town": ["Dundee"]})
    steward.db.load_nodes(edited, label="Customer", key="customer_id")
    assert visitor.act(finding, "accept") == 422
    assert "has changed meanwhile" in visitor.text("#problem")
    assert [row["decision"] for row in steward.db.decisions()] == ["dismissed", "confirmed"]


def test_a_fix_that_the_data_lacks_is_not_shown_as_done(steward, visitor, path):
    finding = steward.ids()["Abredeen"]
    steward.db.fix(finding)
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("UPDATE Customer SET town = 'Abredeen' WHERE customer_id = 'c008'")
    later = Visitor(steward.db)
    assert later.statuses()["Abredeen"] == "confirmed"
    later.act(finding, "accept")
    assert later.statuses()["Abredeen"] == steward.statuses()["Abredeen"] == "fixed"


def test_read_only_changes_nothing(steward, path):
    before, visitor = path.read_bytes(), Visitor(steward.db, read_only=True)
    visitor.review.start_audit()
    visitor.open("/")
    (first, *_) = findings = visitor.findings()
    assert len(findings) == 5
    visitor.open(f"/findings/{first['finding']}")
    assert not visitor.page.select("#decide, [name=move]")
    fields = {"move": "dismiss", "current": first["finding"], "audit": "", "seen": ""}
    for address in (f"/causes/{first['cause']}/decide", "/undo", "/audit"):
        assert (
            visitor.client.post(f"{address}?token={visitor.review.token}", data=fields).status_code
            == 403
        )
    assert path.read_bytes() == before


def test_read_only_leaves_a_teams_database_alone(steward, visitor, path, tmp_path):
    with cliquescope.connect(path, decisions=f"sqlite:///{tmp_path}/team.db") as db:
        Visitor(db, read_only=True).open("/")
    assert (tmp_path / "team.db").read_bytes() == b""


def test_the_host_and_the_ticket(visitor):
    token, ticket = visitor.review.token, visitor.review.ticket
    refused = visitor.client.get(f"/?token={token}", headers={"Host": "rebound.example"})
    assert refused.status_code == 400
    assert token not in refused.text
    assert token in visitor.client.get(f"/?ticket={ticket}").location
    for address in (f"/?ticket={ticket}", "/?ticket=", "/?token=é", "/findings.csv", "/nowhere"):
        answer = visitor.client.get(address)
        assert answer.status_code == 403
        assert token not in answer.text


def test_wrong_addresses_and_a_drop(steward, visitor):
    for path, query in (
        ("/causes/c1", {}),
        ("/findings/f1", {}),
        ("/nodes", {"of": "Customer", "key": "x"}),
    ):
        visitor.open(path, **query)
        assert visitor.status == 404
    visitor.open("/", page="-3x", status="nonsense")
    assert visitor.status == 200
    steward.db.drop_label("Product")
    assert "piano" not in str(visitor.open("/"))
    visitor.send("form[action^='/audit']")
    assert visitor.statuses().keys() == {"Abredeen", "4100"}


def test_a_place_without_a_network_is_refused(tmp_path):
    with pytest.raises(SystemExit, match="no database"):
        main(["review", str(tmp_path / "absent.db")])
    assert not (tmp_path / "absent.db").exists()
