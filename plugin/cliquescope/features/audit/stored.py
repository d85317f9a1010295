"""Describes stored nodes and relationships for findings: their names, values, files and lines."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from cliquescope.core.arrays import Int32s, Int64s, Ints
from cliquescope.core.graph.schema import Edges, EdgeSchema, NodeSchema
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.loads.origins import Places, TableName
from cliquescope.core.values.columns import take
from cliquescope.core.values.naming import captioned, name_in, naming_properties
from cliquescope.core.values.spelling import texts_of
from cliquescope.features.audit.suspicions import Subject
from cliquescope.features.review.changes import (
    Change,
    Record,
    Row,
    Rows,
    Texts,
    concerned,
    is_named,
    rows_at,
)
from cliquescope.features.review.standing import Finding, Fix, Standing
from cliquescope.stores.edge_rows import some_edges
from cliquescope.stores.lineage import node_places, relationship_places

Table = NodeSchema | EdgeSchema


def link_caption(source: str, type: str, target: str) -> str:
    return f"{source} -{type}-> {target}"


def title_of(table: Table) -> str:
    """Name a table in a heading."""
    return table.type if isinstance(table, EdgeSchema) else table.label or "Node"


class LinksAt(NamedTuple):
    """The relationships of one table that have a node at the same end."""

    table: EdgeSchema
    far_end: int
    rows: Ints
    neighbors: Int32s
    """For each, the row of the node at its far end."""

    @property
    def label(self) -> str:
        return self.table.ends[self.far_end]


class StoredRecords:
    """Describes the records of one snapshot, each by its table and its row."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self._places: dict[Table, Places] = {}
        self._pairs: dict[EdgeSchema, Int64s] = {}

    def table(self, name: TableName) -> Table | None:
        if isinstance(name, str):
            return self.snapshot.table(name) if name in self.snapshot.table_number else None
        return self.snapshot.edge_table_named.get(name)

    def edges(self, table: EdgeSchema) -> Edges:
        return self.snapshot.edges([table], properties=True)[0]

    def keys(self, label: str) -> pl.Series:
        return self.snapshot.keys(self.snapshot.table(label))

    def is_bare(self, label: str) -> bool:
        """Say whether a label's nodes have nothing but their keys."""
        table = self.table(label)
        return table is None or len(self.snapshot.reader.properties(table)) <= 1

    def ends(self, table: EdgeSchema) -> tuple[Int32s, Int32s]:
        """Give the rows of each relationship's source and target."""
        return self.edges(table).source, self.edges(table).target

    def places(self, table: Table) -> Places:
        if table not in self._places:
            if isinstance(table, NodeSchema):
                self._places[table] = node_places(self.snapshot, table)
            else:
                self._places[table] = relationship_places(self.snapshot, table, self.edges(table))
        return self._places[table]

    def place(self, table: Table, row: int) -> tuple[str | None, int | None]:
        """Give the file and line of one record, without looking up those of all."""
        if isinstance(table, NodeSchema):
            return node_places(self.snapshot, table, np.array([row])).at(0)
        edges = self.edges(table)
        is_near = edges.source == edges.source[row]
        places = relationship_places(self.snapshot, table, some_edges(edges, is_near))
        return places.at(row - int(is_near.argmax()))

    def rows_between(self, table: EdgeSchema, source: int, target: int) -> range:
        """List the relationships of a table from one node to another, which are given by rows."""
        if table not in self._pairs:
            edges = self.edges(table)
            self._pairs[table] = edges.source.astype(np.int64) << 32 | edges.target
        pair = int(source) << 32 | int(target)
        first, last = np.searchsorted(self._pairs[table], [pair, pair + 1])
        return range(first, last)

    def node_row(self, node: Record) -> int | None:
        """Find a node's row by its key."""
        return (
            self.key_texts(str(node.table)).index_of(node.keys[0])
            if self.table(node.table)
            else None
        )

    def key_texts(self, label: str) -> pl.Series:
        """Write a label's keys as text, once for as long as they stay."""
        stamps = frozenset([self.snapshot.table(label).stamp])
        return self.snapshot.derived.remember(
            ("key texts", label), stamps, lambda: texts_of(self.keys(label))
        )

    def caption(self, node: Record) -> str:
        """Name a node, even one that does not exist."""
        label, row = str(node.table), self.node_row(node)
        return (
            captioned(label, node.keys[0], None, {})
            if row is None
            else self.captions(label, [row])[0]
        )

    def nodes(self, label: str, rows: Ints) -> list[Record]:
        return [Record(label, (key,), {}) for key in texts_of(take(self.keys(label), rows))]

    def links_at(self, label: str, row: int) -> Iterator[LinksAt]:
        """List a node's relationships, table by table and in each direction."""
        for table in self.snapshot.edge_tables:
            for near, far in ((0, 1), (1, 0)):
                if table.ends[near] == label:
                    ends = self.ends(table)
                    rows = np.flatnonzero(ends[near] == row)
                    if len(rows):
                        yield LinksAt(table, far, rows, ends[far][rows])

    def captions(self, label: str, rows: Sequence[int] | Ints) -> list[str]:
        """Name nodes by their label, their keys and their names."""
        table = self.snapshot.table(label)
        names = naming_properties(self.snapshot.reader.properties(table))
        columns = dict(zip(names, self.snapshot.columns(table, names), strict=True))
        distinct = np.unique(np.asarray(rows, np.int64)).tolist()
        known = {
            row.position: captioned(label, row.keys[0], name_in(row.values, row.keys[0], label), {})
            for row in rows_at(distinct, [self.keys(label)], columns)
        }
        return [known[row] for row in rows]

    def _spelt(self, table: Table, rows: Sequence[int], names: Sequence[str] = ()) -> list[Row]:
        """Write some records as text: a node with the named values, a relationship with all."""
        if isinstance(table, NodeSchema):
            columns = dict(zip(names, self.snapshot.columns(table, names), strict=True))
            return list(rows_at(rows, [self.keys(table.label)], columns))
        edges, chosen = self.edges(table), np.array(rows, np.int64)
        ends = zip(table.ends, self.ends(table), strict=True)
        keys = [self.keys(label).gather(nodes[chosen]) for label, nodes in ends]
        values = {name: column.gather(chosen) for name, column in edges.properties.items()}
        spelt = rows_at(range(len(rows)), keys, values)
        return [replace(row, position=position) for row, position in zip(spelt, rows, strict=True)]

    def _concerned(self, table: Table, changes: Sequence[Change]) -> list[int]:
        """List the rows that some changes may be about."""
        if isinstance(table, NodeSchema):
            return concerned([self.key_texts(table.label)], changes).to_list()
        sources, targets = (
            is_named(self.key_texts(label), changes, end).to_numpy()[self.ends(table)[end]]
            for end, label in enumerate(table.ends)
        )
        return np.flatnonzero(sources & targets).tolist()

    def values(self, table: Table, row: int) -> Texts:
        """Write all values of one record as text, a node's key first."""
        key = table.key if isinstance(table, NodeSchema) else None
        names = sorted(self.snapshot.reader.properties(table), key=lambda name: name != key)
        return self._spelt(table, [row], names)[0].values

    def named(self, table: Table, rows: Sequence[int]) -> list[tuple[str, Record]]:
        """Give the caption and the record of some rows of one table."""
        spelt = self._spelt(table, rows)
        if isinstance(table, NodeSchema):
            captions = self.captions(table.label, rows)
            records = [Record(table.label, row.keys, {}) for row in spelt]
        else:
            sources, targets = (end[list(rows)].tolist() for end in self.ends(table))
            ends = zip(
                self.captions(table.source, sources),
                self.captions(table.target, targets),
                strict=True,
            )
            captions = [link_caption(source, table.type, target) for source, target in ends]
            records = [
                Record(table.name, row.keys, row.values, len(self.rows_between(table, *pair)) == 1)
                for row, *pair in zip(spelt, sources, targets, strict=True)
            ]
        return list(zip(captions, records, strict=True))

    def subjects(self, table: Table, rows: Sequence[int]) -> list[Subject]:
        """Describe some records of one table."""
        subjects, places = [], self.places(table)
        for row, (caption, record) in zip(rows, self.named(table, rows), strict=True):
            subject = Subject(caption, record)
            if places.source[row] >= 0:
                source, line = places.sources[places.source[row]], int(places.line[row])
                subject = Subject(
                    caption, record, source.name, line, source.key_columns, source.renamed
                )
            subjects.append(subject)
        return subjects

    def find(self, changes: Sequence[Change]) -> list[tuple[Table, int] | None]:
        """Find the table and the row of each change's record, if it has the old value."""
        by_table: dict[Table, list[Change]] = {}
        for change in changes:
            if table := self.table(change.record.table):
                by_table.setdefault(table, []).append(change)
        rows: dict[TableName, Rows] = {}
        for table, own in by_table.items():
            names = list({change.field for change in own if isinstance(change.field, str)})
            rows[own[0].record.table] = Rows(self._spelt(table, self._concerned(table, own), names))
        found: list[tuple[Table, int] | None] = []
        for change in changes:
            table = self.table(change.record.table)
            row = rows[change.record.table].find(change) if table else None
            found.append((table, row.position) if table and row else None)
        return found

    def look_up(self, records: Iterable[Record]) -> list[tuple[Table, int] | None]:
        return self.find(list(map(Change.look_up, records)))

    def locate(
        self, record: Record, finding: Finding, standing: Standing
    ) -> tuple[Table, int] | None:
        """Find a record that a finding names, although fixes may have changed it since."""
        return next(
            filter(None, self.look_up([standing.record_now(finding, record), record])), None
        )

    def fixed_findings(self, standing: Standing, fixes: Sequence[Fix]) -> list[dict[str, Any]]:
        """Give the findings of some fixes, with the file and line that each record has now."""
        findings, groups = [], dict[tuple[Table, int], str]()
        found = self.find([standing.as_made(fix).reversed() for fix in fixes])
        for fix, stored in zip(fixes, found, strict=True):
            finding = fix.finding | {"holds": stored is not None}
            file, line = self._place_of_fix(fix, *stored, groups) if stored else (None, None)
            findings.append(finding | {"file": file, "line": line} if file else finding)
        return findings

    def _place_of_fix(
        self, fix: Fix, table: Table, row: int, groups: dict[tuple[Table, int], str]
    ) -> tuple[str | None, int | None]:
        """Give the place of a fixed record. `groups` notes whose each of some equal rows is."""
        places = self.places(table)
        if isinstance(table, NodeSchema):
            return places.at(row)
        source, target = (int(nodes[row]) for nodes in self.ends(table))
        parallel = self.rows_between(table, source, target)
        if len(parallel) > 1:
            spelt = self._spelt(table, parallel)
            equal = [one.position for one in spelt if one.values == spelt[row - parallel[0]].values]
            row = next((at for at in equal if groups.get((table, at), fix.group) == fix.group), row)
            groups[table, row] = fix.group
        elif fix.change.is_skipped and not fix.change.record.values:
            # Many rows may give this one link, unless its row is also that of its source node.
            is_nodes_row = places.at(row) == self.places(self.snapshot.table(table.source)).at(
                source
            )
            return places.at(row) if is_nodes_row else (None, None)
        return places.at(row)
