"""Typed columns. A column that no single type can hold exactly is a series of Python objects.

    years = column_of([1995, None])  # Int64, of `Kind.INTEGER`.
    mixed = stack([years, column_of(["unknown"])])  # Objects, of `Kind.OTHER`: 1995 stays a number.
    narrowed(take(mixed, np.array([0])))  # Int64 again.

The functions here stand in for those of polars that would convert values, or cost more.
"""

import datetime as dt
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from cliquescope.core.arrays import Bools, Int32s, Int64s, Ints, offsets_of
from cliquescope.core.values.objects import Point


class Kind(StrEnum):
    """What an attribute holds."""

    INTEGER = "integer"
    FLOAT = "float"
    TEXT = "text"
    BOOLEAN = "boolean"
    DATE = "date"
    DATETIME = "datetime"
    INSTANT = "instant"
    TIME = "time"
    DURATION = "duration"
    SET = "set"
    NUMBERS = "numbers"
    POINT = "point"
    ZONED_TIME = "zoned_time"
    ZONED_DATETIME = "zoned_datetime"
    OTHER = "other"

    @property
    def dtype(self) -> pl.DataType:
        return _DTYPES.get(self, _OBJECT)

    @staticmethod
    def of(column: pl.Series) -> Kind:
        dtype = column.dtype
        return _kind_of_objects(column) if dtype == _OBJECT else _KINDS.get(dtype, Kind.OTHER)


_DTYPES: dict[Kind, pl.DataType] = {
    Kind.INTEGER: pl.Int64(),
    Kind.FLOAT: pl.Float64(),
    Kind.TEXT: pl.String(),
    Kind.BOOLEAN: pl.Boolean(),
    Kind.DATE: pl.Date(),
    Kind.DATETIME: pl.Datetime("us"),
    Kind.INSTANT: pl.Datetime("us", "UTC"),
    Kind.TIME: pl.Time(),
    Kind.DURATION: pl.Duration("us"),
    Kind.SET: pl.List(pl.String),
}
_OBJECT = pl.Object()
"""The type of the other kinds, since no type of polars keeps all that their values say."""
_TABLE_SPREAD = 4
_LISTS_WORTH_CUTTING = 500
_ROWS_PER_JOIN = 1_000_000
_KINDS = {dtype: kind for kind, dtype in _DTYPES.items()}
_PLAIN_KINDS = {
    int: Kind.INTEGER,
    float: Kind.FLOAT,
    str: Kind.TEXT,
    bool: Kind.BOOLEAN,
    dt.date: Kind.DATE,
    dt.timedelta: Kind.DURATION,
    Point: Kind.POINT,
}


def kind_of_value(value: Any) -> Kind:
    if isinstance(value, dt.datetime):
        if value.tzinfo is None:
            return Kind.DATETIME
        # A column of instants is in UTC, and would lose the offset.
        return Kind.ZONED_DATETIME if value.utcoffset() else Kind.INSTANT
    if isinstance(value, dt.time):
        return Kind.TIME if value.tzinfo is None else Kind.ZONED_TIME
    if isinstance(value, list):
        types = set(map(type, value))
        if types <= {str}:
            return Kind.SET
        return Kind.NUMBERS if types <= {int, float} else Kind.OTHER
    return _PLAIN_KINDS.get(type(value), Kind.OTHER)


def _kind_of_objects(column: pl.Series) -> Kind:
    found = set()
    for value in column:
        if value is not None:
            kind = Kind.NUMBERS if value == [] else kind_of_value(value)
            found.add(Kind.ZONED_DATETIME if kind is Kind.INSTANT else kind)
            if len(found) > 1:
                return Kind.OTHER
    return next((kind for kind in found if kind.dtype == _OBJECT), Kind.OTHER)


def objects(values: Sequence[Any]) -> pl.Series:
    """Hold values as Python objects, whatever their kinds."""
    return pl.Series(values, dtype=_OBJECT)


def with_fixed_offset(moment: dt.datetime) -> dt.datetime:
    """Replace a moment's time zone by its offset at that moment."""
    return moment.replace(tzinfo=dt.timezone(moment.utcoffset() or dt.timedelta()))


