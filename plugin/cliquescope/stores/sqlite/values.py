"""How each kind of value is spelt in SQLite, so that other clients can read and edit it."""

import json
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import polars as pl

from cliquescope.core.values.columns import Kind, column_of, split_by_kind
from cliquescope.core.values.object_text import OBJECT_KINDS, read_objects, spell_objects

Convert = Callable[[pl.Series], pl.Series]


class _Spelling(NamedTuple):
    """How one kind is stored: its column's type, and the conversions to and from its cells."""

    sql_type: str
    stored_as: Kind
    write: Convert = lambda column: column
    read: Convert = lambda column: column


def _read_moments(text: pl.Series) -> pl.Series:
    cell = pl.col("cell").str.replace("T", " ").str.replace(r"(Z|\+00:00)$", "")
    formats = ("%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%d %H:%M", "%Y-%m-%d")
    readings = [cell.str.to_datetime(form, time_unit="us", strict=False) for form in formats]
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
    **{
        kind: _Spelling("TEXT", Kind.TEXT, spell_objects, partial(read_objects, kind=kind))
        for kind in OBJECT_KINDS
    },
}
_NUMBER = r"\s*(0|[1-9][0-9]{0,17})\s*"
_NUMBER_LIST = re.compile(rf"\[{_NUMBER}(,{_NUMBER})*\]", re.ASCII)
_PYTHON_TYPES = {Kind.INTEGER: (int,), Kind.FLOAT: (int, float), Kind.TEXT: (str,)}
_NATIVE = (Kind.INTEGER, Kind.FLOAT, Kind.TEXT)
_TAG = b"cliquescope:"


def sql_type(kind: Kind) -> str:
    """Give the SQL type for a column of this kind, or an empty text if it takes none."""
    return _SPELLINGS[kind].sql_type if kind in _SPELLINGS else ""


def to_sql(column: pl.Series) -> list[Any]:
    """Convert a column to the Python values that SQLite stores."""
    if spelling := _SPELLINGS.get(Kind.of(column)):
        return spelling.write(column).to_list()
    return [
        value if value is None or isinstance(value, str | int | float | bytes) else _spell(value)
        for value in column.to_list()
    ]


def _spell(value: Any) -> str:
    return json.dumps(value, default=str) if isinstance(value, list) else str(value)


def from_sql(values: Sequence[Any], kind: Kind | None) -> pl.Series:
    """Convert SQLite's cells to a column of a kind.

    Values that another client wrote, and that do not fit the kind, stay as they are.
    """
    if kind is Kind.OTHER:  # Format 1 has the lists that procedures wrote under this kind.
        values = [
            json.loads(value) if isinstance(value, str) and _NUMBER_LIST.fullmatch(value) else value
            for value in values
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


# A mixed column has no SQL type, so numbers and text keep their own. Its kind says how one more
# kind is spelt in it. Any value that this would leave in doubt is a blob that names its kind.


def _reads_back(kind: Kind, column_kind: Kind) -> bool:
    """Whether a value's usual spelling is safe in a mixed column of another kind."""
    if kind is Kind.OTHER:  # It has no spelling that reads back, and becomes text.
        kind = Kind.TEXT
    if column_kind in _NATIVE:
        return kind in _NATIVE
    taken = _SPELLINGS[column_kind].stored_as if column_kind in _SPELLINGS else Kind.TEXT
    return kind is column_kind or (kind in _NATIVE and kind is not taken)


def _is_plain_list(cell: Any, kind: Kind, column_kind: Kind) -> bool:
    return (kind, column_kind) == (Kind.NUMBERS, Kind.OTHER) and bool(_NUMBER_LIST.fullmatch(cell))


def mixed_kind(column: pl.Series) -> Kind | None:
    """Choose the kind for a mixed column of these Python values, or None if they have one kind."""
    if Kind.of(column) is not Kind.OTHER:
        return None
    groups = {kind: values for kind, _, values in split_by_kind(column)}
    spelt = groups.keys() - {*_NATIVE, Kind.OTHER}
    return max(sorted(spelt), key=lambda kind: len(groups[kind]), default=Kind.TEXT)


def to_mixed_sql(column: pl.Series, column_kind: Kind) -> list[Any]:
    """Convert values to the cells of a mixed column, and tag those whose kind would be in doubt."""
    cells: list[Any] = [None] * len(column)
    for kind, rows, values in split_by_kind(column):
        is_safe = _reads_back(kind, column_kind)
        for row, cell in zip(rows.tolist(), to_sql(values), strict=True):
            if is_safe or _is_plain_list(cell, kind, column_kind):
                cells[row] = cell
            else:
                cells[row] = _TAG + json.dumps([kind, cell], default=str).encode()
    return cells


def from_mixed_sql(values: Sequence[Any], column_kind: Kind) -> pl.Series:
    """Convert a mixed column's cells to values, each of the kind that it was stored with."""
    cells = list(values) if column_kind in _NATIVE else from_sql(values, column_kind).to_list()
    tagged: dict[str, dict[int, Any]] = {}
    for row, value in enumerate(values):
        if isinstance(value, bytes) and value.startswith(_TAG):
            kind, cell = json.loads(value.removeprefix(_TAG))
            tagged.setdefault(kind, {})[row] = cell
    for kind, spelt in tagged.items():
        for row, value in zip(spelt, from_sql(list(spelt.values()), Kind(kind)), strict=True):
            cells[row] = value.to_list() if isinstance(value, pl.Series) else value
    return column_of(cells)
