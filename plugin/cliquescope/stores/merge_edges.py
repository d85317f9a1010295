"""Works out which relationships of a load are new, and which stored ones it updates or replaces."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from cliquescope.graph.arrays import Bools, Int32s, Int64s
from cliquescope.graph.columns import (
    Kind,
    flags,
    nulls,
    pair_up,
    stack,
    take,
    take_or_null,
)
from cliquescope.graph.errors import LoadError
from cliquescope.graph.origins import Places, joined, relationship_marks
from cliquescope.graph.schema import Detail, Edges, edge_table_title
from cliquescope.graph.snapshot import Snapshot
from cliquescope.graph.tables import EdgeTable, LoadMode, TableReport
from cliquescope.stores.conform import as_kind, common_kind, comparable, conform_keys, differs
from cliquescope.stores.doubts import require_no_corrections
from cliquescope.stores.lineage import Incoming, Lineage, LogStep
from cliquescope.stores.merge_nodes import NodeChanges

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
    kept: Edges | None
    """The stored ones that stay, if not all do."""
    widened: list[str]
    log: LogStep | None
    report: TableReport
    rejects: list[pl.DataFrame]


class Resolved(NamedTuple):
    """The rows of one source that are to be stored."""

    table: EdgeTable
    rows: Int64s
    source: Int32s
    target: Int32s
    rejects: list[pl.DataFrame]


def create_missing(table: EdgeTable, labels: Mapping[str, NodeChanges]) -> None:
    for end in (each for each in (table.source, table.target) if each.by is None):
        nodes = labels[end.label]
        keys = conform_keys(end.keys, nodes.stored_keys.dtype, end.label, table.origin)
        firsts = keys.arg_unique()
        nodes.add_bare(keys.gather(firsts), table.origin.take(firsts).places())
        nodes.is_listed |= table.lists_nodes


def resolve(table: EdgeTable, labels: Mapping[str, NodeChanges]) -> Resolved:
    """Find each row's ends among the nodes that there will be."""
    source, target = (labels[end.label].find(end.keys) for end in (table.source, table.target))
    missing = (source < 0) | (target < 0)
    if table.on_missing == "error" and missing.any():
        row = int(missing.argmax())
        end = table.source if source[row] < 0 else table.target
        others = f" ({missing.sum():,} rows name unknown nodes)" if missing.sum() > 1 else ""
        if labels[end.label].keys.is_empty():
            raise LoadError(
                f"{table.origin.place(row)}: there are no {end.label} nodes",
                "check the label's spelling, load the nodes first, or set on_missing to 'create'.",
            )
        raise LoadError(
            f"{table.origin.place(row)}: there is no {end.label} {end.keys[row]!r}{others}",
            "load the nodes first, or set on_missing to 'create' or 'skip'.",
        )
    rejects = list(table.rejects)
    for end, unknown in ((table.source, source < 0), (table.target, missing & (source >= 0))):
        if unknown.any():
            reasons = f"there is no {end.label} " + end.keys.filter(unknown).cast(pl.String)
            rejects.append(table.origin.rejects(pl.Series(unknown), reasons))
    rows = np.flatnonzero(~missing)
    if missing.any():
        source, target = source[rows], target[rows]
    return Resolved(table, rows, source, target, rejects)


def _some(edges: Edges, chosen: Bools) -> Edges:
    if chosen.all():
        return edges
    rows = np.flatnonzero(chosen)
    properties = {name: take(column, rows) for name, column in edges.properties.items()}
    handles = None if edges.handles is None else edges.handles[rows]
    return Edges(edges.source[rows], edges.target[rows], properties, handles)


