"""Parses each kind of value as people write it. A parser gives null where a cell does not fit."""

from collections.abc import Callable, Iterable
from functools import partial

import polars as pl

from cliquescope.core.values.columns import Kind, nulls
from cliquescope.core.values.durations import ISO_DURATION

Parser = Callable[[pl.Series], pl.Series]

# These mean "missing" only among numbers, dates and the like. In text, NA may be Namibia.
MISSING = r"^(?i:na|n/a|nan|nat|null|none|<na>|\\N|-|\?|#N/A|#(DIV/0|VALUE|REF|NUM)!|#NAME\?)$"
_BOOLEANS = {"true": True, "false": False}
_DECLARED_BOOLEANS = dict.fromkeys(["1", "yes", "y", "t"], True) | dict.fromkeys(
    ["0", "no", "n", "f"], False
)
_WIDE_DIGITS = {chr(0xFEE0 + ord(narrow)): narrow for narrow in "0123456789.,+-"} | {"\u2212": "-"}
_SPACES = " \u00a0\u202f'"
LEADING_ZERO = r"^[+-]?0\d"
_PLAIN_NUMBER = r"^-?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?$"
# 52E814 is a code. Programs write an exponent with a sign or after a point, and people as in 1e5.
_CODE_WITH_E, _SURE_FLOAT = r"^(\d+E|\d\d+e)\d+$", r"\.|[eE][+-]"
_EXACT_FLOATS = 2**53
CLOCK_FORMATS = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"]
_LONG_CLOCK = r"^(-)?(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?$"
_ISO_DURATION = f"^-?{ISO_DURATION}$"
_MICROSECONDS = [604_800e6, 86_400e6, 3_600e6, 60e6, 1e6]


def _first(cells: pl.Series, *readings: pl.Expr) -> pl.Series:
    """Give each cell's first reading that is not null. The readings refer to it as `cell`."""
    return cells.to_frame("cell").select(pl.coalesce(readings)).to_series()


def booleans(cells: pl.Series, declared: bool) -> pl.Series:
    """Read true and false. In a `declared` column, words such as yes and 0 count too."""
    words = _BOOLEANS | (_DECLARED_BOOLEANS if declared else {})
    return cells.str.to_lowercase().replace_strict(words, default=None, return_dtype=pl.Boolean)


def _plain_numbers(cells: pl.Series, decimal: str) -> pl.Series:
    """Respell numbers with a decimal point and no grouping."""
    if decimal == "." and cells.str.contains(_PLAIN_NUMBER).all():
        return cells
    marks = _SPACES + ("," if decimal == "." else ".")
    whole = rf"(\d+|[1-9]\d{{0,2}}([{marks}]\d{{3}})+)"
    pattern = (
        rf"^[+-]?(({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][+-]?\d+)?|(?i:inf|infinity))$"
    )
    cell = pl.col("cell").str.replace_many(_WIDE_DIGITS)
    plain = cell.str.replace_all(f"[{marks}]", "").str.replace(",", ".", literal=True)
    return _first(cells, pl.when(cell.str.contains(pattern)).then(plain))


def without(values: pl.Series, unfit: pl.Series) -> pl.Series:
    """Set the `unfit` values to null."""
    return values.set(unfit.fill_null(False), None) if unfit.any() else values


def numbers(
    cells: pl.Series, decimal: str, declared: Kind | None, may_be_code: bool = True
) -> pl.Series:
    """Read integers if all cells are, or else floats. Unless declared, a code is no number."""
    plain = _plain_numbers(cells, decimal)
    if declared is Kind.INTEGER:
        return plain.str.replace(r"\.0*$", "").cast(pl.Int64, strict=False)
    if declared is None:
        plain = without(plain, plain.str.contains(LEADING_ZERO))
        has_codes = may_be_code and plain.str.contains(_CODE_WITH_E).any()
        if has_codes and not plain.str.contains(_SURE_FLOAT).any():
            plain = without(plain, plain.str.contains(_CODE_WITH_E))
        integers = plain.cast(pl.Int64, strict=False)
        if integers.null_count() == plain.null_count():
            return integers
    floats = plain.cast(pl.Float64, strict=False)
    if (floats.is_infinite() | (floats == 0)).any():  # Too large or too small for a float?
        is_lost = floats.is_infinite() & plain.str.contains(r"\d")
        floats = without(floats, is_lost | ((floats == 0) & plain.str.contains("^[^eE]*[1-9]")))
    if declared is None and (floats.abs() >= _EXACT_FLOATS).any():
        is_whole = plain.str.contains(r"^[+-]?\d+$")
        is_exact = floats.cast(pl.Int64, strict=False) == plain.cast(pl.Int64, strict=False)
        floats = without(floats, is_whole & ~is_exact.fill_null(False))
    return floats


