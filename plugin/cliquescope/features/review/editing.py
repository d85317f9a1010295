"""Plans the edits that make some changes in a store, and refuses a change that is out of date."""

import json
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from cliquescope.core.errors import OptionError, StoreError
from cliquescope.core.graph.schema import Detail, EdgeSchema, NodeSchema
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.loads.origins import Entries, Places, Source, TableName, relationship_marks
from cliquescope.core.loads.skipped import SKIPPED, SkippedRows
from cliquescope.core.values.columns import nulls, take
from cliquescope.core.values.digests import digests_of
from cliquescope.core.values.spelling import texts_of
from cliquescope.features.review.changes import Change, Row, Rows, concerned, rows_at
from cliquescope.features.review.values import as_value
from cliquescope.stores import edits
from cliquescope.stores.edge_rows import some_edges
from cliquescope.stores.lineage import LogStep, node_places, relationship_places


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


def plan_edits(snapshot: Snapshot, changes: Sequence[Change], undo: bool = False) -> edits.Edits:
    """Plan some changes, or else their reversal. One that is undone already is passed over."""
    planned = edits.Edits()
    by_table: dict[TableName, list[Change]] = {}
    for change in changes:
        by_table.setdefault(change.record.table, []).append(change)
    for name, own in list(by_table.items()):
        if isinstance(name, str):
            if name not in snapshot.table_number:
                raise StaleChangeError(own[0])
            planned.steps += _node_edits(snapshot, snapshot.table(name), own, undo)
    for name, own in by_table.items():
        if not isinstance(name, str):
            if name not in snapshot.edge_table_named:
                raise StaleChangeError(own[0])
            _LinkPlanner(snapshot, snapshot.edge_table_named[name], own, planned).plan(undo)
    _move_mirrors(snapshot, [change.reversed() if undo else change for change in changes], planned)
    return planned


def _found(rows: Rows, change: Change, undo: bool) -> Row | None:
    """Find the row to change, or None if there is nothing left to undo."""
    row = rows.find(change.reversed() if undo else change)
    if row is None and not (undo and rows.find(change)):
        raise StaleChangeError(change)
    return row


def _node_edits(
    snapshot: Snapshot, table: NodeSchema, changes: list[Change], undo: bool
) -> Iterator[edits.Edit]:
    names = list({str(change.field) for change in changes})
    keys, columns = (
        snapshot.keys(table),
        dict(zip(names, snapshot.columns(table, names), strict=True)),
    )
    rows = Rows(rows_at(concerned([keys], changes), [keys], columns))
    for change in changes:
        if row := _found(rows, change, undo):
            name, wanted = str(change.field), change.reversed() if undo else change
            old, new = (
                columns[name].slice(row.position, 1),
                as_value(wanted.new, name, columns[name]),
            )
            rows.apply(wanted, row)
            yield edits.SetValue(edits.StoredNode(table, row.position), name, old, new)


def mirrored_columns(snapshot: Snapshot) -> dict[tuple[str, str], EdgeSchema]:
    """Find each label and property whose column in the file also gave links, as a draft's may."""
    origins, found = snapshot.reader.origins, {}
    for table in snapshot.edge_tables:
        of_nodes = {source.name: source for source in origins.sources(table.source)}
        for source in origins.sources(table.name):
            own = of_nodes.get(source.name)
            if own and source.is_named and source.key_columns[:1] == own.key_columns != ():
                for name in snapshot.reader.properties(snapshot.table(table.source)):
                    if own.column_of(name) == source.key_columns[1]:
                        found[table.source, name] = table
    return found


def _move_mirrors(snapshot: Snapshot, changes: list[Change], planned: edits.Edits) -> None:
    """Move the link that says the same as a changed property, if its new end exists."""
    mirrors = mirrored_columns(snapshot) if planned.steps else {}
    moves: dict[EdgeSchema, list[Change]] = {}
    for change in changes:
        table = mirrors.get((str(change.record.table), str(change.field)))
        if table and change.old is not None and change.new is not None:
            record = change.record._replace(
                table=table.name, keys=(*change.record.keys, change.old)
            )
            moves.setdefault(table, []).append(change._replace(record=record, field=1))
    for table, own in moves.items():
        _LinkPlanner(snapshot, table, own, planned).move_where_possible()


