"""Binds CALL and SHOW PROCEDURES."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from cliquescope.graph.columns import nulls
from cliquescope.graph.errors import QueryError, suggest
from cliquescope.graph.options import read_map
from cliquescope.graph.snapshot import Snapshot
from cliquescope.procedures import Procedures
from cliquescope.procedures.registry import PROCEDURES, Procedure
from cliquescope.query import syntax as s
from cliquescope.query.binder import bind, constant, predicate
from cliquescope.query.rows import BATCH_ROWS, EVERYTHING, Demand, Rows, Stream
from cliquescope.query.scope import Bound, Context, Scope, located, reader
from cliquescope.query.values import from_values, node_column, to_values
from cliquescope.results.procedure import NODE_COLUMNS, ProcedureResult, series
from cliquescope.stores import Writable
from cliquescope.stores.write_back import WriteBack, WriteCounts

Table = Mapping[str, pl.Series]
Calls = Callable[[Rows], Iterable[tuple[Rows, Iterable[Table]]]]
"""Pairs incoming rows with what the procedure gives for them."""

_LISTING = {
    "name": "text",
    "description": "text",
    "mode": "text",
    "options": "list",
    "yields": "list",
}


class OnSnapshot(Procedures):
    """The procedures on one state of a store."""

    def __init__(self, snapshot: Snapshot, store: Writable) -> None:
        self._snapshot, self._store = snapshot, store

    def _read(self, *, quiet: bool = False) -> AbstractContextManager[Snapshot]:
        return nullcontext(self._snapshot)

    def _write(self, write: WriteBack) -> WriteCounts:
        return self._store.write(write)


def _callable() -> dict[str, tuple[Procedure, str]]:
    return {
        f"cliquescope.{name}.{mode}": (each, mode)
        for name, each in sorted(PROCEDURES.items())
        for mode in each.modes
    }


def procedure_names() -> list[str]:
    return list(_callable())


def _listing() -> dict[str, pl.Series]:
    rows = [
        (
            name,
            declared.description.partition("\n")[0],
            "WRITE" if mode == "write" else "READ",
            [each.camel_name for each in declared.options(mode)],
            list(declared.columns(mode)),
        )
        for name, (declared, mode) in _callable().items()
    ]
    return dict(zip(_LISTING, map(from_values, zip(*rows, strict=True)), strict=True))


def is_write(clause: s.Syntax) -> bool:
    return (
        isinstance(clause, s.CallProcedure)
        and clause.name is not None
        and clause.name.text.endswith(".write")
    )


def _find(name: s.Name) -> tuple[Procedure, str]:
    known = _callable()
    if name.text not in known:
        hint = suggest(name.text, known, "procedures")
        raise QueryError(
            f"There is no procedure `{name.text}`",
            f"{hint} `SHOW PROCEDURES` lists them.",
            name.span,
        )
    return known[name.text]


def _tables(result: ProcedureResult, context: Context) -> Iterator[Table]:
    for batch in result.batches():
        yield {
            name: node_column(result.node_keys.ids[values])
            if name in NODE_COLUMNS
            else series(values)
            for name, values in batch.items()
            if len(values)
        }
    context.remarks |= result.findings.remarks()


def _bind_procedure(
    clause: s.CallProcedure, name: s.Name, scope: Scope
) -> tuple[Mapping[str, str], Calls]:
    declared, mode = _find(name)
    context, arguments = scope.context, clause.arguments

    def prepare(given: Any) -> Callable[[], Iterable[Table]]:
        with located((arguments or [name])[0].span):
            if not isinstance(given, dict) or len(arguments) > 1:
                raise QueryError(
                    "A procedure takes one map of options",
                    "write it like {nodeLabels: ['Person']}, with no graph name.",
                )
            options = read_map(declared.options(mode), given)
        written, overwrite = options.pop("write_property", ""), options.pop("overwrite", False)

        @cache
        def outcome() -> Any:
            result = declared.method(OnSnapshot(context.snapshot, context.store), **options)
            if mode == "stream":
                return result
            stats = result.write(written, overwrite=overwrite) if mode == "write" else result.stats
            return {column: from_values([value]) for column, value in stats.items()}

        def tables() -> Iterator[Table]:
            with located(clause.span):
                yield from _tables(outcome(), context) if mode == "stream" else [outcome()]

        return tables

    if arguments and any(
        isinstance(each, s.Variable) and each.name in scope.variables
        for each in arguments[0].walk()
    ):
        bound = bind(arguments[0], scope)
        return declared.columns(mode), lambda rows: (
            (rows.slice(index, index + 1), prepare(given)())
            for index, given in enumerate(to_values(bound.column(rows)))
        )
    tables = prepare(constant(arguments[0], scope, "The options") if arguments else {})
    if mode == "write":
        context.effects.append(lambda: list(tables()))
    return declared.columns(mode), lambda rows: [(rows, tables())]


def bind_call(clause: s.CallProcedure, scope: Scope, source: Stream) -> tuple[Scope, Stream]:
    """Each row so far joins each of the procedure's. It runs once, unless its options vary."""
    types: Mapping[str, str] = _LISTING
    calls: Calls = lambda rows: [(rows, [_listing()])]  # noqa: E731
    if clause.name:
        types, calls = _bind_procedure(clause, clause.name, scope)
    everything = [(s.Name(clause.span, each), None) for each in types]
    columns = {}
    for name, alias in clause.yields or everything:
        if name.text not in types:
            raise QueryError(
                f"The procedure yields no `{name.text}`",
                suggest(name.text, types, "columns"),
                name.span,
            )
        columns[number := scope.context.new_column()] = name.text
        scope = scope.define(alias or name, Bound(reader(number), types[name.text]))
        scope = replace(scope, nodes=scope.nodes + (number,) * (types[name.text] == "node"))
    where = predicate(clause.where, scope) if clause.where else None

    def join(rows: Rows, table: Table) -> Iterator[Rows]:
        height = len(next(iter(table.values()), ()))
        called = Rows(
            {number: table.get(name, nulls(height)) for number, name in columns.items()}, height
        )
        for start in range(0, rows.height * height, BATCH_ROWS):
            pairs = np.arange(start, min(start + BATCH_ROWS, rows.height * height))
            joined = rows.take(pairs // height).extend(called.take(pairs % height).columns)
            joined = joined.filter(where(joined)) if where else joined
            if joined.height:
                yield joined

    def run(_: Demand) -> Iterator[Rows]:
        for batch in source(EVERYTHING):
            for rows, tables in calls(batch):
                for table in tables:
                    yield from join(rows, table)

    return scope, run
