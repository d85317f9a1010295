"""A made-up league with one fault of each kind, on nodes and on relationships."""

import datetime as dt

import numpy as np
import polars as pl

from kit.tables import words

PLAYERS = 400
FAULTS = {
    (1, "nationality"): ("Britsh", "British", "spelling"),
    (2, "points"): ("2500", None, "extreme"),
    (3, "points"): ("-4", None, "extreme"),
    (4, "born"): ("2099-01-01", None, "extreme"),
    (5, "nationality"): ("unknown", None, "placeholder"),
    (6, "country"): ("Land 0", "Land 2", "contradiction"),
    (7, "licence"): (None, None, "missing"),
}
"""By player and property: the value, the suggestion and the kind."""


def players():
    random = np.random.default_rng(0)
    ids = np.arange(PLAYERS)
    born = random.integers(-7000, 7000, PLAYERS)
    frame = pl.DataFrame(
        {
            "id": ids,
            "name": words(PLAYERS, random),
            "nationality": random.choice(["British", "German", "Italian"], PLAYERS),
            "points": random.integers(26, size=PLAYERS),
            "born": pl.Series(born, dtype=pl.Int32).cast(pl.Date),
            "town": [f"Town {id % 20}" for id in ids],
            "country": [f"Land {id % 4}" for id in ids],
            "licence": [f"L{1000 + id}" for id in ids],
        }
    )
    return frame.with_columns(debut=pl.col("born").dt.year().cast(pl.Int64) + 18 + ids % 5)


def load_league(db, flawed=True):
    random = np.random.default_rng(1)
    people = players()
    ids = np.repeat(np.arange(PLAYERS), 3)
    games = random.integers(10, 39, len(ids))
    won = random.binomial(games, 0.5)
    seasons = pl.DataFrame(
        {
            "player": ids,
            "club": random.integers(40, size=len(ids)),
            "year": people["debut"][ids] + np.tile([0, 1, 4], PLAYERS),
            "games": games,
            "won": won,
            "lost": games - won,
            "salary": random.lognormal(11, 0.5, len(ids)).round(),
        }
    )
    if flawed:
        people = pl.concat([people, people[20].with_columns(id=pl.lit(PLAYERS, pl.Int64))])
        for (row, name), (value, _, _) in FAULTS.items():
            people[row, name] = (
                dt.date.fromisoformat(value)
                if name == "born"
                else int(value)
                if name == "points"
                else value
            )
        seasons[24, "salary"] = -1
        seasons[27, "year"] -= 9
        seasons[30, "won"] += 100
        seasons = pl.concat([seasons, seasons[33]])
    db.load_nodes(people, label="Player", key="id")
    db.load_nodes(pl.DataFrame({"id": range(40)}), label="Club", key="id")
    db.load_edges(seasons, type="PLAYED_FOR", source=("Player", "player"), target=("Club", "club"))
    return db
