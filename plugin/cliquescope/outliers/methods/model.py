"""What a scoring method has to provide. The least is a `score`:

    import numpy as np

    from cliquescope.core.arrays import Floats
    from cliquescope.outliers.methods.model import Model

    class Busyness(Model):
        # Links between nodes with many links score high.

        def score(self) -> Floats:
            (near, far), (of_first, of_second) = self.pair.ends, self.pair.degrees
            return np.log(of_first[near] * of_second[far])

A method that learns also has a `fit`, and one that gives reasons an `explain`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, NamedTuple, Self

from cliquescope.core.arrays import Floats, Int32s
from cliquescope.core.errors import QueryError
from cliquescope.outliers.attributes import Attribute
from cliquescope.outliers.counts import Pairs
from cliquescope.outliers.label_pair import LabelPair
from cliquescope.outliers.links.evidence import Remark
from cliquescope.outliers.wording import Wording


class Terms(NamedTuple):
    """What some pairs of attributes add to a score, and the counts behind that."""

    contribution: Floats
    observed: Floats
    expected: Floats


class Remarks(NamedTuple):
    """What other kinds of evidence than pairs of attributes add to the scores of some links."""

    contribution: Floats
    """A row per link, and a column per kind."""
    ends: dict[int, int]
    """The kinds that are about the number of links at one end, each with that end."""
    repeatable: list[int]
    """The kinds that may say the same of two links of one node."""
    describe: Callable[[int, int, Wording], Remark]
    """Puts one row and column into words."""


class Explanation(NamedTuple):
    """The parts that the scores of some links are made of."""

    first_attributes: list[Attribute]
    second_attributes: list[Attribute]
    terms: Terms
    """Indexed by link, first attribute and second attribute."""
    counted_among: Callable[[int], Pairs]
    """Gives the ends of the links that one row was compared with."""
    remarks: Remarks | None = None


class Model(ABC):
    """Scores the links between two labels. A clique's score is the sum over its links."""

    adds_record_scores: ClassVar[bool] = False
    """Whether a link also takes a share of the record scores of its two ends."""
    scores_nodes: ClassVar[bool] = False
    """Whether a link's score is the sum of its ends', which a clique should count only once."""

    def __init__(self, pair: LabelPair, *parameters: Floats) -> None:
        self.pair = pair
        self.parameters = parameters
        """What `fit` learned. They are cached, and a later process makes the model from them."""

    @classmethod
    def fit(cls, pair: LabelPair) -> Self:
        """Learn from the links. By default there is nothing to learn."""
        return cls(pair)

    @abstractmethod
    def score(self) -> Floats:
        """Score each of `pair.links`. A score is 0 or more, which the top-k search relies on."""

    def explain(self, near: Int32s, far: Int32s) -> Explanation:
        """Split the scores of some links into their parts. A pair that is no link has none."""
        raise QueryError(
            f"The method '{self.pair.options.method}' has no reasons",
            "it compares no attribute pairs. Use another method.",
        )
