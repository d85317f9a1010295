"""Reads a snapshot's data from Neo4j, as lists of bounded size.

Each statement is read-committed, so a node may appear, vanish or repeat between two of them.
"""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from cliquescope.graph import tasks
from cliquescope.graph.arrays import Int64s, offsets_of
from cliquescope.graph.columns import column_of, locate, stack, take
from cliquescope.graph.derived import Derived
from cliquescope.graph.errors import StoreError, suggest
from cliquescope.graph.schema import Edges, EdgeSchema, NodeSchema, Property
from cliquescope.stores.neo4j.bolt import TooLargeError
from cliquescope.stores.neo4j.cypher import Run, quote
from cliquescope.stores.neo4j.layout import Layout, read_layout, unique_properties
from cliquescope.stores.neo4j.values import from_driver

_VALUES_PER_CHUNK = 300_000
_NODES_PER_CHUNK = 40_000


class _Job(NamedTuple):
    """A statement that takes node `$ids` and returns one row of lists: of ids, then of values."""

    statement: str
    ids: pl.Series
    chunk: int
    id_lists: int


class Neo4jReader:
    """A node's handle is its internal id, which holds for as long as the revision does."""

    def __init__(
        self,
        run: Run,
        stamp: str,
        derived: Derived,
        keys: Mapping[str, str],
        *,
        in_transaction: bool = False,
        layout: Layout | None = None,
    ) -> None:
        """A transaction takes one statement at a time, and cannot list constraints for keys."""
        self._runner, self.stamp, self._derived = run, stamp, derived
        self._map = map if in_transaction else tasks.run
        self._given_keys = () if in_transaction else keys
        self.statements = 0
        self.columns_read: dict[NodeSchema, set[str]] = {}

        def find_layout() -> Layout:
            return read_layout(
                self._run, keys if in_transaction else {**dict(unique_properties(run)), **keys}
            )

        self.layout = layout = layout or Layout(*self._noted("layout", find_layout))
        self.node_tables = [
            NodeSchema(
                label,
                layout.keys.get(label),
                stamp,
                layout.further_labels(label),
                tuple(layout.label_order),
            )
            for label in {*layout.sizes, *layout.keys}
        ]
        self.edge_tables = [
            EdgeSchema(kind, source, target, stamp) for kind, source, target in layout.connections
        ]

    def _run(self, statement: str, /, **parameters: Any) -> list[tuple[Any, ...]]:
        self.statements += 1
        return self._runner(statement, **parameters)

    def _noted(self, name: str, find: Callable[[], Any]) -> Any:
        """Keep a small fact about this revision between calls and processes."""
        entry = name, frozenset([self.stamp])
        if (kept := self._derived.get(*entry)) is None:
            self._derived.put(*entry, kept := (pl.Series([json.dumps(find())]),))
        return json.loads(kept[0][0])

    def written(self, table: NodeSchema) -> set[str]:
        return self._recorded(table, "property")

    def unscored(self, table: NodeSchema) -> set[str]:
        return self._recorded(table, "unscored")

    def _recorded(self, table: NodeSchema, field: str) -> set[str]:
        labels = table.label, *table.further_labels
        return {
            each[field]
            for each in self.layout.records
            if field in each and each.get("label") in labels
        }

    def owners(self, name: str) -> dict[str, bool]:
        return {
            each["label"]: "unfinished" not in each
            for each in self.layout.records
            if each.get("property") == name
        }

    def unfinished(self) -> list[str]:
        return [each["unfinished"] for each in self.layout.records if "unfinished" in each]

    def _match(self, table: NodeSchema | EdgeSchema) -> str:
        pattern = self.layout.pattern
        if isinstance(table, NodeSchema):
            return f"MATCH (n:{pattern(table.label)})"
        return (
            f"MATCH (:{pattern(table.source)})-[n:{quote(table.type)}]->(:{pattern(table.target)})"
        )

    def properties(self, table: NodeSchema | EdgeSchema) -> Mapping[str, Property]:
        statement = f"""{self._match(table)} WITH DISTINCT keys(n) AS names
            UNWIND names AS name RETURN DISTINCT name"""
        names = self._noted(statement, lambda: sorted(name for (name,) in self._run(statement)))
        key = [table.key] if isinstance(table, NodeSchema) and table.key else []
        return dict.fromkeys([*key, *names], Property(None, self.stamp))

    def _ids(self, match: str) -> pl.Series:
        def read() -> pl.Series:
            return (
                pl.Series(self._run(f"{match} RETURN collect(id(n))")[0][0], dtype=pl.Int64)
                .unique()
                .sort()
            )

        return self._derived.remember(("ids", match), frozenset([self.stamp]), read)

    def _lists(self, job: _Job, ids: Int64s) -> list[list[pl.Series]]:
        """Run a job on some of its nodes, in halves if the server lacks the memory."""
        try:
            (row,) = self._run(job.statement, ids=ids.tolist())
        except TooLargeError:
            if len(ids) == 1:
                raise
            return [part for half in np.array_split(ids, 2) for part in self._lists(job, half)]
        found = [pl.Series(each, dtype=pl.Int64) for each in row[: job.id_lists]]
        return [[*found, *map(from_driver, row[job.id_lists :])]]

    def _columns(self, jobs: Sequence[_Job]) -> Iterator[list[pl.Series]]:
        """Each job's whole columns."""
        pieces = [
            (number, job.ids.slice(start, job.chunk).to_numpy())
            for number, job in enumerate(jobs)
            for start in range(0, max(1, len(job.ids)), job.chunk)
        ]
        chunks: list[list[list[pl.Series]]] = [[] for _ in jobs]
        outcomes = self._map(lambda piece: self._lists(jobs[piece[0]], piece[1]), pieces)
        for (number, _), parts in zip(pieces, outcomes, strict=True):
            chunks[number] += parts
        return ([stack(column) for column in zip(*parts, strict=True)] for parts in chunks)

    def _read(self, table: NodeSchema, names: Sequence[str]) -> tuple[pl.Series, list[pl.Series]]:
        # A list comprehension keeps the nulls that `collect` would drop.
        lists = f"WITH collect(n) AS items RETURN [n IN items | id(n)], {_property_lists(names)}"
        if self.layout.sizes.get(table.label, 0) * len(names) <= _VALUES_PER_CHUNK:
            with suppress(TooLargeError):  # Chunks can be halved.
                ((found, *values),) = self._run(f"{self._match(table)} {lists}")
                return pl.Series(found, dtype=pl.Int64), list(map(from_driver, values))
        statement = f"UNWIND $ids AS i MATCH (n) WHERE id(n) = i {lists}"
        size = min(_NODES_PER_CHUNK, _VALUES_PER_CHUNK // len(names))
        ((ids, *columns),) = self._columns(
            [_Job(statement, self._ids(self._match(table)), size, 1)]
        )
        return ids, columns

    def read_keys(self, table: NodeSchema) -> tuple[pl.Series, pl.Series]:
        if table.key is None:
            return (ids := self._ids(self._match(table))), ids
        ids, (keys,) = self._read(table, [table.key])
        if len(keys) and keys.null_count() == len(keys) and table.label in self._given_keys:
            hint = suggest(table.key, self.properties(table).keys() - {table.key}, "properties")
            raise StoreError(f"No {table.label} has the key `{table.key}`", hint)
        return ids, keys

    def read_columns(
        self, table: NodeSchema, names: Sequence[str]
    ) -> tuple[pl.Series, list[pl.Series]]:
        self.columns_read.setdefault(table, set()).update(names)
        return self._read(table, names)

    def read_members(self, table: NodeSchema, label: str) -> pl.Series:
        return self._ids(f"MATCH (n:{quote(label)})")

    def read_edges(
        self, tables: Sequence[EdgeSchema], handles: Callable[[str], pl.Series], properties: bool
    ) -> Iterator[Edges]:
        """One pass over a label's relationships of a type serves all the labels they reach."""
        groups: dict[tuple[str, str], list[EdgeSchema]] = {}
        for table in tables:
            groups.setdefault((table.type, table.source), []).append(table)
        names = {each: list(self.properties(each)) if properties else [] for each in tables}
        read = {
            key: sorted({name for each in group for name in names[each]})
            for key, group in groups.items()
        }
        labels = sorted({label for each in tables for label in (each.source, each.target)})
        ids = dict(zip(labels, self._map(handles, labels), strict=True))
        jobs = [self._edge_job(group, read[key], ids[key[1]]) for key, group in groups.items()]
        everyone = pl.concat(ids.values(), rechunk=True)
        sizes = np.array([len(each) for each in ids.values()])
        starts = offsets_of(sizes).astype(np.int32)
        # Place -1, for a node that is unknown, gets a label number of its own.
        owners = np.repeat(np.arange(len(labels) + 1, dtype=np.int32), [*sizes, 1])
        found = {}
        for (key, group), (sources, targets, *columns) in zip(
            groups.items(), self._columns(jobs), strict=True
        ):
            near, far = locate(sources, ids[key[1]]), locate(targets, everyone)
            reached = owners.take(far)
            for table in group:
                number = labels.index(table.target)
                rows = np.flatnonzero(reached == number)
                values = {
                    name: _narrowed(take(columns[read[key].index(name)], rows))
                    for name in names[table]
                }
                found[table] = Edges(near.take(rows), far.take(rows) - starts[number], values)
        return map(found.__getitem__, tables)

    def _edge_job(self, group: list[EdgeSchema], names: list[str], ids: pl.Series) -> _Job:
        kind, source = quote(group[0].type), group[0].source
        reached = [each for each in self.edge_tables if each.name[:2] == group[0].name[:2]]
        target = (
            ""
            if len(group) == len(reached)
            else ":" + "|".join(f"({self.layout.pattern(each.target)})" for each in group)
        )
        start = f":{quote(source)}" if source else ""
        ((count,),) = self._run(f"MATCH ({start})-[r:{kind}]->() RETURN count(r)")
        size = min(
            _NODES_PER_CHUNK, _VALUES_PER_CHUNK * len(ids) // max(1, count * (1 + len(names)))
        )

        statement = f"UNWIND $ids AS i MATCH (a)-[r:{kind}]->(b{target}) WHERE id(a) = i "
        if names:
            statement += "WITH collect(i) AS s, collect(id(b)) AS t, collect(r) AS items "
            statement += f"RETURN s, t, {_property_lists(names)}"
        else:
            statement += "RETURN collect(i), collect(id(b))"
        return _Job(statement, ids.sort(), max(1, size), 2)


def _property_lists(names: Sequence[str]) -> str:
    return ", ".join(f"[x IN items | x.{quote(name)}] AS c{at}" for at, name in enumerate(names))


def _narrowed(column: pl.Series) -> pl.Series:
    """Part of a mixed column may have one type."""
    return column_of(column.to_list()) if column.dtype == pl.Object else column
