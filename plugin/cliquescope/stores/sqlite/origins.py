"""The log of origins as SQLite tables: in a database's own file, or in a Neo4j's local one.

A row per record would add a third to a load's time, so a row holds many entries as Arrow data.
"""

import datetime as dt
import io
import json
import sqlite3
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from cliquescope.core.errors import StoreError
from cliquescope.core.loads.origins import ENTRY, Entries, Places, Source, TableName, joined
from cliquescope.stores.lineage import LogStep

ORIGIN_TABLES = (
    "CREATE TABLE IF NOT EXISTS cliquescope_loads (number INTEGER PRIMARY KEY, at TEXT NOT NULL)",
    """CREATE TABLE IF NOT EXISTS cliquescope_origins (
        number INTEGER PRIMARY KEY, holds TEXT NOT NULL, sources TEXT NOT NULL,
        entries BLOB NOT NULL)""",
)
_ENTRIES_PER_ROW = 500_000
_POSITION = pl.int_range(pl.len(), dtype=pl.Int64)


class EncodedStep(NamedTuple):
    """A `LogStep` as rows of the table, each with its sources and its entries."""

    table: TableName
    replaces: bool
    parts: list[tuple[Sequence[Source], memoryview]]


def encode(step: LogStep) -> EncodedStep:
    """Compress a step's entries into rows of the table. It needs no connection."""
    parts = []
    for rows in step.entries.rows.iter_slices(_ENTRIES_PER_ROW):
        sources = step.entries.sources
        if len(sources) > 1:  # A file that no record comes from any more is not named.
            used, numbers = np.unique(rows["source"].to_numpy(), return_inverse=True)
            sources = [sources[number] for number in used]
            rows = rows.with_columns(source=numbers.astype(np.int32))
        # Lines mostly count up by one, so these differences compress to almost nothing.
        rows = rows.with_columns(pl.col("line") - _POSITION)
        parts.append((sources, rows.write_ipc(None, compression="lz4").getbuffer()))
    return EncodedStep(step.table, step.replaces, parts)


class SqliteOrigins:
    """An `OriginLog` in the tables of one connection, which can also add to it."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def _select(self, columns: str, table: TableName) -> list[tuple[str, ...]]:
        select = f"SELECT {columns} FROM cliquescope_origins WHERE holds = ? ORDER BY number"
        return self._connection.execute(select, [json.dumps(table)]).fetchall()

    def sources(self, table: TableName) -> list[Source]:
        return [source for (text,) in self._select("sources", table) for source in _sources(text)]

    def entries(self, table: TableName) -> Entries:
        frames, places = [], []
        for text, content in self._select("sources, entries", table):
            frames.append(rows := _entries(content))
            places.append(
                Places(_sources(text), rows["source"].to_numpy(), rows["line"].to_numpy())
            )
        marks = pl.concat([ENTRY.to_frame(), *frames]).select("identity", "content")
        return Entries.of(marks, joined(places))

    def load_times(self) -> dict[int, str]:
        return dict(self._connection.execute("SELECT number, at FROM cliquescope_loads"))

    def record(self, steps: Iterable[EncodedStep]) -> None:
        """Give the load the next number, and store its entries."""
        load = None
        for table, replaces, parts in steps:
            if load is None:
                now = dt.datetime.now(dt.UTC).isoformat(timespec="seconds")
                insert = "INSERT INTO cliquescope_loads (at) VALUES (?)"
                load = self._connection.execute(insert, [now]).lastrowid
            if replaces:
                self.forget([table])
            for sources, content in parts:
                described = [source._asdict() | {"load": source.load or load} for source in sources]
                self._connection.execute(
                    "INSERT INTO cliquescope_origins (holds, sources, entries) VALUES (?, ?, ?)",
                    [json.dumps(table), json.dumps(described), content],
                )

    def forget(self, tables: Iterable[TableName]) -> None:
        self._connection.executemany(
            "DELETE FROM cliquescope_origins WHERE holds = ?",
            [[json.dumps(table)] for table in tables],
        )


def _damage() -> StoreError:
    return StoreError(
        "The table cliquescope_origins is damaged",
        "restore a backup, or delete its rows, which forgets only where records came from.",
    )


def _sources(text: str) -> list[Source]:
    try:
        return [Source(**fields) for fields in json.loads(text)]
    except TypeError, ValueError:
        raise _damage() from None


def _entries(content: object) -> pl.DataFrame:
    try:
        rows = pl.read_ipc(io.BytesIO(content))  # type: ignore[arg-type]
        return rows.with_columns(pl.col("line") + _POSITION)
    except TypeError, OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException:
        raise _damage() from None
