"""How each kind of value is spelt in SQLite, so that other clients can read and edit it."""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import polars as pl

from cliquescope.graph.columns import Kind, column_of

Convert = Callable[[pl.Series], pl.Series]


class _Spelling(NamedTuple):
    sql_type: str
    stored_as: Kind
    write: Convert = lambda column: column
    read: Convert = lambda column: column


def _read_moments(text: pl.Series) -> pl.Series:
    cell = pl.col("cell").str.replace("T", " ").str.replace(r"(Z|\+00:00)$", "")
    formats = ("%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%d %H:%M", "%Y-%m-%d")
    readings = [cell.str.to_datetime(each, time_unit="us", strict=False) for each in formats]
    return text.to_frame("cell").select(pl.coalesce(readings)).to_series()


def _write_sets(column: pl.Series) -> pl.Series:
    wrapped = column.to_frame("v").to_struct().struct.json_encode()
    return wrapped.str.slice(len('{"v":')).str.head(-1).set(column.is_null(), None)


def _read_sets(text: pl.Series) -> pl.Series:
    member = r'"([^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*"'
    valid = text.str.contains(rf"^\[\s*({member}\s*(,\s*{member}\s*)*)?\]$").fill_null(False)
    return text.set(~valid, None).str.json_decode(Kind.SET.dtype)


_SPELLINGS = {
    # BIGINT, since an INTEGER PRIMARY KEY would turn a null key into a number.
    Kind.INTEGER: _Spelling("BIGINT", Kind.INTEGER),
    Kind.FLOAT: _Spelling("REAL", Kind.FLOAT),
    Kind.TEXT: _Spelling("TEXT", Kind.TEXT),
    Kind.BOOLEAN: _Spelling(
        "BOOLEAN",
        Kind.INTEGER,
        read=lambda column: column.replace_strict(
            {0: False, 1: True}, default=None, return_dtype=pl.Boolean
        ),
    ),
    Kind.DATE: _Spelling(
        "DATE",
        Kind.TEXT,
        lambda column: column.dt.to_string("%Y-%m-%d"),
        lambda text: text.str.strip_suffix(" 00:00:00").str.to_date("%Y-%m-%d", strict=False),
    ),
    Kind.DATETIME: _Spelling(
        "DATETIME",
        Kind.TEXT,
        lambda column: column.dt.to_string("%Y-%m-%d %H:%M:%S%.f"),
        _read_moments,
    ),
    Kind.INSTANT: _Spelling(
        "DATETIME",
        Kind.TEXT,
        lambda column: column.dt.to_string("%Y-%m-%d %H:%M:%S%.fZ"),
        lambda text: _read_moments(text).dt.replace_time_zone("UTC"),
    ),
    Kind.TIME: _Spelling(
        "TIME",
        Kind.TEXT,
        lambda column: column.dt.to_string("%H:%M:%S%.f"),
        lambda text: text.str.to_time("%H:%M:%S%.f", strict=False),
    ),
    Kind.DURATION: _Spelling(
        "BIGINT",
        Kind.INTEGER,
        lambda column: column.cast(pl.Int64),
        lambda column: column.cast(Kind.DURATION.dtype),
    ),
    Kind.SET: _Spelling("TEXT", Kind.TEXT, _write_sets, _read_sets),
}
_NUMBER = r"\s*(0|[1-9][0-9]{0,17})\s*"
_NUMBER_LIST = re.compile(rf"\[{_NUMBER}(,{_NUMBER})*\]", re.ASCII)
_PYTHON_TYPES = {Kind.INTEGER: (int,), Kind.FLOAT: (int, float), Kind.TEXT: (str,)}


def sql_type(kind: Kind) -> str:
    return _SPELLINGS[kind].sql_type if kind in _SPELLINGS else ""


def to_sql(column: pl.Series) -> list[Any]:
    if spelling := _SPELLINGS.get(Kind.of(column)):
        return spelling.write(column).to_list()
    return [
        value if value is None or isinstance(value, str | int | float | bytes) else _spell(value)
        for value in column.to_list()
    ]


def _spell(value: Any) -> str:
    return json.dumps(value, default=str) if isinstance(value, list) else str(value)


def from_sql(values: Sequence[Any], kind: Kind | None) -> pl.Series:
    """Values that another client wrote, and that do not fit the kind, stay as they are."""
    if kind is Kind.OTHER:  # The lists of numbers that some procedures write.
        values = [
            json.loads(each) if isinstance(each, str) and _NUMBER_LIST.fullmatch(each) else each
            for each in values
        ]
    column = column_of(values)
    if kind not in _SPELLINGS:
        return column
    spelling = _SPELLINGS[kind]
    fitting = column
    if Kind.of(column) is not spelling.stored_as:
        types = _PYTHON_TYPES[spelling.stored_as]
        kept = [value if type(value) in types else None for value in values]
        fitting = pl.Series(kept, dtype=spelling.stored_as.dtype)
    parsed = spelling.read(fitting)
    if parsed.null_count() == column.null_count():
        return parsed
    pairs = zip(values, parsed.to_list(), strict=True)
    return column_of([raw if value is None else value for raw, value in pairs])
