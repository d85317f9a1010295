"""Gives each column of a sheet its kind, judged from all of its values."""

from collections.abc import Callable, Iterator
from functools import partial

import polars as pl

from cliquescope.graph.columns import Kind, column_of
from cliquescope.graph.errors import LoadError
from cliquescope.ingest import spellings
from cliquescope.ingest.loose import typed
from cliquescope.ingest.sheet import Sheet

Parser = Callable[[pl.Series], pl.Series]

# A leading zero, or more digits than a number can hold, marks a code.
_CODE = r"^[+-]?0\d"
_TRIAL_CELLS = 50
_EXACT_FLOATS = 2**53


def _cells(sheet: Sheet, name: str) -> pl.Series:
    """A text file's column. Database dumps write a missing value as `\\N`."""
    text = sheet.columns[name]
    if text.dtype.is_nested():  # Derived.
        return text
    return text.set((text.cast(pl.String) == "\\N").fill_null(False), None)


def is_all_missing(text: pl.Series) -> bool:
    return all(
        each.str.contains(spellings.MISSING).all() for each in (text.head(_TRIAL_CELLS), text)
    )


def key_column(sheet: Sheet, name: str, declared: Kind | None = None) -> pl.Series:
    """Keys are text or integers. Text stays as it was written."""
    if declared not in (None, Kind.TEXT, Kind.INTEGER):
        raise LoadError(f"The key `{name}` can be text or an integer, but not {declared}")
    column = _standard(sheet, name) if sheet.separator is None else _cells(sheet, name)
    if declared:
        column = attribute_column(sheet, name, declared)
    if column.dtype == pl.String:
        return column.set((column == "").fill_null(False), None)
    if column.dtype == pl.Float64:  # Pandas holds integers as floats once one is missing.
        whole = (column == column.round()) & (column.abs() <= _EXACT_FLOATS)
        _require(sheet, name, whole.fill_null(True), "cannot be a key", "use text or integers.")
        return column.cast(pl.Int64)
    if column.dtype == pl.Int64:
        return column
    if Kind.of(column) in (Kind.SET, Kind.DURATION, Kind.OTHER):
        raise LoadError(f"Column `{name}` of {sheet.origin.source} cannot be a key")
    return column.cast(pl.String)


def attribute_column(sheet: Sheet, name: str, declared: Kind | None) -> pl.Series:
    """Convert a column to its declared kind, or else to the kind that all its values fit."""
    if sheet.separator is None or sheet.columns[name].dtype.is_nested():
        column = _standard(sheet, name)
        if sheet.is_loose and declared is None and column.dtype == pl.String:
            return _as_moments(sheet, name, column)
        if declared in (None, Kind.of(column)):
            return column
        if Kind.of(column) in (Kind.SET, Kind.DURATION, Kind.OTHER):
            raise LoadError(
                f"Column `{name}` of {sheet.origin.source} cannot be read as {declared}"
            )
        text = column.cast(pl.String)
        if declared is Kind.DATE:
            text = text.str.strip_suffix(" 00:00:00.000000")
    else:
        text = _cells(sheet, name)
    if declared is Kind.TEXT:
        return text
    distinct = text.drop_nulls().unique(maintain_order=True)
    cells = (
        distinct
        if declared is Kind.SET
        else distinct.filter(~distinct.str.contains(spellings.MISSING))
    )
    if cells.is_empty():
        return text if declared is None else text.clear(len(text))
    return _Guess(sheet, name, text, cells).convert(declared)


def _as_moments(sheet: Sheet, name: str, text: pl.Series) -> pl.Series:
    """JSON has numbers and booleans, so only its ISO dates and times are more than text."""
    cells = text.drop_nulls()
    if cells.is_empty() or not cells.str.contains(r"^(\d{4}-\d\d-\d\d|\d\d:\d\d|-?P[\dT])").all():
        return text
    return _Guess(sheet, name, text, cells.unique(maintain_order=True)).convert(None)


def _require(sheet: Sheet, name: str, fine: pl.Series, problem: str, hint: str) -> None:
    if not fine.all():
        raise LoadError(f"{_describe(sheet, name, (~fine).arg_true()[0])} {problem}", hint)


