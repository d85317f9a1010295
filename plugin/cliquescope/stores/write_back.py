"""Compares a procedure's result with the stored property, so that only changes are written."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from cliquescope.graph.arrays import Int64s
from cliquescope.graph.columns import Kind, flags, take
from cliquescope.graph.errors import StoreError
from cliquescope.graph.nodes import node_ids, row_of, table_of
from cliquescope.graph.schema import NodeSchema
from cliquescope.graph.snapshot import Snapshot
from cliquescope.stores.conform import as_kind, comparable, is_blank


class WriteBack(NamedTuple):
    name: str
    values: pl.Series
    find_nodes: Callable[[Snapshot], Int64s]
    """The nodes that the values belong to. Refuses if the result is stale in that snapshot."""
    overwrite: bool
    labels: Sequence[str] | None
    """The labels that chose the nodes. None stands for all."""


class TableChanges(NamedTuple):
    table: NodeSchema
    rows: Int64s
    values: pl.Series
    """Null clears the property."""
    emptied: bool
    """Whether its primary label loses the property."""


class PropertyChanges(NamedTuple):
    name: str
    tables: list[TableChanges]
    labels: list[str]
    """The labels on which the property is ours afterwards."""
    cleared: list[str]
    """Those on which it no longer is."""

    @property
    def size(self) -> int:
        return sum(len(each.rows) for each in self.tables)


def plan_write(snapshot: Snapshot, write: WriteBack) -> PropertyChanges:
    """Nodes outside the result lose the values that an earlier, finished write-back gave them."""
    ids, name, tables = write.find_nodes(snapshot), write.name, []
    owners = snapshot.reader.owners(name)
    labels = sorted(
        {*snapshot.labels, *snapshot.table_number} if write.labels is None else write.labels
    )
    cleared = sorted(
        label
        for label, finished in owners.items()
        if (finished or not labels) and label not in labels
    )
    ours, outdated = snapshot.nodes(owners), snapshot.nodes(cleared)
    for number in snapshot.tables_with([*labels, *cleared]):
        table, inside = snapshot.tables[number], np.flatnonzero(table_of(ids) == number)
        if name == table.key:
            raise StoreError(f"`{name}` is the key of {table.label}", "write to another property.")
        (old,) = snapshot.columns(table, [name])
        everyone = node_ids(number, np.arange(len(old)))
        places = np.full(len(old), len(write.values))
        places[row_of(ids[inside])] = inside
        in_result = places < len(write.values)
        if (
            not write.overwrite
            and (in_result & flags(old.is_not_null()) & (ours.number(everyone) < 0)).any()
        ):
            raise StoreError(
                f"{table.label or 'Unlabelled'} nodes already have a property `{name}`, "
                "which cliquescope did not write",
                "choose another name, or set overwrite to replace it.",
            )
        new = take(write.values.clone().extend_constant(None, 1), places)
        first, second = comparable(new, as_kind(old, Kind.of(new)) if is_blank(old) else old)
        # A mixed column is written afresh, since SQLite may need a new one for the new type.
        differs = flags(first.ne_missing(second)) | (old.dtype == pl.Object != new.dtype)
        rows = np.flatnonzero(differs & (in_result | (outdated.number(everyone) >= 0)))
        tables.append(TableChanges(table, rows, take(new, rows), table.label in cleared))
    return PropertyChanges(name, tables, labels, cleared)
