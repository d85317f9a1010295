"""Expressions, projections and the messages for a user's mistakes."""

import datetime as dt
import math
from functools import partial

import numpy as np
import polars as pl
import pytest

from cliquescope import MemoryLimitError, OptionError, QueryError
from cliquescope.core.errors import unless_a_row_fails
from cliquescope.query.execution import grouping
from tests.support import load_films, rows, scratch_database, value

MATCH = "MATCH CLIQUE c = (f:Film), (p:Person), (s:Place)"


@pytest.fixture(scope="module")
def films():
    with scratch_database() as db:
        yield load_films(db)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("-7 / 2", -3),
        ("-7 % 2", -1),
        ("7 / 2.0", 3.5),
        ("2 ^ 3", 8.0),
        ("1 / 0.0", math.inf),
        ("-9223372036854775808", -(2**63)),
        ("9007199254740993 = 9007199254740992.0", False),
        ("0.0 / 0.0 = 0.0 / 0.0", False),
        ("0.0 / 0.0 >= 1", False),
        ("1 < 2 <= 2", True),
        ("1 < 'a'", None),
        ("1 = 'a'", False),
        ("null OR true", True),
        ("null AND true", None),
        ("2 IN [1, null]", None),
        ("null IN []", False),
        ("[1, null] = [2, null]", False),
        ("'a' + 1 + 1.5", "a11.5"),
        ("'Beta' =~ '(?i)b.t'", False),
        ("[x IN range(1, 5) WHERE x % 2 = 1 | x * x][-2..]", [9, 25]),
        ("CASE 2 WHEN 1 THEN 1 / 0 WHEN 2 THEN 'two' END", "two"),
        ("coalesce(null, 2, 1 / 0)", 2),
        ("{a: {b: [1, 'x']}}.a.b", [1, "x"]),
        ("any(x IN [1, null] WHERE x > 1)", None),
        ("round(2.675, 2)", 2.68),
        ("date('2024-02-28') + duration('P2D')", dt.date(2024, 3, 1)),
        ("datetime('2023-12-31T23:30') < datetime('2024-01-01T00:00Z')", True),
        ("duration.between(date('1950-06-15'), date('2020-06-14')).years", 69),
        ("toString(1e7) + toString(true)", "1.0E7true"),
    ],
)
def test_expressions(films, expression, expected):
    found = value(films, f"RETURN {expression} AS x // a comment")
    assert (found, type(found)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("rest", "expected"),
    [
        ("WHERE p.born < date('1950-01-01') RETURN f.title, p.born.year", [("Alpha", 1920)]),
        ("WHERE 'war' IN f.genres AND p.name STARTS WITH 'B' RETURN s.name", [("Rome",)]),
        ("WHERE f.year IN $years RETURN f.title", [("Beta",)]),
        ("WHERE f.year <> 1950 AND 40 / (f.year - 1950) = 1 RETURN f.title", [("Beta",)]),
        ("WHERE f.year = 1950 OR 40 / (f.year - 1950) = 2 RETURN DISTINCT f.title", [("Alpha",)]),
        ("RETURN DISTINCT f.year ORDER BY f.year", [(1950,), (1990,), (None,)]),
        (
            "RETURN f.year, p.name ORDER BY f.year DESC SKIP 1 LIMIT 2",
            [(1990, "Bob"), (1950, "Ann")],
        ),
        (
            "RETURN s.name, count(*), count(f.year), avg(f.year) ORDER BY count(f.year)",
            [("Oslo", 2, 1, 1990), ("Rome", 2, 2, 1950)],
        ),
        ("WITH p, count(DISTINCT s) AS places WHERE places > 1 RETURN p.name", [("Bob",)]),
        ("WHERE f.year > 3000 RETURN count(*), max(f.year), collect(f.id)", [(0, None, [])]),
        (
            "WHERE f.year > 3000 RETURN f.title, outlierness(c) AS x, reasons(c) ORDER BY x DESC LIMIT 1",
            [],
        ),
        ("RETURN f LIMIT 0", []),
    ],
)
def test_projections(films, rest, expected):
    assert rows(films, f"{MATCH} {rest}", {"years": np.array([1990, 2000])}) == expected


def test_partial_aggregates_merge_to_the_same_answer(films, monkeypatch):
    query = f"UNWIND [1, 2, 3] AS n {MATCH} RETURN s.name, count(*), sum(n), min(f.year), count(DISTINCT p) ORDER BY s.name"
    monkeypatch.setattr(grouping, "_ROWS_BEFORE_MERGING", 1)
    assert rows(films, query) == [("Oslo", 6, 12, 1990, 2), ("Rome", 6, 12, 1950, 2)]


def test_results_as_rows_and_frames(films):
    result = films.query(f"{MATCH} WHERE p.id = '1' RETURN s, f.year AS year, reasons(c, 1) AS why")
    (row,) = result
    assert (row["s"].labels, row["s"].key, row["s"]["name"]) == (("Place",), "Rome", "Rome")
    frame = result.to_polars()
    assert frame.schema["s"] == pl.Struct({"name": pl.String})
    assert frame["why"][0][0]["text"] == row["why"][0]["text"]
    assert result.to_pandas()["year"].tolist() == [1950]


