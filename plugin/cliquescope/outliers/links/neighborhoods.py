"""All the links of some nodes, whatever their type, as a sorted row per node and far label."""

from typing import NamedTuple

import numpy as np

from cliquescope.core.arrays import Int32s
from cliquescope.core.graph.adjacency import Csr
from cliquescope.core.graph.derived import derived
from cliquescope.core.graph.nodes import NodeSet
from cliquescope.core.graph.snapshot import Snapshot, Types

Step = tuple[str, bool]
"""A relationship type, and whether it leads out of the node."""


class Neighborhood(NamedTuple):
    """The links of some nodes to one primary label.

    An *item* is a neighbor with the step that leads to it: the neighbor's row, shifted left by
    `bits`, plus the step's number.
    """

    steps: list[Step]
    bits: int
    items: Csr

    def steps_of(self, items: Int32s) -> Int32s:
        return items & ((1 << self.bits) - 1)


@derived("neighborhoods")
def neighborhoods(snapshot: Snapshot, nodes: NodeSet, via: Types) -> dict[str, Neighborhood]:
    """Give the neighborhood of some nodes in each primary label that they are linked to."""
    tables = snapshot.tables_at(nodes, via)
    found: dict[str, dict[Step, list[tuple[Int32s, Int32s]]]] = {}
    for table, edges in zip(tables, snapshot.edges(tables), strict=True):
        sides = (table.source, edges.source), (table.target, edges.target)
        for is_outgoing, ((label, rows), (far_label, far)) in ((True, sides), (False, sides[::-1])):
            if (number := snapshot.table_number[label]) in nodes.tables:
                near = nodes.number_rows(number, rows)
                kept = (near >= 0) & ((rows != far) | (label != far_label))
                if kept.any():  # A store may list tables that are empty.
                    steps = found.setdefault(far_label, {})
                    steps.setdefault((table.type, is_outgoing), []).append((near[kept], far[kept]))
    return {
        label: _merged(found[label], len(nodes), len(snapshot.handles(label)))
        for label in sorted(found)
    }


def _merged(
    links: dict[Step, list[tuple[Int32s, Int32s]]], node_count: int, far_count: int
) -> Neighborhood:
    steps = sorted(links)
    # An item has 31 bits. Beside a huge label, steps past the room that is left share numbers.
    bits = min((len(steps) - 1).bit_length(), 31 - far_count.bit_length())
    parts = [
        (near, far << bits | number % (1 << bits))
        for number, step in enumerate(steps)
        for near, far in links[step]
    ]
    nodes, items = np.hstack(parts)
    return Neighborhood(steps[: 1 << bits], bits, Csr.from_pairs(nodes, items, node_count))
