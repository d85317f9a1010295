"""Dates, times and durations: making them, taking them apart, and arithmetic."""

import datetime as dt
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import polars as pl

from cliquescope.graph.columns import Kind
from cliquescope.graph.errors import QueryError, suggest
from cliquescope.ingest import spellings
from cliquescope.query.overloads import columnwise, expression, select
from cliquescope.query.values import type_of

_DAYS = {"date", "datetime", "instant"}
_Fields = dict[str, Callable[[pl.Expr], pl.Expr]]
_DATE_FIELDS: _Fields = {
    "year": lambda value: value.dt.year(),
    "quarter": lambda value: value.dt.quarter(),
    "month": lambda value: value.dt.month(),
    "week": lambda value: value.dt.week(),
    "weekYear": lambda value: value.dt.iso_year(),
    "day": lambda value: value.dt.day(),
    "ordinalDay": lambda value: value.dt.ordinal_day(),
    "dayOfWeek": lambda value: value.dt.weekday(),
}
_TIME_FIELDS: _Fields = {
    "hour": lambda value: value.dt.hour(),
    "minute": lambda value: value.dt.minute(),
    "second": lambda value: value.dt.second(),
    "millisecond": lambda value: value.dt.millisecond(),
    "microsecond": lambda value: value.dt.microsecond(),
}
_EPOCH_FIELDS: _Fields = {
    "epochSeconds": lambda value: value.dt.epoch("s"),
    "epochMillis": lambda value: value.dt.epoch("ms"),
}
FIELDS = {
    "date": _DATE_FIELDS,
    "time": _TIME_FIELDS,
    "datetime": _DATE_FIELDS | _TIME_FIELDS,
    "instant": _DATE_FIELDS | _TIME_FIELDS | _EPOCH_FIELDS,
}


def field(column: pl.Series, name: str) -> pl.Series:
    fields = FIELDS[type_of(column)]
    if name not in fields:
        raise QueryError(
            f"A {type_of(column)} has no field `{name}`", suggest(name, fields, "fields")
        )
    return select(fields[name], column).cast(pl.Int64)


def _parse(kind: Kind, example: str, text: pl.Series) -> pl.Series:
    if kind is Kind.DURATION:
        parsed = spellings.durations(text)
    elif kind is Kind.TIME:
        parsed = spellings.times(text)
    else:
        parsed = spellings.moments(text, "%Y-%m-%d", kind)
    if kind is Kind.INSTANT:
        local = spellings.moments(text, "%Y-%m-%d", Kind.DATETIME)
        parsed = parsed.fill_null(local.dt.replace_time_zone("UTC"))
    if parsed.null_count() > text.null_count():
        wrong = text.filter(parsed.is_null()).drop_nulls()[0]
        raise QueryError(f"{wrong!r} is not a supported {kind}", f"write it like '{example}'.")
    return parsed


for _name, _kind, _example in (
    ("date", Kind.DATE, "2024-01-31"),
    ("localdatetime", Kind.DATETIME, "2024-01-31T18:30:00"),
    ("datetime", Kind.INSTANT, "2024-01-31T18:30:00Z"),
    ("localtime", Kind.TIME, "18:30:00"),
    ("duration", Kind.DURATION, "P2DT1H30M"),
):
    columnwise(_name, "text")(partial(_parse, _kind, _example))

expression("date", _DAYS, build=lambda value: value.cast(pl.Date))
expression(
    "localdatetime", {"datetime", "instant"}, build=lambda value: value.dt.replace_time_zone(None)
)
expression(
    "datetime", {"datetime", "instant"}, build=lambda value: value.dt.replace_time_zone("UTC")
)
expression("localtime", {"datetime", "instant", "time"}, build=lambda value: value.cast(pl.Time))


def _move(combine: Callable[[Any, Any], Any], moment: pl.Series, by: pl.Series) -> pl.Series:
    if moment.dtype == pl.Date:  # Only whole days move a date.
        by = select(lambda each: each.dt.total_days() * dt.timedelta(1), by)
    moved = select(combine, moment, by).cast(moment.dtype)
    if type_of(moved) in _DAYS and not moved.dt.year().is_between(1, 9999).all():
        raise QueryError("The result is outside the years 1 to 9999")
    return moved


for _symbol, _combine in (("+", operator.add), ("-", operator.sub)):
    columnwise(_symbol, {*_DAYS, "duration"}, "duration")(partial(_move, _combine))
