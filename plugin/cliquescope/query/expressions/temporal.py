"""Dates and times: making them and taking them apart. They are exact to the microsecond."""

import datetime as dt
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import polars as pl

from cliquescope.core.errors import QueryError, suggest
from cliquescope.core.values.columns import Kind
from cliquescope.core.values.objects import POINT_FIELDS
from cliquescope.query.expressions import durations, points
from cliquescope.query.expressions.overloads import (
    columnwise,
    expression,
    map_rows,
    rowwise,
    select,
)
from cliquescope.query.values.columns import type_of
from cliquescope.query.values.types import Type

_DAYS = {Type.DATE, Type.DATETIME, Type.INSTANT}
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
FIELDS: dict[Type, dict[str, Any]] = {
    Type.DATE: _DATE_FIELDS,
    Type.TIME: _TIME_FIELDS,
    Type.DATETIME: _DATE_FIELDS | _TIME_FIELDS,
    Type.INSTANT: _DATE_FIELDS | _TIME_FIELDS | _EPOCH_FIELDS,
    Type.ZONED_TIME: _TIME_FIELDS,
    Type.DURATION: durations.FIELDS,
    Type.POINT: dict.fromkeys(POINT_FIELDS),
}
_DATE_PARTS, _TIME_PARTS = ["year", "month", "day"], ["hour", "minute", "second"]
_MAKERS: dict[str, tuple[Any, list[str], str]] = {
    "date": (dt.date, _DATE_PARTS, "2024-01-31"),
    "localtime": (dt.time, _TIME_PARTS, "18:30:00"),
    "time": (dt.time, _TIME_PARTS, "18:30:00+01:00"),
    "localdatetime": (dt.datetime, _DATE_PARTS + _TIME_PARTS, "2024-01-31T18:30:00"),
    "datetime": (dt.datetime, _DATE_PARTS + _TIME_PARTS, "2024-01-31T18:30:00Z"),
}
_ZONED = {"time", "datetime"}
_NANOSECONDS_IN = {"millisecond": 10**6, "microsecond": 10**3, "nanosecond": 1}
_STARTS: dict[str, Callable[[dt.date], dt.date]] = {
    "year": lambda day: day.replace(month=1, day=1),
    "quarter": lambda day: day.replace(month=day.month - (day.month - 1) % 3, day=1),
    "month": lambda day: day.replace(day=1),
    "week": lambda day: day - dt.timedelta(day.weekday()),
    "day": lambda day: day,
}


def _wall_clock(column: pl.Series) -> pl.Series:
    """Give what a clock at each value's own offset shows."""
    if column.dtype == pl.Object:
        return map_rows(lambda moment: moment.replace(tzinfo=None), column)
    return column.dt.replace_time_zone(None) if column.dtype == Kind.INSTANT.dtype else column


def field(column: pl.Series, name: str) -> pl.Series:
    kind = type_of(column)
    if name not in FIELDS[kind]:
        raise QueryError(f"A {kind} has no field `{name}`", suggest(name, FIELDS[kind], "fields"))
    if kind is Type.DURATION:
        return map_rows(partial(durations.field, name), column)
    if kind is Type.POINT:
        return map_rows(partial(points.field, name), column)
    if name in _EPOCH_FIELDS:
        column = pl.Series(
            [moment and moment.astimezone(dt.UTC) for moment in column], dtype=Kind.INSTANT.dtype
        )
    return select(FIELDS[kind][name], _wall_clock(column)).cast(pl.Int64)


def _parse(function: str, text: str) -> Any:
    maker, _, example = _MAKERS[function]
    try:
        value = maker.fromisoformat(text)
    except ValueError:
        value = None
    zoned = getattr(value, "tzinfo", None)
    if value is None or re.search(r"[.,]\d{7}| ", text) or (zoned and function not in _ZONED):
        raise QueryError(f"`{function}` does not support {text!r}", f"write it like '{example}'.")
    return value.replace(tzinfo=dt.UTC) if function in _ZONED and not zoned else value


def _offset(zone: object) -> dt.tzinfo:
    try:
        offset = dt.time.fromisoformat(f"00:00{'Z' if zone == 'UTC' else zone}").tzinfo
    except ValueError:
        offset = None
    if offset is None:
        raise QueryError(
            f"The time zone {zone!r} is not supported", "give an offset, like '+01:00'."
        )
    return offset


def _assemble(function: str, entries: dict[str, Any]) -> Any:
    maker, parts, _ = _MAKERS[function]
    given, extras = dict(entries), {}
    if function in _ZONED:
        extras["tzinfo"] = _offset(given.pop("timezone", "Z"))
    whole = all(type(amount) is int for amount in given.values())
    try:
        if whole and function == "datetime" and given.keys() in ({"epochSeconds"}, {"epochMillis"}):
            since = dt.timedelta(
                seconds=given.get("epochSeconds", 0), milliseconds=given.get("epochMillis", 0)
            )
            return (dt.datetime.fromtimestamp(0, dt.UTC) + since).astimezone(extras["tzinfo"])
        fractions = [
            name for name in _NANOSECONDS_IN if name in given and whole and "second" in given
        ]
        nanoseconds = sum(given.pop(name) * _NANOSECONDS_IN[name] for name in fractions)
        if not whole or not given or given.keys() != set(parts[: len(given)]):
            raise QueryError(
                f"`{function}` supports only whole {', '.join(parts)}, from the first on"
            )
        if nanoseconds % 1000:
            raise QueryError("Parts of a microsecond are not supported", "round the nanoseconds.")
        amounts = [given.get(part, 1 if part in _DATE_PARTS else 0) for part in parts]
        return maker(*amounts, *([nanoseconds // 1000] if fractions else []), **extras)
    except (ValueError, OverflowError, TypeError) as error:
        raise QueryError(f"This is not a valid {function}: {error}") from None


for _function in _MAKERS:
    rowwise(_function, Type.TEXT)(partial(_parse, _function))
    rowwise(_function, Type.MAP)(partial(_assemble, _function))

for _function, _kinds, _kind in (
    ("date", _DAYS, Kind.DATE),
    ("localdatetime", {Type.DATETIME, Type.INSTANT}, Kind.DATETIME),
    ("localtime", {Type.DATETIME, Type.INSTANT, Type.TIME, Type.ZONED_TIME}, Kind.TIME),
):
    columnwise(_function, _kinds)(
        partial(lambda kind, column: _wall_clock(column).cast(kind.dtype), _kind)
    )
expression("datetime", Type.DATETIME, build=lambda value: value.dt.replace_time_zone("UTC"))
columnwise("datetime", Type.INSTANT)(lambda column: column)


@rowwise("time", {Type.TIME, Type.ZONED_TIME, Type.DATETIME, Type.INSTANT})
def _zoned_time(moment: dt.time | dt.datetime) -> dt.time:
    time = moment.timetz() if isinstance(moment, dt.datetime) else moment
    return time if time.tzinfo else time.replace(tzinfo=dt.UTC)


CLOCKS = frozenset(_MAKERS)
"""Without an argument, these give the time at which the query began."""


@rowwise("date.truncate", Type.TEXT, _DAYS)
def _truncate(unit: str, moment: dt.date) -> dt.date:
    if unit not in _STARTS:
        raise QueryError(f"Cannot truncate to {unit!r}", suggest(unit, _STARTS, "units"))
    return _STARTS[unit](dt.date(moment.year, moment.month, moment.day))