class _Rows:
    """The rows that one load has for one table, from all its sources."""

    def __init__(self, parts: Sequence[Resolved], stored: Edges, replace: bool) -> None:
        self._parts, self._labels = (
            parts,
            (parts[0].table.source.label, parts[0].table.target.label),
        )
        self.widened: list[str] = []
        properties = {}
        for name in dict.fromkeys(name for part in parts for name in part.table.properties):
            old = nulls(0) if replace else stored.properties.get(name, nulls(0))
            tables = [part.table for part in parts if name in part.table.properties]
            kind = common_kind(name, old, [(each.properties[name], each.origin) for each in tables])
            if kind is Kind.FLOAT and old.dtype == pl.Int64:
                self.widened.append(name)
            if kind is not None:
                columns = [as_kind(self._column(part, name), kind) for part in parts]
                properties[name] = as_kind(stack(columns), kind)
        self.edges = Edges(
            np.concatenate([part.source for part in parts]),
            np.concatenate([part.target for part in parts]),
            properties,
        )
        self.places: Places = joined(
            [
                part.table.origin.places()
                if len(part.rows) == len(part.table.origin.numbers)
                else part.table.origin.places().take(part.rows)
                for part in parts
            ]
        )
        self._numbers = np.arange(len(self.edges.source))

    def __len__(self) -> int:
        return len(self._numbers)

    @staticmethod
    def _column(part: Resolved, name: str) -> pl.Series:
        column = part.table.properties.get(name)
        return nulls(len(part.rows)) if column is None else take(column, part.rows)

    def keep(self, chosen: Bools) -> None:
        self.edges, self._numbers = _some(self.edges, chosen), self._numbers[chosen]
        self.places = self.places.take(np.flatnonzero(chosen))

    def describe(self, row: int) -> str:
        """A row's place and ends, to start a message."""
        number = int(self._numbers[row])
        for part in self._parts:
            if number < len(part.rows):
                break
            number -= len(part.rows)
        table, own = part.table, int(part.rows[number])
        ends = f"from {table.source.keys[own]!r} to {table.target.keys[own]!r}"
        return f"{table.origin.place(own)}: the relationship {ends}"

    def merge_distinct(self) -> None:
        """Rows that only say which nodes are linked add nothing to a row with the same ends."""
        marks = [part.table.distinct for part in self._parts]
        if any(marks):
            is_distinct = np.repeat(marks, [len(part.rows) for part in self._parts])
            ends = _frames(self.edges, self.edges, [])[0]
            self.keep(~is_distinct | flags(ends.to_struct().is_first_distinct()))

    def merge_by_key(self, key: Sequence[str]) -> None:
        """Equal rows are one relationship. Unequal ones with one key contradict each other."""
        everything = _frames(self.edges, self.edges, list(self.edges.properties))[0]
        self.keep(flags(everything.to_struct().is_first_distinct()))
        keys = _frames(self.edges, self.edges, key)[0].to_struct()
        if not (is_first := flags(keys.is_first_distinct())).all():
            row = int(is_first.argmin())
            first = int(flags(keys.eq_missing(keys.slice(row, 1))).argmax())
            raise LoadError(
                f"{self.describe(row)} has the key of another row, but other values. "
                f"That row is {self.describe(first)}",
                "correct one, or add the columns that tell them apart to `key`.",
            )


def _frames(first: Edges, second: Edges, names: Sequence[str]) -> list[pl.DataFrame]:
    """The ends and some properties of two sets of relationships, in a form that joins."""
    columns = [{"source": each.source, "target": each.target} for each in (first, second)]
    for number, name in enumerate(names):
        pair = [each.properties.get(name, nulls(len(each.source))) for each in (first, second)]
        kinds = [Kind.of(each) for each in pair if each.null_count() < len(each)]
        blank_kind = kinds[0] if kinds else Kind.INTEGER
        pair = [
            each if each.null_count() < len(each) else as_kind(each, blank_kind) for each in pair
        ]
        for own, column in zip(columns, comparable(*pair), strict=True):
            own[str(number)] = column  # type: ignore[assignment]
    return [pl.DataFrame(own) for own in columns]


def _key_of(parts: Sequence[Resolved], title: str) -> tuple[str, ...] | None:
    keys = {None if part.table.key is None else tuple(sorted(part.table.key)) for part in parts}
    if len(keys) > 1:
        raise LoadError(f"The sources of {title} have different keys", "give them all one `key`.")
    return keys.pop()


def _read_stored(
    snapshot: Snapshot, name: tuple[str, str, str], labels: Mapping[str, NodeChanges], edit: bool
) -> Edges:
    """The stored relationships. To `edit` them takes their handles, which are never cached."""
    tables = [table for table in snapshot.edge_tables if table.name == name]
    if not tables:
        return _NO_EDGES
    if not edit:
        (edges,) = snapshot.edges(tables, properties=True)
        if not snapshot.orphan_count(tables[0]):
            return edges

    def handles(label: str) -> pl.Series:
        """A relationship whose node was deleted counts again once the load brings that back."""
        return labels[label].keys if snapshot.reader.links_by_key else snapshot.handles(label)

    (edges,) = snapshot.reader.read_edges(tables, handles, Detail.HANDLES)
    return edges


