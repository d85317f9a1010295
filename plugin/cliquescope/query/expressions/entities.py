"""Reads labels and properties of the nodes in a column."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from cliquescope.core.arrays import Int32s, Int64s, bucket
from cliquescope.core.errors import QueryError
from cliquescope.core.graph.derived import derived
from cliquescope.core.graph.nodes import NodeSet, places_by_table, row_of, table_of
from cliquescope.core.graph.schema import EdgeSchema
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.values.columns import nulls, take, take_or_null
from cliquescope.matching.arcs import ends_of
from cliquescope.query.context import Context
from cliquescope.query.expressions import identities, temporal
from cliquescope.query.expressions.overloads import FORMS, apply, map_rows
from cliquescope.query.values.columns import (
    PATH_NODES,
    by_type,
    from_values,
    holds_objects,
    ids_of,
    merge,
    node_column,
    type_of,
)
from cliquescope.query.values.lists import field_of, flatten, nest
from cliquescope.query.values.types import Type
from cliquescope.results.entity_tables import dicts_of


@derived("node column")
def column_of_set(_: Snapshot, nodes: NodeSet) -> pl.Series:
    """Give all nodes of a set. It is always the same object, by which readers can know it."""
    return node_column(nodes.ids)


def look_up(column: pl.Series, read: Callable[[Int64s], pl.Series]) -> pl.Series:
    """Read something for each id of a column, and null for each null."""
    if not column.has_nulls() and not isinstance(column.dtype, pl.Null):
        return read(ids_of(column))
    missing = column.is_null().to_numpy()
    if missing.all():
        return nulls(len(column))
    return merge(
        [
            (np.flatnonzero(missing), nulls(1)),
            (np.flatnonzero(~missing), read(ids_of(column.drop_nulls()))),
        ]
    )


def nodes_of_matches(matches: pl.Series, read: Callable[[Int64s], pl.Series]) -> pl.Series:
    """Read something from a row of node ids for each clique, or path of one length."""
    if type_of(matches) is Type.PATH:
        matches = field_of(matches, PATH_NODES)
    if not isinstance(matches.dtype, pl.Array) and matches.count():
        sizes, nodes = flatten(matches)
        table = node_column(ids_of(nodes).reshape(-1, sizes.max()))
        matches = take_or_null(table, np.where(sizes > 0, np.cumsum(sizes > 0) - 1, -1))
    return look_up(matches, read)


def property_of(context: Context, subject: pl.Series, name: str) -> pl.Series:
    """Read `subject.name`: a property, an entry of a map, or a field of a value such as a date."""

    def read(column: pl.Series) -> pl.Series:
        match type_of(column):
            case Type.NODE:
                return look_up(column, lambda ids: context.snapshot.values(ids, name))
            case Type.RELATIONSHIP:
                return look_up(column, lambda ids: _relationship_values(context, ids, name))
            case Type.MAP if not holds_objects(column):
                return field_of(column, name)
            case Type.MAP | Type.NULL:
                return map_rows(lambda entries: entries.get(name), column)
            case found if found in temporal.FIELDS:
                return temporal.field(column, name)
            case found:
                raise QueryError(f"A value of type {found} has no property `{name}`")

    return by_type(read, [subject])


def _labels(context: Context, ids: Int64s) -> pl.Series:
    """List each node's labels, in the order of the store."""
    snapshot = context.snapshot
    order = {label: at for table in snapshot.tables for at, label in enumerate(table.label_order)}
    owners, names = [np.empty(0, np.int32)], [pl.Series([], dtype=pl.String)]
    for places, number in places_by_table(ids):
        table = snapshot.tables[number]
        labels = filter(None, [table.label, *table.further_labels])
        for label in sorted(labels, key=lambda label: order.get(label, 0)):
            owners.append(places[snapshot.nodes([label]).number(ids[places]) >= 0])
            names.append(pl.Series([label]).new_from_index(0, len(owners[-1])))
    starts, by_owner = bucket(np.concatenate(owners), len(ids))
    return nest(take(pl.concat(names), by_owner), np.diff(starts))


