"""The language against the openCypher TCK and against Neo4j's own answers."""

from collections import Counter
from functools import partial

import pytest

import cliquescope
from cliquescope.query.expressions.durations import FIELDS
from kit import random_queries, tck
from kit.networks import SHARED_DATA
from tests.support import needs_shared, rows

# We take these forms of older Cypher on purpose.
ACCEPTED = "Fail for `size()` on pattern predicates", "Fail on using pattern in"


@needs_shared
@pytest.mark.thorough
@pytest.mark.parametrize("server", ["5.26.30"], indirect=True)
def test_the_tck_has_no_wrong_answer(server):
    outcomes = [
        each for kit in ("tck", "tck-rest") for each in tck.run_kit(server, SHARED_DATA / kit)
    ]
    wrong = [name for name, outcome, _ in outcomes if outcome == "wrong"]
    assert [name for name in wrong if not any(part in name for part in ACCEPTED)] == []
    refused = {
        seen for name, outcome, seen in outcomes if outcome == "refused" and "Temporal" not in name
    }
    assert refused == {"Parts of a microsecond are not supported"}
    assert Counter(outcome for _, outcome, _ in outcomes)["passed"] >= 2643


def test_random_queries_get_neo4js_answers(server):
    seeds = range(2) if server.version.startswith("5.") else range(2, 4)
    compared = [each for seed in seeds for each in random_queries.compare(server, seed)]
    assert [each for each in compared if random_queries.differs(*each[1:])] == []
    assert (
        sum(theirs[0] == "rows" and bool(theirs[1]) for _, theirs, _ in compared)
        > len(compared) / 3
    )


def test_ids_are_the_servers_own(server):
    server.run(
        "CREATE (a:P {n: 0})-[:R {n: 1}]->(b:Q {n: 2}), (a)-[:R {n: 3}]->(b), (b)-[:S {n: 4}]->(b)"
    )
    query = "MATCH (a)-[r]->() RETURN r.n, id(a), id(r), elementId(a), elementId(r) ORDER BY r.n"
    with cliquescope.connect(server.uri, auth=server.auth) as db:
        assert rows(db, query) == server.run(query)


def test_corners_get_neo4js_answers(server):
    server.run("UNWIND [0.0 / 0.0, 0.0 / 0.0, 1.0, 1.0] AS x CREATE (:P {x: x})")
    queries = [
        "MATCH (n) RETURN DISTINCT n.x",
        "MATCH (n) RETURN n.x, count(*)",
        "MATCH (n) RETURN count(DISTINCT n.x)",
    ]
    times = [
        "localtime('12:31')",
        "localdatetime('2020-01-31T01:02:03.5') + duration('P1MT25H')",
        "datetime({epochMillis: 1500})",
    ]
    times += [
        "duration('PT36H')",
        "duration({days: 1, seconds: -1})",
        "duration('P1Y14MT0.5S') * -3",
        "date('2020-03-01') - duration('PT47H')",
    ]
    times += [
        f"duration.{unit}(localdatetime('2020-03-31T12:00'), {end})"
        for unit in ("between", "inMonths", "inDays", "inSeconds")
        for end in ("date('2020-02-29')", "date('2020-05-31')")
    ]
    queries += [f"RETURN toString({each})" for each in times]
    queries += [f"WITH duration('P-14M-9DT-3700.5S') AS d RETURN d.{each}" for each in FIELDS]
    queries += [
        "UNWIND [2.5, -2.5, 0.49999999999999994, 1e15, -0.0] AS x RETURN round(x), round(x, 0), toInteger(x), toString(x), sign(x)"
    ]
    queries += [
        "UNWIND ['1.9', 'x', '', 'TRUE'] AS x RETURN toInteger(x), toFloat(x), toBoolean(x)"
    ]
    queries += [
        "UNWIND [1, 'a', [1], true, null, 1.5, date('2020-01-01'), {a: 1}] AS x WITH x ORDER BY x RETURN collect(x)"
    ]
    server.run("MATCH (n) SET n.at = datetime('2020-01-01T23:30-05:00'), n:Z:B")
    zoned = [
        "date(n.at)",
        "n.at.hour",
        "n.at.epochSeconds",
        "toString(n.at + duration('PT1H'))",
        "labels(n)",
        "nullIf(n.x, 1)",
    ]
    zoned += [
        f"n.at {sign} datetime('2020-01-02T{time}Z')"
        for sign in "=<"
        for time in ("04:30", "04:00")
    ]
    queries += [
        f"MATCH (n WHERE n.x = 1) RETURN {', '.join(zoned)}, duration.inSeconds(n.at, datetime('2020-01-02T05:00Z')).seconds"
    ]
    patterns = r"['[\\w ]+', '\\d', '(?i)é', '(?iu)é', '\\p{Alpha}+', 'a.', '\\S+', '\\Qa.\\E', '[^\\W\\d]+']"
    queries += [
        rf"UNWIND ['José', '٣', 'É', 'a\r', 'a.', 'Bo', '\u00a0a '] AS x RETURN x, trim(x), [p IN {patterns} | x =~ p]"
    ]
    with cliquescope.connect(server.uri, auth=server.auth) as db:
        ours, theirs = (
            {each: sorted(random_queries.comparable(run(each)), key=repr) for each in queries}
            for run in (partial(rows, db), server.run)
        )
    assert ours == theirs
