"""Seeded random graphs and queries, answered by both Neo4j and cliquescope.

`python -m kit.random_queries COUNT [FIRST_SEED]` prints every difference.
"""

import datetime as dt
import math
import random
import sys

import neo4j

import cliquescope
from kit.query_writer import PathWriter, Writer
from kit.servers import VERSIONS, any_server

QUERIES_PER_GRAPH = 50
_PATIENCE = 30
_BIG = 2**63 - 1
# Each property has one type, except `m`. Any may be missing.
_VALUES = {
    "i": [-7, -1, 0, 1, 2, 3, 7],
    "f": [-1.5, 0.0, 0.5, 1.0, 2.0, math.nan, math.inf],
    "big": [_BIG, -_BIG, 2**53 + 1, 2**31, 2],
    "s": ["", "a", "ab", "B", " é😀", "12"],
    "b": [True, False],
    "l": [[], ["a"], ["a", "b"], ["B", "a"]],
    "d": [dt.date(1999, 12, 31), dt.date(2020, 1, 31), dt.date(2020, 2, 29)],
    "m": [1, 1.5, "a", True, [1, 2], math.nan],
}


def fill(server, rng):
    """Few nodes and many relationships, so that loops and parallel ones are common."""

    def properties():
        return {name: rng.choice(values) for name, values in _VALUES.items() if rng.random() < 0.8}

    server.run("MATCH (n) DETACH DELETE n")
    count, loops = rng.randint(3, 7), rng.random() < 0.6
    nodes = [
        f"(n{at}{rng.choice([':A', ':A', ':B', ':B', ':A:B', ':C', ''])} $n{at})"
        for at in range(count)
    ]
    ends = [
        rng.choices(range(count), k=2) if loops else rng.sample(range(count), 2)
        for _ in range(rng.randint(5, 12))
    ]
    edges = [f"(n{a})-[:{rng.choice('RRS')} $r{at}]->(n{b})" for at, (a, b) in enumerate(ends)]
    given = {f"n{at}": properties() | {"id": at} for at in range(count)}
    given |= {f"r{at}": properties() | {"id": at} for at in range(len(edges))}
    server.run("CREATE " + ", ".join(nodes + edges), **given)


def comparable(value):
    """Floats agree to nine digits, since sums are taken in another order."""
    if isinstance(value, list | tuple):
        return [comparable(each) for each in value]
    if isinstance(value, float):
        return f"float {0.0 if abs(value) < 1e-12 else value:.9g}"
    return str(value) if isinstance(value, dt.date | neo4j.time.Date) else repr(value)


def _answer(run, errors, ordered):
    try:
        found = comparable(run())
    except errors as error:
        return "error", str(error).partition("\n")[0][:160]
    return "rows", found if ordered else sorted(found, key=repr)


def compare(server, seed):
    """For each query on one graph: its text, and both answers."""
    fill(server, rng := random.Random(seed))
    with cliquescope.connect(server.uri, auth=server.auth) as db, db.snapshot():
        for _ in range(QUERIES_PER_GRAPH):
            text, ordered = rng.choice([Writer, PathWriter, PathWriter])(rng).query()
            theirs = _answer(
                lambda text=text: server.run(text), neo4j.exceptions.Neo4jError, ordered
            )
            ours = _answer(
                lambda text=text: [
                    tuple(row.values()) for row in db.query(text, strict=False, timeout=_PATIENCE)
                ],
                (cliquescope.QueryError, cliquescope.QueryTimeoutError),
                ordered,
            )
            yield text, theirs, ours


def differs(theirs, ours):
    """Both may fail on an overflow or a division by zero, but no query may be invalid."""
    if theirs[0] == "error" and "start and end nodes are the same" in theirs[1]:
        return False  # The queries ask for different ends, but Neo4j may test that too late.
    return theirs != ours and not (
        theirs[0] == ours[0] == "error" and "ArithmeticError" in theirs[1]
    )


def report(server, queries, first_seed):
    counts = {"queries": 0, "with rows": 0, "errors": 0, "differences": 0}
    for seed in range(first_seed, first_seed + queries // QUERIES_PER_GRAPH):
        for text, theirs, ours in compare(server, seed):
            outcomes = (
                True,
                theirs[0] == "rows" and bool(theirs[1]),
                theirs[0] == "error",
                differs(theirs, ours),
            )
            counts = {
                name: count + each
                for (name, count), each in zip(counts.items(), outcomes, strict=True)
            }
            if differs(theirs, ours):
                print(
                    f"seed {seed}: {text}\n  Neo4j: {str(theirs)[:300]}\n  ours:  {str(ours)[:300]}",
                    flush=True,
                )
    print(counts)


if __name__ == "__main__":
    with any_server(next(iter(VERSIONS))) as started:
        report(started, int(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 0)
