"""Turns the Python values that callers pass into values of the query language."""

import datetime as dt
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from cliquescope.core.errors import QueryError
from cliquescope.core.values.columns import with_fixed_offset
from cliquescope.core.values.durations import Duration
from cliquescope.query.parsing.parser import MAX_DEPTH
from cliquescope.query.values.columns import from_values, type_of_value
from cliquescope.query.values.lists import nest
from cliquescope.query.values.types import Type

_DTYPES = {int: pl.Int64, float: pl.Float64, str: pl.String}


def constant_column(value: Any) -> pl.Series:
    """Hold one value, of a literal or a parameter, in a column."""
    value = query_value(value)
    if type(value) in _DTYPES:
        return pl.Series([value], dtype=_DTYPES[type(value)])
    if isinstance(value, list) and value:
        return nest(from_values(value), np.array([len(value)]))
    return from_values([value])


def query_value(value: Any, depth: int = 0) -> Any:
    if type(value) in (float, bool) or (type(value) is int and -(2**63) <= value < 2**63):
        return value
    if depth > MAX_DEPTH:
        raise QueryError(f"The value nests too deep; the limit is {MAX_DEPTH}")
    if isinstance(value, Duration):
        return value
    if isinstance(value, Mapping):
        return {str(name): query_value(item, depth + 1) for name, item in value.items()}
    if isinstance(value, pl.Series | np.generic) or hasattr(value, "tolist"):
        value = value.to_list() if isinstance(value, pl.Series) else value.tolist()
    if isinstance(value, set | frozenset):
        value = sorted(value, key=repr)
    if isinstance(value, list | tuple | range):
        return [query_value(item, depth + 1) for item in value]
    if isinstance(value, dt.datetime) and value.tzinfo:
        return with_fixed_offset(value)
    if isinstance(value, Decimal):
        return float(value)
    if type(value) is int and not -(2**63) <= value < 2**63:
        raise QueryError("This number is too large for an integer")
    if type_of_value(value) is Type.OTHER:
        raise QueryError(f"A value of type {type(value).__name__} cannot be used in a query")
    if (
        isinstance(value, str)
        and not value.isascii()
        and value != value.encode(errors="replace").decode()
    ):
        raise QueryError("This text is not valid Unicode")
    return value
