"""MATCH CLIQUE against a brute-force oracle and published counts."""

from itertools import combinations, permutations, product
from math import comb

import networkx as nx
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cliquescope.algorithms.shared_neighbors import shared_neighbors
from kit.networks import NETWORKS, SHARED_DATA
from tests.support import (
    RandomNetwork,
    edge_frame,
    facts,
    load_films,
    needs_shared,
    rows,
    scratch_database,
    value,
)


def below(first, second):
    return first is not None and second is not None and first < second


CONDITIONS = {
    "{0}.x > 0": lambda a, b: below(0, a["x"]),
    "{0}.y IS NULL": lambda a, b: a["y"] is None,
    "NOT {0}.y = 'q'": lambda a, b: a["y"] not in (None, "q"),
    "{0}.x < {1}.x": lambda a, b: below(a["x"], b["x"]),
    "({0}.y = {1}.y OR {0}.x = 2)": lambda a, b: (
        (a["y"] is not None and a["y"] == b["y"]) or a["x"] == 2
    ),
}


def brute_force(network, labels, conditions, types):
    graph = nx.Graph(network.links(types))
    found = []
    for clique in nx.enumerate_all_cliques(graph):
        if len(clique) != len(labels):
            continue
        for nodes in permutations(sorted(clique)):
            labelled = all(
                wanted in (None, node[0]) for wanted, node in zip(labels, nodes, strict=True)
            )
            values = [network.nodes[each] for each in nodes]
            if labelled and all(
                CONDITIONS[text](values[a], values[b]) for text, a, b in conditions
            ):
                found.append(nodes)
                break
    return sorted(found)


@st.composite
def clique_queries(draw):
    labels = draw(st.lists(st.sampled_from(["A", "A", "B", "C", None]), min_size=2, max_size=5))
    slot = st.integers(0, len(labels) - 1)
    conditions = draw(
        st.lists(st.tuples(st.sampled_from(list(CONDITIONS)), slot, slot), max_size=3)
    )
    return labels, conditions, draw(st.sampled_from(["RS", "RS", "R"]))


@settings(max_examples=40)
@given(
    st.integers(0, 10**6),
    st.sampled_from([0.3, 0.6, 0.8]),
    st.lists(clique_queries(), min_size=8, max_size=8),
)
def test_matches_equal_brute_force(seed, density, queries):
    network = RandomNetwork.make(seed, density=density)
    with scratch_database() as db:
        network.load(db)
        for labels, conditions, types in queries:
            slots = ", ".join(
                f"(n{at}:{label})" if label else f"(n{at})" for at, label in enumerate(labels)
            )
            where = " AND ".join(text.format(f"n{a}", f"n{b}") for text, a, b in conditions)
            match = (
                f"MATCH CLIQUE c = {slots} VIA :{'|'.join(types)} {'WHERE ' * bool(where)}{where}"
            )
            expected = brute_force(network, labels, conditions, types)
            found = [
                tuple((node.labels[0], node.key) for node in clique)
                for (clique,) in rows(db, f"{match} RETURN c")
            ]
            assert sorted(found) == expected, match
            assert value(db, f"{match} RETURN count(*)") == len(expected), match


@pytest.mark.parametrize("size", [2, 3, 8, 12])
def test_counts_the_cliques_of_a_complete_graph(db, size):
    db.load(pl.DataFrame(list(combinations(range(17), 2)), ["source", "target"], orient="row"))
    match = "MATCH CLIQUE c = " + ", ".join(["(:Node)"] * size)
    assert value(db, f"{match} RETURN count(*)") == comb(17, size)
    assert value(db, f"{match} RETURN count(DISTINCT c)") == comb(17, size)


def test_eight_slots_take_the_only_passing_assignment(db):
    db.load(pl.DataFrame(list(combinations(range(9), 2)), ["source", "target"], orient="row"))
    slots = ", ".join(f"(n{at})" for at in range(8))
    falling = " > ".join(f"n{at}.id" for at in range(8))
    found = rows(db, f"MATCH CLIQUE c = {slots} WHERE {falling} RETURN [n IN c | n.id]")
    assert sorted(ids for (ids,) in found) == sorted(
        list(each[::-1]) for each in combinations(range(9), 8)
    )


def test_loops_and_repeats_leave_one_triangle(db):
    db.load(edge_frame("a a; a b; b a; b c; c a"))
    assert rows(db, "MATCH CLIQUE (a), (b), (c) RETURN a.id, b.id, c.id") == [("a", "b", "c")]


def test_a_hub_costs_no_pairs_of_its_neighbors(db):
    db.load(pl.DataFrame({"source": [0] * 50_000 + [1], "target": [*range(1, 50_001), 2]}))
    assert rows(db, "MATCH CLIQUE (a), (b), (c) RETURN a.id, b.id, c.id") == [(0, 1, 2)]


