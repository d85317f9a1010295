"""MATCH on the embedded store: against brute force, through hubs, and within limits."""

import subprocess
import sys
from collections import Counter
from itertools import product

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cliquescope import QueryError, QueryTimeoutError
from cliquescope.matching import pattern_search
from kit import score_oracle
from tests.support import RandomNetwork, edge_frame, load_films, rows, scratch_database, value

ARROWS = {1: "-[{}]->", -1: "<-[{}]-", 0: "-[{}]-"}


def brute_force(network, labels, links):
    """How often each assignment of nodes matches, with no relationship used twice."""
    found = Counter()

    def extend(nodes, used):
        if len(used) == len(links):
            free = [
                [nodes[at]]
                if at in nodes
                else [each for each in network.nodes if label in ("", each[0])]
                for at, label in enumerate(labels)
            ]
            found.update(product(*free))
            return
        first, second, types, direction = links[len(used)]
        for number, (source, kind, target) in enumerate(network.edges):
            ways = {
                ends
                for way, ends in ((1, (source, target)), (-1, (target, source)))
                if way != -direction
            }
            for near, far in ways if kind in types and number not in used else ():
                chosen = {first: near, second: far} | nodes
                if (
                    (chosen[first], chosen[second]) == (near, far)
                    and labels[first] in ("", near[0])
                    and labels[second] in ("", far[0])
                ):
                    extend(chosen, [*used, number])

    extend({}, [])
    return found


slot = st.integers(0, 3)
link = st.tuples(slot, slot, st.sampled_from(["R", "S", "RS"]), st.sampled_from([1, -1, 0]))
shapes = st.tuples(
    st.lists(st.sampled_from(["A", "A", "B", ""]), min_size=4, max_size=4),
    st.lists(link, min_size=1, max_size=3)
    | st.just([(0, 1, "RS", 0), (1, 2, "R", 1), (2, 0, "RS", 0), (2, 3, "S", 0)]),
)


@settings(max_examples=30)
@given(st.integers(0, 10**6), st.booleans(), st.lists(shapes, min_size=6, max_size=6))
def test_matches_and_counts_equal_brute_force(seed, loops, shapes):
    network = RandomNetwork.make(seed, labels="AB", size=3, density=0.5)
    network.edges = [each for each in network.edges if loops or each[0] != each[2]]
    with scratch_database() as db, pytest.MonkeyPatch.context() as patch:
        patch.setattr(pattern_search, "_FIRST_BATCH", 3)
        network.load(db)
        for labels, links in shapes:
            parts = [f"(n{at}{':' * bool(label)}{label})" for at, label in enumerate(labels)]
            parts += [
                f"(n{a}){ARROWS[way].format(':' + '|'.join(types))}(n{b})"
                for a, b, types, way in links
            ]
            match, expected = f"MATCH {', '.join(parts)}", brute_force(network, labels, links)
            listed = rows(db, f"{match} RETURN n0, n1, n2, n3", strict=False)
            assert (
                Counter(tuple((each.labels[0], each.key) for each in row) for row in listed)
                == expected
            ), match
            assert value(db, f"{match} RETURN count(*)", strict=False) == expected.total(), match
            unequal = sum(count for nodes, count in expected.items() if nodes[3] not in nodes[:2])
            assert (
                value(db, f"{match} WHERE n3 <> n0 AND n1 <> n3 RETURN count(*)", strict=False)
                == unequal
            ), match


def test_patterns_see_loops_and_repeats_as_stored(db):
    db.load(edge_frame("a a; a b; b a; b c; c a"))
    assert [
        value(db, f"MATCH {each} RETURN count(*)") for each in ("(n)-->(n)", "()-->()", "()--()")
    ] == [1, 5, 9]


