"""Makes the standing fixes again in a load that brings the same wrong values back."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from cliquescope.core.errors import OptionError
from cliquescope.core.loads.tables import EdgeTable, End, Load, NodeTable
from cliquescope.core.values.columns import stack, take
from cliquescope.core.values.spelling import texts_of
from cliquescope.features.review.changes import Change, Rows, concerned, is_same, rows_at
from cliquescope.features.review.values import as_value

Table = NodeTable | EdgeTable
Field = str | int
"""A property, or the place of a key among those of a row."""


class Outcome(NamedTuple):
    """The ids of the findings whose fixes a load concerned."""

    applied: set[str]
    taken_over: set[str]
    """The source has the fixed value itself."""


class _Cell(NamedTuple):
    """A cell of a file. Several tables of one load may be made from it."""

    file: str
    line: int
    column: str


def apply_fixes(load: Load, fixes: Mapping[str, Change]) -> Outcome:
    """Change a load's tables. `fixes` are by finding, the earliest first."""
    outcome = Outcome(set(), set())
    loaded: list[Table] = [*load.nodes, *load.edges]
    tables = [_Editable(table, load) for table in loaded]
    cells: dict[_Cell, Change] = {}
    for table in tables:
        own = {finding: change for finding, change in fixes.items() if table.holds(change)}
        if own:
            cells |= table.apply(own, outcome)
    for table in tables:
        table.follow(cells)
    finished = [table.finished() for table in tables]
    load.nodes = [table for table in finished if isinstance(table, NodeTable)]
    load.edges = [table for table in finished if isinstance(table, EdgeTable)]
    if count := len(outcome.applied):
        load.notes.append(
            f"The sources still have {count:,} of the values that were fixed, so those were fixed "
            "again. `cliquescope fixes` lists them."
        )
    return outcome._replace(taken_over=outcome.taken_over - outcome.applied)


class _Editable:
    """A table of a load, with the texts that some of its cells are to get."""

    def __init__(self, table: Table, load: Load) -> None:
        self._table, self._load = table, load
        self._new: dict[Field, dict[int, str | None]] = {}

    @property
    def _values(self) -> dict[str, pl.Series]:
        table = self._table
        return table.attributes if isinstance(table, NodeTable) else table.properties

    @property
    def _ends(self) -> tuple[End, ...]:
        table = self._table
        return (table.source, table.target) if isinstance(table, EdgeTable) else ()

    def holds(self, change: Change) -> bool:
        table, name = self._table, change.record.table
        if isinstance(table, NodeTable):
            return table.label == name and change.field in table.attributes
        if isinstance(name, str) or name[0] != table.type:
            return False
        # The label of an end that a graph file gives by its id is not known yet.
        ends = zip(self._ends, name[1:], strict=True)
        is_loaded = isinstance(change.field, int) or change.field in table.properties
        return is_loaded and all(end.space is not None or end.label == label for end, label in ends)

    def _cells(self, field: Field) -> pl.Series:
        """Give a column as the source has it."""
        if isinstance(field, str):
            return self._values[field]
        if isinstance(self._table, NodeTable):
            return self._table.keys
        end = self._ends[field]
        return end.keys if end.codes is None else take(end.keys, end.codes)

    def _other_names(self, field: Field) -> dict[str, str]:
        """For an end that is found by an attribute, give the key of each of its values."""
        end = self._ends[field] if isinstance(field, int) and self._ends else None
        if end is None or end.by is None:
            return {}
        tables = [
            one for one in self._load.nodes if one.label == end.label and end.by in one.attributes
        ]
        pairs = (
            zip(texts_of(one.attributes[end.by]), texts_of(one.keys), strict=True) for one in tables
        )
        return {value: key for of_table in pairs for value, key in of_table if value is not None}

    def _keys(self, field: int) -> pl.Series:
        names = self._other_names(field)
        return texts_of(self._cells(field)).replace(names) if names else self._cells(field)

    def _column_of(self, field: Field) -> str | None:
        origin = self._table.origin
        return (
            dict(origin.renamed).get(field, field)
            if isinstance(field, str)
            else origin.key_column(field)
        )

    def apply(self, fixes: Mapping[str, Change], outcome: Outcome) -> dict[_Cell, Change]:
        """Make the changes whose records have their old values, and list the cells of those."""
        keys = [self._keys(end) for end in range(len(self._ends) or 1)]
        rows = Rows(rows_at(concerned(keys, list(fixes.values())), keys, self._values))
        origin, cells = self._table.origin, {}
        merges_rows = isinstance(self._table, NodeTable) or self._table.distinct
        for finding, change in fixes.items():
            row = rows.find(change, exactly=True)
            if row is None and rows.find(change.reversed()):
                outcome.taken_over.add(finding)
            elif row is None:
                row = rows.find(change)
            while row and self._fits(change):
                rows.apply(change, row)
                self._new.setdefault(change.field, {})[row.position] = change.new
                outcome.applied.add(finding)
                if origin.location and (column := self._column_of(change.field)):
                    cells[_Cell(origin.file, origin.numbers[row.position], column)] = change
                row = rows.find(change) if merges_rows and not change.is_skipped else None
        return cells

    def _fits(self, change: Change) -> bool:
        """Say whether the new value is of the column's kind, and note it if not."""
        try:
            as_value(change.new, str(change.field), self._cells(change.field))
        except OptionError as error:
            self._load.notes.append(
                f"{self._table.origin.source}: a fix was left out, since {error.problem}."
            )
            return False
        return True

    def follow(self, cells: Mapping[_Cell, Change]) -> None:
        """Change what else this table has from some fixed cells: links, and bare nodes."""
        table, origin = self._table, self._table.origin
        is_only_named = isinstance(table, NodeTable) and table.refers and not table.attributes
        for field in range(len(self._ends) or is_only_named):
            place = origin.file, self._column_of(field)
            of_column = {
                cell.line: change
                for cell, change in cells.items()
                if (cell.file, cell.column) == place and change.new is not None
            }
            for position in origin.numbers.is_in(list(of_column)).arg_true() if of_column else ():
                change = of_column[origin.numbers[position]]
                if is_same(texts_of(self._cells(field).slice(position, 1))[0], change.old):
                    self._new.setdefault(field, {})[position] = change.new

    def _changed_columns(self) -> Iterator[tuple[Field, pl.Series]]:
        for field, texts in self._new.items():
            column = self._cells(field)
            spellings = {key: value for value, key in self._other_names(field).items()}
            values = [
                as_value(spellings.get(text or "", text), str(field), column)
                for text in texts.values()
            ]
            places = np.arange(len(column))
            places[list(texts)] = len(column) + np.arange(len(texts))
            yield field, stack([column, *values]).gather(places)

    def finished(self) -> Table:
        """Give the table with its new cells."""
        table, columns = self._table, dict(self._changed_columns())
        if not columns:
            return table
        values = self._values | {name: columns[name] for name in columns if isinstance(name, str)}
        if isinstance(table, NodeTable):
            return replace(table, keys=columns.get(0, table.keys), attributes=values)
        source, target = _with_keys(self._ends, columns)
        return replace(table, source=source, target=target, properties=values)


def _with_keys(ends: Sequence[End], columns: Mapping[Field, pl.Series]) -> list[End]:
    return [
        replace(end, keys=columns[side], codes=None) if side in columns else end
        for side, end in enumerate(ends)
    ]
