"""Works out which nodes of a load are new and which update stored ones."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from cliquescope.core.arrays import Bools, Int32s, Int64s, Ints
from cliquescope.core.errors import LoadError
from cliquescope.core.graph.schema import Written
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.loads.origins import Places, joined, node_marks
from cliquescope.core.loads.reports import Notes, TableReport
from cliquescope.core.loads.tables import NodeTable, Role
from cliquescope.core.values.columns import (
    Kind,
    column_of,
    filtered,
    flags,
    locate,
    nulls,
    stack,
    take,
    take_or_null,
    where,
)
from cliquescope.core.values.digests import digests_of
from cliquescope.stores.conform import as_kind, common_kind, conform_keys, differs, is_blank
from cliquescope.stores.doubts import first_stranger
from cliquescope.stores.dropping import Removal
from cliquescope.stores.lineage import Incoming, Lineage
from cliquescope.stores.merge_labels import plan_memberships
from cliquescope.stores.ownership import is_recorded, record_by_key, users_values, written_rows


class _Arrival(NamedTuple):
    """Some nodes of a load, and where they come from."""

    rows: Int32s
    """Positions in `NodeChanges.keys`."""
    places: Places
    is_changed: Bools


@dataclass
class NodeChanges:
    """The changes to one label. `added` and `updated` have the key column first."""

    label: str
    key: str
    stored_keys: pl.Series
    added: dict[str, pl.Series]
    updated: dict[str, pl.Series] = field(default_factory=dict)
    changed: dict[str, Bools] = field(default_factory=dict)
    """For each attribute, the rows of `updated` in which it differs."""
    widened: list[str] = field(default_factory=list)
    """Stored integer attributes that become floats."""
    memberships: dict[str, pl.Series] = field(default_factory=dict)
    """For each further label, the keys of the nodes that gain it."""
    roles: dict[str, Role] = field(default_factory=dict)
    written: dict[str, Written] = field(default_factory=dict)
    """The records of written properties that change."""
    removal: Removal | None = None
    is_listed: bool = False
    """Whether the load's sources list the label's nodes, and do not just refer to some."""
    stranger: str | None = None
    """Names a node that may only share its number with a stored one."""

    def __post_init__(self) -> None:
        self.report = TableReport(self.label)
        self.is_named = np.zeros(len(self.stored_keys), np.bool_)
        """Which stored nodes the load has."""
        self.is_described = self.is_named.copy()
        """Those that it lists with all their labels, which therefore count as loaded."""
        self._arrivals: list[_Arrival] = []
        self._key_digests = np.empty(0, np.int64)

    @property
    def keys(self) -> pl.Series:
        """The stored keys in row order, then the added ones."""
        return pl.concat([self.stored_keys, self.added[self.key]])

    def key_digests(self) -> Int64s:
        if len(self._key_digests) != len(keys := self.keys):
            self._key_digests = digests_of(keys)
        return self._key_digests

    def find(self, keys: pl.Series) -> Int32s:
        """Find the position of each key in `self.keys`, or -1 if there will be no such node."""
        rows = locate(conform_keys(keys, self.stored_keys.dtype, self.label, None), self.keys)
        if self.removal:
            rows[self.is_removed(rows)] = -1
        return rows

    def is_removed(self, rows: Ints) -> Bools:
        """Mark which of some positions in `keys` are of nodes that leave the table in this load."""
        if not self.removal:
            return np.zeros(len(rows), np.bool_)
        return np.isin(rows, np.flatnonzero(~self.is_named))

    def note_rows(self, rows: Int32s, places: Places, is_changed: Bools) -> None:
        """Remember where the nodes at these positions in `keys` come from."""
        self._arrivals.append(_Arrival(rows, places, is_changed))

    def add_bare(self, keys: pl.Series, places: Places) -> None:
        """Add those of some distinct keys that only a relationship names."""
        rows, count = locate(keys, self.keys), len(self.keys)
        self.is_named[rows[(rows >= 0) & (rows < len(self.stored_keys))]] = True
        new = np.flatnonzero(rows < 0)
        self.added = {
            name: stack([column, take(keys, new) if name == self.key else nulls(len(new))])
            for name, column in self.added.items()
        }
        positions = np.arange(count, count + len(new), dtype=np.int32)
        self.note_rows(positions, places.take(new), np.zeros(len(new), np.bool_))
        self.report.read += len(new)
        self.report.added += len(new)

    def lineage(self, snapshot: Snapshot) -> tuple[Lineage, Incoming]:
        """Give the stored nodes' origins, and the load's rows that may change them."""
        arrivals = self._arrivals
        rows = np.concatenate([np.empty(0, np.int32), *(arrival.rows for arrival in arrivals)])
        is_changed = np.concatenate(
            [np.empty(0, np.bool_), *(arrival.is_changed for arrival in arrivals)]
        )
        places = joined([arrival.places for arrival in arrivals])
        digests, count = self.key_digests(), len(self.stored_keys)
        stored_rows = np.where(rows < count, rows, np.int32(-1))
        return (
            Lineage(snapshot, self.label, node_marks(digests[:count]), stored_rows),
            Incoming(node_marks(digests[rows]), places, stored_rows, is_changed),
        )


def unchanged_label(snapshot: Snapshot, label: str, key: str, dtype: pl.DataType) -> NodeChanges:
    """Start a label's changes from what is stored. `key` and `dtype` apply if the label is new."""
    keys = pl.Series(dtype=dtype)
    if label in snapshot.table_number:
        table = snapshot.table(label)
        if table.key is None:
            raise LoadError(f"The stored {label} nodes have no key", "name one with `keys`.")
        key, stored = table.key, snapshot.keys(table)
        if stored.dtype != pl.Object and stored.drop_nulls().is_duplicated().any():
            raise LoadError(
                f"Cannot load {label}: its stored nodes repeat values of the key `{key}`"
            )
        keys = stored if len(stored) else keys
    return NodeChanges(label, key, keys, {key: keys.clear()})