def nulls(length: int) -> pl.Series:
    return pl.Series([None]).new_from_index(0, length)


def column_of(values: Sequence[Any]) -> pl.Series:
    """Hold Python values in a typed column if they are all of one kind."""
    types = set(map(type, values)) - {type(None)}
    if not types:
        return nulls(len(values))
    if types <= _PLAIN_KINDS.keys():
        kinds = {_PLAIN_KINDS[python_type] for python_type in types}
    else:
        kinds = {kind_of_value(value) for value in values if value is not None}
    kind = kinds.pop() if len(kinds) == 1 else Kind.OTHER
    return pl.Series(values, dtype=kind.dtype)


def split_by_kind(column: pl.Series) -> Iterator[tuple[Kind, Int64s, pl.Series]]:
    """The rows and the values of each kind in a mixed column. Nulls are in none."""
    values, groups = column.to_list(), defaultdict[Kind, list[int]](list)
    for row, value in enumerate(values):
        if value is not None:
            groups[kind_of_value(value)].append(row)
    for kind, rows in groups.items():
        yield kind, np.array(rows), pl.Series([values[row] for row in rows], dtype=kind.dtype)


def narrowed(column: pl.Series) -> pl.Series:
    """Give a column of Python objects one type if it can have one, as part of a mixed one may."""
    return column_of(column.to_list()) if column.dtype == pl.Object else column


def stack(parts: Sequence[pl.Series]) -> pl.Series:
    """Join columns end to end without converting any value."""
    if len(parts) == 1:
        return parts[0]
    dtypes = {part.dtype for part in parts if part.null_count() < len(part)}
    dtypes = dtypes or {parts[0].dtype}
    if len(dtypes) > 1 or pl.Object() in dtypes:
        return column_of([value for part in parts for value in part.to_list()])
    dtype = dtypes.pop()
    return pl.concat(
        [part if part.dtype == dtype else nulls(len(part)).cast(dtype) for part in parts],
        rechunk=True,
    )


def take(column: pl.Series, rows: Ints) -> pl.Series:
    """Pick rows like `gather`, without building an expression, and for free if they are all."""
    if len(rows) == len(column) and (rows[1:] > rows[:-1]).all():
        return column
    index = rows.view(np.uint32) if rows.dtype == np.int32 else rows.astype(np.uint32)
    return column[pl.Series(index)]


def filtered(columns: Mapping[str, pl.Series], kept: Bools | pl.Series) -> dict[str, pl.Series]:
    """The marked rows of some columns. Keeping all or none costs nothing."""
    if kept.all():
        return dict(columns)
    if not kept.any():
        return {name: column.clear() for name, column in columns.items()}
    mask = pl.Series(kept)
    return {name: column.filter(mask) for name, column in columns.items()}


def flags(column: pl.Series) -> Bools:
    """Which values of a boolean column are true, rather than false or null."""
    # Filling nulls costs more than masking them.
    return (column & column.is_not_null() if column.has_nulls() else column).to_numpy(writable=True)


def locate(values: pl.Series, among: pl.Series) -> Int32s:
    """The position of each value in a column without repeats, or -1."""
    if values.dtype != among.dtype or among.is_empty():
        return np.full(len(values), -1, np.int32)
    if among.dtype == pl.Int64 and not (among.has_nulls() or values.has_nulls()):
        known = among.to_numpy()
        low, high = int(known.min()), int(known.max())
        if high - low < _TABLE_SPREAD * (len(known) + len(values)):  # A table beats a hash join.
            table = np.full(high - low + 2, -1, np.int32)
            table[known - low] = np.arange(len(known), dtype=np.int32)
            places = np.minimum((values.to_numpy() - low).view(np.uint64), len(table) - 1)
            return np.asarray(table.take(places.view(np.int64)))
    index = among.to_frame("value").with_columns(position=pl.int_range(pl.len(), dtype=pl.Int32))
    positions = np.empty(len(values), np.int32)
    step = max(_ROWS_PER_JOIN, 2 * len(among))  # A join copies the text that it is given.
    for start in range(0, len(values), step):
        part = values.slice(start, step).to_frame("value")
        found = part.join(index, "value", how="left", maintain_order="left")
        positions[start : start + step] = found["position"].fill_null(-1).to_numpy()
    return positions


