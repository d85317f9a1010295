"""Spreadsheets, read as the text that their cells stand for."""

import datetime as dt
import io
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np
import polars as pl
from python_calamine import CalamineError, CalamineWorkbook

from cliquescope.core.errors import LoadError, suggest
from cliquescope.core.values.durations import parts_of
from cliquescope.ingest.delimited import TableLayout
from cliquescope.ingest.files import File
from cliquescope.ingest.formats.xlsx_cells import shown_cells
from cliquescope.ingest.options import ReadOptions
from cliquescope.ingest.raw_table import RawTable, require_size
from cliquescope.ingest.records import as_records
from cliquescope.ingest.text import plain_text

_MAX_BYTES = 1 << 30


@contextmanager
def _opened(file: File) -> Iterator[CalamineWorkbook]:
    try:
        _require_sane(file)
        yield CalamineWorkbook.from_filelike(io.BytesIO(file.data))
    except (CalamineError, zipfile.BadZipFile, zlib.error, OverflowError, ParseError) as error:
        raise LoadError(f"Cannot read {file.name} as a workbook: {error}") from None


def read_workbook(file: File, options: ReadOptions, wanted: Sequence[str]) -> RawTable:
    """Read a sheet like a text file that holds what its cells show."""
    with _opened(file) as book:
        name = _chosen(book, file, options.get("sheet"))
        place = f"{file.name}, sheet `{name}`"
        cells = book.get_sheet_by_name(name, load_merged_cells=True)
        values = cells.to_python(skip_empty_area=False)
        rows = [[_spelt(value, options) for value in row] for row in values]
        shown = shown_cells(file, name, place)
    for (row, column), text in shown.texts.items():
        rows[row][column] = text
    merged = [corners for corners in cells.merged_cell_ranges or () if _spread(rows, *corners)]
    lines = [plain_text("\x1f".join(row), place).replace("\u00a0", " ") for row in rows]
    width = max(2, len(rows[0]) if rows else 0)
    texts = pl.Series(lines, dtype=pl.String).str.replace_all("\r\n?", "\n")
    frame = texts.str.splitn("\x1f", width).struct.rename_fields(list(map(str, range(width))))
    widths = np.full(len(rows), len(rows[0]) if rows else 0)
    records = as_records(frame.struct.unnest(), np.arange(1, len(rows) + 1), widths)
    raw = TableLayout(File(place, ".csv", b""), [records], ",", options, wanted, unit="row").raw()
    first_row = raw.origin.numbers[0] - 1 if len(raw.origin.numbers) else len(rows)
    if any(top < first_row <= bottom for (top, _), (bottom, _) in merged):
        raise LoadError(
            f"{place}, row {first_row + 1}: a merged cell of the header reaches into it",
            "give the columns their names in one row.",
        )
    if count := sum(top >= first_row for (top, _), _ in merged):
        note = f"{count:,} merged cells gave their value to each cell that they cover."
        raw.guess(None, "merged", count, note)
    codes = {column for row, column in shown.codes if row >= first_row}
    texts_only = {name for column, name in enumerate(raw.layout) if column in codes}
    # A cell that is a number has no decimal mark to be guessed.
    mark: ReadOptions = {"decimal": options.get("decimal", ".")}
    known = {
        name: mark
        for name, column in zip(raw.layout, zip(*values[first_row:], strict=True), strict=False)
        if any(type(value) is float and not value.is_integer() for value in column)
    }
    return replace(raw, texts=frozenset(texts_only), column_options=known)


def _spread(rows: list[list[str]], first: tuple[int, int], last: tuple[int, int]) -> bool:
    """Give a merged cell's value to all that it covers, unless it is a title or a footnote."""
    (top, left), (bottom, right) = first, last
    if top >= len(rows) or left >= len(rows[top]) or not (value := rows[top][left]):
        return False
    if right > left and sum(map(bool, rows[top])) == 1:
        return False
    for row in rows[top : bottom + 1]:
        row[left : right + 1] = [value] * len(row[left : right + 1])
    return True


def sheet_names(file: File) -> list[str]:
    """List the sheets that are not empty."""
    with _opened(file) as book:
        return _filled(book)


def _filled(book: CalamineWorkbook) -> list[str]:
    return [
        name
        for name in book.sheet_names
        if book.get_sheet_by_name(name, load_merged_cells=False).start is not None
    ]


def _chosen(book: CalamineWorkbook, file: File, wanted: str | None) -> str:
    if wanted is not None:
        for name in book.sheet_names:
            if name.strip().casefold() == wanted.strip().casefold():
                return name
        raise LoadError(
            f"{file.name} has no sheet `{wanted}`", suggest(wanted, book.sheet_names, "sheets")
        )
    names = _filled(book) if len(book.sheet_names) > 1 else []  # That reads every sheet.
    if len(names) > 1:
        raise LoadError(
            f"{file.name} has {len(names)} sheets", f"set `sheet`; {suggest('', names, 'sheets')}"
        )
    return next(iter(names), book.sheet_names[0])


def _require_sane(file: File) -> None:
    """Refuse a workbook that would take too much memory.

    The reader makes room for every cell up to the last, even if a stray one lies far out.
    """
    if not zipfile.is_zipfile(io.BytesIO(file.data)):
        return
    with zipfile.ZipFile(io.BytesIO(file.data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > _MAX_BYTES:
            raise LoadError(f"{file.name} unpacks to more than 1 GiB", "save it as CSV.")
        for name in archive.namelist():
            if "worksheets/" in name and name.endswith(".xml"):
                xml = archive.read(name)
                columns = set(re.findall(rb' r="([A-Z]{1,7})\d+"[^>/]*>', xml))
                widths = map(_column_number, columns)
                rows = map(int, re.findall(rb'row r="(\d{1,10})"[^>/]*>', xml))
                require_size(file.name, 4 * max(rows, default=0), max(widths, default=0))


def _column_number(letters: bytes) -> int:
    """Count a column from 1, so that A is 1 and AA is 27."""
    return sum((letter - 64) * 26**at for at, letter in enumerate(reversed(letters)))


def _spelt(value: Any, options: ReadOptions) -> str:
    """Write a cell's value so that it reads back the same under the user's options."""
    if isinstance(value, float):  # A spreadsheet shows 15 digits, and has no integers.
        if value.is_integer() and abs(value) < 1e18:
            return str(int(value))
        return f"{value:.15g}".replace(".", options.get("decimal", "."))
    if isinstance(value, dt.date) and options.get("date_format", "").startswith("%Y-%d"):
        return f"{value.year:04}/{value.month}/{value.day}{str(value)[10:]}"
    return str(parts_of(value) if isinstance(value, dt.timedelta) else value)
