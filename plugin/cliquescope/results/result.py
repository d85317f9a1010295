"""A finished table of rows."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import TYPE_CHECKING, Any

import polars as pl

from cliquescope.graph.errors import CliquescopeError, spell_controls
from cliquescope.results.display import html_table
from cliquescope.results.entities import Path

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ROWS_PER_CHUNK = 10_000
_ROWS_SHOWN, ROWS_IN_NOTEBOOK = 10, 20


class Result:
    """Iterate over it for rows as dicts, or take it as a frame."""

    def __init__(self, columns: Mapping[str, pl.Series], summary: dict[str, Any]) -> None:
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
        return self._columns[name].slice(start, length).to_list()

    def __iter__(self) -> Iterator[dict[str, Any]]:
        names = self.columns
        for start in range(0, len(self), _ROWS_PER_CHUNK):
            chunk = [self._values(name, start, _ROWS_PER_CHUNK) for name in names]
            for row in zip(*chunk, strict=True):
                yield dict(zip(names, row, strict=True))

    def to_polars(self) -> pl.DataFrame:
        """Nodes and maps become structs. A column that no one type holds keeps Python objects."""
        return pl.DataFrame({name: _nested(column) for name, column in self._columns.items()})

    def to_pandas(self) -> Any:
        try:
            import pandas as pd
            import pyarrow  # noqa: F401  Polars converts through it.
        except ImportError as error:
            raise CliquescopeError(
                f"to_pandas() needs {error.name}", "install pandas and pyarrow."
            ) from None
        return pd.DataFrame(
            {
                name: pd.Series(column.to_list(), dtype=object)
                if column.dtype.is_nested() or column.dtype == pl.Object
                else column.to_pandas()
                for name, column in self._columns.items()
            }
        )

    def plot(self, axes: "Axes | None" = None) -> "Axes":
        """Draw the first rows as bars, with matplotlib."""
        from cliquescope.results import plots

        plots.bars(axes := axes or plots.new_axes(), list(islice(self, plots.BARS)))
        return axes

    def _repr_html_(self) -> str:
        rows = (row.values() for row in islice(self, ROWS_IN_NOTEBOOK))
        return html_table(self.columns, rows, f"{len(self):,} rows")

    def __repr__(self) -> str:
        head = Result({name: each.head(_ROWS_SHOWN) for name, each in self._columns.items()}, {})
        return spell_controls(f"{len(self):,} rows\n{head.to_polars()}")


def _plain(value: Any) -> Any:
    if isinstance(value, Path):
        return _plain(vars(value))
    if isinstance(value, dict):
        return {name: _plain(each) for name, each in value.items()}
    return [_plain(each) for each in value] if isinstance(value, list) else value


def _says_the_same(converted: Any, value: Any) -> bool:
    """A struct has a null where a map has no entry."""
    if isinstance(value, dict):
        return isinstance(converted, dict) and all(
            _says_the_same(converted.get(name), each) for name, each in value.items()
        )
    if isinstance(value, list):
        return isinstance(converted, list) and all(map(_says_the_same, converted, value))
    return bool(converted == value) or (converted != converted and value != value)


def _nested(column: pl.Series) -> pl.Series:
    if column.dtype != pl.Object:
        return column
    values = [_plain(each) for each in column.to_list()]
    try:
        nested = pl.from_dicts(
            [{"value": each} for each in values], infer_schema_length=None
        ).to_series()
    except (TypeError, ValueError, pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return column
    return nested if _says_the_same(nested.to_list(), values) else column
