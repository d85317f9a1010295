"""Pandas and polars frames, whose columns have their types."""

from typing import Any

import polars as pl

from cliquescope.core.errors import LoadError
from cliquescope.core.loads.tables import Origin
from cliquescope.core.values.columns import Kind, kind_of_value, objects
from cliquescope.ingest.options import ReadOptions
from cliquescope.ingest.raw_table import RawTable, checked_names


def frame_columns(frame: Any) -> list[pl.Series]:
    """Give a frame's columns as polars series, with those of a named pandas index."""
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame.lazy().collect().get_columns()
    if not type(frame).__module__.startswith("pandas") or not hasattr(frame, "columns"):
        raise LoadError(
            f"Cannot load a {type(frame).__name__}", "pass a path, a data frame or a graph."
        )
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if named:
        frame = frame.reset_index(named)
    return [_from_pandas(column).alias(str(name)) for name, column in frame.items()]


def _from_pandas(column: Any) -> pl.Series:
    """Convert a pandas column. One that polars cannot take is refused only if it gets loaded."""
    try:
        zoned = getattr(column.dtype, "tz", None)
        first = column.dropna().head(1).tolist() if column.dtype == object else []
        # Arrow drops offsets.
        if first and kind_of_value(first[0]) in (Kind.POINT, Kind.ZONED_TIME):
            return objects(column.where(column.notna(), None).tolist())
        return pl.Series(pl.from_pandas(column.dt.tz_convert("UTC") if zoned else column))
    except ImportError:
        raise LoadError("Loading a pandas frame needs pyarrow", "install it.") from None
    except TypeError, ValueError, OverflowError, NotImplementedError:
        return pl.Series(column.tolist(), dtype=pl.Object)


def typed_table(columns: list[pl.Series], name: str, options: ReadOptions) -> RawTable:
    """Make a raw table of columns that have their types already."""
    names = checked_names([column.name for column in columns], name)
    # Polars reads some names, such as `*`, as patterns, so no series carries a user's name.
    cleaned = [_blank(column.alias(""), options.get("null", [])) for column in columns]
    return RawTable(
        dict(zip(names, cleaned, strict=True)),
        Origin.numbered(name, len(columns[0]) if columns else 0, "row"),
        options,
    )


def _blank(column: pl.Series, null_texts: list[str]) -> pl.Series:
    """Set the cells to null whose text is one of `null_texts`."""
    if not null_texts or column.dtype.is_nested() or column.dtype in (pl.Object, pl.Duration):
        return column
    spelt = column.cast(pl.String)
    spelt = spelt.str.strip_suffix(".0") if column.dtype.is_float() else spelt
    return pl.select(pl.when(~spelt.is_in(null_texts)).then(column)).to_series().alias("")
