"""Works out which relationships of a load are new, and which stored ones it updates or replaces."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from cliquescope.core.arrays import Bools
from cliquescope.core.errors import LoadError
from cliquescope.core.graph.schema import Detail, Edges, EdgeSchema, edge_table_title
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.loads.origins import relationship_marks
from cliquescope.core.loads.reports import TableReport
from cliquescope.core.loads.tables import LoadMode
from cliquescope.core.values.columns import (
    flags,
    nulls,
    pair_up,
    take_or_null,
    where,
)
from cliquescope.stores.conform import differs
from cliquescope.stores.doubts import require_no_corrections
from cliquescope.stores.edge_rows import EdgeRows, Resolved, joinable, some_edges
from cliquescope.stores.lineage import Incoming, Lineage, LogStep
from cliquescope.stores.merge_nodes import NodeChanges

_ROWS_PER_PART = 250_000
_NO_ROWS = np.empty(0, np.int32)
_NO_EDGES = Edges(_NO_ROWS, _NO_ROWS, {}, np.empty(0, np.int64))


@dataclass
class EdgeChanges:
    """The changes to the relationships of one type between two labels.

    Ends are positions in `NodeChanges.keys`.
    """

    name: tuple[str, str, str]
    added: Edges
    updated: Edges
    """Stored ones, with their handles and the values that the load gives them."""
    changed: dict[str, Bools]
    """For each property, the rows of `updated` in which it differs."""
    deleted: Edges
    """Stored ones, with their handles. They go only once the others are in."""
    whole: Edges | None
    """For a new version, all that the table is to hold. To rewrite it takes no handles."""
    widened: list[str]
    log: LogStep | None
    report: TableReport
    rejects: list[pl.DataFrame]

    @property
    def ends(self) -> tuple[str, str]:
        """The labels of the source and the target."""
        _, source, target = self.name
        return source, target


def _key_of(parts: Sequence[Resolved], title: str) -> tuple[str, ...] | None:
    keys = {None if part.table.key is None else tuple(sorted(part.table.key)) for part in parts}
    if len(keys) > 1:
        raise LoadError(f"The sources of {title} have different keys", "give them all one `key`.")
    return keys.pop()


def _read_stored(snapshot: Snapshot, table: EdgeSchema, labels: Mapping[str, NodeChanges]) -> Edges:
    """Read the stored relationships with their handles, which no cache holds."""

    def handles(label: str) -> pl.Series:
        """Give the handles among which a relationship's ends are looked up.

        A relationship whose node was deleted counts again once the load brings that back.
        """
        return labels[label].keys if snapshot.reader.links_by_key else snapshot.handles(label)

    (edges,) = snapshot.reader.read_edges([table], handles, Detail.HANDLES)
    return edges


def merge_edges(
    snapshot: Snapshot,
    parts: Sequence[Resolved],
    labels: Mapping[str, NodeChanges],
    mode: LoadMode,
    may_doubt: bool,
) -> EdgeChanges:
    """Plan the changes to one relationship table, from all that a load has for it.

    Without a key, a row that the load has n times is stored n times, counting those there.
    """
    first = parts[0].table
    name = first.type, first.source.label, first.target.label
    table = next((stored for stored in snapshot.edge_tables if stored.name == name), None)
    found = _NO_EDGES
    if table:
        (found,) = snapshot.edges([table], properties=bool(snapshot.reader.properties(table)))
    if table and snapshot.orphan_count(table):
        found = _read_stored(snapshot, table, labels)
    ends = labels[first.source.label], labels[first.target.label]
    is_foreign = _from_other_sources(snapshot, name, parts, found, ends) if mode.append else None
    comparison = _Comparison(parts, found, mode, is_foreign)
    is_rewritten = mode.replace and snapshot.reader.rewrites_tables
    if table and found.handles is None and comparison.edits_stored and not is_rewritten:
        comparison = _Comparison(parts, _read_stored(snapshot, table, labels), mode)
    return comparison.plan(snapshot, ends, may_doubt)


def _from_other_sources(
    snapshot: Snapshot,
    name: tuple[str, str, str],
    parts: Sequence[Resolved],
    found: Edges,
    ends: tuple[NodeChanges, NodeChanges],
) -> Bools | None:
    """Mark the stored events that an equal row does not repeat, since it is from another file.

    Links without values, or of a graph whose nodes are stored already, are no events.
    """
    tables = [part.table for part in parts]
    are_events = all(
        table.properties and table.key is None and not table.distinct for table in tables
    )
    if not are_events or any(nodes.stranger for nodes in ends):
        return None
    stored = some_edges(found, (found.source >= 0) & (found.target >= 0))
    places = snapshot.reader.origins.entries(name).places_of(_marks(stored, ends))
    names = {source.name for table in tables for source in table.origin.places().sources}
    is_other = [source.name not in names for source in places.sources]
    return np.array([*is_other, False])[places.source]


class _Comparison:
    """Pairs a load's rows with the stored relationships of their table."""

    def __init__(
        self,
        parts: Sequence[Resolved],
        found: Edges,
        mode: LoadMode,
        is_foreign: Bools | None = None,
    ) -> None:
        first = parts[0].table
        self._name = first.type, first.source.label, first.target.label
        self._found, self._mode = found, mode
        self._report = report = TableReport(edge_table_title(self._name))
        self._key = key = _key_of(parts, report.table)
        self._is_whole = (found.source >= 0) & (found.target >= 0)
        self._stored = stored = some_edges(found, self._is_whole)
        self._rows = rows = EdgeRows(parts, stored, mode.replace)
        self._rejects = [rejected for part in parts for rejected in part.rejects]
        report.skipped = sum(map(len, self._rejects))
        report.read = report.skipped + len(rows)
        rows.merge_distinct()
        if key is not None:
            rows.merge_by_key(key)
        report.merged = report.read - report.skipped - len(rows)

        # What a whole new version lacks goes, also a property.
        lacking = dict.fromkeys(stored.properties if mode.replace else (), nulls(len(rows)))
        self._new = new = rows.edges._replace(properties=lacking | rows.edges.properties)
        self._old = stored._replace(properties=_as_loaded(stored, new, rows.widened))
        compared = list(new.properties) if key is None else key
        new_frame, old_frame = joinable(new, self._old, compared)
        if is_foreign is not None:
            new_frame = new_frame.with_columns(is_foreign=False)
            old_frame = old_frame.with_columns(is_foreign=is_foreign)
        self._stored_rows = pair_up(new_frame, old_frame)
        self._is_new = self._stored_rows < 0
        self._is_absent = np.ones(len(stored.source), np.bool_)
        self._is_absent[self._stored_rows[~self._is_new]] = False
        if key is not None and not mode.replace:
            _require_one_match(rows, new_frame, old_frame.filter(self._is_absent))

        self._changed: dict[str, Bools] = {}
        self._is_updated = np.zeros(len(rows), np.bool_)
        if key is not None:  # Otherwise rows were paired by all their values, and none differs.
            for name, column in new.properties.items():
                before = take_or_null(self._old.properties[name], self._stored_rows)
                if not mode.replace:
                    new.properties[name] = column = where(rows.omitted(name), before, column)
                if (changed := differs(column, before) & ~self._is_new).any():
                    self._changed[name] = changed
                    self._is_updated |= changed
                    report.cleared += int((changed & flags(column.is_null())).sum())
        self._is_deleted = np.full(len(found.source), mode.replace)
        self._is_deleted[self._is_whole] &= self._is_absent

    @property
    def edits_stored(self) -> bool:
        return bool(self._changed) or bool(self._is_deleted.any())

    def plan(
        self, snapshot: Snapshot, ends: tuple[NodeChanges, NodeChanges], may_doubt: bool
    ) -> EdgeChanges:
        rows, stored, new, mode = self._rows, self._stored, self._new, self._mode
        report, is_new, is_updated = self._report, self._is_new, self._is_updated
        lineage = Lineage(snapshot, self._name, _marks(stored, ends), self._stored_rows)
        if self._key is None and may_doubt and not (mode.replace or mode.append):
            sources = rows.places.sources_used()
            require_no_corrections(
                report.table, new, is_new, sources, self._old, lineage, rows.describe
            )
        report.added, report.updated = int(is_new.sum()), int(is_updated.sum())
        report.unchanged = len(rows) - report.added - report.updated
        absent = int(self._is_absent.sum())
        report.deleted, report.absent = (absent, 0) if mode.replace else (0, absent)

        updated = some_edges(new, is_updated)
        if stored.handles is not None:
            updated = updated._replace(handles=stored.handles[self._stored_rows[is_updated]])
        unloaded = {
            name: take_or_null(column, self._stored_rows)
            for name, column in stored.properties.items()
            if name not in new.properties
        }
        marks = _marks(new._replace(properties=unloaded | new.properties), ends)
        incoming = Incoming(marks, rows.places, self._stored_rows, is_updated)
        return EdgeChanges(
            self._name,
            added=some_edges(rows.edges, is_new),
            updated=updated,
            changed={name: marked[is_updated] for name, marked in self._changed.items()},
            deleted=some_edges(self._found._replace(properties={}), self._is_deleted),
            whole=rows.edges if mode.replace else None,
            widened=rows.widened,
            log=lineage.revise(incoming, self._is_deleted[self._is_whole], mode.replace),
            report=report,
            rejects=self._rejects,
        )


