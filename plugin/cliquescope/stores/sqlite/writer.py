"""Changes tables inside one write transaction, and keeps the catalog and triggers in step."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from cliquescope.graph.columns import Kind, take
from cliquescope.graph.errors import LoadError
from cliquescope.graph.snapshot import Snapshot
from cliquescope.stores.changes import Changes
from cliquescope.stores.dropping import Drop
from cliquescope.stores.merge_nodes import NodeChanges
from cliquescope.stores.sqlite.catalog import (
    APPLICATION_ID,
    CATALOG_TABLES,
    ENDS,
    FORMAT_VERSION,
    LABELS,
    NEW_TOKEN,
    Catalog,
    Table,
    create_triggers,
    free_name,
    free_table_name,
    quote,
    trigger_names,
)
from cliquescope.stores.sqlite.values import sql_type, to_sql
from cliquescope.stores.write_back import PropertyChanges

_CELLS_PER_CHUNK = 500_000
_VARIABLES_PER_STATEMENT = 999


def create_catalog(connection: sqlite3.Connection) -> None:
    for statement in CATALOG_TABLES:
        connection.execute(statement)
    connection.execute("INSERT INTO cliquescope_state VALUES (?, NULL)", [FORMAT_VERSION])


class Writer:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection
        self.catalog = catalog = Catalog(connection)
        self._unwatched = {
            each.holds for each in catalog.tables.values() if not catalog.is_watched(each)
        }
        for table in catalog.tables.values():
            if catalog.epoch or table.holds in self._unwatched:
                self._renew(table)

    def _renew(self, table: Table) -> None:
        self.connection.execute(
            f"UPDATE cliquescope_tables SET keys_token = {NEW_TOKEN} WHERE name = ?", [table.name]
        )

    def _drop_triggers(self, table: Table) -> None:
        """They would fire once per row."""
        self._unwatched.add(table.holds)
        for name in trigger_names(table):
            self.connection.execute(f"DROP TRIGGER IF EXISTS {quote(name)}")

    def finish(self) -> None:
        """Watch every table again, also those that lost their triggers to another client."""
        catalog = Catalog(self.connection)
        for holds in list(self._unwatched):
            table = catalog.tables[holds]
            self._drop_triggers(table)
            key = catalog.columns(table).get(table.key or "")
            if key or table.key is None:
                for statement in create_triggers(table, key.name if key else None):
                    self.connection.execute(statement)
        self.connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        self.connection.execute(
            "UPDATE cliquescope_state SET schema_version = (SELECT * FROM pragma_schema_version)"
        )

    def apply(self, changes: Changes) -> None:
        for label, nodes in changes.nodes.items():
            table = self.node_table(label, nodes.key, Kind.of(nodes.stored_keys))
            self.insert(table, nodes.added)
            self.update(table, nodes.updated)
            self._add_labels(table, nodes)
            self.connection.executemany(
                "UPDATE cliquescope_columns SET role = ? WHERE table_name = ? AND property = ?",
                [(role, table.name, name) for name, role in nodes.roles.items()],
            )
            self.catalog.forget_columns()
        for edges in changes.edges:
            ends = [changes.nodes[label].keys for label in edges.name[1:]]
            table = self._edge_table(edges.name, ends, replace=edges.clear)
            keys = ends[0].gather(edges.added.source), ends[1].gather(edges.added.target)
            self.insert(table, edges.added.properties, keys)

    def _add_labels(self, table: Table, nodes: NodeChanges) -> None:
        for label, keys in nodes.memberships.items():
            key, labels = self._prepare(
                table, {nodes.key: keys, LABELS: pl.Series(dtype=Kind.SET.dtype)}
            )
            self.connection.executemany(
                f"UPDATE {quote(table.name)} SET {labels} = "
                f"json_insert(coalesce({labels}, '[]'), '$[#]', ?) WHERE {key} = ?",
                ((label, each) for each in keys.to_list()),
            )

    def drop(self, drop: Drop) -> None:
        for holds, table in list(self.catalog.tables.items()):
            if holds == drop.label or holds in [each.name for each in drop.edge_tables]:
                self.connection.execute(f"DROP TABLE {quote(table.name)}")
                self._forget(table)
                self._unwatched.discard(holds)
            elif drop.label and LABELS in self.catalog.columns(table):
                (labels,) = self._prepare(table, {LABELS: pl.Series(dtype=Kind.SET.dtype)})
                rest = f"SELECT json_group_array(value) FROM json_each({labels}) WHERE value <> ?"
                self.connection.execute(
                    f"UPDATE {quote(table.name)} SET {labels} = nullif(({rest}), '[]') "
                    f"WHERE json_valid({labels})",
                    [drop.label],
                )

    def write_property(self, changes: PropertyChanges, snapshot: Snapshot) -> None:
        for schema, rows, values, emptied in changes.tables:
            table = self.catalog.tables[schema.label]
            if emptied:
                self._drop_triggers(table)
                self._alter(
                    table, f"DROP COLUMN {quote(self.catalog.columns(table)[changes.name].name)}"
                )
                self.connection.execute(
                    "DELETE FROM cliquescope_columns WHERE table_name = ? AND property = ?",
                    [table.name, changes.name],
                )
            else:
                keys = take(snapshot.keys(schema), rows)
                self.update(table, {str(schema.key): keys, changes.name: values}, written=True)

    # Tables and columns

    def _forget(self, table: Table) -> None:
        self.connection.execute(
            "DELETE FROM cliquescope_tables WHERE name = ? OR "
            "(label IS ? AND type IS ? AND source IS ? AND target IS ?)",
            [table.name, table.label, table.type, table.source, table.target],
        )
        self.connection.execute(
            "DELETE FROM cliquescope_columns WHERE table_name = ?", [table.name]
        )

    def _create(self, wanted: Table, definition: str) -> Table:
        name = free_table_name(wanted.name, self.catalog.names)
        table = wanted._replace(name=name)
        self._forget(table)  # A table that another client dropped leaves its description behind.
        self.connection.execute(f"CREATE TABLE {quote(name)} ({definition})")
        self.connection.execute(
            f"INSERT INTO cliquescope_tables VALUES (?, ?, ?, ?, ?, ?, {NEW_TOKEN}, {NEW_TOKEN})",
            table[:6],
        )
        self.catalog.names.add(name)
        self.catalog.tables[table.holds] = table
        self._unwatched.add(table.holds)
        return table

    def node_table(self, label: str, key: str, kind: Kind) -> Table:
        if (table := self.catalog.tables.get(label)) is None:
            definition = f"{quote(key)} {sql_type(kind)} NOT NULL PRIMARY KEY"
            table = self._create(Table(label, label, key), definition)
            self._declare(table, key, key, kind, "attribute")
        return table

    def _edge_table(
        self, name: tuple[str, str, str], keys: list[pl.Series], replace: bool
    ) -> Table:
        if (table := self.catalog.tables.get(name)) is None:
            ends = (
                f"{end} {sql_type(Kind.of(each))} NOT NULL"
                for end, each in zip(ENDS, keys, strict=True)
            )
            return self._create(
                Table(f"{name[1]}_{name[0]}_{name[2]}", None, None, *name), ", ".join(ends)
            )
        if replace:
            self._drop_triggers(table)
            self._renew(table)
            self.connection.execute(f"DELETE FROM {quote(table.name)}")
        return table

    def _declare(self, table: Table, name: str, logical: str, kind: Kind, role: str) -> None:
        self.connection.execute(
            f"INSERT OR REPLACE INTO cliquescope_columns VALUES (?, ?, ?, ?, ?, {NEW_TOKEN})",
            [table.name, name, logical, kind.value, role],
        )
        self.catalog.forget_columns()

    def _prepare(
        self, table: Table, columns: Mapping[str, pl.Series], written: bool = False
    ) -> list[str]:
        """Make sure that each property has a column for its kind. Returns their quoted names."""
        self._drop_triggers(table)
        existing = self.catalog.columns(table)
        names = []
        for logical, values in columns.items():
            kind, column = Kind.of(values), existing.get(logical)
            if logical == table.key and column:
                names.append(quote(column.name))
                continue
            fits = kind is Kind.OTHER or (
                column and (column.kind, kind) == (Kind.FLOAT, Kind.INTEGER)
            )
            if column and fits and not written:
                kind = column.kind or kind
            elif column and not _can_hold(column.kind, kind, written):
                filled = f"SELECT 1 FROM {quote(table.name)} WHERE {quote(column.name)} IS NOT NULL"
                if not written and self.connection.execute(filled).fetchone():
                    raise LoadError(
                        f"`{logical}` in {table.name} holds {column.kind} values, not {kind}"
                    )
                self._alter(table, f"DROP COLUMN {quote(column.name)}")
                column = None
            name = (
                column.name
                if column
                else free_name(logical or "_labels", self.catalog.physical_columns(table))
            )
            if column is None:
                self._alter(table, f"ADD COLUMN {quote(name)} {sql_type(kind)}")
            role = "unscored" if column and column.role == "unscored" else "attribute"
            self._declare(table, name, logical, kind, "written" if written else role)
            names.append(quote(name))
        return names

    def _alter(self, table: Table, change: str) -> None:
        self.connection.execute(f"ALTER TABLE {quote(table.name)} {change}")

    # Rows

    def insert(
        self, table: Table, columns: Mapping[str, pl.Series], ends: Sequence[pl.Series] = ()
    ) -> None:
        values = [*ends, *columns.values()]
        if not len(values[0]):
            return
        names = [*ENDS[: len(ends)], *self._prepare(table, columns)]
        self._renew(table)
        insert_rows(self.connection, table.name, names, values)

    def update(self, table: Table, columns: Mapping[str, pl.Series], written: bool = False) -> None:
        """Set properties by key, which is the first column."""
        values = list(columns.values())
        if len(values) < 2 or not (len(values[0]) or written):
            return
        key, *names = self._prepare(table, columns, written)
        settings = ", ".join(f"{name} = new.column{at}" for at, name in enumerate(names, 2))
        _for_rows(
            self.connection,
            f"UPDATE {quote(table.name)} AS old SET {settings} FROM (VALUES",
            values,
            f") AS new WHERE old.{key} = new.column1",
        )


def insert_rows(
    connection: sqlite3.Connection,
    table: str,
    names: Sequence[str],
    columns: Sequence[pl.Series],
    ending: str = "",
) -> None:
    """`names` are quoted."""
    _for_rows(
        connection, f"INSERT INTO {quote(table)} ({', '.join(names)}) VALUES", columns, ending
    )


def _for_rows(
    connection: sqlite3.Connection, before: str, columns: Sequence[pl.Series], after: str
) -> None:
    """Many rows per statement take half the time of one each."""
    marks = f"({', '.join('?' * len(columns))})"
    many = max(1, _VARIABLES_PER_STATEMENT // len(columns))
    for lists in _chunks(columns):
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


def _can_hold(declared: Kind | None, kind: Kind, written: bool) -> bool:
    """Otherwise SQLite would convert the values. A kind changes only when all values do."""
    if written:
        return declared in (None, kind)
    widened = (declared, kind) == (Kind.INTEGER, Kind.FLOAT)
    return declared is None or widened or sql_type(declared) == sql_type(kind)


def _chunks(columns: Sequence[pl.Series]) -> Iterator[list[list[Any]]]:
    size = _CELLS_PER_CHUNK // len(columns)
    for start in range(0, len(columns[0]), size):
        yield [to_sql(column.slice(start, size)) for column in columns]
