"""Loads sources into a database: reads them as typed tables, and hands those to the store."""

import os
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cliquescope.core.errors import LoadError, StoreError, file_errors
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.loads.origins import TableName
from cliquescope.core.loads.reports import LoadReport
from cliquescope.core.loads.tables import MANIFEST, LoadMode
from cliquescope.core.paths import exists, expanded
from cliquescope.core.runtime.progress import progress
from cliquescope.core.values.columns import Kind
from cliquescope.export.rejects import require_room_for_rejects, with_rejects_file
from cliquescope.features.review.ledgers import EXPORTED_LEDGER, ledger_file
from cliquescope.features.review.storing import store_load
from cliquescope.features.session import Session
from cliquescope.ingest.options import GraphOptions
from cliquescope.stores.deliveries import compare_with_last
from cliquescope.stores.ownership import users_kinds

if TYPE_CHECKING:
    from cliquescope.stores.ledger import Ledger

FilePath = str | os.PathLike[str]


def load_any(
    session: Session,
    source: Any,
    data: FilePath | None,
    options: GraphOptions,
    rejects: FilePath | None,
    mode: LoadMode,
) -> LoadReport:
    """Load a manifest or an export's folder, or else one or more graphs and edge lists."""
    path = expanded(source) if isinstance(source, str | os.PathLike) else None
    with file_errors(f"read {path}", LoadError):
        is_folder = path is not None and exists(path) and path.is_dir()
        has_manifest = path is not None and is_folder and exists(path / MANIFEST)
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
        return load(session, "manifest", {"path": manifest, "data": folder}, rejects, mode)
    if data is not None:
        raise LoadError("`data` is the folder of a manifest's files, but the source is no manifest")
    return load(session, "load", {"file": source, **options}, rejects, mode)


@progress("Loading")
def load(
    session: Session, call: str, settings: dict[str, Any], rejects: FilePath | None, mode: LoadMode
) -> LoadReport:
    """Load the sources that the arguments of a client's call describe."""
    from cliquescope.ingest import manifest  # Queries start faster without.

    if session.is_pinned:
        raise StoreError(
            "Cannot load inside `with db.snapshot()`", "load before or after the block."
        )
    listing = session.store.beside("-rejects.csv") if rejects is None else expanded(rejects)
    if listing and rejects is not None:
        require_room_for_rejects(listing)
    specs = manifest.specs_of(
        call,
        {name: value for name, value in settings.items() if value is not None or name == "file"},
    )
    if session.store.exists():
        with session.read(quiet=True) as snapshot:
            tables = manifest.read_sources(specs, partial(_binding_kinds, snapshot, mode))
            if mode.is_delivery:
                compare_with_last(snapshot, tables)
    else:
        tables = manifest.read_sources(specs, lambda _: {})
    tables.mode = mode
    report = store_load(session, tables, _exported_with(settings.get("path")))
    return with_rejects_file(report, listing, always=rejects is not None) if listing else report


def _exported_with(manifest: Path | None) -> Ledger | None:
    """Open the decisions that an export put beside its manifest."""
    if manifest and manifest.name == MANIFEST and manifest.with_name(EXPORTED_LEDGER).is_file():
        return ledger_file(manifest.with_name(EXPORTED_LEDGER), "immutable=1")
    return None


def _binding_kinds(snapshot: Snapshot, mode: LoadMode, table: TableName) -> dict[str, Kind]:
    """Find the stored kinds that a load keeps to. In a new version, numbers may become text."""
    kinds = users_kinds(snapshot, table)
    if mode.replace and not mode.is_delivery and not isinstance(table, str):
        return {
            name: kind if kind in (Kind.TEXT, Kind.SET) else Kind.OTHER
            for name, kind in kinds.items()
        }
    return kinds
