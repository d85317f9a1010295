"""Runs an audit or a fix of many records in the background, one at a time."""

import threading
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from cliquescope.core.errors import CliquescopeError


@dataclass
class Job:
    title: str
    steps: Sequence[str] = ()
    changes_data: bool = False
    step: int = 0
    started: float = field(default_factory=time.monotonic)
    done: threading.Event = field(default_factory=threading.Event)
    error: CliquescopeError | None = None
    next_address: str | None = None
    """Where to go once it is done, if not to the causes."""

    def begin(self, step: str) -> None:
        self.step = self.steps.index(step)

    @property
    def seconds(self) -> int:
        return int(time.monotonic() - self.started)


class Jobs:
    def __init__(self) -> None:
        self.latest: Job | None = None

    @property
    def running(self) -> Job | None:
        return self.latest if self.latest and not self.latest.done.is_set() else None

    def require_none(self) -> None:
        if job := self.running:
            raise CliquescopeError(
                f"Nothing was changed, since this is still going on: {job.title}",
                "try again when it is done.",
            )

    def start(self, job: Job, work: Callable[[Job], None]) -> None:
        def run() -> None:
            try:
                work(job)
            except CliquescopeError as error:
                job.error = error
            except Exception:
                traceback.print_exc()
                job.error = CliquescopeError("It failed", "the terminal shows why.")
            finally:
                job.done.set()

        self.require_none()
        self.latest = job
        threading.Thread(target=run, daemon=True).start()

    def finish_changes(self) -> None:
        """Wait for a fix that is under way. An audit can be left."""
        if (job := self.running) and job.changes_data:
            job.done.wait()
