"""Binds what makes or walks through lists and maps: literals, comprehensions and `reduce`."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from cliquescope.core.arrays import Bools, Int64s, offsets_of, spread
from cliquescope.core.errors import QueryError
from cliquescope.core.runtime import tasks
from cliquescope.core.runtime.limits import check_time, require_memory
from cliquescope.core.values.columns import take
from cliquescope.query import syntax as s
from cliquescope.query.expressions import entities, overloads
from cliquescope.query.expressions.binder import applying, bind, bind_kind, literal, predicate
from cliquescope.query.rows import Rows
from cliquescope.query.scope import Bound, Scope, in_column, located
from cliquescope.query.values.columns import BYTES_PER_CELL, from_values, join, merge, missing, pick
from cliquescope.query.values.lists import distinct_lists, flatten, list_of, map_of, nest, owners_of
from cliquescope.query.values.types import ENTITY, Type


@bind_kind.register
def _list(expression: s.ListLiteral, scope: Scope) -> Bound:
    if all(isinstance(item, s.Literal) for item in expression.items):
        return literal([item.value for item in expression.items if isinstance(item, s.Literal)])
    items = [bind(item, scope) for item in expression.items]
    bound = applying(list_of, items, expression.span, Type.LIST)
    if {item.type for item in items} in ({Type.NODE}, {Type.RELATIONSHIP}):
        return replace(bound, item=Bound(items[0].run, items[0].type))
    return bound


@bind_kind.register
def _map(expression: s.MapLiteral, scope: Scope) -> Bound:
    names = [name.text for name, _ in expression.entries]
    values = [bind(value, scope) for _, value in expression.entries]

    def build(*columns: pl.Series) -> pl.Series:
        return map_of(dict(zip(names, columns, strict=True)))

    return applying(build, values, expression.span, Type.MAP)


@bind_kind.register
def _map_projection(expression: s.MapProjection, scope: Scope) -> Bound:
    subject, entries = bind(expression.subject, scope), bind(expression.entries, scope)
    if subject.type not in (None, Type.NULL, Type.MAP, *ENTITY):
        raise QueryError(f"A value of type {subject.type} has no properties")

    def run(rows: Rows) -> pl.Series:
        subjects = subject.column(rows)
        absent = missing(subjects)
        if absent.all():
            return subjects.clear(1)
        maps = entries.column(rows.filter(~absent))
        if expression.has_all_properties:
            with located(expression.span):
                own = entities.describe(scope.context, "properties", subjects.drop_nulls())
            maps = overloads.map_rows(operator.or_, own, maps)
        if not absent.any():
            return maps
        return merge(
            [(np.flatnonzero(~absent), maps), (np.flatnonzero(absent), from_values([None]))]
        )

    return Bound(run, Type.MAP)


class _Lists(NamedTuple):
    """Some rows with their lists: the size of each, the items of all, and which are null."""

    rows: Rows
    sizes: Int64s
    items: pl.Series
    absent: Bools


class _Walk:
    """The `x IN list` of a comprehension or a `reduce`. `scope` has `x`."""

    def __init__(
        self, variable: str, lists: s.Expression, scope: Scope, *uses: s.Syntax | None
    ) -> None:
        self._lists, self._span, self._outer = bind(lists, scope), lists.span, scope
        if self._lists.type not in (None, Type.NULL, Type.LIST):
            raise QueryError(f"Expected a list, not {self._lists.type}", span=lists.span)
        self.number = scope.context.new_column()
        self.item = self._lists.items_in(self.number)
        self.scope = scope.shadow(variable, self.item)
        self._read = s.variables_in(*uses)

    def in_parts(self, rows: Rows, evaluate: Callable[[_Lists], pl.Series]) -> pl.Series:
        """Evaluate something of the rows' lists, for a bounded number of items at a time."""
        lists = self._lists.run(rows)
        distinct, places = distinct_lists(lists)
        places = np.broadcast_to(places, rows.height)
        with located(self._span):
            sizes, items = flatten(distinct)
        starts, sizes, absent = offsets_of(sizes)[places], sizes[places], missing(distinct)[places]
        parts = []
        for first, last in tasks.ranges(offsets_of(sizes)):
            check_time()
            own = slice(first, last)
            _, chosen = spread(starts[own], sizes[own])
            parts.append(
                evaluate(
                    _Lists(rows.slice(first, last), sizes[own], pick(items, chosen), absent[own])
                )
            )
            require_memory(sum(Rows({0: part}, len(part)).size for part in parts))
        return join(parts)

    def rows(self, rows: Rows, owners: Int64s, items: pl.Series) -> Rows:
        """Make a row for each item, with what is read of the row that it came from."""
        # An alias of a WITH reads other variables' columns, so only a plain scope can lose some.
        variables = self._outer.variables
        if not self._outer.computed and all(
            variables[name].stored is not None for name in self._read & variables.keys()
        ):
            needed = {variables[name].stored for name in self._read & variables.keys()}
            rows = Rows({n: rows.columns[n] for n in needed if n is not None}, rows.height)
        require_memory(len(items) * BYTES_PER_CELL * (1 + len(rows.columns)))
        taken = rows.take(owners)
        return Rows(taken.columns | {self.number: items}, len(items))


