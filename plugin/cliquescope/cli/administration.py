"""The commands that look after a database."""

import os
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from cliquescope.cli import output
from cliquescope.cli.location import DEFAULT_LOCATION, Db, Location
from cliquescope.database import Database, connect
from cliquescope.export import ExportFormat
from cliquescope.graph.errors import CliquescopeError

FAULTS_FOUND = 3

Report = Annotated[Literal["table", "json"], Parameter(help="How to print the outcome.")]


def _print(outcome: dict[str, Any], format: str) -> None:
    if format == "json":
        output.write(output.to_json(outcome))
        return
    output.print_row({name: each for name, each in outcome.items() if name != "notes"}, "table", {})
    for note in outcome.get("notes", ()):
        output.write(f"Note: {note}")


def info(db: Db, /, *, format: Report = "table", location: Location = DEFAULT_LOCATION) -> None:
    """Show the labels and relationship types, with their sizes and attributes."""
    with location.connect(db) as database:
        described = database.info()
    if format == "json":
        _print(described, format)
    else:
        output.print_info(described)


def check(db: Db, /, *, format: Report = "table", location: Location = DEFAULT_LOCATION) -> None:
    """Read everything and list what is wrong. The exit code is 3 if that is a fault."""
    with location.connect(db) as database:
        outcome = database.check()
    if format == "json":
        _print(outcome, format)
    else:
        for each in outcome["findings"]:
            output.write(
                f"{'Fault' if each['isFault'] else 'Note'} in {each['place']}: {each['problem']}"
            )
        output.write("No faults." if outcome["ok"] else "The database has faults.")
    if not outcome["ok"]:
        sys.exit(FAULTS_FOUND)


def export(
    db: Db,
    path: Path,
    /,
    *,
    to: ExportFormat | None = None,
    format: Report = "table",
    location: Location = DEFAULT_LOCATION,
) -> None:
    """Write the network as files.

    Parameters
    ----------
    path
        A new folder or, for GraphML, a new file.
    to
        The kind of files. By default Parquet, or GraphML if the path ends in `.graphml`.
    """
    with location.connect(db) as database:
        _print(database.export(path, to), format)


def copy(
    db: Db, target: Db, /, *, format: Report = "table", location: Location = DEFAULT_LOCATION
) -> None:
    """Load the whole network into another database. What that already holds stays.

    A second Neo4j may have its own NEO4J_TARGET_USERNAME, _PASSWORD and _DATABASE.
    """
    with location.connect(db) as source, _connect_target(target) as other:
        report = source.copy_to(other)
    output.print_report(report, format)


def _connect_target(location: str) -> Database:
    if "://" not in location:
        return connect(location)
    user, password, name = (
        os.environ.get(f"NEO4J_TARGET_{each}") for each in ("USERNAME", "PASSWORD", "DATABASE")
    )
    return connect(location, auth=(user or "neo4j", password) if password else None, database=name)


def backup(db: Db, path: Path, /, *, format: Report = "table") -> None:
    """Copy a database file, even while it is in use.

    Parameters
    ----------
    path
        A new file.
    """
    with connect(db) as database:
        _print(database.backup(path), format)


def drop(
    db: Db,
    /,
    *,
    label: str | None = None,
    type: str | None = None,
    property: str | None = None,
    format: Report = "table",
    location: Location = DEFAULT_LOCATION,
) -> None:
    """Delete a label, a relationship type or a written property, for good.

    Parameters
    ----------
    label
        Delete these nodes and their relationships.
    type
        Delete these relationships.
    property
        Remove this property, which a procedure wrote.
    """
    given: dict[Any, str | None] = {
        Database.drop_label: label,
        Database.drop_type: type,
        Database.drop_property: property,
    }
    chosen = [(method, name) for method, name in given.items() if name is not None]
    if len(chosen) != 1:
        raise CliquescopeError("Give one of --label, --type and --property")
    with location.connect(db) as database:
        _print(chosen[0][0](database, chosen[0][1]), format)


def derived(
    db: Db,
    action: Literal["delete", "rebuild"],
    /,
    *,
    format: Report = "table",
    location: Location = DEFAULT_LOCATION,
) -> None:
    """Delete or rebuild the derived data. No answer changes."""
    with location.connect(db) as database:
        _print(
            database.delete_derived() if action == "delete" else database.rebuild_derived(), format
        )
