"""The commands, each a thin call of the Python client."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal, cast

from cyclopts import App, Parameter

from cliquescope.cli import output, plugin
from cliquescope.cli.demo import run_demo
from cliquescope.cli.location import DEFAULT_LOCATION, Db, Location
from cliquescope.cli.output import Format
from cliquescope.cli.procedures import add_procedures
from cliquescope.graph.errors import CliquescopeError
from cliquescope.ingest.options import ReadOptions

app = App(
    name="cliquescope",
    help="Find the linked groups in a typed network that do not belong together, and see why.",
    default_parameter=Parameter(negative_iterable=(), negative_none=()),
)
app.command(run_demo, name="demo")
app.command(plugin.app)
add_procedures(app)

Flag = Annotated[bool, Parameter(negative=())]


@app.command
def load(
    db: Db,
    source: Path,
    /,
    *,
    data: Path | None = None,
    replace: Flag = False,
    header: bool | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    null: list[str] | None = None,
    decimal: Literal[".", ","] | None = None,
    date_format: str | None = None,
    format: Literal["table", "json"] = "table",
    location: Location = DEFAULT_LOCATION,
) -> None:
    """Load a manifest or an edge list. The first load creates the database.

    Parameters
    ----------
    source
        A TOML manifest, or an edge list as text or Parquet.
    data
        The folder with the manifest's files. By default, the manifest's own.
    replace
        Delete the stored relationships of each loaded type between the same labels.
    header
        Whether an edge list starts with column names.
    separator
        The character between an edge list's cells.
    encoding
        An edge list's text encoding.
    null
        A spelling of a missing value. May be repeated.
    decimal
        The decimal mark, where the numbers leave it open.
    date_format
        A strftime pattern, where the dates leave the order of day and month open.
    format
        How to print the report.
    """
    given = {"header": header, "separator": separator, "encoding": encoding, "null": null}
    given |= {"decimal": decimal, "date_format": date_format}
    options = cast(ReadOptions, {name: value for name, value in given.items() if value is not None})
    with location.connect(db) as database:
        report = database.load(source, data=data, replace=replace, **options)
    output.write(output.to_json(report.to_dict()) if format == "json" else str(report))


@app.command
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
    from cliquescope.ingest.records import decode

    return decode(read_file(path), None)[0]


def _parameter(setting: str) -> tuple[str, Any]:
    name, equals, value = setting.partition("=")
    if not equals:
        raise CliquescopeError(f"--param {setting} has no value", "write --param name=value.")
    try:
        return name, json.loads(value)
    except (ValueError, RecursionError):
        return name, value


@app.command
def info(
    db: Db, /, *, format: Literal["table", "json"] = "table", location: Location = DEFAULT_LOCATION
) -> None:
    """Show the labels and relationship types, with their sizes and attributes.

    Parameters
    ----------
    format
        How to print them.
    """
    with location.connect(db) as database:
        described = database.info()
    if format == "json":
        output.write(output.to_json(described))
    else:
        output.print_info(described)


@app.command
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
