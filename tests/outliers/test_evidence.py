"""Each kind of evidence against a slow count or fit, and the edges of bins."""

import random
import re

import networkx as nx
import numpy as np
import polars as pl
import pytest

from cliquescope.outliers.label_pair import LabelPair
from cliquescope.outliers.links.degrees import excess_degrees
from cliquescope.outliers.links.model import link_models
from cliquescope.outliers.links.paths import SharedNeighbors
from cliquescope.outliers.links.predictions import Prediction
from cliquescope.outliers.options import ScoreOptions
from cliquescope.outliers.tuning import Tuning
from cliquescope.results.display import caption
from cliquescope.results.entities import Node
from tests.outliers.test_links import link
from tests.support import rows


def evidence(db, kind, first, second):
    """One kind of evidence about the first type between two labels, and all its links on trial."""
    with db.snapshot() as snapshot:
        ends = snapshot.nodes([first]), snapshot.nodes([second])
        model, *_ = link_models(LabelPair(snapshot, *ends, None, ScoreOptions()))
    (found,) = (each for each in model.evidence if isinstance(each, kind))
    return found, model.typed.trials(np.arange(len(model.typed)))


def test_a_prediction_equals_a_ridge_regression_without_that_node(db):
    has = np.random.default_rng(0).random((60, 14)) < 0.4
    has[:, 0] = True
    link(db, "R", "A", "B", np.argwhere(has[:, :8]).tolist())
    link(db, "S", "A", "C", np.argwhere(has[:, 8:]).tolist())
    prediction, trials = evidence(db, Prediction, "A", "B")
    expected = []
    for node, item in zip(*trials.pairs, strict=True):
        inputs = np.column_stack([np.delete(has, item, axis=1), np.ones(60)])
        others, wanted = np.delete(inputs, node, axis=0), np.delete(has[:, item], node)
        penalty = np.diag([Tuning().prediction_penalty] * 13 + [0])
        expected.append(
            inputs[node] @ np.linalg.solve(others.T @ others + penalty, others.T @ wanted)
        )
    assert -prediction.features(trials)[:, 0] / 4 == pytest.approx(
        np.clip(expected, 0, 1), abs=1e-3
    )


def test_shared_neighbors_equal_those_of_networkx(db):
    graph = nx.powerlaw_cluster_graph(400, 6, 0.5, seed=1)
    for type, links in zip("RS", (list(graph.edges)[::2], list(graph.edges)[1::2]), strict=True):
        link(db, type, "N", "N", links)
    link(db, "T", "N", "N", list(graph.edges)[::5])
    paths, trials = evidence(db, SharedNeighbors, "N", "N")
    expected = [len(nx.common_neighbors(graph, *ends)) for ends in zip(*trials.pairs, strict=True)]
    assert np.expm1(-paths.features(trials)[:, 1]) == pytest.approx(expected, rel=1e-5)


def test_a_node_that_gains_a_link_is_judged_as_if_it_had_it():
    degrees = np.random.default_rng(0).zipf(1.7, 200).clip(max=500)
    for node in range(len(degrees)):
        gained = degrees + (np.arange(len(degrees)) == node)
        assert excess_degrees(degrees)[1, gained[node]] == pytest.approx(
            excess_degrees(gained)[0, gained[node]]
        )


def load_fleets(db, strays):
    """Each airline's planes have their own range of sizes. Airline 0 also has the `strays`."""
    rng = random.Random(0)
    sizes = [(at % 5, 100 * (at % 5) + 100 * rng.random()) for at in range(2000)]
    sizes += [(0, size) for size in strays]
    db.load_nodes(
        pl.DataFrame({"id": range(len(sizes)), "size": [size for _, size in sizes]}),
        label="Plane",
        key="id",
    )
    link(db, "FLIES", "Airline", "Plane", [(airline, at) for at, (airline, _) in enumerate(sizes)])
    query = "MATCH CLIQUE c = (:Airline), (p:Plane) RETURN p.size, outlierness(c) AS s, suspect(c), reasons(c) ORDER BY s DESC"
    return rows(db, query)


def test_a_value_just_outside_a_range_is_not_odd_and_one_far_outside_is(db):
    near, far = [100.5, 103.0, 110.0], [330.0, 2500.0]
    ranked = load_fleets(db, near + far)
    assert sorted(size for size, *_ in ranked[:2]) == far
    assert ranked[1][1] > 3 * ranked[2][1]
    for size, _, suspect, reasons in ranked:
        if size in near:
            assert suspect["attribute"] != "size"
        for text in (suspect["text"], *(reason["text"] for reason in reasons)):
            for low, high in re.findall(r"([\d.]+) to ([\d.]+)", text):
                assert not float(low) <= size <= float(high)
    assert all(
        re.fullmatch(r"[\d.]+ to [\d.]+", suspect["usual"]) for _, _, suspect, _ in ranked[:2]
    )


def test_a_cent_beside_one_of_a_few_prices_is_not_odd(db):
    prices = [12_500.0 + 12_500 * (at % 2) for at in range(400)] + [12_500.01, 25_000.0]
    db.load_nodes(pl.DataFrame({"id": range(402), "price": prices}), label="Item", key="id")
    link(db, "SELLS", "Shop", "Item", [(at % 10 if at < 400 else 0, at) for at in range(402)])
    query = (
        "MATCH CLIQUE c = (:Shop), (i:Item) WHERE i.id >= 400 RETURN outlierness(c) ORDER BY i.id"
    )
    (near,), (far,) = rows(db, query)
    assert far > 10 * near


@pytest.mark.parametrize(
    ("label", "key", "properties", "shown"),
    [
        ("Film", 1, {"id": 1, "director_name": "Lee", "movie_title": "Hulk"}, "Film 1 (Hulk)"),
        ("Park", "p", {"id": "p", "park.name": "Wrigley", "ownername": "X"}, "Park p (Wrigley)"),
        ("User", 2, {"id": 2, "first_name": "Ada", "surname": "Moss"}, "User 2 (Ada Moss)"),
        ("City", "Oslo", {"name": "Oslo", "mayor_name": "Eva"}, "City Oslo"),
        ("Sale", 9, {"total": 2.5, "day": "Mon", "unit": "kg"}, "Sale 9 (day: Mon, total: 2.5)"),
    ],
)
def test_a_node_is_shown_with_its_name(label, key, properties, shown):
    assert caption(Node((label,), key, properties)) == shown
