"""The operators and functions of lists, maps and paths, which keep typed columns typed."""

import operator
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from cliquescope.core.arrays import Bools, Int64s, offsets_of, run_starts, spread
from cliquescope.core.errors import QueryError
from cliquescope.core.runtime.limits import require_memory
from cliquescope.core.values.columns import take_or_null
from cliquescope.query.expressions.operators import EXACT_FLOATS, NESTED, largest
from cliquescope.query.expressions.overloads import apply, columnwise, map_rows, rowwise
from cliquescope.query.values.columns import (
    BYTES_PER_ITEM,
    PATH_NODES,
    PATH_RELATIONSHIPS,
    align,
    holds_objects,
    is_true,
    missing,
    pick,
    stretch,
    to_values,
    type_of,
    type_of_value,
)
from cliquescope.query.values.lists import (
    distinct_lists,
    field_of,
    flatten,
    is_typed_list,
    nest,
    owners_of,
)
from cliquescope.query.values.ordering import equal
from cliquescope.query.values.types import Type

_SHARED_ITEMS_WORTH_A_SET = 2000
"""Rows times items. Past this, a list that rows share is searched once for all of them."""


def _three_valued(answers: Bools, unknown: Bools) -> pl.Series:
    column = pl.Series(answers)
    return column.scatter(np.flatnonzero(unknown), None) if unknown.any() else column


def _count_each(marked: Bools, sizes: Int64s) -> Int64s:
    """Count the marked items of each list."""
    return np.bincount(owners_of(sizes)[marked], minlength=len(sizes))


# IN


def _contains(item: Any, items: list[Any] | None) -> bool | None:
    if items is None:
        return None
    outcomes = {equal(item, member) for member in items}
    if True in outcomes:
        return True
    return None if None in outcomes else False


def _in_one_list(item: pl.Series, items: pl.Series) -> pl.Series:
    _, members = flatten(items)
    known = members.drop_nulls()
    if known.dtype == pl.Int64 and item.dtype == pl.Float64 and largest(known) <= EXACT_FLOATS:
        known = known.cast(pl.Float64)
    is_comparable = known.dtype == item.dtype and type_of(item) not in NESTED
    if not len(known) or not is_comparable or holds_objects(item):
        listed = to_values(items)[0]
        return map_rows(lambda value: _contains(value, listed), item, takes_null=True)
    found = item.is_in((known.drop_nans() if known.dtype == pl.Float64 else known).implode())
    return found.replace(False, None) if members.has_nulls() else found


@columnwise("IN", None, Type.LIST, takes_null=True)
def _in(item: pl.Series, lists: pl.Series) -> pl.Series:
    if len(lists) == 1:
        return _in_one_list(item, lists)
    item, (distinct, places) = stretch(item, len(lists)), distinct_lists(lists)
    if len(distinct) < len(lists):
        sizes = np.array([len(items or ()) for items in distinct.to_list()])
        if sizes[places].sum() > _SHARED_ITEMS_WORTH_A_SET * len(distinct):
            runs = pairwise([*np.flatnonzero(run_starts(places)).tolist(), len(lists)])
            parts = (_in_one_list(item[start:end], lists[start : start + 1]) for start, end in runs)
            return pl.concat([part.cast(pl.Boolean) for part in parts])
    if not is_typed_list(lists):
        return map_rows(_contains, item, lists, takes_null=True)
    sizes, members = flatten(lists)
    found, unknown = np.zeros(len(lists), np.bool_), missing(lists)
    if len(members):
        same = apply("=", pick(item, owners_of(sizes)), members)
        found = _count_each(is_true(same, len(members)), sizes) > 0
        unknown = unknown | (~found & (_count_each(missing(same), sizes) > 0))
    return _three_valued(found, unknown)


# all, any, none and single


def _quantify(name: str, lists: pl.Series) -> pl.Series:
    sizes, outcomes = flatten(lists)
    types = set() if outcomes.dtype == pl.Boolean else set(map(type_of_value, to_values(outcomes)))
    if wrong := types - {Type.BOOLEAN, Type.NULL}:
        raise QueryError(f"The test must give true or false, not {wrong.pop()}")
    true = _count_each(is_true(outcomes, len(outcomes)), sizes)
    unknown = _count_each(missing(outcomes), sizes)
    false = sizes - true - unknown
    settled, answers = {
        "ALL": (false > 0, false == 0),
        "ANY": (true > 0, true > 0),
        "NONE": (true > 0, true == 0),
        "SINGLE": (true > 1, true == 1),
    }[name]
    return _three_valued(answers, missing(lists) | ((unknown > 0) & ~settled))


for _name in ("ALL", "ANY", "NONE", "SINGLE"):
    columnwise(_name, Type.LIST)(partial(_quantify, _name))


