"""A finished table of rows.

    result = Result({"title": pl.Series(["Heat", "Up"])}, summary={})
    list(result)  # [{"title": "Heat"}, {"title": "Up"}]
    result.to_polars()  # The same rows as a frame.

The summary holds facts about the whole call, such as how long it took.
"""

import gc
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice, repeat
from operator import setitem
from typing import TYPE_CHECKING, Any, Protocol

import polars as pl

from cliquescope.core.errors import CliquescopeError, spell_controls
from cliquescope.core.values.columns import python_values
from cliquescope.results.display import html_table
from cliquescope.results.entities import Path

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ROWS_PER_CHUNK = 10_000
_ROWS_SHOWN, ROWS_IN_NOTEBOOK = 10, 20


class LazyColumn(Protocol):
    """A column that is made only when it is read, as Python values or for a frame."""

    def __len__(self) -> int: ...

    def head(self, count: int) -> LazyColumn: ...

    def values(self, start: int, length: int) -> list[Any]: ...

    def typed(self) -> pl.Series: ...


type Column = pl.Series | LazyColumn


@contextmanager
def _no_collection() -> Iterator[None]:
    """Pause the garbage collector, which would search new rows again and again for cycles."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def dict_rows(names: Sequence[str], columns: Sequence[list[Any]]) -> Iterator[dict[str, Any]]:
    """Make a dict of each row. Filling them column by column spares a loop in Python."""
    with _no_collection():
        rows = list(map(dict.copy, repeat(dict.fromkeys(names), len(columns[0]))))
    for name, values in zip(names, columns, strict=True):
        deque(map(setitem, rows, repeat(name), values, strict=False), maxlen=0)
    return iter(rows)


class Result:
    """The rows that a call returns. Iterate over it for dicts, or take it as a frame."""

    def __init__(self, columns: Mapping[str, Column], summary: dict[str, Any]) -> None:
        self._columns = dict(columns)
        self.summary = summary
        self.plan: Result | None = None
        """What PROFILE measured."""

    @property
    def columns(self) -> list[str]:
        return list(self._columns)

    def __len__(self) -> int:
        return len(next(iter(self._columns.values()), ()))

    def remarks(self) -> dict[str, Any]:
        """The part of the summary that qualifies the rows."""
        return self.summary

    def _values(self, name: str, start: int, length: int) -> list[Any]:
        column = self._columns[name]
        if isinstance(column, pl.Series):
            return python_values(column if length >= len(column) else column.slice(start, length))
        return column.values(start, length)

    def chunks(self) -> Iterator[list[list[Any]]]:
        """Yield the rows a part at a time, as a list of Python values for each column."""
        for start in range(0, len(self), _ROWS_PER_CHUNK):
            with _no_collection():
                chunk = [self._values(name, start, _ROWS_PER_CHUNK) for name in self._columns]
            yield chunk

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return chain.from_iterable(map(partial(dict_rows, self.columns), self.chunks()))

    def to_polars(self) -> pl.DataFrame:
        """Give the rows as a polars frame.

        Nodes and maps become structs. A column that no one type holds keeps Python objects.
        """
        return pl.DataFrame(
            {
                name: typed_if_exact(column) if isinstance(column, pl.Series) else column.typed()
                for name, column in self._columns.items()
            }
        )

    def to_pandas(self) -> Any:
        try:
            import pandas as pd
            import pyarrow  # noqa: F401  Polars converts through it.
        except ImportError as error:
            raise CliquescopeError(
                f"to_pandas() needs {error.name}", "install pandas and pyarrow."
            ) from None
        columns = {}
        for name, column in self._columns.items():
            if isinstance(column, pl.Series) and not (
                column.dtype.is_nested() or column.dtype == pl.Object
            ):
                columns[name] = column.to_pandas()
            else:
                columns[name] = pd.Series(self._values(name, 0, len(self)), dtype=object)
        return pd.DataFrame(columns)

    # In quotes, so that `inspect.signature` works without importing matplotlib.
    def plot(self, axes: "Axes | None" = None) -> "Axes":  # noqa: UP037
        """Draw the first rows as bars, with matplotlib."""
        from cliquescope.results import plots

        axes = axes or plots.new_axes()
        plots.bars(axes, list(islice(self, plots.BARS)))
        return axes

    def _repr_html_(self) -> str:
        rows = (row.values() for row in islice(self, ROWS_IN_NOTEBOOK))
        return html_table(self.columns, rows, f"{len(self):,} rows")

    def __repr__(self) -> str:
        columns = {name: column.head(_ROWS_SHOWN) for name, column in self._columns.items()}
        head = Result(columns, {})
        return spell_controls(f"{len(self):,} rows\n{head.to_polars()}")


def _plain(value: Any) -> Any:
    if isinstance(value, Path):
        return _plain(vars(value))
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list) else value


def _says_the_same(converted: Any, value: Any) -> bool:
    """Say whether a conversion kept a value. A struct has a null where a map has no entry."""
    if isinstance(value, dict):
        return isinstance(converted, dict) and all(
            _says_the_same(converted.get(name), item) for name, item in value.items()
        )
    if isinstance(value, list):
        is_as_long = isinstance(converted, list) and len(converted) == len(value)
        return is_as_long and all(map(_says_the_same, converted, value, strict=True))
    return bool(converted == value) or (converted != converted and value != value)


def typed_if_exact(column: pl.Series) -> pl.Series:
    """Turn a column of Python objects into lists and structs, unless that changes a value."""
    if column.dtype != pl.Object:
        return column
    values = [_plain(value) for value in column.to_list()]
    try:
        nested = pl.from_dicts(
            [{"value": value} for value in values], infer_schema_length=None
        ).to_series()
    except TypeError, ValueError, pl.exceptions.PolarsError, pl.exceptions.PanicException:
        return column
    return nested if _says_the_same(nested.to_list(), values) else column
