"""`suspectValues` through its interfaces, on a network with known faults."""

import datetime as dt
import json
import sqlite3
from contextlib import closing

import numpy as np
import polars as pl
import pytest

from cliquescope import OptionError, StoreError
from cliquescope.cli import main
from tests.detection.league import FAULTS, PLAYERS, load_league
from tests.every_kind import VALUES, load_every_kind
from tests.support import frame_of, rows, value


def of_nodes(result):
    return {
        (row["node"].key, row["property"]): (row["value"], row["suggestion"], row["kind"])
        for row in result
        if row["node"]
    }


def test_each_fault_is_listed_and_nothing_else(db):
    result = load_league(db).suspect_values()
    copied = {(id, "licence"): ("L1020", None, "repeat") for id in (20, PLAYERS)}
    assert of_nodes(result) == FAULTS | copied
    links = {
        (row["source"].key, row["type"], row["property"], row["kind"])
        for row in result
        if not row["node"]
    }
    assert links == {
        (8, "PLAYED_FOR", "salary", "placeholder"),
        (9, "PLAYED_FOR", "year", "rule"),
        (10, "PLAYED_FOR", "won", "extreme"),
        (11, "PLAYED_FOR", None, "repeat"),
    }
    probabilities = [row["probability"] for row in result]
    assert probabilities == sorted(probabilities, reverse=True)
    assert len({row["finding"] for row in result}) == len(result) == result.stats["valueCount"]


def test_a_clean_network_has_no_findings(db):
    load_league(db, flawed=False)
    assert list(db.suspect_values()) == list(db.suspect_duplicates()) == []


def test_a_reason_can_be_checked_against_the_data(db):
    reasons = {row["value"]: row["reason"] for row in load_league(db).suspect_values()}
    british = value(db, "MATCH (p {nationality: 'British'}) RETURN count(*)")
    assert reasons["Britsh"] == f"`Britsh` occurs once and `British` {british} times"
    assert reasons["2500"] == "`2500` is far above the rest, which reach 25"
    assert (
        reasons["Land 0"] == "Of the 19 other records with town `Town 6`, 19 have country `Land 2`"
    )


def test_a_query_sees_nulls_where_a_row_has_no_node(db):
    call = "CALL cliquescope.suspectValues.stream() YIELD node, source, target, property "
    load_league(db)
    assert rows(db, call + "WHERE property = 'salary' RETURN node, node.id, source.id") == [
        (None, None, 8)
    ]
    assert value(db, call + "RETURN count(node) + count(target) = count(*)")
    found = rows(db, call + "MATCH (source)-[r]->(target) WHERE r.salary < 0 RETURN source.id")
    assert found == [(8,)]
    assert (
        value(db, call + "MATCH (node)-->() RETURN count(DISTINCT node)") == 8
    )  # The copy has no link.
    frame = db.suspect_values().to_pandas()
    assert (frame["label"].isna() == frame["sourceLabel"].notna()).all()


def test_an_id_survives_a_reload_but_not_another_error(db):
    def ids():
        return {row["node"].key: row["finding"] for row in db.suspect_values() if row["node"]}

    load_league(db)
    before = ids()
    db.load_nodes(
        frame_of([{"id": -5, "points": 3}, {"id": 2, "points": 7000}]), label="Player", key="id"
    )
    after = ids()
    assert after[1] == before[1]
    assert after[2] != before[2]


def test_options_narrow_the_check_and_the_result_says_so(db, path, capsys):
    load_league(db).coreness().write("core")
    result = db.suspect_values(node_labels=["Player"], ignore=["points", "salary"])
    assert {"points", "salary", "core"}.isdisjoint(row["property"] for row in result)
    assert result.summary["notChecked"] == [
        "Nodes of other labels: Club",
        "Ignored properties: points, salary",
        "Properties that procedures wrote: Player.core",
    ]
    assert "notChecked" in db.query("CALL cliquescope.rules.stream()").summary
    assert len(db.suspect_values(min_probability=0.9)) < len(db.suspect_values())
    with pytest.raises(OptionError, match="no property `pionts`"):
        db.suspect_values(ignore=["pionts"])
    main(["suspect-values", str(path), "--ignore", "points", "--format", "json"])
    printed = capsys.readouterr()
    assert "Britsh" in [row["value"] for row in json.loads(printed.out)]
    assert "Not checked. Ignored properties: points." in printed.err


