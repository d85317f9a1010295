"""Operators, with Neo4j's meaning where polars has another: NaN, overflow, division and nulls."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from cliquescope.core.errors import QueryError
from cliquescope.core.runtime.limits import require_memory
from cliquescope.core.values.columns import nulls
from cliquescope.core.values.spelling import to_text
from cliquescope.query.expressions.overloads import (
    apply,
    columnwise,
    expression,
    map_rows,
    rowwise,
    select,
)
from cliquescope.query.expressions.regex import whole_match
from cliquescope.query.values.columns import (
    align,
    type_of,
)
from cliquescope.query.values.ordering import compare, equal
from cliquescope.query.values.types import NUMBER, Type

Binary = Callable[[Any, Any], Any]

COMPARISONS: dict[str, Binary] = {
    "=": operator.eq,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
NESTED = {Type.LIST, Type.MAP, Type.PATH, Type.OTHER}
EXACT_FLOATS = 2**53
_TRUE, _INFINITY = pl.Series([True]), pl.Series([np.inf])


def largest(column: pl.Series) -> int:
    """Give the largest absolute value in a column of integers."""
    return max(abs(int(column.max() or 0)), abs(int(column.min() or 0)))  # type: ignore[arg-type]


# Comparison


def _compare(symbol: str, left: pl.Series, right: pl.Series) -> pl.Series:
    test, types = COMPARISONS[symbol], {type_of(left), type_of(right)}
    ordering = symbol not in ("=", "<>")
    if len(types) > 1 and types != NUMBER:
        if ordering:
            return nulls(len(align([left, right])[0]))
        return select(
            lambda a, b: pl.when(a.is_not_null() & b.is_not_null()).then(symbol == "<>"),
            *_flags(left, right),
        )
    if (
        types & NESTED
        or pl.Object in (left.dtype, right.dtype)
        or (ordering and types == {Type.DURATION})
    ):
        return map_rows(partial(_compare_values, symbol), left, right)
    if Type.FLOAT not in types:
        return pl.Series(test(left, right))
    if not (left.has_nulls() or right.has_nulls()) and left.dtype == right.dtype:
        return pl.Series(test(left.to_numpy(), right.to_numpy()))
    if types == NUMBER and largest(left if left.dtype == pl.Int64 else right) > EXACT_FLOATS:
        return map_rows(test, left, right)  # Python compares integers with floats exactly.
    if any(map(_has_nan, (left, right))):
        numbers = left.cast(pl.Float64), right.cast(pl.Float64)
        unordered = select(
            lambda a, b: a.is_nan().cast(pl.Int8) + b.is_nan().cast(pl.Int8) > 0, *numbers
        )
        outcome = select(test, *numbers)
        return outcome | unordered if symbol == "<>" else outcome & ~unordered
    if types == NUMBER:
        left, right = left.cast(pl.Float64), right.cast(pl.Float64)
    return pl.Series(test(left, right))


def _has_nan(column: pl.Series) -> bool:
    """Look for NaN, which polars sorts above infinity. That is quicker than `is_nan` to start."""
    return isinstance(column.dtype, pl.Float64) and (column > _INFINITY).any()


def _flags(*columns: pl.Series) -> list[pl.Series]:
    """Make columns that keep only where the given ones are null."""
    return [column.is_not_null().replace(False, None) for column in columns]


def _compare_values(symbol: str, left: Any, right: Any) -> bool | None:
    if symbol in ("=", "<>"):
        same = equal(left, right)
        return None if same is None else same == (symbol == "=")
    if symbol in ("<=", ">=") and equal(left, right):
        return True
    sign = compare(left, right)
    return None if sign is None else bool(COMPARISONS[symbol](sign, 0))


for _symbol in COMPARISONS:
    columnwise(_symbol, None, None)(partial(_compare, _symbol))


# Logic


def _logic(combine: Binary, left: pl.Series, right: pl.Series) -> pl.Series:
    booleans = [
        column if column.dtype == pl.Boolean else nulls(len(column)).cast(pl.Boolean)
        for column in (left, right)
    ]
    return pl.Series(combine(*booleans))


columnwise("AND", Type.BOOLEAN, Type.BOOLEAN, takes_null=True)(partial(_logic, operator.and_))
columnwise("OR", Type.BOOLEAN, Type.BOOLEAN, takes_null=True)(partial(_logic, operator.or_))
expression("XOR", Type.BOOLEAN, Type.BOOLEAN, build=operator.xor)
columnwise("NOT", Type.BOOLEAN)(lambda column: column ^ _TRUE)
columnwise("IS NULL", None, takes_null=True)(pl.Series.is_null)
columnwise("IS NOT NULL", None, takes_null=True)(pl.Series.is_not_null)


# Arithmetic


def narrow(wide: pl.Series) -> pl.Series:
    """Cast 128-bit integers back to 64 bits, and refuse any that overflow."""
    narrowed = wide.cast(pl.Int64, strict=False)
    if narrowed.null_count() > wide.null_count():
        raise QueryError("The result is too large for an integer", "convert with toFloat() first.")
    return narrowed


def _integers(combine: Binary, left: pl.Series, right: pl.Series) -> pl.Series:
    if max(largest(left), largest(right)) < 2**31:
        return select(combine, left, right)
    return narrow(select(combine, left.cast(pl.Int128), right.cast(pl.Int128)))


def _refuse_zero(divisors: pl.Series) -> None:
    if divisors.dtype == pl.Int64 and (divisors == 0).any():
        raise QueryError(
            "Division by zero", "test the divisor first, or convert it with toFloat()."
        )


def _divide(left: pl.Series, right: pl.Series) -> pl.Series:
    """Divide as Neo4j does: an integer 0 divides nothing, not even a float or a null."""
    if not len(left):
        left, right = align([left, right])
    _refuse_zero(right)
    if any(column.null_count() == len(column) for column in (left, right)):
        return nulls(len(align([left, right])[0]))
    if left.dtype == right.dtype == pl.Int64:
        return _integers(lambda a, b: a.abs() // b.abs() * a.sign() * b.sign(), left, right)
    return _floats(np.divide, left, right)


def _remainder(left: pl.Series, right: pl.Series) -> pl.Series:
    _refuse_zero(select(lambda a, b: pl.when(a.is_not_null()).then(b), left, right))
    return _integers(lambda a, b: a.abs() % b.abs() * a.sign(), left, right)


def _floats(combine: Binary, left: pl.Series, right: pl.Series) -> pl.Series:
    """Compute in numpy, since polars turns a division by a constant into a multiplication."""
    with np.errstate(all="ignore"):
        outcome = pl.Series(
            combine(*(column.cast(pl.Float64).to_numpy() for column in (left, right)))
        )
    if not (left.has_nulls() or right.has_nulls()):
        return outcome
    return select(
        lambda a, b, c: pl.when(a.is_not_null() & b.is_not_null()).then(c), left, right, outcome
    )


def _power(base: Any, exponent: Any) -> Any:
    undefined = np.isnan(exponent) | ((np.abs(base) == 1) & np.isinf(exponent))
    return np.where(undefined, np.nan, np.power(base, exponent))


for _symbol, _combine in (("+", operator.add), ("-", operator.sub), ("*", operator.mul)):
    columnwise(_symbol, Type.INTEGER, Type.INTEGER)(partial(_integers, _combine))
    columnwise(_symbol, NUMBER, NUMBER)(partial(_floats, _combine))
columnwise("/", NUMBER, NUMBER, takes_null=True)(_divide)
columnwise("%", Type.INTEGER, Type.INTEGER)(_remainder)
for _symbol, _combine in (("%", np.fmod), ("^", _power)):
    columnwise(_symbol, NUMBER, NUMBER)(partial(_floats, _combine))
columnwise("negate", Type.INTEGER)(lambda column: apply("-", pl.Series([0]), column))
expression("negate", Type.FLOAT, build=operator.neg)
columnwise("keep", NUMBER)(lambda column: column)

# Text


@columnwise("||", Type.TEXT, Type.TEXT)
@columnwise("+", Type.TEXT, Type.TEXT)
def _join_text(left: pl.Series, right: pl.Series) -> pl.Series:
    require_memory(sum(int(column.estimated_size()) for column in align([left, right])) * 2)
    return select(operator.add, left, right)


rowwise("+", Type.TEXT, {*NUMBER, Type.BOOLEAN})(lambda text, value: text + to_text(value))
rowwise("+", {*NUMBER, Type.BOOLEAN}, Type.TEXT)(lambda value, text: to_text(value) + text)

expression("STARTS", Type.TEXT, Type.TEXT, build=lambda text, part: text.str.starts_with(part))
expression("ENDS", Type.TEXT, Type.TEXT, build=lambda text, part: text.str.ends_with(part))
expression(
    "CONTAINS", Type.TEXT, Type.TEXT, build=lambda text, part: text.str.contains(part, literal=True)
)


@columnwise("=~", Type.TEXT, Type.TEXT)
def _matches(text: pl.Series, pattern: pl.Series) -> pl.Series:
    try:
        return select(lambda a, b: a.str.contains(b), text, map_rows(whole_match, pattern))
    except pl.exceptions.ComputeError as error:
        _, _, details = str(error).partition("error: ")
        first_paragraph, _, _ = details.partition("\n\n")
        _, _, cause = first_paragraph.rpartition("error: ")
        raise QueryError(f"The regular expression cannot be used: {cause}") from None


for _name in ("STARTS", "ENDS", "CONTAINS", "=~"):
    rowwise(_name, None, None)(lambda *_: None)
