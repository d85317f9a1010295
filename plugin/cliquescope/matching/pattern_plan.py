"""A pattern, and the order in which its slots are filled."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from cliquescope.core.arrays import Bools, Int32s, Int64s
from cliquescope.core.graph.nodes import NodeSet
from cliquescope.core.graph.snapshot import Snapshot, Types
from cliquescope.matching.arcs import Arcs, Direction, arcs_between, tables_walked
from cliquescope.matching.cliques import CliqueSearch, Slot
from cliquescope.matching.repeats import Repeats, Trails
from cliquescope.matching.view import View, in_view

_LARGEST_PRUNED_CLIQUE = 6


@dataclass(frozen=True)
class Link:
    """A relationship of the pattern, between two slots."""

    first: int
    second: int
    types: Types
    direction: Direction
    repeats: Repeats | None = None
    """Set if the link is a trail of several relationships."""

    def other(self, slot: int) -> int:
        return self.second if slot == self.first else self.first


_ONLY_ZEROS = np.broadcast_to(np.int64(0), 2**40)


def first_row_owns(count: int) -> Int64s:
    """Give owners that are all 0, and take no memory."""
    return _ONLY_ZEROS[:count]


@dataclass(slots=True)
class Partial:
    """Matches so far. Slots hold numbers in their node sets, and links relationship ids."""

    owners: Int64s
    """The incoming row that each match extends."""
    slots: dict[int, Int32s]
    links: dict[int, Int64s] = field(default_factory=dict)
    trails: dict[int, Trails] = field(default_factory=dict)
    copies: Int64s | None = None
    incoming: Any = None
    """The rows that `owners` counts, which only the checks read."""
    postponed: tuple[Check, ...] = ()
    """Checks that failed with an error, which counts only if a complete match meets it."""

    def __len__(self) -> int:
        return len(self.owners)

    def take(self, rows: Int64s) -> Partial:
        slots = {slot: nodes.take(rows) for slot, nodes in self.slots.items()}
        links = {link: ids.take(rows) for link, ids in self.links.items()}
        copies = None if self.copies is None else self.copies.take(rows)
        # With one incoming row, as in a query's first MATCH, all owners are 0.
        if self.owners.strides == (0,) and len(self):
            owners = first_row_owns(len(rows))
        else:
            owners = self.owners.take(rows)
        trails = {link: walked.take(rows) for link, walked in self.trails.items()}
        return Partial(owners, slots, links, trails, copies, self.incoming, self.postponed)

    def filter(self, kept: Bools) -> Partial:
        is_bare = not (self.slots or self.links or self.trails)
        if is_bare and self.copies is None and self.owners.strides == (0,):
            return replace(self, owners=self.owners[: np.count_nonzero(kept)])
        return self if kept.all() else self.take(np.flatnonzero(kept))


@dataclass(frozen=True)
class Join:
    """An equality that finds a slot's nodes from what is known, without trying them all."""

    slot: int
    own: Callable[[Partial], pl.Series]
    known: Callable[[Partial], pl.Series]
    group: Callable[[pl.Series, pl.Series], Int64s]
    """Numbers the values of both columns, one after the other, so that equal ones agree."""


class Sought(NamedTuple):
    """For each match, a range of `nodes`."""

    starts: Int64s
    sizes: Int64s
    nodes: Int32s


@dataclass(frozen=True)
class Seek:
    """A look-up that finds just those nodes of a slot that pass a check."""

    slot: int
    find: Callable[[Partial], Sought | None]
    """Gives None if the values have a type that it cannot look up."""
    is_single: bool
    """Whether it looks up one value for each match, rather than a list."""
    by_key: bool


@dataclass(frozen=True, eq=False)
class Check:
    """A test that runs once the slots and links that it reads are filled."""

    slots: frozenset[int]
    links: frozenset[int]
    passes: Callable[[Partial], Bools]
    joins: Sequence[Join] = ()
    seeks: Sequence[Seek] = ()
    is_inequality: bool = False
    """Whether it only asks its two slots to hold different nodes."""


