"""Finds the table among the records of a text file or a sheet: its start, names, rows and end."""

import io
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

import polars as pl

from cliquescope.core.errors import LoadError
from cliquescope.core.loads.reports import Guess, GuessKind, Notes
from cliquescope.core.loads.tables import Origin
from cliquescope.core.values.columns import nulls
from cliquescope.ingest.files import File
from cliquescope.ingest.header import edge_list_has_header, find_start, is_matrix_header
from cliquescope.ingest.options import ReadOptions
from cliquescope.ingest.raw_table import RawTable, checked_names
from cliquescope.ingest.records import CELLS, find_separator, leading_rows, split_records
from cliquescope.ingest.text import encoding_of, pieces

_FIRST, _WIDTH = pl.col("0"), pl.col("width")
_IS_MARKED = (_FIRST.str.starts_with("#") | _FIRST.str.starts_with("%")).fill_null(False)
_FOOTNOTE = re.compile(r"(?i)[*†‡©]\W*\w+\W+\w|(notes?|sources?|quelle|fuente)\s*:\s*\S")
_MAX_FOOTNOTES = 20
_SENTENCE_WORDS = 5


def text_table(file: File, options: ReadOptions, wanted: Sequence[str]) -> RawTable:
    """Read a table that has the `wanted` columns, or an edge list if none are named."""
    encoding = options.get("encoding") or encoding_of(file)
    texts = pieces(io.BytesIO(file.data), file.name, encoding)
    separator, is_bipartite, records = open_text(texts, file, options)
    table = TableLayout(file, list(records), separator, options, wanted)
    if not encoding.startswith(("utf", "ascii")) and "encoding" not in options:
        text = f"{file.name} is not UTF-8 and was read as {encoding}. Set `encoding` if wrong."
        table.notes.insert(0, Guess(file.name, None, "encoding", 1, text, encoding))
    return replace(table.raw(), is_bipartite=is_bipartite)


def open_text(
    texts: Iterator[str], file: File, options: ReadOptions
) -> tuple[str, bool, Iterator[pl.DataFrame]]:
    """Give a text's separator, whether KONECT marks it as two-sided, and its records in pieces."""
    first = next(texts, "")
    if not first.strip():
        raise LoadError(f"{file.name} is empty")
    separator = find_separator(first, file.suffix, options)
    records = split_records(chain([first], texts), separator, file.name)
    return separator, bool(re.match(r"%\s*bip\b", first)), records


