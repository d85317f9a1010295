"""Binds expressions: checks their names and types, and turns them into functions of rows.

    bound = bind(expression, scope)  # The syntax tree of `p.born + 1`.
    column = bound.column(rows)  # A polars series with a value for each row.

`bind` runs before any row exists, so that is when an undefined `p` is an error. It gives a `Bound`,
which runs on a whole batch of rows at once. Each kind of expression registers its binding with
`bind_kind`: operators here, and others in `properties`, `collections`, `calls` and `subqueries`.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, singledispatch

import numpy as np
import polars as pl

from cliquescope.core.arrays import Bools, Ints
from cliquescope.core.errors import QueryError, Span, suggest, unless_a_row_fails
from cliquescope.core.runtime.limits import check_time
from cliquescope.core.values.columns import nulls
from cliquescope.query import syntax as s
from cliquescope.query.expressions import entities, overloads
from cliquescope.query.expressions.operators import COMPARISONS
from cliquescope.query.rows import ONE_ROW, Rows
from cliquescope.query.scope import Bound, Scope, located
from cliquescope.query.values.columns import (
    by_type,
    holds_objects,
    is_true,
    merge,
    to_values,
    type_of,
    type_of_value,
)
from cliquescope.query.values.lists import flatten
from cliquescope.query.values.parameters import constant_column
from cliquescope.query.values.types import NUMBER, Type

_HOW_TO_WRITE = {
    Type.TEXT: "put the value in quotes: '7' in a query, and --param 'id=\"7\"' in a shell.",
    Type.INTEGER: "write the number without quotes.",
    Type.FLOAT: "write the number without quotes.",
    Type.BOOLEAN: "write true or false.",
    Type.DATE: "write date('2024-01-31').",
    Type.DATETIME: "write localdatetime('2024-01-31T18:30').",
    Type.INSTANT: "write datetime('2024-01-31T18:30Z').",
    Type.TIME: "write localtime('18:30').",
    Type.DURATION: "write duration('PT1H30M').",
    Type.LIST: "test for a member with `'member' IN` the property.",
}


def bind(expression: s.Expression, scope: Scope) -> Bound:
    """Bind an expression, or reuse the grouping key or aggregate that already computes it."""
    if scope.computed and expression in scope.computed:
        return scope.computed[expression]
    with located(expression.span):
        return bind_kind(expression, scope)


@singledispatch
def bind_kind(expression: s.Expression, scope: Scope) -> Bound:
    """Bind an expression by its class. Each kind of expression registers its binding here."""
    raise QueryError("This expression is not supported")


def bind_constant(expression: s.Expression, scope: Scope, purpose: str) -> Callable[[], object]:
    """Bind an expression that must not depend on the row. `purpose` names it in errors."""
    for part in expression.walk():
        if isinstance(part, s.Subquery):
            raise QueryError(f"{purpose} cannot depend on the graph", span=part.span)
        if isinstance(part, s.Variable) and part.name in scope.variables:
            raise QueryError(
                f"{purpose} cannot depend on a variable", "use a literal or a parameter.", part.span
            )
    bound = bind(expression, Scope(scope.context))
    return lambda: to_values(bound.run(ONE_ROW))[0]


def constant(expression: s.Expression, scope: Scope, purpose: str) -> object:
    """Evaluate such an expression now. A plan that a changing value shapes is not kept."""
    if any(isinstance(part, s.Parameter | s.Call) for part in expression.walk()):
        scope.context.is_reusable = False
    return bind_constant(expression, scope, purpose)()


def predicate(expression: s.Expression, scope: Scope) -> Callable[[Rows], Bools]:
    """Bind a condition as a function that marks the rows where it is true, not false or null."""
    bound = bind(expression, scope)

    def check(found: Type | None) -> None:
        if found not in (None, Type.NULL, Type.BOOLEAN):
            raise QueryError(
                f"A condition must give true or false, not {found}", span=expression.span
            )

    def boolean(column: pl.Series) -> pl.Series:
        if isinstance(column.dtype, pl.Boolean):
            return column
        if column.null_count() == len(column):
            return nulls(len(column))
        check(type_of(column))
        return column

    check(bound.type)
    return lambda rows: is_true(by_type(boolean, [bound.run(rows)]), rows.height)


def applying(
    function: Callable[..., pl.Series],
    operands: Sequence[Bound],
    span: Span,
    type: Type | None = None,
) -> Bound:
    """Bind a function of the operands' columns. Its errors point at `span`."""

    def run(rows: Rows) -> pl.Series:
        check_time()
        columns = [operand.run(rows) for operand in operands]
        with located(span):
            return function(*columns)

    return Bound(run, type)


def overloaded(name: str, operands: Sequence[Bound], span: Span) -> Bound:
    """Bind a registered operator or function, checking the types that are known already."""
    overloads.find_form(name, *(operand.type for operand in operands))
    return applying(lambda *columns: overloads.apply(name, *columns), operands, span)


def literal(value: object) -> Bound:
    """Bind a value that every row has."""
    column = constant_column(value)
    return Bound(lambda _: column, type_of(column))


@bind_kind.register
def _literal(expression: s.Literal, scope: Scope) -> Bound:
    return literal(expression.value)


@bind_kind.register
def _parameter(expression: s.Parameter, scope: Scope) -> Bound:
    context, name = scope.context, expression.name
    context.parameter_types[name] = type_of(context.parameter(name))
    return Bound(lambda _: context.parameter(name), context.parameter_types[name])


@bind_kind.register
def _variable(expression: s.Variable, scope: Scope) -> Bound:
    if expression.name not in scope.variables:
        if expression.name.lower() in (
            "inf",
            "infinity",
            "nan",
        ):  # No keywords, so they can be names.
            return literal(float(expression.name))
        raise QueryError(
            f"The variable `{expression.name}` is not defined here",
            suggest(expression.name, filter(str.isprintable, scope.variables), "variables"),
        )
    return scope.variables[expression.name]


