"""Rewrites of the logical plan, what EXPLAIN shows, and plans that are kept between calls."""

import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import polars as pl
import pytest

import cliquescope
from cliquescope import QueryError
from cliquescope.query import engine
from cliquescope.query.parsing.parser import parse
from cliquescope.query.planning import operators as op
from cliquescope.query.planning import rewrites
from cliquescope.query.planning.planner import plan_body
from tests.support import load_films, rows, scratch_database, value


def planned(query):
    return plan_body(parse(query).body).plan


def chain(plan):
    return [*chain(plan.source), plan] if isinstance(plan, op.Operator) else []


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("MATCH (a) WITH a WHERE a.x = 1 RETURN a", "MATCH (a) WHERE a.x = 1 WITH a RETURN a"),
        (
            "MATCH (a) MATCH (a)-->(b) WHERE a.x IN $xs AND b.y > a.x RETURN b",
            "MATCH (a) WHERE a.x IN $xs MATCH (a)-->(b) WHERE b.y > a.x RETURN b",
        ),
        (
            "MATCH (a)-->(b) WITH a, count(b) AS n WHERE a:L AND n > 1 RETURN n",
            "MATCH (a)-->(b) WHERE a:L WITH a, count(b) AS n WHERE n > 1 RETURN n",
        ),
        ("MATCH (a) WITH a LIMIT 3 WHERE a.x = 1 RETURN a", None),
        ("MATCH (a) OPTIONAL MATCH (a)-->(b) WITH b WHERE b.x IS NULL RETURN b", None),
        ("MATCH (a) MATCH (a)-->(b) WHERE 10 / a.x > 1 RETURN b", None),
        ("MATCH (a) MATCH (a)-->(b) WHERE NOT a.x RETURN b", None),
        ("MATCH (a) MATCH (a:L) WHERE a.x = 1 RETURN a", None),
        ("MATCH (a)-->(b) WITH b AS a WHERE a.x = 1 RETURN a", None),
        ("MATCH p = (a)-->(b) WITH p, a WHERE a.x = 1 RETURN p", None),
        ("MATCH CLIQUE (a), (b) WITH a WHERE a.x = 1 RETURN a", None),
    ],
)
def test_filters_move_to_the_earliest_match_if_that_changes_no_answer(before, after):
    assert rewrites.push_filters(planned(before)) == planned(after or before)


def test_a_sort_and_a_limit_become_one():
    before = planned("MATCH (a) RETURN a ORDER BY a.x SKIP 1 LIMIT 2")
    assert [type(each) for each in chain(before)[2:]] == [op.Sort, op.Limit, op.Project]
    assert [type(each) for each in chain(rewrites.fuse_top_k(before))[2:]] == [op.TopK, op.Project]


@pytest.mark.parametrize(
    ("rest", "only_ends"),
    [
        ("RETURN DISTINCT b", True),
        ("WITH b MATCH (b)-->(c) RETURN count(DISTINCT c), max(b.x)", True),
        ("RETURN DISTINCT b.brand", True),
        ("RETURN b", False),
        ("RETURN b, count(*)", False),
        ("WITH b LIMIT 5 RETURN DISTINCT b", False),
        ("WITH b WHERE rand() < 0.5 RETURN DISTINCT b", False),
    ],
)
def test_only_the_ends_are_sought_where_paths_are_not_counted(rest, only_ends):
    match, *_ = chain(rewrites.find_reachability(planned(f"MATCH (a)-[*1..3]->(b) {rest}")))
    assert match.paths[0].relationships[0].only_ends is only_ends


def test_a_test_of_every_relationship_moves_into_the_repetition():
    query = "MATCH p = (a)-[*]->(b) WHERE all(r IN relationships(p) WHERE r.x) AND b.y RETURN b"
    match, *_ = chain(rewrites.prune_repeats(planned(query)))
    assert [test.span.text for test in match.tests] == ["b.y"]
    assert match.paths[0].relationships[0].where.span.text.startswith("all(r IN")


