"""Functions of numbers and text, and conversions."""

import math
import re
from decimal import Context, Decimal
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from cliquescope.core.errors import QueryError, suggest
from cliquescope.core.runtime.limits import require_memory
from cliquescope.core.values.columns import nulls
from cliquescope.core.values.spelling import to_text
from cliquescope.query.expressions.operators import narrow
from cliquescope.query.expressions.overloads import (
    FORMS,
    apply,
    columnwise,
    expression,
    map_rows,
    rowwise,
)
from cliquescope.query.values.columns import (
    missing,
    type_of,
)
from cliquescope.query.values.lists import flatten, nest
from cliquescope.query.values.ordering import equal
from cliquescope.query.values.types import MOMENT, NUMBER, Type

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
columnwise("abs", Type.INTEGER)(lambda column: narrow(column.cast(pl.Int128).abs()))
columnwise("abs", Type.FLOAT)(pl.Series.abs)
expression(
    "sign", NUMBER, build=lambda value: value.cast(pl.Float64).fill_nan(0).sign().cast(pl.Int64)
)
expression("isNaN", NUMBER, build=lambda value: value.cast(pl.Float64).is_nan())
columnwise("cot", NUMBER)(partial(_on_floats, lambda angle: 1 / np.tan(angle)))
columnwise("haversin", NUMBER)(partial(_on_floats, lambda angle: (1 - np.cos(angle)) / 2))
rowwise("atan2", NUMBER, NUMBER)(math.atan2)
rowwise("pi")(lambda: math.pi)
rowwise("e")(lambda: math.e)
# Ties go up, towards infinity, unless digits are given.
columnwise("round", NUMBER)(partial(_on_floats, lambda x: np.floor(x) + (x - np.floor(x) >= 0.5)))


_ROUNDINGS = ("UP", "DOWN", "CEILING", "FLOOR", "HALF_UP", "HALF_DOWN", "HALF_EVEN")


@rowwise("round", NUMBER, Type.INTEGER, Type.TEXT, optional=1)
def _round(value: float, digits: int, mode: str | None = None) -> float:
    if digits < 0:
        raise QueryError("`round` needs 0 or more digits")
    if not math.isfinite(value):
        return value
    if digits == 0 and mode is None:
        return float(math.floor(value) + (value % 1 >= 0.5))
    if mode is not None and mode not in _ROUNDINGS:
        raise QueryError(f"`round` has no mode {mode!r}", suggest(mode, _ROUNDINGS, "modes"))
    step, rounding = Decimal(1).scaleb(-min(digits, 330)), f"ROUND_{mode or 'HALF_UP'}"
    return float(Decimal(repr(value)).quantize(step, rounding, Context(700))) + 0.0


# Conversion

_DECIMAL = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,4})?", re.ASCII)

rowwise(
    "toString",
    {*NUMBER, *MOMENT, Type.ZONED_TIME, Type.DURATION, Type.POINT, Type.BOOLEAN, Type.TEXT},
)(to_text)
columnwise("toFloat", NUMBER)(lambda column: column.cast(pl.Float64))
columnwise("toInteger", {Type.INTEGER, Type.BOOLEAN})(lambda column: column.cast(pl.Int64))


@columnwise("toInteger", Type.FLOAT)
def _truncate(column: pl.Series) -> pl.Series:
    """Drop the fraction. As in Java, NaN gives 0 and what is too large the nearest integer."""
    whole = column.cast(pl.Int64, strict=False)
    if whole.null_count() == column.null_count():
        return whole
    wide = column.fill_nan(0).clip(-(2.0**63), 2.0**63).cast(pl.Int128)
    return wide.clip(upper_bound=2**63 - 1).cast(pl.Int64)


expression("toBoolean", {Type.INTEGER, Type.BOOLEAN}, build=lambda value: value.cast(pl.Boolean))
rowwise("toBoolean", Type.TEXT)(
    lambda text: {"true": True, "false": False}.get(text.strip().lower())
)


@rowwise("toFloat", Type.TEXT)
def _parse_float(text: str) -> float | None:
    text = text.strip()
    if _DECIMAL.fullmatch(text) or text in ("NaN", "Infinity", "-Infinity"):
        return float(text)
    return None


@rowwise("toInteger", Type.TEXT)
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


expression("toLower", Type.TEXT, build=lambda text: text.str.to_lowercase())
expression("toUpper", Type.TEXT, build=lambda text: text.str.to_uppercase())
expression("trim", Type.TEXT, build=lambda text: text.str.strip_chars(_WHITESPACE))
expression("ltrim", Type.TEXT, build=lambda text: text.str.strip_chars_start(_WHITESPACE))
expression("rtrim", Type.TEXT, build=lambda text: text.str.strip_chars_end(_WHITESPACE))
expression("size", Type.TEXT, build=lambda text: text.str.len_chars().cast(pl.Int64))
for _name, _strip in (("btrim", str.strip), ("ltrim", str.lstrip), ("rtrim", str.rstrip)):
    rowwise(_name, Type.TEXT, Type.TEXT)(_strip)
for _name, _same in {
    "lower": "toLower",
    "upper": "toUpper",
    "btrim": "trim",
    "char_length": "size",
    "character_length": "size",
}.items():
    columnwise(_name, Type.TEXT)(partial(apply, _same))
rowwise("left", Type.TEXT, Type.INTEGER)(lambda text, length: text[: _counted(length)])
rowwise("right", Type.TEXT, Type.INTEGER)(
    lambda text, length: text[max(0, len(text) - _counted(length)) :]
)
rowwise("substring", Type.TEXT, Type.INTEGER, Type.INTEGER, optional=1)(
    lambda text, start, length=2**62: text[_counted(start) :][: _counted(length)]
)
rowwise("split", Type.TEXT, Type.TEXT)(
    lambda text, mark: text.split(mark) if mark else list(text) or [""]
)


@columnwise("replace", Type.TEXT, Type.TEXT, Type.TEXT)
def _replace(*columns: pl.Series) -> pl.Series:
    growth = map_rows(lambda text, old, new: text.count(old) * len(new), *columns)
    require_memory(2 * int(growth.sum() or 0))
    return map_rows(str.replace, *columns)


# Any value

rowwise("nullIf", None, None, takes_null=True)(
    lambda value, other: None if equal(value, other) else value
)


def _or_null(name: str, values: pl.Series) -> pl.Series:
    """Convert values of one type, or give nulls if that type cannot be converted."""
    if any(form.fits([type_of(values)]) for form in FORMS[name.lower()]):
        return apply(name, values)
    return nulls(len(values))


def _each_or_null(name: str, lists: pl.Series) -> pl.Series:
    sizes, items = flatten(lists)
    return nest(apply(f"{name}OrNull", items) if len(items) else items, sizes, missing(lists))


for _name in ("toString", "toInteger", "toFloat", "toBoolean"):
    columnwise(f"{_name}OrNull", None)(partial(_or_null, _name))
    columnwise(f"{_name}List", Type.LIST)(partial(_each_or_null, _name))
