"""Every format and administration command, as whole commands."""

import json
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import igraph
import openpyxl
import polars as pl

from benchmarks.measure import require_equal
from benchmarks.speed.interfaces import Command

_ROWS = 300_000
"""Formats that are read a value at a time get no more."""


def _workbook(edges: pl.DataFrame, path: Path) -> None:
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in [edges.columns, *edges.iter_rows()]:
        sheet.append(row)
    book.save(path)


def _sql(edges: pl.DataFrame, path: Path) -> None:
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("CREATE TABLE links (source, target, weight)")
        connection.executemany("INSERT INTO links VALUES (?, ?, ?)", edges.iter_rows())


def _graph(edges: pl.DataFrame, path: Path) -> None:
    igraph.Graph.TupleList(edges.iter_rows(), weights=True).write(str(path))


def _matrix(edges: pl.DataFrame, path: Path) -> None:
    size = edges["target"].max() + 1
    head = f"%%MatrixMarket matrix coordinate integer general\n{size} {size} {len(edges)}\n"
    path.write_text(head + (edges + 1).write_csv(separator=" ", include_header=False))


_WRITERS: dict[str, Callable[[pl.DataFrame, Path], object]] = {
    "csv": pl.DataFrame.write_csv,
    "parquet": pl.DataFrame.write_parquet,
    "mtx": _matrix,
    "json": pl.DataFrame.write_json,
    "jsonl": pl.DataFrame.write_ndjson,
    "xlsx": _workbook,
    "graphml": _graph,
    "gml": _graph,
    "sql": _sql,
}


def file_jobs(
    command: Command, edges: pl.DataFrame, folder: Path
) -> Iterator[tuple[str, Callable[[], object]]]:
    """The last ones change the database."""

    def load(name: str, links: int, *source: object) -> None:
        report = json.loads(command.run("load", folder / f"{name}.db", *source, "--format", "json"))
        require_equal(name, sum(each["added"] for each in report["relationships"]), links)

    for suffix, write in _WRITERS.items():
        own = edges if suffix in ("csv", "parquet", "mtx") else edges.head(_ROWS)
        write(own, file := folder / f"links.{suffix}")
        source = [f"sqlite:///{file}", "--table", "links"] if suffix == "sql" else [file]
        yield f"load {len(own):,} links of {suffix}", partial(load, suffix, len(own), *source)
    db = command.path
    for to in ("parquet", "csv", "neo4j-admin", "graphml"):
        yield f"export as {to}", partial(command.run, "export", db, folder / f"as-{to}", "--to", to)
    yield "load an export", partial(load, "export", len(edges), folder / "as-parquet")
    for name, *rest in (
        ["info"],
        ["check"],
        ["backup", folder / "backup.db"],
        ["copy", folder / "copy.db"],
        ["findings", "Person", "Place", "Film"],
        ["report", "Person", "Place", "Film", "-o", folder / "report.html"],
        ["coreness", "--write", "core"],
        ["derived", "rebuild"],
        ["drop", "--property", "core"],
        ["drop", "--label", "Film"],
    ):
        flags = (str(each) for each in rest if str(each).startswith("--"))
        yield " ".join([name, *flags]), partial(command.run, name, db, *rest)
