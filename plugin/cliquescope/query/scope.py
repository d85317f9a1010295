"""What the binder knows: the query's surroundings, and the names that are in scope."""

import datetime as dt
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

import polars as pl

from cliquescope.core.arrays import Int64s
from cliquescope.core.errors import QueryError, Span, suggest
from cliquescope.core.graph.nodes import NodeSet
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.outliers.options import ScoreOptions
from cliquescope.outliers.scorer import Scorer, Shape
from cliquescope.query import syntax as s
from cliquescope.query.plan import Plan
from cliquescope.query.rows import Rows
from cliquescope.query.values import stretch
from cliquescope.stores import Writable


@dataclass
class Matched:
    """The clique or pattern that a variable names."""

    shape: Shape
    matches: Callable[[], Iterable[Int64s]] | None = None
    """Lists all matches. Not set inside their own WHERE."""
    scorers: dict[ScoreOptions, Scorer] = field(default_factory=dict)

    def scorer(self, snapshot: Snapshot, options: ScoreOptions) -> Scorer:
        """Give the scorer for these options, which is built once."""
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
    type: str | None = None
    nodes: NodeSet | None = None
    """The set that its nodes come from."""
    types: tuple[str, ...] | None = None
    """The types that its relationships can have."""
    matched: Matched | None = None
    scorer: Scorer | None = None
    """Set if the value is a match's score."""
    attribute: str | None = None
    """How to name it in a message, if it is a stored property."""
    coded: Callable[[], tuple[Bound, pl.Series]] | None = None
    """For stored text: the same values as small integers, and the text that each stands for."""

    def column(self, rows: Rows) -> pl.Series:
        """Run the expression, and give a value for every row even if it is a constant."""
        return stretch(self.run(rows), rows.height)

    def stored_in(self, number: int) -> Bound:
        """Bind the same values, once a column of the rows holds them."""
        return replace(self, run=reader(number), scorer=None, coded=None)


def reader(number: int) -> Callable[[Rows], pl.Series]:
    """Make a function that reads one column of a batch."""
    return lambda rows: rows.columns[number]


@dataclass
class Context:
    """What all clauses of one query share."""

    store: Writable
    snapshot: Snapshot
    parameters: Mapping[str, Any]
    strict: bool
    """Whether unknown names, and comparisons that cannot hold, are errors."""
    bare_nodes: bool = False
    """Whether a returned node holds only its handle, as its key."""
    effects: list[Callable[[], object]] = field(default_factory=list)
    """Writes. They run once the whole query is bound, even if no row is asked for."""
    remarks: dict[str, Any] = field(default_factory=dict)
    """What procedures add to the summary."""
    explains: bool = False
    plan: Plan = field(default_factory=Plan)
    previews: list[Callable[[], object]] = field(default_factory=list)
    """Each fills in the plan of a MATCH without running it."""
    now: dt.datetime = field(default_factory=lambda: dt.datetime.now(dt.UTC))
    _matches: Iterator[int] = field(default_factory=lambda: count(1))
    _numbers: Iterator[int] = field(default_factory=count)

    def new_column(self) -> int:
        return next(self._numbers)

    def new_match(self) -> int:
        return next(self._matches)

    def check_names(
        self, names: Iterable[s.Name], known: Iterable[str], noun: str
    ) -> tuple[str, ...]:
        """Sort the distinct names. In a strict query, one that is not `known` is an error."""
        known = set(known)
        for name in names:
            if self.strict and name.text not in known:
                raise QueryError(
                    f"There is no {noun} `{name.text}`",
                    suggest(name.text, known, noun + "s"),
                    name.span,
                )
        return tuple(sorted({name.text for name in names}))

    def labels(self, names: Sequence[s.Name]) -> tuple[str, ...]:
        return self.check_names(names, self.snapshot.labels, "label")

    def types(self, names: Sequence[s.Name] | None) -> tuple[str, ...] | None:
        return self.check_names(names, self.snapshot.types, "relationship type") if names else None


@dataclass(frozen=True)
class Scope:
    """What an expression can refer to at one place in a query."""

    context: Context
    variables: Mapping[str, Bound] = field(default_factory=dict)
    computed: Mapping[s.Expression, Bound] = field(default_factory=dict)
    """Grouping keys and aggregates, which stand for themselves after an aggregation."""
    nodes: tuple[int, ...] = ()
    """The columns that hold the row's nodes, named or not. Their keys break ties."""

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
            if name not in variables_in(expression)
        }
        return replace(self, variables={**self.variables, name: bound}, computed=computed)


def variables_in(*parts: s.Syntax | None) -> frozenset[str]:
    """Collect every variable that the parts may read."""
    found = set()
    for root in filter(None, parts):
        for part in root.walk():
            if isinstance(part, s.Variable):
                found.add(part.name)
            elif isinstance(part, s.NodePattern | s.RelationshipPattern) and part.variable:
                found.add(part.variable.text)
    return frozenset(found)


def is_random(part: s.Syntax) -> bool:
    return "rand" in part.span.text.lower() and any(
        isinstance(inner, s.Call) and inner.name == "rand" for inner in part.walk()
    )


@contextmanager
def located(span: Span) -> Iterator[None]:
    """Give errors from code that knows no query their place in this one."""
    try:
        yield
    except QueryError as error:
        error.span = error.span or span
        raise
