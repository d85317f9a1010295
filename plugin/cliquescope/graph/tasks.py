"""The task runner: spreads bounded pieces of work over threads.

Results come back in an order that the work alone decides, so no answer depends on the number of
threads. The calling thread only waits, which keeps it free to see Ctrl-C and the
timeout between pieces.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

import numpy as np

from cliquescope.graph.arrays import Int64s
from cliquescope.graph.limits import check_time, setting

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_WORK_PER_RANGE = 250_000


def thread_count() -> int:
    """`CLIQUESCOPE_THREADS`, or else every core."""
    return setting("CLIQUESCOPE_THREADS", os.cpu_count() or 1)


def ranges(offsets: Int64s) -> list[tuple[int, int]]:
    """Cut the rows behind `offsets` into ranges with about the same number of entries."""
    cuts = np.searchsorted(offsets, np.arange(_WORK_PER_RANGE, offsets[-1], _WORK_PER_RANGE))
    return list(pairwise(sorted({0, *cuts.tolist(), len(offsets) - 1})))


def run(work: Callable[[Item], Outcome], items: Sequence[Item]) -> Iterator[Outcome]:
    """Like `map`, on threads, with only a few outcomes held at a time."""
    threads = min(thread_count(), len(items))
    if threads <= 1:
        for item in items:
            check_time()
            yield work(item)
        return
    pool = ThreadPoolExecutor(threads)
    try:
        pending: deque[Future[Outcome]] = deque()
        for item in items:
            check_time()
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            check_time()
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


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
