"""One immutable state of the network, read from its store only as far as a call needs it."""

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any, TypeVar, cast

import numpy as np
import polars as pl

from cliquescope.graph.adjacency import Csr
from cliquescope.graph.arrays import Bools, Int32s, Int64s, bucket
from cliquescope.graph.columns import locate, nulls, stack, take
from cliquescope.graph.derived import Derived
from cliquescope.graph.disk_cache import CAVEAT, Arrays
from cliquescope.graph.nodes import NodeSet, row_of, table_of
from cliquescope.graph.schema import Detail, Edges, EdgeSchema, NodeSchema, Property, Reader
from cliquescope.graph.tasks import LOCAL

Stored = TypeVar("Stored", bound=Arrays)
Types = tuple[str, ...] | None
"""Relationship types, in name order. None stands for all."""


class Snapshot:
    def __init__(self, reader: Reader, derived: Derived) -> None:
        self.reader = reader
        self.derived = derived
        self.tables = sorted(reader.node_tables, key=lambda table: table.label)
        self.edge_tables = sorted(reader.edge_tables, key=lambda table: table.name)
        self.table_number = {table.label: number for number, table in enumerate(self.tables)}
        self.runner = LOCAL
        self.consistent = True
        """False, once the snapshot is closed, if others committed while it was read."""
        self._edge_tables_used: set[EdgeSchema] = set()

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
        found += sorted(
            f"{count:,} of the relationships {table} name a node that is gone, and were left out."
            for table in used
            if (count := self.orphan_count(table))
        )
        return found

    def read_everything(self) -> None:
        for label in self.labels:
            self.nodes([label])
        for table in self.tables:
            self.columns(table, list(self.reader.properties(table)))
        self.edges(self.edge_tables, properties=True)

    @cached_property
    def labels(self) -> set[str]:
        return {each for table in self.tables for each in (table.label, *table.further_labels)} - {
            ""
        }

    @cached_property
    def edge_number(self) -> dict[EdgeSchema, int]:
        return {table: number for number, table in enumerate(self.edge_tables)}

    @cached_property
    def types(self) -> set[str]:
        return {table.type for table in self.edge_tables}

    def keep(self, name: Hashable, stamps: frozenset[str], build: Callable[[], Stored]) -> Stored:
        """Build a tuple of arrays once per state of the data. It comes back as a plain tuple."""
        if (arrays := self.derived.get(name, stamps)) is None:
            arrays = tuple(build())
            self.derived.put(name, stamps, arrays)
        return cast(Stored, arrays)

    # Nodes

    def table(self, label: str) -> NodeSchema:
        return self.tables[self.table_number[label]]

    def _identities(self, table: NodeSchema) -> tuple[pl.Series, pl.Series]:
        def read() -> tuple[pl.Series, pl.Series]:
            handles, keys = self.reader.read_keys(table)
            sortable = keys.dtype != pl.Object and not keys.dtype.is_nested()
            frame = pl.DataFrame({"key": keys if sortable else handles, "handle": handles})
            by = ["key"] if handles is keys else ["key", "handle"]  # Neo4j's keys may repeat.
            order = frame.select(pl.arg_sort_by(by, nulls_last=True)).to_series()
            return handles.gather(order), keys.gather(order)

        return self.keep(("keys", table.label), frozenset([table.stamp]), read)

    def handles(self, label: str) -> pl.Series:
        return self._identities(self.table(label))[0]

    def keys(self, table: NodeSchema) -> pl.Series:
        return self._identities(table)[1]

    def set_keys(self, nodes: NodeSet, number: int) -> pl.Series:
        """The keys of a set's nodes in one of its tables."""
        keys, members = self.keys(self.tables[number]), nodes.members[number]
        return keys if members.all() else keys.filter(members)

    def tables_with(self, labels: Collection[str] | None) -> list[int]:
        """The tables that hold nodes with any of the labels."""
        return [
            number
            for number, table in enumerate(self.tables)
            if labels is None
            or any(each in labels for each in (table.label, *table.further_labels))
        ]

    def nodes(self, labels: Iterable[str] | None) -> NodeSet:
        """The nodes that carry any of the labels, or all nodes for None."""
        wanted = None if labels is None else tuple(sorted(set(labels)))
        numbers = tuple(self.tables_with(wanted))
        stamps = frozenset(self.tables[number].stamp for number in numbers)
        return self.derived.remember(
            ("nodes", wanted, numbers),
            stamps,
            lambda: NodeSet(
                wanted, {each: self._members(each, wanted) for each in numbers}, stamps
            ),
        )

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

    def columns(self, table: NodeSchema, names: Sequence[str]) -> list[pl.Series]:
        """Properties of a table in row order. Those that it lacks are all null."""
        declared = self.reader.properties(table)
        handles, keys = self._identities(table)
        found = {table.key: keys}
        unread = {}
        for name in set(names) & declared.keys() - {table.key}:
            entry = ("column", table.label, name), frozenset([table.stamp, declared[name].stamp])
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

    def _edge_stamps(self, table: EdgeSchema) -> frozenset[str]:
        ends = (self.table(label) for label in (table.source, table.target))
        return frozenset([table.stamp, *(end.stamp for end in ends)])

    def orphan_count(self, table: EdgeSchema) -> int:
        """How many relationships had lost an end when the table was read."""
        entry = (CAVEAT, table.name), self._edge_stamps(table)
        (counts,) = self.derived.remember(*entry, lambda: self.derived.get(*entry) or ([0],))
        return int(counts[0])

    def edges(self, tables: Sequence[EdgeSchema], *, properties: bool = False) -> list[Edges]:
        """Relationships as stored, ordered by their ends. One that lost an end is left out."""
        self._edge_tables_used.update(tables)
        entries = {
            each: (("edges", each.name, properties), self._edge_stamps(each)) for each in tables
        }
        found: dict[EdgeSchema, Any] = {each: self.derived.get(*entries[each]) for each in tables}
        for table in () if properties else tables:  # One reading serves both needs.
            found[table] = found[table] or self.derived.get(
                ("edges", table.name, True), entries[table][1]
            )
        unread = [table for table, kept in found.items() if kept is None]
        detail = Detail.PROPERTIES if properties else Detail.ENDS
        read = self.reader.read_edges(unread, self.handles, detail) if unread else ()
        for table, edges in zip(unread, read, strict=True):
            found[table] = _ordered(edges)
            if orphans := len(edges.source) - len(found[table][0]):
                self.derived.put((CAVEAT, table.name), entries[table][1], (np.array([orphans]),))
            if properties and (
                known := self.derived.get(("edges", table.name, False), entries[table][1])
            ):
                found[table] = _aligned(found[table], known)
            self.derived.put(*entries[table], found[table])
        return [
            Edges(source, target, dict(zip(names, columns, strict=True)))
            for source, target, names, *columns in (found[table] for table in tables)
        ]

    def tables_between(self, sources: NodeSet, targets: NodeSet, types: Types) -> list[EdgeSchema]:
        tables = [
            table
            for table in self.edge_tables
            if (types is None or table.type in types)
            and self.table_number[table.source] in sources.tables
            and self.table_number[table.target] in targets.tables
        ]
        self._edge_tables_used.update(tables)  # Also where what they gave is kept already.
        return tables

    def link_stamps(self, first: NodeSet, second: NodeSet, types: Types) -> frozenset[str]:
        tables = self.tables_between(first, second, types) + self.tables_between(
            second, first, types
        )
        return first.stamps | second.stamps | {table.stamp for table in tables}

    def walk(
        self, table: EdgeSchema, edges: Edges, direction: int, near: NodeSet, far: NodeSet
    ) -> tuple[Int32s, Int32s]:
        """Number the ends of relationships, taken along (1) or against (-1) their direction."""
        (start, start_rows), (end, end_rows) = (
            (table.source, edges.source),
            (table.target, edges.target),
        )[::direction]
        return near.number_rows(self.table_number[start], start_rows), far.number_rows(
            self.table_number[end], end_rows
        )

    def has_loops(self, numbers: Collection[int], types: Types) -> bool:
        """Whether a node of these tables has a relationship to itself."""
        tables = [
            each
            for each in self.edge_tables
            if each.source == each.target
            and self.table_number[each.source] in numbers
            and (types is None or each.type in types)
        ]
        return self.derived.remember(
            ("loops", *(each.name for each in tables)),
            frozenset[str]().union(*map(self._edge_stamps, tables)),
            lambda: any((each.source == each.target).any() for each in self.edges(tables)),
        )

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
        return Csr(
            *self.keep(
                ("links", first.labels, second.labels, types),
                self.link_stamps(first, second, types),
                lambda: Csr.from_pairs(*self.pairs(first, second, types), len(first)),
            )
        )


def _ordered(edges: Edges) -> Arrays:
    pairs = edges.source.astype(np.int64) << 32 | edges.target
    names = pl.Series(list(edges.properties), dtype=pl.String)
    if not edges.properties:
        pairs = pl.Series(pairs).sort().to_numpy()[np.count_nonzero(pairs < 0) :]
        return (pairs >> 32).astype(np.int32), pairs.astype(np.int32), names
    order = pl.Series(pairs).arg_sort().to_numpy()[np.count_nonzero(pairs < 0) :]
    columns = [take(column, order) for column in edges.properties.values()]
    return edges.source[order], edges.target[order], names, *columns


def _aligned(later: Any, known: Any) -> Arrays:
    """Properties for the rows that were read before, although another client changed some since."""
    new, old = (each[0].astype(np.int64) << 32 | each[1] for each in (later, known))
    if np.array_equal(new, old):
        return tuple(later)
    rows = np.searchsorted(new, old) + np.arange(len(old)) - np.searchsorted(old, old)
    index = pl.Series(np.where(rows < np.searchsorted(new, old, "right"), rows, -1)).replace(
        -1, None
    )
    return known[0], known[1], later[2], *(column.gather(index) for column in later[3:])
