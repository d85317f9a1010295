"""Lists the procedures. A line in `Procedures` puts one into every interface."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate

from cliquescope.procedures import (
    cleaning,
    cliques,
    communities,
    comparing,
    cores,
    degeneracy,
    divisive,
    link_suspects,
    node_suspects,
    shortest_paths,
    spreading,
)
from cliquescope.procedures.context import ProcedureContext
from cliquescope.procedures.declaration import Procedure
from cliquescope.results.procedure import ProcedureResult

PROCEDURES: dict[str, Procedure[...]] = {}
"""Each procedure under its name in queries."""


def _register[**Arguments](
    declared: Procedure[Arguments],
) -> Callable[Concatenate[Procedures, Arguments], ProcedureResult]:
    """Add a procedure to `PROCEDURES`, and make its typed method for the Python client."""
    PROCEDURES[declared.name] = declared

    @wraps(declared.function)
    def method(self: Procedures, /, *arguments: Any, **options: Any) -> ProcedureResult:
        return declared.run(self._procedure_context, *arguments, **options)

    return method


class Procedures:
    """The Python client's methods that run procedures."""

    _procedure_context: ProcedureContext

    coreness = _register(cores.coreness)
    triangles = _register(cores.triangles)
    trussness = _register(cores.trussness)
    core_anomalies = _register(cores.core_anomalies)
    suspicious_subgraph = _register(cores.suspicious_subgraph)
    core_patterns = _register(cores.core_patterns)
    estimate_degeneracy = _register(degeneracy.estimate_degeneracy)
    spreaders = _register(spreading.spreaders)
    simulate_spread = _register(spreading.simulate_spread)
    maximize_influence = _register(spreading.maximize_influence)
    maximal_cliques = _register(cliques.maximal_cliques)
    diverse_cliques = _register(cliques.diverse_cliques)
    leiden = _register(communities.leiden)
    spectral_clusters = _register(communities.spectral_clusters)
    spanning_tree_clusters = _register(communities.spanning_tree_clusters)
    shared_neighbor_clusters = _register(communities.shared_neighbor_clusters)
    betweenness = _register(shortest_paths.betweenness)
    edge_betweenness = _register(shortest_paths.edge_betweenness)
    girvan_newman = _register(divisive.girvan_newman)
    vertex_betweenness_clusters = _register(divisive.vertex_betweenness_clusters)
    minimum_cut = _register(divisive.minimum_cut)
    highly_connected_clusters = _register(divisive.highly_connected_clusters)
    compare_communities = _register(comparing.compare_communities)
    cluster_graphs = _register(comparing.cluster_graphs)
    suspect_values = _register(cleaning.suspect_values)
    rules = _register(cleaning.rules)
    suspect_duplicates = _register(cleaning.suspect_duplicates)
    suspect_nodes = _register(node_suspects.suspect_nodes)
    suspect_links = _register(link_suspects.suspect_links)
