"""Greedy choice of diverse cliques from a list of them all, as oracle and as baseline."""

from itertools import combinations, takewhile

import networkx as nx


def lightest(graph: nx.Graph, clique: tuple) -> float:
    return min(graph.edges[pair]["weight"] for pair in combinations(clique, 2))


def exhaustive_greedy(
    graph: nx.Graph, count: int, size: int, min_size: int, alpha: float
) -> list[tuple[tuple, float]]:
    """Cliques with their gains. Of equal gains, the first in dictionary order wins."""
    top = max([1, *(weight for *_, weight in graph.edges(data="weight"))])
    small = takewhile(lambda each: len(each) <= size, nx.enumerate_all_cliques(graph))
    strengths = {
        clique: len(clique) * lightest(graph, clique) / top
        for clique in sorted(tuple(sorted(each)) for each in small if len(each) >= min_size)
    }
    covered, chosen = set(), []

    def gain(clique: tuple) -> float:
        new = len(clique) - len(covered.intersection(clique))
        return round((alpha * strengths[clique] + (1 - alpha) * new) / size, 11)

    while strengths and len(chosen) < count:
        best = max(strengths, key=gain)
        chosen.append((best, gain(best)))
        covered.update(best)
        del strengths[best]
    return chosen
