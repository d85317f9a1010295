"""Durations: making them, taking them apart, and moving dates and times by them."""

import calendar
import datetime as dt
import re
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import Any

from cliquescope.core.errors import QueryError
from cliquescope.core.values.durations import DAY, ISO_DURATION, duration_of, parts_of, split
from cliquescope.query.expressions.overloads import rowwise
from cliquescope.query.values.types import MOMENT, Type

_SECOND = 1_000_000
_MONTHS, _DAYS, _TIME = range(3)  # The parts of a duration, in the order of `parts_of`.
# Each unit, with the part of a duration that it counts in and its size there.
_UNITS = {
    "years": (_MONTHS, 12),
    "months": (_MONTHS, 1),
    "weeks": (_DAYS, 7),
    "days": (_DAYS, 1),
    "hours": (_TIME, 3600 * _SECOND),
    "minutes": (_TIME, 60 * _SECOND),
    "seconds": (_TIME, _SECOND),
    "milliseconds": (_TIME, 1000),
    "microseconds": (_TIME, 1),
}
_ISO = re.compile(ISO_DURATION, re.ASCII)
FIELDS = {
    **dict.fromkeys(_UNITS),
    "monthsOfYear": ("months", 12),
    "minutesOfHour": ("minutes", 60),
    "secondsOfMinute": ("seconds", 60),
}


def field(name: str, duration: Any) -> int:
    if within := FIELDS[name]:
        unit, cycle = within
        _, rest = split(field(unit, duration), cycle)
        return rest
    part, size = _UNITS[name]
    amount = parts_of(duration)[part]
    # Neo4j keeps whole seconds rounded down, and a fraction that is never negative.
    if size > _SECOND:
        amount = amount // _SECOND * _SECOND
    elif part == _TIME:
        return amount // size
    whole, _ = split(amount, size)
    return whole


def _checked(*parts: int) -> Any:
    if any(abs(part) >= 2**63 for part in parts):
        raise QueryError("The duration is too long")
    return duration_of(*parts)


def _of_units(amounts: dict[str, Any]) -> Any:
    parts = [0, 0, 0]
    for name, amount in amounts.items():
        part, size = _UNITS[name]
        parts[part] += int(amount * size)
    return _checked(*parts)


@rowwise("duration", Type.MAP)
def _assemble(amounts: dict[str, Any]) -> Any:
    if (
        not amounts
        or amounts.keys() - _UNITS.keys()
        or any(type(amount) is not int for amount in amounts.values())
    ):
        raise QueryError(f"`duration` supports only whole numbers for {', '.join(_UNITS)}")
    return _of_units(amounts)


@rowwise("duration", Type.TEXT)
def _parse(text: str) -> Any:
    match = _ISO.fullmatch(text)
    if not match or not any(match.groups()):
        raise QueryError(f"`duration` does not support {text!r}", "write it like 'P1Y2M3DT4H30M'.")
    amounts = zip(_UNITS, match.groups(), strict=False)
    return _of_units({name: Decimal(amount) for name, amount in amounts if amount})


def _combine(sign: int, first: Any, second: Any) -> Any:
    return _checked(*(a + sign * b for a, b in zip(parts_of(first), parts_of(second), strict=True)))


def total(durations: list[Any]) -> Any:
    """Add durations part by part. As for numbers, the sum of none is 0."""
    return _checked(*map(sum, zip(*map(parts_of, durations), strict=True))) if durations else 0


def _scale(duration: Any, factor: int) -> Any:
    return _checked(*(part * factor for part in parts_of(duration)))


def _add_months(moment: Any, months: int) -> Any:
    year, month = divmod(moment.year * 12 + moment.month - 1 + months, 12)
    return moment.replace(
        year=year, month=month + 1, day=min(moment.day, calendar.monthrange(year, month + 1)[1])
    )


def _move(sign: int, moment: Any, duration: Any) -> Any:
    months, days, time = (sign * part for part in parts_of(duration))
    try:
        if isinstance(moment, dt.time):
            on_some_day = dt.datetime.combine(dt.date(2000, 1, 1), moment)
            return (on_some_day + dt.timedelta(microseconds=time % DAY)).timetz()
        if not isinstance(moment, dt.datetime):  # Only whole days move a date.
            whole_days, _ = split(sign * time // _SECOND * _SECOND, DAY)
            days, time = days + sign * whole_days, 0
        return _add_months(moment, months) + dt.timedelta(days, microseconds=time)
    except ValueError, OverflowError:
        raise QueryError("The result is outside the years 1 to 9999") from None


def _difference(part: int | None, first: dt.date, second: dt.date) -> Any:
    """Measure from one moment to another: whole months, then whole days, then time.

    Given a `part`, measure everything in that one part instead.
    """
    if getattr(first, "tzinfo", None) and isinstance(second, dt.datetime) and second.tzinfo:
        second = second.astimezone(first.tzinfo)  # type: ignore[attr-defined]
    start, end = (
        moment.replace(tzinfo=None)
        if isinstance(moment, dt.datetime)
        else dt.datetime.combine(moment, dt.time())
        for moment in (first, second)
    )
    # The last day counts only once its time has come.
    last = end.date()
    if last > start.date() and end.time() < start.time():
        last -= dt.timedelta(1)
    elif last < start.date() and end.time() > start.time():
        last += dt.timedelta(1)
    # With 32 days to every month, the days only decide whether the last month is whole.
    months_apart = (last.year - start.year) * 12 + last.month - start.month
    months, _ = split(months_apart * 32 + last.day - start.day, 32)
    if part == _MONTHS:
        return duration_of(months, 0, 0)
    if part is not None:
        months = 0
    time = (end - _add_months(start, months)) // dt.timedelta.resolution
    if part == _TIME:
        return duration_of(0, 0, time)
    days, rest = split(time, DAY)
    return duration_of(months, days, rest if part is None else 0)


_MOVABLE = MOMENT | {Type.ZONED_TIME}
_forms: list[tuple[str, Any, Any, Callable[[Any, Any], Any]]] = [
    ("+", Type.DURATION, Type.DURATION, partial(_combine, 1)),
    ("-", Type.DURATION, Type.DURATION, partial(_combine, -1)),
    ("+", _MOVABLE, Type.DURATION, partial(_move, 1)),
    ("-", _MOVABLE, Type.DURATION, partial(_move, -1)),
    ("+", Type.DURATION, _MOVABLE, lambda duration, moment: _move(1, moment, duration)),
    ("*", Type.DURATION, Type.INTEGER, _scale),
    ("*", Type.INTEGER, Type.DURATION, lambda factor, duration: _scale(duration, factor)),
]
for _name, _part in (
    ("between", None),
    ("inMonths", _MONTHS),
    ("inDays", _DAYS),
    ("inSeconds", _TIME),
):
    _forms.append(
        (
            f"duration.{_name}",
            MOMENT - {Type.TIME},
            MOMENT - {Type.TIME},
            partial(_difference, _part),
        )
    )
for _name, _left, _right, _function in _forms:
    rowwise(_name, _left, _right)(_function)