def test_an_error_shows_its_line(films):
    with pytest.raises(QueryError) as caught:
        films.query("MATCH CLIQUE (f:Film), (p:Person)\nRETURN f.titel")
    assert str(caught.value).splitlines() == [
        "No Film has the property `titel` (line 2, column 10)",
        "  RETURN f.titel",
        "           ^^^^^",
        "Hint: did you mean `title`?",
    ]


@pytest.mark.parametrize(
    ("query", "place", "words"),
    [
        ("MATCH CLIQUE (f:Flim), (p) RETURN f", "Flim", "no label `Flim`.*did you mean `Film`"),
        ("MATCH CLIQUE (f), (p) VIA :ACTS_IN RETURN f", "ACTS_IN", "did you mean `ACTED_IN`"),
        ("MATCH CLIQUE (f:Film) RETURN f", "(f:Film)", "2 to 16 slots"),
        ("MATCH CLIQUE (f), (f) RETURN f", "f", "already defined"),
        (f"{MATCH} WHERE p.id = 1 RETURN f", "p.id = 1", "key `id` holds text values.*in quotes"),
        (f"{MATCH} WHERE p.id IN [1, 2] RETURN f", "p.id IN [1, 2]", "key `id` holds text values"),
        (f"{MATCH} WHERE $n < p.id RETURN f", "$n < p.id", "key `id` holds text values"),
        (f"{MATCH} WHERE p.born < '1950' RETURN f", "p.born < '1950'", "write date"),
        (
            f"{MATCH} WHERE p.born < datetime('1950-01-01') RETURN f",
            "p.born < datetime('1950-01-01')",
            "write date",
        ),
        (
            "RETURN date('9999-12-31') + duration('P2D')",
            "date('9999-12-31') + duration('P2D')",
            "years 1 to 9999",
        ),
        (f"{MATCH} WHERE f.year RETURN f", "f.year", "true or false"),
        (f"{MATCH} RETRUN f", "RETRUN", "did you mean `RETURN`"),
        (f"{MATCH} WHERE f.year != 1 RETURN f", "!", "write `<>`"),
        (f"{MATCH} WHERE f.title = 'x RETURN f", "'", "never closed"),
        (f"{MATCH} WHERE", "", "ends too early.*expected an expression"),
        (f"{MATCH} DELETE f", "DELETE", "only read"),
        (f"{MATCH} RETURN g", "g", "`g` is not defined"),
        (f"{MATCH} RETURN $m", "$m", "No value was given"),
        (f"{MATCH} RETURN outliernes(c)", "outliernes(c)", "did you mean `outlierness`"),
        (f"{MATCH} RETURN outlierness(f)", "f", "needs a named clique"),
        (
            f"{MATCH} RETURN outlierness(c, {{method: 'suprise'}})",
            "{method: 'suprise'}",
            "did you mean `surprise`",
        ),
        (
            f"{MATCH} RETURN outlierness(c, {{ignore: ['yaer']}})",
            "{ignore: ['yaer']}",
            "did you mean `year`",
        ),
        (f"{MATCH} RETURN f.year + count(*)", "f", "not a grouping key"),
        (f"{MATCH} RETURN f LIMIT 3 DIVERSITY 0.5", "0.5", "needs a ranking"),
        (
            f"{MATCH} RETURN f.year * 9223372036854775807",
            "f.year * 9223372036854775807",
            "too large",
        ),
        ("RETURN null / 0", "null / 0", "Division by zero"),
        ("RETURN -9223372036854775808 / -1", "-9223372036854775808 / -1", "too large"),
        (f"{MATCH} RETURN f.year / 0", "f.year / 0", "Division by zero"),
        (f"{MATCH} RETURN f.title =~ '('", "f.title =~ '('", "regular expression"),
        ("RETURN date('31/01/2024')", "date('31/01/2024')", "write it like '2024-01-31'"),
    ],
)
def test_a_mistake_gets_its_place_and_a_hint(films, query, place, words):
    with pytest.raises(QueryError, match=f"(?s){words}") as caught:
        films.query(query, {"n": 1})
    assert caught.value.span.text == place


def test_without_strict_unknown_names_are_null_as_in_neo4j(films):
    assert rows(films, f"{MATCH} WHERE p.id <> 1 RETURN DISTINCT f.titel", strict=False) == [
        (None,)
    ]
    assert value(films, "MATCH CLIQUE (:Flim), (p) RETURN count(*)", strict=False) == 0


@pytest.mark.parametrize(
    "query",
    [
        "RETURN " + "[" * 5000 + "]" * 5000,
        "RETURN 1" + " + 1" * 5000,
        "RETURN 1" + " " * 300_000,
        "RETURN " + "(1 < " * 45 + "1" + " < 2)" * 45,
    ],
    ids=["nested", "chained", "long", "doubling"],
)
def test_a_query_past_the_limits_is_refused(films, query):
    with pytest.raises(QueryError, match="the limit is"):
        films.query(query)


def test_only_the_failure_of_a_row_is_put_off():
    def failing(kind):
        raise kind("It failed")

    assert unless_a_row_fails(lambda: failing(QueryError)) is None
    for kind in (MemoryLimitError, OptionError):
        with pytest.raises(QueryError, match="It failed"):
            unless_a_row_fails(partial(failing, kind))
