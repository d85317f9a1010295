"""Changes to single values and relationships, which a store makes all together or not at all.

Nodes are given by their rows in the snapshot that the edits were planned against. A value is a
series of one.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from cliquescope.core.graph.schema import EdgeSchema, NodeSchema
from cliquescope.core.loads.skipped import SkippedRows
from cliquescope.stores.lineage import LogStep


class StoredLink(NamedTuple):
    table: EdgeSchema
    handle: int
    ends: tuple[int, int]


class StoredNode(NamedTuple):
    table: NodeSchema
    row: int


class SetValue(NamedTuple):
    record: StoredNode | StoredLink
    property: str
    old: pl.Series
    new: pl.Series


class MoveLink(NamedTuple):
    link: StoredLink
    ends: tuple[int, int]


class AddLink(NamedTuple):
    table: EdgeSchema
    ends: tuple[int, int]
    properties: dict[str, pl.Series]


class DeleteLink(NamedTuple):
    link: StoredLink


Edit = SetValue | MoveLink | AddLink | DeleteLink


@dataclass
class Edits:
    steps: list[Edit] = field(default_factory=list)
    log: list[LogStep] = field(default_factory=list)
    """Where the moved and added relationships came from."""
    skipped: list[SkippedRows] = field(default_factory=list)
