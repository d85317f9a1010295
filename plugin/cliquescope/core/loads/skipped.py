"""The rows that loads left out. A store keeps them beside its origins, so that audits list them."""

from collections.abc import Collection
from typing import Literal, NamedTuple

import polars as pl

SkipKind = Literal["dangling", "empty", "conflict", "invalid", "cleared"]
"""A `cleared` row was loaded, but without a cell of the wrong kind."""

SKIPPED = pl.Schema(
    {
        "file": pl.String(),
        "line": pl.Int64(),
        "kind": pl.String(),
        "cause": pl.String(),
        "reason": pl.String(),
        "column": pl.String(),
        "value": pl.String(),
        # A relationship's row has these too, so that it can be stored once its end is put right.
        "end": pl.Int8(),
        "sourceKey": pl.String(),
        "targetKey": pl.String(),
        "properties": pl.String(),  # As JSON, with each value as text.
    }
)


class SkippedRows(NamedTuple):
    """What one table lacks of some files."""

    table: str | tuple[str, str, str]
    rows: pl.DataFrame
    files: Collection[str] | None
    """The files whose earlier rows these replace. None stands for all."""


def as_skipped(rejects: Collection[pl.DataFrame]) -> pl.DataFrame:
    """Put a table's rejects in one frame with the columns of `SKIPPED`."""
    return pl.concat([SKIPPED.to_frame(), *rejects], how="diagonal").select(SKIPPED.names())
