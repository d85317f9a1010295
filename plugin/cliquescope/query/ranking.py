"""ORDER BY. A LIMIT bounds the rows that are held."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from cliquescope.core.values.columns import flags
from cliquescope.query.ordering import sortable_frame
from cliquescope.query.rows import Buffer, PushdownHints, Rows, Stream
from cliquescope.query.scope import Bound

_ROUNDING_SLACK = 1e-9
_ROWS_WORTH_SELECTING = 1000


@dataclass(frozen=True)
class SortKey:
    """One key of an ORDER BY. `number` is the column that holds its values for sorting."""

    number: int
    bound: Bound
    descending: bool


class Ranking:
    """An order of rows: by `keys`, then by `nodes`, the columns that hold the rows' nodes."""

    def __init__(self, keys: Sequence[SortKey], nodes: Sequence[int]) -> None:
        self.keys, self.nodes = list(keys), nodes

    def sort(self, rows: Rows, limit: int | None) -> Rows:
        numbers = [key.number for key in self.keys] + list(self.nodes)
        frame = sortable_frame(rows.columns[number] for number in numbers)
        descending = [key.descending for key in self.keys] + [False] * len(self.nodes)
        nulls_last = [not is_descending for is_descending in descending]
        order = pl.arg_sort_by(
            frame.columns, descending=descending, nulls_last=nulls_last, maintain_order=True
        )
        return rows.take(frame.select(order).to_series().to_numpy()[:limit])

    def _contenders(self, rows: Rows, limit: int) -> Rows:
        """Keep the rows that the first key leaves a chance, without sorting them all."""
        first = self.keys[0]
        column = rows.columns[first.number]
        if column.dtype not in (pl.Int64, pl.Float64) or column.has_nulls() or not limit:
            return rows
        best = column.top_k(limit) if first.descending else column.bottom_k(limit)
        last = best.sort(descending=first.descending).tail(1)
        return rows.filter(flags(column >= last if first.descending else column <= last))

    def top(self, source: Stream, limit: int | None) -> Iterator[Rows]:
        """Yield the first `limit` rows in order. Ties go to the smaller keys of the rows' nodes."""
        first, floor = self.keys[0], np.zeros(1)
        bounded = first.descending and limit is not None and first.bound.scorer
        buffer, last = Buffer(), None
        hints = (
            PushdownHints(scorer=first.bound.scorer, floor=floor) if bounded else PushdownHints()
        )
        for rows in source(hints):
            rows = rows.extend({first.number: first.bound.run(rows)})
            column = rows.columns[first.number]
            if last is not None and column.dtype == last.dtype:
                behind = column < last if first.descending else column > last
                rows = rows.filter(~behind.fill_null(not first.descending).to_numpy())
            if limit is not None and rows.height > _ROWS_WORTH_SELECTING + limit:
                rows = self._contenders(rows, limit)
            if not rows.height:
                continue
            buffer.add(rows.extend({key.number: key.bound.run(rows) for key in self.keys[1:]}))
            if (
                limit is not None
                and buffer.height >= 2 * limit
                and (bounded or len(buffer.batches) > 1)
            ):
                buffer.add(best := self.sort(buffer.drain(), limit))
                last = best.columns[first.number].tail(1)
                if last.has_nulls() or last.dtype == pl.Object or last.dtype.is_nested():
                    last = None
                elif bounded:
                    floor[0] = last[0] * (1 - _ROUNDING_SLACK) - _ROUNDING_SLACK
        if buffer.height:
            yield self.sort(buffer.drain(), limit)
