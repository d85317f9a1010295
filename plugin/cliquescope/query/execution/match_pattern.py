"""Binds MATCH and OPTIONAL MATCH, and turns the matches of their patterns into rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from cliquescope.core.arrays import Int32s, Int64s
from cliquescope.core.errors import QueryError
from cliquescope.matching.pattern_plan import Link, Partial, first_row_owns
from cliquescope.matching.pattern_stages import Reads
from cliquescope.matching.repeats import WalkLimits
from cliquescope.outliers.scorer import Shape, SlotLink
from cliquescope.query import syntax as s
from cliquescope.query.execution.matches import (
    HIDDEN,
    Match,
    hidden_name,
    inline_tests,
    scanned_labels,
)
from cliquescope.query.execution.repetitions import BoundRepetition, StepMatches
from cliquescope.query.execution.searches import SearchPlanner
from cliquescope.query.planning import operators as op
from cliquescope.query.planning.planner import named_in
from cliquescope.query.rows import ONE_ROW, Extension, PushdownHints, Rows, Stream, extended
from cliquescope.query.scope import Bound, Matched, Scope, in_column
from cliquescope.query.values.columns import (
    NODE,
    from_values,
    ids_or_absent,
    node_column,
    path_column,
    relationship_column,
    to_values,
    type_of_value,
)
from cliquescope.query.values.lists import concatenated, nest
from cliquescope.query.values.types import Type

MAX_SLOTS = 64


@dataclass(frozen=True)
class _Path:
    slots: list[int]
    links: list[int]


class PatternMatch(Match):
    """A bound MATCH. It extends each batch of rows of the operators before it."""

    def __init__(self, operator: op.Match, scope: Scope) -> None:
        super().__init__(scope)
        self.optional = operator.optional
        self.links: list[Link] = []
        self.links_of: dict[str, frozenset[int]] = {}
        self.given: dict[int, tuple[Bound, s.Name]] = {}
        self._makers: dict[str, tuple[int, Callable[[Partial], pl.Series]]] = {}
        """For each variable but the nodes: its column, and how to make that from matches."""
        self._reads: dict[PushdownHints, tuple[Reads, list[str]]] = {}
        self._patterns = [node for path in operator.paths for node in path.nodes]
        self._all_names = {*scope.variables, *named_in(operator.paths)}
        if len(self._patterns) > MAX_SLOTS:
            raise QueryError(
                f"A MATCH has too many nodes; the limit is {MAX_SLOTS}", span=operator.span
            )
        if self.optional:
            self.step("Optional", None, None, "")
        self._paths = list(map(self._bind_path, operator.paths))
        self._scored = [
            (matched, path)
            for pattern, path in zip(operator.paths, self._paths, strict=True)
            if pattern.variable and (matched := self._name_path(pattern.variable, path))
        ]
        self.bind_tests(operator.tests)
        self.variables_read = s.variables_in(*operator.paths, *operator.tests)
        # Variables of earlier operators stay as they were when nothing matches.
        if self.optional:
            self.scope = replace(
                self.scope, variables={**self.scope.variables, **scope.variables}, nodes=scope.nodes
            )
        self._planner = SearchPlanner(self)

    # Binding

    def _bind_path(self, path: s.PathPattern) -> _Path:
        slots = [self._bind_node(node) for node in path.nodes]
        first = len(self.links)
        for at, link in enumerate(path.relationships):
            if isinstance(link, s.Repetition):
                self._bind_repetition(link, slots[at], slots[at + 1])
            else:
                self._bind_link(link, slots[at], slots[at + 1])
        return _Path(slots, list(range(first, len(self.links))))

    def _bind_node(self, pattern: s.NodePattern) -> int:
        name = pattern.variable or hidden_name(pattern, self.context)
        # A later mention of the variable may be the one that has its label.
        mentions = [
            mention
            for mention in self._patterns
            if mention is pattern or (mention.variable and mention.variable == name)
        ]
        scanned = next(filter(None, (scanned_labels(mention.labels) for mention in mentions)), None)
        if name.text in self.links_of:
            found = self.scope.variables[name.text].type
            raise QueryError(f"`{name.text}` is a {found}, not a node", span=name.span)
        if name.text not in self.slots_of:
            earlier = self.earlier(name, Type.NODE)
            slot = self.add_slot(name, scanned, earlier)
            if earlier:
                self.given[slot] = earlier, name
        self.ask(name, pattern, scanned)
        return min(self.slots_of[name.text])

    def _define(
        self, name: s.Name, bound: Bound, links: list[int], make: Callable[[Partial], pl.Series]
    ) -> s.Name:
        """Define a variable that reads some links. An earlier one of its name must equal it."""
        assert bound.type
        assert bound.stored is not None
        own = name
        if bound.type is not Type.PATH and self.earlier(name, bound.type):
            own = hidden_name(name, self.context)
            sides = s.Variable(name.span, own.text), s.Variable(name.span, name.text)
            self.expressions.append(s.Operation(name.span, "=", sides))
        self.scope = self.scope.define(own, bound)
        self.links_of[own.text], self._makers[own.text] = frozenset(links), (bound.stored, make)
        return own

    def _bind_link(self, pattern: s.RelationshipPattern, first: int, second: int) -> None:
        number, types = len(self.links), self.context.types(pattern.types)
        self.links.append(Link(first, second, types, pattern.direction))
        bound = replace(in_column(self.context.new_column(), Type.RELATIONSHIP), types=types)
        name = self._define(
            pattern.variable or hidden_name(pattern, self.context),
            bound,
            [number],
            lambda matches: relationship_column(matches.links[number]),
        )
        self.expressions += inline_tests(name, pattern)

    def _bind_repetition(self, pattern: s.Repetition, first: int, second: int) -> None:
        number = len(self.links)
        repetition = BoundRepetition(pattern, self.context, self._all_names, self._bind_step)
        self.links.append(Link(first, second, repetition.types, 1, repetition.repeats))
        for name, item, read in repetition.variables():
            bound = replace(in_column(self.context.new_column(), Type.LIST), item=item)
            make = partial(lambda read, matches: read(matches.trails[number]), read)
            self._define(name, bound, [number], make)
        self.expressions += repetition.tests_of_trails

    def _bind_step(self, operator: op.Match) -> StepMatches:
        with self.context.report.nested():
            step = PatternMatch(operator, Scope(self.context))
        (path,), everything = step._paths, PushdownHints(breaks_ties=True)
        return lambda: (
            (step._path_nodes(path, matches), step._path_links(path, matches))
            for matches in step.find(step.start(ONE_ROW), everything, needs_trails=True)
        )

    def _name_path(self, name: s.Name, path: _Path) -> Matched | None:
        """Define a path's variable. Only one of a fixed length can be scored."""
        links, matched = [self.links[number] for number in path.links], None
        if not any(link.repeats for link in links):
            steps = [SlotLink(at, at + 1, link.types) for at, link in enumerate(links)]
            names = [self.names[slot] for slot in path.slots]
            shape = Shape(names, [self.nodes[slot] for slot in path.slots], steps)
            matched = Matched(shape, in_subquery=self.outer.around is not None)
        bound = replace(in_column(self.context.new_column(), Type.PATH), matched=matched)
        self._define(name, bound, path.links, partial(self._path_column, path))
        self.slots_of[name.text] = frozenset(path.slots)
        return matched

    def links_read(self, variables: frozenset[str]) -> frozenset[int]:
        return frozenset[int]().union(*(self.links_of.get(name, ()) for name in variables))

    def ends_of_link(self, number: int) -> tuple[int, int]:
        return self.links[number].first, self.links[number].second

    # From matches to rows

    def ids(self, matches: Partial, slot: int) -> Int64s:
        return self.nodes[slot].ids_at(matches.slots[slot])

    def _path_nodes(self, path: _Path, matches: Partial) -> Int64s:
        return np.column_stack([self.ids(matches, slot) for slot in path.slots])

    def _path_links(self, path: _Path, matches: Partial) -> Int64s:
        none = np.empty((len(matches), 0), np.int64)
        return np.column_stack([none, *(matches.links[link] for link in path.links)])

    def _path_column(self, path: _Path, matches: Partial) -> pl.Series:
        one = np.ones(len(matches), np.int64)
        nodes = [(one, self.ids(matches, path.slots[0]))]
        links = [(0 * one, np.empty(0, np.int64))]
        for link, slot in zip(path.links, path.slots[1:], strict=True):
            if trails := matches.trails.get(link):
                nodes.append((trails.hops, trails.nodes()[:, 1:].ravel()))
                links.append((trails.hops, trails.relationships().ravel()))
            else:
                nodes.append((one, self.ids(matches, slot)))
                links.append((one, matches.links[link]))
        (node_counts, node_ids), (link_counts, link_ids) = concatenated(nodes), concatenated(links)
        return path_column(
            nest(node_column(node_ids), node_counts),
            nest(relationship_column(link_ids), link_counts),
        )

    def _new_rows(self, matches: Partial, slots: frozenset[int], names: list[str]) -> Rows:
        columns = {self.columns[slot]: node_column(self.ids(matches, slot)) for slot in slots}
        for name in names:
            number, make = self._makers[name]
            columns[number] = make(matches)
        return Rows(columns, len(matches), matches.copies)

    def rows_for(self, variables: frozenset[str]) -> Callable[[Partial], Rows]:
        """Make a function that turns matches into rows with the variables that a test reads."""
        slots, names = self.slots_read(variables), sorted(variables & self._makers.keys())
        hints = PushdownHints(variables - self.slots_of.keys())
        reads_incoming = not self.outer.variables.keys().isdisjoint(
            variables - self.slots_of.keys()
        )

        def rows(matches: Partial) -> Rows:
            new = self._new_rows(matches, slots, names)
            if reads_incoming:
                new.columns |= (
                    self.outer.wanted(matches.incoming, hints).take(matches.owners).columns
                )
            return new

        return rows

    def _wanted(self, hints: PushdownHints) -> tuple[Reads, list[str]]:
        """Work out which slots, links and other variables a consumer reads."""
        key = PushdownHints(hints.variables, hints.breaks_ties, hints.takes_copies)
        if key not in self._reads:
            named = frozenset(name for name in self.scope.variables if not name.startswith(HIDDEN))
            variables = named if hints.variables is None else hints.variables
            slots = self.slots_read(variables)
            if hints.variables is None or hints.breaks_ties:
                slots = frozenset(range(len(self.nodes)))
            reads = Reads(slots, self.links_read(variables), hints.takes_copies)
            self._reads[key] = reads, sorted(variables & self._makers.keys())
        return self._reads[key]

    def extension(self, matches: Partial, hints: PushdownHints) -> Extension:
        reads, names = self._wanted(hints)
        return Extension(matches.owners, self._new_rows(matches, reads.slots, names))

    # Running

    def start(self, incoming: Rows) -> Partial:
        """Start a match from each incoming row whose given nodes fit their slots."""
        owners = first_row_owns(1) if incoming.height == 1 else np.arange(incoming.height)
        start = Partial(owners, {}, incoming=incoming)
        for slot in self.given:
            start.slots[slot] = self._numbers(slot, incoming)
        for slot in self.given:
            start = start.filter(start.slots[slot] >= 0)
        return start

    def _numbers(self, slot: int, incoming: Rows) -> Int32s:
        """Number the nodes an earlier clause gave a slot, with -1 for a null or another label."""
        bound, name = self.given[slot]
        column = bound.column(incoming)
        if column.dtype != NODE:
            values = to_values(column)
            if wrong := set(map(type_of_value, values)) - {Type.NODE, Type.NULL}:
                found = next(iter(wrong))
                raise QueryError(f"`{name.text}` is a {found}, not a node", span=name.span)
            column = from_values(values).cast(NODE)
        return self.nodes[slot].number(ids_or_absent(column))

    def find(
        self,
        start: Partial,
        hints: PushdownHints,
        limits: WalkLimits | None = None,
        needs_trails: bool = False,
    ) -> Iterator[Partial]:
        """Yield the matches that extend `start`, with what the hints say is read."""
        reads, _ = self._wanted(hints)
        if needs_trails:
            reads = reads._replace(links=frozenset(range(len(self.links))))
        return self._planner.matches(start, reads, limits) if len(start) else iter(())

    def stream(self, source: Stream) -> Stream:
        """Give the stream of this operator's rows, from that of the rows before it."""

        def run(hints: PushdownHints) -> Iterator[Rows]:
            reads, names = self._wanted(hints)
            else_null = None
            if self.optional:
                else_null = [self.columns[slot] for slot in reads.slots]
                else_null += [self._makers[name][0] for name in names]
            for incoming in source(hints.reading(self.variables_read)):
                found = self.find(self.start(incoming), hints)
                extensions = (self.extension(matches, hints) for matches in found)
                for rows in extended(self.outer.wanted(incoming, hints), extensions, else_null):
                    if hints.takes_copies and not rows.columns:  # They are all alike.
                        rows = Rows({}, 1, np.array([rows.count]))
                    yield rows

        def matches_of(path: _Path) -> Iterator[Int64s]:
            everything = PushdownHints()
            for incoming in source(everything):
                for matches in self.find(self.start(incoming), everything):
                    yield self._path_nodes(path, matches)

        for matched, path in self._scored:
            matched.matches = partial(matches_of, path)
        return run
