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
from cliquescope.core.values.columns import nulls
from cliquescope.procedures.context import ProcedureContext
from cliquescope.procedures.declaration import Procedure
from cliquescope.procedures.registry import PROCEDURES
from cliquescope.query import syntax as s
from cliquescope.query.binder import bind, constant, predicate
from cliquescope.query.rows import BATCH_ROWS, EVERYTHING, PushdownHints, Rows, Stream
from cliquescope.query.scope import Bound, Context, Scope, located, reader
from cliquescope.query.values import from_values, node_column, to_values
from cliquescope.results.procedure import ProcedureResult, series

Yielded = Mapping[str, pl.Series]
Calls = Callable[[Rows], Iterable[tuple[Rows, Iterable[Yielded]]]]
"""Pairs incoming rows with what the procedure gives for them."""

_LISTING = {
    "name": "text",
    "description": "text",
    "mode": "text",
    "options": "list",
    "yields": "list",
}


@cache
def _callable() -> dict[str, tuple[Procedure[...], str]]:
    """Map each name that CALL takes to its procedure and mode."""
    return {
        f"cliquescope.{name}.{mode}": (declared, mode)
        for name, declared in sorted(PROCEDURES.items())
        for mode in declared.modes
    }


def procedure_names() -> list[str]:
    return list(_callable())


def _listing() -> dict[str, pl.Series]:
    rows = [
        (
            name,
            declared.description.partition("\n")[0],
            "WRITE" if mode == "write" else "READ",
            [option.camel_name for option in declared.options(mode)],
            list(declared.columns(mode)),
        )
        for name, (declared, mode) in _callable().items()
    ]
    return dict(zip(_LISTING, map(from_values, zip(*rows, strict=True)), strict=True))


def is_write(clause: s.Syntax) -> bool:
    if not isinstance(clause, s.CallProcedure) or clause.name is None:
        return False
    _, mode = _find(clause.name)
    return mode == "write"


def _find(name: s.Name) -> tuple[Procedure[...], str]:
    known = _callable()
    if name.text not in known:
        hint = suggest(name.text, known, "procedures")
        raise QueryError(
            f"There is no procedure `{name.text}`",
            f"{hint} `SHOW PROCEDURES` lists them.",
            name.span,
        )
    return known[name.text]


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
    clause: s.CallProcedure, name: s.Name, scope: Scope
) -> tuple[Mapping[str, str], Calls]:
    """Bind a call's options. Give the types of the columns that it yields, and its `Calls`."""
    declared, mode = _find(name)
    context, arguments = scope.context, clause.arguments
    types = {
        column: "list" if type == "nodes" else type
        for column, type in declared.columns(mode).items()
    }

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
        return types, lambda rows: (
            (rows.slice(index, index + 1), prepare(given)())
            for index, given in enumerate(to_values(bound.column(rows)))
        )
    tables = prepare(constant(arguments[0], scope, "The options") if arguments else {})
    if mode == "write":
        context.effects.append(lambda: list(tables()))
    return types, lambda rows: [(rows, tables())]


def bind_call(clause: s.CallProcedure, scope: Scope, source: Stream) -> tuple[Scope, Stream]:
    """Bind a CALL, which joins each row so far with each of the procedure's.

    The procedure runs once, unless its options vary.
    """
    types: Mapping[str, str] = _LISTING
    calls: Calls = lambda rows: [(rows, [_listing()])]  # noqa: E731
    if clause.name:
        types, calls = _bind_procedure(clause, clause.name, scope)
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
        scope = scope.define(alias or name, Bound(reader(number), types[name.text]))
        if types[name.text] == "node":
            scope = replace(scope, nodes=(*scope.nodes, number))
    where = predicate(clause.where, scope) if clause.where else None

    def join(rows: Rows, table: Yielded) -> Iterator[Rows]:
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

    def run(_: PushdownHints) -> Iterator[Rows]:
        for batch in source(EVERYTHING):
            for rows, tables in calls(batch):
                for table in tables:
                    yield from join(rows, table)

    return scope, run
