"""One immutable state of the network, read from its store only as far as a call needs it.

    with db.snapshot() as snapshot:
        films, people = snapshot.nodes(["Film"]), snapshot.nodes(["Person"])
        (years,) = snapshot.set_values(films, ["year"])  # A value per film, in key order.
        cast = snapshot.links(films, people, ("ACTED_IN",))  # A row of people per film.

Nodes are kept in a table per primary label. What is read stays cached under the store's stamps, and
each read is recorded for the `derived` value that it serves.
"""

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np
import polars as pl

from cliquescope.core.arrays import Bools, Int32s, Int64s, bucket
from cliquescope.core.cache.disk import CAVEAT, Arrays
from cliquescope.core.cache.memory import Derived
from cliquescope.core.graph.adjacency import Csr
from cliquescope.core.graph.dependencies import Dependency, State, record
from cliquescope.core.graph.derived import derived
from cliquescope.core.graph.edge_order import aligned, ordered
from cliquescope.core.graph.nodes import NodeSet, row_of, table_of
from cliquescope.core.graph.schema import Detail, Edges, EdgeSchema, NodeSchema, Property, Reader
from cliquescope.core.runtime.tasks import LOCAL
from cliquescope.core.values.columns import locate, nulls, stack, take

Types = tuple[str, ...] | None
"""Relationship types, in name order. None stands for all."""