def take_or_null(column: pl.Series, rows: Ints) -> pl.Series:
    """Like `take`, with a null for the row -1."""
    if column.is_empty():
        return nulls(len(rows))
    return column.gather(pl.Series(rows).replace(-1, None))


def where(condition: Bools, chosen: pl.Series, other: pl.Series) -> pl.Series:
    """Each row's value from one of two columns of the same length, without converting any."""
    if condition.all():
        return chosen
    if not condition.any():
        return other
    first = take(chosen, np.flatnonzero(condition))
    second = take(other, np.flatnonzero(~condition))
    places = np.where(condition, np.cumsum(condition) - 1, len(first) + np.cumsum(~condition) - 1)
    return take(stack([first, second]), places)


def _copy_numbers(rows: pl.DataFrame) -> Int32s:
    """How many equal rows come before each. Counting is slow, so only repeats are counted."""
    numbers = np.zeros(len(rows), np.int32)
    is_repeat = ~flags(rows.to_struct().is_first_distinct())
    if is_repeat.any():
        earlier_repeats = rows.filter(is_repeat).select(pl.int_range(pl.len()).over(rows.columns))
        numbers[is_repeat] = 1 + earlier_repeats.to_series().to_numpy()
    return numbers


def pair_up(rows: pl.DataFrame, among: pl.DataFrame) -> Int32s:
    """The position of an equal row for each row, or -1. The nth copy gets the nth copy."""
    if rows.is_empty() or among.is_empty():
        return np.full(len(rows), -1, np.int32)
    if rows.equals(among):
        return np.arange(len(rows), dtype=np.int32)
    index = among.with_columns(
        copy=_copy_numbers(among), position=pl.int_range(pl.len(), dtype=pl.Int32)
    )
    found = rows.with_columns(copy=_copy_numbers(rows)).join(
        index, [*among.columns, "copy"], how="left", nulls_equal=True, maintain_order="left"
    )
    return found["position"].fill_null(-1).to_numpy(writable=True)


def items_of(lists: pl.Series) -> tuple[Int64s, pl.Series]:
    """Give the size of each list in a typed column, and all their items. A null has none."""
    if isinstance(lists.dtype, pl.Array):
        lists = lists.arr.to_list()
    sizes = lists.list.len().fill_null(0).to_numpy().astype(np.int64)
    return sizes, lists.explode(empty_as_null=False, keep_nulls=False).alias("")


def in_lists(items: pl.Series, sizes: Int64s) -> pl.Series:
    """Cut a typed column into lists of the given sizes, as the reverse of `items_of`."""
    if len(sizes) == 1:
        return pl.Series([items])
    if len(items) and not items.dtype.is_nested() and (sizes == sizes[0]).all():
        return items.reshape((len(sizes), int(sizes[0]))).arr.to_list()
    filled = sizes > 0
    owners = pl.Series(np.repeat(np.flatnonzero(filled), sizes[filled])).set_sorted()
    groups = pl.DataFrame({"owner": owners, "item": items}).group_by("owner", maintain_order=True)
    lists = groups.agg("item")["item"].alias("")
    if filled.all():
        return lists
    empty_first = pl.concat([items.clear().alias("").implode(), lists], rechunk=True)
    return take(empty_first, np.cumsum(filled) * filled)


def cut_into_lists(values: list[Any], sizes: Int64s) -> list[list[Any]]:
    return [values[start:end] for start, end in pairwise(offsets_of(sizes).tolist())]


def python_values(column: pl.Series) -> list[Any]:
    """Do what `to_list` does. For many lists it is several times as fast."""
    if not isinstance(column.dtype, pl.List) or len(column) < _LISTS_WORTH_CUTTING:
        return column.to_list()
    sizes, items = items_of(column)
    lists: list[Any] = cut_into_lists(python_values(items), sizes)
    for row in np.flatnonzero(flags(column.is_null())).tolist():
        lists[row] = None
    return lists
