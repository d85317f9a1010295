"""Gives a query's result the nodes and relationships that its ids stand for.

The result keeps the ids, beside the columns of the tables that they come from, so it outlives the
snapshot. A frame is gathered from those columns. Python objects are made only when rows are read.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from cliquescope.core.arrays import Int64s
from cliquescope.core.graph.nodes import table_of
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.runtime.limits import require_memory
from cliquescope.core.values.columns import in_lists, items_of, objects, take_or_null
from cliquescope.query.context import Context
from cliquescope.query.expressions.entities import properties_of_table
from cliquescope.query.values.columns import (
    BYTES_PER_CELL,
    BYTES_PER_ITEM,
    NODE,
    PATH,
    RELATIONSHIP,
    Makers,
    NodeId,
    PathIds,
    RelationshipId,
    holds_ids,
    holds_objects,
    ids_of,
    ids_or_absent,
    missing,
    to_values,
)
from cliquescope.results.entities import Path
from cliquescope.results.entity_tables import EdgeTable, EntityTables, NodeTable, UntypedError
from cliquescope.results.result import Column, typed_if_exact

_MAY_HOLD_IDS = frozenset([NodeId, RelationshipId, PathIds, list, dict])


class EntityColumn:
    """A typed column of a result with nodes or relationships in it, at any depth."""

    def __init__(self, ids: pl.Series, tables: EntityTables) -> None:
        self._ids, self._tables = ids, tables

    def __len__(self) -> int:
        return len(self._ids)

    def head(self, count: int) -> EntityColumn:
        return EntityColumn(self._ids.head(count), self._tables)

    def values(self, start: int, length: int) -> list[Any]:
        tables = self._tables
        makers = Makers(
            nodes=lambda column: tables.nodes(ids_or_absent(column)),
            relationships=lambda column: tables.relationships(ids_or_absent(column)),
            path=Path,
        )
        return to_values(self._ids.slice(start, length), makers)

    def typed(self) -> pl.Series:
        try:
            return self._typed(self._ids)
        except UntypedError:
            return typed_if_exact(objects(self.values(0, len(self))))

    def _typed(self, column: pl.Series) -> pl.Series:
        """Replace each node and relationship by a struct of its properties."""
        dtype = column.dtype
        if not holds_ids(dtype):
            return column
        if dtype == NODE:
            whole = self._tables.node_structs(ids_of(column.drop_nulls()))
        elif dtype == RELATIONSHIP:
            whole = self._tables.relationship_structs(ids_of(column.drop_nulls()))
        elif isinstance(dtype, pl.Struct):
            fields = column.drop_nulls().struct.unnest()
            names = ["nodes", "relationships"] if dtype == PATH else fields.columns
            whole = pl.DataFrame(
                dict(zip(names, map(self._typed, fields), strict=True))
            ).to_struct()
        else:
            sizes, items = items_of(column.drop_nulls())
            if not len(items):
                raise UntypedError
            whole = in_lists(self._typed(items), sizes)
        if not column.has_nulls():
            return whole
        absent = missing(column)
        return take_or_null(whole, np.where(absent, -1, np.cumsum(~absent) - 1))


def _ids_in(column: pl.Series) -> Iterator[tuple[bool, Int64s]]:
    """Yield the ids in a column, at any depth, with whether they are those of nodes."""
    dtype = column.dtype
    if isinstance(dtype, pl.Object):
        nodes: list[int] = []
        links: list[int] = []
        _collect(column.to_list(), nodes, links)
        yield from (
            (is_node, np.array(ids)) for is_node, ids in ((True, nodes), (False, links)) if ids
        )
    elif isinstance(dtype, pl.Struct):
        for field in column.struct.unnest():
            yield from _ids_in(field)
    elif holds_ids(dtype) and dtype.is_nested():
        yield from _ids_in(items_of(column)[1])
    elif holds_ids(dtype):
        yield dtype == NODE, ids_of(column.drop_nulls() if column.has_nulls() else column)


def _collect(values: Any, nodes: list[int], links: list[int]) -> None:
    if _MAY_HOLD_IDS.isdisjoint(map(type, values)):
        return
    for value in values:
        match value:
            case NodeId():
                nodes.append(value.id)
            case RelationshipId():
                links.append(value.id)
            case PathIds():
                nodes += value.nodes
                links += value.relationships
            case list() | dict():
                _collect(value.values() if isinstance(value, dict) else value, nodes, links)


def _with_entities(
    column: pl.Series, found: list[tuple[bool, Int64s]], tables: EntityTables
) -> pl.Series:
    """Replace the ids that were `found` in a column of Python objects."""
    for is_node, ids in found:
        require_memory(len(ids) * BYTES_PER_ITEM)
        (tables.nodes if is_node else tables.relationships)(ids)  # Made in bulk, and kept.
    nodes, links = tables.made_nodes, tables.made_relationships

    def convert(value: Any) -> Any:
        match value:
            case NodeId():
                return nodes[value.id]
            case RelationshipId():
                return links[value.id]
            case PathIds():
                return Path(
                    [nodes[id] for id in value.nodes], [links[id] for id in value.relationships]
                )
            case dict():
                return {name: convert(item) for name, item in value.items()}
            case list():
                return list(map(convert, value))
        return value

    return objects(list(map(convert, column.to_list())))


def _node_table(context: Context, number: int) -> NodeTable:
    snapshot = context.snapshot
    table = snapshot.tables[number]
    if context.bare_nodes:
        return NodeTable((), {}, snapshot.handles(table.label), {})
    return NodeTable(
        labels=(table.label,) if table.label else (),
        further_labels={
            label: snapshot.nodes([label]).members[number] for label in table.further_labels
        },
        keys=snapshot.keys(table),
        properties=properties_of_table(snapshot, number),
    )


def _edge_table(snapshot: Snapshot, number: int) -> EdgeTable:
    table = snapshot.edge_tables[number]
    (edges,) = snapshot.edges([table], properties=bool(snapshot.reader.properties(table)))
    source, target = (snapshot.table_number[label] for label in table.ends)
    properties = dict(sorted(edges.properties.items()))
    return EdgeTable(table.type, source, target, edges.source, edges.target, properties)


def finished(columns: Mapping[str, pl.Series], context: Context) -> dict[str, Column]:
    """Turn the columns of a query's last rows into those of its result."""
    result: dict[str, Column] = dict(columns)
    node_tables: dict[int, NodeTable] = {}
    edge_tables: dict[int, EdgeTable] = {}
    tables, cells = None, 0
    for name, column in columns.items():
        found = list(_ids_in(column)) if holds_objects(column) or holds_ids(column.dtype) else []
        if not found:
            continue
        tables = tables or EntityTables(node_tables, edge_tables)
        for is_node, ids in found:
            numbers = set(np.flatnonzero(np.bincount(table_of(ids))).tolist())
            ends = numbers
            if not is_node:
                edge_tables |= {
                    n: _edge_table(context.snapshot, n) for n in numbers - edge_tables.keys()
                }
                ends = {end for n in numbers for end in edge_tables[n].ends}
            node_tables |= {n: _node_table(context, n) for n in ends - node_tables.keys()}
            own = node_tables if is_node else edge_tables
            cells += len(ids) * (1 + max((len(own[n].properties) for n in numbers), default=0))
        require_memory(cells * BYTES_PER_CELL)
        is_typed = not holds_objects(column)
        result[name] = (
            EntityColumn(column, tables) if is_typed else _with_entities(column, found, tables)
        )
    return result
