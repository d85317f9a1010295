"""Compressed sparse rows: the one representation of adjacency."""

from typing import NamedTuple, Self

import numpy as np

from cliquescope.graph.arrays import Int32s, Int64s, Ints, kernel


class Csr(NamedTuple):
    """Row `r` lists `neighbors[offsets[r]:offsets[r + 1]]`, ascending and without repeats."""

    offsets: Int64s
    neighbors: Int32s

    @classmethod
    def from_pairs(cls, rows: Ints, columns: Ints, row_count: int) -> Self:
        """Merge repeated pairs, whatever their order.

        >>> Csr.from_pairs(np.array([1, 0, 1]), np.array([4, 2, 4]), 2).neighbors.tolist()
        [2, 4]
        """
        near, far = (np.ascontiguousarray(each, np.int32) for each in (rows, columns))
        return cls(*_compress(near, far, row_count))

    @property
    def row_count(self) -> int:
        return len(self.offsets) - 1

    @property
    def degrees(self) -> Int64s:
        return np.diff(self.offsets)

    @property
    def rows(self) -> Int32s:
        """The row of each entry."""
        return np.repeat(np.arange(self.row_count, dtype=np.int32), self.degrees)

    def find(self, rows: Ints, columns: Ints) -> Int64s:
        """The position of each pair among the entries, or -1."""
        return _find(self.offsets, self.neighbors, rows.astype(np.int32), columns.astype(np.int32))


@kernel
def _compress(rows: Int32s, columns: Int32s, row_count: int) -> tuple[Int64s, Int32s]:
    """A counting sort by row. Most callers' pairs leave each row sorted, or nearly."""
    cursors = np.zeros(row_count + 2, np.int64)
    for row in rows:
        cursors[np.uint32(row + 2)] += 1
    offsets = np.cumsum(cursors)
    neighbors = np.empty(len(rows), np.int32)
    for index in range(len(rows)):
        row = np.uint32(rows[index] + 1)
        neighbors[np.uint64(offsets[row])] = columns[index]
        offsets[row] += 1
    start = size = 0
    for number in range(row_count):
        end, ordered = offsets[number + 1], True
        for entry in range(start + 1, end):
            ordered &= neighbors[entry - 1] <= neighbors[entry]
        if not ordered:
            _sort(neighbors, start, end)
        previous = -1
        for entry in range(start, end):
            neighbors[size] = neighbor = neighbors[entry]
            size += neighbor != previous
            previous = neighbor
        offsets[number + 1], start = size, end
    return offsets[:-1], neighbors[:size]


@kernel
def _sort(values: Int32s, start: int, end: int) -> None:
    if end - start > 48:
        values[start:end].sort()
        return
    for entry in range(start + 1, end):
        value, place = values[entry], entry
        while place > start and values[place - 1] > value:
            values[place] = values[place - 1]
            place -= 1
        values[place] = value


@kernel
def _find(offsets: Int64s, neighbors: Int32s, rows: Int32s, columns: Int32s) -> Int64s:
    positions = np.empty(len(rows), np.int64)
    for index in range(len(rows)):
        low = offsets[rows[index]]
        end = high = offsets[rows[index] + 1]
        while low < high:
            middle = (low + high) >> 1
            if neighbors[middle] < columns[index]:
                low = middle + 1
            else:
                high = middle
        positions[index] = low if low < end and neighbors[low] == columns[index] else -1
    return positions