@bind_kind.register
def _operation(expression: s.Operation, scope: Scope) -> Bound:
    name, operands = expression.operator, [bind(operand, scope) for operand in expression.operands]
    if name in ("AND", "OR", "XOR"):
        return _connective(name, operands, expression.span)
    if name in COMPARISONS:
        return _comparison(name, operands, expression.span)
    if name == "IN" and operands[0].attribute:
        _check_listed(operands[0], expression, scope)
    elif name in ("STARTS", "ENDS", "CONTAINS", "=~"):
        _check_comparable(operands[0], literal(""))
    elif name == "[]":
        bound = applying(lambda *columns: _subscript(scope, *columns), operands, expression.span)
        return operands[0].item.read_by(bound.run) if operands[0].item else bound
    bound = overloaded(name, operands, expression.span)
    return replace(bound, type=Type.LIST, item=operands[0].item) if name == "[..]" else bound


def _comparison(name: str, operands: list[Bound], span: Span) -> Bound:
    def check(first: Bound, second: Bound) -> None:
        _check_comparable(first, second)
        _check_comparable(second, first)
        if (
            name not in ("=", "<>")
            and first.type == second.type == Type.DURATION
            and (first.attribute or second.attribute)
        ):
            raise QueryError(
                "Durations have no order, since days and months vary in length",
                "compare a field, as in `d.days * 24 + d.hours > 2`.",
            )

    def compare(*columns: pl.Series) -> pl.Series:
        # The type of a computed value shows only now.
        typed = []
        for bound, column in zip(operands, columns, strict=True):
            if bound.type or holds_objects(column):
                typed.append(bound)
            else:
                typed.append(replace(bound, type=type_of(column)))
        check(*typed)
        return overloads.apply(name, *columns)

    check(*operands)
    if all(bound.type for bound in operands) or not any(bound.attribute for bound in operands):
        return applying(partial(overloads.apply, name), operands, span, Type.BOOLEAN)
    return applying(compare, operands, span, Type.BOOLEAN)


def _check_comparable(stored: Bound, other: Bound) -> None:
    """Refuse to compare a stored property with a value of another type.

    In Neo4j such a test is quietly never true.
    """
    types = {stored.type, other.type}
    if stored.attribute and len(types) > 1 and types != NUMBER and not types & {None, Type.NULL}:
        raise QueryError(
            f"{stored.attribute} holds {stored.type} values, "
            f"but is compared with a value of type {other.type}",
            _HOW_TO_WRITE.get(stored.type or Type.OTHER, ""),
        )


def _check_listed(stored: Bound, test: s.Operation, scope: Scope) -> None:
    """Check before each run that a stored property can be compared with a constant list's items."""
    _, items = test.operands
    if not all(isinstance(part, s.Literal | s.ListLiteral | s.Parameter) for part in items.walk()):
        return
    lists = bind(items, scope)

    def check() -> None:
        _, members = flatten(lists.run(ONE_ROW))
        types = set(map(type_of_value, members)) if holds_objects(members) else {type_of(members)}
        with located(test.span):
            for found in types if len(members) else ():
                _check_comparable(stored, replace(stored, type=found))

    if lists.type is Type.LIST:
        scope.context.checks.append(check)


def _subscript(scope: Scope, subject: pl.Series, index: pl.Series) -> pl.Series:
    def read(whole: pl.Series, at: pl.Series) -> pl.Series:
        if type_of(whole) in (Type.NODE, Type.RELATIONSHIP):
            whole = entities.describe(scope.context, "properties", whole)
        return overloads.apply("[]", whole, at)

    return by_type(read, [subject, index])


def _connective(name: str, operands: list[Bound], span: Span) -> Bound:
    """Bind AND, OR or XOR over two or more operands."""
    for term in operands:
        overloads.find_form(name, term.type, Type.BOOLEAN)

    def run(rows: Rows) -> pl.Series:
        outcome = operands[0].run(rows)
        for operand in operands[1:]:
            other = unless_a_row_fails(partial(operand.run, rows))
            if other is None:  # Rows that are decided already must not fail.
                decided = is_true(
                    overloads.apply("=", outcome, pl.Series([name == "OR"])), rows.height
                )
                other = _partly(rows, [(np.flatnonzero(~decided | (name == "XOR")), operand)])
            with located(span):
                outcome = overloads.apply(name, outcome, other)
        return outcome

    return Bound(run, Type.BOOLEAN)


def _partly(rows: Rows, parts: Sequence[tuple[Ints, Bound]]) -> pl.Series:
    """Run each expression on its own rows only. The other rows get null."""
    rest = np.ones(rows.height, np.bool_)
    columns = []
    for chosen, bound in parts:
        rest[chosen] = False
        if len(chosen):
            columns.append((chosen, bound.run(rows.take(chosen))))
    return merge([*columns, (np.flatnonzero(rest), nulls(1))])


@bind_kind.register
def _case(expression: s.Case, scope: Scope) -> Bound:
    branches = [(predicate(test, scope), bind(value, scope)) for test, value in expression.branches]
    default = bind(expression.default, scope) if expression.default else literal(None)

    def run(rows: Rows) -> pl.Series:
        parts, undecided = [], np.arange(rows.height)
        for test, value in branches:
            if len(undecided):
                passed = test(rows if len(undecided) == rows.height else rows.take(undecided))
                parts.append((undecided[passed], value))
                undecided = undecided[~passed]
        return _partly(rows, [*parts, (undecided, default)])

    return Bound(run)
