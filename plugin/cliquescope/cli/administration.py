"""The commands that look after a database."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from cliquescope.cli import output
from cliquescope.cli.location import DEFAULT_LOCATION, Db, Location
from cliquescope.core.errors import CliquescopeError
from cliquescope.database import Database, connect
from cliquescope.export import ExportFormat

FAULTS_FOUND = 3

Flag = Annotated[bool, Parameter(negative=())]
Report = Annotated[Literal["table", "json"], Parameter(help="How to print the outcome.")]


def _print(outcome: dict[str, Any], format: str) -> None:
    if format == "json":
        output.write(output.to_json(outcome))
        return
    row = {name: value for name, value in outcome.items() if name != "notes"}
    output.print_row(row, "table", {})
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
        for issue in outcome["findings"]:
            severity = "Fault" if issue["isFault"] else "Note"
            output.write(f"{severity} in {issue['place']}: {issue['problem']}")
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
    db: Db,
    target: Db,
    /,
    *,
    replace: Flag = False,
    append: Flag = False,
    format: Report = "table",
    location: Location = DEFAULT_LOCATION,
) -> None:
    """Load the whole network into another database.

    A second Neo4j takes NEO4J_TARGET_USERNAME, NEO4J_TARGET_PASSWORD and NEO4J_TARGET_DATABASE.

    Parameters
    ----------
    replace
        Delete the target's relationships that the source lacks, for each of its types.
    append
        Add the relationships to the target's, even between the same ends.
    """
    with location.connect(db) as source, _connect_target(db, target, location) as other:
        report = source.copy_to(other, replace=replace, append=append)
    output.print_report(report, format)


def _connect_target(source: str, target: str, location: Location) -> Database:
    """Open the target of a copy. One server's password is never sent to another."""
    if "://" not in target:
        return connect(target, cache_mb=location.cache_mb)
    from neo4j import Auth  # The driver is slow to import.

    user = os.environ.get("NEO4J_TARGET_USERNAME")
    password = os.environ.get("NEO4J_TARGET_PASSWORD")
    name = os.environ.get("NEO4J_TARGET_DATABASE")
    auth: Any = None
    if password:
        auth = user or "neo4j", password
    elif password == "":
        auth = Auth("none", None, None)
    elif "://" in source and source != target and os.environ.get("NEO4J_PASSWORD"):
        raise CliquescopeError(
            "NEO4J_PASSWORD is the source's password, so it is not sent to the target",
            "set NEO4J_TARGET_PASSWORD, or set it to nothing if the target needs none.",
        )
    return connect(target, auth=auth, database=name, cache_mb=location.cache_mb)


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
    dry_run: Flag = False,
    yes: Flag = False,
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
        Remove the values that procedures wrote to this property.
    dry_run
        Only count what would go.
    yes
        Do not ask first, even on a terminal.
    """
    given: dict[Any, str | None] = {
        Database.drop_label: label,
        Database.drop_type: type,
        Database.drop_property: property,
    }
    chosen = [(method, name) for method, name in given.items() if name is not None]
    if len(chosen) != 1:
        raise CliquescopeError("Give one of --label, --type and --property")
    ((method, name),) = chosen
    with location.connect(db) as database:
        if not (dry_run or yes) and sys.stdin.isatty():
            _confirm(name, method(database, name, dry_run=True))
        _print(method(database, name, dry_run=dry_run), format)


def _confirm(name: str, counts: dict[str, int]) -> None:
    listed = ", ".join(f"{what}: {count:,}" for what, count in counts.items())
    question = f"Dropping `{name}` cannot be undone ({listed}). Go on? [y/N] "
    print(output.printable(question), end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise CliquescopeError("Nothing was dropped")


def sources(
    db: Db,
    /,
    *,
    label: str | None = None,
    type: str | None = None,
    format: output.Format = "table",
    location: Location = DEFAULT_LOCATION,
) -> None:
    """List the file, line and load that each node or relationship came from.

    Parameters
    ----------
    label
        List these nodes.
    type
        List these relationships.
    """
    with location.connect(db) as database:
        output.print_result(database.sources(label=label, type=type), format)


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
        outcome = database.delete_derived() if action == "delete" else database.rebuild_derived()
        _print(outcome, format)


COMMANDS: list[Callable[..., None]] = [info, check, export, copy, backup, drop, sources, derived]
