"""The result of a procedure: rows, statistics, and the means to write it back."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from cliquescope.graph.arrays import Ints
from cliquescope.graph.columns import stack
from cliquescope.graph.errors import QueryError
from cliquescope.graph.limits import check_time, require_memory
from cliquescope.graph.options import About, Option
from cliquescope.results.display import html_table, shown
from cliquescope.results.node_keys import NodeKeys
from cliquescope.results.result import ROWS_IN_NOTEBOOK, Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

NODE_COLUMNS = {
    "node": "label",
    "nodes": "labels",
    "source": "sourceLabel",
    "target": "targetLabel",
}
"""The columns that hold nodes, each with the column that frames add for their labels."""

Batch = Mapping[str, Any]
"""Arrays or series. Nodes are numbers in the network, and `nodes` has two dimensions."""

_NAME = Option("property", str, About(""), "")
_BYTES_PER_NUMBER, _BYTES_PER_KEY = 4, 32
_ROWS_PER_CHUNK = 10_000


class Findings(NamedTuple):
    """Each part is worked out when it is asked for, so a long listing need not be held."""

    batches: Callable[[], Iterable[Batch]]
    """Gives at least one batch, if only an empty one."""
    stats: Callable[[], dict[str, Any]]
    per_node: Callable[[], Any] | None = None
    """What `write` stores: a value or a null for every node."""
    remarks: Callable[[], dict[str, Any]] = dict
    """Statistics that whoever reads the rows must see. Known once the rows were read."""


def series(values: Any) -> pl.Series:
    column = pl.Series(values).alias("")
    return column.cast(pl.Int64) if column.dtype.is_integer() else column


def _within_memory(batches: Iterable[Batch], bytes_per_node: int) -> Iterator[Batch]:
    listed = 0
    for batch in batches:
        listed += np.size(batch.get("nodes", ()))
        require_memory(listed * bytes_per_node, "iterate over the result, set a limit")
        yield batch


class ProcedureResult(Result):
    """In rows, a node holds its label and key. Frames have its key, beside a column of labels."""

    def __init__(
        self,
        keys: NodeKeys,
        findings: Findings,
        reading: dict[str, Any],
        write: Callable[[str, pl.Series, bool], tuple[int, int]],
    ) -> None:
        self.plan = None
        self.node_keys, self.findings = keys, findings
        self._reading, self._write = reading, write

    @cached_property
    def stats(self) -> dict[str, Any]:
        return self.findings.stats() | {"nodeCount": len(self.node_keys.ids)}

    @cached_property
    def summary(self) -> dict[str, Any]:  # type: ignore[override]
        return self.stats | self._reading

    def remarks(self) -> dict[str, Any]:
        return self.findings.remarks() | self._reading

    @cached_property
    def _held(self) -> list[Batch]:
        return list(_within_memory(self.findings.batches(), _BYTES_PER_NUMBER))

    def batches(self) -> Iterable[Batch]:
        return self._held if "_held" in vars(self) else self.findings.batches()

    @property
    def columns(self) -> list[str]:
        return list(next(iter(self.batches())))

    def __len__(self) -> int:
        return sum(len(next(iter(batch.values()))) for batch in self._held)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return self._rows(self.batches())

    def _rows(self, batches: Iterable[Batch]) -> Iterator[dict[str, Any]]:
        def listed(name: str, values: Any) -> Any:
            nodes = name in NODE_COLUMNS
            return self.node_keys.nodes(values) if nodes else series(values).to_list()

        for batch in batches:
            for start in range(0, len(next(iter(batch.values()))), _ROWS_PER_CHUNK):
                chunk = [
                    listed(name, values[start : start + _ROWS_PER_CHUNK])
                    for name, values in batch.items()
                ]
                for row in zip(*chunk, strict=True):
                    yield dict(zip(batch, row, strict=True))

    def _flat(self, batch: Batch) -> dict[str, pl.Series]:
        check_time()
        columns = {}
        for name, values in batch.items():
            if name in NODE_COLUMNS:
                numbers: Ints = values
                columns[NODE_COLUMNS[name]], columns[name] = self.node_keys.describe(numbers)
            else:
                columns[name] = series(values)
        return columns

    def flat_batches(self) -> Iterator[Result]:
        """The rows of the frames, a part at a time."""
        return (Result(self._flat(batch), {}) for batch in self.batches())

    def flat(self) -> Result:
        parts = list(map(self._flat, list(_within_memory(self._held, _BYTES_PER_KEY))))
        return Result({name: stack([each[name] for each in parts]) for name in parts[0]}, {})

    def to_polars(self) -> pl.DataFrame:
        return self.flat().to_polars()

    def to_pandas(self) -> Any:
        return self.flat().to_pandas()

    def plot(self, axes: "Axes | None" = None) -> "Axes":
        """Draw what suits the rows: anomalies, communities, the best scores or a distribution."""
        from cliquescope.results import plots

        axes, names = axes or plots.new_axes(), self.columns
        depth = next((each for each in ("coreness", "trussness") if each in names), None)
        if depth and "degree" in names:
            plots.depth_against_degree(axes, self.to_polars(), depth)
        elif "community" in names:
            plots.community_sizes(axes, self.to_polars())
        elif len(names) == 2 and "score" not in names and "gain" not in names:
            plots.distribution(
                axes, series(np.hstack([each[names[1]] for each in self.batches()])).alias(names[1])
            )
        elif "score" in names:
            (batch,) = self.batches()
            best = np.argsort(-np.asarray(batch["score"]), kind="stable")[: plots.BARS]
            top = {
                name: values[best]
                for name, values in batch.items()
                if name in (*NODE_COLUMNS, "score")
            }
            plots.bars(axes, list(self._rows([top])))
        else:
            super().plot(axes)
        return axes

    def _repr_html_(self) -> str:
        rows = (row.values() for row in islice(self, ROWS_IN_NOTEBOOK))
        is_listing = "nodes" in self.columns  # There may be billions.
        stats = {} if is_listing else self.stats
        return html_table(
            self.columns, rows, ", ".join(f"{name}: {shown(each)}" for name, each in stats.items())
        )

    def __repr__(self) -> str:
        if "nodes" in self.columns and "_held" not in vars(self):  # There may be billions.
            first = next((each for each in self.flat_batches() if len(each)), None)
            return "no rows" if first is None else f"The first {first!r}"
        return f"{self.stats}\n{self.flat()!r}"

    def write(self, property: str, *, overwrite: bool = False) -> dict[str, Any]:
        """Store the values as a node property, unless the graph has changed since.

        Only values that differ are sent. Nodes of the chosen labels that are not in the result
        lose what an earlier write gave them. A value of the user's is replaced only on a node in
        the result, and only under `overwrite`.
        """
        name = _NAME.checked(property, "property")
        if self.findings.per_node is None:
            raise QueryError("This result is no node property", "read its rows or its `stats`.")
        written, removed = self._write(name, series(self.findings.per_node()), overwrite)
        return self.stats | {
            "writeProperty": property,
            "nodePropertiesWritten": written,
            "nodePropertiesRemoved": removed,
        }
