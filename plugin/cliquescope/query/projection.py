"""Binds WITH and RETURN. Items are computed last, and only for the rows that are kept."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import polars as pl

from cliquescope.core.arrays import Bools
from cliquescope.core.errors import QueryError
from cliquescope.query import syntax as s
from cliquescope.query.aggregates import AGGREGATES
from cliquescope.query.binder import bind, constant, predicate
from cliquescope.query.diversity import DiversePicker
from cliquescope.query.entities import look_up
from cliquescope.query.grouping import Grouping
from cliquescope.query.ranking import Ranking, SortKey
from cliquescope.query.rows import EVERYTHING, PushdownHints, Rows, Stream
from cliquescope.query.scope import Bound, Scope, is_random, variables_in
from cliquescope.query.values import node_column, type_of


def bind_projection(clause: s.Projection, scope: Scope, source: Stream) -> tuple[Scope, Stream]:
    items = _items(clause, scope)
    skip = _count(clause.skip, scope, "SKIP") or 0
    limit = _count(clause.limit, scope, "LIMIT")
    stop = None if limit is None else skip + limit
    if clause.distinct or any(_aggregates(item.expression) for item in items):
        inner, outputs, source = _group(
            clause, items, scope, source, None if clause.order else stop
        )
    else:
        inner, outputs = scope, {item.name: bind(item.expression, scope) for item in items}
        for item in filter(is_random, items):  # Drawn once, whoever reads it.
            outputs[item.name], source = _stored(outputs[item.name], scope, source)
    inner = replace(inner, variables={**inner.variables, **outputs})
    if clause.order or clause.diversity:
        source = _order(clause, inner, source, stop)
    where = predicate(clause.where, inner) if clause.where else None
    return _project(outputs, scope, source, (skip, stop), where)


def _stored(bound: Bound, scope: Scope, source: Stream) -> tuple[Bound, Stream]:
    """Compute a value into a new column of the stream, so that all its readers see the same."""
    number = scope.context.new_column()
    return bound.stored_in(number), lambda _: (
        rows.extend({number: bound.run(rows)}) for rows in source(EVERYTHING)
    )


def _items(clause: s.Projection, scope: Scope) -> list[s.Item]:
    """List the clause's items, with `*` expanded, and check that their names differ."""
    items = list(clause.items)
    if clause.star:
        named = {item.name for item in items}
        kept = sorted(scope.variables.keys() - named)
        items = [s.Item(clause.span, s.Variable(clause.span, name), None) for name in kept] + items
    names = set()
    for item in items:
        if item.name in names:
            raise QueryError(
                f"Two columns are named `{item.name}`", "rename one with AS.", item.span
            )
        names.add(item.name)
    return items


def _count(expression: s.Expression | None, scope: Scope, keyword: str) -> int | None:
    if expression is None:
        return None
    value = constant(expression, scope, keyword)
    if type(value) is not int or value < 0:
        raise QueryError(
            f"{keyword} needs a whole number, 0 or more, not {value!r}", span=expression.span
        )
    return value


def _aggregates(expression: s.Syntax) -> list[s.Call]:
    if isinstance(expression, s.Call) and expression.name in AGGREGATES:
        return [expression]
    if isinstance(expression, s.Subquery):
        return []
    if isinstance(expression, s.Comprehension):
        return _aggregates(expression.source)
    return [call for child in expression.children() for call in _aggregates(child)]


def _group(
    clause: s.Projection, items: list[s.Item], scope: Scope, source: Stream, enough: int | None
) -> tuple[Scope, dict[str, Bound], Stream]:
    """Bind the grouping of a clause. After it, only the keys and the aggregates can be read."""
    grouping = Grouping(scope)
    keys = [item for item in items if not _aggregates(item.expression)]
    computed: dict[s.Expression, Bound] = {}
    nodes = []
    for item in keys:
        bound = bind(item.expression, scope)
        number, computed[item.expression] = grouping.key(bound)
        if bound.type == "node":
            nodes.append(number)
    for item in items:
        for call in _aggregates(item.expression):
            if call not in computed:
                computed[call] = grouping.aggregate(call)
    grouped = Scope(scope.context, {}, computed, tuple(nodes))
    outputs = {item.name: _bind_grouped(item.expression, grouped, scope) for item in items}
    # An alias hides the variable of the same name from ORDER BY.
    visible = {
        expression: bound
        for expression, bound in computed.items()
        if not (isinstance(expression, s.Variable) and expression.name in outputs)
    }
    used = None if any(map(is_random, items)) else variables_in(*items)
    return replace(grouped, computed=visible), outputs, lambda _: grouping.run(source, used, enough)


