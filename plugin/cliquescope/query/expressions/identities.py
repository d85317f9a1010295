"""`id` and `elementId`. On Neo4j they are the server's own."""

import polars as pl

from cliquescope.core.arrays import Int64s
from cliquescope.core.graph.derived import derived
from cliquescope.core.graph.edge_order import aligned, ordered
from cliquescope.core.graph.nodes import places_by_table, row_of, table_of
from cliquescope.core.graph.schema import Detail, EdgeSchema
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.values.columns import take
from cliquescope.core.values.spelling import texts_of
from cliquescope.query.context import Context
from cliquescope.query.values.columns import merge


@derived("relationship handles")
def _handles(snapshot: Snapshot, table: EdgeSchema) -> pl.Series:
    """Read the store's numbers for a table's relationships, in the snapshot's order of rows."""
    (known,) = snapshot.edges([table], properties=True)
    (edges,) = snapshot.reader.read_edges([table], snapshot.handles, Detail.HANDLES)
    numbered = ordered(edges._replace(properties={"handle": pl.Series(edges.handles)}))
    return pl.Series(aligned(numbered, known)[-1])


def node_numbers(context: Context, ids: Int64s) -> pl.Series:
    snapshot = context.snapshot
    return pl.Series(ids) if snapshot.reader.links_by_key else snapshot.handles_of(ids)


def relationship_numbers(context: Context, ids: Int64s) -> pl.Series:
    snapshot, parts = context.snapshot, []
    if snapshot.reader.links_by_key:
        return pl.Series(ids)
    for places, number in places_by_table(ids):
        handles = _handles(snapshot, snapshot.edge_tables[number])
        parts.append((places, take(handles, row_of(ids[places]))))
    return merge(parts)


def node_element_ids(context: Context, ids: Int64s) -> pl.Series:
    snapshot = context.snapshot
    if prefix := context.remember("node prefix", lambda: snapshot.reader.id_prefix("node")):
        return prefix + texts_of(node_numbers(context, ids))
    return snapshot.gather(ids, lambda table: f"{table.label}:" + texts_of(snapshot.keys(table)))


def relationship_element_ids(context: Context, ids: Int64s) -> pl.Series:
    snapshot = context.snapshot
    if prefix := context.remember("link prefix", lambda: snapshot.reader.id_prefix("relationship")):
        return prefix + texts_of(relationship_numbers(context, ids))
    titles = pl.Series([f"{table}:" for table in snapshot.edge_tables])
    return take(titles, table_of(ids)) + pl.Series(row_of(ids)).cast(pl.String)
