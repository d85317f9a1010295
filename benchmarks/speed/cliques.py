"""Clique counts, top-k outliers and the index, beside DuckDB and NetworKit, and peak memory."""

import argparse
import subprocess
import sys
import tempfile
from functools import partial
from itertools import combinations
from pathlib import Path
from statistics import median

import duckdb
import networkit
import numpy as np

import cliquescope
from benchmarks.measure import best_of, compare, require_equal, timed
from benchmarks.speed import surprise_sql
from cliquescope.algorithms.shared_neighbors import shared_neighbors
from cliquescope.core.runtime.tasks import thread_count
from cliquescope.matching.view import linked_groups, typed_edges
from kit import wikipedia

TRIANGLE = ["Person", "Place", "Film"]
FOUR = [*TRIANGLE, "Company"]
TOP = """MATCH CLIQUE c = (a:Person), (b:Place), (f:Film) WHERE a.number0 >= $low OR a.number0 IS NULL
RETURN a.id, b.id, f.id, outlierness(c, $options) AS score, reasons(c, 3) AS why
ORDER BY score DESC LIMIT 10"""


def count_cliques(
    db: cliquescope.Database, sql: duckdb.DuckDBPyConnection, labels: list[str]
) -> None:
    slots = ", ".join(f"({label.lower()}:{label})" for label in labels)
    query = f"MATCH CLIQUE {slots} WHERE person.number0 > $low RETURN count(*) AS n"
    ends: dict[str, str] = {}
    joined = []
    for pair in combinations(labels, 2):
        for label, end in zip(pair, ("source", "target"), strict=True):
            column = f"{pair[0]}_{pair[1]}.{end}"
            if ends.setdefault(label, column) != column:
                joined.append(f"{ends[label]} = {column}")
    tables = ", ".join(map("_".join, combinations(labels, 2)))
    joins = f"SELECT count(*) FROM Person, {tables} WHERE Person.id = {ends['Person']} AND {' AND '.join(joined)} AND number0 > ?"
    db.query(query, {"low": 0})
    ours, theirs = [], []
    for low in np.linspace(1, 11, 9).tolist():  # No predicate is seen twice.
        ours.append(timed(lambda low=low: next(iter(db.query(query, {"low": low})))["n"]))
        theirs.append(timed(lambda low=low: sql.execute(joins, [low]).fetchone()[0]))
        require_equal("count", ours[-1][1], theirs[-1][1])
    job = f"count {len(labels)}-cliques (median {ours[4][1]:,})"
    compare(job, median(each for each, _ in ours), "DuckDB", median(each for each, _ in theirs), 5)


def rank_outliers(path: Path, sql: duckdb.DuckDBPyConnection, attributes: int) -> None:
    theirs, expected = timed(lambda: surprise_sql.top_ten(sql, TRIANGLE, attributes))
    # Another seed makes the default score start from nothing too.
    for options, target in (({"method": "surprise"}, 10), ({"seed": 1}, 2)):
        db = cliquescope.connect(path)
        with db.snapshot() as snapshot:  # Like DuckDB, start with the tables in memory.
            for label in TRIANGLE:
                snapshot.set_values(
                    snapshot.nodes([label]),
                    list(snapshot.properties(snapshot.tables_with([label]))),
                )
        first, rows = timed(partial(db.query, TOP, {"low": -1, "options": options}))
        second, _ = timed(partial(db.query, TOP, {"low": 3, "options": options}))
        name = options.get("method", "default")
        if name == "surprise":
            ours = [(*list(row.values())[:3], round(row["score"], 8)) for row in rows]
            require_equal("top ten", ours, [(*row[:3], round(row[3], 8)) for row in expected])
        compare(f"top 10 by {name}, from raw attributes", first, "DuckDB, surprise", theirs, target)
        compare("  a second query on those labels", second, "the first", first, 10)


def build_index(db: cliquescope.Database, network: wikipedia.Network) -> None:
    with db.snapshot() as snapshot:
        groups = [snapshot.nodes([label]) for label in wikipedia.LABELS]
        edges = typed_edges(snapshot, groups, linked_groups([2] * len(groups)), None)
    ours, index = best_of(3, lambda: shared_neighbors(*edges, len(groups)))
    peer = networkit.Graph(network.size)
    peer.addEdges(tuple(each.to_numpy().astype(np.uint64) for each in network.edges))
    peer.indexEdges()
    scores = [
        networkit.sparsification.TriangleEdgeScore,
        networkit.sparsification.ChibaNishizekiTriangleEdgeScore,
    ]
    theirs, counted = min(
        (best_of(2, lambda each=each: each(peer).run()) for each in scores),
        key=lambda each: each[0],
    )
    triangles = sum(counted.scores()) // 3
    ours_counted = next(iter(db.query("MATCH CLIQUE (), (), () RETURN count(*) AS n")))["n"]
    require_equal("triangles", ours_counted, triangles)
    print(
        f"{ours_counted:,} triangles; the largest degree is {np.bincount(np.concatenate(edges[:2])).max():,}"
    )
    compare(
        f"index of all labels ({(index.cells.nbytes + index.closed.nbytes) / 1e6:.1f} MB)",
        ours,
        "NetworKit, per edge",
        theirs,
        2,
    )


def peak_memory(path: Path) -> None:
    script = """import re, sys, cliquescope
list(cliquescope.connect(sys.argv[1]).query(sys.argv[2]))
print(int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) // 1024)"""
    db = cliquescope.connect(path)
    ranked = "RETURN outlierness(c, {seed: 2}) AS s, reasons(c, 3) AS why ORDER BY s DESC LIMIT 10"
    jobs = [("(a:Person), (b:Place), (f:Film)", ranked)]
    jobs += [
        (", ".join(["(a)", *["()"] * (size - 1)]), "RETURN a.id ORDER BY a.number0 DESC LIMIT 10")
        for size in (3, 5, 7)
    ]
    for slots, rest in jobs:
        matches = next(iter(db.query(f"MATCH CLIQUE {slots} RETURN count(*) AS n")))["n"]
        command = [sys.executable, "-c", script, str(path), f"MATCH CLIQUE c = {slots} {rest}"]
        peak = subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
        print(f"top 10 of {matches:>12,} matches of {slots}: peak {peak} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--attributes", type=int, default=28, help="per label")
    arguments = parser.parse_args()
    networkit.setNumberOfThreads(thread_count())
    with tempfile.TemporaryDirectory() as folder:
        small = cliquescope.connect(Path(folder) / "small.db")  # Compiles the kernels.
        wikipedia.generate(0.01, arguments.attributes).load(small)
        small.query(TOP, {"low": 0, "options": {}})
        network = wikipedia.generate(arguments.scale, arguments.attributes)
        db = cliquescope.connect(path := Path(folder) / "wikipedia.db")
        seconds, _ = timed(lambda: network.load(db))
        print(f"{network.size:,} nodes and {len(network.edges):,} edges loaded in {seconds:.1f} s")
        sql = duckdb.connect(config={"threads": thread_count(), "temp_directory": folder})
        sql.from_arrow(network.nodes["Person"].to_arrow()).create("Person")
        for pair in combinations(FOUR, 2):
            sql.from_arrow(network.between(*pair).sort("source", "target").to_arrow()).create(
                "_".join(pair)
            )
        for label in TRIANGLE:
            surprise_sql.prepare_codes(sql, label, network.nodes[label])
        count_cliques(db, sql, TRIANGLE)
        count_cliques(db, sql, FOUR)
        rank_outliers(path, sql, arguments.attributes)
        sql.close()
        build_index(db, network)
        peak_memory(path)


if __name__ == "__main__":
    main()
