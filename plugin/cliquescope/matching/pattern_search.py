"""Matches a pattern with Neo4j's rows: nodes may repeat, and relationships may not.

Slots are filled one at a time, in batches of bounded size. A slot that is linked to several
filled ones takes the intersection of their neighbors, so a hub costs no pairs of neighbors.

    MATCH (a)-->(b)-->(c)<--(a)

If `Pattern.order` gives a, b, c, then `_scan` lists the candidates for a, `_follow` adds each
neighbor b, and `_intersect` finds the c that both lead to. After each slot, `_take_relationships`
makes a row per choice of relationships, and `_check` runs the tests that have all they read.
A link that repeats is walked by `_walk`, or by `_connect` once both its ends are filled.
"""

import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from cliquescope.algorithms.joins import next_neighbors, shared_entries
from cliquescope.core.arrays import (
    Bools,
    Int32s,
    Int64s,
    Ints,
    bucket,
    offsets_of,
    run_starts,
    spread,
)
from cliquescope.core.errors import unless_a_row_fails
from cliquescope.core.runtime import tasks
from cliquescope.core.runtime.limits import check_time
from cliquescope.matching.pattern_count import count_last
from cliquescope.matching.pattern_plan import (
    Check,
    Join,
    Partial,
    Sought,
    first_row_owns,
)
from cliquescope.matching.pattern_stages import SearchPlan, Stage
from cliquescope.matching.repeats import Trails, Walker, WalkLimits, used_twice

_FIRST_BATCH, _LARGEST_BATCH, _LARGEST_SCAN = 16_384, 65_536, 262_144

Reached = tuple[Partial, dict[int, Int64s]]
"""Matches with a newly filled slot, and for each new link its entry in that link's arcs."""


