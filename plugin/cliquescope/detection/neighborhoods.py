"""What the neighbors that two nodes share say about whether they are one."""

import numpy as np

from cliquescope.core.arrays import Bools, Floats, Int32s, Int64s, kernel, lower_bound
from cliquescope.core.graph.snapshot import Snapshot, Types

_BESIDE_VALUES = 0.6
"""Neighbors often follow from equal values that are counted already, as a town from an address."""
_IF_LINKED = -3.0
"""A link between two nodes is a sign that they are two things."""


class Neighborhoods:
    """The neighbors of the nodes of one primary label, by row."""

    def __init__(self, snapshot: Snapshot, label: str, types: Types) -> None:
        nodes, everyone = snapshot.nodes([label]), snapshot.nodes(None)
        self._links = snapshot.links(nodes, everyone, types)
        rows = np.arange(len(snapshot.keys(snapshot.table(label))), dtype=np.int32)
        self._numbers = nodes.number_rows(snapshot.table_number[label], rows)
        self._among_all = everyone.number_rows(snapshot.table_number[label], rows)
        self._rows = np.full(len(nodes), -1, np.int32)
        self._rows[self._numbers] = rows
        self._popularity = np.bincount(self._links.neighbors, minlength=len(everyone))

    def pairs_in_order_of(self, codes: Int32s) -> tuple[Int32s, Int32s]:
        """Sort the nodes at each neighbor by their codes, and pair each with the next."""
        rows = self._rows[self._links.rows]
        neighbors, rows = self._links.neighbors[rows >= 0], rows[rows >= 0]
        order = np.argsort(neighbors.astype(np.int64) << 32 | codes[rows] + 1, kind="stable")
        neighbors, rows = neighbors[order], rows[order]
        places = np.flatnonzero(neighbors[1:] == neighbors[:-1])
        return rows[places], rows[places + 1]

    def evidence(self, first: Int32s, second: Int32s, share_values: Bools) -> tuple[Floats, Int32s]:
        """Weigh each pair's shared neighbors as a log of odds, and count them.

        The rarest one counts, by the share of the neighbors that they have in common. The rest
        count little, since neighbors come in groups.
        """
        links, ours, theirs = self._links, self._numbers[first], self._numbers[second]
        shared, rarest = np.zeros(len(first), np.int32), np.full(len(first), len(self._numbers))
        _intersect(links.offsets, links.neighbors, self._popularity, ours, theirs, shared, rarest)
        overlap = shared / np.maximum(links.degrees[ours] + links.degrees[theirs] - shared, 1)
        information = np.log(len(self._numbers) / np.maximum(rarest - 1, 1))
        information *= np.where(share_values, _BESIDE_VALUES, 1)
        evidence = np.sqrt(overlap) * information + overlap**4 * np.log1p(shared) * 2
        is_linked = links.find(ours, self._among_all[second]) >= 0
        return np.where(is_linked, _IF_LINKED, evidence), shared


@kernel
def _intersect(
    offsets: Int64s,
    neighbors: Int32s,
    popularity: Int64s,
    first: Int32s,
    second: Int32s,
    shared: Int32s,
    rarest: Int64s,
) -> None:
    for pair in range(len(first)):
        small, large = first[pair], second[pair]
        if offsets[small + 1] - offsets[small] > offsets[large + 1] - offsets[large]:
            small, large = large, small
        place, end = offsets[large], offsets[large + 1]
        for neighbor in neighbors[offsets[small] : offsets[small + 1]]:
            place = lower_bound(neighbors, place, end, neighbor)
            if place < end and neighbors[place] == neighbor:
                shared[pair] += 1
                rarest[pair] = min(rarest[pair], popularity[neighbor])
