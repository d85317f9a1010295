"""A fix as text that outlasts any one state of the network, and the search for its record."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import and_
from typing import Any, NamedTuple

import polars as pl

from cliquescope.core.errors import StoreError
from cliquescope.core.loads.origins import TableName
from cliquescope.core.values.spelling import texts_of

_YEAR_OR_TIME = re.compile(r"(1[5-9]|2[01])\d\d(-|$)|\d\d:\d\d")

Texts = dict[str, str | None]


class Record(NamedTuple):
    """A node by its key, or a relationship by the keys of its ends and by its values."""

    table: TableName
    keys: tuple[str, ...]
    values: Texts
    is_alone: bool = True
    """Whether no other relationship of the table has these ends."""

    @classmethod
    def from_list(cls, fields: list[Any]) -> Record:
        """Read a record back from what JSON made of it."""
        table, keys, *rest = fields
        return cls(table if isinstance(table, str) else tuple(table), tuple(keys), *rest)

    @property
    def nodes(self) -> list[Record]:
        """The node itself, or the relationship's two ends."""
        if isinstance(self.table, str):
            return [self]
        return [
            Record(label, (key,), {}) for label, key in zip(self.table[1:], self.keys, strict=True)
        ]


class Change(NamedTuple):
    """Gives a record's property another value, or one end of a relationship another node."""

    record: Record
    field: str | int
    """A property, or 0 for the source and 1 for the target."""
    old: str | None
    new: str | None
    is_skipped: bool = False
    """Whether the relationship is a row that a load left out for want of its end."""
    line: int | None = None
    """For such a row, where it was."""

    @property
    def changed_record(self) -> Record:
        if isinstance(self.field, str):
            is_node = isinstance(self.record.table, str)
            values = {} if is_node else self.record.values | {self.field: self.new}
            return self.record._replace(values=values)
        keys = list(self.record.keys)
        keys[self.field] = str(self.new)
        return self.record._replace(keys=tuple(keys))

    def reversed(self) -> Change:
        return self._replace(record=self.changed_record, old=self.new, new=self.old)

    @classmethod
    def look_up(cls, record: Record) -> Change:
        """Make a change that leaves a record as it is, to search for that."""
        return cls(record, 0, record.keys[0], record.keys[0])

    def to_json(self) -> str:
        return json.dumps(self)

    @classmethod
    def from_json(cls, text: str) -> Change:
        record, *fields = json.loads(text)
        return cls(Record.from_list(record), *fields)


class StaleChangeError(StoreError):
    """A record is no longer as it was found."""

    def __init__(self, change: Change) -> None:
        table, keys, *_ = change.record
        record = (
            f"{table} {keys[0]}"
            if isinstance(table, str)
            else f"the {table[0]} from {keys[0]} to {keys[1]}"
        )
        what = f"`{change.field}` of {record}" if isinstance(change.field, str) else record
        super().__init__(
            f"Nothing was changed, since {what} has changed meanwhile",
            "run the audit again, and look at the value that it has now.",
        )


@dataclass
class Row:
    """One row of a table, as text."""

    position: int
    keys: tuple[str, ...]
    values: Texts


def rows_at(
    positions: Sequence[int] | pl.Series, keys: Sequence[pl.Series], values: Mapping[str, pl.Series]
) -> Iterator[Row]:
    """Spell some rows of a table that has a column of keys, or one for each end."""
    chosen = pl.Series(positions, dtype=pl.Int64)
    columns = [texts_of(column.gather(chosen)).to_list() for column in (*keys, *values.values())]
    for position, *cells in zip(chosen.to_list(), *columns, strict=True):
        texts = dict(zip(values, cells[len(keys) :], strict=True))
        yield Row(position, tuple(cells[: len(keys)]), texts)


def concerned(keys: Sequence[pl.Series], changes: Collection[Change]) -> pl.Series:
    """List the positions of the rows that some changes may be about, before or after.

    `keys` has the table's column of keys, or one for each end.
    """
    marks = (is_named(column, changes, end) for end, column in enumerate(keys))
    return reduce(and_, marks).arg_true()


def is_named(keys: pl.Series, changes: Collection[Change], end: int) -> pl.Series:
    """Mark the keys that some changes' records have at one end, before or after."""
    records = (record for change in changes for record in (change.record, change.changed_record))
    return texts_of(keys).is_in([*{record.keys[end] for record in records}]).fill_null(False)


def is_same(first: str | None, second: str | None) -> bool:
    """Compare two values as text. A whole number is the same in a column that gained fractions."""
    if first is None or second is None:
        return first is second
    return first == second or f"{first}.0" == second or first == f"{second}.0"


class Rows:
    """Some rows of one table, to which changes are applied one after the other."""

    def __init__(self, rows: Iterable[Row]) -> None:
        self._by_keys: dict[tuple[str, ...], list[Row]] = {}
        for row in rows:
            self._by_keys.setdefault(row.keys, []).append(row)

    def with_keys(self, keys: tuple[str, ...]) -> list[Row]:
        return list(self._by_keys.get(keys, ()))

    def find(self, change: Change, exactly: bool = False) -> Row | None:
        """Find the change's record, if it still has the old value.

        Unless `exactly`, a relationship with no parallel ones may differ in one other value, if it
        agrees in more. That is never a time, which would make it another event.
        """
        record, field = change.record, change.field
        rows = self.with_keys(record.keys)
        may_differ = record.is_alone and len(rows) == 1 and not exactly
        for row in rows:
            if isinstance(field, str) and not is_same(row.values.get(field), change.old):
                continue
            names = record.values.keys() & row.values.keys() - {field}
            others = [name for name in names if not is_same(row.values[name], record.values[name])]
            if not others:
                return row
            is_time = _YEAR_OR_TIME.match(record.values[others[0]] or "")
            if may_differ and len(others) == 1 < len(names) and not is_time:
                return row
        return None

    def to_change(self, change: Change, undo: bool) -> Row | None:
        """Find the row to change, or None if there is nothing left to undo."""
        row = self.find(change.reversed() if undo else change)
        if row is None and not (undo and self.find(change)):
            raise StaleChangeError(change)
        return row

    def apply(self, change: Change, row: Row) -> None:
        if isinstance(change.field, str):
            row.values[change.field] = change.new
            return
        self._by_keys[row.keys].remove(row)
        row.keys = change.changed_record.keys
        self._by_keys.setdefault(row.keys, []).append(row)
