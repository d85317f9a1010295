"""Binds function calls, among them `outlierness` and `reasons`."""

from collections.abc import Callable
from functools import cache, partial
from typing import NoReturn

import numpy as np
import polars as pl

from cliquescope.graph.arrays import Int64s
from cliquescope.graph.errors import QueryError, suggest
from cliquescope.graph.options import options_of, read_map
from cliquescope.outliers.options import ScoreOptions
from cliquescope.outliers.reasons import reasons
from cliquescope.outliers.shapes import Scorer
from cliquescope.query import entities, functions, temporal
from cliquescope.query import syntax as s
from cliquescope.query.aggregates import AGGREGATES
from cliquescope.query.binder import applying, bind, bind_kind, constant, overloaded
from cliquescope.query.overloads import FORMS
from cliquescope.query.rows import Rows
from cliquescope.query.scope import Bound, Matched, Scope, located
from cliquescope.query.values import from_values, merge, type_of

__all__ = ["functions"]  # Importing it declares them.

_DEFAULT_REASONS = 5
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
    special = "coalesce", "outlierness", "rand", "reasons"
    forms = (
        each for each in FORMS if each.replace(".", "").isalnum() and each not in _OPERATOR_WORDS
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
    if name in ("outlierness", "reasons"):
        return _outlierness(call, scope) if name == "outlierness" else _reasons(call, scope)
    operands = [bind(each, scope) for each in call.arguments]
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
        raise QueryError(f"`{name}` cannot take {count} argument{'s' * (count != 1)}")
    return overloaded(name, operands, call.span)


def _coalesce(operands: list[Bound]) -> Bound:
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


def _subject(call: s.Call, scope: Scope) -> tuple[Bound, Matched]:
    subject = bind(call.arguments[0], scope)
    if subject.matched is None:
        raise QueryError(
            f"`{call.name}` needs a named clique or pattern",
            f"write `MATCH CLIQUE c = ...` or `MATCH c = ...`, and then `{call.name}(c)`.",
            call.arguments[0].span,
        )
    return subject, subject.matched


def _scorer(matched: Matched, settings: s.Expression | None, scope: Scope) -> Scorer:
    """Calls with equal options share a scorer."""
    if settings is None:
        return matched.scorer(scope.context.snapshot, ScoreOptions())
    with located(settings.span):
        given = constant(settings, scope, "The options")
        if not isinstance(given, dict):
            raise QueryError("The options must be a map", "write them like {method: 'surprise'}.")
        return matched.scorer(
            scope.context.snapshot, ScoreOptions(**read_map(options_of(ScoreOptions), given))
        )


def _per_match(compute: Callable[[Int64s], pl.Series], matches: pl.Series) -> pl.Series:
    """A path's ids are those of its nodes and its relationships in turn."""
    step = 2 if type_of(matches) == "path" else 1
    return entities.look_up(matches, lambda ids: compute(ids[:, ::step]))


def _refuse_to_choose() -> NoReturn:
    raise QueryError(
        "The query has several scores", "pass `reasons` the options of the one to explain."
    )


def _outlierness(call: s.Call, scope: Scope) -> Bound:
    if len(call.arguments) not in (1, 2):
        raise QueryError("`outlierness` takes a clique and, if you like, options")
    subject, matched = _subject(call, scope)
    scorer = _scorer(matched, call.arguments[1] if len(call.arguments) > 1 else None, scope)
    bound = applying(
        partial(_per_match, lambda ids: pl.Series(scorer.score(ids))), [subject], call.span
    )
    return Bound(bound.run, "float", scorer=scorer)


def _reasons(call: s.Call, scope: Scope) -> Bound:
    if len(call.arguments) not in (1, 2, 3):
        raise QueryError(
            "`reasons` takes a clique and, if you like, a number of reasons and options"
        )
    count: object = _DEFAULT_REASONS
    settings = call.arguments[2] if len(call.arguments) == 3 else None
    if len(call.arguments) > 1:
        count = constant(call.arguments[1], scope, "The number of reasons")
        if isinstance(count, dict) and not settings:
            count, settings = _DEFAULT_REASONS, call.arguments[1]
    if type(count) is not int or count < 0:
        raise QueryError(
            "The number of reasons must be a whole number, 0 or more", span=call.arguments[1].span
        )
    subject, matched = _subject(call, scope)
    named = _scorer(matched, settings, scope) if settings else None

    def explain(column: pl.Series) -> pl.Series:
        # Without options it explains the query's only score, which may be bound after this call.
        scorer = (
            named or next(iter(matched.scorers.values()), None) or _scorer(matched, None, scope)
        )
        if not named and len(matched.scorers) > 1:
            scorer = matched.scorers.get(ScoreOptions()) or _refuse_to_choose()
        return _per_match(lambda ids: from_values(reasons(scorer, ids, count)), column)

    return applying(explain, [subject], call.span, "list")
