"""The embedded store's side of the store protocol."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import cast

import polars as pl

from cliquescope.graph.columns import locate
from cliquescope.graph.derived import Derived
from cliquescope.graph.errors import StoreError
from cliquescope.graph.schema import Edges, EdgeSchema, NodeSchema
from cliquescope.graph.snapshot import Snapshot
from cliquescope.graph.tables import Load, LoadReport
from cliquescope.stores.changes import Changes, plan_changes
from cliquescope.stores.checks import Finding, check_data
from cliquescope.stores.dropping import Droppable, plan_drop
from cliquescope.stores.sqlite.file import empty_network, holds_network, reading, signature, writing
from cliquescope.stores.sqlite.reader import SqliteReader
from cliquescope.stores.sqlite.upkeep import FILE, check_file, copy_file
from cliquescope.stores.sqlite.writer import Writer
from cliquescope.stores.write_back import WriteBack, plan_write


class SqliteStore:
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.derived = Derived(Path(f"{self.path}-derived"))
        self._known: tuple[tuple[int, ...], SqliteReader] | None = None

    def exists(self) -> bool:
        if not self.path.exists():
            return False
        with reading(self.path) as connection:
            return holds_network(connection, self.path)

    @contextmanager
    def snapshot(self, *, pinned: bool = False) -> Iterator[Snapshot]:
        """The open transaction pins every snapshot."""
        hint = "check the path, or load a network into it first."
        if not self.path.exists():
            raise StoreError(f"There is no database at {self.path}", hint)
        with reading(self.path) as connection:
            # Reading the catalog again would take longer than a small query does.
            now, known = signature(self.path, connection), self._known
            if now and known and known[0] == now:
                yield self._over(known[1].through(connection))
                return
            if not holds_network(connection, self.path):
                raise StoreError(f"{self.path} holds no network", hint)
            reader = SqliteReader(connection)
            self._known = (now, reader) if now else None
            yield self._over(reader)

    def _over(self, reader: SqliteReader) -> Snapshot:
        self.derived = derived = self.derived.at(reader.stamps)
        return Snapshot(reader, derived)

    @contextmanager
    def _changing(self) -> Iterator[tuple[Snapshot, Writer]]:
        if not self.exists():
            raise StoreError(f"There is no database at {self.path}")
        with writing(self.path) as connection:
            snapshot = self._over(SqliteReader(connection))
            yield snapshot, (writer := Writer(connection))
            writer.finish()

    def write(self, write: WriteBack) -> int:
        with self._changing() as (snapshot, writer):
            changes = plan_write(snapshot, write)
            writer.write_property(changes, snapshot)
        return changes.size

    def drop(self, what: Droppable, name: str) -> dict[str, int]:
        with self._changing() as (snapshot, writer):
            writer.drop(planned := plan_drop(snapshot, what, name))
        return planned.counts

    def check(self) -> Iterator[Finding]:
        with self.snapshot() as snapshot:
            reader = cast(SqliteReader, snapshot.reader)
            faults = list(check_file(reader.catalog))
            yield from faults
            if not any(each.place == FILE for each in faults):
                yield from check_data(reader)

    def backup(self, target: Path) -> None:
        with self.snapshot() as snapshot:
            reader = cast(SqliteReader, snapshot.reader)
            copy_file(reader.catalog.connection, self.path, target)

    def beside(self, suffix: str) -> Path:
        return Path(f"{self.path}{suffix}")

    def load(self, load: Load) -> LoadReport:
        changes = None
        if not self.path.exists():  # Check first, so that a failed first load leaves no file.
            with empty_network() as connection:
                changes = plan_changes(Snapshot(SqliteReader(connection), Derived(None)), load)
        with writing(self.path) as connection:
            before = self._over(SqliteReader(connection))
            if changes is None or before.tables:
                changes = plan_changes(before, load)
            writer = Writer(connection)
            writer.apply(changes)
            writer.finish()
            self._derive_new_tables(connection, before, changes)
        return changes.report

    def _derive_new_tables(
        self, connection: sqlite3.Connection, before: Snapshot, changes: Changes
    ) -> None:
        """Spare the first query from reading back what the load still has in memory."""
        reader = _JustLoaded(connection, changes)
        after = self._over(reader)
        self.derived.sweep()
        for table in after.tables:
            if table.label in changes.nodes and table.label not in before.table_number:
                added = changes.nodes[table.label].added
                after.columns(table, [name for name in added if added[name].dtype != pl.Object])
        new = {each.name for each in changes.edges} - {each.name for each in before.edge_tables}
        after.edges([table for table in after.edge_tables if table.name in new])

    def close(self) -> None:
        self.derived = Derived(self.derived.folder)


class _JustLoaded(SqliteReader):
    """Serves the tables that a load created from that load's own rows."""

    def __init__(self, connection: sqlite3.Connection, changes: Changes) -> None:
        super().__init__(connection)
        self.changes = changes

    def read_keys(self, table: NodeSchema) -> tuple[pl.Series, pl.Series]:
        keys = self.changes.nodes[table.label].keys
        return keys, keys

    def read_columns(
        self, table: NodeSchema, names: Sequence[str]
    ) -> tuple[pl.Series, list[pl.Series]]:
        nodes = self.changes.nodes[table.label]
        return nodes.keys, [nodes.added[name] for name in names]

    def read_edges(
        self, tables: Sequence[EdgeSchema], handles: Callable[[str], pl.Series], properties: bool
    ) -> Iterator[Edges]:
        rows = {
            label: locate(each.keys, handles(label)) for label, each in self.changes.nodes.items()
        }
        added = {each.name: each.added for each in self.changes.edges}
        for table in tables:
            edges = added[table.name]
            yield Edges(rows[table.source][edges.source], rows[table.target][edges.target], {})
