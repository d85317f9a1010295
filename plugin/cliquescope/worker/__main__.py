"""Serves the jar's calls, one at a time, until standard input closes.

`CALL cliquescope.coreness.stream()` in Neo4j leads to this exchange:

    jar:     ["procedure", "coreness", "stream", {}]
    worker:  ("scan",)          # The jar answers with the ids of all nodes and relationships.
    worker:  ("rows", columns)  # Once for each batch of rows.
    worker:  ("end", None)      # After an error, its message takes the place of None.

Between the scan and the rows, the worker asks for whatever else it needs, such as properties.
"""

import logging
import os
import sys
import threading
import traceback
from contextlib import suppress
from importlib.metadata import version

from cliquescope.core.errors import CliquescopeError
from cliquescope.core.runtime.progress import log
from cliquescope.worker.calls import CALLS
from cliquescope.worker.channel import Channel, decoded
from cliquescope.worker.java import fingerprint
from cliquescope.worker.store import Memory
from cliquescope.worker.watchdog import watch


class _ServerLog(logging.Handler):
    def __init__(self, channel: Channel) -> None:
        super().__init__()
        self._channel = channel

    def emit(self, record: logging.LogRecord) -> None:
        self._channel.send("log", record.getMessage())


def serve() -> None:
    channel = Channel(sys.stdin.buffer, os.fdopen(os.dup(1), "wb"))
    if sys.platform == "linux":  # With the default, the two sides of a scan mostly take turns.
        import fcntl

        with suppress(OSError):
            fcntl.fcntl(0, fcntl.F_SETPIPE_SZ, 1 << 20)
    os.dup2(2, 1)  # A stray print must not reach the jar as a frame.
    log.addHandler(_ServerLog(channel))
    busy, memory = threading.Event(), Memory()
    watch(busy)
    channel.send("hello", {"fingerprint": fingerprint(), "version": version("cliquescope")})
    while True:
        kind, *arguments = decoded(channel.frame())
        busy.set()
        problem = None
        try:
            for columns in CALLS[kind](channel, memory, *arguments):
                channel.send("rows", columns)
        except CliquescopeError as error:
            problem = str(error)
        except Exception as error:
            log.error(traceback.format_exc())
            problem, memory = f"cliquescope failed with {error!r}. Neo4j's log has more.", Memory()
        busy.clear()
        channel.send("end", problem)


if __name__ == "__main__":
    try:
        serve()
    except CliquescopeError as error:
        sys.exit(f"{error.problem}: {error.hint}")
