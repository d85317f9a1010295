"""Loading the Wikipedia-size network from CSV, beside a bare `executemany` of the same rows."""

import sqlite3
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path

import polars as pl

import cliquescope
from benchmarks.measure import print_row, require_equal, timed
from kit import wikipedia


def insert(path: Path, tables: list[tuple[list[str], list[tuple]]], keyed: bool) -> None:
    """Its rows are Python tuples already."""
    with closing(sqlite3.connect(path)) as connection, connection:
        for number, (names, rows) in enumerate(tables):
            columns = ("id PRIMARY KEY" if keyed and each == "id" else each for each in names)
            connection.execute(f"CREATE TABLE t{number} ({', '.join(columns)})")
            connection.executemany(
                f"INSERT INTO t{number} VALUES ({', '.join('?' * len(names))})", rows
            )


def load(path: Path, manifest: Path) -> int:
    with cliquescope.connect(path) as db:
        report = db.load(manifest)
        db.query("MATCH CLIQUE (:Person), (:Place), (:Film) RETURN count(*)")  # Builds its index.
    return sum(each.added for each in report.nodes + report.relationships)


def main() -> None:
    print_row(
        "Rows", "Load and index", "executemany, as stored", "executemany, integer ids and no key"
    )
    for scale in (0.1, 1):
        network = wikipedia.generate(scale, attributes=3)
        frames = [*network.nodes.values(), *network.edge_tables().values()]
        plain = [(each.columns, each.rows()) for each in frames]
        stored = [
            (each.columns, each.with_columns(pl.col("^(id|source|target)$").cast(pl.String)).rows())
            for each in frames
        ]
        rows, rounds = sum(map(len, frames)), []
        with tempfile.TemporaryDirectory() as scratch:
            manifest = network.write_manifest(folder := Path(scratch), "csv")
            for attempt in range(3):
                ours, added = timed(partial(load, folder / f"ours{attempt}.db", manifest))
                require_equal("rows", added, rows)
                bare = (
                    timed(partial(insert, folder / f"{attempt}{keyed}.db", tables, keyed))[0]
                    for tables, keyed in ((stored, True), (plain, False))
                )
                rounds.append((ours, *bare))
        ours, *others = map(min, zip(*rounds, strict=True))
        print_row(f"{rows:,}", ours, *(f"{each:.2f} s, {ours / each:.2f}×" for each in others))


if __name__ == "__main__":
    main()
