"""Reads everything afresh, and lists what an administrator should know."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cliquescope.graph.columns import Kind, kind_of_value
from cliquescope.graph.derived import Derived
from cliquescope.graph.errors import StoreError
from cliquescope.graph.schema import Detail, EdgeSchema, NodeSchema, Reader
from cliquescope.graph.snapshot import Snapshot
from cliquescope.stores.conform import is_usable_key


@dataclass(frozen=True)
class Finding:
    place: str
    problem: str
    is_fault: bool = True
    """False for what costs only time."""


def check_data(reader: Reader) -> Iterator[Finding]:
    snapshot = Snapshot(reader, Derived(None))
    for work in reader.unfinished():
        yield Finding(work, "It is unfinished. Unless it is still running, run it again.")
    tables: list[NodeSchema | EdgeSchema] = [*snapshot.tables, *snapshot.edge_tables]
    for table in tables:
        place = table.label if isinstance(table, NodeSchema) else str(table)
        try:
            yield from (Finding(place, each) for each in _problems(snapshot, table))
        except StoreError as error:
            yield Finding(place, error.problem)


def _problems(snapshot: Snapshot, table: NodeSchema | EdgeSchema) -> Iterator[str]:
    declared = snapshot.reader.properties(table)
    snapshot.reader.origins.entries(table.label if isinstance(table, NodeSchema) else table.name)
    if isinstance(table, NodeSchema):
        columns = dict(zip(declared, snapshot.columns(table, list(declared)), strict=True))
        if table.key and len(keys := snapshot.keys(table)) and not is_usable_key(keys):
            yield f"The key `{table.key}` is missing, repeated or of mixed types on some nodes."
    else:
        (edges,) = snapshot.reader.read_edges([table], snapshot.handles, Detail.PROPERTIES)
        columns = edges.properties
        if lost := np.count_nonzero((edges.source < 0) | (edges.target < 0)):
            yield f"{lost:,} relationships name a node that is gone, and are left out of answers."
    for name, column in columns.items():
        if (kind := declared[name].kind) in (None, Kind.OTHER, Kind.of(column)):
            continue
        values = (each for each in column.to_list() if each is not None)
        if misfits := [each for each in values if kind_of_value(each) != kind]:
            yield f"{len(misfits):,} values of `{name}` are no {kind}, such as {misfits[0]!r}."
