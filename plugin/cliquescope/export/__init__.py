"""Writes a network's tables as files that other tools read.

    export(load, Path("movies"), "csv", print)

For people who acted in movies, that makes a folder which can be loaded again:

    movies/Person.csv
    movies/Movie.csv
    movies/Person_ACTED_IN_Movie.csv
    movies/manifest.toml

`WRITERS` has the function that writes each format.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

from cliquescope.core.loads.tables import Load
from cliquescope.core.paths import drafting
from cliquescope.export import folders, graphml, neo4j_admin

ExportFormat = Literal["csv", "parquet", "graphml", "neo4j-admin"]

WRITERS = {
    "csv": folders.write_csv,
    "parquet": folders.write_parquet,
    "graphml": graphml.write_graphml,
    "neo4j-admin": neo4j_admin.write_for_neo4j_admin,
}


def export(load: Load, target: Path, format: ExportFormat, finish: Callable[[Path], None]) -> None:
    """Write the tables to `target`, which appears complete or not at all.

    `finish` is given the draft first, to add to it.
    """
    with drafting(target) as draft:
        WRITERS[format](load, draft)
        finish(draft)
