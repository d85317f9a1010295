"""Plans how a procedure's result becomes a node property. Stores only carry the steps out.

A value that the user stored changes only under `overwrite`, and only on a node in the result. Our
own earlier values are cleared only on the nodes that the procedure ran on.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from cliquescope.core.arrays import Int64s
from cliquescope.core.errors import StoreError, suggest
from cliquescope.core.graph.nodes import row_of, table_of
from cliquescope.core.graph.schema import NodeSchema, Written
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.values.columns import Kind, flags, narrowed, take, take_or_null, where
from cliquescope.stores.conform import differs
from cliquescope.stores.ownership import is_recorded, record_for, written_rows


class WriteBack(NamedTuple):
    """A procedure's result, to be stored as the node property `name`."""

    name: str
    values: pl.Series
    """One for each node that the procedure ran on. A node that is not in the result has null."""
    find_nodes: Callable[[Snapshot], Int64s]
    """The nodes that the values belong to. Refuses if the result is stale in that snapshot."""
    overwrite: bool
    labels: Sequence[str] | None
    """The labels that chose the nodes. None stands for all."""


class WriteCounts(NamedTuple):
    written: int
    removed: int


class ColumnSteps(NamedTuple):
    """What happens to the property in one table. Only a store with columns retypes and drops."""

    table: NodeSchema
    set_rows: Int64s
    values: pl.Series
    """One for each of `set_rows`."""
    clear_rows: Int64s
    retype: bool
    """No stored value stays, and the column takes the kind of the new ones."""
    mix: bool
    """Values of another kind stay, and the column has to hold both kinds as they are."""
    drop: bool
    """The last values are cleared, and the column goes."""
    record: Written
    """Which values are ours afterwards."""


class WritePlan(NamedTuple):
    """The steps that a store takes to write or remove one property."""

    name: str
    tables: list[ColumnSteps]
    """Only those in which a value or the record changes."""
    labels: list[str]
    """The labels that the write covers."""
    overwrite: bool = False
    is_removal: bool = False
    """Whether it takes all of our values away, with every record of the property."""

    @property
    def counts(self) -> WriteCounts:
        return WriteCounts(
            sum(len(steps.set_rows) for steps in self.tables),
            sum(len(steps.clear_rows) for steps in self.tables),
        )


def plan_write(snapshot: Snapshot, write: WriteBack) -> WritePlan:
    """Plan a write-back, table by table. It refuses to write to a key."""
    ids, tables = write.find_nodes(snapshot), []
    for number in snapshot.tables_with(write.labels):
        table, inside = snapshot.tables[number], np.flatnonzero(table_of(ids) == number)
        if write.name == table.key:
            raise StoreError(
                f"`{write.name}` is the key of {table.label}", "write to another property."
            )
        places = np.full(len(snapshot.handles(table.label)), -1)
        places[row_of(ids[inside])] = inside
        steps = _plan_column(snapshot, table, write, places)
        changes_values = len(steps.set_rows) or len(steps.clear_rows)
        if changes_values or not is_recorded(snapshot, write.name, steps.record):
            tables.append(steps)
    labels = {*snapshot.labels, *snapshot.table_number} if write.labels is None else write.labels
    return WritePlan(write.name, tables, sorted(labels), write.overwrite)


def plan_removal(snapshot: Snapshot, name: str) -> WritePlan:
    """Plan to clear what procedures wrote to a property. The user's values in it stay."""
    reader = snapshot.reader
    tables = [table for table in snapshot.tables if name in reader.written(table)]
    if not tables:
        written = {known for table in snapshot.tables for known in reader.written(table)}
        raise StoreError(
            f"No procedure wrote a property `{name}`", suggest(name, written, "written properties")
        )
    # Every node gets the one value of this write, which is null.
    nothing = WriteBack(name, pl.Series([None]), lambda _: np.empty(0, np.int64), False, None)
    steps = [
        _plan_column(snapshot, table, nothing, np.zeros(len(snapshot.keys(table)), np.int64))
        for table in tables
    ]
    return WritePlan(name, steps, [table.label for table in tables], is_removal=True)


def _plan_column(
    snapshot: Snapshot, table: NodeSchema, write: WriteBack, places: Int64s
) -> ColumnSteps:
    """Plan which of one table's values are set, and which are cleared.

    `places` has each node's position in the write's values, or -1 if it was not chosen.
    """
    (old,) = snapshot.columns(table, [write.name])
    new = take_or_null(write.values, places)
    in_result, filled = flags(new.is_not_null()), flags(old.is_not_null())
    ours = written_rows(snapshot, table, write.name)
    if not write.overwrite and (in_result & filled & ~ours).any():
        raise StoreError(
            f"{table.label or 'Unlabelled'} nodes already have a property `{write.name}`, "
            "which cliquescope did not write",
            "choose another name, or set overwrite to replace it.",
        )
    is_set = in_result & differs(new, old)
    is_cleared = ours & (places >= 0) & ~in_result
    stays = filled & ~is_set & ~is_cleared
    declared = snapshot.reader.properties(table).get(write.name)
    stored_kind = (declared and declared.kind) or Kind.of(narrowed(old.filter(stays)))
    return ColumnSteps(
        table,
        set_rows=np.flatnonzero(is_set),
        values=take(new, np.flatnonzero(is_set)),
        clear_rows=np.flatnonzero(is_cleared),
        retype=bool(is_set.any() and not stays.any()),
        mix=bool(is_set.any() and stays.any() and stored_kind is not Kind.of(new)),
        drop=bool(is_cleared.any() and not is_set.any() and not stays.any()),
        record=record_for(
            snapshot, table, where(in_result, new, old), in_result | (ours & ~is_cleared)
        ),
    )
