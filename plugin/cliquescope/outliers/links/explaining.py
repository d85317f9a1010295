"""Divides what a type's model makes of some links among the evidence that raises it."""

import numpy as np

from cliquescope.core.arrays import Floats, Int64s
from cliquescope.outliers.links.evidence import Remark
from cliquescope.outliers.links.model import TypeModel
from cliquescope.outliers.wording import Wording

_LEAST_CITED = 0.1
"""In log odds."""


class Verdicts:
    """The evidence against some links of one type."""

    def __init__(self, model: TypeModel, links: Int64s) -> None:
        self.model, self.trials = model, model.worst_relationships(links)
        features = model.features(self.trials)
        self.log_odds = model.log_odds(features)
        self.raising: Floats = np.maximum((features - model.usual) * model.weights, 0)
        """What each feature adds to each link's log odds, beyond what it does for a usual link."""
        for number, kind in enumerate(model.evidence):
            self.of_kind(number)[~kind.is_telling(self.trials)] = 0

    def of_kind(self, kind: int) -> Floats:
        """Give the columns of `raising` that belong to one kind of evidence."""
        return self.raising[:, self.model.starts[kind] : self.model.starts[kind + 1]]

    def remark(self, row: int, kind: int, wording: Wording) -> Remark:
        """Put into words what one kind of evidence has most against a link."""
        trial, column = self.trials.at(slice(row, row + 1)), int(self._telling(row, kind).argmax())
        return self.model.evidence[kind].remark(trial, column, wording)

    def strongest(self, row: int) -> list[int]:
        """List the kinds of evidence against a link, that with the largest single feature first."""
        peaks = [
            self._telling(row, kind).max(initial=0) for kind in range(len(self.model.evidence))
        ]
        return [
            kind
            for kind in np.argsort(np.negative(peaks), stable=True)
            if peaks[kind] > _LEAST_CITED
        ]

    def _telling(self, row: int, kind: int) -> Floats:
        """Leave out the pair of two keys, since every link is the only one between its ends."""
        raising: Floats = self.of_kind(kind)[row].copy()
        if self.model.evidence[kind] is self.model.end_values:
            raising[self.model.end_values.key_pairs] = 0
        return raising
