"""Times every job through each interface, checks its answer, and lists the worst ratios first.

A job runs once, which also derives what it needs, and then again: a query under new predicates.
Peers start from a graph in memory, so only the Python client's second time is set beside them.
"""

import argparse
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import cliquescope
from benchmarks.measure import print_row, require_equal, timed
from benchmarks.speed.files import file_jobs
from benchmarks.speed.interfaces import Client, Command, Jar
from benchmarks.speed.jobs import CALLS, CLIQUES, PATIENCE, QUERIES, Call, Peers
from cliquescope.cli import main as run_command
from cliquescope.procedures.registry import PROCEDURES
from kit import shapes
from kit.servers import VERSIONS, LocalServer, download, local_server

SIZES = {"small": 0.002, "large": 1.0, "huge": 10.0}
_LOWS = 6.0, 2.0, 4.0, 8.0, 10.0, 3.0
_SECONDS_OF_REPEATS = 1.0


class Line(NamedTuple):
    network: str
    interface: str
    job: str
    first: float
    again: float | str
    peak_mb: int
    peer: str = ""
    peer_seconds: float | str = ""
    ratio: float | str = ""
    target: float | str = ""


def _comparable(answer: Any) -> Any:
    """The jar's rows are maps, whose values come in no order."""
    return [sorted(row, key=repr) for row in answer] if isinstance(answer, list) else answer


def repeated(work: Callable[[float], Any]) -> tuple[float, float, list[Any]]:
    """The first time, the median of the later ones, and the answers."""
    runs = [timed(partial(work, each)) for each in _LOWS[:2]]
    for low in _LOWS[2:]:
        if sum(seconds for seconds, _ in runs[1:]) < _SECONDS_OF_REPEATS:
            runs.append(timed(partial(work, low)))
    return (
        runs[0][0],
        median(seconds for seconds, _ in runs[1:]),
        [_comparable(each) for _, each in runs],
    )


def fastest(name: str, call: Call, peers: Peers, stats: dict[str, Any]) -> tuple[str, float] | None:
    times = {}
    for title, peer in call.peers.items():
        if len(peers.ends) <= peer.most_links:
            graph = getattr(peers, peer.library)
            seconds, found = timed(partial(peer.run, graph))
            expected = peer.stats(found, graph)
            require_equal(
                f"{name} beside {title}", {each: stats[each] for each in expected}, expected
            )
            del found
            times[title] = (
                repeated(lambda _, peer=peer, graph=graph: bool(peer.run(graph)))[1]
                if seconds < 1
                else seconds
            )
    return min(times.items(), key=lambda each: each[1], default=None)


def ladybug(job: str, text: str, peers: Peers, answers: list[Any]) -> tuple[str, float]:
    started = time.perf_counter()
    try:
        _, seconds, theirs = repeated(partial(peers.query, text))
    except RuntimeError as error:
        if not re.search("Interrupted|Buffer manager", str(error)):
            raise
        return "Ladybug, unfinished", min(PATIENCE, time.perf_counter() - started)
    require_equal(f"{job} beside Ladybug", answers[:2], theirs[:2])
    return "Ladybug", seconds


def time_jobs(
    network: str, interfaces: dict[str, Any], peers: Peers, wanted: str
) -> Iterator[Line]:
    queries = {name: (text, text) for name, text in QUERIES.items()} | CLIQUES
    calls = {name: CALLS.get(name, Call()) for name in PROCEDURES}
    calls = {name: call for name, call in calls.items() if len(peers.ends) <= call.most_links}
    for job, plan in [*queries.items(), *calls.items()]:
        expected = None
        for name, interface in interfaces.items() if re.search(wanted, job) else ():
            interface.take_peak()
            if isinstance(plan, Call):
                first, again, answers = repeated(
                    lambda _, way=interface, job=job, plan=plan: way.call(job, plan.options)
                )
            else:
                first, again, answers = repeated(partial(interface.query, plan[0]))
            line = Line(network, name, job, first, again, interface.take_peak())
            require_equal(f"{job} through {name}", answers[:2], expected := expected or answers[:2])
            peer = None
            if name == "python" and isinstance(plan, Call):
                peer, target = fastest(job, plan, peers, answers[0]), plan.target
            elif name == "python" and plan[1] and peers.ladybug:
                peer, target = ladybug(job, plan[1], peers, answers), 2
            yield (
                line._replace(
                    peer=peer[0], peer_seconds=peer[1], ratio=peer[1] / again, target=target
                )
                if peer
                else line
            )


def _install(server: LocalServer) -> None:
    run_command(["plugin", "install", str(server.home), "--lib", str(download(server.version))])


def time_network(shape: str, size: str, names: list[str], wanted: str) -> Iterator[Line]:
    network, title = shapes.build(shape, SIZES[size]), f"{shape}, {size}"
    print(f"{title}: {network.size:,} nodes and {len(network.edges):,} links", flush=True)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        manifest, path = network.write_manifest(folder), folder / "network.db"
        interfaces = {
            "python": Client(stack.enter_context(cliquescope.connect(path))),
            "cli": Command(path),
        }
        if {"bolt", "jar"} & {*names}:
            server = stack.enter_context(local_server(next(iter(VERSIONS)), ["-Xmx6g"], _install))
            bolt = cliquescope.connect(
                server.uri, auth=server.auth, attributes=folder / "attributes.db"
            )
            interfaces |= {"bolt": Client(stack.enter_context(bolt)), "jar": Jar(server)}
        for name in sorted(interfaces.keys() & {"python", "bolt"}):
            client = interfaces[name]
            client.take_peak()
            yield Line(
                title,
                name,
                "load",
                timed(partial(client.db.load, manifest))[0],
                "",
                client.take_peak(),
            )
        yield from time_jobs(
            title, {name: interfaces[name] for name in names}, Peers(network, folder), wanted
        )
        for job, work in (
            file_jobs(command := interfaces["cli"], network.edges, folder) if "cli" in names else ()
        ):
            if re.search(wanted, job):
                yield Line(title, "cli", job, timed(work)[0], "", command.take_peak())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, choices in (
        ("shapes", shapes.SHAPES),
        ("sizes", SIZES),
        ("interfaces", ("python", "cli", "bolt", "jar")),
    ):
        parser.add_argument(f"--{name}", nargs="+", choices=choices, default=list(choices))
    parser.add_argument("--jobs", default="", help="a regular expression for their names")
    arguments, lines = parser.parse_args(), []
    for size in arguments.sizes:
        for shape in arguments.shapes:
            names = [
                each for each in arguments.interfaces if size != "huge" or each in ("python", "cli")
            ]
            for line in time_network(shape, size, names, arguments.jobs) if names else ():
                lines.append(line)
                print_row(*line)
    print("\nThe worst first:")
    print_row(*Line._fields)
    for line in sorted(
        lines, key=lambda each: (0, each.ratio / each.target) if each.peer else (1, -each.first)
    ):
        print_row(*line)


if __name__ == "__main__":
    main()
