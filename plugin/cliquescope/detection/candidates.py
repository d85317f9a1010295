"""Finds the pairs of nodes that may be duplicates, without comparing all pairs.

Nodes are sorted by one field after another, and each is paired with the next few. A pair is kept
if the values that it shares are too rare to share by chance. A value that follows from another
shared one, as a town does from a postcode, adds nothing to that.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cliquescope.core.arrays import (
    Flag,
    Floats,
    Hashes,
    Int32s,
    Int64s,
    Ints,
    kernel,
    mix,
    run_starts,
)
from cliquescope.core.runtime.tasks import Runner
from cliquescope.detection.comparisons import FEWEST_RECORDS, correlations
from cliquescope.detection.screening import RecordPairs, joint_codes

MOST_COPIES = 8
"""More records with one value than this are a kind of thing, and no copies of one."""
_SORTED_FIELDS, _WINDOW = 10, 4
LARGE_GROUP = 3 * MOST_COPIES
_DISTINCT_AS_IDS = 0.995
_ABOVE_COPIES, _NOISE = 2, 0.05
_SAME_ORDER, _SAMPLE_FOR_ORDER = 0.95, 2000
_FREQUENT = 50
_SAMPLE_SIZE = 40_000
_COST_OF_DIFFERENCE = 0.7
"""A lower bound on what a differing field takes from the evidence, over a whole record."""
_MOST_PAIRS_PER_NODE = 10


class Profiles(NamedTuple):
    """The values of one label's nodes. The most telling field is first."""

    codes: Int32s
    """A row per node and a column per field, with -1 for no value."""
    chances: NDArray[np.float32]
    """The chance that another node has each of those values."""
    follows: Floats
    """How often nodes that agree on the row's field agree on the column's."""
    hashes: Hashes
    """One for all of a node's values, so that exact copies sort together."""


def chances_of(codes: Int32s) -> Floats:
    """Estimate for each node the chance that another has its value, if the two are no copies.

    Where most values occur once, a value that two nodes have is far rarer than its count
    suggests. The estimate of Good and Turing says how much.
    """
    counts = np.bincount(codes + 1)
    counts[0] = 0
    once, twice = int((counts == 1).sum()), int((counts == 2).sum())
    discount = min(1, max(2 * twice - 1, 1) / (once + 1))
    others = np.maximum(counts - 1, 1) * np.where(counts <= MOST_COPIES, discount, 1)
    chances: Floats = (others / max(counts.sum() - 1, 1))[codes + 1]
    return chances


def pairs_in_groups(columns: list[Int32s], least: int) -> tuple[Int32s, RecordPairs]:
    """Sample nodes, and for each field pair those that share a value which `least` nodes have."""
    size = len(columns[0])
    sample = np.random.default_rng(0).choice(size, min(size, _SAMPLE_SIZE), replace=False)
    groupings = [
        np.where(np.bincount(codes + 1)[codes[sample] + 1] >= least, codes[sample], -1)
        for codes in columns
    ]
    return sample.astype(np.int32), RecordPairs(groupings)


def _follows(columns: list[Int32s]) -> Floats:
    """Estimate how often nodes that agree on one field agree on another, without being copies."""
    in_large_groups = np.nan_to_num(_agreement(columns, LARGE_GROUP))
    return np.maximum(np.maximum(in_large_groups, _beyond_copies(columns)), _rise_together(columns))


def _agreement(columns: list[Int32s], least: int) -> Floats:
    """Measure that in groups of at least some size. Copies are too few to matter in a large one."""
    sample, pairs = pairs_in_groups(columns, least)
    return np.column_stack([pairs.likeness(codes[sample]).agreement for codes in columns])


def _beyond_copies(columns: list[Int32s]) -> Floats:
    """Measure it in all groups, where it is well above what copies explain.

    Copies agree on nearly everything, so their share shows in the fields that agree least. Even
    they differ in an id, and perhaps in one more field, such as where they came from.
    """
    agreement = _agreement(columns, 2)
    is_no_id = [codes.max() + 1 < _DISTINCT_AS_IDS * (codes >= 0).sum() for codes in columns]
    if not any(is_no_id):
        return np.zeros(agreement.shape)
    ascending = np.sort(np.nan_to_num(agreement[:, is_no_id], nan=1), axis=1)
    share_of_copies = ascending[:, 1:2] if sum(is_no_id) > 3 else ascending[:, :1]
    return np.where(agreement > _ABOVE_COPIES * share_of_copies + _NOISE, agreement, 0)


