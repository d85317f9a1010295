"""Takes columns of lists and maps apart and puts them together, with no Python object per item.

    sizes, items = flatten(lists)  # [[1, 2], null, [3]] gives [2, 0, 1] and [1, 2, 3].
    nest(items, sizes, missing(lists))  # The lists again.

Lists that no typed column holds go through Python.
"""

from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np
import polars as pl

from cliquescope.core.arrays import Bools, Int64s, offsets_of, run_starts, spread
from cliquescope.core.errors import QueryError
from cliquescope.core.runtime.limits import require_memory
from cliquescope.core.values.columns import (
    cut_into_lists,
    in_lists,
    items_of,
    nulls,
    objects,
    take,
    take_or_null,
)
from cliquescope.query.values.columns import (
    BYTES_PER_ITEM,
    PATH_NODES,
    align,
    from_values,
    holds_objects,
    join,
    to_values,
    type_of_value,
)
from cliquescope.query.values.types import Type

_FEWEST_TYPED_ITEMS = 32
"""Polars takes longer to start than Python takes for fewer."""


def is_typed_list(column: pl.Series) -> bool:
    return isinstance(column.dtype, pl.List | pl.Array)


def flatten(lists: pl.Series) -> tuple[Int64s, pl.Series]:
    """Give the size of each list, and all their items end to end. A null has no items."""
    if is_typed_list(lists):
        return items_of(lists)
    values = to_values(lists)
    if wrong := set(map(type_of_value, values)) - {Type.LIST, Type.NULL}:
        raise QueryError(f"Expected a list, not {wrong.pop()}")
    sizes = np.array([len(items or ()) for items in values], np.int64)
    require_memory(int(sizes.sum()) * BYTES_PER_ITEM)
    return sizes, from_values(list(chain.from_iterable(filter(None, values))))


def owners_of(sizes: Int64s) -> Int64s:
    """Give the number of the list that each item is in."""
    return np.repeat(np.arange(len(sizes)), sizes)


def nest(items: pl.Series, sizes: Int64s, absent: Bools | None = None) -> pl.Series:
    """Cut items into lists of the given sizes. The `absent` rows are null."""
    if holds_objects(items) or items.dtype == pl.Null:
        lists = objects(cut_into_lists(items.to_list(), sizes))
    else:
        lists = in_lists(items, sizes)
    if absent is None or not absent.any():
        return lists
    return take_or_null(lists, np.where(absent, -1, np.arange(len(lists))))


def distinct_lists(lists: pl.Series) -> tuple[pl.Series, Int64s]:
    """Give a list once where neighboring rows share it, and each row's place among the result."""
    if not holds_objects(lists):
        return lists, np.arange(len(lists))
    firsts = run_starts(np.array(list(map(id, lists.to_list())), np.int64))
    return take(lists, np.flatnonzero(firsts)), np.cumsum(firsts) - 1


def list_of(*columns: pl.Series) -> pl.Series:
    """Make a list for each row, of its value in each column."""
    aligned = align(columns)
    height, width = len(aligned[0]), len(aligned)
    if height * width < _FEWEST_TYPED_ITEMS or len({column.dtype for column in aligned}) > 1:
        return objects(list(map(list, zip(*map(to_values, aligned), strict=True))))
    row_by_row = np.arange(height * width).reshape(width, height).T.ravel()
    return nest(take(join(aligned), row_by_row), np.full(height, width))


def concatenated(parts: Sequence[tuple[Int64s, Int64s]]) -> tuple[Int64s, Int64s]:
    """Join flattened lists of numbers row by row: a row's items of one part, then of the next."""
    if len(parts[0][0]) == 1:
        joined = np.concatenate([items for _, items in parts])
        return np.array([len(joined)]), joined
    totals = np.sum([sizes for sizes, _ in parts], axis=0)
    offsets = offsets_of(totals)
    joined, starts = np.empty(offsets[-1], np.int64), offsets[:-1]
    for sizes, items in parts:
        _, places = spread(starts, sizes)
        joined[places], starts = items, starts + sizes
    return totals, joined


def map_of(entries: Mapping[str, pl.Series]) -> pl.Series:
    """Make a map for each row, of its value in each column."""
    if not entries:
        return objects([{}])
    aligned = align(list(entries.values()))
    is_typed = not any(holds_objects(column) or column.dtype == pl.Null for column in aligned)
    has_plain_names = all(name.isprintable() for name in entries) and PATH_NODES not in entries
    if is_typed and has_plain_names and len(aligned[0]) * len(aligned) >= _FEWEST_TYPED_ITEMS:
        return pl.DataFrame(dict(zip(entries, aligned, strict=True))).to_struct()
    rows = zip(*map(to_values, aligned), strict=True)
    return objects([dict(zip(entries, row, strict=True)) for row in rows])


def field_of(structs: pl.Series, name: str) -> pl.Series:
    """Read one entry of typed maps or paths."""
    fields = structs.struct.unnest()
    return fields[name].alias("") if name in fields.columns else nulls(len(structs))
