"""Typed tables on their way from a source into a store.

    origin = Origin.numbered("films.csv", 2, "line")
    films = NodeTable("Film", "id", pl.Series([7, 9]), {"year": pl.Series([1995, 2009])}, origin)
    load = Load(nodes=[films])  # What a store is given.
    films.origin.place(1)  # "films.csv, line 2", for a message about the second row.

An `EdgeTable` is alike, and names the nodes at each `End` by their label and keys.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from cliquescope.core.arrays import Int32s
from cliquescope.core.errors import LoadError
from cliquescope.core.loads.origins import Places, Source
from cliquescope.core.loads.reports import Notes
from cliquescope.core.loads.skipped import SKIPPED, SkipKind, SkippedRows
from cliquescope.core.values.columns import locate

OnConflict = Literal["error", "first", "last", "skip"]
OnMissing = Literal["error", "create", "skip"]


Role = Literal["attribute", "unscored"]

MANIFEST = "manifest.toml"
"""What a folder that is loaded must hold."""


def gathered(columns: Mapping[str, pl.Series], rows: pl.Series) -> dict[str, pl.Series]:
    """Take the same rows from each column."""
    return {name: column.gather(rows) for name, column in columns.items()}


@dataclass(frozen=True)
class Origin:
    """Where each row of a table came from."""

    source: str
    numbers: pl.Series
    unit: str = "line"
    location: str | None = None
    """The source's name from anywhere, such as a file's whole path. A frame has none."""
    selection: str = ""
    """The columns and the filter that chose the rows, where a source can give several tables."""
    inherited: Places | None = None
    """For rows that are copied from another store, where that store had them from."""
    key_columns: tuple[str, ...] = ()
    renamed: tuple[tuple[str, str], ...] = ()
    """These two are as in `Source`."""
    cleared: tuple[pl.DataFrame, ...] = ()
    """Cells that were left empty, as rejects."""

    @property
    def file(self) -> str:
        return self.location or self.source

    @classmethod
    def numbered(cls, source: str, count: int, unit: str) -> Origin:
        return cls(source, pl.int_range(1, count + 1, eager=True), unit)

    def key_column(self, end: int) -> str | None:
        return self.key_columns[end] if self.key_columns else None

    def place(self, row: int) -> str:
        """Name a row's source and line, for a message."""
        return f"{self.source}, {self.unit} {self.numbers[row]}"

    def filter(self, kept: pl.Series) -> Origin:
        return self if kept.all() else self.take(kept.arg_true())

    def take(self, rows: pl.Series) -> Origin:
        inherited = self.inherited.take(rows.to_numpy()) if self.inherited else None
        return replace(self, numbers=self.numbers.gather(rows), inherited=inherited)

    def places(self) -> Places:
        """What a store is to remember of each row."""
        if self.inherited:
            return self.inherited
        source = Source(self.file, self.unit, self.location is not None, self.selection)
        return Places(
            [source._replace(key_columns=self.key_columns, renamed=self.renamed)],
            np.zeros(len(self.numbers), np.int32),
            self.numbers.cast(pl.Int64).to_numpy(),
        )

    def rejects(
        self,
        skipped: pl.Series,
        cause: str,
        reasons: pl.Series | None = None,
        kind: SkipKind = "invalid",
        **details: Any,
    ) -> pl.DataFrame:
        """The marked rows, with what they have in common and perhaps a reason for each.

        `details` are further columns of `SKIPPED`.
        """
        lines = self.numbers.filter(skipped).cast(pl.Int64).to_frame("line")
        return lines.with_columns(
            source=pl.lit(self.source),
            reason=pl.lit(cause if reasons is None else reasons),
            cause=pl.lit(cause),
            file=pl.lit(self.file),
            kind=pl.lit(kind),
            **{name: pl.lit(value).cast(SKIPPED[name]) for name, value in details.items()},
        )


@dataclass(frozen=True)
class NodeTable:
    """The nodes of one label from one source: a key and attributes for each."""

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
    written: Mapping[str, pl.Series] = field(default_factory=dict)
    """For each attribute that a procedure wrote to, which rows hold its value and not a user's."""
    omitted: Mapping[str, pl.Series] = field(default_factory=dict)
    """For an attribute, the rows that do not mention it, and so leave a stored value as it is."""
    numbered: bool = False
    """Whether the keys only count the source's records, so that another source reuses them."""

    def take(self, rows: pl.Series) -> NodeTable:
        return replace(
            self,
            keys=self.keys.gather(rows),
            attributes=gathered(self.attributes, rows),
            origin=self.origin.take(rows),
            labels=None if self.labels is None else self.labels.gather(rows),
            written=gathered(self.written, rows),
            omitted=gathered(self.omitted, rows),
        )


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
    codes: Int32s | None = None
    """If set, `keys` has each key once, and this has each row's position among them."""

    def of_rows(self, rows: pl.Series) -> pl.Series:
        """Give the keys of some rows."""
        return self.keys.gather(rows if self.codes is None else self.codes[rows.to_numpy()])

    def take(self, rows: pl.Series) -> End:
        return replace(self, keys=self.of_rows(rows), codes=None)

    def compact(self) -> End:
        """Hold each key once. In a large edge list, that takes a quarter of the memory."""
        distinct = self.keys.unique(maintain_order=True)
        return replace(self, keys=distinct, codes=locate(self.keys, distinct))


@dataclass(frozen=True)
class EdgeTable:
    """The relationships of one type from one source: two ends and properties for each."""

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
    key: tuple[str, ...] | None = None
    """The properties that identify a relationship together with its ends, if the user said so."""
    omitted: Mapping[str, pl.Series] = field(default_factory=dict)
    """For a property, the rows that do not mention it."""
    lists_nodes: bool = False
    """Whether its ends are all the nodes that the source has, as in a plain edge list."""

    def take(self, rows: pl.Series) -> EdgeTable:
        return replace(
            self,
            source=self.source.take(rows),
            target=self.target.take(rows),
            properties=gathered(self.properties, rows),
            omitted=gathered(self.omitted, rows),
            origin=self.origin.take(rows),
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


class LoadMode(NamedTuple):
    """What the user said of how a load relates to what is stored."""

    replace: bool = False
    """Each relationship table takes the place of the stored one."""
    append: bool = False
    """The rows add to the stored ones, and correct none."""
    remove_absent: bool = False
    """Stored nodes that the sources of their label lack are removed."""
    is_delivery: bool = False
    """So are stored attributes, and every property keeps its kind."""

    @classmethod
    def of(
        cls, replace: bool = False, append: bool = False, remove_absent: bool = False
    ) -> LoadMode:
        """Check the user's flags, and let `remove_absent` imply `replace`.

        A source that lists all nodes lists all their relationships too.
        """
        if append and (replace or remove_absent):
            raise LoadError(
                f"`append` contradicts `{'replace' if replace else 'remove_absent'}`",
                "the source is either a whole new version or a further part.",
            )
        return cls(replace or remove_absent, append, remove_absent)


@dataclass
class Load:
    """Everything that one call loads. It is stored completely or not at all."""

    nodes: list[NodeTable] = field(default_factory=list)
    edges: list[EdgeTable] = field(default_factory=list)
    paths: list[PathTable] = field(default_factory=list)
    notes: Notes = field(default_factory=list)
    mode: LoadMode = field(default_factory=LoadMode)
    skipped: list[SkippedRows] = field(default_factory=list)
    """For a copy, what the other store's loads left out."""