def test_relationships_and_paths_in_results(db):
    db.load(edge_frame("a b 2; c b 5"))
    ((path, link, heavy),) = rows(
        db,
        "MATCH p = ({id: 'a'})-->()<-[r]-() RETURN p, r, [x IN relationships(p) WHERE x.weight > 3 | startNode(x).id]",
    )
    assert [each.key for each in path.nodes] == ["a", "b", "c"]
    assert (link.type, dict(link), link.start.key, link.end.key, heavy) == (
        "LINK",
        {"weight": 5.0},
        "c",
        "b",
        ["c"],
    )
    with pytest.raises(QueryError, match="No LINK has the property `wieght`"):
        db.query("MATCH ()-[r:LINK]->() RETURN r.wieght")


def test_a_path_scores_the_sum_of_its_links(db):
    network = RandomNetwork.make(3, size=5)
    oracle = score_oracle.clique_scorer(network.nodes, network.links(), score_oracle.surprise)
    found = rows(
        network.load(db),
        "MATCH p = (a:A)--(b)--(c:C) RETURN a, b, c, outlierness(p, {method: 'surprise'}), reasons(p, 1)",
    )
    assert len(found) > 100
    worst = {}
    for *nodes, score, _ in found:
        a, b, c = ((each.labels[0], each.key) for each in nodes)
        assert score == pytest.approx(
            sum(oracle(pair) for pair in ((a, b), (b, c)) if pair[0] != pair[1])
        )
        worst[a[1]] = max(worst.get(a[1], 0), score)
    assert (
        dict(
            rows(
                db,
                "MATCH p = (a:A)--()--(:C) RETURN a.id, max(outlierness(p, {method: 'surprise'}))",
            )
        )
        == worst
    )


def test_a_condition_fails_only_on_a_node_that_matches(db):
    db.load_nodes(pl.DataFrame({"id": ["a", "b", "z"], "x": [1, 2, 0]}), label="Node", key="id")
    db.load(edge_frame("a b"))
    assert value(db, "MATCH (n)-->() WHERE 2 / n.x > 0 RETURN n.id") == "a"
    assert value(db, "MATCH CLIQUE (n), () WHERE 2 / n.x > 1 RETURN n.id") == "a"
    with pytest.raises(QueryError, match="Division by zero"):
        db.query("MATCH (n) WHERE 2 / n.x > 0 RETURN n")


def test_explain_and_profile_show_the_order_and_what_was_removed(db):
    load_films(db).load_nodes(pl.DataFrame({"id": ["4"], "name": ["Di"]}), label="Person", key="id")
    for match in (
        "MATCH CLIQUE (p:Person), (s:Place), (f:Film)",
        "MATCH (p:Person)--(s:Place)--(f:Film)--(p)",
    ):
        query = f"{match} WHERE f.year < 1960 AND p.name < s.name RETURN p.name"
        planned = {
            (row["step"], row["slot"]): (row["candidates"], row["removed"], row["rows"])
            for row in db.query(f"EXPLAIN {query}")
        }
        assert (planned["predicate", "f"], planned["index", "p"], planned["condition", None]) == (
            (3, 2, None),
            (4, 1, None),
            (None,) * 3,
        )
        assert [slot for step, slot in planned if step == "slot"] == ["f", "s", "p"]
        result = db.query(f"PROFILE {query}")
        assert sorted(row["p.name"] for row in result) == ["Ann", "Bob"]
        assert [
            (row["candidates"], row["removed"]) for row in result.plan if row["step"] == "condition"
        ] == [(2, 0)]
        assert [row["rows"] for row in result.plan if row["step"] == "slot"][-1] == 2
    db.query("EXPLAIN CALL cliquescope.coreness.write({writeProperty: 'core'})")
    assert not any(each["written"] for each in db.info()["labels"])


@pytest.fixture
def hub(db):
    db.load(pl.DataFrame({"source": [0] * 50_000 + [1], "target": [*range(1, 50_001), 2]}))
    return db


