"""Durations: making them, taking them apart, and moving dates and times by them."""

import calendar
import datetime as dt
import re
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import Any

from cliquescope.graph.durations import DAY, duration_of, parts_of, split
from cliquescope.graph.errors import QueryError
from cliquescope.query.overloads import rowwise
from cliquescope.query.values import MOMENT

_SECOND = 1_000_000
# Each unit, with the part of a duration that it counts in and its size there.
_UNITS = {
    "years": (0, 12),
    "months": (0, 1),
    "weeks": (1, 7),
    "days": (1, 1),
    "hours": (2, 3600 * _SECOND),
    "minutes": (2, 60 * _SECOND),
    "seconds": (2, _SECOND),
    "milliseconds": (2, 1000),
    "microseconds": (2, 1),
}
_ISO = re.compile(
    r"P(?:(-?\d{1,9})Y)?(?:(-?\d{1,9})M)?(?:(-?\d{1,9})W)?(?:(-?\d{1,9})D)?"
    r"(?:T(?:(-?\d{1,9})H)?(?:(-?\d{1,9})M)?(?:(-?\d{1,12}(?:\.\d{1,6})?)S)?)?",
    re.ASCII,
)
FIELDS = {
    **dict.fromkeys(_UNITS),
    "monthsOfYear": ("months", 12),
    "minutesOfHour": ("minutes", 60),
    "secondsOfMinute": ("seconds", 60),
}


def field(name: str, duration: Any) -> int:
    if within := FIELDS[name]:
        return split(field(within[0], duration), within[1])[1]
    part, size = _UNITS[name]
    amount = parts_of(duration)[part]
    # Neo4j keeps whole seconds rounded down, and a fraction that is never negative.
    return (
        split(amount // _SECOND * _SECOND, size)[0]
        if size > _SECOND
        else amount // size
        if part == 2
        else split(amount, size)[0]
    )


def _checked(*parts: int) -> Any:
    if any(abs(each) >= 2**63 for each in parts):
        raise QueryError("The duration is too long")
    return duration_of(*parts)


def _total(amounts: dict[str, Any]) -> Any:
    parts = [0, 0, 0]
    for name, amount in amounts.items():
        parts[_UNITS[name][0]] += int(amount * _UNITS[name][1])
    return _checked(*parts)


@rowwise("duration", "map")
def _assemble(amounts: dict[str, Any]) -> Any:
    if (
        not amounts
        or amounts.keys() - _UNITS.keys()
        or any(type(each) is not int for each in amounts.values())
    ):
        raise QueryError(f"`duration` supports only whole numbers for {', '.join(_UNITS)}")
    return _total(amounts)


@rowwise("duration", "text")
def _parse(text: str) -> Any:
    match = _ISO.fullmatch(text)
    if not match or not any(match.groups()):
        raise QueryError(f"`duration` does not support {text!r}", "write it like 'P1Y2M3DT4H30M'.")
    return _total(
        {
            name: Decimal(amount)
            for name, amount in zip(_UNITS, match.groups(), strict=False)
            if amount
        }
    )


def _combine(sign: int, first: Any, second: Any) -> Any:
    return _checked(*(a + sign * b for a, b in zip(parts_of(first), parts_of(second), strict=True)))


def _scale(duration: Any, factor: int) -> Any:
    return _checked(*(each * factor for each in parts_of(duration)))


def _add_months(moment: Any, months: int) -> Any:
    year, month = divmod(moment.year * 12 + moment.month - 1 + months, 12)
    return moment.replace(
        year=year, month=month + 1, day=min(moment.day, calendar.monthrange(year, month + 1)[1])
    )


def _move(sign: int, moment: Any, duration: Any) -> Any:
    months, days, time = (sign * each for each in parts_of(duration))
    try:
        if isinstance(moment, dt.time):
            return (
                dt.datetime.combine(dt.date(2000, 1, 1), moment)
                + dt.timedelta(microseconds=time % DAY)
            ).time()
        if not isinstance(moment, dt.datetime):  # Only whole days move a date.
            days, time = days + sign * split(sign * time // _SECOND * _SECOND, DAY)[0], 0
        return _add_months(moment, months) + dt.timedelta(days, microseconds=time)
    except (ValueError, OverflowError):
        raise QueryError("The result is outside the years 1 to 9999") from None


def _difference(part: int | None, first: dt.date, second: dt.date) -> Any:
    """Whole months, then whole days, then time; or else everything in one of those parts."""
    if getattr(first, "tzinfo", None) and isinstance(second, dt.datetime) and second.tzinfo:
        second = second.astimezone(first.tzinfo)  # type: ignore[attr-defined]
    start, end = (
        each.replace(tzinfo=None)
        if isinstance(each, dt.datetime)
        else dt.datetime.combine(each, dt.time())
        for each in (first, second)
    )
    # The last day counts only once its time has come.
    last = end.date() - dt.timedelta(
        (end > start and end.time() < start.time() and end.date() > start.date())
        - (end.date() < start.date() and end.time() > start.time())
    )
    months = split(
        (last.year - start.year) * 384 + (last.month - start.month) * 32 + last.day - start.day, 32
    )[0]
    if part == 0:
        return duration_of(months, 0, 0)
    months *= part is None
    time = (end - _add_months(start, months)) // dt.timedelta.resolution
    days, rest = split(time, DAY)
    return (
        duration_of(0, 0, time)
        if part == 2
        else duration_of(months, days, rest if part is None else 0)
    )


_forms: list[tuple[str, Any, Any, Callable[[Any, Any], Any]]] = [
    ("+", "duration", "duration", partial(_combine, 1)),
    ("-", "duration", "duration", partial(_combine, -1)),
    ("+", MOMENT, "duration", partial(_move, 1)),
    ("-", MOMENT, "duration", partial(_move, -1)),
    ("+", "duration", MOMENT, lambda duration, moment: _move(1, moment, duration)),
    ("*", "duration", "integer", _scale),
    ("*", "integer", "duration", lambda factor, duration: _scale(duration, factor)),
]
for _name, _part in (("between", None), ("inMonths", 0), ("inDays", 1), ("inSeconds", 2)):
    _forms.append(
        (f"duration.{_name}", MOMENT - {"time"}, MOMENT - {"time"}, partial(_difference, _part))
    )
for _name, _left, _right, _function in _forms:
    rowwise(_name, _left, _right)(_function)
