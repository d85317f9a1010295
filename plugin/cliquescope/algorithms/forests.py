"""Connected components and spanning forests, by union-find."""

import numpy as np

from cliquescope.core.arrays import Bools, Int32s, inlined, kernel
from cliquescope.core.graph.adjacency import Csr


def components(graph: Csr) -> Int32s:
    """For each node, the first node of its component."""
    first, second, _ = graph.links()
    roots, _ = kruskal(first, second, graph.row_count, 1)
    return roots


@inlined
def root_of(parents: Int32s, node: int) -> int:
    """Find the root of a node's tree, and halve the path to it."""
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@inlined
def unite(parents: Int32s, first: int, second: int) -> bool:
    """Join the trees of two nodes. Gives False if they were together already."""
    one, other = root_of(parents, first), root_of(parents, second)
    parents[max(one, other)] = min(one, other)
    return one != other


@kernel
def kruskal(first: Int32s, second: Int32s, nodes: int, parts: int) -> tuple[Int32s, Bools]:
    """Join links in order until `parts` are left. Gives each node's part, and the joining links."""
    parents, used = np.arange(nodes).astype(np.int32), np.zeros(len(first), np.bool_)
    left = nodes
    for link in range(len(first)):
        if left <= parts:
            break
        used[link] = unite(parents, first[link], second[link])
        left -= used[link]
    for node in range(nodes):
        parents[node] = parents[parents[node]]
    return parents, used
