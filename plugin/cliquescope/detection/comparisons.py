"""Learns how a record's numbers and dates compare: `a = b`, `a <= b`, `a + b <= c`, `a * b = c`.

A comparison that nearly all records obey is a rule only if it is no accident of scale. It must
fail once one side is shuffled, and amounts must press against it: many records are at or just
inside the bound, and then next to none beyond it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from cliquescope.core.arrays import Floats, Ints
from cliquescope.core.runtime.limits import check_time
from cliquescope.core.values.columns import Kind
from cliquescope.detection.records import Records
from cliquescope.detection.terms import IN_TIME, Family, Term, terms_of

FEWEST_RECORDS = 30
SCREENED_RECORDS = 1000
_MOST_EXCEPTIONS, _MOST_EXCEPTIONS_AT_A_CLIFF = 0.005, 0.02
_MOST_EXCEPTIONS_TO_ARITHMETIC = 0.1
"""An exact sum or product is no accident, and any of three values can break it."""
_SCREEN_EXCEPTIONS = 0.04
_BROKEN_BY_SHUFFLING = 0.1
_NEAR, _CLIFF = 0.1, 8
"""Near a bound is within this share of the median margin. Far fewer must be as near outside it."""
_EXACT_SHARE = 0.2
"""A sum or product is tested if it is exact in this share of the records."""
_MOST_PER_TERM = 8
_MOST_TRIPLES, _FEWEST_OPERANDS = 200_000, 2
"""All triples of up to 58 numbers are screened. Of more, only those with two that correlate."""
_ROUNDING = {"+": 1e-6, "*": 0.011}
"""How far off a sum of floats may be, and a product, which is often rounded to cents."""

Operator = Literal["+", "*"]


@dataclass(frozen=True, eq=False)
class Comparison:
    """Says that `left`, joined by the operator if there are two, is at most or just `right`."""

    left: tuple[Term, ...]
    relation: Literal["<=", "="]
    right: Term
    family: Family
    operator: Operator = "+"

    @property
    def terms(self) -> tuple[Term, ...]:
        return *self.left, self.right

    @property
    def tolerance(self) -> float:
        is_exact = all(term.field.column.kind is Kind.INTEGER for term in self.terms)
        return 0 if is_exact or len(self.left) == 1 else _ROUNDING[self.operator]

    def left_side(self, records: Ints | slice = slice(None)) -> Floats:
        operation = np.add if self.operator == "+" else np.multiply
        numbers: Floats = operation.reduce([term.numbers(records) for term in self.left])
        return numbers

    @cached_property
    def margins(self) -> Floats:
        """By how much each record is within the bound. It is NaN if a value is missing."""
        with np.errstate(all="ignore"):  # A stored value may be infinite.
            margins = self.right.numbers() - self.left_side()
        margins[np.abs(margins) <= self.tolerance] = 0
        return margins

    @cached_property
    def support(self) -> int:
        return int(np.count_nonzero(~np.isnan(self.margins)))

    @cached_property
    def exceptions(self) -> Ints:
        is_broken = self.margins < 0 if self.relation == "<=" else np.abs(self.margins) > 0
        return np.flatnonzero(is_broken)

    @property
    def left_title(self) -> str:
        return f" {self.operator} ".join(term.title for term in self.left)

    @property
    def title(self) -> str:
        return f"{self.left_title} {self.relation} {self.right.title}"

    @property
    def broken(self) -> str:
        """The condition that finds the exceptions in a query."""
        left = f" {self.operator} ".join(term.expression for term in self.left)
        right = self.right.expression
        if not self.tolerance:
            return f"{left} {'>' if self.relation == '<=' else '<>'} {right}"
        excess = f"{left} - {right}"
        return f"{excess if self.relation == '<=' else f'abs({excess})'} > {self.tolerance:f}"


def comparisons_of(records: Records) -> Iterator[Comparison]:
    """Find the comparisons that a table obeys.

    For nodes they are among their own values. Those across links are found on the relationships.
    """
    if records.size < FEWEST_RECORDS:
        return
    sample = records.sample[:SCREENED_RECORDS]
    for family, terms in terms_of(records).items():
        if records.variable == "node":
            terms = [term for term in terms if term.field.is_own]
        if len(terms) < 2:
            continue
        matrix = np.array([term.numbers(sample) for term in terms])
        with np.errstate(all="ignore"):
            candidates = list(_screened_pairs(family, terms, matrix))
            if family == "number" and records.own:
                candidates += _screened_triples(terms, matrix)
            rules = [_as_rule(candidate) for candidate in filter(_is_new, candidates)]
        yield from _without_copies([rule for rule in rules if rule])


def _without_copies(rules: list[Comparison]) -> list[Comparison]:
    """Where a value is always a copy of another, keep only the rules about the first."""
    copies = set()
    for rule in rules:
        is_copy = rule.relation == "=" and len(rule.left) == 1 and not len(rule.exceptions)
        if is_copy and not rule.left[0].is_year_of_date and not rule.right.is_year_of_date:
            copies.add(rule.right)
    return [rule for rule in rules if rule.relation == "=" or copies.isdisjoint(rule.terms)]


def _is_new(comparison: Comparison) -> bool:
    """Say whether it is not about one end of a relationship alone, or in another family too."""
    neighbors = {term.field.neighbor for term in comparison.terms}
    if len(neighbors) == 1 and None not in neighbors:
        return False
    if not all(term.is_year_of_date for term in comparison.terms):
        return True
    kinds = {term.field.column.kind for term in comparison.terms}
    return len(kinds) > 1 and kinds != {Kind.DATE, Kind.TEXT}


def _screened_pairs(family: Family, terms: list[Term], matrix: Floats) -> Iterator[Comparison]:
    has = (~np.isnan(matrix)).astype(np.float32)
    known = has @ has.T
    above = np.array([np.count_nonzero(row > matrix, axis=1) for row in matrix])
    allowed = _SCREEN_EXCEPTIONS * known + 1
    is_equal = above + above.T <= allowed
    holds = (is_equal if family == "text" else above <= allowed) & (known >= FEWEST_RECORDS / 3)
    np.fill_diagonal(holds, False)
    shuffled = np.roll(matrix, 1, axis=1)
    for first in np.flatnonzero(holds.any(1)).tolist():
        check_time()
        others = np.flatnonzero(holds[first])
        by_chance = np.abs(matrix[first] - shuffled[others]) > 0
        by_chance &= (matrix[first] > shuffled[others]) | is_equal[first, others, None]
        broken = by_chance.sum(1) / (has[first] @ ~np.isnan(shuffled[others].T) + 1)
        for place in np.argsort(-broken, kind="stable")[:_MOST_PER_TERM].tolist():
            second = int(others[place])
            if broken[place] < _BROKEN_BY_SHUFFLING / 2 and family not in IN_TIME:
                break
            if not is_equal[first, second]:
                yield Comparison((terms[first],), "<=", terms[second], family)
            elif first < second:
                yield Comparison((terms[first],), "=", terms[second], family)


def correlations(matrix: Floats) -> Floats:
    """Correlate the rows of a matrix by rank. A missing value counts as a middling one."""
    is_known = ~np.isnan(matrix)
    ranks = np.zeros(matrix.shape)
    for number, (row, known) in enumerate(zip(matrix, is_known, strict=True)):
        ordered = np.sort(row[known])
        places = np.searchsorted(ordered, row[known]) + np.searchsorted(
            ordered, row[known], "right"
        )
        ranks[number, known] = places - len(ordered)
    ranks /= np.linalg.norm(ranks, axis=1, keepdims=True) + 1e-9
    return ranks @ ranks.T


def _screened_triples(terms: list[Term], matrix: Floats) -> Iterator[Comparison]:
    """Try each term as the sum and the product of two others."""
    likeness = np.abs(correlations(matrix))
    np.fill_diagonal(likeness, -1)
    operand_count = max(_MOST_TRIPLES // len(terms) ** 2, _FEWEST_OPERANDS)
    few = np.ascontiguousarray(matrix[:, : SCREENED_RECORDS // 5])
    # Adding 0 or multiplying by 1 proves nothing, and sums of flags are exact by chance.
    telling = np.where((few == 0) | (few == 1), np.nan, few)
    operators: tuple[Operator, ...] = "+", "*"
    for result in range(len(terms)):
        check_time()
        firsts = np.argsort(-likeness[result], kind="stable")[:-1][:operand_count]
        for operator in operators:
            shares = _exact_shares(
                few[result], telling, firsts, operator == "*", _ROUNDING[operator]
            )
            shares[:, result] = shares[np.arange(len(firsts)), firsts] = 0
            places, seconds = np.nonzero(shares >= _EXACT_SHARE)
            best = np.argsort(-shares[places, seconds], kind="stable")[:_MOST_PER_TERM]
            pairs = np.sort(np.column_stack([firsts[places], seconds])[best], axis=1)
            for first, second in np.unique(pairs, axis=0).tolist():
                yield Comparison(
                    (terms[first], terms[second]), "=", terms[result], "number", operator
                )


def _exact_shares(
    results: Floats, operands: Floats, firsts: Ints, is_product: bool, rounding: float
) -> Floats:
    """For some first operands and all second ones, find how often they give the result."""
    ours = operands[firsts, None]
    errors = ours * operands if is_product else ours + operands
    errors -= results
    np.abs(errors, out=errors)
    exact, known = np.count_nonzero(errors <= rounding, 2), np.count_nonzero(errors >= 0, 2)
    return np.where(exact >= FEWEST_RECORDS / 3, exact / known, 0)


def _as_rule(candidate: Comparison) -> Comparison | None:
    """Test a candidate on all records. An equation that fails may still hold as a bound."""
    left, right, family = candidate.left, candidate.right, candidate.family
    if candidate.relation == "<=":
        return candidate if _holds(candidate) else None
    bounds = []
    # A sum that is bounded across a link mostly follows from bounds on its parts.
    is_bounded = len(left) == 1 or all(term.field.is_own for term in candidate.terms)
    if family != "text" and candidate.operator == "+" and is_bounded:
        bounds.append(Comparison(left, "<=", right, family))
        if len(left) == 1:
            bounds.append(Comparison((right,), "<=", left[0], family))
    is_sure = len(candidate.exceptions) <= _MOST_EXCEPTIONS * candidate.support + 1
    return next(filter(_holds, [candidate] if is_sure else [*bounds, candidate]), None)


def _holds(comparison: Comparison) -> bool:
    support, exceptions = comparison.support, len(comparison.exceptions)
    is_arithmetic = comparison.relation == "=" and len(comparison.left) == 2
    most = _MOST_EXCEPTIONS_TO_ARITHMETIC if is_arithmetic else _MOST_EXCEPTIONS_AT_A_CLIFF
    if support < FEWEST_RECORDS or exceptions > most * support + 1:
        return False
    rows = np.flatnonzero(~np.isnan(comparison.margins))
    right = comparison.right.numbers(rows)
    shuffled = np.random.default_rng(0).permutation(right) - comparison.left_side(rows)
    if comparison.relation == "=":
        shuffled = -np.abs(shuffled)
    by_chance = np.count_nonzero(shuffled < -comparison.tolerance)
    is_rare = exceptions <= _MOST_EXCEPTIONS * support + 1
    if by_chance < max(_BROKEN_BY_SHUFFLING * support, 8 * exceptions):
        return is_rare and _is_broken_across_a_gap(comparison)
    if comparison.relation == "=":
        return True
    if comparison.family in IN_TIME and is_rare:
        return True
    return _has_cliff(comparison.margins[rows][right != 0], support, is_rare)


def _is_broken_across_a_gap(comparison: Comparison) -> bool:
    """Say whether one date is always long before another, but in a few records after it.

    That goes without saying for a birth and a hiring, so it is a rule only for its exceptions.
    """
    is_order_in_time = comparison.family in IN_TIME and comparison.relation == "<="
    if not is_order_in_time or not len(comparison.exceptions):
        return False
    kept = comparison.margins[comparison.margins >= 0]
    return bool(np.quantile(kept, 0.01) > _NEAR * np.median(kept))


def _has_cliff(margins: Floats, support: int, is_rare: bool) -> bool:
    """Say whether many records are just inside the bound, and far fewer just outside."""
    sizes = np.abs(margins[margins != 0])
    if not len(sizes):
        return False
    near = max(_NEAR * float(np.median(sizes)), float(sizes.min()))
    inside = np.count_nonzero((margins >= 0) & (margins <= near))
    outside = np.count_nonzero((margins < 0) & (margins >= -near))
    return bool(inside >= max(_CLIFF * (outside + 0.5), support * (0.01 if is_rare else 0.1)))
