"""Moves bulk data between the worker and the caller's transaction, mostly without Cypher."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from cliquescope.core.graph.schema import Detail, Edges
from cliquescope.core.values.columns import column_of, take
from cliquescope.stores.neo4j.cypher import Run
from cliquescope.stores.neo4j.cypher_transport import CypherTransport
from cliquescope.stores.neo4j.layout import TableMatch
from cliquescope.stores.neo4j.transport import EdgeRequest, NodeTableRef, Targets
from cliquescope.worker.channel import Channel, decoded
from cliquescope.worker.scan import Scan

ROWS_PER_FRAME = 65_536


def sendable(column: pl.Series) -> Any:
    """Give a column in the form that is quickest to send."""
    if column.dtype.is_numeric() and not column.has_nulls():
        return column.to_numpy()
    return column.to_list()


class JarTransport:
    """A `Transport` that takes ids from the scan, and node properties from the Java API.

    A call that reads no properties passes `all_names`, those of the whole database. They are
    enough to plan a write, and spare a pass over each table.
    """

    is_one_transaction = True

    def __init__(self, channel: Channel, scan: Scan, all_names: list[str] | None) -> None:
        self._channel, self._scan, self._all_names = channel, scan, all_names
        self._cypher = CypherTransport.within(channel.run)
        self._held: dict[tuple[str, str], list[bytes]] = {}

    def run(self, statement: str, /, **parameters: Any) -> list[tuple[Any, ...]]:
        return self._cypher.run(statement, **parameters)

    def transact(self, work: Callable[[Run], Any]) -> Any:
        return self._cypher.transact(work)

    def property_names(self, match: TableMatch) -> list[str]:
        return self._cypher.property_names(match) if self._all_names is None else self._all_names

    def _ids_of(self, label: str) -> pl.Series:
        return self._scan.tables.get(label, pl.Series(dtype=pl.Int64))

    def node_ids(self, table: NodeTableRef) -> pl.Series:
        return self._ids_of(table.label)

    def labelled_ids(self, label: str) -> pl.Series:
        return self._scan.members[label]

    def _fetch(self, label: str, name: str) -> list[bytes]:
        ids, frames = self._ids_of(label).to_numpy(), []
        for start in range(0, len(ids), ROWS_PER_FRAME):
            self._channel.send("get", name, ids[start : start + ROWS_PER_FRAME])
            frames.append(self._channel.frame())
        return frames

    def digest_of(self, label: str, name: str) -> str:
        """Digest a table's values of one property, and keep them undecoded for `node_values`."""
        self._held[label, name] = frames = self._fetch(label, name)
        return hashlib.sha256(b"".join([repr(label).encode(), *frames])).hexdigest()

    def node_values(
        self, table: NodeTableRef, names: Sequence[str]
    ) -> tuple[pl.Series, list[pl.Series]]:
        def column(name: str) -> pl.Series:
            frames = self._held.get((table.label, name)) or self._fetch(table.label, name)
            return column_of([value for frame in frames for value in decoded(frame)])

        return self.node_ids(table), list(map(column, names))

    def edges(self, request: EdgeRequest) -> Iterator[Edges]:
        if request.detail > Detail.ENDS:
            assert self._all_names is None
            return self._cypher.edges(request)
        return iter(self._scan.edges([table.name for table in request.properties], request.handles))

    def set_values(
        self, nodes: Targets, name: str, values: pl.Series, expected: pl.Series | None
    ) -> None:
        """Set a property unchecked, since its old values were read in this same transaction."""
        ids = nodes.ids.to_numpy()
        order = np.argsort(ids, kind="stable")  # Two calls then lock nodes in the same order.
        for start in range(0, len(ids), ROWS_PER_FRAME):
            part = order[start : start + ROWS_PER_FRAME]
            self._channel.send("set", name, ids[part], sendable(take(values, part)))