class _Rows:
    """The rows that one load has for one label, from all its sources. Several may be one node."""

    def __init__(self, parts: list[NodeTable], dtype: pl.DataType) -> None:
        self.parts = parts
        self.row_keys = pl.concat(
            [conform_keys(part.keys, dtype, part.label, part.origin) for part in parts]
        )
        self.keys = self.row_keys.unique(maintain_order=True)
        self.is_one_each = len(parts) == 1 and len(self.keys) == len(self.row_keys)
        self._nodes = np.arange(len(self.keys))
        if not self.is_one_each:
            self._nodes = locate(self.row_keys, self.keys).astype(np.int64)
        self._owners = np.repeat(np.arange(len(parts)), [len(part.keys) for part in parts])

    def column(self, name: str, kind: Kind | None) -> pl.Series:
        """Give an attribute's value in each row."""
        columns = [part.attributes.get(name, nulls(len(part.keys))) for part in self.parts]
        return as_kind(stack([as_kind(column, kind) for column in columns]), kind)

    def written(self, name: str) -> Bools:
        """Mark the rows whose value of an attribute a procedure wrote."""
        return np.concatenate(
            [
                flags(part.written[name])
                if name in part.written
                else np.zeros(len(part.keys), np.bool_)
                for part in self.parts
            ]
        )

    def choose(self, name: str, values: pl.Series) -> Int64s:
        """Choose the row that gives each node an attribute, or -1 if none does."""
        mentions = np.concatenate(
            [
                ~flags(part.omitted[name])
                if name in part.omitted
                else np.full(len(part.keys), name in part.attributes)
                for part in self.parts
            ]
        )
        if self.is_one_each:
            return np.where(mentions, self._nodes, -1)
        rows = np.flatnonzero(mentions)
        nodes, chosen = self._nodes[rows], np.full(len(self.keys), len(values))
        np.minimum.at(chosen, nodes, rows)
        policies = np.array([part.on_conflict for part in self.parts])[self._owners[rows]]
        disagrees = differs(values.gather(chosen[nodes]), values.gather(rows))
        clashing = disagrees & (policies == "error")
        if clashing.any():
            row = int(rows[clashing.argmax()])
            first = self._describe(name, int(chosen[self._nodes[row]]))
            raise LoadError(
                f"{self.parts[0].label} {self.row_keys[row]!r} has two values of `{name}`: "
                f"{first}, and {self._describe(name, row)}",
                "correct one, or set on_conflict to 'first' or 'last'.",
            )
        np.maximum.at(chosen, nodes[policies == "last"], rows[policies == "last"])
        return np.where(chosen == len(values), -1, chosen)

    def main_rows(self) -> Int64s:
        """Choose the row that stands for each node: the one that counts, in its fullest source."""
        if self.is_one_each:
            return self._nodes
        rows = np.arange(len(self._nodes))
        widths = np.array([len(part.attributes) for part in self.parts])[self._owners]
        last_wins = np.array([part.on_conflict == "last" for part in self.parts])[self._owners]
        worst_first = np.lexsort((np.where(last_wins, rows, -rows), widths))
        ranks = np.zeros(len(self.keys), np.int64)
        np.maximum.at(ranks, self._nodes[worst_first], rows)
        return worst_first[ranks]

    def find_row(self, row: int) -> tuple[NodeTable, int]:
        """Find a row's source, and its position there."""
        owner = int(self._owners[row])
        return self.parts[owner], row - sum(len(part.keys) for part in self.parts[:owner])

    def _describe(self, name: str, row: int) -> str:
        part, own = self.find_row(row)
        value = part.attributes[name].slice(own, 1).to_list()[0]
        return f"{'none' if value is None else repr(value)} in {part.origin.place(own)}"


