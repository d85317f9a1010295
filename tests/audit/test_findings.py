"""What an audit lists, and what it calls new."""

import csv
import io
import json
import shutil
import sqlite3
from contextlib import closing

import polars as pl
import pytest

import cliquescope
from cliquescope import LoadError, QueryError
from cliquescope.cli import main
from kit import audits
from tests.audit import shop
from tests.support import load_shops, needs_shared, rows, value

TOTAL = shop.tables()["sales"][30]["total"]


def test_each_fault_is_one_finding_with_its_place(steward):
    found = steward.audit()
    described = {
        place: (row["kind"], row["property"], row["value"], row["suggestion"])
        for place, row in found.items()
    }
    assert described == {
        ("customers", 10): ("spelling", "town", "Abredeen", "Aberdeen"),
        ("customers", 15): ("extreme", "age", "4100", None),
        ("sales", 32): ("rule", "total", str(TOTAL), str(TOTAL - 700)),
        ("sales", 52): ("dangling", "product_id", "Mirror", "mirror"),
        ("sales", 62): ("dangling", "product_id", "piano", None),
    }
    assert {row["status"] for row in found.values()} == {"new"}
    audit = steward.db.audit()
    assert audit.columns == ["cause", "status", "kind", "count", "probability", "summary"]
    assert [(row["status"], row["count"]) for row in audit] == [("open", 2), *[("open", 1)] * 3]
    assert audit.findings.to_polars()["cause"].unique(maintain_order=True).to_list() == [
        row["cause"] for row in audit
    ]
    assert 4 < audit.summary["expectedErrors"] <= 5


def test_clean_files_have_no_findings(db, tmp_path):
    db.load_delivery(shop.write(tmp_path, shop.tables(faulty=False)), tmp_path / "m.toml")
    audit = db.audit()
    assert (len(audit), len(audit.findings), audit.verdict()) == (0, 0, "Nothing was found.")


def test_a_later_delivery_is_judged_by_what_changed(steward):
    steward.db.decide(steward.ids()["4100"], "dismissed")
    steward.db.decide(steward.ids()["piano"], "confirmed")
    customers, sales = steward.tables["customers"], steward.tables["sales"]
    customers[8]["town"], customers[13]["age"] = "Aberdeen", 9100
    sales.reverse()
    steward.deliver("next week")
    assert steward.statuses() == {
        "Abredeen": "resolved",
        "4100": "resolved",
        "9100": "new",  # The dismissal covered another value.
        "piano": "confirmed",
        "Mirror": "open",
        str(TOTAL): "open",
    }
    moved = steward.audit()["sales", 871]
    assert (moved["value"], "next week" in moved["file"]) == (str(TOTAL), True)
    customers[8]["town"], customers[13]["age"] = "Abredeen", 4100
    steward.deliver("next week")
    statuses = steward.statuses()
    assert (statuses["Abredeen"], statuses["4100"]) == ("new", "dismissed")


def test_one_member_of_a_cause_is_decided_alone(steward):
    cause = next(iter(steward.db.audit()))["cause"]
    assert steward.db.decide(cause, "dismissed", note="Known", by="ann") == {"findings": 2}
    steward.db.decide(steward.ids()["piano"], "open")
    assert [steward.statuses()[value] for value in ("Mirror", "piano")] == ["dismissed", "open"]
    history = steward.db.decisions().to_polars()
    assert (
        history.select("decision", "who", "note").rows()[:2] == [("dismissed", "ann", "Known")] * 2
    )
    assert history["at"].is_sorted()
    for arguments, message in (
        ((cause, "dismiss"), "dismissed"),
        (("f0123456789abcdef", "open"), "no finding"),
    ):
        with pytest.raises(QueryError, match=message):
            steward.db.decide(*arguments)


def test_rows_that_cannot_be_loaded_are_findings(steward):
    customers = steward.tables["customers"]
    customers += [
        customers[0] | {"age": 33},
        customers[1] | {"customer_id": ""},
        {**customers[2], "customer_id": "c900", "age": "old"},
    ]
    steward.deliver()
    found = steward.audit()
    assert [found["customers", line]["kind"] for line in (202, 203, 204)] == [
        "repeat",
        "missing",
        "format",
    ]
    assert (found["customers", 204]["record"], found["customers", 204]["value"]) == (
        "Customer c900",
        "old",
    )
    steward.db.fix(found["customers", 204]["finding"], 70)
    for _ in range(2):
        assert value(steward.db, "MATCH (c {customer_id: 'c900'}) RETURN c.age") == 70
        assert steward.statuses()["old"] == "fixed"
        steward.deliver()


