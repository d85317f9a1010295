"""The exports that are a folder, with a file per table and a manifest that loads them again."""

import io
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import tomlkit

from cliquescope.core.loads.tables import MANIFEST, EdgeTable, Load, NodeTable
from cliquescope.core.values.columns import Kind, split_by_kind, take_or_null
from cliquescope.export.cells import spelt, unused, write_table

Columns = dict[str, pl.Series]

_RESERVED_ON_WINDOWS = r"(?i)con|prn|aux|nul|(com|lpt)[\d¹²³]"


def file_names(load: Load, suffix: str) -> list[str]:
    """Name a file for each table, with those of nodes first.

    The names are safe on any file system, also one that folds case or reserves names.
    """
    stems: list[str] = []
    names = [nodes.label for nodes in load.nodes]
    names += [f"{edges.source.label}_{edges.type}_{edges.target.label}" for edges in load.edges]
    for name in names:
        stem = re.sub(r"\W", "_", name)[:60]
        if re.fullmatch(_RESERVED_ON_WINDOWS, stem):
            stem += "_"
        stems.append(unused(stem, stems))
    return [stem + suffix for stem in stems]


def _described(table: NodeTable | EdgeTable) -> tuple[Columns, dict[str, Any]]:
    """A table's columns, and its entry in the manifest."""
    if isinstance(table, EdgeTable):
        source, target = unused("source", table.properties), unused("target", table.properties)
        ends = {"source": [table.source.label, source], "target": [table.target.label, target]}
        columns = {source: table.source.keys, target: table.target.keys, **table.properties}
        return columns, {"type": table.type, **ends}
    columns = {table.key: table.keys, **table.attributes}
    entry: dict[str, Any] = {"label": table.label, "key": table.key}
    if table.labels is not None:
        entry["labels"] = unused("labels", columns)
        columns[entry["labels"]] = table.labels
    if unscored := [name for name, role in table.roles.items() if role == "unscored"]:
        entry["unscored"] = unscored
    for name, marks in table.written.items():
        if marks.sum() == table.attributes[name].count():
            entry.setdefault("written", []).append(name)
        else:
            marker = unused(f"{name} written", columns)
            entry.setdefault("partly_written", {})[name] = marker
            columns[marker] = marks
    return columns, entry


def _write_folder(
    load: Load,
    folder: Path,
    suffix: str,
    write: Callable[[Path, Columns, list[str]], dict[str, Any]],
) -> None:
    """Write each table with `write`, which returns the settings that read its file again."""
    folder.mkdir()
    manifest: dict[str, list[dict[str, Any]]] = {}
    tables: list[NodeTable | EdgeTable] = [*load.nodes, *load.edges]
    for name, table in zip(file_names(load, suffix), tables, strict=True):
        columns, entry = _described(table)
        is_node = isinstance(table, NodeTable)
        # The manifest declares no kinds for a relationship's ends, its first two columns.
        declared = list(columns) if is_node else list(columns)[2:]
        read_settings = write(folder / name, columns, declared)
        entry = {"file": name, **entry, **read_settings}
        manifest.setdefault("nodes" if is_node else "edges", []).append(entry)
    (folder / MANIFEST).write_text(tomlkit.dumps(manifest), "utf-8")


def write_csv(load: Load, folder: Path) -> None:
    def write(path: Path, columns: Columns, declared: list[str]) -> dict[str, Any]:
        write_table(path, columns)
        kinds = {name: Kind.of(columns[name]).value.replace("other", "text") for name in declared}
        return {
            "separator": ",",
            "decimal": ".",
            "header": True,
            "verbatim": True,
            "columns": list(columns),
            "kinds": kinds,
        }

    _write_folder(load, folder, ".csv", write)


def write_parquet(load: Load, folder: Path) -> None:
    def write(path: Path, columns: Columns, _: list[str]) -> dict[str, Any]:
        frame = pl.DataFrame([_storable(column).alias(name) for name, column in columns.items()])
        # Polars would report a full disk as an error of its own.
        frame.write_parquet(content := io.BytesIO())
        path.write_bytes(content.getbuffer())
        return {}

    _write_folder(load, folder, ".parquet", write)


def _storable(column: pl.Series) -> pl.Series:
    """Convert a column to a type that Parquet has.

    What it has no type for becomes a struct with a field per kind. Each row sets one.
    """
    if column.dtype != pl.Object:
        return column
    if Kind.of(column) is Kind.NUMBERS:
        types = {type(number) for numbers in column for number in numbers or ()}
        if len(types) == 1:
            member_type = pl.Int64 if int in types else pl.Float64
            return pl.Series(column.to_list(), dtype=pl.List(member_type))
    fields = {}
    for kind, rows, values in split_by_kind(column):
        places = np.full(len(column), -1)
        places[rows] = np.arange(len(rows))
        fields[kind.value] = take_or_null(
            spelt(values) if values.dtype == pl.Object else values, places
        )
    return pl.DataFrame(fields).to_struct()
