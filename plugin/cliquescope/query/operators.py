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
from cliquescope.query.ordering import compare, equal
from cliquescope.query.overloads import apply, columnwise, expression, map_rows, rowwise, select
from cliquescope.query.regex import whole_match
from cliquescope.query.values import (
    BYTES_PER_ITEM,
    NUMBER,
    align,
    from_values,
    to_values,
    type_of,
    type_of_value,
)

Binary = Callable[[Any, Any], Any]

_COMPARISONS: dict[str, Binary] = {
    "=": operator.eq,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
COMPARISONS = frozenset(_COMPARISONS)
_NESTED = {"list", "map", "path", "other"}
_EXACT_FLOATS = 2**53


def _largest(column: pl.Series) -> int:
    return max(abs(int(column.max() or 0)), abs(int(column.min() or 0)))  # type: ignore[arg-type]


# Comparison


def _compare(symbol: str, left: pl.Series, right: pl.Series) -> pl.Series:
    test, types = _COMPARISONS[symbol], {type_of(left), type_of(right)}
    ordering = symbol not in ("=", "<>")
    if len(types) > 1 and types != NUMBER:
        if ordering:
            return nulls(len(align([left, right])[0]))
        return select(
            lambda a, b: pl.when(a.is_not_null() & b.is_not_null()).then(symbol == "<>"),
            *_flags(left, right),
        )
    if (
        types & _NESTED
        or pl.Object in (left.dtype, right.dtype)
        or (ordering and types == {"duration"})
    ):
        return map_rows(partial(_compare_values, symbol), left, right)
    if types == NUMBER and _largest(left if left.dtype == pl.Int64 else right) > _EXACT_FLOATS:
        return map_rows(test, left, right)  # Python compares integers with floats exactly.
    if any(column.dtype == pl.Float64 and column.is_nan().any() for column in (left, right)):
        numbers = left.cast(pl.Float64), right.cast(pl.Float64)
        unordered = select(
            lambda a, b: a.is_nan().cast(pl.Int8) + b.is_nan().cast(pl.Int8) > 0, *numbers
        )
        outcome = select(test, *numbers)
        return outcome | unordered if symbol == "<>" else outcome & ~unordered
    if types == NUMBER:
        left, right = left.cast(pl.Float64), right.cast(pl.Float64)
    return pl.Series(test(left, right))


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
    return None if sign is None else bool(_COMPARISONS[symbol](sign, 0))


for _symbol in _COMPARISONS:
    columnwise(_symbol, None, None)(partial(_compare, _symbol))


def _contains(item: Any, items: list[Any] | None) -> bool | None:
    if items is None:
        return None
    outcomes = {equal(item, member) for member in items}
    if True in outcomes:
        return True
    return None if None in outcomes else False


@columnwise("IN", None, "list", takes_null=True)
def _in(item: pl.Series, items: pl.Series) -> pl.Series:
    if len(items) == 1 and len(item) > 1 and (listed := to_values(items)[0]):
        known = from_values([value for value in listed if value is not None])
        if (
            known.dtype == pl.Int64
            and item.dtype == pl.Float64
            and _largest(known) <= _EXACT_FLOATS
        ):
            known = known.cast(pl.Float64)
        if known.dtype == item.dtype and item.dtype != pl.Object and type_of(item) not in _NESTED:
            matchable = known.drop_nans() if known.dtype == pl.Float64 else known
            found = item.is_in(matchable.implode())
            return found if len(known) == len(listed) else found.replace(False, None)
    if item.dtype == pl.String and isinstance(items.dtype, pl.List) and len(items) > 1:
        return select(
            lambda a, b: (
                pl.when(b.list.len() == 0)
                .then(False)
                .otherwise(b.list.contains(a, nulls_equal=False))
            ),
            item,
            items,
        )
    return map_rows(_contains, item, items, takes_null=True)


# Logic


def _logic(combine: Binary, left: pl.Series, right: pl.Series) -> pl.Series:
    booleans = [
        column if column.dtype == pl.Boolean else nulls(len(column)).cast(pl.Boolean)
        for column in (left, right)
    ]
    return select(combine, *booleans)


columnwise("AND", "boolean", "boolean", takes_null=True)(partial(_logic, operator.and_))
columnwise("OR", "boolean", "boolean", takes_null=True)(partial(_logic, operator.or_))
expression("XOR", "boolean", "boolean", build=operator.xor)
expression("NOT", "boolean", build=operator.invert)
columnwise("IS NULL", None, takes_null=True)(pl.Series.is_null)
columnwise("IS NOT NULL", None, takes_null=True)(pl.Series.is_not_null)


def _quantify(name: str, outcomes: list[Any]) -> bool | None:
    if wrong := {type_of_value(outcome) for outcome in outcomes} - {"boolean", "null"}:
        raise QueryError(f"The test must give true or false, not {wrong.pop()}")
    true, unknown = outcomes.count(True), None in outcomes
    settled, answer = {
        "ALL": (False in outcomes, False not in outcomes),
        "ANY": (true > 0, true > 0),
        "NONE": (true > 0, true == 0),
        "SINGLE": (true > 1, true == 1),
    }[name]
    return None if unknown and not settled else answer


for _name in ("ALL", "ANY", "NONE", "SINGLE"):
    rowwise(_name, "list")(partial(_quantify, _name))


# Arithmetic


def narrow(wide: pl.Series) -> pl.Series:
    """Cast 128-bit integers back to 64 bits, and refuse any that overflow."""
    narrowed = wide.cast(pl.Int64, strict=False)
    if narrowed.null_count() > wide.null_count():
        raise QueryError("The result is too large for an integer", "convert with toFloat() first.")
    return narrowed


def _integers(combine: Binary, left: pl.Series, right: pl.Series) -> pl.Series:
    if max(_largest(left), _largest(right)) < 2**31:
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
    columnwise(_symbol, "integer", "integer")(partial(_integers, _combine))
    columnwise(_symbol, NUMBER, NUMBER)(partial(_floats, _combine))
columnwise("/", NUMBER, NUMBER, takes_null=True)(_divide)
columnwise("%", "integer", "integer")(_remainder)
for _symbol, _combine in (("%", np.fmod), ("^", _power)):
    columnwise(_symbol, NUMBER, NUMBER)(partial(_floats, _combine))
columnwise("negate", "integer")(lambda column: apply("-", pl.Series([0]), column))
expression("negate", "float", build=operator.neg)
columnwise("keep", NUMBER)(lambda column: column)

# Text and lists


@columnwise("+", "text", "text")
def _join_text(left: pl.Series, right: pl.Series) -> pl.Series:
    require_memory(sum(int(column.estimated_size()) for column in align([left, right])) * 2)
    return select(operator.add, left, right)


@columnwise("+", "list", "list")
def _join_lists(left: pl.Series, right: pl.Series) -> pl.Series:
    items = sum(int(map_rows(len, column).sum()) for column in align([left, right]))
    require_memory(items * BYTES_PER_ITEM)
    return map_rows(operator.add, left, right)


rowwise("+", "list", None)(lambda items, item: [*items, item])
rowwise("+", None, "list")(lambda item, items: [item, *items])
rowwise("+", "text", {*NUMBER, "boolean"})(lambda text, value: text + to_text(value))
rowwise("+", {*NUMBER, "boolean"}, "text")(lambda value, text: to_text(value) + text)

expression("STARTS", "text", "text", build=lambda text, part: text.str.starts_with(part))
expression("ENDS", "text", "text", build=lambda text, part: text.str.ends_with(part))
expression(
    "CONTAINS", "text", "text", build=lambda text, part: text.str.contains(part, literal=True)
)


@columnwise("=~", "text", "text")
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

rowwise("[]", "list", "integer")(
    lambda items, at: items[at] if -len(items) <= at < len(items) else None
)
rowwise("[]", "map", "text")(dict.get)
rowwise("[..]", "list", "integer", "integer")(lambda items, start, end: items[start:end])
