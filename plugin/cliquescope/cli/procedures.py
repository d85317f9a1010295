"""A command for each procedure, made from its declaration."""

import inspect
from collections.abc import Callable, Sequence
from typing import Annotated, Any, get_origin

import polars as pl
from cyclopts import App, Parameter

from cliquescope.cli import output
from cliquescope.cli.location import DEFAULT_LOCATION, Db, Location
from cliquescope.cli.output import Format
from cliquescope.procedures.registry import PROCEDURES, Procedure
from cliquescope.results.result import Result


def _flag(name: str, annotation: Any, default: Any, help: str) -> inspect.Parameter:
    settings = Parameter(help=help, negative=(), consume_multiple=False)
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=default,
        annotation=Annotated[annotation, settings],
    )


def _command(declared: Procedure) -> Callable[..., None]:
    def command(
        db: str,
        /,
        *,
        location: Location = DEFAULT_LOCATION,
        stats: bool = False,
        format: Format = "table",
        write: str | None = None,
        overwrite: bool = False,
        **options: Any,
    ) -> None:
        with location.connect(db) as database:
            result = declared.method(database, **options)
            if write is None and not stats:
                output.print_result(result.flat(), format)
                return
            row = result.stats if write is None else result.write(write, overwrite=overwrite)
        output.print_result(
            Result({name: pl.Series([value]) for name, value in row.items()}, result.summary),
            format,
        )

    flags = [
        _flag(each.name, list[str] | None, None, f"{each.about.help} May be repeated.")
        if get_origin(each.type) is Sequence
        else _flag(each.name, each.annotation, each.default, each.about.help)
        for each in declared.options()
    ]
    flags.append(_flag("stats", bool, False, "Print one row of statistics instead of every row."))
    if declared.writes:
        flags.append(_flag("write", str | None, None, "Store the result as this node property."))
        flags.append(
            _flag("overwrite", bool, False, "Replace a property that cliquescope did not write.")
        )
    flags.append(_flag("format", Format, "table", "How to print the rows."))
    flags.append(
        inspect.Parameter(
            "location",
            inspect.Parameter.KEYWORD_ONLY,
            default=DEFAULT_LOCATION,
            annotation=Location,
        )
    )
    db = inspect.Parameter("db", inspect.Parameter.POSITIONAL_ONLY, annotation=Db)
    command.__signature__ = inspect.Signature([db, *flags])  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in [db, *flags]}
    command.__doc__ = declared.description
    return command


def add_procedures(app: App) -> None:
    for declared in PROCEDURES.values():
        app.command(_command(declared), name=declared.method.__name__.replace("_", "-"))
