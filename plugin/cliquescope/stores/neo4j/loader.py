"""Carries out a load in Neo4j, in batches. Running it again completes one that was interrupted."""

import secrets
from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from cliquescope.core.arrays import Int64s
from cliquescope.core.errors import LoadError
from cliquescope.core.graph.schema import Edges
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.loads.origins import TableName
from cliquescope.core.names import in_backticks
from cliquescope.core.values.columns import locate, nulls, stack, take, take_or_null
from cliquescope.stores.changes import Changes
from cliquescope.stores.merge_edges import EdgeChanges
from cliquescope.stores.merge_nodes import NodeChanges
from cliquescope.stores.neo4j.batches import (
    assignments,
    find_node,
    find_relationship,
    parameters,
    send,
)
from cliquescope.stores.neo4j.lease import BATCH_WRITERS, Lease
from cliquescope.stores.neo4j.reader import Neo4jReader
from cliquescope.stores.neo4j.records import Staged
from cliquescope.stores.neo4j.writer import Neo4jWriter


class _Job(NamedTuple):
    labels: set[str]
    """The labels whose nodes it locks."""
    run: Callable[[], None]


def _side_by_side(jobs: list[_Job]) -> None:
    """Overlap one job's commits with another's work. Jobs that share a label would deadlock."""
    running: dict[Future[None], set[str]] = {}
    pool = ThreadPoolExecutor(BATCH_WRITERS)
    try:
        while jobs or running:
            busy = set[str]().union(*running.values())
            ready = next((job for job in jobs if not job.labels & busy), None)
            if ready and len(running) < BATCH_WRITERS:
                jobs.remove(ready)
                running[pool.submit(ready.run)] = ready.labels
                continue
            for done in wait(running, return_when=FIRST_COMPLETED).done:
                del running[done]
                done.result()
    finally:
        pool.shutdown(wait=False)  # After an error, the end of the lease stops the other job.


def refuse_shared_keys(snapshot: Snapshot, changes: Changes, keys: Mapping[str, str]) -> None:
    """Refuse a load whose further labels would give two nodes the same label and key.

    Neo4j keeps a key unique among all nodes with its label, also those of other tables.
    """
    keys = {**keys, **{label: nodes.key for label, nodes in changes.nodes.items()}}
    gained = {label for nodes in changes.nodes.values() for label in nodes.memberships}
    for label in sorted(gained & keys.keys()):
        key, carriers = keys[label], snapshot.nodes([label]).ids
        parts = [snapshot.values(carriers, key)]
        for nodes in changes.nodes.values():
            if nodes.label == label:
                parts.append(nodes.added[key])
            elif label in nodes.memberships:
                rows = locate(nodes.memberships[label], nodes.keys)
                parts.append(take_or_null(_values_of(snapshot, nodes, key), rows))
        values = stack(parts).drop_nulls()
        if values.dtype == pl.Object:
            values = pl.Series(map(repr, values), dtype=pl.String)
        if len(values) and values.is_duplicated().any():
            raise LoadError(
                f"Two nodes with the label {label} would have the `{key}` "
                f"{values.filter(values.is_duplicated())[0]!r}, which Neo4j keeps unique",
                f"give the further label another name than {label}, or the nodes other keys.",
            )


def _values_of(snapshot: Snapshot, nodes: NodeChanges, name: str) -> pl.Series:
    """Give a property of the stored nodes, and then of the added ones."""
    stored = nulls(0)
    if nodes.label in snapshot.table_number:
        (stored,) = snapshot.columns(snapshot.table(nodes.label), [name])
    return stack([stored, nodes.added.get(name, nulls(len(nodes.added[nodes.key])))])


