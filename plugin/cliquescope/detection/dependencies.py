"""Learns which fields determine a property, as a postcode determines the town.

Records that agree on the determining fields form a group, and its most frequent value leads it.
A record with another value is an exception. Exceptions are errors only if they look like it: few,
and each on its own. Several records with one other value are a second town with that name.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl
from rapidfuzz import process
from rapidfuzz.distance import OSA

from cliquescope.core.arrays import Bools, Floats, Int32s, Int64s, run_starts
from cliquescope.core.values.columns import Kind
from cliquescope.detection.placeholders import may_say_no_value
from cliquescope.detection.records import Field
from cliquescope.detection.screening import (
    FEWEST_PAIRS,
    RecordPairs,
    Screen,
    chance_of_agreeing,
    joint_codes,
)

_MOST_TESTED = 8
_LEAST_AGREEMENT = 0.7
_MOST_EXCEPTIONS = 0.15
_LEAST_GAIN = 4
"""Knowing the group must leave this many times fewer records unexplained."""
_LEAST_AGREEMENT_OF_PAIR = 0.97
_SAMPLE_FOR_PAIRS = 4000
_FIRST_PARTS, _SECOND_PARTS = 2, 16
"""How many fields are tried as each part of a determinant of two fields."""


def _grouping(field: Field) -> Int32s:
    """Give a field's codes, with -1 for a word such as `NA`, whose records share nothing."""
    codes = field.codes()
    if field.column.kind is not Kind.TEXT or field.is_identity:
        return codes
    return np.where(np.append(may_say_no_value(field.column), False)[codes], np.int32(-1), codes)


class Dependency:
    """How the values of `dependent` fall among the records that agree on `determinants`."""

    def __init__(self, determinants: tuple[Field, ...], dependent: Field) -> None:
        self.determinants, self.dependent = determinants, dependent
        groups = _grouping(determinants[0])
        if len(determinants) == 2:
            joint = pl.Series(joint_codes(groups, _grouping(determinants[1]))).replace(-1, None)
            groups = joint.rank("dense").fill_null(0).cast(pl.Int32).to_numpy() - 1
        self.groups: Int32s = groups
        """Each record's group, or -1."""
        self._tally(dependent.codes(), dependent.column.counts)

    def _tally(self, codes: Int32s, frequencies: Int64s) -> None:
        """Count each combination of a group and a value, and find each group's leader."""
        width, group_count = len(frequencies), int(self.groups.max(initial=0)) + 1
        joint = self.groups.astype(np.int64) * width + codes
        combinations, counts = np.unique(joint[(self.groups | codes) >= 0], return_counts=True)
        groups, values = np.divmod(combinations, width)
        order = np.lexsort((-frequencies[values], -counts, groups))
        leads = order[run_starts(groups[order])]
        # A last entry serves the records that have no group.
        self.sizes = np.bincount(groups, counts, group_count + 1).astype(np.int64)
        self.leaders = np.full(group_count + 1, -1, np.int32)
        self.leading = np.zeros(group_count + 1, np.int64)
        self.leaders[groups[leads]], self.leading[groups[leads]] = values[leads], counts[leads]
        is_other = values != self.leaders[groups]
        self._other_combinations = combinations[is_other]
        self.other_groups, self.other_values = groups[is_other], values[is_other]
        self.other_counts = counts[is_other]
        """These three have an entry for each value that a group has beside its leader."""

    @property
    def title(self) -> str:
        return " and ".join(field.title for field in self.determinants)

    @cached_property
    def trials(self) -> int:
        """How many records could have been exceptions: all but the first of each group."""
        return int(np.maximum(self.sizes - 1, 0).sum())

    @cached_property
    def exception_count(self) -> int:
        return int(self.other_counts.sum())

    def exceptions(self) -> tuple[Int64s, Int64s]:
        """List the records that differ from their leader, each with its entry in `other_counts`."""
        codes = self.dependent.codes()
        rows = np.flatnonzero(((self.groups | codes) >= 0) & (codes != self.leaders[self.groups]))
        joint = self.groups[rows].astype(np.int64) * len(self.dependent.column.counts) + codes[rows]
        return rows, np.searchsorted(self._other_combinations, joint)

    def confirmed(self) -> Bools:
        """Mark the records whose value most of the others in their group have too."""
        is_clear = (self.leading >= 2) & (self.leading - 1 > (self.sizes - 1) / 2)
        agrees: Bools = self.dependent.codes() == self.leaders[self.groups]
        return agrees & is_clear[self.groups]

    @cached_property
    def _led(self) -> Floats:
        """For each value, how many records bear it out as the leader of their group."""
        is_shared = self.leading >= 2
        width = len(self.dependent.column.counts)
        return np.bincount(self.leaders[is_shared], self.leading[is_shared] - 1, width)

    @cached_property
    def is_misspelt(self) -> Bools:
        """Mark the other values that are a slip away from their leader, and lead no group."""
        column = self.dependent.column
        if not column.is_text or not len(self.other_values):
            return np.zeros(len(self.other_values), np.bool_)
        texts = column.values.gather(self.other_values)
        meant = column.values.gather(self.leaders[self.other_groups])
        edits = process.cpdist(texts.to_list(), meant.to_list(), scorer=OSA.distance)
        lengths = meant.str.len_chars().to_numpy()
        is_close = edits <= np.maximum(lengths / 3, np.minimum(lengths / 2, 2))
        is_close |= pl.select(pl.lit(texts).str.starts_with(pl.lit(meant))).to_numpy().ravel()
        # Texts that differ only in their numbers are other amounts or codes, and no slips.
        same_words = texts.str.replace_all(r"\d+", "0") == meant.str.replace_all(r"\d+", "0")
        is_stray = self._led[self.other_values] <= column.counts[self.other_values] / 10
        is_stray &= (
            column.counts[self.other_values] < column.counts[self.leaders[self.other_groups]]
        )
        is_stray &= 4 * (self.other_counts - 1) <= self.leading[self.other_groups]
        is_misspelt: Bools = is_close & ~same_words.to_numpy() & is_stray
        return is_misspelt

    @cached_property
    def unexplained(self) -> int:
        """How many exceptions are not misspellings."""
        return int(self.other_counts[~self.is_misspelt].sum())

    @cached_property
    def is_subgroup(self) -> Bools:
        """Mark the other values that a group has more often than scattered errors would give."""
        expected = self.sizes[self.other_groups] * self.unexplained / max(self.trials, 1)
        is_frequent: Bools = self.other_counts > 1 + expected + 3 * np.sqrt(expected)
        return is_frequent & ~self.is_misspelt

    @cached_property
    def holds(self) -> bool:
        """Whether it has few exceptions, and tells far more than the commonest value alone."""
        if self.trials < FEWEST_PAIRS or self.exception_count > 2 * _MOST_EXCEPTIONS * self.trials:
            return False
        beyond_commonest = self._led.sum() - self._led.max()
        return bool(
            self.unexplained <= _MOST_EXCEPTIONS * self.trials
            and beyond_commonest >= max(_LEAST_GAIN * self.unexplained, FEWEST_PAIRS / 2)
        )


