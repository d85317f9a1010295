"""Looks after a database: describes, checks, exports, copies and drops."""

import os
from pathlib import Path
from typing import Any

from cliquescope.core.errors import StoreError, suggest, warn
from cliquescope.core.graph.summary import describe
from cliquescope.core.loads.reports import LoadReport
from cliquescope.core.loads.tables import Load, LoadMode
from cliquescope.core.paths import new_path
from cliquescope.core.runtime.progress import progress
from cliquescope.export import WRITERS, ExportFormat
from cliquescope.export import export as write_export
from cliquescope.features.review.ledgers import (
    EXPORTED_LEDGER,
    forget_audited_values,
    ledger_file,
    open_ledger,
    read_decisions,
)
from cliquescope.features.review.storing import store_load
from cliquescope.features.session import Session
from cliquescope.ingest.synthetic import generate as generate_network
from cliquescope.results.result import Result
from cliquescope.stores.dropping import Droppable, plan_drop
from cliquescope.stores.extract import extract
from cliquescope.stores.source_lists import node_sources, relationship_sources
from cliquescope.stores.write_back import plan_removal


@progress("Reading")
def info(session: Session) -> dict[str, Any]:
    with session.read(quiet=True) as snapshot:
        return describe(snapshot)


@progress("Checking")
def check(session: Session) -> dict[str, Any]:
    """Read everything afresh, and change nothing. `ok` is false if any finding is a fault."""
    results = list(session.store.check())
    return {
        "ok": not any(result.is_fault for result in results),
        "findings": [
            {"place": result.place, "problem": result.problem, "isFault": result.is_fault}
            for result in results
        ],
    }


def _extract(session: Session, *, with_sources: bool) -> Load:
    with session.read(quiet=True) as snapshot:
        load = extract(snapshot, with_sources=with_sources)
    for caveat in snapshot.caveats():
        load.notes.append(caveat)
        warn(caveat)
    return load


@progress("Exporting")
def export(
    session: Session, path: str | os.PathLike[str], format: ExportFormat | None
) -> dict[str, Any]:
    """Write the network to a new folder or, as GraphML, to a new file."""
    format = format or ("graphml" if str(path).lower().endswith(".graphml") else "parquet")
    if format not in WRITERS:
        raise StoreError(
            f"There is no export format {format!r}", suggest(str(format), WRITERS, "formats")
        )
    target = new_path(path)
    load, ledger = _extract(session, with_sources=False), open_ledger(session, to_write=False)

    has_decisions = bool(read_decisions(session, ledger))
    if has_decisions and format == "graphml":
        load.notes.append("The decisions are left out, since GraphML gives nodes other keys.")

    def add_decisions(draft: Path) -> None:
        if ledger and has_decisions and draft.is_dir():
            ledger_file(draft / EXPORTED_LEDGER, "mode=rwc").take_from(ledger)

    write_export(load, target, format, add_decisions)
    return {
        "path": str(target),
        "nodes": sum(len(table.keys) for table in load.nodes),
        "relationships": sum(len(table.source.keys) for table in load.edges),
        "notes": list(map(str, load.notes)),
    }


@progress("Copying")
def copy_to(session: Session, target: Session, *, replace: bool, append: bool) -> LoadReport:
    """Load the whole network into another database. The options are those of `load`."""
    mode = LoadMode.of(replace, append)
    load = _extract(session, with_sources=True)
    load.mode = mode
    return store_load(target, load, open_ledger(session, to_write=False))


@progress("Reading")
def sources(session: Session, *, label: str | None, type: str | None) -> Result:
    """List where each node of a label, or else each relationship of a type, came from."""
    if (label is None) == (type is None):
        raise StoreError("Give either a label or a relationship type")
    with session.read() as snapshot:
        if label is not None:
            columns = node_sources(snapshot, label)
        else:
            columns = relationship_sources(snapshot, str(type))
    return Result(columns, snapshot.summary())


@progress("Generating")
def generate(
    session: Session,
    *,
    nodes: int,
    labels: int,
    attribute_count: int,
    outliers: float,
    seed: int,
) -> Result:
    """Fill an empty database with a synthetic network, and list its planted outliers."""
    if session.store.exists() and info(session)["labels"]:
        raise StoreError("The database holds nodes already", "generate into a new one.")
    made = generate_network(
        nodes=nodes,
        labels=labels,
        attribute_count=attribute_count,
        outliers=outliers,
        seed=seed,
    )
    session.store.load(made.load)
    return Result(made.outliers.to_dict(), {})


@progress("Copying")
def backup(session: Session, path: str | os.PathLike[str]) -> dict[str, Any]:
    """Copy a database file to a new one, even while others read and write it."""
    session.store.backup(target := new_path(path))
    return {"path": str(target), "bytes": target.stat().st_size}


@progress("Dropping")
def drop(session: Session, what: Droppable, name: str, dry_run: bool) -> dict[str, int]:
    """Drop a label or a relationship type, and count what went."""
    if not dry_run:
        counts = session.store.drop(what, name)
        forget_audited_values(session)
        return counts
    with session.read(quiet=True) as snapshot:
        return plan_drop(snapshot, what, name).counts


@progress("Dropping")
def drop_property(session: Session, name: str, *, dry_run: bool) -> dict[str, int]:
    """Remove the values that procedures wrote to a property. A `dry_run` only counts."""
    if not dry_run:
        return {"propertiesRemoved": session.store.drop_property(name).removed}
    with session.read(quiet=True) as snapshot:
        return {"propertiesRemoved": plan_removal(snapshot, name).counts.removed}


def delete_derived(session: Session) -> dict[str, int]:
    """Free the disk space of derived data. Later calls build what they need."""
    with session.read(quiet=True) as snapshot:
        return {"bytesFreed": snapshot.derived.delete()}


@progress("Deriving")
def rebuild_derived(session: Session) -> dict[str, int]:
    """Derive the columns and the adjacency anew. A clique's first query builds its index."""
    delete_derived(session)
    with session.read() as snapshot:
        snapshot.read_everything()
        snapshot.links(everyone := snapshot.nodes(None), everyone, None)
        return {"derivedBytes": snapshot.derived.size_on_disk()}
