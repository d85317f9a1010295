"""Reads labels and properties of the nodes in a column."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import polars as pl

from cliquescope.graph.arrays import Bools, Int64s
from cliquescope.graph.columns import nulls
from cliquescope.graph.errors import QueryError
from cliquescope.graph.nodes import table_of
from cliquescope.query import temporal
from cliquescope.query.overloads import FORMS, apply, map_rows
from cliquescope.query.scope import Context
from cliquescope.query.values import by_type, from_values, ids_of, merge, type_of


def look_up(column: pl.Series, read: Callable[[Int64s], pl.Series]) -> pl.Series:
    """Read something for each id of a column, and null for each null."""
    if not column.has_nulls():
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
    def read(column: pl.Series) -> pl.Series:
        match type_of(column):
            case "node":
                return look_up(column, lambda ids: context.snapshot.values(ids, name))
            case "map" | "null":
                return map_rows(lambda entries: entries.get(name), column)
            case found if found in temporal.FIELDS:
                return temporal.field(column, name)
            case found:
                raise QueryError(f"A value of type {found} has no property `{name}`")

    return by_type(read, [subject])


def has_labels(context: Context, ids: Int64s, labels: Iterable[str]) -> Bools:
    carried = np.ones(len(ids), np.bool_)
    for label in labels:
        carried &= context.snapshot.nodes([label]).number(ids) >= 0
    return carried


def node_labels(context: Context, ids: Int64s) -> list[list[str]]:
    """The primary label comes first."""
    tables, numbers = context.snapshot.tables, table_of(ids)
    labels = [[tables[each].label] if tables[each].label else [] for each in numbers.tolist()]
    for number in np.unique(numbers).tolist():
        for label in tables[number].further_labels:
            for row in np.flatnonzero(has_labels(context, ids, [label]) & (numbers == number)):
                labels[row].append(label)
    return labels


def node_properties(context: Context, ids: Int64s) -> list[dict[str, Any]]:
    snapshot = context.snapshot
    found: list[dict[str, Any]] = [{} for _ in range(len(ids))]
    for number in np.unique(table_of(ids)).tolist():
        rows = np.flatnonzero(table_of(ids) == number)
        names = sorted(
            snapshot.properties([number]),
            key=lambda name: (name != snapshot.tables[number].key, name),
        )
        index = pl.Series(ids[rows].astype(np.uint32))
        for name, column in zip(
            names, snapshot.columns(snapshot.tables[number], names), strict=True
        ):
            for row, value in zip(rows.tolist(), column.gather(index).to_list(), strict=True):
                if value is not None:
                    found[row][name] = value
    return found


DESCRIPTIONS: dict[str, dict[str, Callable[[Context, Int64s], list[Any]]]] = {
    "labels": {"node": node_labels},
    "properties": {"node": node_properties},
    "keys": {"node": lambda context, ids: list(map(list, node_properties(context, ids)))},
}
"""The functions that read the graph, by the type of their argument."""


def describe(context: Context, function: str, subject: pl.Series) -> pl.Series:
    def read(column: pl.Series) -> pl.Series:
        found = type_of(column)
        if found in DESCRIPTIONS[function] or found == "null":
            return look_up(
                column, lambda ids: from_values(DESCRIPTIONS[function][found](context, ids))
            )
        if function not in FORMS:
            raise QueryError(f"`{function}` cannot take {found}")
        return apply(function, column)

    return by_type(read, [subject])
