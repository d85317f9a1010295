"""Gives each column of a raw table its kind: the declared or stored one, or that of its cells."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from cliquescope.core.errors import LoadError
from cliquescope.core.values.columns import Kind, column_of, objects
from cliquescope.core.values.object_text import OBJECT_KINDS, read_objects, spell_objects
from cliquescope.ingest.inference import ReadColumn, TextColumn
from cliquescope.ingest.parsers import without
from cliquescope.ingest.python_values import as_text, typed
from cliquescope.ingest.raw_table import RawTable

_EXACT_FLOATS = 2**53
_CELLS_NAMED = 20
_ISO_TEXT = r"^(\d{4}-\d\d-\d\d|\d\d:\d\d|-?P[\dT]|point\(\{)"


class Misfits(NamedTuple):
    """The cells of a column that are not of the kind that they have to be."""

    column: str
    rows: pl.Series
    kind: Kind
    stored_as: str | None = None
    """The property, if it is the stored values that set the kind."""

    @property
    def cause(self) -> str:
        return f"column `{self.column}` holds no valid {self.kind}"

    def describe(self, raw: RawTable, row: int) -> str:
        if self.stored_as is None:
            return f"{raw.describe(self.column, row)} is not a valid {self.kind}"
        (cell,) = raw.columns[self.column].slice(row, 1).to_list()
        holds = f"`{self.stored_as}` holds {self.kind} values"
        return f"{raw.origin.place(row)}: {cell!r} is text, but {holds}"


def refusal(raw: RawTable, found: Sequence[Misfits], may_skip: bool = True) -> LoadError:
    """Make an error that names every cell, up to a limit, so that one round of fixes will do."""
    cells = sorted(
        (row, place)
        for place, misfits in enumerate(found)
        for row in misfits.rows.arg_true()[:_CELLS_NAMED]
    )
    lines = [found[place].describe(raw, row) for row, place in cells[:_CELLS_NAMED]]
    if more := sum(int(misfits.rows.sum()) for misfits in found) - len(lines):
        lines.append(f"and {more:,} more cells")
    other_way = (
        "load the column under another name" if found[0].stored_as else "declare another kind"
    )
    skipping = " To set such rows aside, set on_invalid to 'skip'." if may_skip else ""
    return LoadError(
        "\n".join(lines), f"correct it, list it under `null`, or {other_way}.{skipping}"
    )


def _cells(raw: RawTable, name: str) -> pl.Series:
    """Give a text file's column, with null for `\\N`, which database dumps write for no value."""
    text = raw.columns[name]
    return without(text, text == "\\N") if text.dtype == pl.String else text


def key_column(raw: RawTable, name: str, declared: Kind | None = None) -> pl.Series:
    """Read a column as keys, which are text or integers. Text stays as it was written."""
    if declared not in (None, Kind.TEXT, Kind.INTEGER):
        raise LoadError(f"The key `{name}` can be text or an integer, but not {declared}")
    column = _standard(raw, name) if raw.separator is None else _cells(raw, name)
    if declared:
        column = attribute_column(raw, name, declared).cast(declared.dtype)
    if column.dtype == pl.String:
        return without(column, column == "")
    if column.dtype == pl.Float64:  # Pandas holds integers as floats once one is missing.
        whole = (column == column.round()) & (column.abs() <= _EXACT_FLOATS)
        _require(raw, name, whole, "cannot be a key", "use text or integers.")
        return column.cast(pl.Int64)
    if column.dtype == pl.Int64:
        return column
    if column.dtype in (pl.Object, Kind.SET.dtype, Kind.DURATION.dtype):
        raise LoadError(f"Column `{name}` of {raw.origin.source} cannot be a key")
    return column.cast(pl.String)


def attribute_column(raw: RawTable, name: str, declared: Kind | None) -> pl.Series:
    """Convert a column to its declared kind, or else to the kind that all its values fit."""
    values, misfits = read_attribute(raw, name, declared, None)
    if declared and misfits is not None:
        raise refusal(raw, [Misfits(name, misfits, declared)], may_skip=False)
    return values


def read_attribute(
    raw: RawTable, name: str, declared: Kind | None, stored: Kind | None
) -> ReadColumn:
    """Read a column whose property may have a `stored` kind, which later values have to fit."""
    if declared is None and (stored is Kind.TEXT or (name in raw.texts and stored is None)):
        declared = Kind.TEXT
    is_text_file = raw.separator is not None and raw.columns[name].dtype == pl.String
    column = _cells(raw, name) if is_text_file else _standard(raw, name, declared is Kind.TEXT)
    kind = Kind.of(column)
    if declared is None and stored is Kind.SET and kind in (Kind.TEXT, Kind.NUMBERS):
        declared = stored
    if (declared or stored) is Kind.NUMBERS and kind is Kind.SET and not column.list.len().sum():
        return ReadColumn(objects(column.to_list()))  # An empty list is one of any kind.
    if declared in (None, kind) and (kind is not Kind.TEXT or declared):
        return ReadColumn(column)
    if kind is Kind.NUMBERS and declared is Kind.SET:
        members = [numbers and list(map(as_text, numbers)) for numbers in column]
        return ReadColumn(pl.Series(members, dtype=Kind.SET.dtype))
    if kind in (Kind.SET, Kind.DURATION, Kind.OTHER):
        raise LoadError(f"Column `{name}` of {raw.origin.source} cannot be read as {declared}")
    text = spell_objects(column) if kind in OBJECT_KINDS else column.cast(pl.String)
    if declared is Kind.TEXT:
        return ReadColumn(text)
    if kind is not Kind.TEXT:  # Polars spelt these, and not the user.
        raw = replace(raw, options=raw.options | {"decimal": "."})
    if declared:
        return TextColumn(raw, name, text).read_as(declared)
    if stored in (None, Kind.OTHER):
        is_telling = is_text_file or (raw.holds_objects and _holds_iso_text(raw, text))
        return ReadColumn(TextColumn(raw, name, text).infer() if is_telling else text)
    assert stored
    cells = TextColumn(raw, name, text, stored)
    return cells.read_as(stored, is_declared=False)


