"""The Python client."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import partial
from typing import Any, Self, Unpack

from cliquescope.administration import Administration
from cliquescope.export.rejects import require_room_for_rejects, with_rejects_file
from cliquescope.graph.cluster import runner_for
from cliquescope.graph.columns import Kind
from cliquescope.graph.disk_cache import DEFAULT_CACHE_MB
from cliquescope.graph.errors import LoadError, QueryError, StoreError, file_errors, warn
from cliquescope.graph.limits import setting, time_limit
from cliquescope.graph.options import About, Option
from cliquescope.graph.origins import TableName
from cliquescope.graph.paths import expanded
from cliquescope.graph.progress import progress
from cliquescope.graph.reports import LoadReport
from cliquescope.graph.snapshot import Snapshot
from cliquescope.graph.tables import MANIFEST, LoadMode
from cliquescope.graph.tasks import Runner
from cliquescope.ingest.options import EdgeOptions, EndOption, GraphOptions, Key, NodeOptions
from cliquescope.query.engine import run_query
from cliquescope.query.parser import parse, parse_script
from cliquescope.query.scope import Context
from cliquescope.query.syntax import Query
from cliquescope.report import Reporting
from cliquescope.results.result import Result
from cliquescope.stores import Store
from cliquescope.stores.ownership import users_kinds
from cliquescope.stores.sqlite.store import SqliteStore
from cliquescope.stores.write_back import WriteBack, WriteCounts

FilePath = str | os.PathLike[str]

_CACHE_MB = Option("cache_mb", int, About("", 0), DEFAULT_CACHE_MB)


def connect(
    location: str | os.PathLike[str],
    *,
    auth: Any = None,
    database: str | None = None,
    keys: Mapping[str, str] | None = None,
    attributes: str | os.PathLike[str] | None = None,
    cache_mb: int | None = None,
    cluster: str | None = None,
    partitions: int | None = None,
) -> "Database":
    """Open a database file or a Neo4j URI. This creates nothing; the first load does.

    For Neo4j, `auth` and `database` default to NEO4J_USERNAME, NEO4J_PASSWORD and NEO4J_DATABASE.
    `keys` names the key of labels that have no uniqueness constraint. `attributes` is the SQLite
    file for the local copy of attributes.

    `cache_mb` bounds the derived data on disk, and defaults to CLIQUESCOPE_CACHE_MB or else 4096.
    With 0, nothing is written but the database and the files that you ask for.

    `cluster` is the address of a Dask scheduler, and `partitions` how many shares a job has there.
    """
    runner = runner_for(cluster, partitions)
    if cache_mb is None:
        cache_mb = setting("CLIQUESCOPE_CACHE_MB", DEFAULT_CACHE_MB, least=0)
    cache_bytes = _CACHE_MB.checked(cache_mb, "cache_mb") << 20
    if not (isinstance(location, str) and "://" in location):
        if any(each is not None for each in (auth, database, keys, attributes)):
            raise StoreError("`auth`, `database`, `keys` and `attributes` are only for a Neo4j URI")
        if str(location) in ("", ":memory:"):
            raise StoreError("A database needs a file", "give a path, such as 'network.db'.")
        return Database(SqliteStore(expanded(location), cache_bytes), runner)
    from cliquescope.stores.neo4j.store import Neo4jStore  # The driver is slow to import.

    if auth is None and (password := os.environ.get("NEO4J_PASSWORD")):
        auth = os.environ.get("NEO4J_USERNAME") or "neo4j", password
    database = database or os.environ.get("NEO4J_DATABASE") or None
    copy = None if attributes is None else expanded(attributes)
    return Database(Neo4jStore(location, auth, database, keys or {}, copy, cache_bytes), runner)


def _binding_kinds(snapshot: Snapshot, mode: LoadMode, table: TableName) -> dict[str, Kind]:
    """The stored kinds that a load keeps to. In a whole new version, numbers may become text."""
    kinds = users_kinds(snapshot, table)
    if mode.replace and not isinstance(table, str):
        return {
            name: kind if kind in (Kind.TEXT, Kind.SET) else Kind.OTHER
            for name, kind in kinds.items()
        }
    return kinds


class Database(Reporting, Administration):
    """A network in a store. Every call sees the changes that any client made before it."""

    def __init__(self, store: Store, runner: Runner) -> None:
        self._store, self._runner = store, runner
        self._pinned: ContextVar[Snapshot | None] = ContextVar("pinned", default=None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def may_use_disk(self) -> bool:
        """False if `cache_mb` is 0, so that only the files that the user names are written."""
        return self._store.beside("") is not None

    def close(self) -> None:
        """Release memory and connections."""
        self._store.close()
        self._runner.close()

    @contextmanager
    def snapshot(self) -> Iterator[Snapshot]:
        """Pin the current state: this thread's calls inside the block all see it."""
        with self._read(pinned=True, quiet=True) as snapshot:
            token = self._pinned.set(snapshot)
            try:
                yield snapshot
            finally:
                self._pinned.reset(token)

    @contextmanager
    def _read(self, *, pinned: bool = False, quiet: bool = False) -> Iterator[Snapshot]:
        """The pinned state or else the current one. Unless `quiet`, its caveats are warned of."""
        held = self._pinned.get()
        with nullcontext(held) if held else self._store.snapshot(pinned=pinned) as snapshot:
            snapshot.runner = self._runner
            yield snapshot
        if not quiet:
            for caveat in snapshot.caveats():
                warn(caveat)

    def _write(self, write: WriteBack) -> WriteCounts:
        with progress(f"Writing {write.name}"):
            return self._store.write(write)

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
        return self._run(parse(text), parameters, strict, timeout)

    def run_script(
        self,
        text: str,
        parameters: Mapping[str, Any] | None = None,
        *,
        strict: bool = True,
        timeout: float | None = None,
    ) -> list[Result]:
        """Run queries that are separated by semicolons. A syntax error in any stops them all."""
        return [self._run(query, parameters, strict, timeout) for query in parse_script(text)]

    def _run(
        self,
        query: Query,
        parameters: Mapping[str, Any] | None,
        strict: bool,
        timeout: float | None,
    ) -> Result:
        if not isinstance(parameters, Mapping | None):
            raise QueryError("The parameters must be a dict", "pass {'name': value} for `$name`.")
        with time_limit(timeout), progress("Query"), self._read() as snapshot:
            result = run_query(query, Context(self._store, snapshot, parameters or {}, strict))
        result.summary |= snapshot.summary()
        return result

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
        path = expanded(source) if isinstance(source, str | os.PathLike) else None
        with file_errors(f"read {path}", LoadError):
            is_folder = path is not None and path.is_dir()
            has_manifest = path is not None and is_folder and (path / MANIFEST).exists()
        if path and (path.suffix.lower() == ".toml" or is_folder):
            if options:
                raise LoadError(f"`{next(iter(options))}` belongs in the manifest, beside its file")
            if is_folder and not has_manifest:
                raise LoadError(
                    f"{source} is a folder without a {MANIFEST}",
                    "name its files, or draft one with `cliquescope init`.",
                )
            folder = None if data is None else expanded(data)
            manifest = path / MANIFEST if is_folder else path
            return self._load("manifest", {"path": manifest, "data": folder}, rejects, mode)
        if data is not None:
            raise LoadError(
                "`data` is the folder of a manifest's files, but the source is no manifest"
            )
        return self._load("load", {"file": source, **options}, rejects, mode)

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
        return self._load("load_nodes", settings, rejects, LoadMode.of(remove_absent=remove_absent))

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
        return self._load("load_edges", settings, rejects, LoadMode.of(replace, append))

    @progress("Loading")
    def _load(
        self, call: str, settings: dict[str, Any], rejects: FilePath | None, mode: LoadMode
    ) -> LoadReport:
        from cliquescope.ingest import manifest  # Queries start faster without.

        if self._pinned.get():
            raise StoreError(
                "Cannot load inside `with db.snapshot()`", "load before or after the block."
            )
        listing = self._store.beside("-rejects.csv") if rejects is None else expanded(rejects)
        if listing and rejects is not None:
            require_room_for_rejects(listing)
        specs = manifest.specs_of(
            call,
            {name: each for name, each in settings.items() if each is not None or name == "file"},
        )
        if self._store.exists():
            with self._read(quiet=True) as snapshot:
                load = manifest.read_sources(specs, partial(_binding_kinds, snapshot, mode))
        else:
            load = manifest.read_sources(specs, lambda _: {})
        load.mode = mode
        report = self._store.load(load)
        return with_rejects_file(report, listing, always=rejects is not None) if listing else report
