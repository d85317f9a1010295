'''Procedures. Each is one declared function, which `registry` lists. This is a whole one:

    from typing import Annotated

    from cliquescope.core.options import About
    from cliquescope.procedures.context import ProcedureContext
    from cliquescope.procedures.declaration import Writes, procedure
    from cliquescope.procedures.network import NodeLabels, Selection
    from cliquescope.results.procedure import ProcedureResult

    Cap = Annotated[int, About("The highest degree to report.", low=0, high=10**9)]

    @procedure(
        yields={"node": "node", "degree": "integer"},
        stats={"linkCount": "integer"},
        writes=Writes("the degree", column="degree"),
    )
    def capped_degree(
        context: ProcedureContext, *, node_labels: NodeLabels = None, cap: Cap = 100
    ) -> ProcedureResult:
        """Count each node's links."""
        network = context.network(Selection(node_labels, None))
        graph = network.graph  # A `Csr`, with `degrees`, `rows` and `neighbors`.
        degrees = graph.degrees.clip(max=cap)
        return context.per_node(network, "degree", degrees, linkCount=len(graph.neighbors) // 2)

That gives `db.capped_degree()`, `CALL cliquescope.cappedDegree.stream()` with `.stats` and
`.write`, the command `cliquescope capped-degree`, and the same in the Neo4j plugin. The function's
docstring is their help.
'''