def _holds_iso_text(raw: RawTable, text: pl.Series) -> bool:
    """Whether text among Python values looks like dates, times, durations or points.

    JSON has numbers and booleans, so only these are more than text.
    """
    if "date_format" in raw.options and not text.str.contains(r"^[\d.]+$").any():
        return bool(text.str.contains(r"\d").all())
    return bool(text.str.contains(_ISO_TEXT).all())


def _require(raw: RawTable, name: str, fine: pl.Series, problem: str, hint: str) -> None:
    if not fine.all():
        raise LoadError(f"{raw.describe(name, (~fine).arg_true()[0])} {problem}", hint)


def _standard(raw: RawTable, name: str, is_text: bool = False) -> pl.Series:
    """Bring a typed column to the one type that its kind has, or to text if that would lose any."""
    column = raw.columns[name]
    dtype = column.dtype
    if dtype == pl.Object and (raw.holds_objects or Kind.of(column) is not Kind.OTHER):
        null, values = raw.options.get("null"), column.to_list()
        if null:
            values = [None if str(value) in null else value for value in values]
        if is_text:
            return pl.Series(list(map(as_text, values)), dtype=pl.String)
        return _typed(raw, name, values)
    if isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_numeric():
        if dtype.inner == pl.Float32:  # 0.1 is meant, and not the nearest such float.
            column = column.cast(Kind.SET.dtype).cast(pl.List(pl.Float64))
        return _typed(raw, name, column.to_list())
    if isinstance(dtype, pl.Struct) and _is_from_export(column):
        return _from_export(column)
    if dtype.is_decimal():
        return column.cast(pl.String) if is_text else _typed(raw, name, column.to_list())
    if dtype.is_integer():
        narrowed = column.cast(pl.Int64, strict=False)
        return narrowed if narrowed.null_count() == column.null_count() else column.cast(pl.String)
    if dtype.is_float():
        exact = column.cast(pl.String) if dtype == pl.Float32 else column
        return exact.cast(pl.Float64).fill_nan(None)
    if dtype.is_temporal():
        return _moments(raw, name, column)
    textual = (pl.String, pl.Categorical, pl.Enum, pl.Null)
    if dtype in textual:
        return column.cast(pl.String)
    if isinstance(dtype, pl.List | pl.Array) and dtype.inner in textual:
        return column.cast(Kind.SET.dtype).list.drop_nulls()
    if Kind.of(column) is Kind.OTHER:
        held = "values of mixed or unknown types" if dtype == pl.Object else f"the type {dtype}"
        raise LoadError(
            f"Column `{name}` of {raw.origin.source} has {held}",
            "convert it to text, or leave it out by listing the columns to load.",
        )
    return column


def _typed(raw: RawTable, name: str, values: list[Any]) -> pl.Series:
    """Type a column of Python values, with a note if some of them had to become text."""
    for row, value in enumerate(values):
        has_gap = type(value) is list and None in value
        if has_gap and any(type(member) in (int, float) for member in value):
            raise LoadError(
                f"{raw.describe(name, row)} is a list of numbers with a gap",
                "fill it in, since leaving it out would shift the others.",
            )
    column = typed(values)
    if column.dtype == pl.String:
        count = sum(type(value) not in (str, type(None)) for value in values)
        if count:
            text = f"`{name}` is text, since no other kind holds all its values exactly."
            raw.guess(name, "text", count, text)
    return column


def _moments(raw: RawTable, name: str, column: pl.Series) -> pl.Series:
    dtype = column.dtype
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        column = column.dt.convert_time_zone("UTC")
    if isinstance(dtype, pl.Date | pl.Datetime):
        years = column.dt.year()
        is_far = ~years.is_between(dt.MINYEAR, dt.MAXYEAR).fill_null(False) & column.is_not_null()
        if is_far.any():
            place = raw.origin.place(is_far.arg_true()[0])
            raise LoadError(f"{place}: column `{name}` has a year that is not from 1 to 9999")
    is_fine = dtype == pl.Time or getattr(dtype, "time_unit", None) == "ns"
    if is_fine and (count := int((column.to_physical() % 1000 != 0).sum())):
        raw.guess(
            name, "precision", count, f"{count:,} values of `{name}` were cut to microseconds."
        )
    return column if dtype in (pl.Date, pl.Time) else column.dt.cast_time_unit("us")


def _is_from_export(structs: pl.Series) -> bool:
    fields = structs.struct.unnest()
    filled = fields.select(pl.sum_horizontal(pl.all().is_not_null())).to_series()
    return set(fields.columns) <= {*Kind} and (filled <= 1).all()


def _from_export(column: pl.Series) -> pl.Series:
    """Read a struct with a field per kind, as an export writes what Parquet has no type for."""
    values: list[Any] = [None] * len(column)
    for field in column.struct.unnest():
        kind = Kind(field.name)
        is_object_text = field.dtype == pl.String and kind in OBJECT_KINDS
        cells = read_objects(field, kind) if is_object_text else field
        for row, value in enumerate(cells.to_list()):
            if value is not None:
                values[row] = value
    return column_of(values)
