"""A source as named columns, before they are given roles: the same for files and frames."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from cliquescope.core.errors import LoadError, suggest
from cliquescope.core.loads.reports import Guess, GuessKind, Notes
from cliquescope.core.loads.tables import Origin, gathered
from cliquescope.ingest.options import ReadOptions

MAX_COLUMNS = 1900
_MAX_CELLS = 300_000_000


@dataclass(frozen=True)
class RawTable:
    """What a reader found in a source: its columns, where each row came from, and its guesses."""

    columns: dict[str, pl.Series]
    origin: Origin
    options: ReadOptions
    separator: str | None = None
    """Set for text files, whose columns are all text and whose kinds are yet to be found."""
    notes: Notes = field(default_factory=list)
    layout: Sequence[str] = ()
    """The name of each cell in a text file's rows, including those of columns that were dropped."""
    holds_objects: bool = False
    """Whether the columns hold Python objects, with dates as text."""
    is_bipartite: bool = False
    """KONECT says so in its first line, and then numbers each side from 1."""
    is_matrix: bool = False
    """Whether it is an adjacency matrix, with the nodes' names above and in its first column."""
    omitted: Mapping[str, pl.Series] = field(default_factory=dict)
    """For a column, the records that do not mention it. That is not the same as an empty cell."""
    texts: frozenset[str] = frozenset()
    """Columns that are known to be text, whatever they look like."""
    column_options: Mapping[str, ReadOptions] = field(default_factory=dict)
    """What is known of how a single column is spelt."""
    rejects: tuple[pl.DataFrame, ...] = ()
    """Lines that were passed over, although they may have been meant as rows."""

    def take(self, rows: pl.Series) -> RawTable:
        return replace(
            self,
            columns=gathered(self.columns, rows),
            omitted=gathered(self.omitted, rows),
            origin=self.origin.take(rows),
        )

    def filter(self, kept: pl.Series) -> RawTable:
        return self if kept.all() else self.take(kept.arg_true())

    def find(self, name: str) -> str:
        """Find the column that a name means: itself, or the only one that differs just in case."""
        if name in self.columns:
            return name
        alike = [column for column in self.columns if column.casefold() == name.casefold()]
        if len(alike) != 1:
            raise LoadError(
                f"{self.origin.source} has no column `{name}`",
                suggest(name, self.columns, "columns"),
            )
        return alike[0]

    def describe(self, name: str, row: int) -> str:
        """A cell's place and content, to start a message."""
        (cell,) = self.columns[name].slice(row, 1).to_list()
        return f"{self.origin.place(row)}: {cell!r} in column `{name}`"

    def guess(
        self, name: str | None, kind: GuessKind, count: int, text: str, value: str | None = None
    ) -> None:
        """Report what a column, or else the source, was taken to mean."""
        source = self.origin.source
        self.notes.append(Guess(source, name, kind, count, f"{source}: {text}", value))


def require_size(place: str, rows: int, columns: int) -> None:
    """Refuse a table with too many columns or cells."""
    if columns > MAX_COLUMNS:
        raise LoadError(f"{place} has {columns:,} columns or more; the limit is {MAX_COLUMNS:,}")
    if rows * columns > _MAX_CELLS:
        raise LoadError(f"{place} spans more than {_MAX_CELLS:,} cells", "load it in parts.")


def checked_names(names: list[str], place: str) -> list[str]:
    """Name blank columns by their number, as in `column3`, and refuse a name that repeats."""
    require_size(place, 1, len(names))
    names = [name or f"column{number}" for number, name in enumerate(names, 1)]
    for name, count in Counter(names).items():
        if count > 1:
            raise LoadError(
                f"{place}: two columns are named `{name}`",
                "rename one, or give a text file's names as `columns`, with header=True.",
            )
    return names
