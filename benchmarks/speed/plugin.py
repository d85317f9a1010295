"""The plugin beside OpenGDS, in one Neo4j 5.26 server and at equal threads.

GDS is timed with its projection, since the plugin reads the graph at every call too.
"""

import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cliquescope
from benchmarks.measure import best_of, compare, require_equal, timed
from cliquescope.cli import main as command
from cliquescope.core.runtime.tasks import thread_count
from kit import wikipedia
from kit.servers import LocalServer, download, fetch, local_server

VERSION = "5.26.30"
GDS = [
    f"org.neo4j.gds:{each}:2.13.9"
    for each in (
        "proc",
        "proc-sysinfo",
        "opengds-extension",
        "open-model-catalog",
        "open-write-services",
    )
]
JOBS = {
    "coreness": ("coreness", "kcore", "coreValue", 2),
    "triangles": ("triangles", "triangleCount", "triangleCount", 5),
    "leiden": ("community", "leiden", "communityId", 2),
}


def install(server: LocalServer) -> dict[str, str]:
    command(["plugin", "install", str(server.home), "--lib", str(download(VERSION))])
    own = {each.name.rpartition("-")[0] for each in download(VERSION).iterdir()}
    for jar in fetch("opengds-2.13.9", GDS).iterdir():
        if jar.name.rpartition("-")[0] not in own or "2.13.9" in jar.name:
            shutil.copy(jar, server.home / "plugins")
    return {"dbms.security.procedures.unrestricted": "gds.*"}


def with_projection(server: LocalServer, statement: str) -> list:
    threads = thread_count()
    server.run(
        "CALL gds.graph.project('g', $labels, {all: {type: '*', orientation: 'UNDIRECTED'}}, {readConcurrency: $threads})",
        labels=wikipedia.LABELS,  # All but our own records.
        threads=threads,
    )
    try:
        return server.run(statement, threads=threads)
    finally:
        server.run("CALL gds.graph.drop('g') YIELD graphName RETURN graphName")


def after_a_change(server: LocalServer, work: Callable[[], object]) -> float:
    """The best of three, each on a graph with one more relationship, so that nothing is reused."""
    times = []
    for _ in range(3):
        server.run(
            "MATCH (a:Song) WITH a ORDER BY rand() LIMIT 2 WITH collect(a) AS ends WITH ends[0] AS a, ends[1] AS b WHERE NOT (a)--(b) CREATE (a)-[:LINK]->(b)"
        )
        times.append(timed(work)[0])
    return min(times)


def measure(server: LocalServer) -> None:
    for name, (column, peer, peer_column, target) in JOBS.items():
        pairs = {
            "stream": (
                f"CALL cliquescope.{name}.stream() YIELD node, {column} RETURN count(node), sum({column})",
                f"CALL gds.{peer}.stream('g', {{concurrency: $threads}}) YIELD nodeId, {peer_column} RETURN count(nodeId), sum({peer_column})",
            ),
            "stats": (
                f"CALL cliquescope.{name}.stats()",
                f"CALL gds.{peer}.stats('g', {{concurrency: $threads}})",
            ),
        }
        for mode, (own, other) in pairs.items():
            theirs, expected = best_of(3, partial(with_projection, server, other))
            ours, found = best_of(4, partial(server.run, own))
            if mode == "stream" and name != "leiden":
                require_equal(name, found, expected)
            compare(f"{name}.{mode}", ours, "OpenGDS", theirs, target)
            compare(
                f"{name}.{mode}, after a change",
                after_a_change(server, partial(server.run, own)),
                "OpenGDS",
                theirs,
                target,
            )

    def write(name: str) -> list:
        return server.run("CALL cliquescope.coreness.write({writeProperty: $name})", name=name)

    def write_with_gds(name: str) -> list:
        return with_projection(
            server, f"CALL gds.kcore.write('g', {{concurrency: $threads, writeProperty: '{name}'}})"
        )

    rounds = [
        (
            timed(partial(write, f"ours{each}"))[0],
            timed(partial(write_with_gds, f"theirs{each}"))[0],
        )
        for each in range(3)
    ]
    ours, theirs = map(min, zip(*rounds, strict=True))
    compare("coreness.write, first", ours, "OpenGDS", theirs, 1)
    ours, theirs = (
        after_a_change(server, each)
        for each in (partial(write, "ours0"), partial(write_with_gds, "theirs0"))
    )
    compare("coreness.write, after a change", ours, "OpenGDS", theirs, 2)


def main() -> None:
    with (
        local_server(VERSION, ["-Xms6g", "-Xmx6g"], install) as server,
        tempfile.TemporaryDirectory() as folder,
    ):
        server.run("UNWIND range(1, 100) AS i CREATE (:Small)-[:LINK]->(:Small)")
        small = sorted(
            timed(
                partial(
                    server.run, "CALL cliquescope.coreness.stream() YIELD node RETURN count(node)"
                )
            )[0]
            for _ in range(200)
        )
        print(
            f"A call on 200 nodes: {small[100] * 1000:.1f} ms at the median, and {small[-1]:.1f} s at first"
        )
        server.clear()
        with cliquescope.connect(
            server.uri, auth=server.auth, attributes=Path(folder) / "copy.db"
        ) as db:
            db.load(wikipedia.generate(attributes=3).write_manifest(Path(folder)))
        measure(server)


if __name__ == "__main__":
    main()
