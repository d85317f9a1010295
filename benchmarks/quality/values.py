"""How well `suspectValues`, `rules` and `suspectDuplicates` do, at their defaults.

Name the parts to run: `labelled`, `spoiled`, `clean`, `planted`, `rules` and `duplicates`.
"""

import sys
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import cliquescope
from benchmarks.measure import print_row
from cliquescope.cli.flights import flights_folder
from kit import faults, tables
from kit.duplicates import FEBRL, febrl, pair_scores

LABELLED = ["hospital", "flights", "beers"]
_SEEDS = range(100, 105)
"""The constants were chosen with seeds below 100."""
_SCORES = "Errors", "Listed", "Precision", "Recall", "F1", "Right suggestions", "where made", "At 0.9 or more", "of them errors"  # fmt: skip


@contextmanager
def _database() -> Iterator[cliquescope.Database]:
    with TemporaryDirectory() as folder, cliquescope.connect(Path(folder) / "x.db") as db:
        yield db


def _new_york_flights() -> pl.DataFrame:
    with zipfile.ZipFile(flights_folder() / "flights.csv.zip") as archive:
        return pl.read_csv(archive.read("flights.csv"), null_values="NA").sample(50_000, seed=100)


def _weather() -> pl.DataFrame:
    return pl.read_csv(flights_folder() / "weather.csv", null_values="NA", infer_schema_length=None)


def _print_scores(name: str, dirty: pl.DataFrame, clean: pl.DataFrame) -> None:
    print_row(name, *tables.cell_scores(dirty, clean, tables.suspects_in(dirty)))


def labelled() -> None:
    print_row("Table", *_SCORES)
    for name in LABELLED:
        _print_scores(name, *tables.labelled(name))


def spoiled() -> None:
    print_row("Table", *_SCORES)
    for name, clean, share in (
        ("50,000 customers, 0.2%", tables.customers(50_000, 100), 0.002),
        ("2,000 customers, 3%", tables.customers(2000, 100), 0.03),
        ("50,000 New York flights, 0.2%", _new_york_flights(), 0.002),
        ("New York weather, 0.2%", _weather(), 0.002),
    ):
        _print_scores(name, tables.with_errors(clean, share, 100), clean)
    _print_scores("20 shops that report on 200 books", *tables.reports(200, 100))


def clean() -> None:
    print_row("Table", "Cells", "Listed", "Percent")
    cases = {name: tables.labelled(name)[1] for name in LABELLED}
    cases |= {
        f"weak dependencies, seed {seed}": tables.weakly_dependent(50_000, seed=seed)
        for seed in _SEEDS
    }
    cases |= {"customers": tables.customers(50_000, 100), "New York flights": _new_york_flights()}
    for name, table in cases.items():
        cells, listed = table.height * table.width, len(tables.suspects_in(table))
        print_row(name, cells, listed, 100 * listed / cells)


def planted() -> None:
    print_row("Network", *faults.FAULTS, "All")
    for name in faults.SHARED_NETWORKS:
        tried, found = Counter(), Counter()
        with _database() as original:
            faults.load_shared(original, name)
            for seed in _SEEDS:
                network = faults.Tables(original)
                plants = list(network.plant(np.random.default_rng(seed)))
                with _database() as db:
                    network.load(db)
                    for plant, is_listed in zip(plants, faults.listed(db, plants), strict=True):
                        tried[plant.fault] += 1
                        found[plant.fault] += is_listed
        cells = [f"{found[fault]} of {tried[fault]}" for fault in faults.FAULTS]
        print_row(name, *cells, f"{found.total()} of {tried.total()}")


def rules() -> None:
    with _database() as db:
        faults.load_shared(db, "lahman")
        for row in db.rules():
            print_row(row["records"], row["rule"], row["support"], row["exceptions"])


def duplicates() -> None:
    print_row("Febrl data set", "True pairs", "Precision", "Recall", "F1")
    for name in FEBRL:
        with _database() as db:
            true, *shares = pair_scores(db, febrl(name))
            print_row(name, true, *(f"{share:.4f}" for share in shares))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (labelled, spoiled, clean, planted, rules, duplicates)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
