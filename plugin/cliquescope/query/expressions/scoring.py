"""Binds the functions that score and explain a match."""

from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

import polars as pl

from cliquescope.core.arrays import Int64s
from cliquescope.core.errors import QueryError
from cliquescope.core.options import options_of, read_map
from cliquescope.outliers.finding_ids import finding_ids
from cliquescope.outliers.options import ScoreOptions
from cliquescope.outliers.reasons import reasons
from cliquescope.outliers.scorer import Scorer
from cliquescope.outliers.suspects import suspects
from cliquescope.query import syntax as s
from cliquescope.query.expressions.binder import applying, bind, constant
from cliquescope.query.expressions.entities import nodes_of_matches
from cliquescope.query.scope import Bound, Matched, Scope, located
from cliquescope.query.values.columns import from_values
from cliquescope.query.values.types import Type

_DEFAULT_REASONS = 5


def _subject(call: s.Call, scope: Scope) -> tuple[Bound, Matched]:
    subject = bind(call.arguments[0], scope)
    scope.context.is_reusable = False  # A scorer holds what it has worked out.
    if subject.matched is None and subject.type is Type.PATH:
        hint = "write out each hop."
        raise QueryError(f"`{call.name}` of a path of variable length is not supported", hint)
    if subject.matched is None:
        raise QueryError(
            f"`{call.name}` needs a named clique or pattern",
            f"write `MATCH CLIQUE c = ...` or `MATCH c = ...`, and then `{call.name}(c)`.",
            call.arguments[0].span,
        )
    return subject, subject.matched


def _scorer(matched: Matched, settings: s.Expression | None, scope: Scope) -> Scorer:
    """Find the scorer for a call's options. Calls with equal options share one."""
    if settings is None:
        return matched.scorer(scope.context.snapshot, ScoreOptions())
    with located(settings.span):
        given = constant(settings, scope, "The options")
        if not isinstance(given, dict):
            raise QueryError("The options must be a map", "write them like {method: 'surprise'}.")
        options = ScoreOptions(**read_map(options_of(ScoreOptions), given))
        return matched.scorer(scope.context.snapshot, options)


def _refuse_to_choose() -> NoReturn:
    raise QueryError("The query has several scores", "pass the options of the one to explain.")


def _outlierness(call: s.Call, scope: Scope) -> Bound:
    if len(call.arguments) not in (1, 2):
        raise QueryError("`outlierness` takes a clique and, if you like, options")
    subject, matched = _subject(call, scope)
    scorer = _scorer(matched, call.arguments[1] if len(call.arguments) > 1 else None, scope)
    bound = applying(
        partial(nodes_of_matches, read=lambda ids: pl.Series(scorer.score(ids))),
        [subject],
        call.span,
    )
    return Bound(bound.run, Type.FLOAT, scorer=scorer)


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
    return _explaining(call, scope, settings, partial(reasons, count=count), Type.LIST)


def _suspect(call: s.Call, scope: Scope) -> Bound:
    if len(call.arguments) not in (1, 2):
        raise QueryError("`suspect` takes a clique and, if you like, options")
    settings = call.arguments[1] if len(call.arguments) > 1 else None
    return _explaining(call, scope, settings, suspects, Type.MAP)


def _explaining(
    call: s.Call,
    scope: Scope,
    settings: s.Expression | None,
    read: Callable[[Scorer, Int64s], list[Any]],
    type: Type,
) -> Bound:
    subject, matched = _subject(call, scope)
    named = _scorer(matched, settings, scope) if settings else None

    def explain(column: pl.Series) -> pl.Series:
        # Without options it explains the query's only score, which may be bound after this call.
        scorer = (
            named or next(iter(matched.scorers.values()), None) or _scorer(matched, None, scope)
        )
        if not named and len(matched.scorers) > 1:
            scorer = matched.scorers.get(ScoreOptions()) or _refuse_to_choose()
        return nodes_of_matches(column, lambda ids: from_values(read(scorer, ids)))

    return applying(explain, [subject], call.span, type)


def _finding_id(call: s.Call, scope: Scope) -> Bound:
    if len(call.arguments) != 1:
        raise QueryError("`findingId` takes a clique")
    identify = partial(nodes_of_matches, read=partial(finding_ids, scope.context.snapshot))
    return applying(identify, [_subject(call, scope)[0]], call.span, Type.TEXT)


OF_MATCHES = {
    "outlierness": _outlierness,
    "reasons": _reasons,
    "suspect": _suspect,
    "findingid": _finding_id,
}
