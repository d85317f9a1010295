"""Values while a query runs.

A column of values is a polars series, and a series of length 1 may stand for a constant. Integers
are always Int64, which leaves two other types to mark nodes and relationships. Whatever no one
polars type holds exactly, such as a mixed list or a map, is a series of Python objects.
"""

import datetime as dt
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from cliquescope.core.arrays import Bools, Int64s, Ints
from cliquescope.core.graph.nodes import NodeId as NodeId
from cliquescope.core.values.columns import Kind, column_of, flags, kind_of_value, stack
from cliquescope.core.values.durations import Duration

NODE, RELATIONSHIP = pl.UInt64(), pl.Int128()
BYTES_PER_ITEM = 60
NUMBER = frozenset({"integer", "float"})
MOMENT = frozenset({"date", "datetime", "instant", "time"})


@dataclass(frozen=True, slots=True)
class RelationshipId:
    id: int


@dataclass(frozen=True, slots=True)
class PathIds:
    ids: tuple[int, ...]
    """Nodes and relationships in turn."""


_PYTHON_TYPES = {
    type(None): "null",
    list: "list",
    dict: "map",
    NodeId: "node",
    RelationshipId: "relationship",
    PathIds: "path",
    Duration: "duration",
}


def type_of_value(value: Any) -> str:
    if isinstance(value, dt.datetime) and value.tzinfo:
        return "instant"
    return _PYTHON_TYPES.get(type(value)) or kind_of_value(value).value


def type_of(column: pl.Series) -> str:
    """Name the type of a column whose values all have one."""
    dtype = column.dtype
    if dtype == pl.Object:
        return next(
            (type_of_value(value) for value in column.to_list() if value is not None), "null"
        )
    if isinstance(dtype, pl.Array):
        return "list" if dtype.inner == NODE else "path"
    return _COLUMN_TYPES.get(dtype) or Kind.of(column).value


_COLUMN_TYPES = {
    pl.Null(): "null",
    NODE: "node",
    RELATIONSHIP: "relationship",
    Kind.SET.dtype: "list",
}


def node_column(ids: Int64s) -> pl.Series:
    """Make a column of nodes, or of lists of nodes if `ids` has two dimensions."""
    return pl.Series(np.ascontiguousarray(ids).view(np.uint64))


def relationship_column(ids: Int64s) -> pl.Series:
    return pl.Series(ids).cast(RELATIONSHIP)


def ids_of(column: pl.Series) -> Int64s:
    """Read the ids in a column of nodes, relationships, cliques or paths that has no nulls."""
    if column.dtype == RELATIONSHIP:
        column = column.cast(pl.Int64)
    return column.to_numpy().view(np.int64)


def _node_list(ids: list[int]) -> list[NodeId]:
    return list(map(NodeId, ids))


def _path_ids(ids: list[int]) -> PathIds:
    return PathIds(tuple(ids))


def to_values(column: pl.Series) -> list[Any]:
    """Turn a column into Python values, with ids as `NodeId`, `RelationshipId` or `PathIds`."""
    values, dtype = column.to_list(), column.dtype
    wrap: Callable[[Any], Any]
    if dtype in (NODE, RELATIONSHIP):
        wrap = NodeId if dtype == NODE else RelationshipId
    elif isinstance(dtype, pl.Array):
        wrap = _node_list if dtype.inner == NODE else _path_ids
    else:
        return values
    return [None if value is None else wrap(value) for value in values]


def from_values(values: Sequence[Any]) -> pl.Series:
    """Turn Python values into a column, as the reverse of `to_values`."""
    types = set(map(type, values)) - {type(None)}
    if types in ({NodeId}, {RelationshipId}):
        return pl.Series(
            [value and value.id for value in values],
            dtype=NODE if NodeId in types else RELATIONSHIP,
        )
    return column_of(values)


def join(parts: Sequence[pl.Series]) -> pl.Series:
    """Put columns end to end."""
    if len({part.dtype for part in parts} - {pl.Null()}) > 1:
        return from_values([value for part in parts for value in to_values(part)])
    return stack(parts)


def stretch(column: pl.Series, length: int) -> pl.Series:
    """Repeat a constant to the given length."""
    return column if len(column) == length else column.new_from_index(0, length)


def align(columns: Sequence[pl.Series]) -> list[pl.Series]:
    """Stretch the constants among some columns to the length of the others."""
    length = next((len(column) for column in columns if len(column) != 1), 1)
    return [stretch(column, length) for column in columns]


def positions(rows: Ints) -> pl.Series:
    """Turn row numbers into an index for polars."""
    return pl.Series(rows.astype(np.uint32))


def merge(parts: Sequence[tuple[Ints, pl.Series]]) -> pl.Series:
    """Make one column from values for disjoint sets of rows that together are all rows."""
    column = join([stretch(values, len(rows)) for rows, values in parts])
    order = np.empty(len(column), np.uint32)
    order[np.concatenate([rows for rows, _ in parts])] = np.arange(len(column))
    return column if len(parts) == 1 else column.gather(pl.Series(order))


def by_type(operation: Callable[..., pl.Series], columns: Sequence[pl.Series]) -> pl.Series:
    """Apply an operation to each set of rows in which every column has values of one type."""
    if all(column.dtype != pl.Object for column in columns):
        return operation(*columns)
    length = len(align(columns)[0])
    values = [to_values(column) if column.dtype == pl.Object else None for column in columns]
    mixed = [cells * length if len(cells) == 1 else cells for cells in values if cells is not None]
    groups: dict[tuple[str, ...], list[int]] = {}
    for row, cells in enumerate(zip(*mixed, strict=True)):
        groups.setdefault(tuple(map(type_of_value, cells)), []).append(row)

    def part(column: pl.Series, cells: list[Any] | None, rows: list[int]) -> pl.Series:
        if cells is None:
            return column if len(column) == 1 else column.gather(rows)
        return from_values(cells if len(cells) == 1 else [cells[row] for row in rows])

    parts = []
    for rows in groups.values():
        operands = (
            part(column, cells, rows) for column, cells in zip(columns, values, strict=True)
        )
        parts.append((np.array(rows), operation(*operands)))
    return merge(parts) if parts else pl.Series([])


def is_true(column: pl.Series, length: int) -> Bools:
    """Mark the values of a boolean column that are true rather than false or null."""
    if column.dtype == pl.Null:
        return np.zeros(length, np.bool_)
    return flags(column) if len(column) == length else np.repeat(flags(column), length)
