"""NetworkX graphs, with their attributes and parallel edges."""

from collections import Counter
from typing import Any

import numpy as np

from cliquescope.graph.errors import LoadError
from cliquescope.graph.tables import Origin
from cliquescope.ingest.graph_parts import Part, loose_links, loose_nodes
from cliquescope.ingest.options import ReadOptions


def from_networkx(graph: Any, name: str, options: ReadOptions) -> list[Part]:
    ids = {node: node if isinstance(node, int | str | np.integer) else str(node) for node in graph}
    for spelling, count in Counter(map(str, ids.values())).most_common(1):
        if count > 1:
            raise LoadError(f"{name} has several nodes that are spelt {spelling}", "relabel them.")
    edges = list(graph.edges(data=True))
    ends = [[ids[each[end]] for each in edges] for end in (0, 1)]
    node_origin = Origin.numbered(name, len(ids), "node")
    link_origin = Origin.numbered(name, len(edges), "edge")
    return [
        loose_nodes(list(ids.values()), None, list(graph.nodes.values()), node_origin, options),
        loose_links(ends[0], ends[1], None, [each[2] for each in edges], link_origin, options),
    ]
