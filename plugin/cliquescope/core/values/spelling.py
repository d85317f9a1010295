"""Values as text, the way Neo4j's `toString` writes them."""

import datetime as dt
import json
import math
from decimal import Decimal
from typing import Any

import polars as pl

from cliquescope.core.values.durations import parts_of


def to_text(value: Any) -> str:
    match value:
        case bool():
            return str(value).lower()
        case float():
            return _float(value)
        case dt.datetime():
            offset = value.isoformat(timespec="seconds")[19:].replace("+00:00", "Z")
            return f"{value.date()}T{to_text(value.time())}{offset}"
        case dt.time() if value.tzinfo:
            offset = value.isoformat(timespec="seconds")[8:].replace("+00:00", "Z")
            return to_text(value.replace(tzinfo=None)) + offset
        case dt.time():
            return value.isoformat().rstrip("0") if value.microsecond else value.isoformat()
        case dt.timedelta():
            return str(parts_of(value))
    return str(value)


def written(value: Any) -> str:
    """Write a value as findings show it. A list is JSON."""
    if isinstance(value, list):
        return json.dumps(value, ensure_ascii=False, default=to_text)
    return to_text(value)


def texts_of(column: pl.Series) -> pl.Series:
    """Write a column's values as `written` does. Nulls stay."""
    if column.dtype in (pl.String, pl.Int64, pl.Boolean, pl.Date, pl.Null):
        return column.cast(pl.String)
    texts = [None if value is None else written(value) for value in column.to_list()]
    return pl.Series(texts, dtype=pl.String)


def _float(value: float) -> str:
    if math.isnan(value):
        return "NaN"
    if math.isinf(value):
        return "Infinity" if value > 0 else "-Infinity"
    if value == 0 or 1e-3 <= abs(value) < 1e7:
        return repr(value)
    digits, exponent = f"{Decimal(repr(value)).normalize():E}".split("E")
    if "." not in digits:
        digits += ".0"
    return f"{digits}E{int(exponent)}"