def dependencies_of(screen: Screen, dependent: Field, agreement: Floats) -> list[Dependency]:
    """Find what determines a field, best first. `agreement` is from the screen."""
    chance = chance_of_agreeing(screen.codes[dependent])
    if chance == 1:
        return []
    agreement = np.nan_to_num(agreement[:-1])
    ranked = np.argsort(-agreement, kind="stable")
    # The screen sees too few pairs to tell a gain where nearly all records agree anyway.
    least = max(_LEAST_AGREEMENT, chance + (1 - chance) / 4 if chance < 0.9 else chance - 0.02)
    tested = [
        (screen.fields[number],) for number in ranked[:_MOST_TESTED] if agreement[number] >= least
    ]
    found = _holding(tested, dependent)
    if not any(dependency.unexplained <= dependency.trials / 100 for dependency in found):
        helpful = [screen.fields[number] for number in ranked if agreement[number]]
        if agreement.max() >= chance + 0.04:
            # The best of many pairs fits well by luck, so it has to fit very well.
            pairs = _holding(_promising_pair(screen, dependent, helpful), dependent)
            found += [pair for pair in pairs if pair.unexplained <= pair.trials / 100]
    return sorted(found, key=lambda dependency: (dependency.unexplained + 1) / dependency.trials)


def _holding(tested: Sequence[tuple[Field, ...]], dependent: Field) -> list[Dependency]:
    dependencies = (Dependency(determinants, dependent) for determinants in tested)
    return [dependency for dependency in dependencies if dependency.holds]


def _promising_pair(
    screen: Screen, dependent: Field, helpful: list[Field]
) -> list[tuple[Field, ...]]:
    """Find two fields that may determine a third together, where neither does alone."""
    pairs = [
        (first, second)
        for place, first in enumerate(helpful[:_FIRST_PARTS])
        for second in helpful[place + 1 : _SECOND_PARTS]
    ]
    if not pairs:
        return []
    codes = {field: screen.codes[field][:_SAMPLE_FOR_PAIRS] for field in (*helpful, dependent)}
    groupings = [joint_codes(codes[first], codes[second]) for first, second in pairs]
    agreement = np.nan_to_num(RecordPairs(groupings).likeness(codes[dependent]).agreement)
    best = int(agreement.argmax())
    return [pairs[best]] if agreement[best] >= _LEAST_AGREEMENT_OF_PAIR else []
