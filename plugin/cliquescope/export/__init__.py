"""Writes a network's tables as files that other tools read."""

from pathlib import Path
from typing import Literal

from cliquescope.export import folders, graphml, neo4j_admin
from cliquescope.graph.paths import drafting
from cliquescope.graph.tables import Load

ExportFormat = Literal["csv", "parquet", "graphml", "neo4j-admin"]

WRITERS = {
    "csv": folders.write_csv,
    "parquet": folders.write_parquet,
    "graphml": graphml.write_graphml,
    "neo4j-admin": neo4j_admin.write_for_neo4j_admin,
}


def export(load: Load, target: Path, format: ExportFormat) -> None:
    """The target appears complete or not at all."""
    with drafting(target) as draft:
        WRITERS[format](load, draft)
