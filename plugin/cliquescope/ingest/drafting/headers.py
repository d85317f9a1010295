"""Finds the header of a table about whose columns nothing is known yet."""

import io
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import polars as pl

from cliquescope.core.errors import LoadError
from cliquescope.ingest.delimited import open_text
from cliquescope.ingest.drafting import names
from cliquescope.ingest.files import File
from cliquescope.ingest.header import is_number_or_missing
from cliquescope.ingest.raw_table import RawTable
from cliquescope.ingest.records import leading_rows
from cliquescope.ingest.sources import NOT_DELIMITED, WORKBOOKS, read_table
from cliquescope.ingest.text import encoding_of, pieces

_HEADER_WORDS = {"id", "key", "code", "name", "title", "type", "date", "year", "description"}
_ROWS_EXAMINED = 30


def read_with_header(file: File, options: Any) -> tuple[RawTable, dict[str, Any]]:
    """Read a table, and give the options that a load needs to read it in the same way."""
    is_told = "header" in options or "columns" in options
    rows = (
        [] if "columns" in options or options.get("header") is False else _first_rows(file, options)
    )
    start = _header_place(rows)
    header = [cell for cell in rows[start] if cell] if rows else []
    if len(set(header)) < len(header) and not start and not any(map(is_number_or_missing, header)):
        options = options | {"header": True, "columns": list(_numbered(rows[start]))}
        return read_table(file, options), options
    try:
        raw = read_table(
            file, {"header": "columns" not in options} | options, header if start else ()
        )
        is_data = bool(raw.separator) and not is_told and not start and _header_is_data(raw)
    except LoadError as error:
        if "two columns are named" not in error.problem or is_told:
            raise
        is_data = True
    if is_data:
        options = options | {"header": False}
        raw = read_table(file, options)
    if options.get("header") is False:
        options = {"columns": list(raw.layout or raw.columns)} | options
    return raw, options


def _first_rows(file: File, options: Any) -> list[list[str]]:
    """Give the first rows of a text file or a sheet, as they stand."""
    if file.suffix in WORKBOOKS:
        sheet = read_table(file, options | {"header": False, "verbatim": True})
        cells = (column.head(_ROWS_EXAMINED).to_list() for column in sheet.columns.values())
        return [
            ["" if cell is None else str(cell) for cell in row] for row in zip(*cells, strict=True)
        ]
    if file.suffix in NOT_DELIMITED:
        return []
    encoding = options.get("encoding") or encoding_of(file)
    _, _, records = open_text(pieces(io.BytesIO(file.data), file.name, encoding), file, options)
    return next((leading_rows(piece, _ROWS_EXAMINED) for piece in records if len(piece)), [])


def _header_place(rows: list[list[str]]) -> int:
    """Find a header below titles: the first full row, if it is words and those above are sparse."""
    if not rows:
        return 0
    [(width, _)] = Counter(map(len, rows)).most_common(1)
    for place, row in enumerate(rows):
        filled = sum(map(bool, row))
        if filled == width == len(row):
            return 0 if any(map(is_number_or_missing, row)) else place
        if filled > max(1, min(width - 2, width // 2)) and len(row) == width:
            break
    return 0


def _numbered(header: list[str]) -> Iterator[str]:
    for place, cell in enumerate(header, 1):
        yield cell if cell and header.count(cell) == 1 else f"{cell or 'column'} {place}"


def _header_is_data(raw: RawTable) -> bool:
    """Say whether the header seems to be a row.

    Names of columns are no numbers, do not recur below, and are not codes like those below.
    """
    if any(_HEADER_WORDS.intersection(names.words(name)) for name in raw.columns):
        return False
    fitting = []
    for name, column in raw.columns.items():
        if re.fullmatch(r"[+-]?\d+([.,]\d+)?", name) or (
            column.dtype == pl.String and name in column
        ):
            return True
        below = column.drop_nulls().head(200).cast(pl.String)
        if below.str.contains(r"^[A-Z\d.-]+$").sum() > 0.8 * len(below):
            alike = below.str.len_chars() == len(name)
            is_blank = bool(re.fullmatch(r"column\d+", name))
            fitting.append(is_blank or (name == name.upper() and alike.sum() > 0.8 * len(below)))
    return bool(fitting) and all(fitting) and any(" " in name for name in raw.columns)
