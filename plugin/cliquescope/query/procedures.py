"""Binds CALL and SHOW PROCEDURES."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl

from cliquescope.graph.errors import QueryError, suggest
from cliquescope.graph.options import read_map
from cliquescope.graph.snapshot import Snapshot
from cliquescope.procedures import Procedures
from cliquescope.procedures.registry import PROCEDURES, Procedure
from cliquescope.query import syntax as s
from cliquescope.query.binder import constant, predicate
from cliquescope.query.rows import BATCH_ROWS, EVERYTHING, Demand, Rows, Stream
from cliquescope.query.scope import Bound, Context, Scope, located, reader
from cliquescope.query.values import from_values, node_column
from cliquescope.stores.write_back import WriteBack

Table = Callable[[], Mapping[str, pl.Series]]

_LISTING = {
    "name": "text",
    "description": "text",
    "mode": "text",
    "options": "list",
    "yields": "list",
}


class _InQuery(Procedures):
    def __init__(self, context: Context) -> None:
        self._context = context

    def _read(self) -> AbstractContextManager[Snapshot]:
        return nullcontext(self._context.snapshot)

    def _write(self, write: WriteBack) -> int:
        return self._context.store.write(write)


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


def _bind_table(
    clause: s.CallProcedure, name: s.Name, scope: Scope
) -> tuple[Mapping[str, str], Table]:
    known = _callable()
    if name.text not in known:
        hint = suggest(name.text, known, "procedures")
        raise QueryError(
            f"There is no procedure `{name.text}`",
            f"{hint} `SHOW PROCEDURES` lists them.",
            name.span,
        )
    declared, mode = known[name.text]
    with located((clause.arguments or [name])[0].span):
        given = constant(clause.arguments[0], scope, "The options") if clause.arguments else {}
        if not isinstance(given, dict) or len(clause.arguments) > 1:
            raise QueryError(
                "A procedure takes one map of options",
                "write it like {nodeLabels: ['Person']}, with no graph name.",
            )
        options = read_map(declared.options(mode), given)
    name_written, overwrite = options.pop("write_property", ""), options.pop("overwrite", False)

    def run() -> Mapping[str, pl.Series]:
        with located(clause.span):
            result = declared.method(_InQuery(scope.context), **options)
        if mode == "stream":
            return {"node": node_column(result.ids), **result.values}
        stats = result.write(name_written, overwrite=overwrite) if mode == "write" else result.stats
        return {column: from_values([value]) for column, value in stats.items()}

    return declared.columns(mode), cache(run)


def bind_call(clause: s.CallProcedure, scope: Scope, source: Stream) -> tuple[Scope, Stream]:
    """The procedure runs once, and each of its rows joins each row so far."""
    types, table = _bind_table(clause, clause.name, scope) if clause.name else (_LISTING, _listing)
    if is_write(clause):
        scope.context.effects.append(table)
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

    def run(_: Demand) -> Iterator[Rows]:
        for rows in source(EVERYTHING):
            values = table()
            called = Rows(
                {number: values[name] for number, name in columns.items()},
                len(next(iter(values.values()))),
            )
            for start in range(0, rows.height * called.height, BATCH_ROWS):
                pairs = np.arange(start, min(start + BATCH_ROWS, rows.height * called.height))
                joined = rows.take(pairs // called.height).extend(
                    called.take(pairs % called.height).columns
                )
                joined = joined.filter(where(joined)) if where else joined
                if joined.height:
                    yield joined

    return scope, run
