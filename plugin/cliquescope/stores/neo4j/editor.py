"""Carries out edits of single records in one transaction, if each is still as it was read."""

from typing import Any

import polars as pl

from cliquescope.core.graph.schema import EdgeSchema
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.names import in_backticks
from cliquescope.stores.edits import (
    AddLink,
    DeleteLink,
    Edit,
    MoveLink,
    SetValue,
    StoredLink,
    StoredNode,
)
from cliquescope.stores.neo4j.batches import (
    assignments,
    find_node,
    find_relationship,
    parameters,
    send,
)
from cliquescope.stores.neo4j.cypher import Run
from cliquescope.stores.neo4j.values import to_driver


class Neo4jEditor:
    def __init__(self, snapshot: Snapshot, edits: list[Edit]) -> None:
        self._snapshot, self._edits = snapshot, edits

    def carry_out(self, run: Run) -> None:
        for edit in self._edits:
            statement, values = self._statement(edit)
            send(lambda work: work(run), statement, values)

    def _statement(self, edit: Edit) -> tuple[str, dict[str, pl.Series]]:
        values: dict[str, pl.Series] = {}
        match edit:
            case SetValue(StoredNode(table, row), name, old, new):
                found = self._node("n", table.label, row, values)
                return f"{found} {_setting('n', name, old, new, values)}", values
            case SetValue(record, name, old, new):
                assert isinstance(record, StoredLink)
                found = self._link(record, values)
                return f"{found} {_setting('r', name, old, new, values)}", values
            case MoveLink(link, ends):
                found, made = self._link(link, values), self._creating(link.table, ends, values)
                return f"{found} {made} SET made = properties(r) DELETE r", values
            case AddLink(edge_table, ends, properties):
                made, columns = self._creating(edge_table, ends, values), [*properties.values()]
                settings = assignments("made", list(properties), columns)
                return f"{made} {settings}", values | parameters(columns)
            case DeleteLink(link):
                return f"{self._link(link, values)} DELETE r", values

    def _node(self, variable: str, label: str, row: int, values: dict[str, Any]) -> str:
        """Write the clause that finds a node, and add its parameters to `values`."""
        table, ids, keys = self._snapshot.table(label), f"{variable}_ids", f"{variable}_keys"
        values[ids] = self._snapshot.handles(label).slice(row, 1)
        values[keys] = self._snapshot.keys(table).slice(row, 1)
        return find_node(variable, in_backticks(label) if label else "!%", table.key, ids, keys)

    def _link(self, link: StoredLink, values: dict[str, Any]) -> str:
        values["ids"] = pl.Series([link.handle])
        for name, label, row in zip(("a_ids", "b_ids"), link.table.ends, link.ends, strict=True):
            values[name] = self._snapshot.handles(label).slice(row, 1)
        return find_relationship(link.table.type)

    def _creating(self, table: EdgeSchema, ends: tuple[int, int], values: dict[str, Any]) -> str:
        source = self._node("source", table.source, ends[0], values)
        target = self._node("target", table.target, ends[1], values)
        return f"{source} {target} CREATE (source)-[made:{in_backticks(table.type)}]->(target)"


def _setting(
    variable: str, name: str, old: pl.Series, new: pl.Series, values: dict[str, Any]
) -> str:
    """Write the clauses that set a property if it has its old value. The first takes the lock."""
    values |= {"old": old} | parameters([new])
    stored, (_, expected) = f"{variable}.{in_backticks(name)}", to_driver(old.clear(), "$old[i]")
    is_as_read = f"{stored} IS NULL" if old.has_nulls() else f"{stored} = {expected}"
    setting = assignments(variable, [name], [new])
    return f"SET {stored} = {stored} WITH * WHERE {is_as_read} {setting}"
