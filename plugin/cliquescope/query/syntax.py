"""The syntax tree. Two expressions are equal if they read alike, wherever they stand."""

import typing
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from cliquescope.core.errors import Span

Direction = typing.Literal[-1, 0, 1]
RANDOM_FUNCTIONS = "rand", "randomuuid"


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
class LabelOperation(Syntax):
    """Labels or types joined by `|` or `&`, one that `!` negates, or `%` for any label."""

    operator: typing.Literal["|", "&", "!", "%"]
    operands: tuple[Labels, ...]


type Labels = Name | LabelOperation


@dataclass(frozen=True)
class HasLabels(Expression):
    subject: Expression
    labels: Labels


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
class MapProjection(Expression):
    """`n {.name, age: 7}`, in which `.name` is short for `name: n.name`."""

    subject: Variable
    has_all_properties: bool
    entries: MapLiteral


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
class Reduce(Expression):
    accumulator: str
    initial: Expression
    variable: str
    source: Expression
    step: Expression


@dataclass(frozen=True)
class NodePattern(Syntax):
    variable: Name | None
    labels: Labels | None
    properties: Expression | None
    where: Expression | None


@dataclass(frozen=True)
class RelationshipPattern(Syntax):
    variable: Name | None
    types: Labels | None
    properties: Expression | None
    where: Expression | None
    direction: Direction


@dataclass(frozen=True)
class Repetition(Syntax):
    """A part of a path that repeats: `-[:R*1..3]->`, `-[:R]->{1,3}` or `((a)-[:R]->(b)){1,3}`.

    Outside it, each of its variables is a list, with an item for each time.
    """

    step: PathPattern
    where: Expression | None
    fewest: int
    most: int | None
    only_ends: bool = False
    """Set by the planner where one match per pair of ends is as good as one per trail."""


@dataclass(frozen=True)
class Selector(Syntax):
    """Keeps only the shortest paths between each two nodes."""

    count: Expression
    counts_lengths: bool
    """Whether it keeps all paths of the `count` smallest lengths, rather than `count` paths."""
    is_function: bool = False
    """Whether it is `shortestPath` or `allShortestPaths`, whose paths must also pass WHERE."""


@dataclass(frozen=True)
class PathPattern(Syntax):
    variable: Name | None
    nodes: tuple[NodePattern, ...]
    relationships: tuple[RelationshipPattern | Repetition, ...]
    selector: Selector | None = None
    where: Expression | None = None
    """The condition in brackets around the whole path."""


@dataclass(frozen=True)
class MatchPattern(Syntax):
    optional: bool
    paths: tuple[PathPattern, ...]
    where: Expression | None


@dataclass(frozen=True)
class Subquery(Expression):
    kind: typing.Literal["EXISTS", "COUNT", "COLLECT", "PATTERN"]
    """A pattern comprehension is a COLLECT, and PATTERN is a bare pattern."""
    body: Body


@dataclass(frozen=True)
class MatchClique(Syntax):
    variable: Name | None
    slots: tuple[NodePattern, ...]
    via: Labels | None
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
    optional: bool = False


@dataclass(frozen=True)
class CallSubquery(Syntax):
    """`CALL (a, b) { ... }`. Without brackets, a first WITH names the variables to import."""

    optional: bool
    imports: tuple[Name, ...] | None
    imports_all: bool
    body: Body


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
    is_return: bool = False


@dataclass(frozen=True)
class Clauses(Syntax):
    clauses: tuple[Syntax, ...]

    @property
    def returns(self) -> bool:
        last = self.clauses[-1]
        return isinstance(last, Projection) and last.is_return


@dataclass(frozen=True)
class Union(Syntax):
    parts: tuple[Clauses, ...]
    distinct: bool


type Body = Clauses | Union


@dataclass(frozen=True, eq=False)
class Query(Syntax):
    """A whole query. It is equal only to itself, which makes it a quick key for its plan."""

    __eq__, __hash__ = object.__eq__, object.__hash__

    body: Body
    mode: str | None = None
    """EXPLAIN or PROFILE."""


def literal(span: Span, value: Any) -> Literal:
    return Literal(span, value, type(value).__name__)


def conjuncts(expression: Expression | None) -> Iterator[Expression]:
    """Split a condition into the parts that AND joins."""
    if isinstance(expression, Operation) and expression.operator == "AND":
        for operand in expression.operands:
            yield from conjuncts(operand)
    elif expression:
        yield expression


def alternatives(labels: Labels | None) -> tuple[Name, ...] | None:
    """List the names in `A` or `A|B`. Any other label expression gives None."""
    if isinstance(labels, Name):
        return (labels,)
    if labels is None or labels.operator != "|":
        return None
    names = tuple(operand for operand in labels.operands if isinstance(operand, Name))
    return names if len(names) == len(labels.operands) else None


def variables_in(*parts: Syntax | None) -> frozenset[str]:
    """Collect every variable that the parts may read or define."""
    found = set()
    for root in filter(None, parts):
        for part in root.walk():
            if isinstance(part, Variable):
                found.add(part.name)
            elif isinstance(part, NodePattern | RelationshipPattern | PathPattern):
                if part.variable:
                    found.add(part.variable.text)
            elif isinstance(part, CallSubquery):
                found.update(name.text for name in part.imports or ())
    return frozenset(found)


def calls(part: Syntax, functions: Collection[str]) -> bool:
    """Say whether a part calls any of some functions, at any depth."""
    return any(isinstance(inner, Call) and inner.name in functions for inner in part.walk())


def is_random(part: Syntax) -> bool:
    return "rand" in part.span.text.lower() and calls(part, RANDOM_FUNCTIONS)


def divides(whole: Syntax) -> bool:
    """Say whether an expression divides by a value of the data, which may be 0 somewhere."""
    operations = (part for part in whole.walk() if isinstance(part, Operation))
    return any(
        part.operator in ("/", "%") and variables_in(part.operands[1]) for part in operations
    )


def names_in(whole: Syntax) -> list[Name]:
    return [part for part in whole.walk() if isinstance(part, Name)]
