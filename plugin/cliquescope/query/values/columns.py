"""Values while a query runs.

A column of values is a polars series, and a series of length 1 may stand for a constant. Integers
are always Int64, which leaves two other types to mark nodes and relationships. Lists and maps nest
these types, and a path is a struct of its nodes and its relationships. Whatever no one polars type
holds exactly, such as a mixed list, is a series of Python objects.
"""

import datetime as dt
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from cliquescope.core.arrays import Bools, Int64s, Ints
from cliquescope.core.graph.nodes import ABSENT
from cliquescope.core.graph.nodes import NodeId as NodeId
from cliquescope.core.values.columns import (
    Kind,
    column_of,
    cut_into_lists,
    flags,
    items_of,
    kind_of_value,
    objects,
    python_values,
    stack,
    take,
)
from cliquescope.core.values.durations import Duration
from cliquescope.query.values.types import Type

NODE, RELATIONSHIP = pl.UInt64(), pl.Int128()
PATH_NODES, PATH_RELATIONSHIPS = "\x01nodes", "\x01relationships"
"""The fields of a path. No map that is held as a struct has these names."""
PATH = pl.Struct({PATH_NODES: pl.List(NODE), PATH_RELATIONSHIPS: pl.List(RELATIONSHIP)})
BYTES_PER_ITEM, BYTES_PER_CELL = 60, 16
"""Estimates for a Python object, and for a value in a typed column."""
_ITEMS_WORTH_COPYING = 16
"""Repeating a longer list costs more than pointing to one Python list from many rows."""


@dataclass(frozen=True, slots=True)
class RelationshipId:
    id: int


@dataclass(frozen=True, slots=True)
class PathIds:
    nodes: tuple[int, ...]
    relationships: tuple[int, ...]


_PYTHON_TYPES = {
    type(None): Type.NULL,
    bool: Type.BOOLEAN,
    int: Type.INTEGER,
    float: Type.FLOAT,
    str: Type.TEXT,
    list: Type.LIST,
    dict: Type.MAP,
    NodeId: Type.NODE,
    RelationshipId: Type.RELATIONSHIP,
    PathIds: Type.PATH,
    Duration: Type.DURATION,
}
_COLUMN_TYPES: dict[type, Type] = {
    pl.Null: Type.NULL,
    pl.Boolean: Type.BOOLEAN,
    pl.Int64: Type.INTEGER,
    pl.Float64: Type.FLOAT,
    pl.String: Type.TEXT,
    pl.UInt64: Type.NODE,
    pl.Int128: Type.RELATIONSHIP,
    pl.List: Type.LIST,
    pl.Array: Type.LIST,
}


def type_of_value(value: Any) -> Type:
    if isinstance(value, dt.datetime) and value.tzinfo:
        return Type.INSTANT
    return _PYTHON_TYPES.get(type(value)) or Type(kind_of_value(value).value)


def type_of(column: pl.Series) -> Type:
    """Name the type of a column whose values all have one."""
    dtype = column.dtype
    if found := _COLUMN_TYPES.get(type(dtype)):
        return found
    if isinstance(dtype, pl.Object):
        return next((type_of_value(value) for value in column if value is not None), Type.NULL)
    if isinstance(dtype, pl.Struct):
        return Type.PATH if dtype.fields[0].name == PATH_NODES else Type.MAP
    return Type(Kind.of(column).value)


def holds_objects(column: pl.Series) -> bool:
    return isinstance(column.dtype, pl.Object)


def holds_ids(dtype: Any) -> bool:
    """Say whether a typed column has nodes or relationships in it, at any depth."""
    if isinstance(dtype, pl.List | pl.Array):
        return holds_ids(dtype.inner)
    if isinstance(dtype, pl.Struct):
        return any(holds_ids(field.dtype) for field in dtype.fields)
    return isinstance(dtype, pl.UInt64 | pl.Int128)


def node_column(ids: Int64s) -> pl.Series:
    """Make a column of nodes, or of lists of nodes if `ids` has two dimensions."""
    return pl.Series(np.ascontiguousarray(ids).view(np.uint64))


def relationship_column(ids: Int64s) -> pl.Series:
    return pl.Series(ids).cast(RELATIONSHIP)


def path_column(nodes: pl.Series, relationships: pl.Series) -> pl.Series:
    """Make a column of paths from a list of nodes and a list of relationships for each."""
    return pl.DataFrame({PATH_NODES: nodes, PATH_RELATIONSHIPS: relationships}).to_struct()


def ids_of(column: pl.Series) -> Int64s:
    """Read the ids in a column of nodes, relationships or cliques that has no nulls."""
    if isinstance(column.dtype, pl.Int128):
        column = column.cast(pl.Int64)
    return column.to_numpy().view(np.int64)


def ids_or_absent(column: pl.Series) -> Int64s:
    """Read the ids in a column of nodes or relationships, with `ABSENT` for each null."""
    if isinstance(column.dtype, pl.Null):
        return np.full(len(column), ABSENT)
    return ids_of(column.fill_null(ABSENT) if column.has_nulls() else column)


def missing(column: pl.Series) -> Bools:
    """Mark the nulls."""
    return column.is_null().to_numpy() if column.has_nulls() else np.zeros(len(column), np.bool_)


class Makers(NamedTuple):
    """How to make Python values of ids. The first two take a column, which may have nulls."""

    nodes: Callable[[pl.Series], list[Any]]
    relationships: Callable[[pl.Series], list[Any]]
    path: Callable[[list[Any], list[Any]], Any]


