"""Shows on a terminal how far a long call has come, and warns of one that will take hours."""

import logging
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager

from cliquescope.core.errors import spell_controls

_QUIET_SECONDS = 1.0
_LONG_SECONDS = 15 * 60

log = logging.getLogger("cliquescope")
_open: list[_Display] = []


class _Display:
    """One line per running job. It appears once a call has lasted a while, whatever that does."""

    def __init__(self) -> None:
        from rich.console import Console
        from rich.progress import Progress, TextColumn, TimeElapsedColumn

        name = TextColumn("{task.description}", markup=False)
        columns = name, *Progress.get_default_columns()[1:], TimeElapsedColumn()
        self.lines = Progress(
            *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
        )
        self._timer = threading.Timer(_QUIET_SECONDS, self.lines.start)
        self._timer.daemon = True
        self._timer.start()

    def close(self) -> None:
        self._timer.cancel()
        self._timer.join()
        if self.lines.live.is_started:
            self.lines.stop()


@contextmanager
def progress(job: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Show a job's progress, and give a function to call with the amount that is done.

    Only the main thread's jobs show.
    """
    is_main_thread = threading.current_thread() is threading.main_thread()
    if not (is_main_thread and sys.stderr and sys.stderr.isatty()):
        yield lambda _: None
        return
    with ExitStack() as stack:
        if not _open:
            _open.append(stack.enter_context(closing(_Display())))
            stack.callback(_open.clear)
        lines = _open[0].lines
        task = lines.add_task(spell_controls(job), total=total)
        stack.callback(lines.remove_task, task)
        yield lambda done: lines.update(task, completed=done)


def warn_if_long(job: str, seconds: float, alternative: str) -> bool:
    """Warn of a job that is forecast to take long, and say whether it is one."""
    if seconds > _LONG_SECONDS:
        units = (("years", 31_557_600), ("days", 86_400), ("hours", 3600), ("minutes", 60))
        fitting = ((unit, size) for unit, size in units if seconds >= 2 * size)
        unit, size = next(fitting, units[-1])
        amount = float(f"{seconds / size:.2g}")  # Two significant digits.
        log.warning(
            f"{job} may take about {amount:,.0f} {unit} on this network. "
            f"Ctrl-C stops it. Faster: {alternative}"
        )
    return seconds > _LONG_SECONDS
