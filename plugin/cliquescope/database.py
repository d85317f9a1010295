"""The Python client.

with cliquescope.connect("films.db") as db:
    db.load_nodes("films.csv", label="Film", key="id")
    db.query("MATCH (f:Film) RETURN count(f)").to_polars()
"""

import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Self, Unpack

from cliquescope.core.cache.disk import DEFAULT_CACHE_MB
from cliquescope.core.decisions import Verdict
from cliquescope.core.errors import StoreError
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.loads.reports import LoadReport
from cliquescope.core.loads.tables import LoadMode
from cliquescope.core.options import About, Option
from cliquescope.core.paths import expanded
from cliquescope.core.runtime.cluster import runner_for
from cliquescope.core.runtime.limits import setting
from cliquescope.export import ExportFormat
from cliquescope.features import administration, loading, querying
from cliquescope.features.audit import run_audit
from cliquescope.features.audit.saved_rules import save_rule
from cliquescope.features.findings import Narrowing, Of, list_findings
from cliquescope.features.loading import FilePath
from cliquescope.features.report import write_report
from cliquescope.features.review import deciding, listing
from cliquescope.features.review.deciding import Default, Ids
from cliquescope.features.session import Session
from cliquescope.ingest.options import (
    EdgeOptions,
    EndOption,
    GraphOptions,
    Key,
    NodeOptions,
    ReadOptions,
)
from cliquescope.procedures.context import ProcedureContext
from cliquescope.procedures.registry import Procedures
from cliquescope.query.parsing.parser import parse, parse_script
from cliquescope.results.audit import Audit
from cliquescope.results.result import Result
from cliquescope.stores.sqlite.store import SqliteStore

_CACHE_MB = Option("cache_mb", int, About("", 0), DEFAULT_CACHE_MB)


def connect(
    location: FilePath,
    *,
    auth: Any = None,
    database: str | None = None,
    keys: Mapping[str, str] | None = None,
    attributes: FilePath | None = None,
    cache_mb: int | None = None,
    cluster: str | None = None,
    partitions: int | None = None,
    decisions: str | None = None,
) -> Database:
    """Open a database file or a Neo4j URI. This creates nothing; the first load does.

    For Neo4j, `auth` and `database` default to NEO4J_USERNAME, NEO4J_PASSWORD and NEO4J_DATABASE.
    `keys` names the key of labels that have no uniqueness constraint. `attributes` is the SQLite
    file for the local copy of attributes.

    `cache_mb` bounds the derived data on disk, and defaults to CLIQUESCOPE_CACHE_MB or else 4096.
    With 0, nothing is written but the database and the files that you ask for.

    `cluster` is the address of a Dask scheduler, and `partitions` how many shares a job has there.

    `decisions` is the SQLAlchemy URL of a database in which a team keeps this network's decisions
    and fixes. By default they are in the database's file or, for Neo4j, in your data folder.
    """
    runner = runner_for(cluster, partitions)
    if cache_mb is None:
        cache_mb = setting("CLIQUESCOPE_CACHE_MB", DEFAULT_CACHE_MB, least=0)
    cache_bytes = _CACHE_MB.checked(cache_mb, "cache_mb") << 20
    if not (isinstance(location, str) and "://" in location):
        if any(argument is not None for argument in (auth, database, keys, attributes)):
            raise StoreError("`auth`, `database`, `keys` and `attributes` are only for a Neo4j URI")
        if str(location) in ("", ":memory:"):
            raise StoreError("A database needs a file", "give a path, such as 'network.db'.")
        return Database(Session(SqliteStore(expanded(location), cache_bytes), runner, decisions))
    from cliquescope.stores.neo4j.store import Neo4jStore  # The driver is slow to import.

    if auth is None and (password := os.environ.get("NEO4J_PASSWORD")):
        auth = os.environ.get("NEO4J_USERNAME") or "neo4j", password
    database = database or os.environ.get("NEO4J_DATABASE") or None
    copy = None if attributes is None else expanded(attributes)
    store = Neo4jStore(location, auth, database, keys or {}, copy, cache_bytes)
    return Database(Session(store, runner, decisions))


