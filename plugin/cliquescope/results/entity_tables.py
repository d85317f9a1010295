"""Makes nodes and relationships in bulk from their tables' columns, as objects or as structs."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import compress, repeat
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from cliquescope.core.arrays import Bools, Int32s, Int64s, bucket
from cliquescope.core.graph.nodes import ABSENT, node_ids, row_of, table_of
from cliquescope.core.values.columns import flags, take
from cliquescope.results.entities import Node, Relationship


class UntypedError(Exception):
    """No one type of polars holds these values exactly."""


class NodeTable(NamedTuple):
    labels: tuple[str, ...]
    further_labels: Mapping[str, Bools]
    """Each with the rows that carry it."""
    keys: pl.Series
    properties: Mapping[str, pl.Series]


class EdgeTable(NamedTuple):
    type: str
    source_table: int
    target_table: int
    sources: Int32s
    targets: Int32s
    properties: Mapping[str, pl.Series]

    @property
    def ends(self) -> tuple[int, int]:
        return self.source_table, self.target_table


def _each(function: Callable[..., object], *arguments: Iterable[Any]) -> None:
    """Call a function on each set of arguments. A loop in Python would take three times as long."""
    deque(map(function, *arguments, strict=False), maxlen=0)


def dicts_of[Kind: dict[str, Any]](
    kind: type[Kind], count: int, properties: Mapping[str, pl.Series], **attributes: Iterable[Any]
) -> list[Kind]:
    """Make dicts of some kind from columns. A null gives no entry."""
    made = list(map(dict.__new__, repeat(kind, count)))
    for name, column in properties.items():
        owners: Iterable[Kind] = made
        if column.has_nulls():
            owners, column = (
                compress(made, flags(column.is_not_null()).tolist()),
                column.drop_nulls(),
            )
        _each(dict.__setitem__, owners, repeat(name), column.to_list())
    for name, values in attributes.items():
        _each(setattr, made, repeat(name), values)
    return made


def _rows_of(properties: Mapping[str, pl.Series], rows: Int32s) -> dict[str, pl.Series]:
    return {name: take(column, rows) for name, column in properties.items()}


def _by_table(ids: Int64s) -> Iterator[tuple[int, Int64s]]:
    """Cut ids that are in the order of their tables into those of each."""
    tables = table_of(ids)
    for part in np.split(ids, np.flatnonzero(tables[1:] != tables[:-1]) + 1):
        if len(part):
            yield int(part[0]) >> 32, part


class EntityTables:
    """The tables that a result's ids refer to, by number. Each object is made once."""

    def __init__(self, nodes: Mapping[int, NodeTable], edges: Mapping[int, EdgeTable]) -> None:
        self._node_tables, self._edge_tables = nodes, edges
        self.made_nodes: dict[int, Any] = {ABSENT: None}
        self.made_relationships: dict[int, Any] = {ABSENT: None}

    def nodes(self, ids: Int64s) -> list[Any]:
        """List the nodes with some ids. The id `ABSENT` gives None."""
        return self._objects(ids, self.made_nodes, self._new_nodes)

    def relationships(self, ids: Int64s) -> list[Any]:
        return self._objects(ids, self.made_relationships, self._new_relationships)

    @staticmethod
    def _objects(
        ids: Int64s, made: dict[int, Any], make: Callable[[int, Int32s], list[Any]]
    ) -> list[Any]:
        listed = ids.tolist()
        new = np.fromiter(set(listed).difference(made), np.int64)
        for table, part in _by_table(np.sort(new)):
            made.update(zip(part.tolist(), make(table, row_of(part)), strict=True))
        return list(map(made.__getitem__, listed))

    def _new_nodes(self, number: int, rows: Int32s) -> list[Node]:
        table = self._node_tables[number]
        labels = [table.labels] * len(rows)
        for label, carried in table.further_labels.items():
            for place in np.flatnonzero(carried[rows]).tolist():
                labels[place] += (label,)
        keys = take(table.keys, rows).to_list()
        return dicts_of(Node, len(rows), _rows_of(table.properties, rows), labels=labels, key=keys)

    def _new_relationships(self, number: int, rows: Int32s) -> list[Relationship]:
        table = self._edge_tables[number]
        return dicts_of(
            Relationship,
            len(rows),
            _rows_of(table.properties, rows),
            type=repeat(table.type),
            start=self.nodes(node_ids(table.source_table, table.sources[rows])),
            end=self.nodes(node_ids(table.target_table, table.targets[rows])),
        )

    def node_structs(self, ids: Int64s) -> pl.Series:
        return _structs(ids, self._node_tables)

    def relationship_structs(self, ids: Int64s) -> pl.Series:
        return _structs(ids, self._edge_tables)


def _structs(ids: Int64s, tables: Mapping[int, NodeTable | EdgeTable]) -> pl.Series:
    """Gather a struct of properties for each id, with a field for each that their tables have."""
    numbers, order = table_of(ids), None
    if (numbers[1:] < numbers[:-1]).any():
        _, order = bucket(numbers, int(numbers.max()) + 1)
        ids = ids[order]
    parts = [(tables[number].properties, row_of(part)) for number, part in _by_table(ids)]
    types: dict[str, pl.DataType] = {}
    for properties, _ in parts:
        for name, column in properties.items():
            if column.dtype == pl.Object or types.setdefault(name, column.dtype) != column.dtype:
                raise UntypedError
    if not types:
        raise UntypedError
    frames = [
        pl.DataFrame(_rows_of(properties, rows))
        if properties
        else pl.DataFrame(schema=types).clear(len(rows))
        for properties, rows in parts
    ]
    structs = pl.concat(frames, how="diagonal", rechunk=order is not None).to_struct()
    if order is None:
        return structs
    places = np.empty_like(order)
    places[order] = np.arange(len(order), dtype=np.int32)
    return take(structs, places)
