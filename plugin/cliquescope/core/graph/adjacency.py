"""Compressed sparse rows: the one representation of adjacency.

    path = Csr.undirected(np.array([0, 1]), np.array([1, 2]), node_count=3)  # 0 - 1 - 2
    path.offsets  # [0, 1, 3, 4]
    path.neighbors  # [1, 0, 2, 1], of which node 1 has those from offset 1 up to 3.

An entry is a position in `neighbors`. Weights are kept beside the graph, one per entry.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from cliquescope.core.arrays import (
    Floats,
    Int32s,
    Int64s,
    Ints,
    bucket,
    kernel,
    lower_bound,
    offsets_of,
    spread,
)


class Csr(NamedTuple):
    """A graph as a row of neighbors per node.

    Row `r` lists `neighbors[offsets[r]:offsets[r + 1]]`, ascending and without repeats.
    """

    offsets: Int64s
    neighbors: Int32s

    @classmethod
    def from_pairs(cls, rows: Ints, columns: Ints, row_count: int) -> Self:
        """Build the rows from pairs in any order, and merge repeated ones.

        >>> Csr.from_pairs(np.array([1, 0, 1]), np.array([4, 2, 4]), 2).neighbors.tolist()
        [2, 4]
        """
        near = np.ascontiguousarray(rows, np.int32)
        far = np.ascontiguousarray(columns, np.int32)
        return cls(*_compress(near, far, row_count))

    @classmethod
    def undirected(cls, first: Ints, second: Ints, node_count: int) -> Self:
        """The graph with these links, which must not be loops."""
        return cls.from_pairs(np.hstack([second, first]), np.hstack([first, second]), node_count)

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

    def links(self) -> tuple[Int32s, Int32s, Int64s]:
        """Each link of an undirected graph once: its lower end, its upper end and its entry."""
        rows = self.rows
        entries = np.flatnonzero(rows < self.neighbors)
        return rows[entries], self.neighbors[entries], entries

    def reverse(self) -> Int32s:
        """For each entry of an undirected graph, the entry that leads back."""
        _, entries = bucket(self.neighbors, self.row_count)
        return entries

    def split(self, parts: Sequence[Ints]) -> Iterator[tuple[Ints, Csr, Int64s]]:
        """Some whole components, each with its graph and where its entries were."""
        numbers, degrees = np.empty(self.row_count, np.int32), self.degrees
        for nodes in parts:
            numbers[nodes] = np.arange(len(nodes))
            entries = spread(self.offsets[nodes], degrees[nodes])[1]
            yield nodes, Csr(offsets_of(degrees[nodes]), numbers[self.neighbors[entries]]), entries

    def only(self, entries: Int64s) -> Csr:
        """Keep some entries, given in ascending order."""
        return Csr(np.searchsorted(entries, self.offsets), self.neighbors[entries])

    def among(self, nodes: Ints, types: int = 1) -> tuple[Csr, Int64s]:
        """The graph on some nodes, given in ascending order, and where its entries were."""
        offsets, neighbors, entries = _among(*self, nodes.astype(np.int32), types)
        return Csr(offsets, neighbors), entries

    def around(self, roots: Ints, types: int = 1) -> tuple[Int32s, Csr, Int64s]:
        """Some roots and their neighbors, the graph among them, and where its entries were.

        Nodes keep their order. A node has `types` rows in a row.
        """
        starts = self.offsets[::types]
        inside = np.zeros(len(starts) - 1, np.bool_)
        inside[roots] = True
        inside[self.neighbors[spread(starts[roots], starts[roots + 1] - starts[roots])[1]]] = True
        nodes = np.flatnonzero(inside).astype(np.int32)
        return nodes, *self.among(nodes, types)

    def matrix(self, weights: Floats | None = None) -> Any:
        """Give the graph as a square sparse matrix of scipy's, with ones or a weight per entry."""
        from scipy.sparse import csr_array  # Slow to import, and most calls do without.

        values = np.ones(len(self.neighbors)) if weights is None else weights
        offsets = self.offsets.astype(np.int32) if len(values) < 2**31 else self.offsets
        return csr_array((values, self.neighbors, offsets), (self.row_count,) * 2)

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
def _among(
    offsets: Int64s, neighbors: Int32s, nodes: Int32s, types: int
) -> tuple[Int64s, Int32s, Int64s]:
    numbers = np.zeros(len(offsets), np.int32)  # From 1, so that untouched pages cost nothing.
    room = 1
    for number, node in enumerate(nodes):
        numbers[node] = number + 1
        room += offsets[(node + 1) * types] - offsets[node * types]
    starts, size = np.zeros(len(nodes) * types + 1, np.int64), 0
    kept, entries = np.empty(room, np.int32), np.empty(room, np.int64)
    for number, node in enumerate(nodes):
        for kind in range(types):
            for entry in range(offsets[node * types + kind], offsets[node * types + kind + 1]):
                kept[size], entries[size] = numbers[np.uint32(neighbors[entry])] - 1, entry
                size += kept[size] >= 0
            starts[number * types + kind + 1] = size
    return starts, kept[:size], entries[:size]


@kernel
def _find(offsets: Int64s, neighbors: Int32s, rows: Int32s, columns: Int32s) -> Int64s:
    positions = np.empty(len(rows), np.int64)
    for index in range(len(rows)):
        end = offsets[rows[index] + 1]
        low = lower_bound(neighbors, offsets[rows[index]], end, columns[index])
        positions[index] = low if low < end and neighbors[low] == columns[index] else -1
    return positions
