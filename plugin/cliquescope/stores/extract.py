"""Turns a whole snapshot into tables to load, for copies and exports."""

from dataclasses import replace

import numpy as np
import polars as pl

from cliquescope.core.errors import StoreError
from cliquescope.core.graph.nodes import node_ids
from cliquescope.core.graph.schema import NodeSchema
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.loads.origins import Places
from cliquescope.core.loads.reports import Notes
from cliquescope.core.loads.skipped import SkippedRows
from cliquescope.core.loads.tables import EdgeTable, End, Load, NodeTable, Origin, Role
from cliquescope.core.names import unused_name
from cliquescope.core.values.columns import Kind, kind_of_value
from cliquescope.core.values.objects import Unsupported
from cliquescope.stores.conform import is_usable_key
from cliquescope.stores.lineage import node_places, relationship_places
from cliquescope.stores.ownership import written_rows


def extract(snapshot: Snapshot, *, with_sources: bool) -> Load:
    """Read the whole network. `with_sources` also looks up each record's file and line."""
    load = Load()
    tables = {table.label: _nodes(snapshot, table, load.notes) for table in snapshot.tables}
    if with_sources:
        for stored in snapshot.tables:
            tables[stored.label] = _with_sources(tables[stored.label], snapshot, stored)
        for name, rows in snapshot.reader.origins.skipped().items():
            load.skipped.append(SkippedRows(name, rows, set(rows["file"].unique())))
    load.nodes += tables.values()
    for table, edges in zip(
        snapshot.edge_tables, snapshot.edges(snapshot.edge_tables, properties=True), strict=True
    ):
        if len(edges.source):
            source, target = (
                End(tables[label].label, tables[label].keys.gather(rows), tables[label].key)
                for label, rows in ((table.source, edges.source), (table.target, edges.target))
            )
            origin = Origin.numbered(
                f"the stored {table.type} relationships", len(edges.source), "row"
            )
            if with_sources:
                origin = _inheriting(origin, relationship_places(snapshot, table, edges))
            load.edges.append(
                EdgeTable(table.type, source, target, _filled(edges.properties), origin)
            )
    for nodes in load.nodes:
        _note_losses(nodes.attributes, nodes.label, nodes.keys, load.notes)
    for links in load.edges:
        _note_losses(links.properties, links.type, links.source.keys, load.notes)
    return load


def _with_sources(nodes: NodeTable, snapshot: Snapshot, table: NodeSchema) -> NodeTable:
    places = node_places(snapshot, table)
    numbered = nodes.numbered or any(source.is_numbered for source in places.sources_used())
    return replace(nodes, origin=_inheriting(nodes.origin, places), numbered=numbered)


def _inheriting(origin: Origin, places: Places) -> Origin:
    """Pass on each file and line, but no load number: a copy counts as the adding load."""
    sources = [source._replace(load=0) for source in places.sources]
    return replace(origin, inherited=places._replace(sources=sources))


def _note_losses(columns: dict[str, pl.Series], owner: str, keys: pl.Series, notes: Notes) -> None:
    """Refuse a value that nothing else can hold, and name those that a file holds as text."""
    for name, column in columns.items():
        if column.dtype != pl.Object:
            continue
        for row, value in enumerate(column.to_list()):
            members = value if isinstance(value, list) else [value]
            if any(isinstance(member, Unsupported) for member in members):
                raise StoreError(
                    f"The {owner} at {keys[row]!r} has the `{name}` "
                    f"{', '.join(map(str, members))}, which cannot be copied or exported",
                    "years have to be from 1 to 9999, and byte arrays are not supported. "
                    "Change the value in Neo4j.",
                )
            if value is not None and kind_of_value(value) is Kind.OTHER:
                note = f"`{name}` of {owner} has values that a file holds as text."
                if note not in notes:
                    notes.append(note)


def _filled(columns: dict[str, pl.Series]) -> dict[str, pl.Series]:
    """Keep the columns that have a value. NaN is a missing value here, as it is in a frame."""
    columns = {
        name: column.fill_nan(None) if column.dtype == pl.Float64 else column
        for name, column in columns.items()
    }
    return {name: column for name, column in columns.items() if column.null_count() < len(column)}


def _nodes(snapshot: Snapshot, table: NodeSchema, notes: Notes) -> NodeTable:
    names, keys = list(snapshot.reader.properties(table)), snapshot.keys(table)
    label, key = table.label or unused_name("Unlabelled", snapshot.labels), table.key
    if keys.is_empty() and keys.dtype != pl.Int64:
        keys = keys.cast(pl.String)
    numbered = False
    if key is None or not is_usable_key(keys):
        numbered = True
        key, keys = unused_name("neo4j_id", set(names)), snapshot.handles(table.label)
        notes.append(
            f"{label} has no key that every node has once, so Neo4j's ids serve as `{key}`."
        )
    names = [name for name in names if name != key]
    attributes = _filled(dict(zip(names, snapshot.columns(table, names), strict=True)))
    roles: dict[str, Role] = dict.fromkeys(snapshot.reader.unscored(table), "unscored")
    written = {
        name: pl.Series(written_rows(snapshot, table, name))
        for name in sorted(snapshot.reader.written(table) & attributes.keys())
    }
    labels = None
    if table.further_labels:
        ids = node_ids(snapshot.table_number[table.label], np.arange(len(keys)))
        carried = (
            pl.when(pl.Series(snapshot.nodes([further]).number(ids) >= 0)).then(pl.lit(further))
            for further in table.further_labels
        )
        labels = pl.select(pl.concat_list(carried).list.drop_nulls()).to_series()
    origin = Origin.numbered(f"the stored {label} nodes", len(keys), "row")
    return NodeTable(
        label,
        key,
        keys,
        attributes,
        origin,
        numbered=numbered,
        labels=labels,
        written={name: rows for name, rows in written.items() if rows.any()},
        roles={name: roles[name] for name in attributes if name in roles},
    )