def _describe(sheet: Sheet, name: str, row: int) -> str:
    return f"{sheet.origin.place(row)}: {sheet.columns[name][row]!r} in column `{name}`"


def _standard(sheet: Sheet, name: str) -> pl.Series:
    """Bring a typed column to the one type that its kind has."""
    column = sheet.columns[name]
    if sheet.is_loose and column.dtype == pl.Object:
        null = sheet.options.get("null", [])
        column = typed(
            [None if str(each) in null else each for each in column.to_list()]
            if null
            else column.to_list()
        )
        if column.dtype == pl.Object:
            return column
    dtype = column.dtype
    if isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_integer():
        return pl.Series(
            [
                each and [number for number in each if number is not None]
                for each in column.to_list()
            ],
            dtype=pl.Object,
        )
    if isinstance(dtype, pl.Struct) and {each.name for each in dtype.fields} <= {*Kind, "numbers"}:
        # Mixed values, as an export writes them.
        return column_of(
            [
                next((each for each in (row or {}).values() if each is not None), None)
                for row in column.to_list()
            ]
        )
    if dtype.is_integer():
        narrowed = column.cast(pl.Int64, strict=False)
        return narrowed if narrowed.null_count() == column.null_count() else column.cast(pl.String)
    if dtype.is_float() or dtype.is_decimal():
        return (
            column.cast(pl.String if dtype == pl.Float32 else dtype).cast(pl.Float64).fill_nan(None)
        )
    if isinstance(dtype, pl.Datetime):
        zoned = column.dt.convert_time_zone("UTC") if dtype.time_zone else column
        return zoned.dt.cast_time_unit("us")
    if isinstance(dtype, pl.Duration):
        return column.dt.cast_time_unit("us")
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


