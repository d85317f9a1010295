"""Whole processes on the Wikipedia-size network: a pipeline, start-up, cores, Ctrl-C and growth."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import cliquescope
from benchmarks.measure import best_of, compare, print_row, require_equal, timed
from kit import shapes

_OURS = """
import sys, cliquescope
db = cliquescope.connect(sys.argv[1])
db.load(sys.argv[2])
cores = db.coreness().write("core")
db.leiden().write("community")
print(cores["degeneracy"], 0)
"""
_THEIRS = """
import pathlib, sqlite3, sys, time, networkit, numpy as np, polars as pl
tables = {each.stem: pl.read_csv(each) for each in pathlib.Path(sys.argv[2]).parent.glob("*.csv")}
edges = pl.concat(each for name, each in tables.items() if "_" in name)
graph = networkit.Graph(sum(len(each) for name, each in tables.items() if "_" not in name))
graph.addEdges(tuple(edges[each].to_numpy().astype(np.uint64) for each in ("source", "target")))
core = np.array(networkit.centrality.CoreDecomposition(graph).run().scores(), np.int64)
community = np.array(networkit.community.PLM(graph).run().getPartition().getVector())
inserting = 0
with sqlite3.connect(sys.argv[1]) as connection:
    for name, table in tables.items():
        if "_" not in name:
            table = table.with_columns(core=core[table["id"]], community=community[table["id"]])
        connection.execute(f"CREATE TABLE {name} ({', '.join(table.columns)})")
        rows, started = table.rows(), time.perf_counter()
        connection.executemany(f"INSERT INTO {name} VALUES ({', '.join('?' * table.width)})", rows)
        inserting += time.perf_counter() - started
print(core.max(), inserting)
"""
_STEP = """
import sys, time, numpy as np, cliquescope
from cliquescope.core.arrays import bucket
db = cliquescope.connect(sys.argv[1])
bucket(np.zeros(1, np.int32), 1)  # Numba sets itself up at the first kernel.
started = time.perf_counter()
{}
peak = open("/proc/self/status").read().partition("VmHWM:")[2].split()[0]
print(time.perf_counter() - started, int(peak) / 2**20)
"""
_TOP = "MATCH CLIQUE c = (a:Person), (:Place), (:Film) RETURN a.id ORDER BY outlierness(c, {seed: %d}) DESC LIMIT 10"
_COUNT = "MATCH CLIQUE (a:Person), (:Place), (:Film) WHERE a.number0 > 5 RETURN count(*)"


def python(*arguments: object) -> str:
    return subprocess.run(
        [sys.executable, *map(str, arguments)], capture_output=True, text=True, check=True
    ).stdout


def pipeline(manifest: Path) -> None:
    ours, theirs = (
        min(
            timed(partial(python, "-c", script, manifest.with_name(f"{name}{each}.db"), manifest))
            for each in range(3)
        )
        for name, script in (("ours", _OURS), ("theirs", _THEIRS))
    )
    require_equal("degeneracy", ours[1].split()[0], theirs[1].split()[0])
    inserts = float(theirs[1].split()[1])
    compare(
        f"CSV to properties, less {inserts:.1f} s of inserts",
        ours[0] - inserts,
        "a script",
        theirs[0] - inserts,
        2,
    )


def start_up(path: Path) -> None:
    for name, arguments in {
        "--help": ["-m", "cliquescope", "--help"],
        "Importing the dependencies": [
            "-c",
            "import cyclopts, lark, numba, numpy, polars, rich.table, scipy",
        ],
        "A clique count": ["-m", "cliquescope", "query", path, _COUNT],
        "The top 10 outliers": ["-m", "cliquescope", "query", path, _TOP % 0],
    }.items():
        print_row(name, best_of(5, partial(python, *arguments))[0])


def second_core(path: Path) -> None:
    seeds = iter(range(1, 100))
    print_row("Job", "One thread", "Two", "Gain")
    with cliquescope.connect(path) as db:
        hubs = list(db.spreaders())
        for name, job in {
            "5-cliques": lambda: db.query("MATCH CLIQUE (), (), (), (), () RETURN count(*)"),
            "outliers": lambda: db.query(_TOP % next(seeds)),
            "triangles": db.triangles,
            "maximalCliques": lambda: db.maximal_cliques().stats,
            "betweenness": lambda: db.betweenness(sampling_size=64),
            "simulateSpread": lambda: (
                db.simulate_spread(seeds=hubs, probability=0.02, runs=2000).stats
            ),
            "maximizeInfluence": lambda: db.maximize_influence(k=50),
            "leiden": db.leiden,
        }.items():
            times = []
            for threads in "12":
                os.environ["CLIQUESCOPE_THREADS"] = threads
                times.append(best_of(2, job)[0])
            print_row(name, *times, times[0] / times[1])
    del os.environ["CLIQUESCOPE_THREADS"]


def interrupts(path: Path, manifest: Path) -> None:
    """The longest wait, of a Ctrl-C after 1, 1.6 and 2.4 s."""
    for name, *rest in (
        ["load", path.with_name("stopped.db"), manifest],
        ["query", path, "MATCH (a)--()--()--(b) WHERE a.number0 < b.number0 RETURN count(*)"],
        ["export", path, path.with_name("stopped.graphml")],
        ["check", path],
        ["report", path, "-o", path.with_name("stopped.html")],
        *(
            [each, path, "--stats"]
            for each in (
                "betweenness",
                "girvan-newman",
                "leiden",
                "maximize-influence",
                "spectral-clusters",
                "highly-connected-clusters",
                "suspect-nodes",
                "trussness",
            )
        ),
    ):
        waits = []
        for delay in (1, 1.6, 2.4):
            command = [sys.executable, "-m", "cliquescope", name, *map(str, rest)]
            process = subprocess.Popen(
                command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            )
            time.sleep(delay)
            process.send_signal(signal.SIGINT)
            waits.append(timed(process.wait)[0])
        print_row(f"Ctrl-C in {name}", max(waits))


def ten_times() -> None:
    """One process per step, timed within it, so that neither start-up nor the generator counts."""
    steps = {
        "load": "db.load(sys.argv[2])",
        "index and count": f"db.query({_COUNT!r})",
        "top 10 outliers": f"db.query({_TOP % 0!r})",
        "adjacency and coreness": "db.coreness()",
        "coreness again": "db.coreness()",
        "leiden": "db.leiden()",
    }
    measured: dict[str, list[float]] = {name: [] for name in steps}
    for scale in (1, 10):
        with tempfile.TemporaryDirectory() as name:
            manifest = shapes.SHAPES["wikipedia"](scale).write_manifest(Path(name))
            for step, code in steps.items():
                printed = python("-c", _STEP.format(code), Path(name) / "x.db", manifest)
                measured[step] += map(float, printed.split())
    print_row("Step", "Seconds", "Peak GB", "Ten times: seconds", "Peak GB", "Growth")
    for step, row in measured.items():
        print_row(step, *row, row[2] / row[0])


def main() -> None:
    signal.signal(
        signal.SIGINT, signal.default_int_handler
    )  # A background job would pass on "ignore".
    with tempfile.TemporaryDirectory() as folder:
        manifest = shapes.SHAPES["wikipedia"](1).write_manifest(Path(folder), "csv")
        pipeline(manifest)
        start_up(path := manifest.with_name("ours0.db"))
        second_core(path)
        interrupts(path, manifest)
    ten_times()


if __name__ == "__main__":
    main()
