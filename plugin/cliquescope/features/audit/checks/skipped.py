"""Suspicions from the rows that loads left out, such as those that name an unknown node."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import PurePath

import numpy as np
import polars as pl

from cliquescope.core.graph.schema import EdgeSchema
from cliquescope.core.loads.origins import TableName
from cliquescope.detection.suspects import rarity
from cliquescope.features.audit.checks.near_keys import NearKeys
from cliquescope.features.audit.stored import StoredRecords, link_caption, title_of
from cliquescope.features.audit.suspicions import Cause, Subject, Suspicion, ids_for
from cliquescope.features.review.changes import Record
from cliquescope.outliers.finding_ids import id_of

_SURE, _LEAST = 0.98, 0.6
"""The probability for a few rows, and for so many that the other table may be only a part."""
_MANY = 0.05
_MOST_EMPTY = 0.005
"""Above this share of empty cells, a link is taken to be optional."""


class SkippedRows:
    def __init__(self, stored: StoredRecords, made: set[str]) -> None:
        """`made` has the labels whose nodes only repeat the values of a property."""
        self._stored, self._made = stored, made
        self.not_checked: list[str] = []
        self.lines: set[tuple[str, int]] = set()
        """The file and line of each row that lacks a link."""
        self.cleared: set[tuple[str, int | None, str]] = set()
        """The file, line and property of each cell that a load left empty."""

    def _size(self, name: TableName) -> int:
        table = self._stored.table(name)
        if isinstance(table, EdgeSchema):
            return len(self._stored.edges(table).source)
        return len(self._stored.keys(table.label)) if table else 0

    def suspicions(self) -> Iterator[Suspicion]:
        """List each cell once, although one of a wide table may be an end of several links."""
        groups = [
            (name, rows)
            for name, skipped in self._stored.snapshot.reader.origins.skipped().items()
            for _, rows in skipped.group_by("file", "kind", "column", "cause", maintain_order=True)
        ]
        groups.sort(key=lambda group: (-len(group[1]), -self._size(group[0]), str(group[0])))
        seen = set()
        for name, rows in groups:
            file, kind, column, cause = rows.select("file", "kind", "column", "cause").row(0)
            place = file, kind, column or cause
            if place not in seen and not (kind == "empty" and self._is_told_otherwise(name)):
                seen.add(place)
                yield from self._of_one_cause(name, rows)

    def _is_told_otherwise(self, name: TableName) -> bool:
        """Say whether a cell that is empty for a table shows as a missing link or property too."""
        if isinstance(name, str):
            return self._stored.is_bare(name)
        return not self._made.isdisjoint(name[1:])

    def _of_one_cause(self, name: TableName, rows: pl.DataFrame) -> Iterator[Suspicion]:
        file, kind, column, cause = rows.select("file", "kind", "column", "cause").row(0)
        title, total = name if isinstance(name, str) else name[0], self._size(name) + len(rows)
        self.lines.update(rows.select("file", "line").rows())
        if kind == "empty" and not isinstance(name, str):
            table = self._stored.table(name)
            has_values = table is not None and bool(self._stored.snapshot.reader.properties(table))
            if has_values:
                self.not_checked.append(
                    f"{len(rows):,} rows of {PurePath(file).name}, whose {column} is empty"
                )
            if len(rows) > _MOST_EMPTY * total + 1:
                return
        if kind == "cleared":
            yield from self._cleared(name, rows)
            return
        probability = round(_LEAST + (_SURE - _LEAST) * rarity(len(rows), total, _MANY), 4)
        if kind == "dangling" and rows["end"][0] is not None and not isinstance(name, str):
            yield from self._dangling(name, rows, probability)
            return
        kinds = {
            "dangling": "dangling",
            "empty": "missing",
            "conflict": "repeat",
            "invalid": "format",
        }
        is_repeat = kind == "conflict" and isinstance(name, str)
        heading = f"Rows were not loaded as {title}: {cause}"
        for line, reason, value in rows.select("line", "reason", "value").rows():
            subject = Subject(
                f"{title} {value}" if kind == "conflict" else f"a row for {title}", None, file, line
            )
            finding = id_of(repr((name, kind, column, value)))
            yield Suspicion(
                [finding],
                Cause((kind, title, column), heading),
                kinds[kind],
                subject,
                _LEAST if kind == "empty" else probability,
                reason[:1].upper() + reason[1:],
                column,
                value,
                related=[Record(name, (value,), {})] if is_repeat and value else (),
            )

    def _cleared(self, name: TableName, rows: pl.DataFrame) -> Iterator[Suspicion]:
        """List the cells that a load left empty, each with the record that its row became."""
        file, column, cause = rows.select("file", "column", "cause").row(0)
        table = self._stored.table(name)
        if table is None:
            return
        places, cells = self._stored.places(table), dict(rows.select("line", "value").rows())
        positions = np.flatnonzero(np.isin(places.line, list(cells))).tolist()
        for subject in self._stored.subjects(
            table, [at for at in positions if places.at(at)[0] == file]
        ):
            assert subject.record
            value = cells[subject.line]
            property = next((name for name, own in subject.renamed if own == column), column)
            self.cleared.add((file, subject.line, property))
            plain = id_of(repr((subject.record[:2], column, value)))
            yield Suspicion(
                ids_for(plain, subject.record, (column, value)),
                Cause(("cleared", title_of(table), column), f"{title_of(table)}: {cause}"),
                "format",
                subject,
                _SURE,
                f"The {cause}, so the value was not loaded",
                property,
                value,
                changes=property,
                is_cleared=True,
            )

    def _dangling(
        self, name: tuple[str, str, str], rows: pl.DataFrame, probability: float
    ) -> Iterator[Suspicion]:
        type, *labels = name
        end, column = rows.select("end", "column").row(0)
        cells = rows.select("sourceKey", "targetKey", "properties", "file", "line").rows()
        parallel = Counter((source, target) for source, target, *_ in cells)
        records = [
            Record(name, (source, target), json.loads(values), parallel[source, target] == 1)
            for source, target, values, *_ in cells
        ]
        # A later load of another file may have stored the row.
        are_stored = self._stored.look_up(record._replace(is_alone=False) for record in records)
        near = NearKeys(self._stored, name, end, rows["value"])
        heading = f"{type} names an unknown {labels[end]}"
        cause = Cause(("dangling", *name, column), heading)
        for record, is_stored, (*_, file, line) in zip(records, are_stored, cells, strict=True):
            if is_stored:
                continue
            source, target = (
                f"{label} {key}" for label, key in zip(labels, record.keys, strict=True)
            )
            identity = repr((name, record.keys, end, sorted(record.values.items())))
            yield Suspicion(
                [id_of(identity)],
                cause,
                "dangling",
                Subject(link_caption(source, type, target), record, file, line),
                probability,
                f"There is no {labels[end]} `{record.keys[end]}`, so the link was not loaded",
                column or ("source", "target")[end],
                record.keys[end],
                near.suggestion(record.keys),
                changes=end,
                is_skipped=True,
            )
