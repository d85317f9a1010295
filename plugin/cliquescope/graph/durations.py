"""Durations as Neo4j has them: months, days and time are separate, since their lengths vary."""

import datetime as dt
from typing import NamedTuple

DAY = 86_400_000_000


class Duration(NamedTuple):
    """A duration that no `timedelta` stands for, such as a month or 36 hours."""

    months: int
    days: int
    microseconds: int

    def __str__(self) -> str:
        years, months = split(self.months, 12)
        hours, rest = split(self.microseconds, 3_600_000_000)
        minutes, rest = split(rest, 60_000_000)
        seconds = f"{'-' * (rest < 0)}{abs(rest) // 1_000_000}.{abs(rest) % 1_000_000:06}"
        seconds = seconds.rstrip("0").rstrip(".")
        date, time = (
            "".join(
                f"{amount}{unit}"
                for amount, unit in zip(amounts, units, strict=True)
                if str(amount) != "0"
            )
            for amounts, units in (
                ((years, months, self.days), "YMD"),
                ((hours, minutes, seconds), "HMS"),
            )
        )
        return f"P{date}T{time}".removesuffix("T") if any(self) else "PT0S"


def split(amount: int, unit: int) -> tuple[int, int]:
    """Whole units and the rest, both with the amount's sign."""
    whole = abs(amount) // unit * (1 if amount > 0 else -1)
    return whole, amount - whole * unit


def duration_of(months: int, days: int, microseconds: int) -> Duration | dt.timedelta:
    """A `timedelta` stands for whole days and less than a day's time, of one sign."""
    if months or abs(microseconds) >= DAY or days * microseconds < 0 or abs(days) > 10**8:
        return Duration(months, days, microseconds)
    return dt.timedelta(days, microseconds=microseconds)


def parts_of(duration: Duration | dt.timedelta) -> Duration:
    if isinstance(duration, Duration):
        return duration
    return Duration(0, *split(duration // dt.timedelta.resolution, DAY))
