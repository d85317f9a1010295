"""Procedures on shortest paths."""

from typing import Annotated

import numpy as np

from cliquescope.algorithms.betweenness import Roads, Search
from cliquescope.graph.arrays import Floats
from cliquescope.graph.options import About, Seed
from cliquescope.graph.progress import progress, warn_if_long
from cliquescope.procedures.host import Host
from cliquescope.procedures.network import (
    LengthProperty,
    Network,
    NodeLabels,
    RelationshipTypes,
    Selection,
)
from cliquescope.procedures.registry import procedure
from cliquescope.results.procedure import Findings, ProcedureResult

SamplingSize = Annotated[
    int | None,
    About("Estimate from this many random sources. By default all, which is exact.", 1, 2**31),
]
Normalized = Annotated[bool, About("Divide by the number of pairs, for a score from 0 to 1.")]


class BetweennessProcedures(Host):
    @procedure(
        yields={"node": "node", "score": "float"}, stats={"maxScore": "float"}, writes="the score"
    )
    def betweenness(
        self,
        *,
        node_labels: NodeLabels = None,
        relationship_types: RelationshipTypes = None,
        length_property: LengthProperty = None,
        sampling_size: SamplingSize = None,
        normalized: Normalized = False,
        seed: Seed = 0,
    ) -> ProcedureResult:
        """Count the shortest paths that pass through each node.

        Each pair of other nodes counts once, shared equally among its shortest paths.
        """
        network = self._network(
            Selection(node_labels, relationship_types, length_property, meaning="length")
        )
        scores, nodes = _scores(network, False, sampling_size, seed), len(network.nodes)
        scores /= max(1, (nodes - 1) * (nodes - 2) / 2) if normalized else 1
        return self._per_node(network, "score", scores, maxScore=float(scores.max(initial=0)))

    @procedure(
        yields={"source": "node", "target": "node", "score": "float"},
        stats={"maxScore": "float", "linkCount": "integer"},
    )
    def edge_betweenness(
        self,
        *,
        node_labels: NodeLabels = None,
        relationship_types: RelationshipTypes = None,
        length_property: LengthProperty = None,
        sampling_size: SamplingSize = None,
        normalized: Normalized = False,
        seed: Seed = 0,
    ) -> ProcedureResult:
        """Count the shortest paths that use each link.

        A link is listed once, with the end that is first by label and key as its `source`.
        """
        network = self._network(
            Selection(node_labels, relationship_types, length_property, meaning="length")
        )
        scores, nodes = _scores(network, True, sampling_size, seed), len(network.nodes)
        scores /= max(1, nodes * (nodes - 1) / 2) if normalized else 1
        first, second, _ = network.graph.links()
        rows = {"source": first, "target": second, "score": scores}
        stats = {"maxScore": float(scores.max(initial=0)), "linkCount": len(scores)}
        return self._result(network, Findings(lambda: [rows], lambda: stats))


def _scores(network: Network, of_links: bool, sampling_size: int | None, seed: int) -> Floats:
    nodes = len(network.nodes)
    count = min(nodes, sampling_size or nodes)
    sources = np.sort(np.random.default_rng(seed).choice(nodes, count, replace=False))
    search = Search(Roads.of(network.graph, network.weights), sources)
    warn_if_long(
        "Betweenness", search.seconds, "`samplingSize: 1000` estimates it from 1,000 sources."
    )
    with progress("Betweenness", 1) as report:
        return search.scores(of_links, report, network.runner) * (nodes / max(1, count))
