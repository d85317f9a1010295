"""The result of a procedure: rows, statistics, and the means to write it back.

    result = db.coreness(node_labels=["Person"])
    rows = list(result)  # Dicts, whose nodes hold their label and key.
    frame = result.to_polars()  # A node is two columns here: `label`, and its key in `node`.
    result.write("core")  # Stores each node's value as this property.

A procedure gives an `Output`, in which nodes are numbers. `NodeKeys` names them as rows are read.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
import polars as pl

from cliquescope.core.arrays import Ints
from cliquescope.core.errors import QueryError
from cliquescope.core.options import About, Option
from cliquescope.core.runtime.limits import check_time, require_memory
from cliquescope.core.values.columns import stack
from cliquescope.results.display import html_table, shown
from cliquescope.results.node_keys import NodeKeys
from cliquescope.results.result import ROWS_IN_NOTEBOOK, Result, dict_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Chart = Literal[
    "first rows", "best scores", "distribution", "community sizes", "depth against degree"
]


class Presentation(NamedTuple):
    """What a procedure's declaration says about showing its rows."""

    columns: Collection[str]
    node_columns: Mapping[str, bool]
    """The columns that hold nodes, and for each whether a row has a list of them."""
    chart: Chart


_LABEL_COLUMNS = {"node": "label", "nodes": "labels"}
"""Frames add a column for the labels of nodes. For any other, such as `source`: `sourceLabel`."""

Batch = Mapping[str, Any]
"""Arrays or series. A node is its number in the network, or -1. `nodes` has two dimensions."""

_NAME = Option("property", str, About(""), "")
_BYTES_PER_NUMBER, _BYTES_PER_KEY = 4, 32
_ROWS_PER_CHUNK = 10_000


class Output(NamedTuple):
    """What a procedure gives, as a function for each part.

    Each part is worked out when it is asked for, so a long listing need not be held.
    """

    batches: Callable[[], Iterable[Batch]]
    """Gives at least one batch, if only an empty one."""
    stats: Callable[[], dict[str, Any]]
    per_node: Callable[[], Any] | None = None
    """What `write` stores: a value or a null for every node."""
    remarks: Callable[[], dict[str, Any]] = dict
    """Statistics that whoever reads the rows must see. Known once the rows were read."""


def series(values: Any) -> pl.Series:
    """Make an unnamed series, with any integers widened to 64 bits."""
    column = pl.Series(values).alias("")
    return column.cast(pl.Int64) if column.dtype.is_integer() else column


