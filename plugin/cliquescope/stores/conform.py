"""Converts incoming keys and attributes to what a store already holds, where nothing is lost."""

from collections.abc import Sequence

import polars as pl

from cliquescope.core.arrays import Bools
from cliquescope.core.errors import LoadError
from cliquescope.core.loads.tables import Origin
from cliquescope.core.values.columns import Kind, flags, nulls

_NUMBERS = {Kind.INTEGER, Kind.FLOAT}


def is_blank(column: pl.Series) -> bool:
    """Whether a column has only nulls, or no rows."""
    return column.null_count() == len(column)


def is_usable_key(keys: pl.Series) -> bool:
    """Whether keys are all text or all integers, with none missing or repeated."""
    return (
        Kind.of(keys) in (Kind.TEXT, Kind.INTEGER)
        and not keys.has_nulls()
        and keys.n_unique() == len(keys)
    )


def _lossless(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Mark the values that come back unchanged from another type."""
    return column.cast(dtype, strict=False).cast(column.dtype, strict=False).eq_missing(column)


def conform_keys(
    keys: pl.Series, dtype: pl.DataType, label: str, origin: Origin | None
) -> pl.Series:
    """Convert keys to the type of a label's stored ones.

    A key that cannot be converted is refused at its `origin`, or else becomes null.
    """
    if keys.dtype == dtype:
        return keys
    if dtype not in (pl.String, pl.Int64):
        raise LoadError(
            f"Cannot load {label}: its stored keys are neither all text nor all integers"
        )
    fits = _lossless(keys, dtype)
    if origin and not fits.all():
        row = (~fits).arg_true()[0]
        raise LoadError(
            f"{origin.place(row)}: the key {keys[row]!r} cannot become an integer unchanged",
            f"the first load of {label} made its keys integers.",
        )
    return keys.set(~fits, None).cast(dtype)


def common_kind(
    name: str, stored: pl.Series, parts: Sequence[tuple[pl.Series, Origin]]
) -> Kind | None:
    """Find the kind that holds an attribute's stored and incoming values, or None without any."""
    kind = None if is_blank(stored) else _binding_kind(stored)
    if kind is Kind.OTHER:
        kind, stored = None, nulls(0)
    for column, origin in parts:
        if is_blank(column):
            continue
        incoming = _binding_kind(column)
        if kind in (None, incoming) or incoming is Kind.OTHER:
            kind = incoming
        elif kind is Kind.OTHER:
            continue
        elif {kind, incoming} == _NUMBERS:
            whole = kind is Kind.INTEGER and _lossless(column, kind.dtype).all()
            kind = Kind.INTEGER if whole else Kind.FLOAT
        elif {kind, incoming} == {Kind.DATE, Kind.DATETIME} and kind is Kind.DATETIME:
            continue
        else:
            _refuse(name, kind, column, origin)
    columns = [stored, *(column for column, _ in parts)]
    integers = [column for column in columns if column.dtype == pl.Int64]
    if kind is Kind.FLOAT and not all(_lossless(column, kind.dtype).all() for column in integers):
        _, first_origin = parts[0]
        raise LoadError(f"{first_origin.source}: `{name}` mixes fractions with integers above 2^53")
    return kind


def _binding_kind(column: pl.Series) -> Kind:
    """Give the kind that a column demands of the others, or OTHER if it demands none.

    Moments with offsets go together with those in UTC, as a mixed column does with anything.
    """
    kind = Kind.of(column)
    return Kind.OTHER if kind is Kind.ZONED_DATETIME else kind


def _refuse(name: str, kind: Kind, column: pl.Series, origin: Origin) -> None:
    row = column.is_not_null().arg_true()[0]
    raise LoadError(
        f"{origin.place(row)}: {column.slice(row, 1).to_list()[0]!r} is {Kind.of(column)}, "
        f"but `{name}` holds {kind} values",
        "an attribute keeps its kind. Correct the value, or load the column under another name.",
    )


def as_kind(column: pl.Series, kind: Kind | None) -> pl.Series:
    """Cast a column to a kind. Values are not converted from or to Python objects."""
    if is_blank(column) and kind and kind.dtype == pl.Object:
        return pl.Series([None] * len(column), dtype=pl.Object)
    if is_blank(column):
        return nulls(len(column)).cast(kind.dtype if kind else pl.Null)
    if kind is None or column.dtype == kind.dtype or pl.Object in (column.dtype, kind.dtype):
        return column
    return column.cast(kind.dtype)


def differs(first: pl.Series, second: pl.Series) -> Bools:
    """Mark the rows where two columns hold other values, or the same value as another type."""
    if is_blank(first) or is_blank(second):
        return flags(first.is_not_null() | second.is_not_null())
    first, second = comparable(first, second)
    return flags(first.ne_missing(second))


def comparable(first: pl.Series, second: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Put two columns in a form in which polars can tell equal values, even if one is mixed."""
    if first.dtype == second.dtype != pl.Object:
        return first, second
    first_text, second_text = (
        pl.Series(map(repr, column.to_list()), dtype=pl.String) for column in (first, second)
    )
    return first_text, second_text