def _as_loaded(stored: Edges, new: Edges, widened: list[str]) -> dict[str, pl.Series]:
    """Give the stored values of the load's properties, with the `widened` ones as floats."""
    columns = {
        name: stored.properties.get(name, nulls(len(stored.source))) for name in new.properties
    }
    return columns | {name: columns[name].cast(pl.Float64) for name in widened}


def _marks(edges: Edges, ends: tuple[NodeChanges, NodeChanges]) -> pl.DataFrame:
    """Digest relationships for the log, a part at a time, to bound the temporary arrays."""
    sources, targets = (nodes.key_digests() for nodes in ends)
    parts = []
    for start in range(0, max(1, len(edges.source)), _ROWS_PER_PART):
        rows = slice(start, start + _ROWS_PER_PART)
        properties = {name: column[rows] for name, column in edges.properties.items()}
        parts.append(
            relationship_marks(sources[edges.source[rows]], targets[edges.target[rows]], properties)
        )
    return pl.concat(parts)


def _require_one_match(rows: EdgeRows, keys: pl.DataFrame, unmatched: pl.DataFrame) -> None:
    if (has_second := pair_up(keys, unmatched) >= 0).any():
        raise LoadError(
            f"{rows.describe(int(has_second.argmax()))} has the key of several stored ones",
            "add the columns that tell them apart to `key`, or load a whole new version with "
            "replace=True (--replace).",
        )
