"""Parses dates and moments as people write them. A parser gives null where a cell does not fit."""

import datetime as dt
import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import polars as pl

from cliquescope.core.errors import LoadError
from cliquescope.core.values.columns import Kind
from cliquescope.core.values.object_text import read_each
from cliquescope.ingest.parsers import CLOCK_FORMATS, Parser, first_fit, without

MOMENTS = (Kind.DATE, Kind.DATETIME, Kind.INSTANT)
COUNTED_TIMES = {
    "epoch_seconds": (10**6, 0),
    "epoch_ms": (1000, 0),
    "spreadsheet": (86_400 * 10**6, 25_569),
}
"""Each count's unit in microseconds, and its value at the start of 1970."""

_WORD = r"[^\W\d_]"
_FORMATS = {
    r"\d{4}-\d\d?-\d\d?": ("%Y-%m-%d",),
    r"\d{4}/\d\d?/\d\d?": ("%Y/%m/%d",),
    r"\d\d?/\d\d?/\d{4}": ("%d/%m/%Y", "%m/%d/%Y"),
    r"\d\d?-\d\d?-\d{4}": ("%d-%m-%Y", "%m-%d-%Y"),
    r"\d\d?\.\d\d?\.\d{4}": ("%d.%m.%Y",),
    rf"\d\d? {_WORD}{{3,9}} \d{{4}}": ("%d %B %Y",),
    rf"\d\d?-{_WORD}{{3}}-\d{{4}}": ("%d-%b-%Y",),
    rf"{_WORD}{{3,9}} \d\d?, \d{{4}}": ("%B %d, %Y",),
}
_SHAPES = {f"^{shape}($|[ T,])": formats for shape, formats in _FORMATS.items()}
ANY_SHAPE = re.compile("|".join(_SHAPES))
_TIME_FIELD = re.compile(r"%[-_0]?[HIMSTRXprklc+s]|%\.?\d?f")
_DATE_FIELD = re.compile(r"%[-_0]?[YymdbBejFDxcGVUW+s]")
_ZONE_FIELD = re.compile(r"%[:#]*z|%\+")
_EXAMPLE = dt.datetime(2001, 11, 12, 13, 14, 15, tzinfo=dt.UTC)


class DateFormat(NamedTuple):
    """A strftime pattern, and the shape that a cell needs to be read by it."""

    format: str
    shape: str | None = None


def _strptime(cells: pl.Series, date_format: DateFormat, kind: Kind) -> pl.Series:
    format = date_format.format.replace(".%f", "%.f")
    try:
        # Polars would count the digits of %f from the right, and wants minutes with every hour.
        if "%f" in format or (re.search("%[HI]", format) and "%M" not in format):
            python_format = format.replace("%#z", "%z")
            moments = read_each(cells, lambda cell: dt.datetime.strptime(cell, python_format))
            values = pl.Series(moments).cast(kind.dtype)
        elif kind is Kind.TIME:
            return cells.str.to_time(format, strict=False)
        elif kind is Kind.DATE:
            values = cells.str.to_date(format, strict=False)
        else:
            values = cells.str.to_datetime(format, time_unit="us", strict=False)
    except pl.exceptions.PolarsError, pl.exceptions.PanicException, re.error:
        raise LoadError(
            f"{date_format.format!r} is no valid `date_format`", "write it like '%d/%m/%Y %H:%M'."
        ) from None
    if kind is Kind.TIME or values.null_count() == len(values):
        return values
    if date_format.shape:
        values = without(values, ~cells.str.contains(date_format.shape))
    years = values.dt.year()
    is_unfit = (years < 1) | (years > 9999)
    if (years < 1000).any():  # %Y also takes 24 for the year 24.
        is_spelt_out = pl.lit(cells).str.contains(pl.lit(years.cast(pl.String).str.zfill(4)))
        is_unfit |= (years < 1000) & ~pl.select(is_spelt_out).to_series()
    return without(values, is_unfit)


