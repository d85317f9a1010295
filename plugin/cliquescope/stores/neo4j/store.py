"""Neo4j's side of the store protocol."""

import hashlib
import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from cliquescope.graph.derived import Derived
from cliquescope.graph.errors import LoadError, StoreError
from cliquescope.graph.schema import VOLATILE, NodeSchema
from cliquescope.graph.snapshot import Snapshot
from cliquescope.graph.tables import Load, LoadReport
from cliquescope.stores.changes import plan_changes
from cliquescope.stores.checks import Finding, check_data
from cliquescope.stores.dropping import Drop, Droppable, plan_drop
from cliquescope.stores.extract import is_usable_key
from cliquescope.stores.neo4j.attribute_copy import AttributeCopy
from cliquescope.stores.neo4j.bolt import Bolt, Revision, TooLargeError
from cliquescope.stores.neo4j.cypher import RESERVED_LABEL, Run, quote
from cliquescope.stores.neo4j.layout import unique_properties
from cliquescope.stores.neo4j.lease import Lease
from cliquescope.stores.neo4j.reader import Neo4jReader
from cliquescope.stores.neo4j.writer import Neo4jWriter, refuse_unique
from cliquescope.stores.write_back import PropertyChanges, WriteBack, plan_write


class Neo4jStore:
    def __init__(
        self,
        uri: str,
        auth: Any,
        database: str | None,
        keys: Mapping[str, str],
        attributes: Path | None,
    ) -> None:
        self._bolt, self._keys = Bolt(uri, auth, database), dict(keys)
        if attributes is None:
            name = hashlib.sha256(repr((self._bolt.address, database, self._bolt.user)).encode())
            attributes = user_cache_path("cliquescope") / "neo4j" / f"{name.hexdigest()[:20]}.db"
        self._copy = AttributeCopy(attributes.resolve())
        self._derived = Derived(Path(f"{self._copy.path}-derived"))

    def exists(self) -> bool:
        return True

    def close(self) -> None:
        self._bolt.driver.close()

    def _revision(self) -> Revision:
        """Other keys make other tables of the same data."""
        revision = self._bolt.revision()
        return revision._replace(stamp=f"{revision.stamp}{sorted(self._keys.items()) or ''}")

    def _open(self) -> tuple[Snapshot, Neo4jReader]:
        self._copy.check()
        revision = self._revision()
        self._derived = derived = self._derived.at({revision.stamp})
        reader = Neo4jReader(self._bolt.reader(revision), revision.stamp, derived, self._keys)
        return Snapshot(reader, derived), reader

    @contextmanager
    def snapshot(self, *, pinned: bool = False) -> Iterator[Snapshot]:
        """What is read while others commit goes under a revision that never comes back."""
        snapshot, reader = self._open()
        if pinned:  # Nothing holds the server's state still, so all of it is read now.
            snapshot.read_everything()
            self._settle(snapshot, reader)
        yield snapshot
        if not pinned:
            self._settle(snapshot, reader)

    def _settle(self, snapshot: Snapshot, reader: Neo4jReader) -> None:
        if reader.statements and (latest := self._revision().stamp) != reader.stamp:
            snapshot.consistent = False
            self._derived = self._derived.at({latest})
            self._derived.sweep()
            return
        for table, names in reader.columns_read.items():
            self._copy_columns(snapshot, reader, table, sorted(names))

    def _copy_columns(
        self, snapshot: Snapshot, reader: Neo4jReader, table: NodeSchema, names: Iterable[str]
    ) -> None:
        names = [*filter(None, [table.key]), *(each for each in names if each != table.key)]
        columns = dict(zip(names, snapshot.columns(table, names), strict=True))
        schema: dict[str, set[str] | None] = dict.fromkeys(reader.layout.sizes)
        schema[table.label] = {*reader.properties(table), *names}
        self._copy.refresh(
            schema, table.label, snapshot.handles(table.label), columns, keyed=bool(table.key)
        )

    def _copy_tables(self, names: Mapping[str, list[str] | None]) -> None:
        """Read back what was written, since another client may have written too."""
        snapshot, reader = self._open()
        for table in snapshot.tables:
            if table.label in names:
                self._copy_columns(
                    snapshot, reader, table, names[table.label] or list(reader.properties(table))
                )

    def load(self, load: Load) -> LoadReport:
        labels = {end.label for each in load.edges for end in (each.source, each.target)}
        labels |= {each.label for each in load.nodes}
        labels |= {
            label
            for each in load.nodes
            if each.labels is not None
            for label in each.labels.explode(empty_as_null=True).unique()
        }
        if RESERVED_LABEL in labels:
            raise LoadError(f"The label {RESERVED_LABEL} is reserved", "choose another.")
        lease = Lease(self._bolt)
        with lease.hold():
            snapshot, reader = self._open()
            changes = plan_changes(snapshot, load)
            for label, nodes in changes.nodes.items():
                if label not in reader.layout.keys:
                    self._bolt.once(
                        f"CREATE CONSTRAINT IF NOT EXISTS FOR (n:{quote(label)}) "
                        f"REQUIRE n.{quote(nodes.key)} IS UNIQUE"
                    )
            ids = Neo4jWriter(lease.transact, snapshot, reader.layout).load(changes, lease.ids_hold)
        loaded = [changes.nodes[each.table] for each in changes.report.nodes]
        schema = dict.fromkeys([*snapshot.table_number, *changes.nodes])
        for nodes in (each for each in loaded if each.stored_keys.is_empty()):
            order = nodes.keys.arg_sort()
            columns = {name: each[order] for name, each in nodes.added.items()}
            self._copy.refresh(schema, nodes.label, ids[nodes.label][order], columns, keyed=True)
        if extended := [each.label for each in loaded if len(each.stored_keys)]:
            self._copy_tables(dict.fromkeys(extended))
        return changes.report

    def drop(self, what: Droppable, name: str) -> dict[str, int]:
        lease = Lease(self._bolt)
        with lease.hold():
            snapshot, reader = self._open()
            work = f"drop of the {what} {name}"
            resumed = work in reader.unfinished() and name not in (
                snapshot.labels if what == "label" else snapshot.types
            )
            planned = (
                Drop(name if what == "label" else None, [], {})
                if resumed
                else plan_drop(snapshot, what, name)
            )
            Neo4jWriter(lease.transact, snapshot, reader.layout).drop(planned, work)
            listing = """SHOW CONSTRAINTS YIELD name, entityType, labelsOrTypes
                WHERE entityType = 'NODE' AND labelsOrTypes = [$label] RETURN name"""
            for (constraint,) in self._bolt.once(listing, label=name) if planned.label else ():
                self._bolt.once("DROP CONSTRAINT $name IF EXISTS", name=constraint)
        return planned.counts

    def check(self) -> Iterator[Finding]:
        return check_data(self._open()[1])

    def backup(self, target: Path) -> None:
        raise StoreError(
            "`backup` is for database files", "use neo4j-admin, or `copy` the network to a file."
        )

    def beside(self, suffix: str) -> Path:
        return Path(f"{self._copy.path}{suffix}")

    def write(self, write: WriteBack) -> int:
        snapshot, reader = self._open()
        changes = plan_write(snapshot, write)
        if not changes.size and reader.owners(write.name) == dict.fromkeys(changes.labels, True):
            return 0
        refuse_unique(write, snapshot, unique_properties(self._bolt.once))
        lease, current = Lease(self._bolt), self._revision().stamp == reader.stamp
        with lease.hold():
            if lease.met_others or not current:  # What was planned may no longer hold.
                snapshot, reader = self._open()
                changes = plan_write(snapshot, write)
            if all(
                each.table.key and is_usable_key(snapshot.keys(each.table))
                for each in changes.tables
            ):
                writer = Neo4jWriter(lease.transact, snapshot, reader.layout)
                writer.write_property(changes, by_key=True)
            else:
                changes = lease.transact(lambda run: self._write_by_id(run, write, reader))
        self._copy_tables({each.table.label: [write.name] for each in changes.tables})
        return changes.size

    def _write_by_id(self, run: Run, write: WriteBack, before: Neo4jReader) -> PropertyChanges:
        """Ids hold only within a transaction, so keyless nodes are checked and written in one."""

        def transact(work: Callable[[Run], Any]) -> Any:
            try:
                return work(run)
            except TooLargeError as error:
                raise StoreError(
                    error.problem, "give the labels keys, so that they can be written in batches."
                ) from None

        derived = Derived(None)
        reader = Neo4jReader(
            run, VOLATILE + secrets.token_hex(12), derived, before.layout.keys, in_transaction=True
        )
        snapshot = Snapshot(reader, derived)
        changes = plan_write(snapshot, write)
        Neo4jWriter(transact, snapshot, reader.layout).write_property(changes, by_key=False)
        return changes
