"""Reads where stored records came from, and plans what a load adds to that log."""

from typing import NamedTuple

import numpy as np
import polars as pl

from cliquescope.core.arrays import Bools, Int32s, Int64s, Ints
from cliquescope.core.graph.schema import Edges, EdgeSchema, NodeSchema
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.loads.origins import (
    Entries,
    Places,
    Source,
    TableName,
    joined,
    node_marks,
    relationship_marks,
)
from cliquescope.core.values.digests import digests_of

_FEW_RECORDS = 1000


def node_places(snapshot: Snapshot, table: NodeSchema, rows: Ints | None = None) -> Places:
    """Look up where some nodes of a table came from, or else each in row order."""
    keys = snapshot.keys(table)
    marks = node_marks(digests_of(keys if rows is None else keys.gather(rows)))
    return _places(snapshot, table.label, marks)


def _places(snapshot: Snapshot, table: TableName, marks: pl.DataFrame) -> Places:
    identities = marks["identity"] if len(marks) <= _FEW_RECORDS else None
    return snapshot.reader.origins.entries(table, identities).places_of(marks)


def marks_of(snapshot: Snapshot, table: EdgeSchema, edges: Edges) -> pl.DataFrame:
    """Give what the log knows some relationships by."""

    def digests(label: str, rows: Int32s) -> Int64s:
        keys = snapshot.keys(snapshot.table(label))
        return digests_of(keys.gather(rows)) if len(rows) < len(keys) else digests_of(keys)[rows]

    sources, targets = digests(table.source, edges.source), digests(table.target, edges.target)
    return relationship_marks(sources, targets, edges.properties)


def relationship_places(snapshot: Snapshot, table: EdgeSchema, edges: Edges) -> Places:
    """Look up where relationships came from. `edges` has their values, and all parallel ones."""
    return _places(snapshot, table.name, marks_of(snapshot, table, edges))


class LogStep(NamedTuple):
    """Entries for one table's log."""

    table: TableName
    entries: Entries
    replaces: bool
    """Whether they take the place of all that it has. Otherwise they are added."""


class Incoming(NamedTuple):
    """A load's rows for one table."""

    marks: pl.DataFrame
    """As the records will be after the load."""
    places: Places
    stored_rows: Int32s
    """The stored record that each row is, or -1 for a new one."""
    is_changed: Bools


class Lineage:
    """Where the stored records of one table came from, looked up at most once."""

    def __init__(
        self, snapshot: Snapshot, table: TableName, marks: pl.DataFrame, stored_rows: Int32s
    ) -> None:
        """Match a load's rows with the stored records.

        `marks` are the stored records', and `stored_rows` are those that the load names.
        """
        self.table, self._log, self._marks = table, snapshot.reader.origins, marks
        self._named = stored_rows[stored_rows >= 0]
        self.is_absent = np.ones(len(marks), np.bool_)
        self.is_absent[self._named] = False
        self._places: Places | None = None

    def has_version_of(self, source: Source) -> bool:
        """Whether the table's log names an earlier reading of this source."""
        return any(map(source.is_version_of, self._log.sources(self.table)))

    def places(self) -> Places:
        """Look up where each stored record came from."""
        if self._places is None:
            # In the source's order, an unchanged file equals its log and needs no search.
            order = np.concatenate([self._named, np.flatnonzero(self.is_absent)])
            back = np.empty_like(order)
            back[order] = np.arange(len(order))
            self._places = self._log.entries(self.table).places_of(self._marks[order]).take(back)
        return self._places

    def revise(self, incoming: Incoming, is_deleted: Bools, is_new_version: bool) -> LogStep | None:
        """Plan what a load changes in the table's log, or give None if it changes nothing.

        A record belongs to the load that added or last changed it. One that is unchanged keeps its
        load, but follows its row to another line of the same file. `is_deleted` marks the stored
        ones that go. A whole new version in another file takes its unchanged records over too.
        """
        is_new, loses = incoming.stored_rows < 0, is_deleted.any()
        if is_new.all() and not loses:
            entries = Entries.of(incoming.marks, incoming.places)
            return LogStep(self.table, entries, replaces=False) if len(is_new) else None
        both = joined([incoming.places, self.places()])
        given = both.take(np.arange(len(is_new)))
        stored = both.take(np.arange(len(is_new), len(both.line)))
        old_source = np.append(stored.source, np.int32(-1))[incoming.stored_rows]
        old_line = np.append(stored.line, 0)[incoming.stored_rows]
        takes_over = (incoming.is_changed | (old_source < 0)) & (is_new | (given.source >= 0))
        is_same_file = _same_source(both, given.source, old_source)
        if is_new_version:
            is_named = np.array([*(source.is_named for source in both.sources), False])
            takes_over |= ~is_same_file & is_named[given.source]
        moves = is_same_file & (given.line != old_line)
        places = Places(
            both.sources,
            np.where(takes_over, given.source, old_source),
            np.where(takes_over | moves, given.line, old_line),
        )
        if not (loses or ((takes_over | moves | incoming.is_changed) & ~is_new).any()):
            rows = np.flatnonzero(is_new)
            entries = Entries.of(incoming.marks[rows], places.take(rows))
            return LogStep(self.table, entries, replaces=False) if len(rows) else None
        kept = np.flatnonzero(self.is_absent & ~is_deleted)
        marks = pl.concat([incoming.marks, self._marks[kept]])
        entries = Entries.of(marks, joined([places, stored.take(kept)]))
        return LogStep(self.table, entries, replaces=True)


def _same_source(places: Places, first: Int32s, second: Int32s) -> Bools:
    """Whether two rows' sources are versions of one. The position -1 equals nothing."""
    groups: dict[object, int] = {}
    numbers = [
        groups.setdefault((source.name, source.selection), len(groups)) if source.is_named else -1
        for source in places.sources
    ]
    group_of = np.array([*numbers, -1], np.int32)
    return np.asarray((group_of[first] == group_of[second]) & (group_of[first] >= 0))
