"""Ranks the links of every type, each with the probability that it is wrong."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from cliquescope.core.arrays import Floats, Int64s
from cliquescope.core.graph.derived import derived
from cliquescope.core.graph.nodes import NodeSet
from cliquescope.core.graph.snapshot import Snapshot, Types
from cliquescope.outliers.label_pair import LabelPair
from cliquescope.outliers.links.model import TypeModel, link_models
from cliquescope.outliers.links.predictions import predicting_end
from cliquescope.outliers.links.typed import TypedLinks
from cliquescope.outliers.options import ScoreOptions
from cliquescope.outliers.regression import regress
from cliquescope.outliers.tuning import Tuning

_WORST_SHARE = 0.2
_RESCALED_ON = 20_000
_LEAST_FACTOR = 0.1
"""Links keep their order even where the evidence tells next to nothing."""


class Judged(NamedTuple):
    """The links of one type and direction, in the order that their model has them."""

    type: str
    is_forward: bool
    source: Int64s
    target: Int64s
    log_odds: Floats
    """That each is wrong."""


def judged_links(pair: LabelPair) -> Iterator[Judged]:
    """Judge the links between two labels, in the order of `link_models`."""
    types, are_forward, *arrays = _judged(pair.snapshot, *pair.nodes, pair.via, pair.options)
    for number, (type, is_forward) in enumerate(zip(types, are_forward, strict=True)):
        near, far, log_odds = arrays[3 * number : 3 * number + 3]
        first, second = pair.first.ids_at(near), pair.second.ids_at(far)
        source, target = (first, second) if is_forward else (second, first)
        yield Judged(type, is_forward, source, target, log_odds)


@derived("link odds", on_disk=True)
def _judged(
    snapshot: Snapshot, first: NodeSet, second: NodeSet, via: Types, options: ScoreOptions
) -> tuple[Any, ...]:
    """Give the types and their directions, and then each one's ends and log odds."""
    models = link_models(LabelPair(snapshot, first, second, via, options))
    types = pl.Series([model.typed.type for model in models], dtype=pl.String)
    are_forward = np.array([model.typed.is_forward for model in models], np.bool_)
    arrays = [
        array
        for model in models
        for array in (*model.typed.ends, _calibrated(model, options.tuning))
    ]
    return types, are_forward, *arrays


def _calibrated(model: TypeModel, tuning: Tuning) -> Floats:
    """Give each link the log odds that it is wrong, and not one of its ends."""
    log_odds, of_wrong = model.judge().log_odds, model.wrong_log_odds
    share = tuning.least_wrong_share
    if len(of_wrong):
        share += _wrong_share(log_odds, of_wrong, tuning)
        log_odds = _rescaled(log_odds, of_wrong, tuning)
    prior: Floats = np.log(share / (1 - share)) + tuning.rare_end_weight * _rarity(model.typed)
    return log_odds - _fault_of_an_end(model.typed, log_odds) + prior


def _rarity(typed: TypedLinks) -> Floats:
    """Say from -1 to 1 how seldom each link's far end is linked to, for such a link.

    The wrong examples hit a node as often as real links do, whereas real slips spread more evenly.
    """
    far = 1 - predicting_end(typed)
    logs = np.log(typed.degrees[far][typed.ends[far]])
    rarities: Floats = (logs.mean() - logs).clip(-1, 1)
    return rarities


def _wrong_share(log_odds: Floats, of_wrong: Floats, tuning: Tuning) -> float:
    """Estimate the share of wrong links, from how many score as high as the worst examples.

    That is only a bound, since rare but right links score high too.
    """
    at_most = np.mean(log_odds >= np.quantile(of_wrong, 1 - _WORST_SHARE)) / _WORST_SHARE
    share = float(at_most / tuning.look_alikes)
    return share / (1 + share / tuning.most_wrong_share)


def _rescaled(log_odds: Floats, of_wrong: Floats, tuning: Tuning) -> Floats:
    """Undo the caution of the penalty, by fitting one factor and an offset (Platt scaling)."""
    spaced = np.sort(log_odds)[:: -(len(log_odds) // _RESCALED_ON + 1)]
    wrong, real = (values.astype(np.float32)[:, None] for values in (of_wrong, spaced))
    penalty = tuning.borrowed_examples / min(len(wrong), len(real)) / 10
    offset, factor = regress(wrong, real, penalty, prior=np.array([0.0, 1.0]))
    rescaled: Floats = offset + max(factor, _LEAST_FACTOR) * log_odds
    return rescaled


def _fault_of_an_end(typed: TypedLinks, log_odds: Floats) -> Floats:
    """Say how wrong the other links of each link's worse end look, on average.

    If they all do, the node is at fault, and its links should not flood the list.
    """
    worst = np.zeros(len(log_odds))
    for ends, degrees in zip(typed.ends, typed.degrees, strict=True):
        others = np.bincount(ends, log_odds, len(degrees))[ends] - log_odds
        np.maximum(worst, others / (degrees[ends] + 1), out=worst)
    return worst
