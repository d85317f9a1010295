"""Procedures that compare clusterings with each other, and subgraphs with each other."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
import polars as pl

from cliquescope.algorithms import partitions
from cliquescope.algorithms.forests import components
from cliquescope.algorithms.graph_shapes import cluster_shapes, features
from cliquescope.core.arrays import Int32s
from cliquescope.core.errors import OptionError
from cliquescope.core.options import About
from cliquescope.core.values.columns import column_of
from cliquescope.procedures.clustering import clustering
from cliquescope.procedures.context import ProcedureContext
from cliquescope.procedures.declaration import ColumnTypes, procedure
from cliquescope.procedures.network import (
    MergeWeights,
    NodeLabels,
    RelationshipTypes,
    Selection,
    WeightProperty,
)
from cliquescope.results.procedure import Output, ProcedureResult

Properties = Annotated[
    Sequence[str], About("The node properties that each hold a clustering.", names_property=True)
]
Reference = Annotated[
    str | None,
    About(
        "The property to compare them with. By default, each of the others.", names_property=True
    ),
]
GraphProperty = Annotated[
    str | None,
    About(
        "The node property that names each node's graph. By default, components.",
        names_property=True,
    ),
]
ClusterCount = Annotated[
    int | None,
    About("The most clusters to find. By default, up to the largest gap in distance.", 1, 2**31),
]
Rounds = Annotated[int, About("The radius of the largest neighborhoods that are compared.", 1, 10)]

_COMPARISON: ColumnTypes = {
    "property": "text",
    "communityCount": "integer",
    "modularity": "float",
    "conductance": "float",
    "reference": "text",
    "nmi": "float",
    "ari": "float",
}


@procedure(yields=_COMPARISON, stats={"bestProperty": "text", "modularity": "float"})
def compare_communities(
    context: ProcedureContext,
    *,
    properties: Properties,
    reference: Reference = None,
    node_labels: NodeLabels = None,
    relationship_types: RelationshipTypes = None,
    weight_property: WeightProperty = None,
    merge_weights: MergeWeights = "max",
) -> ProcedureResult:
    """Score clusterings that are stored as node properties, and say how far they agree.

    Higher modularity and lower mean conductance are better, and `bestProperty` has the highest
    modularity. NMI (by the arithmetic mean) and ARI are 1 for equal clusterings. A node without
    a value is alone in its community, and is left out of NMI and ARI. Of a list, the first
    member counts.
    """
    if not properties:
        raise OptionError("The list of properties is empty")
    names = (*properties, *([reference] if reference else []))
    network = context.network(
        Selection(node_labels, relationship_types, weight_property, merge_weights, properties=names)
    )
    codes = {name: _codes(values) for name, values in network.values.items()}
    rows = []
    for name in properties:
        whole = _or_alone(codes[name])
        own = {
            "property": name,
            "communityCount": int(codes[name].max(initial=-1)) + 1,
            "modularity": partitions.modularity(network.graph, network.weights, whole),
            "conductance": partitions.conductance(
                network.graph, network.weights_or_ones, codes[name]
            ),
        }
        others: list[Any] = (
            [reference] if reference else [other for other in properties if other != name]
        )
        for other in others or [None]:
            nmi, ari = partitions.agreement(codes[name], codes[other]) if other else (None, None)
            rows.append(own | {"reference": other, "nmi": nmi, "ari": ari})
    table = {column: column_of([row[column] for row in rows]) for column in _COMPARISON}
    best: Any = max(rows, key=lambda row: row["modularity"])  # type: ignore[arg-type,return-value]
    stats = {"bestProperty": best["property"], "modularity": best["modularity"]}
    return context.result(network, Output(lambda: [table], lambda: stats))


@clustering(columns={"graph": "integer"}, graphCount="integer")
def cluster_graphs(
    context: ProcedureContext,
    *,
    node_labels: NodeLabels = None,
    relationship_types: RelationshipTypes = None,
    graph_property: GraphProperty = None,
    k: ClusterCount = None,
    rounds: Rounds = 3,
) -> ProcedureResult:
    """Group the network's components, or subgraphs that a property names, by their shape.

    Graphs are alike if the same neighborhoods, with the same labels, occur in them in the same
    proportions (Weisfeiler-Lehman features). Graphs that cannot be told apart stay together.
    `graph` numbers them from the largest. Nodes without the property are left out.
    """
    names = (graph_property,) if graph_property else ()
    network = context.network(Selection(node_labels, relationship_types, properties=names))
    owners = _codes(network.values[graph_property]) if graph_property else components(network.graph)
    nodes = np.flatnonzero(owners >= 0)
    graph, owners = network.graph.among(nodes)[0], partitions.number_by_size(owners[nodes])
    inside = graph.only(np.flatnonzero(owners[graph.rows] == owners[graph.neighbors]))
    found = owners
    if len(nodes):
        shapes = cluster_shapes(
            features(inside, network.keys.table_numbers[nodes], owners, rounds), k
        )
        found = partitions.number_by_size(shapes[owners].astype(np.int32))
    return context.some_nodes(
        network,
        {"node": nodes, "community": found, "graph": owners},
        found,
        communityCount=int(found.max(initial=-1)) + 1,
        modularity=partitions.modularity(graph, None, found),
        graphCount=int(owners.max(initial=-1)) + 1,
    )


def _codes(values: pl.Series) -> Int32s:
    """Number the distinct values from 0, with -1 for a missing one."""
    if values.dtype == pl.Object or values.dtype.is_nested() or values.dtype == pl.Null:
        firsts = (
            next(iter(value), None) if isinstance(value, list) else value
            for value in values.to_list()
        )
        values = pl.Series(
            [value if value is None else repr(value) for value in firsts], dtype=pl.String
        )
    return values.rank("dense").fill_null(0).to_numpy().astype(np.int32) - 1


def _or_alone(codes: Int32s) -> Int32s:
    whole, missing = codes.copy(), codes < 0
    whole[missing] = codes.max(initial=-1) + 1 + np.arange(np.count_nonzero(missing))
    return whole
