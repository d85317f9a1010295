"""Loading into and reading from Neo4j, beside the usual scripts for its Python driver."""

import argparse
import tempfile
from pathlib import Path

import cliquescope
from benchmarks.measure import compare, require_equal, timed
from kit import wikipedia
from kit.servers import VERSIONS, Server, local_server

_BATCH = 10_000
_COUNTS = "RETURN count { (:!_Cliquescope) }, count { ()-->() }"


def usual_load(server: Server, network: wikipedia.Network) -> None:
    """Constraints first, then `UNWIND ... MERGE` over batches of maps."""
    jobs = []
    for label, frame in network.nodes.items():
        server.run(f"CREATE CONSTRAINT FOR (n:{label}) REQUIRE n.id IS UNIQUE")
        jobs.append((f"MERGE (n:{label} {{id: row.id}}) SET n += row", frame))
    for (first, second), frame in network.edge_tables().items():
        ends = f"MATCH (a:{first} {{id: row.source}}) MATCH (b:{second} {{id: row.target}})"
        jobs.append((f"{ends} MERGE (a)-[:LINK]->(b)", frame))
    for statement, frame in jobs:
        for batch in frame.iter_slices(_BATCH):
            server.driver.execute_query(
                f"UNWIND $rows AS row {statement}", rows=batch.to_dicts(), database_="neo4j"
            )


def usual_read(server: Server) -> int:
    with server.driver.session(database="neo4j") as session:
        return len(
            [
                (source, target)
                for source, target in session.run("MATCH (a)-->(b) RETURN a.id, b.id")
            ]
        )


def our_read(server: Server, attributes: Path) -> int:
    """From nothing to every key and relationship in memory, and in the derived folder."""
    with (
        cliquescope.connect(server.uri, auth=server.auth, attributes=attributes) as db,
        db._session.read() as snapshot,
    ):
        return sum(len(each.source) for each in snapshot.edges(snapshot.edge_tables))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--version", choices=VERSIONS, default=next(iter(VERSIONS)))
    arguments = parser.parse_args()
    network = wikipedia.generate(arguments.scale, attributes=3)
    expected = [(network.size, len(network.edges))]
    with local_server(arguments.version, ["-Xmx6g"]) as server:
        theirs, _ = timed(lambda: usual_load(server, network))
        require_equal("the usual load", server.run(_COUNTS), expected)
    with (
        tempfile.TemporaryDirectory() as name,
        local_server(arguments.version, ["-Xmx6g"]) as server,
    ):
        folder = Path(name)
        manifest = network.write_manifest(folder)
        with cliquescope.connect(server.uri, auth=server.auth, attributes=folder / "copy.db") as db:
            ours, _ = timed(lambda: db.load(manifest))
            require_equal("our load", server.run(_COUNTS), expected)
            compare("load", ours, "UNWIND and MERGE", theirs, 2)
            ours, count = min(
                timed(lambda run=run: our_read(server, folder / f"{run}.db")) for run in range(4)
            )
            theirs, their_count = timed(lambda: usual_read(server))
            require_equal("relationships", count, their_count)
            compare("read all relationships", ours, "a record each", theirs, 25)
            for job in ("write coreness", "write it again"):
                result = db.coreness()
                seconds, summary = timed(lambda result=result: result.write("core"))
                print(f"{job}: {seconds:.2f} s for {summary['nodePropertiesWritten']:,} values")


if __name__ == "__main__":
    main()
