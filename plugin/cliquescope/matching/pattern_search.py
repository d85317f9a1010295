"""Matches a fixed-length pattern with Neo4j's rows: nodes may repeat, and relationships may not.

Slots are filled one at a time, in batches of bounded size. A slot that is linked to several
filled ones takes the intersection of their neighbors, so a hub costs no pairs of neighbors.

    MATCH (a)-->(b)-->(c)<--(a)

If `Pattern.order` gives a, b, c, then `_scan` lists the candidates for a, `_follow` adds each
neighbor b, and `_intersect` finds the c that both lead to. After each slot, `_take_relationships`
makes a row per choice of relationships, and `_check` runs the tests that have all they read.
"""

import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from cliquescope.algorithms.joins import next_neighbors, shared_entries
from cliquescope.core.arrays import Bools, Int32s, Int64s, Ints, bucket, offsets_of, spread
from cliquescope.core.errors import unless_a_row_fails
from cliquescope.core.runtime import tasks
from cliquescope.core.runtime.limits import check_time
from cliquescope.matching.arcs import ends_of
from cliquescope.matching.pattern_plan import Check, Partial, Pattern

_FIRST_BATCH, _LARGEST_BATCH = 16_384, 65_536

Reached = tuple[Partial, dict[int, Int64s]]
"""Matches with a newly filled slot, and for each new link its entry in that link's arcs."""


def pieces(starts: Ints, sizes: Ints) -> Iterator[tuple[Int64s, Int64s]]:
    """Do what `spread` does, a bounded batch at a time.

    The first batches are small, which is all that a LIMIT needs.
    """
    offsets = offsets_of(sizes)
    done, size = 0, _FIRST_BATCH
    while done < offsets[-1]:
        check_time()
        end = min(done + size, int(offsets[-1]))
        first, last = offsets.searchsorted(done, "right") - 1, offsets.searchsorted(end)
        edges = np.clip(offsets[first : last + 1], done, end)
        owners, places = spread(
            starts[first:last] + edges[:-1] - offsets[first:last], np.diff(edges)
        )
        yield owners + first, places
        done, size = end, min(8 * size, _LARGEST_BATCH)


