"""Finds a slot's nodes by their keys, or among given nodes, without trying all that it has.

    MATCH (p:Person {id: $id})       MATCH (p:Person) WHERE p.id IN $ids
    MATCH (p:Person) WHERE p = boss  MATCH (p:Person) WHERE p IN friends

A snapshot has each table's keys in order, so a look-up is a binary search.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from cliquescope.core.arrays import Int32s, Int64s, offsets_of, spread
from cliquescope.core.graph.nodes import NodeSet
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.matching.pattern_plan import Sought, first_row_owns
from cliquescope.query.values.columns import NODE, ids_of, missing
from cliquescope.query.values.lists import distinct_lists, flatten, owners_of

_TEXTS_WORTH_POLARS = 4


class Hits(NamedTuple):
    """The nodes that some values name, each with the place of its value."""

    places: Int64s
    nodes: Int32s


LookUp = Callable[[pl.Series], Hits | None]
"""Looks up values that are not null. It gives None if they are not all of the type it takes."""


def among_nodes(nodes: NodeSet) -> LookUp:
    def look_up(values: pl.Series) -> Hits | None:
        if values.dtype != NODE:
            return None
        numbers = nodes.number(ids_of(values))
        places = np.flatnonzero(numbers >= 0)
        return Hits(places, numbers[places])

    return look_up


def by_key(snapshot: Snapshot, nodes: NodeSet, name: str) -> LookUp | None:
    """Make a look-up by a property, if that is the key of all the set's tables that have it."""
    tables = {number: snapshot.tables[number] for number in nodes.tables}
    having = {n: table for n, table in tables.items() if name in snapshot.reader.properties(table)}
    if not having or any(table.key != name for table in having.values()):
        return None
    keys = {number: snapshot.keys(table) for number, table in having.items()}
    dtype = next(iter(keys.values())).dtype
    is_sorted = all(own.dtype == dtype and not own.has_nulls() for own in keys.values())
    if not is_sorted or dtype not in (pl.Int64, pl.String):
        return None
    searched = {
        n: own.to_numpy() if dtype == pl.Int64 else own for n, own in keys.items() if len(own)
    }
    ranges = {number: (keys[number][0], keys[number][-1]) for number in searched}

    def look_up(values: pl.Series) -> Hits | None:
        if values.dtype != dtype:
            return None
        parts, only = [], values.item() if len(values) == 1 else None
        for number, own in searched.items():
            if only is None or ranges[number][0] <= only <= ranges[number][1]:
                places, rows = _equal_rows(own, values)
                parts.append((places, nodes.number_rows(number, rows.astype(np.int32))))
        if not parts:
            return Hits(first_row_owns(0), np.empty(0, np.int32))
        if nodes.is_whole_table:
            return Hits(*parts[0])
        places, numbers = map(np.concatenate, zip(*parts, strict=True))
        return Hits(places[numbers >= 0], numbers[numbers >= 0])

    return look_up


def _equal_rows(keys: Any, values: pl.Series) -> tuple[Int64s, Int64s]:
    """Pair each value's place with the rows that have it as their key. Neo4j's keys may repeat."""
    if isinstance(keys, np.ndarray):
        wanted = values.to_numpy()
        starts, ends = keys.searchsorted(wanted), keys.searchsorted(wanted, "right")
    elif len(values) < _TEXTS_WORTH_POLARS:
        starts, ends = (
            np.array([bisect(keys, text) for text in values.to_list()], np.int64)
            for bisect in (bisect_left, bisect_right)
        )
    else:
        starts = keys.search_sorted(values, "left").to_numpy().astype(np.int64)
        ends = keys.search_sorted(values, "right").to_numpy().astype(np.int64)
    if len(values) == 1:
        return first_row_owns(ends[0] - starts[0]), np.arange(starts[0], ends[0])
    return spread(starts, ends - starts)


def seek_values(look_up: LookUp, values: pl.Series, height: int) -> Sought | None:
    """Find the nodes that each row's value names."""
    if len(values) == 1 and not values.has_nulls():
        if (hits := look_up(values)) is None:
            return None
        return Sought(first_row_owns(height), np.full(height, len(hits.nodes)), hits.nodes)
    places = np.arange(height) if len(values) > 1 else first_row_owns(height)
    return _seek(look_up, np.ones(len(values), np.int64), values, places)


def seek_lists(look_up: LookUp, lists: pl.Series, height: int) -> Sought | None:
    """Find the nodes that the items of each row's list name, each of them once."""
    distinct, places = distinct_lists(lists)
    return _seek(look_up, *flatten(distinct), places if len(lists) > 1 else first_row_owns(height))


def _seek(look_up: LookUp, sizes: Int64s, items: pl.Series, places: Int64s) -> Sought | None:
    """Look up flattened lists. Each row has the list at its place."""
    owners = owners_of(sizes)[~missing(items)]
    hits = look_up(items.drop_nulls()) if len(owners) else Hits(owners, np.empty(0, np.int32))
    if hits is None:
        return None
    pairs = np.unique(owners[hits.places] << 32 | hits.nodes)
    counts = np.bincount(pairs >> 32, minlength=len(sizes))
    return Sought(offsets_of(counts)[places], counts[places], pairs.astype(np.int32))
