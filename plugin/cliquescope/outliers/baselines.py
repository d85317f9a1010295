"""The two scores that the ABC paper compares itself with."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cliquescope.graph.adjacency import Csr
from cliquescope.graph.arrays import Floats, Int32s
from cliquescope.graph.limits import check_time
from cliquescope.outliers.attributes import Attribute

_SMOOTHING = 1e-9
_LINKS_PER_STEP = 20_000


def entity_scores(attributes: Sequence[Attribute], nodes: int) -> Floats:
    """For each node, the mean over its attributes of the share of nodes in other clusters."""
    total, named = np.zeros(nodes), [each for each in attributes if each.name]
    for each in named:
        sizes = np.bincount(each.codes + 1)
        rarity = 1 - sizes / sizes[1:].sum()
        rarity[0] = 0  # Missing.
        total += rarity[each.codes + 1]
    return total / max(1, len(named))


def community_divergence(graph: Csr, communities: Int32s, first: Int32s, second: Int32s) -> Floats:
    """For pairs of nodes, the mean of both KL divergences between their mixes of communities.

    A node's mix is that of itself and its neighbors.
    """
    from scipy.sparse import csr_array

    scores = np.zeros(len(first))
    if not len(first):
        return scores
    rows: Any = np.append(graph.rows, np.arange(graph.row_count))
    columns = np.append(communities[graph.neighbors], communities)
    mixes: Any = csr_array((1 / (graph.degrees[rows] + 1), (rows, columns)))
    logs = (mixes / _SMOOTHING).log1p()
    for start in range(0, len(first), _LINKS_PER_STEP):
        check_time()
        part = slice(start, start + _LINKS_PER_STEP)
        near, far = first[part], second[part]
        scores[part] = ((mixes[near] - mixes[far]) * (logs[near] - logs[far])).sum(axis=1) / 2
    return np.maximum(scores, 0)
