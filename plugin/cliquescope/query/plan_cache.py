"""Keeps bound plans for as long as the network stays the same, to run them with new parameters.

A plan is taken out of the cache while it runs, so that threads never share one.
"""

from contextlib import suppress

from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.query import syntax as s
from cliquescope.query.context import Context
from cliquescope.query.engine import PreparedQuery
from cliquescope.results.result import Result

_PLANS_KEPT = 128


def is_planned(query: s.Query, snapshot: Snapshot, strict: bool) -> bool:
    return (query, strict) in snapshot.derived.plans


def run_cached(query: s.Query, context: Context) -> Result:
    """Run a query by the plan that an earlier call left, or else by a new one."""
    snapshot, key = context.snapshot, (query, context.strict)
    plans = snapshot.derived.plans
    prepared: PreparedQuery | None = plans.pop(key, None)
    if prepared is None or not prepared.takes(snapshot, context.parameters):
        context.snapshot = snapshot.fork()
        prepared = PreparedQuery(query, context)
    result = prepared.run()
    snapshot.note_reads_of(prepared.context.snapshot)
    if prepared.context.is_reusable:
        prepared.context.forget_run()
        plans[key] = prepared
        if len(plans) > _PLANS_KEPT:
            with suppress(RuntimeError, StopIteration):  # Another thread is making room too.
                plans.pop(next(iter(plans)), None)
    return result
