"""Reads a snapshot's data from the tables of one SQLite transaction."""

import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import polars as pl

from cliquescope.core.arrays import Bools, Int64s
from cliquescope.core.errors import StoreError
from cliquescope.core.graph.schema import Detail, Edges, EdgeSchema, NodeSchema, Property, Written
from cliquescope.core.loads.origins import NoOrigins, OriginLog
from cliquescope.core.runtime.limits import check_time
from cliquescope.core.values.columns import Kind, locate, stack
from cliquescope.stores.sqlite.catalog import ENDS, LABELS, Catalog, CatalogTable, Column, quote
from cliquescope.stores.sqlite.origins import SqliteOrigins
from cliquescope.stores.sqlite.values import from_mixed_sql, from_sql, to_sql

_CELLS_PER_FETCH = 500_000
_MOST_SOUGHT = 999
_FEWEST_ROWS = 3000
"""Decoding has a fixed cost for each column of a fetch, which tells in a very wide table."""

Decoder = Callable[[Sequence[Any]], pl.Series]


class SqliteReader:
    """A `Reader` over one transaction. A node's handle is its key."""

    links_by_key = True
    rewrites_tables = True

    def __init__(
        self, connection: sqlite3.Connection, verify: Callable[[], None] = lambda: None
    ) -> None:
        """List the tables that the transaction sees.

        `verify` is called after each read, before anything that was read is used or kept.
        """
        self.catalog = catalog = Catalog(connection)
        self.verify = verify
        self.node_tables: list[NodeSchema] = []
        self.edge_tables: list[EdgeSchema] = []
        for holds, table in catalog.tables.items():
            if isinstance(holds, str):
                self.node_tables.append(self._node_schema(holds, table))
                continue
            type, source, target = holds
            if source in catalog.tables and target in catalog.tables:
                self.edge_tables.append(EdgeSchema(type, source, target, catalog.stamp(table)))
        verify()

    def _node_schema(self, label: str, table: CatalogTable) -> NodeSchema:
        stamp = self.catalog.stamp(table)
        declared = self.catalog.declared_columns.get(table.name, {})
        has_labels = LABELS in dict(declared.values())
        column = self.catalog.columns(table).get(LABELS) if has_labels else None
        if column is None:
            return NodeSchema(label, table.key, stamp)
        rows = self.catalog.connection.execute(
            f"SELECT DISTINCT {quote(column.name)} FROM {quote(table.name)}"
        )
        lists = from_sql([cell for (cell,) in rows], Kind.SET).to_list()
        carried = {name for labels in lists if isinstance(labels, list) for name in labels}
        further = carried - {label, ""}
        return NodeSchema(
            label, table.key, stamp + table.values_token + column.token, tuple(sorted(further))
        )

    def _table(self, schema: NodeSchema | EdgeSchema) -> CatalogTable:
        return self.catalog.tables[schema.label if isinstance(schema, NodeSchema) else schema.name]

    def through(self, connection: sqlite3.Connection, verify: Callable[[], None]) -> Self:
        """Copy the reader for a later transaction that sees the same state."""
        reader = copy(self)
        reader.catalog = copy(self.catalog)
        reader.catalog.connection, reader.verify = connection, verify
        return reader

    @cached_property
    def stamps(self) -> set[str]:
        stamps = {table.stamp for table in self.edge_tables}
        for schema in self.node_tables:
            table = self._table(schema)
            columns = self.catalog.declared_columns.get(table.name, {}).values()
            stamps |= {schema.stamp, table.values_token}
            stamps |= {table.values_token + column.token for _, column in columns}
        return stamps

    def unfinished(self) -> list[str]:
        """List nothing, since every change is one transaction."""
        return []

    @property
    def origins(self) -> OriginLog:
        return NoOrigins() if self.catalog.format == 1 else SqliteOrigins(self.catalog.connection)

    def written(self, table: NodeSchema) -> set[str]:
        stored = self._table(table)
        names = {name for owner, name in self.catalog.written if owner == stored.name}
        return names and names & self.catalog.columns(stored).keys()

    def unscored(self, table: NodeSchema) -> set[str]:
        columns = self.catalog.columns(self._table(table))
        return {name for name, column in columns.items() if column.role == "unscored"}

    def written_records(self, name: str, table: NodeSchema) -> list[Written]:
        if name not in self.written(table):
            return []
        digests = None if self.catalog.format == 1 else self._digests(table, name)
        return [Written(table.label, table.key, digests)]

    def _digests(self, table: NodeSchema, name: str) -> Int64s:
        (content,) = self.catalog.connection.execute(
            "SELECT CAST(digests AS BLOB) FROM cliquescope_written "
            "WHERE table_name = ? AND property = ?",
            [self._table(table).name, name],
        ).fetchone()
        return np.frombuffer(content, "<i8", len(content) // 8).astype(np.int64, copy=False)

    def was_loaded(self, table: NodeSchema, keys: pl.Series) -> Bools:
        """Mark all nodes, since a row belongs to its table, whoever inserted it."""
        return np.ones(len(keys), np.bool_)

    def properties(self, table: NodeSchema | EdgeSchema) -> Mapping[str, Property]:
        stored = self._table(table)
        return {
            name: Property(_known_kind(column), stored.values_token + column.token)
            for name, column in self.catalog.columns(stored).items()
            if name != LABELS
        }

    def _select(
        self,
        table: CatalogTable,
        columns: Sequence[tuple[str, Decoder]],
        among: pl.Series | None = None,
    ) -> list[pl.Series]:
        """Read all rows, or at least those whose first column is `among` some values."""
        names = [quote(name) for name, _ in columns]
        select, wanted = f"SELECT {', '.join(names)} FROM {quote(table.name)}", []
        if among is not None and len(among) <= _MOST_SOUGHT:
            wanted = to_sql(among)
            select += f" WHERE {names[0]} IN ({', '.join('?' * len(wanted))})"
        cursor = self.catalog.connection.execute(select, wanted)
        chunks = []
        while rows := cursor.fetchmany(max(_CELLS_PER_FETCH // len(columns), _FEWEST_ROWS)):
            check_time()
            cells = zip(*rows, strict=True)
            chunks.append(
                [decode(values) for (_, decode), values in zip(columns, cells, strict=True)]
            )
        self.verify()
        chunks = chunks or [[decode([]) for _, decode in columns]]
        return [stack(parts) for parts in zip(*chunks, strict=True)]

    def _key_column(self, table: CatalogTable) -> tuple[str, Decoder]:
        column = self.catalog.columns(table).get(str(table.key))
        if column is None:
            raise StoreError(
                f"Table {table.name} has lost its key column `{table.key}`", "put it back."
            )
        return column.name, _key_decoder((column.kind or Kind.TEXT).dtype)

    def id_prefix(self, of: str) -> None:
        """Give nothing, since the file has no ids but the keys."""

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
        self, table: NodeSchema, names: Sequence[str], among: pl.Series | None = None
    ) -> tuple[pl.Series, list[pl.Series]]:
        stored = self._table(table)
        wanted = [_decoded(self.catalog.columns(stored)[name]) for name in names]
        keys, *columns = self._select(stored, [self._key_column(stored), *wanted], among)
        return keys, columns

    def read_members(self, table: NodeSchema, label: str) -> pl.Series:
        keys, (lists,) = self.read_columns(table, [LABELS])
        if lists.dtype == pl.Object:  # Another client wrote something else there.
            return keys.filter([isinstance(labels, list) and label in labels for labels in lists])
        return keys.filter(lists.list.contains(label))

    def read_edges(
        self, tables: Sequence[EdgeSchema], handles: Callable[[str], pl.Series], detail: Detail
    ) -> Iterator[Edges]:
        return (self._edges(table, handles, detail, None) for table in tables)

    def read_edges_from(
        self, table: EdgeSchema, handles: Callable[[str], pl.Series], sources: pl.Series
    ) -> Edges:
        return self._edges(table, handles, Detail.HANDLES, sources)

    def _edges(
        self,
        table: EdgeSchema,
        handles: Callable[[str], pl.Series],
        detail: Detail,
        sources: pl.Series | None,
    ) -> Edges:
        stored = self._table(table)
        source_keys, target_keys = handles(table.source), handles(table.target)
        decoders = _key_decoder(source_keys.dtype), _key_decoder(target_keys.dtype)
        ends = list(zip(ENDS, decoders, strict=True))
        wanted = self.catalog.columns(stored) if detail >= Detail.PROPERTIES else {}
        selected = [*ends, *map(_decoded, wanted.values())]
        if detail is Detail.HANDLES:
            selected.append((self.catalog.row_id(stored), _key_decoder(pl.Int64())))
        source, target, *columns = self._select(stored, selected, sources)
        row_ids = columns.pop().to_numpy() if detail is Detail.HANDLES else None
        properties = dict(zip(wanted, columns, strict=True))
        return Edges(locate(source, source_keys), locate(target, target_keys), properties, row_ids)

    def count_rows(self, table: EdgeSchema) -> int:
        select = f"SELECT count(*) FROM {quote(self._table(table).name)}"
        return int(self.catalog.connection.execute(select).fetchone()[0])


def _known_kind(column: Column) -> Kind | None:
    return None if column.is_mixed or column.kind is Kind.OTHER else column.kind


def _decoded(column: Column) -> tuple[str, Decoder]:
    if column.is_mixed:
        return column.name, partial(from_mixed_sql, column_kind=column.kind or Kind.TEXT)
    return column.name, partial(from_sql, kind=column.kind)


def _key_decoder(dtype: pl.DataType) -> Decoder:
    """Make a decoder that converts keys to their type.

    Pandas may write a table back with text keys as numbers, or integers as floats.
    """
    return lambda values: pl.Series(values, dtype=dtype, strict=False)
