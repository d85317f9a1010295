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
from cliquescope.graph.arrays import Bools, Int64s, offsets_of
from cliquescope.graph.columns import locate, narrowed, stack, take
from cliquescope.graph.derived import Derived
from cliquescope.graph.digests import among, digests_of
from cliquescope.graph.errors import StoreError, suggest
from cliquescope.graph.origins import NoOrigins, OriginLog
from cliquescope.graph.schema import Detail, Edges, EdgeSchema, NodeSchema, Property, Written
from cliquescope.stores.neo4j.bolt import TooLargeError
from cliquescope.stores.neo4j.cypher import Run, quote
from cliquescope.stores.neo4j.layout import (
    Layout,
    Match,
    label_pattern,
    read_layout,
    unique_properties,
)
from cliquescope.stores.neo4j.records import Record, read_digests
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

    links_by_key = False
    rewrites_tables = False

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
        self.origins: OriginLog = NoOrigins()
        self._digests: dict[tuple[str | None, ...], Int64s] = {}

        def find_layout() -> Layout:
            return read_layout(self._run, [] if in_transaction else unique_properties(run), keys)

        self.layout = layout = layout or derived.remember(
            "parsed layout",
            frozenset([stamp]),
            lambda: Layout.from_json(self._noted("layout", find_layout)),
        )
        self.node_tables = [
            NodeSchema(
                label,
                layout.keys.get(label),
                stamp,
                tuple(layout.further_labels.get(label, ())),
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
        return {
            name
            for record in self.layout.records
            if (name := record.written or record.writing or record.property)
            and _applies_to(record, table)
        }

    def unscored(self, table: NodeSchema) -> set[str]:
        records = self.layout.records
        return {each.unscored for each in records if each.unscored and each.label == table.label}

    def written_records(self, name: str, table: NodeSchema) -> list[Written]:
        found = []
        for record in self.layout.records:
            if name in (record.written, record.property) and _applies_to(record, table):
                digests = None
                if record.written:
                    digests = self.digests(label=record.label, written=name, key=record.key)
                found.append(Written(str(record.label), record.key, digests))
        return found

    def digests(self, **fields: str | None) -> Int64s:
        if (entry := (*fields, *fields.values())) not in self._digests:
            self._digests[entry] = read_digests(self._run, **fields)
        return self._digests[entry]

    def was_loaded(self, table: NodeSchema, keys: pl.Series) -> Bools:
        return among(digests_of(keys), self.digests(loaded=table.label, key=table.key))

    def unfinished(self) -> list[str]:
        writes_first = sorted(
            (each.label is None, each.unfinished) for each in self.layout.records if each.unfinished
        )
        return list(dict.fromkeys(work for _, work in writes_first))

    def _match(self, table: NodeSchema | EdgeSchema) -> Match:
        return self.layout.match(table.label if isinstance(table, NodeSchema) else table.name)

    def properties(self, table: NodeSchema | EdgeSchema) -> Mapping[str, Property]:
        match = self._match(table)
        statement = f"""{match.text} WITH DISTINCT keys(n) AS names
            UNWIND names AS name RETURN DISTINCT name"""
        names = self._noted(
            statement, lambda: sorted(name for (name,) in self._run(statement, **match.parameters))
        )
        key = [table.key] if isinstance(table, NodeSchema) and table.key else []
        return dict.fromkeys([*key, *names], Property(None, self.stamp))

    def _ids(self, match: Match) -> pl.Series:
        def read() -> pl.Series:
            ((ids,),) = self._run(f"{match.text} RETURN collect(id(n))", **match.parameters)
            return pl.Series(ids, dtype=pl.Int64).unique().sort()

        return self._derived.remember(("ids", match.text), frozenset([self.stamp]), read)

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
                match = self._match(table)
                ((found, *values),) = self._run(f"{match.text} {lists}", **match.parameters)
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
        return self._ids(Match(f"MATCH (n:{quote(label)})", {}))

    def read_edges(
        self, tables: Sequence[EdgeSchema], handles: Callable[[str], pl.Series], detail: Detail
    ) -> Iterator[Edges]:
        """One pass over a label's relationships of a type serves all the labels they reach."""
        groups: dict[tuple[str, str], list[EdgeSchema]] = {}
        for table in tables:
            groups.setdefault((table.type, table.source), []).append(table)
        names = {
            each: list(self.properties(each)) if detail >= Detail.PROPERTIES else []
            for each in tables
        }
        read = {
            key: sorted({name for each in group for name in names[each]})
            for key, group in groups.items()
        }
        labels = sorted({label for each in tables for label in (each.source, each.target)})
        ids = dict(zip(labels, self._map(handles, labels), strict=True))
        jobs = [
            self._edge_job(group, read[key], ids[key[1]], detail) for key, group in groups.items()
        ]
        everyone = pl.concat(ids.values(), rechunk=True)
        sizes = np.array([len(each) for each in ids.values()])
        starts = offsets_of(sizes).astype(np.int32)
        # Place -1, for a node that is unknown, gets a label number of its own.
        owners = np.repeat(np.arange(len(labels) + 1, dtype=np.int32), [*sizes, 1])
        found = {}
        for (key, group), (sources, targets, *columns) in zip(
            groups.items(), self._columns(jobs), strict=True
        ):
            own_ids = columns.pop(0).to_numpy() if detail is Detail.HANDLES else None
            near, far = locate(sources, ids[key[1]]), locate(targets, everyone)
            reached = owners.take(far)
            for table in group:
                number = labels.index(table.target)
                rows = np.flatnonzero(reached == number)
                values = {
                    name: narrowed(take(columns[read[key].index(name)], rows))
                    for name in names[table]
                }
                ends = near.take(rows), far.take(rows) - starts[number]
                found[table] = Edges(*ends, values, None if own_ids is None else own_ids[rows])
        return map(found.__getitem__, tables)

    def _edge_job(
        self, group: list[EdgeSchema], names: list[str], ids: pl.Series, detail: Detail
    ) -> _Job:
        kind, source = quote(group[0].type), group[0].source
        reached = [each for each in self.edge_tables if each.name[:2] == group[0].name[:2]]
        target = (
            ""
            if len(group) == len(reached)
            else ":" + "|".join(f"({label_pattern(each.target)})" for each in group)
        )
        start = f":{quote(source)}" if source else ""
        ((count,),) = self._run(f"MATCH ({start})-[r:{kind}]->() RETURN count(r)")
        size = min(
            _NODES_PER_CHUNK, _VALUES_PER_CHUNK * len(ids) // max(1, count * (1 + len(names)))
        )

        statement = f"UNWIND $ids AS i MATCH (a)-[r:{kind}]->(b{target}) WHERE id(a) = i "
        lists = ["[r IN items | id(r)] AS handles"] if detail is Detail.HANDLES else []
        id_lists = 2 + len(lists)
        if names:
            lists.append(_property_lists(names))
        if lists:
            statement += "WITH collect(i) AS s, collect(id(b)) AS t, collect(r) AS items "
            statement += f"RETURN s, t, {', '.join(lists)}"
        else:
            statement += "RETURN collect(i), collect(id(b))"
        return _Job(statement, ids.sort(), max(1, size), id_lists)


def _property_lists(names: Sequence[str]) -> str:
    return ", ".join(f"[x IN items | x.{quote(name)}] AS c{at}" for at, name in enumerate(names))


def _applies_to(record: Record, table: NodeSchema) -> bool:
    """Keys are unique only within a table, while an id follows its node to another."""
    by_id = record.key is None and record.label in table.further_labels
    return record.label == table.label or by_id
