"""Evidence from how many links of the type an end has."""

import numpy as np

from cliquescope.core.arrays import Bools, Floats, Int32s
from cliquescope.outliers.links.evidence import Evidence, Remark
from cliquescope.outliers.links.typed import Trials, TypedLinks
from cliquescope.outliers.regression import Features
from cliquescope.outliers.wording import Wording, label_of

_NOTABLY_MORE, _NOTABLE_LOG_ODDS = 1.2, 0.5


def excess_degrees(degrees: Int32s) -> Floats:
    """Estimate for each degree the log odds that a node with it has one link more than it should.

    It compares how many links belong to nodes of a slightly lower degree, and to those like it.
    Where nearly all films have one director, it is high for a film with two. The second row is
    for a node that has just gained a link, and is still counted with one less.
    """
    nodes = np.append(np.bincount(degrees), 0)
    degree = np.arange(len(nodes))
    links_below = np.append(0, np.cumsum(nodes * degree))
    width = np.maximum(1, degree // 3)
    lower = links_below[degree] - links_below[np.maximum(degree - width, 0)]
    alike = links_below[np.minimum(degree + width, len(nodes))] - links_below[degree]
    lower = np.array([lower, np.maximum(lower - np.maximum(degree - 1, 0), 0)])
    alike = np.array([alike, alike + degree])
    # Half of the node's own links go to each side, and each side is smoothed with the other.
    for_lower = lower + degree / 2 + alike / 100 + 1
    for_alike = np.maximum(alike - degree / 2 + lower / 100 + 1, 1)
    log_odds: Floats = np.log(for_lower / for_alike)
    return log_odds


class ExcessDegree(Evidence):
    """Whether the node at one end has a link too many."""

    def __init__(self, typed: TypedLinks, end: int, is_only_type: bool) -> None:
        super().__init__(typed, 1)
        self.end, self._is_only_type = end, is_only_type
        self.degrees = typed.degrees[end]
        self._excess = excess_degrees(self.degrees).astype(np.float32)
        self.usual = int(np.percentile(self.degrees[self.degrees > 0], 50, method="lower"))

    def features(self, trials: Trials) -> Features:
        nodes = trials.pairs[self.end]
        gains = (nodes != trials.left_out[self.end]).astype(np.int32)
        excess: Features = self._excess[gains, self.degrees[nodes] + gains]
        return excess[:, None]

    def is_telling(self, trials: Trials) -> Bools:
        is_many = self.degrees[trials.pairs[self.end]] >= _NOTABLY_MORE * self.usual
        is_telling: Bools = is_many & (self.features(trials)[:, 0] > _NOTABLE_LOG_ODDS)
        return is_telling

    def remark(self, trial: Trials, column: int, wording: Wording) -> Remark:
        typed, name = self.typed, self.names(trial, wording)[self.end]
        degree = int(self.degrees[trial.pairs[self.end][0]])
        label = label_of(typed.nodes[1 - self.end]) or "Node"
        type, is_outgoing = typed.step(self.end)
        links = f"{type} links {'to' if is_outgoing else 'from'}"
        if self._is_only_type and not typed.is_one_label:
            links = "links to"
        text = f"{name} has {degree:,} {links} {label} nodes, where {self.usual:,} is usual"
        return Remark(text, degree, self.usual)
