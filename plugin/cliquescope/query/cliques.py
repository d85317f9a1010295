"""Binds and plans MATCH CLIQUE."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np

from cliquescope.algorithms.shared_neighbors import MAX_TYPES
from cliquescope.algorithms.typed_cliques import Bounds
from cliquescope.graph.arrays import Bools, Int64s
from cliquescope.graph.errors import QueryError
from cliquescope.matching.cliques import CliqueSearch, Condition, Slot
from cliquescope.outliers.shapes import Shape
from cliquescope.query import syntax as s
from cliquescope.query.conditions import (
    Test,
    bind_tests,
    conjuncts,
    node_tests,
    passing,
    scanned_nodes,
)
from cliquescope.query.rows import EVERYTHING, Demand, Rows, Stream
from cliquescope.query.scope import Bound, Matched, Scope, reader
from cliquescope.query.values import ids_of, node_column

MAX_SLOTS = MAX_TYPES


class CliqueMatch:
    """Runs one search per row of the clauses before it."""

    def __init__(self, clause: s.MatchClique, scope: Scope, source: Stream) -> None:
        if not 2 <= len(clause.slots) <= MAX_SLOTS:
            raise QueryError(
                f"A clique has 2 to {MAX_SLOTS} slots, not {len(clause.slots)}",
                span=clause.slots[-1].span,
            )
        self.context, self.source = scope.context, source
        self.via = self.context.types(clause.via)
        self.nodes = [scanned_nodes(each, self.context) for each in clause.slots]
        self.columns = [self.context.new_column() for _ in clause.slots]
        self.whole = self.context.new_column()
        links = [(*pair, self.via) for pair in combinations(range(len(self.nodes)), 2)]
        variables = [each.variable.text if each.variable else None for each in clause.slots]
        self.matched = Matched(Shape(variables, self.nodes, links))
        self.slots_of: dict[str, frozenset[int]] = {}
        """The slots that each new variable stands for."""
        self.scope = replace(scope, nodes=(*scope.nodes, *self.columns))
        expressions = [
            test
            for slot, each in enumerate(clause.slots)
            for test in self._bind_slot(slot, each, scope)
        ]
        if clause.variable:
            self.scope = self.scope.define(
                clause.variable, Bound(reader(self.whole), "list", matched=self.matched)
            )
            self.slots_of[clause.variable.text] = frozenset(range(len(self.nodes)))
        self.tests = bind_tests([*expressions, *conjuncts(clause.where)], self.scope)
        self.scope = replace(
            self.scope,
            variables={
                name: each for name, each in self.scope.variables.items() if name[:1] != "\0"
            },
        )
        self.matched.matches = lambda: (
            ids_of(rows.columns[self.whole]) for rows in self.run(EVERYTHING)
        )

    def _bind_slot(self, slot: int, pattern: s.NodePattern, outer: Scope) -> list[s.Expression]:
        """Name the slot's node, and return what its pattern asks of it."""
        name, tests = pattern.variable, []
        if name is None or name.text in outer.variables:
            hidden = s.Name(pattern.span, f"\0{slot}")
            if name:
                if outer.variables[name.text].type not in (None, "null", "node"):
                    raise QueryError(f"`{name.text}` is not a node", span=name.span)
                ends = s.Variable(name.span, hidden.text), s.Variable(name.span, name.text)
                tests.append(s.Operation(name.span, "=", ends))
            name = hidden
        self.scope = self.scope.define(
            name, Bound(reader(self.columns[slot]), "node", self.nodes[slot].tables)
        )
        self.slots_of[name.text] = frozenset([slot])
        return [*tests, *node_tests(s.Variable(name.span, name.text), pattern, scanned=True)]

    def _slots(self, test: Test) -> frozenset[int]:
        return frozenset[int]().union(*(self.slots_of.get(name, ()) for name in test.variables))

    def _rows(self, outer: Rows, ids: dict[int, Int64s]) -> Rows:
        height = len(next(iter(ids.values())))
        columns = outer.columns | {
            self.columns[slot]: node_column(each) for slot, each in ids.items()
        }
        if len(ids) == len(self.nodes):
            columns[self.whole] = node_column(np.column_stack([ids[slot] for slot in sorted(ids)]))
        return Rows({}, height).extend(columns)

    def _passes(self, test: Test, outer: Rows, ids: dict[int, Int64s]) -> Bools:
        return test.passes(self._rows(outer, ids))

    def _is_symmetric(self, test: Test) -> bool:
        """Whether the test reads the clique only through its score."""
        parts = list(test.expression.walk())
        scored = [
            each.arguments[0]
            for each in parts
            if isinstance(each, s.Call) and each.name == "outlierness"
        ]
        read = [
            each for each in parts if isinstance(each, s.Variable) and each.name in self.slots_of
        ]
        return len(read) == len(scored) > 0 and set(read) == set(scored)

    def _search(self, outer: Rows) -> CliqueSearch | None:
        if not passing([each for each in self.tests if not self._slots(each)], outer)[0]:
            return None
        slots = []
        for slot, nodes in enumerate(self.nodes):
            own = [each for each in self.tests if self._slots(each) == {slot}]
            slots.append(
                Slot(nodes, passing(own, self._rows(outer, {slot: nodes.ids})) if own else None)
            )
        conditions = [
            Condition(
                self._slots(each), partial(self._passes, each, outer), self._is_symmetric(each)
            )
            for each in self.tests
            if len(self._slots(each)) > 1
        ]
        return CliqueSearch(self.context.snapshot, slots, self.via, conditions)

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
                outer = rows.slice(row, row + 1)
                if (search := self._search(outer)) is None:
                    continue
                if not only_counted:
                    for ids in search.matches(self._bounds(search, demand)):
                        yield self._rows(outer, dict(enumerate(ids.T)))
                elif count := search.count():
                    yield replace(outer, copies=np.array([count]))
