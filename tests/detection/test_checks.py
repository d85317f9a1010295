"""Each check of a column alone: what it lists, and the right values that it must leave."""

import datetime as dt

import numpy as np
import polars as pl
import pytest

from cliquescope.detection.columns import Column
from cliquescope.detection.judging import judge_column
from kit.tables import words

RANDOM = np.random.default_rng(0)
NAMES = [f"{first} {last}" for first, last in words(2000, RANDOM).reshape(-1, 2)]
COUNTRIES = ["Germany", "France", "Australia", "Iraq", "Mexico"] * 60
AMOUNTS = RANDOM.lognormal(8, 1, 1000).round(2).tolist()
DAYS = [dt.date(1950, 1, 1) + dt.timedelta(int(day)) for day in RANDOM.integers(18_000, size=900)]
CODES = [f"AB-{number}" for number in RANDOM.integers(1000, 9999, 500)]


def listed(values):
    column = Column("x", pl.Series(values, strict=False))
    return {
        row: suspect for row, suspect in judge_column(column).items() if suspect.probability >= 0.5
    }


@pytest.mark.parametrize(
    ("usual", "odd", "kind", "suggestion"),
    [
        (COUNTRIES, "Gremany", "spelling", "Germany"),
        (COUNTRIES, "FRANCE", "format", "France"),
        (COUNTRIES, "México ", "format", "Mexico"),
        (COUNTRIES, "N/A", "placeholder", None),
        (COUNTRIES, "", "placeholder", None),
        ([f"{number} pages" for number in range(300)], "65 pagse", "spelling", "65 pages"),
        (NAMES, "RenÃ© Roy", "format", None),
        (NAMES, "Sean O''Neil", "format", "Sean O'Neil"),
        (NAMES, "Ann Lee ", "format", "Ann Lee"),
        (NAMES, "12345", "format", None),
        (CODES, "1234-AB", "format", None),
        (CODES, "AB-123", "format", None),
        (["F", "M"] * 200, "Q", "spelling", None),
        (["AL", "NL"] * 200 + ["UA"] * 9, "NLL", "spelling", "NL"),
        (["USA"] * 5000 + [*words(60, RANDOM)], "USSA", "spelling", "USA"),
        (AMOUNTS, 5e7, "extreme", None),
        (AMOUNTS, -2500.0, "extreme", None),
        (AMOUNTS, float("nan"), "placeholder", None),
        ([5] * 95 + [4, 3] * 3, 500, "extreme", None),
        (list(range(18, 80)) * 3, 999, "placeholder", None),
        (list(range(12)), 2500, "extreme", None),
        (DAYS, dt.date(2099, 5, 1), "extreme", None),
        (list(range(18, 58)), 230, "extreme", None),
        (list(range(18, 48)), -35, "extreme", None),
        ([str(day) for day in DAYS], "1975-02-31", "format", None),
        ([f"{day:%d/%m/%Y}" for day in DAYS], "04/03/2205", "extreme", None),
        ([f"555-{number:04}" for number in range(0, 9000, 90)], "000-0000", "placeholder", None),
        (DAYS, dt.date(1900, 1, 1), "placeholder", None),
        (
            [["drama", "comedy"], ["drama"]] * 50,
            ["comedy", "darma"],
            "spelling",
            '["comedy", "drama"]',
        ),
    ],
    ids=lambda value: "" if isinstance(value, list) else str(value),
)
def test_one_odd_value_is_listed(usual, odd, kind, suggestion):
    found = listed([odd, *usual])
    assert {row: (suspect.kind, suspect.suggestion) for row, suspect in found.items()} == {
        0: (kind, suggestion)
    }


RIGHT = {
    "rare countries": [*COUNTRIES, "Austria", "Iran", "Tuvalu", "Côte d'Ivoire", "Guinea-Bissau"],
    "names": [*NAMES, "Sean O'Neil", "J. R. Smith-Jones", "Björk"],
    "numbered kinds": ["Type A"] * 300 + ["Type B", "Type 2", "Type 21"],
    "grades": ["A"] * 100 + ["A-"] * 8 + ["A+"] * 8,
    "codes that are also words": [*(a + b + c for a in "ABT" for b in "ABN" for c in "ABD"), "NA"],
    "a word that is the custom": ["unknown"] * 60 + COUNTRIES,
    "signs": [-1, 0, 1] * 50,
    "a price of 999": [*range(500, 1500, 7), *[999] * 30],
    "a heavy tail": (RANDOM.pareto(1.5, 5000) + 1).tolist(),
    "temperatures": RANDOM.normal(12, 6, 2000).round(1).tolist(),
    "two groups": [*AMOUNTS, *(amount * 1e6 for amount in AMOUNTS[:100])],
    "mostly zeros": [0] * 2000 + [120, 450, 80, 990, 310],
    "a few losses among gains": [0] * 2000 + [*range(100, 6000, 100), -250, -900, -3100],
    "surnames": ["Miller", "Brown", "Smith"] * 12 + ["Müller", "Browne", *words(15, RANDOM)],
    "mostly ones": [1] * 2000 + [2, 2, 3],
}


@pytest.mark.parametrize("name", RIGHT)
def test_right_values_are_left(name):
    assert listed(RIGHT[name]) == {}


def test_a_dragged_cell_is_told_from_numbers_that_do_count_up(db):
    batches = [f"lot-{100 * (at // 40)}" for at in range(800)]
    batches[45:53] = [f"lot-{100 + step}" for step in (1, 2, 3, 5, 6, 7, 8, 9)]
    orders = ["no-500"] * 30 + [f"no-{501 + at}" for at in range(770)]
    ages = [65] * 794 + [66, 67, 68, 69, 70, 71]
    frame = pl.DataFrame({"id": range(800), "batch": batches, "order": orders, "age": ages})
    db.load_nodes(frame, label="Box", key="id")
    dragged = [row for row in db.suspect_values() if "dragged" in row["reason"]]
    assert sorted((row["node"].key, row["suggestion"]) for row in dragged) == [
        (key, "lot-100") for key in range(45, 53)
    ]
