"""A whole snapshot as tables to load, for copies and exports."""

from dataclasses import replace

import numpy as np
import polars as pl

from cliquescope.graph.columns import Kind, kind_of_value
from cliquescope.graph.errors import StoreError
from cliquescope.graph.nodes import node_ids
from cliquescope.graph.origins import Places
from cliquescope.graph.reports import Notes
from cliquescope.graph.schema import NodeSchema
from cliquescope.graph.snapshot import Snapshot
from cliquescope.graph.tables import EdgeTable, End, Load, NodeTable, Origin, Role
from cliquescope.graph.values import Unsupported
from cliquescope.stores.conform import is_usable_key
from cliquescope.stores.lineage import node_places, relationship_places
from cliquescope.stores.ownership import written_rows


def extract(snapshot: Snapshot) -> Load:
    load = Load()
    tables = {each.label: _nodes(snapshot, each, load.notes) for each in snapshot.tables}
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
            origin = replace(
                origin, inherited=_inherited(relationship_places(snapshot, table, edges))
            )
            load.edges.append(
                EdgeTable(table.type, source, target, _filled(edges.properties), origin)
            )
    for nodes in load.nodes:
        _note_losses(nodes.attributes, nodes.label, nodes.keys, load.notes)
    for links in load.edges:
        _note_losses(links.properties, links.type, links.source.keys, load.notes)
    return load


def _inherited(places: Places) -> Places:
    """A copy keeps each record's file and line, and counts as the load that added it."""
    return places._replace(sources=[source._replace(load=0) for source in places.sources])


def _note_losses(columns: dict[str, pl.Series], owner: str, keys: pl.Series, notes: Notes) -> None:
    """Refuse a value that nothing else can hold, and name those that a file holds as text."""
    for name, column in columns.items():
        for row, value in enumerate(column.to_list()) if column.dtype == pl.Object else ():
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
    """NaN is a missing value here, as it is in a frame."""
    columns = {
        name: each.fill_nan(None) if each.dtype == pl.Float64 else each
        for name, each in columns.items()
    }
    return {name: each for name, each in columns.items() if each.null_count() < len(each)}


def _unused(name: str, taken: set[str]) -> str:
    return name if name not in taken else _unused(f"_{name}", taken)


def _nodes(snapshot: Snapshot, table: NodeSchema, notes: Notes) -> NodeTable:
    names, keys = list(snapshot.reader.properties(table)), snapshot.keys(table)
    label, key = table.label or _unused("Unlabelled", snapshot.labels), table.key
    if keys.is_empty() and keys.dtype != pl.Int64:
        keys = keys.cast(pl.String)
    places = node_places(snapshot, table)
    numbered = any(source.is_numbered for source in places.sources_used())
    if key is None or not is_usable_key(keys):
        numbered = True
        key, keys = _unused("neo4j_id", set(names)), snapshot.handles(table.label)
        notes.append(
            f"{label} has no key that every node has once, so Neo4j's ids serve as `{key}`."
        )
    names = [each for each in names if each != key]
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
            pl.when(pl.Series(snapshot.nodes([each]).number(ids) >= 0)).then(pl.lit(each))
            for each in table.further_labels
        )
        labels = pl.select(pl.concat_list(carried).list.drop_nulls()).to_series()
    origin = Origin.numbered(f"the stored {label} nodes", len(keys), "row")
    return NodeTable(
        label,
        key,
        keys,
        attributes,
        replace(origin, inherited=_inherited(places)),
        numbered=numbered,
        labels=labels,
        written={name: rows for name, rows in written.items() if rows.any()},
        roles={name: roles[name] for name in attributes if name in roles},
    )
