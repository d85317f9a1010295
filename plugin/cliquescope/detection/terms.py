"""The values of a table that can be compared with each other, sorted into families."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from cliquescope.core.arrays import Floats, Ints
from cliquescope.core.values.columns import Kind
from cliquescope.detection.columns import Column
from cliquescope.detection.records import Field, Records

Family = Literal["number", "year", "date", "datetime", "instant", "text"]
IN_TIME: tuple[Family, ...] = ("year", "date", "datetime", "instant")

_FAMILIES_OF_MOMENTS: dict[Kind, Family] = {
    Kind.DATE: "date",
    Kind.DATETIME: "datetime",
    Kind.INSTANT: "instant",
}


_LARGEST_EXACT = 2.0**53
_ISO_DAY = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"


@dataclass(frozen=True, eq=False)
class Term:
    """A field, or the year of one, as one side of a comparison."""

    field: Field
    expression: str
    of_values: Floats
    """A number for each distinct value, and a last NaN for records with none."""
    is_year_of_date: bool = False

    @classmethod
    def of(cls, field: Field, read: str, numbers: Floats, is_year_of_date: bool = False) -> Term:
        """Make a term. `read` has {} where the field's expression goes."""
        expression = read.replace("{}", str(field.expression))
        return cls(field, expression, np.append(numbers, np.nan), is_year_of_date)

    def numbers(self, records: Ints | slice = slice(None)) -> Floats:
        return self.of_values[self.field.codes(records)]

    @property
    def title(self) -> str:
        return f"year({self.field.title})" if self.is_year_of_date else self.field.title


def terms_of(records: Records) -> dict[Family, list[Term]]:
    """Sort a table's fields into families. A date is in two: as itself, and as a year."""
    fields = [field for field in records.fields if not (field.is_identity or field.echoes)]
    # One impossible date makes a load keep its column as text, and then all are compared so.
    days_as_text = any(holds_iso_days(field.column) for field in fields)
    families: dict[Family, list[Term]] = {}
    for field in fields:
        if len(field.column.counts) > 1:
            for family, term in _terms(field, days_as_text):
                families.setdefault(family, []).append(term)
    return families


def holds_iso_days(column: Column) -> bool:
    """Say whether a column is text that mostly has the form 2024-12-31."""
    if column.kind is not Kind.TEXT or not column.is_dated:
        return False
    return bool(column.values.str.contains(f"^{_ISO_DAY}$").to_numpy().mean() > 0.5)


def _terms(field: Field, days_as_text: bool) -> Iterator[tuple[Family, Term]]:
    column = field.column
    if column.numbers is None:
        if column.kind is Kind.TEXT:  # Only equality is tested, so a hash will do.
            hashes = (column.values.hash().to_numpy() >> 12).astype(np.float64)
            yield "text", Term.of(field, "{}", hashes)
    elif days_as_text and (column.kind is Kind.DATE or holds_iso_days(column)):
        texts = column.values.cast(pl.String).str.extract(f"^{_ISO_DAY}$", 0)
        digits = texts.str.replace_all("-", "").cast(pl.Float64).to_numpy()
        read = f"CASE WHEN {{}} =~ '{_ISO_DAY}' THEN {{}} END" if column.is_text else "toString({})"
        yield "date", Term.of(field, read, digits)
        yield "year", Term.of(field, f"toInteger(left({read}, 4))", digits // 10_000, True)
    elif column.kind in _FAMILIES_OF_MOMENTS:
        yield _FAMILIES_OF_MOMENTS[column.kind], Term.of(field, "{}", column.numbers)
        yield "year", Term.of(field, "{}.year", column.years, is_year_of_date=True)
    elif column.kind in (Kind.INTEGER, Kind.FLOAT, Kind.TEXT) and not column.is_dated:
        is_rounded = column.kind is Kind.INTEGER and abs(column.numbers).max() > _LARGEST_EXACT
        if not is_rounded:
            term = Term.of(field, "toFloat({})" if column.is_text else "{}", column.numbers)
            yield "year" if column.holds_years else "number", term
