"""Procedures on cores, trusses and the anomalies that they show."""

from typing import Annotated, Literal

import numpy as np
import polars as pl

from cliquescope.algorithms import anomalies, cores, trusses
from cliquescope.algorithms.degeneracy import Counts
from cliquescope.algorithms.eigenvectors import core_periphery_score
from cliquescope.algorithms.leiden import leiden
from cliquescope.algorithms.partitions import modularity
from cliquescope.algorithms.triangle_counts import triangles_per_node
from cliquescope.core.options import About, Seed
from cliquescope.procedures.context import ProcedureContext, best_first
from cliquescope.procedures.declaration import Writes, procedure
from cliquescope.procedures.network import NodeLabels, RelationshipTypes, Selection
from cliquescope.results.procedure import ProcedureResult

DEPTHS = {"core": cores.coreness, "truss": trusses.trussness}

Depth = Annotated[
    Literal["core", "truss"], About("Compare degree with coreness or with trussness.")
]
AnomalyWeight = Annotated[
    float,
    About(
        "How many links a point of anomaly score is worth. 0 gives the densest subgraph.", 0, 1e9
    ),
]


@procedure(
    yields={"node": "node", "coreness": "integer"},
    stats={"degeneracy": "integer"},
    writes=Writes("the coreness", column="coreness"),
    chart="distribution",
    order_free=True,
)
def coreness(
    context: ProcedureContext,
    *,
    node_labels: NodeLabels = None,
    relationship_types: RelationshipTypes = None,
) -> ProcedureResult:
    """Find how deep in the network each node lies.

    A node's coreness is the largest k such that it belongs to a subgraph in which every node
    has at least k neighbors. The degeneracy is the largest coreness.
    """
    network = context.network(Selection(node_labels, relationship_types))
    values = cores.coreness(network.graph)
    return context.per_node(network, "coreness", values, degeneracy=int(values.max(initial=0)))