class Database(Procedures):
    """A network in a store. Every call sees the changes that any client made before it.

    Each method only passes its arguments to a function in `features`.
    """

    def __init__(self, session: Session) -> None:
        self._session = session
        self._procedure_context = ProcedureContext(session.read, session.write)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def may_use_disk(self) -> bool:
        """False if `cache_mb` is 0, so that only the files that the user names are written."""
        return self._session.store.beside("") is not None

    def close(self) -> None:
        """Release memory and connections."""
        self._session.close()

    def snapshot(self) -> AbstractContextManager[Snapshot]:
        """Pin the current state: this thread's calls inside the block all see it."""
        return self._session.pin()

    def query(
        self,
        text: str,
        parameters: Mapping[str, Any] | None = None,
        *,
        strict: bool = True,
        timeout: float | None = None,
    ) -> Result:
        """Run one query, for at most `timeout` seconds.

        Unless `strict` is off, an unknown label, type or property is an error, and so is comparing
        a property with a value of another type. Neo4j answers those with null.
        """
        return querying.run(self._session, parse(text), parameters, strict, timeout)

    def run_script(
        self,
        text: str,
        parameters: Mapping[str, Any] | None = None,
        *,
        strict: bool = True,
        timeout: float | None = None,
    ) -> list[Result]:
        """Run queries that are separated by semicolons. A syntax error in any stops them all."""
        return [
            querying.run(self._session, query, parameters, strict, timeout)
            for query in parse_script(text)
        ]

    def load(
        self,
        source: Any,
        *,
        data: FilePath | None = None,
        replace: bool = False,
        append: bool = False,
        remove_absent: bool = False,
        rejects: FilePath | None = None,
        **options: Unpack[GraphOptions],
    ) -> LoadReport:
        """Load a manifest, an export's folder, or one or more graphs and edge lists.

        A manifest's files are under `data`, or else beside it. With `replace`, the relationships
        are a whole new version of the stored ones, and with `append` they add to them. With
        `remove_absent`, stored nodes that the source lacks go too.
        """
        mode = LoadMode.of(replace, append, remove_absent)
        return loading.load_any(self._session, source, data, options, rejects, mode)

    def load_nodes(
        self,
        source: Any,
        *,
        label: str,
        key: Key,
        remove_absent: bool = False,
        rejects: FilePath | None = None,
        **options: Unpack[NodeOptions],
    ) -> LoadReport:
        """Add or update a node per row of a file, a pandas or polars frame, or an SQL table.

        With `remove_absent`, the label's nodes that the source lacks go, with their relationships.
        """
        settings = {"file": source, "label": label, "key": key, **options}
        return loading.load(
            self._session, "load_nodes", settings, rejects, LoadMode.of(remove_absent=remove_absent)
        )

    def load_edges(
        self,
        rows: Any,
        /,
        *,
        type: str,
        source: EndOption,
        target: EndOption,
        replace: bool = False,
        append: bool = False,
        rejects: FilePath | None = None,
        **options: Unpack[EdgeOptions],
    ) -> LoadReport:
        """Add a relationship per row. `source` and `target` are each a label and a column.

        Rows update the stored relationships that have the same ends and `key` columns. Without a
        `key`, `replace` says that they are a whole new version, and `append` that they add to it.
        """
        settings = {"file": rows, "type": type, "source": source, "target": target, **options}
        return loading.load(
            self._session, "load_edges", settings, rejects, LoadMode.of(replace, append)
        )

    def load_delivery(
        self, files: Sequence[FilePath], manifest: FilePath, **options: Unpack[ReadOptions]
    ) -> LoadReport:
        """Load raw files as a whole new version, by a manifest that the first call drafts."""
        from cliquescope.features.audit import deliveries  # Queries start faster without.

        paths = list(map(expanded, files))
        return deliveries.load_delivery(self._session, paths, expanded(manifest), options)

    def audit(self, *, rules: FilePath | None = None, reviewed: Any = None) -> Audit:
        """List what is probably wrong, with a row per cause. Its `findings` are the records.

        `rules` is a folder of your own queries. `reviewed` is a list of findings, as a file or
        frame, whose marks under `dismissed` become decisions.
        """
        return run_audit(self._session, rules, reviewed)

    def decide(
        self, finding: Ids, decision: Verdict, *, note: str | None = None, by: str | None = None
    ) -> dict[str, int]:
        """Confirm, dismiss or reopen a finding, or all that a cause has now. `by` names who did."""
        return deciding.decide(self._session, finding, decision, note, by)

    def fix(
        self,
        finding: Ids,
        value: Any = Default.SUGGESTION,
        *,
        note: str | None = None,
        by: str | None = None,
    ) -> dict[str, int]:
        """Change the value or the link's end that a finding or a cause is about.

        It is refused if that has changed since the audit. None clears a value. A later load that
        brings the wrong value back gets the fix again.
        """
        return deciding.fix(self._session, finding, value, note, by)

    def undo_fix(
        self, finding: Ids, *, note: str | None = None, by: str | None = None
    ) -> dict[str, int]:
        """Put back what the fix of a finding changed, or those of a cause."""
        return deciding.undo_fix(self._session, finding, note, by)

    def review(
        self,
        *,
        port: int = 0,
        read_only: bool = False,
        rules: FilePath | None = None,
        by: str | None = None,
        browser: bool = True,
    ) -> None:
        """Serve the review page on this machine until Ctrl-C, and print its address.

        The port 0 is any free one. `rules` are for the audits that the page runs.
        """
        from cliquescope.web import serve  # Slow to import.

        serve(self._session, port, read_only, rules, by, browser)

    def fixes(self) -> Result:
        """List the fixes that the sources still need, each with its file, line and column."""
        return listing.list_fixes(self._session)

    def decisions(self) -> Result:
        """List every decision and fix, with who made it, when, and their note."""
        return listing.list_decisions(self._session)

    def save_rule(self, rule: str, folder: FilePath) -> dict[str, str]:
        """Save a learned rule as a query in a folder of rules. Name it by its id or its cause's."""
        return {"path": str(save_rule(self._session, rule, folder))}

    def findings(
        self,
        labels: Sequence[str] | None = None,
        *,
        of: Of = "cliques",
        relationship_types: Sequence[str] | None = None,
        ignore: Sequence[str] | None = None,
        limit: int = 20,
        reviewed: Any = None,
    ) -> Result:
        """List the oddest cliques, nodes or links, each with a stable id and its likely cause.

        `labels` are a clique's slots, or else those to rank within. `reviewed` is an earlier such
        list, as a file or frame, whose rows with a mark under `dismissed` are left out. `ignore`
        names properties to leave out of the evidence.
        """
        narrowing = Narrowing(labels, relationship_types, ignore)
        return list_findings(self._session, narrowing, of, limit, reviewed)

    def report(
        self,
        path: FilePath,
        labels: Sequence[str] | None = None,
        *,
        limit: int = 20,
        reviewed: Any = None,
    ) -> dict[str, Any]:
        """Write one HTML file that needs no network. The options are those of `findings`."""
        return write_report(self._session, path, labels, limit, reviewed)

    def info(self) -> dict[str, Any]:
        """List the labels and relationship types, their sizes and kinds, and unfinished work."""
        return administration.info(self._session)

    def check(self) -> dict[str, Any]:
        """Read everything afresh, and change nothing. `ok` is false if any finding is a fault."""
        return administration.check(self._session)

    def export(self, path: FilePath, format: ExportFormat | None = None) -> dict[str, Any]:
        """Write the network to a new folder or, as GraphML, to a new file."""
        return administration.export(self._session, path, format)

    def copy_to(
        self, target: Database, *, replace: bool = False, append: bool = False
    ) -> LoadReport:
        """Load the whole network into another database. The options are those of `load`."""
        return administration.copy_to(
            self._session, target._session, replace=replace, append=append
        )

    def sources(self, *, label: str | None = None, type: str | None = None) -> Result:
        """List where each node of a label, or else each relationship of a type, came from."""
        return administration.sources(self._session, label=label, type=type)

    def generate(
        self,
        *,
        nodes: int = 10_000,
        labels: int = 5,
        attribute_count: int = 6,
        outliers: float = 0.05,
        seed: int = 0,
    ) -> Result:
        """Fill an empty database with a synthetic network, and list its planted outliers."""
        return administration.generate(
            self._session,
            nodes=nodes,
            labels=labels,
            attribute_count=attribute_count,
            outliers=outliers,
            seed=seed,
        )

    def backup(self, path: FilePath) -> dict[str, Any]:
        """Copy a database file to a new one, even while others read and write it."""
        return administration.backup(self._session, path)

    def drop_label(self, label: str, *, dry_run: bool = False) -> dict[str, int]:
        """Delete the nodes that were loaded under a label, and their relationships.

        Any other node that has further labels only loses this one. A `dry_run` only counts.
        """
        return administration.drop(self._session, "label", label, dry_run)

    def drop_type(self, type: str, *, dry_run: bool = False) -> dict[str, int]:
        """Delete all relationships of a type. A `dry_run` only counts."""
        return administration.drop(self._session, "type", type, dry_run)

    def drop_property(self, name: str, *, dry_run: bool = False) -> dict[str, int]:
        """Remove the values that procedures wrote to a property. A `dry_run` only counts."""
        return administration.drop_property(self._session, name, dry_run=dry_run)

    def delete_derived(self) -> dict[str, int]:
        """Free the disk space of derived data. Later calls build what they need."""
        return administration.delete_derived(self._session)

    def rebuild_derived(self) -> dict[str, int]:
        """Derive the columns and the adjacency anew. A clique's first query builds its index."""
        return administration.rebuild_derived(self._session)
