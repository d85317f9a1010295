"""A source as named columns, before they are given roles: the same for files and frames."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from cliquescope.graph.errors import LoadError, suggest
from cliquescope.graph.tables import Origin
from cliquescope.ingest.files import File
from cliquescope.ingest.header import edge_list_has_header, find_start
from cliquescope.ingest.loose import require_size
from cliquescope.ingest.options import ReadOptions
from cliquescope.ingest.records import BLANKS, decode, find_separator, split_records


@dataclass(frozen=True)
class Sheet:
    columns: dict[str, pl.Series]
    origin: Origin
    options: ReadOptions
    separator: str | None = None
    """Set for text files, whose columns are all text and whose kinds are yet to be found."""
    notes: list[str] = field(default_factory=list)
    layout: Sequence[str] = ()
    """The name of each cell in a text file's rows, including those of columns that were dropped."""

    is_loose: bool = False
    """Whether the columns hold Python objects, with dates as text."""
    is_bipartite: bool = False
    """KONECT says so in its first line, and then numbers each side from 1."""

    @classmethod
    def loose(
        cls,
        columns: dict[str, pl.Series],
        origin: Origin,
        options: ReadOptions,
        names: Sequence[str] = (),
    ) -> "Sheet":
        blank = pl.Series([None] * len(origin.numbers), dtype=pl.Object)
        return cls(dict.fromkeys(names, blank) | columns, origin, options, is_loose=True)

    def take(self, rows: pl.Series) -> "Sheet":
        columns = {name: each.gather(rows) for name, each in self.columns.items()}
        return replace(self, columns=columns, origin=self.origin.take(rows))

    def filter(self, kept: pl.Series) -> "Sheet":
        return self.take(kept.arg_true())

    def find(self, name: str) -> str:
        """The column that a name means: itself, or the only one that differs just in case."""
        if name in self.columns:
            return name
        alike = [each for each in self.columns if each.casefold() == name.casefold()]
        if len(alike) != 1:
            raise LoadError(
                f"{self.origin.source} has no column `{name}`",
                suggest(name, self.columns, "columns"),
            )
        return alike[0]


def checked_names(names: list[str], place: str) -> list[str]:
    require_size(place, 1, len(names))
    names = [name or f"column{number}" for number, name in enumerate(names, 1)]
    for name in names:
        if names.count(name) > 1:
            raise LoadError(
                f"{place}: two columns are named `{name}`",
                "rename one, or give a text file's names as `columns`, with header=True.",
            )
    return names


def text_sheet(
    file: File, options: ReadOptions, wanted: Sequence[str], is_bare: bool = False
) -> Sheet:
    """A bare file is known to have no title, comments or totals."""
    text, encoding = decode(file, options.get("encoding"))
    if not text.strip():
        raise LoadError(f"{file.name} is empty")
    notes = []
    if not encoding.startswith("utf") and "encoding" not in options:
        notes.append(
            f"{file.name} is not UTF-8 and was read as {encoding}. Set `encoding` if wrong."
        )
    separator = find_separator(text, file.suffix, options)
    records = split_records(text, separator, file.name)
    is_bipartite = bool(re.match(r"%\s*bip\b", text))
    del text
    sheet = records_sheet(file, records, separator, options, wanted, notes, is_bare)
    return replace(sheet, is_bipartite=is_bipartite)


def records_sheet(
    file: File,
    records: pl.DataFrame,
    separator: str,
    options: ReadOptions,
    wanted: Sequence[str],
    notes: list[str],
    is_bare: bool = False,
    unit: str = "line",
) -> Sheet:
    if records.is_empty():
        raise LoadError(f"{file.name} holds no values")
    header = options.get("header", False if "columns" in options else None)
    if not is_bare:
        if start := find_start(records, wanted, headerless=header is False):
            notes.append(f"{file.name}: the table starts at {unit} {records['line'][start]}.")
        records = without_comments(records.slice(start), file, notes, bool(wanted))
    place = f"{file.name}, {unit} {records['line'][0]}"
    if header is None:
        header = bool(wanted) or edge_list_has_header(records, place)
    first = [cell.strip(BLANKS) for cell in records["cells"][0]]
    names = options.get("columns") or (first if header else [""] * len(first))
    if (bare := names[0].lstrip("#% ")).casefold() in map(str.casefold, wanted):
        names = [bare, *names[1:]]
    checked = checked_names(names, place)
    records = records.slice(int(header))
    origin = Origin(file.name, records["line"], unit)
    cells = cell_columns(records["cells"], len(names), origin, ["", *options.get("null", [])])
    columns = {
        name: column
        for name, given, column in zip(checked, names, cells, strict=True)
        if given or not header or name in wanted or not _says_nothing(column)
    }
    if not is_bare:
        _refuse_totals(list(columns.values()), origin)
    return Sheet(columns, origin, options, separator, notes, checked)


def _says_nothing(column: pl.Series) -> bool:
    """Spreadsheets leave empty columns, and pandas writes its row numbers under no name."""
    numbers = pl.int_range(len(column), eager=True).cast(pl.String)
    return column.null_count() == len(column) or column.equals(numbers)


def _refuse_totals(columns: list[pl.Series], origin: Origin) -> None:
    """A spreadsheet's last row may add up the others. A real row named Total adds up nothing."""
    last = [str(column[-1]) for column in columns if len(column) > 2]
    if not any(re.fullmatch(r"(grand )?(totals?|sum):?", cell, re.IGNORECASE) for cell in last):
        return
    for column in columns:
        numbers = column.cast(pl.Float64, strict=False)
        if numbers[-1] and math.isclose(numbers.head(-1).sum(), numbers[-1], rel_tol=1e-4):
            raise LoadError(f"{origin.place(-1)}: this row holds totals, not data", "remove it.")


def without_comments(
    records: pl.DataFrame, file: File, notes: list[str], is_table: bool, width: int | None = None
) -> pl.DataFrame:
    """Drop comment lines. A table's row may start with `#1` or `%5`.

    Without `width`, the first record sets it and is kept.
    """
    first, widths = pl.col("cells").list.first(), pl.col("cells").list.len()
    misfit = (widths != (width or widths.first())) | first.is_in(["#", "%"])
    misfit |= not is_table and file.suffix not in (".csv", ".tsv")
    comment = first.str.head(1).is_in(["#", "%"]) & misfit
    if width is None:
        comment &= pl.int_range(pl.len()) > 0
    if not records.select(
        first.str.starts_with("#").any() | first.str.starts_with("%").any()
    ).item():
        return records
    kept = records.filter(~comment)
    if dropped := len(records) - len(kept):
        notes.append(f"{file.name}: {dropped:,} comment lines were passed over.")
    return kept


def cell_columns(cells: pl.Series, width: int, origin: Origin, null: list[str]) -> list[pl.Series]:
    widths = cells.list.len()
    if (widths != width).any():
        overflow = cells.list.slice(width).list.join("").str.strip_chars(BLANKS)
        ragged = (widths < width) | (overflow != "")
        if ragged.any():
            row = ragged.arg_true()[0]
            raise LoadError(
                f"{origin.place(row)}: the table has {width} columns, "
                f"but this row has {widths[row]}",
                "give every row a cell per column, and quote a cell that holds the separator.",
            )
    column = [pl.col("cells").list.get(index).str.strip_chars(BLANKS) for index in range(width)]
    return (
        cells.to_frame("cells")
        .select(
            pl.when(pl.all_horizontal(each != spelling for spelling in null))
            .then(each)
            .alias(str(at))
            for at, each in enumerate(column)
        )
        .get_columns()
    )
