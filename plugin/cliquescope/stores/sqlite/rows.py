"""Sends whole columns to SQLite, many rows per statement."""

import sqlite3
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import polars as pl

from cliquescope.stores.sqlite.catalog import quote
from cliquescope.stores.sqlite.values import to_sql

_CELLS_PER_CHUNK = 100_000
_VARIABLES_PER_STATEMENT = 999


class Cells(NamedTuple):
    """Values for one column of a table."""

    name: str
    values: pl.Series
    spell: Callable[[pl.Series], list[Any]] = to_sql


def insert_rows(
    connection: sqlite3.Connection, table: str, columns: Sequence[Cells], ending: str = ""
) -> None:
    names = ", ".join(quote(column.name) for column in columns)
    _for_rows(connection, f"INSERT INTO {quote(table)} ({names}) VALUES", columns, ending)


def update_rows(
    connection: sqlite3.Connection, table: str, key: Cells, columns: Sequence[Cells]
) -> None:
    """Set some columns in the rows that `key` finds."""
    settings = ", ".join(
        f"{quote(column.name)} = new.column{number}" for number, column in enumerate(columns, 2)
    )
    _for_rows(
        connection,
        f"UPDATE {quote(table)} AS old SET {settings} FROM (VALUES",
        [key, *columns],
        f") AS new WHERE old.{quote(key.name)} = new.column1",
    )


def delete_rows(connection: sqlite3.Connection, table: str, chosen: Cells) -> None:
    """Delete the rows that have one of the values. Without an index, that takes one pass."""
    if chosen.values.is_empty():
        return
    connection.execute("CREATE TEMP TABLE cliquescope_chosen (value)")
    insert_rows(connection, "cliquescope_chosen", [chosen._replace(name="value")])
    connection.execute(
        f"DELETE FROM {quote(table)} WHERE {quote(chosen.name)} IN "
        "(SELECT +value FROM cliquescope_chosen)"
    )
    connection.execute("DROP TABLE cliquescope_chosen")


def _for_rows(
    connection: sqlite3.Connection, before: str, columns: Sequence[Cells], after: str
) -> None:
    """Run a statement for all rows, with their values between `before` and `after`.

    Many rows per statement take half the time of one each.
    """
    marks = f"({', '.join('?' * len(columns))})"
    many = max(1, _VARIABLES_PER_STATEMENT // len(columns))
    chunk = _CELLS_PER_CHUNK // len(columns)
    for first in range(0, len(columns[0].values), chunk):
        lists = [column.spell(column.values.slice(first, chunk)) for column in columns]
        cells = [None] * (len(lists[0]) * len(lists))
        for place, values in enumerate(lists):
            cells[place :: len(lists)] = values
        whole = len(cells) - len(cells) % (many * len(columns))
        for count, start, stop in ((many, 0, whole), (1, whole, len(cells))):
            width = count * len(columns)
            connection.executemany(
                f"{before} {', '.join([marks] * count)} {after}",
                (cells[at : at + width] for at in range(start, stop, width)),
            )
