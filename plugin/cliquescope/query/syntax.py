"""The syntax tree. Two expressions are equal if they read alike, wherever they stand."""

import typing
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from cliquescope.core.errors import Span


@dataclass(frozen=True)
class Syntax:
    span: Span = field(compare=False, repr=False)

    def children(self) -> Iterator[Syntax]:
        _span, *pending = vars(self).values()
        pending.reverse()
        while pending:
            value = pending.pop()
            if isinstance(value, Syntax):
                yield value
            elif isinstance(value, tuple):
                pending.extend(reversed(value))

    def walk(self) -> Iterator[Syntax]:
        """Yield this part and all that it contains, each before its children."""
        pending = [self]
        while pending:
            yield (current := pending.pop())
            pending.extend(reversed(list(current.children())))


@dataclass(frozen=True)
class Name(Syntax):
    text: str


@dataclass(frozen=True)
class Expression(Syntax):
    pass


@dataclass(frozen=True)
class Literal(Expression):
    value: Any
    type_name: str
    """Keeps 1, 1.0 and true apart, which Python holds equal."""


@dataclass(frozen=True)
class Parameter(Expression):
    name: str


@dataclass(frozen=True)
class Variable(Expression):
    name: str


@dataclass(frozen=True)
class Property(Expression):
    subject: Expression
    name: Name


@dataclass(frozen=True)
class HasLabels(Expression):
    subject: Expression
    labels: tuple[Name, ...]


@dataclass(frozen=True)
class Operation(Expression):
    """An operator, by its symbol or upper-case keyword."""

    operator: str
    operands: tuple[Expression, ...]


@dataclass(frozen=True)
class Call(Expression):
    """A call of a function. `count(*)` is a call of `count` with no arguments."""

    name: str
    arguments: tuple[Expression, ...]
    distinct: bool = False


@dataclass(frozen=True)
class ListLiteral(Expression):
    items: tuple[Expression, ...]


@dataclass(frozen=True)
class MapLiteral(Expression):
    entries: tuple[tuple[Name, Expression], ...]


@dataclass(frozen=True)
class Case(Expression):
    branches: tuple[tuple[Expression, Expression], ...]
    default: Expression | None


@dataclass(frozen=True)
class Comprehension(Expression):
    variable: str
    source: Expression
    where: Expression | None
    projection: Expression | None


@dataclass(frozen=True)
class NodePattern(Syntax):
    variable: Name | None
    labels: tuple[tuple[Name, ...], ...]
    """The node must carry one label of each group."""
    properties: Expression | None
    where: Expression | None


@dataclass(frozen=True)
class RelationshipPattern(Syntax):
    variable: Name | None
    types: tuple[Name, ...] | None
    properties: Expression | None
    where: Expression | None
    direction: typing.Literal[-1, 0, 1]


@dataclass(frozen=True)
class PathPattern(Syntax):
    variable: Name | None
    nodes: tuple[NodePattern, ...]
    relationships: tuple[RelationshipPattern, ...]


@dataclass(frozen=True)
class MatchPattern(Syntax):
    optional: bool
    paths: tuple[PathPattern, ...]
    where: Expression | None


@dataclass(frozen=True)
class Subquery(Expression):
    kind: str
    """EXISTS, COUNT, or PATTERN for a bare one."""
    match: MatchPattern


@dataclass(frozen=True)
class MatchClique(Syntax):
    variable: Name | None
    slots: tuple[NodePattern, ...]
    via: tuple[Name, ...] | None
    where: Expression | None


@dataclass(frozen=True)
class Unwind(Syntax):
    source: Expression
    variable: Name


@dataclass(frozen=True)
class CallProcedure(Syntax):
    """A CALL. Without a name it is SHOW PROCEDURES, and without `yields` it yields every column."""

    name: Name | None
    arguments: tuple[Expression, ...]
    yields: tuple[tuple[Name, Name | None], ...]
    where: Expression | None


@dataclass(frozen=True)
class Item(Syntax):
    """One column of a WITH or RETURN."""

    expression: Expression
    alias: Name | None

    @property
    def name(self) -> str:
        if self.alias:
            return self.alias.text
        return self.expression.name if isinstance(self.expression, Variable) else self.span.text


@dataclass(frozen=True)
class SortKey(Syntax):
    expression: Expression
    descending: bool


@dataclass(frozen=True)
class Projection(Syntax):
    """`WITH` or, at the end of a query, `RETURN`."""

    distinct: bool
    star: bool
    items: tuple[Item, ...]
    order: tuple[SortKey, ...]
    skip: Expression | None
    limit: Expression | None
    diversity: Expression | None
    where: Expression | None = None


@dataclass(frozen=True)
class Query(Syntax):
    clauses: tuple[Syntax, ...]
    mode: str | None = None
    """EXPLAIN or PROFILE."""
