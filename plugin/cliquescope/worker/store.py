"""The caller's transaction as a store."""

import hashlib
import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from cliquescope.graph.arrays import Int64s
from cliquescope.graph.columns import column_of, take
from cliquescope.graph.derived import Derived
from cliquescope.graph.errors import QueryError
from cliquescope.graph.nodes import NodeId
from cliquescope.graph.schema import VOLATILE, Detail, Edges, EdgeSchema, NodeSchema, Property
from cliquescope.graph.snapshot import Snapshot
from cliquescope.stores.neo4j.cypher import RESERVED_LABEL
from cliquescope.stores.neo4j.layout import Layout, keys_of
from cliquescope.stores.neo4j.primary_labels import share_out
from cliquescope.stores.neo4j.reader import Neo4jReader
from cliquescope.stores.neo4j.records import read_records
from cliquescope.stores.neo4j.writer import Neo4jWriter, has_work, refuse_unique
from cliquescope.stores.write_back import WriteBack, WriteCounts, plan_write
from cliquescope.worker.channel import Channel, ServerNodes, decoded
from cliquescope.worker.scan import Scan

ROWS_PER_FRAME = 65_536


@dataclass
class Memory:
    """What a worker keeps between calls. It is used only for data that hashes the same."""

    scan: Scan | None = None
    derived: Derived = field(default_factory=lambda: Derived(None))
    key_stamps: dict[str, str] = field(default_factory=dict)
    """The latest stamp of each label whose keys were read for this scan."""

    def forget_all_but(self, *stamps: str) -> None:
        scanned = [self.scan.stamp] if self.scan else []
        self.derived = self.derived.at({*scanned, *self.key_stamps.values(), *stamps})


@dataclass(frozen=True)
class Needs:
    """What is known of a call before it runs."""

    properties: bool = True
    """Whether it may read any but keys. Then nothing that it derives can be used again."""
    keys: bool = True
    labels: Sequence[str] | None = None


class _Reader(Neo4jReader):
    """Takes ids from the scan and node properties from the Java API. Cypher does the rest."""

    def __init__(
        self, channel: Channel, scan: Scan, layout: Layout, names: list[str], needs: Needs
    ) -> None:
        once = VOLATILE + secrets.token_hex(12)
        super().__init__(channel.run, once, Derived(None), {}, in_transaction=True, layout=layout)
        self._channel, self._scan, self._names, self._needs = channel, scan, names, needs
        self._keys: dict[str, list[bytes]] = {}
        if not needs.properties:
            self.node_tables = list(map(self._with_lasting_stamp, self.node_tables))
            self.edge_tables = [replace(each, stamp=scan.stamp) for each in self.edge_tables]

    def _with_lasting_stamp(self, table: NodeSchema) -> NodeSchema:
        chosen = self._needs.labels is None or {"*", table.label, *table.further_labels} & {
            *self._needs.labels
        }
        if not (table.key and self._needs.keys and chosen):
            return replace(table, key=None, stamp=self._scan.stamp)
        self._keys[table.label] = frames = self._fetch(table, table.key)
        digest = hashlib.sha256(b"".join([repr(table.label).encode(), *frames]))
        return replace(table, stamp=self._scan.stamp + digest.hexdigest())

    def first_id(self) -> int | None:
        return min((int(ids[0]) for ids in self._scan.tables.values()), default=None)

    def _ids_of(self, table: NodeSchema) -> pl.Series:
        return self._scan.tables.get(table.label, pl.Series(dtype=pl.Int64))

    def _fetch(self, table: NodeSchema, name: str) -> list[bytes]:
        ids, frames = self._ids_of(table).to_numpy(), []
        for start in range(0, len(ids), ROWS_PER_FRAME):
            self._channel.send("get", name, ids[start : start + ROWS_PER_FRAME])
            frames.append(self._channel.frame())
        return frames

    def _read(self, table: NodeSchema, names: Sequence[str]) -> tuple[pl.Series, list[pl.Series]]:
        def column(name: str) -> pl.Series:
            held = self._keys.get(table.label) if name == table.key else None
            return column_of(
                [each for frame in held or self._fetch(table, name) for each in decoded(frame)]
            )

        return self._ids_of(table), list(map(column, names))

    def properties(self, table: NodeSchema | EdgeSchema) -> Mapping[str, Property]:
        if self._needs.properties:
            return super().properties(table)
        return dict.fromkeys(self._names, Property(None, self.stamp))  # Enough to plan a write.

    def read_keys(self, table: NodeSchema) -> tuple[pl.Series, pl.Series]:
        return super().read_keys(table) if table.key else ((ids := self._ids_of(table)), ids)

    def read_members(self, table: NodeSchema, label: str) -> pl.Series:
        return self._scan.members[label]

    def read_edges(
        self, tables: Sequence[EdgeSchema], handles: Callable[[str], pl.Series], detail: Detail
    ) -> Iterator[Edges]:
        if detail > Detail.ENDS:
            assert self._needs.properties
            return super().read_edges(tables, handles, detail)
        return iter(self._scan.edges([each.name for each in tables], handles))