class _LinkPlanner:
    """Plans the changes to one table of relationships."""

    def __init__(
        self, snapshot: Snapshot, table: EdgeSchema, changes: list[Change], planned: edits.Edits
    ) -> None:
        self._snapshot, self._table, self._changes, self._planned = (
            snapshot,
            table,
            changes,
            planned,
        )
        (edges,) = snapshot.reader.read_edges([table], snapshot.handles, Detail.HANDLES)
        self._edges = edges = some_edges(edges, (edges.source >= 0) & (edges.target >= 0))
        self._keys = [snapshot.keys(snapshot.table(label)) for label in table.ends]
        self._texts = [texts_of(keys) for keys in self._keys]
        ends = [take(self._keys[0], edges.source), take(self._keys[1], edges.target)]
        self._rows = Rows(rows_at(concerned(ends, changes), ends, edges.properties))
        self._places = relationship_places(snapshot, table, edges)
        self._skipped = snapshot.reader.origins.skipped().get(table.name, SKIPPED.to_frame())
        self._skipped_rows = Rows(self._dangling_rows())
        self._loaded: list[int] = []
        self._unloaded: list[dict[str, object]] = []

    def _dangling_rows(self) -> Iterator[Row]:
        positions = concerned(
            [self._skipped["sourceKey"], self._skipped["targetKey"]], self._changes
        )
        cells = self._skipped[positions].select("sourceKey", "targetKey", "properties").rows()
        for position, (source, target, properties) in zip(positions, cells, strict=True):
            yield Row(position, (source, target), json.loads(properties))

    def plan(self, undo: bool) -> None:
        # A moved relationship is another one to Neo4j, so its values are set first.
        for change in sorted(self._changes, key=lambda change: isinstance(change.field, int)):
            if change.is_skipped and undo:
                self._unload(change)
            elif change.is_skipped:
                self._load(change)
            elif row := _found(self._rows, change, undo):
                self._edit(change.reversed() if undo else change, row)
        if self._loaded or self._unloaded:
            kept = self._skipped.with_row_index().filter(~pl.col("index").is_in(self._loaded))
            rows = pl.concat([kept.drop("index"), pl.DataFrame(self._unloaded, SKIPPED)])
            self._planned.skipped.append(SkippedRows(self._table.name, rows, None))

    def move_where_possible(self) -> None:
        for change in self._changes:
            if change.new in self._texts[1] and (row := self._rows.find(change)):
                self._edit(change, row)

    def _ends(self, keys: tuple[str, ...]) -> tuple[int, int]:
        """Find the rows of two nodes."""
        source, target = (texts.index_of(key) for texts, key in zip(self._texts, keys, strict=True))
        if source is None or target is None:
            end = int(source is not None)
            raise OptionError(f"There is no {self._table.ends[end]} {keys[end]!r}")
        return source, target

    def _stored(self, row: Row) -> edits.StoredLink:
        source, target, _, handles = self._edges
        assert handles is not None
        ends = int(source[row.position]), int(target[row.position])
        return edits.StoredLink(self._table, int(handles[row.position]), ends)

    def _column(self, name: str) -> pl.Series:
        return self._edges.properties.get(name, nulls(len(self._edges.source)))

    def _edit(self, change: Change, row: Row) -> None:
        link, field = self._stored(row), change.field
        values = {
            name: column.slice(row.position, 1) for name, column in self._edges.properties.items()
        }
        if isinstance(field, str):
            column = self._column(field)
            values[field] = as_value(change.new, field, column)
            step: edits.Edit = edits.SetValue(
                link, field, column.slice(row.position, 1), values[field]
            )
        else:
            step = edits.MoveLink(link, self._ends(change.changed_record.keys))
        self._rows.apply(change, row)
        self._planned.steps.append(step)
        self._log(self._ends(row.keys), values, self._places.take(np.array([row.position])))

    def _log(self, ends: tuple[int, int], values: dict[str, pl.Series], places: Places) -> None:
        """Keep the file and line of a relationship that is changed or added."""
        digests = (
            digests_of(keys.slice(row, 1)) for keys, row in zip(self._keys, ends, strict=True)
        )
        entries = Entries.of(relationship_marks(next(digests), next(digests), values), places)
        self._planned.log.append(LogStep(self._table.name, entries, replaces=False))

    def _load(self, change: Change) -> None:
        """Store a row that was skipped, with its end put right."""
        row = self._skipped_rows.find(change)
        if row is None:
            raise StaleChangeError(change)
        ends = self._ends(change.changed_record.keys)
        values = {
            name: as_value(text, name, self._column(name))
            for name, text in row.values.items()
            if text is not None
        }
        self._skipped_rows.apply(change, row)
        self._loaded.append(row.position)
        file, line = self._skipped.select("file", "line").row(row.position)
        known = (source for source in self._places.sources if source.name == file)
        source = next(known, Source(file, "line", is_named=True))
        if values or not self._rows.with_keys(row.keys):
            self._planned.steps.append(edits.AddLink(self._table, ends, values))
            self._log(ends, values, Places([source], np.zeros(1, np.int32), np.array([line])))

    def _is_from_the_fix(self, row: Row, change: Change) -> bool:
        """Say whether a fix stored a link. One without values may stand for other rows too."""
        place = self._places.at(row.position)
        if row.values or len(self._rows.with_keys(row.keys)) > 1 or place[1] == change.line:
            return True
        sources = node_places(self._snapshot, self._snapshot.table(self._table.source))
        return sources.at(self._edges.source[row.position]) == place  # The row is that node.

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
        number, end = self._places.source[row.position], int(change.field)
        source = self._places.sources[number] if number >= 0 else Source("", "line", False)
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
