"""Spreadsheets, read as the text that their cells stand for."""

import datetime as dt
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook

from cliquescope.graph.durations import parts_of
from cliquescope.graph.errors import LoadError, suggest
from cliquescope.ingest.files import File
from cliquescope.ingest.loose import require_size
from cliquescope.ingest.options import ReadOptions
from cliquescope.ingest.records import plain_text, without_blank

_MAX_BYTES = 1 << 30


@contextmanager
def _opened(file: File) -> Iterator[CalamineWorkbook]:
    try:
        _require_sane(file)
        yield CalamineWorkbook.from_filelike(io.BytesIO(file.data))
    except (CalamineError, zipfile.BadZipFile, zlib.error, OverflowError) as error:
        raise LoadError(f"Cannot read {file.name} as a workbook: {error}") from None


def sheet_records(file: File, options: ReadOptions) -> tuple[str, pl.DataFrame]:
    """The place of a sheet, and its rows like those of a text file."""
    with _opened(file) as book:
        name = _chosen(book, file, options.get("sheet"))
        rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python(
            skip_empty_area=False
        )
    place = f"{file.name}, sheet `{name}`"
    spelt = partial(_spelt, decimal=options.get("decimal", "."))
    lines = [plain_text("\x1f".join(map(spelt, row)), place).replace("\u00a0", " ") for row in rows]
    cells = pl.Series("cells", lines, pl.String).str.split("\x1f")
    return place, without_blank(cells.to_frame().with_row_index("line", offset=1), " ")


def sheet_names(file: File) -> list[str]:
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
    if len(names := _filled(book)) > 1:
        raise LoadError(
            f"{file.name} has {len(names)} sheets", f"set `sheet`; {suggest('', names, 'sheets')}"
        )
    return next(iter(names), book.sheet_names[0])


def _require_sane(file: File) -> None:
    """The reader makes room for every cell up to the last, even if a stray one lies far out."""
    if not zipfile.is_zipfile(io.BytesIO(file.data)):
        return
    with zipfile.ZipFile(io.BytesIO(file.data)) as archive:
        if sum(each.file_size for each in archive.infolist()) > _MAX_BYTES:
            raise LoadError(f"{file.name} unpacks to more than 1 GiB", "save it as CSV.")
        for name in archive.namelist():
            if "worksheets/" in name and name.endswith(".xml"):
                xml = archive.read(name)
                letters = set(re.findall(rb' r="([A-Z]{1,7})\d+"[^>/]*>', xml))
                widths = (
                    sum((each - 64) * 26**at for at, each in enumerate(own[::-1]))
                    for own in letters
                )
                rows = map(int, re.findall(rb'row r="(\d{1,10})"[^>/]*>', xml))
                require_size(file.name, 4 * max(rows, default=0), max(widths, default=0))


def _spelt(value: Any, decimal: str) -> str:
    if isinstance(value, float):  # A spreadsheet shows 15 digits, and has no integers.
        whole = value.is_integer() and abs(value) < 1e18
        return str(int(value)) if whole else f"{value:.15g}".replace(".", decimal)
    return str(parts_of(value) if isinstance(value, dt.timedelta) else value)
