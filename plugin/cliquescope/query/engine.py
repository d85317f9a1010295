"""Plans a query, binds the plan to the data, and runs it.

    query = parse("UNWIND [1, 2, 3] AS x WITH x WHERE x > 1 RETURN x * 10 AS y")
    result = run_query(query, context)  # One column, y, with 20 and 30.

`planning` makes a tree of operators from the clauses, and rewrites it. `execution` binds each
operator as a stream of batches, which is when names and types are checked. No row flows until all
are bound. Then the last stream pulls batches through the others.
"""

import time
from collections.abc import Mapping
from typing import Any

from cliquescope.core.errors import QueryError
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.values.columns import nulls
from cliquescope.query import syntax as s
from cliquescope.query.catalog import is_write
from cliquescope.query.context import Context
from cliquescope.query.execution import subqueries
from cliquescope.query.execution.streams import bind_plan
from cliquescope.query.expressions import calls, collections, properties
from cliquescope.query.output import finished
from cliquescope.query.planning.planner import plan_body, require_return
from cliquescope.query.planning.rewrites import optimized
from cliquescope.query.rows import Buffer, PushdownHints
from cliquescope.query.scope import Scope, located
from cliquescope.query.values.columns import type_of
from cliquescope.results.result import Result

# Importing these modules registers how to bind their expressions.
__all__ = ["PreparedQuery", "calls", "collections", "properties", "run_query", "subqueries"]


class PreparedQuery:
    """A query that is planned, and bound to one state of the network."""

    def __init__(self, query: s.Query, context: Context) -> None:
        self._started = time.perf_counter()
        self.query, self.context = query, context
        body = query.body
        _check_writes(query)
        last = (body.parts[-1] if isinstance(body, s.Union) else body).clauses[-1]
        is_lone_call = isinstance(body, s.Clauses) and body.clauses == (last,)
        if not (is_lone_call and isinstance(last, s.CallProcedure)):
            require_return(body, "The query ends too early")
        context.explains = query.mode is not None
        context.is_reusable = query.mode is None
        plan, self._names = plan_body(body)
        if not self._names:
            raise QueryError("There is nothing to return", span=last.span)
        self._scope, self._stream = bind_plan(optimized(plan), Scope(context))
        self._hints, self._span = PushdownHints(frozenset(self._names)), last.span

    def takes(self, snapshot: Snapshot, parameters: Mapping[str, Any]) -> bool:
        """Get ready for another call in the same state. Say if its parameters' types still fit."""
        self._started, context = time.perf_counter(), self.context
        context.forget_run()
        context.snapshot.read_through(snapshot)
        context.parameters = parameters
        try:
            types = context.parameter_types.items()
            return all(type_of(context.parameter(name)) is type for name, type in types)
        except QueryError:  # Binding the query anew gives the error its place.
            return False

    def run(self) -> Result:
        context = self.context
        for check in context.checks:
            check()
        if self.query.mode == "EXPLAIN":
            for preview in context.previews:
                preview()
            return Result(context.report.columns(), self._summary())
        for effect in context.effects:
            effect()
        with located(self._span):
            buffer = Buffer(self._stream(self._hints))
            columns: dict[str, Any] = dict.fromkeys(self._names, _NO_ROWS)
            if buffer.height:
                rows, variables = buffer.drain(), self._scope.variables
                columns = finished(
                    {name: variables[name].column(rows) for name in columns}, context
                )
        result = Result(columns, self._summary())
        result.plan = Result(context.report.columns(), {}) if self.query.mode else None
        return result

    def _summary(self) -> dict[str, Any]:
        return {"seconds": time.perf_counter() - self._started, **self.context.remarks}


_NO_ROWS = nulls(0)


def run_query(query: s.Query, context: Context) -> Result:
    return PreparedQuery(query, context).run()


def _check_writes(query: s.Query) -> None:
    """Check that a write starts its query, and that nothing that reads the graph follows it.

    A query reads one state, which would not show its own write.
    """
    writes = list(filter(is_write, query.walk()))
    if not writes:
        return
    first, *others = query.body.clauses if isinstance(query.body, s.Clauses) else [query.body]
    is_only_projected = all(isinstance(clause, s.Projection | s.Unwind) for clause in others)
    if len(writes) > 1 or writes[0] is not first or not is_only_projected:
        raise QueryError(
            "A `.write` must start its query, and only WITH, UNWIND and RETURN may follow",
            "use the property in the next query.",
            writes[-1].span,
        )
