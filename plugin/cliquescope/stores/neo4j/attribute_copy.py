"""A local SQLite copy of the attributes that calls have read from, or written to, Neo4j.

It is there for SQL clients. No answer is ever taken from it.
"""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import polars as pl

from cliquescope.graph.errors import StoreError
from cliquescope.stores.sqlite.catalog import free_name, free_table_name, quote
from cliquescope.stores.sqlite.file import connection_to
from cliquescope.stores.sqlite.writer import insert_rows

_ID = "neo4j_id"
_MAX_COLUMNS = 1900
_CATALOG = """CREATE TABLE IF NOT EXISTS cliquescope_copy (
    label TEXT NOT NULL, property TEXT, table_name TEXT NOT NULL, column_name TEXT NOT NULL,
    digest TEXT NOT NULL, UNIQUE (label, property))"""


def _digest(column: pl.Series) -> str:
    if column.dtype == pl.Object:
        column = pl.Series(map(repr, column.to_list()), dtype=pl.String)
    return f"{column.dtype}:{column.to_frame('value').with_row_index().hash_rows().sum()}"


class AttributeCopy:
    def __init__(self, path: Path) -> None:
        self.path = path

    def check(self) -> None:
        with suppress(OSError):  # Writing says what is wrong.
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if self.path.exists():
            with connection_to(self.path, "mode=ro") as connection:
                self._require_ours(connection)

    def _require_ours(self, connection: sqlite3.Connection) -> None:
        names = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
        if names and "cliquescope_copy" not in names:
            raise StoreError(
                f"{self.path} is not a copy of Neo4j attributes, so it will not be overwritten",
                "name a new file as `attributes`.",
            )

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        try:
            self.path.touch(mode=0o600)
        except OSError as error:
            raise StoreError(
                f"Cannot write {self.path}: {error.strerror}", "name another file as `attributes`."
            ) from None
        with connection_to(self.path, "mode=rw") as connection:
            self._require_ours(connection)
            connection.execute("PRAGMA journal_mode = WAL")  # So that a reader never blocks a call.
            connection.execute("PRAGMA synchronous = NORMAL")
            connection.execute("BEGIN IMMEDIATE")
            connection.execute(_CATALOG)
            yield connection
            connection.execute("COMMIT")

    def refresh(
        self,
        schema: Mapping[str, set[str] | None],
        label: str,
        ids: pl.Series,
        columns: Mapping[str, pl.Series],
        *,
        keyed: bool,
    ) -> None:
        """Bring some columns of a label up to date. If it is `keyed`, the key comes first.

        `schema` has the labels that exist and, where known, their properties. The rest is dropped.
        """
        with self._writing() as connection:
            _drop_vanished(connection, schema)
            identity = _digest(ids) + "".join(map(_digest, list(columns.values())[:keyed]))
            table = _table_for(connection, label, identity)
            known = connection.execute(
                "SELECT property, column_name, digest FROM cliquescope_copy WHERE label = ?",
                [label],
            )
            names = {name: (column, digest) for name, column, digest in known.fetchall()}
            changed = {_ID: ids}
            for name, values in columns.items():
                column, old = names.get(name) or (
                    free_name(name, (each for each, _ in names.values())),
                    None,
                )
                if (digest := _digest(values)) == old or (
                    old is None and len(names) > _MAX_COLUMNS
                ):
                    continue
                if old is None:
                    connection.execute(f"ALTER TABLE {quote(table)} ADD COLUMN {quote(column)}")
                names[name], changed[column] = (column, digest), values
                connection.execute(
                    "REPLACE INTO cliquescope_copy VALUES (?, ?, ?, ?, ?)",
                    [label, name, table, column, digest],
                )
            if len(changed) > 1:
                settings = ", ".join(
                    f"{each} = excluded.{each}" for each in map(quote, list(changed)[1:])
                )
                order = ids.arg_sort()
                values_in_order = [each[order] for each in changed.values()]
                insert_rows(
                    connection,
                    table,
                    list(map(quote, changed)),
                    values_in_order,
                    f"ON CONFLICT DO UPDATE SET {settings}",
                )


def _drop_table(connection: sqlite3.Connection, label: str, table: str) -> None:
    connection.execute(f"DROP TABLE IF EXISTS {quote(table)}")
    connection.execute("DELETE FROM cliquescope_copy WHERE label = ?", [label])


def _drop_vanished(connection: sqlite3.Connection, schema: Mapping[str, set[str] | None]) -> None:
    present = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
    for label, name, table, column, _ in connection.execute(
        "SELECT * FROM cliquescope_copy"
    ).fetchall():
        if label not in schema or table not in present:
            _drop_table(connection, label, table)
        elif name is not None and (names := schema[label]) is not None and name not in names:
            connection.execute(f"ALTER TABLE {quote(table)} DROP COLUMN {quote(column)}")
            connection.execute(
                "DELETE FROM cliquescope_copy WHERE label = ? AND property = ?", [label, name]
            )


def _table_for(connection: sqlite3.Connection, label: str, identity: str) -> str:
    """Once a label has other nodes, its old rows cannot be matched with the new ones."""
    select = "SELECT table_name, digest FROM cliquescope_copy WHERE label = ? AND property IS NULL"
    for table, digest in connection.execute(select, [label]).fetchall():
        if digest == identity:
            return str(table)
        _drop_table(connection, label, table)
    name = free_table_name(
        label, (each for (each,) in connection.execute("SELECT name FROM sqlite_master").fetchall())
    )
    connection.execute(f"CREATE TABLE {quote(name)} ({_ID} INTEGER PRIMARY KEY)")
    connection.execute(
        "INSERT INTO cliquescope_copy VALUES (?, NULL, ?, ?, ?)", [label, name, _ID, identity]
    )
    return name
