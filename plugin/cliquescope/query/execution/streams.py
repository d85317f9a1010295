"""Binds a logical plan: each operator takes a scope and a stream, and gives new ones."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np
import polars as pl

from cliquescope.core.arrays import offsets_of
from cliquescope.matching.pattern_search import pieces
from cliquescope.query import syntax as s
from cliquescope.query.execution import projection
from cliquescope.query.execution.match_clique import CliqueMatch
from cliquescope.query.execution.match_pattern import PatternMatch
from cliquescope.query.execution.procedures import bind_call
from cliquescope.query.execution.shortest import ShortestMatch
from cliquescope.query.expressions.binder import bind, predicate
from cliquescope.query.planning import operators as op
from cliquescope.query.planning.report import Step, described
from cliquescope.query.rows import (
    ONE_ROW,
    Buffer,
    Extension,
    PushdownHints,
    Rows,
    Stream,
    extended,
    in_order_of,
)
from cliquescope.query.scope import Around, Scope, in_column
from cliquescope.query.values.columns import from_values, pick, to_values
from cliquescope.query.values.lists import flatten, is_typed_list
from cliquescope.query.values.ordering import group_like_neo4j
from cliquescope.query.values.types import Type


def bind_plan(plan: op.Plan, empty: Scope) -> tuple[Scope, Stream]:
    """Bind a plan. The `empty` scope has the context, and the rows around if it is a subquery."""
    chain: list[op.Operator] = []
    while isinstance(plan, op.Operator):
        chain.append(plan)
        plan = plan.source
    scope, stream = _start(plan, empty) if isinstance(plan, op.Start) else _union(plan, empty)
    for kind, run in groupby(reversed(chain), type):
        if kind is op.Filter:  # As one stream, since there may be thousands.
            stream = _filter([each for each in run if isinstance(each, op.Filter)], scope, stream)
            continue
        for operator in run:
            scope, stream = _bind_operator(operator, scope, stream)
    return scope, stream


def _bind_operator(operator: op.Operator, scope: Scope, source: Stream) -> tuple[Scope, Stream]:
    match operator:
        case op.Match():
            pattern = PatternMatch(operator, scope)
            return pattern.scope, pattern.stream(source)
        case op.CliqueScan():
            clique = CliqueMatch(operator.clause, scope, source)
            return clique.scope, clique.run
    step = _reported(operator, scope)
    stream: Stream
    match operator:
        case op.ShortestPath():
            shortest = ShortestMatch(operator, scope, source)
            scope, stream = shortest.scope, shortest.run
        case op.Unwind():
            scope, stream = _unwind(operator, scope, source)
        case op.Call():
            scope, stream = bind_call(operator.clause, scope, source)
        case op.Apply():
            scope, stream = _apply(operator, scope, source)
        case _:
            scope, stream = projection.bind_operator(operator, scope, source)
    return scope, _counted(stream, step)


def _reported(operator: op.Operator | op.Union, scope: Scope) -> Step | None:
    if not scope.context.explains or not (named := described(operator)):
        return None
    name, detail = named
    return scope.context.report.section().add(Step(name, None, None, None, detail))


def _counted(stream: Stream, step: Step | None) -> Stream:
    """Count in the report how many rows a stream gives."""
    if step is None:
        return stream

    def run(hints: PushdownHints) -> Iterator[Rows]:
        step.count(rows=0)
        for rows in stream(hints):
            step.count(rows=rows.count)
            yield rows

    return run


def _start(start: op.Start, empty: Scope) -> tuple[Scope, Stream]:
    around = empty.around
    if around is None:
        return empty, lambda _: iter([ONE_ROW])
    imports = {name: around.imported(name) for name in start.imports}

    def run(_: PushdownHints) -> Iterator[Rows]:
        yield around.one_row_each()

    return replace(empty, variables=imports, imports=imports if start.keeps_imports else {}), run


def _filter(filters: Sequence[op.Filter], scope: Scope, source: Stream) -> Stream:
    tests = [(_reported(each, scope), predicate(each.test, scope)) for each in filters]
    read = s.variables_in(*(each.test for each in filters))
    is_random = any(s.is_random(each.test) for each in filters)

    def run(hints: PushdownHints) -> Iterator[Rows]:
        takes_copies = hints.takes_copies and not is_random
        for rows in source(hints.reading(read)._replace(takes_copies=takes_copies)):
            for step, passes in tests:
                if rows.height:
                    rows = rows.filter(passes(rows))
                if step:
                    step.count(rows=rows.count)
            if rows.height:
                yield rows

    return run


def _as_lists(values: pl.Series) -> pl.Series:
    """Make a list of each value that is none, as UNWIND takes it."""
    if is_typed_list(values):
        return values
    return from_values(
        [
            value if value is None or isinstance(value, list) else [value]
            for value in to_values(values)
        ]
    )


def _unwind(unwind: op.Unwind, scope: Scope, source: Stream) -> tuple[Scope, Stream]:
    lists, number = bind(unwind.items, scope), scope.context.new_column()
    read = s.variables_in(unwind.items)

    def run(hints: PushdownHints) -> Iterator[Rows]:
        for rows in source(hints.reading(read)):
            sizes, items = flatten(_as_lists(lists.run(rows)))
            # A constant gave one list, which holds for every row.
            starts = np.broadcast_to(offsets_of(sizes)[:-1], rows.height)
            kept = scope.wanted(rows, hints)
            for owners, places in pieces(starts, np.broadcast_to(sizes, rows.height)):
                yield kept.take(owners).extend({number: pick(items, places)})

    return scope.define(unwind.variable, lists.items_in(number)), run


def _union(union: op.Union, empty: Scope) -> tuple[Scope, Stream]:
    context, around = empty.context, empty.around
    parts = []
    for part in union.parts:
        with context.report.nested():
            parts.append(bind_plan(part, empty))
    names = op.names_of(union)
    columns = {name: context.new_column() for name in names}
    variables = {}
    for name, number in columns.items():
        types = {scope.variables[name].type for scope, _ in parts}
        variables[name] = in_column(number, types.pop() if len(types) == 1 else None)
    wanted = PushdownHints(frozenset(names))

    def all_rows() -> Iterator[Rows]:
        for scope, stream in parts:
            for rows in stream(wanted):
                values = {
                    number: scope.variables[name].run(rows) for name, number in columns.items()
                }
                if around:
                    values[around.owner] = rows.columns[around.owner]
                yield Rows({}, rows.height).extend(values)

    def run(_: PushdownHints) -> Iterator[Rows]:
        batches = in_order_of(around.owner, all_rows()) if around else all_rows()
        if not union.distinct:
            yield from batches
        elif (buffer := Buffer(batches)).height:
            rows = buffer.drain()
            _groups, firsts = group_like_neo4j(list(map(rows.column, rows.columns)), rows.height)
            yield rows.take(firsts)

    return replace(empty, variables=variables), _counted(run, _reported(union, empty))


class BoundSubquery:
    """A subquery, bound in the scope of the rows around it."""

    def __init__(self, plan: op.Plan, outer: Scope) -> None:
        self.around = Around(outer)
        with outer.context.report.nested():
            self.scope, self._stream = bind_plan(plan, Scope(outer.context, around=self.around))

    def run(self, rows: Rows, hints: PushdownHints) -> Iterator[Rows]:
        """Yield the subquery's rows for all of a batch."""
        batches = self._stream(hints)
        try:
            while True:
                self.around.rows = rows  # Whoever took the last batch may have run it on others.
                if (inside := next(batches, None)) is None:
                    return
                yield inside
        finally:
            self.around.rows = ONE_ROW


