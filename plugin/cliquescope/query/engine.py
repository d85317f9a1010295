"""Binds a query's clauses into one stream of rows, and runs it."""

import time
from collections.abc import Iterator

import numpy as np

from cliquescope.graph.arrays import offsets_of
from cliquescope.graph.columns import nulls, take
from cliquescope.graph.errors import QueryError
from cliquescope.matching.patterns import pieces
from cliquescope.query import calls
from cliquescope.query import syntax as s
from cliquescope.query.binder import bind
from cliquescope.query.cliques import CliqueMatch
from cliquescope.query.output import finished
from cliquescope.query.patterns import PatternMatch
from cliquescope.query.procedures import bind_call, is_write
from cliquescope.query.projection import bind_projection
from cliquescope.query.rows import EVERYTHING, ONE_ROW, Buffer, Demand, Rows, Stream
from cliquescope.query.scope import Bound, Context, Scope, located, reader
from cliquescope.query.values import from_values, to_values
from cliquescope.results.result import Result

__all__ = ["calls", "run_query"]  # Importing `calls` registers their binding.


MAX_CLAUSES = 100


def run_query(query: s.Query, context: Context) -> Result:
    started = time.perf_counter()
    _check_writes(query)
    context.explains = query.mode is not None
    if len(query.clauses) > MAX_CLAUSES:
        raise QueryError(
            f"The query has too many clauses; the limit is {MAX_CLAUSES}",
            span=query.clauses[-1].span,
        )
    scope = Scope(context)
    stream: Stream = lambda _: iter([ONE_ROW])  # noqa: E731
    for clause in query.clauses:
        scope, stream = _bind_clause(clause, scope, stream)
    last = query.clauses[-1].span
    if not scope.variables:
        raise QueryError("There is nothing to return", span=last)
    if query.mode == "EXPLAIN":
        for preview in context.previews:
            preview()
        return Result(context.plan.columns(), {"seconds": time.perf_counter() - started})
    for effect in context.effects:
        effect()
    buffer = Buffer()
    with located(last):
        for rows in stream(EVERYTHING):
            buffer.add(rows)
        columns = dict.fromkeys(scope.variables, nulls(0))
        if buffer.height:
            rows = buffer.drain()
            columns = {
                name: finished(bound.column(rows), context)
                for name, bound in scope.variables.items()
            }
    result = Result(columns, {"seconds": time.perf_counter() - started, **context.remarks})
    result.plan = Result(context.plan.columns(), {}) if query.mode else None
    return result


def _check_writes(query: s.Query) -> None:
    """A query reads one state, which would not show its own write."""
    writes = list(filter(is_write, query.clauses))
    others = [each for each in query.clauses[1:] if not isinstance(each, s.Projection | s.Unwind)]
    if writes and (others or writes[0] is not query.clauses[0]):
        raise QueryError(
            "A `.write` must start its query, and only WITH, UNWIND and RETURN may follow",
            "use the property in the next query.",
            writes[0].span,
        )


def _bind_clause(clause: s.Syntax, scope: Scope, source: Stream) -> tuple[Scope, Stream]:
    if isinstance(clause, s.MatchClique):
        clique = CliqueMatch(clause, scope, source)
        return clique.scope, clique.run
    if isinstance(clause, s.MatchPattern):
        pattern = PatternMatch(clause, scope, source)
        return pattern.scope, pattern.run
    if isinstance(clause, s.CallProcedure):
        return bind_call(clause, scope, source)
    if isinstance(clause, s.Unwind):
        return _bind_unwind(clause, scope, source)
    assert isinstance(clause, s.Projection)
    return bind_projection(clause, scope, source)


def _bind_unwind(clause: s.Unwind, scope: Scope, source: Stream) -> tuple[Scope, Stream]:
    items, number = bind(clause.source, scope), scope.context.new_column()

    def run(_: Demand) -> Iterator[Rows]:
        for rows in source(EVERYTHING):
            values = to_values(items.run(rows))
            lists = [
                each if isinstance(each, list) else [] if each is None else [each]
                for each in values
            ]
            flat, sizes = (
                from_values([item for each in lists for item in each]),
                np.array(list(map(len, lists))),
            )
            starts = offsets_of(sizes)[:-1]
            for owners, places in pieces(
                *(np.broadcast_to(each, rows.height) for each in (starts, sizes))
            ):
                yield rows.take(owners).extend({number: take(flat, places)})

    return scope.define(clause.variable, Bound(reader(number))), run
