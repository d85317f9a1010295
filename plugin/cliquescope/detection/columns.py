"""One property of a table, coded as its distinct values so that each is judged only once."""

from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from cliquescope.core.arrays import Floats, Int32s, Int64s
from cliquescope.core.values.columns import Kind, narrowed, objects, take
from cliquescope.core.values.spelling import written

_DATED = (Kind.DATE, Kind.DATETIME, Kind.INSTANT)
_MEASURED = (Kind.INTEGER, Kind.FLOAT, Kind.TIME, Kind.DURATION)
_MOSTLY = 0.9
"""Text is read as numbers or dates if this share of it can be."""
_DAY_FORMATS = "%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y"
_YEARS = 1000, 2200
_MICROSECONDS_PER_DAY = 86_400_000_000


class Column:
    """A property's values. `codes` has each row's place in `values`, or -1 where it has none.

    >>> column = Column("size", pl.Series(["M", None, "L", "M"]))
    >>> column.values.to_list(), column.codes.tolist(), column.counts.tolist()
    (['L', 'M'], [1, -1, 0, 1], [1, 2])
    """

    def __init__(self, name: str, stored: pl.Series) -> None:
        self.name, self.stored = name, narrowed(stored)
        self.kind, sortable = _sortable(self.stored)
        self.codes: Int32s = sortable.rank("dense").fill_null(0).cast(pl.Int32).to_numpy() - 1
        self.counts: Int64s = np.bincount(self.codes + 1, minlength=1)[1:]
        self.present = int(self.counts.sum())
        rows = np.empty(len(self.counts) + 1, np.int32)
        rows[self.codes] = np.arange(len(self.codes), dtype=np.int32)
        self._example_rows = rows[:-1]
        self.values = sortable.gather(self._example_rows)
        """The distinct values, in order. Those that polars cannot sort are text here."""

    def __getstate__(self) -> dict[str, Any]:
        """Send Python objects to a cluster as a list, since polars cannot pickle them."""
        if self.stored.dtype == pl.Object:
            return vars(self) | {"stored": self.stored.to_list()}
        return vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if isinstance(state["stored"], list):
            self.stored = objects(state["stored"])

    @property
    def is_text(self) -> bool:
        """Whether it holds text, or else values of several kinds, which are judged as text."""
        return self.kind in (Kind.TEXT, Kind.OTHER)

    def text(self, code: int) -> str:
        """Write one of the distinct values as text."""
        (value,) = take(self.stored, self._example_rows[[code]]).to_list()
        return written(value)

    def texts(self, codes: Int32s) -> list[str | None]:
        """Write many values as text, with None for the code -1."""
        distinct = np.unique(codes[codes >= 0])
        values = self.stored.gather(self._example_rows[distinct]).to_list()
        known = dict(zip(distinct.tolist(), map(written, values), strict=True))
        return [known.get(code) for code in codes.tolist()]

    @cached_property
    def _measured(self) -> pl.Series | None:
        """The values as numbers or moments, with nulls for text that is neither."""
        if self.kind in _MEASURED or self.kind in _DATED:
            return self.values
        if not self.is_text:
            return None
        as_numbers = self.values.cast(pl.Float64, strict=False)
        readings = [as_numbers.set(~as_numbers.is_finite().fill_null(True), None)]
        if self.values.head(100).str.contains(r"^\d+[-/.]\d+[-/.]\d\d").any():
            days = self.values.str.extract(r"^[\d./-]{8,10}", 0)
            readings += [days.str.to_date(format, strict=False) for format in _DAY_FORMATS]
        covered = [self.counts[reading.is_not_null().to_numpy()].sum() for reading in readings]
        best = int(np.argmax(covered))
        return readings[best] if covered[best] > _MOSTLY * self.present else None

    @cached_property
    def is_dated(self) -> bool:
        return self._measured is not None and self._measured.dtype in (pl.Date, pl.Datetime)

    @cached_property
    def numbers(self) -> Floats | None:
        """Each distinct value as a number, or NaN if it is none. Dates are days since 1970."""
        if self._measured is None:
            return None
        numbers: Floats = self._measured.to_physical().cast(pl.Float64).to_numpy()
        return numbers / _MICROSECONDS_PER_DAY if self._measured.dtype == pl.Datetime else numbers

    @property
    def holds_names(self) -> bool:
        """Whether most values are words, and not codes."""
        if self.kind is not Kind.TEXT or not self.present:
            return False
        is_name = self.values.str.contains(r"^\D*\p{Ll}{3}\D*$|^\D+ \D+$|^\p{L}{5,}$")
        return bool(is_name.to_numpy().mean() > 0.8)

    @cached_property
    def years(self) -> Floats:
        """The year of each distinct date or moment."""
        return self.values.dt.year().cast(pl.Float64).to_numpy()

    @cached_property
    def holds_years(self) -> bool:
        """Whether nearly all values are whole numbers that could be years."""
        if self.numbers is None or self.is_dated:
            return False
        first, last = _YEARS
        is_year = (self.numbers >= first) & (self.numbers <= last)
        is_year &= self.numbers == np.round(self.numbers)
        return bool(self.counts[is_year].sum() > 0.98 * self.present)


def _sortable(stored: pl.Series) -> tuple[Kind, pl.Series]:
    """Find a column's kind, and values that polars can sort and that are equal where its are."""
    kind = Kind.of(stored)
    if kind is Kind.SET:
        return kind, stored.list.join("\0")
    if stored.dtype == pl.Null:
        return Kind.TEXT, stored.cast(pl.String)
    if stored.dtype != pl.Object:
        return kind, stored
    values = stored.to_list()
    if all(value is None or type(value) in (int, float) for value in values):
        return Kind.FLOAT, pl.Series(values, dtype=pl.Float64, strict=False)
    if kind is Kind.ZONED_DATETIME:
        return Kind.INSTANT, pl.Series(values, dtype=Kind.INSTANT.dtype)
    texts = [None if value is None else written(value) for value in values]
    return kind, pl.Series(texts, dtype=pl.String)
