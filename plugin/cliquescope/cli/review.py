"""The `review` command."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from cliquescope.cli.administration import Flag
from cliquescope.cli.deciding import By
from cliquescope.cli.location import DEFAULT_LOCATION, Db, Location


def review(
    db: Db,
    /,
    *,
    read_only: Flag = False,
    port: Annotated[int, Parameter(validator=validators.Number(gte=0, lte=65535))] = 0,
    browser: bool = True,
    rules: Path | None = None,
    by: By = None,
    location: Location = DEFAULT_LOCATION,
) -> None:
    """Open a local page on which to look at the audit's findings, decide and fix them.

    Parameters
    ----------
    read_only
        Allow no decision, fix or stored audit.
    port
        The port on 127.0.0.1. With 0, any free one.
    browser
        Whether to open the page in your browser. Its address is printed either way.
    rules
        A folder of your own queries, for the audits that the page runs.
    """
    with location.connect(db) as database:
        database.review(port=port, read_only=read_only, rules=rules, by=by, browser=browser)


COMMANDS: list[Callable[..., None]] = [review]
