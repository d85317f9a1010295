"""Procedures that find communities by taking the network apart."""

import math
from typing import Annotated, Any, Literal

import numpy as np
import polars as pl

from cliquescope.algorithms import cuts, divisive, highly_connected
from cliquescope.algorithms.betweenness import WeightedGraph
from cliquescope.algorithms.partitions import modularity, number_by_size
from cliquescope.core.errors import OptionError
from cliquescope.core.graph.adjacency import Csr
from cliquescope.core.options import About, NamesNode
from cliquescope.core.runtime.limits import require_memory
from cliquescope.procedures.clustering import (
    CommunityCount,
    clustering,
    community_result,
    described,
    require_nodes,
)
from cliquescope.procedures.context import ProcedureContext, memberships
from cliquescope.procedures.declaration import Writes
from cliquescope.procedures.network import (
    LengthProperty,
    MergeWeights,
    NodeLabels,
    RelationshipTypes,
    Selection,
    WeightProperty,
)
from cliquescope.results.procedure import Output, ProcedureResult

LinkThreshold = Annotated[
    float | None, About("Stop once no link's normalised betweenness is above this (μ).", 0, 1e150)
]
NodeThreshold = Annotated[
    float, About("Stop once no node's normalised betweenness is above this (μ).", 0, 1)
]
Ties = Annotated[
    Literal["one", "together"], About("Remove one of the highest links at a time, or all that tie.")
]
Hierarchy = Annotated[bool, About("Also give every level, from the components on.")]
CutEnd = Annotated[NamesNode | None, About("One of two nodes that the cut must separate.")]
Adopt = Annotated[
    bool, About("Let lone nodes join the cluster that holds most of their neighbors.")
]
AdoptAbove = Annotated[
    int, About("A lone node joins only with more neighbors there than this.", 0, 2**31)
]

_BYTES_PER_LEVEL = 48


@clustering(columns={"hierarchy": "list"}, componentCount="integer", modularities="list")
def girvan_newman(
    context: ProcedureContext,
    *,
    node_labels: NodeLabels = None,
    relationship_types: RelationshipTypes = None,
    weight_property: WeightProperty = None,
    length_property: LengthProperty = None,
    merge_weights: MergeWeights = "max",
    k: CommunityCount = None,
    threshold: LinkThreshold = None,
    ties: Ties = "one",
    hierarchy: Hierarchy = False,
) -> ProcedureResult:
    """Find communities by removing the link of highest betweenness, again and again.

    It stops at `k` communities or at `threshold`, whichever comes first. With neither it gives
    the level of highest modularity. A link's betweenness is divided by its weight, or is that
    of paths by length. On request, `hierarchy` lists a node's community at each level, and
    `modularities` the modularity of each.
    """
    selection = Selection.either(
        node_labels, relationship_types, weight_property, length_property, merge_weights
    )
    network = context.network(selection)
    require_nodes(network, k)
    graph, strengths, nodes = network.graph, network.strengths, len(network.nodes)
    weighted = WeightedGraph.of(graph, network.weights if length_property else None)
    per_link = None if strengths is None else strengths[graph.links()[2]]
    floor = -1 if threshold is None else threshold * nodes * (nodes - 1) / 2
    levels, qualities, counts, best = [], [], [], -np.inf
    for level in divisive.girvan_newman(weighted, per_link, floor, ties == "together"):
        counts.append(int(np.count_nonzero(level == np.arange(nodes))))
        qualities.append(modularity(graph, strengths, level))
        if hierarchy:
            require_memory(len(counts) * nodes * _BYTES_PER_LEVEL, "set `k`")
            levels.append(number_by_size(level))
        if k is not None or threshold is not None or qualities[-1] > best + 1e-12:
            found, best = level, qualities[-1]
        # No later level beats the share of the weight that this one keeps inside.
        settled = not hierarchy and modularity(graph, strengths, level, 0) < best
        if counts[-1] >= (k or nodes) or settled:
            break
    columns = {}
    if hierarchy:
        columns["hierarchy"] = pl.Series(np.transpose(levels).tolist(), dtype=pl.Object)
    return community_result(
        context,
        network,
        found,
        columns,
        componentCount=counts[0],
        modularities=qualities if hierarchy else None,
    )


