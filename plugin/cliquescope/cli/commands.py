"""The commands, each a thin call of the Python client."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, cast

from cyclopts import Parameter

from cliquescope.cli import output
from cliquescope.cli.administration import Flag, Report
from cliquescope.cli.location import DEFAULT_LOCATION, Db, Location
from cliquescope.cli.output import Format
from cliquescope.cli.reading import DEFAULT_READING, ReadFlags
from cliquescope.core.errors import CliquescopeError
from cliquescope.core.loads.tables import OnMissing
from cliquescope.core.paths import drafting, new_path
from cliquescope.ingest.options import OnInvalid


def load(
    db: Db,
    /,
    *sources: str,
    data: Path | None = None,
    replace: Flag = False,
    append: Flag = False,
    remove_absent: Flag = False,
    link_key: list[str] | None = None,
    label: str | None = None,
    type: str | None = None,
    on_missing: OnMissing | None = None,
    on_invalid: OnInvalid | None = None,
    rejects: Path | None = None,
    format: Report = "table",
    reading: ReadFlags = DEFAULT_READING,
    location: Location = DEFAULT_LOCATION,
) -> None:
    """Load a manifest, an export, graphs or edge lists. The first load creates the database.

    Parameters
    ----------
    sources
        One manifest or folder, or any number of graph files and edge lists.
    data
        The folder with the manifest's files. By default, the manifest's own.
    replace
        The relationships are a whole new version: delete the stored ones that they lack.
    append
        The relationships add to the stored ones, even between the same ends.
    remove_absent
        Like --replace, and also delete the stored nodes that the sources of their label lack.
    link_key
        Update relationships that have the same ends and this column. May be repeated. Give ''
        for the ends alone.
    label
        A label for the nodes.
    type
        A type for the relationships that have none.
    on_missing
        What to do with a link to a node that a graph file lacks. By default it is an error.
    on_invalid
        What to do with an edge list's row whose value is not of the stored kind.
    rejects
        The CSV file that lists skipped rows. By default, beside the database.
    """
    if not sources:
        raise CliquescopeError("Name something to load")
    given = {"label": label, "type": type, "on_missing": on_missing, "on_invalid": on_invalid}
    options: Any = {**reading.options, **{name: value for name, value in given.items() if value}}
    if link_key is not None:
        options["key"] = [column for column in link_key if column]
    with location.connect(db) as database:
        source = list(sources) if len(sources) > 1 else sources[0]
        report = database.load(
            source,
            data=data,
            replace=replace,
            append=append,
            remove_absent=remove_absent,
            rejects=rejects,
            **options,
        )
    output.print_report(report, format)


def init(
    *files: Path,
    output_file: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    reading: ReadFlags = DEFAULT_READING,
) -> None:
    """Draft a manifest for some files, with proposals for their keys and links.

    Parameters
    ----------
    output_file
        A new file for it. By default it is printed, for saving in the current folder.
    """
    from cliquescope.ingest.drafting import draft_manifest  # Other commands start faster without.

    if not files:
        raise CliquescopeError("Name the files to draft a manifest for")
    if output_file is None:
        sys.stdout.buffer.write(draft_manifest(files, Path.cwd(), reading.options).encode())
        return
    target = new_path(output_file)
    manifest = draft_manifest(files, target.parent, reading.options)
    with drafting(target) as draft:
        draft.write_text(manifest, "utf-8")


def generate(
    db: Db,
    /,
    *,
    nodes: int = 10_000,
    labels: int = 5,
    attribute_count: int = 6,
    outliers: float = 0.05,
    seed: int = 0,
    format: Format = "csv",
    location: Location = DEFAULT_LOCATION,
) -> None:
    """Fill a new database with a synthetic network, and print its planted outlier triangles.

    Parameters
    ----------
    labels
        How many there are. They are named A, B, C and so on, and the first three hold triangles.
    attribute_count
        Attributes per node.
    outliers
        The share of planted triangles in which one member does not belong.
    """
    with location.connect(db) as database:
        planted = database.generate(
            nodes=nodes,
            labels=labels,
            attribute_count=attribute_count,
            outliers=outliers,
            seed=seed,
        )
    output.print_result(planted, format)


def query(
    db: Db,
    text: str | None = None,
    /,
    *,
    file: Path | None = None,
    param: list[str] | None = None,
    format: Format = "table",
    strict: bool = True,
    timeout: float | None = None,
    location: Location = DEFAULT_LOCATION,
) -> None:
    """Run a query, or a script of queries separated by semicolons.

    Parameters
    ----------
    text
        The query.
    file
        A file that holds the query instead.
    param
        A parameter, as name=value. A value that is not JSON is text. May be repeated.
    format
        How to print the rows.
    strict
        Refuse unknown labels and properties, and comparisons of unlike types.
    timeout
        Stop each query after this many seconds.
    """
    if (text is None) == (file is None):
        raise CliquescopeError("Give either a query or --file")
    script = text if text is not None else _read_script(cast(Path, file))
    parameters = dict(map(_parameter, param or ()))
    with location.connect(db) as database:
        for result in database.run_script(script, parameters, strict=strict, timeout=timeout):
            output.print_result(result, format)


def _read_script(path: Path) -> str:
    from cliquescope.ingest.files import read_file
    from cliquescope.ingest.text import decode

    return decode(read_file(path), None)


def _parameter(setting: str) -> tuple[str, Any]:
    name, equals, value = setting.partition("=")
    if not equals:
        raise CliquescopeError(f"--param {setting} has no value", "write --param name=value.")
    try:
        return name, json.loads(value)
    except ValueError, RecursionError:
        return name, value


def shell(db: Db, /, *, strict: bool = True, location: Location = DEFAULT_LOCATION) -> None:
    """Type queries, with history and completion.

    Parameters
    ----------
    strict
        Refuse unknown labels and properties, and comparisons of unlike types.
    """
    from cliquescope.cli.shell import run_shell  # The other commands start faster without.

    with location.connect(db) as database:
        run_shell(database, strict)


COMMANDS: list[Callable[..., None]] = [load, init, generate, query, shell]
