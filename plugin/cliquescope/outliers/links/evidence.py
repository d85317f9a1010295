"""What each kind of evidence about a link has to provide."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from cliquescope.core.arrays import Bools, Floats
from cliquescope.outliers.links.typed import Trials, TypedLinks
from cliquescope.outliers.regression import Features
from cliquescope.outliers.wording import Wording


class Remark(NamedTuple):
    """One piece of evidence in words, with the number that it rests on and the usual one."""

    text: str
    observed: int
    expected: float


class Examples(NamedTuple):
    """The links that a type's model learns from."""

    wrong: Trials
    real: Trials


def weighted_sums(features: Features, weights: Floats) -> Floats:
    """Multiply without BLAS, whose last digits depend on its threads."""
    sums: Floats = np.einsum("ij,j->i", features, weights)
    return sums


class Evidence(ABC):
    """Measures links of one type. A higher number is more like a wrong link.

    It outlives the snapshot that it was made from, so it keeps no reference to that.
    """

    reads_properties: ClassVar[bool] = False
    """Whether it can differ between the parallel relationships of one link."""

    def __init__(self, typed: TypedLinks, width: int) -> None:
        self.typed, self.width = typed, width

    @abstractmethod
    def features(self, trials: Trials) -> Features:
        """Give each trial a row of `width` numbers."""

    @abstractmethod
    def remark(self, trial: Trials, column: int, wording: Wording) -> Remark:
        """Put one feature of a single real link into words."""

    def is_telling(self, trials: Trials) -> Bools:
        """Mark the real links against which this evidence is worth citing."""
        return np.ones(len(trials.first), np.bool_)

    def weighted(self, trials: Trials, weights: Floats) -> Floats:
        """Give the weighted sum of the features of each of many real links."""
        return weighted_sums(self.features(trials), weights)

    def names(self, trial: Trials, wording: Wording) -> tuple[str, str]:
        """Name the two ends of a single trial."""
        first, second = self.typed.nodes
        return (
            wording.holder(first, trial.first[0], None),
            wording.holder(second, trial.second[0], None),
        )
