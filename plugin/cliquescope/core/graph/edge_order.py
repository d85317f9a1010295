"""Puts relationships in the order and the form in which a snapshot's cache holds them."""

from typing import Any

import numpy as np
import polars as pl

from cliquescope.core.cache.disk import Arrays
from cliquescope.core.graph.schema import Edges
from cliquescope.core.values.columns import take


def ordered(edges: Edges) -> Arrays:
    """Sort relationships by their ends, and drop those that lost one.

    Gives them as the cache holds them: sources, targets, the properties' names, and a column for
    each.
    """
    pairs = edges.source.astype(np.int64)
    pairs <<= 32
    pairs |= edges.target
    names = pl.Series(list(edges.properties), dtype=pl.String)
    if not edges.properties:  # In place, since this is where a large load needs most memory.
        pairs.sort()
        pairs = pairs[np.count_nonzero(pairs < 0) :]
        targets = pairs.astype(np.int32)
        pairs >>= 32
        return pairs.astype(np.int32), targets, names
    order = pl.Series(pairs).arg_sort().to_numpy()[np.count_nonzero(pairs < 0) :]
    columns = [take(column, order) for column in edges.properties.values()]
    return edges.source[order], edges.target[order], names, *columns


def aligned(later: Any, known: Any) -> Arrays:
    """Match properties to the rows read before, although another client changed some since.

    Both arguments are as `ordered` gives them.
    """
    new_sources, new_targets, names, *columns = later
    old_sources, old_targets, *_ = known
    new = new_sources.astype(np.int64) << 32 | new_targets
    old = old_sources.astype(np.int64) << 32 | old_targets
    if np.array_equal(new, old):
        return tuple(later)
    rows = np.searchsorted(new, old) + np.arange(len(old)) - np.searchsorted(old, old)
    is_still_there = rows < np.searchsorted(new, old, "right")
    index = pl.Series(np.where(is_still_there, rows, -1)).replace(-1, None)
    return old_sources, old_targets, names, *(column.gather(index) for column in columns)
