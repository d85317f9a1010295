"""The task runner: spreads bounded pieces of work over threads.

Results come back in an order that the work alone decides, so no answer depends on the number of
threads. The calling thread only waits, which keeps it free to see Ctrl-C and the
timeout between pieces.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from cliquescope.graph.arrays import Flag, Int64s
from cliquescope.graph.limits import check_time, setting

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_WORK_PER_RANGE = 250_000
_SECONDS_PER_WAIT = 0.05


def thread_count() -> int:
    """`CLIQUESCOPE_THREADS`, or else every core."""
    return setting("CLIQUESCOPE_THREADS", os.cpu_count() or 1)


def ranges(offsets: Int64s, work: int = _WORK_PER_RANGE) -> list[tuple[int, int]]:
    """Cut the rows behind `offsets` into ranges with about the same number of entries."""
    cuts = np.searchsorted(offsets, np.arange(work, offsets[-1], work))
    return list(pairwise(sorted({0, *cuts.tolist(), len(offsets) - 1})))


def run(
    work: Callable[[Item], Outcome], items: Sequence[Item], stop: Flag | None = None
) -> Iterator[Outcome]:
    """Like `map`, on threads, with only a few outcomes held at a time.

    Work that may take long watches `stop`, which is raised once nobody waits for it.
    """
    threads = min(thread_count(), len(items))
    if not threads or (threads == 1 and stop is None):
        for item in items:
            check_time()
            yield work(item)
        return
    pool = ThreadPoolExecutor(threads)
    try:
        pending: deque[Future[Outcome]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * threads:
                yield _awaited(pending.popleft())
        while pending:
            yield _awaited(pending.popleft())
    finally:
        if stop is not None:
            stop[0] = True
        pool.shutdown(cancel_futures=True)


def _awaited(future: Future[Outcome]) -> Outcome:
    while True:
        check_time()
        with suppress(TimeoutError):
            return future.result(_SECONDS_PER_WAIT)


def run_stoppable(
    work: Callable[[Item, Flag], Outcome], items: Sequence[Item]
) -> Iterator[Outcome]:
    """For kernels of unbounded length, which return anything at all once `is_raised(stop)`."""
    stop = np.zeros(1, np.uint8)
    return run(lambda item: work(item, stop), items, stop)


def call_stoppable(long_kernel: Callable[..., Outcome], *arguments: Any) -> Outcome:
    """Call one such kernel, with `stop` as its last argument."""
    (outcome,) = run_stoppable(lambda _, stop: long_kernel(*arguments, stop), [None])
    return outcome


def interleave(searches: Iterable[Iterator[Outcome]]) -> Iterator[Outcome]:
    """Advance resumable searches in turn, on threads, until all are spent."""
    active = list(searches)
    while active:
        steps = run(lambda search: next(search, None), active)
        unfinished = []
        for search, outcome in zip(active, steps, strict=True):
            if outcome is not None:
                unfinished.append(search)
                yield outcome
        active = unfinished
