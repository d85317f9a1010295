"""ORDER BY. A LIMIT bounds the rows that are held."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from cliquescope.core.arrays import Int64s, run_starts
from cliquescope.core.values.columns import flags
from cliquescope.query.rows import EVERYTHING, Buffer, PushdownHints, Rows, Stream
from cliquescope.query.scope import Bound
from cliquescope.query.values.columns import holds_objects
from cliquescope.query.values.ordering import sorted_rows

_ROUNDING_SLACK = 1e-9
_ROWS_WORTH_SELECTING, _ROWS_WORTH_SORTING = 200, 2000
_ROWS_BEFORE_PRUNING = 500_000
_SAMPLE_PER_ROW_KEPT = 32


@dataclass(frozen=True)
class SortKey:
    """One key of an ORDER BY. `number` is the column that holds its values for sorting."""

    number: int
    bound: Bound
    descending: bool


def ranks_within(owners: Int64s) -> Int64s:
    """Count for each row how many rows before it have the same owner."""
    order, places = np.argsort(owners, kind="stable"), np.arange(len(owners))
    ranks = np.empty(len(owners), np.int64)
    ranks[order] = places - np.maximum.accumulate(places * run_starts(owners[order]))
    return ranks


@dataclass(frozen=True)
class Ranking:
    """An order of rows: by `keys`, then by `nodes`, the columns that hold the rows' nodes."""

    keys: Sequence[SortKey]
    nodes: Sequence[int]
    variables: frozenset[str] = frozenset()
    """Those that the keys read."""
    owner: int | None = None
    """In a subquery, the column within whose values the rows are ranked apart."""

    def sort(self, rows: Rows, limit: int | None) -> Rows:
        by = [(rows.column(key.number), key.descending) for key in self.keys]
        by += [(rows.columns[number], False) for number in self.nodes]
        if self.owner is None:
            return rows.take(sorted_rows(by)[:limit])
        owners = rows.columns[self.owner]
        order = sorted_rows([(owners, False), *by])
        if limit is not None:
            order = order[ranks_within(owners.to_numpy()[order]) < limit]
        return rows.take(order)

    def _contenders(self, rows: Rows, limit: int) -> Rows:
        """Keep the rows that the first key leaves a chance, without sorting them all."""
        first = self.keys[0]
        column = rows.columns[first.number]
        if not isinstance(column.dtype, pl.Int64 | pl.Float64) or column.has_nulls():
            return rows
        values = column.to_numpy()
        # The best of a sample are a bound that is quick to find, and leaves few others.
        sample = values[:: max(1, len(values) // (_SAMPLE_PER_ROW_KEPT * limit))]
        place = len(sample) - limit if first.descending else limit - 1
        bound = np.partition(sample, place)[place]
        kept = rows.filter(~(values < bound if first.descending else values > bound))
        has_shrunk = len(sample) < len(values) and 2 * kept.height < rows.height
        return self._contenders(kept, limit) if has_shrunk else kept

    def _with_keys(self, rows: Rows, keys: Sequence[SortKey]) -> Rows:
        values = {key.number: key.bound.column(rows) for key in keys}
        return Rows(rows.columns | values, rows.height)

    def top(
        self, source: Stream, limit: int | None, hints: PushdownHints = EVERYTHING
    ) -> Iterator[Rows]:
        """Yield the first `limit` rows in order. Ties go to the smaller keys of the rows' nodes."""
        hints = hints.reading(self.variables)._replace(breaks_ties=True)
        if limit is not None and self.owner is None:
            buffer = self._best(source, limit, hints)
        else:
            buffer, threshold = Buffer(), _ROWS_BEFORE_PRUNING
            for rows in source(hints):
                buffer.add(self._with_keys(rows, self.keys))
                if limit is not None and buffer.height > threshold:
                    buffer.add(self.sort(buffer.drain(), limit))
                    threshold = max(threshold, 2 * buffer.height)
        if buffer.height:
            yield self.sort(buffer.drain(), limit)

    def _best(self, source: Stream, limit: int, hints: PushdownHints) -> Buffer:
        """Gather rows among which are the first `limit`, and not many more."""
        first, floor = self.keys[0], np.zeros(1)
        bounded = first.descending and first.bound.scorer
        buffer, last = Buffer(), None
        for rows in source(hints._replace(scorer=bounded, floor=floor) if bounded else hints):
            rows = self._with_keys(rows, [first])
            column = rows.columns[first.number]
            if last is not None and column.dtype == last.dtype:
                behind = column < last if first.descending else column > last
                rows = rows.filter(~flags(behind if first.descending else behind.fill_null(True)))
            if rows.height > _ROWS_WORTH_SELECTING + limit:
                rows = self._contenders(rows, limit)
            if not rows.height:
                continue
            buffer.add(self._with_keys(rows, self.keys[1:]))
            # A search that skips by the floor gains from each rise of it.
            if buffer.height >= (limit if bounded else 2 * limit + _ROWS_WORTH_SORTING):
                buffer.add(best := self.sort(buffer.drain(), limit))
                last = best.columns[first.number].tail(1)
                if last.has_nulls() or holds_objects(last) or last.dtype.is_nested():
                    last = None
                elif bounded:
                    floor[0] = last[0] * (1 - _ROUNDING_SLACK) - _ROUNDING_SLACK
        return buffer
