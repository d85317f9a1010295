"""Real files of every format, against the published counts or an independent reader."""

import json
import zipfile
from collections import Counter
from contextlib import closing

import openpyxl
import polars as pl
import pytest

from kit.networks import SHARED_DATA
from tests.files import sizes
from tests.support import needs_shared, rows, value

FORMATS = SHARED_DATA / "formats"


@needs_shared
def test_gremlin_csv_in_one_call_or_two(db):
    files = [
        FORMATS / "tinkerpop-csv" / f"air-routes-latest-{each}.csv.gz"
        for each in ("nodes", "edges")
    ]
    expected = tuple(
        dict(pl.read_csv(each, infer_schema=False)["~label"].value_counts().rows())
        for each in files
    )
    for each in files:
        db.load(each)
    assert not any(each.added for each in db.load(files[::-1]).relationships)
    assert sizes(db) == expected
    assert rows(
        db, "MATCH (a:airport {code: 'ATL'})-[r:route]->(b {code: 'AUS'}) RETURN a.runways, r.dist"
    ) == [(5, 809)]


@needs_shared
@pytest.mark.parametrize("pattern", ["*s.csv", "*4-*.csv"])
def test_neo4j_admins_tutorial(db, pattern):
    db.load(sorted((FORMATS / "neo4j-admin").glob(pattern)))
    assert sizes(db) == ({"Actor": 3, "Movie": 3}, {"ACTED_IN": 9})
    assert (
        rows(db, "MATCH (:Actor {personId: 'keanu'})-[r]->(m:Sequel) RETURN r.role, m.year")
        == [("Neo", 2003)] * 2
    )


@needs_shared
@pytest.mark.parametrize("name", ["wiki.json", "all.json"])
def test_apocs_json(db, name):
    records = list(map(json.loads, (FORMATS / "apoc" / name).read_text().splitlines()))
    db.load(FORMATS / "apoc" / name)
    assert sizes(db) == (
        Counter(each["labels"][0] for each in records if "labels" in each),
        Counter(each["label"] for each in records if "label" in each),
    )
    for property, expected in records[0]["properties"].items():
        if property not in ("place", "born"):
            assert (
                value(
                    db, f"MATCH (n {{name: $name}}) RETURN n.{property}", records[0]["properties"]
                )
                == expected
            )


@needs_shared
def test_a_drawing_from_yed(db):
    db.load(file := FORMATS / "graphml" / "yed_created_edges.graphml")
    text = file.read_text()
    assert sizes(db) == ({"Node": text.count("<node ")}, {"LINK": text.count("<edge ")})
    assert value(db, "MATCH (n {id: 'n0'}) RETURN n.label") == "Ivrea"


@needs_shared
def test_real_workbooks(db):
    def cells(name, sheet):
        with closing(openpyxl.load_workbook(FORMATS / "xlsx" / name, read_only=True)) as book:
            return list(book[sheet].values)[1:]

    db.load_nodes(FORMATS / "xlsx" / "nodes.xlsx", label="Node", key="NodeId", key_name="id")
    db.load(FORMATS / "xlsx" / "edges.xlsx")
    assert sizes(db) == (
        {"Node": len(cells("nodes.xlsx", "nodes"))},
        {"LINK": len(cells("edges.xlsx", "edges (1)"))},
    )
    sheet = "Zegota Operational Contacts"
    pairs = {
        (str(row[0]), str(each).strip())
        for row in cells("zegota-Edgelists.xlsx", sheet)
        for each in row[1:]
        if row[0] and str(each or "").strip()
    }
    db.load_edges(
        FORMATS / "xlsx" / "zegota-Edgelists.xlsx",
        sheet=sheet,
        type="KNOWS",
        source=("Member", "source"),
        target=("Member", "contact"),
        derive={"contact": {"each": ["?", "??"]}},
        properties=[],
        on_missing="create",
        where="source IS NOT NULL",
    )
    assert set(rows(db, "MATCH (a:Member)-->(b) RETURN a.id, b.id")) == pairs


def test_a_graph_in_a_zip(db, tmp_path):
    with zipfile.ZipFile(tmp_path / "g.zip", "w") as archive:
        archive.writestr(
            "g.gml",
            'graph [ node [ id 1 label "Zoë" ] node [ id 2 ] edge [ source 2 target 1 ] edge [ source 2 target 1 ] ]',
        )
    db.load(tmp_path / "g.zip", label="Person", type="KNOWS")
    assert rows(db, "MATCH (:Person {id: '2'})-[:KNOWS]->(b) RETURN b.label") == [("Zoë",)] * 2
