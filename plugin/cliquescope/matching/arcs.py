"""Relationships as stored, indexed for walking from one set of nodes to another."""

from typing import Literal, NamedTuple

import numpy as np

from cliquescope.core.arrays import Bools, Int32s, Int64s, bucket
from cliquescope.core.graph.adjacency import Csr
from cliquescope.core.graph.derived import derived
from cliquescope.core.graph.nodes import NodeSet, node_ids, row_of, table_of
from cliquescope.core.graph.snapshot import Snapshot, Types
from cliquescope.matching.view import CliqueShape, View, view_of

Direction = Literal[-1, 0, 1]
"""Against the relationships, either way, or along them."""


class Arcs(NamedTuple):
    """The neighbors of each node, with the relationships that lead to each neighbor.

    A relationship's id is built like a node's, from its table's number and its row.
    """

    graph: Csr
    starts: Int64s
    """Where each entry's relationships start."""
    relationships: Int64s

    @property
    def is_simple(self) -> bool:
        """Whether no two relationships are parallel."""
        return len(self.relationships) == len(self.graph.neighbors)

    def counts(self, allowed: Bools | None) -> Int64s:
        """Count the relationships that lead from each row to `allowed` nodes."""
        totals = self.starts
        if allowed is not None:
            totals = np.append(0, np.cumsum(np.diff(self.starts) * allowed[self.graph.neighbors]))
        return np.diff(totals[self.graph.offsets])


def tables_walked(
    snapshot: Snapshot, near: NodeSet, far: NodeSet, types: Types, direction: Direction
) -> list[tuple[int, int]]:
    """List the number of each table that a walk uses, with the direction in which it does."""
    return [
        (snapshot.edge_number[table], way)
        for way, ends in ((1, (near, far)), (-1, (far, near)))
        if way != -direction
        for table in snapshot.tables_between(*ends, types)
    ]


def arcs_between(
    snapshot: Snapshot,
    near: NodeSet,
    far: NodeSet,
    types: Types,
    direction: Direction,
    within: View | None,
) -> Arcs:
    """Index the relationships from one set to another, or only those along a view's links."""
    walked = tuple(tables_walked(snapshot, near, far, types, direction))
    names = tuple(snapshot.edge_tables[number].name for number, _ in walked)
    shape = within.shape if within else None
    offsets, neighbors, starts, ids = _arcs(snapshot, near, far, walked, names, direction, shape)
    return Arcs(Csr(offsets, neighbors), starts, ids)


@derived("arcs", on_disk=True)
def _arcs(
    snapshot: Snapshot,
    near: NodeSet,
    far: NodeSet,
    walked: tuple[tuple[int, int], ...],
    names: tuple[tuple[str, str, str], ...],
    direction: Direction,
    within: CliqueShape | None,
) -> tuple[Int64s, Int32s, Int64s, Int64s]:
    """Build the arrays of `Arcs`. Ids hold the tables' numbers, so those count beside the names."""
    view = view_of(snapshot, within) if within else None
    parts: list[tuple[Int32s, Int32s, Int64s]] = [
        (np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, np.int64))
    ]
    tables = list(map(snapshot.edge_table_named.__getitem__, names))
    for (number, way), table, edges in zip(walked, tables, snapshot.edges(tables), strict=True):
        rows, columns = snapshot.walk(table, edges, way, near, far)
        kept = (rows >= 0) & (columns >= 0)
        if direction == 0 and way == -1 and table.source == table.target:  # A loop counts once.
            kept &= edges.source != edges.target
        chosen = np.flatnonzero(kept)
        if view:
            chosen = chosen[view.links(near.ids[rows[chosen]], far.ids[columns[chosen]])]
        parts.append((rows[chosen], columns[chosen], node_ids(number, chosen)))
    rows, columns, ids = map(np.concatenate, zip(*parts, strict=True))
    graph = Csr.from_pairs(rows, columns, len(near))
    starts, order = bucket(graph.find(rows, columns), len(graph.neighbors))
    return *graph, starts, ids[order]


def ends_of(snapshot: Snapshot, relationships: Int64s) -> tuple[Int64s, Int64s]:
    """Find the ids of each relationship's start and end node."""
    starts, ends = np.empty_like(relationships), np.empty_like(relationships)
    tables = table_of(relationships)
    for number in np.flatnonzero(np.bincount(tables)).tolist():
        here, table = tables == number, snapshot.edge_tables[number]
        (edges,), rows = snapshot.edges([table]), row_of(relationships[here])
        starts[here] = node_ids(snapshot.table_number[table.source], edges.source[rows])
        ends[here] = node_ids(snapshot.table_number[table.target], edges.target[rows])
    return starts, ends
