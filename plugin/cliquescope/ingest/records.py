"""Splits delimited text into records of cells, each with its line number."""

import csv
import io
import re
import unicodedata
from itertools import islice

import polars as pl
from bs4 import UnicodeDammit

from cliquescope.graph.errors import LoadError
from cliquescope.ingest.files import File
from cliquescope.ingest.options import ReadOptions

BLANKS = " \t"
_SAMPLE_LINES = 60
_SAMPLE_CHARACTERS = 30_000
_RECORDS_PER_CHUNK = 50_000
_MAX_CELL_CHARACTERS = 16 << 20


def decode(file: File, encoding: str | None, cut: bool = False) -> tuple[str, str]:
    """The file's text, with plain line ends and composed accents, and the encoding it had.

    Data that was `cut` may end in mid-character.
    """
    if encoding:
        try:
            text = file.data.decode(encoding, "replace" if cut else "strict")
        except (LookupError, UnicodeError) as error:
            raise LoadError(f"Cannot read {file.name} as {encoding}: {error}") from None
    else:
        decoded = UnicodeDammit(file.data, user_encodings=["utf-8", "windows-1252"])
        text, encoding = decoded.unicode_markup or "", decoded.original_encoding or "utf-8"
    return plain_text(text, file.name), encoding


def plain_text(text: str, name: str, first_line: int = 1) -> str:
    if (nul := text.find("\0")) >= 0:
        line = first_line + text.count("\n", 0, nul)
        raise LoadError(
            f"{name}, line {line}: the file holds a NUL character",
            "save it as CSV or Parquet. If it is UTF-16 text, set `encoding`.",
        )
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    return unicodedata.normalize("NFC", text)


def find_separator(text: str, suffix: str, options: ReadOptions) -> str:
    """The separator of cells. A space stands for any run of blanks."""
    if separator := options.get("separator"):
        separator = separator.replace("\\t", "\t")  # As a shell passes it on.
        if len(separator) != 1:
            raise LoadError(f"The separator {separator!r} is not one character")
        return separator
    lines = text[:_SAMPLE_CHARACTERS].split("\n")
    lines = [line for line in lines[:-1] or lines if line.strip() and line[0] not in "#%"]
    usual = {".csv": ",", ".tsv": "\t"}.get(suffix, " ")
    if usual == " " and all(re.fullmatch(r"[^ ,]+ [^ ,]+ \d+,\d+", line) for line in lines):
        return usual  # Weights with a decimal comma.
    from clevercsv.detect import Detector  # Slow to import, and frames do without.

    dialect = Detector().detect(
        "\n".join(lines[:_SAMPLE_LINES]), delimiters=sorted({*",;\t|", usual})
    )
    return (dialect and dialect.delimiter) or usual


def split_records(text: str, separator: str, name: str, first_line: int = 1) -> pl.DataFrame:
    """A row per record that is not blank: its `line` and its untrimmed `cells`."""
    text = text.replace("\u00a0", " ")  # Copied from the web, and alike to the eye.
    if '"' in text:
        return without_blank(_split_quoted(text, separator, name, first_line), separator)
    lines = (
        pl.Series("text", [text])
        .str.split("\n")
        .explode()
        .to_frame()
        .with_row_index("line", first_line)
    )
    line = pl.col("text")
    cells = line.str.extract_all("[^ \t]+") if separator == " " else line.str.split(separator)
    return lines.filter(_is_filled(line, separator)).select("line", cells=cells)


def _is_filled(text: pl.Expr, separator: str) -> pl.Expr:
    return text.str.strip_chars_start(separator + BLANKS) != ""


def without_blank(records: pl.DataFrame, separator: str) -> pl.DataFrame:
    return records.filter(_is_filled(pl.col("cells").list.join(""), separator))


def _split_quoted(text: str, separator: str, name: str, first_line: int) -> pl.DataFrame:
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL_CHARACTERS))
    source = io.StringIO(text)
    lines = (line.strip(" \n") + "\n" for line in source) if separator == " " else source
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    chunks = []
    starts = [first_line]
    while True:
        starts = starts[-1:]
        try:
            rows = []
            for row in islice(reader, _RECORDS_PER_CHUNK):
                rows.append(row)
                starts.append(reader.line_num + first_line)
        except csv.Error as error:
            problem = (
                "text follows a closing quote" if "expected after" in str(error) else str(error)
            )
            problem = problem.replace(
                "unexpected end of data", "a quote opens a cell and is never closed"
            )
            hint = 'put the whole cell in quotes, and write each quote inside it as "".'
            raise LoadError(f"{name}, line {starts[-1]}: {problem}", hint) from None
        if not rows:
            break
        # Polars builds lists from one string each far faster than from Python lists.
        cells = pl.Series(["\0".join(row) for row in rows]).str.split("\0")
        chunks.append(
            pl.DataFrame({"line": pl.Series(starts[:-1], dtype=pl.UInt32), "cells": cells})
        )
    return pl.concat(chunks)
