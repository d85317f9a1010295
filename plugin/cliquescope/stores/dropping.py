"""Works out what goes when a label, a relationship type or a written property is dropped."""

from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from cliquescope.graph.errors import StoreError, suggest
from cliquescope.graph.schema import EdgeSchema
from cliquescope.graph.snapshot import Snapshot
from cliquescope.stores.write_back import WriteBack

Droppable = Literal["label", "type"]


class Drop(NamedTuple):
    label: str | None
    """Nodes whose primary label it is are deleted. Others only lose it."""
    edge_tables: list[EdgeSchema]
    counts: dict[str, int]


def plan_drop(snapshot: Snapshot, what: Droppable, name: str) -> Drop:
    known, noun = (
        (snapshot.labels, "label") if what == "label" else (snapshot.types, "relationship type")
    )
    if name not in known:
        raise StoreError(f"There is no {noun} `{name}`", suggest(name, known, noun + "s"))
    tables = [
        each
        for each in snapshot.edge_tables
        if name in (each.name[1:] if what == "label" else each.name[:1])
    ]
    counts = {"relationshipsDeleted": sum(len(each.source) for each in snapshot.edges(tables))}
    if what == "type":
        return Drop(None, tables, counts)
    own = len(snapshot.handles(name)) if name in snapshot.table_number else 0
    return Drop(
        name,
        tables,
        {"nodesDeleted": own, **counts, "labelsRemoved": len(snapshot.nodes([name])) - own},
    )


def erasure(name: str) -> WriteBack:
    """A write-back to no node, which clears what earlier ones wrote."""

    def nobody(snapshot: Snapshot) -> np.ndarray:
        if not snapshot.reader.owners(name):
            written = {each for table in snapshot.tables for each in snapshot.reader.written(table)}
            raise StoreError(
                f"No procedure wrote a property `{name}`",
                suggest(name, written, "written properties"),
            )
        return np.empty(0, np.int64)

    return WriteBack(name, pl.Series(dtype=pl.Int64), nobody, overwrite=False, labels=())
