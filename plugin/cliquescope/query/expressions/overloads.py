"""The registry of operators and functions. Each has one form per combination of types it takes."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import polars as pl

from cliquescope.core.errors import QueryError
from cliquescope.core.values.columns import nulls
from cliquescope.query.values.columns import (
    align,
    by_type,
    common_length,
    from_values,
    to_values,
    type_of,
)
from cliquescope.query.values.types import Type

Accepted = Type | Collection[Type] | None
"""The types that an argument may have. None takes any."""


@dataclass(frozen=True)
class Form:
    """One overload of an operator or function. Its last `optional` arguments may be left out."""

    accepted: Sequence[Accepted]
    optional: int
    apply: Callable[..., pl.Series]
    takes_null: bool

    def takes(self, count: int) -> bool:
        return len(self.accepted) - self.optional <= count <= len(self.accepted)

    def fits(self, types: Sequence[Type | None]) -> bool:
        """Say whether the form takes these types. A type that is not known yet fits anything."""
        return self.takes(len(types)) and all(
            given in (None, Type.NULL)
            or wanted is None
            or given in ({wanted} if isinstance(wanted, str) else wanted)
            for given, wanted in zip(types, self.accepted, strict=False)
        )


FORMS: dict[str, list[Form]] = {}


def columnwise[Function: Callable[..., Any]](
    name: str, *accepted: Accepted, optional: int = 0, takes_null: bool = False
) -> Callable[[Function], Function]:
    """Declare a form that maps columns to a column. Unless it `takes_null`, null gives null."""

    def declare(function: Function) -> Function:
        FORMS.setdefault(name.lower(), []).append(Form(accepted, optional, function, takes_null))
        return function

    return declare


def expression(name: str, *accepted: Accepted, build: Callable[..., pl.Expr]) -> None:
    """Declare a form that is a polars expression."""
    columnwise(name, *accepted)(partial(select, build))


def rowwise[Function: Callable[..., Any]](
    name: str, *accepted: Accepted, optional: int = 0, takes_null: bool = False
) -> Callable[[Function], Function]:
    """Declare a form that maps Python values to a value."""

    def declare(function: Function) -> Function:
        apply = partial(map_rows, function, takes_null=takes_null)
        columnwise(name, *accepted, optional=optional, takes_null=takes_null)(apply)
        return function

    return declare


def select(build: Callable[..., pl.Expr], *columns: pl.Series) -> pl.Series:
    """Evaluate a polars expression of some columns. One of length 1 stands for a constant."""
    operands = [pl.lit(column) for column in columns]
    if len({len(column) for column in columns}) > 1:
        operands = [
            operand.first() if len(column) == 1 else operand
            for operand, column in zip(operands, columns, strict=True)
        ]
    return pl.select(build(*operands)).to_series()


def map_rows(
    function: Callable[..., Any], *columns: pl.Series, takes_null: bool = False
) -> pl.Series:
    """Call a function on each row's Python values. Unless it `takes_null`, null gives null."""
    rows = zip(*map(to_values, align(columns)), strict=True) if columns else [()]
    if takes_null or not any(column.has_nulls() for column in columns):
        return from_values([function(*row) for row in rows])
    return from_values(
        [None if any(value is None for value in row) else function(*row) for row in rows]
    )


@cache
def find_form(name: str, *types: Type | None) -> Form:
    """Find the first declared form that fits the types."""
    for form in FORMS[name.lower()]:
        if form.fits(types):
            return form
    given = " and ".join(type or "any" for type in types)
    raise QueryError(f"`{_SHOWN.get(name, name)}` cannot take {given}")


_SHOWN = {"negate": "-", "keep": "+"}


def apply(name: str, *columns: pl.Series) -> pl.Series:
    """Run an operator or function, choosing its form by the types of each row's values."""

    def typed(*parts: pl.Series) -> pl.Series:
        types = [
            Type.NULL if column.null_count() == len(column) else type_of(column) for column in parts
        ]
        form = find_form(name, *types)
        if Type.NULL in types and not form.takes_null:
            return nulls(common_length(parts))
        return form.apply(*parts)

    return by_type(typed, columns)
