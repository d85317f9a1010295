"""Runs a parsed query on a database."""

from collections.abc import Mapping
from typing import Any

from cliquescope.core.errors import NotRememberedError, OptionError, warn
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.runtime.limits import time_limit
from cliquescope.core.runtime.progress import progress
from cliquescope.features.session import Session
from cliquescope.query.context import Context
from cliquescope.query.plan_cache import is_planned, run_cached
from cliquescope.query.syntax import Query
from cliquescope.results.result import Result


def run(
    session: Session,
    query: Query,
    parameters: Mapping[str, Any] | None,
    strict: bool,
    timeout: float | None,
) -> Result:
    if not isinstance(parameters, Mapping | None):
        raise OptionError("The parameters must be a dict", "pass {'name': value} for `$name`.")

    def answer(snapshot: Snapshot) -> Result:
        return run_cached(query, Context(session.store, snapshot, parameters or {}, strict))

    with time_limit(timeout), progress("Query"):
        result = None
        # Opening the store takes longer than a small query that has run before.
        if (snapshot := session.remembered()) and is_planned(query, snapshot, strict):
            try:
                result = answer(snapshot)
            except NotRememberedError:
                result = None
        if snapshot is None or result is None:
            with session.read(quiet=True) as snapshot:
                result = answer(snapshot)
    for caveat in snapshot.caveats():
        warn(caveat)
    result.summary |= snapshot.summary()
    return result
