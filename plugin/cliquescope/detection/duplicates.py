"""Finds nodes that are one thing under two keys, by the model of Fellegi and Sunter (1969).

Each field of a pair is equal, close, different or missing. That is weighed by how much likelier it
is for duplicates than for two other nodes. How many duplicates there are, and how often they differ
in each field, is learned from the pairs that are sure.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from rapidfuzz import process
from rapidfuzz.distance import OSA
from scipy import sparse, special
from scipy.sparse.csgraph import connected_components

from cliquescope.core.arrays import Bools, Floats, Int32s, Int64s
from cliquescope.core.graph.derived import derived
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.values.columns import Kind
from cliquescope.detection import reading
from cliquescope.detection.candidates import (
    LARGE_GROUP,
    MOST_COPIES,
    candidate_pairs,
    chances_of,
    distinct_pairs,
    pair_codes,
    pairs_in_groups,
    profiles_of,
    shared_evidence,
)
from cliquescope.detection.columns import Column
from cliquescope.detection.neighborhoods import Neighborhoods
from cliquescope.detection.placeholders import says_no_value
from cliquescope.detection.reading import Scope
from cliquescope.detection.screening import chance_of_agreeing
from cliquescope.detection.spelling import LONGEST_TEXT, folded
from cliquescope.detection.suspects import LEAST_PROBABILITY

MOST_FIELDS = 60
_EQUAL, _CLOSE, _DIFFERENT, _MISSING = range(4)
_PRIOR_LEVELS = np.array([0.9, 0.06, 0.04])
"""How often duplicates are equal, close and different in a field, before any are seen."""
_PRIOR_LEVELS_OF_KEY = np.array([0.45, 0.45, 0.1])
_PRIOR_PAIRS = 30
_MOST_DIFFERENT = 0.25
_PRIOR_SHARE = 0.001
"""The share of nodes that have a duplicate, before any is seen."""
_SURE = 0.9
_ROUNDS = 8
_FURTHER_CLOSE = 0.6
"""A second close value counts this much, since it may be made from the first."""
_RANDOM_PAIRS = 10_000
_NAMED_FIELDS = 6
_SCHEMA = pl.Schema(
    {"first": pl.Int32, "second": pl.Int32, "probability": pl.Float64, "reason": pl.String}
)


class _Compared(NamedTuple):
    """One property, coded so that texts which differ only in case or signs are equal."""

    name: str
    codes: Int32s
    texts: pl.Series | None
    """The text of each code, if a typo can make two values close."""
    is_key: bool = False

    @classmethod
    def of(cls, column: Column, is_key: bool = False) -> _Compared:
        if column.is_text:
            plain = pl.select(folded(pl.lit(column.values)).str.head(LONGEST_TEXT)).to_series()
            again = Column(column.name, plain.set(pl.Series(says_no_value(column)), None))
            codes = np.append(again.codes, np.int32(-1))[column.codes]
            return cls(column.name, codes, again.values, is_key)
        is_typed = column.kind in (Kind.INTEGER, Kind.DATE)
        return cls(column.name, column.codes, column.values.cast(pl.String) if is_typed else None)

    @property
    def information(self) -> float:
        """How much an equal value tells, on average."""
        return float(-(np.log(chances_of(self.codes)) * (self.codes >= 0)).mean())

    def levels(self, first: Int32s, second: Int32s) -> NDArray[np.int8]:
        ours, theirs = self.codes[first], self.codes[second]
        levels = np.where(ours == theirs, _EQUAL, _DIFFERENT).astype(np.int8)
        levels[(ours | theirs) < 0] = _MISSING
        differing = np.flatnonzero(levels == _DIFFERENT)
        if self.texts is not None and len(differing):
            texts, others = (self.texts.gather(codes[differing]) for codes in (ours, theirs))
            edits = process.cpdist(texts.to_list(), others.to_list(), scorer=OSA.distance)
            lengths = np.maximum(*(side.str.len_chars().to_numpy() for side in (texts, others)))
            levels[differing[edits <= np.maximum(np.minimum(lengths // 4, 2), lengths // 7)]] = (
                _CLOSE
            )
        return levels


@derived("duplicates", on_disk=True)
def duplicates_of(snapshot: Snapshot, scope: Scope, label: str) -> tuple[pl.Series, ...]:
    """List the likely duplicates of a primary label: two rows, a probability and a reason."""
    fields = _fields(snapshot, scope, label)
    size = len(snapshot.keys(snapshot.table(label)))
    if not fields or size < 2:
        return tuple(pl.DataFrame(schema=_SCHEMA).get_columns())
    around = Neighborhoods(snapshot, label, scope.types)
    profiles = profiles_of([field.codes for field in fields])
    leading = [field for field in fields if field is fields[0] or field.is_key]
    by_values = pair_codes(*candidate_pairs(profiles, snapshot.runner))
    pairs = distinct_pairs([by_values, *(_alike_beside(around, field) for field in leading)])
    if not len(pairs):
        return tuple(pl.DataFrame(schema=_SCHEMA).get_columns())
    # A second round adds the pairs of nodes that are both sure copies of a third.
    for is_last in (False, True):
        first, second = (pairs >> 32).astype(np.int32), pairs.astype(np.int32)
        levels = np.column_stack([field.levels(first, second) for field in fields])
        of_links, shared = around.evidence(first, second, (levels == _EQUAL).any(1))
        of_equal, _ = shared_evidence(profiles, first, second)
        evidence = of_equal + _unequal_evidence(fields, levels, size) + of_links
        probabilities = _probabilities(fields, levels, evidence, size)
        is_sure = probabilities >= _SURE
        implied = _within_clusters(first[is_sure], second[is_sure], size)
        if is_last or np.isin(implied, pairs).all():
            break
        pairs = distinct_pairs([pairs, implied])
    probabilities = np.maximum(probabilities, _SURE**2 * np.isin(pairs, implied))
    is_likely = probabilities >= 0.5
    for field, own in zip(fields, levels.T, strict=True):
        if _tells_periods_apart(field, own[is_likely]):
            probabilities[(own == _CLOSE) | (own == _DIFFERENT)] = 0
    kept = np.flatnonzero(probabilities >= LEAST_PROBABILITY)
    reasons = [_reason(fields, levels[pair], shared[pair]) for pair in kept.tolist()]
    columns = first[kept], second[kept], probabilities[kept], reasons
    return tuple(pl.DataFrame(dict(zip(_SCHEMA, columns, strict=True)), _SCHEMA).get_columns())


def _tells_periods_apart(field: _Compared, levels: NDArray[np.int8]) -> bool:
    """Say whether a year or the like sets apart the records that are otherwise copies.

    They then describe one thing at several times, and agree on it far less often than by chance.
    """
    if field.texts is None or not field.texts.str.contains(r"\d").all():
        return False
    by_chance = np.count_nonzero(levels != _MISSING) * chance_of_agreeing(field.codes)
    return bool(by_chance > 4 * (np.count_nonzero(levels == _EQUAL) + 2))


def _fields(snapshot: Snapshot, scope: Scope, label: str) -> list[_Compared]:
    """Choose the most telling properties. The key is one of them only if it is a name."""
    columns = reading.coded_columns(snapshot, label, scope.properties_of(label))
    fields = [_Compared.of(column) for column in columns]
    keys = reading.coded_keys(snapshot, label)
    if keys.holds_names and keys.name not in scope.ignored:
        fields.append(_Compared.of(keys, is_key=True))
    informations = {field.name: field.information for field in fields}
    telling = [field for field in fields if informations[field.name] > 0]
    return sorted(telling, key=lambda field: -informations[field.name])[:MOST_FIELDS]


def _alike_beside(around: Neighborhoods, field: _Compared) -> Int64s:
    """Pair the nodes that have a neighbor in common, and an equal or close value."""
    first, second = around.pairs_in_order_of(field.codes)
    if not field.is_key:  # Names as keys are never equal, so only they are worth the edits.
        field = field._replace(texts=None)
    is_alike = field.levels(first, second) <= _CLOSE
    return pair_codes(first[is_alike], second[is_alike])


def _unequal_evidence(fields: list[_Compared], levels: NDArray[np.int8], size: int) -> Floats:
    """Sum the information in each pair's close and different values.

    Close values can follow from equal ones: two people with one surname have close user names.
    """
    count = min(_RANDOM_PAIRS, size * size)
    anyone, another = np.random.default_rng(0).integers(size, size=(2, count), dtype=np.int32)
    sample, alike = pairs_in_groups([field.codes for field in fields], LARGE_GROUP)
    is_pair = alike.first >= 0
    groupings = np.nonzero(is_pair)[0]
    first, second = sample[alike.first[is_pair]], sample[alike.second[is_pair]]
    of_different, of_close, closest = np.zeros((3, len(levels)))
    for field, own in zip(fields, levels.T, strict=True):
        counts = np.bincount(field.levels(anyone, another), minlength=4)[:_MISSING] + 1
        by_chance = counts / counts.sum()
        of_different[own == _DIFFERENT] -= np.log(by_chance[_DIFFERENT])
        close = np.flatnonzero(own == _CLOSE)
        if len(close):
            is_close = field.levels(first, second) == _CLOSE
            follows = np.bincount(groupings, is_close, len(fields)) / (is_pair.sum(1) + 1)
            chances = ((levels[close] == _EQUAL) * follows).max(1)
            information = -np.log(np.maximum(chances, by_chance[_CLOSE]))
            of_close[close] += information
            closest[close] = np.maximum(closest[close], information)
    evidence: Floats = of_different + closest + _FURTHER_CLOSE * (of_close - closest)
    return evidence


def _probabilities(
    fields: list[_Compared], levels: NDArray[np.int8], evidence: Floats, size: int
) -> Floats:
    """Estimate the duplicates and their habits in turns.

    `evidence` is minus the log of the chance that two other nodes are as alike as each pair.
    """
    prior = np.array([_PRIOR_LEVELS_OF_KEY if field.is_key else _PRIOR_LEVELS for field in fields])
    is_sure: Bools = np.zeros(len(levels), np.bool_)
    for _ in range(_ROUNDS):
        seen = np.array([np.bincount(column, minlength=4) for column in levels[is_sure].T])
        habits = seen[:, :_MISSING] + _PRIOR_PAIRS * prior
        habits /= habits.sum(1, keepdims=True)
        # Pairs that mostly differ in a field are relatives, and must not teach that copies do.
        habits[:, 1:] = np.minimum(habits[:, 1:], np.maximum(_MOST_DIFFERENT, prior[:, 1:]))
        weights = np.zeros((len(fields), 4))
        weights[:, :_MISSING] = np.log(habits)
        expected = is_sure.sum() + 0.5 + _PRIOR_SHARE * size
        log_odds = evidence + np.log(expected / (size * size / 2))
        for of_field, column in zip(weights, levels.T, strict=True):
            log_odds += of_field[column]
        probabilities: Floats = 0.99 * special.expit(log_odds)
        if np.array_equal(is_sure, probabilities >= _SURE):
            break
        is_sure = probabilities >= _SURE
    return probabilities


def _within_clusters(first: Int32s, second: Int32s, size: int) -> Int64s:
    """Join pairs into clusters, and list every pair within each small one."""
    graph = sparse.csr_array((np.ones(len(first)), (first, second)), (size, size))
    _, clusters = connected_components(graph, directed=False)
    nodes = pl.DataFrame({"cluster": clusters}).with_row_index("row")
    nodes = nodes.filter(pl.len().over("cluster").is_between(2, MOST_COPIES))
    pairs = nodes.join(nodes, "cluster").filter(pl.col("row") < pl.col("row_right"))
    return pair_codes(pairs["row"].to_numpy(), pairs["row_right"].to_numpy())


def _reason(fields: list[_Compared], levels: NDArray[np.int8], shared: int) -> str:
    parts = []
    for level, words in (
        (_EQUAL, "the same"),
        (_CLOSE, "nearly the same"),
        (_DIFFERENT, "another"),
    ):
        names = [field.name for field, own in zip(fields, levels, strict=True) if own == level]
        more = f" and {len(names) - _NAMED_FIELDS} more" if len(names) > _NAMED_FIELDS else ""
        if names:
            parts.append(f"{words} {', '.join(names[:_NAMED_FIELDS])}{more}")
    if shared:
        parts.append(f"{shared:,} {'neighbor' if shared == 1 else 'neighbors'} in common")
    return "They have " + "; ".join(parts)
