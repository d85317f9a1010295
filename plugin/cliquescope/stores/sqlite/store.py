"""The embedded store's side of the store protocol.

    store = SqliteStore(Path("films.db"), cache_bytes=100_000_000)
    store.load(load)  # Makes the file, if there is none.
    with store.snapshot() as snapshot:
        keys = snapshot.keys(snapshot.table("Person"))

A snapshot is one read transaction, served by an `SqliteReader`. A change is one write transaction,
in which a `Writer` carries out the plan. What was derived is cached in `films.db-derived`.
"""

import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np
import polars as pl

from cliquescope.core.cache.disk import DiskCache
from cliquescope.core.cache.memory import Derived
from cliquescope.core.errors import StoreError
from cliquescope.core.graph.schema import Detail, Edges, EdgeSchema, NodeSchema
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.loads.reports import LoadReport
from cliquescope.core.loads.tables import Load
from cliquescope.core.values.columns import locate
from cliquescope.stores.changes import Changes, plan_changes
from cliquescope.stores.checks import CheckResult, check_data
from cliquescope.stores.dropping import Droppable, plan_drop
from cliquescope.stores.edits import Edits
from cliquescope.stores.sqlite.carrying import carry_over
from cliquescope.stores.sqlite.catalog import DamagedCatalogError
from cliquescope.stores.sqlite.file import (
    NO_CONNECTION,
    FileState,
    empty_network,
    file_exists,
    holds_network,
    is_read_without_locks,
    is_still,
    may_write,
    reading,
    signature,
    writing,
)
from cliquescope.stores.sqlite.formats import migrate_format_1
from cliquescope.stores.sqlite.reader import SqliteReader
from cliquescope.stores.sqlite.upkeep import FILE, check_file, copy_file
from cliquescope.stores.sqlite.writer import Writer
from cliquescope.stores.write_back import (
    WriteBack,
    WriteCounts,
    WritePlan,
    plan_removal,
    plan_write,
)

if TYPE_CHECKING:
    from cliquescope.stores.ledger import Ledger

_ROWS_WORTH_DERIVING = 1000  # Fewer are read back faster than a file per column is written.


class _KnownState(NamedTuple):
    """What was last read of a file that had settled."""

    file: FileState
    reader: SqliteReader
    derived: Derived


