import datetime as dt

import numpy as np
import polars as pl

from kit import tables
from kit.faults import load_shared
from tests.detection.league import load_league
from tests.support import needs_shared


def learned(db):
    """The exceptions to each rule, which its query has to list."""
    found = {}
    for row in db.rules():
        assert len(db.query(row["query"])) == row["exceptions"], row
        found[row["records"], row["rule"]] = row["exceptions"]
    return found


def of_table(db, frame):
    db.load_nodes(frame.with_row_index("id"), label="Row", key="id")
    return {rule: exceptions for (_, rule), exceptions in learned(db).items()}


def test_rules_within_records_and_across_links(db):
    played = "(Player)-[PLAYED_FOR]->(Club)"
    assert learned(load_league(db)) == {
        ("Player", "year(born) <= debut"): 1,
        ("Player", "town determines country"): 1,
        ("Player", "licence is unique"): 2,
        (played, "lost + won = games"): 1,
        (played, "Player.debut <= year"): 1,
        (played, "no link repeats another's ends and values"): 1,
    }


def test_what_follows_from_other_rules_is_left_out(db):
    assert of_table(db, tables.customers(3000)) == {
        "price * quantity = total": 0,
        "joined <= last_seen": 0,
        "postcode determines town": 0,
        "town determines region": 0,
        "dialling_code determines region": 0,
    }


def test_independent_and_weakly_dependent_columns_obey_no_rule(db):
    random = np.random.default_rng(0)
    scales = {f"n{number}": random.normal(3 * number, 1, 3000) for number in range(8)}
    assert of_table(db, tables.weakly_dependent(3000).with_columns(**scales)) == {}


def test_two_fields_determine_a_third(db):
    zone, size = np.random.default_rng(0).integers(6, size=(2, 1500))
    postage = np.maximum(zone, size) + zone // 3
    postage[3] = postage[3] + 1
    frame = pl.DataFrame({"zone": zone, "size": size, "postage": postage}).cast(pl.String)
    assert of_table(db, frame)["zone and size determine postage"] == 1
    (row,) = db.suspect_values()
    assert (row["node"].key, row["property"]) == (3, "postage")


def test_a_wrong_postcode_is_blamed_and_not_the_town(db):
    people = tables.customers(3000)
    row = people["postcode"].is_duplicated().arg_max()
    elsewhere = people.filter(pl.col("region") != people["region"][row])["postcode"].mode().min()
    people[row, "postcode"] = elsewhere
    of_table(db, people)
    assert [(found["node"].key, found["property"]) for found in db.suspect_values()] == [
        (row, "postcode")
    ]


def test_dates_are_compared_although_an_impossible_one_made_them_text(db):
    people = tables.customers(1000).select("joined", last_seen=pl.col("last_seen").cast(pl.String))
    people[0, "last_seen"], people[1, "last_seen"] = "2030-02-31", "unknown"
    people[2, "last_seen"] = str(people["joined"][2] - dt.timedelta(500))
    assert of_table(db, people) == {"joined <= last_seen": 1}


def test_an_order_that_goes_without_saying_is_listed_once_it_is_broken(db):
    born, hired = np.random.default_rng(0).integers(20, size=(2, 300)) + np.array([[1950], [1995]])
    assert of_table(db, pl.DataFrame({"born": born, "hired": hired})) == {}
    hired[0] = born[0] - 1
    assert of_table(db, pl.DataFrame({"born": born, "hired": hired})) == {"born <= hired": 1}


def test_exceptions_that_another_property_explains_are_no_errors(db):
    orders = tables.customers(2000).select("price", "quantity")
    discounts = np.random.default_rng(0).uniform(0.05, 0.3, 2000) * (np.arange(2000) % 40 == 0)
    orders = orders.with_columns(discount=discounts.round(3))
    total = pl.col("price") * pl.col("quantity") * (1 - pl.col("discount"))
    assert of_table(db, orders.with_columns(total=total.round(2)))["price * quantity = total"] == 50
    assert not [row for row in db.suspect_values() if row["kind"] == "rule"]


def test_a_query_keeps_to_the_primary_label_that_its_rule_is_about(db):
    people = tables.customers(200).select("joined", "last_seen").with_row_index("id")
    swapped = people.rename({"joined": "last_seen", "last_seen": "joined"})
    db.load_nodes(people, label="Customer", key="id")
    db.load_nodes(swapped.with_columns(also=["Customer"]), label="Staff", key="id", labels="also")
    assert learned(db) == {
        ("Customer", "joined <= last_seen"): 0,
        ("Staff", "last_seen <= joined"): 0,
    }


def test_rules_about_links(db):
    pairs = [(id, id + step) for id in range(200) for step in (1, 2)]
    both_ways = pl.DataFrame([*pairs, *((b, a) for a, b in pairs[1:])], ["a", "b"], orient="row")
    db.load_edges(
        both_ways, type="KNOWS", source=("P", "a"), target=("P", "b"), on_missing="create"
    )
    homes = pl.DataFrame({"a": [*range(202), 7], "b": [*range(202), 8]}).with_columns(
        pl.col("b") % 9
    )
    db.load_edges(homes, type="IN", source=("P", "a"), target=("Town", "b"), on_missing="create")
    assert learned(db) == {
        ("P", "each has one link ()-[:IN]->(:Town)"): 1,
        ("(P)-[KNOWS]->(P)", "each link has one back"): 1,
    }
    assert {(row["node"] or row["source"]).key for row in db.suspect_values()} == {7, 0}


@needs_shared
def test_lahman(db):
    load_shared(db, "lahman")
    found = learned(db)
    paid = "(Person)-[PAID_BY]->(Team)"
    assert found["Person", "debut <= finalGame"] == 1
    assert found["(Person)-[MANAGED]->(Team)", "L + W <= G"] == 2
    assert found[paid, "year(Person.debut) <= yearID"] == 45
    assert found[paid, "yearID <= year(Person.finalGame)"] == 374
    blamed = {
        (row["source"].key, row["property"], row["suggestion"])
        for row in db.suspect_values()
        if row["source"]
    }
    assert {
        ("maddojo99", "L", "65"),
        ("venturo01", "W", "76"),
        ("lawrebr01", "yearID", None),
    } <= blamed
