"""Finds the kind that all cells of a column of text fit, and reads them as that.

    TextColumn(raw, "age", pl.Series(["31", "n/a", "7"])).infer()  # 31, null, 7
    TextColumn(raw, "zip", pl.Series(["02139", "10001"])).infer()  # Text, for the leading zero.

Each candidate kind has one or more rival parsers, such as day first and month first. They read the
column's distinct cells, and the first kind for which a parser takes them all wins. Guesses, such as
that `n/a` means missing, are noted on the raw table.
"""

import re
from collections.abc import Iterator
from functools import cached_property, partial
from typing import NamedTuple

import polars as pl

from cliquescope.core.errors import LoadError
from cliquescope.core.loads.reports import Guess
from cliquescope.core.values.columns import Kind, locate, nulls, take_or_null
from cliquescope.core.values.object_text import read_objects
from cliquescope.ingest import dates, parsers
from cliquescope.ingest.parsers import Parser
from cliquescope.ingest.python_values import uniform_numbers
from cliquescope.ingest.raw_table import RawTable

_TRIAL_CELLS = 50
_NEIGHBOR_CELLS = 1000
_MISSING = re.compile(parsers.MISSING)
# These need no thought: no code, no grouping, and no doubt about the decimal mark.
_PLAIN = {
    Kind.INTEGER: re.compile(r"^(0|-?[1-9][0-9]{0,17})$"),
    Kind.FLOAT: re.compile(r"^-?(0|[1-9][0-9]{0,10})(\.([0-9]{1,2}|[0-9]{4,6}))?$"),
}
_PLAIN_BOOLEAN = re.compile(r"^(true|false|True|False|TRUE|FALSE)$")
_PLAIN_DATE = re.compile(r"^[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}$")
# What a cell has to start with. Python tries these on a few cells faster than polars can start.
_STARTS = {
    "number": re.compile(r"(?i)[^\w:]?(inf|[\d.,][\d.,e+\s'\uff0e\uff0c-]*$)"),
    "boolean": re.compile(r"(?i)(true|false)$"),
    "date": dates.ANY_SHAPE,
    "clock": re.compile(r"-?\d+:\d\d"),
    "duration": re.compile(r"-?P[\dT-]"),
    "list": re.compile(r"\["),
    "point": re.compile(r'(?i)point ?\(\{|\{"crs"'),
}
_SPAN_OF_HOURS = r"^\d\d?:\d\d-\d\d?:\d\d$"  # 09:00-17:00 is no time with an offset.
_IP_ADDRESS = r"^((1?\d?\d|2[0-4]\d|25[0-5])\.){3}(1?\d?\d|2[0-4]\d|25[0-5])$"
_SHOWS_MARK = {
    ".": r"^[+-]?([\d,]+\.(\d\d?|\d{4,})|0\.\d+)$",
    ",": r"^[+-]?([\d.]+,(\d\d?|\d{4,})|0,\d+)$",
}


class ReadColumn(NamedTuple):
    values: pl.Series
    misfits: pl.Series | None = None
    """Marks the cells that are not of the kind that they have to be, if there are any."""


class _Loss(NamedTuple):
    """The cells that a kind cannot hold exactly, and what the user is told became of them."""

    pattern: str
    outcome: str


_FINER_THAN_MICROSECONDS = r"[.,]\d{6}0*[1-9]"
_LOSSES = {
    # More than 17 digits that count.
    Kind.FLOAT: _Loss(r"^[^1-9eE]*[1-9]([^\deE]?\d){16,}[^\deE]?[1-9]", "were rounded to a float"),
    **dict.fromkeys(
        [Kind.DATETIME, Kind.TIME, Kind.ZONED_TIME, Kind.ZONED_DATETIME],
        _Loss(_FINER_THAN_MICROSECONDS, "were cut to microseconds"),
    ),
    Kind.INSTANT: _Loss(
        _FINER_THAN_MICROSECONDS + r"|:\d\d[^+-]*[+-][0:]*[1-9]",
        "are kept in UTC, to the microsecond",
    ),
}


class _Candidate(NamedTuple):
    kind: Kind
    rivals: list[Parser]
    hint: str = ""
    """How the user can choose between the rivals."""