class TableLayout:
    """The layout of a table, as its first records show it."""

    def __init__(
        self,
        file: File,
        records: list[pl.DataFrame],
        separator: str,
        options: ReadOptions,
        wanted: Sequence[str],
        unit: str = "line",
    ) -> None:
        self._name, self._unit, self._separator = file.name, unit, separator
        self._options, self._wanted = options, wanted
        self._is_verbatim = options.get("verbatim", False)
        self._marks_are_comments = not wanted and file.suffix not in (".csv", ".tsv")
        self.notes: Notes = []
        self._rejects: list[pl.DataFrame] = []
        records = [piece for piece in records if len(piece)]
        if not records:
            raise LoadError(f"{file.name} holds no values")
        self._ids = self._marked_ids(records) if self._marks_are_comments else []
        header = options.get("header", False if "columns" in options else None)
        start = 0
        if not self._is_verbatim:
            start = find_start(records[0], wanted, header is False, self._ids)
        above, records[0] = records[0].head(start), records[0].slice(start)
        self._width = int(records[0]["width"][0])
        place = f"{file.name}, {unit} {records[0]['line'][0]}"
        if start:
            self._set_aside(above.filter(_IS_MARKED))
            self._guess("title", start, f"the table starts at {unit} {records[0]['line'][0]}.")
        self._comments = 0
        first_record = records[0].head(1)
        body = [self._without_comments(piece) for piece in (records[0].slice(1), *records[1:])]
        records = [pl.concat([first_record, body[0]]), *body[1:]]
        if header is None:
            header = bool(wanted) or edge_list_has_header(records, place)
        (first,) = leading_rows(first_record, 1)
        self._is_matrix = header and not wanted and is_matrix_header(first, records)
        self._given = options.get("columns") or (
            self._header(first) if header else [""] * len(first)
        )
        self._has_header, self.names = header, checked_names(self._given, place)
        self._body = body if header else records

    def _header(self, cells: list[str]) -> list[str]:
        if (bare := cells[0].lstrip("#% ")).casefold() in map(str.casefold, self._wanted):
            return [bare, *cells[1:]]
        if self._is_matrix:
            return ["\0row", *cells[1:]]
        if not self._wanted and len(cells) > 1 and cells[0] == cells[1]:  # As in Name, Name, Score.
            return ["source", "target", *cells[2:]]
        return cells

    def _guess(self, kind: GuessKind, count: int, text: str) -> None:
        self.notes.append(Guess(self._name, None, kind, count, f"{self._name}: {text}"))

    @staticmethod
    def _marked_ids(records: list[pl.DataFrame]) -> list[str]:
        """Find ids such as `#x` that links lead to. A line that starts with one is no comment."""
        targets = (piece.filter(~_IS_MARKED)["1"] for piece in records)
        return [
            id for column in targets for id in column.filter(column.str.contains("^[#%].")).unique()
        ]

    def _without_comments(self, records: pl.DataFrame) -> pl.DataFrame:
        """Drop the comments among the records, and count them.

        A table's row may start with `#1` or `%5`, so there a comment has to be a misfit.
        """
        if self._is_verbatim or not records.select(_IS_MARKED.any()).item():
            return records
        is_misfit = _WIDTH.ne(self._width)
        if self._separator == " ":  # There the mark of `# two words` is a cell of its own.
            is_misfit |= _FIRST.is_in(["#", "%"])
        else:
            is_misfit |= _FIRST.is_in(["#", "%"]) & (pl.sum_horizontal(CELLS.is_not_null()) == 1)
        is_comment = _IS_MARKED & (
            is_misfit | (self._marks_are_comments & ~_FIRST.is_in(self._ids))
        )
        comments = records.filter(is_comment)
        self._comments += len(comments)
        self._set_aside(comments)
        return records.filter(~is_comment)

    def _set_aside(self, comments: pl.DataFrame) -> None:
        """List the comments that have the form of a link among the rejects."""
        lines = comments.filter((self._width == _WIDTH) & _FIRST.str.contains(r"^[#%]\w"))["line"]
        if len(lines) and not self._wanted:
            everything = pl.repeat(True, len(lines), eager=True)
            cause = "the line starts with # or %, and was taken for a comment"
            self._rejects.append(Origin(self._name, lines).rejects(everything, cause))

    def later_table(self, records: pl.DataFrame) -> RawTable:
        """Make a raw table of further records, where a table is read as a stream."""
        columns, origin = self._columns([self._without_comments(records)])
        self._rejects.clear()
        return RawTable(dict(zip(self.names, columns, strict=True)), origin, self._options)

    def raw(self, is_whole: bool = True) -> RawTable:
        """Make the raw table. Footnotes are looked for only if the records are the whole table."""
        if self._comments:
            self._guess(
                "comment", self._comments, f"{self._comments:,} comment lines were passed over."
            )
        if is_whole and not self._is_verbatim:
            self._drop_footnotes()
        cells, origin = self._columns(self._body)
        self._body = []
        columns = {
            name: column
            for name, given, column in zip(self.names, self._given, cells, strict=True)
            if given or not self._has_header or name in self._wanted or not _says_nothing(column)
        }
        if not self._is_verbatim:
            _refuse_totals(list(columns.values()), origin)
        return RawTable(
            columns,
            origin,
            self._options,
            self._separator,
            self.notes,
            self.names,
            is_matrix=self._is_matrix,
            rejects=tuple(self._rejects),
        )

    def _drop_footnotes(self) -> None:
        """Pass over last rows that have only a first cell, if that is plainly no key.

        So it is with a footnote's mark, or a longer text below a blank line or in a short row.
        """
        last = self._body[-1].tail(10 * _MAX_FOOTNOTES)
        start = next((place for place, name in enumerate(self._given) if name), 0)
        rows = [row[start:] or [""] for row in leading_rows(last, len(last))]
        count = next((n for n, row in enumerate(reversed(rows)) if any(row[1:])), 0)
        if not 0 < count <= _MAX_FOOTNOTES or len(self.names) - start < 2:
            return
        most_words = max(len(row[0].split()) for row in rows[:-count])
        lines = last["line"].to_list()
        for row in range(len(rows) - count, len(rows)):
            text, place = rows[row][0], f"{self._unit} {lines[row]}"
            extra_words = len(text.split()) - most_words
            is_apart = lines[row] - lines[row - 1] > 1 and extra_words > 0
            is_short = len(rows[row]) == 1 and extra_words > most_words + 1
            if _FOOTNOTE.match(text) or is_apart or is_short:
                self._body[-1] = self._body[-1].head(row - len(rows))
                note = f"{place} and any below it were taken for a footnote."
                self._guess("footnote", len(rows) - row, note)
                return
            if extra_words >= _SENTENCE_WORDS + most_words:
                raise LoadError(
                    f"{self._name}, {place}: {text[:40]!r} may be a footnote, or a row",
                    "remove it or, if it is data, set verbatim=True.",
                )

    def _columns(self, pieces: list[pl.DataFrame]) -> tuple[list[pl.Series], Origin]:
        """Join pieces of records into a column per name, and refuse a row of another width."""
        width = len(self.names)
        for records in pieces:
            is_ragged = records["width"] < width
            for surplus in records.get_columns()[2 + width :]:
                is_ragged |= surplus.is_not_null()
            if is_ragged.any():
                line, cells, *_ = records.row(is_ragged.arg_true()[0])
                raise LoadError(
                    f"{self._name}, {self._unit} {line}: the table has {width} columns, "
                    f"but this row has {cells}",
                    "give every row a cell per column, and quote a cell that holds the separator.",
                )
        names = ["line", *map(str, range(width))]
        filled = [piece[:, names] for piece in pieces if len(piece)]
        if not filled:
            nothing = nulls(0).cast(pl.String)
            return [nothing] * width, Origin(self._name, pl.Series(dtype=pl.UInt32), self._unit)
        lines, *columns = pl.concat(filled).get_columns()
        if null_texts := self._options.get("null"):
            columns = [
                column.set(column.is_in(null_texts).fill_null(False), None) for column in columns
            ]
        return columns, Origin(self._name, lines, self._unit)


def _says_nothing(column: pl.Series) -> bool:
    """Whether a column is empty, or only numbers the rows.

    Spreadsheets leave empty columns, and pandas writes its row numbers under no name.
    """
    numbers = pl.int_range(len(column), eager=True).cast(pl.String)
    return column.null_count() == len(column) or column.equals(numbers)


def _refuse_totals(columns: list[pl.Series], origin: Origin) -> None:
    """Refuse a last row that adds up the others, as a spreadsheet's may.

    A real row named Total adds up nothing.
    """
    last = [str(column[-1]) for column in columns if len(column) > 2]
    if not any(re.fullmatch(r"(grand )?(totals?|sum):?", cell, re.IGNORECASE) for cell in last):
        return
    for column in columns:
        numbers = column.cast(pl.Float64, strict=False)
        if numbers[-1] and math.isclose(numbers.head(-1).sum(), numbers[-1], rel_tol=1e-4):
            raise LoadError(
                f"{origin.place(-1)}: this row holds totals, not data",
                "remove it or, if it is data, set verbatim=True.",
            )
