"""The rows that a load has for one relationship table, with their ends found among the nodes."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from cliquescope.core.arrays import Bools, Int32s
from cliquescope.core.errors import LoadError
from cliquescope.core.graph.schema import Edges
from cliquescope.core.loads.origins import Places, joined
from cliquescope.core.loads.tables import EdgeTable, End
from cliquescope.core.values.columns import (
    Kind,
    flags,
    nulls,
    stack,
    take,
)
from cliquescope.core.values.spelling import texts_of
from cliquescope.stores.conform import as_kind, common_kind, comparable, conform_keys, is_blank
from cliquescope.stores.merge_nodes import NodeChanges


class Resolved(NamedTuple):
    """The rows of one source that are to be stored."""

    table: EdgeTable
    rows: Int32s
    source: Int32s
    target: Int32s
    rejects: list[pl.DataFrame]


def create_missing(table: EdgeTable, labels: Mapping[str, NodeChanges]) -> None:
    """Add a node without attributes for each key that only the relationships name."""
    for end in (table.source, table.target):
        if end.by is not None:
            continue
        nodes = labels[end.label]
        firsts = (end.keys if end.codes is None else pl.Series(end.codes)).arg_unique()
        origin = table.origin.take(firsts)
        keys = conform_keys(end.of_rows(firsts), nodes.stored_keys.dtype, end.label, origin)
        nodes.add_bare(keys, origin.places())
        nodes.is_listed |= table.lists_nodes


def _positions(end: End, nodes: NodeChanges) -> Int32s:
    """Find the position of each row's node."""
    positions = nodes.find(end.keys)
    return positions if end.codes is None else positions[end.codes]


def resolve(table: EdgeTable, labels: Mapping[str, NodeChanges]) -> Resolved:
    """Find each row's ends among the nodes that there will be."""
    source, target = (_positions(end, labels[end.label]) for end in (table.source, table.target))
    missing = (source < 0) | (target < 0)
    if table.on_missing == "error" and missing.any():
        row = int(missing.argmax())
        end = table.source if source[row] < 0 else table.target
        others = f" ({missing.sum():,} rows name unknown nodes)" if missing.sum() > 1 else ""
        if labels[end.label].keys.is_empty():
            raise LoadError(
                f"{table.origin.place(row)}: there are no {end.label} nodes",
                "check the label's spelling, load the nodes first, or set on_missing to 'create'.",
            )
        key = end.of_rows(pl.Series([row])).item()
        raise LoadError(
            f"{table.origin.place(row)}: there is no {end.label} {key!r}{others}",
            "load the nodes first, or set on_missing to 'create' or 'skip'.",
        )
    rejects = list(table.rejects)
    for side, unknown in enumerate((source < 0, missing & (source >= 0))):
        if unknown.any():
            rejects.append(_dangling(table, side, pl.Series(unknown)))
    rows = np.arange(len(missing), dtype=np.int32)
    if missing.any():
        rows = rows[~missing]
        source, target = source[rows], target[rows]
    return Resolved(table, rows, source, target, rejects)


def _dangling(table: EdgeTable, end: int, unknown: pl.Series) -> pl.DataFrame:
    """List the rows that name an unknown node at one end, with all that they hold."""
    rows, label = table.take(unknown.arg_true()), (table.source, table.target)[end].label
    keys = [side.keys.cast(pl.String) for side in (rows.source, rows.target)]
    texts = pl.DataFrame({name: texts_of(column) for name, column in rows.properties.items()})
    return table.origin.rejects(
        unknown,
        f"there is no such {label}",
        f"there is no {label} " + keys[end].fill_null("without an id"),
        "dangling",
        column=table.origin.key_column(end),
        value=keys[end],
        end=end,
        sourceKey=keys[0],
        targetKey=keys[1],
        properties=texts.to_struct().struct.json_encode() if texts.width else "{}",
    )


def some_edges(edges: Edges, chosen: Bools) -> Edges:
    """Keep the chosen relationships, with their properties and handles."""
    if chosen.all():
        return edges
    rows = np.flatnonzero(chosen)
    properties = {name: take(column, rows) for name, column in edges.properties.items()}
    handles = None if edges.handles is None else edges.handles[rows]
    return Edges(edges.source[rows], edges.target[rows], properties, handles)


def _in_one(arrays: list[Int32s]) -> Int32s:
    """Concatenate arrays, without copying a single one."""
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


