"""The simple undirected graph that a procedure runs on, and the options that choose it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import numpy as np
import polars as pl

from cliquescope.core.arrays import Floats, Int64s
from cliquescope.core.errors import OptionError, QueryError, StoreError, suggest
from cliquescope.core.graph.adjacency import Csr
from cliquescope.core.graph.derived import derived
from cliquescope.core.graph.nodes import NodeSet
from cliquescope.core.graph.schema import Edges, EdgeSchema
from cliquescope.core.graph.snapshot import Snapshot, Types
from cliquescope.core.options import About
from cliquescope.core.values.columns import nulls, take
from cliquescope.results.node_keys import NodeKeys

NodeLabels = Annotated[
    Sequence[str] | None, About("Only nodes with one of these labels. By default, all.")
]
RelationshipTypes = Annotated[
    Sequence[str] | None, About("Only relationships of these types. By default, all.")
]
WeightProperty = Annotated[
    str | None,
    About("The relationship property that holds a link's strength.", names_property=True),
]
LengthProperty = Annotated[
    str | None, About("The relationship property that holds a link's length.", names_property=True)
]
MergeWeights = Annotated[
    Literal["max", "sum"], About("How the strengths of relationships between two nodes combine.")
]


_LARGEST = 1e150  # Products of two sums of weights stay finite.
_MEANINGS = {
    "weight": (0, _LARGEST, "a weight must be a finite number, 0 or more."),
    "length": (1 / _LARGEST, _LARGEST, "a length must be a finite number above 0."),
    "distance": (0, _LARGEST, "a length must be a finite number, 0 or more."),
    "probability": (0, 1, "a probability must be a number from 0 to 1."),
}


@dataclass(frozen=True)
class Selection:
    """What a procedure reads. None stands for all labels, or all types."""

    labels: Sequence[str] | None
    types: Sequence[str] | None
    weight: str | None = None
    merge: str = "max"
    meaning: str = "weight"
    """Which of `_MEANINGS` the property has."""
    properties: Sequence[str] = ()
    """Node properties to read."""

    @classmethod
    def either(
        cls,
        labels: Sequence[str] | None,
        types: Sequence[str] | None,
        weight: str | None,
        length: str | None,
        merge: str,
    ) -> Self:
        if weight and length:
            raise OptionError(
                "Give either `weightProperty` or `lengthProperty`",
                "a weight binds nodes together, and a length sets them apart.",
            )
        return cls(labels, types, weight or length, merge, "length" if length else "weight")


class Network:
    """The graph that a `Selection` chooses, with its nodes numbered from 0 by label and key."""

    def __init__(self, snapshot: Snapshot, selection: Selection) -> None:
        self.selection, self.runner = selection, snapshot.runner
        self.summary: dict[str, Any] = {}
        self.nodes = nodes = snapshot.nodes(known_names(selection.labels, snapshot.labels, "label"))
        types = known_names(selection.types, snapshot.types, "relationship type")
        if selection.weight is not None:  # Links and weights should come from one reading.
            snapshot.edges(snapshot.tables_between(nodes, nodes, types), properties=True)
        self.graph: Csr = snapshot.links(nodes, nodes, types)
        self.weights: Floats | None = None
        """One per entry of the graph."""
        if selection.weight is not None:
            weighing = selection.weight, selection.merge, selection.meaning
            (self.weights,) = _link_weights(snapshot, nodes, types, *weighing)
        self.keys = NodeKeys(
            nodes.ids,
            {snapshot.tables[number]: snapshot.set_keys(nodes, number) for number in nodes.tables},
        )

        known = snapshot.properties(nodes.tables) if selection.properties else {}
        for name in selection.properties:
            if name not in known and len(nodes):
                raise QueryError(
                    f"No node has the property `{name}`", suggest(name, known, "properties")
                )
        columns = snapshot.set_values(nodes, selection.properties) if selection.properties else []
        self.values = dict(zip(selection.properties, columns, strict=True))

    @property
    def strengths(self) -> Floats | None:
        """The weights, unless they mean something else."""
        return self.weights if self.selection.meaning == "weight" else None

    @property
    def weights_or_ones(self) -> Floats:
        return np.ones(len(self.graph.neighbors)) if self.weights is None else self.weights

    def find_again(self, snapshot: Snapshot) -> Int64s:
        """Find the ids of the same nodes in a later snapshot, if it still has the same graph."""
        try:
            now = Network(snapshot, self.selection)
        except QueryError:
            now = None
        if now is None or not self._equals(now):
            raise StoreError(
                "The graph has changed since this result was computed", "run the procedure again."
            )
        return now.nodes.ids

    def _equals(self, other: Network) -> bool:
        """Say whether another reading has the same links, weights, nodes and values."""
        labels, other_labels = (
            [table.label for table in side.keys.tables] for side in (self, other)
        )
        same_degrees = np.array_equal(self.graph.offsets, other.graph.offsets)
        same_links = same_degrees and np.array_equal(self.graph.neighbors, other.graph.neighbors)
        if labels != other_labels or not same_links:
            return False
        if self.weights is not None and not np.array_equal(self.weights, other.weights_or_ones):
            return False
        return all(map(_have_equal_values, self._columns(), other._columns(), strict=True))

    def _columns(self) -> list[pl.Series]:
        return [*self.keys.tables.values(), *self.values.values()]


def _have_equal_values(first: pl.Series, second: pl.Series) -> bool:
    if first.dtype == pl.Object:
        return first.to_list() == second.to_list()
    return first.equals(second)


def known_names(names: Sequence[str] | None, known: set[str], noun: str) -> Types:
    """Check that some labels or types exist, and sort them. None and `*` stand for all."""
    if names is None or ("*" in names and "*" not in known):
        return None
    if not names:
        raise OptionError(f"The list of {noun}s is empty", "leave it out to take them all.")
    if unknown := set(names) - known:
        name = min(unknown)
        raise QueryError(f"There is no {noun} `{name}`", suggest(name, known, noun + "s"))
    return tuple(sorted(names))


@derived("weights", on_disk=True)
def _link_weights(
    snapshot: Snapshot, nodes: NodeSet, types: Types, name: str, merge: str, meaning: str
) -> tuple[Floats]:
    """Merge a property of the relationships into a weight for each entry of the graph."""
    graph = snapshot.links(nodes, nodes, types)
    tables = snapshot.tables_between(nodes, nodes, types)
    known = {known_name for table in tables for known_name in snapshot.reader.properties(table)}
    if name not in known and len(graph.neighbors):
        raise QueryError(
            f"No relationship has the property `{name}`", suggest(name, known, "properties")
        )
    entries, strengths = [np.empty(0, np.int64)], [np.empty(0)]
    for table, edges in zip(tables, snapshot.edges(tables, properties=True), strict=True):
        near, far = snapshot.walk(table, edges, 1, nodes, nodes)
        used = np.flatnonzero((near >= 0) & (far >= 0) & (near != far))
        entries += [
            graph.find(near[used], far[used]),
            graph.find(far[used], near[used]),
        ]
        strengths += [_strengths(snapshot, table, edges, name, used, meaning)] * 2
    places, values = np.concatenate(entries), np.concatenate(strengths)
    weights = np.zeros(len(graph.neighbors))
    if merge == "sum" and meaning == "weight":
        # Rounding must not depend on the order of rows.
        order = pl.Series(values).arg_sort().to_numpy()
        np.add.at(weights, places[order], values[order])
    elif meaning in ("length", "distance"):
        weights[:] = np.inf
        np.minimum.at(weights, places, values)
    else:
        np.maximum.at(weights, places, values)
    return (weights,)


def _strengths(
    snapshot: Snapshot, table: EdgeSchema, edges: Edges, name: str, used: Int64s, meaning: str
) -> Floats:
    column = take(edges.properties.get(name, nulls(len(edges.source))), used)
    if column.dtype.is_numeric():
        values = column.cast(pl.Float64).to_numpy()
    else:
        values = np.array(
            [value if type(value) in (int, float) else np.nan for value in column.to_list()],
            np.float64,
        )
    low, high, rule = _MEANINGS[meaning]
    is_valid = (values >= low) & (values <= high)
    if not is_valid.all():
        row = int(is_valid.argmin())
        source, target = (
            f"{label} {snapshot.keys(snapshot.table(label))[int(rows[used[row]])]!r}"
            for label, rows in ((table.source, edges.source), (table.target, edges.target))
        )
        found = f"no `{name}`" if column[row] is None else f"the `{name}` {column[row]!r}"
        raise QueryError(
            f"The {table.type} relationship from {source} to {target} has {found}",
            f"{rule} Correct it, or leave its type out.",
        )
    return values
