"""Learns what a wrong link looks like, by planting some in a copy and counting anew."""

from typing import NamedTuple

import numpy as np

from cliquescope.graph.adjacency import Csr
from cliquescope.graph.arrays import Bools, Floats, Int32s, Int64s
from cliquescope.graph.tasks import LOCAL, Runner
from cliquescope.outliers.associations import Associations
from cliquescope.outliers.calibration import FEWEST_DECOYS
from cliquescope.outliers.counts import SURPRISE, Side
from cliquescope.outliers.regression import Features, regress

PENALTY = 0.01
_DECOYS = 6000
_DECOY_TERMS = 10_000_000
"""With very many attribute pairs, fewer decoys bound the time and memory."""
_SPOILED_SHARE = 0.1
_MOST_ROUNDS = 12
_PRIOR = -1.0
"""Wrong links are rarer than real ones, whereas the fit weighs both the same."""


class Model(NamedTuple):
    weights: Floats
    """One per attribute pair."""
    others: Floats
    """The intercept, and the weights of `crowding` at the first and the second end."""


def end_degrees(links: Csr, far_count: int) -> tuple[Int64s, Int64s]:
    return links.degrees, np.bincount(links.neighbors, minlength=far_count)


def crowding(degrees: Int64s) -> Floats:
    """For each node, the log odds that it has one link more than it should.

    It compares how many links belong to nodes of a slightly lower degree, and to those like it.
    """
    mass = np.append(np.bincount(degrees), 0)
    degree = np.arange(len(mass))
    sums, width = np.append(0, np.cumsum(mass * degree)), np.maximum(1, degree // 3)
    lower = sums[degree] - sums[np.maximum(degree - width, 0)]
    alike = sums[np.minimum(degree + width, len(mass))] - sums[degree]
    odds = (lower + degree / 2 + alike / 100 + 1) / np.maximum(
        alike - degree / 2 + lower / 100 + 1, 1
    )
    logs: Floats = np.log(odds)
    return logs[degrees]


def _spoil(
    links: Csr, count: int, same_label: bool, random: np.random.Generator
) -> tuple[Csr, Int32s, Int32s]:
    """Give some links another link's node at one end. Half stay as they were, too.

    Returns the new links and the ends of decoys, followed by those of real links.
    """
    first, second = links.rows, links.neighbors
    chosen, donors = random.integers(len(first), size=(2, count))
    keeps_first, moved = random.random((2, count)) < 0.5
    starts = first[np.where(keeps_first, chosen, donors)]
    ends = second[np.where(keeps_first, donors, chosen)]
    new = (links.find(starts, ends) < 0) & ~(same_label & (starts == ends))
    starts, ends, gone = starts[new], ends[new], chosen[new & moved]
    kept = np.ones(len(first), np.bool_)
    kept[gone] = False
    added = [starts], [ends]
    if same_label:
        kept[links.find(second[gone], first[gone])] = False
        added = [starts, ends], [ends, starts]
    first, second = first[kept], second[kept]
    spoiled = Csr.from_pairs(
        np.hstack([first, *added[0]]), np.hstack([second, *added[1]]), links.row_count
    )
    real = np.sort(random.integers(len(first), size=2 * len(starts)))
    return spoiled, np.hstack([starts, first[real]]), np.hstack([ends, second[real]])


def fit(
    sides: list[Side], links: Csr, counted: Bools, same_label: bool, seed: int, runner: Runner
) -> Model:
    """With too few decoys, as in a tiny or nearly complete network, all pairs weigh the same."""
    equal = Model(counted / max(counted.sum(), 1), np.array([_PRIOR, 0, 0]))
    wanted = min(_DECOYS, max(_DECOYS // 10, _DECOY_TERMS // max(1, int(counted.sum()))))
    count = min(wanted, int(len(links.neighbors) * _SPOILED_SHARE))
    if not counted.any() or count * _MOST_ROUNDS < FEWEST_DECOYS:
        return equal
    random = np.random.default_rng(seed)
    decoys: list[Features] = []
    real: list[Features] = []
    distinct: set[tuple[int, int]] = set()
    runner = runner if count == wanted else LOCAL  # Small rounds are not worth sending.
    for _ in range(min(_MOST_ROUNDS, -(-wanted // count))):
        spoiled, *ends = _spoil(links, count, same_label, random)
        rows = Associations(sides[0], sides[1], spoiled, 0.0, runner).features(
            ends[0], ends[1], SURPRISE, 2
        )
        for place, degrees in enumerate(end_degrees(spoiled, len(sides[1].columns))):
            rows[:, place - 2] = crowding(degrees)[ends[place]]
        planted = len(rows) // 3
        decoys.append(rows[:planted])
        real.append(rows[planted:])
        distinct.update(zip(*(each[:planted].tolist() for each in ends), strict=True))
    if len(distinct) < FEWEST_DECOYS:
        return equal
    solution = regress(np.vstack(decoys), np.vstack(real), PENALTY)
    weights, of_ends = np.zeros(counted.shape), solution[-2:]
    weights[counted] = solution[1:-2]
    if same_label:  # A link within one label has no first end.
        weights, of_ends = (weights + weights.T) / 2, np.full(2, of_ends.mean())
    return Model(weights, np.append(solution[0] + _PRIOR, of_ends))
