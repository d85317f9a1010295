"""Where each stored node and relationship came from: a source, a line in it, and a load.

A store keeps this beside its data, as a log per table. An entry finds its record by digests, so
other clients can edit the tables without knowing of the log. What they add has no entry.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import polars as pl

from cliquescope.core.arrays import Int32s, Int64s, Ints
from cliquescope.core.values.columns import pair_up
from cliquescope.core.values.digests import combined, row_digests

TableName = str | tuple[str, str, str]
"""A label, or a relationship type with the labels of its ends."""

ENTRY = pl.Schema(
    {"identity": pl.Int64(), "content": pl.Int32(), "source": pl.Int32(), "line": pl.Int64()}
)


class Source(NamedTuple):
    """One reading of a file, an SQL table or something in memory."""

    name: str
    """For a file, its whole path."""
    unit: str
    """What its rows are counted in, such as lines."""
    is_named: bool
    """Whether a later load can read the same thing again, as it can a file but not a frame."""
    selection: str = ""
    """Tells apart two readings of one source, such as by other columns or filters."""
    load: int = 0
    """The number of the load. It is 0 until that load is stored."""
    is_numbered: bool = False
    """Whether its nodes' keys only count them."""
    key_columns: tuple[str, ...] = ()
    """The column of a node's key, or those of a relationship's two ends."""
    renamed: tuple[tuple[str, str], ...] = ()
    """Each property that is not named as its column is, with that column."""

    def column_of(self, property: str) -> str:
        return dict(self.renamed).get(property, property)

    def is_version_of(self, other: Source) -> bool:
        return self.is_named and (self.name, self.selection) == (other.name, other.selection)


class Places(NamedTuple):
    """A source and a line for each of some rows."""

    sources: Sequence[Source]
    source: Int32s
    """Positions in `sources`, or -1 where nothing is known."""
    line: Int64s

    def take(self, rows: Ints) -> Places:
        return Places(self.sources, self.source[rows], self.line[rows])

    def at(self, row: int) -> tuple[str | None, int | None]:
        """Give one row's file and line, if they are known."""
        if self.source[row] < 0:
            return None, None
        return self.sources[self.source[row]].name, int(self.line[row])

    def sources_used(self) -> list[Source]:
        counts = np.bincount(self.source + 1, minlength=len(self.sources) + 1)[1:]
        return [source for source, count in zip(self.sources, counts, strict=True) if count]


def joined(parts: Sequence[Places]) -> Places:
    """The rows of all parts, one after the other."""
    if len(parts) == 1:
        return parts[0]
    sources = list(dict.fromkeys(source for part in parts for source in part.sources))
    numbers = {source: number for number, source in enumerate(sources)}
    renumbered = [
        np.array([*(numbers[source] for source in part.sources), -1], np.int32)[part.source]
        for part in parts
    ]
    return Places(
        sources,
        np.concatenate([np.empty(0, np.int32), *renumbered]),
        np.concatenate([np.empty(0, np.int64), *(part.line for part in parts)]),
    )


def node_marks(key_digests: Int64s) -> pl.DataFrame:
    """What the log knows nodes by."""
    content = np.zeros(len(key_digests), np.int32)
    return pl.DataFrame({"identity": key_digests, "content": content})


def relationship_marks(
    source_digests: Int64s, target_digests: Int64s, properties: Mapping[str, pl.Series]
) -> pl.DataFrame:
    """What the log knows relationships by: their ends' keys and, among parallel ones, values."""
    content = row_digests(properties, len(source_digests)).astype(np.int32)
    return pl.DataFrame({"identity": combined(source_digests, target_digests), "content": content})


class Entries(NamedTuple):
    """Entries of one table's log. `rows` has the columns of `ENTRY`, and later ones win."""

    sources: Sequence[Source]
    rows: pl.DataFrame

    @classmethod
    def of(cls, marks: pl.DataFrame, places: Places) -> Entries:
        rows = marks.with_columns(source=places.source, line=places.line)
        if (places.source < 0).any():
            rows = rows.filter(places.source >= 0)
        return cls(places.sources, rows)

    def followed_by(self, later: Entries) -> Entries:
        parts = self, later
        places = joined(
            [
                Places(one.sources, one.rows["source"].to_numpy(), one.rows["line"].to_numpy())
                for one in parts
            ]
        )
        return Entries.of(
            pl.concat(one.rows.select("identity", "content") for one in parts), places
        )

    def places_of(self, marks: pl.DataFrame) -> Places:
        """Look records up. One whose values were edited since is found by its identity alone."""
        newest_first, wanted = self.rows.reverse(), marks.reverse()
        found = pair_up(wanted, newest_first.select(marks.columns))
        unused = np.ones(len(newest_first), np.bool_)
        unused[found[found >= 0]] = False
        if (found < 0).any() and unused.any():
            rest = pair_up(
                wanted.select("identity").filter(found < 0),
                newest_first.select("identity").filter(unused),
            )
            found[found < 0] = np.append(np.flatnonzero(unused), -1)[rest]
        found = found[::-1]
        source = np.append(newest_first["source"].to_numpy(), np.int32(-1))[found]
        line = np.append(newest_first["line"].to_numpy(), 0)[found]
        return Places(self.sources, source, line)


class OriginLog(Protocol):
    """A store's record of where its nodes and relationships came from."""

    def sources(self, table: TableName) -> list[Source]:
        """The sources of a table's entries, without reading those."""

    def entries(self, table: TableName, identities: pl.Series | None = None) -> Entries:
        """A table's entries, or only those with some identities."""

    def load_times(self) -> dict[int, str]:
        """When each load was stored, in ISO 8601."""

    def skipped(self) -> dict[TableName, pl.DataFrame]:
        """The rows that each table lacks of its sources, with the columns of `SKIPPED`."""


class NoOrigins:
    """The log of a store that has none."""

    def sources(self, table: TableName) -> list[Source]:
        return []

    def entries(self, table: TableName, identities: pl.Series | None = None) -> Entries:
        return Entries([], ENTRY.to_frame())

    def load_times(self) -> dict[int, str]:
        return {}

    def skipped(self) -> dict[TableName, pl.DataFrame]:
        return {}
