"""What a store holds, and the protocol through which a snapshot reads it.

A stamp is a token that changes whenever the data behind it may have changed. Whatever is derived
from the data is kept under its stamps.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal, NamedTuple, Protocol

import polars as pl

from cliquescope.core.arrays import Bools, Int32s, Int64s
from cliquescope.core.loads.origins import OriginLog
from cliquescope.core.values.columns import Kind

VOLATILE = "volatile:"
"""Starts the stamp of data whose changes cannot be seen. Nothing derived from it is kept."""


class Detail(IntEnum):
    """How much to read of each relationship. Each level includes those before it."""

    ENDS = 0
    PROPERTIES = 1
    HANDLES = 2


@dataclass(frozen=True)
class NodeSchema:
    """The nodes with one primary label."""

    label: str
    key: str | None
    stamp: str
    """Covers which nodes there are, their keys and their further labels."""
    further_labels: tuple[str, ...] = ()
    label_order: tuple[str, ...] = ()
    """The order in which the store lists a node's labels."""


@dataclass(frozen=True)
class EdgeSchema:
    """The relationships of one type from one primary label to another."""

    type: str
    source: str
    target: str
    stamp: str

    @property
    def name(self) -> tuple[str, str, str]:
        return self.type, self.source, self.target

    @property
    def ends(self) -> tuple[str, str]:
        return self.source, self.target

    def __str__(self) -> str:
        return edge_table_title(self.name)


def edge_table_title(name: tuple[str, str, str]) -> str:
    """How reports and messages name the relationships of a type between two labels."""
    type, source, target = name
    return f"({source})-[{type}]->({target})"


class Property(NamedTuple):
    kind: Kind | None
    """None where the store does not know it before the values are read."""
    stamp: str


class Edges(NamedTuple):
    """Relationships as stored. Each end is a row of its label's table, or -1 if that is gone."""

    source: Int32s
    target: Int32s
    properties: dict[str, pl.Series]
    handles: Int64s | None = None
    """The store's own number for each, if that was asked for."""


class Written(NamedTuple):
    """The record of the values that procedures wrote to one property of one table."""

    label: str
    key: str | None
    """The property by which it knows nodes, or None if it knows them by their handles."""
    digests: Int64s | None
    """One for each node with its value. Format 1 has None, and claims all of the label's."""


class Reader(Protocol):
    """One state of a store.

    A handle is the store's own name for a node: unique in its table and good for that state.
    """

    @property
    def node_tables(self) -> Sequence[NodeSchema]: ...

    @property
    def edge_tables(self) -> Sequence[EdgeSchema]: ...

    @property
    def origins(self) -> OriginLog: ...

    @property
    def links_by_key(self) -> bool:
        """Whether handles are keys, so that a relationship can outlast its node and rejoin it."""

    @property
    def rewrites_tables(self) -> bool:
        """Whether a table's new version is stored at one stroke, without naming the old rows."""

    def unfinished(self) -> list[str]:
        """The loads and write-backs that were interrupted, or are still running."""

    def written(self, table: NodeSchema) -> set[str]:
        """The properties that procedures wrote to, on any of the table's nodes."""

    def unscored(self, table: NodeSchema) -> set[str]:
        """The attributes that outlier scores leave out unless they are named."""

    def written_records(self, name: str, table: NodeSchema) -> Sequence[Written]:
        """The records of what procedures wrote to a property on the table's nodes."""

    def was_loaded(self, table: NodeSchema, keys: pl.Series) -> Bools:
        """Which of a table's nodes a load made, and not whoever else fills the store."""

    def properties(self, table: NodeSchema | EdgeSchema) -> Mapping[str, Property]:
        """The table's properties, a node's key included."""

    def id_prefix(self, of: Literal["node", "relationship"]) -> str | None:
        """What stands before the handle in an `elementId`, if the store has such ids."""

    def read_keys(self, table: NodeSchema) -> tuple[pl.Series, pl.Series]:
        """Each node's handle and key, in any order. Without a key, the handle serves as one."""

    def read_columns(
        self, table: NodeSchema, names: Sequence[str]
    ) -> tuple[pl.Series, list[pl.Series]]:
        """Each node's handle and its values of the named properties, in any order."""

    def read_members(self, table: NodeSchema, label: str) -> pl.Series:
        """The handles of the nodes that carry one of the table's further labels."""

    def read_edges(
        self, tables: Sequence[EdgeSchema], handles: Callable[[str], pl.Series], detail: Detail
    ) -> Iterable[Edges]:
        """Each table's relationships. `handles` gives a label's handles in row order."""

    def read_edges_from(
        self, table: EdgeSchema, handles: Callable[[str], pl.Series], sources: pl.Series
    ) -> Edges:
        """At least the relationships from the nodes with some handles, in full detail."""