def _for_every_row(height: int, new: Rows | None) -> Iterator[Extension]:
    if new is not None:
        for owners, places in pieces(np.zeros(height, np.int64), np.full(height, new.height)):
            yield Extension(owners, new.take(places))


def _apply(apply: op.Apply, scope: Scope, source: Stream) -> tuple[Scope, Stream]:
    subquery, joined = BoundSubquery(apply.subquery, scope), scope
    outputs = {}
    for name in op.names_of(apply.subquery):
        number, bound = scope.context.new_column(), subquery.scope.variables[name]
        outputs[number] = bound
        joined = joined.define(s.Name(apply.span, name), bound.stored_in(number))
        if bound.type is Type.NODE:
            joined = replace(joined, nodes=(*joined.nodes, number))
    returned = PushdownHints(frozenset(op.names_of(apply.subquery)))
    read = op.imports_of(apply.subquery)

    is_same_for_all = not read and not op.is_random(apply)

    def extensions(rows: Rows) -> Iterator[Extension]:
        if is_same_for_all and rows.height > 1:
            return _for_every_row(rows.height, for_one_row())
        return own_rows(rows)

    @scope.context.per_run
    def for_one_row() -> Rows | None:
        buffer = Buffer(extension.rows for extension in own_rows(ONE_ROW))
        return buffer.drain() if buffer.height else None

    def own_rows(rows: Rows) -> Iterator[Extension]:
        batches = subquery.run(rows, returned)
        for inside in in_order_of(subquery.around.owner, batches) if apply.optional else batches:
            values = {number: bound.run(inside) for number, bound in outputs.items()}
            yield Extension(subquery.around.owners(inside), Rows({}, inside.height).extend(values))

    def run(hints: PushdownHints) -> Iterator[Rows]:
        for rows in source(hints.reading(read)):
            else_null = outputs if apply.optional else None
            yield from extended(scope.wanted(rows, hints), extensions(rows), else_null)

    return joined, run
