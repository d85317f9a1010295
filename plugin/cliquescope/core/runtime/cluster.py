"""Runs the task runner's jobs on a Dask cluster.

Data travels inside tasks and is never scattered, so the scheduler can send it again when a worker
dies. Only a few tasks per thread are out at a time.
"""

import asyncio
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from contextvars import Context
from copy import deepcopy
from functools import cache, partial
from itertools import starmap
from typing import Any
from uuid import uuid4

import numpy as np
import polars as pl

from cliquescope.core.arrays import Flag
from cliquescope.core.errors import CliquescopeError
from cliquescope.core.options import About, Option
from cliquescope.core.runtime import tasks
from cliquescope.core.runtime.limits import check_time
from cliquescope.core.runtime.tasks import Runner, Shared
from cliquescope.core.version import source_digest

_PARTITIONS = Option("partitions", int | None, About("", 1, 100_000), None)
_TASKS_PER_THREAD = 3
_PARTS_PER_THREAD = 4
_SECONDS_PER_TURN, _STEPS_PER_TURN = 0.5, 16
_SECONDS_TO_CONNECT = _SECONDS_PER_ROLL_CALL = 10
_DATA, _TURN = 0, 1  # A search's two futures: its job's data, and its latest turn.
_SAME_INSTALL = "install the same cliquescope and libraries for the scheduler and every worker."


def runner_for(cluster: str | None, partitions: int | None = None) -> Runner:
    """Give the runner for a scheduler's address, or the local one for None."""
    if cluster is None:
        if partitions is not None:
            raise CliquescopeError("`partitions` is only for a `cluster`")
        return tasks.LOCAL
    return Cluster(cluster, _PARTITIONS.checked(partitions, "partitions"))


@cache
def _installed() -> tuple[str, str, str]:
    """What decides answers: the sources, polars' hashes and numpy's random streams."""
    return source_digest(), pl.__version__, np.__version__


def _task[Outcome](
    installed: tuple[str, str, str], work: Callable[..., Outcome], *data: Any
) -> Outcome:
    """Run work on a worker, on one thread, if it has the same install as the caller."""
    if installed != _installed():
        raise CliquescopeError("A worker has another cliquescope, polars or numpy", _SAME_INSTALL)
    context = Context()
    context.run(tasks.alone.set, True)
    return context.run(work, *data)


def _same[Data](data: Data) -> Data:
    return data


def _on_shared[Data, Item, Outcome](
    work: Callable[[Data, Item, Flag], Outcome], item: Item, data: Data
) -> Outcome:
    return work(data, item, np.zeros(1, np.uint8))


def _turn[Outcome](
    step: Callable[[Any, Any], tuple[Outcome, Any]], state: Any, data: Any
) -> tuple[deque[Outcome], Any]:
    """Advance a search by a few steps. The state is copied, since the task may be run again."""
    outcomes: deque[Outcome] = deque()
    state, deadline = deepcopy(state), time.monotonic() + _SECONDS_PER_TURN
    while not outcomes or (
        state is not None and len(outcomes) < _STEPS_PER_TURN and time.monotonic() < deadline
    ):
        outcome, state = step(data, state)
        outcomes.append(outcome)
    return outcomes, state


def _release(futures: Iterable[Any]) -> None:
    """Cancels what has not started. A traceback that the caller keeps would hold the futures."""
    for future in futures:
        future.release()


