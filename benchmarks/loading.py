"""Loading the Wikipedia-size network from CSV, beside a bare `executemany` of the same rows."""

import sqlite3
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path

import cliquescope
from benchmarks import wikipedia
from benchmarks.measure import print_row, require_equal, timed


def insert(path: Path, tables: list[tuple[list[str], list[tuple]]]) -> None:
    """Its rows are Python tuples already, and its tables have no key or index."""
    with closing(sqlite3.connect(path)) as connection, connection:
        for number, (names, rows) in enumerate(tables):
            connection.execute(f"CREATE TABLE t{number} ({', '.join(names)})")
            connection.executemany(
                f"INSERT INTO t{number} VALUES ({', '.join('?' * len(names))})", rows
            )


def load(path: Path, manifest: Path) -> int:
    with cliquescope.connect(path) as db:
        report = db.load(manifest)
        db.query("MATCH CLIQUE (:Person), (:Place), (:Film) RETURN count(*)")  # Builds its index.
    return sum(each.added for each in report.nodes + report.relationships)


def main() -> None:
    print_row("Rows", "Load and index", "executemany", "Ratio")
    for scale in (0.001, 0.1, 1):
        network = wikipedia.generate(scale, attributes=3)
        tables = [
            (each.columns, each.rows())
            for each in (*network.nodes.values(), *network.edge_tables().values())
        ]
        rows = sum(len(each) for _, each in tables)
        with tempfile.TemporaryDirectory() as scratch:
            manifest, rounds = network.write_manifest(folder := Path(scratch), "csv"), []
            for attempt in range(3):
                ours, added = timed(partial(load, folder / f"ours{attempt}.db", manifest))
                require_equal("rows", added, rows)
                rounds.append(
                    (ours, timed(partial(insert, folder / f"bare{attempt}.db", tables))[0])
                )
        ours, bare = map(min, zip(*rounds, strict=True))
        print_row(f"{rows:,}", ours, bare, ours / bare)


if __name__ == "__main__":
    main()
