"""What the procedures that give each node a community share."""

from typing import Annotated, Any

import numpy as np

from cliquescope.algorithms.partitions import modularity, number_by_size
from cliquescope.core.arrays import Ints
from cliquescope.core.errors import OptionError
from cliquescope.core.options import About
from cliquescope.procedures.context import ProcedureContext
from cliquescope.procedures.declaration import ColumnType, ColumnTypes, Declarer, Writes, procedure
from cliquescope.procedures.network import Network
from cliquescope.results.procedure import Batch, Output, ProcedureResult

CommunityCount = Annotated[int | None, About("How many communities to find.", 1, 2**31)]


_COMMUNITY = Writes("the community", column="community")


def clustering(
    writes: Writes = _COMMUNITY, columns: ColumnTypes | None = None, **stats: ColumnType
) -> Declarer:
    """Declare a procedure that yields `node, community`, with any further statistics."""
    return procedure(
        yields={"node": "node", "community": "integer", **(columns or {})},
        stats={"communityCount": "integer", "modularity": "float", **stats},
        writes=writes,
        chart="community sizes",
    )


def described(
    network: Network, labels: Ints, resolution: float = 1.0
) -> tuple[Ints, dict[str, Any]]:
    """Number communities from the largest, and give the statistics that all clusterings have."""
    found = number_by_size(labels.astype(np.int32))
    quality = modularity(network.graph, network.strengths, found, resolution)
    return found, {"communityCount": int(found.max(initial=-1)) + 1, "modularity": quality}


def community_result(
    context: ProcedureContext,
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
    return context.result(network, Output(lambda: [rows], lambda: shared | stats, lambda: found))


def require_nodes(network: Network, count: int | None) -> None:
    if count is not None and count > len(network.nodes) > 0:
        raise OptionError(
            f"`k` is {count:,}, but the network has only {len(network.nodes):,} nodes"
        )
