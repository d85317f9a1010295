"""How good the findings are, and a steward's way through them."""

import csv
import io

import networkx as nx
import numpy as np
import polars as pl
import pytest

from cliquescope import LoadError, QueryError, StoreError
from cliquescope.cli import main
from kit import evaluation, planted
from kit.networks import NETWORKS
from tests.graphs import keys, load_graph
from tests.support import load_shops, needs_shared, rows, scratch_database, value


def test_average_precision_by_hand():
    scores, wrong = np.array([9.0, 8, 7, 7]), np.array([True, False, True, False])
    assert planted.average_precision(scores, wrong) == pytest.approx((1 + 2 / 4) / 2)


@pytest.mark.parametrize(
    "name",
    [
        "New York",
        *(pytest.param(each, marks=needs_shared) for each in ("OpenFlights", "Films, actor")),
    ],
)
def test_the_default_beats_the_blend_and_the_baselines(name):
    network, methods = NETWORKS[name](), ["learned", "blend", "entity", "community"]
    learned, blend, *baselines = np.mean(
        [evaluation.evaluate(network, way, 0, methods) for way in planted.WAYS], 0
    )
    assert learned > max(blend, 2 * max(baselines))


@pytest.mark.parametrize(
    "name",
    [
        "New York",
        *(pytest.param(each, marks=needs_shared) for each in ("OpenFlights", "Films, country")),
    ],
)
def test_known_errors_are_in_the_top_twenty(name):
    assert max(evaluation.ranks(name)) <= 20


@needs_shared
def test_an_airline_that_has_anothers_routes(db):
    NETWORKS["OpenFlights"]().load(db)
    top = db.findings(["Airline"], of="nodes", limit=20)
    assert ("Airline 2439", "home", "Taiwan") in [
        (row["members"], row["attribute"], row["value"]) for row in top
    ]


def test_the_generator_plants_what_it_lists(db, path, capsys):
    main(["generate", str(path), "--nodes", "3000", "--outliers", "0.1"])
    truth = pl.read_csv(io.StringIO(capsys.readouterr().out))
    query = (
        "MATCH CLIQUE c = (a:A), (b:B), (x:C) RETURN a.id, b.id, x.id ORDER BY outlierness(c) DESC"
    )
    ranked = rows(db, query)
    assert len(truth) == 60
    assert set(truth.rows()) <= set(ranked)
    assert len(set(truth.rows()) & set(ranked[:60])) > 50
    assert value(db, "MATCH ()-[r]->() RETURN count(r)") == pytest.approx(30_000, rel=0.02)
    with pytest.raises(StoreError, match="holds nodes already"):
        db.generate()


def test_each_kind_of_error_is_one_finding(db):
    nodes = load_shops(db).suspect_nodes()
    first, second = list(nodes)[:2]
    assert {
        (row["node"].key, row["attribute"], row["value"], row["usual"]) for row in (first, second)
    } == {
        ("s7", "region", "north", "west"),
        (10, "van", "0", "2"),
    }
    assert keys(db.suspect_nodes(node_labels=["Shop"])) == [
        each for each in keys(nodes) if type(each) is str
    ]
    links = db.suspect_links()
    best = next(iter(links))
    assert (best["source"].key, best["type"], best["target"].key) == ("s1", "SOLD", 20)
    nodes.write("suspicion")
    links.write("worst")
    assert value(db, "MATCH (n) RETURN max(n.suspicion)") == first["score"]
    assert rows(db, "MATCH (n) WHERE n.worst = $s RETURN n.id", {"s": best["score"]}) == [
        (20,),
        ("s1",),
    ]
    db.load_nodes(pl.DataFrame({"id": ["s7"], "region": ["west"]}), label="Shop", key="id")
    with pytest.raises(StoreError, match="has changed"):
        nodes.write("suspicion")