@procedure(
    yields={"node": "node", "triangles": "integer"},
    stats={"triangleCount": "integer"},
    writes=Writes("the number of triangles", column="triangles"),
    chart="distribution",
    order_free=True,
)
def triangles(
    context: ProcedureContext,
    *,
    node_labels: NodeLabels = None,
    relationship_types: RelationshipTypes = None,
) -> ProcedureResult:
    """Count the triangles that each node is on."""
    network = context.network(Selection(node_labels, relationship_types))
    values = triangles_per_node(network.graph, network.runner)
    return context.per_node(network, "triangles", values, triangleCount=int(values.sum()) // 3)


@procedure(
    yields={"node": "node", "trussness": "integer"},
    stats={"maxTrussness": "integer"},
    writes=Writes("the trussness", column="trussness"),
    chart="distribution",
    order_free=True,
)
def trussness(
    context: ProcedureContext,
    *,
    node_labels: NodeLabels = None,
    relationship_types: RelationshipTypes = None,
) -> ProcedureResult:
    """Find how tightly knit each node's best group is.

    A node's trussness is the largest t such that it belongs to a subgraph in which every link
    is on at least t - 2 triangles. It is 2 for a node on no triangle, and 0 without links.
    """
    network = context.network(Selection(node_labels, relationship_types))
    values = trusses.trussness(network.graph)
    return context.per_node(network, "trussness", values, maxTrussness=int(values.max(initial=0)))


@procedure(
    yields={
        "node": "node",
        "score": "float",
        "degree": "integer",
        "coreness": "integer",
        "trussness": "integer",
    },
    stats={"maxScore": "float"},
    writes=Writes("the score", column="score"),
    chart="depth against degree",
)
def core_anomalies(
    context: ProcedureContext,
    *,
    node_labels: NodeLabels = None,
    relationship_types: RelationshipTypes = None,
    method: Depth = "core",
) -> ProcedureResult:
    """Rank nodes whose degree does not fit their coreness (Core-A) or trussness (Truss-A).

    High scores mark hubs of otherwise unlinked nodes, and members of closed cliques. The score
    is the distance between the natural logarithms of the node's two ranks. Of `coreness` and
    `trussness`, only the method's is set.
    """
    network = context.network(Selection(node_labels, relationship_types))
    degrees, depths = network.graph.degrees, DEPTHS[method](network.graph)
    scores = anomalies.anomaly_scores(degrees, depths)
    order = best_first(scores)
    rows = {
        "node": order,
        "score": scores[order],
        "degree": degrees[order],
        f"{method}ness": depths[order],
    }
    return context.some_nodes(network, rows, rows["score"], maxScore=float(scores.max(initial=0)))


@procedure(
    yields={"node": "node", "score": "float", "degree": "integer"},
    stats={"size": "integer", "linkCount": "integer", "density": "float", "objective": "float"},
    writes=Writes("`true` on the members"),
    chart="best scores",
)
def suspicious_subgraph(
    context: ProcedureContext,
    *,
    node_labels: NodeLabels = None,
    relationship_types: RelationshipTypes = None,
    method: Depth = "core",
    anomaly_weight: AnomalyWeight = 1.0,
) -> ProcedureResult:
    """Find a subgraph that is both dense and anomalous (Core-A++).

    Rows are its members, with their anomaly score and their degree inside it. `density` is
    its links per node. `objective` adds the weighted mean score to that, and is at least half
    the best possible.
    """
    network = context.network(Selection(node_labels, relationship_types))
    graph = network.graph
    scores = anomalies.anomaly_scores(graph.degrees, DEPTHS[method](graph))
    members = anomalies.densest_subgraph(graph, anomaly_weight * scores)
    inside = graph.among(members)[0]
    links, size = len(inside.neighbors) // 2, max(1, len(members))
    return context.some_nodes(
        network,
        {"node": members, "score": scores[members], "degree": inside.degrees},
        np.ones(len(members), np.bool_),
        size=len(members),
        linkCount=links,
        density=links / size,
        objective=float(links + anomaly_weight * scores[members].sum()) / size,
    )


@procedure(
    stats={
        "degreeCorenessCorrelation": "float",
        "triangleCount": "integer",
        "degeneracy": "integer",
        "expectedDegeneracy": "float",
        "coreSize": "integer",
        "coreLinkCount": "integer",
        "coreDensity": "float",
        "coreModularity": "float",
        "corePeripheryScore": "float",
    }
)
def core_patterns(
    context: ProcedureContext,
    *,
    node_labels: NodeLabels = None,
    relationship_types: RelationshipTypes = None,
    seed: Seed = 0,
) -> ProcedureResult:
    """Measure how well the network follows the three patterns of real networks' cores.

    Coreness mirrors degree: Spearman's correlation is usually above 0.9. Degeneracy grows as
    the cube root of the triangle count, which gives `expectedDegeneracy`. The deepest core is
    no clique: `coreDensity` is the share of its pairs that are linked, and it has communities
    or a core and periphery of its own. A figure that is undefined for the network is null.
    """
    network = context.network(Selection(node_labels, relationship_types))
    graph = network.graph
    depths, triangle_count = (
        cores.coreness(graph),
        int(triangles_per_node(graph, network.runner).sum()) // 3,
    )
    degeneracy = int(depths.max(initial=0))
    core = graph.among(np.flatnonzero(depths == degeneracy))[0]
    pairs = core.row_count * (core.row_count - 1)
    mirror = pl.corr(pl.Series(graph.degrees), pl.Series(depths), method="spearman")
    counts = Counts(triangle_count, graph.row_count, len(graph.neighbors) // 2)
    return context.one_row(
        network,
        degreeCorenessCorrelation=pl.select(mirror.fill_nan(None)).item(),
        triangleCount=triangle_count,
        degeneracy=degeneracy,
        expectedDegeneracy=counts.degeneracy("triangle") if triangle_count else None,
        coreSize=core.row_count,
        coreLinkCount=len(core.neighbors) // 2,
        coreDensity=len(core.neighbors) / pairs if pairs else None,
        coreModularity=modularity(core, None, leiden(core, None, 1.0, seed)),
        corePeripheryScore=core_periphery_score(core),
    )
