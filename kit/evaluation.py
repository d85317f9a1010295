"""Measures how well a score finds planted errors, synthetic outliers and known real errors."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl

import cliquescope
from kit.networks import NETWORKS, RowNetwork
from kit.planted import average_precision, plant

KNOWN = {
    "New York": [{"Plane": "N315AT"}, {"Plane": "N537JB"}, {"Plane": "N381AA"}],
    "OpenFlights": [
        {"Airport": "5613"},
        {"Airport": "8227"},
        {"Airline": "3783", "Country": "Aruba"},
    ],
    "Films, country": [{"Country": "New Line"}, {"Country": "Official site"}],
}


@contextmanager
def database(network: RowNetwork | None = None) -> Iterator[cliquescope.Database]:
    with tempfile.TemporaryDirectory() as folder, cliquescope.connect(Path(folder) / "x.db") as db:
        if network:
            network.load(db)
        yield db


def returned_keys(network: RowNetwork) -> str:
    return ", ".join(f"{label}.key AS {label}" for label in network.nodes)


def _detect(network: RowNetwork, cliques: pl.DataFrame, seed: int) -> list[np.ndarray]:
    """General detectors on the joined attributes: numbers by rank, text and keys one-hot."""
    from sklearn.ensemble import IsolationForest
    from sklearn.neighbors import LocalOutlierFactor
    from sklearn.preprocessing import OneHotEncoder

    columns = []
    for label, frame in network.nodes.items():
        for each in cliques.select(key=label).join(frame, "key", maintain_order="left"):
            if each.dtype.is_numeric():
                columns.append((each.rank() / len(each)).fill_null(0.5).to_numpy())
            else:
                encoder = OneHotEncoder(max_categories=10, sparse_output=False)
                columns.append(encoder.fit_transform(each.fill_null("").to_frame()))
    # Equal rows would give the local outlier factor distances of 0.
    rows, places = np.unique(
        np.column_stack(columns).astype(np.float32), axis=0, return_inverse=True
    )
    forest = IsolationForest(random_state=seed).fit(rows[places]).score_samples(rows)
    return [-forest[places], -LocalOutlierFactor().fit(rows).negative_outlier_factor_[places]]


def evaluate(
    network: RowNetwork, way: str, seed: int, methods: list[str], detectors: bool = False
) -> list[float]:
    """Cliques that new links create as a side effect are left out."""
    spoiled, judged = plant(network, way, seed)
    scores = ", ".join(f"outlierness(c, {{method: '{each}'}}) AS {each}" for each in methods)
    with database(spoiled) as db:
        scored = db.query(f"{network.clique} RETURN {returned_keys(network)}, {scores}").to_polars()
    scored = scored.join(judged, list(network.nodes))
    columns = [scored[each].to_numpy() for each in methods] + (
        _detect(spoiled, scored, seed) if detectors else []
    )
    return [average_precision(each, scored["planted"].to_numpy()) for each in columns]


def blamed(network: RowNetwork, seed: int) -> float:
    """How often `suspect` names the member that was swapped in, if the clique is in the top 1%."""
    spoiled, judged = plant(network, "added", seed)
    query = f"{network.clique} RETURN {returned_keys(network)}, suspect(c).label AS named ORDER BY outlierness(c) DESC LIMIT $top"
    with database(spoiled) as db:
        top = db.query(query, {"top": len(judged) // 100}).to_polars()
    found = top.join(judged.filter("planted"), list(network.nodes))
    return float((found["named"] == found["swapped"]).mean())


def ranks(name: str) -> list[int | None]:
    network = NETWORKS[name]()
    query = f"{network.clique} RETURN {returned_keys(network)}, outlierness(c) AS s ORDER BY s DESC LIMIT 100 DIVERSITY 0.5"
    with database(network) as db:
        rows = list(db.query(query))
    return [
        next((at for at, row in enumerate(rows, 1) if each.items() <= row.items()), None)
        for each in KNOWN[name]
    ]


def precisions(seed: int, methods: list[str], **settings: float) -> list[float]:
    """Among the top K, where K is the number of planted outliers."""
    query = "MATCH CLIQUE c = (A:A), (B:B), (C:C) RETURN A.id AS A, B.id AS B, C.id AS C ORDER BY outlierness(c, $options) DESC LIMIT $k"
    with database() as db:
        truth = db.generate(seed=seed, **settings).to_polars().unique()
        tops = (
            db.query(query, {"options": {"method": each}, "k": len(truth)}).to_polars()
            for each in methods
        )
        return [100 * len(top.join(truth, truth.columns)) / len(truth) for top in tops]
