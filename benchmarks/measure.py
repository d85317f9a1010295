"""Timing and reporting that the benchmarks share."""

import json
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

_CALL = """
import json, re, sys, time
import cliquescope
started = time.perf_counter()
with cliquescope.connect(sys.argv[1]) as db:
    rows = len(eval("db." + sys.argv[2]).to_polars())
    first = time.perf_counter()
    eval("db." + sys.argv[2]).to_polars()
    again = time.perf_counter() - first
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) // 1024
print(json.dumps([first - started, again, peak, rows]))
"""


def output_of(*command: object) -> list:
    done = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def first_call(path: Path, call: str) -> list:
    """Make a call in a new process with no derived data, and then again.

    Gives both times, the peak memory in MB, and the number of rows.
    """
    shutil.rmtree(f"{path}-derived", ignore_errors=True)
    return output_of(sys.executable, "-c", _CALL, path, call)


def timed[Value](work: Callable[[], Value]) -> tuple[float, Value]:
    started = time.perf_counter()
    value = work()
    return time.perf_counter() - started, value


def best_of[Value](repeats: int, work: Callable[[], Value]) -> tuple[float, Value]:
    return min((timed(work) for _ in range(repeats)), key=lambda each: each[0])


def compare(job: str, ours: float, peer: str, theirs: float, target: float) -> None:
    ratio = theirs / ours
    verdict = "met" if ratio >= target else "MISSED"
    print(
        f"{job:<44}{ours:8.3f} s  {peer:<22}{theirs:8.3f} s {ratio:7.1f}x  target {target:g}x {verdict}",
        flush=True,
    )


def require_equal(job: str, ours: object, theirs: object) -> None:
    if ours != theirs:
        raise SystemExit(f"{job}: the answers differ: {ours} and {theirs}")


def print_row(*cells: object) -> None:
    """A row of a Markdown table."""
    print(
        "|",
        " | ".join(f"{each:.3g}" if isinstance(each, float) else str(each) for each in cells),
        "|",
        flush=True,
    )
