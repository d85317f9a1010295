"""Sends columns to Neo4j in batches, and checks that every row took effect."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import polars as pl

from cliquescope.core.errors import StoreError
from cliquescope.core.names import in_backticks
from cliquescope.stores.neo4j.bolt import TooLargeError
from cliquescope.stores.neo4j.cypher import Run
from cliquescope.stores.neo4j.values import to_driver

Transact = Callable[[Callable[[Run], Any]], Any]

BATCH_ROWS = 30_000
_BATCH_VALUES = 400_000


def assignments(variable: str, names: list[str], columns: list[pl.Series]) -> str:
    """Write a SET clause that takes each property from the parameter that `parameters` gives it."""
    parts = []
    for at, (name, column) in enumerate(zip(names, columns, strict=True)):
        _, expression = to_driver(column.clear(), f"$p{at}[i]")
        parts.append(f"{variable}.{in_backticks(name)} = {expression}")
    return f"SET {', '.join(parts)}" if parts else ""


def parameters(columns: list[pl.Series]) -> dict[str, pl.Series]:
    """Name columns as the parameters that `assignments` refers to."""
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
        values = {}
        for name, column in columns.items():
            if name in used:
                values[name], _ = to_driver(column.slice(start, rows), "")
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
    """Write a clause that binds `variable` to the node of row `i`.

    Neo4j reuses ids, so an id only finds the node quickly. Its label and key decide.
    CASE hides them from the planner, which might otherwise scan the label once per row.
    """
    keyed = f" AND {variable}.{in_backticks(key)} = ${keys}[i]" if key else ""
    check = f"CASE WHEN {variable}:{pattern}{keyed} AND {condition} THEN true ELSE false END"
    return f"MATCH ({variable}) WHERE id({variable}) = ${ids}[i] AND {check}"


def find_relationship(type: str) -> str:
    """Write a clause that binds `r` by its id in `$ids`.

    It has to still have its type, and the ends `$a_ids` and `$b_ids`.
    """
    check = f"r:{in_backticks(type)} AND id(a) = $a_ids[i] AND id(b) = $b_ids[i]"
    return (
        f"MATCH (a)-[r]->(b) WHERE id(r) = $ids[i] AND CASE WHEN {check} THEN true ELSE false END"
    )