def test_a_delivery_with_other_columns_or_no_rows(steward):
    before = steward.ids()
    for customer in steward.tables["customers"]:
        customer["years"] = customer.pop("age")
    for sale in steward.tables["sales"]:
        sale["batch"] = "b1"
    assert "no longer has the column `age`" in steward.deliver().notes[0]
    assert rows(
        steward.db, "MATCH (c)-[s]->() RETURN count(c.age), count(c.years), count(s.batch)"
    ) == [(0, 898, 898)]
    assert steward.ids()[str(TOTAL)] == before[str(TOTAL)]
    (file := steward.folder / "files" / "sales.csv").write_text(
        "customer_id,product_id,price,count,total\n"
    )
    with pytest.raises(LoadError, match="no rows for SALES"):
        steward.db.load_delivery([file], steward.folder / "shop.toml")


def test_files_whose_names_differ_only_in_numbers(db, write, tmp_path):
    for year in (2024, 2025):
        files = [
            write(f"t1_{year}.csv", f"id,name\n{year},a\n"),
            write(f"t2_{year}.csv", f"id,size\n{year - 2000},3\n"),
        ]
        db.load_delivery(files, tmp_path / "m.toml")
    assert rows(db, "MATCH (n) RETURN n.id, n.name, n.size") == [
        ("2025", "a", None),
        ("25", None, 3),
    ]
    for label in ("T", "T2"):
        db.drop_label(label)
    assert len(db.audit()) == 0


def test_a_dismissal_outlasts_a_parallel_relationship(steward):
    sales = steward.tables["sales"]
    sales[:] = [sale for sale in sales if sale is sales[30] or sale["customer_id"] != "c030"]
    steward.deliver()
    steward.db.decide(steward.ids()[str(TOTAL)], "dismissed")
    sales.append(sales[30] | {"price": 5, "count": 2, "total": 10})
    steward.deliver()
    assert [row["status"] for row in steward.db.audit().findings if row["kind"] == "rule"] == [
        "dismissed"
    ]


def test_a_reviewed_list_becomes_decisions(steward, write):
    finding = steward.ids()["4100"]
    reviewed = write("r.csv", f"finding,dismissed\n{finding},yes\n")
    assert steward.audit(reviewed=reviewed)["customers", 15]["status"] == "dismissed"
    assert steward.statuses()["4100"] == "dismissed"
    steward.db.decide(finding, "confirmed")
    assert steward.audit(reviewed=reviewed)["customers", 15]["status"] == "confirmed"


def test_a_dismissed_node_comes_back_with_another_error(db):
    (first,) = load_shops(db).findings(["Shop"], of="nodes", limit=1)
    reviewed = pl.DataFrame([first | {"dismissed": "yes"}])
    assert (
        first["finding"]
        not in db.findings(["Shop"], of="nodes", reviewed=reviewed).to_polars()["finding"]
    )
    db.load_nodes(pl.DataFrame({"id": ["s7"], "region": ["south"]}), label="Shop", key="id")
    (again,) = db.findings(["Shop"], of="nodes", limit=1, reviewed=reviewed)
    assert (again["finding"], again["value"]) == (first["finding"], "south")


def test_links_are_judged_unless_they_only_repeat_a_property(db, tmp_path, write):
    def unjudged():
        return [note for note in db.audit().summary["notChecked"] if "as properties" in note]

    db.load_delivery(
        shop.write(tmp_path, {"customers": shop.tables()["customers"]}), tmp_path / "m.toml"
    )
    assert unjudged() == ["The links of Region, Town, other than as properties"]
    ends = {"source": ("Van", "van"), "target": ("Town", "town")}
    db.load_edges(
        write("v.csv", "van,town\nv1,Norwich\n"), type="SERVES", **ends, on_missing="create"
    )
    assert unjudged() == ["The links of Region, other than as properties"]


def test_own_rules(steward, tmp_path):
    (rules := tmp_path / "rules").mkdir()
    (rules / "old.cypher").write_text(
        "// Nobody is over 120\nMATCH (c:Customer) WHERE c.age > 120\nRETURN c, 'age' AS property, 41 AS suggestion;"
    )

    def own(**options):
        return [row for row in steward.db.audit(**options).findings if row["probability"] == 1]

    (found,) = own(rules=rules)
    assert (found["line"], found["value"], found["reason"], found["status"]) == (
        15,
        "4100",
        "Nobody is over 120",
        "new",
    )
    assert own() == []  # Not resolved: the rule did not run.
    assert [row["status"] for row in own(rules=rules)] == ["open"]
    steward.db.fix(found["finding"])
    assert [row["status"] for row in own(rules=rules)] == ["fixed"]
    for text, message in (
        ("MATCH (c:Custmer) RETURN c", r"old.cypher: .*Custmer"),
        ("CALL cliquescope.coreness.write({writeProperty: 'k'})", "cannot write"),
    ):
        (rules / "old.cypher").write_text(text)
        with pytest.raises(QueryError, match=message):
            own(rules=rules)
    with pytest.raises(LoadError, match="no folder"):
        own(rules=tmp_path / "rulse")


