"""Turns the value of a fix into text, and that text into the kind of its property."""

from functools import lru_cache
from typing import Any

import polars as pl

from cliquescope.core.errors import LoadError, OptionError
from cliquescope.core.loads.tables import Origin
from cliquescope.core.values.columns import Kind, narrowed, nulls
from cliquescope.core.values.spelling import written


def as_text(value: Any) -> str | None:
    return None if value is None else written(value)


def as_value(text: str | None, name: str, column: pl.Series) -> pl.Series:
    """Read a text as a value for a column, as a load would. It is a series of one."""
    if text is None:
        return column.clear(1)
    return _read(text, name, Kind.of(narrowed(column))).clone()


@lru_cache(maxsize=1024)  # The fixes of a cause often share their value.
def _read(text: str, name: str, kind: Kind) -> pl.Series:
    from cliquescope.ingest.kinds import read_attribute  # Queries start faster without.
    from cliquescope.ingest.raw_table import RawTable

    if kind is Kind.TEXT:
        return pl.Series([text])
    raw = RawTable(
        {name: pl.Series([text])}, Origin.numbered("the fix", 1, "row"), {"decimal": "."}, ","
    )
    try:
        value, misfits = read_attribute(raw, name, None if kind is Kind.OTHER else kind, None)
    except LoadError:
        value, misfits = nulls(1), None
    if misfits is not None or value.has_nulls():
        raise OptionError(f"`{name}` holds {kind} values, and {text!r} is not one")
    return value
