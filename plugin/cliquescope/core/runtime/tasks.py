"""The task runner: spreads bounded pieces of work over threads.

    def largest(span: tuple[int, int]) -> int:
        first, last = span
        return degrees[first:last].max()

    spans = ranges(graph.offsets)  # Runs of rows, with about as many entries in each.
    max(run(largest, spans))

Results come back in an order that the work alone decides, so no answer depends on the number of
threads. The calling thread only waits, which keeps it free to see Ctrl-C and the
timeout between pieces.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import partial
from itertools import islice, pairwise
from typing import Any

import numpy as np

from cliquescope.core.arrays import Flag, Int64s
from cliquescope.core.runtime.limits import abandoned, check_time, setting

_WORK_PER_RANGE = 250_000
_SEARCHES_AT_ONCE = 32
_SECONDS_PER_WAIT = 0.05

alone = ContextVar("alone", default=False)
"""Set in a cluster's task, which has one of its worker's threads."""


def thread_count() -> int:
    """Count the threads to use: `CLIQUESCOPE_THREADS`, or else one for every core."""
    return 1 if alone.get() else setting("CLIQUESCOPE_THREADS", os.cpu_count() or 1)


def ranges(offsets: Int64s, work: int = _WORK_PER_RANGE) -> list[tuple[int, int]]:
    """Cut the rows behind `offsets` into ranges with about the same number of entries."""
    cuts = np.searchsorted(offsets, np.arange(work, offsets[-1], work))
    return list(pairwise(sorted({0, *cuts.tolist(), len(offsets) - 1})))


def run[Item, Outcome](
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
                yield awaited(pending.popleft())
        while pending:
            yield awaited(pending.popleft())
    finally:
        if stop is not None:
            stop[0] = True
        pool.shutdown(cancel_futures=True)


def awaited[Outcome](future: Future[Outcome], check: Callable[[], None] = check_time) -> Outcome:
    """Wait for a future's outcome, and call `check` between short waits."""
    while True:
        check()
        wait([future], _SECONDS_PER_WAIT)
        if future.done():
            return future.result()


@contextmanager
def meanwhile[Outcome](work: Callable[[], Outcome]) -> Iterator[Callable[[], Outcome]]:
    """Do some work beside the block, and give a function that waits for its outcome.

    That fills the cores which a job with many small steps leaves idle.
    """
    if thread_count() == 1:
        yield work
        return
    context, is_abandoned = copy_context(), threading.Event()
    context.run(abandoned.set, is_abandoned)
    with ThreadPoolExecutor(1) as pool:
        try:
            yield partial(awaited, pool.submit(context.run, work))
        finally:
            is_abandoned.set()


def run_stoppable[Item, Outcome](
    work: Callable[[Item, Flag], Outcome], items: Sequence[Item]
) -> Iterator[Outcome]:
    """Run kernels of unbounded length, which return anything at all once `is_raised(stop)`."""
    stop = np.zeros(1, np.uint8)
    return run(lambda item: work(item, stop), items, stop)


def call_stoppable[Outcome](long_kernel: Callable[..., Outcome], *arguments: Any) -> Outcome:
    """Call one kernel of unbounded length, with `stop` as its last argument."""
    (outcome,) = run_stoppable(lambda _, stop: long_kernel(*arguments, stop), [None])
    return outcome


class Runner:
    """Runs the jobs that a cluster can take over. This one uses the threads of this process."""

    is_remote = False
    """If so, a task should get only its share of the data."""

    def close(self) -> None:
        """Release connections."""

    def parts(self, planned: int, any_order: bool = True) -> int:
        """Into how many parts to cut a job. Only one whose order is free may get more unasked."""
        return planned

    def ranges(self, offsets: Int64s, work: int, any_order: bool = True) -> list[tuple[int, int]]:
        planned = ranges(offsets, work)
        parts = self.parts(len(planned), any_order)
        return planned if parts == len(planned) else ranges(offsets, int(offsets[-1]) // parts + 1)

    def map[Item, Outcome](
        self, work: Callable[[Item], Outcome], items: Iterable[Item]
    ) -> Iterator[Outcome]:
        return run(work, list(items))

    def sharing[Data](self, data: Data) -> Shared[Data]:
        """Hand over data that many tasks need, so that a cluster is sent it only once."""
        return Shared(data)

    def search[Data, State, Outcome](
        self,
        step: Callable[[Data, State | None], tuple[Outcome, State | None]],
        jobs: Iterable[Data],
    ) -> Iterator[Outcome]:
        """Advance resumable searches in turn. A state of None starts one, and ends it."""

        def outcomes(data: Data) -> Iterator[Outcome]:
            outcome, state = step(data, None)
            yield outcome
            while state is not None:
                outcome, state = step(data, state)
                yield outcome

        return in_turns(map(outcomes, jobs), run)


def in_turns[Outcome](
    searches: Iterator[Iterator[Outcome]], runner: Callable[..., Iterable[Any]]
) -> Iterator[Outcome]:
    """An outcome of each search in turn, from a few searches at a time. `runner` is like `map`."""
    while active := list(islice(searches, _SEARCHES_AT_ONCE)):
        while active:
            unfinished = []
            outcomes = runner(lambda search: next(search, None), active)
            for search, outcome in zip(active, outcomes, strict=True):
                if outcome is not None:
                    unfinished.append(search)
                    yield outcome
            active = unfinished


class Shared[Data]:
    """Data that all the tasks of a job need."""

    def __init__(self, data: Data) -> None:
        self._data = data

    def map[Item, Outcome](
        self, work: Callable[[Data, Item, Flag], Outcome], items: Sequence[Item]
    ) -> Iterator[Outcome]:
        return run_stoppable(partial(work, self._data), items)


LOCAL = Runner()
