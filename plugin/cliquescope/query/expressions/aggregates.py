"""Aggregate functions. Each reduces a column to a value per group, passing over nulls."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from cliquescope.core.arrays import Int64s, bucket
from cliquescope.core.errors import QueryError
from cliquescope.core.values.columns import take
from cliquescope.query import syntax as s
from cliquescope.query.expressions import durations
from cliquescope.query.expressions.operators import narrow
from cliquescope.query.values.columns import (
    from_values,
    holds_objects,
    missing,
    to_values,
    type_of,
    type_of_value,
)
from cliquescope.query.values.lists import nest
from cliquescope.query.values.ordering import sort_key
from cliquescope.query.values.types import NUMBER, Type

Reducer = Callable[[pl.Series, Int64s, int], pl.Series]
"""Takes values, each one's group and the number of groups."""


@dataclass(frozen=True)
class Aggregate:
    """How one aggregate function is computed."""

    reduce: Callable[..., pl.Series]
    """A `Reducer`, after any constant arguments."""
    repeatable: bool = False
    """Whether reducing partial results gives the whole result, so that rows need not be held."""
    constants: int = 0
    """How many constant arguments follow the values, such as the share of a percentile."""


def _in_polars(
    build: Callable[[pl.Expr], pl.Expr], column: pl.Series, groups: Int64s, count: int
) -> pl.Series:
    frame = pl.DataFrame({"group": groups, "value": column})
    if count == 1:
        return frame.select(build(pl.col("value"))).to_series()
    return frame.group_by("group").agg(build(pl.col("value"))).sort("group")["value"]


def _in_python(
    reduce: Callable[[list[Any]], Any], column: pl.Series, groups: Int64s, count: int
) -> pl.Series:
    members: list[list[Any]] = [[] for _ in range(count)]
    for group, value in zip(groups.tolist(), to_values(column), strict=True):
        if value is not None:
            members[group].append(value)
    return from_values(list(map(reduce, members)))


def _collect(column: pl.Series, groups: Int64s, count: int) -> pl.Series:
    if column.has_nulls():
        column, groups = column.drop_nulls(), groups[~missing(column)]
    offsets, order = bucket(groups, count)
    return nest(take(column, order), np.diff(offsets))


def _durations(column: pl.Series) -> bool:
    if holds_objects(column):
        return set(map(type_of_value, column)) - {Type.NULL} == {Type.DURATION}
    return isinstance(column.dtype, pl.Duration) and column.count() > 0


def _numbers(column: pl.Series) -> pl.Series:
    """Check that a column holds only numbers. One with only nulls becomes a column of integers."""
    if column.dtype == pl.Object:
        types = set(map(type_of_value, column.to_list()))
    else:
        types = {type_of(column)} if column.null_count() < len(column) else set()
    if wrong := types - NUMBER - {Type.NULL}:
        raise QueryError(f"This aggregate needs numbers, not {wrong.pop()}")
    if types - {Type.NULL}:
        return column
    return pl.Series([None], dtype=pl.Int64).new_from_index(0, len(column))


def _sum(column: pl.Series, groups: Int64s, count: int) -> pl.Series:
    if _durations(column):
        return _in_python(durations.total, column, groups, count)
    column = _numbers(column)
    if column.dtype == pl.Int64:
        values = column.fill_null(0).to_numpy() if column.has_nulls() else column.to_numpy()
        largest = max(int(values.max(initial=0)), -int(values.min(initial=0)))
        if largest * len(values) >= 2**63:  # The sum could overflow.
            return narrow(_in_polars(pl.Expr.sum, column.cast(pl.Int128), groups, count))
        totals = np.zeros(count, np.int64)
        np.add.at(totals, groups, values)
        return pl.Series(totals)
    if column.dtype == pl.Float64:
        filled = groups[~missing(column)] if column.has_nulls() else groups
        if np.bincount(filled, minlength=count).all():
            return pl.Series(np.bincount(filled, column.drop_nulls().to_numpy(), count))
    return _in_python(_checked_sum, column, groups, count)  # A sum of no floats is the integer 0.