@bind_kind.register
def _comprehension(expression: s.Comprehension, scope: Scope) -> Bound:
    uses = expression.where, expression.projection
    walk = _Walk(expression.variable, expression.source, scope, *uses)
    where = predicate(expression.where, walk.scope) if expression.where else None
    projection = bind(expression.projection, walk.scope) if expression.projection else walk.item

    def evaluate(lists: _Lists) -> pl.Series:
        rows, sizes, values, absent = lists
        owners = owners_of(sizes)
        items = walk.rows(rows, owners, values)
        if where and items.height:
            kept = where(items)
            items, sizes = items.filter(kept), np.bincount(owners[kept], minlength=rows.height)
        values = projection.column(items) if items.height else from_values([])
        return nest(values, sizes, absent)

    return Bound(lambda rows: walk.in_parts(rows, evaluate), Type.LIST, item=projection.as_item)


@bind_kind.register
def _reduce(expression: s.Reduce, scope: Scope) -> Bound:
    initial, total = bind(expression.initial, scope), scope.context.new_column()
    walk = _Walk(expression.variable, expression.source, scope, expression.step)
    inner = walk.scope.shadow(expression.accumulator, in_column(total))
    step, term = bind(expression.step, inner), _added_term(expression, inner)

    def evaluate(lists: _Lists) -> pl.Series:
        rows, sizes, items, absent = lists
        totals = initial.column(rows)
        if term and len(items):
            terms = term.column(walk.rows(rows, owners_of(sizes), items))
            if (sums := _sums(totals, terms, sizes)) is not None and not absent.any():
                return sums

        def advance(active: Int64s, so_far: pl.Series, places: Int64s) -> pl.Series:
            current = walk.rows(rows, active, pick(items, places))
            return step.column(Rows(current.columns | {total: so_far}, len(active)))

        parts = [(np.flatnonzero(absent), from_values([None]))]
        active = np.flatnonzero(~absent)
        parts += _step_by_step(active, pick(totals, active), sizes, advance)
        return merge([part for part in parts if len(part[0])])

    return Bound(lambda rows: walk.in_parts(rows, evaluate))


def _step_by_step(
    active: Int64s,
    totals: pl.Series,
    sizes: Int64s,
    advance: Callable[[Int64s, pl.Series, Int64s], pl.Series],
) -> Iterator[tuple[Int64s, pl.Series]]:
    """Take all lists' first items, then their second ones. Yield the rows as their lists end."""
    starts, place = offsets_of(sizes), 0
    while len(active):
        check_time()
        goes_on = sizes[active] > place
        if not goes_on.all():
            yield active[~goes_on], take(totals, np.flatnonzero(~goes_on))
            active, totals = active[goes_on], take(totals, np.flatnonzero(goes_on))
        if len(active):
            totals = advance(active, totals, starts[active] + place)
        place += 1


def _added_term(expression: s.Reduce, scope: Scope) -> Bound | None:
    """Bind the `term` of a step `total + term`, which can be worked out for all items at once."""
    match expression.step:
        case s.Operation(operator="+", operands=(s.Variable(name=name), term)):
            if name == expression.accumulator and name not in s.variables_in(term):
                return bind(term, scope)
    return None


def _sums(totals: pl.Series, terms: pl.Series, sizes: Int64s) -> pl.Series | None:
    """Add each row's terms to its total, if Python adds such values as the language does."""
    types = {totals.dtype, terms.dtype}
    is_plain = types <= {pl.Int64(), pl.Float64()} or types == {pl.String()}
    if not is_plain or totals.has_nulls() or terms.has_nulls():
        return None
    if types == {pl.Int64()}:
        most = sum(
            float(np.abs(column.to_numpy().astype(float)).sum()) for column in (totals, terms)
        )
        if most >= 2.0**62:  # It may overflow.
            return None
    listed, spans = terms.to_list(), pairwise(offsets_of(sizes).tolist())
    pairs = zip(totals.to_list(), spans, strict=True)
    return from_values(
        [reduce(operator.add, listed[start:end], first) for first, (start, end) in pairs]
    )