class PatternSearch:
    """A search for the matches of a pattern that pass some checks.

    Given the slots and links that the caller will `read`, a match may stand for several.
    """

    def __init__(
        self, pattern: Pattern, checks: Sequence[Check], read: tuple[set[int], set[int]] | None
    ) -> None:
        self.pattern, self.checks = pattern, checks
        if read is None:
            read_slots, read_links = set(range(len(pattern.slots))), set(range(len(pattern.links)))
        else:
            read_slots, read_links = read
        self._read_slots = read_slots
        self._read_links = {link for check in checks for link in check.links} | read_links
        self._counts_only = read is not None and not any(read)
        self.counted = None if read is None else self._countable(read_slots)
        """A slot at the end of one link that nothing reads. Its nodes are counted, not listed."""
        self.order = pattern.order(checks, self.counted)
        self.rows = [0] * len(self.order)
        """How many matches there were once each slot was filled and checked."""

    def _countable(self, read: set[int]) -> int | None:
        pattern = self.pattern
        tested = {slot for check in self.checks if not check.is_inequality for slot in check.slots}
        read = read | pattern.given | tested
        leaves = [
            slot
            for slot in range(len(pattern.slots))
            if slot not in read
            and len(links := pattern.links_at(slot)) == 1
            and pattern.links[links[0]].other(slot) != slot
            and links[0] not in self._read_links
        ]
        return max(leaves, key=pattern.sizes.__getitem__, default=None)

    def matches(self, start: Partial) -> Iterator[Partial]:
        if not all(self.pattern.sizes):
            return
        for batch in self._fill(start, 0):
            for check in batch.postponed:
                if len(batch):
                    batch = batch.filter(check.passes(batch))
            if len(batch):
                yield batch

    def _fill(self, partial: Partial, step: int) -> Iterator[Partial]:
        """Fill the slots from this step of the order on, depth first."""
        if step == len(self.order):
            yield partial
            return
        slot, filled = self.order[step], set(self.order[: step + 1])
        links = [
            number
            for number in self.pattern.links_at(slot)
            if self.pattern.links[number].other(slot) in filled
        ]
        if slot == self.counted:
            counted = self._count(partial, slot, links[0])
            self.rows[step] += int(np.asarray(counted.copies).sum())
            yield counted
            return
        for reached, entries in self._reach(self._slimmed(partial, step), slot, links, filled):
            for batch in self._take_relationships(reached, entries, slot):
                batch = self._check(batch, slot, links, filled)
                self.rows[step] += len(batch)
                if len(batch):
                    yield from self._fill(batch, step + 1)

    def _slimmed(self, partial: Partial, step: int) -> Partial:
        """Drop the slots that nothing reads from this step on."""
        ahead = set(self.order[step:])
        if (
            partial.postponed
            or self.counted is not None
            or any(check.links for check in self.checks)
        ):
            return partial
        needed = self._read_slots | ahead
        needed |= {
            link.other(slot)
            for link in self.pattern.links
            for slot in ahead & {link.first, link.second}
        }
        needed |= {slot for check in self.checks if check.slots & ahead for slot in check.slots}
        return replace(
            partial, slots={slot: nodes for slot, nodes in partial.slots.items() if slot in needed}
        )

    def _check(self, batch: Partial, slot: int, links: list[int], filled: set[int]) -> Partial:
        """Run the checks that this step has completed."""
        done = {
            number
            for number, link in enumerate(self.pattern.links)
            if {link.first, link.second} <= filled
        }
        due = [
            check
            for check in self.checks
            if check.slots <= filled
            and check.links <= done
            and (
                slot in check.slots
                or check.links & set(links)
                or not (check.slots or check.links or len(filled) > 1)
            )
        ]
        for check in due:
            if not len(batch):
                break
            passed = unless_a_row_fails(functools.partial(check.passes, batch))
            is_complete = check is due[-1] and len(filled) == len(self.order)
            if passed is None:
                batch = replace(batch, postponed=(*batch.postponed, check))
            elif self._counts_only and is_complete and not batch.postponed:
                return Partial(batch.owners, {}).filter(passed)
            else:
                batch = batch.filter(passed)
        return batch

    # Nodes

    def _reach(
        self, partial: Partial, slot: int, links: list[int], filled: set[int]
    ) -> Iterator[Reached]:
        """Fill a slot with the nodes that all of `links` lead to."""
        pattern = self.pattern
        onward = [number for number in links if pattern.links[number].other(slot) != slot]
        reached: Iterable[Reached]
        if slot in pattern.given:
            mask = pattern.masks[slot]
            reached = [(partial if mask is None else partial.filter(mask[partial.slots[slot]]), {})]
        elif not onward:
            reached = self._scan(partial, slot, filled)
        elif len(onward) == 1:
            reached = self._follow(partial, slot, onward[0])
        else:
            reached = self._intersect(partial, slot, *onward[:2])
        for batch, entries in reached:
            for number in links:
                if number in entries:
                    continue
                near = pattern.links[number].other(slot)
                entries[number] = pattern.arcs(number, near).graph.find(
                    batch.slots[near], batch.slots[slot]
                )
                kept = np.flatnonzero(entries[number] >= 0)
                batch = batch.take(kept)
                entries = {link: places[kept] for link, places in entries.items()}
            yield batch, entries

    @staticmethod
    def _filled(partial: Partial, rows: Int64s, slot: int, nodes: Int32s) -> Partial:
        taken = partial.take(rows)
        return replace(taken, slots=taken.slots | {slot: nodes})

    def _scan(self, partial: Partial, slot: int, filled: set[int]) -> Iterator[Reached]:
        """Fill a slot that no link leads to, with all its candidates or those a join finds."""
        mask = self.pattern.masks[slot]
        if mask is None:
            nodes = np.arange(self.pattern.sizes[slot]).astype(np.int32)
        else:
            nodes = np.flatnonzero(mask).astype(np.int32)
        starts, sizes = np.zeros(len(partial), np.int64), np.full(len(partial), len(nodes))
        joins = [
            join
            for check in self.checks
            if check.slots <= filled and not check.links
            for join in check.joins
            if join.slot == slot
        ]

        def join_groups() -> Int64s:
            own = joins[0].own(Partial(np.zeros(len(nodes), np.int64), {slot: nodes}))
            return joins[0].group(own, joins[0].known(partial))

        # If it fails, the check itself will meet the error, where that matters.
        groups = unless_a_row_fails(join_groups) if joins and len(partial) > 1 else None
        if groups is not None:
            offsets, order = bucket(groups[: len(nodes)], len(groups))
            wanted = groups[len(nodes) :]
            nodes, starts, sizes = nodes[order], offsets[wanted], np.diff(offsets)[wanted]
        for rows, places in pieces(starts, sizes):
            yield self._filled(partial, rows, slot, nodes.take(places)), {}

    def _follow(self, partial: Partial, slot: int, number: int) -> Iterator[Reached]:
        near, mask = self.pattern.links[number].other(slot), self.pattern.masks[slot]
        graph = self.pattern.arcs(number, near).graph
        cursor, size = np.zeros(2, np.int64), _FIRST_BATCH
        while cursor[0] < len(partial):
            check_time()
            rows, entries, nodes = next_neighbors(graph, partial.slots[near], mask, cursor, size)
            yield self._filled(partial, rows, slot, nodes), {number: entries}
            size = _LARGEST_BATCH

    def _intersect(self, partial: Partial, slot: int, one: int, other: int) -> Iterator[Reached]:
        ends = [self.pattern.links[number].other(slot) for number in (one, other)]
        first, second = (
            self.pattern.arcs(number, end).graph
            for number, end in zip((one, other), ends, strict=True)
        )
        near, far = (partial.slots[end] for end in ends)
        degrees = (
            graph.offsets[1:].take(nodes) - graph.offsets.take(nodes)
            for graph, nodes in ((first, near), (second, far))
        )
        work, mask = offsets_of(np.minimum(*degrees)), self.pattern.masks[slot]
        allowed: Bools = np.ones(self.pattern.sizes[slot], np.bool_) if mask is None else mask

        def intersect(span: tuple[int, int]) -> Reached:
            start, stop = span
            rows, entries, others = shared_entries(
                first, second, near[start:stop], far[start:stop], allowed, work[stop] - work[start]
            )
            filled = self._filled(partial, rows + start, slot, first.neighbors.take(entries))
            return filled, {one: entries, other: others}

        return tasks.run(intersect, tasks.ranges(work))

    # Relationships

    def _take_relationships(
        self, batch: Partial, entries: dict[int, Int64s], slot: int
    ) -> Iterator[Partial]:
        """Give each new link one of its parallel relationships, and one that no rival link has."""
        if not entries:
            yield batch
            return
        (number, places), *others = entries.items()
        arcs = self.pattern.arcs(number, self.pattern.links[number].other(slot))
        rivals = self.pattern.rivals[number]
        choices: Iterable[tuple[Int64s | None, Int64s]] = [(None, places)]
        if not arcs.is_simple:
            starts = arcs.starts.take(places)
            choices = pieces(starts, arcs.starts[1:].take(places) - starts)
        for rows, chosen in choices:
            taken = batch if rows is None else batch.take(rows)
            rest = {link: places if rows is None else places.take(rows) for link, places in others}
            if rivals or number in self._read_links:
                ids = arcs.relationships.take(chosen)
                unused = np.ones(len(ids), np.bool_)
                for rival in rivals & taken.links.keys():
                    unused &= ids != taken.links[rival]
                taken = replace(taken, links=taken.links | {number: ids}).filter(unused)
                rest = {
                    link: places if len(taken) == len(ids) else places[unused]
                    for link, places in rest.items()
                }
            yield from self._take_relationships(taken, rest, slot)

    @cached_property
    def _counts(self) -> Int64s:
        assert self.counted is not None
        (number,) = self.pattern.links_at(self.counted)
        arcs = self.pattern.arcs(number, self.pattern.links[number].other(self.counted))
        return arcs.counts(self.pattern.masks[self.counted])

    def _count(self, partial: Partial, slot: int, number: int) -> Partial:
        """Count the last link's relationships, less those to forbidden nodes and those in use."""
        pattern, link = self.pattern, self.pattern.links[number]
        near, far, mask = link.other(slot), pattern.slots[slot].nodes, pattern.masks[slot]
        arcs, nodes = pattern.arcs(number, near), partial.slots[near]
        copies = self._counts.take(nodes)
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
        unequal = {
            other for check in self.checks if slot in check.slots for other in check.slots - {slot}
        }
        for other in unequal:
            rows = counted(targets := numbers(other))
            entries = arcs.graph.find(nodes[rows], targets[rows])
            copies[rows] -= np.where(
                entries >= 0, arcs.starts[entries + 1] - arcs.starts[entries], 0
            )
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
