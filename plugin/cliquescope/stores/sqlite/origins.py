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
from cliquescope.core.loads.skipped import SKIPPED, SkippedRows
from cliquescope.stores.lineage import LogStep

ORIGIN_TABLES = (
    "CREATE TABLE IF NOT EXISTS cliquescope_loads (number INTEGER PRIMARY KEY, at TEXT NOT NULL)",
    """CREATE TABLE IF NOT EXISTS cliquescope_origins (
        number INTEGER PRIMARY KEY, holds TEXT NOT NULL, sources TEXT NOT NULL,
        entries BLOB NOT NULL)""",
)
_SKIPPED_TABLE = """CREATE TABLE IF NOT EXISTS cliquescope_skipped (
    holds TEXT, file TEXT, rows BLOB NOT NULL, PRIMARY KEY (holds, file))"""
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

    def entries(self, table: TableName, identities: pl.Series | None = None) -> Entries:
        frames, places = [], []
        for text, content in self._select("sources, entries", table):
            rows = _entries(content)
            if identities is not None:
                rows = rows.filter(pl.col("identity").is_in(identities.implode()))
            frames.append(rows)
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
                self._forget_entries(table)
            for sources, content in parts:
                described = [source._asdict() | {"load": source.load or load} for source in sources]
                self._connection.execute(
                    "INSERT INTO cliquescope_origins (holds, sources, entries) VALUES (?, ?, ?)",
                    [json.dumps(table), json.dumps(described), content],
                )

    def _forget_entries(self, table: TableName) -> None:
        self._connection.execute(
            "DELETE FROM cliquescope_origins WHERE holds = ?", [json.dumps(table)]
        )

    def forget(self, tables: Iterable[TableName]) -> None:
        for table in tables:
            self._forget_entries(table)
            self.record_skipped([SkippedRows(table, SKIPPED.to_frame(), None)])

    def _has_skipped(self) -> bool:
        """Say whether the table of skipped rows exists. The first load to skip one makes it."""
        found = "SELECT 1 FROM sqlite_master WHERE name = 'cliquescope_skipped'"
        return self._connection.execute(found).fetchone() is not None

    def skipped(self) -> dict[TableName, pl.DataFrame]:
        if not self._has_skipped():
            return {}
        parts: dict[TableName, list[pl.DataFrame]] = {}
        select = "SELECT holds, rows FROM cliquescope_skipped ORDER BY holds, file"
        for holds, content in self._connection.execute(select).fetchall():
            name = json.loads(holds)
            parts.setdefault(name if isinstance(name, str) else tuple(name), []).append(
                _read(content, "cliquescope_skipped")
            )
        return {name: pl.concat(frames) for name, frames in parts.items()}

    def record_skipped(self, steps: Sequence[SkippedRows]) -> None:
        execute = self._connection.execute
        if not self._has_skipped() and all(step.rows.is_empty() for step in steps):
            return
        execute(_SKIPPED_TABLE)
        for table, rows, files in steps:
            holds = json.dumps(table)
            execute(
                "DELETE FROM cliquescope_skipped WHERE holds = ? "
                "AND (? OR file IN (SELECT value FROM json_each(?)))",
                [holds, files is None, json.dumps(list(files or ()))],
            )
            for file in rows["file"].unique():
                of_file = rows.filter(file=file)
                content = of_file.write_ipc(None, compression="zstd").getbuffer()
                execute("REPLACE INTO cliquescope_skipped VALUES (?, ?, ?)", [holds, file, content])


def _damage(table: str = "cliquescope_origins") -> StoreError:
    return StoreError(
        f"The table {table} is damaged",
        "restore a backup, or delete its rows, which forgets only where records came from.",
    )


def _sources(text: str) -> list[Source]:
    try:
        listed = [Source(**fields) for fields in json.loads(text)]
        return [
            source._replace(
                key_columns=tuple(source.key_columns),
                renamed=tuple((name, column) for name, column in source.renamed),
            )
            for source in listed
        ]
    except TypeError, ValueError:
        raise _damage() from None


def _read(content: object, table: str) -> pl.DataFrame:
    try:
        return pl.read_ipc(io.BytesIO(content))  # type: ignore[arg-type]
    except TypeError, OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException:
        raise _damage(table) from None


def _entries(content: object) -> pl.DataFrame:
    return _read(content, "cliquescope_origins").with_columns(pl.col("line") + _POSITION)
