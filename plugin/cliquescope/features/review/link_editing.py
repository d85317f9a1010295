"""Plans the edits that make some changes to one table of relationships."""

import json
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from cliquescope.core.errors import OptionError
from cliquescope.core.graph.schema import Edges, EdgeSchema
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.loads.origins import Entries, Places, Source
from cliquescope.core.loads.skipped import SKIPPED, SkippedRows
from cliquescope.core.values.columns import nulls, stack
from cliquescope.core.values.spelling import texts_of
from cliquescope.features.review.changes import (
    Change,
    Row,
    Rows,
    StaleChangeError,
    concerned,
    rows_at,
)
from cliquescope.features.review.values import as_value
from cliquescope.stores import edits
from cliquescope.stores.edge_rows import some_edges
from cliquescope.stores.lineage import LogStep, marks_of, node_places, relationship_places

_MOST_LOG_PARTS = 20
"""Each fix adds one to a table's log of origins, and reading them takes a while."""


class _Edited(NamedTuple):
    """A relationship as it will be."""

    ends: tuple[int, int]
    values: dict[str, pl.Series]


class LinkPlanner:
    """Reads only the relationships from the nodes that the changes name."""

    def __init__(
        self,
        snapshot: Snapshot,
        table: EdgeSchema,
        changes: list[Change],
        columns: dict[str, pl.Series],
        planned: edits.Edits,
    ) -> None:
        """`columns` has the whole table's properties, whose kinds new values get."""
        self._snapshot, self._table, self._changes = snapshot, table, changes
        self._columns, self._planned = columns, planned
        keys = [snapshot.keys(snapshot.table(label)) for label in table.ends]
        records = [record for one in changes for record in (one.record, one.changed_record)]
        self._node_rows = [
            _rows_of(keys[end], {record.keys[end] for record in records}) for end in (0, 1)
        ]
        self._edges = edges = _edges_from(snapshot, table, sorted(self._node_rows[0].values()))
        ends = [keys[0].gather(edges.source), keys[1].gather(edges.target)]
        self._rows = Rows(rows_at(concerned(ends, changes), ends, edges.properties))
        self._loaded: list[int] = []
        self._unloaded: list[dict[str, object]] = []
        self._edited: dict[int, _Edited] = {}
        self._added: dict[int, _Edited] = {}
        """By the position of the skipped row that each is."""

    @cached_property
    def _places(self) -> Places:
        return relationship_places(self._snapshot, self._table, self._edges)

    @cached_property
    def _skipped(self) -> pl.DataFrame:
        return self._snapshot.reader.origins.skipped().get(self._table.name, SKIPPED.to_frame())

    @cached_property
    def _skipped_lines(self) -> list[int]:
        return self._skipped["line"].to_list()

    @cached_property
    def _skipped_rows(self) -> Rows:
        positions = concerned(
            [self._skipped["sourceKey"], self._skipped["targetKey"]], self._changes
        )
        cells = self._skipped[positions].select("sourceKey", "targetKey", "properties").rows()
        return Rows(
            Row(position, (source, target), json.loads(properties))
            for position, (source, target, properties) in zip(positions, cells, strict=True)
        )

    def plan(self, undo: bool) -> None:
        # A moved relationship is another one to Neo4j, so its values are set first.
        for change in sorted(self._changes, key=lambda change: isinstance(change.field, int)):
            if change.is_skipped and undo:
                self._unload(change)
            elif change.is_skipped:
                self._load(change)
            elif row := self._rows.to_change(change, undo):
                self._edit(change.reversed() if undo else change, row)

    def plan_origins(self) -> None:
        """Plan what the edits change in the skipped rows and in the log of origins."""
        if self._loaded or self._unloaded:
            kept = self._skipped.with_row_index().filter(~pl.col("index").is_in(self._loaded))
            rows = pl.concat([kept.drop("index"), pl.DataFrame(self._unloaded, SKIPPED)])
            self._planned.skipped.append(SkippedRows(self._table.name, rows, None))
        self._log()

    def move_where_possible(self) -> None:
        for change in self._changes:
            if change.new in self._node_rows[1] and (row := self._rows.find(change)):
                self._edit(change, row)

    def _ends(self, keys: tuple[str, ...]) -> tuple[int, int]:
        """Find the rows of two nodes."""
        for label, rows, key in zip(self._table.ends, self._node_rows, keys, strict=True):
            if key not in rows:
                raise OptionError(f"There is no {label} {key!r}")
        return self._node_rows[0][keys[0]], self._node_rows[1][keys[1]]

    def _stored(self, row: Row) -> edits.StoredLink:
        source, target, _, handles = self._edges
        assert handles is not None
        ends = int(source[row.position]), int(target[row.position])
        return edits.StoredLink(self._table, int(handles[row.position]), ends)

    def _value(self, text: str | None, name: str) -> pl.Series:
        return as_value(text, name, self._columns.get(name, nulls(0)))

    def _edit(self, change: Change, row: Row) -> None:
        link, field, position = self._stored(row), change.field, row.position
        stored = {
            name: column.slice(position, 1) for name, column in self._edges.properties.items()
        }
        values = self._edited[position].values if position in self._edited else dict(stored)
        if isinstance(field, str):
            values[field] = self._value(change.new, field)
            step: edits.Edit = edits.SetValue(
                link, field, stored.get(field, nulls(1)), values[field]
            )
        else:
            step = edits.MoveLink(link, self._ends(change.changed_record.keys))
        self._rows.apply(change, row)
        self._planned.steps.append(step)
        self._edited[position] = _Edited(self._ends(row.keys), values)

    def _source_at(self, position: int) -> Source | None:
        number = self._places.source[position]
        return self._places.sources[number] if number >= 0 else None

    def _with_origins(self) -> Iterator[tuple[_Edited, Source, int]]:
        """List the changed and added relationships whose source and line are known."""
        for position, link in self._edited.items():
            if source := self._source_at(position):
                yield link, source, int(self._places.line[position])
        for position, link in self._added.items():
            file, line = self._skipped["file"][position], self._skipped_lines[position]
            known = (source for source in self._places.sources if source.name == file)
            yield link, next(known, Source(file, "line", is_named=True)), line

    def _log(self) -> None:
        if not (known := list(self._with_origins())):
            return
        links, own_sources, lines = zip(*known, strict=True)
        names = {name for link in links for name in link.values}
        values = {
            name: stack([link.values.get(name, nulls(1)) for link in links]) for name in names
        }
        ends = np.array([link.ends for link in links], np.int32)
        marks = marks_of(self._snapshot, self._table, Edges(ends[:, 0], ends[:, 1], values))
        sources = list(dict.fromkeys(own_sources))
        places = Places(
            sources, np.array([*map(sources.index, own_sources)], np.int32), np.array(lines)
        )
        step = LogStep(self._table.name, Entries.of(marks, places), replaces=False)
        origins = self._snapshot.reader.origins
        if len(origins.sources(step.table)) > len(self._places.sources) + _MOST_LOG_PARTS:
            step = LogStep(
                step.table, origins.entries(step.table).followed_by(step.entries), replaces=True
            )
        self._planned.log.append(step)

    def _load(self, change: Change) -> None:
        """Store a row that was skipped, with its end put right."""
        alike = self._skipped_rows.with_keys(change.record.keys)
        at_its_line = Rows(row for row in alike if self._skipped_lines[row.position] == change.line)
        row = at_its_line.find(change, exactly=True) or self._skipped_rows.find(change)
        if row is None:
            raise StaleChangeError(change)
        ends = self._ends(change.changed_record.keys)
        values = {
            name: self._value(text, name) for name, text in row.values.items() if text is not None
        }
        self._skipped_rows.apply(change, row)
        self._loaded.append(row.position)
        if values or not self._rows.with_keys(row.keys):
            self._planned.steps.append(edits.AddLink(self._table, ends, values))
            self._added[row.position] = _Edited(ends, values)

    def _is_from_the_fix(self, row: Row, change: Change) -> bool:
        """Say whether a fix stored a link. One without values may stand for other rows too."""
        place = self._places.at(row.position)
        if row.values or len(self._rows.with_keys(row.keys)) > 1 or place[1] == change.line:
            return True
        nodes, source = self._snapshot.table(self._table.source), self._edges.source[[row.position]]
        return node_places(self._snapshot, nodes, source).at(0) == place  # The row is that node.

    def _unload(self, change: Change) -> None:
        """Delete the relationship that a fix stored, and list its row as skipped again."""
        row = self._rows.find(change.reversed())
        if row is None:
            if self._skipped_rows.find(change):
                return
            raise StaleChangeError(change)
        line = int(self._places.line[row.position])
        if self._is_from_the_fix(row, change):
            self._planned.steps.append(edits.DeleteLink(self._stored(row)))
            self._rows.apply(change.reversed(), row)
        else:
            line = change.line or line
        source, end = self._source_at(row.position) or Source("", "line", False), int(change.field)
        label = self._table.ends[end]
        self._unloaded.append(
            {
                "file": source.name,
                "line": line,
                "kind": "dangling",
                "cause": f"there is no such {label}",
                "reason": f"there is no {label} {change.old}",
                "column": source.key_columns[end] if source.key_columns else None,
                "value": change.old,
                "end": end,
                "sourceKey": change.record.keys[0],
                "targetKey": change.record.keys[1],
                "properties": json.dumps(row.values),
            }
        )


def _edges_from(snapshot: Snapshot, table: EdgeSchema, sources: list[int]) -> Edges:
    """Read the relationships from some nodes, once for a fix's trial and for the fix itself."""

    def read() -> Edges:
        handles = snapshot.handles(table.source).gather(pl.Series(sources, dtype=pl.Int64))
        edges = snapshot.reader.read_edges_from(table, snapshot.handles, handles)
        return some_edges(edges, np.isin(edges.source, sources) & (edges.target >= 0))

    name = "edges from", table.name, tuple(sources)
    return snapshot.derived.remember(name, snapshot.edge_stamps(table), read)


def _rows_of(keys: pl.Series, wanted: set[str]) -> dict[str, int]:
    """Find the row of each of some keys that a node has. Of several, it is the first."""
    texts = texts_of(keys)
    rows = texts.is_in(list(wanted)).arg_true().reverse()
    return dict(zip(texts.gather(rows), rows, strict=True))
