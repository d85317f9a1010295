"""Carries what is in memory over an edit, by reading only the edited rows again."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from cliquescope.core.arrays import Ints
from cliquescope.core.graph.schema import Edges, EdgeSchema, NodeSchema
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.values.columns import locate
from cliquescope.stores.edge_rows import some_edges
from cliquescope.stores.edits import (
    AddLink,
    DeleteLink,
    Edit,
    MoveLink,
    SetValue,
    StoredLink,
    StoredNode,
)
from cliquescope.stores.sqlite.reader import SqliteReader


def carry_over(
    before: Snapshot, after: Snapshot, reader: SqliteReader, edits: Sequence[Edit]
) -> None:
    """Spare the next call from reading a whole table for the sake of a few changed rows."""
    rows: dict[tuple[NodeSchema, str], set[int]] = {}
    sources: dict[EdgeSchema, set[int]] = {}
    for edit in edits:
        match edit:
            case SetValue(StoredNode(table, row), name):
                rows.setdefault((table, name), set()).add(row)
            case SetValue(StoredLink() as link) | DeleteLink(link):
                sources.setdefault(link.table, set()).add(link.ends[0])
            case MoveLink(link, (source, _)):
                sources.setdefault(link.table, set()).update([link.ends[0], source])
            case AddLink(links, (source, _)):
                sources.setdefault(links, set()).add(source)
    for (table, name), edited in rows.items():
        column, later = before.held_column(table, name), after.table(table.label)
        if column is not None and later.stamp == table.stamp:
            _carry_column(after, reader, later, name, column, np.array(list(edited)))
    for links, edited in sources.items():
        edges = before.held_edges(links)
        if edges and all(before.table(label) == after.table(label) for label in links.ends):
            _carry_edges(
                after, reader, after.edge_table_named[links.name], edges, np.array(list(edited))
            )


def _can_join(old: pl.Series, new: pl.Series) -> bool:
    """Say whether two parts make the column that reading it whole would."""
    return old.dtype == new.dtype and old.dtype != pl.Object


def _carry_column(
    after: Snapshot, reader: SqliteReader, table: NodeSchema, name: str, old: pl.Series, rows: Ints
) -> None:
    keys = after.keys(table)
    read_keys, (values,) = reader.read_columns(table, [name], keys.gather(rows))
    read_rows = locate(read_keys, keys)
    if _can_join(old, values) and np.isin(rows, read_rows).all():
        places = np.arange(len(old))
        places[read_rows] = len(old) + np.arange(len(values))
        after.hold_column(table, name, pl.concat([old, values]).gather(places))


def _carry_edges(
    after: Snapshot, reader: SqliteReader, table: EdgeSchema, old: Edges, sources: Ints
) -> None:
    new = reader.read_edges_from(table, after.handles, after.handles(table.source).gather(sources))
    new = some_edges(new, np.isin(new.source, sources) & (new.target >= 0))
    old = some_edges(old, ~np.isin(old.source, sources))
    # Rows that have lost an end are not among these, and only a whole reading tells of them.
    is_whole = len(old.source) + len(new.source) == reader.count_rows(table)
    if not is_whole or list(old.properties) != list(new.properties):
        return
    if all(_can_join(column, new.properties[name]) for name, column in old.properties.items()):
        properties = {
            name: pl.concat([column, new.properties[name]])
            for name, column in old.properties.items()
        }
        ends = np.concatenate([old.source, new.source]), np.concatenate([old.target, new.target])
        after.hold_edges(table, Edges(*ends, properties))
