"""Finds the node that a suspect link was likelier meant to have at one end.

A candidate counts for more, the better the link would fit with it, the more such links it has, and
the easier it is to mistake for the stored node, as a namesake is.
"""

import math
from typing import NamedTuple

import numpy as np
import polars as pl

from cliquescope.core.arrays import Floats, Int32s, Int64s
from cliquescope.core.graph.nodes import NodeSet
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.values.columns import Kind
from cliquescope.core.values.naming import naming_properties
from cliquescope.outliers.attributes import column_of_set
from cliquescope.outliers.counts import Pairs
from cliquescope.outliers.links.explaining import Verdicts
from cliquescope.outliers.links.rules import coded_column
from cliquescope.outliers.links.typed import Trials

_BUSIEST_TRIED = 100
_MOST_NAMESAKES = 30
_KEYS_TRIED = 3
"""On each side of the stored key, in key order."""
_SHARED_STEM = 0.75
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
        likeness.pop(number, None)
        best = sorted(likeness, key=lambda other: -likeness[other])[:_MOST_NAMESAKES]
        weights = np.exp([likeness[other] for other in best])
        # A likeness that many nodes could have by chance explains no mistake.
        return np.array(best, np.int32), weights / (weights.sum() + len(self._keys))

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


def suggestions(verdicts: Verdicts, namesakes: list[Namesakes]) -> list[Suggestion | None]:
    """Suggest another end for each link, where one stands out."""
    busiest = [
        np.argsort(-degrees, stable=True)[: min(_BUSIEST_TRIED, np.count_nonzero(degrees))]
        for degrees in verdicts.model.typed.degrees
    ]
    return [_suggestion(verdicts, row, busiest, namesakes) for row in range(len(verdicts.log_odds))]


def _suggestion(
    verdicts: Verdicts, row: int, busiest: list[Int64s], namesakes: list[Namesakes]
) -> Suggestion | None:
    model, link = verdicts.model, verdicts.trials.at(slice(row, row + 1))
    typed = model.typed
    candidates, priors, ends, unseen = [], [], [], 0.0
    for end, degrees in enumerate(typed.degrees):
        stored = int(link.pairs[end][0])
        alike, likeness = namesakes[end].of(stored)
        nodes = np.union1d(busiest[end], alike).astype(np.int32)
        # The chance of each node being meant, and of then writing the stored one.
        by_chance = degrees[stored] / len(typed)
        mistaken = np.full(len(nodes), by_chance)
        mistaken[np.searchsorted(nodes, alike)] += likeness
        candidates.append(nodes)
        ends.append(np.full(len(nodes), end))
        priors.append((degrees[nodes] + 1) * mistaken / degrees[stored])
        # Those that are not tried fit as well as any node, on average.
        unseen += (len(typed) - degrees[nodes].sum()) * by_chance / degrees[stored]
    nodes, prior, end_of = map(np.concatenate, (candidates, priors, ends))
    trials = _moved(link, nodes, end_of)
    is_new = typed.links.find(*trials.pairs) < 0
    is_new &= typed.first.ids[trials.first] != typed.second.ids[trials.second]
    log_odds = model.log_odds(model.features(trials))
    weights = prior * is_new * np.exp(-log_odds.clip(-50))
    best = int(weights.argmax())
    if weights[best] <= _LEAST_SHARE * (weights.sum() + unseen):
        return None
    if log_odds[best] >= verdicts.log_odds[row]:
        return None
    return Suggestion(int(end_of[best]), int(nodes[best]))


def _moved(link: Trials, nodes: Int32s, ends: Int64s) -> Trials:
    """Put one link on trial with each of some nodes at one of its ends."""
    copies = link.at(np.zeros(len(nodes), np.int64))
    pairs = Pairs(*(np.where(ends == end, nodes, copies.pairs[end]) for end in range(2)))
    return copies._replace(first=pairs.first, second=pairs.second)