def node_properties(context: Context, ids: Int64s) -> list[dict[str, Any]]:
    """Read each node's properties that are not null: its key first, then the others by name."""
    found = np.empty(len(ids), object)
    for places, number in places_by_table(ids):
        columns = properties_of_table(context.snapshot, number)
        taken = {name: take(column, row_of(ids[places])) for name, column in columns.items()}
        found[places] = np.fromiter(dicts_of(dict, len(places), taken), object, len(places))
    return list(found)


def properties_of_table(snapshot: Snapshot, number: int) -> dict[str, pl.Series]:
    """Give all columns of a table of nodes: its key first, then the others by name."""
    table = snapshot.tables[number]
    names = sorted(snapshot.properties([number]), key=lambda name: (name != table.key, name))
    return dict(zip(names, snapshot.columns(table, names), strict=True))


def _names_in(maps: list[dict[str, Any]]) -> pl.Series:
    names = pl.Series(list(chain.from_iterable(maps)), dtype=pl.String)
    return nest(names, np.array(list(map(len, maps)), np.int64))


def _by_table(context: Context, ids: Int64s) -> Iterator[tuple[Int32s, EdgeSchema]]:
    return (
        (places, context.snapshot.edge_tables[number]) for places, number in places_by_table(ids)
    )


def _relationship_values(context: Context, ids: Int64s, name: str) -> pl.Series:
    parts = []
    for rows, table in _by_table(context, ids):
        column = nulls(1)
        if name in context.snapshot.reader.properties(table):
            (edges,) = context.snapshot.edges([table], properties=True)
            column = take(edges.properties[name], row_of(ids[rows]))
        parts.append((rows, column))
    return merge(parts) if parts else nulls(0)


def relationship_types(context: Context, ids: Int64s) -> pl.Series:
    names = pl.Series([table.type for table in context.snapshot.edge_tables], dtype=pl.String)
    return take(names, table_of(ids))


def relationship_properties(context: Context, ids: Int64s) -> list[dict[str, Any]]:
    names = {
        name
        for _, table in _by_table(context, ids)
        for name in context.snapshot.reader.properties(table)
    }
    columns = {name: _relationship_values(context, ids, name) for name in sorted(names)}
    return dicts_of(dict, len(ids), columns)


def _end(which: int, context: Context, ids: Int64s) -> pl.Series:
    return node_column(ends_of(context.snapshot, ids)[which])


DESCRIPTIONS: dict[str, dict[Type, Callable[[Context, Int64s], pl.Series | list[Any]]]] = {
    "labels": {Type.NODE: _labels},
    "properties": {Type.NODE: node_properties, Type.RELATIONSHIP: relationship_properties},
    "keys": {
        Type.NODE: lambda context, ids: _names_in(node_properties(context, ids)),
        Type.RELATIONSHIP: lambda context, ids: _names_in(relationship_properties(context, ids)),
    },
    "id": {
        Type.NODE: identities.node_numbers,
        Type.RELATIONSHIP: identities.relationship_numbers,
    },
    "elementid": {
        Type.NODE: identities.node_element_ids,
        Type.RELATIONSHIP: identities.relationship_element_ids,
    },
    "type": {Type.RELATIONSHIP: relationship_types},
    "startnode": {Type.RELATIONSHIP: partial(_end, 0)},
    "endnode": {Type.RELATIONSHIP: partial(_end, 1)},
}
"""The functions that read the graph, by the type of their argument."""


def _as_column(values: pl.Series | list[Any]) -> pl.Series:
    return values if isinstance(values, pl.Series) else from_values(values)


def describe(context: Context, function: str, subject: pl.Series) -> pl.Series:
    """Apply one of the `DESCRIPTIONS`. Other types, such as maps, go to the overloads."""

    def read(column: pl.Series) -> pl.Series:
        found = type_of(column)
        if found in DESCRIPTIONS[function] or found == Type.NULL:
            return look_up(
                column, lambda ids: _as_column(DESCRIPTIONS[function][found](context, ids))
            )
        if function not in FORMS:
            raise QueryError(f"`{function}` cannot take {found}")
        return apply(function, column)

    return by_type(read, [subject])