@pytest.mark.parametrize(
    ("query", "operators"),
    [
        (
            "MATCH (p:Person {id: '1'})--(f:Film) RETURN f ORDER BY f.year LIMIT 1",
            "KeySeek Expand TopK",
        ),
        (
            "MATCH (f:Film) WITH collect(f) AS fs MATCH (x) WHERE x IN fs RETURN x",
            "Scan Aggregate NodeSeek",
        ),
        ("MATCH (p:Person {id: '1'})-[*]-(x) RETURN DISTINCT x", "KeySeek Reach Aggregate"),
        ("MATCH (p:Person {id: '1'})-[*..2]-(x) RETURN x ORDER BY x", "KeySeek VarExpand Sort"),
        (
            "MATCH (p:Person) CALL (p) { MATCH (p)--(x) RETURN x } RETURN x",
            "Scan Apply Argument Expand",
        ),
    ],
)
def test_explain_shows_the_whole_plan(db, query, operators):
    shown = [row["operator"].strip("| ") for row in load_films(db).query(f"EXPLAIN {query}")]
    assert [name for name in shown if name not in ("Filter", "Project")] == operators.split()


@pytest.fixture
def numbered(tmp_path):
    with cliquescope.connect(tmp_path / "x.db") as db:
        db.load_nodes(pl.DataFrame({"id": range(500), "x": range(500)}), label="N", key="id")
        time.sleep(0.12)  # Only a file that has settled is answered from memory.
        yield db


def test_a_plan_is_bound_once_for_parameters_of_the_same_types(numbered, monkeypatch):
    bound, bind = [], engine.bind_plan
    monkeypatch.setattr(engine, "bind_plan", lambda *given: bound.append(given) or bind(*given))
    query = "MATCH (n:N) WHERE n.id IN $ids AND n.x > $low RETURN n.x ORDER BY n.x LIMIT $most"
    assert rows(numbered, query, {"ids": [3, 3, 9, 700], "low": 0, "most": 5}) == [(3,), (9,)]
    assert rows(numbered, query, {"ids": [1, 5, 6], "low": 1, "most": 1}) == [(5,)]
    assert len(bound) == 1
    assert rows(numbered, query, {"ids": [1.0, None, 2], "low": 0.5, "most": 5}) == [(1,), (2,)]
    for wrong, words in ({"most": -1}, "whole number"), ({"ids": ["1"]}, "holds integer values"):
        numbered.query(query, {"ids": [1], "low": 0, "most": 1})
        with pytest.raises(QueryError, match=words):
            numbered.query(query, {"ids": [1], "low": 0, "most": 1} | wrong)


def test_a_kept_plan_sees_what_another_client_changed(numbered, tmp_path):
    query = "MATCH (n:N {id: $id}) RETURN n"
    assert [value(numbered, query, {"id": 7})["x"] for _ in range(3)] == [7] * 3
    with closing(sqlite3.connect(tmp_path / "x.db", autocommit=True)) as other:
        other.execute("UPDATE N SET x = -1 WHERE id = 7")
        assert value(numbered, query, {"id": 7})["x"] == -1
        other.execute("ALTER TABLE N ADD COLUMN y INTEGER DEFAULT 5")
    assert value(numbered, query, {"id": 7}) == {"id": 7, "x": -1, "y": 5}


def test_a_kept_plan_reads_what_its_first_run_did_not_need(numbered):
    query = "MATCH (n:N {id: $id}) RETURN n"
    with cliquescope.connect(numbered._session.store.path, cache_mb=0) as db:
        assert rows(db, query, {"id": -1}) == []
        assert rows(db, query, {"id": 4}) == [({"id": 4, "x": 4},)]


def test_threads_do_not_share_parameters(numbered):
    query = "MATCH (n:N) WHERE n.x < $top RETURN count(*)"
    with ThreadPoolExecutor(4) as pool:
        counts = pool.map(lambda top: value(numbered, query, {"top": top}), range(200))
    assert list(counts) == list(range(200))


def test_the_clock_moves_on_between_runs_of_one_plan():
    with scratch_database() as db:
        first = value(load_films(db), "RETURN datetime()")
        assert value(db, "RETURN datetime()") > first
