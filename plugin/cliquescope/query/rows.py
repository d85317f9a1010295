"""Batches of rows, and the streams of them that flow from operator to operator."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from cliquescope.core.arrays import Bools, Floats, Int64s, Ints
from cliquescope.core.runtime.limits import check_time, require_memory
from cliquescope.core.values.columns import nulls, take_or_null
from cliquescope.outliers.scorer import Scorer
from cliquescope.query.values.columns import BYTES_PER_ITEM, holds_objects, join, pick, stretch

BATCH_ROWS = 131_072
_BYTES_PER_OBJECT = 100


def _object_bytes(column: pl.Series) -> int:
    """Estimate a column's size from a sample, since a list may hold from nothing to millions."""
    sample = column.gather_every(len(column) // 32 + 1).to_list()
    items = sum(len(value) for value in sample if isinstance(value, list | dict))
    return len(column) * (_BYTES_PER_OBJECT + BYTES_PER_ITEM * items // max(1, len(sample)))


def _is_one_list(column: pl.Series) -> bool:
    return len(column) == 1 and isinstance(column.dtype, pl.List)


@dataclass(slots=True)
class Rows:
    """A batch of rows, held as columns. One list may stand for all rows, to spare its copies."""

    columns: dict[int, pl.Series]
    """By the number that the binder gave each column."""
    height: int
    copies: Int64s | None = None
    """How many rows each stands for. Set only when the consumer allows it."""

    def take(self, rows: Ints) -> Rows:
        index, columns = None, {}
        for number, column in self.columns.items():
            if isinstance(column.dtype, pl.List):
                columns[number] = column if len(column) == 1 else pick(column, rows)
                continue
            if index is None:
                index = pl.Series(rows.astype(np.uint32))
            columns[number] = column[index]
        return Rows(columns, len(rows), None if self.copies is None else self.copies[rows])

    def filter(self, kept: Bools) -> Rows:
        return self if kept.all() else self.take(np.flatnonzero(kept))

    def slice(self, start: int, stop: int) -> Rows:
        height = max(0, min(stop, self.height) - start)
        if height == self.height:
            return self
        start = min(start, self.height)
        columns = {
            number: column if _is_one_list(column) else column.slice(start, height)
            for number, column in self.columns.items()
        }
        return Rows(columns, height)

    def extend(self, columns: dict[int, pl.Series]) -> Rows:
        """Add or replace columns. One of length 1 holds for every row."""
        added = {
            number: column if _is_one_list(column) else stretch(column, self.height)
            for number, column in columns.items()
        }
        return Rows(self.columns | added, self.height, self.copies)

    def column(self, number: int) -> pl.Series:
        """Give a value for every row, even if one list stands for all."""
        return stretch(self.columns[number], self.height)

    @property
    def count(self) -> int:
        """How many rows these stand for."""
        return self.height if self.copies is None else int(self.copies.sum())

    @property
    def size(self) -> int:
        """The estimated size in bytes."""
        return sum(
            _object_bytes(column) if holds_objects(column) else int(column.estimated_size())
            for column in self.columns.values()
        )

    @staticmethod
    def concat(batches: Sequence[Rows]) -> Rows:
        if len(batches) == 1:
            return batches[0]
        columns = {}
        for number, first in batches[0].columns.items():
            if _is_one_list(first) and all(rows.columns[number] is first for rows in batches):
                columns[number] = first
            else:
                columns[number] = join([rows.column(number) for rows in batches])
        return Rows(columns, sum(batch.height for batch in batches))


ONE_ROW = Rows({}, 1)


class PushdownHints(NamedTuple):
    """What the consumer of a stream can do without. A producer is free to ignore it."""

    variables: frozenset[str] | None = None
    """If set, only these are read."""
    breaks_ties: bool = False
    """Whether the row's nodes are read too, named or not."""
    takes_copies: bool = False
    """Whether a row may stand for several."""
    enough: int | None = None
    """No more rows than this are read."""
    scorer: Scorer | None = None
    floor: Floats | None = None
    """Rows that `scorer` puts below this one value, which rises over time, are not needed."""

    def reading(self, variables: frozenset[str]) -> PushdownHints:
        """Give the hints for the source of an operator that reads some variables itself."""
        if self.variables is None:
            return EVERYTHING
        return PushdownHints(self.variables | variables, self.breaks_ties)


EVERYTHING = PushdownHints()
Stream = Callable[[PushdownHints], Iterator[Rows]]
"""A source of batches that can be run more than once. It yields no empty batch."""


class Buffer:
    """Rows that an operator must hold, within the memory limit."""

    def __init__(self, batches: Iterable[Rows] = ()) -> None:
        self.batches: list[Rows] = []
        self.height = self._size = 0
        for rows in batches:
            self.add(rows)

    def add(self, rows: Rows) -> None:
        check_time()
        self.batches.append(rows)
        self.height += rows.height
        self._size += rows.size
        require_memory(self._size)

    def drain(self) -> Rows:
        """Empty the buffer, and give its rows as one batch."""
        rows = Rows.concat(self.batches)
        self.batches, self.height, self._size = [], 0, 0
        return rows


def in_order_of(owner: int, batches: Iterable[Rows]) -> Iterator[Rows]:
    """Gather all rows into one batch, in the order of a column of row numbers and else as given."""
    buffer = Buffer(batches)
    if buffer.height:
        rows = buffer.drain()
        yield rows.take(np.argsort(rows.columns[owner].to_numpy(), kind="stable"))


class Extension(NamedTuple):
    """New columns for some incoming rows, with the number of the row that each extends."""

    owners: Int64s
    rows: Rows


def extended(
    incoming: Rows, extensions: Iterable[Extension], else_null: Iterable[int] | None = None
) -> Iterator[Rows]:
    """Join rows with their extensions.

    Given the new columns as `else_null`, a row that has no extension stays, in its place. The
    extensions must then come in the order of the rows.
    """
    done = 0
    for owners, rows in extensions:
        if else_null is not None:
            is_absent = np.ones(int(owners[-1]) + 1, np.bool_)
            is_absent[:done] = is_absent[owners] = False
            done = len(is_absent)
            if is_absent.any():
                owners, rows = _with_gaps(owners, rows, np.flatnonzero(is_absent))
        if incoming.columns:
            rows = Rows(incoming.take(owners).columns | rows.columns, rows.height, rows.copies)
        yield rows
    if else_null is not None and done < incoming.height:
        yield incoming.slice(done, incoming.height).extend(dict.fromkeys(else_null, nulls(1)))


def _with_gaps(owners: Int64s, rows: Rows, absent: Int64s) -> Extension:
    """Add a row of nulls for each absent owner, and keep the owners in order."""
    places = np.searchsorted(owners, absent)
    sources = np.insert(np.arange(rows.height), places, -1)
    columns = {number: take_or_null(rows.column(number), sources) for number in rows.columns}
    copies = None if rows.copies is None else np.insert(rows.copies, places, 1)
    return Extension(np.insert(owners, places, absent), Rows(columns, len(sources), copies))
