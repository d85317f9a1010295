"""Tables for judging `suspectValues`: generated ones, typing errors for any, and the measures."""

import string
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import polars as pl

import cliquescope
from kit.networks import SHARED_DATA

_SYLLABLES = [first + second for first in "bcdfghjklmnprstvwz" for second in ("a", "e", "i", "o", "u", "an", "er", "ol")]  # fmt: skip


def labelled(name: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A table with errors that other people labelled, and its clean form. Every cell is text."""
    dirty, clean = (
        pl.read_csv(SHARED_DATA / "labelled" / name / file, infer_schema=False)
        for file in ("dirty.csv", "clean.csv")
    )
    clean.columns = dirty.columns
    return dirty.drop(dirty.columns[0]), clean.drop(dirty.columns[0])


def suspects_in(table: pl.DataFrame, **options) -> pl.DataFrame:
    """Load a table from CSV with a node per row, and run `suspectValues`. `node` is the row."""
    with TemporaryDirectory() as folder, cliquescope.connect(Path(folder) / "table.db") as db:
        table.with_row_index("row").write_csv(file := Path(folder) / "table.csv")
        db.load_nodes(file, label="Row", key="row", kinds={"row": "integer"})
        return db.suspect_values(**options).to_polars()


class CellScores(NamedTuple):
    errors: int
    listed: int
    precision: float
    recall: float
    f1: float
    right_suggestions: float
    """Among the listed cells, whether or not they have a suggestion."""
    right_where_made: float
    sure: int
    precision_of_sure: float


def cell_scores(dirty: pl.DataFrame, clean: pl.DataFrame, found: pl.DataFrame) -> CellScores:
    """Compare findings with the cells whose text differs between two tables."""
    dirty, clean = (table.cast(pl.String).fill_null("") for table in (dirty, clean))
    errors = {
        (row, name) for name in dirty.columns for row in (dirty[name] != clean[name]).arg_true()
    }
    listed = {
        (row, name): (probability, suggestion)
        for row, name, probability, suggestion in found.select(
            "node", "property", "probability", "suggestion"
        ).rows()
    }
    hits = len(errors & listed.keys())
    made = {cell: suggestion for cell, (_, suggestion) in listed.items() if suggestion is not None}
    right = sum(suggestion == clean[cell] for cell, suggestion in made.items())
    sure = {cell for cell, (probability, _) in listed.items() if probability >= 0.9}

    def share(part, whole):
        return part / whole if whole else float("nan")

    return CellScores(
        len(errors),
        len(listed),
        share(hits, len(listed)),
        share(hits, len(errors)),
        share(2 * hits, len(listed) + len(errors)),
        share(right, len(listed)),
        share(right, len(made)),
        len(sure),
        share(len(sure & errors), len(sure)),
    )


def words(count: int, random: np.random.Generator) -> np.ndarray:
    """Make distinct words that look like names."""
    found: dict[str, None] = {}
    while len(found) < count:
        found["".join(random.choice(_SYLLABLES, random.integers(2, 5))).title()] = None
    return np.array(list(found))


def _skewed(values: int, rows: int, random: np.random.Generator, exponent: float = 1.1):
    weights = 1 / np.arange(1, values + 1) ** exponent
    return random.choice(values, rows, p=weights / weights.sum())


def weakly_dependent(rows: int, columns: int = 24, seed: int = 0) -> pl.DataFrame:
    """Make a clean table with long tails, whose columns follow earlier ones 50 to 95% of the time."""
    random = np.random.default_rng(seed)
    parents, table = [_skewed(40, rows, random)], {}
    for number in range(columns):
        size = int(random.choice([3, 8, 30, 200, 2000]))
        parent = parents[random.integers(len(parents))]
        follows = random.random(rows) < random.uniform(0.5, 0.95)
        usual = _skewed(size, parent.max() + 1, random, 0.5)[parent]
        codes = np.where(follows, usual, _skewed(size, rows, random, 1.6))
        parents.append(codes)
        match number % 6:
            case 0 | 1:
                column = pl.Series(words(size, random)[codes])
            case 2:
                column = "K" + pl.Series(codes).cast(pl.String)
            case 3:
                column = pl.Series(np.round(random.lognormal(3 + codes % 3, 1.2), 2))
            case 4:
                column = pl.Series(random.poisson(0.2 + codes % 7) * random.zipf(3, rows))
            case _:
                column = pl.Series(15_000 + codes % 10 * 300 + random.integers(900, size=rows))
                column = column.cast(pl.Int32).cast(pl.Date)
        is_optional = number % 5 == 4
        table[f"c{number}"] = column.set(pl.Series(random.random(rows) < 0.1 * is_optional), None)
    return pl.DataFrame(table)


def customers(rows: int, seed: int = 0) -> pl.DataFrame:
    """Make a clean table of people, whose postcodes fix their towns, and towns their regions."""
    random = np.random.default_rng(seed)
    towns, postcodes = max(rows // 40, 10), max(rows // 8, 20)
    postcode = _skewed(postcodes, rows, random, 0.4)
    town = _skewed(towns, postcodes, random, 0.7)[postcode]
    region = _skewed(30, towns, random, 0.6)[town]
    first = _skewed(800, rows, random, 0.9)
    is_female = random.random(rows) < random.choice([0, 1, 0.3], 800, p=[0.47, 0.47, 0.06])[first]
    quantity, price = 1 + random.poisson(3, rows), np.round(random.lognormal(3, 0.7, rows), 2)
    joined = random.integers(12_000, 19_000, rows)
    return pl.DataFrame(
        {
            "first_name": words(800, random)[first],
            "last_name": words(5000, random)[_skewed(5000, rows, random, 0.8)],
            "gender": np.where(is_female, "F", "M"),
            "postcode": 10_000 + random.permutation(89_999)[postcode],
            "town": words(towns, random)[town],
            "region": words(30, random)[region],
            "dialling_code": 200 + region * 7 + random.integers(3, size=rows),
            "phone": [
                f"{number // 10_000}-{number % 10_000:04}"
                for number in random.integers(2_000_000, 9_999_999, rows)
            ],
            "plan": np.array(["basic", "standard", "premium", "enterprise", "legacy"])[
                _skewed(5, rows, random, 3)
            ],
            "quantity": quantity,
            "price": price,
            "total": np.round(quantity * price, 2),
            "joined": pl.Series(joined, dtype=pl.Int32).cast(pl.Date),
            "last_seen": pl.Series(joined + random.geometric(0.002, rows) - 1, dtype=pl.Int32).cast(
                pl.Date
            ),
        }
    )


def reports(subjects: int, seed: int = 0) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Make what 20 shops say of some books, and the truth. Six shops copy one careless one."""
    random = np.random.default_rng(seed)
    accuracy = random.uniform(0.6, 0.99, 20)
    accuracy[:7] = 0.5
    shop, book = np.repeat(np.arange(20), subjects), np.tile(np.arange(subjects), 20)
    clean = {"shop": words(20, random)[shop], "title": words(subjects, random)[book]}
    dirty = dict(clean)
    for name, low, high in (("pages", 100, 900), ("year", 1950, 2025), ("grams", 150, 1500)):
        true = random.integers(low, high, subjects)
        said = true + random.integers(1, 5, (20, subjects)) * (
            random.random((20, subjects)) > accuracy[:, None]
        )
        said[1:7] = said[0]
        clean[name], dirty[name] = true[book], said.ravel()
    kept = random.random(len(book)) < 0.6
    return pl.DataFrame(dirty).filter(kept), pl.DataFrame(clean).filter(kept)


def mistyped(text: str, random: np.random.Generator) -> str:
    """Drop, double, swap or replace a character, and never the first."""
    place = int(random.integers(1, len(text))) if len(text) > 1 else 0
    before, character, after = text[:place], text[place], text[place + 1 :]
    other = random.choice(list(string.digits if character.isdigit() else string.ascii_lowercase))
    slips = [
        before + after,
        before + character * 2 + after,
        before[:-1] + character + before[-1:] + after,
        before + (other.upper() if character.isupper() else other) + after,
    ]
    return str(random.choice([slip for slip in slips if slip not in (text, "")]))


def with_errors(clean: pl.DataFrame, share: float, seed: int = 0) -> pl.DataFrame:
    """Spoil a share of the cells: by a typo, another row's value, a placeholder or a factor of 100.

    Many of these leave a plausible value, which nothing in the table can expose.
    """
    random = np.random.default_rng(seed)
    dirty = {}
    for column in clean.get_columns():
        texts = column.cast(pl.String).to_list()
        for row in np.flatnonzero(random.random(len(texts)) < share).tolist():
            way = random.random()
            if texts[row] is None:
                continue
            if way < 0.25:
                texts[row] = texts[random.integers(len(texts))]
            elif way < 0.4 and column.dtype.is_temporal():
                texts[row] = "1900-01-01"
            elif way < 0.4:
                texts[row] = "-999" if column.dtype.is_numeric() else "unknown"
            elif column.dtype.is_numeric():
                texts[row] = str(round(column[row] * 100, 2))
            elif column.dtype.is_temporal():
                texts[row] = str(int(texts[row][:4]) + 100) + texts[row][4:]
            else:
                texts[row] = mistyped(texts[row], random)
        dirty[column.name] = texts
    return pl.DataFrame(dirty, dict.fromkeys(dirty, pl.String))
