"""Values between the driver and typed columns."""

import datetime as dt
from dataclasses import dataclass
from typing import Any

import polars as pl
from neo4j.time import Date, DateTime, Duration, Time

from cliquescope.graph import durations
from cliquescope.graph.columns import column_of, with_fixed_offset
from cliquescope.graph.durations import duration_of, parts_of

_PLAIN = {int, float, str, bool, type(None)}


@dataclass(frozen=True)
class Unsupported:
    """A value that no attribute kind holds, such as a point. It can be returned, but not used."""

    text: str

    def __str__(self) -> str:
        return self.text


_NATIVE = dt.date, dt.time, dt.timedelta, durations.Duration, Unsupported  # As the jar sends them.


def _native(value: Any) -> Any:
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
        if isinstance(value, Date | DateTime) or (isinstance(value, Time) and not value.tzinfo):
            return value.to_native()
    except (OverflowError, ValueError):
        pass
    # For a year that Python cannot hold, the driver gives a placeholder with the error.
    return Unsupported(f"unreadable: {value.error}" if hasattr(value, "error") else str(value))


def from_driver(values: list[Any]) -> pl.Series:
    return column_of(values if set(map(type, values)) <= _PLAIN else list(map(_native, values)))


def to_driver(column: pl.Series, variable: str) -> tuple[list[Any], str]:
    """A column as a parameter, and the Cypher that makes a property of its item `variable`.

    The driver takes far longer over a date than the server does over its text.
    """
    if column.dtype == pl.Date:
        return column.dt.to_string("%Y-%m-%d").to_list(), f"date({variable})"
    values = column.to_list()
    return (
        list(map(_for_driver, values)) if column.dtype in (pl.Object, pl.Duration) else values
    ), variable


def _for_driver(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_for_driver, value))
    if isinstance(value, durations.Duration | dt.timedelta):
        months, days, microseconds = parts_of(value)  # The driver would mix their signs.
        return Duration(months=months, days=days, microseconds=microseconds)
    return value.text if isinstance(value, Unsupported) else value
