"""The typed adjacency behind one shape of clique, pruned by the shared-neighbors index."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cliquescope.algorithms.shared_neighbors import (
    MAX_COUNT,
    Bytes,
    SharedNeighbors,
    shared_neighbors,
)
from cliquescope.core.arrays import Bools, Int32s, Int64s, Ints, offsets_of
from cliquescope.core.graph.adjacency import Csr
from cliquescope.core.graph.derived import derived
from cliquescope.core.graph.nodes import NodeSet
from cliquescope.core.graph.snapshot import Snapshot, Types


class CliqueShape(NamedTuple):
    """What kind of clique is looked for."""

    groups: tuple[NodeSet, ...]
    """Disjoint sets of nodes."""
    sizes: tuple[int, ...]
    """How many nodes of each group a clique has."""
    via: Types


@dataclass(frozen=True)
class View:
    """The part of some disjoint groups of nodes that the index cannot rule out of a clique.

    Its nodes are numbered group by group, and within a group by ascending degree.
    """

    shape: CliqueShape
    starts: Int64s
    graph: Csr
    numbers: Int32s
    """Each node's number within its group's `NodeSet`."""

    @property
    def groups(self) -> tuple[NodeSet, ...]:
        return self.shape.groups

    def span(self, group: int) -> slice:
        """Give the range of the view's nodes that belong to a group."""
        return slice(int(self.starts[group]), int(self.starts[group + 1]))

    def ids(self, group: int, nodes: Ints) -> Int64s:
        """Look up the ids of some of the view's nodes, all of one group."""
        return self.groups[group].ids[self.numbers[nodes]]

    def _find(self, ids: Int64s) -> tuple[Int32s, Int32s]:
        """Find each node's number in the view, or -1, and its group."""
        found, kinds = np.full(len(ids), -1, np.int32), np.zeros(len(ids), np.int32)
        for kind, group in enumerate(self.groups):
            span = self.span(kind)
            ranks = np.full(len(group) + 1, -1, np.int32)
            ranks[self.numbers[span]] = np.arange(span.start, span.stop)
            own = ranks.take(group.number(ids))
            found, kinds = np.maximum(found, own), np.where(own >= 0, np.int32(kind), kinds)
        return found, kinds

    def holds(self, nodes: NodeSet) -> Bools:
        """Mark the nodes of a set that are in the view."""
        found, _ = self._find(nodes.ids)
        return found >= 0

    def links(self, first: Int64s, second: Int64s) -> Bools:
        """Mark the pairs of nodes that the view links."""
        (near, _), (far, kinds) = self._find(first), self._find(second)
        linked = (near >= 0) & (far >= 0)
        linked[linked] = (
            self.graph.find(near[linked] * len(self.groups) + kinds[linked], far[linked]) >= 0
        )
        return linked


def linked_groups(sizes: Sequence[int]) -> list[tuple[int, int]]:
    """List the pairs of groups that a clique links. A group of several pairs with itself too."""
    pairs = combinations_with_replacement(range(len(sizes)), 2)
    return [(first, second) for first, second in pairs if first != second or sizes[first] > 1]


def typed_edges(
    snapshot: Snapshot, groups: Sequence[NodeSet], pairs: Sequence[tuple[int, int]], via: Types
) -> tuple[Int32s, Int32s, Bytes]:
    """List each link between the given pairs of groups once, and each node's group."""
    counts = np.array([len(group) for group in groups])
    starts = offsets_of(counts).astype(np.int32)
    firsts, seconds = [], []
    for first, second in pairs:
        links = snapshot.links(groups[first], groups[second], via)
        near, far = links.rows + starts[first], links.neighbors + starts[second]
        once = near < far if first == second else slice(None)
        firsts.append(near[once])
        seconds.append(far[once])
    return (
        np.concatenate(firsts),
        np.concatenate(seconds),
        np.repeat(np.arange(len(groups), dtype=np.uint8), counts),
    )


def view_of(snapshot: Snapshot, shape: CliqueShape) -> View:
    starts, offsets, neighbors, numbers = _pruned(snapshot, shape)
    return View(shape, starts, Csr(offsets, neighbors), numbers)


