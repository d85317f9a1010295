"""What `suspectLinks` lists, blames and suggests."""

import random

import polars as pl
import pytest

from cliquescope import QueryError
from cliquescope.cli import main
from kit import links
from kit.faults import load_shared
from tests.support import RandomNetwork, load_shops, needs_shared, rows, scratch_database, value


def link(db, type, source, target, pairs, properties=()):
    frame = pl.DataFrame(list(pairs), ["from", "to", *properties], orient="row")
    ends = {"source": (source, "from"), "target": (target, "to")}
    db.load_edges(frame, type=type, **ends, on_missing="create", append=True)


def named(node):
    return node.labels[0], node.key


def load_clubs(db, seed=0):
    """Players are paid while they play, and manage later. One salary went to an older namesake."""
    rng, people, paid, managed = random.Random(seed), [], [], []
    for at in range(900):
        debut = rng.randrange(1950, 2000)
        last = debut + rng.randrange(1, 8)
        people.append((f"{rng.getrandbits(40):x}", f"First{at % 90}", f"Last{at}", debut, last))
        club = rng.randrange(4)
        paid += [(people[-1][0], f"{club}-{year}", year) for year in range(debut, last + 1)]
        if at % 10 == 0:
            managed.append((people[-1][0], f"{club}-{last + 20}"))
    people += [("old", "Ada", "Moss", 1955, 1958), ("young", "Ada", "Moss", 1988, 1992)]
    paid += [("old", f"1-{year}", year) for year in (1955, 1956, 1957, 1958, 1990)]
    paid += [("young", f"2-{year}", year) for year in (1988, 1989, 1991, 1992)]
    rng.shuffle(paid)
    names = ["id", "firstName", "lastName", "debut", "last"]
    db.load_nodes(pl.DataFrame(people, names, orient="row"), label="Person", key="id")
    seasons = [
        {"id": f"{club}-{year}", "season": year} for club in range(4) for year in range(1950, 2030)
    ]
    db.load_nodes(pl.DataFrame(seasons), label="Team", key="id")
    link(db, "PAID_BY", "Person", "Team", paid, ["year"])
    link(db, "MANAGED", "Person", "Team", managed)
    return db


@pytest.fixture(scope="module")
def clubs():
    with scratch_database() as db:
        yield load_clubs(db)


def test_a_salary_of_a_namesake_comes_first_with_its_fix(clubs):
    first, second = list(clubs.suspect_links())[:2]
    assert (first["source"].key, first["type"], first["target"].key) == ("old", "PAID_BY", "1-1990")
    assert first["probability"] > 0.5 > second["probability"]
    assert (first["suggestion"], first["suspectEnd"]) == ("young", "source")
    assert (first["attribute"], first["value"]) == ("id", "old")
    assert first["usual"] == "Person young (Ada Moss)"
    assert "Person.last is 1958" in first["reason"]


def test_a_manager_is_not_judged_as_an_old_player(clubs):
    assert clubs.suspect_links().to_polars().filter(type="MANAGED")["probability"].max() < 0.1
    query = """MATCH CLIQUE c = (p:Person), (t:Team)
        RETURN p.id, [r IN reasons(c, 999) | r.text], suspect(c) ORDER BY outlierness(c) DESC LIMIT 1"""
    ((key, texts, suspect),) = rows(clubs, query)
    assert key == "old"
    assert any(" holds for " in text for text in texts)
    assert suspect["attribute"] == "id"


def test_findings_take_types_and_ignore(clubs, capsys, db, path):
    assert {row["type"] for row in clubs.findings(of="links", relationship_types="MANAGED")} == {
        "MANAGED"
    }
    (best,) = clubs.findings(of="links", limit=1)
    assert (best["members"], best["suggestion"]) == ("Person old (Ada Moss); Team 1-1990", "young")
    for of in ("cliques", "links", "nodes"):
        found = clubs.findings(of=of, ignore=["last", "Person.debut", "PAID_BY.year"])
        words = " ".join(f"{row['reason']} {row['evidence']}" for row in found)
        assert "debut" not in words
        assert " last " not in words
    managers = {row["members"] for row in clubs.findings(relationship_types=["MANAGED"])}
    assert managers <= {
        row["members"]
        for row in clubs.findings(of="links", relationship_types=["MANAGED"], limit=90)
    }
    with pytest.raises(QueryError, match="MANAGED"):
        clubs.findings(relationship_types=["MANAGES"])
    load_shops(db)
    main(
        [
            "findings",
            str(path),
            "--relationship-types",
            "SOLD",
            "--ignore",
            "region",
            "--format",
            "csv",
        ]
    )
    printed = capsys.readouterr().out
    assert "van" in printed
    assert "region" not in printed


@pytest.mark.parametrize("seed", range(3))
def test_each_source_type_and_target_is_one_row(db, seed):
    RandomNetwork.make(seed, size=8, density=0.4).load(db)
    query = "MATCH (a)-[r]->(b) WHERE a <> b RETURN DISTINCT labels(a)[0], a.id, type(r), labels(b)[0], b.id"
    found = list(db.suspect_links(explained=10_000))
    listed = [(*named(row["source"]), row["type"], *named(row["target"])) for row in found]
    assert set(listed) == set(rows(db, query))
    assert len(listed) == len(set(listed)) == len({row["finding"] for row in found})
    probabilities = [row["probability"] for row in found]
    assert probabilities == sorted(probabilities, reverse=True)
    assert 0 <= probabilities[-1] < probabilities[0] < 1


