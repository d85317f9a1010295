"""Matches a clique of labelled slots: node sets first, then each set's assignment to the slots.

    films, people = snapshot.nodes(["Film"]), snapshot.nodes(["Person"])
    search = CliqueSearch(snapshot, [Slot(films), Slot(people), Slot(people)], via=None)
    for ids in search.matches():
        ...  # A row per clique, with the ids of a film and of two people.

The two slots for people form one group. Each set of three linked nodes comes once, with the smaller
id in the first of those slots, unless candidates or conditions allow only the other assignment.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from cliquescope.algorithms.typed_cliques import Batch, Bounds, typed_cliques
from cliquescope.core.arrays import Bools, Floats, Int64s, spread
from cliquescope.core.graph.nodes import NodeSet
from cliquescope.core.graph.snapshot import Snapshot, Types
from cliquescope.core.runtime.limits import check_time
from cliquescope.matching.view import CliqueShape, view_of

EdgeWeights = Callable[[int, int, Int64s, Int64s], Floats]
"""Weighs links, given two slots and the ids at either end."""


@dataclass(frozen=True)
class Slot:
    """One node of a clique or pattern, and what may fill it."""

    nodes: NodeSet
    candidates: Bools | None = None
    """Which of the set's nodes may fill the slot. None admits all."""


@dataclass(frozen=True)
class Condition:
    """A test on several slots at once."""

    slots: frozenset[int]
    passes: Callable[[dict[int, Int64s]], Bools]
    symmetric: bool = False
    """Whether nodes of one label can swap slots without changing the outcome."""


