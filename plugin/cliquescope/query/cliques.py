"""Binds and plans MATCH CLIQUE."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np

from cliquescope.algorithms.shared_neighbors import MAX_TYPES
from cliquescope.algorithms.typed_cliques import Bounds
from cliquescope.graph.arrays import Bools, Int64s
from cliquescope.graph.errors import QueryError
from cliquescope.graph.limits import check_time
from cliquescope.matching.cliques import CliqueSearch, Condition
from cliquescope.outliers.shapes import Shape
from cliquescope.query import syntax as s
from cliquescope.query.matches import Match, Test
from cliquescope.query.rows import EVERYTHING, ONE_ROW, Demand, Rows, Stream
from cliquescope.query.scope import Bound, Matched, Scope, reader
from cliquescope.query.values import ids_of, node_column

MAX_SLOTS = MAX_TYPES


class CliqueMatch(Match):
    """Runs one search per row of the clauses before it."""

    def __init__(self, clause: s.MatchClique, scope: Scope, source: Stream) -> None:
        if not 2 <= len(clause.slots) <= MAX_SLOTS:
            raise QueryError(
                f"A clique has 2 to {MAX_SLOTS} slots, not {len(clause.slots)}",
                span=clause.slots[-1].span,
            )
        super().__init__(scope)
        self.source, self.via, self.whole = (
            source,
            self.context.types(clause.via),
            self.context.new_column(),
        )
        for pattern in clause.slots:
            self._bind_slot(pattern)
        links = [(*pair, self.via) for pair in combinations(range(len(self.nodes)), 2)]
        self.matched = Matched(Shape(self.names, self.nodes, links))
        if clause.variable:
            self.scope = self.scope.define(
                clause.variable, Bound(reader(self.whole), "list", matched=self.matched)
            )
            self.slots_of[clause.variable.text] = frozenset(range(len(self.nodes)))
        self.bind_tests(clause.where)
        self.matched.matches = lambda: (
            ids_of(rows.columns[self.whole]) for rows in self.run(EVERYTHING)
        )
        own = [each for each in self.tests if not each.variables & self.outer.variables.keys()]
        self.context.previews.append(lambda: self._search(ONE_ROW, own))

    def _bind_slot(self, pattern: s.NodePattern) -> None:
        earlier, scanned = self.earlier(pattern.variable, "node"), next(iter(pattern.labels), None)
        name = self.hidden(pattern) if earlier or not pattern.variable else pattern.variable
        slot = self.add_slot(name, scanned, earlier)
        self.ask(name, pattern, scanned)
        if earlier and pattern.variable:
            self.names[slot] = pattern.variable.text
            ends = s.Variable(name.span, name.text), s.Variable(name.span, pattern.variable.text)
            self.expressions.insert(0, s.Operation(name.span, "=", ends))

    def _rows(self, outer: Rows, ids: dict[int, Int64s]) -> Rows:
        height = len(next(iter(ids.values())))
        columns = outer.columns | {
            self.columns[slot]: node_column(each) for slot, each in ids.items()
        }
        if len(ids) == len(self.nodes):
            columns[self.whole] = node_column(np.column_stack([ids[slot] for slot in sorted(ids)]))
        return Rows({}, height).extend(columns)

    def _condition(self, test: Test, outer: Rows, slots: frozenset[int]) -> Condition:
        step = self.step("condition", None, test.text)

        def passes(ids: dict[int, Int64s]) -> Bools:
            return self.counting(test, step, self._rows(outer, ids))

        parts = list(test.expression.walk())
        scored = [
            each.arguments[0]
            for each in parts
            if isinstance(each, s.Call) and each.name == "outlierness"
        ]
        read = [
            each for each in parts if isinstance(each, s.Variable) and each.name in self.slots_of
        ]
        return Condition(
            slots, passes, symmetric=len(read) == len(scored) > 0 and set(read) == set(scored)
        )

    def _search(self, outer: Rows, tests: Sequence[Test]) -> CliqueSearch | None:
        slots_of = [(each, self.slots_read(each.variables)) for each in tests]
        if not all(each.passes(outer)[0] for each, slots in slots_of if not slots):
            return None
        conditions = [
            self._condition(each, outer, slots) for each, slots in slots_of if len(slots) > 1
        ]
        narrowed = []
        for slot in range(len(self.nodes)):
            own, failed = self.narrow(
                slot, [each for each, slots in slots_of if slots == {slot}], outer
            )
            narrowed.append(own)
            conditions += [
                self._condition(each, outer, frozenset(range(len(self.nodes)))) for each in failed
            ]
        search = CliqueSearch(self.context.snapshot, narrowed, self.via, conditions)
        for slot in search.order if self.context.explains else ():
            candidates = narrowed[slot].candidates
            kept = search.view.holds(self.nodes[slot])
            before, after = (
                (len(kept), kept.sum())
                if candidates is None
                else (candidates.sum(), (kept & candidates).sum())
            )
            self.step("index", slot, "shared neighbors").count(
                candidates=before, removed=before - after
            )
            self.step("slot", slot, self.describe(slot)).count(candidates=after)
        return search

    def _bounds(self, search: CliqueSearch, demand: Demand) -> Bounds | None:
        scorer = demand.scorer
        if (
            scorer is None
            or demand.floor is None
            or scorer.shape is not self.matched.shape
            or not search.is_uniform
        ):
            return None
        floor, weigh = demand.floor, partial(search.weights, scorer.link_scores)
        if scorer.options.scope == "matches":
            return Bounds(*weigh(), floor)
        name, stamps = scorer.identity()
        kept = self.context.snapshot.keep(
            ("bounds", search.view.name, name), search.view.stamps | stamps, weigh
        )
        return Bounds(*kept, floor)

    def run(self, demand: Demand) -> Iterator[Rows]:
        only_counted = demand.variables is not None and not demand.variables & self.slots_of.keys()
        for rows in self.source(EVERYTHING):
            for row in range(rows.height):
                check_time()
                outer = rows.slice(row, row + 1)
                if (search := self._search(outer, self.tests)) is None:
                    continue
                last = self.step("slot", search.order[-1], self.describe(search.order[-1]))
                if not only_counted:
                    for ids in search.matches(self._bounds(search, demand)):
                        last.count(rows=len(ids))
                        yield self._rows(outer, dict(enumerate(ids.T)))
                elif count := search.count():
                    last.count(rows=count)
                    yield replace(outer, copies=np.array([count]))