class TextColumn:
    """A raw table's column of text, to be read as an inferred kind or as a given one."""

    def __init__(
        self, raw: RawTable, name: str, text: pl.Series, stored: Kind | None = None
    ) -> None:
        self._raw, self._name, self._text, self._stored = raw, name, text, stored
        self._options = raw.options | raw.column_options.get(name, {})
        present = text.drop_nulls() if text.has_nulls() else text
        self._sample: list[str] = present.head(_TRIAL_CELLS).to_list()
        self._is_all_sampled = len(present) <= _TRIAL_CELLS
        self._separator: str | None = None

    def _all_match(self, pattern: re.Pattern[str]) -> bool:
        if not all(map(pattern.search, self._sample)):
            return False
        return self._is_all_sampled or self._text.str.contains(pattern.pattern).all()

    @cached_property
    def _cells(self) -> pl.Series:
        """The distinct cells, without the placeholders for missing values."""
        distinct = self._text.drop_nulls().unique(maintain_order=True)
        return distinct.filter(~distinct.str.contains(parsers.MISSING))

    def _plain_numbers(self) -> pl.Series | None:
        """Read the usual case of numbers in one pass, or give None if the column is not that."""
        for kind, pattern in _PLAIN.items():
            may_be = kind is Kind.INTEGER or self._options.get("decimal") != ","
            if may_be and self._all_match(pattern):
                return self._text.cast(kind.dtype)
        return None

    def _plain_values(self) -> pl.Series | None:
        """Read the usual spellings of numbers, booleans and dates in one pass, or give None."""
        if self._all_match(_PLAIN_BOOLEAN):
            return self._text.str.to_lowercase() == "true"
        if self._all_match(_PLAIN_DATE):
            days = self._text.str.to_date("%Y-%m-%d", strict=False)
            return days if days.null_count() == self._text.null_count() else None
        return self._plain_numbers()

    def infer(self) -> pl.Series:
        """Read the values as the kind that all fit, or else as text."""
        if not self._sample:
            return self._text
        if "date_format" not in self._options and (plain := self._plain_values()) is not None:
            return plain
        if self._all_match(_MISSING):
            self._report_placeholders()
            return nulls(len(self._text))
        nearest_kind, nearest = None, None  # The reading that leaves the fewest cells out.
        for kind, rivals, hint in self._candidates(None):
            readings = [parser(self._cells) for parser in rivals if self._is_promising(parser)]
            if (values := self._complete(kind, readings, hint)) is not None:
                return values
            for reading in readings:
                if nearest is None or reading.null_count() < nearest.null_count():
                    nearest_kind, nearest = kind, reading
        if nearest is not None and not self._cells.str.contains(parsers.LEADING_ZERO + r"+$").any():
            misfits = self._spread(nearest.is_null()).fill_null(False)
            cell = self._raw.describe(self._name, misfits.arg_true()[0])
            text = f"{cell} is not a valid {nearest_kind}, so the column is text."
            source = self._raw.origin.source
            self._raw.notes.append(Guess(source, self._name, "text", int(misfits.sum()), text))
        return self._text

    def read_as(self, kind: Kind, is_declared: bool = True) -> ReadColumn:
        """Read the values as a kind that they have to be. Only a declared one takes `007` for 7."""
        if kind in (Kind.INTEGER, Kind.FLOAT) and (plain := self._plain_numbers()) is not None:
            if not is_declared:  # Fractions widen stored integers.
                return ReadColumn(plain)
            if kind is Kind.FLOAT or plain.dtype == pl.Int64:
                return ReadColumn(plain.cast(kind.dtype))
        if kind is Kind.SET:  # In a set, NA may be Namibia.
            self._cells = self._text.drop_nulls().unique(maintain_order=True)
        if self._cells.is_empty():
            self._report_placeholders()
            return ReadColumn(nulls(len(self._text)))
        best = nulls(len(self._cells))
        for _, rivals, hint in self._candidates(kind, is_declared):
            readings = [parser(self._cells) for parser in rivals]
            if (values := self._complete(kind, readings, hint, is_guess=False)) is not None:
                return ReadColumn(values)
            best = min([best, *readings], key=pl.Series.null_count)
        return ReadColumn(self._spread(best), self._spread(best.is_null()).fill_null(False))

    def _is_promising(self, parser: Parser) -> bool:
        """Whether a parser takes at least half of the first cells."""
        if len(self._cells) <= _TRIAL_CELLS:
            return parser(self._cells).null_count() * 2 <= len(self._cells)
        return parser(self._cells.head(_TRIAL_CELLS)).null_count() * 2 <= _TRIAL_CELLS

    def _spread(self, values: pl.Series) -> pl.Series:
        """Turn a value per distinct cell into a value per row."""
        if len(self._cells) == len(self._text):
            return values
        return take_or_null(values, locate(self._text, self._cells))

    def _complete(
        self, kind: Kind, readings: list[pl.Series], hint: str, is_guess: bool = True
    ) -> pl.Series | None:
        """Give the column by the one reading that takes every cell, if there is one."""
        complete = [reading for reading in readings if not reading.has_nulls()]
        if not complete:
            return None
        chosen = complete[0]
        if len(complete) > 1 and (differing := complete[0] != complete[1]).any():
            mark = self._decimal_mark() if kind in (Kind.INTEGER, Kind.FLOAT) else None
            if mark is None:
                row = (self._text == self._cells.filter(differing)[0]).arg_true()[0]
                raise LoadError(
                    f"{self._raw.describe(self._name, row)} can be read in two ways", hint
                )
            chosen = complete[".,".index(mark)]
        elif kind is Kind.FLOAT and chosen is not readings[0] and self._raw.separator != ";":
            self._report_mark(",")
        values = self._spread(uniform_numbers(chosen) if kind is Kind.NUMBERS else chosen)
        if values.null_count() > self._text.null_count():
            self._report_placeholders()
        self._report_losses(Kind.of(chosen) if chosen.dtype != pl.Object else kind, is_guess)
        return values

    # Which parsers to try

    def _candidates(self, wanted: Kind | None, is_declared: bool = True) -> Iterator[_Candidate]:
        options = self._options
        sample = [cell for cell in self._sample if not _MISSING.match(cell)]
        sample = sample or self._cells.head(_TRIAL_CELLS).to_list()

        def may_be(start: str, *kinds: Kind) -> bool:
            if wanted:
                return wanted in kinds
            return 2 * sum(map(bool, map(_STARTS[start].match, sample))) >= len(sample)

        format = options.get("date_format")
        if format in dates.COUNTED_TIMES:
            if wanted and wanted in dates.MOMENTS:
                yield _Candidate(wanted, [partial(dates.counted_moments, unit=format, kind=wanted)])
            format = None
        # The user's format comes before numbers, which dates such as 20240131 would pass for.
        if may_be("date", *dates.MOMENTS) or (format and wanted in (None, Kind.TIME)):
            yield from map(_Candidate._make, dates.candidates(self._cells, format, wanted))
        if may_be("number", Kind.INTEGER, Kind.FLOAT):
            marks = [options["decimal"]] if "decimal" in options else [".", ","]
            may_group = self._cells.str.contains(r",|^[^.]*\.\d{3}(\.|$)").any()
            if len(marks) > 1 and (not may_group or self._are_all(_IP_ADDRESS)):
                marks = ["."]
            declared = wanted if is_declared else None
            rivals: list[Parser] = [
                partial(
                    parsers.numbers,
                    decimal=mark,
                    declared=declared,
                    may_be_code=wanted is not Kind.FLOAT,
                )
                for mark in marks
            ]
            yield _Candidate(wanted or Kind.FLOAT, rivals, 'set `decimal` to "." or ",".')
        if may_be("boolean", Kind.BOOLEAN):
            yield _Candidate(Kind.BOOLEAN, [partial(parsers.booleans, declared=bool(wanted))])
        if may_be("clock", Kind.TIME):
            yield _Candidate(Kind.TIME, [parsers.times])
        if may_be("duration", Kind.DURATION):
            yield _Candidate(Kind.DURATION, [parsers.durations])
        if wanted is Kind.DURATION or (may_be("clock") and self._are_hours()):
            yield _Candidate(Kind.DURATION, [parsers.clock_durations])
        if may_be("list", Kind.SET):
            yield _Candidate(Kind.SET, [partial(parsers.bracketed_sets, declared=bool(wanted))])
        for start, kind in (("list", Kind.NUMBERS), ("point", Kind.POINT)):
            if may_be(start, kind):
                yield _Candidate(kind, [partial(read_objects, kind=kind)])
        if may_be("clock", Kind.ZONED_TIME) and (wanted or not self._are_all(_SPAN_OF_HOURS)):
            yield _Candidate(Kind.ZONED_TIME, [partial(read_objects, kind=Kind.ZONED_TIME)])
        if wanted is Kind.ZONED_DATETIME:
            yield _Candidate(wanted, [partial(read_objects, kind=wanted)])
        if wanted in (None, Kind.SET) and (separator := self._set_separator(bool(wanted))):
            self._separator = separator
            yield _Candidate(Kind.SET, [partial(parsers.sets, separator=separator)])

    def _are_all(self, pattern: str) -> bool:
        return self._cells.str.contains(pattern).all()

    def _are_hours(self) -> bool:
        """Whether the cells are sure to count hours and minutes.

        36:15 may be minutes and seconds, but not with seconds of its own or as a day's end.
        """
        return self._are_all(r":\d\d:|^([01]?\d|2[0-3]):\d\d$|^24:00$")

    def _set_separator(self, is_set: bool) -> str | None:
        """Find a separator that many cells hold, between members that recur in other company."""
        declared = self._options.get("set_separator")
        separators = [declared] if declared else ["|", ";"]
        for separator in separators:
            if self._is_all_sampled and not any(separator in cell for cell in self._sample):
                continue
            if not self._text.str.contains(separator, literal=True).any():
                continue
            if declared or is_set:
                return separator
            holding = self._cells.str.contains(separator, literal=True)
            is_prose = self._cells.str.contains(separator + " ", literal=True).any()
            if holding.sum() * 5 >= len(holding) and not is_prose:
                members = parsers.sets(self._text.drop_nulls(), separator).explode()
                in_cells = parsers.sets(self._cells, separator).explode()
                if members.n_unique() <= 0.8 * len(members) and in_cells.is_duplicated().any():
                    return separator
        return (declared or "|") if is_set else None

    def _decimal_mark(self) -> str | None:
        """Decide 1.234 or 1,234 by how the file writes other numbers, or leave it open.

        Only a column of nothing but numbers says anything.
        """
        shown = set()
        for column in self._raw.columns.values():
            if column.dtype != pl.String:
                continue
            cells = column.head(_NEIGHBOR_CELLS).drop_nulls()
            for mark in ".,":
                if cells.str.contains(_SHOWS_MARK[mark]).any():
                    cells = cells.filter(~cells.str.contains(parsers.MISSING))
                    if not parsers.numbers(cells, mark, Kind.FLOAT).has_nulls():
                        shown.add(mark)
        separator, has_commas = self._raw.separator, self._cells.str.contains(",").any()
        if has_commas and self._cells.str.contains(".", literal=True).any():
            return None
        # A column of 1,2 and 3 may hold lists, which is too little to turn 1.234 into 1234.
        if shown == {","} and (separator == ";" or (has_commas and separator != ",")):
            mark = ","
        elif "," in shown:
            return None
        elif shown or separator == "," or (separator != ";" and not has_commas):
            mark = "."
        else:
            return None
        if mark == "." and not has_commas:  # The usual reading, unless it makes counts fractions.
            return None if self._stored is Kind.INTEGER and separator != "," else mark
        self._report_mark(mark)
        return mark

    # What to report

    def _report_mark(self, mark: str) -> None:
        count = int(self._text.str.contains("[.,]").sum())
        text = f"`{self._name}` was read with the decimal mark {mark!r}. Set `decimal` if wrong."
        self._raw.guess(self._name, "decimal", count, text, mark)

    def _report_placeholders(self) -> None:
        placeholders = self._text.filter(self._text.str.contains(parsers.MISSING))
        for placeholder, count in sorted(placeholders.alias("cell").value_counts().rows()):
            text = f"{placeholder!r} in `{self._name}` was taken for missing, {count:,} times."
            self._raw.guess(self._name, "placeholder", count, text, placeholder)

    def _report_losses(self, kind: Kind, is_guess: bool) -> None:
        name, text = self._name, self._text
        if kind is Kind.SET and is_guess and self._separator:
            count = int(text.str.contains(self._separator, literal=True).sum())
            note = f"`{name}` was split at {self._separator!r} into a set. If wrong, set `kinds`."
            self._raw.guess(name, "set", count, note, self._separator)
        if kind in _LOSSES and (count := int(text.str.contains(_LOSSES[kind].pattern).sum())):
            self._raw.guess(
                name, "precision", count, f"{count:,} values of `{name}` {_LOSSES[kind].outcome}."
            )
