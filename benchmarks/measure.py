"""Timing and reporting that the benchmarks share."""

import time
from collections.abc import Callable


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
