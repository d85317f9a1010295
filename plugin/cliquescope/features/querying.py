"""Runs a parsed query on a database."""

from collections.abc import Mapping
from typing import Any

from cliquescope.core.errors import OptionError
from cliquescope.core.runtime.limits import time_limit
from cliquescope.core.runtime.progress import progress
from cliquescope.features.session import Session
from cliquescope.query.engine import run_query
from cliquescope.query.scope import Context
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
    with time_limit(timeout), progress("Query"), session.read() as snapshot:
        result = run_query(query, Context(session.store, snapshot, parameters or {}, strict))
    result.summary |= snapshot.summary()
    return result
