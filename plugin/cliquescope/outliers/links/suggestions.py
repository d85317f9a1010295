"""Finds the node that a suspect link was likelier meant to have at one end.

A candidate counts for more, the better the link would fit with it, the more such links it has, and
the easier it is to mistake for the stored node, as a namesake is.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from cliquescope.core.arrays import Floats, Int32s, Int64s
from cliquescope.core.graph.nodes import NodeSet
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.values.columns import Kind
from cliquescope.core.values.naming import naming_properties
from cliquescope.outliers.attributes import column_of_set
from cliquescope.outliers.links.explaining import Verdicts
from cliquescope.outliers.links.rules import coded_column
from cliquescope.outliers.links.typed import Trials, TypedLinks

_BUSIEST_TRIED = 100
_MOST_NAMESAKES = 30
_KEYS_TRIED = 3
"""On each side of the stored key, in key order."""
_SHARED_STEM = 0.75
_NAMESAKE_ODDS = 20
"""A node with a namesake is mistaken for that this much oftener than for all others."""
_SUREST = 50
_LEAST_SHARE = 0.5
"""A suggestion must be likelier than all other candidates together."""


class Suggestion(NamedTuple):
    end: int
    number: int


class Namesakes:
    """Finds the nodes of one label that have a node's name, or nearly its key."""

    def __init__(self, snapshot: Snapshot, nodes: NodeSet) -> None:
        self._keys = column_of_set(snapshot, nodes, None)
        names = naming_properties(snapshot.property_names(nodes))
        columns = (coded_column(snapshot, nodes, name) for name in names)
        self._columns = [column for column in columns if column.kind is Kind.TEXT]

    def of(self, number: int) -> tuple[Int32s, Floats]:
        """List some namesakes, each with how rare its likeness is, as a share of 1."""
        likeness: dict[int, float] = {}
        for column in self._columns:
            if (code := column.codes[number]) >= 0 and column.counts[code] > 1:
                rarity = np.log(column.present / column.counts[code])
                for other in np.flatnonzero(column.codes == code).tolist():
                    likeness[other] = likeness.get(other, 0) + rarity
        for other in self._with_similar_keys(number):
            likeness[other] = likeness.get(other, 0) + np.log(len(self._keys)) / 2
        for other in self._with_the_same_letters(number):
            likeness[other] = likeness.get(other, 0) + np.log(len(self._keys))
        likeness.pop(number, None)
        best = sorted(likeness, key=lambda other: -likeness[other])[:_MOST_NAMESAKES]
        weights = np.exp([likeness[other] for other in best])
        # A likeness that many nodes could have by chance explains no mistake.
        return np.array(best, np.int32), weights / (weights.sum() + len(self._keys))

    @cached_property
    def _plain_keys(self) -> pl.Series:
        return self._keys.str.to_lowercase().str.replace_all(r"\s", "")

    def _with_the_same_letters(self, number: int) -> list[int]:
        if self._keys.dtype != pl.String or not self._plain_keys[number]:
            return []
        return list((self._plain_keys == self._plain_keys[number]).arg_true())

    def _with_similar_keys(self, number: int) -> list[int]:
        if self._keys.dtype != pl.String:
            return []
        first = max(number - _KEYS_TRIED, 0)
        own, around = self._keys[number] or "", self._keys[first : number + _KEYS_TRIED + 1]
        return [
            other
            for other, key in enumerate(around.fill_null(""), first)
            if key.startswith(own[: math.ceil(_SHARED_STEM * len(own))])
        ]


class _Candidates(NamedTuple):
    """The nodes that might belong at either end of one link."""

    numbers: Int32s
    ends: Int64s
    priors: Floats
    """In proportion to the chance that each was meant, and the stored one written."""
    untried: float
    """The same for all other nodes together."""


def suggestions(verdicts: Verdicts, namesakes: list[Namesakes]) -> list[Suggestion | None]:
    """Suggest another end for each link, where one stands out."""
    model, typed = verdicts.model, verdicts.model.typed
    busiest = [
        np.argsort(-degrees, stable=True)[: min(_BUSIEST_TRIED, np.count_nonzero(degrees))]
        for degrees in typed.degrees
    ]
    links = zip(*verdicts.trials.pairs, strict=True)
    candidates = [_candidates(typed, link, busiest, namesakes) for link in links]
    sizes = np.array([len(of_link.numbers) for of_link in candidates])
    trials = _moved(verdicts.trials.at(np.repeat(np.arange(len(sizes)), sizes)), candidates)
    is_new = typed.links.find(*trials.pairs) < 0
    is_new &= typed.first.ids[trials.first] != typed.second.ids[trials.second]
    log_odds = np.where(is_new, model.log_odds(model.features(trials)), np.inf)
    of_links = np.split(log_odds, np.cumsum(sizes)[:-1])
    return list(map(_likeliest, candidates, of_links, verdicts.log_odds, strict=True))


def _candidates(
    typed: TypedLinks, link: tuple[int, int], busiest: list[Int64s], namesakes: list[Namesakes]
) -> _Candidates:
    numbers, ends, priors, untried = [], [], [], 0.0
    for end, (stored, degrees) in enumerate(zip(link, typed.degrees, strict=True)):
        alike, likeness = namesakes[end].of(int(stored))
        nodes = np.union1d(busiest[end], alike).astype(np.int32)
        mistaken = np.full(len(nodes), 1 / len(typed))
        mistaken[np.searchsorted(nodes, alike)] += _NAMESAKE_ODDS * likeness / degrees[stored]
        numbers.append(nodes)
        ends.append(np.full(len(nodes), end))
        priors.append((degrees[nodes] + 1) * mistaken)
        untried += 1 - degrees[nodes].sum() / len(typed)
    return _Candidates(np.hstack(numbers), np.hstack(ends), np.hstack(priors), untried)


def _moved(copies: Trials, candidates: list[_Candidates]) -> Trials:
    """Give each copy of a link its candidate at one end."""
    numbers = np.concatenate([of_link.numbers for of_link in candidates])
    ends = np.concatenate([of_link.ends for of_link in candidates])
    first, second = (np.where(ends == end, numbers, copies.pairs[end]) for end in range(2))
    return copies._replace(first=first, second=second)


def _likeliest(candidates: _Candidates, log_odds: Floats, of_stored: float) -> Suggestion | None:
    weights = candidates.priors * np.exp(-np.maximum(log_odds, -_SUREST))
    best = int(weights.argmax())
    stands_out = weights[best] > _LEAST_SHARE * (weights.sum() + candidates.untried)
    if not stands_out or log_odds[best] >= of_stored:
        return None
    return Suggestion(int(candidates.ends[best]), int(candidates.numbers[best]))
