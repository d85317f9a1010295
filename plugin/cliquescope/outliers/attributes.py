"""Chooses which attributes of a label are scored, and bins them."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from cliquescope.core.arrays import Floats, Int32s, Int64s
from cliquescope.core.errors import OptionError, QueryError, suggest
from cliquescope.core.graph.derived import derived
from cliquescope.core.graph.nodes import NodeSet
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.runtime import tasks
from cliquescope.core.values.columns import Kind, stack
from cliquescope.outliers.bins import bins_of, spelt_at
from cliquescope.outliers.options import Preparation


@dataclass(frozen=True)
class Attribute:
    """A property of some nodes, with each node's value replaced by the number of its bin."""

    name: str | None
    """None stands for the node's identity."""
    codes: Int32s
    """Each node's bin, or -1 where its value is missing."""
    size: int
    """How many bins there are."""
    descriptions: pl.Series | None = None
    joined: Int32s | None = None
    """The `windows`, unless each bin stands alone."""

    @cached_property
    def windows(self) -> Int32s:
        """The first and the last bin that each bin is counted with."""
        if self.joined is not None:
            return self.joined
        return np.repeat(np.arange(self.size, dtype=np.int32), 2).reshape(-1, 2)

    @property
    def has_ranges(self) -> bool:
        """Whether most bins are counted with their neighbors."""
        return self.joined is not None and bool(np.diff(self.joined).mean() > 1)

    def windowed(self, counts: Floats | Int64s) -> Floats:
        """Add up a count per bin over each bin's window."""
        below = np.append(0, np.cumsum(counts))
        sums: Floats = below[self.windows[:, 1] + 1] - below[self.windows[:, 0]]
        return sums

    def are_near(self, code: int, other: int) -> bool:
        """Say whether the windows of two bins overlap."""
        (low, high), (other_low, other_high) = self.windows[[code, other]]
        return bool(low <= other_high and other_low <= high)


class Choice(NamedTuple):
    names: tuple[str, ...]
    """The properties to score."""
    scores_key: bool


def _spellings(snapshot: Snapshot, nodes: NodeSet, name: str) -> set[str]:
    """List the ways in which an option can name a property: `year` and `Film.year`."""
    labels = {*(nodes.labels or ()), *(snapshot.tables[number].label for number in nodes.tables)}
    return {name, *(f"{label}.{name}" for label in labels)}


def check_names(snapshot: Snapshot, sets: Sequence[NodeSet], preparation: Preparation) -> None:
    """Refuse options that name an attribute which none of the sets has."""
    named = [*(preparation.attributes or ()), *preparation.ignore]
    if not named:
        return
    known = {
        spelling
        for nodes in sets
        for name in snapshot.properties(nodes.tables)
        for spelling in _spellings(snapshot, nodes, name)
    }
    for table in snapshot.edge_tables:
        known |= {
            spelling
            for name in snapshot.reader.properties(table)
            for spelling in (name, f"{table.type}.{name}")
        }.intersection(preparation.ignore)
    for name in named:
        if name not in known:
            raise OptionError(
                f"None of these labels has an attribute `{name}`",
                suggest(name, known, "attributes"),
            )


def choose(snapshot: Snapshot, nodes: NodeSet, preparation: Preparation) -> Choice:
    """Choose the properties that the options name, or else all but written and unscored ones."""
    keys = {snapshot.tables[number].key for number in nodes.tables}
    key = keys.pop() if len(keys) == 1 else None
    takes_all = preparation.attributes is None
    names, scores_key = [], preparation.keys
    for name in snapshot.property_names(nodes, only_scored=takes_all):
        spellings = _spellings(snapshot, nodes, name)
        is_ignored = not spellings.isdisjoint(preparation.ignore)
        is_named = not spellings.isdisjoint(preparation.attributes or ())
        if name == key:
            scores_key = (scores_key or is_named) and not is_ignored
        elif (takes_all or is_named) and not is_ignored:
            names.append(name)
    return Choice(tuple(names), scores_key)


@derived("attributes")
def attributes_of(snapshot: Snapshot, nodes: NodeSet, preparation: Preparation) -> list[Attribute]:
    """Bin the chosen properties of some nodes. Their identity, if it is scored, comes last."""
    names, scores_key = choose(snapshot, nodes, preparation)
    columns = dict(zip(names, snapshot.set_values(nodes, names), strict=True))
    attributes = binned(columns, preparation, scores_key)
    if scores_key:
        attributes.append(Attribute(None, np.arange(len(nodes), dtype=np.int32), len(nodes)))
    return attributes


def binned(
    columns: Mapping[str, pl.Series], preparation: Preparation, scores_key: bool
) -> list[Attribute]:
    """Bin those properties that can be scored."""
    attributes = tasks.run(
        lambda name: _binned(name, columns[name], preparation, scores_key), list(columns)
    )
    return [attribute for attribute in attributes if attribute and attribute.size]


def _binned(
    name: str, values: pl.Series, preparation: Preparation, scores_key: bool
) -> Attribute | None:
    """Bin one property, or give None if it cannot tell nodes apart in a useful way."""
    is_named = preparation.attributes is not None
    if Kind.of(values) is Kind.ZONED_DATETIME:
        values = pl.Series([moment and moment.astimezone(dt.UTC) for moment in values])
    if values.dtype == pl.Object:
        if all(type(value) in (int, float, type(None)) for value in values):
            values = pl.Series(values.to_list(), dtype=pl.Float64)
        elif is_named:
            raise QueryError(
                f"`{name}` holds values of mixed or unsupported types, and cannot be scored"
            )
        else:
            return None
    present = len(values) - values.null_count()
    if not present or (values.dtype.is_float() and values.is_nan().sum() == present):
        return None
    if scores_key and not is_named and Kind.of(values) is Kind.TEXT:
        most_distinct = max(preparation.bins, preparation.tuning.unique_text_share * present)
        if values.drop_nulls().n_unique() > most_distinct:
            return None
    codes, descriptions, windows = bins_of(values, preparation)
    return Attribute(name, codes, len(descriptions), descriptions, windows)


def column_of_set(snapshot: Snapshot, nodes: NodeSet, name: str | None) -> pl.Series:
    """Read the values behind an attribute. For None those are the keys."""
    if name is not None:
        return snapshot.set_values(nodes, [name])[0]
    return stack([snapshot.set_keys(nodes, number) for number in nodes.tables])


def bin_name(snapshot: Snapshot, nodes: NodeSet, attribute: Attribute, code: int) -> str:
    """Describe a bin by its range, or by its one value."""
    if attribute.descriptions is not None and (group := attribute.descriptions[int(code)]):
        return str(group)
    holder = int((attribute.codes == code).argmax())
    return spelt_at(column_of_set(snapshot, nodes, attribute.name), holder)
