"""Sends columns to Neo4j in batches, and checks that every row took effect."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import polars as pl

from cliquescope.graph.errors import StoreError
from cliquescope.stores.neo4j.bolt import TooLargeError
from cliquescope.stores.neo4j.cypher import Run, quote
from cliquescope.stores.neo4j.values import to_driver

Transact = Callable[[Callable[[Run], Any]], Any]

BATCH_ROWS = 30_000
_BATCH_VALUES = 400_000


def assignments(variable: str, names: list[str], columns: list[pl.Series]) -> str:
    """A SET clause that takes each property from the parameter that `parameters` gives it."""
    parts = [
        f"{variable}.{quote(name)} = {to_driver(column.clear(), f'$p{at}[i]')[1]}"
        for at, (name, column) in enumerate(zip(names, columns, strict=True))
    ]
    return f"SET {', '.join(parts)}" if parts else ""


def parameters(columns: list[pl.Series]) -> dict[str, pl.Series]:
    return {f"p{at}": column for at, column in enumerate(columns)}


def send(
    transact: Transact,
    statement: str | Callable[[], str],
    columns: Mapping[str, pl.Series],
    *,
    returning: str = "null",
) -> list[Any]:
    """Run a statement for each row number `i`, and collect what each row is `returning`.

    A batch that the server has no memory for is halved. One in which a row matched nothing is
    rolled back. A statement that is a function is chosen anew inside each transaction.
    """
    total = len(next(iter(columns.values())))
    collected = f"collect({returning})"

    def batch(start: int, rows: int, run: Run) -> Any:
        text = statement() if callable(statement) else statement
        used = set(re.findall(r"\$(\w+)", text))
        values = {
            name: to_driver(each.slice(start, rows), "")[0]
            for name, each in columns.items()
            if name in used
        }
        full = f"UNWIND range(0, $rows - 1) AS i {text} RETURN count(*), {collected}"
        ((count, returned),) = run(full, rows=rows, **values)
        if count != rows:
            raise StoreError(
                "Another client changed the nodes that were being written: run this again"
            )
        return returned

    found: list[Any] = []
    start, size = 0, max(1, min(BATCH_ROWS, _BATCH_VALUES // len(columns)))
    while start < total:
        rows = min(size, total - start)
        try:
            found += transact(partial(batch, start, rows))
            start += rows
        except TooLargeError:
            if rows == 1:
                raise
            size = rows // 2
    return found


def find_node(
    variable: str, pattern: str, key: str | None, ids: str, keys: str, condition: str = "true"
) -> str:
    """Neo4j reuses ids, so an id only finds the node quickly. Its label and key decide.

    CASE hides them from the planner, which might otherwise scan the label once per row.
    """
    keyed = f" AND {variable}.{quote(key)} = ${keys}[i]" if key else ""
    check = f"CASE WHEN {variable}:{pattern}{keyed} AND {condition} THEN true ELSE false END"
    return f"MATCH ({variable}) WHERE id({variable}) = ${ids}[i] AND {check}"


def find_relationship(type: str) -> str:
    """Binds `r` by its id in `$ids`, if it still has its type and the ends `$a_ids`, `$b_ids`."""
    check = f"r:{quote(type)} AND id(a) = $a_ids[i] AND id(b) = $b_ids[i]"
    return (
        f"MATCH (a)-[r]->(b) WHERE id(r) = $ids[i] AND CASE WHEN {check} THEN true ELSE false END"
    )
