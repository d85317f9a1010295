"""Shows on a terminal how far a long call has come, and warns of one that will take hours."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

_QUIET_SECONDS = 1.0
_LONG_SECONDS = 15 * 60

log = logging.getLogger("cliquescope")


@contextmanager
def progress(job: str, total: float) -> Iterator[Callable[[float], None]]:
    """Gives a function to call, in the caller's thread, with the amount that is done so far."""
    started = time.monotonic()
    with ExitStack() as stack:
        show: list[Callable[[float], None]] = []

        def report(done: float) -> None:
            if not show and time.monotonic() - started > _QUIET_SECONDS and sys.stderr.isatty():
                from rich.console import Console
                from rich.progress import Progress

                bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
                task = stack.enter_context(bar).add_task(job, total=total)
                show.append(lambda done: bar.update(task, completed=done))
            for update in show:
                update(done)

        yield report


def warn_if_long(job: str, seconds: float, alternative: str) -> bool:
    if seconds > _LONG_SECONDS:
        units = (("years", 31_557_600), ("days", 86_400), ("hours", 3600), ("minutes", 60))
        unit, size = next((each for each in units if seconds >= 2 * each[1]), units[-1])
        log.warning(
            f"{job} may take about {float(f'{seconds / size:.2g}'):,.0f} {unit} on this network. "
            f"Ctrl-C stops it. Faster: {alternative}"
        )
    return seconds > _LONG_SECONDS
