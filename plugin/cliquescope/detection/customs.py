"""Tells the exceptions to a rule that another property explains."""

from collections.abc import Collection

import numpy as np

from cliquescope.core.arrays import Bools, Ints
from cliquescope.detection.records import Field, Records

_FEWEST = 5
_NEARLY_ALL = 0.8


def follow_a_custom(records: Records, rows: Ints, involved: Collection[Field]) -> Bools:
    """Mark the exceptions of a kind of record that nearly always is one.

    Such a kind has one value of a further property, such as a region, or else any but its usual
    value, such as a discount.
    """
    is_custom = np.zeros(len(rows), np.bool_)
    if len(rows) < _FEWEST:
        return is_custom
    for field in records.own:
        if field in involved:
            continue
        column, codes = field.column, field.codes(rows)
        alike = np.bincount(codes + 1)[codes + 1]
        is_custom |= (codes >= 0) & (
            alike >= np.maximum(_NEARLY_ALL * column.counts[codes], _FEWEST)
        )
        usual = int(column.counts.argmax())
        if records.size - column.present > column.counts[usual]:
            usual, unusual = -1, column.present
        else:
            unusual = records.size - int(column.counts[usual])
        if np.count_nonzero(codes != usual) >= max(_NEARLY_ALL * unusual, _FEWEST):
            is_custom |= codes != usual
    return is_custom
