"""Tells the values that procedures wrote from the user's, in the same way on every store.

A write records a digest of each node with the value that it gave it. A value is ours for as long
as its digest is on record. So whatever a user changes by SQL or Cypher is theirs from then on,
without our having seen the edit.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from cliquescope.core.arrays import Bools, Int64s
from cliquescope.core.graph.nodes import node_ids
from cliquescope.core.graph.schema import NodeSchema, Written
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.graph.summary import stored_kinds
from cliquescope.core.loads.origins import TableName
from cliquescope.core.values.columns import Kind, flags, narrowed
from cliquescope.core.values.digests import among, combined, digests_of
from cliquescope.stores.conform import is_blank, is_usable_key


def _claims(identities: pl.Series, values: pl.Series) -> Int64s:
    """Digest each node's key or handle together with its value."""
    return combined(digests_of(identities), digests_of(values))


def written_rows(snapshot: Snapshot, table: NodeSchema, name: str) -> Bools:
    """Mark the nodes of a table that hold a value of the property that a procedure wrote."""
    handles = snapshot.handles(table.label)
    ours = np.zeros(len(handles), np.bool_)
    records = snapshot.reader.written_records(name, table)
    if not records:
        return ours
    (values,) = snapshot.columns(table, [name])
    for record in records:
        if record.digests is None:
            everyone = node_ids(snapshot.table_number[table.label], np.arange(len(handles)))
            ours |= snapshot.nodes([record.label]).number(everyone) >= 0
        else:
            identities = snapshot.columns(table, [record.key])[0] if record.key else handles
            ours |= among(_claims(identities, values), record.digests)
    return ours & flags(values.is_not_null())


def users_values(values: pl.Series, ours: Bools) -> pl.Series:
    """Leave out the values that procedures wrote, which `ours` marks."""
    return narrowed(values.filter(~ours)) if ours.any() else values


def users_kinds(snapshot: Snapshot, name: TableName) -> dict[str, Kind]:
    """Give the kinds of a table's properties as the user stored them. Later loads keep to them."""
    kinds = stored_kinds(snapshot, name)
    if isinstance(name, str) and name in snapshot.table_number:
        table = snapshot.table(name)
        for written in snapshot.reader.written(table) & kinds.keys():
            (values,) = snapshot.columns(table, [written])
            users = users_values(values, written_rows(snapshot, table, written))
            kinds[written] = Kind.OTHER if is_blank(users) else Kind.of(users)
    return kinds


def record_by_key(label: str, key: str, keys: pl.Series, values: pl.Series, ours: Bools) -> Written:
    """Make the record which says that the marked values are ours, and knows nodes by their keys."""
    return Written(label, key, _claims(keys, values)[ours])


def record_for(snapshot: Snapshot, table: NodeSchema, values: pl.Series, ours: Bools) -> Written:
    """Make the record which says that the marked ones of a table's values are ours."""
    if table.key and is_usable_key(keys := snapshot.keys(table)):
        return record_by_key(table.label, table.key, keys, values, ours)
    return Written(table.label, None, _claims(snapshot.handles(table.label), values)[ours])


def is_recorded(snapshot: Snapshot, name: str, record: Written) -> bool:
    """Whether the store holds this very record already, or needs none."""
    stored = []
    if record.label in snapshot.table_number:
        records = snapshot.reader.written_records(name, snapshot.table(record.label))
        stored = [known for known in records if known.label == record.label]
    if record.digests is None or not stored:
        return record.digests is not None and not len(record.digests)
    only, *others = stored
    if others or only.digests is None or only.key != record.key:
        return False
    return np.array_equal(only.digests, record.digests)


def records_for_format_2(snapshot: Snapshot) -> Iterator[tuple[str, Written]]:
    """Yield the records that replace format 1's, which claim a property on whole labels."""
    for table in snapshot.tables:
        for name in sorted(snapshot.reader.written(table)):
            records = snapshot.reader.written_records(name, table)
            if any(record.digests is None for record in records):
                (values,) = snapshot.columns(table, [name])
                yield name, record_for(snapshot, table, values, written_rows(snapshot, table, name))