def merge_nodes(snapshot: Snapshot, parts: list[NodeTable], notes: Notes) -> NodeChanges:
    """Upsert the tables that one load has for one label."""
    changes = unchanged_label(snapshot, parts[0].label, parts[0].key, parts[0].keys.dtype)
    names = list(dict.fromkeys(name for part in parts for name in part.attributes))
    stored = _stored_columns(snapshot, changes, parts, names)
    rows = _Rows(parts, changes.stored_keys.dtype)
    stored_rows = locate(rows.keys, changes.stored_keys)
    is_new, is_updated = stored_rows < 0, np.zeros(len(rows.keys), np.bool_)
    columns, before, report = {changes.key: rows.keys}, {}, changes.report
    for name, old in zip(names, stored, strict=True):
        merged = _merge_attribute(snapshot, changes, rows, name, old, stored_rows, notes)
        if merged:
            before[name], columns[name] = merged
        if merged and not is_new.all():
            changes.changed[name] = differs(columns[name], before[name]) & ~is_new
            is_updated |= changes.changed[name]
            report.cleared += int((changes.changed[name] & flags(columns[name].is_null())).sum())
    changes.memberships, has_other_labels = plan_memberships(snapshot, changes.stored_keys, parts)
    for keys in changes.memberships.values():
        is_updated |= (locate(rows.keys, keys) >= 0) & ~is_new
    changes.added = filtered(columns, is_new)
    changes.updated = filtered(columns, is_updated)
    changes.changed = {name: marked[is_updated] for name, marked in changes.changed.items()}
    changes.roles = {
        name: role for part in parts for name, role in part.roles.items() if name in columns
    }
    changes.is_listed = True
    changes.is_named[stored_rows[~is_new]] = True
    changes.is_described = changes.is_named & ~has_other_labels
    main_rows = rows.main_rows()
    places = joined([_places(part) for part in parts]).take(main_rows)
    positions = np.where(is_new, len(changes.stored_keys) + np.cumsum(is_new) - 1, stored_rows)
    changes.note_rows(positions.astype(np.int32), places, is_updated)
    if any(part.numbered for part in parts):
        lineage, _ = changes.lineage(snapshot)
        node = first_stranger(places.sources_used(), lineage, stored_rows, before, is_updated)
        if node is not None:
            part, own = rows.find_row(int(main_rows[node]))
            changes.stranger = f"{part.origin.place(own)}: {part.label} {rows.keys[node]!r}"
    report.skipped = sum(len(rejected) for part in parts for rejected in part.rejects)
    report.read = len(rows.row_keys) + report.skipped
    report.merged = len(rows.row_keys) - len(rows.keys)
    report.added, report.updated = int(is_new.sum()), int(is_updated.sum())
    report.unchanged = len(rows.keys) - report.added - report.updated
    return changes


