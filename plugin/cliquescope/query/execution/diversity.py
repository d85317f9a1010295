"""`LIMIT k DIVERSITY d`: picks rows greedily by score * (1 - d)^n.

n counts the appearances of the row's nodes in the rows already picked. Each pass over the stream
ranks all rows under the picks so far and keeps a pool of the best. Later picks only lower scores,
so picking from the pool is exact for as long as the pick is ahead of the pool's last row.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from cliquescope.core.arrays import Floats, Int64s
from cliquescope.core.errors import QueryError, Span
from cliquescope.core.graph.nodes import ABSENT
from cliquescope.query.execution.ranking import Ranking
from cliquescope.query.rows import PushdownHints, Rows, Stream
from cliquescope.query.scope import Bound
from cliquescope.query.values.columns import ids_or_absent
from cliquescope.query.values.ordering import group_rows

POOL_ROWS = 4096
_SCORE, _PLACE = -1, -2


class DiversePicker:
    """Holds the rows picked so far, and how often each node appears in them."""

    def __init__(self, ranking: Ranking, diversity: float, span: Span) -> None:
        self._first, *self._others = ranking.keys
        self._nodes = ranking.nodes
        self._kept, self._span = 1 - diversity, span
        self._appearances: Counter[int] = Counter()
        self._picked: list[Rows] = []

    def pick(self, source: Stream, limit: int) -> Iterator[Rows]:
        def scored(hints: PushdownHints) -> Iterator[Rows]:
            for rows in source(hints):
                yield rows.extend({_SCORE: self._scores(rows)})

        discounted = Bound(
            lambda rows: pl.Series(self._discounted(rows)), scorer=self._first.bound.scorer
        )
        ranking = Ranking([replace(self._first, bound=discounted), *self._others], self._nodes)
        complete = False
        while len(self._picked) < limit and not complete:
            size = POOL_ROWS + limit  # Rows that were picked may be in the pool again.
            pool = next(ranking.top(scored, size), None)
            if pool is None:
                break
            complete = pool.height < size
            self._pick_from(pool, limit, complete)
        if self._picked:
            yield Rows.concat(self._picked)

    def _scores(self, rows: Rows) -> pl.Series:
        column = self._first.bound.column(rows)
        if (
            column.dtype not in (pl.Int64, pl.Float64)
            or not column.is_between(0, 1e308).fill_null(False).all()
        ):
            raise QueryError(
                "DIVERSITY needs scores that are all integers or all floats, and 0 or more",
                "convert them with toFloat(), and filter out nulls and negative ones.",
                self._span,
            )
        return column.cast(pl.Float64)

    def _ids(self, rows: Rows) -> Int64s:
        return np.column_stack([ids_or_absent(rows.columns[number]) for number in self._nodes])

    def _discounted(self, rows: Rows) -> Floats:
        seen = np.array([-1, *sorted(self._appearances)])
        counts = np.array([self._appearances[node] for node in seen.tolist()])
        ids = self._ids(rows)
        places = np.searchsorted(seen, ids, side="right") - 1
        repeats = (counts[places] * (seen[places] == ids)).sum(axis=1)
        discounted: Floats = rows.columns[_SCORE].to_numpy() * self._kept**repeats
        return discounted

    def _unpicked(self, pool: Rows) -> list[bool]:
        """Mark the pool's rows that are not picked. Each earlier pick takes out one equal row."""
        both = Rows.concat([*self._picked, pool])
        columns = [both.column(number) for number in both.columns if number != self._first.number]
        group_numbers, _ = group_rows(columns, both.height)
        groups = group_numbers.tolist()
        owed = Counter(groups[: len(self._picked)])
        unpicked = []
        for group in groups[len(self._picked) :]:
            owed[group] -= 1
            unpicked.append(owed[group] < 0)
        return unpicked

    def _pick_from(self, pool: Rows, limit: int, complete: bool) -> None:
        """Pick for as long as no row outside the pool could win. A `complete` pool has all rows."""
        cutoff = pool.columns[self._first.number][-1]
        pool = Ranking(self._others, self._nodes).sort(
            pool.extend({_PLACE: pl.Series(range(pool.height))}), None
        )
        # Rows outside the pool lose a tie at the cutoff only to rows up to the pool's last.
        last = int(pool.columns.pop(_PLACE).to_numpy().argmax())
        available = np.array(self._unpicked(pool))
        while len(self._picked) < limit and available.any():
            scores = np.where(available, self._discounted(pool), -1)
            best = int(scores.argmax())
            if not complete and (scores[best], -best) < (cutoff, -last):
                return
            available[best] = False
            self._picked.append(row := pool.slice(best, best + 1))
            self._appearances.update(set(self._ids(row)[0].tolist()) - {ABSENT})