class EdgeRows:
    """The rows that one load has for one table, from all its sources."""

    def __init__(self, parts: Sequence[Resolved], stored: Edges, replace: bool) -> None:
        self._parts = parts

        self.widened: list[str] = []
        properties = {}
        for name in dict.fromkeys(name for part in parts for name in part.table.properties):
            old = nulls(0) if replace else stored.properties.get(name, nulls(0))
            tables = [part.table for part in parts if name in part.table.properties]
            given = [(table.properties[name], table.origin) for table in tables]
            kind = common_kind(name, old, given)
            if kind is Kind.FLOAT and old.dtype == pl.Int64:
                self.widened.append(name)
            if kind is not None:
                columns = [as_kind(self._column(part, name), kind) for part in parts]
                properties[name] = as_kind(stack(columns), kind)
        sources, targets = [part.source for part in parts], [part.target for part in parts]
        self.edges = Edges(_in_one(sources), _in_one(targets), properties)
        self.places: Places = joined([self._places(part) for part in parts])
        self._numbers = np.arange(len(self.edges.source), dtype=np.int32)

    def __len__(self) -> int:
        return len(self._numbers)

    @staticmethod
    def _places(part: Resolved) -> Places:
        origin = part.table.origin
        if len(part.rows) == len(origin.numbers):
            return origin.places()
        return origin.places().take(part.rows)

    @staticmethod
    def _column(part: Resolved, name: str) -> pl.Series:
        column = part.table.properties.get(name)
        return nulls(len(part.rows)) if column is None else take(column, part.rows)

    def omitted(self, name: str) -> Bools:
        """Mark the rows that do not mention a property."""
        marks = [
            flags(take(part.table.omitted[name], part.rows))
            if name in part.table.omitted
            else np.full(len(part.rows), name not in part.table.properties)
            for part in self._parts
        ]
        return np.concatenate(marks)[self._numbers]

    def keep(self, chosen: Bools) -> None:
        self.edges, self._numbers = some_edges(self.edges, chosen), self._numbers[chosen]
        self.places = self.places.take(np.flatnonzero(chosen))

    def describe(self, row: int) -> str:
        """Name a row's place and ends, to start a message."""
        number = int(self._numbers[row])
        for part in self._parts:
            if number < len(part.rows):
                break
            number -= len(part.rows)
        table, own = part.table, int(part.rows[number])
        source, target = (
            end.of_rows(pl.Series([own])).item() for end in (table.source, table.target)
        )
        ends = f"from {source!r} to {target!r}"
        return f"{table.origin.place(own)}: the relationship {ends}"

    def merge_distinct(self) -> None:
        """Drop each row of a `distinct` source that repeats the ends of an earlier row.

        Rows that only say which nodes are linked add nothing to a row with the same ends.
        """
        marks = [part.table.distinct for part in self._parts]
        if any(marks):
            is_distinct = np.repeat(marks, [len(part.rows) for part in self._parts])
            ends = joinable(self.edges, self.edges, [])[0]
            self.keep(~is_distinct | flags(ends.to_struct().is_first_distinct()))

    def merge_by_key(self, key: Sequence[str]) -> None:
        """Merge equal rows into one relationship, and refuse unequal ones that have one key."""
        everything = joinable(self.edges, self.edges, list(self.edges.properties))[0]
        self.keep(flags(everything.to_struct().is_first_distinct()))
        keys = joinable(self.edges, self.edges, key)[0].to_struct()
        if not (is_first := flags(keys.is_first_distinct())).all():
            row = int(is_first.argmin())
            first = int(flags(keys.eq_missing(keys.slice(row, 1))).argmax())
            raise LoadError(
                f"{self.describe(row)} has the key of another row, but other values. "
                f"That row is {self.describe(first)}",
                "correct one, or add the columns that tell them apart to `key`.",
            )


def joinable(first: Edges, second: Edges, names: Sequence[str]) -> list[pl.DataFrame]:
    """Put the ends and some properties of two sets of relationships in frames that join."""
    columns = [{"source": edges.source, "target": edges.target} for edges in (first, second)]
    for number, name in enumerate(names):
        pair = [edges.properties.get(name, nulls(len(edges.source))) for edges in (first, second)]
        kinds = [Kind.of(column) for column in pair if not is_blank(column)]
        blank_kind = kinds[0] if kinds else Kind.INTEGER
        pair = [as_kind(column, blank_kind) if is_blank(column) else column for column in pair]
        for own, column in zip(columns, comparable(*pair), strict=True):
            own[str(number)] = column  # type: ignore[assignment]
    return [pl.DataFrame(own) for own in columns]
