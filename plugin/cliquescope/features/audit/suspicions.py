"""What a check reports, before it is compared with the last audit."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from cliquescope.features.review.changes import Change, Record
from cliquescope.outliers.finding_ids import id_of

PROBABLE = 0.5
"""From this probability on, a finding counts as probably wrong."""
REMEMBERED = 0.4
"""Checks also report what reaches this share of their bar, so that findings do not flicker."""


class Subject(NamedTuple):
    """The record that a finding is about."""

    caption: str
    record: Record | None = None
    file: str | None = None
    line: int | None = None
    key_columns: tuple[str, ...] = ()
    renamed: tuple[tuple[str, str], ...] = ()

    def column_of(self, field: str | int | None) -> str | None:
        """Name the file's column for a property, or for one end of a relationship."""
        if isinstance(field, int):
            return self.key_columns[field] if self.key_columns else ("source", "target")[field]
        return dict(self.renamed).get(field, field) if field else None


def ids_for(plain: str, record: Record | None, evidence: object) -> list[str]:
    """Give the ids of a finding, given one that knows its record by keys alone.

    Only its values tell a relationship from parallel ones, and it may gain or lose those.
    """
    if record is None or isinstance(record.table, str):
        return [plain]
    values = sorted((name, text) for name, text in record.values.items() if text is not None)
    by_values = id_of(repr((record.table, record.keys, values, evidence)))
    return [plain, by_values] if record.is_alone else [by_values]


class Cause(NamedTuple):
    """What the findings with one explanation have in common."""

    key: tuple[str | None, ...]
    heading: str


@dataclass
class Suspicion:
    ids: list[str]
    """One from each check that found it. It keeps whichever an earlier audit used."""
    cause: Cause
    kind: str
    subject: Subject
    probability: float
    reason: str
    property: str | None = None
    value: str | None = None
    suggestion: str | None = None
    changes: str | int | None = None
    """The property or the end that a fix would change."""
    is_skipped: bool = False
    is_cleared: bool = False
    """Whether the store has no value, since the source's is of the wrong kind."""
    check: str = ""
    """The user's rule that found it, if one did."""
    out_of_order: int = 0
    """For a learned order in time, how many records break it, whether they are suspect or not."""
    related: Sequence[Record] = ()
    """The other records that it is about: the first of a duplicate or a repeated key, a clique's
    members, or the relationship that breaks a rule."""
    grounds: str | None = None
    bar: float = PROBABLE
    """The `strength` from which it is listed."""
    strength: float = field(default=-1)
    """The probability, unless the check ranks by something else."""

    def __post_init__(self) -> None:
        if self.strength < 0:
            self.strength = self.probability

    def change(self) -> Change | None:
        record = self.subject.record
        if record is None or self.changes is None:
            return None
        stored = None if self.is_cleared else self.value
        line = self.subject.line if self.is_skipped else None
        return Change(record, self.changes, stored, self.suggestion, self.is_skipped, line)
