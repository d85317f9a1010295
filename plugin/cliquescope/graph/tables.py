"""Typed tables on their way from a source into a store, and the report of that load."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

import polars as pl

OnConflict = Literal["error", "first", "last"]
OnMissing = Literal["error", "create", "skip"]


Role = Literal["attribute", "unscored", "written"]

MANIFEST = "manifest.toml"
"""What a folder that is loaded must hold."""


@dataclass(frozen=True)
class Origin:
    """Where each row of a table came from."""

    source: str
    numbers: pl.Series
    unit: str = "line"

    @classmethod
    def numbered(cls, source: str, count: int, unit: str) -> "Origin":
        return cls(source, pl.int_range(1, count + 1, eager=True), unit)

    def place(self, row: int) -> str:
        return f"{self.source}, {self.unit} {self.numbers[row]}"

    def filter(self, kept: pl.Series) -> "Origin":
        return replace(self, numbers=self.numbers.filter(kept))

    def take(self, rows: pl.Series) -> "Origin":
        return replace(self, numbers=self.numbers.gather(rows))

    def rejects(self, skipped: pl.Series, reason: str | pl.Series) -> pl.DataFrame:
        """The marked rows, with one reason or one each."""
        lines = self.numbers.filter(skipped).cast(pl.Int64).to_frame("line")
        return lines.select(pl.lit(self.source).alias("source"), "line", reason=pl.lit(reason))


@dataclass(frozen=True)
class NodeTable:
    label: str
    key: str
    keys: pl.Series
    attributes: dict[str, pl.Series]
    origin: Origin
    on_conflict: OnConflict = "error"
    rejects: tuple[pl.DataFrame, ...] = ()
    """Rows of the source that name no node."""
    refers: bool = False
    """Whether the keys come from a column that refers to nodes, under a name of its own."""
    labels: pl.Series | None = None
    """For each node, a list of further labels."""
    roles: Mapping[str, Role] = field(default_factory=dict)
    """An attribute that is not named here stays unscored if it was."""
    space: str | None = None
    """Set if links may name these nodes by id alone."""


@dataclass(frozen=True)
class End:
    """One end of each relationship in a table."""

    label: str
    keys: pl.Series
    key: str
    """What to call the key if the label is new."""
    by: str | None = None
    """The attribute that `keys` holds, if not the key."""
    space: str | None = None
    """If set, the label is that of the node with this id."""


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
    rejects: tuple[pl.DataFrame, ...] = ()
    """Rows of the source that were left out."""
    on_ambiguous: Literal["error", "skip"] = "error"

    def take(self, rows: pl.Series) -> "EdgeTable":
        source, target = (
            replace(each, keys=each.keys.gather(rows)) for each in (self.source, self.target)
        )
        properties = {name: each.gather(rows) for name, each in self.properties.items()}
        return replace(
            self, source=source, target=target, properties=properties, origin=self.origin.take(rows)
        )


@dataclass(frozen=True)
class PathTable:
    """Links between the nodes of two labels that are linked to the same node of a third."""

    type: str
    source: str
    through: str
    target: str
    via: tuple[str | None, str | None]
    """The type of each step, or None for any."""


@dataclass
class Load:
    """Everything that one call loads. It is stored completely or not at all."""

    nodes: list[NodeTable] = field(default_factory=list)
    edges: list[EdgeTable] = field(default_factory=list)
    paths: list[PathTable] = field(default_factory=list)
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
    skipped_rows: pl.DataFrame = field(compare=False, repr=False)
    """The `source`, `line`, `table` and `reason` of each."""
    rejects: str | None = None
    """The file that lists them."""

    def to_dict(self) -> dict[str, Any]:
        tables = {
            name: list(map(asdict, getattr(self, name))) for name in ("nodes", "relationships")
        }
        return {**tables, "notes": self.notes, "rejects": self.rejects}

    def __str__(self) -> str:
        lines = []
        for report in self.nodes + self.relationships:
            counts = [
                f"{count:,} {name}"
                for name, count in asdict(report).items()
                if name != "table" and (count or name in ("read", "added"))
            ]
            lines.append(f"{report.table}: {', '.join(counts)}")
        lines += [f"The skipped rows are listed in {self.rejects}"] * bool(self.rejects)
        return "\n".join(lines + [f"Note: {note}" for note in self.notes])
