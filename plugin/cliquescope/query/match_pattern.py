"""Binds and plans MATCH, and the EXISTS and COUNT subqueries."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import polars as pl

from cliquescope.core.arrays import Bools, Int32s, Int64s
from cliquescope.core.errors import QueryError
from cliquescope.core.values.columns import nulls, take
from cliquescope.matching.pattern_plan import Check, Join, Link, Partial, Pattern
from cliquescope.matching.pattern_search import PatternSearch
from cliquescope.outliers.scorer import Shape, SlotLink
from cliquescope.query import syntax as s
from cliquescope.query.binder import bind, bind_kind
from cliquescope.query.matches import Match, Test, conjuncts, property_tests
from cliquescope.query.ordering import group_rows
from cliquescope.query.rows import EVERYTHING, ONE_ROW, PushdownHints, Rows, Stream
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
    """A bound MATCH or OPTIONAL MATCH. It extends each batch of rows of the clauses before it."""

    def __init__(self, clause: s.MatchPattern, scope: Scope, source: Stream) -> None:
        super().__init__(scope)
        self.source, self.optional = source, clause.optional
        self.links: list[Link] = []
        self.link_columns: list[int] = []
        self.links_of: dict[str, frozenset[int]] = {}
        self.given: dict[int, tuple[Bound, s.Name]] = {}
        self.paths: dict[str, _Path] = {}
        self._patterns = [node for path in clause.paths for node in path.nodes]
        if len(self._patterns) > MAX_SLOTS:
            raise QueryError(
                f"A MATCH has too many nodes; the limit is {MAX_SLOTS}", span=clause.span
            )
        walks = [(path, *self._bind_path(path)) for path in clause.paths]
        named = [self._name_path(path.variable, *walk) for path, *walk in walks if path.variable]
        self.bind_tests(clause.where)
        for path, matched in named:
            matched.matches = partial(self._matches_of, path)
        if self.optional:
            # Its variables of earlier clauses stay as they were when nothing matches.
            self.scope = replace(
                self.scope, variables={**self.scope.variables, **scope.variables}, nodes=scope.nodes
            )
        self.context.previews.append(lambda: self._search(None, ONE_ROW))

    # Binding

    def _bind_path(self, path: s.PathPattern) -> tuple[list[int], list[int]]:
        slots = [self._bind_node(node) for node in path.nodes]
        links = [
            self._bind_link(relationship, slots[at], slots[at + 1])
            for at, relationship in enumerate(path.relationships)
        ]
        return slots, links

    def _bind_node(self, pattern: s.NodePattern) -> int:
        name = pattern.variable or self.hidden(pattern)
        # A later mention of the variable may be the one that has its label.
        mentions = [
            mention
            for mention in self._patterns
            if mention is pattern or (mention.variable and mention.variable == name)
        ]
        scanned = next((mention.labels[0] for mention in mentions if mention.labels), None)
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
        earlier = self.earlier(pattern.variable, "relationship")
        types = self.context.types(pattern.types)
        name = self.hidden(pattern) if earlier or not pattern.variable else pattern.variable
        number, column = len(self.links), self.context.new_column()
        self.links.append(Link(first, second, types, pattern.direction))
        self.link_columns.append(column)
        self.links_of[name.text] = frozenset([number])
        self.scope = self.scope.define(name, Bound(reader(column), "relationship", types=types))
        variable = s.Variable(name.span, name.text)
        if earlier and pattern.variable:
            operands = variable, s.Variable(name.span, pattern.variable.text)
            self.expressions.append(s.Operation(pattern.span, "=", operands))
        self.expressions += [
            *property_tests(variable, pattern.properties),
            *conjuncts(pattern.where),
        ]
        return number

    def _name_path(self, name: s.Name, slots: list[int], links: list[int]) -> tuple[_Path, Matched]:
        self.paths[name.text] = path = _Path(self.context.new_column(), slots, links)
        steps = [SlotLink(at, at + 1, self.links[link].types) for at, link in enumerate(links)]
        names = [self.names[slot] for slot in slots]
        nodes = [self.nodes[slot] for slot in slots]
        matched = Matched(Shape(names, nodes, steps))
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
        slots, left = [], [test for test in self.tests if not self._is_own(test)]
        for slot in range(len(self.nodes)):
            own = [
                test
                for test in self.tests
                if self._is_own(test) and self.slots_read(test.variables) == {slot}
            ]
            narrowed, failed = self.narrow(slot, own, ONE_ROW)
            slots.append(narrowed)
            left += failed
        pattern = Pattern(self.context.snapshot, slots, self.links, frozenset(self.given))
        if self.context.explains:
            self._add_to_plan(pattern)
        return pattern, left

    def _add_to_plan(self, pattern: Pattern) -> None:
        """Note how many of each slot's candidates the index removes."""
        for number, slot in enumerate(pattern.slots):
            before = len(slot.nodes) if slot.candidates is None else int(slot.candidates.sum())
            if pattern.masks[number] is not slot.candidates:
                self.step("index", number, "shared neighbors").count(
                    candidates=before, removed=before - pattern.sizes[number]
                )

    def _search(self, variables: frozenset[str] | None, outer: Rows) -> PatternSearch:
        pattern, tests = self._narrowed
        read = None
        if variables is not None:
            read = set(self.slots_read(variables)), set(self._links_read(variables))
        search = PatternSearch(pattern, [self._check(test, outer) for test in tests], read)
        for slot in search.order:
            self.step("slot", slot, self.describe(slot)).candidates = pattern.sizes[slot]
        return search

    def _check(self, test: Test, outer: Rows) -> Check:
        step = self.step("condition", None, test.text)
        slots = self.slots_read(test.variables)

        def passes(matches: Partial) -> Bools:
            return self.counting(test, step, self._rows(outer, matches, test.variables))

        def column(side: s.Expression, matches: Partial) -> pl.Series:
            return bind(side, self.inner).column(self._rows(outer, matches, variables_in(side)))

        operator = ""
        sides: tuple[s.Expression, ...] = ()
        if isinstance(test.expression, s.Operation):
            operator, sides = test.expression.operator, test.expression.operands
        joins = []
        if operator == "=" and not is_random(test.expression):
            left, right = sides
            # A side can be looked up if it reads just one slot, which the other side does not.
            for own, known in ((left, right), (right, left)):
                names = variables_in(own)
                own_slots = self.slots_read(names)
                reads_one_slot = len(names) == len(own_slots) == 1
                if reads_one_slot and not own_slots & self.slots_read(variables_in(known)):
                    joins.append(
                        Join(min(own_slots), partial(column, own), partial(column, known), _group)
                    )
        plain = all(
            isinstance(side, s.Variable) and side.name not in self.links_of for side in sides
        )
        is_inequality = operator == "<>" and plain and len(slots) == 2
        return Check(slots, self._links_read(test.variables), passes, joins, is_inequality)

    # Running

    def _rows(self, outer: Rows, matches: Partial, variables: frozenset[str] | None) -> Rows:
        """Turn matches into rows, with the clause's variables among those given, or with all."""
        slots = range(len(self.nodes)) if variables is None else self.slots_read(variables)
        links = range(len(self.links)) if variables is None else self._links_read(variables)
        ids = {slot: self.nodes[slot].ids_at(matches.slots[slot]) for slot in slots}
        columns = {self.columns[slot]: node_column(ids[slot]) for slot in slots}
        columns |= {
            self.link_columns[link]: relationship_column(matches.links[link]) for link in links
        }
        for name, path in self.paths.items():
            if variables is None or name in variables:
                steps = np.empty((len(matches), 2 * len(path.slots) - 1), np.int64)
                for at, nodes in enumerate([ids[slot] for slot in path.slots]):
                    steps[:, 2 * at] = nodes
                for at, link in enumerate(path.links):
                    steps[:, 2 * at + 1] = matches.links[link]
                columns[path.column] = pl.Series(steps)
        columns |= {
            number: take(column, matches.owners) for number, column in outer.columns.items()
        }
        return Rows(columns, len(matches), matches.copies)

    def _start(self, outer: Rows) -> Partial:
        """Start a match from each incoming row whose given nodes fit their slots."""
        if outer.height > 1:
            owners = np.arange(outer.height)
        else:
            owners = np.broadcast_to(np.int64(0), outer.height)
        given = {slot: self._numbers(slot, outer) for slot in self.given}
        fits = np.ones(outer.height, np.bool_)
        for numbers in given.values():
            fits &= numbers >= 0
        return Partial(owners, given).filter(fits)

    def _numbers(self, slot: int, outer: Rows) -> Int32s:
        """Number the nodes an earlier clause gave a slot, with -1 for a null or another label."""
        bound, name = self.given[slot]
        column = bound.column(outer)
        if column.dtype != NODE:
            values = to_values(column)
            if wrong := set(map(type_of_value, values)) - {"node", "null"}:
                found = next(iter(wrong))
                raise QueryError(f"`{name.text}` is a {found}, not a node", span=name.span)
            column = from_values(values).cast(NODE)
        return self.nodes[slot].number(
            ids_of(column.fill_null(2**63 - 1) if column.has_nulls() else column)
        )

    def find(self, outer: Rows, variables: frozenset[str] | None) -> Iterator[Partial]:
        """Yield the matches that extend `outer`. The caller reads `variables`, or all if None."""
        search = self._search(variables, outer)
        try:
            yield from search.matches(self._start(outer))
        finally:
            for slot, rows in zip(search.order, search.rows, strict=True):
                self.step("slot", slot, self.describe(slot)).count(rows=rows)

    def run(self, hints: PushdownHints) -> Iterator[Rows]:
        variables = hints.variables
        for outer in self.source(EVERYTHING):
            unmatched = np.ones(outer.height, np.bool_)
            for matches in self.find(outer, variables):
                if self.optional:
                    unmatched[matches.owners] = False
                rows = self._rows(outer, matches, variables)
                if variables is not None and not rows.columns:  # They are all alike.
                    count = rows.height if rows.copies is None else rows.copies.sum()
                    rows = Rows({}, 1, np.array([count]))
                yield rows
            if self.optional and unmatched.any():
                new = [
                    *self.columns,
                    *self.link_columns,
                    *(path.column for path in self.paths.values()),
                ]
                yield outer.filter(unmatched).extend(dict.fromkeys(new, nulls(1)))


