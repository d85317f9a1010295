"""How bulk data travels between Neo4j and this process.

The Bolt store and the plugin share their reader and writer, and differ only in their transport.
`CypherTransport` sends statements, and the plugin's also uses the server's Java API.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import polars as pl

from cliquescope.core.graph.schema import Detail, Edges, EdgeSchema
from cliquescope.stores.neo4j.cypher import Run
from cliquescope.stores.neo4j.layout import TableMatch


class NodeTableRef(NamedTuple):
    """The nodes with one primary label."""

    label: str
    match: TableMatch
    size: int


class EdgeRequest(NamedTuple):
    """Some tables of relationships to read."""

    properties: Mapping[EdgeSchema, list[str]]
    """Each table, in order, with the properties to read of it."""
    detail: Detail
    handles: Callable[[str], pl.Series]
    """Gives the ids of a label's nodes, in the order of its rows."""
    all_tables: Sequence[EdgeSchema]
    """Those of the whole database."""
    sources: pl.Series | None = None
    """If only the relationships from some nodes are needed, their ids."""


class Targets(NamedTuple):
    """Some nodes of one table that are to be changed."""

    label: str
    ids: pl.Series
    key: str | None
    keys: pl.Series | None
    """With these, each node is also checked by its key, since Neo4j reuses ids."""


class Transport(Protocol):
    @property
    def is_one_transaction(self) -> bool:
        """Whether all statements run in one transaction, within which ids hold."""

    def run(self, statement: str, /, **parameters: Any) -> list[tuple[Any, ...]]:
        """Run a statement that reads, and give its rows."""

    def transact(self, work: Callable[[Run], Any]) -> Any:
        """Run some statements that write, in one transaction."""

    def property_names(self, match: TableMatch) -> list[str]:
        """List the properties that a table's nodes or relationships may have."""

    def node_ids(self, table: NodeTableRef) -> pl.Series:
        """List the ids of a table's nodes, in ascending order."""

    def labelled_ids(self, label: str) -> pl.Series:
        """List the ids of all nodes that carry a label."""

    def node_values(
        self, table: NodeTableRef, names: Sequence[str]
    ) -> tuple[pl.Series, list[pl.Series]]:
        """Read the ids of a table's nodes and their values of some properties, in any order."""

    def edges(self, request: EdgeRequest) -> Iterator[Edges]:
        """Read each table's relationships."""

    def set_values(
        self, nodes: Targets, name: str, values: pl.Series, expected: pl.Series | None
    ) -> None:
        """Set a property. It fails if a node has a value that is neither null nor `expected`."""
