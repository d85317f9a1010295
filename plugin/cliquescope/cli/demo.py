"""The demo: the oddest airline, plane and airport cliques among New York's flights of 2013."""

import shutil
import sys
import textwrap
from importlib import resources
from pathlib import Path

from platformdirs import user_cache_path

from cliquescope.cli import output
from cliquescope.cli.flights import flights_folder
from cliquescope.core.paths import drafting, new_path
from cliquescope.database import connect

QUERY = """\
MATCH CLIQUE c = (airline:Airline), (plane:Plane), (airport:Airport)
RETURN airline.name, plane.tailnum, plane.manufacturer, plane.model, airport.name,
       outlierness(c) AS score, suspect(c).text AS suspect, reasons(c, 3) AS why
ORDER BY score DESC LIMIT 10 DIVERSITY 0.5"""


def _indented(text: str, prefix: str) -> str:
    """Wrap text after a prefix, with its later lines aligned under the first."""
    return textwrap.fill(text, 100, initial_indent=prefix, subsequent_indent=" " * len(prefix))


def demo(db: str | None = None, /, *, files: Path | None = None) -> None:
    """Load the 2013 New York flights, and show their oddest airline, plane and airport cliques.

    Parameters
    ----------
    db
        The database to load them into. By default, a file in your cache folder.
    files
        Only copy the raw files into this new folder.
    """
    if files is not None:
        with drafting(new_path(files)) as draft:
            shutil.copytree(flights_folder(), draft)
        return
    location = db or str(user_cache_path("cliquescope", ensure_exists=True) / "flights.db")
    with connect(location) as database:
        print(f"Loading the flights into {location}", file=sys.stderr)
        with resources.as_file(resources.files(__package__) / "nycflights13.toml") as manifest:
            print(database.load(manifest, data=flights_folder()), file=sys.stderr)
        print(f"\n{QUERY}\n", flush=True)
        for rank, row in enumerate(database.query(QUERY), 1):
            airline, tail, maker, model, airport, score, suspect, reasons = row.values()
            output.write(
                f"{rank:2}. {airline} flew {tail} ({maker} {model}) to {airport}: score {score:.1f}"
            )
            output.write(_indented(suspect, "    "))
            for reason in reasons:
                output.write(_indented(reason["text"], "    - "))
    print(f'\nAsk more with: cliquescope query {location} "MATCH CLIQUE ..."', file=sys.stderr)
    print(f"List all that is probably wrong, by cause: cliquescope audit {location}", flush=True)
