"""Applies loads and write-backs to Neo4j, and records there whether they finished."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import polars as pl

from cliquescope.graph.columns import locate, stack, take
from cliquescope.graph.snapshot import Snapshot
from cliquescope.stores.changes import Changes
from cliquescope.stores.merge_edges import EdgeChanges
from cliquescope.stores.merge_nodes import NodeChanges
from cliquescope.stores.neo4j.batches import (
    BATCH_ROWS,
    Transact,
    assignments,
    find_node,
    parameters,
    send,
)
from cliquescope.stores.neo4j.cypher import RESERVED_LABEL, Run, quote
from cliquescope.stores.neo4j.layout import Layout
from cliquescope.stores.write_back import PropertyChanges

_RECORD = f"(r:{RESERVED_LABEL} {{%s}})"


class Neo4jWriter:
    def __init__(self, transact: Transact, snapshot: Snapshot, layout: Layout) -> None:
        self._transact, self._snapshot, self._layout = transact, snapshot, layout

    def _run(self, statement: str, **values: object) -> list[tuple[int, ...]]:
        rows: list[tuple[int, ...]] = self._transact(lambda run: run(statement, **values))
        return rows

    def _until_done(self, match: str, change: str) -> None:
        """Change whatever still matches, a batch at a time."""
        while self._run(f"{match} WITH x LIMIT {BATCH_ROWS} {change} RETURN count(*)") != [(0,)]:
            pass

    def _widen(self, match: str, names: list[str]) -> None:
        for name in map(quote, names):
            self._until_done(
                f"{match} WHERE x.{name} IS :: INTEGER NOT NULL",
                f"SET x.{name} = toFloat(x.{name})",
            )

    # Loads

    def load(self, changes: Changes, ids_hold: Callable[[], bool]) -> None:
        """A record per table says that it is unfinished. A load that covers the table clears it."""
        work = [f"load of {each}" for each in changes.tables]
        record = _RECORD % "unfinished: name"
        self._run(f"UNWIND $work AS name MERGE {record}", work=work)
        ids = {label: self._load_nodes(each) for label, each in changes.nodes.items()}
        alike: dict[object, list[EdgeChanges]] = {}
        for edges in changes.edges:
            kind, source, target = map(quote, edges.name)
            match = f"MATCH (:{source})-[x:{kind}]->(:{target})"
            if edges.clear:
                self._until_done(match, "DELETE x")
            self._widen(match, edges.widened)
            kinds = tuple((name, each.dtype) for name, each in edges.added.properties.items())
            alike.setdefault((kind, source, kinds), []).append(edges)
        for tables in alike.values():
            self._load_edges(tables, changes, ids, ids_hold)
        self._run(f"UNWIND $work AS name MATCH {record} DELETE r", work=work)

    def _load_nodes(self, nodes: NodeChanges) -> pl.Series:
        """Returns the ids of all the label's nodes, in the order of `nodes.keys`."""
        label, stored = quote(nodes.label), nodes.label in self._snapshot.table_number
        ids = self._snapshot.handles(nodes.label) if stored else pl.Series(dtype=pl.Int64)
        # A property that a load sets is the user's from then on.
        record = _RECORD % "label: $label"
        self._run(
            f"MATCH {record} WHERE r.property IN $names DELETE r",
            label=nodes.label,
            names=list(nodes.added),
        )
        self._widen(f"MATCH (x:{label})", nodes.widened)
        if len(nodes.updated) > 1:
            (_, *names), (keys, *columns) = list(nodes.updated), list(nodes.updated.values())
            match = find_node("n", label, nodes.key, "ids", "keys")
            found = {"ids": take(ids, locate(keys, nodes.stored_keys)), "keys": keys}
            statement = f"{match} {assignments('n', names, columns)}"
            send(self._transact, statement, found | parameters(columns))
        columns = list(nodes.added.values())
        statement = f"CREATE (n:{label}) {assignments('n', list(nodes.added), columns)}"
        created = send(self._transact, statement, parameters(columns), returning="id(n)")
        return pl.concat([ids, pl.Series(created, dtype=pl.Int64)])

    def _load_edges(
        self,
        tables: list[EdgeChanges],
        changes: Changes,
        ids: dict[str, pl.Series],
        ids_hold: Callable[[], bool],
    ) -> None:
        """Load tables that differ only in their target label.

        A commit costs the server most per node that it touches, so each source node's
        relationships go in together, whatever they reach.
        """
        kind, source, _ = tables[0].name
        ends = [changes.nodes[label] for label in (source, *(each.name[2] for each in tables))]
        sources = np.concatenate([each.added.source for each in tables])
        order = pl.Series(sources).arg_sort().to_numpy()

        def column(parts: Iterable[pl.Series]) -> pl.Series:
            return take(stack(list(parts)), order)

        names = list(tables[0].added.properties)
        properties = [column(each.added.properties[name] for each in tables) for name in names]
        values = parameters(properties) | {
            "a": take(ids[source], sources[order]),
            "a_key": take(ends[0].keys, sources[order]),
            "b": column(take(ids[each.name[2]], each.added.target) for each in tables),
            "b_key": column(
                take(changes.nodes[each.name[2]].keys, each.added.target) for each in tables
            ),
            "b_end": column(
                pl.repeat(at, len(each.added.target), eager=True)
                for at, each in enumerate(tables, 1)
            ),
        }
        # CASE hides the check from the planner, which might otherwise scan a label once per row.
        statement = f"""MATCH (a) WHERE id(a) = $a[i] MATCH (b) WHERE id(b) = $b[i]
            AND CASE WHEN $ids_hold THEN true
                ELSE $labels[0] IN labels(a) AND a[$keys[0]] = $a_key[i]
                AND $labels[$b_end[i]] IN labels(b) AND b[$keys[$b_end[i]]] = $b_key[i] END
            CREATE (a)-[r:{quote(kind)}]->(b) {assignments("r", names, properties)}"""
        constants = {"labels": [each.label for each in ends], "keys": [each.key for each in ends]}

        def transact(work: Callable[[Run], object]) -> object:
            return self._transact(lambda run: work(partial(run, ids_hold=ids_hold(), **constants)))

        send(transact, statement, values)

    # Write-backs

    def write_property(self, changes: PropertyChanges, *, by_key: bool) -> None:
        name, labels = changes.name, [each.table.label for each in changes.tables]
        records = f"UNWIND $labels AS label MERGE {_RECORD % 'label: label, property: $name'}"
        self._run(
            f"{records} SET r.unfinished = 'write of ' + label + '.' + $name",
            labels=labels,
            name=name,
        )
        for table, rows, values, _ in changes.tables:
            found = {"ids": take(self._snapshot.handles(table.label), rows)}
            if by_key:
                found["keys"] = take(self._snapshot.keys(table), rows)
            match = find_node(
                "n", self._layout.pattern(table.label), table.key if by_key else None, "ids", "keys"
            )
            send(
                self._transact,
                f"{match} {assignments('n', [name], [values])}",
                found | parameters([values]),
            )
        emptied = [each.table.label for each in changes.tables if each.emptied]
        self._run(
            f"{records} REMOVE r.unfinished WITH r WHERE r.label IN $emptied DELETE r",
            labels=labels,
            name=name,
            emptied=emptied,
        )
