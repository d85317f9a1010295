"""Runs what the jar asks for, and gives the rows as columns."""

import re
import sys
from collections.abc import Iterator
from contextlib import closing
from importlib.metadata import version
from itertools import islice
from typing import Any

from cliquescope.graph.options import read_map
from cliquescope.graph.tasks import thread_count
from cliquescope.procedures.registry import PROCEDURES, Procedure
from cliquescope.query.engine import run_query
from cliquescope.query.parser import parse
from cliquescope.query.procedures import OnSnapshot
from cliquescope.query.scope import Context
from cliquescope.results.procedure import NODE_COLUMNS, series
from cliquescope.stores.neo4j.cypher import quote
from cliquescope.worker.channel import Channel, ServerNodes
from cliquescope.worker.store import ROWS_PER_FRAME, Memory, Needs, TransactionStore, sendable
from cliquescope.worker.watchdog import memory_limit_mb

Columns = Iterator[list[Any]]

_QUERY_ROWS_PER_FRAME = 2000


def status(channel: Channel, memory: Memory) -> Columns:
    limits = f"{thread_count()} threads and up to {memory_limit_mb():,} MB per worker"
    yield [[f"cliquescope {version('cliquescope')} runs in {sys.executable}, with {limits}."]]


def query(channel: Channel, memory: Memory, text: str | None, parameters: Any) -> Columns:
    parsed = parse(text or "")
    with closing(TransactionStore(channel, memory, Needs())) as store:
        given = store.with_node_ids(parameters or {})
        result = run_query(
            parsed, Context(store, store.current, given, strict=True, bare_nodes=True)
        )
    rows = iter(result.plan or result)
    while part := list(islice(rows, _QUERY_ROWS_PER_FRAME)):
        yield [part]


def procedure(channel: Channel, memory: Memory, name: str, mode: str, given: Any) -> Columns:
    declared = PROCEDURES[name]
    options = read_map(declared.options(mode), given or {})
    written, overwrite = options.pop("write_property", None), options.pop("overwrite", False)
    reads = declared.reads_attributes or any(
        value and each.endswith(("_property", "properties")) for each, value in options.items()
    )
    # The record of a write knows nodes by their keys.
    needs = Needs(reads, bool(written) or not declared.order_free, options.get("node_labels"))
    with closing(
        TransactionStore(channel, memory, needs, written and _if_too_large(declared, written))
    ) as store:
        result = declared.method(OnSnapshot(store.current, store), **store.with_node_ids(options))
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
            sent = {
                column: ServerNodes(handles[values])
                if column in NODE_COLUMNS
                else sendable(series(values))
                for column, values in part.items()
            }
            absent = [None] * len(next(iter(part.values())))
            yield [sent.get(column, absent) for column in declared.yields]


def _if_too_large(declared: Procedure, written: str) -> str:
    problem = "The write does not fit in the transaction's memory, so nothing was changed\nHint: "
    nodes, value = list(declared.yields)[:2]
    if nodes != "node" or not re.match("the (?!list)", declared.writes or ""):  # No column has it.
        return problem + "write it with the Python client or the command line, which use batches."
    return (
        f"{problem}write in batches, with the same options (in Browser, after `:auto`):\n"
        f"CALL cliquescope.{declared.name}.stream() YIELD node, {value} "
        f"CALL (node, {value}) {{ SET node.{quote(written)} = {value} }} IN TRANSACTIONS"
    )


CALLS: dict[str, Any] = {each.__name__: each for each in (status, query, procedure)}
