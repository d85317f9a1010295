"""Writes a network's tables as files that other tools read."""

import tempfile
from pathlib import Path
from typing import Literal

from cliquescope.export import folders, graphml
from cliquescope.graph.errors import StoreError
from cliquescope.graph.tables import Load

ExportFormat = Literal["csv", "parquet", "graphml", "neo4j-admin"]

WRITERS = {
    "csv": folders.write_csv,
    "parquet": folders.write_parquet,
    "graphml": graphml.write_graphml,
    "neo4j-admin": folders.write_for_neo4j_admin,
}


def export(load: Load, target: Path, format: ExportFormat) -> None:
    """The target appears complete or not at all."""
    try:
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            WRITERS[format](load, draft := Path(scratch) / "draft")
            if target.is_dir():
                target.rmdir()
            draft.rename(target)
    except OSError as error:
        raise StoreError(f"Cannot write {target}: {error.strerror or error}") from None
