"""Measures audits of the raw Lahman files: what the first causes hold, and what flips."""

import gzip
import json
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from kit.networks import SHARED_DATA

LAHMAN = SHARED_DATA / "hetero" / "lahman"
FIRST_RELEASE, SECOND_RELEASE = LAHMAN / "2018-02-17", LAHMAN / "2018-12-21"


def audit_files(db, folder, manifest):
    db.load_delivery(sorted(Path(folder).iterdir()), manifest)
    return db.audit()


def known_errors():
    """Give each known error's file and line, looked up in the raw files."""
    places = []
    for error in json.loads((LAHMAN / "known-errors.json").read_text()):
        name = f"{error['file']}.gz"
        rows = pl.read_csv(FIRST_RELEASE / name, infer_schema=False).with_row_index("line", 2)
        (line,) = rows.filter(**{key: str(value) for key, value in error["key"].items()})["line"]
        places.append((name, line))
    return places


def known_errors_found(audit, causes=20):
    first = audit.to_polars()["cause"].head(causes).to_list()
    listed = {
        (Path(row["file"]).name, row["line"]) for row in audit.findings if row["cause"] in first
    }
    return sum(place in listed for place in known_errors())


def write_thinned(source, target, seed, share=0.01):
    """Copy raw files without a random share of their rows. No row is left to name a missing one."""
    random = np.random.default_rng(seed)
    tables = {path.name: pl.read_csv(path, infer_schema=False) for path in sorted(source.iterdir())}
    people = tables["People.csv.gz"]["playerID"]
    gone = people.filter(random.random(len(people)) < share / 2).to_list()
    target.mkdir()
    for name, rows in tables.items():
        if "playerID" in rows.columns:
            rows = rows.filter(~pl.col("playerID").is_in(gone))
        if name != "People.csv.gz" and ("playerID" in rows.columns or "games" in rows.columns):
            rows = rows.filter(random.random(len(rows)) >= share / 2)
        rows.write_csv(target / name.removesuffix(".gz"))


@cache
def lines_of(path):
    return gzip.decompress(Path(path).read_bytes()).decode().splitlines()


def flips(later, thinned):
    """List the findings that went, or came up on a row that the thinned files had already."""
    old = {line for path in thinned.iterdir() for line in path.read_text().splitlines()}
    return [
        row
        for row in later.findings
        if row["status"] == "resolved"
        or (row["status"] == "new" and lines_of(row["file"])[row["line"] - 1] in old)
    ]
