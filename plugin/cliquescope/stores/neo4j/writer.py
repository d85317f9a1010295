"""Applies loads and write-backs to Neo4j, and records there whether they finished."""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import partial

import numpy as np
import polars as pl

from cliquescope.graph.arrays import Int64s
from cliquescope.graph.columns import locate, take
from cliquescope.graph.errors import StoreError
from cliquescope.graph.schema import NodeSchema
from cliquescope.graph.snapshot import Snapshot
from cliquescope.stores.changes import Changes
from cliquescope.stores.dropping import Drop
from cliquescope.stores.merge_edges import EdgeChanges
from cliquescope.stores.merge_nodes import NodeChanges
from cliquescope.stores.neo4j.batches import (
    BATCH_ROWS,
    Transact,
    assignments,
    find_node,
    parameters,
    send,
)
from cliquescope.stores.neo4j.cypher import RESERVED_LABEL, quote
from cliquescope.stores.neo4j.layout import Layout
from cliquescope.stores.neo4j.lease import BATCH_WRITERS
from cliquescope.stores.write_back import PropertyChanges, WriteBack

_RECORD = f"(r:{RESERVED_LABEL} {{%s}})"


def _side_by_side(jobs: list[tuple[set[str], Callable[[], None]]]) -> None:
    """Overlap one job's commits with another's work. Jobs that share a label would deadlock."""
    running: dict[Future[None], set[str]] = {}
    pool = ThreadPoolExecutor(BATCH_WRITERS)
    try:
        while jobs or running:
            busy = set[str]().union(*running.values())
            ready = next((job for job in jobs if not job[0] & busy), None)
            if ready and len(running) < BATCH_WRITERS:
                jobs.remove(ready)
                running[pool.submit(ready[1])] = ready[0]
                continue
            for done in wait(running, return_when=FIRST_COMPLETED).done:
                del running[done]
                done.result()
    finally:
        pool.shutdown(wait=False)  # After an error, the end of the lease stops the other job.


def refuse_unique(write: WriteBack, snapshot: Snapshot, unique: list[tuple[str, str]]) -> None:
    for label, name in unique:
        if name == write.name and {*snapshot.tables_with([label])} & {
            *snapshot.tables_with(write.labels)
        }:
            raise StoreError(f"`{name}` must be unique on {label}", "write to another property.")


