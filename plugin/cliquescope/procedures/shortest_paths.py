"""Procedures on shortest paths."""

from typing import Annotated

import numpy as np

from cliquescope.algorithms.betweenness import Search, WeightedGraph
from cliquescope.core.arrays import Floats
from cliquescope.core.graph.sampling import key_hashes, lowest
from cliquescope.core.options import About, Seed
from cliquescope.core.runtime.progress import progress, warn_if_long
from cliquescope.procedures.context import ProcedureContext
from cliquescope.procedures.declaration import Writes, procedure
from cliquescope.procedures.network import (
    LengthProperty,
    Network,
    NodeLabels,
    RelationshipTypes,
    Selection,
)
from cliquescope.results.procedure import Output, ProcedureResult

SamplingSize = Annotated[
    int | None,
    About("Estimate from this many random sources. By default all, which is exact.", 1, 2**31),
]
Normalized = Annotated[bool, About("Divide by the number of pairs, for a score from 0 to 1.")]


@procedure(
    yields={"node": "node", "score": "float"},
    stats={"maxScore": "float"},
    writes=Writes("the score", column="score"),
    chart="best scores",
)
def betweenness(
    context: ProcedureContext,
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
    network = context.network(
        Selection(node_labels, relationship_types, length_property, meaning="length")
    )
    scores, nodes = _scores(network, False, sampling_size, seed), len(network.nodes)
    scores /= max(1, (nodes - 1) * (nodes - 2) / 2) if normalized else 1
    return context.per_node(network, "score", scores, maxScore=float(scores.max(initial=0)))


@procedure(
    yields={"source": "node", "target": "node", "score": "float"},
    stats={"maxScore": "float", "linkCount": "integer"},
    chart="best scores",
)
def edge_betweenness(
    context: ProcedureContext,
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
    network = context.network(
        Selection(node_labels, relationship_types, length_property, meaning="length")
    )
    scores, nodes = _scores(network, True, sampling_size, seed), len(network.nodes)
    scores /= max(1, nodes * (nodes - 1) / 2) if normalized else 1
    first, second, _ = network.graph.links()
    rows = {"source": first, "target": second, "score": scores}
    stats = {"maxScore": float(scores.max(initial=0)), "linkCount": len(scores)}
    return context.result(network, Output(lambda: [rows], lambda: stats))


def _scores(network: Network, of_links: bool, sampling_size: int | None, seed: int) -> Floats:
    nodes = len(network.nodes)
    count = min(nodes, sampling_size or nodes)
    sources = np.arange(nodes)
    if count < nodes:
        keys = network.keys
        hashes = key_hashes([table.label for table in keys.tables], keys.table_numbers, keys.keys)
        sources = lowest(hashes, count, seed)
    search = Search(WeightedGraph.of(network.graph, network.weights), sources)
    warn_if_long(
        "Betweenness", search.seconds, "`samplingSize: 1000` estimates it from 1,000 sources."
    )
    with progress("Betweenness", 1) as report:
        return search.scores(of_links, report, network.runner) * (nodes / max(1, count))
