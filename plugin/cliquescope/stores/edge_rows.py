"""The rows that a load has for one relationship table, with their ends found among the nodes."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from cliquescope.graph.arrays import Bools, Int32s, Int64s
from cliquescope.graph.columns import (
    Kind,
    flags,
    nulls,
    stack,
    take,
)
from cliquescope.graph.errors import LoadError
from cliquescope.graph.origins import Places, joined
from cliquescope.graph.schema import Edges
from cliquescope.graph.tables import EdgeTable
from cliquescope.stores.conform import as_kind, common_kind, comparable, conform_keys
from cliquescope.stores.merge_nodes import NodeChanges


class Resolved(NamedTuple):
    """The rows of one source that are to be stored."""

    table: EdgeTable
    rows: Int64s
    source: Int32s
    target: Int32s
    rejects: list[pl.DataFrame]


def create_missing(table: EdgeTable, labels: Mapping[str, NodeChanges]) -> None:
    for end in (each for each in (table.source, table.target) if each.by is None):
        nodes = labels[end.label]
        keys = conform_keys(end.keys, nodes.stored_keys.dtype, end.label, table.origin)
        firsts = keys.arg_unique()
        nodes.add_bare(keys.gather(firsts), table.origin.take(firsts).places())
        nodes.is_listed |= table.lists_nodes


def resolve(table: EdgeTable, labels: Mapping[str, NodeChanges]) -> Resolved:
    """Find each row's ends among the nodes that there will be."""
    source, target = (labels[end.label].find(end.keys) for end in (table.source, table.target))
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
        raise LoadError(
            f"{table.origin.place(row)}: there is no {end.label} {end.keys[row]!r}{others}",
            "load the nodes first, or set on_missing to 'create' or 'skip'.",
        )
    rejects = list(table.rejects)
    for end, unknown in ((table.source, source < 0), (table.target, missing & (source >= 0))):
        if unknown.any():
            reasons = f"there is no {end.label} " + end.keys.filter(unknown).cast(
                pl.String
            ).fill_null("without an id")
            rejects.append(
                table.origin.rejects(pl.Series(unknown), f"there is no such {end.label}", reasons)
            )
    rows = np.flatnonzero(~missing)
    if missing.any():
        source, target = source[rows], target[rows]
    return Resolved(table, rows, source, target, rejects)


def some_edges(edges: Edges, chosen: Bools) -> Edges:
    if chosen.all():
        return edges
    rows = np.flatnonzero(chosen)
    properties = {name: take(column, rows) for name, column in edges.properties.items()}
    handles = None if edges.handles is None else edges.handles[rows]
    return Edges(edges.source[rows], edges.target[rows], properties, handles)


class EdgeRows:
    """The rows that one load has for one table, from all its sources."""

    def __init__(self, parts: Sequence[Resolved], stored: Edges, replace: bool) -> None:
        self._parts, self._labels = (
            parts,
            (parts[0].table.source.label, parts[0].table.target.label),
        )
        self.widened: list[str] = []
        properties = {}
        for name in dict.fromkeys(name for part in parts for name in part.table.properties):
            old = nulls(0) if replace else stored.properties.get(name, nulls(0))
            tables = [part.table for part in parts if name in part.table.properties]
            kind = common_kind(name, old, [(each.properties[name], each.origin) for each in tables])
            if kind is Kind.FLOAT and old.dtype == pl.Int64:
                self.widened.append(name)
            if kind is not None:
                columns = [as_kind(self._column(part, name), kind) for part in parts]
                properties[name] = as_kind(stack(columns), kind)
        self.edges = Edges(
            np.concatenate([part.source for part in parts]),
            np.concatenate([part.target for part in parts]),
            properties,
        )
        self.places: Places = joined(
            [
                part.table.origin.places()
                if len(part.rows) == len(part.table.origin.numbers)
                else part.table.origin.places().take(part.rows)
                for part in parts
            ]
        )
        self._numbers = np.arange(len(self.edges.source))

    def __len__(self) -> int:
        return len(self._numbers)

    @staticmethod
    def _column(part: Resolved, name: str) -> pl.Series:
        column = part.table.properties.get(name)
        return nulls(len(part.rows)) if column is None else take(column, part.rows)

    def omitted(self, name: str) -> Bools:
        """The rows that do not mention a property."""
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
        """A row's place and ends, to start a message."""
        number = int(self._numbers[row])
        for part in self._parts:
            if number < len(part.rows):
                break
            number -= len(part.rows)
        table, own = part.table, int(part.rows[number])
        ends = f"from {table.source.keys[own]!r} to {table.target.keys[own]!r}"
        return f"{table.origin.place(own)}: the relationship {ends}"

    def merge_distinct(self) -> None:
        """Rows that only say which nodes are linked add nothing to a row with the same ends."""
        marks = [part.table.distinct for part in self._parts]
        if any(marks):
            is_distinct = np.repeat(marks, [len(part.rows) for part in self._parts])
            ends = joinable(self.edges, self.edges, [])[0]
            self.keep(~is_distinct | flags(ends.to_struct().is_first_distinct()))

    def merge_by_key(self, key: Sequence[str]) -> None:
        """Equal rows are one relationship. Unequal ones with one key contradict each other."""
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
    """The ends and some properties of two sets of relationships, in a form that joins."""
    columns = [{"source": each.source, "target": each.target} for each in (first, second)]
    for number, name in enumerate(names):
        pair = [each.properties.get(name, nulls(len(each.source))) for each in (first, second)]
        kinds = [Kind.of(each) for each in pair if each.null_count() < len(each)]
        blank_kind = kinds[0] if kinds else Kind.INTEGER
        pair = [
            each if each.null_count() < len(each) else as_kind(each, blank_kind) for each in pair
        ]
        for own, column in zip(columns, comparable(*pair), strict=True):
            own[str(number)] = column  # type: ignore[assignment]
    return [pl.DataFrame(own) for own in columns]
