"""DiCliQ and BUDiC beside exhaustive greedy on the yeast networks: 10 cliques of up to 5, alpha 0.5."""

from functools import partial

import networkx as nx
import numpy as np

from benchmarks.measure import best_of, print_row, require_equal, timed
from kit import plain
from kit.exhaustive import exhaustive_greedy
from kit.networks import SHARED_DATA


def main() -> None:
    complexes = [
        set(line.split())
        for line in (SHARED_DATA / "weighted" / "CYC_complexes.txt").read_text().splitlines()
    ]
    print_row(
        "Network", "Method", "Time", "Ratio", "Objective", "Nodes in the best complex", "Complexes"
    )
    for name in plain.YEAST:
        graph = nx.read_weighted_edgelist(SHARED_DATA / name)
        slow, expected = timed(
            partial(exhaustive_greedy, graph, count=10, size=5, min_size=2, alpha=0.5)
        )
        with plain.database(name) as db:
            for method in ("dicliq", "budic"):
                seconds, result = best_of(
                    5, partial(db.diverse_cliques, weight_property="weight", method=method)
                )
                cliques = [tuple(each) for each in result.to_polars()["nodes"].to_list()]
                if method == "dicliq":
                    require_equal(name, cliques, [clique for clique, _ in expected])
                shared = np.array(
                    [[len(each.intersection(clique)) for each in complexes] for clique in cliques]
                )
                inside = shared.max(axis=1).sum() / sum(map(len, cliques))
                matched = set(shared.argmax(axis=1)[shared.max(axis=1) >= 3])
                print_row(
                    plain.short_name(name),
                    method,
                    f"{seconds * 1000:.1f} ms of {slow:.1f} s",
                    f"{slow / seconds:,.0f}×",
                    f"{result.stats['objective']:.3f}",
                    f"{inside:.0%}",
                    len(matched),
                )


if __name__ == "__main__":
    main()
