"""The pictures and records of the review page, against the files that were loaded."""

import datetime as dt
from collections import Counter

import polars as pl

from tests.audit import shop
from tests.audit.test_fixes import TOTAL
from tests.web.visitor import Visitor


def picture(visitor, value):
    (finding,) = (row["finding"] for row in visitor.findings() if row["value"] == value)
    return visitor.open(f"/findings/{finding}/evidence", wait=1).select_one(".picture")


def bars(figure):
    cells = zip(figure.select(".label"), figure.select(".number"), strict=True)
    return {label.text: int(number.text) for label, number in cells}


def test_each_kind_of_finding_has_its_picture(steward, visitor):
    tables = steward.tables
    towns = Counter(row["town"] for row in tables["customers"] if row["region"] == "north")
    assert bars(picture(visitor, "Abredeen")) == towns
    assert bars(picture(visitor, "piano")) == {"piano": 1, "Mirror": 1}

    ages = picture(visitor, "4100")
    assert [title.text for title in ages.select("rect title")][-1] == "1 record"
    assert sum(int(title.text.split()[0]) for title in ages.select("rect title")) == 200
    assert ages.select_one("line.suspect")["x1"] == "100.00%"

    rule = picture(visitor, TOTAL)
    assert rule.figcaption.text == "898 records, with 1 exception (×) off the line"
    assert [cross["x"] for cross in rule.select(".cross")] == [rule.select_one(".ring")["cx"]]

    link = picture(visitor, "Mirror")
    assert [name.text for name in link.select("strong")] == [
        "Product Mirror",
        "Customer c050",
        "Product mirror",
    ]
    buyers = {row["customer_id"] for row in tables["sales"] if row["product_id"] == "mirror"}
    *listed, more = link.select("ul")[2].select("li")
    assert {item.a.text.split()[1] for item in listed} < buyers
    assert more.text == f"and {len(buyers - {'c050'}) - len(listed)} more"


def test_a_record_leads_to_its_neighbors_and_follows_its_fix(steward, visitor):
    finding = steward.ids()[TOTAL]
    visitor.act(finding, "accept", note="By the receipt")
    sale = shop.tables(faulty=False)["sales"][30]
    assert {row.th.text: row.code.text for row in visitor.page.select(".values tr")} == {
        name: str(sale[name]) for name in ("price", "count", "total")
    }
    assert "By the receipt" in visitor.text(".rows")
    visitor.open(visitor.page.select(".neighbors a")[1]["href"])
    assert visitor.text("h1") == f"Product {sale['product_id']}"
    assert f"products.csv, line {shop.GOODS.index(sale['product_id']) + 2}" in visitor.text("main")
    assert visitor.page.select_one(f"a[href*={finding}]")
    visitor.open(
        visitor.page.select_one("a[href*='links=']")["href"],
    )
    buyers = []
    while True:
        buyers += [link.text.split()[1] for link in visitor.page.select(".neighbors a")]
        if not (link := visitor.page.select_one("[rel=next]")):
            break
        visitor.open(link["href"])
    sales = steward.tables["sales"]
    assert buyers == sorted(
        row["customer_id"] for row in sales if row["product_id"] == sale["product_id"]
    )


def test_values_of_every_kind_can_be_shown(db, tmp_path):
    rows = range(40)
    columns = {
        "text": [f"a/b?c#{row}" for row in rows],
        "number": [float("inf") if row == 1 else row * 1e306 for row in rows],
        "same": [7] * 40,
        "flag": [row % 2 == 0 for row in rows],
        "day": [dt.date(2020, 1, 1) + dt.timedelta(row) for row in rows],
        "moment": [dt.datetime(2020, 1, 1, row % 24, tzinfo=dt.UTC) for row in rows],
        "span": [dt.timedelta(hours=row) for row in rows],
        "tags": [["x", str(row)] for row in rows],
        "vector": [[1.0, float(row)] for row in rows],
        "gap": [None if row < 2 else "x" for row in rows],
    }
    db.load_nodes(pl.DataFrame({"id": rows, **columns}), label="Thing", key="id")
    links = pl.DataFrame({"a": rows, "b": [0] * 40, **columns})
    db.load_edges(links, type="NEAR", source=("Thing", "a"), target=("Thing", "b"))
    (rules := tmp_path / "rules").mkdir()
    each = f"WHERE n.id < 2 UNWIND {[*columns, 'absent', None]} AS property".replace("None", "null")
    (rules / "nodes.cypher").write_text(
        f"MATCH (n) {each} RETURN n, property, n[coalesce(property, 'id')] AS suggestion"
    )
    (rules / "links.cypher").write_text(f"MATCH (n)-[r]->() {each} RETURN r, property")
    (rules / "neither.cypher").write_text("RETURN 1 AS count")
    db.audit(rules=rules)
    visitor = Visitor(db)
    findings = visitor.findings(kind="rule")
    assert len(findings) > 48
    for row in findings:
        visitor.open(f"/findings/{row['finding']}")
        assert visitor.status == 200, row
        assert visitor.open(f"/findings/{row['finding']}/evidence", wait=1).select(".picture"), row
