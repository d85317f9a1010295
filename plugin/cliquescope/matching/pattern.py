"""A fixed-length pattern, and the order in which its slots are filled."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import combinations

import numpy as np
import polars as pl

from cliquescope.graph.arrays import Bools, Int32s, Int64s
from cliquescope.graph.snapshot import Snapshot, Types
from cliquescope.matching.arcs import Arcs, Direction, arcs_between, tables_walked
from cliquescope.matching.cliques import CliqueSearch, Slot
from cliquescope.matching.view import View

_LARGEST_PRUNED_CLIQUE = 6


@dataclass(frozen=True)
class Link:
    """A relationship of the pattern, between two slots."""

    first: int
    second: int
    types: Types
    direction: Direction

    def other(self, slot: int) -> int:
        return self.second if slot == self.first else self.first


@dataclass(frozen=True)
class Partial:
    """Matches so far. Slots hold numbers in their node sets, and links relationship ids."""

    owners: Int64s
    """The incoming row that each match extends."""
    slots: dict[int, Int32s]
    links: dict[int, Int64s] = field(default_factory=dict)
    copies: Int64s | None = None
    postponed: tuple["Check", ...] = ()
    """Checks that failed with an error, which counts only if a complete match meets it."""

    def __len__(self) -> int:
        return len(self.owners)

    def take(self, rows: Int64s) -> "Partial":
        slots = {slot: each.take(rows) for slot, each in self.slots.items()}
        links = {link: each.take(rows) for link, each in self.links.items()}
        copies = None if self.copies is None else self.copies.take(rows)
        # With one incoming row, as in a query's first MATCH, all owners are 0.
        shared = self.owners.strides == (0,)
        owners = (
            np.broadcast_to(self.owners[:1], len(rows))
            if shared and len(self)
            else self.owners.take(rows)
        )
        return Partial(owners, slots, links, copies, self.postponed)

    def filter(self, kept: Bools) -> "Partial":
        if not (self.slots or self.links) and self.copies is None and self.owners.strides == (0,):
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


@dataclass(frozen=True)
class Check:
    slots: frozenset[int]
    links: frozenset[int]
    passes: Callable[[Partial], Bools]
    joins: Sequence[Join] = ()
    is_inequality: bool = False
    """Whether it only asks its two slots to hold different nodes."""


class Pattern:
    """`given` slots come filled by earlier clauses."""

    def __init__(
        self,
        snapshot: Snapshot,
        slots: Sequence[Slot],
        links: Sequence[Link],
        given: frozenset[int],
    ) -> None:
        self.snapshot, self.slots, self.links, self.given = snapshot, slots, links, given
        self._arcs: dict[tuple[int, int], Arcs] = {}

    def arcs(self, number: int, slot: int) -> Arcs:
        """The relationships of a link, as walked from one of its slots."""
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
        link = self.links[number]
        return link.direction if slot == link.first else -link.direction

    def tables(self, number: int) -> set[int]:
        link = self.links[number]
        ends = self.slots[link.first].nodes, self.slots[link.second].nodes
        return {
            table for table, _ in tables_walked(self.snapshot, *ends, link.types, link.direction)
        }

    @cached_property
    def rivals(self) -> dict[int, set[int]]:
        """For each link, the others that could take the same relationship, which Neo4j forbids."""
        tables = list(map(self.tables, range(len(self.links))))
        return {
            number: {
                other for other, theirs in enumerate(tables) if other != number and own & theirs
            }
            for number, own in enumerate(tables)
        }

    def _cliques(self) -> Iterator[list[int]]:
        """Sets of three or more slots that are pairwise linked, grown greedily from each link."""
        linked = {frozenset([each.first, each.second]) for each in self.links}
        for link in self.links:
            members = sorted({link.first, link.second})
            for slot in range(len(self.slots)):
                fits = slot not in members and all(
                    frozenset([slot, each]) in linked for each in members
                )
                members += [slot] * (fits and len(members) < _LARGEST_PRUNED_CLIQUE)
            yield sorted(members) if len(members) > 2 and link.first != link.second else []

    @cached_property
    def views(self) -> dict[int, View]:
        """For each link in a clique of the pattern, what the index leaves of that clique."""
        views = {}
        for number, members in enumerate(self._cliques()):
            inside = [each for each in self.links if {each.first, each.second} <= set(members)]
            via = (
                None
                if any(each.types is None for each in inside)
                else tuple(sorted({name for each in inside for name in each.types or ()}))
            )
            sets = [self.slots[each].nodes for each in members]
            # Through a loop one node could fill two slots, and the index knows only distinct ones.
            shared = {
                table
                for one, other in combinations(sets, 2)
                for table in set(one.tables) & set(other.tables)
            }
            if members and not self.snapshot.has_loops(shared, via):
                views[number] = CliqueSearch(self.snapshot, list(map(Slot, sets)), via).view
        return views

    @cached_property
    def masks(self) -> list[Bools | None]:
        """Each slot's candidates, less those that the index rules out."""
        masks = [slot.candidates for slot in self.slots]
        pruned = {
            (slot, view.name): view
            for number, view in self.views.items()
            for slot in (self.links[number].first, self.links[number].second)
        }
        for (slot, _), view in pruned.items():
            nodes, own = self.slots[slot].nodes, masks[slot]
            kept = self.snapshot.derived.remember(
                ("held", view.name, nodes.labels), view.stamps, partial(view.holds, nodes)
            )
            masks[slot] = kept if own is None else own & kept
        return masks

    @cached_property
    def sizes(self) -> list[int]:
        return [
            len(slot.nodes) if mask is None else int(np.count_nonzero(mask))
            for slot, mask in zip(self.slots, self.masks, strict=True)
        ]

    def links_at(self, slot: int) -> list[int]:
        return [
            number for number, each in enumerate(self.links) if slot in (each.first, each.second)
        ]

    def order(self, checks: Sequence[Check], last: int | None) -> list[int]:
        """Given slots first. Then the one with most links to filled ones, and fewest candidates."""
        order = sorted(self.given)

        def promise(slot: int) -> tuple[int, bool, int]:
            links = sum(self.links[each].other(slot) in order for each in self.links_at(slot))
            joined = any(
                join.slot == slot and each.slots <= {slot, *order} and not each.links
                for each in checks
                for join in each.joins
            )
            return -links, not joined, self.sizes[slot]

        while waiting := [
            slot for slot in range(len(self.slots)) if slot not in order and slot != last
        ]:
            order.append(min(waiting, key=promise))
        return order if last is None else [*order, last]
