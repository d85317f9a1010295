"""Moves bulk data with Cypher alone, as lists of bounded size.

Each statement is read-committed, so a node may appear, vanish or repeat between two of them.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from cliquescope.core.arrays import Int64s, offsets_of
from cliquescope.core.graph.schema import Detail, Edges, EdgeSchema
from cliquescope.core.names import in_backticks
from cliquescope.core.runtime import tasks
from cliquescope.core.values.columns import locate, narrowed, stack, take
from cliquescope.stores.conform import is_blank
from cliquescope.stores.neo4j.batches import Transact, assignments, find_node, parameters, send
from cliquescope.stores.neo4j.bolt import TooLargeError
from cliquescope.stores.neo4j.cypher import Run
from cliquescope.stores.neo4j.layout import TableMatch, label_pattern
from cliquescope.stores.neo4j.transport import EdgeRequest, NodeTableRef, Targets
from cliquescope.stores.neo4j.values import from_driver

_VALUES_PER_CHUNK = 300_000
_NODES_PER_CHUNK = 40_000


class _ChunkedRead(NamedTuple):
    """A statement that takes node `$ids` and returns one row of lists: of ids, then of values."""

    statement: str
    ids: pl.Series
    chunk: int
    id_lists: int


def finder(nodes: Targets, condition: str = "true") -> tuple[str, dict[str, pl.Series]]:
    """Write a clause that binds `n` to each node in turn, and give the columns that it needs."""
    columns = {"ids": nodes.ids}
    if nodes.keys is not None:
        columns["keys"] = nodes.keys
    return find_node("n", label_pattern(nodes.label), nodes.key, "ids", "keys", condition), columns


class CypherTransport:
    """A `Transport` for anything that runs statements. It lasts for one state of the data."""

    def __init__(self, run: Run, transact: Transact, *, is_one_transaction: bool = False) -> None:
        self._run, self._transact = run, transact
        self.is_one_transaction = is_one_transaction
        self.statements_read = 0
        # A transaction takes one statement at a time.
        self._map = map if is_one_transaction else tasks.run
        self._ids_read: dict[str, pl.Series] = {}

    @classmethod
    def within(cls, run: Run) -> CypherTransport:
        """Read and write in a transaction that is open already."""
        return cls(run, lambda work: work(run), is_one_transaction=True)

    def run(self, statement: str, /, **parameters: Any) -> list[tuple[Any, ...]]:
        self.statements_read += 1
        return self._run(statement, **parameters)

    def transact(self, work: Callable[[Run], Any]) -> Any:
        return self._transact(work)

    def set_values(
        self, nodes: Targets, name: str, values: pl.Series, expected: pl.Series | None
    ) -> None:
        condition, old = "true", {}
        if expected is not None:
            condition = f"n.{in_backticks(name)} IS NULL"
            if not is_blank(expected):
                condition, old = (
                    f"({condition} OR n.{in_backticks(name)} = $old[i])",
                    {"old": expected},
                )
        match, columns = finder(nodes, condition)
        statement = f"{match} {assignments('n', [name], [values])}"
        send(self._transact, statement, columns | old | parameters([values]))

    def property_names(self, match: TableMatch) -> list[str]:
        statement = f"""{match.text} WITH DISTINCT keys(n) AS names
            UNWIND names AS name RETURN DISTINCT name"""
        return sorted(name for (name,) in self.run(statement, **match.parameters))

    def node_ids(self, table: NodeTableRef) -> pl.Series:
        return self._ids(table.match)

    def labelled_ids(self, label: str) -> pl.Series:
        return self._ids(TableMatch(f"MATCH (n:{in_backticks(label)})", {}))

    def _ids(self, match: TableMatch) -> pl.Series:
        if match.text not in self._ids_read:
            ((ids,),) = self.run(f"{match.text} RETURN collect(id(n))", **match.parameters)
            self._ids_read[match.text] = pl.Series(ids, dtype=pl.Int64).unique().sort()
        return self._ids_read[match.text]

    def node_values(
        self, table: NodeTableRef, names: Sequence[str]
    ) -> tuple[pl.Series, list[pl.Series]]:
        # A list comprehension keeps the nulls that `collect` would drop.
        lists = f"WITH collect(n) AS items RETURN [n IN items | id(n)], {_property_lists(names)}"
        if table.size * len(names) <= _VALUES_PER_CHUNK:
            with suppress(TooLargeError):  # Chunks can be halved.
                match = table.match
                ((found, *values),) = self.run(f"{match.text} {lists}", **match.parameters)
                return pl.Series(found, dtype=pl.Int64), list(map(from_driver, values))
        statement = f"UNWIND $ids AS i MATCH (n) WHERE id(n) = i {lists}"
        size = min(_NODES_PER_CHUNK, _VALUES_PER_CHUNK // len(names))
        ((ids, *columns),) = self._columns([_ChunkedRead(statement, self.node_ids(table), size, 1)])
        return ids, columns

    def _lists(self, job: _ChunkedRead, ids: Int64s) -> list[list[pl.Series]]:
        """Run a job on some of its nodes, in halves if the server lacks the memory."""
        try:
            (row,) = self.run(job.statement, ids=ids.tolist())
        except TooLargeError:
            if len(ids) == 1:
                raise
            return [part for half in np.array_split(ids, 2) for part in self._lists(job, half)]
        found = [pl.Series(id_list, dtype=pl.Int64) for id_list in row[: job.id_lists]]
        return [[*found, *map(from_driver, row[job.id_lists :])]]

    def _columns(self, jobs: Sequence[_ChunkedRead]) -> Iterator[list[pl.Series]]:
        """Read all chunks of some jobs side by side, and give each job's whole columns."""

        def read(piece: tuple[int, Int64s]) -> list[list[pl.Series]]:
            number, ids = piece
            return self._lists(jobs[number], ids)

        pieces = [
            (number, job.ids.slice(start, job.chunk).to_numpy())
            for number, job in enumerate(jobs)
            for start in range(0, max(1, len(job.ids)), job.chunk)
        ]
        chunks: list[list[list[pl.Series]]] = [[] for _ in jobs]
        outcomes = self._map(read, pieces)
        for (number, _), parts in zip(pieces, outcomes, strict=True):
            chunks[number] += parts
        return ([stack(column) for column in zip(*parts, strict=True)] for parts in chunks)

    def edges(self, request: EdgeRequest) -> Iterator[Edges]:
        """Read each table, in one pass for all that share their type and their source."""
        names, detail, handles, *_ = request
        tables = list(names)
        groups: dict[tuple[str, str], list[EdgeSchema]] = {}
        for table in tables:
            groups.setdefault((table.type, table.source), []).append(table)
        read = {
            key: sorted({name for table in group for name in names[table]})
            for key, group in groups.items()
        }
        labels = sorted({label for table in tables for label in table.ends})
        ids = dict(zip(labels, self._map(handles, labels), strict=True))
        jobs = [
            self._edge_job(group, read[type, source], ids[source], request)
            for (type, source), group in groups.items()
        ]
        everyone = pl.concat(ids.values(), rechunk=True)
        sizes = np.array([len(label_ids) for label_ids in ids.values()])
        starts = offsets_of(sizes).astype(np.int32)
        # Place -1, for a node that is unknown, gets a label number of its own.
        owners = np.repeat(np.arange(len(labels) + 1, dtype=np.int32), [*sizes, 1])
        found = {}
        for ((type, source), group), (sources, targets, *columns) in zip(
            groups.items(), self._columns(jobs), strict=True
        ):
            own_ids = columns.pop(0).to_numpy() if detail is Detail.HANDLES else None
            near, far = locate(sources, ids[source]), locate(targets, everyone)
            reached = owners.take(far)
            for table in group:
                number = labels.index(table.target)
                rows = np.flatnonzero(reached == number)
                values = {
                    name: narrowed(take(columns[read[type, source].index(name)], rows))
                    for name in names[table]
                }
                ends = near.take(rows), far.take(rows) - starts[number]
                found[table] = Edges(*ends, values, None if own_ids is None else own_ids[rows])
        return map(found.__getitem__, tables)

    def _edge_job(
        self, group: list[EdgeSchema], names: list[str], ids: pl.Series, request: EdgeRequest
    ) -> _ChunkedRead:
        """Write the read of some tables that share their type and their source."""
        kind, source = in_backticks(group[0].type), group[0].source
        reached = [
            table
            for table in request.all_tables
            if (table.type, table.source) == (group[0].type, source)
        ]
        target = ""
        if len(group) != len(reached):
            target = ":" + "|".join(f"({label_pattern(table.target)})" for table in group)
        start = f":{in_backticks(source)}" if source else ""
        ((count,),) = self.run(f"MATCH ({start})-[r:{kind}]->() RETURN count(r)")
        size = min(
            _NODES_PER_CHUNK, _VALUES_PER_CHUNK * len(ids) // max(1, count * (1 + len(names)))
        )

        statement = f"UNWIND $ids AS i MATCH (a)-[r:{kind}]->(b{target}) WHERE id(a) = i "
        lists = ["[r IN items | id(r)] AS handles"] if request.detail is Detail.HANDLES else []
        id_lists = 2 + len(lists)
        if names:
            lists.append(_property_lists(names))
        if lists:
            statement += "WITH collect(i) AS s, collect(id(b)) AS t, collect(r) AS items "
            statement += f"RETURN s, t, {', '.join(lists)}"
        else:
            statement += "RETURN collect(i), collect(id(b))"
        sources = ids if request.sources is None else request.sources
        return _ChunkedRead(statement, sources.sort(), max(1, size), id_lists)


def _property_lists(names: Sequence[str]) -> str:
    return ", ".join(
        f"[x IN items | x.{in_backticks(name)}] AS c{at}" for at, name in enumerate(names)
    )
