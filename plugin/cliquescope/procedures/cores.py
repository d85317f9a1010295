"""Procedures on cores."""

from cliquescope.algorithms import cores
from cliquescope.procedures.host import Host
from cliquescope.procedures.network import NodeLabels, RelationshipTypes, Selection
from cliquescope.procedures.registry import procedure
from cliquescope.results.procedure import ProcedureResult


class CoreProcedures(Host):
    @procedure(
        yields={"node": "node", "coreness": "integer"},
        stats={"degeneracy": "integer"},
        writes="coreness",
    )
    def coreness(
        self, *, node_labels: NodeLabels = None, relationship_types: RelationshipTypes = None
    ) -> ProcedureResult:
        """Find how deep in the network each node lies.

        A node's coreness is the largest k such that it belongs to a subgraph in which every node
        has at least k neighbors. The degeneracy is the largest coreness.
        """
        network = self._network(Selection(node_labels, relationship_types))
        values = cores.coreness(network.graph)
        return self._per_node(network, "coreness", values, degeneracy=int(values.max(initial=0)))