def _wrapped(wrap: Callable[[int], Any], column: pl.Series) -> list[Any]:
    return [None if id is None else wrap(id) for id in column.to_list()]


def _path_ids(nodes: list[NodeId], relationships: list[RelationshipId]) -> PathIds:
    return PathIds(tuple(node.id for node in nodes), tuple(link.id for link in relationships))


_AS_IDS = Makers(partial(_wrapped, NodeId), partial(_wrapped, RelationshipId), _path_ids)


def to_values(column: pl.Series, makers: Makers = _AS_IDS) -> list[Any]:
    """Turn a column into Python values, with ids as `NodeId`, `RelationshipId` or `PathIds`."""
    dtype = column.dtype
    if not holds_ids(dtype):
        return python_values(column)
    if not dtype.is_nested():
        return makers.nodes(column) if dtype == NODE else makers.relationships(column)
    absent = missing(column)
    if absent.any():
        present = iter(to_values(column.drop_nulls(), makers))
        return [None if is_absent else next(present) for is_absent in absent.tolist()]
    if not isinstance(dtype, pl.Struct):
        sizes, items = items_of(column)
        return cut_into_lists(to_values(items, makers), sizes)
    fields = column.struct.unnest()
    parts = [to_values(field, makers) for field in fields]
    if dtype == PATH:
        return list(map(makers.path, *parts, strict=True))
    return [dict(zip(fields.columns, row, strict=True)) for row in zip(*parts, strict=True)]


def from_values(values: Sequence[Any]) -> pl.Series:
    """Turn Python values into a column, as the reverse of `to_values`."""
    types = set(map(type, values)) - {type(None)}
    if types in ({NodeId}, {RelationshipId}):
        return pl.Series(
            [value and value.id for value in values],
            dtype=NODE if NodeId in types else RELATIONSHIP,
        )
    if types == {PathIds}:
        paths = [
            path and {PATH_NODES: list(path.nodes), PATH_RELATIONSHIPS: list(path.relationships)}
            for path in values
        ]
        return pl.Series(paths, dtype=PATH)
    return column_of(values)


def join(parts: Sequence[pl.Series]) -> pl.Series:
    """Put columns end to end."""
    if len(parts) > 1 and len({part.dtype for part in parts} - {pl.Null()}) > 1:
        return from_values([value for part in parts for value in to_values(part)])
    return stack(parts)


def pick(column: pl.Series, rows: Ints) -> pl.Series:
    """Take some rows. Long lists that would be repeated many times are shared instead."""
    if isinstance(column.dtype, pl.List) and len(rows) > 1:
        sizes = column.list.len().fill_null(0).to_numpy().astype(np.int64)
        if sizes[rows].sum() > _ITEMS_WORTH_COPYING * len(rows) + 2 * sizes.sum():
            distinct, places = np.unique(rows, return_inverse=True)
            return take(objects(to_values(take(column, distinct))), places)
    return take(column, rows)


def stretch(column: pl.Series, length: int) -> pl.Series:
    """Repeat a constant to the given length."""
    if len(column) == length:
        return column
    if isinstance(column.dtype, pl.List):
        return pick(column, np.zeros(length, np.int32))
    return column.new_from_index(0, length)


def common_length(columns: Sequence[pl.Series]) -> int:
    """Give the length of those among some columns that are not constants."""
    return next((len(column) for column in columns if len(column) != 1), 1)


def align(columns: Sequence[pl.Series]) -> list[pl.Series]:
    """Stretch the constants among some columns to the length of the others."""
    length = common_length(columns)
    return [stretch(column, length) for column in columns]


def merge(parts: Sequence[tuple[Ints, pl.Series]]) -> pl.Series:
    """Make one column from values for disjoint sets of rows that together are all rows."""
    column = join([stretch(values, len(rows)) for rows, values in parts])
    if len(parts) == 1:
        return column
    order = np.empty(len(column), np.int32)
    order[np.concatenate([rows for rows, _ in parts])] = np.arange(len(column))
    return take(column, order)


def by_type(operation: Callable[..., pl.Series], columns: Sequence[pl.Series]) -> pl.Series:
    """Apply an operation to each set of rows in which every column has values of one type."""
    if not any(map(holds_objects, columns)):
        return operation(*columns)
    length = common_length(columns)
    values = [column.to_list() if holds_objects(column) else None for column in columns]
    mixed = [cells * length if len(cells) == 1 else cells for cells in values if cells is not None]
    groups: dict[tuple[Type, ...], list[int]] = {}
    for row, cells in enumerate(zip(*mixed, strict=True)):
        groups.setdefault(tuple(map(type_of_value, cells)), []).append(row)

    def part(column: pl.Series, cells: list[Any] | None, rows: list[int]) -> pl.Series:
        if cells is None:
            return column if len(column) == 1 else take(column, np.array(rows))
        chosen = cells if len(cells) == 1 else [cells[row] for row in rows]
        # Rows may share one long list, which a typed column would copy for each.
        return objects(chosen) if isinstance(chosen[0], list) else from_values(chosen)

    parts = []
    for rows in groups.values():
        operands = (
            part(column, cells, rows) for column, cells in zip(columns, values, strict=True)
        )
        parts.append((np.array(rows), operation(*operands)))
    return merge(parts) if parts else pl.Series([])


def is_true(column: pl.Series, length: int) -> Bools:
    """Mark the values of a boolean column that are true rather than false or null."""
    if isinstance(column.dtype, pl.Null):
        return np.zeros(length, np.bool_)
    return flags(column) if len(column) == length else np.repeat(flags(column), length)
