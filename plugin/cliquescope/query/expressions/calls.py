"""Binds function calls."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any
from uuid import uuid4

import numpy as np
import polars as pl

from cliquescope.core.errors import QueryError, suggest
from cliquescope.query import syntax as s
from cliquescope.query.context import Context
from cliquescope.query.expressions import entities, functions, list_operators, temporal
from cliquescope.query.expressions.aggregates import AGGREGATES
from cliquescope.query.expressions.binder import applying, bind, bind_kind, overloaded
from cliquescope.query.expressions.overloads import FORMS, find_form
from cliquescope.query.expressions.scoring import OF_MATCHES
from cliquescope.query.rows import Rows
from cliquescope.query.scope import Bound, Scope
from cliquescope.query.values.columns import from_values, merge
from cliquescope.query.values.types import Type

__all__ = ["functions", "list_operators"]  # Importing them declares their forms.

_OPERATOR_WORDS = {
    "and",
    "or",
    "xor",
    "not",
    "in",
    "starts",
    "ends",
    "contains",
    "negate",
    "keep",
    "all",
    "any",
    "none",
    "single",
}


_OF_NEO4J = {"valuetype", "normalize", "vector", "file", "linenumber", "format", "cardinality"}
_SPACES_OF_NEO4J = {"apoc", "gds", "db", "graph", "vector", "genai", "coll", "point", "duration"}
_SPACES_OF_NEO4J |= temporal.CLOCKS
_ITEMS = {"nodes": Type.NODE, "relationships": Type.RELATIONSHIP}


@cache
def function_names() -> frozenset[str]:
    special = "coalesce", "exists", *_WITHOUT_ARGUMENTS, *OF_MATCHES
    forms = (
        name for name in FORMS if re.fullmatch(r"[\w.]+", name) and name not in _OPERATOR_WORDS
    )
    return frozenset([*forms, *AGGREGATES, *entities.DESCRIPTIONS, *special])


def _draws(draw: Callable[[int], Any], type: Type, _: Context) -> Bound:
    return Bound(lambda rows: pl.Series(draw(rows.height)), type)


def _timestamp(context: Context) -> Bound:
    return Bound(lambda _: pl.Series([int(context.now.timestamp() * 1000)]), Type.INTEGER)


_WITHOUT_ARGUMENTS: dict[str, Callable[[Context], Bound]] = {
    "rand": partial(_draws, lambda count: np.random.default_rng().random(count), Type.FLOAT),
    "randomuuid": partial(_draws, lambda count: [str(uuid4()) for _ in range(count)], Type.TEXT),
    "timestamp": _timestamp,
}


def _unknown(call: s.Call) -> QueryError:
    written, hint = (
        call.span.text.partition("(")[0],
        suggest(call.name, function_names(), "functions"),
    )
    if call.name in _OF_NEO4J or call.name.partition(".")[0] in _SPACES_OF_NEO4J:
        hint = hint if hint.startswith("did you") else "run this query in Neo4j itself."
        return QueryError(f"The function `{written}` is not supported", hint)
    return QueryError(f"There is no function `{written}`", hint)


@bind_kind.register
def _call(call: s.Call, scope: Scope) -> Bound:
    name, count, context = call.name, len(call.arguments), scope.context
    if name in AGGREGATES:
        raise QueryError(
            f"The aggregate `{name}` cannot be used here",
            "compute it in WITH or RETURN, and name it.",
        )
    if call.distinct:
        raise QueryError("Only aggregates take DISTINCT")
    if name not in function_names():
        raise _unknown(call)
    if name in OF_MATCHES:
        return OF_MATCHES[name](call, scope)
    if name in _WITHOUT_ARGUMENTS and not count:
        return _WITHOUT_ARGUMENTS[name](context)
    if count == 1 and (rewritten := _as_written_today(name, call.arguments[0])):
        return bind(rewritten, scope)
    operands = [bind(argument, scope) for argument in call.arguments]
    if name == "coalesce" and operands:
        return _coalesce(operands)
    if name in entities.DESCRIPTIONS and count == 1:
        return _description(call, operands[0], context)
    if name in temporal.CLOCKS and not operands:
        operands, count = [Bound(lambda _: from_values([context.now]), Type.INSTANT)], 1
    if not any(form.takes(count) for form in FORMS.get(name, ())):
        noun = "argument" if count == 1 else "arguments"
        raise QueryError(f"`{name}` cannot take {count} {noun}")
    return _with_items(name, overloaded(name, operands, call.span), operands)


def _as_written_today(name: str, argument: s.Expression) -> s.Expression | None:
    """Translate `exists(...)` and `size(pattern)`, which most texts about Cypher still have."""
    is_pattern = isinstance(argument, s.Subquery) and argument.kind == "PATTERN"
    if name == "exists" and is_pattern:
        return argument
    if name == "exists" and isinstance(argument, s.Property):
        return s.Operation(argument.span, "IS NOT NULL", (argument,))
    if name == "size" and isinstance(argument, s.Subquery) and is_pattern:
        return replace(argument, kind="COUNT")
    return None


def _description(call: s.Call, subject: Bound, context: Context) -> Bound:
    """Bind a function that reads the graph."""
    name = call.name
    if subject.type not in (None, Type.NULL, *entities.DESCRIPTIONS[name]):
        if name not in FORMS:
            raise QueryError(f"`{name}` cannot take {subject.type}")
        find_form(name, subject.type)
    type = Type.NODE if name in ("startnode", "endnode") else None
    return applying(partial(entities.describe, context, name), [subject], call.span, type)


def _with_items(name: str, bound: Bound, operands: list[Bound]) -> Bound:
    """Add what is known of the items that a function of paths or lists gives."""
    if name in _ITEMS:
        return replace(bound, type=Type.LIST, item=Bound(bound.run, _ITEMS[name]))
    if item := operands and operands[0].item:
        if name in ("head", "last"):
            return item.read_by(bound.run)
        if name in ("tail", "reverse"):
            return replace(bound, type=Type.LIST, item=item)
    return bound


def _coalesce(operands: list[Bound]) -> Bound:
    """Bind `coalesce`. Each operand runs only on the rows that are still null."""

    def run(rows: Rows) -> pl.Series:
        parts, waiting = [], np.arange(rows.height)
        for operand in operands:
            column = operand.column(rows)
            missing = column.is_null().to_numpy()
            if operand is operands[-1] or not missing.any():
                break
            parts.append((waiting[~missing], column.drop_nulls()))
            waiting, rows = waiting[missing], rows.filter(missing)
        return merge([*parts, (waiting, column)])

    return Bound(run)