class CliqueSearch:
    """A search for the cliques that fill some slots.

    Slots whose labels can share a node form one group, within which members can swap places.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        slots: Sequence[Slot],
        via: Types,
        conditions: Sequence[Condition] = (),
    ) -> None:
        self.slots, self.conditions, self._runner = slots, conditions, snapshot.runner
        self.members = _groups([slot.nodes for slot in slots])
        """The slots of each group."""
        groups = [
            snapshot.nodes(_union([slots[slot].nodes for slot in group])) for group in self.members
        ]
        sizes = tuple(map(len, self.members))
        self.view = view_of(snapshot, CliqueShape(tuple(groups), sizes, via))
        self.group_of = {
            slot: group for group, members in enumerate(self.members) for slot in members
        }
        self._masks = [self._mask(index) for index in range(len(slots))]
        self._twins = [self._twin(index) for index in range(len(slots))]

    def _mask(self, index: int) -> Bools | None:
        """Mark a slot's candidates among the nodes of its group."""
        slot, group = self.slots[index], self.view.groups[self.group_of[index]]
        if slot.nodes.labels == group.labels:
            return slot.candidates
        mask = np.zeros(len(group), np.bool_)
        mask[group.number(slot.nodes.ids)] = True if slot.candidates is None else slot.candidates
        return mask

    def _twin(self, index: int) -> int | None:
        """Find the nearest earlier slot that nothing tells apart from this one."""
        tested = {
            slot
            for condition in self.conditions
            if not condition.symmetric
            for slot in condition.slots
        }
        for other in reversed(self.members[self.group_of[index]]):
            first, second = self._masks[index], self._masks[other]
            alike = first is second or (
                first is not None and second is not None and (first == second).all()
            )
            if other < index and alike and not tested & {index, other}:
                return other
        return None

    def _is_symmetric(self, group: int) -> bool:
        return all(self._twins[slot] is not None for slot in self.members[group][1:])

    @cached_property
    def allowed(self) -> Bools:
        """The nodes of the view that the slots' candidates leave."""
        view = self.view
        allowed = np.ones(len(view.numbers), np.bool_)
        for group, slots in enumerate(self.members):
            span = view.span(group)
            masks = [mask for slot in slots if (mask := self._masks[slot]) is not None]
            if len(masks) == len(slots):
                allowed[span] &= reduce(np.logical_or, masks).take(view.numbers[span])
            if masks and not self._is_symmetric(group):
                # Every member is one of the choosiest slot's candidates or a neighbor of one.
                fewest = min(masks, key=np.count_nonzero)[view.numbers[span]]
                anchors = np.flatnonzero(fewest & allowed[span]) + span.start
                starts = view.graph.offsets[:: len(self.members)]
                near = np.zeros_like(allowed)
                near[anchors] = True
                _, entries = spread(starts[anchors], starts[anchors + 1] - starts[anchors])
                near[view.graph.neighbors[entries]] = True
                allowed &= near
        return allowed

    @cached_property
    def order(self) -> list[int]:
        """The slots in the order of filling: the group with the fewest candidates first."""
        left = [
            np.count_nonzero(self.allowed[self.view.span(group)])
            for group in range(len(self.members))
        ]
        return [slot for group in np.argsort(left, kind="stable") for slot in self.members[group]]

    def _search(self, *, listing: bool = True, bounds: Bounds | None = None) -> Iterator[Batch]:
        kinds = [self.group_of[slot] for slot in self.order]
        span = self.view.span(kinds[0])
        roots = (np.flatnonzero(self.allowed[span]) + span.start).astype(np.int32)
        return typed_cliques(
            self.view.graph,
            len(self.members),
            kinds,
            self.allowed,
            roots,
            listing=listing,
            bounds=bounds,
            runner=self._runner,
        )

    def _needs_assigning(self) -> bool:
        """Say whether a set of nodes can fail, or can pass in only some orders."""
        return bool(self.conditions) or not all(map(self._is_symmetric, range(len(self.members))))

    def count(self) -> int:
        if self._needs_assigning():
            return sum(len(batch) for batch in self.matches())
        return sum(batch.found for batch in self._search(listing=False))

    def matches(self, bounds: Bounds | None = None) -> Iterator[Int64s]:
        """Yield batches of node ids, with a row per match and a column per slot."""
        for batch in self._search(bounds=bounds):
            sets = np.empty(batch.cliques.shape, np.int64)
            for column, slot in enumerate(self.order):
                sets[:, slot] = self.view.ids(self.group_of[slot], batch.cliques[:, column])
            for slots in self.members:
                if len(slots) > 1:
                    sets[:, slots] = np.sort(sets[:, slots], axis=1)
            if self._needs_assigning():
                sets = self._assign(sets)
            if len(sets):
                yield sets

    def _assign(self, sets: Int64s) -> Int64s:
        """Give each node set its passing assignment with the smallest ids, or drop it."""
        assigned = np.empty_like(sets)
        pending = np.ones(len(sets), np.bool_)

        def extend(rows: Int64s, columns: list[int]) -> None:
            check_time()
            slot = len(columns)
            if slot == len(self.slots):
                assigned[rows], pending[rows] = sets[rows][:, columns], False
                return
            group, mask, twin = self.group_of[slot], self._masks[slot], self._twins[slot]
            for column in self.members[group]:
                if column in columns or (twin is not None and column < columns[twin]):
                    continue
                chosen, left = [*columns, column], rows[pending[rows]]
                if mask is not None:
                    left = left[mask[self.view.groups[group].number(sets[left, column])]]
                for condition in self.conditions:
                    if len(left) and max(condition.slots, default=0) == slot:
                        ids = {
                            tested: sets[left, chosen[tested]]
                            for tested in condition.slots | {slot}
                        }
                        left = left[condition.passes(ids)]
                if len(left):
                    extend(left, chosen)

        extend(np.arange(len(sets)), [])
        return assigned[~pending]

    @property
    def is_uniform(self) -> bool:
        """Whether the slots of each group share their labels, so that a link has one weight."""
        groups = self.view.groups
        return all(
            self.slots[slot].nodes.labels == groups[group].labels
            for slot, group in self.group_of.items()
        )

    def weights(self, weigh: EdgeWeights) -> tuple[Floats, Floats]:
        """Weigh each link of the view, and find each node's heaviest."""
        view, types = self.view, len(self.members)
        near, kinds = np.divmod(view.graph.rows, types)
        weights, heaviest = np.zeros(len(near)), np.zeros(len(view.numbers))
        for first in range(types):
            start, stop = view.graph.offsets[view.starts[first : first + 2] * types]
            for second in range(types):
                entries = np.flatnonzero(kinds[start:stop] == second) + start
                if len(entries):
                    near_ids = view.ids(first, near[entries])
                    far_ids = view.ids(second, view.graph.neighbors[entries])
                    near_slot, far_slot = self.members[first][0], self.members[second][-1]
                    weights[entries] = weigh(near_slot, far_slot, near_ids, far_ids)
        np.maximum.at(heaviest, near, weights)
        return weights, heaviest


def _groups(sets: Sequence[NodeSet]) -> list[list[int]]:
    """Group the slots that share tables, in an order that does not depend on the query's."""
    groups: list[list[int]] = []
    for index, nodes in enumerate(sets):
        joined = [
            group
            for group in groups
            if any(
                set(nodes.tables) & set(sets[slot].tables) or nodes is sets[slot] for slot in group
            )
        ]
        groups = [group for group in groups if group not in joined]
        groups.append(sorted([index, *(slot for group in joined for slot in group)]))
    return sorted(groups, key=lambda group: _union([sets[slot] for slot in group]) or [])


def _union(sets: Sequence[NodeSet]) -> list[str] | None:
    """List the labels of all the sets, or give None if one of them takes any label."""
    if any(nodes.labels is None for nodes in sets):
        return None
    return sorted({label for nodes in sets for label in nodes.labels or ()})
