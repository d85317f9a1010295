"""Reads a snapshot's data from the tables of one SQLite transaction."""

import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from functools import cached_property, partial
from typing import Any, Self

import polars as pl

from cliquescope.graph.columns import Kind, locate, stack
from cliquescope.graph.errors import StoreError
from cliquescope.graph.limits import check_time
from cliquescope.graph.schema import Edges, EdgeSchema, NodeSchema, Property
from cliquescope.graph.tables import Role
from cliquescope.stores.sqlite.catalog import ENDS, LABELS, Catalog, Column, Table, quote
from cliquescope.stores.sqlite.values import from_sql

_CELLS_PER_FETCH = 500_000

Decoder = Callable[[Sequence[Any]], pl.Series]


class SqliteReader:
    """A node's handle is its key."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.catalog = catalog = Catalog(connection)
        self.node_tables: list[NodeSchema] = []
        self.edge_tables: list[EdgeSchema] = []
        for holds, table in catalog.tables.items():
            if isinstance(holds, str):
                self.node_tables.append(self._node_schema(holds, table))
            elif holds[1] in catalog.tables and holds[2] in catalog.tables:
                self.edge_tables.append(EdgeSchema(*holds, catalog.stamp(table)))

    def _node_schema(self, label: str, table: Table) -> NodeSchema:
        stamp, declared = (
            self.catalog.stamp(table),
            self.catalog.declared_columns.get(table.name, {}),
        )
        if LABELS not in dict(declared.values()) or not (
            column := self.catalog.columns(table).get(LABELS)
        ):
            return NodeSchema(label, table.key, stamp)
        rows = self.catalog.connection.execute(
            f"SELECT DISTINCT {quote(column.name)} FROM {quote(table.name)}"
        )
        lists = from_sql([each for (each,) in rows], Kind.SET).to_list()
        further = {each for labels in lists if isinstance(labels, list) for each in labels} - {
            label,
            "",
        }
        return NodeSchema(
            label, table.key, stamp + table.values_token + column.token, tuple(sorted(further))
        )

    def _table(self, schema: NodeSchema | EdgeSchema) -> Table:
        return self.catalog.tables[schema.label if isinstance(schema, NodeSchema) else schema.name]

    def through(self, connection: sqlite3.Connection) -> Self:
        """The same reader for a later transaction that sees the same state."""
        reader = copy(self)
        reader.catalog = copy(self.catalog)
        reader.catalog.connection = connection
        return reader

    @cached_property
    def stamps(self) -> set[str]:
        stamps = {each.stamp for each in self.edge_tables}
        for schema in self.node_tables:
            table = self._table(schema)
            columns = self.catalog.declared_columns.get(table.name, {}).values()
            stamps |= {schema.stamp, table.values_token}
            stamps |= {table.values_token + column.token for _, column in columns}
        return stamps

    def unfinished(self) -> list[str]:
        """Every change is one transaction."""
        return []

    def written(self, table: NodeSchema) -> set[str]:
        return self._with_role(table, "written")

    def unscored(self, table: NodeSchema) -> set[str]:
        return self._with_role(table, "unscored")

    def _with_role(self, table: NodeSchema, role: Role) -> set[str]:
        return {
            name
            for name, each in self.catalog.columns(self._table(table)).items()
            if each.role == role
        }

    def owners(self, name: str) -> dict[str, bool]:
        return {table.label: True for table in self.node_tables if name in self.written(table)}

    def properties(self, table: NodeSchema | EdgeSchema) -> Mapping[str, Property]:
        stored = self._table(table)
        return {
            name: Property(column.kind, stored.values_token + column.token)
            for name, column in self.catalog.columns(stored).items()
            if name != LABELS
        }

    def _select(self, table: Table, columns: Sequence[tuple[str, Decoder]]) -> list[pl.Series]:
        names = ", ".join(quote(name) for name, _ in columns)
        cursor = self.catalog.connection.execute(f"SELECT {names} FROM {quote(table.name)}")
        chunks = []
        while rows := cursor.fetchmany(_CELLS_PER_FETCH // len(columns)):
            check_time()
            cells = zip(*rows, strict=True)
            chunks.append([decode(each) for (_, decode), each in zip(columns, cells, strict=True)])
        chunks = chunks or [[decode([]) for _, decode in columns]]
        return [stack(parts) for parts in zip(*chunks, strict=True)]

    def _key_column(self, table: Table) -> tuple[str, Decoder]:
        column = self.catalog.columns(table).get(str(table.key))
        if column is None:
            raise StoreError(
                f"Table {table.name} has lost its key column `{table.key}`", "put it back."
            )
        return column.name, _key_decoder((column.kind or Kind.TEXT).dtype)

    def read_keys(self, table: NodeSchema) -> tuple[pl.Series, pl.Series]:
        stored = self._table(table)
        (keys,) = self._select(stored, [self._key_column(stored)])
        if keys.has_nulls() or keys.n_unique() < len(keys):
            repeated = keys.filter(keys.is_duplicated() | keys.is_null())[0]
            problem = (
                "a missing or mistyped key" if repeated is None else f"the key {repeated!r} twice"
            )
            raise StoreError(
                f"Table {stored.name} has {problem}", "correct it with any SQL client."
            )
        return keys, keys

    def read_columns(
        self, table: NodeSchema, names: Sequence[str]
    ) -> tuple[pl.Series, list[pl.Series]]:
        stored = self._table(table)
        wanted = [_decoded(self.catalog.columns(stored)[name]) for name in names]
        keys, *columns = self._select(stored, [self._key_column(stored), *wanted])
        return keys, columns

    def read_members(self, table: NodeSchema, label: str) -> pl.Series:
        keys, (lists,) = self.read_columns(table, [LABELS])
        if lists.dtype == pl.Object:  # Another client wrote something else there.
            return keys.filter([isinstance(each, list) and label in each for each in lists])
        return keys.filter(lists.list.contains(label))

    def read_edges(
        self, tables: Sequence[EdgeSchema], handles: Callable[[str], pl.Series], properties: bool
    ) -> Iterator[Edges]:
        for table in tables:
            stored = self._table(table)
            keys = handles(table.source), handles(table.target)
            ends = [(name, _key_decoder(each.dtype)) for name, each in zip(ENDS, keys, strict=True)]
            wanted = self.catalog.columns(stored) if properties else {}
            source, target, *columns = self._select(
                stored, [*ends, *map(_decoded, wanted.values())]
            )
            yield Edges(
                locate(source, keys[0]),
                locate(target, keys[1]),
                dict(zip(wanted, columns, strict=True)),
            )


def _decoded(column: Column) -> tuple[str, Decoder]:
    return column.name, partial(from_sql, kind=column.kind)


def _key_decoder(dtype: pl.DataType) -> Decoder:
    """Pandas may write a table back with text keys as numbers, or integers as floats."""
    return lambda values: pl.Series(values, dtype=dtype, strict=False)