def _bind_beside_aggregates(expression: s.Expression, scope: Scope) -> Bound:
    """Bind an expression that may hold aggregates.

    Next to an aggregate, Neo4j recognises only keys that are variables or properties.
    """
    if _aggregates(expression):
        plain = {
            key: bound
            for key, bound in scope.computed.items()
            if _aggregates(key)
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


def _order(clause: s.Projection, scope: Scope, source: Stream, stop: int | None) -> Stream:
    keys = [
        SortKey(
            scope.context.new_column(),
            _bind_beside_aggregates(key.expression, scope),
            key.descending,
        )
        for key in clause.order
    ]
    ranking = Ranking(keys, scope.nodes)
    if clause.diversity is None:
        return lambda _: ranking.top(source, stop)
    span, diversity = clause.diversity.span, constant(clause.diversity, scope, "DIVERSITY")
    if stop is None or not keys or not keys[0].descending:
        raise QueryError(
            "DIVERSITY needs a ranking", "write `ORDER BY score DESC LIMIT 10 DIVERSITY 0.5`.", span
        )
    if (
        not isinstance(diversity, int | float)
        or isinstance(diversity, bool)
        or not 0 <= diversity <= 1
    ):
        raise QueryError("DIVERSITY needs a number from 0 to 1", span=span)
    if not scope.nodes:
        raise QueryError(
            "DIVERSITY needs rows that hold nodes", "keep the nodes or the clique as columns.", span
        )
    return lambda _: DiversePicker(ranking, diversity, span).pick(source, stop)


def _window(batches: Iterator[Rows], skip: int, stop: int | None) -> Iterator[Rows]:
    seen = 0
    for rows in batches:
        kept = rows.slice(max(0, skip - seen), rows.height if stop is None else stop - seen)
        if kept.height:
            yield kept
        seen += rows.height
        if stop is not None and seen >= stop:
            return


def _project(
    outputs: dict[str, Bound],
    scope: Scope,
    source: Stream,
    window: tuple[int, int | None],
    where: Callable[[Rows], Bools] | None,
) -> tuple[Scope, Stream]:
    """Apply SKIP, LIMIT and WHERE, then compute the outputs, which are the new scope."""
    context = scope.context
    skip, stop = window
    columns = {context.new_column(): bound for bound in outputs.values()}
    variables = {
        name: bound.stored_in(number)
        for name, (number, bound) in zip(outputs, columns.items(), strict=True)
    }
    nodes = [number for number, bound in columns.items() if bound.type == "node"]
    members: dict[int, tuple[int, int]] = {}
    whole = next((number for number, bound in columns.items() if bound.matched), None)
    if whole is not None:
        # The match's nodes stand for the row, whichever of them are named beside it.
        matched = columns[whole].matched
        assert matched
        members = {context.new_column(): (whole, slot) for slot in range(len(matched.shape.slots))}
        nodes = list(members)

    def member(match: pl.Series, slot: int) -> pl.Series:
        step = 2 if type_of(match) == "path" else 1
        return look_up(match, lambda ids: node_column(ids[:, step * slot]))

    def run(_: PushdownHints) -> Iterator[Rows]:
        if stop == 0:
            return
        for rows in _window(source(EVERYTHING), skip, stop):
            rows = rows.filter(where(rows)) if where else rows
            if rows.height:
                values = {number: bound.column(rows) for number, bound in columns.items()}
                values |= {
                    number: member(values[match], slot) for number, (match, slot) in members.items()
                }
                yield Rows(values, rows.height)

    return Scope(context, variables, nodes=tuple(nodes)), run
