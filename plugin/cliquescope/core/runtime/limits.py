"""The time and memory that a call may take."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from cliquescope.core.errors import CliquescopeError, MemoryLimitError, OptionError

_DEFAULT_MEMORY_MB = 2048


class _Deadline(NamedTuple):
    due: float
    """On the clock of `time.monotonic`."""
    timeout: float


_deadline: ContextVar[_Deadline | None] = ContextVar("deadline", default=None)
_is_interrupted = ContextVar("is_interrupted", default=False)
abandoned: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)
"""In a thread that works beside its caller, set once the caller no longer waits for it."""


class QueryTimeoutError(CliquescopeError):
    """A call ran past its `timeout`."""


def setting(name: str, default: int, least: int = 1) -> int:
    """Read a whole number from the environment."""
    text = os.environ.get(name)
    if text and (not text.isdecimal() or int(text) < least):
        raise CliquescopeError(f"{name} is {text!r}", f"set it to a whole number, {least} or more.")
    return int(text) if text else default


@contextmanager
def time_limit(seconds: float | None) -> Iterator[None]:
    """Set the deadline that `check_time` enforces inside the block. None sets no limit."""
    if seconds is not None and not (isinstance(seconds, int | float) and seconds > 0):
        raise OptionError(f"`timeout` must be a number of seconds above 0, not {seconds!r}")
    deadline = None if seconds is None else _Deadline(time.monotonic() + seconds, seconds)
    token = _deadline.set(deadline)
    try:
        with interruptible():
            yield
    finally:
        _deadline.reset(token)


@contextmanager
def interruptible() -> Iterator[None]:
    """Let a Ctrl-C end the block with a KeyboardInterrupt, wherever it lands.

    Numba makes a SystemError of one that comes as a kernel returns, and drops one that comes while
    a kernel is loaded. So it is also noted, for `check_time` to raise again.
    """
    is_main = threading.current_thread() is threading.main_thread()
    takes_over = is_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    try:
        if takes_over:
            signal.signal(signal.SIGINT, _note_interrupt)
        yield
    except SystemError as error:
        cause: BaseException | None = error
        while cause and not isinstance(cause, KeyboardInterrupt):
            cause = cause.__cause__ or cause.__context__
        raise (cause or error) from None
    finally:
        if takes_over:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            _is_interrupted.set(False)


def _note_interrupt(*_: object) -> None:
    _is_interrupted.set(True)
    raise KeyboardInterrupt


def check_time() -> None:
    """Raise after the call's timeout, or a Ctrl-C. Long loops call this between bounded steps."""
    if _is_interrupted.get() or ((event := abandoned.get()) and event.is_set()):
        raise KeyboardInterrupt
    if (deadline := _deadline.get()) and time.monotonic() > deadline.due:
        raise QueryTimeoutError(f"The query was stopped at its timeout of {deadline.timeout:g} s")


def require_memory(size: int, remedy: str = "add a LIMIT, aggregate") -> None:
    """Raise if holding `size` bytes would pass the memory limit. `remedy` starts the hint."""
    limit = setting("CLIQUESCOPE_QUERY_MEMORY_MB", _DEFAULT_MEMORY_MB)
    if size > limit << 20:
        raise MemoryLimitError(
            f"The query needs to hold more than {limit:,} MB",
            f"{remedy}, or raise CLIQUESCOPE_QUERY_MEMORY_MB.",
        )