class Pattern:
    """The slots and links to match in a snapshot. `given` slots come filled by earlier clauses."""

    def __init__(
        self,
        snapshot: Snapshot,
        slots: Sequence[Slot],
        links: Sequence[Link],
        given: frozenset[int],
    ) -> None:
        self.snapshot, self.slots, self.links, self.given = snapshot, slots, links, given
        self._arcs: dict[tuple[int, int], Arcs] = {}

    def among(self, slots: Sequence[Slot]) -> Pattern:
        """Give the same pattern with other candidates. What does not depend on them is shared."""
        narrowed = Pattern(self.snapshot, slots, self.links, self.given)
        narrowed._arcs, narrowed.rivals, narrowed.views = self._arcs, self.rivals, self.views
        return narrowed

    def arcs(self, number: int, slot: int) -> Arcs:
        """Index the relationships of a link, as walked from one of its slots."""
        if (number, slot) not in self._arcs:
            link = self.links[number]
            near, far = self.slots[slot].nodes, self.slots[link.other(slot)].nodes
            self._arcs[number, slot] = arcs_between(
                self.snapshot,
                near,
                far,
                link.types,
                self.direction(number, slot),
                self.views.get(number),
            )
        return self._arcs[number, slot]

    def direction(self, number: int, slot: int) -> Direction:
        """Give a link's direction, as walked from one of its slots."""
        link = self.links[number]
        return link.direction if slot == link.first else -link.direction

    def tables(self, number: int) -> set[int]:
        """Find the numbers of the tables that a link's relationships can come from."""
        link = self.links[number]
        if link.repeats:
            everything = self.snapshot.nodes(None)
            return {
                table
                for table, _ in tables_walked(self.snapshot, everything, everything, link.types, 1)
            }
        ends = self.slots[link.first].nodes, self.slots[link.second].nodes
        return {
            table for table, _ in tables_walked(self.snapshot, *ends, link.types, link.direction)
        }

    @cached_property
    def rivals(self) -> dict[int, set[int]]:
        """For each link, the others that could take the same relationship, which Neo4j forbids."""
        if len(self.links) == 1:
            return {0: set()}
        tables = list(map(self.tables, range(len(self.links))))
        return {
            number: {
                other for other, theirs in enumerate(tables) if other != number and own & theirs
            }
            for number, own in enumerate(tables)
        }

    def _cliques(self) -> Iterator[list[int]]:
        """Grow a set of three or more pairwise linked slots greedily from each link.

        A link that is in no such set gets an empty list.
        """
        linked = {frozenset([link.first, link.second]) for link in self.links if not link.repeats}
        for link in self.links:
            members = sorted({link.first, link.second})
            for slot in range(len(self.slots)):
                fits = slot not in members and all(
                    frozenset([slot, member]) in linked for member in members
                )
                if fits and len(members) < _LARGEST_PRUNED_CLIQUE:
                    members.append(slot)
            is_plain = link.first != link.second and not link.repeats
            yield sorted(members) if len(members) > 2 and is_plain else []

    @cached_property
    def views(self) -> dict[int, View]:
        """For each link in a clique of the pattern, what the index leaves of that clique."""
        views = {}
        for number, members in enumerate(self._cliques()):
            inside = [
                other
                for other in self.links
                if {other.first, other.second} <= set(members) and not other.repeats
            ]
            via: Types = None
            if all(link.types is not None for link in inside):
                via = tuple(sorted({name for link in inside for name in link.types or ()}))
            sets = [self.slots[slot].nodes for slot in members]
            if members and not self._may_fill_two_slots(sets, via):
                views[number] = CliqueSearch(self.snapshot, list(map(Slot, sets)), via).view
        return views

    def _may_fill_two_slots(self, sets: Sequence[NodeSet], via: Types) -> bool:
        """Say whether a loop lets one node fill two slots. The index knows only distinct ones."""
        for one, other in combinations(sets, 2):
            shared = sorted(set(one.tables) & set(other.tables))
            labels = tuple(self.snapshot.tables[number].label for number in shared)
            if labels and self.snapshot.has_loops(one, labels, via):
                return True
        return False

    @cached_property
    def masks(self) -> list[Bools | None]:
        """Each slot's candidates, less those that the index rules out."""
        masks = [slot.candidates for slot in self.slots]
        pruned = {
            (slot, view.shape)
            for number, view in self.views.items()
            for slot in (self.links[number].first, self.links[number].second)
        }
        for slot, shape in pruned:
            own, kept = masks[slot], in_view(self.snapshot, shape, self.slots[slot].nodes)
            masks[slot] = kept if own is None else own & kept
        return masks

    @cached_property
    def sizes(self) -> list[int]:
        """How many candidates each slot has left."""
        return [
            len(slot.nodes) if mask is None else int(np.count_nonzero(mask))
            for slot, mask in zip(self.slots, self.masks, strict=True)
        ]

    def links_at(self, slot: int) -> list[int]:
        return [
            number for number, link in enumerate(self.links) if slot in (link.first, link.second)
        ]

    def order(self, checks: Sequence[Check], last: int | None) -> list[int]:
        """Choose the order in which to fill the slots, ending with `last` if there is one.

        Given slots come first. Then the one with most links to filled ones, and fewest candidates.
        """
        order = sorted(self.given)

        def promise(slot: int) -> tuple[int, int, bool, bool, int]:
            onward = [self.links[number] for number in self.links_at(slot)]
            onward = [link for link in onward if link.other(slot) in order]
            trails = sum(link.repeats is not None for link in onward)
            usable = [
                check for check in checks if check.slots <= {slot, *order} and not check.links
            ]
            sought = any(seek.slot == slot for check in usable for seek in check.seeks)
            joined = any(join.slot == slot for check in usable for join in check.joins)
            return trails - len(onward), -trails, not sought, not joined, self.sizes[slot]

        while waiting := [
            slot for slot in range(len(self.slots)) if slot not in order and slot != last
        ]:
            order.append(min(waiting, key=promise))
        return order if last is None else [*order, last]
