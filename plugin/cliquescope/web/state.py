"""What the page's requests share."""

import secrets
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import cast

from flask import current_app, g

from cliquescope.features.audit.gathering import Step
from cliquescope.features.review.desk import Desk
from cliquescope.features.review.worklist import Worklist
from cliquescope.web.jobs import Job, Jobs


class NoAuditError(Exception):
    """There are no findings to show yet."""


class Review:
    def __init__(self, desk: Desk) -> None:
        self.desk, self.jobs = desk, Jobs()
        self.token = secrets.token_urlsafe(24)
        self.ticket: str | None = secrets.token_urlsafe(24)
        """It is exchanged for the token, once."""
        self.drawing = ThreadPoolExecutor(1)
        """Pictures take turns, so that no two read the same table."""
        self.deciding = threading.Lock()
        """Held from looking at a finding's status until the job that changes it has begun."""

    def start_audit(self) -> Job:
        def audit(job: Job) -> None:
            self.desk.audit(job.begin)
            self.desk.read_ahead()

        job = Job("Auditing the network", list(Step))
        self.jobs.start(job, audit)
        return job


def review() -> Review:
    return cast(Review, current_app.extensions["review"])


def worklist() -> Worklist:
    """Give the one state of the review that this request shows."""
    if "worklist" not in g:
        g.worklist = review().desk.worklist()
    if g.worklist is None:
        raise NoAuditError
    return cast(Worklist, g.worklist)
