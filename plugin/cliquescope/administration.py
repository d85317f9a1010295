"""The client's methods for looking after a database."""

import os
from typing import Any

from cliquescope.export import WRITERS, ExportFormat, export
from cliquescope.graph.errors import StoreError, suggest
from cliquescope.graph.paths import new_path
from cliquescope.graph.progress import progress
from cliquescope.graph.summary import describe
from cliquescope.graph.tables import Load, LoadReport
from cliquescope.ingest.synthetic import generate
from cliquescope.procedures.host import Host
from cliquescope.results.result import Result
from cliquescope.stores import Store
from cliquescope.stores.dropping import erasure
from cliquescope.stores.extract import extract


class Administration(Host):
    _store: Store

    @progress("Reading")
    def info(self) -> dict[str, Any]:
        """The labels and relationship types, their sizes and attributes, and unfinished work."""
        with self._read() as snapshot:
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
        with self._read() as snapshot:
            load = extract(snapshot)
        if not snapshot.consistent:
            load.notes.append(
                "Other clients committed while this was read, so it may mix two states."
            )
        load.notes += [
            f"The source has an unfinished {work}." for work in snapshot.reader.unfinished()
        ]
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
            "notes": load.notes,
        }

    @progress("Copying")
    def copy_to(self, target: "Administration") -> LoadReport:
        """Load the whole network into another database. What that already holds stays."""
        return target._store.load(self._extract())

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

    @progress("Dropping")
    def drop_label(self, label: str) -> dict[str, int]:
        """Delete a label's nodes and their relationships. Nodes of other tables only lose it."""
        return self._store.drop("label", label)

    @progress("Dropping")
    def drop_type(self, type: str) -> dict[str, int]:
        """Delete all relationships of a type."""
        return self._store.drop("type", type)

    def drop_property(self, name: str) -> dict[str, int]:
        """Remove a property that a procedure wrote."""
        return {"propertiesRemoved": self._write(erasure(name))}

    def delete_derived(self) -> dict[str, int]:
        """Free the disk space of derived data. Later calls build what they need."""
        with self._read() as snapshot:
            return {"bytesFreed": snapshot.derived.delete()}

    @progress("Deriving")
    def rebuild_derived(self) -> dict[str, int]:
        """Derive the columns and the adjacency anew. A clique's first query builds its index."""
        self.delete_derived()
        with self._read() as snapshot:
            snapshot.read_everything()
            snapshot.links(everyone := snapshot.nodes(None), everyone, None)
            return {"derivedBytes": snapshot.derived.size_on_disk()}