class ProcedureResult(Result):
    """The rows and statistics of one call of a procedure.

    In rows, a node holds its label and key. Frames have its key, beside a column of labels.
    """

    def __init__(
        self,
        keys: NodeKeys,
        output: Output,
        reading: dict[str, Any],
        write: Callable[[str, pl.Series, bool], tuple[int, int]],
        presentation: Presentation,
    ) -> None:
        self.plan = None
        self._declared, self.node_columns, self._chart = presentation
        self._node_lists = [name for name, is_list in self.node_columns.items() if is_list]
        self.node_keys, self.output = keys, output
        self._reading, self._write = reading, write

    @cached_property
    def stats(self) -> dict[str, Any]:
        return self.output.stats() | {"nodeCount": len(self.node_keys.ids)}

    @cached_property
    def summary(self) -> dict[str, Any]:  # type: ignore[override]
        return self.stats | self._reading

    def remarks(self) -> dict[str, Any]:
        return self.output.remarks() | self._reading

    def _checked_batches(self) -> Iterator[Batch]:
        """Give the rows, and refuse a column that the procedure's declaration lacks."""
        for batch in self.output.batches():
            if unknown := batch.keys() - self._declared:
                raise ValueError(
                    f"The procedure gives `{min(unknown)}`, which is not in its `yields`"
                )
            yield batch

    def _within_memory(self, batches: Iterable[Batch], bytes_per_node: int) -> Iterator[Batch]:
        listed = 0
        for batch in batches:
            listed += sum(np.size(batch[name]) for name in self._node_lists)
            require_memory(listed * bytes_per_node, "iterate over the result, set a limit")
            yield batch

    @cached_property
    def _held(self) -> list[Batch]:
        return list(self._within_memory(self._checked_batches(), _BYTES_PER_NUMBER))

    def batches(self) -> Iterable[Batch]:
        """Give the batches that are held, or else work them out without holding them."""
        return self._held if "_held" in vars(self) else self._checked_batches()

    @property
    def columns(self) -> list[str]:
        return list(next(iter(self.batches())))

    def __len__(self) -> int:
        return sum(len(next(iter(batch.values()))) for batch in self._held)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return self._rows(self.batches())

    def _rows(self, batches: Iterable[Batch]) -> Iterator[dict[str, Any]]:
        def listed(name: str, values: Any) -> Any:
            nodes = name in self.node_columns
            return self.node_keys.nodes(values) if nodes else series(values).to_list()

        for batch in batches:
            for start in range(0, len(next(iter(batch.values()))), _ROWS_PER_CHUNK):
                chunk = [
                    listed(name, values[start : start + _ROWS_PER_CHUNK])
                    for name, values in batch.items()
                ]
                yield from dict_rows(list(batch), chunk)

    def _flat(self, batch: Batch) -> dict[str, pl.Series]:
        check_time()
        columns = {}
        for name, values in batch.items():
            if name in self.node_columns:
                numbers: Ints = values
                labels = _LABEL_COLUMNS.get(name, f"{name}Label")
                columns[labels], columns[name] = self.node_keys.describe(numbers)
            else:
                columns[name] = series(values)
        return columns

    def flat_batches(self) -> Iterator[Result]:
        """The rows of the frames, a part at a time."""
        return (Result(self._flat(batch), {}) for batch in self.batches())

    def flat(self) -> Result:
        """Gather all rows in one table, with nodes as labels and keys."""
        parts = list(map(self._flat, list(self._within_memory(self._held, _BYTES_PER_KEY))))
        return Result({name: stack([part[name] for part in parts]) for name in parts[0]}, {})

    def to_polars(self) -> pl.DataFrame:
        return self.flat().to_polars()

    def to_pandas(self) -> Any:
        return self.flat().to_pandas()

    # In quotes, so that `inspect.signature` works without importing matplotlib.
    def plot(self, axes: "Axes | None" = None) -> "Axes":  # noqa: UP037
        """Draw what suits the rows: anomalies, communities, the best scores or a distribution."""
        from cliquescope.results import plots

        axes = axes or plots.new_axes()
        if self._chart == "depth against degree":
            plots.depth_against_degree(axes, self.to_polars(), depth=self.columns[-1])
        elif self._chart == "community sizes":
            plots.community_sizes(axes, self.to_polars())
        elif self._chart == "distribution":
            name = self.columns[-1]
            values = np.hstack([batch[name] for batch in self.batches()])
            plots.distribution(axes, series(values).alias(name))
        elif self._chart == "best scores":
            (batch,) = self.batches()
            best = np.argsort(-np.asarray(batch["score"]), kind="stable")[: plots.BARS]
            top = {
                name: values[best]
                for name, values in batch.items()
                if name in (*self.node_columns, "score")
            }
            plots.bars(axes, list(self._rows([top])))
        else:
            super().plot(axes)
        return axes

    def _repr_html_(self) -> str:
        rows = (row.values() for row in islice(self, ROWS_IN_NOTEBOOK))
        stats = {} if self._node_lists else self.stats  # There may be billions of rows to count.
        footer = ", ".join(f"{name}: {shown(value)}" for name, value in stats.items())
        return html_table(self.columns, rows, footer)

    def __repr__(self) -> str:
        if self._node_lists and "_held" not in vars(self):  # There may be billions.
            first = next((batch for batch in self.flat_batches() if len(batch)), None)
            return "no rows" if first is None else f"The first {first!r}"
        return f"{self.stats}\n{self.flat()!r}"

    def write(self, property: str, *, overwrite: bool = False) -> dict[str, Any]:
        """Store the values as a node property, unless the graph has changed since.

        Only values that differ are sent. Nodes of the chosen labels that are not in the result
        lose what an earlier write gave them. A value of the user's is replaced only on a node in
        the result, and only under `overwrite`.
        """
        name = _NAME.checked(property, "property")
        if self.output.per_node is None:
            raise QueryError("This result is no node property", "read its rows or its `stats`.")
        written, removed = self._write(name, series(self.output.per_node()), overwrite)
        return self.stats | {
            "writeProperty": property,
            "nodePropertiesWritten": written,
            "nodePropertiesRemoved": removed,
        }