@derived("in view")
def in_view(snapshot: Snapshot, shape: CliqueShape, nodes: NodeSet) -> Bools:
    """Mark the nodes of a set that the index cannot rule out of a clique."""
    return view_of(snapshot, shape).holds(nodes)


@derived("index", on_disk=True)
def _index(
    snapshot: Snapshot,
    groups: tuple[NodeSet, ...],
    pairs: tuple[tuple[int, int], ...],
    via: Types,
) -> tuple[NDArray[np.uint32], Bytes]:
    """Build the shared-neighbors index, which serves cliques of any size over these groups."""
    index = shared_neighbors(*typed_edges(snapshot, groups, pairs, via), len(groups))
    return index.cells, index.closed


@derived("view", on_disk=True)
def _pruned(snapshot: Snapshot, shape: CliqueShape) -> tuple[Int64s, Int64s, Int32s, Int32s]:
    """Build the arrays of a `View`, without the links and nodes that can be in no clique."""
    groups, sizes, via = shape
    pairs = tuple(linked_groups(sizes))
    first, second, kinds = typed_edges(snapshot, groups, pairs, via)
    if sum(sizes) > 2:
        index = SharedNeighbors(*_index(snapshot, groups, pairs, via), len(groups))
        closed = np.flatnonzero(np.unpackbits(index.closed).view(np.bool_))
        first, second = _among(first[closed], second[closed], _shares_enough(index, kinds, sizes))
    first, second = _among(first, second, _has_enough(first, second, kinds, sizes))
    return _renumbered(first, second, kinds, len(groups))


def _among(first: Int32s, second: Int32s, possible: Bools) -> tuple[Int32s, Int32s]:
    kept = possible[first] & possible[second]
    return first[kept], second[kept]


def _others(sizes: Sequence[int]) -> Int64s:
    """Count, for a member of each group, how many other members each group has."""
    return np.asarray(np.array(sizes) - np.eye(len(sizes)), np.int64)


def _shares_enough(index: SharedNeighbors, kinds: Bytes, sizes: Sequence[int]) -> Bools:
    """Mark the nodes that share enough neighbors with their own neighbors to be in a clique."""
    possible = np.zeros(len(kinds), np.bool_)
    for group, others in enumerate(_others(sizes).tolist()):
        nodes = np.flatnonzero(kinds == group)
        for first, second in product(range(len(sizes)), repeat=2):
            if others[first] and (shared := min(others[second] - (first == second), MAX_COUNT)):
                nodes = nodes[index.counts(nodes, first, second) >= shared]
        possible[nodes] = True
    return possible


def _has_enough(first: Int32s, second: Int32s, kinds: Bytes, sizes: Sequence[int]) -> Bools:
    """Mark the nodes that have enough neighbors in each group to be in a clique."""
    ends, others = np.concatenate([first, second]), kinds[np.concatenate([second, first])]
    possible = np.ones(len(kinds), np.bool_)
    for kind, needed in enumerate(_others(sizes).T):
        possible &= np.bincount(ends[others == kind], minlength=len(kinds)) >= needed[kinds]
    return possible


def _renumbered(
    first: Int32s, second: Int32s, kinds: Bytes, types: int
) -> tuple[Int64s, Int64s, Int32s, Int32s]:
    """Number the linked nodes by group and then by degree, and give the arrays of a `View`."""
    near, far = np.concatenate([first, second]), np.concatenate([second, first])
    degrees = np.bincount(near, minlength=len(kinds))
    nodes = np.flatnonzero(degrees)
    keys = kinds[nodes].astype(np.int64) << 58 | np.minimum(degrees[nodes], 2**26 - 1) << 32 | nodes
    nodes = np.sort(keys).astype(np.int32)
    rank = np.empty(len(kinds), np.int32)
    rank[nodes] = np.arange(len(nodes))
    graph = Csr.from_pairs(rank[near] * np.int32(types) + kinds[far], rank[far], len(nodes) * types)
    numbers = nodes - np.searchsorted(kinds, np.arange(types))[kinds[nodes]]
    return np.searchsorted(kinds[nodes], np.arange(types + 1)), *graph, numbers.astype(np.int32)
