"""The commands that decide and fix findings, and list what was done."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from cliquescope.cli import output
from cliquescope.cli.administration import Flag
from cliquescope.cli.location import DEFAULT_LOCATION, Db, Location
from cliquescope.cli.output import Format
from cliquescope.core.decisions import Verdict
from cliquescope.core.errors import CliquescopeError
from cliquescope.outliers.wording import plural

Id = Annotated[str, Parameter(help="The id of a finding or of a cause.")]
Note = Annotated[str | None, Parameter(help="Why, for those who read the decisions later.")]
By = Annotated[str | None, Parameter(help="Who decides. By default, your user name.")]
Rows = Annotated[Format, Parameter(help="How to print the rows.")]


def decide(
    db: Db,
    finding: Id,
    decision: Annotated[Verdict, Parameter(help="`open` takes an earlier decision back.")],
    /,
    *,
    note: Note = None,
    by: By = None,
    location: Location = DEFAULT_LOCATION,
) -> None:
    """Confirm or dismiss a finding of an audit, or all those of a cause."""
    with location.connect(db) as database:
        count = database.decide(finding, decision, note=note, by=by)["findings"]
    output.write(f"{plural(count, 'finding')} {decision}")


def fix(
    db: Db,
    finding: Id,
    /,
    *,
    value: Annotated[
        str | None,
        Parameter(help="The right value. By default, the suggestion.", allow_leading_hyphen=True),
    ] = None,
    clear: Annotated[Flag, Parameter(help="Remove the value instead.")] = False,
    note: Note = None,
    by: By = None,
    location: Location = DEFAULT_LOCATION,
) -> None:
    """Put right the value or the link of a finding, or those of a cause. Later loads keep that."""
    if clear and value is not None:
        raise CliquescopeError("Give either --value or --clear")
    given: dict[str, Any] = {"value": value} if clear or value is not None else {}
    with location.connect(db) as database:
        count = database.fix(finding, **given, note=note, by=by)["findings"]
    output.write(f"{plural(count, 'finding')} fixed")


def undo_fix(
    db: Db,
    finding: Id,
    /,
    *,
    note: Note = None,
    by: By = None,
    location: Location = DEFAULT_LOCATION,
) -> None:
    """Put back what the fix of a finding changed, or those of a cause."""
    with location.connect(db) as database:
        count = database.undo_fix(finding, note=note, by=by)["findings"]
    output.write(f"{plural(count, 'finding')} open again")


def fixes(db: Db, /, *, format: Rows = "table", location: Location = DEFAULT_LOCATION) -> None:
    """List the fixes that the source files still need, each with its file, line and column."""
    with location.connect(db) as database:
        output.print_result(database.fixes(), format)


def decisions(db: Db, /, *, format: Rows = "table", location: Location = DEFAULT_LOCATION) -> None:
    """List every decision and fix, with who made it, when, and their note."""
    with location.connect(db) as database:
        output.print_result(database.decisions(), format)


def save_rule(
    db: Db,
    rule: Annotated[str, Parameter(help="The id that `rules` gives it, or that of its cause.")],
    folder: Annotated[Path, Parameter(help="The folder for `audit --rules`.")],
    /,
    *,
    location: Location = DEFAULT_LOCATION,
) -> None:
    """Save a learned rule as a query among your own."""
    with location.connect(db) as database:
        output.write(database.save_rule(rule, folder)["path"])


COMMANDS: list[Callable[..., None]] = [decide, fix, undo_fix, fixes, decisions, save_rule]
