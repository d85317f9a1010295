"""Types a column of Python values, as JSON, SQL drivers and NetworkX give them."""

import datetime as dt
import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from cliquescope.core.errors import LoadError
from cliquescope.core.loads.tables import Origin
from cliquescope.core.values.columns import Kind, column_of, objects
from cliquescope.core.values.objects import Point
from cliquescope.ingest.options import ReadOptions
from cliquescope.ingest.raw_table import RawTable, require_size

MAX_DEPTH = 32
_EXACT_FLOATS = 2**53
_OMITTED = object()


def table_of_objects(
    records: Sequence[Mapping[Any, Any]],
    origin: Origin,
    options: ReadOptions,
    names: Sequence[str] = (),
) -> RawTable:
    """Make a raw table with a column per name that a record mentions.

    Nested maps give names such as `address.city`.
    """
    columns: dict[str, list[Any]] = {name: [_OMITTED] * len(records) for name in names}

    def fill(record: Mapping[Any, Any], prefix: str, row: int, depth: int) -> None:
        for key, value in record.items():
            if type(value) is dict and "crs" in value:  # As APOC writes a point.
                with suppress(ValueError, TypeError):
                    value = Point.of(value)
            if type(value) is dict and depth < MAX_DEPTH:
                fill(value, f"{prefix}{key}.", row, depth + 1)
                continue
            if (name := f"{prefix}{key}" or "unnamed") not in columns:
                require_size(origin.source, len(records), len(columns) + 1)
                columns[name] = [_OMITTED] * len(records)
            if columns[name][row] is not _OMITTED:
                raise LoadError(
                    f"{origin.place(row)} has two fields that give `{name}`", "rename one."
                )
            columns[name][row] = plain(value, origin.source, depth)

    for row, record in enumerate(records):
        fill(record, "", row, 1)
    _clear_below_null_maps(columns)
    omitted = {
        name: pl.Series([value is _OMITTED for value in values])
        for name, values in columns.items()
        if any(value is _OMITTED for value in values)
    }
    for name in omitted:
        columns[name] = [None if value is _OMITTED else value for value in columns[name]]
    cells = {name: objects(values) for name, values in columns.items()}
    return RawTable(cells, origin, options, holds_objects=True, omitted=omitted)


def _clear_below_null_maps(columns: dict[str, list[Any]]) -> None:
    """Let `"address": null` say that there is no `address.city`, and be no column of its own."""
    for name in [name for name in columns if "." in name]:
        parents = [name[:at] for at, letter in enumerate(name) if letter == "."]
        for parent in filter(columns.__contains__, parents):
            for row, value in enumerate(columns[parent]):
                if value is None and columns[name][row] is _OMITTED:
                    columns[name][row] = None
    for parent in {name.rpartition(".")[0] for name in columns} & columns.keys():
        if all(value is None or value is _OMITTED for value in columns[parent]):
            del columns[parent]


def with_cleared_fields(raw: RawTable, stored: Iterable[str]) -> RawTable:
    """Let `"address": null` clear a stored `address.city`, even if no record has an address."""
    columns, omitted = dict(raw.columns), dict(raw.omitted)
    for name in stored:
        if not raw.holds_objects or name in columns:
            continue
        for parent, values in raw.columns.items():
            if name.startswith(f"{parent}.") and all(value is None for value in values):
                columns[name] = values
                if parent in omitted:
                    omitted[name] = omitted[parent]
    return replace(raw, columns=columns, omitted=omitted)


def plain(value: Any, place: str, depth: int = 1) -> Any:
    """Convert a value to one of the types that `typed` knows."""
    if type(value) in (int, bool):
        return value
    if depth >= MAX_DEPTH:
        raise LoadError(f"{place} nests too deep; the limit is {MAX_DEPTH}")
    match value:
        case str():  # JSON can spell half a character.
            return str(value) if value.isascii() else value.encode(errors="replace").decode()
        case np.generic() | np.ndarray():
            return plain(value.tolist(), place, depth + 1)
        case float() | Decimal():
            return None if value != value else value
        case dt.datetime() if value.tzinfo:
            try:
                return value.astimezone(dt.UTC)
            except OverflowError:
                raise LoadError(f"{place}: {value} is beyond the years 1 to 9999 in UTC") from None
        case None | dt.date() | dt.time() | dt.timedelta() | Point():
            return value
        case list() | tuple() | set() | frozenset():
            members = sorted(value, key=repr) if isinstance(value, set | frozenset) else value
            return [
                member if type(member) is float else plain(member, place, depth + 1)
                for member in members
            ]
        case dict():
            return {str(name): plain(member, place, depth + 1) for name, member in value.items()}
        case bytes() | memoryview():
            return value.hex()
    return str(value)


def as_text(value: Any) -> str | None:
    """Write a Python value as text, with JSON for booleans, lists and maps."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool | list | dict):
        return json.dumps(value, default=str, ensure_ascii=False)
    return format(value, "f") if isinstance(value, Decimal) else str(value)


def _exact_number(value: Any) -> Any:
    """A decimal as the integer or float that stands for it, or as itself if none does."""
    if not isinstance(value, Decimal):
        return value
    exponent = value.as_tuple().exponent
    if isinstance(exponent, int) and exponent >= 0:
        return int(value)
    if Decimal(repr(float(value))) == value:
        return float(value)
    return int(value) if value == value.to_integral_value() else value


def _fit_one_type(numbers: list[Any]) -> bool:
    """Whether 64-bit integers or floats hold all these values exactly."""
    types = set(map(type, numbers))
    largest = max((abs(number) for number in numbers if type(number) is int), default=0)
    if not types <= {int, float}:
        return False
    return largest <= _EXACT_FLOATS if float in types else largest < 2**63


def uniform_numbers(lists: pl.Series) -> pl.Series:
    """Make all numbers in the lists floats if any is, since that is how Neo4j would store them."""
    values = lists.to_list()
    if not any(float in map(type, numbers) for numbers in values if numbers):
        return lists
    if not _fit_one_type([number for numbers in values for number in numbers or ()]):
        return lists
    return objects([numbers and list(map(float, numbers)) for numbers in values])


def typed(values: list[Any]) -> pl.Series:
    """Make a column of the one kind that holds all values exactly, or else a column of text."""
    given, types = values, set(map(type, values)) - {type(None)}
    if Decimal in types or list in types:
        values = [
            list(map(_exact_number, value)) if type(value) is list else _exact_number(value)
            for value in values
        ]
        types = set(map(type, values)) - {type(None)}
    present = [value for value in values if value is not None]
    members = [member for value in present for member in value] if types == {list} else []
    if members and _fit_one_type(members):
        return uniform_numbers(objects(values))
    if list in types:
        lists = ([value] if not isinstance(value, list | None) else value for value in given)
        sets = [
            members and [as_text(member) for member in members if member is not None]
            for members in lists
        ]
        return pl.Series(sets, dtype=Kind.SET.dtype)
    if types == {int, float} and _fit_one_type(present):
        return pl.Series(
            [value if value is None else float(value) for value in values], dtype=pl.Float64
        )
    fits = int not in types or (types == {int} and -(2**63) <= min(present) <= max(present) < 2**63)
    if fits and types and Kind.of(column := column_of(values)) is not Kind.OTHER:
        return column
    return pl.Series(list(map(as_text, given)), dtype=pl.String)
