"""Paths of variable length and shortest paths: against brute force, and within limits."""

import random
from collections import Counter, defaultdict
from itertools import combinations

import polars as pl
import pytest

from cliquescope import MemoryLimitError, QueryError, QueryTimeoutError
from tests.support import edge_frame, rows, scratch_database, value

ARROWS = {1: "-[{}]->", -1: "<-[{}]-", 0: "-[{}]-"}
NODES = 6


@pytest.fixture(scope="module", params=range(3))
def tangle(request):
    """Few nodes, with loops and parallel relationships, each of which has its number as `n`."""
    rng = random.Random(request.param)
    edges = [(rng.randrange(NODES), rng.randrange(NODES)) for _ in range(8)]
    frame = pl.DataFrame(edges, ["source", "target"], orient="row").with_columns(n=pl.int_range(8))
    with scratch_database() as db:
        db.load_nodes(pl.DataFrame({"id": range(NODES)}), label="N", key="id")
        db.load_edges(frame, type="R", source=("N", "source"), target=("N", "target"))
        yield db, edges


def trails(edges, direction, fewest, most, allowed=lambda number: True):
    """Every trail, as its nodes and the numbers of its relationships."""
    pending = [((node,), ()) for node in range(NODES)]
    while pending:
        nodes, used = pending.pop()
        if len(used) >= fewest:
            yield nodes, used
        for number, ends in enumerate(edges):
            ways = {ends[::way] for way in (1, -1) if way != -direction}
            if number not in used and len(used) < most and allowed(number):
                pending += [
                    ((*nodes, far), (*used, number)) for near, far in ways if near == nodes[-1]
                ]


def paths(db, match):
    found = rows(db, f"{match} RETURN [x IN nodes(p) | x.id], [x IN relationships(p) | x.n]")
    return sorted((tuple(nodes), tuple(used)) for nodes, used in found)


@pytest.mark.parametrize("direction", ARROWS)
def test_trails_and_their_ends_are_those_of_brute_force(tangle, direction):
    db, edges = tangle
    for fewest, most in ((0, 1), (1, 1), (1, 2), (1, 3), (2, 4), (1, 99)):
        link = ARROWS[direction].format(f"*{fewest}..{most}")
        expected = sorted(trails(edges, direction, fewest, most))
        ends = sorted({(nodes[0], nodes[-1]) for nodes, _ in expected})
        assert paths(db, f"MATCH p = (a){link}(b)") == expected
        assert paths(db, f"MATCH (b) WITH b MATCH p = (a){link}(b)") == expected
        assert paths(db, f"MATCH (a), (b) WITH a, b MATCH p = (a){link}(b)") == expected
        assert sorted(rows(db, f"MATCH (a){link}(b) RETURN DISTINCT a.id, b.id")) == ends
        assert sorted(rows(db, f"MATCH (a), (b) WHERE (a){link}(b) RETURN a.id, b.id")) == ends


def test_a_quantified_pattern_tests_each_step_and_shares_no_relationship(tangle):
    db, edges = tangle
    odd = sorted(trails(edges, 0, 1, 3, lambda number: number % 2 == 1))
    assert paths(db, "MATCH p = ((x)-[r]-(y) WHERE r.n % 2 = 1){1,3}") == odd
    assert paths(db, "WITH 1 AS rest MATCH p = ()-[r WHERE r.n % 2 = rest]-{1,3}()") == odd
    assert paths(db, "MATCH p = (()--()--()){1,2}") == sorted(
        [*trails(edges, 0, 2, 2), *trails(edges, 0, 4, 4)]
    )
    assert paths(db, "MATCH p = ()-[*1]-()--()-[*0..1]-()") == sorted(trails(edges, 0, 2, 3))


@pytest.mark.parametrize("direction", [0, 1])
@pytest.mark.parametrize("fewest", [0, 1, 2])
def test_selectors_keep_the_shortest_paths_of_each_pair(tangle, direction, fewest):
    db, edges = tangle
    by_pair = defaultdict(list)
    for nodes, used in trails(edges, direction, fewest, 99):
        by_pair[nodes[0], nodes[-1]].append((nodes, used))
    pattern = f"(a){ARROWS[direction].format('')}{{{fewest},}}(b)"
    for count in (1, 2):
        groups, lengths = [], Counter()
        for pair, found in by_pair.items():
            sizes = sorted(len(used) for _, used in found)
            groups += [path for path in found if len(path[1]) in sorted(set(sizes))[:count]]
            lengths.update((*pair, size) for size in sizes[:count])
        assert paths(db, f"MATCH p = SHORTEST {count} GROUPS {pattern}") == sorted(groups)
        query = f"MATCH p = SHORTEST {count} {pattern} RETURN a.id, b.id, length(p)"
        assert Counter(rows(db, query)) == lengths


def test_shortest_path_takes_the_shortest_that_passes_where(db):
    db.load_edges(
        edge_frame("a b 1; b d 9; a c 1; c e 1; e d 1; x y 1"),
        type="R",
        source=("N", "source"),
        target=("N", "target"),
        on_missing="create",
    )
    ends = "MATCH (a {id: 'a'}), (d {id: $to})"
    find = f"{ends} OPTIONAL MATCH p = shortestPath((a)-[*]->(d)) %s RETURN [n IN nodes(p) | n.id]"
    for where, expected in {
        "": list("abd"),
        "WHERE all(r IN relationships(p) WHERE r.weight < 5)": list("aced"),
        "WHERE none(n IN nodes(p) WHERE n.id = 'b')": list("aced"),
        "WHERE length(p) > 2": list("aced"),
        "WHERE length(p) > 3": None,
    }.items():
        assert value(db, find % where, {"to": "d"}) == expected
    assert value(db, find % "", {"to": "y"}) is None
    assert value(db, f"{ends} RETURN length(shortestPath((a)-[*]-(d)))", {"to": "e"}) == 2
    with pytest.raises(QueryError, match="cannot start and end at the same node"):
        db.query(find % "", {"to": "a"})


@pytest.fixture(scope="module")
def dense():
    pairs = pl.DataFrame(list(combinations(range(60), 2)), ["source", "target"], orient="row")
    with scratch_database() as db:
        db.load_nodes(pl.DataFrame({"id": range(60)}), label="N", key="id")
        db.load_edges(pairs, type="R", source=("N", "source"), target=("N", "target"))
        yield db


def test_an_unbounded_pattern_on_a_dense_graph_stays_within_limits(dense, monkeypatch):
    unbounded = "MATCH p = (a {id: 0})-[*]-(b)"
    assert len(rows(dense, f"{unbounded} RETURN p LIMIT 5")) == 5
    assert value(dense, "MATCH (a {id: 0})-[*]-(b) RETURN count(DISTINCT b)") == 60
    assert value(dense, "MATCH (a) WHERE EXISTS { (a)-[*]->({id: 30}) } RETURN count(*)") == 30
    with pytest.raises(QueryTimeoutError):
        dense.query(f"{unbounded} RETURN count(*)", timeout=0.2)
    monkeypatch.setenv("CLIQUESCOPE_QUERY_MEMORY_MB", "20")
    with pytest.raises(MemoryLimitError):
        dense.query(f"{unbounded} RETURN p")