def test_a_write_gives_each_node_its_highest_probability_unless_values_changed(db):
    result = load_league(db).suspect_values()
    result.write("doubt")
    written = rows(db, "MATCH (p) WHERE p.doubt IS NOT NULL RETURN p.id, p.doubt")
    assert dict(written) == {row["node"].key: row["probability"] for row in result if row["node"]}
    db.load_nodes(frame_of([{"id": 2, "points": 20}]), label="Player", key="id")
    with pytest.raises(StoreError, match="has changed"):
        result.write("doubt")


def test_suspect_nodes_ranks_by_wrong_values_even_without_links(db):
    load_league(db).load_nodes(
        frame_of([{"id": 999, "nationality": "Germn"}]), label="Player", key="id"
    )
    top = {row["node"].key: row for row in list(db.suspect_nodes())[:10]}
    assert {1, 2, 4, 5, 999} <= top.keys()
    assert [top[1][name] for name in ("attribute", "value", "usual")] == [
        "nationality",
        "Britsh",
        "British",
    ]


def test_neighbors_contradict_a_value(db):
    shops = [{"id": id, "currency": f"money {id % 30 % 3}"} for id in range(300)]
    shops[7]["currency"] = "money 2"
    db.load_nodes(frame_of(shops), label="Shop", key="id")
    links = [{"shop": id, "town": id % 30} for id in range(300)]
    db.load_edges(
        frame_of(links),
        type="IN",
        source=("Shop", "shop"),
        target=("Town", "town"),
        on_missing="create",
    )
    assert of_nodes(db.suspect_values()) == {
        (7, "currency"): ("money 2", "money 1", "contradiction")
    }


def test_a_misspelt_key_is_known_by_its_few_links(db):
    countries = ["Germany"] * 60 + ["France"] * 40 + ["Germny", "Tuvalu"]
    links = [{"person": id, "country": name} for id, name in enumerate(countries)]
    db.load_edges(
        frame_of(links),
        type="FROM",
        source=("Person", "person"),
        target=("Country", "country"),
        on_missing="create",
    )
    assert [(row["value"], row["suggestion"]) for row in db.suspect_values()] == [
        ("Germny", "Germany")
    ]


def test_text_that_another_client_put_among_numbers_is_found(db, path):
    load_league(db, flawed=False)
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("UPDATE Player SET points = 'twelve' WHERE id = 3")
        connection.execute("UPDATE Player SET points = 3000 WHERE id = 4")
    assert of_nodes(db.suspect_values()) == {
        (3, "points"): ("twelve", None, "format"),
        (4, "points"): ("3000", None, "extreme"),
    }


def run_all(db):
    for result in (db.suspect_values(min_probability=0), db.suspect_duplicates(min_probability=0)):
        assert all(0 < row["probability"] < 1 and row["reason"] for row in result)
        assert len(result.to_polars()) == len(result)
    for rule in db.rules():
        assert len(db.query(rule["query"])) == rule["exceptions"], rule


def test_an_empty_and_a_tiny_network(db):
    db.load_nodes(pl.DataFrame(schema={"id": pl.Int64}), label="None", key="id")
    run_all(db)
    run_all(load_every_kind(db))
    assert any("under 30 records" in note for note in db.rules().stats["notChecked"])


@pytest.mark.parametrize("seed", range(3))
def test_any_values_in_any_proportion_are_judged(db, seed):
    random = np.random.default_rng(seed)
    pools = VALUES | {
        "real": [0.0, -0.0, 1e308, -1e308, float("nan"), float("inf"), 1e-300, None],
        "text": ["", " ", "a\0b", "`", "İ" * 500, "1", "1e999", "2020-01-01", "٣", None],
        "day": [dt.date(1, 1, 1), dt.date(9999, 12, 31), dt.date(2000, 1, 1), None],
        "sizes": [[1.5, 2], [], None],
        "none": [None],
    }
    columns = {}
    for name, pool in pools.items():
        for copy in ("", " `2"):
            chances = random.dirichlet([0.3] * len(pool))
            columns[name + copy] = [pool[at] for at in random.choice(len(pool), 200, p=chances)]
    table = [
        dict(zip(columns, row, strict=True), id=id)
        for id, row in enumerate(zip(*columns.values(), strict=True))
    ]
    db.load_nodes(frame_of(table), label="a b", key="id")
    links = [row | {"to": int(random.integers(200))} for row in table]
    db.load_edges(frame_of(links), type="x-y", source=("a b", "id"), target=("a b", "to"))
    run_all(db)


def test_one_value_everywhere_is_suspect_only_if_it_is_a_stand_in(db):
    db.load_nodes(pl.DataFrame({"id": range(50), "pay": -1, "grade": 7}), label="P", key="id")
    assert {(row["property"], row["kind"]) for row in db.suspect_values()} == {
        ("pay", "placeholder")
    }
