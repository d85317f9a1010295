"""Neo4j's two orders of values: the total one that sorts and groups, and the one of `=` and `<`."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
import polars as pl

from cliquescope.core.arrays import Int64s, Ints, kernel
from cliquescope.core.values.durations import DAY, parts_of
from cliquescope.query.values.columns import NODE, to_values, type_of_value
from cliquescope.query.values.types import NUMBER, Type

_RANKS: list[str] = [Type.MAP, Type.NODE, Type.RELATIONSHIP, Type.LIST, Type.PATH, Type.POINT]
_RANKS += [Type.OTHER, Type.INSTANT, Type.DATETIME, Type.DATE, Type.ZONED_TIME, Type.TIME]
_RANKS += [Type.DURATION, Type.TEXT, Type.BOOLEAN, "number", "nan", Type.NULL]
_ROWS_WORTH_POLARS = 1500
_RANK = {name: rank for rank, name in enumerate(_RANKS)}


def _family(value: Any) -> str:
    name = type_of_value(value)
    return "number" if name in NUMBER else name


def sort_key(value: Any) -> tuple[Any, ...]:
    """Give a value's place in the total order: the rank of its type, then its rank within that."""
    family = "nan" if value != value else _family(value)
    rank = _RANK[family]
    match family:
        case Type.MAP:
            names = sorted(value)
            return rank, len(names), tuple(names), tuple(sort_key(value[name]) for name in names)
        case Type.LIST:
            return rank, tuple(map(sort_key, value))
        case Type.NODE | Type.RELATIONSHIP:
            return rank, value.id
        case Type.PATH:
            return rank, tuple(zip_longest(value.nodes, value.relationships, fillvalue=-1))
        case Type.DURATION:  # Neo4j takes a month as a twelfth of the average year.
            parts = parts_of(value)
            length = parts.months * 2_629_746_000_000 + parts.days * DAY + parts.microseconds
            return rank, length, tuple(parts)
        case Type.INSTANT | Type.ZONED_TIME:
            return rank, value, value.utcoffset()
        case "nan" | Type.NULL | Type.OTHER:
            return rank, repr(value)
    return rank, value


def sortable(column: pl.Series) -> pl.Series:
    """Make a column that polars sorts and groups as Neo4j does the given one. Nulls stay null."""
    if column.dtype == pl.Null:
        return column.cast(pl.Boolean)
    if column.dtype != pl.Object and not column.dtype.is_nested():
        return column
    keys = [None if value is None else sort_key(value) for value in to_values(column)]
    ranks = {key: rank for rank, key in enumerate(sorted({key for key in keys if key}))}
    return pl.Series([ranks[key] if key else None for key in keys], dtype=pl.Int64)


def sortable_frame(columns: Iterable[pl.Series]) -> pl.DataFrame:
    return pl.DataFrame({str(index): sortable(column) for index, column in enumerate(columns)})


def sorted_rows(keys: Sequence[tuple[pl.Series, bool]]) -> Ints:
    """Order rows by some columns, each perhaps descending. Null is largest, and ties keep order."""
    if len(keys[0][0]) < _ROWS_WORTH_POLARS and all(_is_plain(column) for column, _ in keys):
        ascending = [
            _inverted(column) if descends else column.to_numpy() for column, descends in keys
        ]
        if not any(values.dtype.kind == "f" and np.isnan(values).any() for values in ascending):
            return np.lexsort(ascending[::-1])
    frame, descending = sortable_frame(column for column, _ in keys), [way for _, way in keys]
    nulls_last = [not descends for descends in descending]
    order = pl.arg_sort_by(
        frame.columns, descending=descending, nulls_last=nulls_last, maintain_order=True
    )
    return frame.select(order).to_series().to_numpy()


def _is_plain(column: pl.Series) -> bool:
    return isinstance(column.dtype, pl.Int64 | pl.UInt64 | pl.Float64) and not column.has_nulls()


def _inverted(column: pl.Series) -> Any:
    """Give numbers that sort the other way. Negating the smallest integer would overflow."""
    return -column.to_numpy() if column.dtype == pl.Float64 else ~column.to_numpy()


def group_rows(keys: Sequence[pl.Series], height: int) -> tuple[Int64s, Int64s]:
    """Number each row's group in order of appearance, and list each group's first row."""
    if not keys:
        return np.zeros(height, np.int64), np.zeros(min(height, 1), np.int64)
    return _number_groups(*_codes(sortable_frame(keys)))


def _codes(frame: pl.DataFrame) -> tuple[Int64s, int]:
    """Give each row a small number that equal rows share, and give a bound on those numbers."""
    only = frame.to_series()
    if frame.width == 1 and only.dtype in (pl.Int64, NODE) and len(only) and not only.has_nulls():
        values = only.to_numpy().view(np.int64)
        low, high = int(values.min()), int(values.max())
        if high - low < 8 * len(values) + 1000:
            return values - low, high - low + 1
    first = frame.with_row_index().select(pl.col("index").first().over(frame.columns))
    return first.to_series().to_numpy().astype(np.int64), len(frame)


@kernel
def _number_groups(codes: Int64s, bound: int) -> tuple[Int64s, Int64s]:
    numbers = np.full(bound, -1, np.int32)
    groups, firsts = np.empty(len(codes), np.int64), np.empty(len(codes), np.int64)
    count = 0
    for row, code in enumerate(codes):
        if numbers[code] < 0:
            numbers[code], firsts[count] = count, row
            count += 1
        groups[row] = numbers[code]
    return groups, firsts[:count]


def group_like_neo4j(keys: Sequence[pl.Series], height: int) -> tuple[Int64s, Int64s]:
    """Group as `group_rows` does, but make each NaN a group of its own."""
    nan = np.zeros(height, np.bool_)
    for key in keys:
        if key.dtype == pl.Float64:
            nan |= key.is_nan().fill_null(False).to_numpy()
        elif key.dtype == pl.Object:
            nan |= np.array([value != value for value in key.to_list()], np.bool_)
    apart = [pl.Series(np.where(nan, np.arange(height), -1))] if nan.any() else []
    return group_rows([*keys, *apart], height)


def equal(first: Any, second: Any) -> bool | None:
    """Compare two values as `=` does. None means that a null leaves the answer unknown."""
    if first is None or second is None:
        return None
    family = _family(first)
    if family != _family(second):
        return False
    if family not in (Type.LIST, Type.MAP):
        is_zoned = family in (Type.INSTANT, Type.ZONED_TIME)
        return sort_key(first) == sort_key(second) if is_zoned else bool(first == second)
    if len(first) != len(second) or (family == Type.MAP and first.keys() != second.keys()):
        return False
    places = first if family == Type.MAP else range(len(first))
    outcomes = {equal(first[at], second[at]) for at in places}
    if False in outcomes:
        return False
    return None if None in outcomes else True


def compare(first: Any, second: Any) -> int | None:
    """Give the sign of the difference, or None for values that have no order."""
    family = _family(first)
    if (
        family != _family(second)
        or family in (Type.NULL, Type.DURATION, Type.POINT, Type.OTHER)
        or first != first
        or second != second
    ):
        return None
    if family == Type.MAP and first.keys() == second.keys():
        names = sorted(first)
        return compare([first[name] for name in names], [second[name] for name in names])
    if family == Type.LIST:
        for left, right in zip(first, second, strict=False):
            if (sign := compare(left, right)) != 0:
                return sign
        first, second = len(first), len(second)
    return (sort_key(first) > sort_key(second)) - (sort_key(first) < sort_key(second))
