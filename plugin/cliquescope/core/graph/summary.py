"""Describes what a snapshot holds."""

from typing import Any

from cliquescope.core.graph.schema import EdgeSchema, NodeSchema
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.values.columns import Kind


def kinds_of(snapshot: Snapshot, table: NodeSchema | EdgeSchema) -> dict[str, Kind]:
    """Give the kind of each property. Its values are read only if the store does not know it."""
    declared = {name: stored.kind for name, stored in snapshot.reader.properties(table).items()}
    unknown = [name for name, kind in declared.items() if kind is None]
    columns = {}
    if unknown and isinstance(table, NodeSchema):
        columns = dict(zip(unknown, snapshot.columns(table, unknown), strict=True))
    elif unknown and isinstance(table, EdgeSchema):
        columns = snapshot.edges([table], properties=True)[0].properties
    return {
        name: kind or Kind.of(columns[name])
        for name, kind in declared.items()
        if kind or name in columns
    }


def stored_kinds(snapshot: Snapshot, name: str | tuple[str, str, str]) -> dict[str, Kind]:
    """The kinds for a label, or for a relationship type between two labels, if that is stored."""
    tables: list[NodeSchema | EdgeSchema] = [
        table for table in snapshot.tables if table.label == name
    ]
    tables += [table for table in snapshot.edge_tables if table.name == name]
    return kinds_of(snapshot, tables[0]) if tables else {}


def describe(snapshot: Snapshot) -> dict[str, Any]:
    """List the tables with their sizes and properties, unfinished work and derived data."""

    def kinds(table: NodeSchema | EdgeSchema) -> dict[str, str]:
        return {name: kind.value for name, kind in sorted(kinds_of(snapshot, table).items())}

    sizes = [len(edges.source) for edges in snapshot.edges(snapshot.edge_tables)]
    return {
        "labels": [
            {
                "label": table.label,
                "key": table.key,
                "count": len(snapshot.keys(table)),
                "furtherLabels": list(table.further_labels),
                "written": sorted(snapshot.reader.written(table)),
                "unscored": sorted(snapshot.reader.unscored(table)),
                "properties": kinds(table),
            }
            for table in snapshot.tables
        ],
        "relationships": [
            {
                "type": table.type,
                "source": table.source,
                "target": table.target,
                "count": size,
                "properties": kinds(table),
            }
            for table, size in zip(snapshot.edge_tables, sizes, strict=True)
            if size
        ],
        "unfinished": snapshot.reader.unfinished(),
        "indexes": len(snapshot.derived.files("index-")),
        "derivedBytes": snapshot.derived.size_on_disk(),
    }
