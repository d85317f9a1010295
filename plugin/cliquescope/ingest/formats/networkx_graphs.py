"""NetworkX graphs, with their attributes and parallel edges."""

from collections import Counter
from typing import Any

import numpy as np

from cliquescope.core.errors import LoadError
from cliquescope.core.loads.tables import Origin
from cliquescope.ingest.graph_parts import GraphPart, links_of_objects, nodes_of_objects
from cliquescope.ingest.options import ReadOptions


def from_networkx(graph: Any, name: str, options: ReadOptions) -> list[GraphPart]:
    ids = {node: node if isinstance(node, int | str | np.integer) else str(node) for node in graph}
    if ids:
        [(spelling, count)] = Counter(map(str, ids.values())).most_common(1)
        if count > 1:
            raise LoadError(f"{name} has several nodes that are spelt {spelling}", "relabel them.")
    edges = list(graph.edges(data=True))
    sources = [ids[source] for source, _, _ in edges]
    targets = [ids[target] for _, target, _ in edges]
    properties = [data for _, _, data in edges]
    node_origin = Origin.numbered(name, len(ids), "node")
    link_origin = Origin.numbered(name, len(edges), "edge")
    return [
        nodes_of_objects(
            list(ids.values()), None, list(graph.nodes.values()), node_origin, options
        ),
        links_of_objects(sources, targets, None, properties, link_origin, options),
    ]