@pytest.mark.parametrize(
    "pairs", [[(1, 1)], [(1, 2)], [(1, 2), (2, 1)], [(a, b) for a in range(4) for b in range(4)]]
)
def test_tiny_and_complete_networks_have_no_suspects(db, pairs):
    link(db, "R", "N", "N", pairs)
    found = db.suspect_links().to_polars()
    assert len(found) == sum(a != b for a, b in pairs)
    assert (found["probability"] < 0.1).all()


def test_the_order_of_loading_changes_nothing():
    rng = random.Random(0)
    sales = [(rng.randrange(60), rng.randrange(20), rng.randrange(50)) for _ in range(900)]
    answers = []
    for order in (sales, sales[::-1]):
        with scratch_database() as db:
            link(db, "SOLD", "A", "B", order, ["amount"])
            answers.append(db.suspect_links().to_polars().rows())
    assert answers[0] == answers[1]


def test_the_one_link_that_is_not_returned(db):
    rng = random.Random(0)
    pairs = {tuple(rng.sample(range(300), 2)) for _ in range(900)}
    link(db, "KNOWS", "N", "N", {*pairs, *(pair[::-1] for pair in pairs), (7, 8)})
    best = next(iter(db.suspect_links()))
    assert (best["source"].key, best["target"].key) == (7, 8)
    assert "No link of another type or direction joins" in best["reason"]


def test_a_relationships_own_value_can_give_it_away(db):
    rng = random.Random(0)
    shops = pl.DataFrame({"id": range(60), "currency": ["EUR", "USD", "GBP"] * 20})
    db.load_nodes(shops, label="Shop", key="id")
    sales = [(at, shop := rng.randrange(60), "€$£"[shop % 3]) for at in range(1500)]
    link(db, "BOUGHT_AT", "Buyer", "Shop", [*sales, (1500, 0, "£")], ["sign"])
    best = next(iter(db.suspect_links()))
    assert best["source"].key == 1500
    assert "BOUGHT_AT with sign £" in best["reason"]


def load_staff(db, changed=(), department=3):
    """City and pay follow the department. Person 3 is in `department`, with any `changed` values."""
    rng = random.Random(0)
    people = [
        {"id": at, "city": f"c{at % 10}", "pay": 1000 * (at % 10 + rng.random())}
        for at in range(1000)
    ]
    people[3] |= dict(changed)
    db.load_nodes(pl.DataFrame(people), label="P", key="id")
    link(db, "IN", "P", "D", [(at, department if at == 3 else at % 10) for at in range(1000)])
    return db


def test_values_that_fit_each_other_are_not_blamed_for_a_wrong_link(db):
    (clique,) = load_staff(db, department=8).findings(limit=1)
    (best,) = db.findings(of="links", limit=1)
    assert clique["members"] == "D 8; P 3"
    assert clique["attribute"] not in ("city", "pay")
    assert (best["finding"], best["suggestion"]) == (clique["finding"], "3")


def test_the_usual_value_is_that_of_the_links_own_type(db):
    load_staff(db, {"city": "c8"})
    link(db, "AUDITS", "P", "D", [(at, (at + 4) % 10) for at in range(1000) if at != 3])
    (best,) = db.findings(limit=1)
    assert (best["members"], best["value"], best["usual"]) == ("D 3; P 3", "c8", "c3")


def test_no_chance_is_given_for_a_far_end_that_is_not_predicted(db):
    people = [(at, at % 320) for at in range(3820)]
    link(db, "IN", "P", "D", people)
    link(db, "AT", "P", "Office", people)
    found = db.suspect_links(explained=500).to_polars()
    assert found["probability"].max() < 0.1
    assert not found["reason"].str.contains("under 1%").any()


def test_one_bad_node_does_not_flood_the_list(db):
    top = load_shops(db).suspect_links().to_polars().head(10)
    assert value(db, "MATCH (:Shop {id: 's7'})--(c) RETURN count(c)") > 20
    assert (
        top.filter(source="s7")["probability"].sum() < top.filter(source="s1")["probability"].sum()
    )


def test_links_that_follow_no_pattern_are_not_suspect(db):
    rng = random.Random(0)
    link(
        db,
        "R",
        "A",
        "B",
        {(rng.randrange(2000), int(300 * rng.random() ** 2)) for _ in range(8000)},
    )
    assert db.suspect_links(explained=0).to_polars()["probability"].max() < 0.5


def test_the_telling_columns_of_a_wide_label_are_found(db):
    rng = random.Random(0)
    for label in "AB":
        noise = {f"noise{at}": [rng.randrange(5) for _ in range(400)] for at in range(150)}
        frame = pl.DataFrame({"id": range(400), "zone": [at % 8 for at in range(400)], **noise})
        db.load_nodes(frame, label=label, key="id")
    pairs = {(at % 400, rng.randrange(at % 8, 400, 8)) for at in range(1200)}
    link(db, "R", "A", "B", [*pairs, (0, 1)])
    query = "MATCH CLIQUE c = (a:A), (b:B) RETURN a.id, b.id, [r IN reasons(c, 3) | r.text] ORDER BY outlierness(c) DESC LIMIT 1"
    ((*keys, texts),) = rows(db, query)
    assert keys == [0, 1]
    assert any(text.startswith("A with zone 0 and B with zone 1") for text in texts)


@needs_shared
def test_links_that_people_found_false(db):
    links.load_codex(db)
    area, in_top_100 = links.judge(db.suspect_links().to_polars())
    assert area > 0.8
    assert in_top_100 >= 40


@needs_shared
def test_lahmans_salaries_under_a_namesake(db):
    load_shared(db, "lahman")
    found = links.namesake_salaries(db.suspect_links(relationship_types=["PAID_BY"]).to_polars())
    assert len(found) == 11
    assert (found["rank"] <= 30).sum() >= 8
    assert (found["suggestion"] == found["right"]).sum() >= 6
