"""The SQLite file on this machine that belongs to a Neo4j: its origins and its attribute copy."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from cliquescope.core.errors import StoreError, file_errors
from cliquescope.core.loads.origins import Entries, NoOrigins, OriginLog, Source, TableName
from cliquescope.core.loads.skipped import SkippedRows
from cliquescope.stores.lineage import LogStep
from cliquescope.stores.neo4j.attribute_copy import COPY_CATALOG
from cliquescope.stores.sqlite.file import connection_to, erasing_transaction, file_exists
from cliquescope.stores.sqlite.origins import ORIGIN_TABLES, SqliteOrigins, encode

_IDENTITY_TABLE = "CREATE TABLE IF NOT EXISTS cliquescope_identity (identity TEXT NOT NULL)"


class LocalFile:
    def __init__(self, path: Path) -> None:
        self.path = path

    def exists(self) -> bool:
        return file_exists(self.path)

    def check(self) -> None:
        """Refuse an existing file that holds something else."""
        if self.exists():
            with connection_to(self.path, "mode=ro") as connection:
                self._require_ours(connection)

    def _require_ours(self, connection: sqlite3.Connection) -> None:
        names = _table_names(connection)
        if names and "cliquescope_copy" not in names:
            raise StoreError(
                f"{self.path} is not a copy of Neo4j attributes, so it will not be overwritten",
                "name a new file as `attributes`.",
            )

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """Open one write transaction, and make the file and its tables if they are missing."""
        with file_errors(f"write {self.path}, the local file that `attributes` names"):
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not self.path.exists():  # Closing any handle of a file drops SQLite's locks on it.
                self.path.touch(mode=0o600)
        with connection_to(self.path, "mode=rw") as connection:
            self._require_ours(connection)
            connection.execute("PRAGMA journal_mode = WAL")  # So that a reader never blocks a call.
            connection.execute("PRAGMA synchronous = NORMAL")
            with erasing_transaction(connection):
                for statement in (COPY_CATALOG, _IDENTITY_TABLE, *ORIGIN_TABLES):
                    connection.execute(statement)
                yield connection

    def record(
        self, identity: str, steps: Sequence[LogStep], skipped: Sequence[SkippedRows]
    ) -> None:
        """Log a load. What the file knew of a database that has been emptied since goes."""
        with self.writing() as connection:
            if not _belongs_to(connection, identity):
                for table in ("identity", "origins", "loads"):
                    connection.execute(f"DELETE FROM cliquescope_{table}")
                connection.execute("DROP TABLE IF EXISTS cliquescope_skipped")
                connection.execute("INSERT INTO cliquescope_identity VALUES (?)", [identity])
            SqliteOrigins(connection).record(map(encode, steps))
            SqliteOrigins(connection).record_skipped(skipped)

    def forget(self, tables: Iterable[TableName]) -> None:
        if self.exists():
            with self.writing() as connection:
                SqliteOrigins(connection).forget(tables)


def _table_names(connection: sqlite3.Connection) -> set[str]:
    return {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}


def _belongs_to(connection: sqlite3.Connection, identity: str | None) -> bool:
    if "cliquescope_identity" not in _table_names(connection):
        return False
    return connection.execute("SELECT * FROM cliquescope_identity").fetchall() == [(identity,)]


class LocalOrigins:
    """The log in a local file, if that belongs to this filling of the database."""

    def __init__(self, file: LocalFile, identity: str | None) -> None:
        self._file, self._identity = file, identity

    @contextmanager
    def _log(self) -> Iterator[OriginLog]:
        if not self._file.exists():
            yield NoOrigins()
            return
        with connection_to(self._file.path, "mode=rw") as connection:
            is_current = _belongs_to(connection, self._identity)
            yield SqliteOrigins(connection) if is_current else NoOrigins()

    def sources(self, table: TableName) -> list[Source]:
        with self._log() as log:
            return log.sources(table)

    def entries(self, table: TableName, identities: pl.Series | None = None) -> Entries:
        with self._log() as log:
            return log.entries(table, identities)

    def load_times(self) -> dict[int, str]:
        with self._log() as log:
            return log.load_times()

    def skipped(self) -> dict[TableName, pl.DataFrame]:
        with self._log() as log:
            return log.skipped()