def _group(own: pl.Series, known: pl.Series) -> Int64s:
    groups, _ = group_rows([join([own, known])], len(own) + len(known))
    return groups


@bind_kind.register
def _subquery(expression: s.Subquery, scope: Scope) -> Bound:
    keys = {key.name: bound for key, bound in scope.computed.items() if isinstance(key, s.Variable)}
    inner = replace(scope, variables={**scope.variables, **keys}, computed={})
    match = PatternMatch(expression.match, inner, lambda _: iter(()))
    if expression.kind == "PATTERN":
        defined = match.scope.variables.keys() - inner.variables.keys()
        for part in expression.walk():
            if isinstance(part, s.Name) and part.text in defined:
                raise QueryError(
                    f"The variable `{part.text}` is not defined here",
                    "a bare pattern defines none. Write EXISTS { ... }.",
                    part.span,
                )

    def run(rows: Rows) -> pl.Series:
        counts = np.zeros(rows.height, np.int64)
        for matches in match.find(rows, frozenset()):
            np.add.at(counts, matches.owners, 1 if matches.copies is None else matches.copies)
            if expression.kind != "COUNT" and counts.all():
                break
        return pl.Series(counts if expression.kind == "COUNT" else counts > 0)

    return Bound(run, "integer" if expression.kind == "COUNT" else "boolean")
