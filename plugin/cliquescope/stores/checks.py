"""Reads everything afresh, and lists what an administrator should know."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cliquescope.core.cache.memory import Derived
from cliquescope.core.errors import StoreError
from cliquescope.core.graph.schema import Detail, EdgeSchema, NodeSchema, Reader
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.values.columns import Kind, kind_of_value
from cliquescope.stores.conform import is_usable_key


@dataclass(frozen=True)
class CheckResult:
    """One problem that a check found, and where it is."""

    place: str
    problem: str
    is_fault: bool = True
    """False for what costs only time."""


def check_data(reader: Reader) -> Iterator[CheckResult]:
    """Yield the unfinished work and each table's problems, without using the cache."""
    snapshot = Snapshot(reader, Derived(None))
    for work in reader.unfinished():
        yield CheckResult(work, "It is unfinished. Unless it is still running, run it again.")
    tables: list[NodeSchema | EdgeSchema] = [*snapshot.tables, *snapshot.edge_tables]
    for table in tables:
        place = table.label if isinstance(table, NodeSchema) else str(table)
        try:
            yield from (CheckResult(place, problem) for problem in _problems(snapshot, table))
        except StoreError as error:
            yield CheckResult(place, error.problem)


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
        values = (value for value in column.to_list() if value is not None)
        if misfits := [value for value in values if kind_of_value(value) != kind]:
            yield f"{len(misfits):,} values of `{name}` are no {kind}, such as {misfits[0]!r}."
