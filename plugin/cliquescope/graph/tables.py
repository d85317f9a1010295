"""Typed tables on their way from a source into a store, and the report of that load."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import polars as pl

OnConflict = Literal["error", "first", "last"]
OnMissing = Literal["error", "create", "skip"]


@dataclass(frozen=True)
class Origin:
    """Where each row of a table came from."""

    source: str
    numbers: pl.Series
    unit: Literal["line", "row"] = "line"

    def place(self, row: int) -> str:
        return f"{self.source}, {self.unit} {self.numbers[row]}"

    def filter(self, kept: pl.Series) -> "Origin":
        return Origin(self.source, self.numbers.filter(kept), self.unit)


@dataclass(frozen=True)
class NodeTable:
    label: str
    key: str
    keys: pl.Series
    attributes: dict[str, pl.Series]
    origin: Origin
    on_conflict: OnConflict = "error"
    skipped: int = 0
    """Rows of the source that name no node."""
    refers: bool = False
    """Whether the keys come from a column that refers to nodes, under a name of its own."""


@dataclass(frozen=True)
class End:
    """One end of each relationship in a table."""

    label: str
    keys: pl.Series
    key: str
    """What to call the key if the label is new."""


@dataclass(frozen=True)
class EdgeTable:
    type: str
    source: End
    target: End
    properties: dict[str, pl.Series]
    origin: Origin
    on_missing: OnMissing = "error"
    distinct: bool = False
    """Whether rows only say which nodes are linked, so that repeats mean nothing."""
    skipped: int = 0
    """Rows of the source that lack an end."""


@dataclass
class Load:
    """Everything that one call loads. It is stored completely or not at all."""

    nodes: list[NodeTable] = field(default_factory=list)
    edges: list[EdgeTable] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    replace: bool = False
    """Whether each relationship table takes the place of the stored one."""


@dataclass
class TableReport:
    """What became of the rows for one label or relationship table.

    Every row read was added, updated a node, was already stored, was merged with another row of
    the load, or was skipped.
    """

    table: str
    read: int = 0
    added: int = 0
    updated: int = 0
    unchanged: int = 0
    merged: int = 0
    skipped: int = 0
    deleted: int = 0
    absent: int = 0
    """Stored relationships that the source lacks, and that were kept."""


@dataclass(frozen=True)
class LoadReport:
    nodes: list[TableReport]
    relationships: list[TableReport]
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        lines = []
        for report in self.nodes + self.relationships:
            counts = [
                f"{count:,} {name}"
                for name, count in asdict(report).items()
                if name != "table" and (count or name in ("read", "added"))
            ]
            lines.append(f"{report.table}: {', '.join(counts)}")
        return "\n".join(lines + [f"Note: {note}" for note in self.notes])
