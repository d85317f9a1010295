"""A command for each procedure, made from its declaration."""

import inspect
import sys
from collections.abc import Callable, Sequence
from typing import Annotated, Any, get_origin

from cyclopts import Parameter

from cliquescope.cli import output
from cliquescope.cli.location import DEFAULT_LOCATION, Db, Location
from cliquescope.cli.output import Format
from cliquescope.cli.reading import DEFAULT_READING, ReadFlags
from cliquescope.core.errors import CliquescopeError
from cliquescope.core.options import NamesNode, Option
from cliquescope.core.paths import expanded
from cliquescope.features.edge_list_degeneracy import estimate_degeneracy
from cliquescope.procedures.declaration import Procedure
from cliquescope.procedures.registry import PROCEDURES
from cliquescope.stores.sqlite.file import is_sqlite

_DbOrEdges = Annotated[
    str,
    Parameter(help="A database, an edge list, or - for standard input.", allow_leading_hyphen=True),
]


def _flag(name: str, annotation: Any, default: Any, help: str) -> inspect.Parameter:
    settings = Parameter(help=help, negative=(), consume_multiple=False)
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=default,
        annotation=Annotated[annotation, settings],
    )


def _option_flag(option: Option) -> inspect.Parameter:
    annotation, help = option.annotation, option.about.help
    if get_origin(option.type) is Sequence:
        annotation, help = list[str] | None, f"{help} May be repeated."
    elif option.type is NamesNode:
        annotation = str | None
    return _flag(option.name, annotation, option.default, help)


def _is_edge_list(location: str) -> bool:
    return location == "-" or not ("://" in location or is_sqlite(expanded(location)))


def _estimate_from_edge_list(
    sources: list[str], *, node_labels: Any = None, relationship_types: Any = None, **options: Any
) -> dict[str, Any]:
    if node_labels or relationship_types:
        raise CliquescopeError(
            f"{sources[0]} is no database, so it has no labels or types to choose"
        )
    return estimate_degeneracy(
        [sys.stdin.buffer if source == "-" else source for source in sources], **options
    )


def _command(declared: Procedure[...]) -> Callable[..., None]:
    """Make a procedure's command, with the signature from which cyclopts reads its flags."""
    takes_files = declared.takes_edge_lists

    def command(
        db: str,
        /,
        *more: str,
        location: Location = DEFAULT_LOCATION,
        stats: bool = False,
        format: Format = "table",
        reading: ReadFlags = DEFAULT_READING,
        write: str | None = None,
        overwrite: bool = False,
        **options: Any,
    ) -> None:
        if takes_files and (more or _is_edge_list(db)):
            if location.partitions is not None:
                raise CliquescopeError("--partitions does not apply: each file is one share")
            options |= {"cluster": location.cluster, **reading.options}
            output.print_row(_estimate_from_edge_list([db, *more], **options), format, {})
            return
        with location.connect(db) as database:
            result = getattr(database, declared.python_name)(**options)
            if write is None and not stats:
                output.print_result(result, format)
                return
            row = result.stats if write is None else result.write(write, overwrite=overwrite)
        output.print_row(row, format, result.remarks())

    flags = list(map(_option_flag, declared.options()))
    flags.append(_flag("stats", bool, False, "Print one row of statistics instead of every row."))
    if declared.writes:
        flags.append(_flag("write", str | None, None, "Store the result as this node property."))
        flags.append(
            _flag("overwrite", bool, False, "Replace the user's own values on the result's nodes.")
        )
    flags.append(_flag("format", Format, "table", "How to print the rows."))
    groups: dict[str, object] = {"location": DEFAULT_LOCATION}
    if takes_files:
        groups["reading"] = DEFAULT_READING
    for name, default in groups.items():
        flags.append(
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=type(default)
            )
        )
    place: Any = _DbOrEdges if takes_files else Db
    db = inspect.Parameter("db", inspect.Parameter.POSITIONAL_ONLY, annotation=place)
    if takes_files:
        files = Annotated[str, Parameter(help="Further files of the edge list.")]
        flags.insert(
            0, inspect.Parameter("more", inspect.Parameter.VAR_POSITIONAL, annotation=files)
        )
    command.__signature__ = inspect.Signature([db, *flags])  # type: ignore[attr-defined]
    command.__annotations__ = {flag.name: flag.annotation for flag in [db, *flags]}
    command.__doc__ = declared.description
    return command


def __getattr__(name: str) -> Callable[..., None]:
    """Make a procedure's command when it is asked for, as in `command_coreness`."""
    procedure_name = name.removeprefix("command_")
    if procedure_name not in PROCEDURES:
        raise AttributeError(name)
    return _command(PROCEDURES[procedure_name])
