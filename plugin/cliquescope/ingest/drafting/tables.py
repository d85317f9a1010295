"""Reads the files to draft a manifest for, as tables. Files that are parts of one are joined."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from cliquescope.core.errors import LoadError
from cliquescope.core.runtime import tasks
from cliquescope.ingest.drafting import names
from cliquescope.ingest.drafting.columns import Column
from cliquescope.ingest.drafting.headers import read_with_header
from cliquescope.ingest.files import File, read_file
from cliquescope.ingest.formats import json_files
from cliquescope.ingest.formats.graph_csv import find_header
from cliquescope.ingest.formats.workbooks import sheet_names
from cliquescope.ingest.kinds import key_column
from cliquescope.ingest.options import ReadOptions
from cliquescope.ingest.raw_table import RawTable
from cliquescope.ingest.sources import GRAPHS, JSON, NOT_DELIMITED, WORKBOOKS


class Reference(NamedTuple):
    """A foreign key: some columns whose values identify rows of a table."""

    columns: tuple[str, ...]
    target: Table
    key: tuple[str, ...]
    """The target's columns that hold the same values."""
    coverage: float
    """The share of the filled rows whose values the target has."""


@dataclass(eq=False)
class Table:
    """A table in one or more files, and what has been found out about it."""

    name: str
    files: list[str]
    options: dict[str, Any]
    """How to read the files."""
    parts: list[RawTable]
    label: str = ""
    key: tuple[str, ...] = ()
    references: list[Reference] = field(default_factory=list)
    is_referred_to: bool = False
    doubts: list[str] = field(default_factory=list)

    @cached_property
    def size(self) -> int:
        return sum(len(part.origin.numbers) for part in self.parts)

    @property
    def names(self) -> list[str]:
        return list(self.parts[0].columns)

    @property
    def has_header(self) -> bool:
        return self.options.get("header") is not False or self.options["columns"][0] != "column1"

    @cached_property
    def columns(self) -> dict[str, Column]:
        """The columns that can be read as text."""
        found = {}
        for name in self.names:
            try:
                texts = [key_column(part, name).cast(pl.String) for part in self.parts]
            except LoadError:
                continue
            found[name] = Column(name, pl.concat(texts))
        return found

    @property
    def referring(self) -> set[str]:
        """The columns of its foreign keys."""
        return {name for reference in self.references for name in reference.columns}

    def cells(self, key: Sequence[str]) -> pl.Series:
        """Join each row's cells in some columns. It is null if any of them is."""
        cells = [self.columns[name].texts for name in key]
        return pl.select(pl.concat_str(cells, separator="\0")).to_series()


def read_files(
    paths: Sequence[Path], folder: Path, options: ReadOptions
) -> tuple[list[Table], list[str]]:
    """Read the tables among some files, and list the files that hold whole graphs."""
    plain: list[tuple[File, str]] = []
    graphs: list[str] = []
    has_parts = False
    for path in dict.fromkeys(paths):
        file, name = read_file(path), Path(os.path.relpath(path, folder)).as_posix()
        header = None if file.suffix in NOT_DELIMITED else find_header(file, options)
        has_parts = header.is_alone if header else has_parts and file.suffix not in NOT_DELIMITED
        if header or has_parts or _is_graph(file, options):
            graphs.append(name)
        else:
            plain.append((file, name))
    tables: list[Table] = []
    for of_file in tasks.run(partial(_tables_in, options), plain):
        for table in of_file:
            _add(tables, table)
    return tables, graphs


def _add(tables: list[Table], table: Table) -> None:
    """Add a table under a label of its own, or as a further part of one with its name."""
    label = names.label_of(table.name)
    for other in tables:
        is_alike = (other.names, other.options) == (table.names, table.options)
        if is_alike and names.label_of(other.name) == label:
            other.files += table.files
            other.parts += table.parts
            return
    table.label = label
    while any(other.label == table.label for other in tables):
        table.label += "2"
    tables.append(table)


def _is_graph(file: File, options: ReadOptions) -> bool:
    if file.suffix in JSON:
        return json_files.graph(*json_files.read_values(file, options), options) is not None
    return file.suffix in GRAPHS


def _tables_in(options: ReadOptions, named: tuple[File, str]) -> list[Table]:
    """Read a file's table, or one for each sheet of a workbook."""
    file, name = named
    sheets = sheet_names(file) if file.suffix in WORKBOOKS and "sheet" not in options else []
    if len(sheets) > 1:
        return [_table(file, name, sheet, {**options, "sheet": sheet}) for sheet in sheets]
    return [_table(file, name, Path(name).name.split(".")[0], {**options})]


def _table(file: File, path: str, name: str, options: Any) -> Table:
    raw, options = read_with_header(file, options)
    return Table(name, [path], options, [raw])
