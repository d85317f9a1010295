"""Runs audits and changes in the background, one at a time, so that every request is answered."""

import secrets
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from cliquescope.core.errors import CliquescopeError

PATIENCE_SECONDS = 0.12
"""How long a request waits for other work before it answers without."""
_JOBS_KEPT = 100


@dataclass
class Job:
    title: str
    steps: Sequence[str] = ()
    changes_data: bool = False
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    step: int = 0
    started: float = field(default_factory=time.monotonic)
    done: threading.Event = field(default_factory=threading.Event)
    error: CliquescopeError | None = None
    next_address: str | None = None
    """Where to go once it is done, if not to the causes."""

    def begin(self, step: str) -> None:
        self.step = self.steps.index(step)

    def wait(self) -> bool:
        """Wait for as long as a request may, and say whether the job is done."""
        return self.done.wait(PATIENCE_SECONDS)

    @property
    def seconds(self) -> int:
        return int(time.monotonic() - self.started)


class Jobs:
    def __init__(self) -> None:
        self._recent: deque[Job] = deque(maxlen=_JOBS_KEPT)

    def find(self, id: str | None) -> Job | None:
        """Find a job by its id, or else the latest."""
        return next((job for job in reversed(list(self._recent)) if id in (None, job.id)), None)

    @property
    def running(self) -> Job | None:
        job = self.find(None)
        return job if job and not job.done.is_set() else None

    def require_none(self) -> None:
        if (job := self.running) and not job.wait():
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
        self._recent.append(job)
        threading.Thread(target=run, daemon=True).start()

    def finish_changes(self) -> None:
        """Wait for a fix that is under way. An audit can be left."""
        if (job := self.running) and job.changes_data:
            job.done.wait()