class SqliteStore:
    def __init__(self, path: Path, cache_bytes: int) -> None:
        self.path = Path(os.path.realpath(path))
        self.title = path.name
        self.derived = Derived(DiskCache(Path(f"{self.path}-derived"), cache_bytes))
        self._may_use_disk = cache_bytes > 0
        self._known: _KnownState | None = None

    def exists(self) -> bool:
        if not file_exists(self.path):
            return False
        with reading(self.path) as (connection, _):
            return holds_network(connection, self.path)

    @contextmanager
    def snapshot(self, *, pinned: bool = False) -> Iterator[Snapshot]:
        """Open a read transaction, which pins the snapshot whatever `pinned` says."""
        hint = "check the path, or load a network into it first."
        if not file_exists(self.path):
            raise StoreError(f"There is no database at {self.path}", hint)
        with reading(self.path) as (connection, verify):
            # Reading the catalog again would take longer than a small query does.
            now, known = signature(self.path, connection), self._known
            if known and known.file == now:
                snapshot = self._over(known.reader.through(connection, verify))
                self._known = known._replace(derived=snapshot.derived)
                yield snapshot
                return
            if not holds_network(connection, self.path):
                raise StoreError(f"{self.path} holds no network", hint)
            reader = SqliteReader(connection, verify)
            snapshot = self._over(reader)
            closed = reader.through(NO_CONNECTION, verify)
            self._known = _KnownState(now, closed, snapshot.derived) if now else None
            yield snapshot

    def remembered(self) -> Snapshot | None:
        known = self._known
        if known is None or known.derived is not self.derived or known.derived.is_full:
            return None
        return Snapshot(known.reader, known.derived) if is_still(self.path, known.file) else None

    def _over(self, reader: SqliteReader) -> Snapshot:
        self.derived = derived = self.derived.at(reader.stamps)
        return Snapshot(reader, derived)

    @contextmanager
    def _changing(self) -> Iterator[tuple[Snapshot, Writer]]:
        """Open a write transaction. What was derived from data that it changes leaves the disk."""
        with writing(self.path) as connection:
            reader = SqliteReader(connection)
            if reader.catalog.format == 1:
                migrate_format_1(reader.catalog, self._over(reader))
                reader = SqliteReader(connection)
            snapshot, writer = self._over(reader), Writer(connection)
            yield snapshot, writer
            writer.finish()
            after = SqliteReader(connection)
        self._over(after).derived.sweep()

    def _require_network(self) -> None:
        if not self.exists():
            raise StoreError(f"There is no database at {self.path}")

    def _write(self, plan_for: Callable[[Snapshot], WritePlan]) -> WriteCounts:
        self._require_network()
        with self._changing() as (snapshot, writer):
            plan = plan_for(snapshot)
            writer.write_property(plan, snapshot)
        return plan.counts

    def write(self, write: WriteBack) -> WriteCounts:
        return self._write(lambda snapshot: plan_write(snapshot, write))

    def drop_property(self, name: str) -> WriteCounts:
        return self._write(lambda snapshot: plan_removal(snapshot, name))

    def drop(self, what: Droppable, name: str) -> dict[str, int]:
        self._require_network()
        with self._changing() as (snapshot, writer):
            writer.drop(planned := plan_drop(snapshot, what, name))
        return planned.counts

    def edit(self, plan_for: Callable[[Snapshot], Edits]) -> None:
        self._require_network()
        with self._changing() as (snapshot, writer):
            edits = plan_for(snapshot)
            writer.edit(edits, snapshot)
            writer.finish()  # The stamps have to be final.
            reader = SqliteReader(cast(SqliteReader, snapshot.reader).catalog.connection)
            if not reader.catalog.has_foreign_triggers:  # They may have changed any row.
                carry_over(snapshot, self._over(reader), reader, edits.steps)

    def ledger(self, *, to_write: bool) -> Ledger | None:
        if not (may_write(self.path) if to_write else self._has_ledger()):
            return None
        from cliquescope.stores.ledger import Ledger  # Slow to import.

        mode = "immutable=1" if is_read_without_locks(self.path) else "mode=rw"
        return Ledger.in_file(self.path, mode, self._add_tables)

    def _has_ledger(self) -> bool:
        if not file_exists(self.path):
            return False
        with reading(self.path) as (connection, _):
            found = "SELECT 1 FROM sqlite_master WHERE name = 'cliquescope_decisions'"
            return connection.execute(found).fetchone() is not None

    def _add_tables(self, statements: list[str]) -> None:
        """Make tables as a change of our own. Another client's would outdate all derived data."""
        with self._changing() as (_, writer):
            for statement in statements:
                writer.execute(statement)

    def check(self) -> Iterator[CheckResult]:
        try:
            with self.snapshot() as snapshot:
                reader = cast(SqliteReader, snapshot.reader)
                faults = list(check_file(reader.catalog))
                reader.verify()
                yield from faults
                if not any(fault.place == FILE for fault in faults):
                    yield from check_data(reader)
        except DamagedCatalogError as error:
            yield CheckResult(FILE, f"{error.problem}: {error.hint}")

    def backup(self, target: Path) -> None:
        with self.snapshot() as snapshot:
            reader = cast(SqliteReader, snapshot.reader)
            copy_file(reader.catalog.connection, reader.verify, self.path, target)

    def beside(self, suffix: str) -> Path | None:
        return Path(f"{self.path}{suffix}") if self._may_use_disk else None

    def load(self, load: Load) -> LoadReport:
        changes = None
        if not file_exists(self.path):  # Check first, so that a failed first load leaves no file.
            with empty_network() as connection:
                changes = plan_changes(Snapshot(SqliteReader(connection), Derived(None)), load)
        with self._changing() as (before, writer):
            if changes is None or before.tables:
                changes = plan_changes(before, load)
            writer.load(changes)
            writer.finish()  # The stamps have to be final.
            self._derive_new_tables(before, changes)
        return changes.report

    def _derive_new_tables(self, before: Snapshot, changes: Changes) -> None:
        """Spare the first query from reading back what the load still has in memory."""
        reader = _JustLoaded(cast(SqliteReader, before.reader).catalog.connection, changes)
        if reader.catalog.has_foreign_triggers:  # They may have changed what was loaded.
            return
        after = self._over(reader)
        for table in after.tables:
            if table.label in changes.nodes and table.label not in before.table_number:
                added = changes.nodes[table.label].added
                if len(added[changes.nodes[table.label].key]) < _ROWS_WORTH_DERIVING:
                    continue
                after.columns(table, [name for name in added if added[name].dtype != pl.Object])
        loaded = {edges.name for edges in changes.edges}
        new = loaded - {table.name for table in before.edge_tables}
        after.edges([table for table in after.edge_tables if table.name in new])

    def close(self) -> None:
        self.derived = Derived(self.derived.disk)


class _JustLoaded(SqliteReader):
    """Serves the tables that a load created from that load's own rows."""

    def __init__(self, connection: sqlite3.Connection, changes: Changes) -> None:
        super().__init__(connection)
        self.changes = changes

    def read_keys(self, table: NodeSchema) -> tuple[pl.Series, pl.Series]:
        nodes = self.changes.nodes[table.label]
        keys = nodes.keys.filter(~nodes.is_removed(np.arange(len(nodes.keys))))
        return keys, keys

    def read_columns(
        self, table: NodeSchema, names: Sequence[str], among: pl.Series | None = None
    ) -> tuple[pl.Series, list[pl.Series]]:
        nodes = self.changes.nodes[table.label]
        return nodes.keys, [nodes.added[name] for name in names]

    def read_edges(
        self, tables: Sequence[EdgeSchema], handles: Callable[[str], pl.Series], detail: Detail
    ) -> Iterator[Edges]:
        rows = {
            label: locate(nodes.keys, handles(label)) for label, nodes in self.changes.nodes.items()
        }
        added = {edges.name: edges.added for edges in self.changes.edges}
        for table in tables:
            edges = added[table.name]
            yield Edges(rows[table.source][edges.source], rows[table.target][edges.target], {})