def _moments(
    cells: pl.Series, days: Sequence[DateFormat], whole: str | None, kind: Kind
) -> pl.Series:
    """Read cells by a `whole` pattern, or else as one of the `days` with any usual clock."""
    formats = [DateFormat(whole)] if whole else []
    if kind is Kind.INSTANT:
        cells = cells.str.replace(" ?(Z|UTC|GMT)$", "+00:00")
    zone = "%#z" if kind is Kind.INSTANT else ""
    clocks = [gap + clock + zone for gap in (" ", "T", ", ") for clock in CLOCK_FORMATS]
    endings = {Kind.DATE: [""], Kind.DATETIME: [*clocks, ""], Kind.INSTANT: clocks}[kind]
    formats += [DateFormat(day.format + ending, day.shape) for ending in endings for day in days]
    parsers = (partial(_strptime, date_format=date_format, kind=kind) for date_format in formats)
    return first_fit(cells, parsers, kind)


def _at_midnight(cells: pl.Series, parser: Parser) -> pl.Series:
    """Read cells as moments, and give the dates of those that are at midnight."""
    moments = parser(cells)
    return without(moments, moments.dt.time() != dt.time()).cast(pl.Date)


def _shapes_among(cells: pl.Series) -> Iterator[str]:
    while len(cells):
        sample = cells.head(50).to_list()
        shape = next((known for cell in sample for known in _SHAPES if re.match(known, cell)), None)
        if shape is None:
            return
        yield shape
        cells = cells.filter(~cells.str.contains(shape))


def candidates(
    cells: pl.Series, format: str | None, declared: Kind | None
) -> Iterator[tuple[Kind, list[Parser], str]]:
    """Yield each kind of moment that cells may be, its rival parsers, and a hint on choosing one.

    The user's `format` decides every cell of its shape. Cells of other shapes can stand among
    those, unless they leave the order of day and month open.
    """
    shapes, whole, own_days = list(_shapes_among(cells)), {}, []
    if format:
        # A zone's name, such as EST, may mean several. Only those of UTC are read.
        format = re.sub(" ?(%Z|Z|UTC|GMT)$", "%#z", format)
        time_field = _TIME_FIELD.search(format)
        if time_field and not _DATE_FIELD.search(format):
            if declared in (None, Kind.TIME):
                parser = partial(_strptime, date_format=DateFormat(format), kind=Kind.TIME)
                yield Kind.TIME, [parser], ""
            format = None
        else:
            day = format[: time_field.start()].rstrip(" ,T_-") if time_field else format
            own_days = [DateFormat(day)] if _DATE_FIELD.search(day) else []
            if time_field:
                whole[Kind.INSTANT if _ZONE_FIELD.search(format) else Kind.DATETIME] = format
            example = _EXAMPLE.strftime(day)
            shapes = [
                shape
                for shape in shapes
                if len(_SHAPES[shape]) == 1 and not re.match(shape, example)
            ]
    day_first, month_first = (
        [*own_days, *(DateFormat(_SHAPES[shape][order], shape) for shape in shapes)]
        for order in (0, -1)
    )
    rivals = [day_first] if day_first == month_first else [day_first, month_first]
    choices = next((_SHAPES[shape] for shape in shapes if len(_SHAPES[shape]) > 1), ())
    hint = f"set `date_format` to {' or '.join(map(repr, choices))}."

    def readers(kind: Kind) -> list[Parser]:
        return [partial(_moments, days=days, whole=whole.get(kind), kind=kind) for days in rivals]

    if not day_first and not whole:
        return
    for kind in MOMENTS:
        if declared in (None, kind):
            yield kind, readers(kind), hint
    if declared is Kind.DATE:
        at_midnight: list[Parser] = [
            partial(_at_midnight, parser=parser) for parser in readers(Kind.DATETIME)
        ]
        yield declared, at_midnight, hint


def counted_moments(cells: pl.Series, unit: str, kind: Kind) -> pl.Series:
    """Read numbers that count time in one of the units of `COUNTED_TIMES`."""
    size, start = COUNTED_TIMES[unit]
    counts = (cells.cast(pl.Float64, strict=False) - start) * (size / 1000)
    counts = without(counts, counts.abs() > 6e13)  # Beyond the years 70 to 3870.
    moments = (counts.round().cast(pl.Int64, strict=False) * 1000).cast(Kind.DATETIME.dtype)
    if kind is Kind.DATE:
        return _at_midnight(moments, lambda same: same)
    return moments.cast(kind.dtype)
