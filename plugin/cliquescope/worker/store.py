"""The caller's transaction as a store."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from cliquescope.core.arrays import Int64s
from cliquescope.core.cache.memory import Derived
from cliquescope.core.errors import QueryError
from cliquescope.core.graph.nodes import NodeId
from cliquescope.core.graph.schema import VOLATILE
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.stores.neo4j.cypher import RESERVED_LABEL
from cliquescope.stores.neo4j.layout import Layout, Tables, keys_of
from cliquescope.stores.neo4j.primary_labels import share_out
from cliquescope.stores.neo4j.reader import Neo4jReader
from cliquescope.stores.neo4j.records import read_records
from cliquescope.stores.neo4j.writer import Neo4jWriter, has_work, refuse_unique
from cliquescope.stores.write_back import WriteBack, WriteCounts, plan_write
from cliquescope.worker.channel import Channel, ServerNodes
from cliquescope.worker.scan import Scan
from cliquescope.worker.transport import JarTransport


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


def _lasting_tables(layout: Layout, scan: Scan, transport: JarTransport, needs: Needs) -> Tables:
    """Stamp the tables by what they hold, so that a later call can reuse what this one derives.

    The scan's stamp covers ids and relationships. Keys count only where the call needs them.
    """
    node_tables, edge_tables = layout.tables(scan.stamp)
    stamped = []
    for table in node_tables:
        labels = {"*", table.label, *table.further_labels}
        is_chosen = needs.labels is None or not labels.isdisjoint(needs.labels)
        if table.key and needs.keys and is_chosen:
            stamp = scan.stamp + transport.digest_of(table.label, table.key)
            stamped.append(replace(table, stamp=stamp))
        else:
            stamped.append(replace(table, key=None))
    return Tables(stamped, edge_tables)


class TransactionStore:
    """A store that reads and writes through the caller's transaction, and lasts for one call.

    `if_too_large` is the error of a write, and None forbids one.
    """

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
        self._memory, self._scan = memory, memory.scan
        transport = JarTransport(
            channel, memory.scan, None if needs.properties else latest.property_names
        )
        once = VOLATILE + secrets.token_hex(12)
        if needs.properties:
            tables = layout.tables(once)
        else:
            tables = _lasting_tables(layout, memory.scan, transport, needs)
            memory.key_stamps |= {table.label: table.stamp for table in tables.nodes if table.key}
        self._reader = reader = Neo4jReader(transport, layout, tables, once, Derived(None))
        memory.forget_all_but(reader.stamp)
        self.current = Snapshot(reader, memory.derived)

    def write(self, write: WriteBack) -> WriteCounts:
        if self._if_too_large is None:
            raise QueryError(
                "`cliquescope.query` only reads", "call the `.write` procedure itself."
            )
        refuse_unique(write, self.current, self._unique)
        # Writers queue on one node. Each then compares with what the last one committed.
        first_id = min((int(ids[0]) for ids in self._scan.tables.values()), default=None)
        self._channel.send("writing", self._if_too_large, first_id)
        self._reader.layout.records[:] = read_records(self._channel.run)
        plan = plan_write(self.current, write)
        if has_work(plan, self._reader.layout):
            writer = Neo4jWriter(self._reader.transport, self.current, self._reader.layout)
            writer.write_property(plan)
        return plan.counts

    def close(self) -> None:
        self._memory.forget_all_but()

    def with_node_ids(self, value: Any) -> Any:
        """The caller's value, with its nodes as those of the snapshot."""
        if isinstance(value, dict):
            return {name: self.with_node_ids(item) for name, item in value.items()}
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
        """The ids of all nodes and their handles, both in the order of the handles."""
        ids = self.current.nodes(None).ids
        handles = self.current.handles_of(ids)
        order = handles.arg_sort().to_numpy()
        return ids[order], handles.to_numpy()[order]
