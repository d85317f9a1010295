"""Neo4j's side of the store protocol.

    store = Neo4jStore(uri, auth, database=None, keys={}, attributes=None, cache_bytes=0)
    store.load(load)
    with store.snapshot() as snapshot:
        keys = snapshot.keys(snapshot.table("Person"))
    snapshot.consistent  # False if another client committed meanwhile.
    store.close()

A snapshot is read in many transactions, by a `Neo4jReader`. A change is written in batches, by a
`Neo4jLoader` or a `Neo4jWriter`, while a `Lease` keeps other cliquescope writers out.
"""

import hashlib
import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Any

from platformdirs import user_cache_path, user_data_path

from cliquescope.core.cache.disk import DiskCache
from cliquescope.core.cache.memory import Derived
from cliquescope.core.errors import LoadError, StoreError, file_errors
from cliquescope.core.graph.schema import VOLATILE, NodeSchema
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.loads.reports import LoadReport
from cliquescope.core.loads.tables import Load
from cliquescope.core.names import in_backticks
from cliquescope.stores.changes import Changes, plan_changes
from cliquescope.stores.checks import CheckResult, check_data
from cliquescope.stores.dropping import Droppable, plan_drop
from cliquescope.stores.edits import Edits, SetValue, StoredNode
from cliquescope.stores.neo4j import attribute_copy
from cliquescope.stores.neo4j.bolt import Bolt, Revision, TooLargeError
from cliquescope.stores.neo4j.cypher import RESERVED_LABEL, Run
from cliquescope.stores.neo4j.cypher_transport import CypherTransport
from cliquescope.stores.neo4j.editor import Neo4jEditor
from cliquescope.stores.neo4j.layout import unique_properties
from cliquescope.stores.neo4j.lease import Lease
from cliquescope.stores.neo4j.loader import Neo4jLoader, refuse_shared_keys
from cliquescope.stores.neo4j.local_file import LocalFile, LocalOrigins
from cliquescope.stores.neo4j.reader import Neo4jReader, open_reader
from cliquescope.stores.neo4j.writer import Neo4jWriter, has_keys, has_work, refuse_unique
from cliquescope.stores.sqlite.file import file_exists
from cliquescope.stores.write_back import (
    WriteBack,
    WriteCounts,
    WritePlan,
    plan_removal,
    plan_write,
)

if TYPE_CHECKING:
    from cliquescope.stores.ledger import Ledger

Planner = Callable[[Snapshot], WritePlan]


def _constraint_name(label: str) -> str:
    """Name our constraint on a label. The name is how we tell it from the user's."""
    return f"cliquescope_{hashlib.sha256(label.encode()).hexdigest()[:16]}"