def _checked_sum(values: list[Any]) -> Any:
    total = sum(values)
    if isinstance(total, int) and total:
        return narrow(pl.Series([total], dtype=pl.Int128))[0]
    return total


def _extreme(largest: bool, column: pl.Series, groups: Int64s, count: int) -> pl.Series:
    if column.dtype in (pl.Object, pl.Null) or column.dtype.is_nested():
        return _in_python(
            partial(max if largest else min, key=sort_key, default=None), column, groups, count
        )
    if column.dtype == pl.Int64 and count > 1:  # The groups have numbers, so nothing needs hashing.
        start = -(2**63) if largest else 2**63 - 1
        best = np.full(count, start)
        better = np.maximum if largest else np.minimum
        better.at(best, groups, column.fill_null(start).to_numpy())
        if (best != start).all():
            return pl.Series(best)
    highest = pl.Expr.nan_max if column.dtype == pl.Float64 else pl.Expr.max
    return _in_polars(highest if largest else pl.Expr.min, column, groups, count)


def _floats(column: pl.Series) -> pl.Series:
    column = _numbers(column)
    if column.dtype == pl.Object:
        return pl.Series(column.to_list(), dtype=pl.Float64)
    return column.cast(pl.Float64)


def _mean(column: pl.Series, groups: Int64s, count: int) -> pl.Series:
    if _durations(column):
        raise QueryError(
            "`avg` of durations is not supported", "average a field, such as `.seconds`."
        )
    return _in_polars(pl.Expr.mean, _floats(column), groups, count)


def _deviation(ddof: int, column: pl.Series, groups: Int64s, count: int) -> pl.Series:
    return _in_polars(
        lambda value: pl.when(value.count() > 0).then(value.std(ddof).fill_null(0.0)),
        _floats(column),
        groups,
        count,
    )


def _percentile(
    continuous: bool, share: object, column: pl.Series, groups: Int64s, count: int
) -> pl.Series:
    if not isinstance(share, int | float) or not 0 <= share <= 1:
        raise QueryError("A percentile must be a number from 0 to 1")

    def pick(values: list[Any]) -> Any:
        ordered = sorted(values, key=sort_key)
        if not ordered:
            return None
        if not continuous:
            return ordered[max(0, math.ceil(share * len(ordered)) - 1)]
        place = share * (len(ordered) - 1)
        low, high = math.floor(place), math.ceil(place)
        if low == high:
            return ordered[low]
        return ordered[low] * (high - place) + ordered[high] * (place - low)

    return _in_python(pick, _numbers(column), groups, count)


def _count(column: pl.Series, groups: Int64s, count: int) -> pl.Series:
    present = groups[column.is_not_null().to_numpy()] if column.has_nulls() else groups
    return pl.Series(np.bincount(present, minlength=count))


AGGREGATES = {
    "count": Aggregate(_count),
    "sum": Aggregate(_sum, repeatable=True),
    "min": Aggregate(partial(_extreme, False), repeatable=True),
    "max": Aggregate(partial(_extreme, True), repeatable=True),
    "avg": Aggregate(_mean),
    "collect": Aggregate(_collect),
    "stdev": Aggregate(partial(_deviation, 1)),
    "stdevp": Aggregate(partial(_deviation, 0)),
    "percentilecont": Aggregate(partial(_percentile, True), constants=1),
    "percentiledisc": Aggregate(partial(_percentile, False), constants=1),
}


def aggregates_in(expression: s.Syntax) -> list[s.Call]:
    """List the calls in an expression that aggregate the rows around it."""
    if isinstance(expression, s.Call) and expression.name in AGGREGATES:
        return [expression]
    if isinstance(expression, s.Subquery):
        return []
    if isinstance(expression, s.Comprehension):
        return aggregates_in(expression.source)
    if isinstance(expression, s.Reduce):
        return aggregates_in(expression.initial) + aggregates_in(expression.source)
    return [call for child in expression.children() for call in aggregates_in(child)]
