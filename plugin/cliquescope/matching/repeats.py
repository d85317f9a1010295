"""The part of a pattern that repeats: the steps that it can take, and the trails that they form.

    steps = plain_steps(snapshot, ("KNOWS",), direction=0)
    repeats = Repeats(1, 3, lambda backward: steps)  # -[:KNOWS*1..3]-
    for walked in Walker(repeats, backward=False).trails(sources):
        ...  # For each trail: the row of its source, its last node, and its steps.

The kernels are in `algorithms.trails`.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cliquescope.algorithms import trails as kernels
from cliquescope.algorithms.trails import Frontier, Goal, Listed, StepGraph, Workspace
from cliquescope.core.arrays import Bools, Int32s, Int64s, Ints, bucket, offsets_of, spread
from cliquescope.core.graph.derived import derived
from cliquescope.core.graph.nodes import NodeSet, row_of, table_of
from cliquescope.core.graph.snapshot import Snapshot, Types
from cliquescope.core.runtime.limits import check_time
from cliquescope.matching.arcs import Direction, arcs_between

UNBOUNDED = 2**31 - 1
_FIRST_BATCH, _LARGEST_BATCH = 1024, 65_536
_STEPS_PER_TRAIL = 16
"""On average. Longer trails come in smaller batches."""


class Steps(NamedTuple):
    """Every way to match a repeated pattern once, by the node at which it starts."""

    nodes: NodeSet
    graph: StepGraph
    relationships: Int64s
    """A row of ids per step."""
    between: Int64s
    """The same for the nodes between its relationships."""
    spare_workspaces: list[Workspace]
    """Those of searches that have ended. Clearing a new one takes longer than a small search."""

    @classmethod
    def of(cls, everything: NodeSet, nodes: Int64s, relationships: Int64s) -> Steps:
        """Index matches, each of which is a row of node ids and a row of relationship ids."""
        offsets, order = bucket(everything.number(nodes[:, 0]), len(everything))
        nodes, relationships = nodes[order], relationships[order]
        graph = StepGraph(offsets, everything.number(nodes[:, -1]), *_marks(relationships))
        return cls(everything, graph, relationships, nodes[:, 1:-1], [])


def _marks(relationships: Int64s) -> tuple[Int32s, int]:
    """Number relationships densely, and give a bound on the numbers."""
    tables, rows = table_of(relationships.ravel()), row_of(relationships.ravel())
    sizes = np.zeros(tables.max(initial=0) + 1, np.int32)
    np.maximum.at(sizes, tables, rows + np.int32(1))
    starts = offsets_of(sizes)
    return (starts[tables] + rows).astype(np.int32).reshape(relationships.shape), int(starts[-1])


def plain_steps(snapshot: Snapshot, types: Types, direction: Direction) -> Steps:
    """Give the steps of one relationship that has no condition but its type."""
    everything = snapshot.nodes(None)
    snapshot.tables_between(everything, everything, types)  # So that their caveats are told.
    return _plain_steps(snapshot, everything, types, direction)


@derived("steps")
def _plain_steps(snapshot: Snapshot, nodes: NodeSet, types: Types, direction: Direction) -> Steps:
    arcs = arcs_between(snapshot, nodes, nodes, types, direction, None)
    relationships = arcs.relationships.reshape(-1, 1)
    targets = np.repeat(arcs.graph.neighbors, np.diff(arcs.starts))
    graph = StepGraph(arcs.starts[arcs.graph.offsets], targets, *_marks(relationships))
    return Steps(nodes, graph, relationships, np.empty((len(targets), 0), np.int64), [])


@dataclass(frozen=True)
class Repeats:
    """How often a link of a pattern repeats its steps."""

    fewest: int
    most: int
    steps: Callable[[bool], Steps]
    """Gives the steps, or if its argument is true, the same ones backward."""
    width: int = 1
    """The relationships in one step."""
    is_undirected: bool = False
    allows_search: bool = True
    """Whether a breadth-first search finds just the nodes at which trails end."""
    only_ends: bool = False
    """Whether one match per pair of ends is as good as one per trail."""


@dataclass(frozen=True)
class Trails:
    """One trail for each of some matches."""

    table: Steps
    backward: bool
    """Whether they were walked from the link's second node to its first."""
    origins: Int32s
    starts: Int64s
    sizes: Int64s
    steps: Int64s

    def take(self, rows: Ints) -> Trails:
        taken = {name: getattr(self, name).take(rows) for name in ("origins", "starts", "sizes")}
        return replace(self, **taken)

    @property
    def hops(self) -> Int64s:
        return self.sizes * int(self.table.relationships.shape[1])

    def relationships(self) -> Int64s:
        """Give a row of ids for each step of each trail, in the order of the pattern."""
        _, places = spread(self.starts, self.sizes)
        return self._as_written(self.table.relationships[self.steps[places]])

    def nodes(self) -> Int64s:
        """Give the same for the nodes. A step's last node is also the next one's first."""
        _, places = spread(self.starts, self.sizes)
        steps, walked = self.steps[places], self.sizes > 0
        ends = self.table.graph.targets[steps]
        firsts = np.roll(ends, 1)
        firsts[offsets_of(self.sizes)[:-1][walked]] = self.origins[walked]
        ids = self.table.nodes.ids
        return self._as_written(
            np.column_stack([ids[firsts], self.table.between[steps], ids[ends]])
        )

    def _as_written(self, per_step: Int64s) -> Int64s:
        if not self.backward:
            return per_step
        offsets = offsets_of(self.sizes)
        mirrored = np.repeat(offsets[:-1] + offsets[1:] - 1, self.sizes) - np.arange(len(per_step))
        return per_step[mirrored, ::-1]


