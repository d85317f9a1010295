"""Lists where the nodes of a label, or the relationships of a type, came from."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from cliquescope.core.errors import StoreError, suggest
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.loads.origins import Places, joined
from cliquescope.core.values.columns import stack, take, take_or_null
from cliquescope.stores.lineage import node_places, relationship_places

SourceColumns = dict[str, pl.Series]


def node_sources(snapshot: Snapshot, label: str) -> SourceColumns:
    """List a label's nodes, each with the file, line and load that it came from."""
    if label not in snapshot.labels:
        raise StoreError(f"There is no label `{label}`", suggest(label, snapshot.labels, "labels"))
    nodes, parts, places = snapshot.nodes([label]), [], []
    for number, members in nodes.members.items():
        table, keys = snapshot.tables[number], snapshot.set_keys(nodes, number)
        parts.append({"label": _repeated(table.label, len(keys)), "key": keys})
        places.append(node_places(snapshot, table).take(np.flatnonzero(members)))
    return _stacked(parts) | _described(snapshot, joined(places))


def relationship_sources(snapshot: Snapshot, type: str) -> SourceColumns:
    """List a type's relationships, each with the file, line and load that it came from."""
    if type not in snapshot.types:
        hint = suggest(type, snapshot.types, "relationship types")
        raise StoreError(f"There is no relationship type `{type}`", hint)
    tables = [table for table in snapshot.edge_tables if table.type == type]
    parts, places = [], []
    for table, edges in zip(tables, snapshot.edges(tables, properties=True), strict=True):
        part = {}
        for end, label, rows in (
            ("source", table.source, edges.source),
            ("target", table.target, edges.target),
        ):
            part[f"{end}Label"] = _repeated(label, len(rows))
            part[end] = take(snapshot.keys(snapshot.table(label)), rows)
        part["properties"] = _as_maps(edges.properties, len(edges.source))
        parts.append(part)
        places.append(relationship_places(snapshot, table, edges))
    return _stacked(parts) | _described(snapshot, joined(places))


def _repeated(text: str, count: int) -> pl.Series:
    return pl.repeat(text, count, dtype=pl.String, eager=True)


def _as_maps(columns: SourceColumns, count: int) -> pl.Series:
    """Make a map of each row's properties, which tells parallel relationships apart."""
    maps: list[dict[str, object]] = [{} for _ in range(count)]
    for name, column in columns.items():
        for entries, value in zip(maps, column.to_list(), strict=True):
            if value is not None:
                entries[name] = value
    return pl.Series(maps, dtype=pl.Object)


def _stacked(parts: Sequence[SourceColumns]) -> SourceColumns:
    return {name: stack([part[name] for part in parts]) for name in parts[0]}


def _described(snapshot: Snapshot, places: Places) -> SourceColumns:
    times, sources = snapshot.reader.origins.load_times(), places.sources
    files = pl.Series([source.name for source in sources], dtype=pl.String)
    loads = pl.Series([source.load for source in sources], dtype=pl.Int64)
    moments = pl.Series([times.get(source.load) for source in sources], dtype=pl.String)
    moments = moments.str.to_datetime("%Y-%m-%dT%H:%M:%S%z", time_unit="us", time_zone="UTC")
    return {
        "file": take_or_null(files, places.source).cast(files.dtype),
        "line": pl.Series(places.line).set(pl.Series(places.source < 0), None),
        "load": take_or_null(loads, places.source).cast(loads.dtype),
        "loadedAt": take_or_null(moments, places.source).cast(moments.dtype),
    }