def test_two_hops_through_a_hub(hub):
    pairs = 50_000 * 49_999 + 4
    assert len(hub.query("MATCH (a)--(h)--(b) RETURN a.id, b.id LIMIT 20", timeout=60)) == 20
    assert len(hub.query("MATCH (a)--(h)--(b) RETURN DISTINCT b.id LIMIT 20", timeout=60)) == 20
    for where in ("", "WHERE a <> b"):
        assert value(hub, f"MATCH (a)--(h)--(b) {where} RETURN count(*)", timeout=60) == pairs
    assert value(hub, "MATCH (a)--(b)--(c)--(a) RETURN count(*)", timeout=60) == 6
    assert (
        value(hub, "MATCH (a) WHERE EXISTS { (a)--()--() } RETURN count(*)", timeout=60) == 50_001
    )
    assert (
        value(
            hub, "UNWIND range(1, 200000) AS i MATCH (n:Node {id: i}) RETURN count(*)", timeout=60
        )
        == 50_000
    )


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_a_result_that_would_not_fit_is_refused(hub, path, monkeypatch):
    monkeypatch.setenv("CLIQUESCOPE_QUERY_MEMORY_MB", "100")
    script = """import re, sys, cliquescope
for text in sys.argv[2:]:
    try:
        cliquescope.connect(sys.argv[1]).query(text)
    except cliquescope.QueryError as error:
        print(error.problem)
print(int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) // 1024)"""
    queries = [
        f"MATCH (a)--()--(b) RETURN {each}"
        for each in ("a, b", "a.id ORDER BY b.id", "collect(b)", "DISTINCT a, b")
    ]
    queries += [
        "MATCH (a) RETURN range(0, a.id)",
        "WITH 'ab' AS s" + " WITH s + s AS s" * 60 + " RETURN s",
    ]
    *problems, peak = subprocess.run(
        [sys.executable, "-c", script, path, *queries], capture_output=True, text=True, check=True
    ).stdout.splitlines()
    assert problems == ["The query needs to hold more than 100 MB"] * len(queries)
    assert int(peak) < 1500


@pytest.mark.parametrize(
    "query",
    [
        "MATCH (a)--()--(b) WHERE a.id < b.id RETURN count(*)",
        "MATCH (a), (b), (c) WHERE a.id + b.id < c.id - 60000 RETURN a",
        "UNWIND range(1, 1000000) AS a UNWIND range(1, 1000000) AS b RETURN count(*)",
        "MATCH (a) MATCH CLIQUE (a), (), () RETURN count(*)",
    ],
)
def test_a_timeout_stops_a_query_and_leaves_the_client_usable(hub, query):
    with pytest.raises(QueryTimeoutError, match=r"timeout of 0\.3 s"):
        hub.query(query, timeout=0.3)
    assert value(hub, "MATCH (n) RETURN count(*)") == 50_001


@pytest.mark.parametrize(
    ("query", "place", "words"),
    [
        ("MATCH (a)-[r]->()-[r]->() RETURN a", "r", "already defined"),
        ("MATCH (a)-[:ACTS_IN]->() RETURN a", "ACTS_IN", "did you mean `ACTED_IN`"),
        ("MATCH (a) WHERE (a)-->(b) RETURN a", "b", "Write EXISTS"),
        ("WITH 1 AS a MATCH (a) RETURN a", "a", "not a node"),
        ("WITH 1 AS a " * 101 + "RETURN a", "a", "the limit is 100"),
    ],
    ids=lambda each: each[:30],
)
def test_what_is_not_supported_is_refused_with_its_place(db, query, place, words):
    with pytest.raises(QueryError, match=f"(?s){words}") as caught:
        load_films(db).query(query)
    assert caught.value.span.text == place


def test_rand_is_drawn_once_per_row(hub):
    drawn = [each for (each,) in rows(hub, "MATCH (n) RETURN rand() AS r ORDER BY r LIMIT 50")]
    assert drawn == sorted(set(drawn))
    assert 20_000 < value(hub, "MATCH ({id: 0})--() WHERE rand() < 0.5 RETURN count(*)") < 30_000
