"""Gives each column of a sheet its kind: the declared one, the stored one, or that of its cells."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from cliquescope.graph.columns import Kind, column_of, objects
from cliquescope.graph.errors import LoadError
from cliquescope.graph.object_text import OBJECT_KINDS, read_objects, spell_objects
from cliquescope.ingest.inference import Reading, TextColumn
from cliquescope.ingest.loose import as_text, typed
from cliquescope.ingest.sheet import Sheet
from cliquescope.ingest.spellings import without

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

    def describe(self, sheet: Sheet, row: int) -> str:
        if self.stored_as is None:
            return f"{sheet.describe(self.column, row)} is not a valid {self.kind}"
        (cell,) = sheet.columns[self.column].slice(row, 1).to_list()
        holds = f"`{self.stored_as}` holds {self.kind} values"
        return f"{sheet.origin.place(row)}: {cell!r} is text, but {holds}"


def refusal(sheet: Sheet, found: Sequence[Misfits], may_skip: bool = True) -> LoadError:
    """An error that names every cell, up to a limit, so that one round of corrections will do."""
    cells = sorted(
        (row, place)
        for place, each in enumerate(found)
        for row in each.rows.arg_true()[:_CELLS_NAMED]
    )
    lines = [found[place].describe(sheet, row) for row, place in cells[:_CELLS_NAMED]]
    if more := sum(int(each.rows.sum()) for each in found) - len(lines):
        lines.append(f"and {more:,} more cells")
    other_way = (
        "load the column under another name" if found[0].stored_as else "declare another kind"
    )
    skipping = " To set such rows aside, set on_invalid to 'skip'." if may_skip else ""
    return LoadError(
        "\n".join(lines), f"correct it, list it under `null`, or {other_way}.{skipping}"
    )


def _cells(sheet: Sheet, name: str) -> pl.Series:
    """A text file's column. Database dumps write a missing value as `\\N`."""
    text = sheet.columns[name]
    return without(text, text == "\\N") if text.dtype == pl.String else text


def key_column(sheet: Sheet, name: str, declared: Kind | None = None) -> pl.Series:
    """Keys are text or integers. Text stays as it was written."""
    if declared not in (None, Kind.TEXT, Kind.INTEGER):
        raise LoadError(f"The key `{name}` can be text or an integer, but not {declared}")
    column = _standard(sheet, name) if sheet.separator is None else _cells(sheet, name)
    if declared:
        column = attribute_column(sheet, name, declared).cast(declared.dtype)
    if column.dtype == pl.String:
        return without(column, column == "")
    if column.dtype == pl.Float64:  # Pandas holds integers as floats once one is missing.
        whole = (column == column.round()) & (column.abs() <= _EXACT_FLOATS)
        _require(sheet, name, whole, "cannot be a key", "use text or integers.")
        return column.cast(pl.Int64)
    if column.dtype == pl.Int64:
        return column
    if column.dtype in (pl.Object, Kind.SET.dtype, Kind.DURATION.dtype):
        raise LoadError(f"Column `{name}` of {sheet.origin.source} cannot be a key")
    return column.cast(pl.String)


def attribute_column(sheet: Sheet, name: str, declared: Kind | None) -> pl.Series:
    """Convert a column to its declared kind, or else to the kind that all its values fit."""
    values, misfits = read_attribute(sheet, name, declared, None)
    if declared and misfits is not None:
        raise refusal(sheet, [Misfits(name, misfits, declared)], may_skip=False)
    return values


def read_attribute(sheet: Sheet, name: str, declared: Kind | None, stored: Kind | None) -> Reading:
    """Read a column whose property may have a `stored` kind, which later values have to fit."""
    if declared is None and (stored is Kind.TEXT or (name in sheet.texts and stored is None)):
        declared = Kind.TEXT
    is_text_file = sheet.separator is not None and sheet.columns[name].dtype == pl.String
    column = _cells(sheet, name) if is_text_file else _standard(sheet, name, declared is Kind.TEXT)
    kind = Kind.of(column)
    if declared is None and stored is Kind.SET and kind in (Kind.TEXT, Kind.NUMBERS):
        declared = stored
    if (declared or stored) is Kind.NUMBERS and kind is Kind.SET and not column.list.len().sum():
        return Reading(objects(column.to_list()))  # An empty list is one of any kind.
    if declared in (None, kind) and (kind is not Kind.TEXT or declared):
        return Reading(column)
    if kind is Kind.NUMBERS and declared is Kind.SET:
        members = [each and list(map(as_text, each)) for each in column]
        return Reading(pl.Series(members, dtype=Kind.SET.dtype))
    if kind in (Kind.SET, Kind.DURATION, Kind.OTHER):
        raise LoadError(f"Column `{name}` of {sheet.origin.source} cannot be read as {declared}")
    text = spell_objects(column) if kind in OBJECT_KINDS else column.cast(pl.String)
    if declared is Kind.TEXT:
        return Reading(text)
    if kind is not Kind.TEXT:  # Polars spelt these, and not the user.
        sheet = replace(sheet, options=sheet.options | {"decimal": "."})
    if declared:
        return TextColumn(sheet, name, text).read_as(declared)
    if stored in (None, Kind.OTHER):
        is_telling = is_text_file or (sheet.is_loose and _holds_iso_text(sheet, text))
        return Reading(TextColumn(sheet, name, text).infer() if is_telling else text)
    assert stored
    cells = TextColumn(sheet, name, text, stored)
    return cells.read_as(stored, is_declared=False)


