"""Makes and changes tables and columns, and keeps the catalog and the triggers in step."""

import re
import sqlite3
from collections.abc import Mapping
from contextlib import suppress
from functools import partial

import polars as pl

from cliquescope.core.errors import LoadError, StoreError
from cliquescope.core.values.columns import Kind, narrowed
from cliquescope.stores.conform import is_blank
from cliquescope.stores.sqlite.catalog import (
    APPLICATION_ID,
    ENDS,
    NEW_TOKEN,
    Catalog,
    CatalogTable,
    Column,
    create_triggers,
    free_name,
    free_table_name,
    quote,
    schema_digest,
    trigger_names,
)
from cliquescope.stores.sqlite.origins import SqliteOrigins
from cliquescope.stores.sqlite.rows import Cells
from cliquescope.stores.sqlite.values import mixed_kind, sql_type, to_mixed_sql

_AFFINITIES = {"INT": "number", "CHAR": "text", "CLOB": "text", "TEXT": "text", "BLOB": ""}
_AFFINITIES |= dict.fromkeys(["REAL", "FLOA", "DOUB"], "real")


def _affinity(declared_type: str) -> str:
    """Name what SQLite converts a column's values to. Without a type, it converts none."""
    found = (name for part, name in _AFFINITIES.items() if part in declared_type.upper())
    return next(found, "number") if declared_type else ""


