"""64-bit digests of values, by which a store remembers nodes and values without holding them twice.

They are stored, so they are part of the file format and must never change. That rules out the
hashes of polars and Python. Equal numbers have one digest, whether integer or float.
"""

import datetime as dt
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cliquescope.core.arrays import Bools, Hashes, Int64s, kernel
from cliquescope.core.values.columns import Kind, flags, split_by_kind

NONE: Int64s = np.empty(0, np.int64)

_FNV_START, _FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)
_BYTES_WORTH_COMPILING = 1000
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)
_SALTS = {
    Kind.INTEGER: 1,
    Kind.FLOAT: 2,
    Kind.TEXT: 3,
    Kind.BOOLEAN: 4,
    Kind.DATE: 5,
    Kind.DATETIME: 6,
    Kind.INSTANT: 7,
    Kind.TIME: 8,
    Kind.DURATION: 9,
    Kind.SET: 10,
    Kind.OTHER: 11,
}


def digests_of(column: pl.Series) -> Int64s:
    """A digest for each value, and 0 for a null.

    >>> digests_of(pl.Series([2.0, None])).tolist() == digests_of(pl.Series([2, None])).tolist()
    True
    """
    if column.null_count() == len(column):
        return np.zeros(len(column), np.int64)
    if column.dtype != pl.Object:
        digests = _of_one_kind(column, Kind.of(column))
        return np.where(flags(column.is_null()), 0, digests) if column.has_nulls() else digests
    digests = np.zeros(len(column), np.int64)
    for kind, rows, values in split_by_kind(column):
        digests[rows] = _of_one_kind(values, kind)
    return digests


def _of_one_kind(column: pl.Series, kind: Kind) -> Int64s:
    salts = np.full(1, _SALTS.get(kind, _SALTS[Kind.OTHER]), np.int64)
    if kind is Kind.FLOAT:
        floats = column.fill_null(0).to_numpy()
        is_whole = (floats == np.trunc(floats)) & (np.abs(floats) < 2.0**63)
        integers = np.where(is_whole, floats, 0).astype(np.int64)
        bits = np.where(is_whole, integers, floats.view(np.int64))
        salts = np.where(is_whole, _SALTS[Kind.INTEGER], salts)
    elif kind is Kind.TEXT:
        bits = _of_text(column)
    elif kind is Kind.SET:
        bits = _of_text(column.list.join("\0"))
    elif kind.dtype == pl.Object:
        bits = _of_text(pl.Series(map(_as_text, column.to_list()), dtype=pl.String))
    else:
        bits = column.to_physical().cast(pl.Int64).fill_null(0).to_numpy()
    return combined(salts, bits)


def _as_text(value: object) -> str:
    return value.isoformat() if isinstance(value, dt.datetime) else str(value)


def _of_text(column: pl.Series) -> Int64s:
    texts = column.fill_null("")
    content = np.frombuffer(texts.str.join("").cast(pl.Binary).item(), np.uint8)
    ends = np.cumsum(texts.str.len_bytes().to_numpy(), dtype=np.int64)
    fnv1a: Any = _fnv1a
    if not fnv1a.signatures and len(content) + len(ends) < _BYTES_WORTH_COMPILING:
        fnv1a = fnv1a.py_func  # A process's first kernel takes half a second to load.
    with np.errstate(over="ignore"):
        digests: Hashes = fnv1a(content, ends)
    return digests.view(np.int64)


@kernel
def _fnv1a(content: NDArray[np.uint8], ends: Int64s) -> Hashes:
    digests, start = np.empty(len(ends), np.uint64), 0
    for row, end in enumerate(ends):
        digest = _FNV_START
        for place in range(start, end):
            digest = (digest ^ np.uint64(content[place])) * _FNV_PRIME
        digests[row], start = digest, end
    return digests


def combined(first: Int64s, second: Int64s) -> Int64s:
    """A digest of each ordered pair, by the finalizer of SplitMix64."""
    bits: Hashes = first.view(np.uint64) * _GOLDEN_RATIO + second.view(np.uint64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    bits ^= bits >> np.uint64(31)
    return bits.view(np.int64)


def row_digests(columns: Mapping[str, pl.Series], length: int) -> Int64s:
    """A digest of each row's named values. Neither nulls nor the order of columns count."""
    total = np.zeros(length, np.int64)
    names = digests_of(pl.Series(list(columns), dtype=pl.String))
    for place, column in enumerate(columns.values()):
        values = digests_of(column)
        total += np.where(values != 0, combined(names[place : place + 1], values), 0)
    return total


def among(digests: Int64s, known: Int64s) -> Bools:
    """Mark the digests that are among the known ones."""
    if np.array_equal(digests, known):
        return np.ones(len(digests), np.bool_)
    return flags(pl.Series(digests).is_in(pl.Series(known).implode()))
