"""Groups a stream of rows and aggregates each group, holding as few rows as it can."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from cliquescope.graph.arrays import Int64s
from cliquescope.graph.columns import nulls
from cliquescope.graph.errors import QueryError, Span
from cliquescope.graph.limits import check_time
from cliquescope.query import syntax as s
from cliquescope.query.aggregates import AGGREGATES, Reducer
from cliquescope.query.binder import bind, constant
from cliquescope.query.ordering import group_like_neo4j
from cliquescope.query.rows import Buffer, Demand, Rows, Stream
from cliquescope.query.scope import Bound, Scope, is_random, located, reader

_ROWS_BEFORE_MERGING = 1_000_000


@dataclass(frozen=True)
class _Part:
    """One aggregate call, and the column that holds first its input and then its result."""

    number: int
    read: Callable[[Rows], pl.Series]
    reducer: Reducer
    repeatable: bool
    distinct: bool
    span: Span

    def reduce(self, rows: Rows, groups: Int64s, count: int) -> pl.Series:
        column = rows.columns[self.number]
        if self.distinct:
            firsts = group_like_neo4j([pl.Series(groups), column], rows.height)[1]
            column, groups = column.gather(firsts), groups[firsts]
        with located(self.span):
            return self.reducer(column, groups, count)


def _counted(argument: Bound | None, rows: Rows) -> pl.Series:
    copies = np.ones(rows.height, np.int64) if rows.copies is None else rows.copies
    return pl.Series(
        copies * argument.column(rows).is_not_null().to_numpy() if argument else copies
    )


class Grouping:
    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self._keys: dict[int, Bound] = {}
        self._parts: list[_Part] = []
        self.takes_copies = True
        """Whether a row that stands for several gives the same result."""

    def key(self, bound: Bound) -> tuple[int, Bound]:
        number = self.scope.context.new_column()
        self._keys[number] = bound
        return number, bound.stored_in(number)

    def aggregate(self, call: s.Call) -> Bound:
        aggregate, number = AGGREGATES[call.name], self.scope.context.new_column()
        if len(call.arguments) != 1 + aggregate.constants and (
            call.name != "count" or call.arguments
        ):
            raise QueryError(
                f"`{call.name}` cannot take {len(call.arguments)} arguments", span=call.span
            )
        if is_random(call):
            raise QueryError(
                "An aggregate cannot take rand()", "name it in a WITH first.", call.span
            )
        argument = bind(call.arguments[0], self.scope) if call.arguments else None
        if argument is None or (call.name == "count" and not call.distinct):
            self._parts.append(
                _Part(
                    number,
                    partial(_counted, argument),
                    AGGREGATES["sum"].reduce,
                    True,
                    False,
                    call.span,
                )
            )
            return Bound(reader(number), "integer")
        constants = [constant(each, self.scope, "A percentile") for each in call.arguments[1:]]
        reducer = partial(aggregate.reduce, *constants)
        repeatable = aggregate.repeatable and not call.distinct
        self._parts.append(
            _Part(number, argument.column, reducer, repeatable, call.distinct, call.span)
        )
        self.takes_copies &= call.distinct or call.name in ("min", "max")
        return Bound(reader(number))

    def _reduce(self, rows: Rows, keys: list[int], parts: list[_Part]) -> Rows:
        groups, firsts = group_like_neo4j([rows.columns[each] for each in keys], rows.height)
        count = len(firsts) if keys else 1
        kept = Rows({each: rows.columns[each] for each in keys}, rows.height).take(firsts)
        return Rows(
            kept.columns | {each.number: each.reduce(rows, groups, count) for each in parts}, count
        )

    def run(
        self, source: Stream, variables: frozenset[str] | None, enough: int | None
    ) -> Iterator[Rows]:
        """Without aggregates, the search stops once it has `enough` groups."""
        merged = [each for each in self._parts if each.repeatable]
        # Equal values of a DISTINCT aggregate merge like equal keys.
        kept = [*self._keys, *(each.number for each in self._parts if each.distinct)]
        can_merge = all(each.repeatable or each.distinct for each in self._parts)
        enough = None if self._parts else enough
        # Numbers group several times faster than text does.
        coded = {number: each.coded() for number, each in self._keys.items() if each.coded}
        keys = self._keys | {number: bound for number, (bound, _) in coded.items()}
        buffer, threshold = Buffer(), _ROWS_BEFORE_MERGING if enough is None else enough
        for rows in source(Demand(variables if self.takes_copies else None)):
            check_time()
            columns = {number: each.column(rows) for number, each in keys.items()}
            buffer.add(
                Rows(columns | {each.number: each.read(rows) for each in self._parts}, rows.height)
            )
            if can_merge and buffer.height >= threshold:
                buffer.add(self._reduce(buffer.drain(), kept, merged))
                threshold = max(threshold, 2 * buffer.height)
                if enough is not None and buffer.height >= enough:
                    break
        if buffer.height:
            groups = self._reduce(buffer.drain(), list(keys), self._parts)
            yield groups.extend(
                {number: texts[groups.columns[number]] for number, (_, texts) in coded.items()}
            )
        elif not self._keys:
            yield self._reduce(
                Rows({each.number: nulls(0) for each in self._parts}, 0), [], self._parts
            )
