"""What a procedure needs from whoever calls it."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from typing import Any

import polars as pl

from cliquescope.graph.snapshot import Snapshot
from cliquescope.procedures.network import Network, Selection
from cliquescope.results.procedure import ProcedureResult
from cliquescope.stores.write_back import WriteBack


class Host(ABC):
    @abstractmethod
    def _read(self) -> AbstractContextManager[Snapshot]: ...

    @abstractmethod
    def _write(self, write: WriteBack) -> int:
        """Returns how many values changed."""

    def _network(self, selection: Selection) -> Network:
        with self._read() as snapshot:
            network = Network(snapshot, selection)
        network.summary = snapshot.summary()
        return network

    def _per_node(self, network: Network, name: str, values: Any, **stats: Any) -> ProcedureResult:
        """A result with one value for every node, which can be written back."""
        column = pl.Series(values)
        column = column.cast(pl.Int64) if column.dtype.is_integer() else column

        def write(property: str, overwrite: bool) -> int:
            return self._write(
                WriteBack(property, column, network.find_again, overwrite, network.nodes.labels)
            )

        stats["nodeCount"] = len(network.nodes)
        return ProcedureResult(
            network.nodes.ids, network.keys, {name: column}, stats, network.summary, write
        )
