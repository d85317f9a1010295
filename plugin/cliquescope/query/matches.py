"""What MATCH and MATCH CLIQUE share: slots, and tests that run as early as they can."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cliquescope.core.arrays import Bools
from cliquescope.core.errors import QueryError, unless_a_row_fails
from cliquescope.core.graph.nodes import NodeSet
from cliquescope.matching.cliques import Slot
from cliquescope.query import syntax as s
from cliquescope.query.binder import predicate
from cliquescope.query.plan import Step
from cliquescope.query.rows import Rows
from cliquescope.query.scope import Bound, Scope, is_random, reader, variables_in
from cliquescope.query.values import node_column

HIDDEN = "\0"
"""Starts the name of a variable that the query did not name."""


@dataclass(frozen=True)
class Test:
    """One bound condition that a match must pass, with the variables that it reads."""

    expression: s.Expression
    variables: frozenset[str]
    passes: Callable[[Rows], Bools]

    @property
    def text(self) -> str:
        return " ".join(self.expression.span.text.split())


def conjuncts(expression: s.Expression | None) -> Iterator[s.Expression]:
    """Split a condition into the parts that AND joins."""
    if isinstance(expression, s.Operation) and expression.operator == "AND":
        for operand in expression.operands:
            yield from conjuncts(operand)
    elif expression:
        yield expression


def property_tests(variable: s.Variable, properties: s.Expression | None) -> list[s.Expression]:
    """Turn an inline map into the equalities that it stands for."""
    if properties is None:
        return []
    if not isinstance(properties, s.MapLiteral):
        raise QueryError(
            "A parameter cannot stand for a whole property map",
            "write {name: $name}.",
            properties.span,
        )
    return [
        s.Operation(
            name.span._replace(end=value.span.end),
            "=",
            (s.Property(name.span, variable, name), value),
        )
        for name, value in properties.entries
    ]


class Match:
    """Binds the slots of a clause. Each has a column, a set of nodes, and a variable."""

    def __init__(self, scope: Scope) -> None:
        self.context, self.outer, self.scope = scope.context, scope, scope
        self.number = self.context.new_match()
        self.nodes: list[NodeSet] = []
        self.columns: list[int] = []
        self.names: list[str | None] = []
        self.slots_of: dict[str, frozenset[int]] = {}
        """The slots that each of the clause's variables stands for."""
        self.expressions: list[s.Expression] = []
        self.tests: list[Test] = []

    def hidden(self, pattern: s.Syntax) -> s.Name:
        """Make up a variable for a pattern, which the query cannot refer to."""
        return s.Name(pattern.span, f"{HIDDEN}{self.context.new_column()}")

    def earlier(self, name: s.Name | None, type: str) -> Bound | None:
        """Find the variable of an earlier clause that a pattern names again."""
        bound = self.outer.variables.get(name.text) if name else None
        if name and bound and bound.type not in (None, "null", type):
            raise QueryError(f"`{name.text}` is a {bound.type}, not a {type}", span=name.span)
        return bound

    def add_slot(self, name: s.Name, labels: Sequence[s.Name] | None, earlier: Bound | None) -> int:
        """Add a slot that scans for `labels`. It takes the place of an `earlier` variable."""
        nodes = earlier.nodes if earlier and not labels else None
        if nodes is None:
            nodes = self.context.snapshot.nodes(self.context.labels(labels) if labels else None)
        slot, column = len(self.nodes), self.context.new_column()
        self.nodes.append(nodes)
        self.columns.append(column)
        self.names.append(None if name.text.startswith(HIDDEN) else name.text)
        self.slots_of[name.text] = frozenset([slot])
        bound = Bound(reader(column), "node", nodes)
        if earlier and name.text in self.outer.variables:
            self.scope = self.scope.shadow(name.text, bound)
        else:
            self.scope = self.scope.define(name, bound)
        self.scope = replace(self.scope, nodes=(*self.scope.nodes, column))
        return slot

    def ask(self, name: s.Name, pattern: s.NodePattern, scanned: Sequence[s.Name] | None) -> None:
        """Note what a pattern asks of its node, beyond the labels that were `scanned` for."""
        variable = s.Variable(name.span, name.text)
        for group in pattern.labels:
            if group is scanned:
                continue
            either = tuple(s.HasLabels(label.span, variable, (label,)) for label in group)
            self.expressions.append(
                either[0] if len(either) == 1 else s.Operation(pattern.span, "OR", either)
            )
        self.expressions += [
            *property_tests(variable, pattern.properties),
            *conjuncts(pattern.where),
        ]

    def bind_tests(self, where: s.Expression | None) -> None:
        """Bind what the patterns and the WHERE ask. Only `inner` keeps the hidden variables."""
        for expression in (*self.expressions, *conjuncts(where)):
            variables = variables_in(expression)
            if is_random(expression):  # A random test is drawn for each whole match.
                variables = variables.union(self.scope.variables)
            self.tests.append(Test(expression, variables, predicate(expression, self.scope)))
        self.inner = self.scope
        named = {
            name: bound
            for name, bound in self.scope.variables.items()
            if not name.startswith(HIDDEN)
        }
        self.scope = replace(self.scope, variables=named)

    def slots_read(self, variables: frozenset[str]) -> frozenset[int]:
        return frozenset[int]().union(*(self.slots_of.get(name, ()) for name in variables))

    def step(self, step: str, slot: int | None, detail: str) -> Step:
        """Find or add one of this clause's steps in the plan."""
        name = None
        if slot is not None:
            name = self.names[slot] or f"#{slot + 1}"
        return self.context.plan.step(self.number, step, name, detail)

    def describe(self, slot: int) -> str:
        return "|".join(self.nodes[slot].labels or ["any label"])

    def counting(self, test: Test, step: Step, rows: Rows) -> Bools:
        """Run a test, and count in its step of the plan how many rows it removes."""
        passed = test.passes(rows)
        step.count(candidates=rows.height, removed=rows.height - int(np.count_nonzero(passed)))
        return passed

    def narrow(self, slot: int, tests: Sequence[Test], outer: Rows) -> tuple[Slot, list[Test]]:
        """Run a slot's own tests on all its nodes. `outer` is one row of the clauses before.

        A test that fails with an error is handed back, since no match may need that node.
        """
        nodes = self.nodes[slot]
        if not tests:
            return Slot(nodes), []
        columns = outer.columns | {self.columns[slot]: node_column(nodes.ids)}
        rows = Rows({}, len(nodes)).extend(columns)
        if not rows.height:
            return Slot(nodes), []
        mask: Bools | None = None
        failed = []
        for test in tests:
            step = self.step("predicate", slot, test.text)
            remaining = rows if mask is None else rows.filter(mask)
            kept = unless_a_row_fails(partial(self.counting, test, step, remaining))
            if kept is None:
                failed.append(test)
                continue
            if mask is None:
                mask = kept
            else:
                mask[mask] = kept
        return Slot(nodes, mask), failed
