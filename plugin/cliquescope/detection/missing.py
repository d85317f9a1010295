"""Finds the few records that lack a value which nearly all comparable records have."""

from collections.abc import Iterator

import numpy as np

from cliquescope.detection.records import Field, Records
from cliquescope.detection.suspects import Suspect, Suspects, rarity

_CUSTOM_SHARE = 0.005
"""Where more records than this lack a value, it is likelier optional than lost."""
_FEWEST_COMPARABLE = 50
_SAME_GAPS = 0.8


def missing_values(records: Records) -> Iterator[tuple[Field, Suspects]]:
    """Judge the rows that lack each property.

    They are compared with all records, or else with those that have another optional property:
    a day of death is expected only beside a year of death.
    """
    optional = [field for field in records.own if field.column.present < records.size]
    if not optional:
        return
    has = np.array([field.codes(records.sample) >= 0 for field in optional], np.float32)
    both = has @ has.T
    having = both.diagonal()
    for number, field in enumerate(optional):
        lacks = field.codes() < 0
        comparable, which = np.ones(records.size, np.bool_), "records"
        if lacks.mean() > _CUSTOM_SHARE:
            # Only a property that is mostly absent where this one is can explain its gaps.
            gaps = len(records.sample) - having[number]
            left = having - both[number]
            explains = (left <= (1 - _SAME_GAPS) * gaps) & (having >= _SAME_GAPS * having[number])
            explains[number] = False
            if explains.any():
                other = optional[int(np.where(explains, left, np.inf).argmin())]
                comparable, which = other.codes() >= 0, f"records with {other.title}"
        rows, total = np.flatnonzero(lacks & comparable), int(comparable.sum())
        if len(rows) and total >= _FEWEST_COMPARABLE:
            reason = f"{total - len(rows):,} of the {total:,} {which} have {field.title}"
            probability = 0.75 * rarity(len(rows), total, _CUSTOM_SHARE)
            yield field, dict.fromkeys(rows.tolist(), Suspect(probability, "missing", reason))
