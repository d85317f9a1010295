"""The time and memory that a call may take."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from cliquescope.graph.errors import CliquescopeError, QueryError

_DEFAULT_MEMORY_MB = 2048
_deadline: ContextVar[tuple[float, float] | None] = ContextVar("deadline", default=None)


class QueryTimeoutError(CliquescopeError):
    """A call ran past its `timeout`."""


def setting(name: str, default: int, least: int = 1) -> int:
    """A whole number from the environment."""
    text = os.environ.get(name)
    if text and (not text.isdecimal() or int(text) < least):
        raise CliquescopeError(f"{name} is {text!r}", f"set it to a whole number, {least} or more.")
    return int(text) if text else default


@contextmanager
def time_limit(seconds: float | None) -> Iterator[None]:
    if seconds is not None and not (isinstance(seconds, int | float) and seconds > 0):
        raise QueryError(f"`timeout` must be a number of seconds above 0, not {seconds!r}")
    token = _deadline.set(None if seconds is None else (time.monotonic() + seconds, seconds))
    try:
        with interruptible():
            yield
    finally:
        _deadline.reset(token)


@contextmanager
def interruptible() -> Iterator[None]:
    """Numba turns a Ctrl-C that arrives while a kernel returns into a SystemError."""
    try:
        yield
    except SystemError as error:
        cause: BaseException | None = error
        while cause and not isinstance(cause, KeyboardInterrupt):
            cause = cause.__cause__ or cause.__context__
        raise (cause or error) from None


def check_time() -> None:
    """Long loops call this between their bounded steps."""
    if (deadline := _deadline.get()) and time.monotonic() > deadline[0]:
        raise QueryTimeoutError(f"The query was stopped at its timeout of {deadline[1]:g} s")


def require_memory(size: int, remedy: str = "add a LIMIT, aggregate") -> None:
    limit = setting("CLIQUESCOPE_QUERY_MEMORY_MB", _DEFAULT_MEMORY_MB)
    if size > limit << 20:
        raise QueryError(
            f"The query needs to hold more than {limit:,} MB",
            f"{remedy}, or raise CLIQUESCOPE_QUERY_MEMORY_MB.",
        )