def _rise_together(columns: list[Int32s]) -> Floats:
    """Give 1 for fields in nearly the same order, as a tax that is worked out from an income is.

    This needs no equal values, which such fields seldom have.
    """
    step = len(columns[0]) // _SAMPLE_FOR_ORDER + 1
    ranks = np.array([np.where(codes[::step] < 0, np.nan, codes[::step]) for codes in columns])
    is_enough = ranks.shape[1] >= FEWEST_RECORDS
    return np.where((np.abs(correlations(ranks)) > _SAME_ORDER) & is_enough, 1.0, 0.0)


def profiles_of(columns: list[Int32s]) -> Profiles:
    chances = np.column_stack([chances_of(codes).astype(np.float32) for codes in columns])
    hashes = np.zeros(len(chances), np.uint64)
    for codes in columns:
        hashes = mix(hashes + codes.astype(np.uint64))
    return Profiles(np.column_stack(columns), chances, _follows(columns), hashes)


def candidate_pairs(profiles: Profiles, runner: Runner) -> tuple[Int32s, Int32s]:
    """List the promising pairs, each once and with its lower row first. Each sort is a task."""
    size, width = profiles.codes.shape
    sorts = range(min(width, _SORTED_FIELDS))
    found = distinct_pairs(runner.sharing(profiles).map(_nearby_pairs, sorts))
    first, second = (found >> 32).astype(np.int32), found.astype(np.int32)
    if len(found) > _MOST_PAIRS_PER_NODE * size:
        evidence, _ = shared_evidence(profiles, first, second)
        kept = np.sort(np.argsort(-evidence, kind="stable")[: _MOST_PAIRS_PER_NODE * size])
        return first[kept], second[kept]
    return first, second


def _nearby_pairs(profiles: Profiles, field: int, _: Flag) -> Int64s:
    """Pair the nodes that agree on a field, and that come close when sorted by some others."""
    size, width = profiles.codes.shape
    rows = np.flatnonzero(profiles.codes[:, field] >= 0).astype(np.int32)
    codes = profiles.codes[rows, field]
    rows = rows[np.bincount(codes)[codes] > 1]
    found = [np.empty(0, np.int64)]
    # A frequent value brings copies together only with the help of the next field.
    is_frequent = len(rows) > _FREQUENT * (int(codes.max(initial=0)) + 1)
    for step in (1,) if is_frequent else (1, 2):
        joint = joint_codes(
            profiles.codes[rows, field], profiles.codes[rows, (field + step) % width] + 1
        )
        frame = pl.DataFrame({"joint": joint, "whole": profiles.hashes[rows], "row": rows})
        ordered = frame.sort("joint", "whole", "row")["row"].to_numpy()
        values = profiles.codes[ordered, field]
        for distance in range(1, (_WINDOW // 2 if is_frequent else _WINDOW) + 1):
            places = np.flatnonzero(values[distance:] == values[:-distance])
            first, second = ordered[places], ordered[places + distance]
            evidence, differing = shared_evidence(profiles, first, second)
            kept = evidence - _COST_OF_DIFFERENCE * differing >= np.log(size) / 2
            found.append(pair_codes(first[kept], second[kept]))
    return distinct_pairs(found)


def distinct_pairs(parts: Iterable[Int64s]) -> Int64s:
    """Join lists of `pair_codes` into one, in order and without repeats."""
    codes = np.sort(np.concatenate(list(parts)))
    return codes[run_starts(codes)]


def pair_codes(first: Ints, second: Ints) -> Int64s:
    """Give each pair one number, whichever way round it is."""
    codes: Int64s = np.minimum(first, second).astype(np.int64) << 32 | np.maximum(first, second)
    return codes


def shared_evidence(profiles: Profiles, first: Int32s, second: Int32s) -> tuple[Floats, Int32s]:
    """Sum for each pair the information in its shared values, and count its differing ones."""
    evidence, differing = np.zeros(len(first)), np.zeros(len(first), np.int32)
    _compare(profiles.codes, profiles.chances, profiles.follows, first, second, evidence, differing)
    return evidence, differing


@kernel
def _compare(
    codes: Int32s,
    chances: NDArray[np.float32],
    follows: Floats,
    first: Int32s,
    second: Int32s,
    evidence: Floats,
    differing: Int32s,
) -> None:
    shared = np.empty(codes.shape[1], np.int64)
    for pair in range(len(first)):
        ours, theirs, count, product = codes[first[pair]], codes[second[pair]], 0, 1.0
        for field in range(len(ours)):
            if ours[field] < 0 or theirs[field] < 0:
                continue
            if ours[field] != theirs[field]:
                differing[pair] += 1
                continue
            chance = float(chances[first[pair], field])
            for earlier in shared[:count]:
                chance = max(chance, follows[earlier, field])
            product = max(product * chance, 1e-280)
            shared[count] = field
            count += 1
        evidence[pair] = -np.log(product)
