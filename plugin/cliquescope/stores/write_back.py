"""Compares a procedure's result with the stored property, so that only changes are written."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

from cliquescope.graph.arrays import Int64s
from cliquescope.graph.columns import Kind, take
from cliquescope.graph.errors import StoreError
from cliquescope.graph.nodes import row_of, table_of
from cliquescope.graph.schema import NodeSchema
from cliquescope.graph.snapshot import Snapshot
from cliquescope.stores.conform import as_kind, comparable, is_blank


class WriteBack(NamedTuple):
    name: str
    values: pl.Series
    find_nodes: Callable[[Snapshot], Int64s]
    """The nodes that the values belong to. Refuses if the result is stale in that snapshot."""
    overwrite: bool


class TableChanges(NamedTuple):
    table: NodeSchema
    rows: Int64s
    values: pl.Series
    """Null clears the property."""
    emptied: bool
    """Whether no node of the table has the property afterwards."""


class PropertyChanges(NamedTuple):
    name: str
    tables: list[TableChanges]

    @property
    def size(self) -> int:
        return sum(len(each.rows) for each in self.tables)


def plan_write(snapshot: Snapshot, write: WriteBack) -> PropertyChanges:
    """Nodes outside the result lose the values that an earlier write-back gave them."""
    ids, name, tables = write.find_nodes(snapshot), write.name, []
    for number, table in enumerate(snapshot.tables):
        inside = np.flatnonzero(table_of(ids) == number)
        ours = name in snapshot.reader.written(table)
        if not len(inside) and not ours:
            continue
        if name == table.key:
            raise StoreError(f"`{name}` is the key of {table.label}", "write to another property.")
        (old,) = snapshot.columns(table, [name])
        if not (ours or write.overwrite or is_blank(old)):
            raise StoreError(
                f"{table.label or 'Unlabelled'} nodes already have a property `{name}`, "
                "which cliquescope did not write",
                "choose another name, or set overwrite to replace all its values on that label.",
            )
        places = np.full(len(old), len(write.values))
        places[row_of(ids[inside])] = inside
        new = take(write.values.clone().extend_constant(None, 1), places)
        first, second = comparable(new, as_kind(old, Kind.of(new)) if is_blank(old) else old)
        # A mixed column is written afresh, since SQLite may need a new one for the new type.
        rows = np.flatnonzero(first.ne_missing(second).to_numpy() | (old.dtype == pl.Object))
        tables.append(TableChanges(table, rows, take(new, rows), not len(inside)))
    return PropertyChanges(name, tables)