@clustering(Writes("the list of each node's clusters"), sharedCount="integer")
def vertex_betweenness_clusters(
    context: ProcedureContext,
    *,
    node_labels: NodeLabels = None,
    relationship_types: RelationshipTypes = None,
    length_property: LengthProperty = None,
    threshold: NodeThreshold = 0.2,
) -> ProcedureResult:
    """Find clusters that overlap in the nodes of highest betweenness.

    Those nodes are taken out one by one, and each then joins every remaining part that it is
    linked to. It has a row for each, and `sharedCount` counts the nodes with several.
    For the modularity a shared node counts in its largest cluster.
    """
    network = context.network(
        Selection(node_labels, relationship_types, length_property, meaning="length")
    )
    named = divisive.vertex_betweenness_clusters(
        WeightedGraph.of(network.graph, network.weights), threshold
    )
    found = Csr.from_pairs(named.rows, number_by_size(named.neighbors), named.row_count)
    stats = described(network, found.neighbors[found.offsets[:-1]])[1] | {
        "communityCount": len(np.unique(found.neighbors)),
        "sharedCount": int(np.count_nonzero(found.degrees > 1)),
    }
    rows = {"node": found.rows, "community": found.neighbors}
    return context.result(
        network,
        Output(
            lambda: [rows],
            lambda: stats,
            lambda: memberships(found.rows, found.neighbors, found.row_count),
        ),
    )


@clustering(cutWeight="float")
def minimum_cut(
    context: ProcedureContext,
    *,
    node_labels: NodeLabels = None,
    relationship_types: RelationshipTypes = None,
    weight_property: WeightProperty = None,
    merge_weights: MergeWeights = "max",
    source: CutEnd = None,
    target: CutEnd = None,
) -> ProcedureResult:
    """Split the network in two by its lightest cut, or by the lightest between two nodes.

    A network that is in pieces has a cut of weight 0. One with a single node has none.
    """
    if (source is None) != (target is None):
        raise OptionError("Give both `source` and `target`, or neither")
    network = context.network(
        Selection(node_labels, relationship_types, weight_property, merge_weights)
    )
    graph, weights = network.graph, network.weights_or_ones
    if source is None:
        side = cuts.lightest_cut(graph, weights)
    else:
        ends: Any = network.keys.find([source, target]).tolist()
        if ends[0] == ends[1]:
            raise OptionError("`source` and `target` are the same node")
        side = cuts.lightest_cut_between(graph, weights, *ends)
    weight = math.fsum(weights[side[graph.rows] & ~side[graph.neighbors]])
    return community_result(
        context, network, side.astype(np.int32), cutWeight=weight if len(side) > 1 else None
    )


@clustering(singletonCount="integer")
def highly_connected_clusters(
    context: ProcedureContext,
    *,
    node_labels: NodeLabels = None,
    relationship_types: RelationshipTypes = None,
    adopt: Adopt = False,
    adopt_above: AdoptAbove = 3,
) -> ProcedureResult:
    """Find clusters in which each node is linked to more than half the cluster's size (HCS).

    The network is split along minimum cuts until every part is one. A node in none is a
    community of its own. A cluster that adopts nodes may no longer be highly connected.
    """
    network = context.network(Selection(node_labels, relationship_types))
    found = highly_connected.highly_connected(network.graph)
    if adopt:
        found = highly_connected.adopt(network.graph, found, adopt_above)
    return community_result(
        context, network, found, singletonCount=int(np.count_nonzero(np.bincount(found) == 1))
    )
