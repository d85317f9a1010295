"""How well each score finds cliques in which one member was swapped for a wrong one."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import cliquescope
from benchmarks.networks import NETWORKS, RowNetwork

METHODS = ["blend", "calibrated", "surprise", "peakedness"]
_PLANTED_SHARE = 0.01


def plant(network: RowNetwork, changed: bool, seed: int) -> tuple[RowNetwork, pl.DataFrame]:
    """Copy some cliques with one member taken from another clique.

    With `changed`, as for a wrong cell in a row, the first member stays and the original loses the
    links that no other clique has. Returns the new network and the planted cliques.
    """
    random = np.random.default_rng(seed)
    cliques, labels = network.triangles(), list(network.nodes)
    count = round(len(cliques) * _PLANTED_SHARE)
    originals = cliques[random.choice(len(cliques), count, replace=False)]
    donors = cliques[random.integers(len(cliques), size=count)]
    slots = pl.Series(random.integers(int(changed), len(labels), size=count))
    wrong = pl.DataFrame(
        [
            donors[label].zip_with(slots == slot, originals[label])
            for slot, label in enumerate(labels)
        ]
    )
    new = wrong.with_row_index().join(cliques, labels, how="anti")["index"].sort()
    originals, wrong = originals[new], wrong[new]
    edges = {}
    for pair, links in network.edges.items():
        if changed:
            own = cliques.filter(pl.struct(pair).is_unique()).join(originals, labels, how="semi")
            links = links.join(own, list(pair), how="anti")
        edges[pair] = pl.concat([links, wrong.select(pair)]).unique()
    return network.with_edges(edges), wrong.unique()


def average_precision(scores: np.ndarray, planted: np.ndarray) -> float:
    """Tied rows all count as retrieved together, so that their order cannot help."""
    retrieved = len(scores) - np.searchsorted(np.sort(scores), scores[planted])
    found = planted.sum() - np.searchsorted(np.sort(scores[planted]), scores[planted])
    return float(np.mean(found / retrieved))


def evaluate(network: RowNetwork, changed: bool, seed: int, methods: list[str]) -> list[float]:
    """Cliques that the new links create as a side effect are left out."""
    spoiled, wrong = plant(network, changed, seed)
    labels = list(network.nodes)
    keys = ", ".join(f"{label}.key AS {label}" for label in labels)
    scores = ", ".join(f"outlierness(c, {{method: '{each}'}}) AS {each}" for each in methods)
    with (
        tempfile.TemporaryDirectory() as folder,
        cliquescope.connect(Path(folder) / "planted.db") as db,
    ):
        spoiled.load(db)
        scored = db.query(f"{network.clique} RETURN {keys}, {scores}").to_polars()
    judged = pl.concat(
        [network.triangles().with_columns(planted=False), wrong.with_columns(planted=True)]
    )
    scored = scored.join(judged, labels)
    return [
        average_precision(scored[each].to_numpy(), scored["planted"].to_numpy()) for each in methods
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    seeds = range(parser.parse_args().seeds)
    print(f"| Added / changed | {' | '.join(METHODS)} |")
    for name, build in NETWORKS.items():
        network = build()
        added, changed = (
            np.mean([evaluate(network, way, seed, METHODS) for seed in seeds], axis=0)
            for way in (False, True)
        )
        cells = " | ".join(
            f"{first:.2f} / {second:.2f}" for first, second in zip(added, changed, strict=True)
        )
        print(f"| {name} ({len(network.triangles()):,} cliques) | {cells} |", flush=True)


if __name__ == "__main__":
    main()
