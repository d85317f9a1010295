"""Binds the part of a path that repeats, as in `-[:KNOWS*1..3]-` or `((a)-->(b) WHERE ...)+`.

All matches of its pattern are the steps that a walk can take. A test that reads a variable from
outside cannot choose the steps, so it is put to each whole trail instead. So is one that may divide
by zero on a step that no walk comes to.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np
import polars as pl

from cliquescope.core.arrays import Int64s
from cliquescope.core.graph.schema import VOLATILE
from cliquescope.core.graph.snapshot import Types
from cliquescope.core.runtime.limits import check_time, require_memory
from cliquescope.matching.repeats import UNBOUNDED, Repeats, Steps, Trails, plain_steps
from cliquescope.query import syntax as s
from cliquescope.query.context import Context
from cliquescope.query.execution.matches import HIDDEN, hidden_name, inline_tests
from cliquescope.query.planning import operators as op
from cliquescope.query.scope import Bound
from cliquescope.query.values.columns import node_column, relationship_column
from cliquescope.query.values.lists import nest
from cliquescope.query.values.types import Type

StepMatches = Callable[[], Iterator[tuple[Int64s, Int64s]]]
"""Lists the matches of a path, as a row of node ids and a row of relationship ids for each."""

_COPIES_WHILE_INDEXING = 4
_ONE_STATE = frozenset([VOLATILE])
"""No state has this stamp, so the cache lets go of such an entry at the next change."""


class BoundRepetition:
    """A repetition in a MATCH. `outside` has the other variables that its tests can read."""

    def __init__(
        self,
        repetition: s.Repetition,
        context: Context,
        outside: Collection[str],
        bind_step: Callable[[op.Match], StepMatches],
    ) -> None:
        self.context, span = context, repetition.span
        step, tests = self._named(repetition.step)
        self.nodes = [node.variable for node in step.nodes if node.variable]
        links = [link for link in step.relationships if isinstance(link, s.RelationshipPattern)]
        self.relationships = [link.variable for link in links if link.variable]
        self.link_types = [context.types(link.types) for link in links]
        own = {name.text for name in (*self.nodes, *self.relationships)}
        tests += s.conjuncts(repetition.where)
        of_trails = [
            test for test in tests if (s.variables_in(test) - own) & set(outside) or s.divides(test)
        ]
        self.tests_of_trails = [self._of_every_step(test) for test in of_trails]
        tests = [test for test in tests if test not in of_trails]

        parts = [part for test in tests for part in test.walk()]
        self._varies = any(isinstance(part, s.Parameter) or _reads_clock(part) for part in parts)
        self._name = object()
        """Names the steps in the cache, if they are the same in every run of the plan."""

        is_single = len(links) == 1
        is_bare = len(own) == 3 and not tests and not any(node.labels for node in step.nodes)
        is_undirected = links[0].direction == 0
        steps: Callable[[bool], Steps]
        if is_single and is_bare:
            steps = cache(partial(self._plain, links[0].direction))
        else:
            matches = bind_step(op.Match(op.Start(), span, (step,), tuple(tests), frozenset(own)))
            steps = partial(self._indexed, context.per_run(partial(_all_of, matches, len(links))))
        self.repeats = Repeats(
            repetition.fewest,
            UNBOUNDED if repetition.most is None else repetition.most,
            steps,
            width=len(links),
            is_undirected=is_undirected,
            # With tests, a relationship may be a step both ways or one, which hides the cycles.
            allows_search=is_single and repetition.fewest < 2 and (is_bare or not is_undirected),
            only_ends=repetition.only_ends,
        )

    @property
    def types(self) -> Types:
        """All types that the steps may use."""
        if None in self.link_types:
            return None
        return tuple(sorted({name for types in self.link_types for name in types or ()}))

    def _named(self, step: s.PathPattern) -> tuple[s.PathPattern, list[s.Expression]]:
        """Give each part of the pattern a name, and take its tests out of it."""
        tests: list[s.Expression] = []

        def named[Part: (s.NodePattern, s.RelationshipPattern)](part: Part) -> Part:
            name = part.variable or hidden_name(part, self.context)
            tests.extend(inline_tests(name, part))
            return replace(part, variable=name, properties=None, where=None)

        links = [link for link in step.relationships if isinstance(link, s.RelationshipPattern)]
        nodes = tuple(named(node) for node in step.nodes)
        return replace(step, nodes=nodes, relationships=tuple(named(link) for link in links)), tests

    def _of_every_step(self, test: s.Expression) -> s.Expression:
        """Turn a test of `r` into `all(i IN range(0, size(r) - 1) WHERE all(r IN [r[i]] ...))`."""
        span, read = test.span, s.variables_in(test)
        place = s.Variable(span, f"{HIDDEN}place")

        def for_all(name: str, items: s.Expression, test: s.Expression) -> s.Expression:
            return s.Operation(span, "ALL", (s.Comprehension(span, name, items, None, test),))

        for name in read & {name.text for name in (*self.nodes, *self.relationships)}:
            item = s.Operation(span, "[]", (s.Variable(span, name), place))
            test = for_all(name, s.ListLiteral(span, (item,)), test)
        size = s.Call(span, "size", (s.Variable(span, self.relationships[0].text),))
        last = s.Operation(span, "-", (size, s.literal(span, 1)))
        return for_all(place.name, s.Call(span, "range", (s.literal(span, 0), last)), test)

    def _plain(self, direction: s.Direction, backward: bool) -> Steps:
        walked = -direction if backward else direction
        return plain_steps(self.context.snapshot, self.types, walked)

    def _indexed(self, matches: Callable[[], tuple[Int64s, Int64s]], backward: bool) -> Steps:
        def index() -> Steps:
            nodes, links = (ids[:, ::-1] if backward else ids for ids in matches())
            check_time()
            return Steps.of(self.context.snapshot.nodes(None), nodes, links)

        if self._varies:
            return self.context.remember((self, backward), index)
        return self.context.snapshot.derived.remember((self._name, backward), _ONE_STATE, index)

    def variables(self) -> Iterator[tuple[s.Name, Bound, Callable[[Trails], pl.Series]]]:
        """List the variables, each with what is known of an item and how to read it of trails."""
        for place, name in enumerate(self.nodes):
            if name not in self.nodes[:place]:
                yield name, Bound(_no_values, Type.NODE), partial(_nodes_at, place)
        for place, name in enumerate(self.relationships):
            item = Bound(_no_values, Type.RELATIONSHIP, types=self.link_types[place])
            yield name, item, partial(_relationships_at, place)


def _reads_clock(part: s.Syntax) -> bool:
    """Say whether a part is a call without arguments, as those of clocks and of `rand` are."""
    return isinstance(part, s.Call) and not part.arguments


def _no_values(_: object) -> pl.Series:
    raise AssertionError("An item has values only once a column holds it")


def _nodes_at(place: int, trails: Trails) -> pl.Series:
    return nest(node_column(trails.nodes()[:, place]), trails.sizes)


def _relationships_at(place: int, trails: Trails) -> pl.Series:
    ids = np.ascontiguousarray(trails.relationships()[:, place])
    return nest(relationship_column(ids), trails.sizes)


def _all_of(matches: StepMatches, width: int) -> tuple[Int64s, Int64s]:
    parts = [(np.empty((0, width + 1), np.int64), np.empty((0, width), np.int64))]
    size = 0
    for nodes, links in matches():
        size += _COPIES_WHILE_INDEXING * (nodes.nbytes + links.nbytes)
        require_memory(size, "shorten or narrow the pattern that repeats")
        parts.append((nodes, links))
    nodes, links = map(np.concatenate, zip(*parts, strict=True))
    return nodes, links