class Tables:
    """Changes the schema during one write transaction, which has to end with `finish`."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection
        self.catalog = catalog = Catalog(connection)
        self._unwatched = {
            table.holds for table in catalog.tables.values() if not catalog.is_watched(table)
        }
        self._without_triggers: set[object] = set()
        for table in catalog.tables.values():
            if catalog.epoch or table.holds in self._unwatched:
                self._renew(table)

    def _renew(self, table: CatalogTable) -> None:
        """Give a table a new token, which outdates all that was derived from it."""
        self.connection.execute(
            f"UPDATE cliquescope_tables SET keys_token = {NEW_TOKEN} WHERE name = ?", [table.name]
        )

    def _drop_triggers(self, table: CatalogTable) -> None:
        """Drop a table's triggers for a bulk change, since they fire once per row."""
        self._unwatched.add(table.holds)
        self._without_triggers.add(table.holds)
        for name in trigger_names(table):
            self.connection.execute(f"DROP TRIGGER IF EXISTS {quote(name)}")

    def change_rows(self, table: CatalogTable) -> None:
        """Get ready to add or delete rows, which outdates all that was derived from the table."""
        self._drop_triggers(table)
        self._renew(table)

    def finish(self) -> None:
        """Watch every table again, also those that lost their triggers to another client."""
        catalog = Catalog(self.connection)
        for holds in list(self._unwatched):
            table = catalog.tables[holds]
            self._drop_triggers(table)
            if catalog.has_foreign_triggers:  # Ours were not there to see what those did.
                self._renew(table)
            key = catalog.columns(table).get(table.key or "")
            if key or table.key is None:
                for statement in create_triggers(table, key.name if key else None):
                    self.connection.execute(statement)
        self._unwatched.clear()
        self._without_triggers.clear()
        self.connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        self.connection.execute(
            "UPDATE cliquescope_state SET schema_version = ?", [schema_digest(self.connection)]
        )

    # Tables

    def _forget(self, table: CatalogTable) -> None:
        execute = self.connection.execute
        execute(
            "DELETE FROM cliquescope_tables WHERE name = ? OR "
            "(label IS ? AND type IS ? AND source IS ? AND target IS ?)",
            [table.name, table.label, table.type, table.source, table.target],
        )
        execute("DELETE FROM cliquescope_columns WHERE table_name = ?", [table.name])
        execute("DELETE FROM cliquescope_written WHERE table_name = ?", [table.name])
        SqliteOrigins(self.connection).forget([table.holds])

    def drop_table(self, table: CatalogTable) -> None:
        self.connection.execute(f"DROP TABLE {quote(table.name)}")
        self._forget(table)
        self._unwatched.discard(table.holds)

    def _create(
        self, wanted: CatalogTable, first: Mapping[str, str], values: Mapping[str, pl.Series]
    ) -> CatalogTable:
        """Make a table with all its columns, since SQLite rereads the schema for a later one."""
        definitions, taken, columns = dict(first), {name.lower() for name in first}, {}
        for name, own in values.items():
            if own.dtype != pl.Object and not is_blank(own):
                physical = free_name(name, taken) if name.lower() in taken else name
                columns[name] = Column(physical, Kind.of(own))
                definitions[physical] = sql_type(Kind.of(own))
                taken.add(physical.lower())
        definition = ", ".join(f"{quote(name)} {type}" for name, type in definitions.items())
        name = free_table_name(wanted.name, self.catalog.names)
        table = wanted._replace(name=name)
        self._forget(table)  # A table that another client dropped leaves its description behind.
        self.connection.execute(f"CREATE TABLE {quote(name)} ({definition})")
        self.connection.execute(
            f"INSERT INTO cliquescope_tables VALUES (?, ?, ?, ?, ?, ?, {NEW_TOKEN}, {NEW_TOKEN})",
            [table.name, table.label, table.key, table.type, table.source, table.target],
        )
        self.catalog.names.add(name)
        self.catalog.tables[table.holds] = table
        self._unwatched.add(table.holds)
        self.catalog.forget_columns()
        for property, column in columns.items():
            self._declare(table, property, column)
        return table

    def node_table(self, label: str, key: str, columns: Mapping[str, pl.Series]) -> CatalogTable:
        """Find a label's table, or make it with the columns that these values need."""
        if (table := self.catalog.tables.get(label)) is None:
            key_kind = Kind.of(columns[key])
            first = {key: f"{sql_type(key_kind)} NOT NULL PRIMARY KEY"}
            others = {name: values for name, values in columns.items() if name != key}
            table = self._create(CatalogTable(label, label, key), first, others)
            self._declare(table, key, Column(key, key_kind))
        return table

    def edge_table(
        self, name: tuple[str, str, str], keys: list[pl.Series], columns: Mapping[str, pl.Series]
    ) -> CatalogTable:
        """Find a relationship table, or make it. `keys` are those of its two ends' labels."""
        if (table := self.catalog.tables.get(name)) is None:
            type, source, target = name
            ends = {
                end: f"{sql_type(Kind.of(end_keys))} NOT NULL"
                for end, end_keys in zip(ENDS, keys, strict=True)
            }
            table = self._create(
                CatalogTable(f"{source}_{type}_{target}", None, None, *name), ends, columns
            )
        return table

    # Columns

    def _declare(self, table: CatalogTable, name: str, column: Column) -> Column:
        """Describe the column of a property, under a new token."""
        if column.kind is None:  # Another client added it, and only its values say what it holds.
            self._renew(table)
            return column
        self.connection.execute(
            f"INSERT OR REPLACE INTO cliquescope_columns VALUES (?, ?, ?, ?, ?, {NEW_TOKEN}, ?)",
            [table.name, column.name, name, column.kind.value, column.role, column.is_mixed],
        )
        self.catalog.columns(table)[name] = column
        return column

    def _alter(self, table: CatalogTable, change: str) -> None:
        self.connection.execute(f"ALTER TABLE {quote(table.name)} {change}")

    def _column(self, table: CatalogTable, name: str) -> Column | None:
        """Find a property's column, and drop the table's triggers so that it can be changed."""
        if table.holds not in self._without_triggers:
            self._drop_triggers(table)
        return self.catalog.columns(table).get(name)

    def _affinity_of(self, table: CatalogTable, column: Column) -> str:
        select = "SELECT type FROM pragma_table_info(?) WHERE name = ? COLLATE NOCASE"
        return _affinity(self.connection.execute(select, [table.name, column.name]).fetchone()[0])

    def _add(self, table: CatalogTable, wanted: str, declared_type: str) -> str:
        name = free_name(wanted or "_labels", self.catalog.physical_columns(table))
        self._alter(table, f"ADD COLUMN {quote(name)} {declared_type}")
        return name

    def _has_constraints(self, table: CatalogTable, column: Column) -> bool:
        """Whether the user defined a column with more than a name and a type."""
        select = "SELECT sql FROM sqlite_master WHERE name = ? COLLATE NOCASE"
        (definition,) = self.connection.execute(select, [table.name]).fetchone()
        spellings = {column.name, column.name.replace("`", "``"), column.name.replace('"', '""')}
        name = "|".join(map(re.escape, spellings))
        plain = rf'[(,]\s*[`"\[]?({name})[`"\]]?(\s+(?!UNIQUE)\w+(\([\d, ]*\))?)?\s*[,)]'
        return not re.search(plain, definition, re.IGNORECASE)

    def _recreate(
        self, table: CatalogTable, column: Column, declared_type: str, keep: bool
    ) -> None:
        """Put a new column in the place of one, since SQLite cannot change a column's type."""
        if self._has_constraints(table, column):
            raise StoreError(
                f"`{column.name}` of {table.name} needs another SQL type for these values, "
                "which would lose its default or its constraints",
                "use another property.",
            )
        new, old = quote(self._add(table, column.name, declared_type)), quote(column.name)
        if keep:
            self.connection.execute(f"UPDATE {quote(table.name)} SET {new} = {old}")
        try:
            self._alter(table, f"DROP COLUMN {old}")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_ERROR:
                raise
            raise StoreError(
                f"`{column.name}` of {table.name} needs another SQL type for these values: {error}",
                "use another property, or drop the index, view or trigger that needs this column.",
            ) from None
        self._alter(table, f"RENAME COLUMN {new} TO {old}")

    def retype(self, table: CatalogTable, name: str, kind: Kind) -> None:
        """Give a property a column of one kind. Any values that it has are about to go."""
        column = self._column(table, name)
        if column is None:
            column = Column(self._add(table, name, sql_type(kind)), kind)
        elif self._affinity_of(table, column) not in ("", _affinity(sql_type(kind))):
            self._recreate(table, column, sql_type(kind), keep=False)
        self._declare(table, name, column._replace(kind=kind, is_mixed=False))

    def mix(self, table: CatalogTable, name: str, kind: Kind = Kind.TEXT) -> None:
        """Let a column hold any kinds side by side. `kind` applies if it has none yet."""
        column = self._column(table, name) or Column(self._add(table, name, ""), kind)
        if self._affinity_of(table, column):
            self._recreate(table, column, "", keep=True)
            if column.kind is Kind.FLOAT:  # A column of integers that a load widened.
                self._cast_to_floats(table, column)
        self._declare(table, name, column._replace(kind=column.kind or kind, is_mixed=True))

    def widen(self, table: CatalogTable, name: str) -> None:
        """Make a property's integers floats."""
        column = self._column(table, name)
        assert column
        if column.is_mixed:
            self._cast_to_floats(table, column)
        self._declare(table, name, column if column.is_mixed else column._replace(kind=Kind.FLOAT))

    def _cast_to_floats(self, table: CatalogTable, column: Column) -> None:
        name = quote(column.name)
        self.connection.execute(
            f"UPDATE {quote(table.name)} SET {name} = CAST({name} AS REAL) "
            f"WHERE typeof({name}) = 'integer'"
        )

    def drop_column(self, table: CatalogTable, name: str) -> None:
        """Drop an empty column, unless the user gave it constraints, an index or a view."""
        column = self._column(table, name)
        assert column
        if self._has_constraints(table, column):
            return
        with suppress(sqlite3.OperationalError):
            self._alter(table, f"DROP COLUMN {quote(column.name)}")
            self.connection.execute(
                "DELETE FROM cliquescope_columns WHERE table_name = ? AND property = ?",
                [table.name, name],
            )
            self.catalog.forget_columns()

    def key_cells(self, table: CatalogTable, keys: pl.Series) -> Cells:
        return Cells(self.catalog.columns(table)[str(table.key)].name, keys)

    def cells(self, table: CatalogTable, name: str, values: pl.Series) -> Cells:
        """Pair values with their column's spelling, and outdate what was derived from it."""
        column = self._column(table, name)
        assert column
        self._declare(table, name, column)
        if column.is_mixed and column.kind:
            return Cells(column.name, values, partial(to_mixed_sql, column_kind=column.kind))
        return Cells(column.name, values)

    def loaded_cells(self, table: CatalogTable, columns: Mapping[str, pl.Series]) -> list[Cells]:
        """Give the `cells` of a load's columns, each of which first gets a column to hold it."""
        found = []
        for name, values in columns.items():
            if name == table.key:
                found.append(self.key_cells(table, values))
                continue
            values = narrowed(values)
            self._make_room(table, name, values)
            found.append(self.cells(table, name, values))
        return found

    def _make_room(self, table: CatalogTable, name: str, values: pl.Series) -> None:
        """Add, retype or mix a property's column so that it can hold these values, or refuse."""
        column, kind = self._column(table, name), Kind.of(values)
        if column and (column.is_mixed or is_blank(values)):
            return
        several = mixed_kind(values) if values.dtype == pl.Object else None
        if several:
            self.mix(table, name, several)
        elif column and column.kind is kind:
            return
        elif column is None or self._is_empty(table, column):
            self.retype(table, name, kind)
        elif (table.name, name) in self.catalog.written:  # The plan went by the user's values.
            self.mix(table, name)
        elif (column.kind, kind) == (Kind.FLOAT, Kind.INTEGER):
            return
        elif (column.kind, kind) == (Kind.NUMBERS, Kind.SET) and not values.list.len().sum():
            return  # Empty lists are spelt the same for both.
        elif column.kind is None and self._affinity_of(table, column) == _affinity(sql_type(kind)):
            self._declare(table, name, column._replace(kind=kind))
        elif table.label is None or Kind.OTHER in (column.kind, kind) or _may_mix(column, kind):
            self.mix(table, name)
        else:
            raise LoadError(f"`{name}` in {table.name} holds {column.kind} values, not {kind}")

    def _is_empty(self, table: CatalogTable, column: Column) -> bool:
        filled = f"SELECT 1 FROM {quote(table.name)} WHERE {quote(column.name)} IS NOT NULL"
        return self.connection.execute(filled).fetchone() is None


def _may_mix(column: Column, kind: Kind) -> bool:
    is_zoned = {column.kind, kind} == {Kind.INSTANT, Kind.ZONED_DATETIME}
    return column.kind is None or is_zoned or (column.kind, kind) == (Kind.INTEGER, Kind.FLOAT)