class _Guess:
    """Tries the spellings of each kind on a column's distinct values."""

    def __init__(self, sheet: Sheet, name: str, text: pl.Series, cells: pl.Series) -> None:
        self.sheet, self.name, self.text, self.cells = sheet, name, text, cells

    def convert(self, declared: Kind | None) -> pl.Series:
        nearest: tuple[Kind, pl.Series] | None = None
        for kind, parsers, hint in self._spellings(declared):
            readings = [each(self.cells) for each in parsers if declared or self._promising(each)]
            if complete := [reading for reading in readings if not reading.has_nulls()]:
                differing = complete[0] != complete[-1]
                if differing.any():
                    cell = self.cells.filter(differing)[0]
                    raise LoadError(f"{self._describe(cell)} can be read in two ways", hint)
                return self.text.to_frame("cell").join(
                    pl.DataFrame({"cell": self.cells, "value": complete[0]}),
                    "cell",
                    how="left",
                    maintain_order="left",
                )["value"]
            for reading in readings:
                if nearest is None or reading.null_count() < nearest[1].null_count():
                    nearest = kind, reading
        if declared:
            cell = self.cells.filter(nearest[1].is_null())[0] if nearest else self.cells[0]
            raise LoadError(
                f"{self._describe(cell)} is not a valid {declared}",
                "correct it, list it under `null`, or declare another kind.",
            )
        if nearest and not self.cells.str.contains(_CODE).any():
            cell = self.cells.filter(nearest[1].is_null())[0]
            self.sheet.notes.append(
                f"{self._describe(cell)} is not a valid {nearest[0]}, so the column is text."
            )
        return self.text

    def _describe(self, cell: str) -> str:
        return _describe(self.sheet, self.name, (self.text == cell).arg_true()[0])

    def _promising(self, parser: Parser) -> bool:
        trial = parser(self.cells.head(_TRIAL_CELLS))
        return trial.null_count() * 2 <= len(trial)

    def _spellings(self, declared: Kind | None) -> Iterator[tuple[Kind, list[Parser], str]]:
        """Each kind worth trying, with its rival spellings and how to choose between them."""
        options = self.sheet.options

        def wanted(kind: Kind) -> bool:
            return declared in (None, kind)

        if options.get("date_format") in spellings.COUNTED_TIMES:
            if declared in (Kind.DATE, Kind.DATETIME, Kind.INSTANT):
                yield (
                    declared,
                    [
                        partial(
                            spellings.counted_moments, unit=options["date_format"], kind=declared
                        )
                    ],
                    "",
                )
            options = {name: each for name, each in options.items() if name != "date_format"}  # type: ignore[assignment]
        if (
            "date_format" in options
            and wanted(Kind.DATE)
            and options["date_format"].replace("%", "").isalpha()
        ):
            # Dates such as 20240131 would pass for numbers.
            yield (
                Kind.DATE,
                [partial(spellings.moments, day=options["date_format"], kind=Kind.DATE)],
                "",
            )
        if declared in (None, Kind.INTEGER, Kind.FLOAT):
            numbers: list[Parser] = [partial(_numbers, mark, declared) for mark in self._decimals()]
            yield declared or Kind.FLOAT, numbers, 'set `decimal` to "." or ",".'
        if wanted(Kind.BOOLEAN):
            yield Kind.BOOLEAN, [partial(spellings.booleans, declared=bool(declared))], ""
        days = spellings.day_formats(self.cells)
        if "date_format" in options and "%Y-%m-%d" not in days:
            days = [options["date_format"]]
        for kind in filter(wanted, (Kind.DATE, Kind.DATETIME, Kind.INSTANT)):
            dates: list[Parser] = [partial(spellings.moments, day=day, kind=kind) for day in days]
            yield kind, dates, f"set `date_format` to {' or '.join(map(repr, days))}."
        if wanted(Kind.TIME):
            yield Kind.TIME, [spellings.times], ""
        if wanted(Kind.DURATION):
            yield Kind.DURATION, [spellings.durations], ""
        if wanted(Kind.SET):
            yield Kind.SET, [spellings.bracketed_sets], ""
            if separator := self._set_separator(bool(declared)):
                yield Kind.SET, [partial(spellings.sets, separator=separator)], ""

    def _decimals(self) -> list[str]:
        """The decimal marks that the file may use."""
        if "decimal" in self.sheet.options:
            return [self.sheet.options["decimal"]]
        if not self.cells.str.contains("[.,]").any():
            return ["."]
        if self.sheet.separator != ";" and not self.cells.str.contains(",").any():
            return ["."]
        telling = {
            ".": r"^[+-]?(\d+\.(\d\d?|\d{4,})|0\.\d+)$",
            ",": r"^[+-]?(\d+,(\d\d?|\d{4,})|0,\d+)$",
        }
        texts = [self.cells]
        if self.sheet.separator != ",":  # There, a quoted 1,2 in another column is rather a list.
            texts += [each for each in self.sheet.columns.values() if each.dtype == pl.String]
        seen = [
            mark for mark in ".," if any(each.str.contains(telling[mark]).any() for each in texts)
        ]
        if len(seen) == 1:
            return seen
        grouped = self.cells.str.contains(r"^[+-]?(\d{1,3}(,\d{3})*)$").all()
        return ["."] if grouped and not seen and self.sheet.separator == "," else [".", ","]

    def _set_separator(self, is_set: bool) -> str | None:
        """A separator that many cells hold, between members that recur."""
        declared = self.sheet.options.get("set_separator")
        for separator in [declared] if declared else ["|", ";"]:
            holding = self.cells.str.contains(separator, literal=True)
            if (declared or is_set) and holding.any():
                return separator
            prose = self.cells.str.contains(separator + " ", literal=True).any()
            if holding.sum() * 5 >= len(holding) and not prose:
                members = spellings.sets(self.text.drop_nulls(), separator).explode()
                if members.n_unique() <= 0.8 * len(members):
                    return separator
        return (declared or "|") if is_set else None


def _numbers(decimal: str, declared: Kind | None, cells: pl.Series) -> pl.Series:
    plain = spellings.plain_numbers(cells, decimal)
    integers = plain.cast(pl.Int64, strict=False)
    if declared is None:
        too_long = plain.str.contains(r"^[+-]?\d+$") & integers.is_null()
        plain = plain.set((plain.str.contains(_CODE) | too_long).fill_null(False), None)
        integers = plain.cast(pl.Int64, strict=False)
    if declared is Kind.INTEGER:
        return plain.str.replace(r"\.0*$", "").cast(pl.Int64, strict=False)
    if declared is None and integers.null_count() == plain.null_count():
        return integers
    return plain.cast(pl.Float64, strict=False)
