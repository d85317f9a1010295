"""What a procedure needs from whoever calls it, and the shapes that its result can take."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from cliquescope.core.arrays import Floats, Int32s, Ints
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.values.columns import column_of, take
from cliquescope.procedures.network import Network, Selection
from cliquescope.results.procedure import Batch, Output, Presentation, ProcedureResult, series
from cliquescope.stores import Writable
from cliquescope.stores.write_back import WriteBack, WriteCounts


@dataclass(frozen=True)
class ProcedureContext:
    """Gives a procedure its network, and makes its result."""

    read: Callable[[], AbstractContextManager[Snapshot]]
    """Opens the state of the network that the call sees."""
    write: Callable[[WriteBack], WriteCounts]
    presentation: Presentation = Presentation((), {}, "first rows")  # noqa: RUF009 (It is immutable.)

    @classmethod
    def on(cls, snapshot: Snapshot, store: Writable) -> Self:
        """Make a context for a snapshot that is open already."""
        return cls(lambda: nullcontext(snapshot), store.write)

    def network(self, selection: Selection) -> Network:
        """Read the graph that a procedure's options choose."""
        with self.read() as snapshot:
            network = Network(snapshot, selection)
        network.summary = snapshot.summary()
        return network

    def result(self, network: Network, output: Output) -> ProcedureResult:
        """Make a result of any shape."""

        def write(name: str, values: pl.Series, overwrite: bool) -> WriteCounts:
            return self.write(
                WriteBack(name, values, network.find_again, overwrite, network.nodes.labels)
            )

        return ProcedureResult(network.keys, output, network.summary, write, self.presentation)

    def findings(
        self,
        network: Network,
        rows: Batch,
        not_checked: list[str],
        per_node: Callable[[], pl.Series] | None = None,
        **stats: Any,
    ) -> ProcedureResult:
        """Make a result whose rows, in every interface, come with what was not checked."""
        remarks = {"notChecked": not_checked}
        output = Output(lambda: [rows], lambda: stats | remarks, per_node, lambda: remarks)
        return self.result(network, output)

    def per_node(self, network: Network, name: str, values: Any, **stats: Any) -> ProcedureResult:
        """Make a result with a value for every node."""
        rows = {"node": np.arange(len(network.nodes), dtype=np.int32), name: values}
        return self.result(network, Output(lambda: [rows], lambda: stats, lambda: values))

    def some_nodes(
        self, network: Network, rows: Batch, written: Any, **stats: Any
    ) -> ProcedureResult:
        """Make a result with rows for distinct nodes. `written` has a value per row."""

        def per_node() -> pl.Series:
            places = np.full(len(network.nodes), len(written))
            places[rows["node"]] = np.arange(len(written))
            return take(series(written).extend_constant(None, 1), places)

        return self.result(network, Output(lambda: [rows], lambda: stats, per_node))

    def one_row(self, network: Network, **stats: Any) -> ProcedureResult:
        """Make a result of statistics alone, which also serve as its only row."""
        row = stats | {"nodeCount": len(network.nodes)}
        rows = {name: column_of([value]) for name, value in row.items()}
        return self.result(network, Output(lambda: [rows], lambda: stats))


def best_first(*scores: Any) -> Int32s:
    """List positions by falling score. Later scores break ties, and then the position does."""
    frame = pl.DataFrame({str(number): values for number, values in enumerate(scores)})
    order = frame.select(pl.arg_sort_by(frame.columns, descending=True, maintain_order=True))
    return order.to_series().to_numpy().astype(np.int32)


def highest_per_node(network: Network, nodes: Ints, values: Floats) -> pl.Series:
    """Give each node the highest of its values, or null. The node -1 is passed over."""
    highest = np.full(len(network.nodes), np.nan)
    np.fmax.at(highest, nodes[nodes >= 0], values[nodes >= 0])
    return pl.Series(highest).fill_nan(None)


def memberships(nodes: Ints, groups: Ints, node_count: int) -> pl.Series:
    """Give each node the list of its groups, or null if it is in none."""
    lists: list[Any] = [None] * node_count
    for node, group in zip(nodes.tolist(), groups.tolist(), strict=True):
        lists[node] = lists[node] or []
        lists[node].append(group)
    return pl.Series(lists, dtype=pl.Object)
