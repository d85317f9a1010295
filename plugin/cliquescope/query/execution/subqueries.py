"""Binds EXISTS, COUNT and COLLECT subqueries, pattern comprehensions and bare patterns."""

from dataclasses import replace

import numpy as np
import polars as pl

from cliquescope.core.errors import QueryError
from cliquescope.core.values.columns import nulls
from cliquescope.query import syntax as s
from cliquescope.query.execution.streams import BoundSubquery
from cliquescope.query.expressions.binder import bind_kind
from cliquescope.query.planning.planner import plan_body, require_return
from cliquescope.query.planning.rewrites import optimized
from cliquescope.query.rows import ONE_ROW, PushdownHints, Rows, in_order_of
from cliquescope.query.scope import Bound, Scope
from cliquescope.query.values.lists import nest
from cliquescope.query.values.types import Type

_ONLY_COUNTED = PushdownHints(frozenset(), takes_copies=True)


@bind_kind.register
def _subquery(expression: s.Subquery, scope: Scope) -> Bound:
    keys = {key.name: bound for key, bound in scope.computed.items() if isinstance(key, s.Variable)}
    outer = replace(scope, variables={**scope.variables, **keys}, computed={})
    if s.variables_in(expression) & outer.variables.keys() or s.is_random(expression):
        return _bind_subquery(expression, outer)
    bound = _bind_subquery(expression, Scope(scope.context))  # It is the same for every row.
    value = scope.context.per_run(lambda: bound.run(ONE_ROW))
    return bound.read_by(lambda _: value())


def _bind_subquery(expression: s.Subquery, outer: Scope) -> Bound:
    plan, names = plan_body(expression.body, outer.variables)
    if expression.kind == "PATTERN" and names:
        name = next(name for name in s.names_in(expression) if name.text in names)
        raise QueryError(
            f"The variable `{name.text}` is not defined here",
            "a bare pattern defines none. Write EXISTS { ... }.",
            name.span,
        )
    if expression.kind == "COLLECT":
        require_return(expression.body, "COLLECT must return something")
        if len(names) != 1:
            raise QueryError("COLLECT must return one column", "put the values in a list or a map.")
        return _collect(BoundSubquery(optimized(plan), outer), names[0])
    is_count = expression.kind == "COUNT"
    subquery = BoundSubquery(optimized(plan, only_existence=not is_count), outer)

    def run(rows: Rows) -> pl.Series:
        counts = np.zeros(rows.height, np.int64)
        for inside in subquery.run(rows, _ONLY_COUNTED):
            copies = 1 if inside.copies is None else inside.copies
            np.add.at(counts, subquery.around.owners(inside), copies)
            if not is_count and counts.all():
                break
        return pl.Series(counts if is_count else counts > 0)

    return Bound(run, Type.INTEGER if is_count else Type.BOOLEAN)


def _collect(subquery: BoundSubquery, name: str) -> Bound:
    value, around = subquery.scope.variables[name], subquery.around
    hints = PushdownHints(frozenset([name]))

    def run(rows: Rows) -> pl.Series:
        for inside in in_order_of(around.owner, subquery.run(rows, hints)):
            sizes = np.bincount(around.owners(inside), minlength=rows.height)
            return nest(value.column(inside), sizes)
        return nest(nulls(0), np.zeros(1, np.int64))

    return Bound(run, Type.LIST, item=value.as_item)
