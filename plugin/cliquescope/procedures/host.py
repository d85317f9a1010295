"""What a procedure needs from whoever calls it, and the shapes that its result can take."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import polars as pl

from cliquescope.graph.arrays import Int32s, Ints
from cliquescope.graph.columns import column_of, take
from cliquescope.graph.snapshot import Snapshot
from cliquescope.procedures.network import Network, Selection
from cliquescope.results.procedure import Batch, Findings, ProcedureResult, series
from cliquescope.stores.write_back import WriteBack, WriteCounts


class Host(ABC):
    @abstractmethod
    def _read(self, *, quiet: bool = False) -> AbstractContextManager[Snapshot]: ...

    @abstractmethod
    def _write(self, write: WriteBack) -> WriteCounts: ...

    def _network(self, selection: Selection) -> Network:
        with self._read() as snapshot:
            network = Network(snapshot, selection)
        network.summary = snapshot.summary()
        return network

    def _result(self, network: Network, findings: Findings) -> ProcedureResult:
        def write(name: str, values: pl.Series, overwrite: bool) -> WriteCounts:
            return self._write(
                WriteBack(name, values, network.find_again, overwrite, network.nodes.labels)
            )

        return ProcedureResult(network.keys, findings, network.summary, write)

    def _per_node(self, network: Network, name: str, values: Any, **stats: Any) -> ProcedureResult:
        """A value for every node."""
        rows = {"node": np.arange(len(network.nodes), dtype=np.int32), name: values}
        return self._result(network, Findings(lambda: [rows], lambda: stats, lambda: values))

    def _some_nodes(
        self, network: Network, rows: Batch, written: Any, **stats: Any
    ) -> ProcedureResult:
        """Rows for distinct nodes, in any order. `written` has a value per row."""

        def per_node() -> pl.Series:
            places = np.full(len(network.nodes), len(written))
            places[rows["node"]] = np.arange(len(written))
            return take(series(written).extend_constant(None, 1), places)

        return self._result(network, Findings(lambda: [rows], lambda: stats, per_node))

    def _one_row(self, network: Network, **stats: Any) -> ProcedureResult:
        """Statistics alone, which also serve as the only row."""
        row = stats | {"nodeCount": len(network.nodes)}
        rows = {name: column_of([value]) for name, value in row.items()}
        return self._result(network, Findings(lambda: [rows], lambda: stats))


def best_first(*scores: Any) -> Int32s:
    """Positions by falling score. Later scores break ties, and then the position does."""
    frame = pl.DataFrame({str(number): each for number, each in enumerate(scores)})
    order = frame.select(pl.arg_sort_by(frame.columns, descending=True, maintain_order=True))
    return order.to_series().to_numpy().astype(np.int32)


def memberships(nodes: Ints, groups: Ints, node_count: int) -> pl.Series:
    """For each node the list of its groups, or null if it is in none."""
    lists: list[Any] = [None] * node_count
    for node, group in zip(nodes.tolist(), groups.tolist(), strict=True):
        lists[node] = lists[node] or []
        lists[node].append(group)
    return pl.Series(lists, dtype=pl.Object)