class Cluster(Runner):
    """A runner that sends its tasks to a Dask scheduler. It connects on first use."""

    is_remote = True

    def __init__(self, address: str, partitions: int | None) -> None:
        if not (isinstance(address, str) and address):
            raise CliquescopeError(
                "`cluster` must be a scheduler's address", "write it like 'tcp://scheduler:8786'."
            )
        self._address, self._partitions = address, partitions
        self._client: Any = None
        self._lock = threading.Lock()

    def close(self) -> None:
        with self._lock:
            if self._client:
                self._client.close()
            self._client = None

    def _connected(self) -> Any:
        try:
            from distributed import Client
        except ImportError:
            raise CliquescopeError(
                "`cluster` needs Dask", "install cliquescope's extra `dask`."
            ) from None
        with self._lock:
            if self._client is None or self._client.status == "closed":
                try:
                    self._client = Client(
                        self._address, timeout=_SECONDS_TO_CONNECT, set_as_default=False
                    )
                except (OSError, ValueError, RuntimeError, AssertionError) as error:
                    raise CliquescopeError(
                        f"Cannot reach a Dask scheduler at {self._address}: {error}"
                    ) from None
            return self._client

    def _threads(self) -> int:
        with self._failures():
            threads = sum(self._connected().nthreads().values())
        if not threads:
            raise CliquescopeError(
                f"The cluster at {self._address} has no workers", "start some with `dask worker`."
            )
        return int(threads)

    @contextmanager
    def _failures(self) -> Iterator[None]:
        """Turn Dask's errors into messages for the user."""
        self._connected()
        from distributed import KilledWorker

        try:
            yield
        except KilledWorker:
            raise CliquescopeError(
                "One task ended several workers in turn",
                "if they ran out of memory, raise `partitions`.",
            ) from None
        except CancelledError, OSError:
            raise CliquescopeError(
                f"Lost the connection to the cluster at {self._address}"
            ) from None
        except (ImportError, RuntimeError) as error:
            raise CliquescopeError(
                f"The cluster cannot run a task: {error}", _SAME_INSTALL
            ) from None

    def submit(self, work: Callable[..., Any], *futures: Any) -> Any:
        with self._failures(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            task = partial(_task, _installed(), work)
            return self._connected().submit(task, *futures, key=f"cliquescope-{uuid4().hex}")

    def result(self, future: Any) -> Any:
        """Wait for a task's outcome, while watching the timeout and that workers are left."""
        due = time.monotonic() + _SECONDS_PER_ROLL_CALL

        def check() -> None:
            nonlocal due
            check_time()
            if time.monotonic() > due:
                with suppress(TimeoutError):  # One may be restarting.
                    self._client.wait_for_workers(1, _SECONDS_TO_CONNECT)
                self._threads()
                due = time.monotonic() + _SECONDS_PER_ROLL_CALL

        async def fetch() -> Any:
            return await future

        # A timeout on Dask's own `result` would break off a long transfer at every try.
        with self._failures():
            fetching = asyncio.run_coroutine_threadsafe(fetch(), future.client.loop.asyncio_loop)
        try:
            with self._failures():
                return tasks.awaited(fetching, check)
        finally:
            fetching.cancel()
            future.release()  # Otherwise its result stays on the worker until garbage is collected.

    def in_order(self, submitted: Iterable[Any]) -> Iterator[Any]:
        """Yield the tasks' outcomes in order, with only a few per thread out at a time."""
        room, pending = _TASKS_PER_THREAD * self._threads(), deque[Any]()
        try:
            for future in submitted:
                pending.append(future)
                if len(pending) >= room:
                    yield self.result(pending.popleft())
            while pending:
                yield self.result(pending.popleft())
        finally:
            _release(pending)

    def parts(self, planned: int, any_order: bool = True) -> int:
        return self._partitions or (_PARTS_PER_THREAD * self._threads() if any_order else planned)

    def map[Item, Outcome](
        self, work: Callable[[Item], Outcome], items: Iterable[Item]
    ) -> Iterator[Outcome]:
        return self.in_order(self.submit(partial(work, item)) for item in items)

    def sharing[Data](self, data: Data) -> Shared[Data]:
        return _Sent(self, self.submit(partial(_same, data)))

    def search[Data, State, Outcome](
        self,
        step: Callable[[Data, State | None], tuple[Outcome, State | None]],
        jobs: Iterable[Data],
    ) -> Iterator[Outcome]:
        """Advance resumable searches on the workers.

        Outcomes come in the order of the local runner, while the next turns already run.
        """
        self._threads()
        held: dict[int, list[Any]] = {}

        def started(number: int, job: Data) -> Iterator[Outcome]:
            data = self.submit(partial(_same, job))
            held[number] = [data, self.submit(partial(_turn, step, None), data)]
            return outcomes(held[number])

        def outcomes(futures: list[Any]) -> Iterator[Outcome]:
            while futures:
                found, state = self.result(futures[_TURN])
                if state is None:
                    futures.clear()
                else:
                    futures[_TURN] = self.submit(partial(_turn, step, state), futures[_DATA])
                yield from found

        try:
            yield from tasks.in_turns(starmap(started, enumerate(jobs)), map)
        finally:
            _release(future for futures in held.values() for future in futures)


class _Sent(Shared[Any]):
    """Shared data that was sent to the cluster once."""

    def __init__(self, cluster: Cluster, future: Any) -> None:
        self._cluster, self._future = cluster, future

    def map[Item, Outcome](
        self, work: Callable[[Any, Item, Flag], Outcome], items: Sequence[Item]
    ) -> Iterator[Outcome]:
        submit = self._cluster.submit
        return self._cluster.in_order(
            submit(partial(_on_shared, work, item), self._future) for item in items
        )
