"""Binds expressions: checks their names and types, and turns them into functions of rows.

    bound = bind(expression, scope)  # The syntax tree of `p.born + 1`.
    column = bound.column(rows)  # A polars series with a value for each row.

`bind` runs before any row exists, so that is when an undefined `p` is an error. It gives a `Bound`,
which runs on a whole batch of rows at once. Each kind of expression registers its binding with
`bind_kind`: most here, calls in `calls`, and subqueries in `match_pattern`.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, singledispatch

import numpy as np
import polars as pl

from cliquescope.core.arrays import Bools, Ints, offsets_of
from cliquescope.core.errors import QueryError, Span, suggest, unless_a_row_fails
from cliquescope.core.graph.derived import derived
from cliquescope.core.graph.nodes import row_of
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.runtime.limits import check_time, require_memory
from cliquescope.core.values.columns import nulls, take
from cliquescope.query import entities, overloads
from cliquescope.query import syntax as s
from cliquescope.query.operators import COMPARISONS
from cliquescope.query.ordering import group_rows
from cliquescope.query.parameters import query_value
from cliquescope.query.rows import ONE_ROW, Rows
from cliquescope.query.scope import Bound, Scope, located, reader
from cliquescope.query.temporal import FIELDS
from cliquescope.query.values import (
    BYTES_PER_ITEM,
    NUMBER,
    by_type,
    from_values,
    is_true,
    merge,
    to_values,
    type_of,
    type_of_value,
)

_HOW_TO_WRITE = {
    "text": "put the value in quotes: '7' in a query, and --param 'id=\"7\"' in a shell.",
    "integer": "write the number without quotes.",
    "float": "write the number without quotes.",
    "boolean": "write true or false.",
    "date": "write date('2024-01-31').",
    "datetime": "write localdatetime('2024-01-31T18:30').",
    "instant": "write datetime('2024-01-31T18:30Z').",
    "time": "write localtime('18:30').",
    "duration": "write duration('PT1H30M').",
    "list": "test for a member with `'member' IN` the property.",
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


def constant(expression: s.Expression, scope: Scope, purpose: str) -> object:
    """Evaluate an expression that must not depend on the row. `purpose` names it in errors."""
    for part in expression.walk():
        if isinstance(part, s.Subquery):
            raise QueryError(f"{purpose} cannot depend on the graph", span=part.span)
        if isinstance(part, s.Variable) and part.name in scope.variables:
            raise QueryError(
                f"{purpose} cannot depend on a variable", "use a literal or a parameter.", part.span
            )
    return to_values(bind(expression, Scope(scope.context)).run(ONE_ROW))[0]


def predicate(expression: s.Expression, scope: Scope) -> Callable[[Rows], Bools]:
    """Bind a condition as a function that marks the rows where it is true, not false or null."""
    bound = bind(expression, scope)

    def check(found: str | None) -> None:
        if found not in (None, "null", "boolean"):
            raise QueryError(
                f"A condition must give true or false, not {found}", span=expression.span
            )

    def boolean(column: pl.Series) -> pl.Series:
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
    type: str | None = None,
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
    overloads.find_form(name, [operand.type for operand in operands])
    return applying(lambda *columns: overloads.apply(name, *columns), operands, span)


def _value(value: object) -> Bound:
    column = from_values([query_value(value)])
    return Bound(lambda _: column, type_of(column))


@bind_kind.register
def _literal(expression: s.Literal, scope: Scope) -> Bound:
    return _value(expression.value)


@bind_kind.register
def _parameter(expression: s.Parameter, scope: Scope) -> Bound:
    given = scope.context.parameters
    if expression.name not in given:
        hint = "pass it with the query, under its name without the `$`."
        raise QueryError(f"No value was given for `${expression.name}`", hint)
    return _value(given[expression.name])


@bind_kind.register
def _variable(expression: s.Variable, scope: Scope) -> Bound:
    if expression.name not in scope.variables:
        raise QueryError(
            f"The variable `{expression.name}` is not defined here",
            suggest(expression.name, scope.variables, "variables"),
        )
    return scope.variables[expression.name]


@bind_kind.register
def _property(expression: s.Property, scope: Scope) -> Bound:
    subject, name, context = bind(expression.subject, scope), expression.name.text, scope.context
    if subject.type not in (None, "null", "node", "relationship", "map", *FIELDS):
        raise QueryError(f"A value of type {subject.type} has no property `{name}`")
    bound = applying(
        lambda column: entities.property_of(context, column, name), [subject], expression.span
    )
    snapshot = context.snapshot
    if subject.nodes is not None and len(subject.nodes.tables) == 1:
        bound = _from_one_table(snapshot, subject.nodes.tables[0], subject, name)
    if subject.type not in ("node", "relationship") or not context.strict:
        return bound
    if subject.type == "relationship":
        edge_tables = [
            table
            for table in snapshot.edge_tables
            if not subject.types or table.type in subject.types
        ]
        known = [snapshot.reader.properties(table) for table in edge_tables]
        owner, role = " or ".join(subject.types or ["relationship"]), "property"
        having = [table for table, names in zip(edge_tables, known, strict=True) if name in names]
        columns = [edges.properties[name] for edges in snapshot.edges(having, properties=True)]
    else:
        numbers = subject.nodes.tables if subject.nodes is not None else range(len(snapshot.tables))
        known = [snapshot.reader.properties(snapshot.tables[number]) for number in numbers]
        tables = [
            snapshot.tables[number]
            for number, names in zip(numbers, known, strict=True)
            if name in names
        ]
        labels = subject.nodes.labels if subject.nodes is not None else None
        owner = " or ".join(labels or ["node"])
        role = "key" if all(table.key == name for table in tables) else "property"
        columns = [snapshot.columns(table, [name])[0] for table in tables]
    if not columns:
        hint = suggest(name, (known_name for names in known for known_name in names), "properties")
        raise QueryError(f"No {owner} has the property `{name}`", hint, expression.name.span)
    if len({column.dtype for column in columns}) > 1 or columns[0].dtype in (pl.Object, pl.Null):
        return bound
    return replace(bound, type=type_of(columns[0]), attribute=f"The {role} `{name}`")


@derived("codes")
def _text_codes(snapshot: Snapshot, label: str, name: str) -> tuple[pl.Series, pl.Series]:
    """Number a property's distinct values. Gives each node's number, and each number's value."""
    (column,) = snapshot.columns(snapshot.table(label), [name])
    groups, firsts = group_rows([column], len(column))
    return pl.Series(groups), take(column, firsts)


