"""The scripts in queries/, on the demo's flights."""

import polars as pl
import pytest

from cliquescope.cli.flights import flights_folder
from kit import ROOT
from tests.support import scratch_database

SCRIPTS = {each.stem: each.read_text() for each in sorted(ROOT.glob("queries/*.cypher"))}


@pytest.fixture(scope="module")
def flights():
    with scratch_database() as db:
        db.load(ROOT / "loaders" / "nycflights13.toml", data=flights_folder())
        yield db


@pytest.mark.parametrize("text", SCRIPTS.values(), ids=SCRIPTS)
def test_every_query_has_an_answer(flights, text):
    assert all(map(len, flights.run_script(text)))


def test_scripts_agree_with_the_raw_files(flights):
    planes = pl.read_csv(
        flights_folder() / "planes.csv", null_values="NA", infer_schema_length=None
    )
    missing = flights.run_script(SCRIPTS["gaps"])[0].to_polars()
    assert dict(missing.rows()) == planes.select(
        "year", "seats", "model", "engine"
    ).null_count().row(0, named=True)
    airbus = next(
        row for row in flights.query(SCRIPTS["maker-spellings"]) if row["word"] == "AIRBUS"
    )
    assert airbus["planes"] == planes["manufacturer"].str.starts_with("AIRBUS").sum()
