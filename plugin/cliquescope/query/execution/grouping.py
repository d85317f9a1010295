"""Groups a stream of rows and aggregates each group, holding as few rows as it can."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from cliquescope.core.arrays import Int64s
from cliquescope.core.errors import QueryError, Span
from cliquescope.core.runtime.limits import check_time
from cliquescope.core.values.columns import nulls
from cliquescope.query import syntax as s
from cliquescope.query.expressions.aggregates import AGGREGATES, Reducer
from cliquescope.query.expressions.binder import bind, constant
from cliquescope.query.rows import Buffer, PushdownHints, Rows, Stream
from cliquescope.query.scope import Bound, Scope, in_column, located, reader
from cliquescope.query.values.ordering import group_like_neo4j
from cliquescope.query.values.types import Type

_ROWS_BEFORE_MERGING = 1_000_000


@dataclass(frozen=True)
class _AggregateCall:
    """One aggregate call, and the column that holds first its input and then its result."""

    number: int
    read: Callable[[Rows], pl.Series]
    reducer: Reducer
    repeatable: bool
    distinct: bool
    span: Span

    def reduce(self, rows: Rows, groups: Int64s, count: int) -> pl.Series:
        column = rows.column(self.number)
        if self.distinct:
            _, firsts = group_like_neo4j([pl.Series(groups), column], rows.height)
            column, groups = column.gather(firsts), groups[firsts]
        with located(self.span):
            return self.reducer(column, groups, count)


def _counted(argument: Bound | None, rows: Rows) -> pl.Series:
    """Give what each row adds to a `count`: its copies, or 0 if the argument is null."""
    copies = np.ones(rows.height, np.int64) if rows.copies is None else rows.copies
    if argument:
        return pl.Series(copies * argument.column(rows).is_not_null().to_numpy())
    return pl.Series(copies)


class Grouping:
    """The keys and aggregates of one WITH or RETURN. They are added first, and then it runs."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self._keys: dict[int, Bound] = {}
        self._parts: list[_AggregateCall] = []
        self.takes_copies = True
        """Whether a row that stands for several gives the same result."""

    def key(self, bound: Bound) -> tuple[int, Bound]:
        """Add a grouping key. Give its column in the grouped rows, and what reads that column."""
        number = self.scope.context.new_column()
        self._keys[number] = bound
        return number, bound.stored_in(number)

    def aggregate(self, call: s.Call) -> Bound:
        """Add an aggregate call, and give what reads its result from the grouped rows."""
        aggregate, number = AGGREGATES[call.name], self.scope.context.new_column()
        is_count_star = call.name == "count" and not call.arguments
        if len(call.arguments) != 1 + aggregate.constants and not is_count_star:
            raise QueryError(
                f"`{call.name}` cannot take {len(call.arguments)} arguments", span=call.span
            )
        if s.is_random(call):
            raise QueryError(
                "An aggregate cannot take rand()", "name it in a WITH first.", call.span
            )
        argument = bind(call.arguments[0], self.scope) if call.arguments else None
        if argument is None or (call.name == "count" and not call.distinct):
            self._parts.append(
                _AggregateCall(
                    number,
                    read=partial(_counted, argument),
                    reducer=AGGREGATES["sum"].reduce,
                    repeatable=True,
                    distinct=False,
                    span=call.span,
                )
            )
            return Bound(reader(number), Type.INTEGER)
        constants = [constant(extra, self.scope, "A percentile") for extra in call.arguments[1:]]
        reducer = partial(aggregate.reduce, *constants)
        repeatable = aggregate.repeatable and not call.distinct
        self._parts.append(
            _AggregateCall(number, argument.column, reducer, repeatable, call.distinct, call.span)
        )
        self.takes_copies &= call.distinct or call.name in ("min", "max")
        if call.name == "collect":
            return Bound(reader(number), Type.LIST, item=argument.as_item)
        return Bound(reader(number))

    def _reduce(self, rows: Rows, keys: list[int], parts: list[_AggregateCall]) -> Rows:
        groups, firsts = group_like_neo4j(list(map(rows.column, keys)), rows.height)
        count = len(firsts) if keys else 1
        kept = Rows({key: rows.columns[key] for key in keys}, rows.height).take(firsts)
        return Rows(
            kept.columns | {part.number: part.reduce(rows, groups, count) for part in parts}, count
        )

    def run(self, source: Stream, variables: frozenset[str], enough: int | None) -> Iterator[Rows]:
        """Yield a row per group. Without aggregates, the search stops at `enough` groups."""
        around = self.scope.around
        keys = ({around.owner: in_column(around.owner)} if around else {}) | self._keys
        merged = [part for part in self._parts if part.repeatable]
        # Equal values of a DISTINCT aggregate merge like equal keys.
        kept = [*keys, *(part.number for part in self._parts if part.distinct)]
        can_merge = all(part.repeatable or part.distinct for part in self._parts)
        enough = None if self._parts else enough
        # Numbers group several times faster than text does.
        coded = {number: key.coded() for number, key in self._keys.items() if key.coded}
        keys |= {number: bound for number, (bound, _) in coded.items()}
        buffer, threshold = Buffer(), _ROWS_BEFORE_MERGING if enough is None else enough
        if around and not self._keys:  # Each row around gets a result, even from no rows.
            owners = around.one_row_each()
            buffer.add(owners.extend({part.number: nulls(1) for part in self._parts}))
        for rows in source(PushdownHints(variables, takes_copies=self.takes_copies)):
            check_time()
            columns = {number: key.column(rows) for number, key in keys.items()}
            inputs = {part.number: part.read(rows) for part in self._parts}
            buffer.add(Rows(columns | inputs, rows.height))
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
            no_rows = Rows({part.number: nulls(0) for part in self._parts}, 0)
            yield self._reduce(no_rows, [], self._parts)
