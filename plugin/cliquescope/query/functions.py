"""Functions of numbers, text and lists."""

import math
import re
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from cliquescope.core.errors import QueryError
from cliquescope.core.runtime.limits import require_memory
from cliquescope.core.values.spelling import to_text
from cliquescope.query.operators import narrow
from cliquescope.query.ordering import equal
from cliquescope.query.overloads import columnwise, expression, map_rows, rowwise
from cliquescope.query.values import (
    BYTES_PER_ITEM,
    MOMENT,
    NUMBER,
    NodeId,
    RelationshipId,
    align,
    from_values,
)

# Numbers


def _on_floats(function: Any, column: pl.Series) -> pl.Series:
    with np.errstate(all="ignore"):
        outcome = pl.Series(function(column.cast(pl.Float64).to_numpy()))
    return outcome.set(column.is_null(), None) if column.has_nulls() else outcome


for _name in (
    "ceil",
    "floor",
    "sqrt",
    "exp",
    "log",
    "log10",
    "sin",
    "cos",
    "tan",
    "asin",
    "acos",
    "atan",
    "degrees",
    "radians",
):
    columnwise(_name, NUMBER)(partial(_on_floats, getattr(np, _name)))
columnwise("abs", "integer")(lambda column: narrow(column.cast(pl.Int128).abs()))
columnwise("abs", "float")(pl.Series.abs)
expression(
    "sign", NUMBER, build=lambda value: value.cast(pl.Float64).fill_nan(0).sign().cast(pl.Int64)
)
expression("isNaN", NUMBER, build=lambda value: value.cast(pl.Float64).is_nan())
rowwise("atan2", NUMBER, NUMBER)(math.atan2)
rowwise("pi")(lambda: math.pi)
rowwise("e")(lambda: math.e)
# Ties go up, towards infinity, unless digits are given.
columnwise("round", NUMBER)(partial(_on_floats, lambda x: np.floor(x) + (x - np.floor(x) >= 0.5)))


@rowwise("round", NUMBER, "integer")
def _round(value: float, digits: int) -> float:
    if digits < 0:
        raise QueryError("`round` needs 0 or more digits")
    if not math.isfinite(value):
        return value
    if digits == 0:
        return float(math.floor(value) + (value % 1 >= 0.5))
    step = Decimal(1).scaleb(-min(digits, 330))
    return float(Decimal(repr(value)).quantize(step, ROUND_HALF_UP, Context(700))) + 0.0


# Conversion

_DECIMAL = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,4})?", re.ASCII)

rowwise("toString", {*NUMBER, *MOMENT, "zoned_time", "duration", "point", "boolean", "text"})(
    to_text
)
expression("toFloat", NUMBER, build=lambda value: value.cast(pl.Float64))
expression("toInteger", {"integer", "boolean"}, build=lambda value: value.cast(pl.Int64))
expression(
    "toInteger",
    "float",
    build=lambda value: (
        value.fill_nan(0)
        .clip(-(2.0**63), 2.0**63)
        .cast(pl.Int128)
        .clip(upper_bound=2**63 - 1)
        .cast(pl.Int64)
    ),
)
expression("toBoolean", {"integer", "boolean"}, build=lambda value: value.cast(pl.Boolean))
rowwise("toBoolean", "text")(lambda text: {"true": True, "false": False}.get(text.strip().lower()))


@rowwise("toFloat", "text")
def _parse_float(text: str) -> float | None:
    text = text.strip()
    if _DECIMAL.fullmatch(text) or text in ("NaN", "Infinity", "-Infinity"):
        return float(text)
    return None


@rowwise("toInteger", "text")
def _parse_integer(text: str) -> int | None:
    if not _DECIMAL.fullmatch(text):
        return None
    if not -(2**63) <= (number := Decimal(text)) < 2**63:
        raise QueryError(f"{text[:40]!r} is too large for an integer")
    return int(number)


# Text

# Java does not count no-break spaces.
_WHITESPACE = "".join(
    character
    for character in map(chr, range(0x3001))
    if character.isspace() and character not in "\x85\xa0\u2007\u202f"
)


def _counted(amount: int | None) -> int:
    if amount is None or amount < 0:
        raise QueryError("A position or length must be 0 or more")
    return amount


expression("toLower", "text", build=lambda text: text.str.to_lowercase())
expression("toUpper", "text", build=lambda text: text.str.to_uppercase())
expression("trim", "text", build=lambda text: text.str.strip_chars(_WHITESPACE))
expression("ltrim", "text", build=lambda text: text.str.strip_chars_start(_WHITESPACE))
expression("rtrim", "text", build=lambda text: text.str.strip_chars_end(_WHITESPACE))
expression("size", "text", build=lambda text: text.str.len_chars().cast(pl.Int64))
rowwise("left", "text", "integer")(lambda text, length: text[: _counted(length)])
rowwise("right", "text", "integer")(
    lambda text, length: text[max(0, len(text) - _counted(length)) :]
)
rowwise("substring", "text", "integer", "integer", optional=1)(
    lambda text, start, length=2**62: text[_counted(start) :][: _counted(length)]
)
rowwise("split", "text", "text")(
    lambda text, mark: text.split(mark) if mark else list(text) or [""]
)


@columnwise("replace", "text", "text", "text")
def _replace(*columns: pl.Series) -> pl.Series:
    growth = map_rows(lambda text, old, new: text.count(old) * len(new), *columns)
    require_memory(2 * int(growth.sum() or 0))
    return map_rows(str.replace, *columns)


# Lists and maps


@columnwise("size", "list")
def _size(lists: pl.Series) -> pl.Series:
    if isinstance(lists.dtype, pl.List):
        return lists.list.len().cast(pl.Int64)
    return map_rows(len, lists)


rowwise("nullIf", None, None, takes_null=True)(
    lambda value, other: None if equal(value, other) else value
)
rowwise("isEmpty", {"list", "map", "text"})(lambda value: not value)
rowwise("reverse", {"list", "text"})(lambda value: value[::-1])
rowwise("head", "list")(lambda items: items[0] if items else None)
rowwise("last", "list")(lambda items: items[-1] if items else None)
rowwise("tail", "list")(lambda items: items[1:])
rowwise("keys", "map")(list)
rowwise("properties", "map")(dict)
rowwise("length", "path")(lambda path: len(path.ids) // 2)
rowwise("nodes", "path")(lambda path: list(map(NodeId, path.ids[::2])))
rowwise("relationships", "path")(lambda path: list(map(RelationshipId, path.ids[1::2])))


def _numbers_between(first: int, last: int, step: int = 1) -> range:
    if step == 0:
        raise QueryError("The step of `range` cannot be 0")
    return range(first, last + (1 if step > 0 else -1), step)


@columnwise("range", "integer", "integer", "integer", optional=1)
def _range(*bounds: pl.Series) -> pl.Series:
    ranges = [
        None if None in row else _numbers_between(*row) for row in zip(*align(bounds), strict=True)
    ]
    items = sum((numbers.stop - numbers.start) // numbers.step for numbers in ranges if numbers)
    require_memory(items * BYTES_PER_ITEM)
    return from_values([None if numbers is None else list(numbers) for numbers in ranges])
