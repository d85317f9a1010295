"""Pictures a rule with its exceptions."""

import numpy as np

from cliquescope.core.arrays import Floats, Int64s
from cliquescope.detection.comparisons import Comparison
from cliquescope.detection.grounds import Grounds
from cliquescope.detection.records import Records
from cliquescope.detection.terms import terms_of
from cliquescope.features.audit.evidence.fields import field_of
from cliquescope.features.audit.evidence.pictures import (
    Bar,
    Bars,
    Mark,
    Point,
    Scatter,
    round_ticks,
)
from cliquescope.features.audit.stored import StoredRecords, Table
from cliquescope.outliers.wording import plural

_BEYOND = 0.002
"""This share of the values may lie beyond each edge, and is drawn on it."""
_GRID = 90, 40
"""Records that fall on one cell of this grid are drawn as one."""


def with_exceptions(
    stored: StoredRecords, table: Table, row: int, grounds: Grounds
) -> Scatter | Bars | None:
    """Picture a comparison, unless its values can no longer be compared."""
    comparison = _comparison(stored, table, grounds)
    if comparison is None or not comparison.support:
        return None
    exceptions = comparison.exceptions
    obeying = comparison.support - len(exceptions)
    left, right = comparison.left_side(), comparison.right.numbers()
    is_drawn = np.isfinite(left) & np.isfinite(right)
    if comparison.family == "text" or not is_drawn.any():
        bars = [Bar("obey it", obeying), Bar("break it", len(exceptions), "suspect")]
        return Bars(f"The records with {comparison.title}", bars)
    sides = np.column_stack([right, left])
    # Another record's extreme value would squeeze all the rest into a corner.
    bounds = np.quantile(sides[is_drawn], [_BEYOND, 1 - _BEYOND], method="nearest")
    bounds = np.append(bounds, sides[row]) if is_drawn[row] else bounds
    low, high = bounds.min(), bounds.max()
    with np.errstate(all="ignore"):
        points = ((sides / 2 - low / 2) / (high / 2 - low / 2 or 1)).clip(0, 1)
    is_broken = np.zeros(len(points), np.bool_)
    is_broken[exceptions] = True
    if comparison.family in ("number", "year"):
        ticks = round_ticks(float(low), float(high), comparison.family == "year")
    else:
        field, is_within = comparison.right.field, is_drawn & (right >= low) & (right <= high)
        known = np.flatnonzero(is_within if is_within.any() else is_drawn)
        extremes = known[[right[known].argmin(), right[known].argmax()]]
        texts = field.column.texts(field.codes(extremes))
        ticks = [
            Mark(points[at, 0], str(text)[:10]) for at, text in zip(extremes, texts, strict=True)
        ]
    side = "off" if grounds.relation == "=" else "above"
    return Scatter(
        f"{plural(comparison.support, 'record')}, with "
        f"{plural(len(exceptions), 'exception')} (×) {side} the line",
        comparison.right.title,
        comparison.left_title,
        grounds.relation == "=",
        ticks,
        _thinned(points[is_drawn & ~is_broken]),
        _thinned(points[is_drawn & is_broken]),
        Point(*points[row]) if is_drawn[row] else None,
    )


def _comparison(stored: StoredRecords, table: Table, grounds: Grounds) -> Comparison | None:
    assert grounds.relation != "peers"
    fields = [field_of(stored, table, operand) for operand in grounds.operands]
    years = [operand.is_year_of_date for operand in grounds.operands]
    for family, terms in terms_of(Records("", 0, "", "", fields)).items():
        if [(term.field, term.is_year_of_date) for term in terms] == [
            *zip(fields, years, strict=True)
        ]:
            *left, right = terms
            return Comparison(tuple(left), grounds.relation, right, family, grounds.operator)
    return None


def _thinned(points: Floats) -> list[Point]:
    columns, rows = (points * _GRID).round().astype(np.int64).T
    cells: Int64s = columns * (_GRID[1] + 1) + rows
    examples = np.full((_GRID[0] + 1) * (_GRID[1] + 1), -1)
    examples[cells] = np.arange(len(cells))
    return [Point(*point) for point in points[examples[examples >= 0]].tolist()]
