"""Binds a query's clauses into one stream of rows, and runs it.

    query = parse("UNWIND [1, 2, 3] AS x WITH x WHERE x > 1 RETURN x * 10 AS y")
    result = run_query(query, context)  # One column, y, with 20 and 30.

The first stream is one row with no columns. Each clause takes the scope and the stream so far, and
gives new ones: UNWIND defines `x` and makes three rows, WITH keeps two, and RETURN leaves only `y`
in scope. No row flows until all clauses are bound. Then the last stream pulls batches through the
others.
"""

import time
from collections.abc import Iterator

import numpy as np

from cliquescope.core.arrays import offsets_of
from cliquescope.core.errors import QueryError
from cliquescope.core.values.columns import nulls, take
from cliquescope.matching.pattern_search import pieces
from cliquescope.query import calls
from cliquescope.query import syntax as s
from cliquescope.query.binder import bind
from cliquescope.query.match_clique import CliqueMatch
from cliquescope.query.match_pattern import PatternMatch
from cliquescope.query.output import finished
from cliquescope.query.procedures import bind_call, is_write
from cliquescope.query.projection import bind_projection
from cliquescope.query.rows import EVERYTHING, ONE_ROW, Buffer, PushdownHints, Rows, Stream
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
    """Check that a write starts its query, and that no MATCH or CALL follows it.

    A query reads one state, which would not show its own write.
    """
    writes = list(filter(is_write, query.clauses))
    others = [
        clause for clause in query.clauses[1:] if not isinstance(clause, s.Projection | s.Unwind)
    ]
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


def _as_items(value: object) -> list[object]:
    """List what UNWIND makes of a value that is not a list."""
    return [] if value is None else [value]


def _bind_unwind(clause: s.Unwind, scope: Scope, source: Stream) -> tuple[Scope, Stream]:
    items, number = bind(clause.source, scope), scope.context.new_column()

    def run(_: PushdownHints) -> Iterator[Rows]:
        for rows in source(EVERYTHING):
            values = to_values(items.run(rows))
            lists = [value if isinstance(value, list) else _as_items(value) for value in values]
            flat = from_values([item for listed in lists for item in listed])
            sizes = np.array(list(map(len, lists)))
            starts = offsets_of(sizes)[:-1]
            # A constant gave one list, which holds for every row.
            starts = np.broadcast_to(starts, rows.height)
            sizes = np.broadcast_to(sizes, rows.height)
            for owners, places in pieces(starts, sizes):
                yield rows.take(owners).extend({number: take(flat, places)})

    return scope.define(clause.variable, Bound(reader(number))), run
