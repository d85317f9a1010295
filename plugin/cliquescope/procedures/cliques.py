"""Procedures that list cliques."""

from collections.abc import Iterator
from itertools import islice
from typing import Annotated, Any, Literal

import numpy as np
import polars as pl

from cliquescope.algorithms.diverse_cliques import Goal, budic, dicliq
from cliquescope.algorithms.maximal_cliques import Cliques
from cliquescope.algorithms.maximal_cliques import maximal_cliques as list_maximal_cliques
from cliquescope.core.arrays import Int64s
from cliquescope.core.errors import OptionError, QueryError
from cliquescope.core.options import About
from cliquescope.core.runtime.progress import progress
from cliquescope.procedures.context import ProcedureContext, memberships
from cliquescope.procedures.declaration import Writes, procedure
from cliquescope.procedures.network import (
    MergeWeights,
    Network,
    NodeLabels,
    RelationshipTypes,
    Selection,
    WeightProperty,
)
from cliquescope.results.procedure import Batch, Output, ProcedureResult

MinSize = Annotated[int, About("The fewest nodes in a clique.", 1, 10**6)]
Limit = Annotated[int | None, About("Stop after this many cliques.", 0, 2**62)]
DiverseMethod = Annotated[
    Literal["dicliq", "budic"],
    About("DiCliQ equals exhaustive greedy. BUDiC is a heuristic in near-linear time."),
]
Count = Annotated[int, About("How many cliques to choose.", 1, 10**6)]
MaxSize = Annotated[int, About("The most nodes in a clique.", 2, 1000)]
Alpha = Annotated[
    float, About("From 0, for covering new nodes alone, to 1, for strength alone.", 0, 1)
]

_NO_CLIQUES = np.empty((0, 1), np.int32)


class _Listing:
    """Maximal cliques, searched anew for each reader. A finished search leaves its statistics."""

    def __init__(self, network: Network, min_size: int, limit: int | None) -> None:
        self._graph, self._runner = network.graph, network.runner
        self._min_size, self._limit = min_size, limit
        self._stats: dict[str, Any] = {}

    def _search(self) -> Iterator[Cliques]:
        count, largest, truncated = 0, 0, False
        for sizes, members in list_maximal_cliques(self._graph, self._min_size, self._runner):
            if self._limit is not None and count + len(sizes) > self._limit:
                sizes, truncated = sizes[: self._limit - count], True
                members = members[: sizes.sum()]
            count, largest = count + len(sizes), int(sizes.max(initial=largest))
            yield Cliques(sizes, members)
            if truncated:
                break
        self._stats = {"cliqueCount": count, "largestSize": largest, "truncated": truncated}

    def batches(self) -> Iterator[Batch]:
        yield {"nodes": _NO_CLIQUES, "size": np.empty(0, np.int64)}
        for found in self._search():
            for table in found.by_size():
                yield {"nodes": table, "size": np.full(*table.shape)}

    def stats(self) -> dict[str, Any]:
        with progress("Counting cliques"):
            if not self._stats:
                for _ in self._search():
                    pass
        return self._stats

    def remarks(self) -> dict[str, Any]:
        return {"truncated": self._limit is not None and self.stats()["truncated"]}

    def per_node(self) -> Int64s:
        counts = np.zeros(self._graph.row_count, np.int64)
        for found in self._search():
            np.add.at(counts, found.members, 1)
        if self._stats["truncated"]:
            raise QueryError(
                "The list of cliques was cut short, so its counts are not written",
                "leave out `limit`.",
            )
        return counts


@procedure(
    yields={"nodes": "nodes", "size": "integer"},
    stats={"cliqueCount": "integer", "largestSize": "integer", "truncated": "boolean"},
    writes=Writes("how many of the cliques each node is in"),
    chart="distribution",
)
def maximal_cliques(
    context: ProcedureContext,
    *,
    node_labels: NodeLabels = None,
    relationship_types: RelationshipTypes = None,
    min_size: MinSize = 1,
    limit: Limit = None,
) -> ProcedureResult:
    """List the cliques that lie in no larger clique.

    A node without links is one of size 1. They are found as they are read, and counting them
    holds none. `truncated` says that there are more than `limit`.
    """
    network = context.network(Selection(node_labels, relationship_types))
    listing = _Listing(network, min_size, limit)
    return context.result(
        network, Output(listing.batches, listing.stats, listing.per_node, listing.remarks)
    )


@procedure(
    yields={"nodes": "nodes", "strength": "float", "gain": "float"},
    stats={"cliqueCount": "integer", "coveredCount": "integer", "objective": "float"},
    writes=Writes("the list of each node's cliques, numbered from 0 in the order of the rows"),
)
def diverse_cliques(
    context: ProcedureContext,
    *,
    node_labels: NodeLabels = None,
    relationship_types: RelationshipTypes = None,
    weight_property: WeightProperty = None,
    merge_weights: MergeWeights = "max",
    method: DiverseMethod = "dicliq",
    count: Count = 10,
    size: MaxSize = 5,
    min_size: Annotated[int, About("The fewest nodes in a clique.", 2, 1000)] = 2,
    alpha: Alpha = 0.5,
) -> ProcedureResult:
    """Choose strong cliques that overlap little, best first.

    `strength` is a clique's lightest link. Its `gain` is alpha × its nodes × its strength, plus
    (1 - alpha) × its nodes that no earlier clique has, all divided by `size`. For the gain,
    weights are divided by the largest if that is above 1. `objective` is the sum of the gains.
    """
    if min_size > size:
        raise OptionError(
            f"`minSize` is {min_size}, but `size` allows only {size} nodes", "raise `size`."
        )
    network = context.network(
        Selection(node_labels, relationship_types, weight_property, merge_weights)
    )
    graph, weights = network.graph, network.weights_or_ones
    choose = dicliq if method == "dicliq" else budic
    top = weights.max(initial=1)
    goal = Goal(alpha, min_size, size)
    choices = list(islice(choose(graph, weights / top if top > 1 else weights, goal), count))
    batches: list[Batch] = [{"nodes": _NO_CLIQUES, "strength": np.empty(0), "gain": np.empty(0)}]
    for members, gain in choices:
        strength = weights[graph.among(members)[1]].min()
        batches.append({"nodes": members[None, :], "strength": [strength], "gain": [gain / size]})
    nodes = np.concatenate([batch["nodes"].ravel() for batch in batches])
    stats = {
        "cliqueCount": len(choices),
        "coveredCount": len(np.unique(nodes)),
        "objective": float(sum(choice.gain for choice in choices)) / size,
    }

    def numbers() -> pl.Series:
        groups = np.repeat(np.arange(len(choices)), [len(choice.members) for choice in choices])
        return memberships(nodes, groups, graph.row_count)

    return context.result(network, Output(lambda: batches, lambda: stats, numbers))
