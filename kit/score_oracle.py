"""The association scores, written down as slowly and plainly as their definitions."""

from collections import Counter
from itertools import combinations, permutations, product
from math import log


class Table:
    def __init__(self, pairs):
        self.joint = Counter(pair for pair in pairs if None not in pair)
        self.total = sum(self.joint.values())

    def flipped(self):
        return Table([(y, x) for (x, y) in self.joint.elements()])

    def row(self, x):
        return {y: count for (own, y), count in self.joint.items() if own == x}


def surprise(table, x, y):
    def one_way(table, x, y):
        q = (sum(table.flipped().row(y).values()) - 0.5) / table.total
        row = Counter(table.row(x)) - Counter([y])
        alpha = 0.5 + len(row)
        return -log((row[y] + alpha * q) / (row.total() + alpha) / q)

    return max(0, (one_way(table, x, y) + one_way(table.flipped(), y, x)) / 2)


def peakedness(table, x, y, gamma=0.3, beta=0.5, support=0.01):
    peaks, sums = [], []
    for row, partner in ((table.row(x), y), (table.flipped().row(y), x)):
        sums.append(sum(row.values()))
        usual = {each for each, count in row.items() if count > gamma * sums[-1]}
        if not usual - {partner} or sums[-1] < support * table.total:
            return 0
        peaks.append(max(0, 1 - beta * (len(usual) - 1)))
    return sums[0] * sums[1] / table.joint[x, y] / table.total * sum(peaks) / 2


def clique_scorer(nodes, links, score):
    """`nodes` maps (label, key) to attributes that are clusters already."""
    attributes = {node: [*values.values(), node] for node, values in nodes.items()}
    tables = {}

    def edge(u, v):
        pairs = list(product(range(len(attributes[u])), range(len(attributes[v]))))
        total = 0
        for a, b in pairs:
            if (u[0], v[0], a, b) not in tables:
                alike = [(s, t) for s, t in links if (s[0], t[0]) == (u[0], v[0])]
                tables[u[0], v[0], a, b] = Table(
                    [(attributes[s][a], attributes[t][b]) for s, t in alike]
                )
            if None not in (x := attributes[u][a], y := attributes[v][b]):
                total += score(tables[u[0], v[0], a, b], x, y)
        return total / len(pairs)

    return lambda clique: sum(edge(u, v) for u, v in combinations(clique, 2))


def entities(nodes, clique):
    total = 0
    for node in clique:
        for name, value in nodes[node].items():
            peers = [each[name] for own, each in nodes.items() if own[0] == node[0]]
            if value is not None:
                total += (1 - peers.count(value) / (len(peers) - peers.count(None))) / len(
                    nodes[node]
                )
    return total


def divergence(links, community, clique):
    def mix(node):
        found = Counter(community[each] for each in (node, *(v for u, v in links if u == node)))
        return [found[each] / found.total() + 1e-9 for each in set(community.values())]

    return (
        sum(
            p * log(p / q)
            for u, v in permutations(clique, 2)
            for p, q in zip(mix(u), mix(v), strict=True)
        )
        / 2
    )


def left_out(nodes, links, node):
    """For the attribute `x`, against each of the neighbors' attributes and their keys."""
    total, readers = 0, [lambda v: nodes[v]["x"], lambda v: nodes[v]["y"], lambda v: v]
    for read in readers if nodes[node]["x"] is not None else ():
        table = Table([(nodes[u]["x"], read(v)) for u, v in links if u != node])
        row = table.row(nodes[node]["x"])
        for y in (read(v) for u, v in links if u == node and read(v) is not None):
            q, alpha = (sum(table.flipped().row(y).values()) + 0.5) / table.total, 0.5 + len(row)
            total -= log((row.get(y, 0) + alpha * q) / (sum(row.values()) + alpha) / q)
    return total / len(readers)