def _from_one_table(snapshot: Snapshot, table: int, subject: Bound, name: str) -> Bound:
    """Bind a property of one table's nodes: the usual case, in which no table is looked up."""
    schema = snapshot.tables[table]
    (column,) = snapshot.columns(schema, [name])

    def reading(values: pl.Series) -> Bound:
        return Bound(
            lambda rows: entities.look_up(subject.run(rows), lambda ids: take(values, row_of(ids)))
        )

    def coded() -> tuple[Bound, pl.Series]:
        codes, texts = _text_codes(snapshot, schema.label, name)
        # A null node has the same value as a node without the property.
        texts = texts if texts.has_nulls() else texts.clone().extend_constant(None, 1)
        missing, read = texts.is_null().arg_max(), reading(codes).run

        def run(rows: Rows) -> pl.Series:
            found = read(rows)
            return found.cast(pl.Int64).fill_null(missing) if found.has_nulls() else found

        return Bound(run), texts

    return replace(reading(column), coded=coded if column.dtype == pl.String else None)


@bind_kind.register
def _has_labels(expression: s.HasLabels, scope: Scope) -> Bound:
    context, subject = scope.context, bind(expression.subject, scope)
    known = context.types if subject.type == "relationship" else context.labels
    labels = known(expression.labels) or ()

    def test(column: pl.Series) -> pl.Series:
        if type_of(column) == "relationship":
            return overloads.map_rows(
                lambda name: labels == (name,), entities.describe(context, "type", column)
            )
        if type_of(column) not in ("node", "null"):
            raise QueryError(f"A value of type {type_of(column)} has no labels")
        return entities.look_up(
            column, lambda ids: pl.Series(entities.has_labels(context, ids, labels))
        )

    return applying(
        lambda column: by_type(test, [column]),
        [subject],
        expression.span,
        "boolean",
    )


@bind_kind.register
def _operation(expression: s.Operation, scope: Scope) -> Bound:
    name, operands = expression.operator, [bind(operand, scope) for operand in expression.operands]
    if name in ("AND", "OR", "XOR"):
        return _connective(name, operands, expression.span)
    if name in COMPARISONS:
        return _comparison(name, operands, expression.span)
    if name == "IN" and operands[0].attribute:
        _check_listed(operands[0], expression.operands[1], scope)
    elif name in ("STARTS", "ENDS", "CONTAINS", "=~"):
        _check_comparable(operands[0], _value(""))
    elif name == "[]":
        return applying(lambda *columns: _subscript(scope, *columns), operands, expression.span)
    return overloaded(name, operands, expression.span)


