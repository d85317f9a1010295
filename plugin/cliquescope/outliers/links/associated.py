"""Evidence from values that are seldom linked: those of the two ends, and the relationship's."""

from itertools import product

import numpy as np

from cliquescope.core.arrays import Floats
from cliquescope.core.graph.adjacency import Csr
from cliquescope.core.runtime.tasks import LOCAL, Runner
from cliquescope.outliers.associations import Associations
from cliquescope.outliers.attributes import Attribute
from cliquescope.outliers.bins import spelt_at
from cliquescope.outliers.counts import SURPRISE, Formula, Pairs, Side
from cliquescope.outliers.links.evidence import Evidence, Remark
from cliquescope.outliers.links.typed import Trials, TypedLinks
from cliquescope.outliers.regression import Features
from cliquescope.outliers.wording import Wording, counted, having


class EndValues(Evidence):
    """The surprise of each attribute of the first end beside each of the second."""

    def __init__(self, typed: TypedLinks, sides: list[Side], runner: Runner) -> None:
        first, second = self.sides = sides
        self.associations = Associations(first, second, typed.links, 0.0, runner)
        super().__init__(typed, self.associations.size)
        pairs = product(first.attributes, second.attributes)
        self.key_pairs = np.flatnonzero([not (one.name or other.name) for one, other in pairs])

    def features(self, trials: Trials) -> Features:
        return self.associations.features(trials.pairs, trials.left_out)

    def sums(self, links: Pairs, weights: Floats) -> Floats:
        """For each link, the sum of its positive surprises and the weighted sum of all."""
        return _sums(self.associations, links, weights)

    def remark(self, trial: Trials, column: int, wording: Wording) -> Remark:
        first, second, observed, expected = _cell(self.associations, trial.pairs, column)
        ends = [
            wording.holder(self.typed.first, trial.first[0], first),
            wording.holder(self.typed.second, trial.second[0], second),
        ]
        subject = " and ".join(ends if self.typed.is_forward else ends[::-1])
        text = counted(subject, f"{self.typed.type} link", observed, expected)
        return Remark(text, observed, expected)


class OwnValues(Evidence):
    """The surprise of each property of the relationship beside each attribute of one end."""

    reads_properties = True

    def __init__(self, typed: TypedLinks, own: Side, end: int, side: Side) -> None:
        self._end = end
        nodes = typed.ends[end][typed.link_of]
        self._associations = Associations(
            own, side, Csr(np.arange(len(nodes) + 1), nodes), 0, LOCAL
        )
        super().__init__(typed, self._associations.size)

    def _pairs(self, trials: Trials) -> Pairs:
        return Pairs(trials.relationship.astype(np.int32), trials.pairs[self._end])

    def features(self, trials: Trials) -> Features:
        pairs = self._pairs(trials)
        is_left_out = trials.is_moved | (pairs.second == trials.origin[self._end])
        gone = np.where(is_left_out, pairs.first, np.int32(-1))
        return self._associations.features(pairs, Pairs(gone, trials.origin[self._end]))

    def weighted(self, trials: Trials, weights: Floats) -> Floats:
        return _sums(self._associations, self._pairs(trials), weights)[:, 1]

    def remark(self, trial: Trials, column: int, wording: Wording) -> Remark:
        pairs, typed = self._pairs(trial), self.typed
        own, theirs, observed, expected = _cell(self._associations, pairs, column)
        (stored,) = (column.stored for column in typed.properties if column.name == own.name)
        value = having(own, pairs.first[0], spelt_at(stored, pairs.first[0]))
        end = wording.holder(typed.nodes[self._end], pairs.second[0], theirs)
        text = counted(f"{end} and {typed.type} with {value}", "relationship", observed, expected)
        return Remark(text, observed, expected)


def _sums(associations: Associations, links: Pairs, weights: Floats) -> Floats:
    return associations.sums(*links, Formula(SURPRISE), weights.reshape(associations.shape))


def _cell(
    associations: Associations, link: Pairs, column: int
) -> tuple[Attribute, Attribute, int, float]:
    """Give the two attributes of a feature, and a link's observed and expected count for them."""
    first, second = divmod(column, len(associations.second))
    _, observed, expected = associations.terms(link, Formula(SURPRISE))[:, 0, first, second]
    return associations.first[first], associations.second[second], int(observed), float(expected)
