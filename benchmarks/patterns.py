"""Ordinary MATCH queries beside Ladybug and Neo4j, and the cost of a query on a small database."""

import argparse
import tempfile
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median

import ladybug

import cliquescope
from benchmarks import wikipedia
from benchmarks.measure import compare, require_equal, timed
from cliquescope.graph.tasks import thread_count
from tests.servers import VERSIONS, local_server

# With distinct labels no relationship can repeat, which Ladybug would allow and Neo4j would not.
_TRIANGLE = "(a:Person)-[:LINK]->(b:Place)-[:LINK]->(c:Film), (a)-[:LINK]->(c)"
QUERIES = {
    "triangles": f"MATCH {_TRIANGLE} WHERE a.number0 > $low RETURN count(*)",
    "4-cliques": f"MATCH {_TRIANGLE}, (a)-[:LINK]->(d:Company), (b)-[:LINK]->(d), (c)-[:LINK]->(d) WHERE a.number0 > $low RETURN count(*)",
    "two hops, counted": "MATCH (a:Person)-[:LINK]->(b:Place)-[:LINK]->(c:Film) WHERE a.number0 > $low RETURN count(*)",
    "two hops, ends compared": "MATCH (a:Person)-[:LINK]->(b:Place)-[:LINK]->(c:Film) WHERE a.number0 > $low AND a.count2 < c.count2 RETURN count(*)",
    "grouped by a category": "MATCH (a:Person)-[:LINK]->(b:Place) WHERE a.number0 > $low AND b.category1 IS NOT NULL RETURN b.category1 AS k, count(*), max(a.count2) ORDER BY k",
    "grouped by node, top 10": "MATCH (a:Person)-[:LINK]->(b:Place) WHERE a.number0 > $low RETURN b.id AS k, count(*) AS n ORDER BY n DESC, k LIMIT 10",
}


def fill_ladybug(folder: Path, network: wikipedia.Network) -> ladybug.Connection:
    connection = ladybug.Connection(
        ladybug.Database(str(folder / "ladybug")), num_threads=thread_count()
    )
    for label in network.nodes:
        connection.execute(
            f"CREATE NODE TABLE {label}(id INT64 PRIMARY KEY, number0 DOUBLE, category1 STRING, count2 INT64)"
        )
        connection.execute(f"COPY {label} FROM '{folder / label}.parquet'")
    pairs = list(network.edge_tables())
    connection.execute(f"CREATE REL TABLE LINK({', '.join(f'FROM {a} TO {b}' for a, b in pairs)})")
    for first, second in pairs:
        connection.execute(
            f"COPY LINK FROM '{folder / first}_{second}.parquet' (from='{first}', to='{second}')"
        )
    return connection


def small_queries(path: Path) -> None:
    with cliquescope.connect(path) as db:
        wikipedia.generate(0.001, attributes=3).load(db)
        for name, text in QUERIES.items():
            lows = [each / 20 for each in range(201)]
            again = median(timed(partial(db.query, text, {"low": low}))[0] for low in lows)
            new = median(
                timed(partial(db.query, text.replace("$low", str(low))))[0] for low in lows
            )
            print(
                f"{name}, on 760 nodes: {again * 1000:.1f} ms, or {new * 1000:.1f} ms as new text"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0)
    network = wikipedia.generate(parser.parse_args().scale, attributes=3)
    with (
        tempfile.TemporaryDirectory() as name,
        local_server(next(iter(VERSIONS)), ["-Xmx6g"]) as server,
    ):
        folder = Path(name)
        manifest = network.write_manifest(folder)
        stores = {
            "SQLite": cliquescope.connect(folder / "wikipedia.db"),
            "Bolt": cliquescope.connect(
                server.uri, auth=server.auth, attributes=folder / "copy.db"
            ),
        }
        for db in stores.values():
            db.load(manifest)
        connection = fill_ladybug(folder, network)
        engines = {
            store: lambda text, low, db=db: [
                tuple(row.values()) for row in db.query(text, {"low": low})
            ]
            for store, db in stores.items()
        }
        engines["Ladybug"] = lambda text, low: list(
            map(tuple, connection.execute(text, {"low": low}).get_all())
        )
        engines["Neo4j"] = lambda text, low: server.run(text, low=low)
        for job, text in QUERIES.items():
            times = {each: [] for each in engines}
            answers = {}
            for (engine, run), low in product(engines.items(), (6.5, 2.0, 4.0, 6.0, 8.0, 10.0)):
                seconds, answer = timed(lambda run=run, low=low, text=text: run(text, low))
                require_equal(job, answer, answers.setdefault(low, answer))
                times[engine].append(seconds)
            usual = {
                engine: median(each[1:]) for engine, each in times.items()
            }  # The first run warms up.
            peer = min(("Ladybug", "Neo4j"), key=usual.get)
            for store in stores:
                compare(
                    f"{job} ({store}; first {times[store][0]:.2f} s)",
                    usual[store],
                    peer,
                    usual[peer],
                    2,
                )
        small_queries(folder / "small.db")


if __name__ == "__main__":
    main()
