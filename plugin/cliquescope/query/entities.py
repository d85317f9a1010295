"""Reads labels and properties of the nodes in a column."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from cliquescope.core.arrays import Bools, Int64s
from cliquescope.core.errors import QueryError
from cliquescope.core.graph.nodes import row_of, table_of
from cliquescope.core.graph.schema import EdgeSchema
from cliquescope.core.values.columns import nulls, take
from cliquescope.matching.arcs import ends_of
from cliquescope.query import temporal
from cliquescope.query.overloads import FORMS, apply, map_rows
from cliquescope.query.scope import Context
from cliquescope.query.values import by_type, from_values, ids_of, merge, node_column, type_of


def look_up(column: pl.Series, read: Callable[[Int64s], pl.Series]) -> pl.Series:
    """Read something for each id of a column, and null for each null."""
    if not column.has_nulls() and column.dtype != pl.Null:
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


def property_of(context: Context, subject: pl.Series, name: str) -> pl.Series:
    """Read `subject.name`: a property, an entry of a map, or a field of a value such as a date."""

    def read(column: pl.Series) -> pl.Series:
        match type_of(column):
            case "node":
                return look_up(column, lambda ids: context.snapshot.values(ids, name))
            case "relationship":
                return look_up(column, lambda ids: _relationship_values(context, ids, name))
            case "map" | "null":
                return map_rows(lambda entries: entries.get(name), column)
            case found if found in temporal.FIELDS:
                return temporal.field(column, name)
            case found:
                raise QueryError(f"A value of type {found} has no property `{name}`")

    return by_type(read, [subject])


def has_labels(context: Context, ids: Int64s, labels: Iterable[str]) -> Bools:
    """Mark the nodes that carry all of the labels."""
    carried = np.ones(len(ids), np.bool_)
    for label in labels:
        carried &= context.snapshot.nodes([label]).number(ids) >= 0
    return carried


def node_labels(context: Context, ids: Int64s) -> list[list[str]]:
    """List each node's labels, with the primary label first."""
    tables, numbers = context.snapshot.tables, table_of(ids)
    labels = [[tables[table].label] if tables[table].label else [] for table in numbers.tolist()]
    for number in np.unique(numbers).tolist():
        for label in tables[number].further_labels:
            for row in np.flatnonzero(has_labels(context, ids, [label]) & (numbers == number)):
                labels[row].append(label)
    return labels


def _labels_in_store_order(context: Context, ids: Int64s) -> list[list[str]]:
    order = {
        label: at for table in context.snapshot.tables for at, label in enumerate(table.label_order)
    }
    return [
        sorted(labels, key=lambda label: order.get(label, 0))
        for labels in node_labels(context, ids)
    ]


def node_properties(context: Context, ids: Int64s) -> list[dict[str, Any]]:
    """Read each node's properties that are not null: its key first, then the others by name."""
    snapshot = context.snapshot
    found: list[dict[str, Any]] = [{} for _ in range(len(ids))]
    for number in np.unique(table_of(ids)).tolist():
        rows = np.flatnonzero(table_of(ids) == number)
        names = sorted(
            snapshot.properties([number]),
            key=lambda name: (name != snapshot.tables[number].key, name),
        )
        index = pl.Series(ids[rows].astype(np.uint32))
        columns = snapshot.columns(snapshot.tables[number], names)
        for name, column in zip(names, columns, strict=True):
            for row, value in zip(rows.tolist(), column.gather(index).to_list(), strict=True):
                if value is not None:
                    found[row][name] = value
    return found


def _by_table(context: Context, ids: Int64s) -> Iterator[tuple[Int64s, EdgeSchema]]:
    tables = table_of(ids)
    for number in np.flatnonzero(np.bincount(tables)).tolist():
        yield np.flatnonzero(tables == number), context.snapshot.edge_tables[number]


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
    columns = {name: _relationship_values(context, ids, name).to_list() for name in sorted(names)}
    return [
        {name: values[row] for name, values in columns.items() if values[row] is not None}
        for row in range(len(ids))
    ]


def _end(which: int, context: Context, ids: Int64s) -> pl.Series:
    return node_column(ends_of(context.snapshot, ids)[which])


DESCRIPTIONS: dict[str, dict[str, Callable[[Context, Int64s], pl.Series | list[Any]]]] = {
    "labels": {"node": _labels_in_store_order},
    "properties": {"node": node_properties, "relationship": relationship_properties},
    "keys": {
        "node": lambda context, ids: list(map(list, node_properties(context, ids))),
        "relationship": lambda context, ids: list(map(list, relationship_properties(context, ids))),
    },
    "type": {"relationship": relationship_types},
    "startnode": {"relationship": partial(_end, 0)},
    "endnode": {"relationship": partial(_end, 1)},
}
"""The functions that read the graph, by the type of their argument."""


def _as_column(values: pl.Series | list[Any]) -> pl.Series:
    return values if isinstance(values, pl.Series) else from_values(values)


def describe(context: Context, function: str, subject: pl.Series) -> pl.Series:
    """Apply one of the `DESCRIPTIONS`. Other types, such as maps, go to the overloads."""

    def read(column: pl.Series) -> pl.Series:
        found = type_of(column)
        if found in DESCRIPTIONS[function] or found == "null":
            return look_up(
                column, lambda ids: _as_column(DESCRIPTIONS[function][found](context, ids))
            )
        if function not in FORMS:
            raise QueryError(f"`{function}` cannot take {found}")
        return apply(function, column)

    return by_type(read, [subject])
