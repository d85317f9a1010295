"""Carries out write-backs and drops in Neo4j, and records there whether they finished."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from cliquescope.core.arrays import Int64s
from cliquescope.core.errors import StoreError
from cliquescope.core.graph.schema import NodeSchema
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.names import in_backticks
from cliquescope.core.values.columns import nulls, take
from cliquescope.core.values.digests import digests_of
from cliquescope.stores.conform import is_usable_key
from cliquescope.stores.dropping import Drop, Removal, name_of_drop
from cliquescope.stores.neo4j.batches import (
    BATCH_ROWS,
    send,
)
from cliquescope.stores.neo4j.cypher import Run
from cliquescope.stores.neo4j.cypher_transport import finder
from cliquescope.stores.neo4j.layout import Layout
from cliquescope.stores.neo4j.records import RecordWriter
from cliquescope.stores.neo4j.transport import Targets, Transport
from cliquescope.stores.ownership import records_for_format_2
from cliquescope.stores.write_back import WriteBack, WritePlan


def refuse_unique(write: WriteBack, snapshot: Snapshot, unique: list[tuple[str, str]]) -> None:
    """Refuse to write to a property that a constraint keeps unique in one of the write's tables."""
    for label, name in unique:
        if name != write.name:
            continue
        constrained = set(snapshot.tables_with([label]))
        if constrained.intersection(snapshot.tables_with(write.labels)):
            raise StoreError(f"`{name}` must be unique on {label}", "write to another property.")


def has_work(plan: WritePlan, layout: Layout) -> bool:
    """Whether a write would change a value or a record."""
    is_resumed = any(
        record.writing == plan.name and record.label in plan.labels for record in layout.records
    )
    return bool(plan.tables) or is_resumed or layout.has_format_1


def has_keys(snapshot: Snapshot, table: NodeSchema) -> bool:
    """Whether each of a table's nodes has a key that tells it from the others."""
    return bool(table.key) and is_usable_key(snapshot.keys(table))


class Neo4jWriter:
    def __init__(self, transport: Transport, snapshot: Snapshot, layout: Layout) -> None:
        self._transport, self._snapshot, self._layout = transport, snapshot, layout
        self._transact = transport.transact
        self._records = RecordWriter(self._run, transport.is_one_transaction)

    def _run(self, statement: str, /, **values: object) -> list[tuple[Any, ...]]:
        rows: list[tuple[Any, ...]] = self._transact(lambda run: run(statement, **values))
        return rows

    def _until_done(self, match: str, change: str, **values: object) -> None:
        """Change whatever `n` still matches, a batch at a time."""
        statement = f"{match} WITH DISTINCT n LIMIT {BATCH_ROWS} {change} RETURN count(*)"
        while self._run(statement, **values) != [(0,)]:
            pass

    def _migrate(self) -> None:
        if self._layout.has_format_1:
            records = list(records_for_format_2(self._snapshot))
            tables = []
            for label, key in self._layout.keys.items():
                (keys,) = self._snapshot.columns(self._snapshot.table(label), [key])
                tables.append((label, key, digests_of(keys)))

            def migrate(run: Run) -> None:
                RecordWriter(run, is_one_transaction=True).migrate_format_1(records, tables)

            self._transact(migrate)

    def _targets(self, table: NodeSchema, rows: Int64s) -> Targets:
        ids = take(self._snapshot.handles(table.label), rows)
        if self._transport.is_one_transaction or not has_keys(self._snapshot, table):
            return Targets(table.label, ids, None, None)
        return Targets(table.label, ids, table.key, take(self._snapshot.keys(table), rows))

    # Drops

    def drop(self, drop: Drop, drop_constraint: Callable[[], object]) -> None:
        work = name_of_drop(drop.what, drop.name)
        self._migrate()
        self._records.add(unfinished=work)
        if drop.what == "type":
            self._until_done(f"MATCH ()-[n:{in_backticks(drop.name)}]->()", "DELETE n")
        else:
            if drop.removal:
                self._remove(drop.removal)
            self._until_done(
                f"MATCH (n:{in_backticks(drop.name)})", f"REMOVE n:{in_backticks(drop.name)}"
            )
            drop_constraint()
            self._records.delete(label=drop.name)
            self._records.delete(loaded=drop.name)
            self._records.delete(placed=drop.name)
        names = list(map(str, drop.edge_tables))
        if drop.what == "label":
            names.append(drop.name)
        self._records.delete(unfinished=[work, *(f"load of {name}" for name in names)])

    def _remove(self, removal: Removal) -> None:
        """Delete the nodes that go, and take the label off those that stay.

        Relationships go first and in batches, since one node may have millions.
        """
        match, found = finder(self._targets(removal.table, np.flatnonzero(removal.deleted)))
        for start in range(0, len(found["ids"]), BATCH_ROWS):
            some = {
                name: column.slice(start, BATCH_ROWS).to_list() for name, column in found.items()
            }
            self._until_done(
                f"UNWIND range(0, size($ids) - 1) AS i {match} MATCH (n)-[r]-() WITH r AS n",
                "DELETE n",
                **some,
            )
        send(self._transact, f"{match} DETACH DELETE n", found)
        match, found = finder(self._targets(removal.table, np.flatnonzero(removal.unlabelled)))
        send(self._transact, f"{match} REMOVE n:{in_backticks(removal.table.label)}", found)

    # Write-backs

    def write_property(self, plan: WritePlan) -> None:
        """Carry out a write-back, or the removal of a property.

        While it runs, and if it is interrupted, both the old and the new values are ours.
        """
        self._migrate()
        name, records = plan.name, self._records
        if not self._transport.is_one_transaction:
            records.add_all(
                [
                    {"label": label, "writing": name, "unfinished": f"write of {label}.{name}"}
                    for label in plan.labels
                ]
            )
        staged = [records.stage_written(name, steps.record) for steps in plan.tables]
        for steps in plan.tables:
            self._set(steps.table, steps.clear_rows, name, nulls(len(steps.clear_rows)), True)
            self._set(steps.table, steps.set_rows, name, steps.values, not plan.overwrite)
        records.settle(staged)
        if plan.is_removal:
            records.delete(written=name)
            records.delete(writing=name)
        else:
            records.delete(writing=name, label=plan.labels)

    def _set(
        self, table: NodeSchema, rows: Int64s, name: str, values: pl.Series, guarded: bool
    ) -> None:
        """Set values. If `guarded`, one that another client has stored since stops the write."""
        if len(rows):
            old = take(self._snapshot.columns(table, [name])[0], rows) if guarded else None
            self._transport.set_values(self._targets(table, rows), name, values, old)
