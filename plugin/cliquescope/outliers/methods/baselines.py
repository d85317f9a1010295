"""The two scores that the ABC paper compares itself with. Neither has reasons."""

from typing import Any

import numpy as np

from cliquescope.algorithms.leiden import leiden
from cliquescope.core.arrays import Floats, Int32s
from cliquescope.core.graph.derived import derived
from cliquescope.core.graph.nodes import NodeSet
from cliquescope.core.graph.snapshot import Snapshot, Types
from cliquescope.core.runtime.limits import check_time
from cliquescope.outliers.methods.model import Model

_LINKS_PER_STEP = 20_000


class Entity(Model):
    """How rare each node's own values are, whatever it is linked to."""

    scores_nodes = True

    def score(self) -> Floats:
        pair = self.pair
        first, second = self._rarities(pair.first), self._rarities(pair.second)
        return first[pair.links.rows] + second[pair.links.neighbors]

    def _rarities(self, nodes: NodeSet) -> Floats:
        """Give each node the mean, over its attributes, of the share of nodes in other bins."""
        named = [attribute for attribute in self.pair.attributes(nodes) if attribute.name]
        total = np.zeros(len(nodes))
        for attribute in named:
            sizes = np.bincount(attribute.codes + 1)
            rarity = 1 - sizes / sizes[1:].sum()
            rarity[0] = 0  # A missing value.
            total += rarity[attribute.codes + 1]
        return total / max(1, len(named))


class Community(Model):
    """How far the communities around a link's two ends differ: the mean of both KL divergences."""

    def score(self) -> Floats:
        pair = self.pair
        scores = np.zeros(len(pair.links.neighbors))
        if not len(scores):
            return scores
        everyone = pair.snapshot.nodes(None)
        first = everyone.number(pair.first.ids[pair.links.rows])
        second = everyone.number(pair.second.ids[pair.links.neighbors])
        mixes = self._mixes(everyone)
        logs = (mixes / pair.tuning.community_smoothing).log1p()
        for start in range(0, len(scores), _LINKS_PER_STEP):
            check_time()
            part = slice(start, start + _LINKS_PER_STEP)
            near, far = first[part], second[part]
            scores[part] = ((mixes[near] - mixes[far]) * (logs[near] - logs[far])).sum(axis=1) / 2
        return np.maximum(scores, 0)

    def _mixes(self, everyone: NodeSet) -> Any:
        """Give each node a sparse row with each community's share of itself and its neighbors."""
        from scipy.sparse import csr_array

        snapshot, via = self.pair.snapshot, self.pair.via
        graph = snapshot.links(everyone, everyone, via)
        (communities,) = _communities(snapshot, everyone, via, self.pair.options.seed)
        rows: Any = np.append(graph.rows, np.arange(graph.row_count))
        columns = np.append(communities[graph.neighbors], communities)
        return csr_array((1 / (graph.degrees[rows] + 1), (rows, columns)))


@derived("communities", on_disk=True)
def _communities(snapshot: Snapshot, nodes: NodeSet, via: Types, seed: int) -> tuple[Int32s]:
    return (leiden(snapshot.links(nodes, nodes, via), None, 1.0, seed),)
