"""Plans what goes when a label or a relationship type is dropped, or absent nodes are removed."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from cliquescope.core.arrays import Bools
from cliquescope.core.errors import StoreError, suggest
from cliquescope.core.graph.nodes import node_ids
from cliquescope.core.graph.schema import EdgeSchema, NodeSchema
from cliquescope.core.graph.snapshot import Snapshot

Droppable = Literal["label", "type"]


class Removal(NamedTuple):
    """A plan to take some nodes out of their table."""

    table: NodeSchema
    deleted: Bools
    """The nodes that go, with their relationships."""
    unlabelled: Bools
    """The nodes that only lose the table's label."""


class Drop(NamedTuple):
    """A plan to drop a label or a relationship type."""

    what: Droppable
    name: str
    removal: Removal | None
    """For the label's own table. Nodes of other tables only lose the label."""
    edge_tables: list[EdgeSchema]
    """Those that cease to exist."""
    counts: dict[str, int]


def plan_node_removal(snapshot: Snapshot, table: NodeSchema, leaving: Bools) -> Removal:
    """Decide which of the `leaving` nodes are deleted, and which only lose the table's label.

    A node that someone else made, and that has another label, is more than a row of ours. It stays.
    """
    everyone = node_ids(snapshot.table_number[table.label], np.arange(len(leaving)))
    has_other_label = snapshot.nodes(table.further_labels).number(everyone) >= 0
    stays = has_other_label & ~snapshot.reader.was_loaded(table, snapshot.keys(table))
    return Removal(table, leaving & ~stays, leaving & stays)


def count_severed(
    snapshot: Snapshot, tables: Sequence[EdgeSchema], deleted: Mapping[str, Bools]
) -> list[int]:
    """Count each table's relationships that end at a node that is deleted."""
    counts = []
    for table, edges in zip(tables, snapshot.edges(tables), strict=True):
        severed = np.zeros(len(edges.source), np.bool_)
        for label, rows in ((table.source, edges.source), (table.target, edges.target)):
            if label in deleted:
                severed |= deleted[label][rows]
        counts.append(int(severed.sum()))
    return counts


def name_of_drop(what: Droppable, name: str) -> str:
    """Give the name under which a store lists a drop that is unfinished."""
    return f"drop of the {what} {name}"


def plan_drop(snapshot: Snapshot, what: Droppable, name: str) -> Drop:
    """Plan a drop. An interrupted one can be completed even if only its records are left."""
    known, noun = snapshot.labels, "label"
    if what == "type":
        known, noun = snapshot.types, "relationship type"
    if name not in known and name_of_drop(what, name) not in snapshot.reader.unfinished():
        raise StoreError(f"There is no {noun} `{name}`", suggest(name, known, noun + "s"))
    return _plan_label(snapshot, name) if what == "label" else _plan_type(snapshot, name)


def _plan_type(snapshot: Snapshot, name: str) -> Drop:
    tables = [table for table in snapshot.edge_tables if table.type == name]
    count = sum(len(edges.source) for edges in snapshot.edges(tables))
    return Drop("type", name, None, tables, {"relationshipsDeleted": count})


def _plan_label(snapshot: Snapshot, name: str) -> Drop:
    tables = [table for table in snapshot.edge_tables if name in table.ends]
    removal, nodes, relationships = None, 0, 0
    if name in snapshot.table_number:
        everyone = np.ones(len(snapshot.handles(name)), np.bool_)
        removal = plan_node_removal(snapshot, snapshot.table(name), everyone)
        nodes = int(removal.deleted.sum())
        relationships = sum(count_severed(snapshot, tables, {name: removal.deleted}))
    counts = {
        "nodesDeleted": nodes,
        "relationshipsDeleted": relationships,
        "labelsRemoved": len(snapshot.nodes([name])) - nodes,
    }
    return Drop("label", name, removal, tables, counts)
