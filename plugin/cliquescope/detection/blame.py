"""Decides which value is likelier wrong in a record that breaks a comparison.

Each value is predicted from the record's other values. The one that is furthest from its
prediction, in the direction that breaks the rule, takes the blame.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cliquescope.core.arrays import Bools, Floats, Ints
from cliquescope.core.values.columns import Kind
from cliquescope.core.values.spelling import written
from cliquescope.detection.comparisons import SCREENED_RECORDS, Comparison, correlations
from cliquescope.detection.customs import follow_a_custom
from cliquescope.detection.grounds import Grounds, Operand
from cliquescope.detection.records import Field, Records
from cliquescope.detection.suspects import LEAST_PROBABILITY, Suspect, quoted, rarity
from cliquescope.detection.terms import IN_TIME, Family, Term, terms_of

_CUSTOM_SHARE = 0.002
"""If this share of the records break a rule by as much, that is as likely allowed as wrong."""
_INEXACT_SHARE = 0.08
"""The same for all the exceptions to an equation."""
_IF_CUSTOM = 0.15
_LEAST_BLAME = 0.6
"""The likelier side takes at least this much, so that a sure exception is listed."""
_OWN_WEIGHT = 4
"""A wrong link shows as an odd value of the relationship, and not of its ends."""
_TWIN_SHARE = 0.3
"""A value that equals another this often is predicted to."""
_COPY = 0.999


class Blamed(NamedTuple):
    field: Field
    row: int
    """The record's row, even if the field is a neighbor's."""
    suspect: Suspect


class _Predictors(NamedTuple):
    terms: list[Term]
    sampled: Floats
    likeness: Floats


def blamed_values(records: Records, comparisons: list[Comparison]) -> Iterator[Blamed]:
    """Blame one value for each exception to each comparison."""
    broken = [comparison for comparison in comparisons if len(comparison.exceptions)]
    if not broken:
        return
    sample, families = records.sample[:SCREENED_RECORDS], terms_of(records)
    predictors: dict[Family, _Predictors] = {}
    for family in {comparison.family for comparison in broken} - {"text"}:
        sampled = np.array([term.numbers(sample) for term in families[family]])
        predictors[family] = _Predictors(families[family], sampled, correlations(sampled))
    # What excuses a record from one rule excuses it from those that follow.
    is_excused = np.zeros(records.size, np.bool_)
    for comparison in broken:
        rows, involved = comparison.exceptions, [term.field for term in comparison.terms]
        is_excused[rows] |= follow_a_custom(records, rows, involved)
    for comparison in broken:
        with np.errstate(all="ignore"):
            blamed = list(_blamed(comparison, predictors.get(comparison.family), is_excused))
        yield from blamed


def _blamed(
    comparison: Comparison, predictors: _Predictors | None, is_excused: Bools
) -> Iterator[Blamed]:
    rows, terms, support = comparison.exceptions, comparison.terms, comparison.support
    margins = comparison.margins[rows]
    beliefs = _beliefs(comparison, margins)
    beliefs[is_excused[rows]] *= _IF_CUSTOM

    weights, twins = np.ones((len(terms), len(rows))), np.full((len(terms), len(rows)), np.nan)
    for number, term in enumerate(terms):
        if predictors:
            too_high = (margins < 0) != (term is comparison.right)
            chance, twins[number] = _chance_of(term, comparison, predictors, rows, too_high)
        else:
            column = term.field.column
            chance = column.counts[term.field.codes(rows)] / column.present
        weights[number] = _exposure(term.field, rows) / chance
    culprits = weights.argmax(0)
    probabilities = beliefs * np.maximum(weights.max(0) / weights.sum(0), _LEAST_BLAME)

    values = [term.field.column.texts(term.field.codes(rows)) for term in terms]
    obeyed = f"{comparison.title} holds for {support - len(rows):,} of {support:,} records"
    out_of_order = len(rows) if comparison.family in IN_TIME else 0
    operands = tuple(Operand.of(term.field, term.is_year_of_date) for term in terms)
    grounds = Grounds(operands, comparison.relation, comparison.operator).to_json()
    for place in np.flatnonzero(probabilities >= LEAST_PROBABILITY).tolist():
        here = ", ".join(
            f"{term.field.title} is {quoted(texts[place] or '')}"
            for term, texts in zip(terms, values, strict=True)
        )
        culprit, row = int(culprits[place]), int(rows[place])
        suggestion = _suggestion(comparison, terms[culprit], row, twins[culprit, place])
        reason = f"{obeyed}. Here {here}"
        suspect = Suspect(
            float(probabilities[place]),
            "rule",
            reason,
            suggestion,
            comparison.title,
            out_of_order,
            row,
            grounds,
        )
        yield Blamed(terms[culprit].field, row, suspect)


def _exposure(field: Field, rows: Ints) -> Floats | float:
    """Weigh a field's blame. A neighbor's wrong value would spoil its other links too."""
    if field.rows is None:
        return _OWN_WEIGHT
    neighbors = field.rows[rows]
    shares: Floats = np.bincount(neighbors)[neighbors] / np.bincount(field.rows)[neighbors]
    return shares


def _beliefs(comparison: Comparison, margins: Floats) -> Floats:
    """Give each exception the probability that it holds an error, from how many are like it."""
    support = comparison.support
    if comparison.relation == "<=":
        as_far = np.searchsorted(np.sort(margins), margins, "right")
        return np.asarray(0.95 * rarity(as_far, support, _CUSTOM_SHARE + 2 / support))
    # Errors differ by all sorts of amounts. One difference again and again is a surcharge.
    _, places, counts = np.unique(margins.round(6), return_inverse=True, return_counts=True)
    beliefs = 0.95 * rarity(counts[places], support, _CUSTOM_SHARE + 2 / support)
    return np.asarray(beliefs * rarity(len(margins), support, _INEXACT_SHARE + 2 / support))


def _chance_of(
    term: Term, comparison: Comparison, predictors: _Predictors, rows: Ints, too_high: Ints
) -> tuple[Floats, Floats]:
    """Say how often a term is as far from its prediction as in some rows.

    Also gives the values of its twin there, or NaN if it has none.
    """
    terms, sampled, likeness = predictors
    involved = [other.field for other in comparison.terms]
    places = [number for number, other in enumerate(terms) if other.field in involved]
    (own,) = (number for number in places if terms[number].field is term.field)
    is_known = ~np.isnan(sampled + sampled[own])
    equal = (sampled == sampled[own]).sum(1) / (is_known.sum(1) + 1)
    merits = np.where(equal >= _TWIN_SHARE, 1 + equal, np.abs(likeness[own]))
    merits[(likeness[places] >= _COPY).any(0)] = 0  # A copy would repeat the error.
    best = int(merits.argmax())

    def chance(usual: Floats, seen: Floats) -> Floats:
        usual = np.sort(usual[~np.isnan(usual)])
        above, below = (
            len(usual) - np.searchsorted(usual, seen),
            np.searchsorted(usual, seen, "right"),
        )
        shares = (np.where(too_high, above, below) + 1) / (len(usual) + 1)
        return np.where(np.isnan(seen), np.nan, shares)

    values = term.numbers(rows)
    alone, twins = chance(sampled[own], values), np.full(len(rows), np.nan)
    if not merits[best] or not is_known[best].any():
        return alone, twins
    slope = 1.0
    if equal[best] >= _TWIN_SHARE:
        twins = terms[best].numbers(rows)
    else:
        ours, theirs = (np.subtract(*np.nanquantile(sampled[at], [0.9, 0.1])) for at in (own, best))
        slope = likeness[own, best] * ours / theirs if theirs else 0
    predicted = chance(
        sampled[own] - slope * sampled[best], values - slope * terms[best].numbers(rows)
    )
    return np.where(np.isnan(predicted), alone, predicted), twins


def _suggestion(comparison: Comparison, culprit: Term, row: int, twin: float) -> str | None:
    """Find the value that an equation calls for, or the twin's if that mends a bound."""
    at = np.array([row])
    others = [term for term in comparison.terms if term is not culprit]
    if culprit.is_year_of_date:
        return None
    if comparison.relation == "=" and len(others) == 1:
        (other,) = others
        if other.is_year_of_date:
            return str(int(other.numbers(at)[0]))
        return other.field.column.text(other.field.codes(at)[0])
    if comparison.family not in ("number", "year"):
        return None
    if culprit is comparison.right:
        needed = comparison.left_side(at)[0]
    else:
        *operand, result = (term.numbers(at)[0] for term in others)
        needed = result / operand[0] if comparison.operator == "*" else result - sum(operand)
    if comparison.relation == "<=":
        mends = twin >= needed if culprit is comparison.right else twin <= needed
        needed = twin if mends else np.nan
    if not np.isfinite(needed):
        return None
    if culprit.field.column.kind is Kind.FLOAT:
        return written(round(float(needed), 6))
    return str(round(needed)) if abs(needed - round(needed)) < 1e-6 else None
