"""Binds function calls."""

from functools import cache, partial

import numpy as np
import polars as pl

from cliquescope.core.errors import QueryError, suggest
from cliquescope.query import entities, functions, temporal
from cliquescope.query import syntax as s
from cliquescope.query.aggregates import AGGREGATES
from cliquescope.query.binder import applying, bind, bind_kind, overloaded
from cliquescope.query.overloads import FORMS
from cliquescope.query.rows import Rows
from cliquescope.query.scope import Bound, Scope
from cliquescope.query.scoring import OF_MATCHES
from cliquescope.query.values import from_values, merge

__all__ = ["functions"]  # Importing it declares them.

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


@cache
def function_names() -> frozenset[str]:
    special = "coalesce", "rand", *OF_MATCHES
    forms = (
        name for name in FORMS if name.replace(".", "").isalnum() and name not in _OPERATOR_WORDS
    )
    return frozenset([*forms, *AGGREGATES, *entities.DESCRIPTIONS, *special])


@bind_kind.register
def _call(call: s.Call, scope: Scope) -> Bound:
    name, count = call.name, len(call.arguments)
    if name in AGGREGATES:
        raise QueryError(
            f"The aggregate `{name}` cannot be used here",
            "compute it in WITH or RETURN, and name it.",
        )
    if call.distinct:
        raise QueryError("Only aggregates take DISTINCT")
    if name in OF_MATCHES:
        return OF_MATCHES[name](call, scope)
    operands = [bind(argument, scope) for argument in call.arguments]
    if name == "coalesce" and operands:
        return _coalesce(operands)
    if name in entities.DESCRIPTIONS and count == 1:
        type = "node" if name in ("startnode", "endnode") else None
        return applying(partial(entities.describe, scope.context, name), operands, call.span, type)
    if name in temporal.CLOCKS and not operands:
        now = from_values([scope.context.now])
        operands, count = [Bound(lambda _: now, "instant")], 1
    if name == "rand" and not operands:
        return Bound(lambda rows: pl.Series(np.random.default_rng().random(rows.height)), "float")
    if name == "exists" and count == 1 and isinstance(call.arguments[0], s.Subquery):
        return operands[0]
    if name not in (known := function_names()):
        raise QueryError(
            f"There is no function `{call.span.text.partition('(')[0]}`",
            suggest(name, known, "functions"),
        )
    if not any(form.takes(count) for form in FORMS.get(name, ())):
        noun = "argument" if count == 1 else "arguments"
        raise QueryError(f"`{name}` cannot take {count} {noun}")
    return overloaded(name, operands, call.span)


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
