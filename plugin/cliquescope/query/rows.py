"""Batches of rows, and the streams of them that flow from clause to clause."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from cliquescope.core.arrays import Bools, Floats, Int64s, Ints
from cliquescope.core.runtime.limits import check_time, require_memory
from cliquescope.outliers.scorer import Scorer
from cliquescope.query.values import BYTES_PER_ITEM, join, positions, stretch

BATCH_ROWS = 131_072
_BYTES_PER_OBJECT = 100


def _object_bytes(column: pl.Series) -> int:
    """Estimate a column's size from a sample, since a list may hold from nothing to millions."""
    sample = column.gather_every(len(column) // 32 + 1).to_list()
    items = sum(len(value) for value in sample if isinstance(value, list | dict))
    return len(column) * (_BYTES_PER_OBJECT + BYTES_PER_ITEM * items // max(1, len(sample)))


@dataclass(frozen=True)
class Rows:
    """A batch of rows, held as columns."""

    columns: dict[int, pl.Series]
    """By the number that the binder gave each column."""
    height: int
    copies: Int64s | None = None
    """How many rows each stands for. Set only when the consumer allows it."""

    def take(self, rows: Ints) -> Rows:
        index = positions(rows)
        columns = {number: column[index] for number, column in self.columns.items()}
        return Rows(columns, len(rows), None if self.copies is None else self.copies[rows])

    def filter(self, kept: Bools) -> Rows:
        return self if kept.all() else self.take(np.flatnonzero(kept))

    def slice(self, start: int, stop: int) -> Rows:
        height = max(0, min(stop, self.height) - start)
        if height == self.height:
            return self
        start = min(start, self.height)
        columns = {number: column.slice(start, height) for number, column in self.columns.items()}
        return Rows(columns, height)

    def extend(self, columns: dict[int, pl.Series]) -> Rows:
        """Add or replace columns. One of length 1 is repeated for every row."""
        added = {number: stretch(column, self.height) for number, column in columns.items()}
        return Rows(self.columns | added, self.height, self.copies)

    @property
    def size(self) -> int:
        """The estimated size in bytes."""
        return sum(
            _object_bytes(column) if column.dtype == pl.Object else int(column.estimated_size())
            for column in self.columns.values()
        )

    @staticmethod
    def concat(batches: Sequence[Rows]) -> Rows:
        if len(batches) == 1:
            return batches[0]
        columns = {
            number: join([batch.columns[number] for batch in batches])
            for number in batches[0].columns
        }
        return Rows(columns, sum(batch.height for batch in batches))


ONE_ROW = Rows({}, 1)


@dataclass(frozen=True)
class PushdownHints:
    """What the consumer of a stream can do without. A producer is free to ignore it."""

    variables: frozenset[str] | None = None
    """If set, only these are read, and a row may stand for several copies."""
    scorer: Scorer | None = None
    floor: Floats | None = None
    """Rows that `scorer` puts below this one value, which rises over time, are not needed."""


EVERYTHING = PushdownHints()
Stream = Callable[[PushdownHints], Iterator[Rows]]
"""A source of batches that can be run more than once. It yields no empty batch."""


class Buffer:
    """Rows that a clause must hold, within the memory limit."""

    def __init__(self) -> None:
        self.batches: list[Rows] = []
        self.height = self._size = 0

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