def merge_edges(
    snapshot: Snapshot,
    parts: Sequence[Resolved],
    labels: Mapping[str, NodeChanges],
    mode: LoadMode,
    may_doubt: bool,
) -> EdgeChanges:
    """Without a key, a row that the load has n times is stored n times, counting those there."""
    name = (parts[0].table.type, parts[0].table.source.label, parts[0].table.target.label)
    report = TableReport(edge_table_title(name))
    key, ends = _key_of(parts, report.table), (labels[name[1]], labels[name[2]])
    found = _read_stored(snapshot, name, labels, edit=mode.replace or key is not None)
    is_whole = (found.source >= 0) & (found.target >= 0)
    stored = _some(found, is_whole)
    rows = _Rows(parts, stored, mode.replace)
    rejects = [each for part in parts for each in part.rejects]
    report.skipped = sum(map(len, rejects))
    report.read = report.skipped + len(rows)
    rows.merge_distinct()
    if key is not None:
        rows.merge_by_key(key)
    report.merged = report.read - report.skipped - len(rows)

    new = rows.edges
    if mode.replace:  # What the source lacks goes, also a property.
        blank = dict.fromkeys(stored.properties, nulls(len(rows)))
        new = new._replace(properties=blank | new.properties)
    old = stored._replace(properties=_as_loaded(stored, new, rows.widened))
    incoming_frame, stored_frame = _frames(new, old, list(new.properties) if key is None else key)
    stored_rows = pair_up(incoming_frame, stored_frame)
    is_new = stored_rows < 0
    lineage = Lineage(snapshot, name, _marks(stored, ends), stored_rows)
    if key is not None and not mode.replace:
        _require_one_match(rows, incoming_frame, stored_frame.filter(lineage.is_absent))
    if key is None and may_doubt and not (mode.replace or mode.append):
        sources = rows.places.sources_used()
        require_no_corrections(report.table, new, is_new, sources, old, lineage, rows.describe)

    changed, is_updated = {}, np.zeros(len(rows), np.bool_)
    for each, column in new.properties.items() if key is not None else ():
        before = take_or_null(old.properties[each], stored_rows)
        changed[each] = differs(column, before) & ~is_new
        is_updated |= changed[each]
        report.cleared += int((changed[each] & flags(column.is_null())).sum())
    updated = _some(new, is_updated)
    if is_updated.any():
        assert stored.handles is not None
        updated = updated._replace(handles=stored.handles[stored_rows[is_updated]])
    is_deleted = np.zeros(len(found.source), np.bool_)
    if mode.replace:
        is_deleted = ~is_whole
        is_deleted[is_whole] = lineage.is_absent

    report.added, report.updated = int(is_new.sum()), int(is_updated.sum())
    report.unchanged = len(rows) - report.added - report.updated
    absent = int(lineage.is_absent.sum())
    report.deleted, report.absent = (absent, 0) if mode.replace else (0, absent)
    unloaded = {
        each: take_or_null(column, stored_rows)
        for each, column in stored.properties.items()
        if each not in new.properties
    }
    marks = _marks(new._replace(properties=unloaded | new.properties), ends)
    return EdgeChanges(
        name,
        added=_some(rows.edges, is_new),
        updated=updated,
        changed={each: marked[is_updated] for each, marked in changed.items() if marked.any()},
        deleted=_some(found._replace(properties={}), is_deleted),
        kept=_some(stored._replace(properties={}), ~lineage.is_absent) if mode.replace else None,
        widened=rows.widened,
        log=lineage.revise(Incoming(marks, rows.places, stored_rows, is_updated), mode.replace),
        report=report,
        rejects=rejects,
    )


def _as_loaded(stored: Edges, new: Edges, widened: list[str]) -> dict[str, pl.Series]:
    """The stored values of the load's properties, once integers that are to be floats are."""
    columns = {
        name: stored.properties.get(name, nulls(len(stored.source))) for name in new.properties
    }
    return columns | {name: columns[name].cast(pl.Float64) for name in widened}


def _marks(edges: Edges, ends: tuple[NodeChanges, NodeChanges]) -> pl.DataFrame:
    return relationship_marks(
        ends[0].key_digests()[edges.source], ends[1].key_digests()[edges.target], edges.properties
    )


def _require_one_match(rows: _Rows, keys: pl.DataFrame, unmatched: pl.DataFrame) -> None:
    if (has_second := pair_up(keys, unmatched) >= 0).any():
        raise LoadError(
            f"{rows.describe(int(has_second.argmax()))} has the key of several stored ones",
            "add the columns that tell them apart to `key`, or load a whole new version with "
            "replace=True (--replace).",
        )