def test_a_limit_stops_a_search_of_billions(db):
    edges = [(a, b) for a, b in combinations(range(48), 2) if a // 3 != b // 3]
    db.load(pl.DataFrame(edges, ["source", "target"], orient="row"))
    assert len(db.query(f"MATCH CLIQUE c = {', '.join(['()'] * 12)} RETURN c LIMIT 10")) == 10


def test_the_order_of_rows_does_not_depend_on_threads(db, monkeypatch):
    db.load(
        pl.DataFrame(
            list(nx.gnm_random_graph(3000, 150_000, seed=1).edges),
            ["source", "target"],
            orient="row",
        )
    )
    answers = []
    for threads in ("1", "3"):
        monkeypatch.setenv("CLIQUESCOPE_THREADS", threads)
        answers.append(db.query("MATCH CLIQUE (a), (b), (c) RETURN a.id, b.id, c.id").to_polars())
    assert answers[0].equals(answers[1])
    assert len(answers[0]) == answers[0].n_unique() > 100_000


def test_via_inline_properties_and_earlier_clauses(db):
    load_films(db)
    slots = "(f:Film), (p:Person), (s:Place)"
    assert value(db, f"MATCH CLIQUE {slots} RETURN count(*)") == 4
    assert value(db, f"MATCH CLIQUE {slots} VIA :ACTED_IN|SHOT_IN|BORN_IN RETURN count(*)") == 3
    assert value(db, "MATCH CLIQUE (f:Film {year: 1990}), (p:Person) RETURN p.name") == "Bob"
    per_place = (
        f"UNWIND ['Rome', 'Bern'] AS n MATCH CLIQUE {slots} WHERE s.name = n RETURN n, count(*)"
    )
    assert rows(db, per_place) == [("Rome", 2)]
    again = "MATCH CLIQUE (f:Film {id: 'f2'}), (p:Person) WITH p MATCH CLIQUE (p), (s:Place) RETURN s.name ORDER BY s.name"
    assert rows(db, again) == [("Oslo",), ("Rome",)]


def index_cells(edges, kinds, types):
    first, second = np.array(edges, np.int32).reshape(-1, 2).T.copy()
    index = shared_neighbors(first, second, np.array(kinds, np.uint8), types)
    nodes = np.arange(len(kinds))
    return {
        (node, s, t): count
        for s, t in product(range(types), repeat=2)
        for node, count in enumerate(index.counts(nodes, s, t).tolist())
        if count
    }


def test_the_index_of_the_published_example():
    kind = {3: 0, 10: 0, 11: 0, 1: 1, 7: 1, 12: 1, 4: 2, 8: 2, 9: 2}
    triangles = [(1, 3, 4), (7, 9, 10), (9, 10, 12), (9, 11, 12), (8, 9, 11)]
    edges = sorted({pair for each in triangles for pair in combinations(each, 2)})
    published = {1: "AC1 CA1", 7: "AC1 CA1", 8: "AC1 CA1", 3: "BC1 CB1", 4: "AB1 BA1"}
    published |= {9: "AB2 AC1 BA2 CA1", 10: "BC1 CB2", 11: "BC1 CB1 CC1", 12: "AC1 CA2"}
    assert index_cells(edges, [kind.get(node, 0) for node in range(13)], 3) == {
        (node, "ABC".index(s), "ABC".index(t)): int(count)
        for node, cells in published.items()
        for s, t, count in cells.split()
    }


@given(st.integers(0, 10**6), st.integers(1, 16), st.floats(0, 1))
def test_the_index_equals_its_definition(seed, types, density):
    graph = nx.gnp_random_graph(30, density, seed=seed)
    kinds = np.random.default_rng(seed).integers(types, size=30).tolist()
    expected = {}
    for node, other in graph.to_directed().edges:
        shared = [kinds[each] for each in nx.common_neighbors(graph, node, other)]
        for kind in set(shared):
            cell = node, kinds[other], kind
            expected[cell] = max(expected.get(cell, 0), min(3, shared.count(kind)))
    assert index_cells(list(graph.edges), kinds, types) == expected


EDGE_LISTS = [
    "plain/CA-CondMat.txt.gz",
    "plain/email-Enron.txt.gz",
    "plain/facebook_combined.txt.gz",
    "plain/musae_git_edges.csv.gz",
    "weighted/collins2007.txt",
    "weighted/gavin2006_socioaffinities_rescaled.txt",
    "weighted/krogan2006_core.txt",
    "weighted/krogan2006_extended.txt",
    "community/email-Eu-core.txt.gz",
    "formats/konect/out.opsahl-usairport",
]


@needs_shared
@pytest.mark.parametrize("name", EDGE_LISTS)
def test_real_edge_lists_have_their_published_counts(db, name):
    expected = facts()["graphs"][name]
    report = db.load(SHARED_DATA / name)
    assert report.nodes[0].added == expected["nodes"]
    assert report.relationships[0].added == expected["edge_records_in_file"]
    assert value(db, "MATCH CLIQUE (), () RETURN count(*)") == expected["edges"]
    assert value(db, "MATCH CLIQUE (), (), () RETURN count(*)") == expected["triangles"]


@pytest.mark.parametrize(
    ("name", "triangles"),
    [
        ("New York", 38_142),
        pytest.param("OpenFlights", 18_970, marks=needs_shared),
        pytest.param("Films, country", 4_814, marks=needs_shared),
        pytest.param("Films, actor", 14_413, marks=needs_shared),
    ],
)
def test_real_typed_networks_have_their_counts(db, name, triangles):
    network = NETWORKS[name]()
    network.load(db)
    assert value(db, f"{network.clique} RETURN count(*)") == triangles
