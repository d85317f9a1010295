"""Plans the search for a pattern: which tests narrow the slots first, and which look nodes up."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import TYPE_CHECKING

import polars as pl

from cliquescope.core.arrays import Bools, Int64s
from cliquescope.matching.cliques import Slot
from cliquescope.matching.pattern_plan import Check, Join, Partial, Pattern, Seek, Sought
from cliquescope.matching.pattern_search import PatternSearch
from cliquescope.matching.pattern_stages import Reads, SearchPlan
from cliquescope.matching.repeats import WalkLimits
from cliquescope.query import syntax as s
from cliquescope.query.execution import comparisons, seeks
from cliquescope.query.execution.matches import Test
from cliquescope.query.expressions.binder import bind
from cliquescope.query.rows import ONE_ROW
from cliquescope.query.values.columns import join, stretch
from cliquescope.query.values.ordering import group_rows

if TYPE_CHECKING:
    from cliquescope.query.execution.match_pattern import PatternMatch

_ROWS_PER_HOP = 16
"""A guess at how many rows one becomes by following a relationship."""
_MOST_HOPS = 8
_NODES_PER_ROW = 4
"""How many nodes a test can narrow in the time that it takes for one row of matches."""


class SearchPlanner:
    """Makes the searches of one MATCH, and keeps what holds for any parameters."""

    def __init__(self, match: PatternMatch) -> None:
        self._match, self._context = match, match.context
        self._checks = {test: self._check(test) for test in match.tests}
        self._own = {
            test: slot for test in match.tests if (slot := self._own_slot(test)) is not None
        }
        self._plans: dict[Reads, SearchPlan] = {}
        """Those that narrow no slot, and so hold for any parameters."""
        everything = Reads(frozenset(range(len(match.nodes))), frozenset(), False)
        self._context.previews.append(lambda: self._report(self._search(1, everything, None)))

    @cached_property
    def _pattern(self) -> Pattern:
        match = self._match
        slots = list(map(Slot, match.nodes))
        return Pattern(self._context.snapshot, slots, match.links, frozenset(match.given))

    # Checks

    def _own_slot(self, test: Test) -> int | None:
        """Give the one slot that a test reads, if it reads nothing else and so can narrow it."""
        match, slots = self._match, self._match.slots_read(test.variables)
        others = (match.outer.variables.keys() - match.slots_of.keys()) | match.links_of.keys()
        return min(slots) if len(slots) == 1 and not test.variables & others else None

    def _check(self, test: Test) -> Check:
        match, expression = self._match, test.expression
        slots, rows = match.slots_read(test.variables), match.rows_for(test.variables)

        in_place = comparisons.between_slots(expression, match.inner, match.columns)

        def passes(matches: Partial) -> Bools:
            if in_place:
                return in_place(matches.slots)
            return match.counting(test, "condition", None, rows(matches))

        operator, sides = "", []
        if isinstance(expression, s.Operation) and _is_plain(expression):
            operator, sides = expression.operator, list(expression.operands)
        joins, found = [], []
        for own, known in {"=": [sides, sides[::-1]], "IN": [sides]}.get(operator, []):
            # A side can be looked up if it reads just one slot, which the other side does not.
            names = s.variables_in(own)
            own_slots = match.slots_read(names)
            reads_one_slot = len(names) == len(own_slots) == 1 and not names & match.links_of.keys()
            if not reads_one_slot or own_slots & match.slots_read(s.variables_in(known)):
                continue
            slot, values = min(own_slots), self._values(known)
            if seek := self._seek(slot, own, values, is_single=operator == "="):
                found.append(seek)
            if operator == "=":
                joins.append(Join(slot, _each(self._values(own)), _each(values), _group))
        are_nodes = all(
            isinstance(side, s.Variable) and side.name not in match.links_of for side in sides
        )
        is_inequality = operator == "<>" and are_nodes and len(slots) == 2
        return Check(slots, match.links_read(test.variables), passes, joins, found, is_inequality)

    def _values(self, expression: s.Expression) -> Callable[[Partial], pl.Series]:
        bound, rows = (
            bind(expression, self._match.inner),
            self._match.rows_for(s.variables_in(expression)),
        )
        return lambda matches: bound.run(rows(matches))

    def _seek(
        self, slot: int, own: s.Expression, values: Callable[[Partial], pl.Series], is_single: bool
    ) -> Seek | None:
        nodes, look_up = self._match.nodes[slot], None
        if isinstance(own, s.Variable):
            look_up = seeks.among_nodes(nodes)
        elif isinstance(own, s.Property) and isinstance(own.subject, s.Variable):
            look_up = seeks.by_key(self._context.snapshot, nodes, own.name.text)
        if look_up is None:
            return None
        seek = seeks.seek_values if is_single else seeks.seek_lists

        def find(matches: Partial) -> Sought | None:
            return seek(look_up, values(matches), len(matches))

        return Seek(slot, find, is_single, by_key=isinstance(own, s.Property))

    # Narrowing

    @cached_property
    def _sought(self) -> set[int]:
        """The slots that are looked up from what the incoming row has."""
        checks = self._checks.values()
        return {seek.slot for check in checks if len(check.slots) == 1 for seek in check.seeks}

    @cached_property
    def _hops(self) -> dict[int, int]:
        """How many relationships lie between a slot and one that needs no scan, if they are few."""
        hops = dict.fromkeys({*self._sought, *self._match.given}, 0)
        for distance in range(_MOST_HOPS):
            for link in self._match.links:
                length = link.repeats.most * link.repeats.width if link.repeats else 1
                for near in (link.first, link.second):
                    if hops.get(near) == distance and distance + length <= _MOST_HOPS:
                        hops.setdefault(link.other(near), distance + length)
        return hops

    def _narrowing(self, height: int) -> frozenset[Test]:
        """Choose the tests to run on all nodes of their slots, rather than on the matches."""

        def has_many_rows(slot: int) -> bool:
            if slot not in self._hops:
                return True
            rows = height * _ROWS_PER_HOP ** self._hops[slot]
            return slot not in self._sought and rows * _NODES_PER_ROW >= len(
                self._match.nodes[slot]
            )

        return frozenset(test for test, slot in self._own.items() if has_many_rows(slot))

    def _narrowed(self, tests: frozenset[Test]) -> tuple[Pattern, list[Check]]:
        """Give the pattern with each slot's candidates, and the checks that are left."""
        match, slots, left = self._match, [], set(self._checks) - tests
        for slot in range(len(match.nodes)):
            own = [test for test in match.tests if test in tests and self._own[test] == slot]
            narrowed, failed = match.narrow(slot, own, ONE_ROW)
            slots.append(narrowed)
            left.update(failed)
        checks = [check for test, check in self._checks.items() if test in left]
        return self._pattern.among(slots), checks

    # Searching

    def _search(self, height: int, reads: Reads, limits: WalkLimits | None) -> PatternSearch:
        tests = self._narrowing(height)
        if tests:
            narrowed = self._context.remember((self, tests), partial(self._narrowed, tests))
            return PatternSearch(SearchPlan(*narrowed, reads), limits)
        if reads not in self._plans:
            self._plans[reads] = SearchPlan(self._pattern, list(self._checks.values()), reads)
        return PatternSearch(self._plans[reads], limits)

    def matches(self, start: Partial, reads: Reads, limits: WalkLimits | None) -> Iterator[Partial]:
        search = self._search(len(start), reads, limits)
        return self._profiled(search, start) if self._context.explains else search.matches(start)

    def _profiled(self, search: PatternSearch, start: Partial) -> Iterator[Partial]:
        try:
            yield from search.matches(start)
        finally:
            self._report(search, has_run=True)

    def _report(self, search: PatternSearch, has_run: bool = False) -> None:
        """Add a search's steps to the report, with what the index removes of each slot."""
        match, pattern = self._match, search.pattern
        for number, own in enumerate(pattern.slots):
            if pattern.masks[number] is not own.candidates:
                before = len(own.nodes) if own.candidates is None else int(own.candidates.sum())
                step = match.step("Prune", "index", number, "shared neighbors")
                step.candidates, step.removed = before, before - pattern.sizes[number]
        for slot, operator, rows in zip(
            search.plan.order, search.plan.operators(), search.rows, strict=True
        ):
            step = match.step(operator, "slot", slot, match.describe(slot))
            step.candidates = pattern.sizes[slot]
            if has_run:
                step.count(rows=rows)
        for test, check in self._checks.items():
            if check in search.plan.checks:
                match.step("Filter", "condition", None, test.text)


def _is_plain(expression: s.Expression) -> bool:
    """Say whether an expression can be bound and run a second time, at little cost or risk."""
    has_subquery = any(isinstance(part, s.Subquery) for part in expression.walk())
    return not has_subquery and not s.is_random(expression)


def _each(values: Callable[[Partial], pl.Series]) -> Callable[[Partial], pl.Series]:
    return lambda matches: stretch(values(matches), len(matches))


def _group(own: pl.Series, known: pl.Series) -> Int64s:
    groups, _ = group_rows([join([own, known])], len(own) + len(known))
    return groups
