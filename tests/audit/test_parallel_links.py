"""Fixes among relationships that only their values tell apart, and several fixes of one."""

import pytest

from tests.audit import test_fixes
from tests.support import rows

HEADER = "who,what,day,amount\n"


@pytest.fixture
def sales(db, write, tmp_path):
    """Loads the sales that it is given, and gives the findings of rules about all their parts."""
    db.load_nodes(write("p.csv", "id\nann\nbob\n"), label="Person", key="id")
    db.load_nodes(write("t.csv", "id\nlamp\nchair\n"), label="Thing", key="id")
    (rules := tmp_path / "rules").mkdir()

    def load(text, header=HEADER):
        ends = {"source": ("Person", "who"), "target": ("Thing", "what")}
        db.load_edges(
            write("s.csv", header + text), type="GOT", **ends, on_missing="skip", replace=True
        )

    def finding(line, property):
        (rules / "all.cypher").write_text(f"MATCH ()-[s]->() RETURN s, '{property}' AS property")
        found = db.audit(rules=rules).findings
        (only,) = (
            row["finding"]
            for row in found
            if row["line"] == line and row["status"] in ("new", "open")
        )
        return only

    load.finding = finding
    return load


def stored(db):
    return sorted(rows(db, "MATCH ()-[s]->(t) RETURN toString(s.day), t.id, s.amount"))


def fixes(db):
    return db.fixes().to_polars().select("line", "column", "value", "fixed").rows()


def test_each_fix_finds_its_own_row(db, sales):
    text = "ann,lamp,2024-01-01,1.5\nann,lamp,2024-01-02,1.5\nann,lamp,2042-01-03,1.5\n"
    sales(text)
    before, ids = stored(db), []
    for line, property, value in (
        (4, "day", "2024-01-03"),
        (3, "target", "chair"),
        (3, "amount", "19.90"),
    ):
        ids.append(sales.finding(line, property))
        db.fix(ids[-1], value)
    for _ in range(2):
        assert stored(db) == [
            ("2024-01-01", "lamp", 1.5),
            ("2024-01-02", "chair", 19.9),
            ("2024-01-03", "lamp", 1.5),
        ]
        assert fixes(db) == [
            (3, "what", "lamp", "chair"),
            (3, "amount", "1.5", "19.9"),
            (4, "day", "2042-01-03", "2024-01-03"),
        ]
        sales(text)
    db.undo_fix(ids[1])
    sales(text)
    assert ("2024-01-02", "lamp", 19.9) in stored(db)
    db.undo_fix([ids[0], ids[2]])
    assert stored(db) == before


def test_a_second_fix_of_one_value_takes_the_place_of_the_first(db, sales):
    sales("ann,lamp,2024-01-01,1999.5\n")
    db.fix(sales.finding(2, "amount"), 199.5)
    db.fix(second := sales.finding(2, "amount"), 19.5)
    sales("ann,lamp,2024-01-01,1999.5\n")
    assert fixes(db) == [(2, "amount", "1999.5", "19.5")]
    db.undo_fix(second)
    assert stored(db) == [("2024-01-01", "lamp", 1999.5)]


def test_a_fix_follows_its_row_but_leaves_another_event_alone(db, sales):
    sales("ann,lamp,2024-01-01,1.5\n")
    db.fix(sales.finding(2, "target"), "chair")
    sales("ann,lamp,2024-01-01,2.5\n")
    assert stored(db) == [("2024-01-01", "chair", 2.5)]
    sales("ann,lamp,2024-06-06,1.5\n")
    assert stored(db) == [("2024-06-06", "lamp", 1.5)]


def test_equal_rows_are_fixed_one_by_one(db, sales):
    text = "bob,lamp,2024-01-01,1.5\n" + "ann,Chair,2024-01-02,1.5\n" * 2
    sales(text)
    for left in (2, 1):
        unfixed = [row["finding"] for row in db.audit().findings if row["status"] != "fixed"]
        assert len(unfixed) == left
        db.fix(unfixed[0])
    sales(text)
    assert stored(db).count(("2024-01-02", "chair", 1.5)) == 2


def test_an_undoing_keeps_a_link_that_another_row_gave(db, sales):
    sales("ann,chair\nann,Chair\n", header="who,what\n")
    (found,) = db.audit().findings
    db.fix(found["finding"])
    db.undo_fix(found["finding"])
    assert rows(db, "MATCH (p)-->(t) RETURN p.id, t.id") == [("ann", "chair")]
    assert [(row["status"], row["line"]) for row in db.audit().findings] == [("open", 3)]


def test_equal_dangling_rows_keep_their_lines(steward):
    sales, db = steward.tables["sales"], steward.db
    sales[800] = dict(sales[60])
    steward.deliver()
    found = steward.audit()
    db.fix(found["sales", 802]["finding"], "clock")
    db.fix(found["customers", 15]["finding"], 42)
    assert [(row["line"], row["value"], row["fixed"]) for row in db.fixes()] == [
        (15, "4100", "42"),
        (802, "piano", "clock"),
    ]
    sales[800]["product_id"], steward.tables["customers"][13]["age"] = "clock", 42
    assert test_fixes.stored(db) == test_fixes.as_stored(steward.tables)


def test_the_fixes_of_equal_rows_have_a_line_each(steward):
    steward.tables["sales"][800] = dict(steward.tables["sales"][30])
    steward.deliver()
    for finding in (
        steward.db.audit().findings.to_polars().filter(value=test_fixes.TOTAL)["finding"]
    ):
        steward.db.fix(finding)
    assert [row["line"] for row in steward.db.fixes()] == [32, 802]


def test_a_fix_that_joins_another_rows_link_keeps_its_own_line(db, write):
    db.load_nodes(write("p.csv", "id\nann\nbob\n"), label="Person", key="id")
    file = write("k.csv", "a,b\nann,bob\nann,Bob\n")
    db.load_edges(
        file, type="KNOWS", source=("Person", "a"), target=("Person", "b"), on_missing="skip"
    )
    db.fix(db.audit().findings.to_polars().filter(kind="dangling")["finding"][0], "bob")
    assert [row["line"] for row in db.fixes()] == [3]


def test_many_fixes_of_links_keep_every_line(steward, tmp_path):
    (rules := tmp_path / "rules").mkdir()
    (rules / "cheap.cypher").write_text(
        "MATCH ()-[sale]->() WHERE sale.price < 8 RETURN sale, 'count' AS property"
    )
    cheap = steward.db.audit(rules=rules).findings.to_polars().filter(property="count").sort("line")
    assert len(cheap) > 25  # The log of origins is compacted on the way.
    for finding in cheap["finding"]:
        steward.db.fix(finding, 1)
    lines = [at + 2 for at, sale in enumerate(steward.tables["sales"]) if sale["price"] < 8]
    assert [row["line"] for row in steward.db.fixes()] == lines
