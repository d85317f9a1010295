"""The values of a table that can be compared with each other, sorted into families."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from cliquescope.core.arrays import Floats, Ints
from cliquescope.core.values.columns import Kind
from cliquescope.detection.records import Field, Records

Family = Literal["number", "year", "date", "datetime", "instant", "text"]
IN_TIME: tuple[Family, ...] = ("year", "date", "datetime", "instant")

_FAMILIES_OF_MOMENTS: dict[Kind, Family] = {
    Kind.DATE: "date",
    Kind.DATETIME: "datetime",
    Kind.INSTANT: "instant",
}


@dataclass(frozen=True, eq=False)
class Term:
    """A field, or the year of one, as one side of a comparison."""

    field: Field
    of_values: Floats
    """A number for each distinct value, and a last NaN for records with none."""
    is_year_of_date: bool = False

    def numbers(self, records: Ints | slice = slice(None)) -> Floats:
        return self.of_values[self.field.codes(records)]

    @property
    def title(self) -> str:
        return f"year({self.field.title})" if self.is_year_of_date else self.field.title

    @property
    def expression(self) -> str:
        column, read = self.field.column, str(self.field.expression)
        if self.is_year_of_date:
            return f"{read}.year"
        return f"toFloat({read})" if column.is_text and column.numbers is not None else read


def terms_of(records: Records) -> dict[Family, list[Term]]:
    """Sort a table's fields into families. A date is in two: as itself, and as a year."""
    families: dict[Family, list[Term]] = {}

    def add(family: Family, field: Field, numbers: Floats, is_year_of_date: bool = False) -> None:
        term = Term(field, np.append(numbers, np.nan), is_year_of_date)
        families.setdefault(family, []).append(term)

    for field in records.fields:
        column = field.column
        if field.is_identity or field.echoes or len(column.counts) < 2:
            continue
        if column.numbers is None:
            if column.kind is Kind.TEXT:  # Only equality is tested, so a hash will do.
                add("text", field, (column.values.hash().to_numpy() >> 12).astype(np.float64))
        elif column.kind in _FAMILIES_OF_MOMENTS:
            add(_FAMILIES_OF_MOMENTS[column.kind], field, column.numbers)
            add("year", field, column.years, is_year_of_date=True)
        elif column.kind in (Kind.INTEGER, Kind.FLOAT, Kind.TEXT) and not column.is_dated:
            add("year" if column.holds_years else "number", field, column.numbers)
    return families