def test_a_clique_names_its_suspect(db):
    query = "MATCH CLIQUE c = (s:Shop {id: 's7'}), (:Customer) RETURN suspect(c) LIMIT 1"
    suspect = value(load_shops(db), query)
    customers = value(db, "MATCH (:Shop)--(c {region: 'west'}) RETURN count(*)")
    assert (suspect["node"].labels, suspect["node"].key) == ((suspect["label"],), "s7")
    assert suspect["usual"] == suspect["counts"][0]["value"] != suspect["value"]
    assert [each["isOwn"] for each in suspect["counts"]].count(True) == 1
    assert 0 < suspect["counts"][0]["count"] <= 1.1 * customers


def test_ids_hold_whatever_the_order_of_slots_and_the_other_data(db):
    query = "MATCH CLIQUE c = %s WHERE s.id = 's1' RETURN k.id, findingId(c) ORDER BY k.id"
    before = rows(load_shops(db), query % "(s:Shop), (k:Customer)")
    db.load_nodes(pl.DataFrame({"id": ["a"]}), label="Agent", key="id")
    db.load_nodes(pl.DataFrame({"id": [-1]}), label="Customer", key="id")
    assert rows(db, query % "(k:Customer), (s:Shop)") == before
    assert len({each for _, each in before}) == len(before)
    assert next(iter(db.suspect_links()))["finding"] == dict(before)[20]


@pytest.mark.parametrize("of", ["cliques", "nodes", "links"])
def test_a_reviewed_list_hides_what_was_dismissed(db, path, write, capsys, of):
    def listed(*flags):
        main(["findings", str(path), "--of", of, "--limit", "3", "--format", "csv", *flags])
        return list(csv.DictReader(io.StringIO(capsys.readouterr().out)))

    load_shops(db)
    first, second, _ = listed()
    text = f"My review\r\nFinding;Dismissed;note\r\n{first['finding']};Yes;fine\r\n{second['finding']};;ask\r\n"
    reviewed = write("reviewed.csv", text.encode("utf-16"))
    left = listed("--reviewed", str(reviewed))
    assert first not in left
    assert second in left
    assert listed("--fail-above", first["score"])
    with pytest.raises(SystemExit, match=r"^4$"):
        listed("--fail-above", str(float(first["score"]) - 0.01))


def test_the_highest_open_score_is_always_listed(db):
    reviewed = load_shops(db).findings(limit=3).to_polars().with_columns(dismissed=pl.lit("x"))
    query = "MATCH CLIQUE c = (:Shop), (:Customer) WHERE NOT findingId(c) IN $seen RETURN max(outlierness(c))"
    highest = value(db, query, {"seen": reviewed["finding"].to_list()})
    assert [row["score"] for row in db.findings(limit=1, reviewed=reviewed)] == [highest]


def test_a_number_of_links_is_one_reason_and_blames_its_own_node(db):
    load_graph(db, nx.gnm_random_graph(40, 200, 1))
    for texts, suspect in rows(
        db, "MATCH CLIQUE c = (), (), () RETURN [r IN reasons(c) | r.text], suspect(c)"
    ):
        assert len(set(texts)) == len(texts)
        assert suspect["text"] in texts or f"Node {suspect['value']} stands out" in suspect["text"]


def test_mistakes_are_named(db, write):
    load_shops(db)
    with pytest.raises(LoadError, match=r"line 2: 'maybe'"):
        db.findings(reviewed=write("r.csv", "finding,dismissed\nf1,maybe\n"))
    with pytest.raises(LoadError, match="no column `dismissed`"):
        db.findings(reviewed=write("r.csv", "finding,score\nf1,1\n"))
    for options, message in (
        ({"labels": ["Shop", "Custmer"]}, "Customer"),
        ({"of": "node"}, "nodes"),
        ({"labels": "Shop"}, "--of nodes"),
        ({"labels": "Shop", "of": "links"}, "both its ends"),
        ({"limit": 0}, "limit"),
    ):
        with pytest.raises(QueryError, match=message):
            db.findings(**options)


def test_without_labels_the_commonest_triangle_is_ranked():
    with scratch_database() as db:
        db.generate(nodes=2000)
        members = next(iter(db.findings()))["members"]
    assert [each.split()[0] for each in members.split(";")] == ["A", "B", "C"]
