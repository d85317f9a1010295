"""Chooses the reader for a source, by its type or its file's name."""

import io
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from cliquescope.core.errors import LoadError
from cliquescope.core.paths import expanded
from cliquescope.ingest.delimited import text_table
from cliquescope.ingest.files import File, read_file
from cliquescope.ingest.formats import frames, json_files
from cliquescope.ingest.formats.gml import read_gml
from cliquescope.ingest.formats.graph_csv import find_header, read_graph_csv
from cliquescope.ingest.formats.graphml import read_graphml
from cliquescope.ingest.formats.matrices import from_matrix, read_matrix_market
from cliquescope.ingest.formats.networkx_graphs import from_networkx
from cliquescope.ingest.formats.sql import sql_table
from cliquescope.ingest.formats.workbooks import read_workbook
from cliquescope.ingest.graph_parts import GraphPart
from cliquescope.ingest.options import ReadOptions
from cliquescope.ingest.raw_table import RawTable

PARQUET = (".parquet", ".pq")
WORKBOOKS = (".xlsx", ".xlsm", ".xls")
JSON = (".json", ".jsonl", ".ndjson", ".cyjs")
GRAPHS = {
    ".graphml": read_graphml,
    ".xml": read_graphml,
    ".gml": read_gml,
    ".mtx": read_matrix_market,
}
UNREAD = (".gexf", ".ods", ".net", ".dot", ".gv", ".sif")
NOT_DELIMITED = (*PARQUET, *WORKBOOKS, *JSON, *GRAPHS, *UNREAD)


def is_url(source: Any) -> bool:
    return isinstance(source, str) and "://" in source


def opened(source: Any) -> Any:
    """Read the file if the source is a path. Any other source stays as it is."""
    if isinstance(source, str | os.PathLike) and not is_url(source):
        return read_file(expanded(source))
    return source


def _located(raw: RawTable, file: File) -> RawTable:
    """Give a raw table its file's whole path, by which a later load knows the file again."""
    within = raw.origin.source.removeprefix(file.name)
    location = os.path.realpath(file.name) + within
    return replace(raw, origin=replace(raw.origin, location=location))


def read_table(source: Any, options: ReadOptions, wanted: Sequence[str] = ()) -> RawTable:
    """Read a table that has the `wanted` columns, or a plain edge list if none are named."""
    if is_url(source):
        return sql_table(source, options)
    if not isinstance(file := opened(source), File):
        return frames.typed_table(frames.frame_columns(file), "the frame", options)
    return _located(_read_file(file, options, wanted), file)


def _read_file(file: File, options: ReadOptions, wanted: Sequence[str]) -> RawTable:
    if file.suffix in GRAPHS:
        raise LoadError(
            f"{file.name} holds a whole graph", "pass it to `load`, or list it under [[graphs]]."
        )
    if file.suffix in UNREAD:
        raise LoadError(f"Cannot read {file.suffix} files", "save it as CSV, xlsx or GraphML.")
    if file.suffix in JSON:
        return json_files.table(*json_files.read_values(file, options), options)
    if file.suffix in WORKBOOKS:
        return read_workbook(file, options, wanted)
    if file.suffix not in PARQUET:
        return text_table(file, options, wanted)
    try:
        frame = pl.read_parquet(io.BytesIO(file.data))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise LoadError(f"Cannot read {file.name} as Parquet: {error}") from None
    # Pandas saves its index under such names.
    columns = [column for column in frame if not column.name.startswith("__index_level_")]
    return frames.typed_table(columns, file.name, options)


def read_graphs(sources: Sequence[Any], options: ReadOptions) -> list[GraphPart | RawTable]:
    """Read the parts of whole graphs, and a raw table for each plain edge list."""
    found: list[GraphPart | RawTable] = []
    header = None
    for source in map(opened, sources):
        first = len(found)
        if hasattr(source, "is_multigraph"):
            found += from_networkx(source, "the graph", options)
        elif hasattr(source, "tocoo"):
            found += from_matrix(source, "the matrix")
        elif not isinstance(source, File) or source.suffix in (*PARQUET, *WORKBOOKS, *UNREAD):
            found.append(read_table(source, options))
        elif source.suffix in GRAPHS:
            found += GRAPHS[source.suffix](source, options)
        elif source.suffix in JSON:
            values = json_files.read_values(source, options)
            found += json_files.graph(*values, options) or [json_files.table(*values, options)]
        elif own := find_header(source, options):
            found += read_graph_csv(source, own, True, options)
            header = own if own.is_alone else None
        elif header:
            found += read_graph_csv(source, header, False, options)
        else:
            found.append(read_table(source, options))
        if isinstance(source, File):
            found[first:] = [
                _located(part, source)
                if isinstance(part, RawTable)
                else part._replace(raw=_located(part.raw, source))
                for part in found[first:]
            ]
    return found
