"""Procedures that find communities."""

import math
from dataclasses import replace
from typing import Annotated

import numpy as np

from cliquescope.algorithms.forests import components, kruskal
from cliquescope.algorithms.leiden import leiden as find_communities
from cliquescope.algorithms.spectral import spectral_clusters as cut_by_spectrum
from cliquescope.algorithms.triangles import triangles_per_link
from cliquescope.core.options import About, Seed
from cliquescope.procedures.clustering import (
    CommunityCount,
    clustering,
    community_result,
    require_nodes,
)
from cliquescope.procedures.context import ProcedureContext, best_first
from cliquescope.procedures.network import (
    LengthProperty,
    MergeWeights,
    NodeLabels,
    RelationshipTypes,
    Selection,
    WeightProperty,
)
from cliquescope.results.procedure import ProcedureResult

Resolution = Annotated[float, About("Higher values give more and smaller communities.", 0, 1e9)]
SharedThreshold = Annotated[
    int, About("The fewest neighbors that the two must share (τ).", 0, 2**31 - 1)
]
Iterations = Annotated[
    int | None,
    About("The most passes to make. By default 10, or 2 from 250,000 links on.", 1, 1000),
]


@clustering()
def leiden(
    context: ProcedureContext,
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
    network = context.network(
        Selection(node_labels, relationship_types, weight_property, merge_weights)
    )
    found = find_communities(network.graph, network.weights, resolution, seed, max_iterations)
    return community_result(context, network, found, resolution=resolution)


@clustering(componentCount="integer")
def spectral_clusters(
    context: ProcedureContext,
    *,
    node_labels: NodeLabels = None,
    relationship_types: RelationshipTypes = None,
    weight_property: WeightProperty = None,
    merge_weights: MergeWeights = "max",
    k: CommunityCount = None,
    seed: Seed = 0,
) -> ProcedureResult:
    """Cut the network into k communities with a small normalised cut.

    Without `k`, it splits up to the largest gap among the first 30 eigenvalues. A community
    never spans components, so there are at least `componentCount`. A weight of 0 is no link.
    """
    network = context.network(
        Selection(node_labels, relationship_types, weight_property, merge_weights)
    )
    require_nodes(network, k)
    strong = np.flatnonzero(network.weights_or_ones > 0)
    graph = network.graph.only(strong)
    found = cut_by_spectrum(graph, network.weights_or_ones[strong], k, seed)
    return community_result(
        context, network, found, componentCount=len(np.unique(components(graph)))
    )


@clustering(componentCount="integer", treeWeight="float")
def spanning_tree_clusters(
    context: ProcedureContext,
    *,
    node_labels: NodeLabels = None,
    relationship_types: RelationshipTypes = None,
    weight_property: WeightProperty = None,
    length_property: LengthProperty = None,
    merge_weights: MergeWeights = "max",
    k: CommunityCount = None,
) -> ProcedureResult:
    """Cut a spanning tree into k clusters, by default 2, at its longest or weakest links.

    Lengths, which may be 0, give a minimum tree, and weights a maximum one. With neither, a
    link's weight is the share of its ends and their neighbors that both ends touch. There are
    at least `componentCount` clusters, and `treeWeight` is that of the uncut forest.
    """
    selection = Selection.either(
        node_labels, relationship_types, weight_property, length_property, merge_weights
    )
    network = context.network(
        replace(selection, meaning="distance") if length_property else selection
    )
    require_nodes(network, k)
    graph, nodes = network.graph, len(network.nodes)
    if network.weights is None:
        arcs, shared = triangles_per_link(graph)
        first, second = arcs.rows, arcs.neighbors
        values = (shared + 2) / (graph.degrees[first] + graph.degrees[second] - shared)
    else:
        first, second, entries = graph.links()
        values = network.weights[entries]
    order = best_first(-values if length_property else values)
    tree = order[kruskal(first[order], second[order], nodes, 1)[1]]
    found = kruskal(first[tree], second[tree], nodes, k or 2)[0]
    return community_result(
        context,
        network,
        found,
        componentCount=nodes - len(tree),
        treeWeight=math.fsum(values[tree]),
    )


@clustering()
def shared_neighbor_clusters(
    context: ProcedureContext,
    *,
    node_labels: NodeLabels = None,
    relationship_types: RelationshipTypes = None,
    threshold: SharedThreshold = 2,
) -> ProcedureResult:
    """Join linked nodes that share enough neighbors (Jarvis-Patrick)."""
    network = context.network(Selection(node_labels, relationship_types))
    arcs, shared = triangles_per_link(network.graph)
    close = shared >= threshold
    return community_result(
        context, network, kruskal(arcs.rows[close], arcs.neighbors[close], len(network.nodes), 1)[0]
    )
