"""Binds CALL and SHOW PROCEDURES."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from cliquescope.core.arrays import Ints
from cliquescope.core.errors import QueryError, suggest
from cliquescope.core.options import read_map
from cliquescope.core.runtime.limits import check_time
from cliquescope.core.values.columns import nulls
from cliquescope.procedures.context import ProcedureContext
from cliquescope.procedures.declaration import Procedure
from cliquescope.query import syntax as s
from cliquescope.query.catalog import Listing, find_procedure, yielded_columns
from cliquescope.query.context import Context
from cliquescope.query.expressions.binder import bind, constant
from cliquescope.query.rows import BATCH_ROWS, EVERYTHING, PushdownHints, Rows, Stream
from cliquescope.query.scope import Scope, in_column, located
from cliquescope.query.values.columns import from_values, node_column, to_values
from cliquescope.query.values.types import Type
from cliquescope.results.procedure import ProcedureResult, series

Yielded = Mapping[str, pl.Series]
Calls = Callable[[Rows], Iterable[tuple[Rows, Iterable[Yielded]]]]
"""Pairs incoming rows with what the procedure gives for them."""


def _nodes(result: ProcedureResult, numbers: Ints) -> pl.Series:
    column = node_column(result.node_keys.ids[numbers])
    return column.scatter(np.flatnonzero(numbers < 0), None) if numbers.min() < 0 else column


def _tables(result: ProcedureResult, context: Context) -> Iterator[Yielded]:
    for batch in result.batches():
        yield {
            name: _nodes(result, values) if name in result.node_columns else series(values)
            for name, values in batch.items()
            if len(values)
        }
    context.remarks |= result.output.remarks()


def _bind_procedure(
    clause: s.CallProcedure, declared: Procedure[...], mode: str, scope: Scope
) -> Calls:
    """Bind a call's options."""
    context, arguments, name = scope.context, clause.arguments, clause.name or clause
    context.is_reusable = False

    def prepare(given: Any) -> Callable[[], Iterable[Yielded]]:
        with located(arguments[0].span if arguments else name.span):
            if not isinstance(given, dict) or len(arguments) > 1:
                raise QueryError(
                    "A procedure takes one map of options",
                    "write it like {nodeLabels: ['Person']}, with no graph name.",
                )
            options = read_map(declared.options(mode), given)
        written, overwrite = options.pop("write_property", ""), options.pop("overwrite", False)

        @cache
        def outcome() -> Any:
            result = declared.run(ProcedureContext.on(context.snapshot, context.store), **options)
            if mode == "stream":
                return result
            stats = result.write(written, overwrite=overwrite) if mode == "write" else result.stats
            return {column: from_values([value]) for column, value in stats.items()}

        def tables() -> Iterator[Yielded]:
            with located(clause.span):
                if mode == "stream":
                    yield from _tables(outcome(), context)
                else:
                    yield outcome()

        return tables

    if arguments and any(
        isinstance(part, s.Variable) and part.name in scope.variables
        for part in arguments[0].walk()
    ):
        bound = bind(arguments[0], scope)
        return lambda rows: (
            (rows.slice(index, index + 1), prepare(given)())
            for index, given in enumerate(to_values(bound.column(rows)))
        )
    tables = prepare(constant(arguments[0], scope, "The options") if arguments else {})
    if mode == "write":
        context.effects.append(lambda: list(tables()))
    return lambda rows: [(rows, tables())]


def _bind_listing(clause: s.CallProcedure, listing: Listing, context: Context) -> Calls:
    if clause.arguments:
        raise QueryError("This procedure takes no argument", span=clause.arguments[0].span)
    table = dict(zip(listing.types, listing.read(context.snapshot), strict=True))
    return lambda rows: [(rows, [table])]


def bind_call(clause: s.CallProcedure, scope: Scope, source: Stream) -> tuple[Scope, Stream]:
    """Bind a CALL, which joins each row so far with each of the procedure's.

    The procedure runs once, unless its options vary.
    """
    found, types = find_procedure(clause.name), yielded_columns(clause.name)
    if isinstance(found, Listing):
        calls = _bind_listing(clause, found, scope.context)
    else:
        calls = _bind_procedure(clause, *found, scope)
    everything = [(s.Name(clause.span, column), None) for column in types]
    columns = {}
    for name, alias in clause.yields or everything:
        if name.text not in types:
            raise QueryError(
                f"The procedure yields no `{name.text}`",
                suggest(name.text, types, "columns"),
                name.span,
            )
        number = scope.context.new_column()
        columns[number] = name.text
        scope = scope.define(alias or name, in_column(number, types[name.text]))
        if types[name.text] is Type.NODE:
            scope = replace(scope, nodes=(*scope.nodes, number))

    def join(rows: Rows, table: Yielded) -> Iterator[Rows]:
        height = len(next(iter(table.values()), ()))
        called = Rows(
            {number: table.get(name, nulls(height)) for number, name in columns.items()}, height
        )
        for start in range(0, rows.height * height, BATCH_ROWS):
            check_time()
            pairs = np.arange(start, min(start + BATCH_ROWS, rows.height * height))
            yield rows.take(pairs // height).extend(called.take(pairs % height).columns)

    def run(_: PushdownHints) -> Iterator[Rows]:
        for batch in source(EVERYTHING):
            for rows, tables in calls(batch):
                for table in tables:
                    yield from join(rows, table)

    return scope, run
