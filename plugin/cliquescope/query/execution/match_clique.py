"""Binds and plans MATCH CLIQUE."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from cliquescope.algorithms.shared_neighbors import MAX_TYPES
from cliquescope.algorithms.typed_cliques import Bounds
from cliquescope.core.arrays import Bools, Floats, Int64s
from cliquescope.core.errors import QueryError
from cliquescope.core.graph.derived import derived
from cliquescope.core.graph.nodes import NodeSet
from cliquescope.core.graph.snapshot import Snapshot, Types
from cliquescope.core.runtime.limits import check_time
from cliquescope.matching.cliques import CliqueSearch, Condition, Slot
from cliquescope.outliers.options import ScoreOptions
from cliquescope.outliers.scorer import Scorer, Shape
from cliquescope.query import syntax as s
from cliquescope.query.execution.matches import Match, Test, hidden_name, scanned_labels
from cliquescope.query.rows import EVERYTHING, ONE_ROW, PushdownHints, Rows, Stream
from cliquescope.query.scope import Bound, Matched, Scope, reader
from cliquescope.query.values.columns import ids_of, node_column
from cliquescope.query.values.types import Type

MAX_SLOTS = MAX_TYPES


class CliqueMatch(Match):
    """A bound MATCH CLIQUE. It runs one search per row of the clauses before it."""

    def __init__(self, clause: s.MatchClique, scope: Scope, source: Stream) -> None:
        if not 2 <= len(clause.slots) <= MAX_SLOTS:
            raise QueryError(
                f"A clique has 2 to {MAX_SLOTS} slots, not {len(clause.slots)}",
                span=clause.slots[-1].span,
            )
        super().__init__(scope)
        self.source = source
        self.via = self.context.types(clause.via)
        self.whole = self.context.new_column()
        """The column that holds each clique as a list of its nodes."""
        for pattern in clause.slots:
            self._bind_slot(pattern)
        shape = Shape.of_clique(self.names, self.nodes, self.via)
        self.matched = Matched(shape, in_subquery=scope.around is not None)
        if clause.variable:
            self.scope = self.scope.define(
                clause.variable, Bound(reader(self.whole), Type.LIST, matched=self.matched)
            )
            self.slots_of[clause.variable.text] = frozenset(range(len(self.nodes)))
        self.bind_tests(s.conjuncts(clause.where))
        self.matched.matches = lambda: (
            ids_of(rows.columns[self.whole]) for rows in self.run(EVERYTHING)
        )
        own = [test for test in self.tests if not test.variables & self.outer.variables.keys()]
        self.context.previews.append(lambda: self._search(ONE_ROW, own))

    def _bind_slot(self, pattern: s.NodePattern) -> None:
        earlier, scanned = self.earlier(pattern.variable, Type.NODE), scanned_labels(pattern.labels)
        name = (
            hidden_name(pattern, self.context)
            if earlier or not pattern.variable
            else pattern.variable
        )
        slot = self.add_slot(name, scanned, earlier)
        self.ask(name, pattern, scanned)
        if earlier and pattern.variable:
            self.names[slot] = pattern.variable.text
            ends = s.Variable(name.span, name.text), s.Variable(name.span, pattern.variable.text)
            self.expressions.insert(0, s.Operation(name.span, "=", ends))

    def _rows(self, outer: Rows, ids: dict[int, Int64s]) -> Rows:
        height = len(next(iter(ids.values())))
        columns = outer.columns | {
            self.columns[slot]: node_column(nodes) for slot, nodes in ids.items()
        }
        if len(ids) == len(self.nodes):
            columns[self.whole] = node_column(np.column_stack([ids[slot] for slot in sorted(ids)]))
        return Rows({}, height).extend(columns)

    def _condition(self, test: Test, outer: Rows, slots: frozenset[int]) -> Condition:
        self.step("Filter", "condition", None, test.text)

        def passes(ids: dict[int, Int64s]) -> Bools:
            return self.counting(test, "condition", None, self._rows(outer, ids))

        parts = list(test.expression.walk())
        scored = [
            part.arguments[0]
            for part in parts
            if isinstance(part, s.Call) and part.name == "outlierness"
        ]
        read = [
            part for part in parts if isinstance(part, s.Variable) and part.name in self.slots_of
        ]
        # A test that reads the clique only through its score ignores the order of the slots.
        symmetric = len(read) == len(scored) > 0 and set(read) == set(scored)
        return Condition(slots, passes, symmetric=symmetric)

    def _search(self, outer: Rows, tests: Sequence[Test]) -> CliqueSearch | None:
        """Plan the search for one row, or give None if a test that reads no slot rules it out."""
        slots_of = [(test, self.slots_read(test.variables)) for test in tests]
        if not all(test.passes(outer)[0] for test, slots in slots_of if not slots):
            return None
        conditions = [
            self._condition(test, outer, slots) for test, slots in slots_of if len(slots) > 1
        ]
        narrowed = []
        for slot in range(len(self.nodes)):
            own_tests = [test for test, slots in slots_of if slots == {slot}]
            own, failed = self.narrow(slot, own_tests, outer)
            narrowed.append(own)
            conditions += [
                self._condition(test, outer, frozenset(range(len(self.nodes)))) for test in failed
            ]
        search = CliqueSearch(self.context.snapshot, narrowed, self.via, conditions)
        if self.context.explains:
            self._add_to_plan(search)
        return search

    def _add_to_plan(self, search: CliqueSearch) -> None:
        """Note how many of each slot's candidates the index removes, and how many it leaves."""
        for slot in search.order:
            candidates = search.slots[slot].candidates
            kept = search.view.holds(self.nodes[slot])
            if candidates is None:
                before, after = len(kept), int(kept.sum())
            else:
                before, after = int(candidates.sum()), int((kept & candidates).sum())
            self.step("Prune", "index", slot, "shared neighbors").count(
                candidates=before, removed=before - after
            )
            self.step("CliqueScan", "slot", slot, self.describe(slot)).count(candidates=after)

    def _bounds(self, search: CliqueSearch, hints: PushdownHints) -> Bounds | None:
        """Give the weights that let a ranked search skip low scores, if the hints allow that."""
        scorer = hints.scorer
        if (
            scorer is None
            or hints.floor is None
            or scorer.shape is not self.matched.shape
            or not search.is_uniform
        ):
            return None
        if scorer.options.scope == "matches":  # These scores hold for this query only.
            return Bounds(*search.weights(scorer.link_scores), hints.floor)
        slots = tuple(self.nodes)
        weights = _link_weights(self.context.snapshot, slots, self.via, scorer.options)
        return Bounds(*weights, hints.floor)

    def run(self, hints: PushdownHints) -> Iterator[Rows]:
        only_counted = hints.takes_copies and self.slots_of.keys().isdisjoint(hints.variables or ())
        for rows in self.source(EVERYTHING):
            for row in range(rows.height):
                check_time()
                outer = rows.slice(row, row + 1)
                if (search := self._search(outer, self.tests)) is None:
                    continue
                slot = search.order[-1]
                last = self.step("CliqueScan", "slot", slot, self.describe(slot))
                if not only_counted:
                    for ids in search.matches(self._bounds(search, hints)):
                        last.count(rows=len(ids))
                        yield self._rows(outer, dict(enumerate(ids.T)))
                elif count := search.count():
                    last.count(rows=count)
                    yield replace(outer, copies=np.array([count]))


@derived("bounds", on_disk=True)
def _link_weights(
    snapshot: Snapshot, slots: tuple[NodeSet, ...], via: Types, options: ScoreOptions
) -> tuple[Floats, Floats]:
    """Score each link of a clique's view, and find each node's highest score."""
    scorer = Scorer(snapshot, Shape.of_clique([None] * len(slots), slots, via), options)
    return CliqueSearch(snapshot, list(map(Slot, slots)), via).weights(scorer.link_scores)
