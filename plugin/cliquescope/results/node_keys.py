"""Translates between the numbers that kernels give to nodes and users' labels and keys."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np
import polars as pl

from cliquescope.core.arrays import Int32s, Int64s, Ints, offsets_of
from cliquescope.core.errors import QueryError
from cliquescope.core.graph.nodes import NodeId
from cliquescope.core.graph.schema import NodeSchema
from cliquescope.core.values.columns import column_of, locate, nulls, stack, take, take_or_null
from cliquescope.results.entities import Node
from cliquescope.results.entity_tables import dicts_of

_HOW_TO_NAME = "name a node by its key, as 'Label:key', or as {label: 'Label', key: key}."


class _KeyedNode(Node):
    def __missing__(self, name: str) -> Any:
        raise KeyError(f"{name!r}: these nodes hold only their key. For more, use CALL in a query.")


@dataclass(frozen=True, eq=False)
class NodeKeys:
    """The id, label and key of each numbered node. It needs no open database."""

    ids: Int64s
    tables: Mapping[NodeSchema, pl.Series]
    """The keys of each table's nodes, which are numbered table by table."""

    @cached_property
    def _starts(self) -> Int64s:
        return offsets_of(np.array([len(keys) for keys in self.tables.values()], np.int64))

    @cached_property
    def keys(self) -> pl.Series:
        return stack(list(self.tables.values())) if self.tables else nulls(0)

    @cached_property
    def table_numbers(self) -> Int32s:
        return np.repeat(np.arange(len(self.tables), dtype=np.int32), np.diff(self._starts))

    @cached_property
    def _nodes(self) -> Any:
        return np.full(len(self.ids) + 1, None, object)

    def nodes(self, numbers: Ints) -> Any:
        """A list of nodes, or of lists of them. A node is made once, when first needed.

        The number -1 gives None.
        """
        new = np.unique(numbers[np.equal(self._nodes[numbers], np.array(None)) & (numbers >= 0)])
        schemas = list(self.tables)
        for table, start, end in zip(schemas, self._starts, self._starts[1:], strict=False):
            own = new[new.searchsorted(start) : new.searchsorted(end)]
            if len(own):
                keys, labels = (
                    take(self.tables[table], own - start),
                    (table.label,) if table.label else (),
                )
                properties = {table.key: keys} if table.key else {}
                made = dicts_of(
                    _KeyedNode, len(own), properties, labels=repeat(labels), key=keys.to_list()
                )
                self._nodes[own] = np.fromiter(made, object, len(own))
        return self._nodes[numbers].tolist()

    def describe(self, numbers: Ints) -> list[pl.Series]:
        """Give a column of labels and one of keys, in lists if `numbers` has two dimensions."""
        flat = numbers.ravel()
        labels = pl.Series([table.label or None for table in self.tables], dtype=pl.String)
        if flat.min(initial=0) < 0:  # Rows without a node.
            tables = np.where(flat < 0, -1, self.table_numbers[flat])
            return [take_or_null(labels, tables), take_or_null(self.keys, flat)]
        columns = [take(labels, self.table_numbers[flat]), take(self.keys, flat)]
        if numbers.ndim == 1:
            return columns
        return [_in_lists(column, numbers.shape[1]) for column in columns]

    def find(self, references: list[Any]) -> Int32s:
        """The numbers of the nodes that a caller names."""
        numbers = np.full(len(references), -1, np.int32)
        wanted: list[tuple[Any, Any]] = []
        for index, reference in enumerate(references):
            if isinstance(reference, NodeId):
                place = int(np.searchsorted(self.ids, reference.id))
                if place == len(self.ids) or self.ids[place] != reference.id:
                    raise QueryError("A given node lacks the labels in `nodeLabels`")
                numbers[index] = place
                wanted.append((None, None))
            else:
                wanted.append(_label_and_key(reference))
        self._find_keys(wanted, numbers)
        # A text that is no node's key gets a second try, as 'Label:key'.
        retried: list[tuple[Any, ...]] = []
        for number, (label, key) in zip(numbers, wanted, strict=True):
            if number < 0 and label is None and ":" in str(key):
                retried.append(tuple(key.split(":", 1)))
            else:
                retried.append((None, None))
        self._find_keys(retried, numbers)
        missing = np.flatnonzero(numbers < 0)
        if len(missing):
            label, key = wanted[missing[0]]
            raise QueryError(
                f"The network has no {label or 'node'} with the key {key!r}", _HOW_TO_NAME
            )
        return numbers

    def _find_keys(self, wanted: list[Any], numbers: Int32s) -> None:
        """Fill `numbers` in for the nodes with the wanted labels and keys.

        Keys are compared as text, since a command line knows no other kind.
        """
        for start, (table, keys) in zip(self._starts, self.tables.items(), strict=False):
            texts = [
                str(key) if key is not None and label in (None, table.label) else None
                for label, key in wanted
            ]
            if not any(texts):
                continue
            given = pl.Series(texts, dtype=pl.String)
            if keys.dtype == pl.Int64:
                parsed = given.cast(pl.Int64, strict=False)
                given = parsed.set((parsed.cast(pl.String) != given).fill_null(False), None)
            elif keys.dtype != pl.String:
                keys = pl.Series(
                    [None if key is None else str(key) for key in keys], dtype=pl.String
                )
            candidates = np.flatnonzero(keys.is_in(given.drop_nulls().implode()).fill_null(False))
            distinct = given.drop_nulls().unique()
            asked, owners = locate(given, distinct), locate(take(keys, candidates), distinct)
            for index in np.flatnonzero(asked >= 0).tolist():
                for row in candidates[owners == asked[index]]:
                    if numbers[index] >= 0:
                        _, key = wanted[index]
                        raise QueryError(f"Several nodes have the key {key!r}", _HOW_TO_NAME)
                    numbers[index] = start + row


def _label_and_key(reference: Any) -> tuple[Any, Any]:
    match reference:
        case Node() if reference.key is not None:
            return next(iter(reference.labels), None), reference.key
        case {"key": str() | int() as key, **others} if others.keys() <= {"label"}:
            return others.get("label"), key
        case {"node": Node() as node}:  # A row of an earlier result.
            return _label_and_key(node)
        case str() | int() | np.integer() if not isinstance(reference, bool):
            return None, reference
    raise QueryError(f"{reference!r} does not name a node", _HOW_TO_NAME)


def _in_lists(column: pl.Series, width: int) -> pl.Series:
    if column.dtype == pl.Object:
        values = column.to_list()
        return column_of([values[start : start + width] for start in range(0, len(values), width)])
    return column.reshape((len(column) // width, width)).arr.to_list()
