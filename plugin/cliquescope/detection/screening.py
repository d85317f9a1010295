"""Screens all pairs of fields, at a cost that does not grow with the number of records.

For each field, a few hundred pairs of records that agree on it are drawn. How often those also
agree on a second field tells whether the first may determine it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cliquescope.core.arrays import Floats, Int32s, Int64s, Ints
from cliquescope.detection.records import Field, Records

_PAIRS = 256
FEWEST_PAIRS = 12


class Likeness(NamedTuple):
    """How alike one field is in pairs of records, with an entry for each way to pair them."""

    agreement: Floats
    """The share of the pairs with equal values, or NaN if there are too few."""
    distance: Floats
    """The mean difference of their values' codes, which for numbers are ranks."""


class RecordPairs:
    """For each of several groupings, pairs of sampled records that are in one group."""

    def __init__(self, groupings: Sequence[Ints]) -> None:
        """Each grouping has a code for every sampled record, or -1 to leave it out."""
        self.first, self.second = np.full((2, len(groupings), _PAIRS), -1, np.int32)
        for number, groups in enumerate(groupings):
            # NumPy sorts 16-bit numbers by radix, which is several times faster.
            is_small = groups.max(initial=0) <= np.iinfo(np.int16).max
            order = np.argsort(groups.astype(np.int16) if is_small else groups, kind="stable")
            ordered = groups[order]
            places = np.flatnonzero((ordered[1:] == ordered[:-1]) & (ordered[1:] >= 0))
            if len(places) > _PAIRS:
                places = places[np.linspace(0, len(places) - 1, _PAIRS).astype(np.int64)]
            self.first[number, : len(places)] = order[places]
            self.second[number, : len(places)] = order[places + 1]

    def likeness(self, codes: Int32s) -> Likeness:
        """Compare the pairs by a field, given the codes of the sampled records."""
        padded = np.append(codes, np.int32(-1))
        first, second = padded[self.first], padded[self.second]
        is_known = (first | second) >= 0
        differences = np.abs(first - second)
        differences *= is_known
        known = np.count_nonzero(is_known, axis=1).astype(np.float64)
        known[known < FEWEST_PAIRS] = np.nan
        differing = np.count_nonzero(differences, axis=1)
        return Likeness(1 - differing / known, differences.sum(1) / known)


class Screen:
    """The sampled codes of a table's fields, and pairs of records that agree on each."""

    def __init__(self, records: Records) -> None:
        self.records, self.fields = records, records.fields
        self.codes = {field: field.codes(records.sample) for field in self.fields}
        anyhow = np.zeros(len(records.sample), np.int32)
        self._pairs = RecordPairs([*self.codes.values(), anyhow])

    def likeness(self, field: Field) -> Likeness:
        """Compare by one field the records that agree on each other field, and lastly any two.

        A field that is no fair evidence about this one gets NaN.
        """
        likeness = self._pairs.likeness(self.codes[field])
        for number, other in enumerate(self.fields):
            if other is field or other.echoes not in (None, field.column.name) or other.is_alias:
                likeness.agreement[number] = likeness.distance[number] = np.nan
        return likeness


def joint_codes(first: Ints, second: Ints) -> Int64s:
    """Give each combination of two codes one of its own, or -1 if either is."""
    joint = first.astype(np.int64) * (int(second.max(initial=0)) + 1) + second
    return np.where((first < 0) | (second < 0), -1, joint)


def chance_of_agreeing(codes: Ints) -> float:
    """Work out how often two records with a value have the same one."""
    counts = np.unique(codes[codes >= 0], return_counts=True)[1].astype(np.float64)
    total = counts.sum()
    return float((counts * (counts - 1)).sum() / (total * (total - 1))) if total > 1 else 1.0