# Parts of lists


@columnwise("size", Type.LIST)
def _size(lists: pl.Series) -> pl.Series:
    if isinstance(lists.dtype, pl.List) and len(lists) == 1 and not lists.has_nulls():
        return pl.Series([len(lists[0])])  # As for a shortest path, where starting polars tells.
    if isinstance(lists.dtype, pl.List):
        return lists.list.len().cast(pl.Int64)
    return map_rows(len, lists)


@columnwise("[]", Type.LIST, Type.INTEGER)
def _item_at(lists: pl.Series, places: pl.Series) -> pl.Series:
    if not is_typed_list(lists):
        return map_rows(
            lambda items, at: items[at] if -len(items) <= at < len(items) else None, lists, places
        )
    sizes, items = flatten(lists)
    wanted = places.fill_null(2**62).to_numpy()
    wanted = np.where(wanted < 0, wanted + sizes, wanted)
    is_inside = (wanted >= 0) & (wanted < sizes)
    return take_or_null(items, np.where(is_inside, offsets_of(sizes)[:-1] + wanted, -1))


@columnwise("[..]", Type.LIST, Type.INTEGER, Type.INTEGER)
def _slice(lists: pl.Series, *bounds: pl.Series) -> pl.Series:
    if not is_typed_list(lists) or any(bound.has_nulls() for bound in bounds):
        return map_rows(lambda items, start, end: items[start:end], lists, *bounds)
    sizes, items = flatten(lists)
    start, end = (
        np.clip(np.where(places < 0, places + sizes, places), 0, sizes)
        for places in (bound.to_numpy() for bound in bounds)
    )
    kept = np.maximum(end - start, 0)
    require_memory(int(kept.sum()) * BYTES_PER_ITEM)
    _, places = spread(np.broadcast_to(offsets_of(sizes)[:-1] + start, len(kept)), kept)
    return nest(pick(items, places), kept, np.broadcast_to(missing(lists), len(kept)))


columnwise("head", Type.LIST)(lambda lists: _item_at(lists, pl.Series([0])))
columnwise("last", Type.LIST)(lambda lists: _item_at(lists, pl.Series([-1])))
columnwise("tail", Type.LIST)(lambda lists: _slice(lists, pl.Series([1]), pl.Series([2**62])))
rowwise("isEmpty", {Type.LIST, Type.MAP, Type.TEXT})(lambda value: not value)
rowwise("reverse", {Type.LIST, Type.TEXT})(lambda value: value[::-1])

# Making lists


def _join_lists(left: pl.Series, right: pl.Series) -> pl.Series:
    items = sum(int(_size(column).sum() or 0) for column in align([left, right]))
    require_memory(items * BYTES_PER_ITEM)
    return map_rows(operator.add, left, right)


for _symbol in ("+", "||"):
    columnwise(_symbol, Type.LIST, Type.LIST)(_join_lists)
rowwise("+", Type.LIST, None)(lambda items, item: [*items, item])
rowwise("+", None, Type.LIST)(lambda item, items: [item, *items])


def _numbers_between(first: int, last: int, step: int = 1) -> range:
    if step == 0:
        raise QueryError("The step of `range` cannot be 0")
    return range(first, last + (1 if step > 0 else -1), step)


@columnwise("range", Type.INTEGER, Type.INTEGER, Type.INTEGER, optional=1)
def _range(*bounds: pl.Series) -> pl.Series:
    rows = list(zip(*(column.to_list() for column in align(bounds)), strict=True))
    ranges = [range(0) if None in row else _numbers_between(*row) for row in rows]
    counts = [
        (numbers[-1] - numbers[0]) // numbers.step + 1 if numbers else 0 for numbers in ranges
    ]
    require_memory(sum(counts) * BYTES_PER_ITEM)
    sizes = np.array(counts, np.int64)
    owners, places = spread(np.zeros(len(sizes), np.int64), sizes)
    firsts, steps = (np.array([getattr(r, part) for r in ranges]) for part in ("start", "step"))
    absent = np.array([None in row for row in rows])
    return nest(pl.Series(firsts[owners] + steps[owners] * places), sizes, absent)


# Maps and paths

rowwise("[]", Type.MAP, Type.TEXT)(dict.get)
rowwise("keys", Type.MAP)(list)
rowwise("properties", Type.MAP)(dict)
columnwise("nodes", Type.PATH)(lambda paths: field_of(paths, PATH_NODES))
columnwise("relationships", Type.PATH)(lambda paths: field_of(paths, PATH_RELATIONSHIPS))
columnwise("length", Type.PATH)(lambda paths: _size(field_of(paths, PATH_RELATIONSHIPS)))