class Neo4jWriter:
    def __init__(self, transact: Transact, snapshot: Snapshot, layout: Layout) -> None:
        self._transact, self._snapshot, self._layout = transact, snapshot, layout

    def _run(self, statement: str, **values: object) -> list[tuple[int, ...]]:
        rows: list[tuple[int, ...]] = self._transact(lambda run: run(statement, **values))
        return rows

    def _until_done(self, match: str, change: str) -> None:
        """Change whatever still matches, a batch at a time."""
        while self._run(f"{match} WITH x LIMIT {BATCH_ROWS} {change} RETURN count(*)") != [(0,)]:
            pass

    def _widen(self, match: str, names: list[str]) -> None:
        for name in map(quote, names):
            self._until_done(
                f"{match} WHERE x.{name} IS :: INTEGER NOT NULL",
                f"SET x.{name} = toFloat(x.{name})",
            )

    # Loads

    def load(self, changes: Changes, ids_hold: Callable[[], bool]) -> dict[str, pl.Series]:
        """A record per table says that it is unfinished. A load that covers the table clears it.

        Returns the ids of each label's nodes, in the order of its `keys`.
        """
        work = [f"load of {each}" for each in changes.tables]
        record = _RECORD % "unfinished: name"
        self._run(f"UNWIND $work AS name MERGE {record}", work=work)
        ids: dict[str, pl.Series] = {}

        def load_nodes(nodes: NodeChanges) -> None:
            ids[nodes.label] = self._load_nodes(nodes)

        _side_by_side(
            [({label}, partial(load_nodes, each)) for label, each in changes.nodes.items()]
        )
        largest_first = sorted(changes.edges, key=lambda each: -len(each.added.source))
        _side_by_side(
            [
                (set(each.name[1:]), partial(self._load_edges, each, changes, ids, ids_hold))
                for each in largest_first
            ]
        )
        self._run(f"UNWIND $work AS name MATCH {record} DELETE r", work=work)
        return ids

    def _load_nodes(self, nodes: NodeChanges) -> pl.Series:
        label, stored = quote(nodes.label), nodes.label in self._snapshot.table_number
        ids = self._snapshot.handles(nodes.label) if stored else pl.Series(dtype=pl.Int64)
        # A property that a load sets is the user's from then on.
        self._disown([nodes.label, *self._layout.further_labels(nodes.label)], list(nodes.added))
        self._widen(f"MATCH (x:{label})", nodes.widened)
        # An unchanged value is not sent again: Neo4j's own may be finer than the one read from it.
        match = find_node("n", label, nodes.key, "ids", "keys")
        for name, changed in nodes.changed.items():
            keys, values = (nodes.updated[each].filter(changed) for each in (nodes.key, name))
            found = {"ids": take(ids, locate(keys, nodes.stored_keys)), "keys": keys}
            send(
                self._transact,
                f"{match} {assignments('n', [name], [values])}",
                found | parameters([values]),
            )
        columns = list(nodes.added.values())
        statement = f"CREATE (n:{label}) {assignments('n', list(nodes.added), columns)}"
        created = send(self._transact, statement, parameters(columns), returning="id(n)")
        ids = pl.concat([ids, pl.Series(created, dtype=pl.Int64)])
        for further, keys in nodes.memberships.items():
            found = {"ids": take(ids, locate(keys, nodes.keys)), "keys": keys}
            send(self._transact, f"{match} SET n:{quote(further)}", found)
        for name, role in nodes.roles.items():
            record = (
                _RECORD % f"label: $label, {'property' if role == 'written' else 'unscored'}: $name"
            )
            self._run(
                f"MATCH {record} DELETE r" if role == "attribute" else f"MERGE {record}",
                label=nodes.label,
                name=name,
            )
        return ids

    def _load_edges(
        self,
        edges: EdgeChanges,
        changes: Changes,
        ids: dict[str, pl.Series],
        ids_hold: Callable[[], bool],
    ) -> None:
        kind, source, target = map(quote, edges.name)
        match = f"MATCH (:{source})-[x:{kind}]->(:{target})"
        if edges.clear:
            self._until_done(match, "DELETE x")
        self._widen(match, edges.widened)
        # Relationships of one node go in together, which spares the server page reads.
        added = edges.added
        order = pl.Series(added.source.astype(np.int64) << 32 | added.target).arg_sort().to_numpy()
        columns = [take(each, order) for each in added.properties.values()]
        values, by_key, by_id = parameters(columns), [], []
        for end, label, rows in (
            ("a", edges.name[1], added.source[order]),
            ("b", edges.name[2], added.target[order]),
        ):
            nodes = changes.nodes[label]
            values |= {f"{end}_ids": take(ids[label], rows), f"{end}_keys": take(nodes.keys, rows)}
            by_key.append(find_node(end, quote(label), nodes.key, f"{end}_ids", f"{end}_keys"))
            by_id.append(f"MATCH ({end}) WHERE id({end}) = ${end}_ids[i]")
        create = f"CREATE (a)-[r:{kind}]->(b) {assignments('r', list(added.properties), columns)}"
        send(self._transact, lambda: " ".join([*(by_id if ids_hold() else by_key), create]), values)

    def drop(self, drop: Drop, work: str) -> None:
        record, pattern = _RECORD % "unfinished: $work", self._layout.pattern
        self._run(f"MERGE {record}", work=work)
        for kind, source, target in (each.name for each in drop.edge_tables):
            self._until_done(
                f"MATCH (:{pattern(source)})-[x:{quote(kind)}]->(:{pattern(target)})", "DELETE x"
            )
        if drop.label:
            self._until_done(f"MATCH (x:{pattern(drop.label)})", "DETACH DELETE x")
            self._until_done(f"MATCH (x:{quote(drop.label)})", f"REMOVE x:{quote(drop.label)}")
            self._run(f"MATCH {_RECORD % 'label: $label'} DELETE r", label=drop.label)
        loads = ["load of ({1})-[{0}]->({2})".format(*each.name) for each in drop.edge_tables]
        self._run(
            f"UNWIND $all AS work MATCH {_RECORD % 'unfinished: work'} DELETE r",
            all=[work, *loads, f"load of {drop.label or ''}"],
        )

    # Write-backs

    def write_property(self, changes: PropertyChanges, *, by_key: bool) -> None:
        name, labels = changes.name, changes.labels
        records = f"UNWIND $labels AS label MERGE {_RECORD % 'label: label, property: $name'}"
        self._run(
            f"{records} SET r.unfinished = 'write of ' + label + '.' + $name",
            labels=labels,
            name=name,
        )
        for table, rows, values, _ in changes.tables:
            self._set(table, rows, name, values, by_key)
        self._run(f"{records} REMOVE r.unfinished", labels=labels, name=name)
        self._disown(changes.cleared, [name])

    def _set(
        self, table: NodeSchema, rows: Int64s, name: str, values: pl.Series, by_key: bool
    ) -> None:
        found = {"ids": take(self._snapshot.handles(table.label), rows)}
        if by_key:
            found["keys"] = take(self._snapshot.keys(table), rows)
        match = find_node(
            "n", self._layout.pattern(table.label), table.key if by_key else None, "ids", "keys"
        )
        send(
            self._transact,
            f"{match} {assignments('n', [name], [values])}",
            found | parameters([values]),
        )

    def _disown(self, labels: Sequence[str], names: Sequence[str]) -> None:
        match = f"MATCH (r:{RESERVED_LABEL}) WHERE r.label IN $labels AND r.property IN $names"
        self._run(f"{match} DELETE r", labels=labels, names=names)
