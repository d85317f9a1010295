"""Matrices, from scipy or in Matrix Market files. An entry that is not zero is a link."""

import io
import re
from typing import Any

import numpy as np
import polars as pl

from cliquescope.core.errors import LoadError
from cliquescope.core.loads.tables import Origin
from cliquescope.ingest.files import File
from cliquescope.ingest.graph_parts import Field, GraphPart, Links, Nodes
from cliquescope.ingest.options import ReadOptions
from cliquescope.ingest.raw_table import RawTable
from cliquescope.ingest.text import decode

_MAX_NODES = 50_000_000
_REAL = r"[+-]?((\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|(?i:inf|infinity|nan))"


def from_matrix(
    matrix: Any,
    name: str,
    once: bool | None = None,
    names: pl.Series | None = None,
    weighted: bool = True,
) -> list[GraphPart]:
    """Make a node of each row and column, and a link of each entry that is not zero.

    `once` keeps one triangle, which by default a symmetric matrix does.
    `names` has the id for each number of a row or column. By default it is that number.
    """
    from scipy.sparse import coo_array

    entries: Any = coo_array(matrix)
    if entries.ndim != 2 or entries.dtype.kind == "c":
        raise LoadError(f"{name} is no matrix of real numbers")
    row_count, column_count = entries.shape
    _require_nodes(name, row_count, column_count)
    square = row_count == column_count
    if once is None:
        once = square and not (entries != entries.T).count_nonzero()
    listed = entries.row >= entries.col if once else np.ones(len(entries.data), np.bool_)
    kept = listed & (entries.data != 0)

    def ids(numbers: Any) -> pl.Series:
        return pl.Series(numbers, dtype=pl.Int64) if names is None else names.gather(numbers)

    row_label, column_label = ("Node", "Node") if square else ("Row", "Column")
    sizes = {row_label: row_count, column_label: column_count}
    parts: list[GraphPart] = []
    for label, size in sizes.items():
        no_columns = RawTable({}, Origin.numbered(name, size, "row"), {})
        parts.append(Nodes(no_columns, [], ids(np.arange(size)), labels=None, space=label))
    values = pl.Series(entries.data[kept])
    raw = RawTable(
        {"weight": values}, Origin(name, pl.Series(np.flatnonzero(kept) + 1), "entry"), {}
    )
    if zeros := int(listed.sum() - kept.sum()):
        raw.guess(None, "zeros", zeros, f"{zeros:,} entries are zero, and were taken for no link.")
    fields = [Field("weight", "weight")] if weighted and values.dtype != pl.Boolean else []
    sources, targets = ids(entries.row[kept]), ids(entries.col[kept])
    return [*parts, Links(raw, fields, sources, targets, None, row_label, column_label)]


def _require_nodes(name: str, *sizes: int) -> None:
    if max(sizes) > _MAX_NODES:
        raise LoadError(f"{name} has {max(sizes):,} rows or columns; the limit is {_MAX_NODES:,}")


def _standard_text(file: File, options: ReadOptions) -> bytes:
    """Respell what other programs write. Scipy would read 1.5D+02 or 1,5 only as far as it can."""
    banner, _, rest = decode(file, options.get("encoding")).strip().partition("\n")
    banner = "%%" + re.sub(r"(?i)\b(float|double)\b", "real", banner.lstrip("%"))
    lines = (
        pl.Series([rest])
        .str.replace_all(r"([\d.])[dD]([+-]?\d)", "${1}E${2}")
        .str.split("\n")
        .explode()
    )
    if lines.str.contains(r"^[^%]*[.eE]").any():  # Such as 3.0 for an integer.
        banner = re.sub(r"(?i)\binteger\b", "real", banner)
    is_fine = lines.str.contains(rf"^\s*(%.*|({_REAL}(\s+|$))*)$")
    if not is_fine.all() and "matrixmarket" in banner.lower():
        row = (~is_fine).arg_true()[0]
        raise LoadError(
            f"{file.name}, line {row + 2}: {lines[row][:80]!r} does not hold the numbers "
            "that the first line announces"
        )
    return f"{banner}\n{lines.str.join(chr(10)).item()}\n".encode()


def read_matrix_market(file: File, options: ReadOptions) -> list[GraphPart]:
    from scipy.io import mminfo, mmread

    data = _standard_text(file, options)
    try:
        rows, columns, entries, _, field, symmetry = mminfo(io.BytesIO(data))
        _require_nodes(file.name, rows, columns)
        if entries > len(data):
            raise ValueError(f"it is too short for the {entries:,} entries that it announces")
        matrix = mmread(io.BytesIO(data), spmatrix=False)
    except (ValueError, OverflowError, RuntimeError) as error:
        raise LoadError(f"{file.name} is not valid Matrix Market: {error}") from None
    names = pl.int_range(1, max(rows, columns) + 1, eager=True).cast(pl.String)
    return from_matrix(matrix, file.name, symmetry != "general", names, field != "pattern")
