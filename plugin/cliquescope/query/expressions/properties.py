"""Binds what reads a node, a relationship or a map: properties, subscripts and tests of labels."""

from dataclasses import replace

import numpy as np
import polars as pl

from cliquescope.core.arrays import Bools, Int64s
from cliquescope.core.errors import QueryError, suggest
from cliquescope.core.graph.derived import derived
from cliquescope.core.graph.nodes import table_of
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.values.columns import nulls, take
from cliquescope.query import syntax as s
from cliquescope.query.context import Context, admits, admits_type
from cliquescope.query.expressions import entities
from cliquescope.query.expressions.binder import applying, bind, bind_kind
from cliquescope.query.expressions.temporal import FIELDS
from cliquescope.query.rows import Rows
from cliquescope.query.scope import Bound, Scope
from cliquescope.query.values.columns import by_type, type_of
from cliquescope.query.values.ordering import group_rows
from cliquescope.query.values.types import ENTITY, Type


@bind_kind.register
def _property(expression: s.Property, scope: Scope) -> Bound:
    subject, name, context = bind(expression.subject, scope), expression.name.text, scope.context
    if subject.type not in (None, Type.NULL, Type.MAP, *ENTITY, *FIELDS):
        hint = "read it of each item, as in `[x IN list | x.name]`." if subject.item else ""
        raise QueryError(f"A value of type {subject.type} has no property `{name}`", hint)
    bound = applying(
        lambda column: entities.property_of(context, column, name), [subject], expression.span
    )
    if subject.nodes is not None and len(subject.nodes.tables) == 1:
        bound = _from_one_table(context.snapshot, subject.nodes.tables[0], subject, name)
    if subject.type not in ENTITY or not context.strict:
        return bound
    columns, role = _stored_columns(context.snapshot, subject, expression.name)
    if len({column.dtype for column in columns}) > 1 or columns[0].dtype in (pl.Object, pl.Null):
        return bound
    return replace(bound, type=type_of(columns[0]), attribute=f"The {role} `{name}`")


def _stored_columns(
    snapshot: Snapshot, subject: Bound, name: s.Name
) -> tuple[list[pl.Series], str]:
    """Read a property of each table that has it, and say whether it is a key. One must have it."""
    if subject.type is Type.RELATIONSHIP:
        edge_tables = [
            table
            for table in snapshot.edge_tables
            if not subject.types or table.type in subject.types
        ]
        known = [snapshot.reader.properties(table) for table in edge_tables]
        owner, role = " or ".join(subject.types or [Type.RELATIONSHIP]), "property"
        having = [
            table for table, names in zip(edge_tables, known, strict=True) if name.text in names
        ]
        columns = [edges.properties[name.text] for edges in snapshot.edges(having, properties=True)]
    else:
        numbers = subject.nodes.tables if subject.nodes is not None else range(len(snapshot.tables))
        known = [snapshot.reader.properties(snapshot.tables[number]) for number in numbers]
        tables = [
            snapshot.tables[number]
            for number, names in zip(numbers, known, strict=True)
            if name.text in names
        ]
        labels = subject.nodes.labels if subject.nodes is not None else None
        owner = " or ".join(labels or [Type.NODE])
        role = "key" if all(table.key == name.text for table in tables) else "property"
        columns = [snapshot.columns(table, [name.text])[0] for table in tables]
    if not columns:
        hint = suggest(name.text, (other for names in known for other in names), "properties")
        raise QueryError(f"No {owner} has the property `{name.text}`", hint, name.span)
    return columns, role


@derived("codes")
def _text_codes(snapshot: Snapshot, label: str, name: str) -> tuple[pl.Series, pl.Series, int]:
    """Number a property's values. Gives each node's number, each number's value, and null's."""
    (column,) = snapshot.columns(snapshot.table(label), [name])
    groups, firsts = group_rows([column], len(column))
    texts = take(column, firsts)
    # A null node has the same value as a node without the property.
    texts = texts if texts.has_nulls() else texts.clone().extend_constant(None, 1)
    return pl.Series(groups), texts, texts.is_null().arg_max() or 0


def _from_one_table(snapshot: Snapshot, table: int, subject: Bound, name: str) -> Bound:
    """Bind a property of one table's nodes: the usual case, in which no table is looked up."""
    schema = snapshot.tables[table]
    (column,) = snapshot.columns(schema, [name])
    is_whole = subject.nodes is not None and subject.nodes.is_whole_table
    whole_table = (
        entities.column_of_set(snapshot, subject.nodes) if is_whole and subject.nodes else None
    )

    def reading(values: pl.Series) -> Bound:
        def run(rows: Rows) -> pl.Series:
            nodes = subject.run(rows)
            if nodes is whole_table:
                return values
            if nodes.null_count() == len(nodes):
                return nulls(len(nodes))
            return values[
                nodes.cast(pl.UInt32, wrap_numerical=True)
            ]  # An id's low half is its row.

        return Bound(run)

    def coded() -> tuple[Bound, pl.Series]:
        codes, texts, null_code = _text_codes(snapshot, schema.label, name)
        read = reading(codes).run

        def run(rows: Rows) -> pl.Series:
            found = read(rows)
            return found.cast(pl.Int64).fill_null(null_code) if found.has_nulls() else found

        return Bound(run), texts

    return replace(reading(column), coded=coded if column.dtype == pl.String else None)


def _carry(context: Context, ids: Int64s, labels: s.Labels) -> Bools:
    """Mark the nodes whose labels fit an expression."""

    def has(label: str | None) -> Bools:
        if label is None:
            is_labelled = np.array([bool(table.label) for table in context.snapshot.tables])
            return is_labelled[table_of(ids)]
        return context.snapshot.nodes([label]).number(ids) >= 0

    return admits(labels, has)


@bind_kind.register
def _has_labels(expression: s.HasLabels, scope: Scope) -> Bound:
    context, subject, labels = scope.context, bind(expression.subject, scope), expression.labels
    snapshot = context.snapshot
    if subject.type is Type.RELATIONSHIP:
        context.types(labels)
    else:
        known = snapshot.labels if subject.type is Type.NODE else snapshot.labels | snapshot.types
        context.check_names(s.names_in(labels), known, "label")

    def have_type(ids: Int64s) -> pl.Series:
        fits = np.array([admits_type(labels, table.type) for table in snapshot.edge_tables])
        return pl.Series(fits[table_of(ids)])

    def test(column: pl.Series) -> pl.Series:
        if type_of(column) is Type.RELATIONSHIP:
            return entities.look_up(column, have_type)
        if type_of(column) not in (Type.NODE, Type.NULL):
            raise QueryError(f"A value of type {type_of(column)} has no labels")
        return entities.look_up(column, lambda ids: pl.Series(_carry(context, ids, labels)))

    return applying(
        lambda column: by_type(test, [column]), [subject], expression.span, Type.BOOLEAN
    )
