"""Carries out write-backs and drops in Neo4j, and records there whether they finished."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from cliquescope.graph.arrays import Int64s
from cliquescope.graph.columns import nulls, take
from cliquescope.graph.digests import digests_of
from cliquescope.graph.errors import StoreError
from cliquescope.graph.schema import NodeSchema
from cliquescope.graph.snapshot import Snapshot
from cliquescope.stores.conform import is_blank, is_usable_key
from cliquescope.stores.dropping import Drop, Removal, name_of_drop
from cliquescope.stores.neo4j.batches import (
    BATCH_ROWS,
    Transact,
    assignments,
    find_node,
    parameters,
    send,
)
from cliquescope.stores.neo4j.cypher import Run, quote
from cliquescope.stores.neo4j.layout import Layout, label_pattern
from cliquescope.stores.neo4j.records import RecordWriter
from cliquescope.stores.ownership import records_for_format_2
from cliquescope.stores.write_back import WriteBack, WritePlan


def refuse_unique(write: WriteBack, snapshot: Snapshot, unique: list[tuple[str, str]]) -> None:
    for label, name in unique:
        if name == write.name and {*snapshot.tables_with([label])} & {
            *snapshot.tables_with(write.labels)
        }:
            raise StoreError(f"`{name}` must be unique on {label}", "write to another property.")


def has_work(plan: WritePlan, layout: Layout) -> bool:
    """Whether a write would change a value or a record."""
    is_resumed = any(
        each.writing == plan.name and each.label in plan.labels for each in layout.records
    )
    return bool(plan.tables) or is_resumed or layout.has_format_1


def has_keys(snapshot: Snapshot, table: NodeSchema) -> bool:
    return bool(table.key) and is_usable_key(snapshot.keys(table))


class Neo4jWriter:
    def __init__(
        self, transact: Transact, snapshot: Snapshot, layout: Layout, one_transaction: bool = False
    ) -> None:
        """With `one_transaction`, every call of `transact` runs in the same one."""
        self._transact, self._snapshot, self._layout = transact, snapshot, layout
        self._is_one_transaction = one_transaction
        self._records = RecordWriter(self._run, one_transaction)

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
            tables = [
                (
                    label,
                    key,
                    digests_of(self._snapshot.columns(self._snapshot.table(label), [key])[0]),
                )
                for label, key in self._layout.keys.items()
            ]

            def migrate(run: Run) -> None:
                RecordWriter(run, is_one_transaction=True).migrate_format_1(records, tables)

            self._transact(migrate)

    def _finder(
        self, table: NodeSchema, rows: Int64s, condition: str = "true"
    ) -> tuple[str, dict[str, pl.Series]]:
        """A clause that binds `n` to each of some nodes in turn, and the columns that it needs."""
        found = {"ids": take(self._snapshot.handles(table.label), rows)}
        key = None
        if not self._is_one_transaction and has_keys(self._snapshot, table):
            key, found["keys"] = table.key, take(self._snapshot.keys(table), rows)
        return find_node("n", label_pattern(table.label), key, "ids", "keys", condition), found

    # Drops

    def drop(self, drop: Drop, drop_constraint: Callable[[], object]) -> None:
        work = name_of_drop(drop.what, drop.name)
        self._migrate()
        self._records.add(unfinished=work)
        if drop.what == "type":
            self._until_done(f"MATCH ()-[n:{quote(drop.name)}]->()", "DELETE n")
        else:
            if drop.removal:
                self._remove(drop.removal)
            self._until_done(f"MATCH (n:{quote(drop.name)})", f"REMOVE n:{quote(drop.name)}")
            drop_constraint()
            self._records.delete(label=drop.name)
            self._records.delete(loaded=drop.name)
            self._records.delete(placed=drop.name)
        names = [*map(str, drop.edge_tables), *([drop.name] if drop.what == "label" else [])]
        self._records.delete(unfinished=[work, *(f"load of {name}" for name in names)])

    def _remove(self, removal: Removal) -> None:
        """Relationships go first and in batches, since one node may have millions."""
        match, found = self._finder(removal.table, np.flatnonzero(removal.deleted))
        for start in range(0, len(found["ids"]), BATCH_ROWS):
            some = {name: each.slice(start, BATCH_ROWS).to_list() for name, each in found.items()}
            self._until_done(
                f"UNWIND range(0, size($ids) - 1) AS i {match} MATCH (n)-[r]-() WITH r AS n",
                "DELETE n",
                **some,
            )
        send(self._transact, f"{match} DETACH DELETE n", found)
        match, found = self._finder(removal.table, np.flatnonzero(removal.unlabelled))
        send(self._transact, f"{match} REMOVE n:{quote(removal.table.label)}", found)

    # Write-backs

    def write_property(self, plan: WritePlan) -> None:
        """While it runs, and if it is interrupted, both the old and the new values are ours."""
        self._migrate()
        name, records = plan.name, self._records
        if not self._is_one_transaction:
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
        """If `guarded`, a value that another client has stored since the plan stops the write."""
        if not len(rows):
            return
        condition, expected = "true", {}
        if guarded:
            old = take(self._snapshot.columns(table, [name])[0], rows)
            condition = f"n.{quote(name)} IS NULL"
            if not is_blank(old):
                condition, expected = f"({condition} OR n.{quote(name)} = $old[i])", {"old": old}
        match, found = self._finder(table, rows, condition)
        statement = f"{match} {assignments('n', [name], [values])}"
        send(self._transact, statement, found | expected | parameters([values]))