def test_a_saved_rule_outlasts_the_learned_one(steward, tmp_path):
    before = steward.audit()["sales", 32]
    steward.db.save_rule(before["cause"], tmp_path / "rules")
    assert len(steward.db.audit(rules=tmp_path / "rules").findings) == 5
    for sale in steward.tables["sales"][100:400]:
        sale["total"] += sale["price"] % 7 + 1
    steward.deliver()
    found = steward.audit(rules=tmp_path / "rules")
    assert (found["sales", 32]["finding"], found["sales", 32]["status"]) == (
        before["finding"],
        "open",
    )
    assert sum(row["kind"] == "rule" for row in found.values()) == 301


def test_from_files_to_a_gate_on_the_command_line(tmp_path, monkeypatch, capsys):
    def run(*arguments):
        main(list(map(str, arguments)))
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    tables = shop.tables()
    tables["customers"][21]["town"] = "=Brighton"
    before = [path.read_bytes() for path in shop.write(tmp_path, tables)]
    with pytest.raises(SystemExit, match=r"^4$"):
        run("audit", *sorted(tmp_path.glob("*.csv")), "--fail-on-new")
    assert "names an unknown Product" in capsys.readouterr().out
    # The pattern now finds the list of rejects too.
    listed = run(
        "audit", *sorted(tmp_path.glob("*.csv")), "--fail-on-new", "--details", "--format", "csv"
    )
    ids = {row["value"]: row["finding"] for row in csv.DictReader(io.StringIO(listed))}
    assert "'=Brighton" in ids
    assert run("fix", "audit.db", ids["4100"], "--value", "41") == "1 finding fixed\n"
    assert run("decide", "audit.db", ids["piano"], "dismissed") == "1 finding dismissed\n"
    (fix,) = json.loads(run("fixes", "audit.db", "--format", "json"))
    assert [fix[name] for name in ("file", "line", "column", "value", "fixed")] == [
        str(tmp_path / "customers.csv"),
        15,
        "age",
        "4100",
        "41",
    ]
    assert "customers.csv:10" in run("audit", "audit.db", "--details")
    assert [(tmp_path / f"{name}.csv").read_bytes() for name in tables] == before

    shutil.copy("sales.csv", "returns.csv")
    shutil.copy("audit.db", "mine.db")
    for arguments, message in (
        (["returns.csv"], "not among the files"),
        (["sales.csv", "--db", "mine.db"], "holds a network already"),
        (["absent.db"], "no database"),
    ):
        with pytest.raises(SystemExit, match=message):
            run("audit", *arguments)


def test_the_report_starts_with_the_audit_and_leaves_it_new(steward, tmp_path):
    steward.db.report(tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert page.index("Abredeen") < page.index('<h2 id="cliques"')
    assert set(steward.statuses().values()) == {"new"}


@needs_shared
@pytest.mark.thorough
def test_two_releases_of_the_raw_lahman_files(tmp_path):
    db, manifest = cliquescope.connect(tmp_path / "a.db"), tmp_path / "a.toml"
    first = audits.audit_files(db, audits.FIRST_RELEASE, manifest)
    assert audits.known_errors_found(first) >= 0.8 * len(audits.known_errors())
    game_ids = first.findings.to_polars().filter(property="gameID")
    assert game_ids.group_by("cause", "suggestion").len().drop("cause").rows() == [
        ("NLS201507140", 19)
    ]
    db.fix(game_ids["cause"][0])

    second = audits.audit_files(db, audits.SECOND_RELEASE, manifest).findings.to_polars()
    assert second.filter(property="gameID")["status"].to_list() == ["fixed"] * 19
    assert second.filter(value="2017|ANA")["status"].to_list() == ["resolved"]
    new = second.filter(status="new")
    assert len(new)
    for file, line in new.select("file", "line").rows():
        old, later = (
            audits.lines_of(folder / file.rpartition("/")[2])
            for folder in (audits.FIRST_RELEASE, audits.SECOND_RELEASE)
        )
        assert later[line - 1] not in old


def test_a_drop_leaves_nothing_in_the_last_audit(steward, path):
    steward.audit()
    steward.db.drop_label("Product")
    with closing(sqlite3.connect(path)) as connection:
        ((kept,),) = connection.execute("SELECT findings FROM cliquescope_audits")
        assert connection.execute("SELECT * FROM cliquescope_skipped").fetchall() == []
    assert "piano" not in str(pl.read_parquet(io.BytesIO(kept)).rows())
    assert steward.statuses() == {"Abredeen": "open", "4100": "open"}
