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
from cliquescope.query import durations, points
from cliquescope.query.overloads import columnwise, expression, map_rows, rowwise, select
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
FIELDS: dict[str, dict[str, Any]] = {
    "date": _DATE_FIELDS,
    "time": _TIME_FIELDS,
    "datetime": _DATE_FIELDS | _TIME_FIELDS,
    "instant": _DATE_FIELDS | _TIME_FIELDS | _EPOCH_FIELDS,
    "zoned_time": _TIME_FIELDS,
    "duration": durations.FIELDS,
    "point": dict.fromkeys(POINT_FIELDS),
}
_DATE_PARTS, _TIME_PARTS = ["year", "month", "day"], ["hour", "minute", "second"]
_MAKERS: dict[str, tuple[Any, list[str], str]] = {
    "date": (dt.date, _DATE_PARTS, "2024-01-31"),
    "localtime": (dt.time, _TIME_PARTS, "18:30:00"),
    "localdatetime": (dt.datetime, _DATE_PARTS + _TIME_PARTS, "2024-01-31T18:30:00"),
    "datetime": (dt.datetime, _DATE_PARTS + _TIME_PARTS, "2024-01-31T18:30:00Z"),
}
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
    if kind == "duration":
        return map_rows(partial(durations.field, name), column)
    if kind == "point":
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
    if value is None or re.search(r"[.,]\d{7}| ", text) or (zoned and function != "datetime"):
        raise QueryError(f"`{function}` does not support {text!r}", f"write it like '{example}'.")
    return value.replace(tzinfo=dt.UTC) if function == "datetime" and not zoned else value


def _assemble(function: str, given: dict[str, Any]) -> Any:
    maker, parts, _ = _MAKERS[function]
    whole = all(type(amount) is int for amount in given.values())
    try:
        if whole and function == "datetime" and given.keys() in ({"epochSeconds"}, {"epochMillis"}):
            since = dt.timedelta(
                seconds=given.get("epochSeconds", 0), milliseconds=given.get("epochMillis", 0)
            )
            return dt.datetime.fromtimestamp(0, dt.UTC) + since
        if not whole or not given or given.keys() != set(parts[: len(given)]):
            raise QueryError(
                f"`{function}` takes only whole numbers for {', '.join(parts)}, from the first on"
            )
        value = maker(*(given.get(part, 1 if part in _DATE_PARTS else 0) for part in parts))
    except (ValueError, OverflowError) as error:
        raise QueryError(f"This is not a valid {function}: {error}") from None
    return value.replace(tzinfo=dt.UTC) if function == "datetime" else value


for _function in _MAKERS:
    rowwise(_function, "text")(partial(_parse, _function))
    rowwise(_function, "map")(partial(_assemble, _function))

for _function, _kinds, _kind in (
    ("date", _DAYS, Kind.DATE),
    ("localdatetime", {"datetime", "instant"}, Kind.DATETIME),
    ("localtime", {"datetime", "instant", "time", "zoned_time"}, Kind.TIME),
):
    columnwise(_function, _kinds)(
        partial(lambda kind, column: _wall_clock(column).cast(kind.dtype), _kind)
    )
expression("datetime", "datetime", build=lambda value: value.dt.replace_time_zone("UTC"))
columnwise("datetime", "instant")(lambda column: column)


@rowwise("time", "text")
def _zoned_time(text: str) -> dt.time:
    try:
        value = dt.time.fromisoformat(text)
    except ValueError:
        value = None
    if value is None or re.search(r"[.,]\d{7}| ", text):
        raise QueryError(f"`time` does not support {text!r}", "write it like '18:30:00+01:00'.")
    return value if value.tzinfo else value.replace(tzinfo=dt.UTC)


CLOCKS = frozenset(_MAKERS)
"""Without an argument, these give the time at which the query began."""


@rowwise("date.truncate", "text", _DAYS)
def _truncate(unit: str, moment: dt.date) -> dt.date:
    if unit not in _STARTS:
        raise QueryError(f"Cannot truncate to {unit!r}", suggest(unit, _STARTS, "units"))
    return _STARTS[unit](dt.date(moment.year, moment.month, moment.day))
