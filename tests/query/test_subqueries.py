"""Subqueries, UNION, and lists and maps that are long enough to be held in typed columns."""

import datetime as dt

import polars as pl
import pytest

from cliquescope import Node, QueryError
from tests.support import rows, scratch_database, value

COUNT = 60


@pytest.fixture(scope="module")
def db():
    """Each number links to its multiples below 60. The one `Word` has a key of another type."""
    pairs = [(a, b) for a in range(2, COUNT) for b in range(2 * a, COUNT, a)]
    edges = pl.DataFrame(pairs, ["source", "target"], orient="row").with_columns(w=pl.col("target"))
    numbers = pl.DataFrame(
        {"id": range(COUNT), "half": [None if n % 2 else n // 2 for n in range(COUNT)]}
    )
    with scratch_database() as db:
        db.load_nodes(numbers, label="N", key="id")
        db.load_nodes(pl.DataFrame({"id": ["zero"]}), label="Word", key="id")
        db.load_edges(edges, type="DIVIDES", source=("N", "source"), target=("N", "target"))
        names = pl.DataFrame({"word": ["zero"], "number": [29]})
        db.load_edges(names, type="MISNAMES", source=("Word", "word"), target=("N", "number"))
        yield db


def multiples(number):
    return list(range(2 * number, COUNT, number)) if number > 1 else []


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("[(n)-->(m) | m.id]", multiples),
        (
            "COLLECT { MATCH (n)-->(m) RETURN m.id ORDER BY m.id DESC SKIP 1 LIMIT 2 }",
            lambda n: multiples(n)[::-1][1:3],
        ),
        (
            "COUNT { MATCH (n)-->(m) RETURN m UNION MATCH (n)-->(m) RETURN m }",
            lambda n: len(multiples(n)),
        ),
        (
            "EXISTS { MATCH (n)-->(m) WITH count(m) AS k WHERE k = 0 RETURN k }",
            lambda n: not multiples(n),
        ),
        ("reduce(t = 0, m IN [(n)-->(x) | x] | t + m.id)", lambda n: sum(multiples(n))),
        (
            "reduce(t = -1, m IN [(n)-->(x) | x] | CASE WHEN m.id > t THEN m.id END)",
            lambda n: max(multiples(n), default=-1),
        ),
        ("[(n)-->(m) | m.id][1..-1]", lambda n: multiples(n)[1:-1]),
        (
            "[(n)-->(m) | m {.id, next: m.id + 1}][-1].next",
            lambda n: multiples(n)[-1] + 1 if multiples(n) else None,
        ),
        (
            "15 IN [(n)-->(m) | m.half]",
            lambda n: 30 in multiples(n) or (None if any(m % 2 for m in multiples(n)) else False),
        ),
        ("[n.id, n.half]", lambda n: [n, None if n % 2 else n // 2]),
        ("n {.*, id: 0}", lambda n: {"id": 0} | ({} if n % 2 else {"half": n // 2})),
    ],
)
def test_an_expression_has_its_own_value_in_each_row(db, expression, expected):
    assert rows(db, f"MATCH (n:N) RETURN {expression}") == [(expected(n),) for n in range(COUNT)]


def test_rows_keep_their_order_through_optional_clauses(db):
    start = "MATCH (n:N) ORDER BY n.id DESC"
    expected = [(n, m) for n in reversed(range(COUNT)) for m in multiples(n) or [None]]
    for optional in ("OPTIONAL MATCH (n)-->(m)", "OPTIONAL CALL (n) { MATCH (n)-->(m) RETURN m }"):
        assert rows(db, f"{start} {optional} RETURN n.id, m.id") == expected


def test_one_list_for_all_rows_sorts_and_aggregates(db):
    start = "WITH [1, 2] AS l UNWIND [29, 31] AS i OPTIONAL MATCH (:N {id: i})-->()"
    assert rows(db, f"{start} RETURN i ORDER BY l") == [(29,), (31,)]
    assert rows(db, f"{start} RETURN collect(l), min(l), count(DISTINCT l)") == [
        ([[1, 2]] * 2, [1, 2], 1)
    ]
    assert value(db, "MATCH (n:N) WHERE n.id IN $ids RETURN count(*)", {"ids": []}) == 0


def test_a_step_that_no_path_takes_cannot_fail(db):
    for pattern in (
        "-[r*]->() WHERE all(x IN r WHERE 1 / (x.w - 4) >= 0)",
        "-[r WHERE 1 / (r.w - 4) >= 0]->+()",
    ):
        assert value(db, f"MATCH (:N {{id: 29}}){pattern} RETURN count(*)") == 1


def test_a_frame_holds_relationships_with_and_without_properties(db):
    assert db.query("MATCH (:N {id: 29})-[r]-() RETURN r").to_polars()["r"].to_list() == [
        {"w": 58},
        {"w": None},
    ]


def test_a_subquery_that_reads_nothing_of_its_row_runs_once(db):
    query = """UNWIND range(1, 30000) AS x CALL () { UNWIND range(1, 30000) AS y RETURN max(y) AS top }
        WITH x, top WHERE x IN COLLECT { UNWIND range(1, 30000, 3) AS y RETURN y } RETURN count(*), min(top)"""
    assert rows(db, query, timeout=20) == [(10_000, 30_000)]


def test_long_lists_are_walked_in_parts(db):
    query = "WITH range(1, 1_000) AS xs UNWIND xs AS y RETURN sum(size([x IN xs WHERE x <= y]))"
    assert value(db, query) == 500_500


def test_a_list_that_many_rows_share_is_not_copied_for_each(db, monkeypatch):
    monkeypatch.setenv("CLIQUESCOPE_QUERY_MEMORY_MB", "30")
    query = """UNWIND [0, 1] AS rest UNWIND range(rest, 9999, 2) AS x WITH rest, collect(x) AS xs
        UNWIND range(0, 4999) AS y WITH rest, y, xs WHERE y IN xs RETURN rest, count(*), max(size(xs))"""
    assert rows(db, query) == [(0, 2500, 5000), (1, 2500, 5000)]


def test_frames_hold_nodes_lists_and_paths_as_structs(db):
    query = """MATCH (n:N) WHERE n.id IN [29, 31] OPTIONAL MATCH p = (n)-[r]->(m)
        RETURN n, m, r, p, collect(m) AS ms, {to: m} AS map ORDER BY n.id"""
    odd, last, even = {"id": 29, "half": None}, {"id": 31, "half": None}, {"id": 58, "half": 29}
    path = {"nodes": [odd, even], "relationships": [{"w": 58}]}
    frame = db.query(query).to_polars()
    assert frame.rows() == [
        (odd, even, {"w": 58}, path, [even], {"to": even}),
        (last, None, None, None, [], {"to": None}),
    ]
    assert pl.Object not in frame.dtypes
    first, _ = db.query(query)
    assert first["r"].start is first["p"].nodes[0] is first["n"]
    assert first["n"] == Node(("N",), 29, {"id": 29})


def test_a_frame_keeps_keys_of_different_types(db):
    keys = [node["id"] for node in db.query("MATCH (n) RETURN n").to_polars()["n"]]
    assert keys == [*range(COUNT), "zero"]


def test_further_functions_and_procedures(db):
    assert rows(db, "CALL db.labels()") == [("N",), ("Word",)]
    assert rows(db, "CALL db.relationshipTypes()") == [("DIVIDES",), ("MISNAMES",)]
    assert rows(db, "CALL db.propertyKeys()") == [("half",), ("id",), ("w",)]
    assert value(db, "MATCH (n:Word) RETURN elementId(n)") == "Word:zero"
    assert value(db, "MATCH ()-[r]->() RETURN count(DISTINCT elementId(r)) = count(DISTINCT id(r))")
    total = value(db, "UNWIND ['P1M', 'PT20H', 'PT20H'] AS x RETURN toString(sum(duration(x)))")
    assert total == "P1MT40H"
    zoned = value(db, "RETURN time({hour: 9, timezone: '+01:00'}) + duration('PT1H')")
    assert zoned == dt.time.fromisoformat("10:00+01:00")


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("MATCH (n) WHERE n.id IS :: INTEGER RETURN n", "A type predicate is not supported"),
        (
            "MATCH (n) RETURN CASE n.id WHEN > 1 THEN 1 END",
            "comparison after WHEN is not supported",
        ),
        ("MATCH (n:$($label)) RETURN n", "dynamic label or type is not supported"),
        ("MATCH REPEATABLE ELEMENTS (a)-->(b) RETURN a", "REPEATABLE ELEMENTS is not supported"),
        ("USE other MATCH (n) RETURN n", "USE is not supported"),
        ("SHOW INDEXES", "SHOW INDEXES is not supported"),
        ("RETURN apoc.coll.max([1])", "`apoc.coll.max` is not supported"),
        ("CALL db.schema.visualization()", "`db.schema.visualization` is not supported"),
        ("CALL () { RETURN 1 AS x } IN TRANSACTIONS RETURN x", "IN TRANSACTIONS is not supported"),
        ("MATCH p = ()-[*]->() RETURN outlierness(p)", "variable length is not supported"),
        ("RETURN 1 AS a UNION RETURN 2 AS b", "must return the same columns"),
        ("MATCH (n) CALL { RETURN n AS m } RETURN m", "`n` is not defined here"),
        ("MATCH (n) CALL (n) { RETURN 1 AS n } RETURN n", "`n` is already defined"),
        ("MATCH (n)-[r*]->() RETURN r.w", "list has no property"),
        ("MATCH (n)", "ends too early"),
    ],
)
def test_what_is_lacking_or_wrong_is_named(db, query, words):
    with pytest.raises(QueryError, match=words) as caught:
        db.query(query)
    assert caught.value.span
