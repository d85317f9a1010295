"""Times queries beside Ladybug, from their text to a frame and again to Python rows.

    python -m benchmarks.speed.queries [--shapes ...] [--scale 0.3] [--jobs REGEX] [--keep FOLDER]

Both sides have run a query once before, and get new parameters each time. Queries that name labels
run on a Ladybug with those labels. The others run on one with all nodes in a single table, which is
its quickest layout.
"""

import argparse
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import ladybug
import numpy as np
import polars as pl

import cliquescope
from benchmarks.measure import print_row, require_equal, timed
from benchmarks.speed.jobs import CLIQUES, PATIENCE, QUERIES, Peers
from cliquescope.core.graph.adjacency import Csr
from cliquescope.core.runtime.tasks import thread_count
from kit import shapes

_LOWS = 6.0, 2.0, 4.0, 8.0, 10.0, 3.0, 5.0, 7.0, 9.0
_SECONDS_OF_REPEATS = 0.6
_MOST_ROWS_COMPARED = 20_000
_STEPS_TO_TARGET = 20
_TYPES = {pl.Int64: "INT64", pl.Float64: "DOUBLE", pl.String: "STRING", pl.Boolean: "BOOLEAN"}


class Job(NamedTuple):
    ours: str
    theirs: str
    names_labels: bool = True


def _on_all_nodes(ours: str, theirs: str | None = None) -> Job:
    return Job(ours, theirs or ours, names_labels=False)


_REACHED = (
    "MATCH (a {id: $source})-[:LINK*%s1..3]-(b) WHERE b.id <> $source RETURN count(DISTINCT b.id)"
)
_ENDS = "(a {id: $source})-[r:LINK*%s1..30]-(b {id: $target})"
JOBS = {name: Job(text, text) for name, text in QUERIES.items()}
JOBS |= {name: Job(ours, theirs) for name, (ours, theirs) in CLIQUES.items() if theirs}
JOBS |= {
    "all nodes": _on_all_nodes("MATCH (n) RETURN n"),
    "lists of neighbors": _on_all_nodes("MATCH (a)-->(b) RETURN a.id, collect(b.id)"),
    "pairs of nodes": _on_all_nodes("MATCH (a)-->(b) WHERE a.id < $few RETURN a, b"),
    "three hops of reachability": _on_all_nodes(_REACHED % "", _REACHED % " SHORTEST "),
    "a shortest path": _on_all_nodes(
        f"MATCH p = shortestPath({_ENDS % ''}) RETURN length(p)",
        f"MATCH {_ENDS % ' SHORTEST '} RETURN length(r)",
    ),
}


class WholePeers(Peers):
    @cached_property
    def whole(self) -> ladybug.Connection:
        database = ladybug.Database(str(self.folder / "ladybug-whole"))
        connection = ladybug.Connection(database, num_threads=thread_count())
        nodes, file = pl.concat(self.network.nodes.values()), self.folder / "peer.parquet"
        columns = ", ".join(f"{name} {_ladybug_type(type)}" for name, type in nodes.schema.items())
        connection.execute(f"CREATE NODE TABLE Node({columns}, PRIMARY KEY (id))")
        connection.execute("CREATE REL TABLE LINK(FROM Node TO Node)")
        for table, frame in (("Node", nodes), ("LINK", self.ends)):
            frame.write_parquet(file)
            connection.execute(f"COPY {table} FROM '{file}'")
        connection.set_query_timeout(1000 * PATIENCE)
        return connection


def _ladybug_type(type: Any) -> str:
    if isinstance(type, pl.List):
        return f"{_ladybug_type(type.inner)}[]"
    return _TYPES.get(type.base_type()) or {pl.Date: "DATE"}.get(type.base_type(), "TIMESTAMP")


def parameters_for(peers: Peers) -> list[dict[str, Any]]:
    """Each set has a random node with links, and the end of a random walk from it."""
    ends, rng = peers.ends.to_numpy(), np.random.default_rng(0)
    graph, sets = Csr.undirected(*ends.T, peers.network.size), []
    for low in _LOWS:
        source = target = int(rng.choice(ends[:, 0]))
        for _ in range(_STEPS_TO_TARGET):
            onward = int(
                rng.choice(graph.neighbors[graph.offsets[target] : graph.offsets[target + 1]])
            )
            target = target if onward == source else onward
        few = min(50_000, peers.network.size // 6) + int(low)
        sets.append({"low": low, "source": source, "target": target, "few": few})
    return sets


def _median_seconds(work: Callable[[dict[str, Any]], Any], sets: list[dict[str, Any]]) -> float:
    times: list[float] = []
    for parameters in sets:
        if sum(times) < _SECONDS_OF_REPEATS:
            times.append(timed(partial(work, parameters))[0])
    return median(times)


def _comparable(frame: pl.DataFrame) -> Any:
    """The number of rows, and the sorted rows if they are few and plain."""
    is_plain = len(frame) < _MOST_ROWS_COMPARED and not any(t.is_nested() for t in frame.dtypes)
    return len(frame), sorted(frame.rows()) if is_plain else None


def time_job(
    job: Job, db: cliquescope.Database, peers: WholePeers, sets: list[Any]
) -> Iterator[Any]:
    """Yield our seconds and the ratio, to a frame and then to rows."""
    connection = peers.ladybug if job.names_labels else peers.whole
    text = job.theirs.replace("toInteger($low)", "CAST($low AS INT64)")

    def theirs(parameters: dict[str, Any]) -> Any:
        return connection.execute(text, {k: v for k, v in parameters.items() if f"${k}" in text})

    first, *later = sets
    answer, started, gave_up = db.query(job.ours, first).to_polars(), time.perf_counter(), None
    try:
        require_equal(job.ours, _comparable(answer), _comparable(theirs(first).get_as_pl()))
    except RuntimeError as error:
        if not re.search("Interrupted|Buffer manager", str(error)):
            raise
        gave_up = min(PATIENCE, time.perf_counter() - started)
    for our_end, their_end in ((cliquescope.Result.to_polars, "get_as_pl"), (list, "get_all")):
        seconds = _median_seconds(lambda given, end=our_end: end(db.query(job.ours, given)), later)
        try:
            peer = gave_up or _median_seconds(
                lambda given, end=their_end: getattr(theirs(given), end)(), later
            )
        except RuntimeError:
            peer = gave_up = PATIENCE
        yield from (f"{seconds * 1000:.4g}", f"{'>' if gave_up else ''}{peer / seconds:.3g}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=shapes.SHAPES, default=list(shapes.SHAPES))
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--jobs", default="", help="a regular expression for their names")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep our databases")
    arguments = parser.parse_args()
    print_row("shape", "job", "ms to a frame", "ratio", "ms to rows", "ratio")
    for shape in arguments.shapes:
        network = shapes.build(shape, arguments.scale)
        with tempfile.TemporaryDirectory() as name:
            path = (arguments.keep or Path(name)) / f"{shape}-{arguments.scale}.db"
            peers, is_new = WholePeers(network, Path(name)), not path.exists()
            sets = parameters_for(peers)
            with cliquescope.connect(path) as db:
                if is_new:
                    db.load(network.write_manifest(Path(name)))
                for title, job in JOBS.items():
                    if re.search(arguments.jobs, title):
                        print_row(shape, title, *time_job(job, db, peers, sets))


if __name__ == "__main__":
    main()