class Neo4jLoader(Neo4jWriter):
    def __init__(self, lease: Lease, snapshot: Snapshot, reader: Neo4jReader) -> None:
        super().__init__(lease.transport(), snapshot, reader.layout)
        self._lease, self._reader = lease, reader
        self.identity = reader.layout.identity or secrets.token_hex(12)
        self.ids: dict[str, pl.Series] = {}
        """The ids of each label's nodes, in the order of its `keys`."""

    def load(self, changes: Changes) -> None:
        """Store a load's changes. Nothing is deleted until all that is new has arrived.

        A record per table says that it is unfinished. A load that covers the table clears it.
        """
        self._migrate()
        work = [f"load of {table}" for table in changes.tables]
        self._records.add_all([{"unfinished": name} for name in work])
        if not self._layout.identity:
            self._records.add(identity=self.identity)
        staged: list[Staged] = []
        for nodes in changes.nodes.values():
            staged += self._stage(nodes, changes)
        node_jobs = [
            _Job({label}, partial(self._load_nodes, nodes))
            for label, nodes in changes.nodes.items()
        ]
        _side_by_side(node_jobs)
        largest_first = sorted(changes.edges, key=lambda edges: -len(edges.added.source))
        edge_jobs = [
            _Job(set(edges.ends), partial(self._load_edges, edges, changes))
            for edges in largest_first
        ]
        _side_by_side(edge_jobs)
        for edges in changes.edges:
            self._delete_edges(edges)
        for nodes in changes.nodes.values():
            if nodes.removal:
                self._remove(nodes.removal)
        self._records.settle(staged)
        self._records.delete(unfinished=work)

    def _stage(self, nodes: NodeChanges, changes: Changes) -> list[Staged]:
        """Record which of a label's values procedures wrote, and which of its nodes loads made."""
        staged = [
            self._records.stage_written(name, record) for name, record in nodes.written.items()
        ]
        is_filled = nodes.label in changes.tables or len(nodes.added[nodes.key])
        if not is_filled:
            return staged
        made = np.ones(len(nodes.keys), np.bool_)
        is_unchanged = not len(nodes.added[nodes.key]) and not nodes.removal
        if len(nodes.stored_keys):
            was_loaded = self._reader.was_loaded(
                self._snapshot.table(nodes.label), nodes.stored_keys
            )
            made[: len(nodes.stored_keys)] = was_loaded | nodes.is_described
            is_unchanged &= not (nodes.is_described & ~was_loaded).any()
        if not (is_unchanged and nodes.label in self._layout.loaded_labels):
            made &= ~nodes.is_removed(np.arange(len(made)))
            digests = nodes.key_digests()[made]
            staged.append(self._records.stage({"loaded": nodes.label}, nodes.key, digests))
        return staged

    def _widen(self, table: TableName, names: list[str]) -> None:
        match = self._layout.match(table)
        for name in map(in_backticks, names):
            self._until_done(
                f"{match.text} AND n.{name} IS :: INTEGER NOT NULL",
                f"SET n.{name} = toFloat(n.{name})",
                **match.parameters,
            )

    def _load_nodes(self, nodes: NodeChanges) -> None:
        label, stored = in_backticks(nodes.label), nodes.label in self._snapshot.table_number
        ids = self._snapshot.handles(nodes.label) if stored else pl.Series(dtype=pl.Int64)
        self._widen(nodes.label, nodes.widened)
        # An unchanged value is not sent again: Neo4j's own may be finer than the one read from it.
        match = find_node("n", label, nodes.key, "ids", "keys")
        for name, changed in nodes.changed.items():
            keys = nodes.updated[nodes.key].filter(changed)
            values = nodes.updated[name].filter(changed)
            found = {"ids": take(ids, locate(keys, nodes.stored_keys)), "keys": keys}
            send(
                self._transact,
                f"{match} {assignments('n', [name], [values])}",
                found | parameters([values]),
            )
        columns = list(nodes.added.values())
        statement = f"CREATE (n:{label}) {assignments('n', list(nodes.added), columns)}"
        created = send(self._transact, statement, parameters(columns), returning="id(n)")
        self.ids[nodes.label] = ids = pl.concat([ids, pl.Series(created, dtype=pl.Int64)])
        for further, keys in nodes.memberships.items():
            found = {"ids": take(ids, locate(keys, nodes.keys)), "keys": keys}
            send(self._transact, f"{match} SET n:{in_backticks(further)}", found)
        unscored = [name for name, role in nodes.roles.items() if role == "unscored"]
        self._records.add_all([{"label": nodes.label, "unscored": name} for name in unscored])
        if scored := sorted(nodes.roles.keys() - unscored):
            self._records.delete(label=nodes.label, unscored=scored)

    def _load_edges(self, edges: EdgeChanges, changes: Changes) -> None:
        type, source, target = edges.name
        self._widen(edges.name, edges.widened)
        for name, changed in edges.changed.items():
            rows = np.flatnonzero(changed)
            column = take(edges.updated.properties[name], rows)
            send(
                self._transact,
                f"{find_relationship(type)} {assignments('r', [name], [column])}",
                self._stored_ids(edges.name, edges.updated, rows) | parameters([column]),
            )
        # Relationships of one node go in together, which spares the server page reads.
        added = edges.added
        order = pl.Series(added.source.astype(np.int64) << 32 | added.target).arg_sort().to_numpy()
        columns = [take(column, order) for column in added.properties.values()]
        values, by_key, by_id = parameters(columns), [], []
        for end, label, ends in (("a", source, added.source), ("b", target, added.target)):
            nodes = changes.nodes[label]
            values[f"{end}_ids"] = take(self.ids[label], ends[order])
            values[f"{end}_keys"] = take(nodes.keys, ends[order])
            by_key.append(
                find_node(end, in_backticks(label), nodes.key, f"{end}_ids", f"{end}_keys")
            )
            by_id.append(f"MATCH ({end}) WHERE id({end}) = ${end}_ids[i]")
        settings = assignments("r", list(added.properties), columns)
        create = f"CREATE (a)-[r:{in_backticks(type)}]->(b) {settings}"

        def statement() -> str:
            return " ".join([*(by_id if self._lease.ids_hold() else by_key), create])

        send(self._transact, statement, values)

    def _delete_edges(self, edges: EdgeChanges) -> None:
        if count := len(edges.deleted.source):
            type, _, _ = edges.name
            found = self._stored_ids(edges.name, edges.deleted, np.arange(count))
            send(self._transact, f"{find_relationship(type)} DELETE r", found)

    def _stored_ids(
        self, name: tuple[str, str, str], edges: Edges, rows: Int64s
    ) -> dict[str, pl.Series]:
        """Give what `find_relationship` needs of some stored relationships."""
        assert edges.handles is not None
        _, source, target = name
        return {
            "ids": pl.Series(edges.handles[rows]),
            "a_ids": take(self.ids[source], edges.source[rows]),
            "b_ids": take(self.ids[target], edges.target[rows]),
        }
