"""Describes what a snapshot holds."""

from typing import Any

from cliquescope.graph.columns import Kind
from cliquescope.graph.schema import EdgeSchema, NodeSchema
from cliquescope.graph.snapshot import Snapshot


def kinds_of(snapshot: Snapshot, table: NodeSchema | EdgeSchema) -> dict[str, Kind]:
    """Reads a property's values only if the store does not know its kind."""
    declared = {name: each.kind for name, each in snapshot.reader.properties(table).items()}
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
    tables: list[NodeSchema | EdgeSchema] = [each for each in snapshot.tables if each.label == name]
    tables += [each for each in snapshot.edge_tables if each.name == name]
    return kinds_of(snapshot, tables[0]) if tables else {}


def describe(snapshot: Snapshot) -> dict[str, Any]:
    def kinds(table: NodeSchema | EdgeSchema) -> dict[str, str]:
        return {name: kind.value for name, kind in sorted(kinds_of(snapshot, table).items())}

    sizes = [len(each.source) for each in snapshot.edges(snapshot.edge_tables)]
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
