"""Reads the values that a finding's grounds name, for all records of its table."""

import numpy as np
import polars as pl

from cliquescope.core.graph.derived import derived
from cliquescope.core.graph.schema import EdgeSchema
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.values.columns import nulls
from cliquescope.detection import reading
from cliquescope.detection.columns import Column
from cliquescope.detection.grounds import Operand
from cliquescope.detection.records import Field
from cliquescope.features.audit.stored import StoredRecords, Table


@derived("coded link column")
def _link_column(snapshot: Snapshot, table: tuple[str, str, str], name: str) -> Column:
    (edges,) = snapshot.edges([snapshot.edge_table_named[table]], properties=True)
    return Column(name, edges.properties.get(name, nulls(len(edges.source))))


def own_column(stored: StoredRecords, table: Table, name: str) -> Column:
    if isinstance(table, EdgeSchema):
        return _link_column(stored.snapshot, table.name, name)
    coded = reading.coded_columns(stored.snapshot, table.label, (name,))
    return coded[0] if coded else Column(name, nulls(len(stored.keys(table.label))))


def field_of(stored: StoredRecords, table: Table, operand: Operand) -> Field:
    """Read an operand. Where its links are gone since the audit, it has no values."""
    if operand.end is None:
        return Field(own_column(stored, table, str(operand.property)), operand.title, "")
    if isinstance(table, EdgeSchema):
        label, rows = table.ends[operand.end], stored.ends(table)[operand.end]
    else:
        rows = np.full(len(stored.keys(table.label)), -1, np.int32)
        links = stored.table(operand.via) if operand.via else None
        if not isinstance(links, EdgeSchema):
            return Field(Column("", pl.Series([""])), operand.title, "", rows=rows)
        label, ends = links.ends[operand.end], stored.ends(links)
        near = ends[1 - operand.end]
        rows[near] = ends[operand.end]
        rows[np.bincount(near, minlength=len(rows)) > 1] = -1
    if operand.property is None:
        column = reading.coded_keys(stored.snapshot, label)
    else:
        column = own_column(stored, stored.snapshot.table(label), operand.property)
    return Field(column, operand.title, "", rows=rows)
