"""Counts the nodes that can fill a pattern's last slot, from degrees, without listing them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cliquescope.core.arrays import Int32s, Int64s
from cliquescope.matching.arcs import ends_of
from cliquescope.matching.pattern_plan import Check, Partial, Pattern


def countable(
    pattern: Pattern, checks: Sequence[Check], slots: set[int], links: set[int]
) -> int | None:
    """Find a slot at the end of one link, of which nothing reads the `slots` or the `links`."""
    tested = {slot for check in checks if not check.is_inequality for slot in check.slots}
    read = slots | pattern.given | tested

    def is_leaf(slot: int) -> bool:
        if slot in read or len(pattern.links_at(slot)) != 1:
            return False
        (number,) = pattern.links_at(slot)
        if number in links or pattern.links[number].other(slot) == slot:
            return False
        return not any(pattern.links[other].repeats for other in {number, *pattern.rivals[number]})

    leaves = filter(is_leaf, range(len(pattern.slots)))
    return max(leaves, key=pattern.sizes.__getitem__, default=None)


def count_last(
    pattern: Pattern, checks: Sequence[Check], partial: Partial, slot: int, totals: Int64s
) -> Partial:
    """Count the last link's relationships, less those to forbidden nodes and those in use.

    `totals` has the number of relationships to the slot's candidates, from each node.
    """
    (number,) = pattern.links_at(slot)
    link = pattern.links[number]
    near, far, mask = link.other(slot), pattern.slots[slot].nodes, pattern.masks[slot]
    arcs, nodes = pattern.arcs(number, near), partial.slots[near]
    copies = totals.take(nodes)
    forbidden: list[Int32s] = []

    def counted(targets: Int32s) -> Int64s:
        """Find the rows whose count still includes relationships to their target."""
        kept = targets >= 0 if mask is None else (targets >= 0) & mask.take(targets)
        for excluded in forbidden:
            kept &= targets != excluded
        return np.flatnonzero(kept)

    def numbers(other: int) -> Int32s:
        own = pattern.slots[other].nodes
        if own is far:
            return partial.slots[other]
        return far.number(own.ids.take(partial.slots[other]))

    # The only checks that read a counted slot ask it to differ from another.
    unequal = {other for check in checks if slot in check.slots for other in check.slots - {slot}}
    for other in unequal:
        rows = counted(targets := numbers(other))
        entries = arcs.graph.find(nodes[rows], targets[rows])
        copies[rows] -= np.where(entries >= 0, arcs.starts[entries + 1] - arcs.starts[entries], 0)
        forbidden.append(targets)
    direction = pattern.direction(number, near)
    walked = np.zeros(len(pattern.snapshot.edge_tables), np.bool_)
    walked[list(pattern.tables(number))] = True
    for rival in pattern.rivals[number]:
        ids, here = partial.links[rival], pattern.slots[near].nodes.ids.take(nodes)
        used = pattern.links[rival]
        start, end = (
            pattern.slots[end_slot].nodes.ids.take(partial.slots[end_slot])
            for end_slot in (used.first, used.second)
        )
        if used.direction == -1:
            start, end = end, start
        if direction and not used.direction:
            start, end = ends_of(pattern.snapshot, ids)
        leaves, enters = (start == here) & (direction >= 0), (end == here) & (direction <= 0)
        targets = far.number(np.where(leaves, end, start))
        copies[counted(np.where((leaves | enters) & walked.take(ids >> 32), targets, -1))] -= 1
    return replace(partial, copies=copies).filter(copies > 0)
