"""Jobs on one and on two one-thread Dask workers, and the largest share that a worker gets."""

import pickle
import shutil
import tempfile
from functools import partial
from pathlib import Path
from unittest import mock

import cliquescope
from benchmarks.measure import print_row, require_equal, timed
from cliquescope.core.runtime.cluster import Cluster
from kit import plain, wikipedia
from kit.cluster import local_cluster


def speed_up(folder: Path) -> None:
    """On a random graph of 700 nodes in which 40% of the pairs are linked, and the large one."""
    with cliquescope.connect(folder / "dense.db") as db:
        db.load(plain.random_edges(700, 125_000))
    slots = ", ".join(["()"] * 7)
    jobs = {
        "Count 7-cliques": (
            "dense",
            lambda db: list(db.query(f"MATCH CLIQUE {slots} RETURN count(*)")),
        ),
        "Betweenness from 800 sources": (
            "large",
            lambda db: db.betweenness(sampling_size=800).stats,
        ),
    }
    print_row("Job", "One worker", "Two workers", "Gain")
    for name, (file, job) in jobs.items():
        runs = []
        for workers in (1, 2):
            with (
                local_cluster(workers) as cluster,
                cliquescope.connect(folder / f"{file}.db", cluster=cluster.scheduler_address) as db,
            ):
                db.betweenness(sampling_size=16)  # The workers import the package.
                runs.append(timed(partial(job, db)))
        require_equal(name, runs[0][1], runs[1][1])
        print_row(name, runs[0][0], runs[1][0], runs[0][0] / runs[1][0])


def shares(path: Path, links: int) -> None:
    clique = "MATCH CLIQUE c = (a:Person), (:Place), (:Film) RETURN a.id ORDER BY outlierness(c) DESC LIMIT 10"
    jobs = {
        "Count all triangles by query": lambda db: db.query(
            "MATCH CLIQUE (), (), () RETURN count(*)"
        ),
        "Top 10 outliers of three labels": lambda db: db.query(clique),
        "triangles": lambda db: db.triangles(),
        "maximalCliques": lambda db: db.maximal_cliques().stats,
        "betweenness": lambda db: db.betweenness(sampling_size=8),
    }
    submit, sizes, counts = Cluster.submit, [], (1, 16, 256)

    def recording(self: Cluster, work: object, *futures: object) -> object:
        sizes.append(len(pickle.dumps(work)))
        return submit(self, work, *futures)

    print_row("Bytes per link", *(f"Largest share of {each}" for each in counts))
    with local_cluster(2) as cluster, mock.patch.object(Cluster, "submit", recording):
        for name, job in jobs.items():
            largest = []
            for partitions in counts:
                shutil.rmtree(f"{path}-derived", ignore_errors=True)
                sizes.clear()
                with cliquescope.connect(
                    path, cluster=cluster.scheduler_address, partitions=partitions
                ) as db:
                    job(db)
                largest.append(max(sizes) / links)
            print_row(name, *largest)


def main() -> None:
    network = wikipedia.generate(attributes=3)
    with tempfile.TemporaryDirectory() as name:
        with cliquescope.connect(path := Path(name) / "large.db") as db:
            db.load(network.write_manifest(Path(name)))
        shares(path, len(network.edges))
        speed_up(Path(name))


if __name__ == "__main__":
    main()
