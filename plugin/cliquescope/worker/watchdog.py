"""Ends the worker when it outgrows its memory, outlives the server, or has long been idle."""

import os
import sys
import threading
import time

import psutil

from cliquescope.core.runtime.limits import setting

_IDLE_SECONDS = 600
_SECONDS_PER_LOOK = 0.05


def memory_limit_mb() -> int:
    return setting("CLIQUESCOPE_WORKER_MEMORY_MB", 4096)


def _has_parent(own: psutil.Process, server: int) -> bool:
    """Say whether the server still runs.

    An orphan is adopted on Unix, and keeps its dead parent's id on Windows.
    """
    return own.ppid() == server and psutil.pid_exists(server)


def watch(busy: threading.Event) -> None:
    """Start the thread that ends the worker.

    It polls the resident memory, since a limit on address space would also count what allocators
    and threads only reserve.
    """
    own, limit = psutil.Process(), memory_limit_mb()
    server = os.getppid()

    def look() -> None:
        while busy.wait(_IDLE_SECONDS) and _has_parent(own, server):
            if own.memory_info().rss > limit << 20:
                problem = f"the call needs more than {limit:,} MB. Narrow it, or raise"
                print(problem, "CLIQUESCOPE_WORKER_MEMORY_MB.", file=sys.stderr, flush=True)
                break
            time.sleep(_SECONDS_PER_LOOK)
        os._exit(1)

    threading.Thread(target=look, daemon=True).start()
