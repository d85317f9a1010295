"""A real Dask scheduler with worker processes on loopback gives the local answers."""

import json
import pickle
import shutil
import threading
import time
from collections import deque
from contextlib import closing

import networkx as nx
import psutil
import pytest

import cliquescope
from cliquescope import CliquescopeError, LoadError
from cliquescope.cli import main
from cliquescope.core.runtime import cluster as remote
from cliquescope.core.runtime.limits import time_limit
from kit import wikipedia
from kit.cluster import local_cluster
from kit.servers import free_port
from tests.detection.league import load_league
from tests.graphs import load_graph, moon_moser
from tests.support import RandomNetwork, edge_frame, frame_of, rows

CLIQUE = "MATCH CLIQUE c = (a:Person), (b:Place), (f:Film) "
TOP = CLIQUE + "RETURN a.id, b.id, f.id, outlierness(c, {%s}) AS s ORDER BY s DESC LIMIT 10"
JOBS = {
    "count": lambda db: rows(db, "MATCH CLIQUE (), (), (), () RETURN count(*)"),
    "matches": lambda db: rows(
        db, "MATCH CLIQUE (a), (b), (c) WHERE a.number0 > 9 RETURN a.id, b.id, c.id"
    ),
    "outliers": lambda db: rows(db, TOP % "" + " DIVERSITY 0.5"),
    "peaks": lambda db: rows(db, TOP % "method: 'peakedness'"),
    "triangles": lambda db: list(db.triangles()),
    "maximal cliques": lambda db: list(db.maximal_cliques(limit=5000)),
    "betweenness": lambda db: list(db.betweenness(sampling_size=500)),
    "edge betweenness": lambda db: list(db.edge_betweenness(sampling_size=100)),
    "spread": lambda db: db.simulate_spread(seeds=[1, 2], probability=0.1).stats,
    "influence": lambda db: list(db.maximize_influence(k=3)),
}


@pytest.fixture(scope="module")
def cluster():
    with local_cluster(2) as started:
        yield started


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    with cliquescope.connect(path := tmp_path_factory.mktemp("cluster") / "x.db") as db:
        wikipedia.generate(0.015, attributes=4).load(db)
    return path


@pytest.fixture
def sent(monkeypatch):
    """The size of each task."""
    sizes, submit = [], remote.Cluster.submit

    def recording(self, work, *futures):
        sizes.append(len(pickle.dumps(work)))
        return submit(self, work, *futures)

    monkeypatch.setattr(remote.Cluster, "submit", recording)
    return sizes


def answer(path, job, **options):
    shutil.rmtree(f"{path}-derived", ignore_errors=True)
    with cliquescope.connect(path, **options) as db:
        return job(db)


@pytest.mark.parametrize("name", JOBS)
def test_answers_equal_the_local_ones(cluster, generated, sent, name):
    expected = answer(generated, JOBS[name])
    assert expected
    assert not sent
    assert answer(generated, JOBS[name], cluster=cluster.scheduler_address) == expected
    assert sent


def test_values_rules_and_duplicates_equal_the_local_ones(cluster, db, path, sent):
    def job(db):
        return [list(call()) for call in (db.suspect_values, db.rules, db.suspect_duplicates)]

    load_league(db)
    points = [{"id": id, "sizes": [id, 1.5]} for id in range(40)]
    db.load_nodes(frame_of(points), label="Odd", key="id")
    expected = answer(path, job)
    assert all(expected)
    assert answer(path, job, cluster=cluster.scheduler_address) == expected
    assert sent


@pytest.mark.parametrize("partitions", [1, 7])
def test_small_networks_in_any_number_of_partitions(cluster, db, path, partitions):
    def job(db):
        query = "MATCH CLIQUE c = (a:A), (:A), (:B) WHERE a.x > 0 RETURN c, outlierness(c) AS s ORDER BY s DESC LIMIT 9"
        return rows(db, query), list(db.triangles()), sorted(map(repr, db.maximal_cliques()))

    RandomNetwork.make(1, size=9, density=0.4).load(db)
    assert answer(path, job, cluster=cluster.scheduler_address, partitions=partitions) == answer(
        path, job
    )


@pytest.mark.parametrize("name", ["count", "outliers", "triangles", "maximal cliques"])
def test_the_largest_share_falls_as_partitions_are_added(cluster, generated, sent, name):
    largest = []
    for partitions in (1, 4, 16):
        sent.clear()
        answer(generated, JOBS[name], cluster=cluster.scheduler_address, partitions=partitions)
        largest.append(max(sent))
    assert largest[0] > largest[1] > largest[2]
    assert largest[2] < 0.7 * largest[0]


