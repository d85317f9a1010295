"""Procedures that find communities."""

from typing import Annotated

from cliquescope.algorithms.leiden import leiden
from cliquescope.algorithms.partitions import modularity
from cliquescope.graph.options import About, Seed
from cliquescope.procedures.host import Host
from cliquescope.procedures.network import (
    MergeWeights,
    NodeLabels,
    RelationshipTypes,
    Selection,
    WeightProperty,
)
from cliquescope.procedures.registry import procedure
from cliquescope.results.procedure import ProcedureResult

Resolution = Annotated[float, About("Higher values give more and smaller communities.", 0, 1e9)]
Iterations = Annotated[
    int | None,
    About("The most passes to make. By default 10, or 2 from 250,000 links on.", 1, 1000),
]


class CommunityProcedures(Host):
    @procedure(
        yields={"node": "node", "community": "integer"},
        stats={"communityCount": "integer", "modularity": "float"},
        writes="the community",
    )
    def leiden(
        self,
        *,
        node_labels: NodeLabels = None,
        relationship_types: RelationshipTypes = None,
        weight_property: WeightProperty = None,
        merge_weights: MergeWeights = "max",
        resolution: Resolution = 1.0,
        max_iterations: Iterations = None,
        seed: Seed = 0,
    ) -> ProcedureResult:
        """Find communities of high modularity with the Leiden method.

        Every community is connected, and they are numbered from 0 for the largest. The reported
        modularity is that at the given resolution.
        """
        network = self._network(
            Selection(node_labels, relationship_types, weight_property, merge_weights)
        )
        found = leiden(network.graph, network.weights, resolution, seed, max_iterations)
        quality = modularity(network.graph, network.weights, found, resolution)
        return self._per_node(
            network,
            "community",
            found,
            communityCount=int(found.max(initial=-1)) + 1,
            modularity=quality,
        )
