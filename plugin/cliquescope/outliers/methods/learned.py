"""The default method, which learns what a wrong link looks like.

It copies the network, rewires some links at random, and counts the copy anew. A logistic regression
then tells the rewired links from the real ones, by their terms and the degrees of their ends.
"""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from cliquescope.core.graph.sampling import Sampler
from cliquescope.core.runtime.tasks import LOCAL
from cliquescope.outliers.associations import Associations
from cliquescope.outliers.counts import SURPRISE
from cliquescope.outliers.label_pair import LabelPair, end_degrees
from cliquescope.outliers.methods.attribute_pairs import AttributePairModel, Weights, excess_degree
from cliquescope.outliers.negatives import Pairs, corrupt_links
from cliquescope.outliers.regression import Features, regress


class _Examples(NamedTuple):
    """What one corrupted copy gives. A row has a link's terms and its ends' excess degrees."""

    negatives: Features
    real: Features
    negative_pairs: Pairs


class Learned(AttributePairModel):
    uses_coarse_bins = True
    adds_record_scores = True

    @property
    def mean_weight(self) -> float:
        return self.pair.tuning.surprise_weight

    @classmethod
    def fit(cls, pair: LabelPair) -> Self:
        """Fit the weights. In a tiny or nearly complete network, all pairs weigh the same."""
        counted, tuning = cls(pair).associations.counted, pair.tuning
        prior = np.array([tuning.wrong_link_log_odds])
        rounds = list(_corrupted_rounds(pair, int(counted.sum())))
        if not rounds or _distinct_negatives(rounds) < tuning.fewest_negatives:
            return cls(pair, *Weights(counted / max(int(counted.sum()), 1), np.zeros(2), prior))
        solution = regress(
            np.vstack([examples.negatives for examples in rounds]),
            np.vstack([examples.real for examples in rounds]),
            tuning.penalty,
        )
        of_pairs, of_degrees = np.zeros(counted.shape), solution[-2:]
        of_pairs[counted] = solution[1:-2]
        if pair.is_one_label:  # Such a link has no first end.
            of_pairs, of_degrees = (of_pairs + of_pairs.T) / 2, np.full(2, of_degrees.mean())
        return cls(pair, *Weights(of_pairs, of_degrees, intercept=solution[0] + prior))


def _distinct_negatives(rounds: list[_Examples]) -> int:
    return Pairs(*np.hstack([examples.negative_pairs for examples in rounds])).count_distinct()


def _corrupted_rounds(pair: LabelPair, attribute_pairs: int) -> Iterator[_Examples]:
    """Corrupt copies of the links, each only a little, until there are enough negative examples."""
    if not attribute_pairs:
        return
    tuning = pair.tuning
    affordable = max(tuning.negatives // 10, tuning.negative_terms // attribute_pairs)
    wanted = min(tuning.negatives, affordable)
    per_round = min(wanted, int(len(pair.links.neighbors) * tuning.corrupted_link_share))
    if per_round * tuning.most_rounds < tuning.fewest_negatives:
        return
    # Small rounds are not worth sending to a cluster.
    runner = pair.snapshot.runner if per_round == wanted else LOCAL
    sides = pair.sides(coarse=True)
    for number, done in enumerate(range(0, wanted, per_round)[: tuning.most_rounds]):
        sampler = Sampler(pair.link_hashes, pair.options.seed, number)
        count = min(per_round, wanted - done)
        links, negatives, real = corrupt_links(pair.links, pair.is_one_label, count, sampler)
        first, second = np.hstack([negatives, real])
        rows = Associations(*sides, links, 0.0, runner).features(first, second, SURPRISE, spare=2)
        first_degrees, second_degrees = end_degrees(links, len(pair.second))
        rows[:, -2] = excess_degree(first_degrees)[first]
        rows[:, -1] = excess_degree(second_degrees)[second]
        yield _Examples(rows[: len(negatives.first)], rows[len(negatives.first) :], negatives)
