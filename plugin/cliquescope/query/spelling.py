"""Values as text, the way Neo4j's `toString` writes them."""

import datetime as dt
import math
from decimal import Decimal
from typing import Any


def to_text(value: Any) -> str:
    match value:
        case bool():
            return str(value).lower()
        case float():
            return _float(value)
        case dt.datetime():
            return f"{value.date()}T{to_text(value.time())}{'Z' if value.tzinfo else ''}"
        case dt.time():
            return value.isoformat().rstrip("0") if value.microsecond else value.isoformat()
        case dt.timedelta():
            return _duration(value)
    return str(value)


def _float(value: float) -> str:
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    if value == 0 or 1e-3 <= abs(value) < 1e7:
        return repr(value)
    digits, exponent = f"{Decimal(repr(value)).normalize():E}".split("E")
    return f"{digits if '.' in digits else digits + '.0'}E{int(exponent)}"


def _duration(value: dt.timedelta) -> str:
    sign, size = "-" * (value < dt.timedelta()), abs(value)
    seconds = f"{size.seconds % 60}.{size.microseconds:06}".rstrip("0").rstrip(".")
    amounts = (
        (size.days, "D"),
        (size.seconds // 3600, "H"),
        (size.seconds // 60 % 60, "M"),
        (seconds, "S"),
    )
    days, *clock = (
        f"{sign}{amount}{unit}" if str(amount) != "0" else "" for amount, unit in amounts
    )
    return f"P{days}T{''.join(clock)}".removesuffix("T") if size else "PT0S"