def _comparison(name: str, operands: list[Bound], span: Span) -> Bound:
    def check(first: Bound, second: Bound) -> None:
        _check_comparable(first, second)
        _check_comparable(second, first)
        if (
            name not in ("=", "<>")
            and first.type == second.type == "duration"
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
            if bound.type or column.dtype == pl.Object:
                typed.append(bound)
            else:
                typed.append(replace(bound, type=type_of(column)))
        check(*typed)
        return overloads.apply(name, *columns)

    check(*operands)
    return applying(compare, operands, span, "boolean")


def _check_comparable(stored: Bound, other: Bound) -> None:
    """Refuse to compare a stored property with a value of another type.

    In Neo4j such a test is quietly never true.
    """
    types = {stored.type, other.type}
    if stored.attribute and len(types) > 1 and types != NUMBER and not types & {None, "null"}:
        raise QueryError(
            f"{stored.attribute} holds {stored.type} values, "
            f"but is compared with a value of type {other.type}",
            _HOW_TO_WRITE.get(str(stored.type), ""),
        )


def _check_listed(stored: Bound, items: s.Expression, scope: Scope) -> None:
    """Check that a stored property can be compared with the items of a constant list."""
    if all(isinstance(part, s.Literal | s.ListLiteral | s.Parameter) for part in items.walk()):
        listed = constant(items, scope, "The list")
        if isinstance(listed, list):
            for found in set(map(type_of_value, listed)):
                _check_comparable(stored, replace(stored, type=found))


def _subscript(scope: Scope, subject: pl.Series, index: pl.Series) -> pl.Series:
    def read(whole: pl.Series, at: pl.Series) -> pl.Series:
        if type_of(whole) in ("node", "relationship"):
            whole = entities.describe(scope.context, "properties", whole)
        return overloads.apply("[]", whole, at)

    return by_type(read, [subject, index])


def _connective(name: str, operands: list[Bound], span: Span) -> Bound:
    """Bind AND, OR or XOR over two or more operands."""
    for term in operands:
        overloads.find_form(name, [term.type, "boolean"])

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

    return Bound(run, "boolean")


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
    default = bind(expression.default, scope) if expression.default else _value(None)

    def run(rows: Rows) -> pl.Series:
        parts, undecided = [], np.arange(rows.height)
        for test, value in branches:
            if len(undecided):
                passed = test(rows if len(undecided) == rows.height else rows.take(undecided))
                parts.append((undecided[passed], value))
                undecided = undecided[~passed]
        return _partly(rows, [*parts, (undecided, default)])

    return Bound(run)


def _collection(
    build: Callable[..., object], parts: Sequence[s.Expression], scope: Scope, span: Span, type: str
) -> Bound:
    if all(isinstance(part, s.Literal) for part in parts):
        return _value(build(*(part.value for part in parts if isinstance(part, s.Literal))))
    operands = [bind(part, scope) for part in parts]
    return applying(
        lambda *columns: overloads.map_rows(build, *columns, takes_null=True), operands, span, type
    )


@bind_kind.register
def _list(expression: s.ListLiteral, scope: Scope) -> Bound:
    return _collection(lambda *items: list(items), expression.items, scope, expression.span, "list")


@bind_kind.register
def _map(expression: s.MapLiteral, scope: Scope) -> Bound:
    names = [name.text for name, _ in expression.entries]
    values = [value for _, value in expression.entries]
    return _collection(
        lambda *items: dict(zip(names, items, strict=True)), values, scope, expression.span, "map"
    )


def _explode(rows: Rows, lists: list[list[object]], number: int) -> tuple[Rows, Ints]:
    """Make a row per item, with the item in a new column. Also give the row that each came from."""
    sizes = np.array(list(map(len, lists)), np.int64)
    require_memory(int(sizes.sum()) * (BYTES_PER_ITEM + 8 * len(rows.columns)))
    owners = np.repeat(np.arange(rows.height), sizes)
    repeated = rows.take(owners)
    column = from_values([item for items in lists for item in items])
    return repeated.extend({number: column}), owners


@bind_kind.register
def _comprehension(expression: s.Comprehension, scope: Scope) -> Bound:
    source, number = bind(expression.source, scope), scope.context.new_column()
    inner = scope.shadow(expression.variable, Bound(reader(number)))
    where = predicate(expression.where, inner) if expression.where else None
    projection = (
        bind(expression.projection, inner) if expression.projection else Bound(reader(number))
    )

    def run(rows: Rows) -> pl.Series:
        lists = to_values(source.column(rows))
        if wrong := set(map(type_of_value, lists)) - {"list", "null"}:
            raise QueryError(f"Expected a list, not {wrong.pop()}", span=expression.source.span)
        items, owners = _explode(rows, [listed or [] for listed in lists], number)
        if where and items.height:
            kept = where(items)
            items, owners = items.filter(kept), owners[kept]
        values = to_values(projection.column(items)) if items.height else []
        starts = offsets_of(np.bincount(owners, minlength=rows.height)).tolist()
        return from_values(
            [
                None if listed is None else values[starts[row] : starts[row + 1]]
                for row, listed in enumerate(lists)
            ]
        )

    return Bound(run, "list")
