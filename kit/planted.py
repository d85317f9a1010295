"""Plants wrong members and wrong values in real networks, and judges rankings of the result."""

from dataclasses import replace

import numpy as np
import polars as pl

from kit.networks import RowNetwork

_PLANTED_SHARE, _SPOILED_SHARE = 0.01, 0.02
WAYS = ["added", "changed", "value"]


def plant_members(network: RowNetwork, changed: bool, seed: int) -> tuple[RowNetwork, pl.DataFrame]:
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
    originals, wrong = originals[new], wrong.with_columns(swapped=pl.Series(labels)[slots])[new]
    edges = {}
    for pair, links in network.edges.items():
        if changed:
            own = cliques.filter(pl.struct(pair).is_unique()).join(originals, labels, how="semi")
            links = links.join(own, list(pair), how="anti")
        edges[pair] = pl.concat([links, wrong.select(pair)]).unique()
    return network.with_edges(edges), wrong.unique(labels, keep="first", maintain_order=True)


def plant_values(network: RowNetwork, seed: int) -> tuple[RowNetwork, pl.DataFrame, pl.DataFrame]:
    """Spoil one value in 2% of the nodes: a misspelt or other text, or a number two deciles off.

    Returns the new network, one clique of each such node, and the cliques that have none.
    """
    random = np.random.default_rng(seed)
    nodes, wrong = dict(network.nodes), []
    clean = cliques = network.triangles()
    for label, frame in network.nodes.items():
        names = frame.columns[:]
        names.remove("key")
        linked = frame["key"].is_in(cliques[label].implode()).arg_true().to_numpy()
        if not names:
            continue
        frame, spoiled = frame.clone(), []
        for row in random.choice(
            linked, round(len(linked) * _SPOILED_SHARE), replace=False
        ).tolist():
            column = network.nodes[label][names[random.integers(len(names))]]
            if column[row] is None:
                continue
            differs = column != column[row]
            if column.dtype.is_numeric():
                differs = (
                    (column.rank() - column.rank()[row]).abs() > 0.2 * column.count()
                ) & differs
            donors = np.intersect1d(differs.arg_true().to_numpy(), linked)
            if len(donors):
                misspelt = column.dtype == pl.String and random.random() < 0.5
                donor = column[int(random.choice(donors))]
                frame[row, column.name] = f"{column[row]} {row}" if misspelt else donor
                spoiled.append(frame["key"][row])
        nodes[label] = frame
        own = cliques.filter(pl.col(label).is_in(spoiled)).sample(
            fraction=1, shuffle=True, seed=seed
        )
        wrong.append(own.unique(label, keep="first", maintain_order=True))
        clean = clean.filter(~pl.col(label).is_in(spoiled))
    return replace(network, nodes=nodes), pl.concat(wrong).unique(), clean


def plant(network: RowNetwork, way: str, seed: int) -> tuple[RowNetwork, pl.DataFrame]:
    """The spoiled network, and the cliques to judge, each marked as `planted` or not."""
    if way == "value":
        spoiled, wrong, clean = plant_values(network, seed)
    else:
        spoiled, wrong, clean = *plant_members(network, way == "changed", seed), network.triangles()
    return spoiled, pl.concat(
        [clean.with_columns(planted=False), wrong.with_columns(planted=True)], how="diagonal"
    )


def average_precision(scores: np.ndarray, planted: np.ndarray) -> float:
    """Tied rows all count as retrieved together, so that their order cannot help."""
    retrieved = len(scores) - np.searchsorted(np.sort(scores), scores[planted])
    found = planted.sum() - np.searchsorted(np.sort(scores[planted]), scores[planted])
    return float(np.mean(found / retrieved))
