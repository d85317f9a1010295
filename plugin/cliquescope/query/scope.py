"""What the binder knows of an expression, and the names that are in scope."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from types import TracebackType

import numpy as np
import polars as pl

from cliquescope.core.arrays import Int64s
from cliquescope.core.errors import QueryError, Span
from cliquescope.core.graph.nodes import NodeSet
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.outliers.options import ScoreOptions
from cliquescope.outliers.scorer import Scorer, Shape
from cliquescope.query import syntax as s
from cliquescope.query.context import Context
from cliquescope.query.rows import ONE_ROW, PushdownHints, Rows
from cliquescope.query.values.columns import pick, stretch
from cliquescope.query.values.types import Type


@dataclass
class Matched:
    """The clique or pattern that a variable names."""

    shape: Shape
    matches: Callable[[], Iterable[Int64s]] | None = None
    """Lists all matches. Not set inside their own WHERE."""
    scorers: dict[ScoreOptions, Scorer] = field(default_factory=dict)
    in_subquery: bool = False

    def scorer(self, snapshot: Snapshot, options: ScoreOptions) -> Scorer:
        """Give the scorer for these options, which is built once."""
        if options.scope == "matches" and self.in_subquery:
            raise QueryError("`scope: 'matches'` is not supported for a match in a subquery")
        if options.scope == "matches" and self.matches is None:
            raise QueryError(
                "`scope: 'matches'` cannot be used in the WHERE that decides the matches",
                "filter afterwards, with `WITH ... WHERE`.",
            )
        if options not in self.scorers:
            self.scorers[options] = Scorer(snapshot, self.shape, options, self.matches or list)
        return self.scorers[options]


@dataclass(frozen=True)
class Bound:
    """An expression that is ready to run, with what is known of its values beforehand."""

    run: Callable[[Rows], pl.Series]
    """A result of length 1 holds for every row."""
    type: Type | None = None
    nodes: NodeSet | None = None
    """The set that its nodes come from."""
    types: tuple[str, ...] | None = None
    """The types that its relationships can have."""
    item: Bound | None = None
    """What is known of the items, if it is a list."""
    matched: Matched | None = None
    scorer: Scorer | None = None
    """Set if the value is a match's score."""
    attribute: str | None = None
    """How to name it in a message, if it is a stored property."""
    coded: Callable[[], tuple[Bound, pl.Series]] | None = None
    """For stored text: the same values as small integers, and the text that each stands for."""
    stored: int | None = None
    """The column that holds it, if it only reads one."""

    def column(self, rows: Rows) -> pl.Series:
        """Run the expression, and give a value for every row even if it is a constant."""
        return stretch(self.run(rows), rows.height)

    def read_by(self, run: Callable[[Rows], pl.Series]) -> Bound:
        """Bind the same values, as another function reads them."""
        return replace(self, run=run, scorer=None, coded=None, stored=None)

    def stored_in(self, number: int) -> Bound:
        """Bind the same values, once a column of the rows holds them."""
        return replace(self, run=reader(number), scorer=None, coded=None, stored=number)

    def items_in(self, number: int) -> Bound:
        """Bind the items of this list, once a column of the rows holds them."""
        return self.item.stored_in(number) if self.item else in_column(number)

    @property
    def as_item(self) -> Bound | None:
        """What a list of these values knows of its items."""
        is_known = self.type in (Type.NODE, Type.RELATIONSHIP, Type.PATH, Type.LIST)
        return self if is_known else None


def reader(number: int) -> Callable[[Rows], pl.Series]:
    """Make a function that reads one column of a batch."""
    return lambda rows: rows.columns[number]


def in_column(number: int, type: Type | None = None) -> Bound:
    return Bound(reader(number), type, stored=number)


class Around:
    """The rows around a subquery. It runs once for a whole batch of them.

    Each row inside has, in the column `owner`, the number of the row around that it belongs to.
    """

    def __init__(self, scope: Scope) -> None:
        self.scope, self.owner = scope, scope.context.new_column()
        self.rows = ONE_ROW

    def one_row_each(self) -> Rows:
        """Make a row inside for each row around."""
        return Rows({self.owner: pl.Series(np.arange(self.rows.height))}, self.rows.height)

    def owners(self, inside: Rows) -> Int64s:
        return inside.columns[self.owner].to_numpy()

    def imported(self, name: str) -> Bound:
        """Bind a variable of the rows around, for the rows inside."""
        bound = self.scope.variables[name]

        def run(inside: Rows) -> pl.Series:
            values = bound.run(self.rows)
            return values if len(values) == 1 else pick(values, self.owners(inside))

        return bound.read_by(run)


@dataclass(frozen=True)
class Scope:
    """What an expression can refer to at one place in a query."""

    context: Context
    variables: Mapping[str, Bound] = field(default_factory=dict)
    computed: Mapping[s.Expression, Bound] = field(default_factory=dict)
    """Grouping keys and aggregates, which stand for themselves after an aggregation."""
    nodes: tuple[int, ...] = ()
    """The columns that hold the row's nodes, named or not. Their keys break ties."""
    around: Around | None = None
    imports: Mapping[str, Bound] = field(default_factory=dict)
    """The variables of the rows around that stay in scope, whatever a WITH names."""

    def define(self, name: s.Name, bound: Bound) -> Scope:
        if name.text in self.variables:
            raise QueryError(
                f"The variable `{name.text}` is already defined", "choose another name.", name.span
            )
        return replace(self, variables={**self.variables, name.text: bound})

    def shadow(self, name: str, bound: Bound) -> Scope:
        """Define a variable that may hide another, and forget what was computed from that one."""
        computed = {
            expression: value
            for expression, value in self.computed.items()
            if name not in s.variables_in(expression)
        }
        return replace(self, variables={**self.variables, name: bound}, computed=computed)

    def only(self, variables: Mapping[str, Bound], nodes: Iterable[int]) -> Scope:
        """Give the scope after a WITH that keeps these variables."""
        visible = {**self.imports, **variables}
        return replace(self, variables=visible, computed={}, nodes=tuple(nodes))

    def wanted(self, rows: Rows, hints: PushdownHints) -> Rows:
        """Drop the columns of variables that the consumer does not read, before rows repeat."""
        if hints.variables is None or not rows.columns:
            return rows
        unread = {
            bound.stored for name, bound in self.variables.items() if name not in hints.variables
        }
        unread -= set(self.nodes if hints.breaks_ties else ())
        kept = {number: column for number, column in rows.columns.items() if number not in unread}
        return Rows(kept, rows.height)


class located:  # noqa: N801  A class costs less than `contextmanager`, on every expression.
    """Gives errors from code that knows no query their place in this one."""

    def __init__(self, span: Span) -> None:
        self._span = span

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> None:
        if isinstance(error, QueryError):
            error.span = error.span or self._span
