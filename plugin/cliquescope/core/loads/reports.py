"""What a load reports: what became of each row, what it guessed, and why it skipped rows."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import polars as pl

from cliquescope.core.errors import spell_controls

REJECTS = pl.Schema(
    {
        "source": pl.String(),
        "line": pl.Int64(),
        "table": pl.String(),
        "reason": pl.String(),
        "cause": pl.String(),
    }
)
GuessKind = Literal[
    "comment",
    "decimal",
    "encoding",
    "footnote",
    "matrix",
    "merged",
    "placeholder",
    "positions",
    "precision",
    "set",
    "text",
    "title",
    "zeros",
]


@dataclass(frozen=True)
class Guess:
    """Something that a load took a source to mean, and could have got wrong."""

    source: str
    column: str | None
    kind: GuessKind
    count: int
    """How many cells or lines it concerns."""
    text: str
    value: str | None = None
    """The spelling that was guessed at, such as a placeholder or a separator."""

    def __str__(self) -> str:
        return self.text


Notes = list[str | Guess]


@dataclass
class TableReport:
    """What became of the rows for one label or relationship table.

    Every row read was added, updated a stored one, was already stored, was merged with another
    row of the load, or was skipped.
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
    """Stored nodes or relationships that the source lacks, and that were kept."""
    cleared: int = 0
    """Stored values that an empty cell erased."""


@dataclass(frozen=True)
class SkipCause:
    """The rows that one source lost for one table, for one cause."""

    source: str
    table: str
    cause: str
    count: int
    first_line: int


def by_cause(rejects: pl.DataFrame) -> pl.DataFrame:
    """Put skipped rows with one cause together, the rarest first so that none is buried."""
    group = ["source", "table", "cause"]
    return rejects.sort(pl.len().over(group), *group, "line", maintain_order=True)


@dataclass(frozen=True)
class LoadReport:
    """What one load did, table by table."""

    nodes: list[TableReport]
    relationships: list[TableReport]
    notes: list[str]
    """Everything that is worth knowing, in words. That includes the guesses."""
    guesses: list[Guess]
    skipped_rows: pl.DataFrame = field(compare=False, repr=False)
    """The `source`, `line`, `table`, `reason` and `cause` of each."""
    rejects: str | None = None
    """The file that lists them."""

    @property
    def causes(self) -> list[SkipCause]:
        groups = self.skipped_rows.group_by("source", "table", "cause", maintain_order=True)
        return [SkipCause(*row) for row in groups.agg(pl.len(), pl.col("line").min()).rows()]

    def to_dict(self) -> dict[str, Any]:
        lists = ("nodes", "relationships", "guesses", "causes")
        described = {name: list(map(asdict, getattr(self, name))) for name in lists}
        return {**described, "notes": self.notes, "rejects": self.rejects}

    def __str__(self) -> str:
        lines = []
        for report in self.nodes + self.relationships:
            counts = [
                f"{count:,} {name}"
                for name, count in asdict(report).items()
                if name != "table" and (count or name in ("read", "added"))
            ]
            lines.append(f"{report.table}: {', '.join(counts)}")
        lines += [
            f"Skipped {skipped.count:,} for {skipped.table}: {skipped.cause} "
            f"({skipped.source}, first at line {skipped.first_line})"
            for skipped in self.causes
        ]
        if self.rejects:
            lines.append(f"The skipped rows are listed in {self.rejects}")
        return spell_controls("\n".join(lines + [f"Note: {note}" for note in self.notes]))
