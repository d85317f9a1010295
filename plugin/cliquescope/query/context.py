"""What all parts of one query share: the data, the parameters, and what one run works out."""

import datetime as dt
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, cast

import polars as pl

from cliquescope.core.errors import QueryError, suggest
from cliquescope.core.graph.snapshot import Snapshot, Types
from cliquescope.query import syntax as s
from cliquescope.query.planning.report import Report
from cliquescope.query.values.parameters import constant_column
from cliquescope.query.values.types import Type
from cliquescope.stores import Writable


@dataclass
class Context:
    """A query's surroundings. A plan that is kept runs again with other `parameters`."""

    store: Writable
    snapshot: Snapshot
    parameters: Mapping[str, Any]
    strict: bool
    """Whether unknown names, and comparisons that cannot hold, are errors."""
    bare_nodes: bool = False
    """Whether a returned node holds only its handle, as its key."""

    # What binding notes.
    parameter_types: dict[str, Type] = field(default_factory=dict)
    is_reusable: bool = True
    """Whether the bound plan holds for any parameters of those types, and writes nothing."""
    checks: list[Callable[[], object]] = field(default_factory=list)
    """Each refuses wrong values of parameters, before a run starts."""
    effects: list[Callable[[], object]] = field(default_factory=list)
    """Writes. They run once the whole query is bound, even if no row is asked for."""
    explains: bool = False
    report: Report = field(default_factory=Report)
    previews: list[Callable[[], object]] = field(default_factory=list)
    """Each fills in the report of a MATCH without running it."""
    _matches: Iterator[int] = field(default_factory=lambda: count(1))
    _numbers: Iterator[int] = field(default_factory=count)

    # What a run notes.
    remarks: dict[str, Any] = field(default_factory=dict)
    """What procedures add to the summary."""
    _remembered: dict[object, Any] = field(default_factory=dict)

    def new_column(self) -> int:
        return next(self._numbers)

    def new_match(self) -> int:
        return next(self._matches)

    # Values that hold for one run

    def remember[Value](self, key: object, compute: Callable[[], Value]) -> Value:
        """Compute a value once per run."""
        if key not in self._remembered:
            self._remembered[key] = compute()
        return cast(Value, self._remembered[key])

    def per_run[Value](self, compute: Callable[[], Value]) -> Callable[[], Value]:
        """Wrap a function so that it is called once per run."""
        return lambda: self.remember(compute, compute)

    def forget_run(self) -> None:
        self.parameters, self._remembered = {}, {}

    def parameter(self, name: str) -> pl.Series:
        if name not in self.parameters:
            hint = "pass it with the query, under its name without the `$`."
            raise QueryError(f"No value was given for `${name}`", hint)
        return self.remember(("$", name), lambda: constant_column(self.parameters[name]))

    @property
    def now(self) -> dt.datetime:
        """The one moment that all clocks of a run show."""
        return self.remember("now", lambda: dt.datetime.now(dt.UTC))

    # Names

    def check_names(
        self, names: Iterable[s.Name], known: Iterable[str], noun: str
    ) -> tuple[str, ...]:
        """Sort the distinct names. In a strict query, one that is not `known` is an error."""
        known, names = set(known), list(names)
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

    def types(self, types: s.Labels | None) -> Types:
        """List the relationship types that an expression such as `A|B` or `!A` admits."""
        if types is None:
            return None
        named = self.check_names(s.names_in(types), self.snapshot.types, "relationship type")
        if s.alternatives(types):
            return named
        return tuple(sorted(name for name in self.snapshot.types if admits_type(types, name)))


def admits[Outcome: Any](labels: s.Labels, has: Callable[[str | None], Outcome]) -> Outcome:
    """Evaluate a label expression. `has` tests for one label, or for any if it gets None."""
    if isinstance(labels, s.Name):
        return has(labels.text)
    if labels.operator == "%":
        return has(None)
    outcome, *others = (admits(operand, has) for operand in labels.operands)
    for other in others:
        outcome = outcome | other if labels.operator == "|" else outcome & other
    return cast(Outcome, outcome ^ True) if labels.operator == "!" else outcome


def admits_type(types: s.Labels, type: str) -> bool:
    return admits(types, lambda name: name in (None, type))
