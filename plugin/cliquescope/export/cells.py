"""Values as text, for the formats that have nothing else."""

import datetime as dt
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import polars as pl

from cliquescope.core.values.columns import Kind
from cliquescope.core.values.durations import parts_of
from cliquescope.core.values.object_text import OBJECT_KINDS, spell_objects

FORMULA = r"^[=+\-@\t\r]"
SIGNED_NUMBER = r"^[+-][0-9.]+$"
_MOMENTS = {
    Kind.DATETIME: "%Y-%m-%dT%H:%M:%S%.f",
    Kind.INSTANT: "%Y-%m-%dT%H:%M:%S%.fZ",
    Kind.TIME: "%H:%M:%S%.f",
}


def text_of(value: Any) -> str | None:
    """Write a Python value as text: lists and booleans as JSON, and durations in ISO 8601."""
    if isinstance(value, list | bool):
        return json.dumps(value, default=str, ensure_ascii=False)
    if value is None:
        return None
    return str(parts_of(value) if isinstance(value, dt.timedelta) else value)


def spelt(column: pl.Series) -> pl.Series:
    """Write a column of any kind as text."""
    kind = Kind.of(column)
    if kind in _MOMENTS:
        return column.dt.to_string(_MOMENTS[kind])
    if kind in OBJECT_KINDS:
        return spell_objects(column)
    if kind in (Kind.SET, Kind.DURATION, Kind.OTHER):
        return pl.Series(list(map(text_of, column.to_list())), dtype=pl.String)
    return column.cast(pl.String)


def with_java_floats(text: pl.Series) -> pl.Series:
    """Spell infinite floats as Java reads them."""
    return text.replace({"inf": "Infinity", "-inf": "-Infinity"})


def unused(name: str, taken: Iterable[str]) -> str:
    """Add underscores to a name until it differs from all that are taken, in any case."""
    folded = {other.casefold() for other in taken}
    while name.casefold() in folded:
        name += "_"
    return name


def inert(text: pl.Series) -> pl.Series:
    """Put an apostrophe before each cell that a spreadsheet would run as a formula."""
    formula = text.str.contains(FORMULA)
    if not formula.any():
        return text
    formula &= ~text.str.contains(SIGNED_NUMBER)
    return pl.select(pl.when(formula).then("'" + text).otherwise(text)).to_series()


def write_table(path: Path, columns: dict[str, pl.Series], for_spreadsheets: bool = True) -> None:
    """Write a CSV file. One `for_spreadsheets` has a byte order mark, and no live formulas."""
    with path.open("wb") as file:
        frame = csv_rows(columns, for_spreadsheets)
        frame.write_csv(file, include_header=False, include_bom=for_spreadsheets)


def csv_rows(columns: dict[str, pl.Series], for_spreadsheets: bool) -> pl.DataFrame:
    """Write the rows of a CSV file as text, its header first."""
    names = pl.Series(list(columns), dtype=pl.String)
    cells = []
    for column in columns.values():
        if for_spreadsheets and Kind.of(column) in (Kind.TEXT, Kind.OTHER):
            cells.append(inert(spelt(column)))
        else:
            cells.append(spelt(column))
    header = inert(names) if for_spreadsheets else names
    # Polars reads some names as patterns, so the header goes in as a row.
    return pl.DataFrame(
        {str(at): pl.concat([header.slice(at, 1), text]) for at, text in enumerate(cells)}
    )
