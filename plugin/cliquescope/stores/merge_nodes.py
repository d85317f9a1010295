"""Works out which nodes of a load are new and which update stored ones."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from cliquescope.graph.arrays import Int32s
from cliquescope.graph.columns import Kind, locate, nulls, stack
from cliquescope.graph.errors import LoadError
from cliquescope.graph.nodes import table_of
from cliquescope.graph.snapshot import Snapshot
from cliquescope.graph.tables import NodeTable, Role, TableReport
from cliquescope.stores.conform import as_kind, common_kind, comparable, conform_keys

_MAX_FURTHER_LABELS = 2000


@dataclass
class NodeChanges:
    """The changes to one label. `added` and `updated` have the key column first."""

    label: str
    key: str
    stored_keys: pl.Series
    added: dict[str, pl.Series]
    updated: dict[str, pl.Series] = field(default_factory=dict)
    changed: dict[str, pl.Series] = field(default_factory=dict)
    """For each attribute, the rows of `updated` in which it differs."""
    widened: list[str] = field(default_factory=list)
    """Stored integer attributes that become floats."""
    memberships: dict[str, pl.Series] = field(default_factory=dict)
    """For each further label, the keys of the nodes that gain it."""
    roles: dict[str, Role] = field(default_factory=dict)
    report: TableReport = field(init=False)

    def __post_init__(self) -> None:
        self.report = TableReport(self.label)

    @property
    def keys(self) -> pl.Series:
        """All keys after the load: the stored ones in row order, then the added ones."""
        return pl.concat([self.stored_keys, self.added[self.key]])

    def add_bare(self, keys: pl.Series) -> None:
        """Add nodes that only a relationship names."""
        self.added = {
            name: stack([column, keys if name == self.key else nulls(len(keys))])
            for name, column in self.added.items()
        }
        self.report.read += len(keys)
        self.report.added += len(keys)


def unchanged_label(snapshot: Snapshot, label: str, key: str, dtype: pl.DataType) -> NodeChanges:
    """A label as it is stored. The given key name and type apply if it is new."""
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


def merge_nodes(snapshot: Snapshot, parts: list[NodeTable], notes: list[str]) -> NodeChanges:
    """Upsert the tables that one load has for one label."""
    label = parts[0].label
    changes = unchanged_label(snapshot, label, parts[0].key, parts[0].keys.dtype)
    names = list(dict.fromkeys(name for part in parts for name in part.attributes))
    stored = _stored_columns(snapshot, changes, parts, names)
    dtype = changes.stored_keys.dtype
    row_keys = pl.concat([conform_keys(part.keys, dtype, label, part.origin) for part in parts])
    keys = row_keys.unique(maintain_order=True)
    nodes = (
        np.arange(len(keys), dtype=np.int32)
        if len(keys) == len(row_keys)
        else locate(row_keys, keys)
    )
    rows = pl.Series(locate(keys, changes.stored_keys)).replace(-1, None)
    is_new = rows.is_null()
    differs = pl.repeat(False, len(keys), eager=True)
    columns = {changes.key: keys}
    for name, old in zip(names, stored, strict=True):
        given = [(part.attributes[name], part.origin) for part in parts if name in part.attributes]
        kind = common_kind(name, old, given)
        if kind is None and old.dtype != pl.Object:
            if len(keys):
                notes.append(f"{given[0][1].source}: `{name}` has no values and was left out.")
            continue
        if kind is Kind.FLOAT and old.dtype == pl.Int64:
            changes.widened.append(name)
        before = as_kind(old, kind).gather(rows) if len(old) else as_kind(nulls(len(keys)), kind)
        columns[name] = _chosen_values(name, kind, parts, row_keys, nodes, before)
        first, second = comparable(columns[name], before)
        changes.changed[name] = first.ne_missing(second)
        differs |= changes.changed[name]
    differs &= ~is_new
    changes.added = {name: each.filter(is_new) for name, each in columns.items()}
    changes.updated = {name: each.filter(differs) for name, each in columns.items()}
    changes.changed = {name: each.filter(differs) for name, each in changes.changed.items()}
    changes.memberships = _new_memberships(snapshot, changes, parts)
    changes.roles = {
        name: role for part in parts for name, role in part.roles.items() if name in columns
    }
    report = changes.report
    report.skipped = sum(len(each) for part in parts for each in part.rejects)
    report.read = len(row_keys) + report.skipped
    report.merged = len(row_keys) - len(keys)
    report.added, report.updated = int(is_new.sum()), int(differs.sum())
    report.unchanged = len(keys) - report.added - report.updated
    return changes


def _new_memberships(
    snapshot: Snapshot, changes: NodeChanges, parts: list[NodeTable]
) -> dict[str, pl.Series]:
    dtype, number, found = changes.stored_keys.dtype, snapshot.table_number.get(changes.label), {}
    frames = [
        pl.DataFrame({"key": each.keys.cast(dtype), "label": each.labels})
        for each in parts
        if each.labels is not None
    ]
    if not frames:
        return {}
    pairs = (
        pl.concat(frames)
        .explode("label", empty_as_null=True)
        .filter(~pl.col("label").is_in(["", changes.label]))
    )
    groups = (
        pairs.drop_nulls().unique(maintain_order=True).group_by("label").agg("key").sort("label")
    )
    if len(groups) > _MAX_FURTHER_LABELS:
        raise LoadError(
            f"{parts[0].origin.source} gives {len(groups):,} labels; "
            f"the limit is {_MAX_FURTHER_LABELS:,}"
        )
    for label, keys in zip(groups["label"], groups["key"], strict=True):
        if number is not None and number in (carriers := snapshot.nodes([label])).tables:
            keys = keys.filter(locate(keys, snapshot.set_keys(carriers, number)) < 0)
        if len(keys):
            found[label] = keys
    return found


def refuse_twins(snapshot: Snapshot, changes: NodeChanges) -> None:
    """A node that carries the label beside another primary one must not be made again."""
    carriers = snapshot.nodes([changes.label])
    others = carriers.ids[table_of(carriers.ids) != snapshot.table_number.get(changes.label, -1)]
    if len(others) and (
        changes.label not in snapshot.table_number
        or changes.added[changes.key]
        .cast(pl.String)
        .is_in(list(map(str, snapshot.values(others, changes.key))))
        .any()
    ):
        raise LoadError(
            f"Cannot load {changes.label}: some stored nodes carry it beside their primary label",
            "load them under their primary label, which `info` shows.",
        )


def _stored_columns(
    snapshot: Snapshot, changes: NodeChanges, parts: list[NodeTable], names: list[str]
) -> list[pl.Series]:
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


def _chosen_values(
    name: str,
    kind: Kind | None,
    parts: list[NodeTable],
    row_keys: pl.Series,
    nodes: Int32s,
    before: pl.Series,
) -> pl.Series:
    """One value per node. A node that no row gives this attribute keeps what it had."""
    sizes = [len(part.keys) for part in parts]
    given = stack(
        [as_kind(part.attributes.get(name, nulls(len(part.keys))), kind) for part in parts]
    )
    given = as_kind(given, kind)
    if len(parts) == 1 and len(nodes) == len(before):
        return given
    owners = np.repeat(np.arange(len(parts)), sizes)
    rows = np.flatnonzero(np.array([name in part.attributes for part in parts])[owners])
    chosen = np.full(len(before), len(given))
    np.minimum.at(chosen, nodes[rows], rows)
    policies = np.array([part.on_conflict for part in parts])[owners[rows]]
    first_given, later_given = comparable(given.gather(chosen[nodes[rows]]), given.gather(rows))
    clashing = first_given.ne_missing(later_given).to_numpy()
    for row in rows[clashing & (policies == "error")][:1].tolist():
        first, second = (_describe(parts, name, each) for each in (int(chosen[nodes[row]]), row))
        raise LoadError(
            f"{parts[0].label} {row_keys[row]!r} has two values of `{name}`: {first}, and {second}",
            "correct one, or set on_conflict to 'first' or 'last'.",
        )
    later = rows[policies == "last"]
    np.maximum.at(chosen, nodes[later], later)
    unnamed = np.flatnonzero(chosen == len(given))
    chosen[unnamed] += np.arange(len(unnamed))
    return as_kind(stack([given, before.gather(unnamed)]), kind).gather(chosen)


def _describe(parts: list[NodeTable], name: str, row: int) -> str:
    """A value and its place, given its row among those of all parts."""
    if row >= len(parts[0].keys):
        return _describe(parts[1:], name, row - len(parts[0].keys))
    value = parts[0].attributes[name].slice(row, 1).to_list()[0]
    return f"{'none' if value is None else repr(value)} in {parts[0].origin.place(row)}"