def test_a_killed_worker_changes_nothing(db, path, sent):
    def kill_one(cluster):
        while len(sent) < 30 and not finished.is_set():
            time.sleep(0.01)
        killed.append(not finished.is_set())
        psutil.Process(cluster.workers[0].pid).kill()

    load_graph(db, moon_moser(15))
    finished, killed = threading.Event(), []
    with (
        local_cluster(2) as own,
        cliquescope.connect(path, cluster=own.scheduler_address, partitions=8) as db,
    ):
        (killer := threading.Thread(target=kill_one, args=[own])).start()
        try:
            assert db.maximal_cliques().stats["cliqueCount"] == 3**15
        finally:
            finished.set()
            killer.join()
    assert killed == [True]


def test_degeneracy_from_many_files(cluster, write, capsys):
    lines = [f"{a} {b}\n" for a, b in nx.powerlaw_cluster_graph(3000, 5, 0.5, 0).edges]
    parts = [write(f"{at}.txt", "".join(lines[at::3] + lines[:99])) for at in range(3)]
    expected = cliquescope.estimate_degeneracy(write("all.txt", "".join(lines)), sample_budget=2000)
    assert expected["sampleRate"] < 1
    for address in (None, cluster.scheduler_address):
        assert (
            cliquescope.estimate_degeneracy(parts, sample_budget=2000, cluster=address) == expected
        )
    main(
        [
            "estimate-degeneracy",
            *map(str, parts),
            "--sample-budget",
            "2000",
            "--cluster",
            address,
            "--format",
            "json",
        ]
    )
    assert json.loads(capsys.readouterr().out) == [expected]
    with pytest.raises(LoadError, match=r"bad.txt, line 2"):
        cliquescope.estimate_degeneracy([parts[0], write("bad.txt", "1 2\n3\n")], cluster=address)


def test_a_cluster_that_cannot_serve_says_why(cluster, db, path, monkeypatch):
    db.load(edge_frame("a b; b c; a c"))
    monkeypatch.setattr(remote, "_SECONDS_TO_CONNECT", 0.3)
    with pytest.raises(CliquescopeError, match="Cannot reach a Dask scheduler"):
        answer(path, JOBS["triangles"], cluster=f"tcp://127.0.0.1:{free_port()}")
    monkeypatch.undo()
    with local_cluster(0) as empty, pytest.raises(CliquescopeError, match="has no workers"):
        answer(path, JOBS["triangles"], cluster=empty.scheduler_address)
    monkeypatch.setattr(remote, "_installed", lambda: (0, "", ""))
    with pytest.raises(CliquescopeError, match="another cliquescope"):
        answer(path, JOBS["triangles"], cluster=cluster.scheduler_address)


def test_an_outcome_that_is_slow_to_fetch_arrives(cluster):
    class Slow:
        def __reduce__(self):
            time.sleep(0.3)
            return str, ("arrived",)

    with closing(remote.runner_for(cluster.scheduler_address)) as runner, time_limit(30):
        assert list(runner.map(lambda _: Slow(), [None])) == ["arrived"]


def test_a_timeout_frees_the_cluster(cluster, db, path):
    load_graph(db, moon_moser(20))
    with cliquescope.connect(path, cluster=cluster.scheduler_address, partitions=8) as remote_db:
        with pytest.raises(cliquescope.QueryTimeoutError) as kept:
            remote_db.query(f"MATCH CLIQUE {', '.join(['()'] * 12)} RETURN count(*)", timeout=1)
        deadline = time.monotonic() + 60
        while sum(each.state != "memory" for each in list(cluster.scheduler.tasks.values())):
            assert time.monotonic() < deadline, kept
            time.sleep(0.05)


def test_losing_the_last_worker_fails_the_call(db, path, monkeypatch):
    load_graph(db, moon_moser(25))
    with (
        local_cluster(1) as own,
        cliquescope.connect(path, cluster=own.scheduler_address) as remote_db,
    ):
        listing = iter(remote_db.maximal_cliques().batches())
        assert len([next(listing), next(listing)][1]["nodes"])
        monkeypatch.setattr(remote, "_SECONDS_TO_CONNECT", 0.2)
        monkeypatch.setattr(remote, "_SECONDS_PER_ROLL_CALL", 0.2)
        own.scale(0)
        with pytest.raises(CliquescopeError, match="has no workers"):
            deque(listing, maxlen=0)