def pieces(starts: Ints, sizes: Ints) -> Iterator[tuple[Int64s, Int64s]]:
    """Do what `spread` does, a bounded batch at a time.

    The first batches are small, which is all that a LIMIT needs.
    """
    if len(sizes) == 1 and 0 < sizes[0] <= _FIRST_BATCH:
        yield np.zeros(sizes[0], np.int64), np.arange(starts[0], starts[0] + sizes[0])
        return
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
    """Runs the stages of a plan."""

    def __init__(self, plan: SearchPlan, limits: WalkLimits | None = None) -> None:
        self.plan, self.pattern, self._limits = plan, plan.pattern, limits
        self.rows = [0] * len(plan.order)
        """How many matches there were once each slot was filled and checked."""

    def matches(self, start: Partial) -> Iterator[Partial]:
        """Yield the matches that extend `start`, in the order of its rows."""
        if not all(self.pattern.sizes) or not len(start):
            return
        for batch in self._fill(start, 0):
            for check in batch.postponed:
                if len(batch):
                    batch = batch.filter(check.passes(batch))
            if len(batch):
                yield batch

    def _fill(self, partial: Partial, step: int) -> Iterator[Partial]:
        """Fill the slots from this step of the order on, depth first."""
        if step == len(self.plan.order):
            yield partial
            return
        stage = self.plan.stages[step]
        if stage.slot == self.plan.counted:
            counted = count_last(self.pattern, self.plan.checks, partial, stage.slot, self._totals)
            self.rows[step] += int(np.asarray(counted.copies).sum())
            yield counted
            return
        if (
            stage.needed is not None
            and not partial.postponed
            and partial.slots.keys() - stage.needed
        ):
            slots = {slot: nodes for slot, nodes in partial.slots.items() if slot in stage.needed}
            partial = replace(partial, slots=slots)
        checks, sought = stage.checks, None
        if stage.seek:
            check, seek = stage.seek
            # If it fails, the check itself will meet the error, where that matters.
            if sought := unless_a_row_fails(functools.partial(seek.find, partial)):
                checks = [other for other in checks if other is not check]
        trails = [number for number in stage.trails if number != stage.walked]
        for reached, entries in self._reach(partial, stage, sought):
            for linked in self._take_relationships(reached, entries, stage.slot):
                for batch in self._connect(linked, trails):
                    batch = self._check(batch, checks, step + 1 == len(self.plan.order))
                    self.rows[step] += len(batch)
                    if len(batch):
                        yield from self._fill(batch, step + 1)

    def _check(self, batch: Partial, checks: Sequence[Check], is_last: bool) -> Partial:
        for check in checks:
            if not len(batch):
                break
            passed = unless_a_row_fails(functools.partial(check.passes, batch))
            if passed is None:
                batch = replace(batch, postponed=(*batch.postponed, check))
            elif self.plan.counts_only and is_last and check is checks[-1] and not batch.postponed:
                return Partial(batch.owners, {}, incoming=batch.incoming).filter(passed)
            else:
                batch = batch.filter(passed)
        return batch

    @cached_property
    def _totals(self) -> Int64s:
        assert self.plan.counted is not None
        (number,) = self.pattern.links_at(self.plan.counted)
        arcs = self.pattern.arcs(number, self.pattern.links[number].other(self.plan.counted))
        return arcs.counts(self.pattern.masks[self.plan.counted])

    # Nodes

    def _reach(self, partial: Partial, stage: Stage, sought: Sought | None) -> Iterator[Reached]:
        """Fill a slot with the nodes that all of its single relationships lead to."""
        pattern, slot = self.pattern, stage.slot
        reached: Iterable[Reached]
        if slot in pattern.given:
            reached = [(self._among_candidates(partial, slot), {})]
        elif sought:
            found = self._from_ranges(partial, slot, sought)
            reached = ((self._among_candidates(batch, slot), {}) for batch, _ in found)
        elif stage.walked is not None:
            reached = self._walk(partial, slot, stage.walked)
        elif not stage.onward:
            reached = self._scan(partial, slot, stage.join)
        elif len(stage.onward) == 1:
            reached = self._follow(partial, slot, stage.onward[0])
        else:
            reached = self._intersect(partial, slot, *stage.onward[:2])
        for batch, entries in reached:
            for number in stage.links:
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

    def _among_candidates(self, partial: Partial, slot: int) -> Partial:
        mask = self.pattern.masks[slot]
        return partial if mask is None else partial.filter(mask[partial.slots[slot]])

    @staticmethod
    def _filled(partial: Partial, rows: Int64s, slot: int, nodes: Int32s) -> Partial:
        taken = partial.take(rows)
        taken.slots[slot] = nodes
        return taken

    def _from_ranges(self, partial: Partial, slot: int, ranges: Sought) -> Iterator[Reached]:
        for rows, places in pieces(ranges.starts, ranges.sizes):
            yield self._filled(partial, rows, slot, ranges.nodes.take(places)), {}

    def _scan(self, partial: Partial, slot: int, join: Join | None) -> Iterator[Reached]:
        """Fill a slot that no link leads to, with all its candidates or those a join finds."""
        mask = self.pattern.masks[slot]
        if mask is None:
            nodes = np.arange(self.pattern.sizes[slot], dtype=np.int32)
        else:
            nodes = np.flatnonzero(mask).astype(np.int32)
        if len(partial) == 1 and not (partial.slots or partial.links or partial.trails):
            return self._first_slot(partial, slot, nodes)
        starts, sizes = np.zeros(len(partial), np.int64), np.full(len(partial), len(nodes))

        def join_groups() -> Int64s:
            assert join
            own = join.own(Partial(first_row_owns(len(nodes)), {slot: nodes}))
            return join.group(own, join.known(partial))

        # If it fails, the check itself will meet the error, where that matters.
        groups = unless_a_row_fails(join_groups) if join and len(partial) > 1 else None
        if groups is not None:
            offsets, order = bucket(groups[: len(nodes)], len(groups))
            wanted = groups[len(nodes) :]
            nodes, starts, sizes = nodes[order], offsets[wanted], np.diff(offsets)[wanted]
        return self._from_ranges(partial, slot, Sought(starts, sizes, nodes))

    @staticmethod
    def _first_slot(partial: Partial, slot: int, nodes: Int32s) -> Iterator[Reached]:
        """Start a match from each node, as a query's first scan does, without copying any."""
        owner = int(partial.owners[0])
        for start, end in pairwise(
            [0, *range(_FIRST_BATCH, len(nodes), _LARGEST_SCAN), len(nodes)]
        ):
            check_time()
            owners = np.full(end - start, owner) if owner else first_row_owns(end - start)
            yield replace(partial, owners=owners, slots={slot: nodes[start:end]}), {}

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
            if self.plan.needs_relationships(number):
                ids = arcs.relationships.take(chosen)
                unused = np.ones(len(ids), np.bool_)
                for rival in rivals & taken.links.keys():
                    unused &= ids != taken.links[rival]
                for rival in rivals & taken.trails.keys():
                    unused &= ~used_twice(ids, taken.trails[rival], len(ids))
                taken = replace(taken, links=taken.links | {number: ids}).filter(unused)
                rest = {
                    link: places if len(taken) == len(ids) else places[unused]
                    for link, places in rest.items()
                }
            yield from self._take_relationships(taken, rest, slot)

    # Trails

    def _ids(self, partial: Partial, slot: int) -> Int64s:
        return self.pattern.slots[slot].nodes.ids_at(partial.slots[slot])

    def _walker(self, number: int, near: int) -> Walker:
        link = self.pattern.links[number]
        assert link.repeats
        return Walker(link.repeats, backward=near != link.first, limits=self._limits)

    def _with_trails(self, batch: Partial, number: int, trails: Trails | None) -> Partial:
        """Give each match its trail, and drop those in which a rival link has a part of it."""
        if trails is None:
            return batch
        batch.trails[number] = trails
        for rival in self.pattern.rivals[number]:
            if rival in batch.links or rival in batch.trails:
                theirs = batch.trails.get(rival) or batch.links[rival]
                batch = batch.filter(~used_twice(batch.trails[number], theirs, len(batch)))
        return batch

    def _walk(self, partial: Partial, slot: int, number: int) -> Iterator[Reached]:
        """Fill a slot with the nodes at which a link's trails end."""
        near, mask = self.pattern.links[number].other(slot), self.pattern.masks[slot]
        walker, sources = self._walker(number, near), self._ids(partial, near)
        if self.plan.only_reaches(number):
            batches = walker.reached(sources)
        else:
            batches = walker.trails(sources, keeps_steps=self.plan.needs_relationships(number))
        for rows, ends, trails in batches:
            nodes = self.pattern.slots[slot].nodes.number(ends)
            kept = np.flatnonzero(nodes >= 0 if mask is None else (nodes >= 0) & mask.take(nodes))
            filled = self._filled(partial, rows[kept], slot, nodes[kept])
            yield self._with_trails(filled, number, trails and trails.take(kept)), {}

    def _connect(self, batch: Partial, numbers: list[int]) -> Iterator[Partial]:
        """Find the trails of some links, both of whose ends are filled."""
        if not numbers or not len(batch):
            yield batch
            return
        number, *others = numbers
        link = self.pattern.links[number]
        near, far = link.first, link.second
        # Neighboring rows with one target share the search for distances to it.
        if run_starts(batch.slots[near]).sum() < run_starts(batch.slots[far]).sum():
            near, far = far, near
        walker, ends = self._walker(number, near), (self._ids(batch, near), self._ids(batch, far))
        if self.plan.only_reaches(number):
            yield from self._connect(batch.filter(walker.connects(*ends)), others)
            return
        for rows, _, trails in walker.trails(
            *ends, keeps_steps=self.plan.needs_relationships(number)
        ):
            yield from self._connect(self._with_trails(batch.take(rows), number, trails), others)
