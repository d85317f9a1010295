"""Every store gives the answers that the embedded one does."""

from concurrent.futures import ThreadPoolExecutor

import networkx as nx
import pytest

from kit import wikipedia
from kit.networks import openflights
from tests.detection.league import load_league
from tests.graphs import add_flawed_values, load_graph, loaded, procedure_calls
from tests.support import RandomNetwork, needs_shared, rows, scratch_database


def answers(db, clique):
    queries = [
        f"{clique} RETURN count(*)",
        f"{clique} RETURN c, outlierness(c) AS s, reasons(c, 3) ORDER BY s DESC LIMIT 20 DIVERSITY 0.5",
        f"{clique} RETURN c, outlierness(c, {{method: 'peakedness'}}) AS s ORDER BY s DESC LIMIT 5",
        "CALL cliquescope.coreness.stream() YIELD node, coreness RETURN node, coreness",
        "CALL cliquescope.leiden.stream({seed: 3}) YIELD node, community RETURN labels(node), community",
        "CALL cliquescope.leiden.stats()",
    ]
    described = db.info()
    return [rows(db, each) for each in queries], described["labels"], described["relationships"]


@pytest.mark.parametrize(
    ("make", "clique"),
    [
        (
            lambda: RandomNetwork.make(1, size=12),
            "MATCH CLIQUE c = (a:A), (b:A), (:B), () VIA :R WHERE a.x <= b.x",
        ),
        pytest.param(
            lambda: wikipedia.generate(0.002, attributes=12),
            "MATCH CLIQUE c = (:Person), (:Place), (:Film)",
            marks=pytest.mark.thorough,
        ),
        pytest.param(
            openflights, "MATCH CLIQUE c = (:Airline), (:Airport), (:Country)", marks=needs_shared
        ),
    ],
    ids=["random", "every kind", "OpenFlights"],
)
def test_the_same_network_gives_the_same_answers(connect, make, clique):
    network = make()
    network.load(connect())
    with scratch_database() as reference:
        network.load(reference)
        expected = answers(reference, clique)
    assert all(expected[0])
    assert answers(connect(), clique) == expected


def test_every_procedure_gives_the_same_answers(connect):
    graph = nx.karate_club_graph()
    load_graph(connect(), graph)
    add_flawed_values(connect())
    db = connect()
    with loaded(graph) as reference:
        add_flawed_values(reference)
        for name, options in procedure_calls():
            expected = rows(reference, f"CALL {name}($options)", {"options": options})
            assert rows(db, f"CALL {name}($options)", {"options": options}) == expected != [], name


def test_flaws_in_nodes_and_relationships_are_found_alike(connect):
    def findings(db):
        calls = [db.suspect_values(), db.rules(), db.suspect_duplicates()]
        return [(result.to_polars().rows(), result.stats) for result in calls]

    load_league(connect())
    db = connect()
    with scratch_database() as reference:
        assert findings(db) == findings(load_league(reference))


def test_threads_share_one_client(connect):
    def work(db, number):
        query = "MATCH CLIQUE c = (a:A), (:B), (:C) WHERE a.x >= $x RETURN a.id, outlierness(c) AS s, suspect(c).text ORDER BY s DESC LIMIT 5"
        return (
            rows(db, query, {"x": number % 3}),
            db.leiden(seed=number % 2).stats,
            db.info()["labels"],
        )

    first = RandomNetwork.make(1, size=25, density=0.3).load(connect())
    expected = [work(first, each) for each in range(6)]
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, [connect()] * 12, range(12))) == expected * 2
