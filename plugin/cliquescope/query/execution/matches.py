"""What MATCH and MATCH CLIQUE share: slots, and tests that run as early as they can."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cliquescope.core.arrays import Bools
from cliquescope.core.errors import QueryError, unless_a_row_fails
from cliquescope.core.graph.nodes import NodeSet
from cliquescope.matching.cliques import Slot
from cliquescope.query import syntax as s
from cliquescope.query.context import Context
from cliquescope.query.execution.comparisons import with_constant
from cliquescope.query.expressions.binder import predicate
from cliquescope.query.expressions.entities import column_of_set
from cliquescope.query.planning.report import Step, one_line
from cliquescope.query.rows import Rows
from cliquescope.query.scope import Bound, Scope, in_column
from cliquescope.query.values.types import Type

HIDDEN = "\0"
"""Starts the name of a variable that the query did not name."""


@dataclass(frozen=True, eq=False)
class Test:
    """One bound condition that a match must pass, with the variables that it reads."""

    expression: s.Expression
    variables: frozenset[str]
    passes: Callable[[Rows], Bools]
    passing_nodes: Callable[[], Bools | None] | None
    """A quicker way to test all nodes of its one slot, which may give up."""

    @property
    def text(self) -> str:
        return one_line(self.expression)


def hidden_name(pattern: s.Syntax, context: Context) -> s.Name:
    """Make up a variable for a pattern, which the query cannot refer to."""
    return s.Name(pattern.span, f"{HIDDEN}{context.new_column()}")


def inline_tests(
    name: s.Name, pattern: s.NodePattern | s.RelationshipPattern
) -> list[s.Expression]:
    """List what a pattern's map and its WHERE ask of its variable."""
    properties, variable = pattern.properties, s.Variable(name.span, name.text)
    if properties is not None and not isinstance(properties, s.MapLiteral):
        raise QueryError(
            "A parameter cannot stand for a whole property map",
            "write {name: $name}.",
            properties.span,
        )
    equalities = [
        s.Operation(
            key.span._replace(end=value.span.end), "=", (s.Property(key.span, variable, key), value)
        )
        for key, value in (properties.entries if properties else ())
    ]
    return [*equalities, *s.conjuncts(pattern.where)]


def _required(labels: s.Labels | None) -> tuple[s.Labels, ...]:
    if isinstance(labels, s.LabelOperation) and labels.operator == "&":
        return labels.operands
    return (labels,) if labels else ()


def scanned_labels(labels: s.Labels | None) -> s.Labels | None:
    """Choose a part of a label expression, such as `A` or `A|B`, whose nodes hold all matches."""
    return next(filter(s.alternatives, _required(labels)), None)


class Match:
    """Binds the slots of a clause. Each has a column, a set of nodes, and a variable."""

    def __init__(self, scope: Scope) -> None:
        self.context, self.outer, self.scope = scope.context, scope, scope
        self.number = self.context.new_match()
        self._section = self.context.report.section()
        self.nodes: list[NodeSet] = []
        self.columns: list[int] = []
        self.names: list[str | None] = []
        self.slots_of: dict[str, frozenset[int]] = {}
        """The slots that each of the clause's variables stands for."""
        self.expressions: list[s.Expression] = []
        self.tests: list[Test] = []

    def earlier(self, name: s.Name | None, type: Type) -> Bound | None:
        """Find the variable of an earlier clause that a pattern names again."""
        bound = self.outer.variables.get(name.text) if name else None
        if name and bound and bound.type not in (None, Type.NULL, type):
            raise QueryError(f"`{name.text}` is a {bound.type}, not a {type}", span=name.span)
        return bound

    def add_slot(self, name: s.Name, scanned: s.Labels | None, earlier: Bound | None) -> int:
        """Add a slot that scans for some labels. It takes the place of an `earlier` variable."""
        labels = s.alternatives(scanned)
        nodes = earlier.nodes if earlier and not labels else None
        if nodes is None:
            nodes = self.context.snapshot.nodes(self.context.labels(labels) if labels else None)
        slot, column = len(self.nodes), self.context.new_column()
        self.nodes.append(nodes)
        self.columns.append(column)
        self.names.append(name.text if name.text.isprintable() else None)
        self.slots_of[name.text] = frozenset([slot])
        bound = replace(in_column(column, Type.NODE), nodes=nodes)
        if earlier and name.text in self.outer.variables:
            self.scope = self.scope.shadow(name.text, bound)
        else:
            self.scope = self.scope.define(name, bound)
        self.scope = replace(self.scope, nodes=(*self.scope.nodes, column))
        return slot

    def ask(self, name: s.Name, pattern: s.NodePattern, scanned: s.Labels | None) -> None:
        """Note what a pattern asks of its node, beyond the labels that were `scanned` for."""
        variable = s.Variable(name.span, name.text)
        for labels in _required(pattern.labels):
            if labels is not scanned:
                self.expressions.append(s.HasLabels(labels.span, variable, labels))
        self.expressions += inline_tests(name, pattern)

    def bind_tests(self, where: Iterable[s.Expression]) -> None:
        """Bind what the patterns and the WHERE ask. Only `inner` keeps the hidden variables."""
        for expression in (*self.expressions, *where):
            variables = s.variables_in(expression)
            if s.is_random(expression):  # A random test is drawn for each whole match.
                variables = variables.union(self.scope.variables)
            passes = predicate(expression, self.scope)
            passing = with_constant(expression, self.scope, self.columns)
            self.tests.append(Test(expression, variables, passes, passing))
        self.inner = self.scope
        named = {
            name: bound
            for name, bound in self.scope.variables.items()
            if not name.startswith(HIDDEN)
        }
        self.scope = replace(self.scope, variables=named)

    def slots_read(self, variables: frozenset[str]) -> frozenset[int]:
        return frozenset[int]().union(*(self.slots_of.get(name, ()) for name in variables))

    def step(self, operator: str, step: str | None, slot: int | None, detail: str) -> Step:
        """Find or add one of this clause's steps in the report."""
        name = None
        if slot is not None:
            name = self.names[slot] or f"#{slot + 1}"
        return self._section.add(Step(operator, self.number, step, name, detail))

    def describe(self, slot: int) -> str:
        return "|".join(self.nodes[slot].labels or ["any label"])

    def counting(self, test: Test, step: str, slot: int | None, rows: Rows) -> Bools:
        """Run a test, and count in its step of the report how many rows it removes."""
        passed = test.passes(rows)
        if self.context.explains:
            removed = rows.height - int(np.count_nonzero(passed))
            self.step("Filter", step, slot, test.text).count(
                candidates=rows.height, removed=removed
            )
        return passed

    def narrow(self, slot: int, tests: Sequence[Test], outer: Rows) -> tuple[Slot, list[Test]]:
        """Run a slot's own tests on all its nodes. `outer` is one row of the clauses before.

        A test that fails with an error is handed back, since no match may need that node.
        """
        nodes = self.nodes[slot]
        mask: Bools | None = None
        failed = []
        for test in tests if len(nodes) else ():
            if test.passing_nodes and (passing := test.passing_nodes()) is not None:
                mask = passing if mask is None else mask & passing
                continue
            column = column_of_set(self.context.snapshot, nodes)
            rows = Rows({}, len(nodes)).extend(outer.columns | {self.columns[slot]: column})
            remaining = rows if mask is None else rows.filter(mask)
            if not remaining.height:
                break
            kept = unless_a_row_fails(partial(self.counting, test, "predicate", slot, remaining))
            if kept is None:
                failed.append(test)
            elif mask is None:
                mask = kept
            else:
                mask[mask] = kept
        return Slot(nodes, mask), failed
