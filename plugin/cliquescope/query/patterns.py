"""Binds and plans MATCH, and the EXISTS and COUNT subqueries."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import polars as pl

from cliquescope.graph.arrays import Bools, Int32s, Int64s
from cliquescope.graph.columns import nulls, take
from cliquescope.graph.errors import QueryError
from cliquescope.matching.pattern import Check, Join, Link, Partial, Pattern
from cliquescope.matching.patterns import PatternSearch
from cliquescope.outliers.shapes import Shape
from cliquescope.query import syntax as s
from cliquescope.query.binder import bind, bind_kind
from cliquescope.query.matches import Match, Test, conjuncts, property_tests
from cliquescope.query.ordering import group_rows
from cliquescope.query.rows import EVERYTHING, ONE_ROW, Demand, Rows, Stream
from cliquescope.query.scope import Bound, Matched, Scope, is_random, reader, variables_in
from cliquescope.query.values import (
    NODE,
    from_values,
    ids_of,
    join,
    node_column,
    relationship_column,
    to_values,
    type_of_value,
)

MAX_SLOTS = 64


@dataclass(frozen=True)
class _Path:
    column: int
    slots: list[int]
    links: list[int]


class PatternMatch(Match):
    def __init__(self, clause: s.MatchPattern, scope: Scope, source: Stream) -> None:
        super().__init__(scope)
        self.source, self.optional = source, clause.optional
        self.links: list[Link] = []
        self.link_columns: list[int] = []
        self.links_of: dict[str, frozenset[int]] = {}
        self.given: dict[int, tuple[Bound, s.Name]] = {}
        self.paths: dict[str, _Path] = {}
        self._patterns = [each for path in clause.paths for each in path.nodes]
        if len(self._patterns) > MAX_SLOTS:
            raise QueryError(
                f"A MATCH has too many nodes; the limit is {MAX_SLOTS}", span=clause.span
            )
        walks = [(path, *self._bind_path(path)) for path in clause.paths]
        named = [self._name_path(path.variable, *walk) for path, *walk in walks if path.variable]
        self.bind_tests(clause.where)
        for path, matched in named:
            matched.matches = partial(self._matches_of, path)
        if (
            self.optional
        ):  # Its variables of earlier clauses stay as they were when nothing matches.
            self.scope = replace(
                self.scope, variables={**self.scope.variables, **scope.variables}, nodes=scope.nodes
            )
        self.context.previews.append(lambda: self._search(None, ONE_ROW))

    # Binding

    def _bind_path(self, path: s.PathPattern) -> tuple[list[int], list[int]]:
        slots = [self._bind_node(each) for each in path.nodes]
        return slots, [
            self._bind_link(each, *slots[at : at + 2]) for at, each in enumerate(path.relationships)
        ]

    def _bind_node(self, pattern: s.NodePattern) -> int:
        name = pattern.variable or self.hidden(pattern)
        # A later mention of the variable may be the one that has its label.
        mentions = [
            each
            for each in self._patterns
            if each is pattern or (each.variable and each.variable == name)
        ]
        scanned = next((each.labels[0] for each in mentions if each.labels), None)
        if name.text in self.links_of:
            raise QueryError(f"`{name.text}` is a relationship, not a node", span=name.span)
        if name.text not in self.slots_of:
            earlier = self.earlier(name, "node")
            slot = self.add_slot(name, scanned, earlier)
            if earlier:
                self.given[slot] = earlier, name
        self.ask(name, pattern, scanned)
        return min(self.slots_of[name.text])

    def _bind_link(self, pattern: s.RelationshipPattern, first: int, second: int) -> int:
        earlier, types = (
            self.earlier(pattern.variable, "relationship"),
            self.context.types(pattern.types),
        )
        name = self.hidden(pattern) if earlier or not pattern.variable else pattern.variable
        number, column = len(self.links), self.context.new_column()
        self.links.append(Link(first, second, types, pattern.direction))
        self.link_columns.append(column)
        self.links_of[name.text] = frozenset([number])
        self.scope = self.scope.define(name, Bound(reader(column), "relationship", types=types))
        variable = s.Variable(name.span, name.text)
        if earlier and pattern.variable:
            self.expressions.append(
                s.Operation(
                    pattern.span, "=", (variable, s.Variable(name.span, pattern.variable.text))
                )
            )
        self.expressions += [
            *property_tests(variable, pattern.properties),
            *conjuncts(pattern.where),
        ]
        return number

    def _name_path(self, name: s.Name, slots: list[int], links: list[int]) -> tuple[_Path, Matched]:
        self.paths[name.text] = path = _Path(self.context.new_column(), slots, links)
        steps = [(at, at + 1, self.links[each].types) for at, each in enumerate(links)]
        matched = Matched(
            Shape([self.names[each] for each in slots], [self.nodes[each] for each in slots], steps)
        )
        self.scope = self.scope.define(name, Bound(reader(path.column), "path", matched=matched))
        self.slots_of[name.text], self.links_of[name.text] = frozenset(slots), frozenset(links)
        return path, matched

    def _matches_of(self, path: _Path) -> Iterator[Int64s]:
        return (
            ids_of(rows.columns[path.column].drop_nulls())[:, ::2]
            for rows in self.run(EVERYTHING)
            if rows.columns[path.column].count()
        )

    def _links_read(self, variables: frozenset[str]) -> frozenset[int]:
        return frozenset[int]().union(*(self.links_of.get(name, ()) for name in variables))

    # Planning

    def _is_own(self, test: Test) -> bool:
        """Whether a test reads one slot and nothing else, so that it can run on all its nodes."""
        outer = (
            test.variables & self.outer.variables.keys() or test.variables & self.links_of.keys()
        )
        return not outer and len(self.slots_read(test.variables)) == 1

    @cached_property
    def _narrowed(self) -> tuple[Pattern, list[Test]]:
        """The pattern with each slot's candidates, and the tests that are left."""
        slots, left = [], [each for each in self.tests if not self._is_own(each)]
        for slot in range(len(self.nodes)):
            own = [
                each
                for each in self.tests
                if self._is_own(each) and self.slots_read(each.variables) == {slot}
            ]
            narrowed, failed = self.narrow(slot, own, ONE_ROW)
            slots.append(narrowed)
            left += failed
        pattern = Pattern(self.context.snapshot, slots, self.links, frozenset(self.given))
        for slot, each in enumerate(slots if self.context.explains else ()):
            before = len(each.nodes) if each.candidates is None else int(each.candidates.sum())
            if pattern.masks[slot] is not each.candidates:
                self.step("index", slot, "shared neighbors").count(
                    candidates=before, removed=before - pattern.sizes[slot]
                )
        return pattern, left

    def _search(self, variables: frozenset[str] | None, outer: Rows) -> PatternSearch:
        pattern, tests = self._narrowed
        read = (
            None
            if variables is None
            else (set(self.slots_read(variables)), set(self._links_read(variables)))
        )
        search = PatternSearch(pattern, [self._check(each, outer) for each in tests], read)
        for slot in search.order:
            self.step("slot", slot, self.describe(slot)).candidates = pattern.sizes[slot]
        return search

    def _check(self, test: Test, outer: Rows) -> Check:
        step, slots, joins = (
            self.step("condition", None, test.text),
            self.slots_read(test.variables),
            [],
        )

        def passes(matches: Partial) -> Bools:
            return self.counting(test, step, self._rows(outer, matches, test.variables))

        def column(side: s.Expression, matches: Partial) -> pl.Series:
            return bind(side, self.inner).column(self._rows(outer, matches, variables_in(side)))

        operator, sides = (
            (test.expression.operator, test.expression.operands)
            if isinstance(test.expression, s.Operation)
            else ("", ())
        )
        for own, known in (
            (sides, sides[::-1]) if operator == "=" and not is_random(test.expression) else ()
        ):
            names = variables_in(own)
            if len(names) == len(self.slots_read(names)) == 1 and not self.slots_read(
                names
            ) & self.slots_read(variables_in(known)):
                joins.append(
                    Join(
                        min(self.slots_read(names)),
                        partial(column, own),
                        partial(column, known),
                        _group,
                    )
                )
        plain = all(
            isinstance(each, s.Variable) and each.name not in self.links_of for each in sides
        )
        return Check(
            slots,
            self._links_read(test.variables),
            passes,
            joins,
            operator == "<>" and plain and len(slots) == 2,
        )

    # Running

    def _rows(self, outer: Rows, matches: Partial, variables: frozenset[str] | None) -> Rows:
        """Rows with the clause's variables among those given, or with all."""
        slots = range(len(self.nodes)) if variables is None else self.slots_read(variables)
        links = range(len(self.links)) if variables is None else self._links_read(variables)
        ids = {each: self.nodes[each].ids_at(matches.slots[each]) for each in slots}
        columns = {self.columns[each]: node_column(ids[each]) for each in slots}
        columns |= {
            self.link_columns[each]: relationship_column(matches.links[each]) for each in links
        }
        for name, path in self.paths.items():
            if variables is None or name in variables:
                steps = np.empty((len(matches), 2 * len(path.slots) - 1), np.int64)
                for at, each in enumerate([ids[each] for each in path.slots]):
                    steps[:, 2 * at] = each
                for at, link in enumerate(path.links):
                    steps[:, 2 * at + 1] = matches.links[link]
                columns[path.column] = pl.Series(steps)
        columns |= {number: take(each, matches.owners) for number, each in outer.columns.items()}
        return Rows(columns, len(matches), matches.copies)

    def _start(self, outer: Rows) -> Partial:
        start = Partial(
            np.arange(outer.height)
            if outer.height > 1
            else np.broadcast_to(np.int64(0), outer.height),
            {slot: self._numbers(slot, outer) for slot in self.given},
        )
        return start.filter(
            np.logical_and.reduce(
                [np.ones(outer.height, np.bool_), *(each >= 0 for each in start.slots.values())]
            )
        )

    def _numbers(self, slot: int, outer: Rows) -> Int32s:
        """The nodes that an earlier clause gave a slot, with -1 for a null or another label."""
        bound, name = self.given[slot]
        column = bound.column(outer)
        if column.dtype != NODE:
            values = to_values(column)
            for found in set(map(type_of_value, values)) - {"node", "null"}:
                raise QueryError(f"`{name.text}` is a {found}, not a node", span=name.span)
            column = from_values(values).cast(NODE)
        return self.nodes[slot].number(
            ids_of(column.fill_null(2**63 - 1) if column.has_nulls() else column)
        )

    def find(self, outer: Rows, variables: frozenset[str] | None) -> Iterator[Partial]:
        search = self._search(variables, outer)
        try:
            yield from search.matches(self._start(outer))
        finally:
            for slot, rows in zip(search.order, search.rows, strict=True):
                self.step("slot", slot, self.describe(slot)).count(rows=rows)

    def run(self, demand: Demand) -> Iterator[Rows]:
        variables = demand.variables
        for outer in self.source(EVERYTHING):
            unmatched = np.ones(outer.height, np.bool_)
            for matches in self.find(outer, variables):
                if self.optional:
                    unmatched[matches.owners] = False
                rows = self._rows(outer, matches, variables)
                if variables is not None and not rows.columns:  # They are all alike.
                    rows = Rows(
                        {}, 1, np.array([rows.height if rows.copies is None else rows.copies.sum()])
                    )
                yield rows
            if self.optional and unmatched.any():
                new = [
                    *self.columns,
                    *self.link_columns,
                    *(each.column for each in self.paths.values()),
                ]
                yield outer.filter(unmatched).extend(dict.fromkeys(new, nulls(1)))


