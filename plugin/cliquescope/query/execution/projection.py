"""Binds the operators of WITH and RETURN. Items are computed last, for the rows that are kept."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from cliquescope.core.errors import QueryError
from cliquescope.query import syntax as s
from cliquescope.query.execution.diversity import DiversePicker
from cliquescope.query.execution.grouping import Grouping
from cliquescope.query.execution.ranking import Ranking, SortKey, ranks_within
from cliquescope.query.expressions.aggregates import aggregates_in
from cliquescope.query.expressions.binder import bind, bind_constant, constant
from cliquescope.query.expressions.entities import nodes_of_matches
from cliquescope.query.planning import operators as op
from cliquescope.query.rows import PushdownHints, Rows, Stream
from cliquescope.query.scope import Around, Bound, Scope
from cliquescope.query.syntax import is_random, variables_in
from cliquescope.query.values.columns import node_column
from cliquescope.query.values.types import Type

Window = Callable[[], tuple[int, int | None]]
"""Gives the first row to keep, and the first one after those, if there is a limit."""


def bind_operator(operator: op.Operator, scope: Scope, source: Stream) -> tuple[Scope, Stream]:
    match operator:
        case op.Define():
            return _define(operator.items, scope, source)
        case op.Aggregate():
            return _aggregate(operator.items, scope, source)
        case op.Sort():
            ranking = _ranking(operator.keys, scope)
            return scope, lambda hints: ranking.top(source, None, hints)
        case op.TopK():
            window = _window(operator, scope)
            return scope, _limit(window, scope, _top(operator, window, scope, source))
        case op.Limit():
            return scope, _limit(_window(operator, scope), scope, source)
    assert isinstance(operator, op.Project)
    return _project(operator.names, scope, source)


# Items


def _define(items: Sequence[s.Item], scope: Scope, source: Stream) -> tuple[Scope, Stream]:
    outputs = {item.name: bind(item.expression, scope) for item in items}
    drawn = {}
    for item in filter(is_random, items):  # Drawn once, whoever reads it.
        number = scope.context.new_column()
        drawn[number], outputs[item.name] = outputs[item.name], outputs[item.name].stored_in(number)
    changed = [item for item in items if item.expression != s.Variable(item.span, item.name)]
    read = variables_in(*changed)

    def passed_on(hints: PushdownHints) -> Iterator[Rows]:
        if hints.variables is None:
            return source(hints)
        return source(hints._replace(variables=hints.variables | read))

    def with_draws(hints: PushdownHints) -> Iterator[Rows]:
        for rows in source(hints.reading(read)):
            yield rows.extend({number: bound.run(rows) for number, bound in drawn.items()})

    defined = replace(scope, variables={**scope.variables, **outputs})
    return defined, with_draws if drawn else passed_on


def _project(names: Sequence[str], scope: Scope, source: Stream) -> tuple[Scope, Stream]:
    """Compute the named values, which are the new scope."""
    context, around = scope.context, scope.around
    numbers = {name: context.new_column() for name in names}
    outputs = {name: scope.variables[name] for name in names}
    tie_breakers = [name for name in names if outputs[name].type is Type.NODE]
    nodes = [numbers[name] for name in tie_breakers]
    whole = next((name for name in names if outputs[name].matched), None)
    if whole is not None:
        # The match's nodes stand for the row, whichever of them are named beside it.
        matched = outputs[whole].matched
        assert matched
        tie_breakers, nodes = [whole], [context.new_column() for _ in matched.shape.slots]
    computed = frozenset(name for name in names if outputs[name].stored is None)

    def member(matches: pl.Series, slot: int) -> pl.Series:
        return nodes_of_matches(matches, lambda ids: node_column(ids[:, slot]))

    def run(hints: PushdownHints) -> Iterator[Rows]:
        breaks_ties = hints.breaks_ties or hints.variables is None
        wanted = frozenset(names)
        if hints.variables is not None:
            wanted &= hints.variables.union(computed, tie_breakers if breaks_ties else ())
        for rows in source(PushdownHints(wanted, False, hints.takes_copies, hints.enough)):
            values = {numbers[name]: outputs[name].run(rows) for name in wanted}
            if whole is not None and breaks_ties:
                matches = values[numbers[whole]]
                values |= {number: member(matches, slot) for slot, number in enumerate(nodes)}
            if around:
                values[around.owner] = rows.columns[around.owner]
            yield Rows({}, rows.height, rows.copies).extend(values)

    return scope.only({name: outputs[name].stored_in(numbers[name]) for name in names}, nodes), run


# Grouping


def _aggregate(items: Sequence[s.Item], scope: Scope, source: Stream) -> tuple[Scope, Stream]:
    """Bind a grouping. After it, only the keys and the aggregates can be read."""
    grouping = Grouping(scope)
    computed: dict[s.Expression, Bound] = {}
    nodes = []
    for item in items:
        if not aggregates_in(item.expression):
            bound = bind(item.expression, scope)
            number, computed[item.expression] = grouping.key(bound)
            if bound.type is Type.NODE:
                nodes.append(number)
    for item in items:
        for call in aggregates_in(item.expression):
            if call not in computed:
                computed[call] = grouping.aggregate(call)
    grouped = replace(scope.only({}, nodes), computed=computed)
    outputs = {item.name: _bind_grouped(item.expression, grouped, scope) for item in items}
    # An alias hides the variable of the same name from ORDER BY.
    visible = {
        expression: bound
        for expression, bound in computed.items()
        if not (isinstance(expression, s.Variable) and expression.name in outputs)
    }
    grouping.takes_copies &= not any(map(is_random, items))
    read = variables_in(*items)
    defined = replace(grouped, variables={**grouped.variables, **outputs}, computed=visible)
    return defined, lambda hints: grouping.run(source, read, hints.enough)


def _bind_beside_aggregates(expression: s.Expression, scope: Scope) -> Bound:
    """Bind an expression that may hold aggregates.

    Next to an aggregate, Neo4j recognises only keys that are variables or properties.
    """
    if aggregates_in(expression):
        plain = {
            key: bound
            for key, bound in scope.computed.items()
            if aggregates_in(key)
            or isinstance(key.subject if isinstance(key, s.Property) else key, s.Variable)
        }
        scope = replace(scope, computed=plain)
    return bind(expression, scope)


def _bind_grouped(expression: s.Expression, grouped: Scope, before: Scope) -> Bound:
    try:
        return _bind_beside_aggregates(expression, grouped)
    except QueryError as error:
        if error.span and error.span.text in before.variables:
            hint = "return it as a column of its own, or aggregate it."
            raise QueryError(
                f"`{error.span.text}` is not a grouping key", hint, error.span
            ) from None
        raise


# ORDER BY, SKIP and LIMIT


def _ranking(keys: Sequence[s.SortKey], scope: Scope) -> Ranking:
    bound = [
        SortKey(
            scope.context.new_column(),
            _bind_beside_aggregates(key.expression, scope),
            key.descending,
        )
        for key in keys
    ]
    owner = scope.around.owner if scope.around else None
    return Ranking(bound, scope.nodes, variables_in(*keys), owner)


def _top(top: op.TopK, window: Window, scope: Scope, source: Stream) -> Stream:
    ranking = _ranking(top.keys, scope)
    if top.diversity is None:
        return lambda hints: ranking.top(source, window()[1], hints)
    span, diversity = top.diversity.span, constant(top.diversity, scope, "DIVERSITY")
    if top.limit is None or not top.keys or not top.keys[0].descending:
        raise QueryError(
            "DIVERSITY needs a ranking", "write `ORDER BY score DESC LIMIT 10 DIVERSITY 0.5`.", span
        )
    if (
        not isinstance(diversity, int | float)
        or isinstance(diversity, bool)
        or not 0 <= diversity <= 1
    ):
        raise QueryError("DIVERSITY needs a number from 0 to 1", span=span)
    if scope.around:
        raise QueryError("DIVERSITY in a subquery is not supported", span=span)
    if not scope.nodes:
        raise QueryError(
            "DIVERSITY needs rows that hold nodes", "keep the nodes or the clique as columns.", span
        )
    return lambda _: DiversePicker(ranking, diversity, span).pick(source, window()[1] or 0)


def bind_count(expression: s.Expression, scope: Scope, keyword: str) -> Callable[[], int]:
    """Bind a number of rows, which may come from a parameter."""
    evaluate = bind_constant(expression, scope, keyword)

    def count() -> int:
        value = evaluate()
        if type(value) is not int or value < 0:
            raise QueryError(
                f"{keyword} needs a whole number, 0 or more, not {value!r}", span=expression.span
            )
        return value

    scope.context.checks.append(checked := scope.context.per_run(count))
    return checked


def _window(operator: op.Limit | op.TopK, scope: Scope) -> Window:
    skip = bind_count(operator.skip, scope, "SKIP") if operator.skip else lambda: 0
    if operator.limit is None:
        return lambda: (skip(), None)
    limit = bind_count(operator.limit, scope, "LIMIT")
    return lambda: (skip(), skip() + limit())


def _limit(window: Window, scope: Scope, source: Stream) -> Stream:
    def run(hints: PushdownHints) -> Iterator[Rows]:
        skip, stop = window()
        if stop == 0:
            return iter(())
        wanted = hints.reading(frozenset())
        if scope.around:
            return _slice_each(source(wanted), scope.around, skip, stop)
        return _slice(source(wanted._replace(enough=stop)), skip, stop)

    return run


def _slice(batches: Iterator[Rows], skip: int, stop: int | None) -> Iterator[Rows]:
    seen = 0
    for rows in batches:
        kept = rows.slice(max(0, skip - seen), rows.height if stop is None else stop - seen)
        if kept.height:
            yield kept
        seen += rows.height
        if stop is not None and seen >= stop:
            return


def _slice_each(
    batches: Iterator[Rows], around: Around, skip: int, stop: int | None
) -> Iterator[Rows]:
    """Slice the rows of a subquery, for each row around it apart."""
    seen = np.zeros(around.rows.height, np.int64)
    for rows in batches:
        owners = around.owners(rows)
        places = seen[owners] + ranks_within(owners)
        kept = rows.filter(places >= skip if stop is None else (places >= skip) & (places < stop))
        if kept.height:
            yield kept
        seen += np.bincount(owners, minlength=len(seen))
        if stop is not None and (seen >= stop).all():
            return
