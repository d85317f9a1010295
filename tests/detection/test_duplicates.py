import numpy as np
import polars as pl

from kit import tables
from kit.duplicates import pair_scores
from tests.detection.league import PLAYERS, load_league
from tests.support import frame_of


def pairs(db):
    return {(row["source"].key, row["target"].key) for row in db.suspect_duplicates()}


def load(db, frame):
    db.load_nodes(frame.with_row_index("id"), label="Row", key="id")
    return db


def test_a_copy_is_listed_with_what_it_shares(db):
    (row,) = load_league(db).suspect_duplicates()
    assert (row["source"].key, row["target"].key) == (20, PLAYERS)
    assert row["reason"].startswith("They have the same ")
    assert "licence" in row["reason"]


def test_copies_with_typos_and_gaps_from_another_system(db):
    people = tables.customers(3000).cast(pl.String).with_row_index("person")
    copies = tables.with_errors(people.head(300).drop("person"), 0.15)
    copies = copies.with_columns(
        person=people["person"].head(300), phone=None, system=pl.lit("new")
    )
    both = pl.concat([people.with_columns(system=pl.lit("old")), copies], how="diagonal_relaxed")
    _, precision, recall, _ = pair_scores(db, both)
    assert precision > 0.99
    assert recall > 0.95


def test_orders_of_one_customer_are_no_duplicates(db):
    buyers = tables.customers(1000).select("first_name", "last_name", "town", "phone")
    orders = tables.customers(3000, seed=1).select("price", "quantity", "joined")
    drawn = np.random.default_rng(0).integers(1000, size=3000)
    assert pairs(load(db, buyers[drawn].with_columns(orders))) == set()


def test_a_history_has_neither_duplicates_nor_sources_that_disagree(db):
    random = np.random.default_rng(0)
    staff = tables.customers(200).select("first_name", "last_name", "phone", "joined")
    raises = (random.random((200, 6)) < 0.2).cumsum(1) * 500
    salaries = (random.integers(300, 900, (200, 1)) * 100 + raises).ravel()
    periods = pl.Series([f"FY{year}" for year in range(2017, 2023)] * 200)
    load(db, staff[np.repeat(np.arange(200), 6)].with_columns(period=periods, salary=salaries))
    assert pairs(db) == set()
    assert not [row for row in db.suspect_values() if row["property"] == "salary"]


def test_amounts_that_are_worked_out_from_another_add_nothing(db):
    income = np.random.default_rng(0).integers(20_000, 900_000, 3000)
    assert (
        pairs(
            load(
                db, pl.DataFrame({"income": income, "taxable": income - 9000, "tax": income * 0.31})
            )
        )
        == set()
    )


def test_things_of_one_kind_are_no_duplicates(db):
    model = np.random.default_rng(0).zipf(1.5, 2000) % 150
    assert (
        pairs(load(db, pl.DataFrame({"model": model, "seats": model * 3, "maker": model // 4})))
        == set()
    )


def test_shared_neighbors_tell_a_misspelt_name_from_a_similar_one(db):
    random = np.random.default_rng(0)
    names = [f"{first} {last}" for first, last in tables.words(1000, random).reshape(-1, 2)]
    films = {
        name: random.choice(900, 6, replace=False)
        for name in [*names, "John Smith", "Joan Miller", "Joan Muller"]
    }
    films["Jonh Smith"] = films["John Smith"][:4]
    links = [{"actor": name, "film": int(film)} for name, own in films.items() for film in own]
    db.load_edges(
        frame_of(links),
        type="IN",
        source=("Actor", "actor"),
        target=("Film", "film"),
        on_missing="create",
    )
    assert pairs(db) == {("John Smith", "Jonh Smith")}
