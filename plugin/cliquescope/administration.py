"""The client's methods for looking after a database."""

import os
from typing import Any

from cliquescope.export import WRITERS, ExportFormat, export
from cliquescope.graph.errors import StoreError, suggest, warn
from cliquescope.graph.paths import new_path
from cliquescope.graph.progress import progress
from cliquescope.graph.reports import LoadReport
from cliquescope.graph.summary import describe
from cliquescope.graph.tables import Load, LoadMode
from cliquescope.ingest.synthetic import generate
from cliquescope.procedures.host import Host
from cliquescope.results.result import Result
from cliquescope.stores import Store
from cliquescope.stores.dropping import Droppable, plan_drop
from cliquescope.stores.extract import extract
from cliquescope.stores.source_lists import node_sources, relationship_sources
from cliquescope.stores.write_back import plan_removal


class Administration(Host):
    _store: Store

    @progress("Reading")
    def info(self) -> dict[str, Any]:
        """The labels and relationship types, their sizes and attributes, and unfinished work."""
        with self._read(quiet=True) as snapshot:
            return describe(snapshot)

    @progress("Checking")
    def check(self) -> dict[str, Any]:
        """Read everything afresh, and change nothing. `ok` is false if any finding is a fault."""
        findings = list(self._store.check())
        return {
            "ok": not any(each.is_fault for each in findings),
            "findings": [
                {"place": each.place, "problem": each.problem, "isFault": each.is_fault}
                for each in findings
            ],
        }

    def _extract(self) -> Load:
        with self._read(quiet=True) as snapshot:
            load = extract(snapshot)
        for caveat in snapshot.caveats():
            load.notes.append(caveat)
            warn(caveat)
        return load

    @progress("Exporting")
    def export(
        self, path: str | os.PathLike[str], format: ExportFormat | None = None
    ) -> dict[str, Any]:
        """Write the network to a new folder or, as GraphML, to a new file."""
        format = format or ("graphml" if str(path).lower().endswith(".graphml") else "parquet")
        if format not in WRITERS:
            raise StoreError(
                f"There is no export format {format!r}", suggest(str(format), WRITERS, "formats")
            )
        target = new_path(path)
        export(load := self._extract(), target, format)
        return {
            "path": str(target),
            "nodes": sum(len(each.keys) for each in load.nodes),
            "relationships": sum(len(each.source.keys) for each in load.edges),
            "notes": list(map(str, load.notes)),
        }

    @progress("Copying")
    def copy_to(
        self, target: "Administration", *, replace: bool = False, append: bool = False
    ) -> LoadReport:
        """Load the whole network into another database. The options are those of `load`."""
        mode = LoadMode.of(replace, append)
        load = self._extract()
        load.mode = mode
        return target._store.load(load)

    @progress("Reading")
    def sources(self, *, label: str | None = None, type: str | None = None) -> Result:
        """Where each node of a label, or else each relationship of a type, came from."""
        if (label is None) == (type is None):
            raise StoreError("Give either a label or a relationship type")
        with self._read() as snapshot:
            if label is not None:
                columns = node_sources(snapshot, label)
            else:
                columns = relationship_sources(snapshot, str(type))
        return Result(columns, snapshot.summary())

    @progress("Generating")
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
        if self._store.exists() and self.info()["labels"]:
            raise StoreError("The database holds nodes already", "generate into a new one.")
        made = generate(
            nodes=nodes,
            labels=labels,
            attribute_count=attribute_count,
            outliers=outliers,
            seed=seed,
        )
        self._store.load(made.load)
        return Result(made.outliers.to_dict(), {})

    @progress("Copying")
    def backup(self, path: str | os.PathLike[str]) -> dict[str, Any]:
        """Copy a database file to a new one, even while others read and write it."""
        self._store.backup(target := new_path(path))
        return {"path": str(target), "bytes": target.stat().st_size}

    def drop_label(self, label: str, *, dry_run: bool = False) -> dict[str, int]:
        """Delete the nodes that were loaded under a label, and their relationships.

        Any other node that has further labels only loses this one. A `dry_run` only counts.
        """
        return self._drop("label", label, dry_run)

    def drop_type(self, type: str, *, dry_run: bool = False) -> dict[str, int]:
        """Delete all relationships of a type. A `dry_run` only counts."""
        return self._drop("type", type, dry_run)

    @progress("Dropping")
    def _drop(self, what: Droppable, name: str, dry_run: bool) -> dict[str, int]:
        if not dry_run:
            return self._store.drop(what, name)
        with self._read(quiet=True) as snapshot:
            return plan_drop(snapshot, what, name).counts

    @progress("Dropping")
    def drop_property(self, name: str, *, dry_run: bool = False) -> dict[str, int]:
        """Remove the values that procedures wrote to a property. A `dry_run` only counts."""
        if not dry_run:
            return {"propertiesRemoved": self._store.drop_property(name).removed}
        with self._read(quiet=True) as snapshot:
            return {"propertiesRemoved": plan_removal(snapshot, name).counts.removed}

    def delete_derived(self) -> dict[str, int]:
        """Free the disk space of derived data. Later calls build what they need."""
        with self._read(quiet=True) as snapshot:
            return {"bytesFreed": snapshot.derived.delete()}

    @progress("Deriving")
    def rebuild_derived(self) -> dict[str, int]:
        """Derive the columns and the adjacency anew. A clique's first query builds its index."""
        self.delete_derived()
        with self._read() as snapshot:
            snapshot.read_everything()
            snapshot.links(everyone := snapshot.nodes(None), everyone, None)
            return {"derivedBytes": snapshot.derived.size_on_disk()}