class Walked(NamedTuple):
    """A batch of trails, or of the nodes that they reach."""

    rows: Int64s
    ends: Int64s
    trails: Trails | None


@dataclass
class WalkLimits:
    """What a search for shortest paths asks of the walks, and what it learns from them."""

    selection: int = kernels.EVERY_TRAIL
    most_hops: int = UNBOUNDED
    was_cut: bool = False
    """Whether `most_hops` may have kept a trail from being found."""


class Walker:
    """Walks a link that repeats, from its first node or else `backward`. Nodes are ids."""

    def __init__(self, repeats: Repeats, backward: bool, limits: WalkLimits | None = None) -> None:
        self.repeats, self.backward, self.limits = repeats, backward, limits or WalkLimits()
        self.table = repeats.steps(backward)

    def trails(
        self, sources: Int64s, targets: Int64s | None = None, keeps_steps: bool = True
    ) -> Iterator[Walked]:
        """List the trails from each source, or only those that end at its target."""
        repeats, table = self.repeats, self.table
        most = min(repeats.most, self.limits.most_hops // repeats.width)
        goal = Goal(repeats.fewest, most, self.limits.selection, keeps_steps)
        origins, wanted, back = table.nodes.number(sources), np.empty(0, np.int32), table.graph
        if targets is not None:
            wanted, back = table.nodes.number(targets), repeats.steps(not self.backward).graph
        try:
            work = table.spare_workspaces.pop()
        except IndexError:
            work = Workspace.of(table.graph)
        work, size = work.restarted(min(most, len(table.graph.targets))), _FIRST_BATCH
        while work.state[kernels.ROW] < len(origins):
            check_time()
            room = size * _STEPS_PER_TRAIL + len(work.cursors)
            found = Listed(
                np.empty(size, np.int64),
                np.empty(size, np.int32),
                np.empty(size, np.int64),
                np.empty(room, np.int64),
            )
            count, stored = kernels.list_trails(
                table.graph, back, origins, wanted, goal, work, found
            )
            self.limits.was_cut |= most < repeats.most and bool(work.state[kernels.WAS_CUT])
            rows, sizes, trails = found.rows[:count], found.sizes[:count], None
            if keeps_steps:
                starts, steps = offsets_of(sizes)[:-1], found.steps[:stored]
                trails = Trails(table, self.backward, origins[rows], starts, sizes, steps)
            if count:
                yield Walked(rows, table.nodes.ids_at(found.ends[:count]), trails)
            size = min(8 * size, _LARGEST_BATCH)
        table.spare_workspaces.append(work)

    def reached(self, sources: Int64s) -> Iterator[Walked]:
        """List once each node at which a trail from each source ends, without listing trails."""
        repeats, table = self.repeats, self.table
        origins, work = table.nodes.number(sources), Frontier.of(table.graph)
        goal = Goal(repeats.fewest, repeats.most, kernels.EVERY_TRAIL, False)
        while work.state[kernels.ROW] < len(origins):
            check_time()
            room = len(table.nodes) + _LARGEST_BATCH
            rows, ends = np.empty(room, np.int64), np.empty(room, np.int32)
            count = kernels.list_reached(
                table.graph, repeats.is_undirected, origins, goal, work, rows, ends
            )
            if count:
                yield Walked(rows[:count], table.nodes.ids_at(ends[:count]), None)

    def connects(self, sources: Int64s, targets: Int64s) -> Bools:
        """Mark the rows that have a trail from their source to their target."""
        found = np.zeros(len(sources), np.bool_)
        apart, alike = np.flatnonzero(sources != targets), np.flatnonzero(sources == targets)
        shortest = Walker(self.repeats, self.backward, WalkLimits(kernels.ONE_SHORTEST))
        for rows, _, _ in shortest.trails(sources[apart], targets[apart], keeps_steps=False):
            found[apart[rows]] = True
        for rows, ends, _ in self.reached(sources[alike]):
            returning = alike[rows]
            found[returning[ends == sources[returning]]] = True
        return found


def used_twice(first: Trails | Int64s, second: Trails | Int64s, height: int) -> Bools:
    """Mark the matches in which two links share a relationship. Each is one id or a trail."""
    owners, ids = [], []
    for link in (first, second):
        owners.append(np.repeat(np.arange(height), link.hops if isinstance(link, Trails) else 1))
        ids.append(link.relationships().ravel() if isinstance(link, Trails) else link)
    all_owners, all_ids = np.concatenate(owners), np.concatenate(ids)
    order = np.lexsort((all_ids, all_owners))
    all_owners, all_ids = all_owners[order], all_ids[order]
    repeated = (all_owners[1:] == all_owners[:-1]) & (all_ids[1:] == all_ids[:-1])
    shared = np.zeros(height, np.bool_)
    shared[all_owners[1:][repeated]] = True
    return shared
