"""The commands that list findings."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from cliquescope.cli import output
from cliquescope.cli.location import DEFAULT_LOCATION, Db, Location
from cliquescope.cli.output import Format
from cliquescope.features.findings import Of

SCORE_ABOVE = 4

Labels = Annotated[
    str, Parameter(help="A label per member. By default, those with most triangles.")
]
Limit = Annotated[int, Parameter(help="How many to list.")]
Reviewed = Annotated[
    Path | None, Parameter(help="An earlier list, with `yes` under `dismissed` for those to hide.")
]
FailAbove = Annotated[
    float | None,
    Parameter(help="Exit with code 4 if an open finding scores more. A report judges cliques."),
]


def _judge(highest: float, bar: float | None) -> None:
    """Exit with `SCORE_ABOVE` if the highest score is above the bar."""
    if bar is not None and not highest <= bar:
        sys.stdout.flush()
        print(f"A finding scores {highest:.4g}, which is above {bar:g}.", file=sys.stderr)
        sys.exit(SCORE_ABOVE)


def findings(
    db: Db,
    /,
    *labels: Labels,
    of: Annotated[
        Of, Parameter(help="What to rank. For nodes and links, labels narrow the list.")
    ] = "cliques",
    relationship_types: Annotated[
        list[str] | None, Parameter(help="Only relationships of these types. May be repeated.")
    ] = None,
    ignore: Annotated[
        list[str] | None, Parameter(help="Properties or keys to leave out. May be repeated.")
    ] = None,
    limit: Limit = 20,
    reviewed: Reviewed = None,
    fail_above: FailAbove = None,
    format: Format = "table",
    location: Location = DEFAULT_LOCATION,
) -> None:
    """List the oddest cliques, nodes or links, each with a stable id and its likely cause."""
    with location.connect(db) as database:
        found = database.findings(
            labels,
            of=of,
            relationship_types=relationship_types,
            ignore=ignore,
            limit=limit,
            reviewed=reviewed,
        )
    if format == "table":
        names = ["finding", "score", "members", "reason"]
        if of == "links":
            names = ["finding", "score", "probability", "type", "members", "reason"]
        output.print_table(names, ([row[name] for name in names] for row in found))
        output.warn(found.remarks())
    else:
        output.print_result(found, format)
    _judge(max((row["score"] for row in found), default=0), fail_above)


def report(
    db: Db,
    /,
    *labels: Labels,
    output_file: Annotated[
        Path, Parameter(name=["--output", "-o"], help="The file to write.")
    ] = Path("report.html"),
    limit: Limit = 20,
    reviewed: Reviewed = None,
    fail_above: FailAbove = None,
    location: Location = DEFAULT_LOCATION,
) -> None:
    """Write the findings and the network's structure as one HTML file that needs no network."""
    with location.connect(db) as database:
        written = database.report(output_file, labels, limit=limit, reviewed=reviewed)
    output.write(written["path"])
    _judge(written["maxScore"], fail_above)


COMMANDS: list[Callable[..., None]] = [findings, report]
