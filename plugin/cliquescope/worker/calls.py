"""Runs what the jar asks for, and gives the rows as columns."""

import sys
from collections.abc import Iterator
from contextlib import closing
from importlib.metadata import version
from typing import Any

import numpy as np

from cliquescope.core.names import in_backticks
from cliquescope.core.options import read_map
from cliquescope.core.runtime.tasks import thread_count
from cliquescope.procedures.context import ProcedureContext
from cliquescope.procedures.declaration import Procedure
from cliquescope.procedures.registry import PROCEDURES
from cliquescope.query.context import Context
from cliquescope.query.engine import run_query
from cliquescope.query.parsing.parser import parse
from cliquescope.results.entities import Node
from cliquescope.results.procedure import series
from cliquescope.worker.channel import Channel, MapsByColumn, ServerNodes
from cliquescope.worker.store import Memory, Needs, TransactionStore
from cliquescope.worker.transport import ROWS_PER_FRAME, sendable
from cliquescope.worker.watchdog import memory_limit_mb

Frames = Iterator[list[Any]]


def status(channel: Channel, memory: Memory) -> Frames:
    """Say in one row which version runs, where, and within what limits."""
    limits = f"{thread_count()} threads and up to {memory_limit_mb():,} MB per worker"
    yield [[f"cliquescope {version('cliquescope')} runs in {sys.executable}, with {limits}."]]


def query(channel: Channel, memory: Memory, text: str | None, parameters: Any) -> Frames:
    """Run a read-only query in the caller's transaction. Its one column has each row as a map."""
    parsed = parse(text or "")
    with closing(TransactionStore(channel, memory, Needs())) as store:
        given = store.with_node_ids(parameters or {})
        result = run_query(
            parsed, Context(store, store.current, given, strict=True, bare_nodes=True)
        )
    shown = result.plan or result
    for chunk in shown.chunks():
        yield [MapsByColumn(dict(zip(shown.columns, map(_in_bulk, chunk), strict=True)))]


def _in_bulk(values: list[Any]) -> Any:
    """Give a column as one array, if it has only numbers of one type or only nodes."""
    types = set(map(type, values))
    if types == {Node}:
        return ServerNodes(np.array([node.key for node in values]))
    return np.array(values) if types in ({int}, {float}) else values


def procedure(channel: Channel, memory: Memory, name: str, mode: str, given: Any) -> Frames:
    """Run a procedure in the caller's transaction, and give its rows or its statistics."""
    declared = PROCEDURES[name]
    options = read_map(declared.options(mode), given or {})
    written, overwrite = options.pop("write_property", None), options.pop("overwrite", False)
    reads = declared.reads_properties(options)
    # The record of a write knows nodes by their keys.
    needs_keys = bool(written) or not declared.order_free
    needs = Needs(properties=reads, keys=needs_keys, labels=options.get("node_labels"))
    if_too_large = _if_too_large(declared, written) if written else None
    with closing(TransactionStore(channel, memory, needs, if_too_large)) as store:
        result = declared.run(
            ProcedureContext.on(store.current, store), **store.with_node_ids(options)
        )
        if mode != "stream":
            stats = result.write(written, overwrite=overwrite) if written else result.stats
            yield [[stats[column]] for column in declared.columns(mode)]
            return
        handles = store.current.handles_of(result.node_keys.ids).to_numpy()
    for batch in result.batches():
        for start in range(0, len(next(iter(batch.values()))), ROWS_PER_FRAME):
            part = {
                column: values[start : start + ROWS_PER_FRAME] for column, values in batch.items()
            }
            sent = {}
            for column, values in part.items():
                if column in result.node_columns:
                    sent[column] = ServerNodes(np.where(values < 0, -1, handles[values]))
                else:
                    sent[column] = sendable(series(values))
            absent = [None] * len(next(iter(part.values())))
            yield [sent.get(column, absent) for column in declared.yields]


def _if_too_large(declared: Procedure[...], written: str) -> str:
    """Word the error for a write that outgrows the transaction's memory."""
    problem = "The write does not fit in the transaction's memory, so nothing was changed\nHint: "
    value = declared.writes and declared.writes.column
    if not value:
        return problem + "write it with the Python client or the command line, which use batches."
    return (
        f"{problem}write in batches, with the same options (in Browser, after `:auto`):\n"
        f"CALL cliquescope.{declared.name}.stream() YIELD node, {value} "
        f"CALL (node, {value}) {{ SET node.{in_backticks(written)} = {value} }} IN TRANSACTIONS"
    )


CALLS: dict[str, Any] = {call.__name__: call for call in (status, query, procedure)}
