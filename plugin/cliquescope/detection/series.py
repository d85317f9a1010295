"""Finds values that count up where they should repeat, as a dragged spreadsheet cell does."""

import numpy as np
import polars as pl

from cliquescope.core.values.columns import Kind
from cliquescope.detection.columns import Column
from cliquescope.detection.suspects import Suspect, Suspects, quoted, times

_SHORTEST_SERIES = 5
_WIDEST_STEP = 3
"""Some rows of a series may have been deleted or put right since."""
_LEAST_REPEATS = 20
"""The value that a series starts from occurs this often, so it is no tail that thins out."""
_MOST_SINGLES = 0.1
"""Apart from the series, at most this share of the distinct values occur only once."""
_LEAST_INTEGER = 1000
"""Smaller numbers may be counts, which do go on one by one above a usual limit."""


def dragged_series(column: Column) -> Suspects:
    """Judge the distinct values that occur once each, and count up from a frequent value."""
    counts = column.counts
    is_single = counts == 1
    if column.kind not in (Kind.TEXT, Kind.INTEGER) or is_single.sum() < _SHORTEST_SERIES:
        return {}
    if counts.max() < _LEAST_REPEATS or 2 * is_single.sum() > column.present:
        return {}
    parts = column.values.cast(pl.String).str.extract_groups(
        r"^(?<stem>.*?)(?<number>[0-9]{1,18})$"
    )
    frame = parts.struct.unnest().with_row_index("code").drop_nulls()
    frame = frame.with_columns(pl.col("number").cast(pl.Int64)).sort("stem", "number")
    if column.kind is Kind.INTEGER:
        frame = frame.filter(pl.col("number") >= _LEAST_INTEGER)
    codes = frame["code"].to_numpy()
    follows = (pl.col("number").diff() <= _WIDEST_STEP) & (pl.col("stem") == pl.col("stem").shift())
    continues = frame.select(follows.fill_null(False)).to_series().to_numpy() & is_single[codes]
    starts = np.flatnonzero(~continues)
    lengths = np.diff(starts, append=len(codes)) - 1
    is_series = (lengths >= _SHORTEST_SERIES) & (counts[codes[starts]] >= _LEAST_REPEATS)
    dragged = int(lengths[is_series].sum())
    if is_single.sum() - dragged > _MOST_SINGLES * (len(counts) - dragged):
        return {}
    found: Suspects = {}
    for start, length in zip(starts[is_series].tolist(), lengths[is_series].tolist(), strict=True):
        first = column.text(codes[start])
        reason = (
            f"{quoted(first)} occurs {times(int(counts[codes[start]]))}, and {length:,} values "
            "count up from it once each, as if a cell was dragged down"
        )
        suspect = Suspect(0.95, "contradiction", reason, first)
        found |= dict.fromkeys(codes[start + 1 : start + 1 + length].tolist(), suspect)
    return found
