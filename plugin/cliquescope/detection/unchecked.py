"""Says what the checks left out, so that an empty list is not taken for a clean network."""

from collections.abc import Iterable, Iterator

from cliquescope.core.graph.schema import NodeSchema
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.values.columns import Kind
from cliquescope.detection.comparisons import FEWEST_RECORDS
from cliquescope.detection.duplicates import MOST_FIELDS
from cliquescope.detection.reading import Scope, Tables

_OPAQUE = (Kind.NUMBERS, Kind.POINT, Kind.ZONED_TIME)
_MOST_NAMED = 8


def _note(what: str, names: Iterable[str]) -> list[str]:
    """Make a list of one note, or of none if there is nothing to name."""
    listed = sorted(names)
    more = f" and {len(listed) - _MOST_NAMED:,} more" if len(listed) > _MOST_NAMED else ""
    return [f"{what}: {', '.join(listed[:_MOST_NAMED])}{more}"] if listed else []


def _left_out(snapshot: Snapshot, scope: Scope, tables: Tables) -> list[str]:
    written = (
        f"{table.label}.{name}" for table in tables.nodes for name in snapshot.reader.written(table)
    )
    others = {table.label or "no label" for table in snapshot.tables if table not in tables.nodes}
    return [
        *_note("Nodes of other labels", others),
        *_note("Other types", snapshot.types - {table.type for table in tables.relationships}),
        *_note("Ignored properties", scope.ignored),
        *_note("Properties that procedures wrote", written),
    ]


def unchecked_values(snapshot: Snapshot, scope: Scope, tables: Tables) -> list[str]:
    """Say what `suspectValues` and `rules` did not look at."""
    sizes = {table.label or "no label": len(snapshot.keys(table)) for table in tables.nodes}
    opaque = [name for table in tables.nodes for name in _opaque_properties(snapshot, scope, table)]
    stored = snapshot.edges(tables.relationships, properties=True)
    for table, edges in zip(tables.relationships, stored, strict=True):
        sizes[str(table)] = len(edges.source)
        for name, column in edges.properties.items():
            if Kind.of(column) in _OPAQUE:
                opaque.append(f"{table.type}.{name}")
    small = (title for title, size in sizes.items() if 0 < size < FEWEST_RECORDS)
    return [
        *_left_out(snapshot, scope, tables),
        *_note(f"Rules and missing values, with under {FEWEST_RECORDS} records", small),
        *_note("The numbers in points, lists and zoned times", opaque),
    ]


def _opaque_properties(snapshot: Snapshot, scope: Scope, table: NodeSchema) -> Iterator[str]:
    declared = snapshot.reader.properties(table)
    for name in scope.properties_of(table.label):
        if (declared[name].kind or Kind.of(snapshot.columns(table, [name])[0])) in _OPAQUE:
            yield f"{table.label}.{name}"


def unchecked_duplicates(snapshot: Snapshot, scope: Scope, tables: Tables) -> list[str]:
    """Say what `suspectDuplicates` did not look at."""
    widths = {
        table.label or "no label": len(scope.properties_of(table.label)) for table in tables.nodes
    }
    bare = (label for label, width in widths.items() if not width)
    wide = (label for label, width in widths.items() if width > MOST_FIELDS)
    across = ["Duplicates that have different primary labels"] if len(widths) > 1 else []
    return [
        *_left_out(snapshot, scope, tables),
        *across,
        *_note("Nodes with nothing but a key, unless that is a name", bare),
        *_note(f"All but the {MOST_FIELDS} most telling properties", wide),
    ]
