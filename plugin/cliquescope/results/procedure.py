"""The result of a procedure: a value per node, statistics, and the means to write it back."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from cliquescope.graph.arrays import Int64s
from cliquescope.graph.columns import nulls, stack, take
from cliquescope.graph.options import About, Option
from cliquescope.graph.schema import NodeSchema
from cliquescope.results.entities import Node
from cliquescope.results.result import Result

_NAME = Option("property", str, About(""), "")


class _KeyedNode(Node):
    def __missing__(self, name: str) -> Any:
        raise KeyError(f"{name!r}: these nodes hold only their key. For more, use CALL in a query.")


class ProcedureResult(Result):
    """In rows, `node` holds its label and key. Frames have `label`, and the key as `node`."""

    def __init__(
        self,
        ids: Int64s,
        keys: Mapping[NodeSchema, pl.Series],
        values: dict[str, pl.Series],
        stats: dict[str, Any],
        summary: dict[str, Any],
        write: Callable[[str, bool], int],
    ) -> None:
        super().__init__({"node": nulls(len(ids)), **values}, stats | summary)
        self.stats = stats
        self.ids, self.values = ids, values
        self._keys, self._write = keys, write

    def __iter__(self) -> Iterator[dict[str, Any]]:
        nodes = (
            _KeyedNode(
                (table.label,) if table.label else (), key, {table.key: key} if table.key else {}
            )
            for table, keys in self._keys.items()
            for key in keys
        )
        for row, node in zip(super().__iter__(), nodes, strict=True):
            row["node"] = node
            yield row

    def flat(self) -> Result:
        """The same rows, with each node as its `label` and its key."""
        sizes = [len(each) for each in self._keys.values()]
        labels = pl.Series([table.label or None for table in self._keys], dtype=pl.String)
        keys = stack(list(self._keys.values())) if sizes else nulls(0)
        return Result(
            {
                "label": take(labels, np.repeat(np.arange(len(sizes)), sizes)),
                "node": keys,
                **self.values,
            },
            self.summary,
        )

    def to_polars(self) -> pl.DataFrame:
        return self.flat().to_polars()

    def to_pandas(self) -> Any:
        return self.flat().to_pandas()

    def __repr__(self) -> str:
        return f"{self.stats}\n{self.flat()!r}"

    def write(self, property: str, *, overwrite: bool = False) -> dict[str, Any]:
        """Store the values as a node property, unless the graph has changed since.

        Only values that differ are sent, and nodes outside the result lose what an earlier
        write gave them. A property that cliquescope did not write needs `overwrite`.
        """
        changed = self._write(_NAME.checked(property, "property"), overwrite)
        return self.stats | {"writeProperty": property, "nodePropertiesWritten": changed}
