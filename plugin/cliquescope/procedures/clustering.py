"""What the procedures that give each node a community share."""

from typing import Annotated, Any

import numpy as np

from cliquescope.algorithms.partitions import modularity, number_by_size
from cliquescope.graph.arrays import Ints
from cliquescope.graph.errors import QueryError
from cliquescope.graph.options import About
from cliquescope.procedures.host import Host
from cliquescope.procedures.network import Network
from cliquescope.procedures.registry import Decorator, procedure
from cliquescope.results.procedure import Batch, Findings, ProcedureResult

CommunityCount = Annotated[int | None, About("How many communities to find.", 1, 2**31)]


def clustering(
    writes: str = "the community", columns: dict[str, str] | None = None, **stats: str
) -> Decorator:
    """Declares a procedure that yields `node, community`, with any further statistics."""
    return procedure(
        yields={"node": "node", "community": "integer", **(columns or {})},
        stats={"communityCount": "integer", "modularity": "float", **stats},
        writes=writes,
    )


def described(
    network: Network, labels: Ints, resolution: float = 1.0
) -> tuple[Ints, dict[str, Any]]:
    """The communities, numbered from the largest, and the statistics that all clusterings have."""
    found = number_by_size(labels.astype(np.int32))
    quality = modularity(network.graph, network.strengths, found, resolution)
    return found, {"communityCount": int(found.max(initial=-1)) + 1, "modularity": quality}


class Clusterer(Host):
    def _communities(
        self,
        network: Network,
        labels: Ints,
        columns: Batch | None = None,
        resolution: float = 1.0,
        **stats: Any,
    ) -> ProcedureResult:
        found, shared = described(network, labels, resolution)
        rows = {
            "node": np.arange(len(found), dtype=np.int32),
            "community": found,
            **(columns or {}),
        }
        return self._result(
            network, Findings(lambda: [rows], lambda: shared | stats, lambda: found)
        )


def require_nodes(network: Network, count: int | None) -> None:
    if count is not None and count > len(network.nodes) > 0:
        raise QueryError(f"`k` is {count:,}, but the network has only {len(network.nodes):,} nodes")