class Neo4jStore:
    def __init__(
        self,
        uri: str,
        auth: Any,
        database: str | None,
        keys: Mapping[str, str],
        attributes: Path | None,
        cache_bytes: int,
    ) -> None:
        if attributes and not cache_bytes:
            raise StoreError("`attributes` names a file, but `cache_mb` is 0", "leave one out.")
        self._bolt, self._keys = Bolt(uri, auth, database), dict(keys)
        self.title = "/".join(filter(None, [self._bolt.address, database]))
        self._copies_all = attributes is not None
        if attributes is None:
            name = hashlib.sha256(repr((self._bolt.address, database, self._bolt.user)).encode())
            attributes = user_cache_path("cliquescope") / "neo4j" / f"{name.hexdigest()[:20]}.db"
        path = attributes.resolve()
        self._file = LocalFile(path) if cache_bytes else None
        # A token does not say whose it is, so what it reads is not kept for another client.
        budget = cache_bytes if self._bolt.is_user_known else 0
        self._derived = Derived(DiskCache(Path(f"{path}-derived"), budget))
        self._being_read: ContextVar[tuple[Snapshot, Neo4jReader] | None] = ContextVar(
            "being_read", default=None
        )

    def exists(self) -> bool:
        return True

    def close(self) -> None:
        self._bolt.driver.close()

    def beside(self, suffix: str) -> Path | None:
        return Path(f"{self._file.path}{suffix}") if self._file else None

    def backup(self, target: Path) -> None:
        raise StoreError(
            "`backup` is for database files", "use neo4j-admin, or `copy` the network to a file."
        )

    def check(self) -> Iterator[CheckResult]:
        return check_data(self._open()[1])

    # Reading

    def _revision(self) -> Revision:
        """Stamp the server's revision with our keys too, since other keys make other tables."""
        revision = self._bolt.revision()
        return revision._replace(stamp=f"{revision.stamp}{sorted(self._keys.items()) or ''}")

    def _open(self) -> tuple[Snapshot, Neo4jReader]:
        if self._file:
            self._file.check()
        revision = self._revision()
        self._derived = derived = self._derived.at({revision.stamp})
        transport = CypherTransport(self._bolt.reader(revision), self._bolt.write)
        reader = open_reader(transport, revision.stamp, derived, self._keys)
        if self._file:
            reader.origins = LocalOrigins(self._file, reader.layout.identity)
        return Snapshot(reader, derived), reader

    @contextmanager
    def snapshot(self, *, pinned: bool = False) -> Iterator[Snapshot]:
        """Open the current revision, and check after reading that it is still the latest.

        What is read while others commit goes under a revision that never comes back.
        """
        snapshot, reader = self._open()
        if pinned:  # Nothing holds the server's state still, so all of it is read now.
            snapshot.read_everything()
            self._settle(snapshot, reader)
        token = self._being_read.set(None if pinned else (snapshot, reader))
        try:
            yield snapshot
        finally:
            self._being_read.reset(token)
        if not pinned:
            self._settle(snapshot, reader)

    def remembered(self) -> None:
        """Give nothing, since only the server knows whether it has changed."""

    def _settle(self, snapshot: Snapshot, reader: Neo4jReader) -> None:
        """Check that nobody committed while a snapshot was read, and copy what was read."""
        transport = reader.transport
        assert isinstance(transport, CypherTransport)
        if not transport.statements_read:
            return
        if (latest := self._revision().stamp) != reader.stamp:
            snapshot.consistent = False
            self._derived = self._derived.at({latest})
            self._derived.sweep()
            return
        self._copy_columns(snapshot, reader, reader.columns_read)
        transport.statements_read = 0

    # The local copy of attributes

    def _copied_labels(self, reader: Neo4jReader) -> set[str]:
        """List the labels whose attributes are copied to the local file.

        What someone else stored goes to the disk as a table only if the user asked for it.
        """
        labels = set(reader.layout.sizes)
        return labels if self._copies_all else labels & reader.layout.loaded_labels

    def _copy_columns(
        self, snapshot: Snapshot, reader: Neo4jReader, wanted: Mapping[NodeSchema, Iterable[str]]
    ) -> None:
        """Bring some columns up to date, and drop the tables and columns that no longer exist."""
        schema: dict[str, set[str] | None] = dict.fromkeys(self._copied_labels(reader))
        tables = {}
        for table, names in list(wanted.items()):
            if self._file and table.label in schema:
                schema[table.label] = known = set(reader.properties(table))
                keys = [table.key] if table.key else []
                ordered = [*keys, *sorted(known.intersection(names).difference(keys))]
                tables[table] = dict(zip(ordered, snapshot.columns(table, ordered), strict=True))
        if not self._file or not (tables or self._file.exists()):
            return
        with self._file.writing() as connection:
            attribute_copy.drop_vanished(connection, schema)
            for table, columns in tables.items():
                ids = snapshot.handles(table.label)
                attribute_copy.refresh(connection, table.label, ids, columns, keyed=bool(table.key))

    def _after_change(self, changed: Mapping[str, list[str] | None]) -> None:
        """Take what has changed off this machine's disk, and read some labels' columns back.

        Another client may have written too. None stands for all of a label's properties.
        """
        snapshot, reader = self._open()
        snapshot.derived.sweep()
        copied = self._copied_labels(reader) & changed.keys()
        tables = [table for table in snapshot.tables if table.label in copied]
        wanted = {table: changed[table.label] or reader.properties(table) for table in tables}
        self._copy_columns(snapshot, reader, wanted)

    # Loads and drops

    def load(self, load: Load) -> LoadReport:
        labels = {end.label for edges in load.edges for end in (edges.source, edges.target)}
        for table in load.nodes:
            labels.add(table.label)
            if table.labels is not None:
                labels.update(table.labels.explode(empty_as_null=True).unique())
        if RESERVED_LABEL in labels:
            raise LoadError(f"The label {RESERVED_LABEL} is reserved", "choose another.")
        lease = Lease(self._bolt)
        with lease.hold():
            snapshot, reader = self._open()
            changes = plan_changes(snapshot, load)
            refuse_shared_keys(snapshot, changes, reader.layout.keys)
            loader = Neo4jLoader(lease, snapshot, reader)
            if self._file:  # First, so that a second run knows what an interrupted one left.
                self._file.record(loader.identity, changes.log, changes.skipped)
            for label, nodes in changes.nodes.items():
                if label not in reader.layout.keys:
                    self._bolt.once(
                        f"CREATE CONSTRAINT {_constraint_name(label)} IF NOT EXISTS "
                        f"FOR (n:{in_backticks(label)}) "
                        f"REQUIRE n.{in_backticks(nodes.key)} IS UNIQUE"
                    )
            loader.load(changes)
        self._copy_loaded(changes, loader.ids)
        return changes.report

    def _copy_loaded(self, changes: Changes, ids: Mapping[str, Any]) -> None:
        """Copy a new label from the load's own rows, and read an extended one back."""
        loaded = [changes.nodes[report.table] for report in changes.report.nodes]
        if self._file and (new := [nodes for nodes in loaded if nodes.stored_keys.is_empty()]):
            with self._file.writing() as connection:
                for nodes in new:
                    order = nodes.keys.arg_sort()
                    columns = {name: column[order] for name, column in nodes.added.items()}
                    own_ids = ids[nodes.label][order]
                    attribute_copy.refresh(connection, nodes.label, own_ids, columns, keyed=True)
        if extended := [nodes.label for nodes in loaded if len(nodes.stored_keys)]:
            self._after_change(dict.fromkeys(extended))
        else:
            self._derived = self._derived.at(set())
            self._derived.sweep()

    def drop(self, what: Droppable, name: str) -> dict[str, int]:
        lease = Lease(self._bolt)
        with lease.hold():
            snapshot, reader = self._open()
            planned = plan_drop(snapshot, what, name)
            if self._file:
                labels = [name] if planned.removal else []
                self._file.forget([*labels, *(table.name for table in planned.edge_tables)])
            Neo4jWriter(lease.transport(), snapshot, reader.layout).drop(
                planned, lambda: self._drop_our_constraint(name)
            )
        self._after_change({})
        return planned.counts

    def _drop_our_constraint(self, label: str) -> None:
        name = _constraint_name(label)
        if self._bolt.once("SHOW CONSTRAINTS YIELD name WHERE name = $name", name=name):
            self._bolt.once(f"DROP CONSTRAINT {name} IF EXISTS")

    # Fixes and decisions

    def edit(self, plan_for: Callable[[Snapshot], Edits]) -> None:
        lease = Lease(self._bolt)
        with lease.hold():
            snapshot, reader = self._open()
            edits = plan_for(snapshot)
            lease.transact(Neo4jEditor(snapshot, edits.steps).carry_out)
            if self._file and reader.layout.identity:
                self._file.record(reader.layout.identity, edits.log, edits.skipped)
        changed: dict[str, Any] = {}
        for step in edits.steps:
            if isinstance(step, SetValue) and isinstance(step.record, StoredNode):
                changed.setdefault(step.record.table.label, []).append(step.property)
        self._after_change(changed)

    def ledger(self, *, to_write: bool) -> Ledger | None:
        """Open a file in the user's data folder. Unlike the cache, that is not to be cleared."""
        address = self._bolt.address.replace("localhost:", "127.0.0.1:")
        name = hashlib.sha256(repr((address, self._bolt.database or "neo4j")).encode()).hexdigest()
        path = user_data_path("cliquescope") / "decisions" / f"{name[:20]}.db"
        if not file_exists(path):
            if not (to_write and self._file):
                return None
            with file_errors(f"write {path}"):
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                path.touch(mode=0o600)
        from cliquescope.stores.ledger import Ledger  # Slow to import.

        return Ledger.in_file(path)

    # Write-backs

    def write(self, write: WriteBack) -> WriteCounts:
        def plan_for(snapshot: Snapshot) -> WritePlan:
            plan = plan_write(snapshot, write)
            if plan.counts.written:
                refuse_unique(write, snapshot, unique_properties(self._bolt.once))
            return plan

        return self._write(plan_for)

    def drop_property(self, name: str) -> WriteCounts:
        return self._write(lambda snapshot: plan_removal(snapshot, name))

    def _write(self, plan_for: Planner) -> WriteCounts:
        if query_reading := self._being_read.get():  # Or it would take our commits for another's.
            self._settle(*query_reading)
        snapshot, reader = self._open()
        plan = plan_for(snapshot)
        if not has_work(plan, reader.layout):
            return plan.counts
        lease, current = Lease(self._bolt), self._revision().stamp == reader.stamp
        with lease.hold():
            if lease.met_others or not current:  # What was planned may no longer hold.
                snapshot, reader = self._open()
                plan = plan_for(snapshot)
            if all(has_keys(snapshot, steps.table) for steps in plan.tables):
                Neo4jWriter(lease.transport(), snapshot, reader.layout).write_property(plan)
            else:
                plan = lease.transact(lambda run: self._write_by_id(run, plan_for, reader))
        self._after_change({steps.table.label: [plan.name] for steps in plan.tables})
        return plan.counts

    def _write_by_id(self, run: Run, plan_for: Planner, before: Neo4jReader) -> WritePlan:
        """Check and write keyless nodes in one transaction, since ids hold only within one."""

        def transact(work: Callable[[Run], Any]) -> Any:
            try:
                return work(run)
            except TooLargeError as error:
                raise StoreError(
                    error.problem, "give the labels keys, so that they can be written in batches."
                ) from None

        derived = Derived(None)
        transport = CypherTransport(run, transact, is_one_transaction=True)
        stamp = VOLATILE + secrets.token_hex(12)
        reader = open_reader(transport, stamp, derived, before.layout.keys)
        snapshot = Snapshot(reader, derived)
        plan = plan_for(snapshot)
        Neo4jWriter(transport, snapshot, reader.layout).write_property(plan)
        return plan
