"""A source as named columns, before they are given roles: the same for files and frames."""

import io
import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from cliquescope.graph.errors import LoadError, suggest
from cliquescope.graph.paths import expanded
from cliquescope.graph.tables import Origin
from cliquescope.ingest.files import File, read_file
from cliquescope.ingest.header import edge_list_has_header, find_start
from cliquescope.ingest.options import ReadOptions
from cliquescope.ingest.records import BLANKS, decode, find_separator, split_records

Source = Any
"""A path, or a pandas or polars frame."""

MAX_COLUMNS = 1900
PARQUET = (".parquet", ".pq")
_OTHER_FORMATS = {".mtx", ".gml", ".graphml", ".gexf", ".json", ".jsonl", ".xls", ".xlsx", ".ods"}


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


def read_sheet(source: Source, options: ReadOptions, wanted: Sequence[str] = ()) -> Sheet:
    """Read a source that has the `wanted` columns, or a plain edge list if none are named."""
    if not isinstance(source, str | os.PathLike):
        return _typed_sheet(_frame_columns(source), "the frame", options)
    file = read_file(expanded(source))
    if file.suffix not in PARQUET:
        return text_sheet(file, options, wanted)
    try:
        frame = pl.read_parquet(io.BytesIO(file.data))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise LoadError(f"Cannot read {file.name} as Parquet: {error}") from None
    columns = [each for each in frame if not each.name.startswith("__index_level_")]  # From pandas.
    return _typed_sheet(columns, file.name, options)


def _frame_columns(frame: Source) -> list[pl.Series]:
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame.lazy().collect().get_columns()
    if not type(frame).__module__.startswith("pandas") or not hasattr(frame, "columns"):
        raise LoadError(f"Cannot load a {type(frame).__name__}", "pass a path or a data frame.")
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return [
        _from_pandas(each).alias(str(name))
        for name, each in (frame.reset_index(named) if named else frame).items()
    ]


def _from_pandas(column: Source) -> pl.Series:
    """A column that polars cannot take is refused only if it is to be loaded."""
    try:
        zoned = getattr(column.dtype, "tz", None)
        return pl.Series(pl.from_pandas(column.dt.tz_convert("UTC") if zoned else column))
    except ImportError:
        raise LoadError("Loading a pandas frame needs pyarrow", "install it.") from None
    except (TypeError, ValueError, OverflowError, NotImplementedError):
        return pl.Series(column.tolist(), dtype=pl.Object)


def _typed_sheet(columns: list[pl.Series], name: str, options: ReadOptions) -> Sheet:
    names = _checked_names([column.name for column in columns], name)
    numbers = pl.int_range(1, len(columns[0]) + 1 if columns else 1, eager=True)
    # Polars reads some names, such as `*`, as patterns, so no series carries a user's name.
    cleaned = [_blank(column.alias(""), options.get("null", [])) for column in columns]
    return Sheet(dict(zip(names, cleaned, strict=True)), Origin(name, numbers, "row"), options)


def _blank(column: pl.Series, spellings: list[str]) -> pl.Series:
    if not spellings or column.dtype.is_nested() or column.dtype in (pl.Object, pl.Duration):
        return column
    spelt = column.cast(pl.String)
    spelt = spelt.str.strip_suffix(".0") if column.dtype.is_float() else spelt
    return pl.select(pl.when(~spelt.is_in(spellings)).then(column)).to_series().alias("")


def _checked_names(names: list[str], place: str) -> list[str]:
    if len(names) > MAX_COLUMNS:
        raise LoadError(f"{place} has {len(names):,} columns; the limit is {MAX_COLUMNS:,}")
    names = [name or f"column{number}" for number, name in enumerate(names, 1)]
    for name in names:
        if names.count(name) > 1:
            raise LoadError(
                f"{place}: two columns are named `{name}`",
                "rename one, or give a text file's names as `columns`, with header=True.",
            )
    return names


def text_sheet(file: File, options: ReadOptions, wanted: Sequence[str]) -> Sheet:
    if file.suffix in _OTHER_FORMATS:
        raise LoadError(f"Cannot read {file.suffix} files", "save it as CSV or Parquet.")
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
    del text
    if records.is_empty():
        raise LoadError(f"{file.name} holds only separators")
    header = options.get("header", False if "columns" in options else None)
    if start := find_start(records, wanted, headerless=header is False):
        notes.append(f"{file.name}: the table starts at line {records['line'][start]}.")
    records = without_comments(records.slice(start), file, notes, bool(wanted))
    place = f"{file.name}, line {records['line'][0]}"
    if header is None:
        header = bool(wanted) or edge_list_has_header(records, place)
    first = [cell.strip(BLANKS) for cell in records["cells"][0]]
    names = options.get("columns") or (first if header else [""] * len(first))
    if (bare := names[0].lstrip("#% ")).casefold() in map(str.casefold, wanted):
        names = [bare, *names[1:]]
    checked = _checked_names(names, place)
    records = records.slice(int(header))
    origin = Origin(file.name, records["line"])
    cells = cell_columns(records["cells"], len(names), origin, ["", *options.get("null", [])])
    columns = {
        name: column
        for name, given, column in zip(checked, names, cells, strict=True)
        if given or not header or name in wanted or not _says_nothing(column)
    }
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
            pl.when(~each.is_in(null)).then(each).alias(str(at)) for at, each in enumerate(column)
        )
        .get_columns()
    )
