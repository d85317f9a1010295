"""Converts values between the driver and typed columns."""

import datetime as dt
from typing import Any

import numpy as np
import polars as pl
from neo4j import spatial
from neo4j.time import Date, DateTime, Duration, Time

from cliquescope.core.values import durations
from cliquescope.core.values.columns import column_of, with_fixed_offset
from cliquescope.core.values.durations import duration_of, parts_of
from cliquescope.core.values.objects import Point, Unsupported

_PLAIN = {int, float, str, bool, type(None)}


_NATIVE = dt.date, dt.time, dt.timedelta, durations.Duration, Point, Unsupported  # From the jar.


def _native(value: Any) -> Any:
    """Convert one of the driver's values to a Python value, or else to `Unsupported`."""
    if type(value) in _PLAIN or isinstance(value, _NATIVE):
        return value
    if type(value) is list:
        return list(map(_native, value))
    try:
        if isinstance(value, Duration):
            return duration_of(
                value.months, value.days, value.seconds * 1_000_000 + value.nanoseconds // 1000
            )
        if isinstance(value, DateTime) and value.tzinfo:
            return with_fixed_offset(value.to_native())
        if isinstance(value, spatial.Point) and value.srid:
            return Point(value.srid, tuple(value))
        if isinstance(value, Time) and value.tzinfo:
            return value.to_native().replace(
                tzinfo=dt.timezone(value.utcoffset() or dt.timedelta())
            )
        if isinstance(value, Date | DateTime | Time):
            return value.to_native()
    except OverflowError, ValueError:
        pass
    if hasattr(value, "raw_data"):
        return Unsupported(_far_moment(value.raw_data))
    return Unsupported(value.hex() if isinstance(value, bytes | bytearray) else str(value))


def _far_moment(structure: Any) -> str:
    """Spell a moment whose year Python cannot hold, from the days or seconds that Bolt sent."""
    is_date, is_zoned = structure.tag == b"D", len(structure.fields) > 2
    text = str(np.datetime64(structure.fields[0], "D" if is_date else "s"))
    return ("" if text.startswith(("-", "0")) else "+") + text + ("Z" if is_zoned else "")


def from_driver(values: list[Any]) -> pl.Series:
    return column_of(values if set(map(type, values)) <= _PLAIN else list(map(_native, values)))


def to_driver(column: pl.Series, variable: str) -> tuple[list[Any], str]:
    """Give a column as a parameter, and the Cypher that makes a property of its item `variable`.

    The driver takes far longer over a date than the server does over its text.
    """
    if column.dtype == pl.Date:
        return column.dt.to_string("%Y-%m-%d").to_list(), f"date({variable})"
    values = column.to_list()
    if column.dtype in (pl.Object, pl.Duration):
        values = list(map(_for_driver, values))
    return values, variable


class _Offset(dt.tzinfo):
    """A fixed offset that can be asked about a time. The driver does, which `timezone` refuses."""

    def __init__(self, offset: dt.timedelta | None) -> None:
        self._offset = offset

    def utcoffset(self, _: object, /) -> dt.timedelta | None:
        return self._offset

    def dst(self, _: object, /) -> None:
        return None

    def tzname(self, _: object, /) -> None:
        return None


def _for_driver(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_for_driver, value))
    if isinstance(value, durations.Duration | dt.timedelta):
        months, days, microseconds = parts_of(value)  # The driver would mix their signs.
        return Duration(months=months, days=days, microseconds=microseconds)
    if isinstance(value, dt.time) and value.tzinfo:
        return value.replace(tzinfo=_Offset(value.utcoffset()))
    if isinstance(value, Point):
        maker = spatial.WGS84Point if value.is_geographic else spatial.CartesianPoint
        return maker(value.coordinates)
    return value
