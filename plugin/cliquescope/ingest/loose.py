"""Types a column of Python values, as JSON, SQL drivers and NetworkX give them."""

import datetime as dt
import json
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from cliquescope.graph.columns import Kind, column_of
from cliquescope.graph.errors import LoadError

MAX_DEPTH = 32
MAX_COLUMNS = 1900
_MAX_CELLS = 300_000_000
_EXACT_FLOATS = 2**53


def columns_of(records: Iterable[Mapping[Any, Any]], place: str) -> dict[str, pl.Series]:
    """A column of objects per name. Nested maps give names such as `address.city`."""
    listed = list(records)
    columns: dict[str, list[Any]] = {}
    for row, record in enumerate(listed):
        for name, value in _flattened(record, "", place, 1):
            if name not in columns:
                require_size(place, len(listed), len(columns) + 1)
                columns[name] = [None] * len(listed)
            columns[name][row] = value
    return {name: pl.Series(values, dtype=pl.Object) for name, values in columns.items()}


def require_size(place: str, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise LoadError(f"{place} has {columns:,} columns or more; the limit is {MAX_COLUMNS:,}")
    if rows * columns > _MAX_CELLS:
        raise LoadError(f"{place} spans more than {_MAX_CELLS:,} cells", "load it in parts.")


def _flattened(
    record: Mapping[Any, Any], prefix: str, place: str, depth: int
) -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if type(value) is dict and depth < MAX_DEPTH:
            yield from _flattened(value, f"{prefix}{name}.", place, depth + 1)
        elif value is not None:
            yield f"{prefix}{name}" or "unnamed", _plain(value, place, depth)


def _plain(value: Any, place: str, depth: int) -> Any:
    if type(value) in (int, bool):
        return value
    if depth >= MAX_DEPTH:
        raise LoadError(f"{place} nests too deep; the limit is {MAX_DEPTH}")
    match value:
        case np.generic() | np.ndarray():
            return _plain(value.tolist(), place, depth + 1)
        case str():  # JSON can spell half a character.
            return str(value) if value.isascii() else value.encode(errors="replace").decode()
        case float() | Decimal():
            whole = isinstance(value, Decimal) and value.as_tuple().exponent == 0
            return None if value != value else int(value) if whole else float(value)
        case dt.datetime() if value.tzinfo:
            return value.astimezone(dt.UTC)
        case None | dt.date() | dt.time() | dt.timedelta():
            return value
        case list() | tuple() | set() | frozenset():
            members = sorted(value, key=repr) if isinstance(value, set | frozenset) else value
            return [_plain(each, place, depth + 1) for each in members]
        case dict():
            return {str(name): _plain(each, place, depth + 1) for name, each in value.items()}
        case bytes() | memoryview():
            return value.hex()
    return str(value)


def as_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool | list | dict):
        return json.dumps(value, default=str, ensure_ascii=False)
    return str(value)


def typed(values: list[Any]) -> pl.Series:
    """Values that no one kind holds exactly become text."""
    present = [each for each in values if each is not None]
    types = set(map(type, present))
    largest = max((abs(each) for each in present if type(each) is int), default=0)
    if types == {int, float} and largest <= _EXACT_FLOATS:
        return pl.Series(
            [each if each is None else float(each) for each in values], dtype=pl.Float64
        )
    if types == {list} and {type(member) for each in present for member in each} == {int}:
        return pl.Series(values, dtype=pl.Object)
    if list in types:
        lists = ([each] if not isinstance(each, list | None) else each for each in values)
        sets = [
            each and [as_text(member) for member in each if member is not None] for each in lists
        ]
        return pl.Series(sets, dtype=Kind.SET.dtype)
    if largest < 2**63 and (column := column_of(values)).dtype not in (pl.Object, pl.Null):
        return column
    return pl.Series(list(map(as_text, values)), dtype=pl.String)