def first_fit(cells: pl.Series, parsers: Iterable[Parser], kind: Kind) -> pl.Series:
    """Read each cell with the first parser that takes it. Later ones see only what is left."""
    values = None
    for parser in parsers:
        if values is None or values.null_count() == len(values):
            values = parser(cells).cast(kind.dtype)
        else:
            rows = values.is_null().arg_true()
            values = values.scatter(rows, parser(cells.gather(rows)).cast(kind.dtype))
        if not values.has_nulls():
            break
    return nulls(len(cells)).cast(kind.dtype) if values is None else values


def times(cells: pl.Series) -> pl.Series:
    parsers = (partial(_times, format=format) for format in CLOCK_FORMATS)
    return first_fit(cells, parsers, Kind.TIME)


def _times(cells: pl.Series, format: str) -> pl.Series:
    return cells.str.to_time(format, strict=False)


def clock_durations(cells: pl.Series) -> pl.Series:
    """Read hours, minutes and seconds that are no time of day, such as 24:00 or 36:15:00."""
    cell = pl.col("cell")
    parts = [
        cell.str.extract(_LONG_CLOCK, group).cast(pl.Float64, strict=False) * unit
        for group, unit in enumerate(_MICROSECONDS[2:], 2)
    ]
    return _signed_durations(cells, parts, cell.str.contains(_LONG_CLOCK))


def _signed_durations(cells: pl.Series, parts: list[pl.Expr], fits: pl.Expr) -> pl.Series:
    total = pl.sum_horizontal(parts).round()
    size = pl.when(total.abs() < _EXACT_FLOATS).then(total).cast(pl.Int64)
    signed = pl.when(pl.col("cell").str.starts_with("-")).then(-size).otherwise(size)
    return _first(cells, pl.when(fits).then(signed.cast(Kind.DURATION.dtype)))


def durations(cells: pl.Series) -> pl.Series:
    """Read ISO 8601 durations without years or months, whose length would be open."""
    cell = pl.col("cell")
    parts = [
        cell.str.extract(_ISO_DURATION, group).cast(pl.Float64, strict=False) * unit
        for group, unit in enumerate(_MICROSECONDS, 3)
    ]
    fits = (
        cell.str.contains(_ISO_DURATION)
        & cell.str.contains(r"\d")
        & ~cell.str.contains("^[^T]*[YM]")
    )
    return _signed_durations(cells, parts, fits)


def sets(cells: pl.Series, separator: str, escaped: bool = False) -> pl.Series:
    """Split cells into members. If `escaped`, a separator after a backslash is part of a member."""
    member = pl.element().str.strip_chars()
    if escaped:
        cells = cells.str.replace_all("\\" + separator, "\0", literal=True)
        member = member.str.replace_all("\0", separator, literal=True)
    return cells.str.split(separator).list.eval(member.filter(member != ""))


def bracketed_sets(cells: pl.Series, declared: bool) -> pl.Series:
    """Read lists of strings as JSON or pandas write them: `["a", "b"]` or `['a', 'b']`.

    In a `declared` set, numbers are members too.
    """
    text = r"""("([^"\\]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*"|'[^'\\]*')"""
    if declared:
        text = rf"({text}|-?\d[\d.eE+-]*)"
    member = pl.element()
    escaped = member.str.contains("\\", literal=True)
    unquoted = (
        pl.when(escaped)
        .then(member.str.json_path_match("$"))
        .when(member.str.contains("^[\"']"))
        .then(member.str.slice(1).str.head(-1))
        .otherwise(member)
    )
    members = pl.col("cell").str.extract_all(text).list.eval(unquoted)
    fits = pl.col("cell").str.contains(rf"^\[\s*({text}\s*(,\s*{text}\s*)*)?\]$")
    return _first(cells, pl.when(fits).then(members))