def _holds_iso_text(sheet: Sheet, text: pl.Series) -> bool:
    """JSON has numbers and booleans, so only its dates, times and points are more than text."""
    if "date_format" in sheet.options and not text.str.contains(r"^[\d.]+$").any():
        return bool(text.str.contains(r"\d").all())
    return bool(text.str.contains(_ISO_TEXT).all())


def _require(sheet: Sheet, name: str, fine: pl.Series, problem: str, hint: str) -> None:
    if not fine.all():
        raise LoadError(f"{sheet.describe(name, (~fine).arg_true()[0])} {problem}", hint)


def _standard(sheet: Sheet, name: str, is_text: bool = False) -> pl.Series:
    """Bring a typed column to the one type that its kind has, or to text if that would lose any."""
    column = sheet.columns[name]
    dtype = column.dtype
    if dtype == pl.Object and (sheet.is_loose or Kind.of(column) is not Kind.OTHER):
        null, values = sheet.options.get("null"), column.to_list()
        values = [None if str(each) in null else each for each in values] if null else values
        return (
            pl.Series(list(map(as_text, values)), dtype=pl.String)
            if is_text
            else _typed(sheet, name, values)
        )
    if isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_numeric():
        if dtype.inner == pl.Float32:  # 0.1 is meant, and not the nearest such float.
            column = column.cast(Kind.SET.dtype).cast(pl.List(pl.Float64))
        return _typed(sheet, name, column.to_list())
    if isinstance(dtype, pl.Struct) and _is_from_export(column):
        return _from_export(column)
    if dtype.is_decimal():
        return column.cast(pl.String) if is_text else _typed(sheet, name, column.to_list())
    if dtype.is_integer():
        narrowed = column.cast(pl.Int64, strict=False)
        return narrowed if narrowed.null_count() == column.null_count() else column.cast(pl.String)
    if dtype.is_float():
        exact = column.cast(pl.String) if dtype == pl.Float32 else column
        return exact.cast(pl.Float64).fill_nan(None)
    if dtype.is_temporal():
        return _moments(sheet, name, column)
    textual = (pl.String, pl.Categorical, pl.Enum, pl.Null)
    if dtype in textual:
        return column.cast(pl.String)
    if isinstance(dtype, pl.List | pl.Array) and dtype.inner in textual:
        return column.cast(Kind.SET.dtype).list.drop_nulls()
    if Kind.of(column) is Kind.OTHER:
        held = "values of mixed or unknown types" if dtype == pl.Object else f"the type {dtype}"
        raise LoadError(
            f"Column `{name}` of {sheet.origin.source} has {held}",
            "convert it to text, or leave it out by listing the columns to load.",
        )
    return column


def _typed(sheet: Sheet, name: str, values: list[Any]) -> pl.Series:
    for row, value in enumerate(values):
        if (
            type(value) is list
            and None in value
            and any(type(each) in (int, float) for each in value)
        ):
            raise LoadError(
                f"{sheet.describe(name, row)} is a list of numbers with a gap",
                "fill it in, since leaving it out would shift the others.",
            )
    column = typed(values)
    if column.dtype == pl.String and (
        count := sum(type(each) not in (str, type(None)) for each in values)
    ):
        text = f"`{name}` is text, since no other kind holds all its values exactly."
        sheet.guess(name, "text", count, text)
    return column


def _moments(sheet: Sheet, name: str, column: pl.Series) -> pl.Series:
    dtype = column.dtype
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        column = column.dt.convert_time_zone("UTC")
    if isinstance(dtype, pl.Date | pl.Datetime):
        years = column.dt.year()
        is_far = ~years.is_between(dt.MINYEAR, dt.MAXYEAR).fill_null(False) & column.is_not_null()
        if is_far.any():
            place = sheet.origin.place(is_far.arg_true()[0])
            raise LoadError(f"{place}: column `{name}` has a year that is not from 1 to 9999")
    is_fine = dtype == pl.Time or getattr(dtype, "time_unit", None) == "ns"
    if is_fine and (count := int((column.to_physical() % 1000 != 0).sum())):
        sheet.guess(
            name, "precision", count, f"{count:,} values of `{name}` were cut to microseconds."
        )
    return column if dtype in (pl.Date, pl.Time) else column.dt.cast_time_unit("us")


def _is_from_export(structs: pl.Series) -> bool:
    fields = structs.struct.unnest()
    filled = fields.select(pl.sum_horizontal(pl.all().is_not_null())).to_series()
    return set(fields.columns) <= {*Kind} and (filled <= 1).all()


def _from_export(column: pl.Series) -> pl.Series:
    """An export writes what Parquet has no type for as a struct, with a field for each kind."""
    values: list[Any] = [None] * len(column)
    for field in column.struct.unnest():
        kind = Kind(field.name)
        cells = (
            read_objects(field, kind)
            if field.dtype == pl.String and kind in OBJECT_KINDS
            else field
        )
        for row, value in enumerate(cells.to_list()):
            if value is not None:
                values[row] = value
    return column_of(values)
