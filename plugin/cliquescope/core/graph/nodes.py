"""Node ids, and sets of nodes numbered densely for kernels.

A node's id is its table's number in the high 32 bits and its row in the low ones. Tables are in
label order and rows in key order, so ids sort by label and key, whatever the store.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cliquescope.core.arrays import Bools, Int32s, Int64s, Ints, bucket, offsets_of

ABSENT = 2**63 - 1
"""The id that stands for a null. It is in no table."""


@dataclass(frozen=True, slots=True)
class NodeId:
    """A node's id, wrapped so that it cannot be taken for a key or a number."""

    id: int


def node_ids(table: int, rows: Ints) -> Int64s:
    return np.add(rows, table << 32, dtype=np.int64)


def table_of(ids: Int64s) -> Int64s:
    return ids >> 32


def row_of(ids: Int64s) -> Int32s:
    return ids.astype(np.int32)


def places_by_table(ids: Int64s) -> Iterator[tuple[Int32s, int]]:
    """Yield the places of each table's ids, with the table's number."""
    tables = table_of(ids)
    starts, places = bucket(tables, int(tables.max(initial=0)) + 1)
    for number in np.flatnonzero(np.diff(starts)).tolist():
        yield places[starts[number] : starts[number + 1]], number


class NodeSet:
    """The nodes that carry any of some labels, numbered from 0 in id order."""

    def __init__(
        self, labels: tuple[str, ...] | None, members: Mapping[int, Bools], stamps: frozenset[str]
    ) -> None:
        self.labels = labels
        """None stands for every node."""
        self.stamps = stamps
        self.tables = tuple(members)
        parts = [node_ids(table, np.flatnonzero(mask)) for table, mask in members.items()]
        self.ids: Int64s = np.concatenate([np.empty(0, np.int64), *parts])
        self.members = members

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def is_whole_table(self) -> bool:
        """Whether the set is exactly one table, so that a node's number is its row."""
        return len(self.tables) == 1 and len(self) == len(self.members[self.tables[0]])

    @cached_property
    def _numbers(self) -> tuple[Int64s, Int32s]:
        """Where each table's rows start, or -1, among the numbers of all the set's tables' rows."""
        starts = np.full(max(self.tables, default=0) + 2, -1)
        sizes = np.array([len(mask) for mask in self.members.values()], np.int64)
        starts[list(self.tables)] = offsets_of(sizes)[:-1]
        members = np.concatenate([*self.members.values(), [False]])
        return starts, np.where(members, np.cumsum(members) - 1, -1).astype(np.int32)

    def ids_at(self, numbers: Int32s) -> Int64s:
        """Give the ids of the nodes with these numbers."""
        return node_ids(self.tables[0], numbers) if self.is_whole_table else self.ids.take(numbers)

    def number_rows(self, table: int, rows: Int32s) -> Int32s:
        """Number the rows of one of the set's tables, with -1 for those outside the set."""
        if self.is_whole_table:
            return rows
        starts, numbers = self._numbers
        return numbers[starts[table] :][rows]

    def number(self, ids: Int64s) -> Int32s:
        """Number nodes, with -1 for those outside the set."""
        tables, rows = table_of(ids), row_of(ids)
        if self.is_whole_table:
            return np.where(tables == self.tables[0], rows, np.int32(-1))
        starts, numbers = self._numbers
        firsts = starts.take(tables, mode="clip")
        return numbers.take(np.where(firsts < 0, -1, firsts + rows))