class Snapshot:
    def __init__(self, reader: Reader, cache: Derived) -> None:
        self.reader = reader
        self.derived = cache
        self.runner = LOCAL
        self.consistent = True
        """False, once the snapshot is closed, if others committed while it was read."""
        self._edge_tables_used: set[EdgeSchema] = set()
        self._with_orphans: set[EdgeSchema] = set()
        self.recalled: dict[Hashable, Any] = {}
        """The `derived` values that this call has looked up already, with their dependencies."""
        self._states: dict[Dependency, State] = {}
        self._tables_with: dict[frozenset[str], list[int]] = {}

    def summary(self) -> dict[str, Any]:
        return {"consistent": self.consistent, "unfinished": self.reader.unfinished()}

    def caveats(self) -> list[str]:
        """Why the answers from this snapshot may not describe one whole state of the network."""
        found = [
            f"The database has an unfinished {work}. Unless that is still running, run it again."
            for work in self.reader.unfinished()
        ]
        if not self.consistent:
            found.append("Other clients committed while this was read, so it may mix two states.")
        used, self._edge_tables_used = self._edge_tables_used, set()
        self.recalled, self._states = {}, {}  # The next call has to note its tables again.
        found += sorted(
            f"{count:,} of the relationships {table} name a node that is gone, and were left out."
            for table in used
            if (count := self.orphan_count(table))
        )
        return found

    def fork(self) -> Snapshot:
        """Make a snapshot of the same state that can outlast this call, with what it looks up."""
        fork = Snapshot(self.reader, self.derived)
        fork.read_through(self)
        return fork

    def read_through(self, later: Snapshot) -> None:
        """Let a fork read through the transaction of a later call that sees the same state."""
        self.reader, self.runner = later.reader, later.runner

    def note_reads_of(self, fork: Snapshot) -> None:
        """Take over the caveats of all that a fork has ever read."""
        fork._with_orphans.update(filter(fork.orphan_count, fork._edge_tables_used))
        fork._edge_tables_used.clear()
        self._edge_tables_used |= fork._with_orphans

    def read_everything(self) -> None:
        """Read all nodes, properties and relationships into the cache."""
        for label in self.labels:
            self.nodes([label])
        for table in self.tables:
            self.columns(table, list(self.reader.properties(table)))
        self.edges(self.edge_tables, properties=True)

    @cached_property
    def tables(self) -> list[NodeSchema]:
        return sorted(self.reader.node_tables, key=lambda table: table.label)

    @cached_property
    def edge_tables(self) -> list[EdgeSchema]:
        return sorted(self.reader.edge_tables, key=lambda table: table.name)

    @cached_property
    def table_number(self) -> dict[str, int]:
        return {table.label: number for number, table in enumerate(self.tables)}

    @cached_property
    def labels(self) -> set[str]:
        found = {label for table in self.tables for label in (table.label, *table.further_labels)}
        return found - {""}

    @cached_property
    def edge_number(self) -> dict[EdgeSchema, int]:
        return {table: number for number, table in enumerate(self.edge_tables)}

    @cached_property
    def types(self) -> set[str]:
        return {table.type for table in self.edge_tables}

    @cached_property
    def edge_table_named(self) -> dict[tuple[str, str, str], EdgeSchema]:
        return {table.name: table for table in self.edge_tables}

    def state_of(self, dependency: Dependency) -> State:
        """Look up what a recorded dependency stands for now, without reading its data."""
        states = self._states
        if dependency not in states:
            states[dependency] = self._look_up(dependency)
        return states[dependency]

    def _look_up(self, dependency: Dependency) -> State:
        match dependency:
            case ("nodes", (labels,)):
                return State(self._table_stamps(self.tables_with(labels)))
            case ("property names", (labels, only_scored)):
                return State(names=self._property_names(self.tables_with(labels), only_scored))
            case ("tables between", (sources, targets, types)):
                starts, ends = self.tables_with(sources), self.tables_with(targets)
                stamps = {table.stamp for table in self._tables_between(starts, ends, types)}
                return State(self._table_stamps(starts + ends) | stamps)
            case ("tables at", (labels, types)):
                tables = self._tables_at(self.tables_with(labels), types)
                return State(frozenset(table.stamp for table in tables))
            case ("edges", names):
                known = self.edge_table_named
                tables = [known[name] for name in names if name in known]
                labels = {label for table in tables for label in table.ends}
                stamps = {table.stamp for table in tables}
                stamps |= {self.table(label).stamp for label in labels}
                return State(frozenset(stamps))
            case ("table", (label,)) if label in self.table_number:
                return State(frozenset([self.table(label).stamp]))
            case ("columns", (label, names)) if label in self.table_number:
                declared = self.reader.properties(self.table(label))
                present = tuple(name for name in names if name in declared)
                return State(frozenset(declared[name].stamp for name in present), present)
        return State()  # Its table is gone.

    def _table_stamps(self, numbers: Iterable[int]) -> frozenset[str]:
        return frozenset(self.tables[number].stamp for number in numbers)

    # Nodes

    def table(self, label: str) -> NodeSchema:
        return self.tables[self.table_number[label]]

    def _identities(self, table: NodeSchema) -> tuple[pl.Series, pl.Series]:
        """Read each node's handle and key, in key order."""
        record(Dependency("table", (table.label,)))
        entry = ("keys", table.label), frozenset([table.stamp])
        identities = self.derived.get(*entry)
        if identities is None:
            handles, keys = self.reader.read_keys(table)
            sortable = keys.dtype != pl.Object and not keys.dtype.is_nested()
            frame = pl.DataFrame({"key": keys if sortable else handles, "handle": handles})
            by = ["key"] if handles is keys else ["key", "handle"]  # Neo4j's keys may repeat.
            order = frame.select(pl.arg_sort_by(by, nulls_last=True)).to_series()
            identities = handles.gather(order), keys.gather(order)
            self.derived.put(*entry, identities)
        return cast(tuple[pl.Series, pl.Series], identities)

    def handles(self, label: str) -> pl.Series:
        """The store's handles for the nodes of a primary label, in row order."""
        handles, _ = self._identities(self.table(label))
        return handles

    def keys(self, table: NodeSchema) -> pl.Series:
        _, keys = self._identities(table)
        return keys

    def set_keys(self, nodes: NodeSet, number: int) -> pl.Series:
        """The keys of a set's nodes in one of its tables."""
        keys, members = self.keys(self.tables[number]), nodes.members[number]
        return keys if members.all() else keys.filter(members)

    def tables_with(self, labels: Collection[str] | None) -> list[int]:
        """The tables that hold nodes with any of the labels."""
        if labels is None:
            return list(range(len(self.tables)))
        wanted = frozenset(labels)
        if wanted not in self._tables_with:
            self._tables_with[wanted] = [
                number
                for number, table in enumerate(self.tables)
                if table.label in wanted or not wanted.isdisjoint(table.further_labels)
            ]
        return list(self._tables_with[wanted])

    def nodes(self, labels: Iterable[str] | None) -> NodeSet:
        """The nodes that carry any of the labels, or all nodes for None."""
        wanted = None if labels is None else tuple(sorted(set(labels)))
        numbers = tuple(self.tables_with(wanted))
        stamps = self._table_stamps(numbers)
        record(Dependency("nodes", (wanted,)))

        def build() -> NodeSet:
            members = {number: self._members(number, wanted) for number in numbers}
            return NodeSet(wanted, members, stamps)

        return self.derived.remember(("nodes", wanted, numbers), stamps, build)

    def _members(self, number: int, labels: tuple[str, ...] | None) -> Bools:
        table = self.tables[number]
        handles = self.handles(table.label)
        if labels is None or table.label in labels:
            return np.ones(len(handles), np.bool_)
        members = np.zeros(len(handles), np.bool_)
        for label in set(labels) & set(table.further_labels):
            members |= locate(handles, self.reader.read_members(table, label)) >= 0
        return members

    # Properties

    def properties(self, tables: Iterable[int]) -> dict[str, list[Property]]:
        """Each property of some node tables, as each table that has it declares it."""
        found: dict[str, list[Property]] = {}
        for number in tables:
            for name, declared in self.reader.properties(self.tables[number]).items():
                found.setdefault(name, []).append(declared)
        return found

    def property_names(self, nodes: NodeSet, *, only_scored: bool = False) -> tuple[str, ...]:
        """List the properties of a set's tables. Written and unscored ones can be left out."""
        record(Dependency("property names", (nodes.labels, only_scored)))
        return self._property_names(nodes.tables, only_scored)

    def _property_names(self, numbers: Iterable[int], only_scored: bool) -> tuple[str, ...]:
        reader, tables = self.reader, [self.tables[number] for number in numbers]
        names = {name for table in tables for name in reader.properties(table)}
        if only_scored:
            for table in tables:
                names -= reader.written(table) | reader.unscored(table)
        return tuple(sorted(names))

    def columns(self, table: NodeSchema, names: Sequence[str]) -> list[pl.Series]:
        """Properties of a table in row order. Those that it lacks are all null."""
        record(Dependency("columns", (table.label, tuple(names))))
        declared = self.reader.properties(table)
        handles, keys = self._identities(table)
        found = {table.key: keys}
        unread = {}
        for name in set(names) & declared.keys() - {table.key}:
            entry = _column_entry(table, name, declared[name])
            if kept := self.derived.get(*entry):
                found[name] = cast(pl.Series, kept[0])
            else:
                unread[name] = entry
        if unread:
            read_handles, columns = self.reader.read_columns(table, list(unread))
            order = pl.Series(locate(handles, read_handles)).replace(-1, None)
            for (name, entry), column in zip(unread.items(), columns, strict=True):
                found[name] = column.gather(order)
                self.derived.put(*entry, (found[name],))
        return [found[name] if name in found else nulls(len(handles)) for name in names]

    def held_column(self, table: NodeSchema, name: str) -> pl.Series | None:
        """Give a property's column if that is in memory."""
        declared = self.reader.properties(table).get(name)
        held = declared and self.derived.held(*_column_entry(table, name, declared))
        return held[0] if held else None

    def hold_column(self, table: NodeSchema, name: str, column: pl.Series) -> None:
        self.derived.hold(
            *_column_entry(table, name, self.reader.properties(table)[name]), (column,)
        )

    def gather(self, ids: Int64s, column: Callable[[NodeSchema], pl.Series]) -> pl.Series:
        """Look nodes up in a column that each table supplies."""
        if not len(ids):
            return nulls(0)
        first, last = int(ids.min()) >> 32, int(ids.max()) >> 32
        if first == last:
            return take(column(self.tables[first]), row_of(ids))
        starts, order = bucket(table_of(ids), len(self.tables))
        rows, places = row_of(ids)[order], np.empty_like(order)
        places[order] = np.arange(len(ids), dtype=np.int32)
        parts = [
            take(column(self.tables[number]), rows[starts[number] : starts[number + 1]])
            for number in np.flatnonzero(np.diff(starts))
        ]
        return take(stack(parts), places)

    def handles_of(self, ids: Int64s) -> pl.Series:
        return self.gather(ids, lambda table: self.handles(table.label))

    def values(self, ids: Int64s, name: str) -> pl.Series:
        """One property of some nodes."""
        return self.gather(ids, lambda table: self.columns(table, [name])[0])

    def set_values(self, nodes: NodeSet, names: Sequence[str]) -> list[pl.Series]:
        """Properties of a whole set, read in one pass per table."""
        columns = [self.columns(self.tables[number], names) for number in nodes.tables]
        if nodes.is_whole_table:
            return columns[0]
        return [self.values(nodes.ids, name) for name in names]

    # Relationships

    def edge_stamps(self, table: EdgeSchema) -> frozenset[str]:
        ends = (self.table(label) for label in table.ends)
        return frozenset([table.stamp, *(end.stamp for end in ends)])

    def orphan_count(self, table: EdgeSchema) -> int:
        """How many relationships had lost an end when the table was read."""
        entry = (CAVEAT, table.name), self.edge_stamps(table)
        (counts,) = self.derived.remember(*entry, lambda: self.derived.get(*entry) or ([0],))
        return int(counts[0])

    def edges(self, tables: Sequence[EdgeSchema], *, properties: bool = False) -> list[Edges]:
        """Relationships as stored, ordered by their ends. One that lost an end is left out."""
        record(Dependency("edges", tuple(table.name for table in tables)))
        self._edge_tables_used.update(tables)
        stamps = {table: self.edge_stamps(table) for table in tables}

        def cached(table: EdgeSchema, with_properties: bool) -> Arrays | None:
            return self.derived.get(("edges", table.name, with_properties), stamps[table])

        found: dict[EdgeSchema, Any] = {table: cached(table, properties) for table in tables}
        if not properties:  # One reading serves both needs.
            for table in tables:
                found[table] = found[table] or cached(table, with_properties=True)
        unread = [table for table, kept in found.items() if kept is None]
        detail = Detail.PROPERTIES if properties else Detail.ENDS
        read = self.reader.read_edges(unread, self.handles, detail) if unread else ()
        for table, edges in zip(unread, read, strict=True):
            found[table] = ordered(edges)
            kept_sources, *_ = found[table]
            if orphans := len(edges.source) - len(kept_sources):
                self.derived.put((CAVEAT, table.name), stamps[table], (np.array([orphans]),))
            if properties and (known := cached(table, with_properties=False)):
                found[table] = aligned(found[table], known)
            self.derived.put(("edges", table.name, properties), stamps[table], found[table])
        return [
            Edges(source, target, dict(zip(names, columns, strict=True)))
            for source, target, names, *columns in (found[table] for table in tables)
        ]

    def held_edges(self, table: EdgeSchema) -> Edges | None:
        """Give a table's relationships with their properties, if those are in memory."""
        is_held = self.derived.held(("edges", table.name, True), self.edge_stamps(table))
        return self.edges([table], properties=True)[0] if is_held else None

    def hold_edges(self, table: EdgeSchema, edges: Edges) -> None:
        self.derived.hold(("edges", table.name, True), self.edge_stamps(table), ordered(edges))

    def tables_between(self, sources: NodeSet, targets: NodeSet, types: Types) -> list[EdgeSchema]:
        """List the tables whose relationships can lead from one set of nodes to another."""
        record(Dependency("tables between", (sources.labels, targets.labels, types)))
        return self._tables_between(sources.tables, targets.tables, types)

    def _tables_between(
        self, sources: Iterable[int], targets: Iterable[int], types: Types
    ) -> list[EdgeSchema]:
        starts = {self.tables[number].label for number in sources}
        ends = {self.tables[number].label for number in targets}
        tables = [
            table
            for table in self.edge_tables
            if table.source in starts
            and table.target in ends
            and (types is None or table.type in types)
        ]
        self._edge_tables_used.update(tables)  # Also where what they gave is kept already.
        return tables

    def tables_at(self, nodes: NodeSet, types: Types) -> list[EdgeSchema]:
        """List the tables whose relationships can have an end in a set of nodes."""
        record(Dependency("tables at", (nodes.labels, types)))
        return self._tables_at(nodes.tables, types)

    def _tables_at(self, numbers: Iterable[int], types: Types) -> list[EdgeSchema]:
        labels = {self.tables[number].label for number in numbers}
        return [
            table
            for table in self.edge_tables
            if not labels.isdisjoint(table.ends) and (types is None or table.type in types)
        ]

    def walk(
        self, table: EdgeSchema, edges: Edges, direction: int, near: NodeSet, far: NodeSet
    ) -> tuple[Int32s, Int32s]:
        """Number the ends of relationships, taken along (1) or against (-1) their direction."""
        if direction == 1:
            start, end = table.source, table.target
            start_rows, end_rows = edges.source, edges.target
        else:
            start, end = table.target, table.source
            start_rows, end_rows = edges.target, edges.source
        starts = near.number_rows(self.table_number[start], start_rows)
        ends = far.number_rows(self.table_number[end], end_rows)
        return starts, ends

    @derived("loops")
    def has_loops(self, nodes: NodeSet, labels: tuple[str, ...], types: Types) -> bool:
        """Say whether a node of a set has a relationship to itself, among some primary labels."""
        tables = [
            table
            for table in self.tables_between(nodes, nodes, types)
            if table.source == table.target and table.source in labels
        ]
        return any((edges.source == edges.target).any() for edges in self.edges(tables))

    def pairs(self, first: NodeSet, second: NodeSet, types: Types) -> tuple[Int32s, Int32s]:
        """The ends of the relationships between two sets, in either direction, without loops."""
        forward = self.tables_between(first, second, types)
        backward = self.tables_between(second, first, types)
        tables = list(dict.fromkeys(forward + backward))
        stored = dict(zip(tables, self.edges(tables), strict=True))
        firsts, seconds = [np.empty(0, np.int32)], [np.empty(0, np.int32)]
        for direction, chosen in ((1, forward), (-1, backward)):
            for table in chosen:
                edges = stored[table]
                near, far = self.walk(table, edges, direction, first, second)
                kept = (near >= 0) & (far >= 0)
                if table.source == table.target:
                    kept &= edges.source != edges.target
                firsts.append(near[kept])
                seconds.append(far[kept])
        return np.concatenate(firsts), np.concatenate(seconds)

    def links(self, first: NodeSet, second: NodeSet, types: Types) -> Csr:
        """The simple undirected graph between two sets: a row per node of `first`.

        Loops are dropped, and parallel and reciprocal relationships are merged. Cliques, scores
        and algorithms all see the network through this view.
        """
        return Csr(*self._links(first, second, types))

    @derived("links", on_disk=True)
    def _links(self, first: NodeSet, second: NodeSet, types: Types) -> tuple[Int64s, Int32s]:
        return Csr.from_pairs(*self.pairs(first, second, types), len(first))


def _column_entry(
    table: NodeSchema, name: str, declared: Property
) -> tuple[Hashable, frozenset[str]]:
    return ("column", table.label, name), frozenset([table.stamp, declared.stamp])
