"""Tables in a Neo4j's local file that copy the attributes which calls have read or written.

They are there for SQL clients. No answer is ever taken from them.
"""

import sqlite3
from collections.abc import Mapping

import polars as pl

from cliquescope.stores.sqlite.catalog import free_name, free_table_name, quote
from cliquescope.stores.sqlite.rows import Cells, insert_rows

_ID = "neo4j_id"
_MAX_COLUMNS = 1900
COPY_CATALOG = """CREATE TABLE IF NOT EXISTS cliquescope_copy (
    label TEXT NOT NULL, property TEXT, table_name TEXT NOT NULL, column_name TEXT NOT NULL,
    digest TEXT NOT NULL, UNIQUE (label, property))"""


def _digest(column: pl.Series) -> str:
    if column.dtype == pl.Object:
        column = pl.Series(map(repr, column.to_list()), dtype=pl.String)
    return f"{column.dtype}:{column.to_frame('value').with_row_index().hash_rows().sum()}"


def refresh(
    connection: sqlite3.Connection,
    label: str,
    ids: pl.Series,
    columns: Mapping[str, pl.Series],
    *,
    keyed: bool,
) -> None:
    """Bring some columns of a label up to date. If it is `keyed`, the key comes first."""
    identity = _digest(ids)
    if keyed and columns:
        keys = next(iter(columns.values()))
        identity += _digest(keys)
    table = _table_for(connection, label, identity)
    known = connection.execute(
        "SELECT property, column_name, digest FROM cliquescope_copy WHERE label = ?", [label]
    )
    names = {name: (column, digest) for name, column, digest in known.fetchall()}
    changed = {}
    for name, values in columns.items():
        if name in names:
            column, old = names[name]
        else:
            column, old = free_name(name, (taken for taken, _ in names.values())), None
        if (digest := _digest(values)) == old or (old is None and len(names) > _MAX_COLUMNS):
            continue
        if old is None:
            connection.execute(f"ALTER TABLE {quote(table)} ADD COLUMN {quote(column)}")
        names[name], changed[column] = (column, digest), values
        connection.execute(
            "REPLACE INTO cliquescope_copy VALUES (?, ?, ?, ?, ?)",
            [label, name, table, column, digest],
        )
    if changed:
        settings = ", ".join(f"{quoted} = excluded.{quoted}" for quoted in map(quote, changed))
        order = ids.arg_sort()
        cells = [Cells(name, values[order]) for name, values in {_ID: ids, **changed}.items()]
        insert_rows(connection, table, cells, f"ON CONFLICT DO UPDATE SET {settings}")


def _drop_table(connection: sqlite3.Connection, label: str, table: str) -> None:
    connection.execute(f"DROP TABLE IF EXISTS {quote(table)}")
    connection.execute("DELETE FROM cliquescope_copy WHERE label = ?", [label])


def drop_vanished(connection: sqlite3.Connection, schema: Mapping[str, set[str] | None]) -> None:
    """Drop the copies of labels and properties that are gone.

    `schema` has the labels that are to stay and, where known, their properties.
    """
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
    """Find a label's table, or make a new one if the label's nodes have changed.

    Once a label has other nodes, its old rows cannot be matched with the new ones.
    """
    select = "SELECT table_name, digest FROM cliquescope_copy WHERE label = ? AND property IS NULL"
    for table, digest in connection.execute(select, [label]).fetchall():
        if digest == identity:
            return str(table)
        _drop_table(connection, label, table)
    rows = connection.execute("SELECT name FROM sqlite_master").fetchall()
    name = free_table_name(label, (taken for (taken,) in rows))
    connection.execute(f"CREATE TABLE {quote(name)} ({_ID} INTEGER PRIMARY KEY)")
    connection.execute(
        "INSERT INTO cliquescope_copy VALUES (?, NULL, ?, ?, ?)", [label, name, _ID, identity]
    )
    return name
