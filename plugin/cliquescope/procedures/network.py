"""The simple undirected graph that a procedure runs on, and the options that choose it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import numpy as np
import polars as pl

from cliquescope.graph.adjacency import Csr
from cliquescope.graph.arrays import Floats, Int64s
from cliquescope.graph.columns import nulls, take
from cliquescope.graph.errors import QueryError, StoreError, suggest
from cliquescope.graph.options import About
from cliquescope.graph.schema import Edges, EdgeSchema
from cliquescope.graph.snapshot import Snapshot, Types
from cliquescope.results.node_keys import NodeKeys

NodeLabels = Annotated[
    Sequence[str] | None, About("Only nodes with one of these labels. By default, all.")
]
RelationshipTypes = Annotated[
    Sequence[str] | None, About("Only relationships of these types. By default, all.")
]
WeightProperty = Annotated[
    str | None, About("The relationship property that holds a link's strength.")
]
LengthProperty = Annotated[
    str | None, About("The relationship property that holds a link's length.")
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
            raise QueryError(
                "Give either `weightProperty` or `lengthProperty`",
                "a weight binds nodes together, and a length sets them apart.",
            )
        return cls(labels, types, weight or length, merge, "length" if length else "weight")


class Network:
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
            (self.weights,) = snapshot.keep(
                (
                    "weights",
                    nodes.labels,
                    types,
                    selection.weight,
                    selection.merge,
                    selection.meaning,
                ),
                snapshot.link_stamps(nodes, nodes, types),
                lambda: (self._weigh(snapshot, types, selection.weight or ""),),
            )
        self.keys = NodeKeys(
            nodes.ids,
            {snapshot.tables[each]: snapshot.set_keys(nodes, each) for each in nodes.tables},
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

    def _weigh(self, snapshot: Snapshot, types: Types, name: str) -> Floats:
        tables = snapshot.tables_between(self.nodes, self.nodes, types)
        known = {each for table in tables for each in snapshot.reader.properties(table)}
        if name not in known and len(self.graph.neighbors):
            raise QueryError(
                f"No relationship has the property `{name}`", suggest(name, known, "properties")
            )
        entries, strengths = [np.empty(0, np.int64)], [np.empty(0)]
        for table, edges in zip(tables, snapshot.edges(tables, properties=True), strict=True):
            near, far = snapshot.walk(table, edges, 1, self.nodes, self.nodes)
            used = np.flatnonzero((near >= 0) & (far >= 0) & (near != far))
            entries += [
                self.graph.find(near[used], far[used]),
                self.graph.find(far[used], near[used]),
            ]
            strengths += [
                _strengths(snapshot, table, edges, name, used, self.selection.meaning)
            ] * 2
        places, values = np.concatenate(entries), np.concatenate(strengths)
        weights = np.zeros(len(self.graph.neighbors))
        if self.selection.merge == "sum" and self.selection.meaning == "weight":
            order = (
                pl.Series(values).arg_sort().to_numpy()
            )  # Rounding must not depend on row order.
            np.add.at(weights, places[order], values[order])
        elif self.selection.meaning in ("length", "distance"):
            weights[:] = np.inf
            np.minimum.at(weights, places, values)
        else:
            np.maximum.at(weights, places, values)
        return weights

    def find_again(self, snapshot: Snapshot) -> Int64s:
        """The ids of the same nodes in a later snapshot, if it still has the same graph."""
        try:
            now = Network(snapshot, self.selection)
        except QueryError:
            now = None
        if now is None or not self._equals(now):
            raise StoreError(
                "The graph has changed since this result was computed", "run the procedure again."
            )
        return now.nodes.ids

    def _equals(self, other: "Network") -> bool:
        mine, theirs = (
            [*each.graph, np.empty(0) if each.weights is None else each.weights]
            for each in (self, other)
        )
        if not all(
            np.array_equal(np.asarray(a), np.asarray(b)) for a, b in zip(mine, theirs, strict=True)
        ):
            return False
        return [each.label for each in self.keys.tables] == [
            each.label for each in other.keys.tables
        ] and all(
            first.equals(second)
            if first.dtype != pl.Object
            else first.to_list() == second.to_list()
            for first, second in zip(
                *([*each.keys.tables.values(), *each.values.values()] for each in (self, other)),
                strict=True,
            )
        )


def known_names(names: Sequence[str] | None, known: set[str], noun: str) -> Types:
    if names is None or ("*" in names and "*" not in known):
        return None
    if not names:
        raise QueryError(f"The list of {noun}s is empty", "leave it out to take them all.")
    for name in sorted(set(names) - known):
        raise QueryError(f"There is no {noun} `{name}`", suggest(name, known, noun + "s"))
    return tuple(sorted(names))


def _strengths(
    snapshot: Snapshot, table: EdgeSchema, edges: Edges, name: str, used: Int64s, meaning: str
) -> Floats:
    column = take(edges.properties.get(name, nulls(len(edges.source))), used)
    if column.dtype.is_numeric():
        values = column.cast(pl.Float64).to_numpy()
    else:
        values = np.array(
            [each if type(each) in (int, float) else np.nan for each in column.to_list()],
            np.float64,
        )
    low, high, rule = _MEANINGS[meaning]
    for row in np.flatnonzero(~((values >= low) & (values <= high)))[:1].tolist():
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