def _places(part: NodeTable) -> Places:
    places = part.origin.places()
    if not part.numbered or part.origin.inherited:
        return places
    sources = [source._replace(is_numbered=True) for source in places.sources]
    return places._replace(sources=sources)


def _merge_attribute(
    snapshot: Snapshot,
    changes: NodeChanges,
    rows: _Rows,
    name: str,
    old: pl.Series,
    stored_rows: Int32s,
    notes: Notes,
) -> tuple[pl.Series, pl.Series] | None:
    """Give an attribute of the load's nodes before and after, or None if it never had a value.

    What a load gives is the user's from then on, unless a procedure wrote it in another store.
    Such a value never takes the place of a user's, nor changes the kind of any.
    """
    given = [(part.attributes[name], part.origin) for part in rows.parts if name in part.attributes]
    brings_written = any(name in part.written for part in rows.parts)
    first_column, first_origin = given[0]
    if (
        changes.stored_keys.is_empty()
        and rows.is_one_each
        and not (brings_written or is_blank(first_column))
    ):
        return old, first_column  # The usual first load, which has nothing to merge.
    table = snapshot.table(changes.label) if len(old) else None
    stored_ours = written_rows(snapshot, table, name) if table else np.empty(0, np.bool_)
    # Only the user's own values say what kind the attribute has.
    users = nulls(0) if brings_written else users_values(old, stored_ours)
    kind = common_kind(name, users, given)
    if kind is None and is_blank(old):
        if len(rows.keys):
            notes.append(f"{first_origin.source}: `{name}` has no values and was left out.")
        return None
    if kind is Kind.FLOAT and users.dtype == pl.Int64 and not is_blank(users):
        changes.widened.append(name)
        old = _as_floats(old)
    before = take_or_null(old, stored_rows)
    values = rows.column(name, kind)
    chosen = rows.choose(name, values)
    if not rows.is_one_each:
        values = take_or_null(values, chosen)
    is_given = chosen >= 0
    if not brings_written and not (table and name in snapshot.reader.written(table)):
        return before, where(is_given, values, before)

    was_ours = np.append(stored_ours, False)[stored_rows]
    comes_written = is_given & rows.written(name)[chosen]
    if brings_written:
        is_users = flags(before.is_not_null()) & ~was_ours
        yields = is_given & is_users & (comes_written | flags(values.is_null()))
        is_given &= ~yields
        if count := int((yields & comes_written & differs(values, before)).sum()):
            notes.append(
                f"{changes.label}: {count:,} nodes keep their own `{name}`, and not the one that "
                "a procedure wrote in the source."
            )
    after = where(is_given, values, before)
    others = stored_ours.copy()
    others[stored_rows[stored_rows >= 0]] = False
    record = record_by_key(
        changes.label,
        changes.key,
        pl.concat([rows.keys, changes.stored_keys.filter(others)]),
        stack([after, old.filter(others)]),
        np.concatenate([np.where(is_given, comes_written, was_ours), others[others]]),
    )
    if not is_recorded(snapshot, name, record):
        changes.written[name] = record
    return before, after


def _as_floats(column: pl.Series) -> pl.Series:
    if column.dtype != pl.Object:
        return column.cast(pl.Float64)
    return column_of([float(value) if type(value) is int else value for value in column])


def _stored_columns(
    snapshot: Snapshot, changes: NodeChanges, parts: list[NodeTable], names: list[str]
) -> list[pl.Series]:
    """Read the stored values of some attributes. Refuse a source that has another key."""
    number = snapshot.table_number.get(changes.label)
    others = snapshot.properties([] if number is None else [number]).keys() - {changes.key}
    for part in parts:
        renamed = others and not part.refers and part.key.casefold() != changes.key.casefold()
        if renamed or changes.key in part.attributes or part.key in others:
            raise LoadError(
                f"{part.origin.source}: the key of {changes.label} is `{changes.key}`, "
                f"not `{part.key}`",
                f"if the column holds the same keys, set key_name to {changes.key!r}. "
                "In Neo4j, `keys` chooses among several unique properties.",
            )
    if number is None:
        return [nulls(0)] * len(names)
    return snapshot.columns(snapshot.tables[number], names)
