"""The experiments of the CoreScope papers: injected cliques, Core-D, and spreaders."""

import tempfile
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl

import cliquescope
from benchmarks.measure import best_of, print_row, timed
from kit import plain, wikipedia

MODELS = ["basic", "triangle", "overall"]
SIZES = [10, 20, 40, 60, 80, 120]


def injected_cliques() -> None:
    """F1 of each method's nodes against a clique among random nodes, as the mean of 3 trials."""
    print_row("Network", "Method", *SIZES)
    for name in plain.LARGE[:2] + plain.LARGE[3:]:
        edges, scores = plain.shared_edges(name), {}
        for size in SIZES:
            for seed in range(3):
                members = np.random.default_rng(seed).choice(
                    edges["target"].max(), size, replace=False
                )
                clique = pl.DataFrame(
                    list(combinations(members.tolist(), 2)), edges.schema, orient="row"
                )
                with plain.database(pl.concat([edges, clique])) as db:
                    found = {
                        "Core-A": db.core_anomalies().to_polars().head(size),
                        "Densest": db.suspicious_subgraph(anomaly_weight=0).to_polars(),
                        "Core-A++": db.suspicious_subgraph().to_polars(),
                    }
                for method, rows in found.items():
                    hits = np.isin(rows["node"], members).sum()
                    scores.setdefault(method, {}).setdefault(size, []).append(
                        2 * hits / (size + len(rows))
                    )
        for method, by_size in scores.items():
            print_row(
                plain.short_name(name),
                method,
                *(f"{np.mean(each):.2f}" for each in by_size.values()),
            )


def degeneracy_models() -> None:
    families = {
        "Real": [*plain.LARGE, *plain.YEAST, *plain.SMALL],
        "Kronecker": [plain.kronecker_edges(scale) for scale in range(8, 18)],
        "Random, growing denser": [
            plain.random_edges(nodes, int(nodes**1.5)) for nodes in 2 ** np.arange(7, 14)
        ],
        "Random, 10 links per node": [
            plain.random_edges(nodes, 10 * nodes) for nodes in 2 ** np.arange(7, 17)
        ],
    }
    print_row(
        "Networks", "Slope", "Correlation", *(f"{each}: all links, a tenth" for each in MODELS)
    )
    for family, sources in families.items():
        points, errors = [], {}
        for source in sources:
            with plain.database(source) as db:
                exact = db.coreness().stats["degeneracy"]
                points.append(np.log10([db.triangles().stats["triangleCount"], exact]))
                for rate, seed in [(1, 0), *((0.1, seed) for seed in range(5))]:
                    found = db.estimate_degeneracy(
                        sample_budget=10**9, sample_rate=rate, seed=seed
                    ).stats
                    for model in MODELS:
                        errors.setdefault((model, rate), []).append(
                            abs((found[model] or found["basic"]) / exact - 1)
                        )
        logs = np.transpose(points)
        cells = (
            ", ".join(f"{np.mean(errors[model, rate]):.0%}" for rate in (1, 0.1))
            for model in MODELS
        )
        print_row(
            f"{family} ({len(sources)})",
            f"{np.polyfit(*logs, 1)[0]:.2f}",
            f"{np.corrcoef(logs)[0, 1]:.2f}",
            *cells,
        )


def degeneracy_speed() -> None:
    print_row("File", "Degeneracy", "Load and coreness", "Estimate", "Core-D", "Ratio")
    large = {
        "Wikipedia-size": wikipedia.generate(attributes=3).edges,
        "Kronecker": plain.kronecker_edges(19),
    }
    for name, edges in large.items():
        with tempfile.TemporaryDirectory() as folder:
            edges.write_csv(file := Path(folder) / "edges.csv")
            ours, found = best_of(2, partial(cliquescope.estimate_degeneracy, file))
            with cliquescope.connect(Path(folder) / "x.db") as db:
                seconds = timed(partial(db.load, file))[0]
                peeling, exact = timed(db.coreness)
        print_row(
            f"{name}, {len(edges):,} links",
            exact.stats["degeneracy"],
            seconds + peeling,
            found["degeneracy"],
            ours,
            (seconds + peeling) / ours,
        )


def spreaders() -> None:
    """The mean influence of each method's top ten, one seed at a time, at the epidemic threshold."""
    methods = ["coreS", "core", "truss", "eigenvector"]
    print_row("Network", *methods)
    for name in plain.LARGE:
        cells = []
        with plain.database(name) as db:
            for method in methods:
                seconds, top = best_of(3, partial(db.spreaders, method=method, count=10))
                spread = db.simulate_spread(
                    seeds=[row["node"] for row in top], runs=5000
                ).to_polars()
                error = (spread["standardError"] ** 2).sum() ** 0.5 / len(spread)
                cells.append(
                    f"{spread['influence'].mean():.1f} ± {error:.1f}, {seconds * 1000:.0f} ms"
                )
        print_row(plain.short_name(name), *cells)


if __name__ == "__main__":
    for experiment in (injected_cliques, degeneracy_models, degeneracy_speed, spreaders):
        experiment()
        print()
