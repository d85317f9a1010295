"""Durations as Neo4j has them: months, days and time are separate, since their lengths vary."""

import datetime as dt
from typing import NamedTuple

DAY = 86_400_000_000
ISO_DURATION = (
    r"P(?:(-?\d{1,9})Y)?(?:(-?\d{1,9})M)?(?:(-?\d{1,9})W)?(?:(-?\d{1,9})D)?"
    r"(?:T(?:(-?\d{1,9})H)?(?:(-?\d{1,9})M)?(?:(-?\d{1,12}(?:\.\d{1,6}0*)?)S)?)?"
)
"""Its groups are the years, months, weeks, days, hours, minutes and seconds."""


class Duration(NamedTuple):
    """A duration that no `timedelta` stands for, such as a month or 36 hours."""

    months: int
    days: int
    microseconds: int

    def __str__(self) -> str:
        years, months = split(self.months, 12)
        hours, rest = split(self.microseconds, 3_600_000_000)
        minutes, rest = split(rest, 60_000_000)
        sign = "-" if rest < 0 else ""
        whole, fraction = divmod(abs(rest), 1_000_000)
        seconds = f"{sign}{whole}.{fraction:06}".rstrip("0").rstrip(".")
        date = _with_units((years, months, self.days), "YMD")
        time = _with_units((hours, minutes, seconds), "HMS")
        return f"P{date}T{time}".removesuffix("T") if any(self) else "PT0S"


def _with_units(amounts: tuple[int | str, ...], units: str) -> str:
    """Write each amount that is not 0, followed by the letter of its unit."""
    pairs = zip(amounts, units, strict=True)
    return "".join(f"{amount}{unit}" for amount, unit in pairs if str(amount) != "0")


def split(amount: int, unit: int) -> tuple[int, int]:
    """Whole units and the rest, both with the amount's sign."""
    whole = abs(amount) // unit * (1 if amount > 0 else -1)
    return whole, amount - whole * unit


def duration_of(months: int, days: int, microseconds: int) -> Duration | dt.timedelta:
    """Make a `timedelta` if one stands for these parts, or else a `Duration`.

    A `timedelta` stands for whole days and less than a day's time, of one sign.
    """
    if months or abs(microseconds) >= DAY or days * microseconds < 0 or abs(days) > 10**8:
        return Duration(months, days, microseconds)
    return dt.timedelta(days, microseconds=microseconds)


def parts_of(duration: Duration | dt.timedelta) -> Duration:
    """Give the months, days and microseconds of either form of duration."""
    if isinstance(duration, Duration):
        return duration
    return Duration(0, *split(duration // dt.timedelta.resolution, DAY))
