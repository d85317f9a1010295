"""Binds a query's clauses into one stream of rows, and runs it."""

import time
from collections.abc import Iterator

from cliquescope.graph.columns import nulls
from cliquescope.graph.errors import QueryError
from cliquescope.query import calls
from cliquescope.query import syntax as s
from cliquescope.query.binder import bind, explode
from cliquescope.query.cliques import CliqueMatch
from cliquescope.query.output import finished
from cliquescope.query.procedures import bind_call, is_write
from cliquescope.query.projection import bind_projection
from cliquescope.query.rows import EVERYTHING, ONE_ROW, Buffer, Demand, Rows, Stream
from cliquescope.query.scope import Bound, Context, Scope, located, reader
from cliquescope.query.values import to_values
from cliquescope.results.result import Result

__all__ = ["calls", "run_query"]  # Importing `calls` registers their binding.


def run_query(query: s.Query, context: Context) -> Result:
    started = time.perf_counter()
    _check_writes(query)
    scope = Scope(context)
    stream: Stream = lambda _: iter([ONE_ROW])  # noqa: E731
    for clause in query.clauses:
        scope, stream = _bind_clause(clause, scope, stream)
    last = query.clauses[-1].span
    if not scope.variables:
        raise QueryError("There is nothing to return", span=last)
    buffer = Buffer()
    for effect in context.effects:
        effect()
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
    return Result(columns, {"seconds": time.perf_counter() - started})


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
        match = CliqueMatch(clause, scope, source)
        return match.scope, match.run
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
            values = to_values(items.column(rows))
            lists = [
                each if isinstance(each, list) else [] if each is None else [each]
                for each in values
            ]
            if (unwound := explode(rows, lists, number)[0]).height:
                yield unwound

    return scope.define(clause.variable, Bound(reader(number))), run