class _Writer(Neo4jWriter):
    def __init__(self, channel: Channel, snapshot: Snapshot, reader: _Reader) -> None:
        super().__init__(
            lambda work: work(channel.run), snapshot, reader.layout, one_transaction=True
        )
        self._channel = channel

    def _set(
        self, table: NodeSchema, rows: Int64s, name: str, values: pl.Series, guarded: bool
    ) -> None:
        """The plan was made in this transaction a moment ago, so it needs no guard."""
        ids = take(self._snapshot.handles(table.label), rows).to_numpy()
        order = np.argsort(ids, kind="stable")  # Two calls then lock nodes in the same order.
        for start in range(0, len(ids), ROWS_PER_FRAME):
            part = order[start : start + ROWS_PER_FRAME]
            self._channel.send("set", name, ids[part], sendable(take(values, part)))


def sendable(column: pl.Series) -> Any:
    return (
        column.to_numpy()
        if column.dtype.is_numeric() and not column.has_nulls()
        else column.to_list()
    )


class TransactionStore:
    """Lasts for one call. `if_too_large` is the error of a write, and None forbids one."""

    def __init__(
        self, channel: Channel, memory: Memory, needs: Needs, if_too_large: str | None = None
    ) -> None:
        latest = Scan(channel)
        scan = memory.scan if memory.scan and memory.scan.digest == latest.digest else latest
        records = read_records(channel.run) if RESERVED_LABEL in scan.members else []
        keys = keys_of(latest.unique, records, {})
        shares = share_out(channel.run, sorted(scan.counts), list(scan.members), keys, records)
        if memory.scan is None or memory.scan.stamp != latest.stamp_for(shares):
            latest.divide(shares)
            memory.scan, memory.key_stamps = latest, {}
        layout = memory.scan.layout(keys, records)
        self._channel, self._unique, self._if_too_large = channel, latest.unique, if_too_large
        self._reader = reader = _Reader(channel, memory.scan, layout, latest.property_names, needs)
        self._memory = memory
        if not needs.properties:
            memory.key_stamps |= {each.label: each.stamp for each in reader.node_tables if each.key}
        memory.forget_all_but(reader.stamp)
        self.current = Snapshot(reader, memory.derived)

    def write(self, write: WriteBack) -> WriteCounts:
        if self._if_too_large is None:
            raise QueryError(
                "`cliquescope.query` only reads", "call the `.write` procedure itself."
            )
        refuse_unique(write, self.current, self._unique)
        # Writers queue on one node. Each then compares with what the last one committed.
        self._channel.send("writing", self._if_too_large, self._reader.first_id())
        self._reader.layout.records[:] = read_records(self._channel.run)
        plan = plan_write(self.current, write)
        if has_work(plan, self._reader.layout):
            _Writer(self._channel, self.current, self._reader).write_property(plan)
        return plan.counts

    def close(self) -> None:
        self._memory.forget_all_but()

    def with_node_ids(self, value: Any) -> Any:
        """The caller's value, with its nodes as those of the snapshot."""
        if isinstance(value, dict):
            return {name: self.with_node_ids(each) for name, each in value.items()}
        if isinstance(value, list):
            return list(map(self.with_node_ids, value))
        if not isinstance(value, ServerNodes):
            return value
        ids, handles = self._by_handle
        place = int(np.searchsorted(handles, value.ids))
        if place == len(ids) or handles[place] != value.ids:
            raise QueryError("A given node is not in the graph")
        return NodeId(int(ids[place]))

    @cached_property
    def _by_handle(self) -> tuple[Int64s, Int64s]:
        ids = self.current.nodes(None).ids
        handles = self.current.handles_of(ids)
        order = handles.arg_sort().to_numpy()
        return ids[order], handles.to_numpy()[order]