def _group(own: pl.Series, known: pl.Series) -> Int64s:
    return group_rows([join([own, known])], len(own) + len(known))[0]


@bind_kind.register
def _subquery(expression: s.Subquery, scope: Scope) -> Bound:
    keys = {
        each.name: bound for each, bound in scope.computed.items() if isinstance(each, s.Variable)
    }
    inner = replace(scope, variables={**scope.variables, **keys}, computed={})
    match = PatternMatch(expression.match, inner, lambda _: iter(()))
    if expression.kind == "PATTERN":
        for each in (
            each
            for each in expression.walk()
            if isinstance(each, s.Name)
            and each.text in match.scope.variables.keys() - inner.variables.keys()
        ):
            raise QueryError(
                f"The variable `{each.text}` is not defined here",
                "a bare pattern defines none. Write EXISTS { ... }.",
                each.span,
            )

    def run(rows: Rows) -> pl.Series:
        counts = np.zeros(rows.height, np.int64)
        for matches in match.find(rows, frozenset()):
            np.add.at(counts, matches.owners, 1 if matches.copies is None else matches.copies)
            if expression.kind != "COUNT" and counts.all():
                break
        return pl.Series(counts if expression.kind == "COUNT" else counts > 0)

    return Bound(run, "integer" if expression.kind == "COUNT" else "boolean")
