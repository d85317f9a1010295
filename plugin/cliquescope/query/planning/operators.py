"""The operators of a logical plan. Each takes the rows of its `source`.

    MATCH (p:Person) RETURN p.name AS name ORDER BY name LIMIT 3

    Project(TopK(Define(Match(Start()))))

How a `Match` fills its slots depends on the data, so `matching` chooses that as it runs.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from cliquescope.core.errors import Span
from cliquescope.query import syntax as s


@dataclass(frozen=True)
class Start:
    """One row with no columns or, in a subquery, one for each row around it."""

    imports: frozenset[str] = frozenset()
    keeps_imports: bool = True
    """Whether those variables stay in scope after a WITH that does not name them."""


@dataclass(frozen=True)
class Union:
    parts: tuple[Plan, ...]
    distinct: bool
    span: Span = field(compare=False)


@dataclass(frozen=True)
class Operator:
    source: Plan
    span: Span = field(compare=False)


type Plan = Start | Union | Operator


@dataclass(frozen=True)
class Match(Operator):
    paths: tuple[s.PathPattern, ...]
    tests: tuple[s.Expression, ...]
    defines: frozenset[str]
    optional: bool = False


@dataclass(frozen=True)
class ShortestPath(Operator):
    """The shortest matches of a path that pass the tests, between two nodes of each row."""

    path: s.PathPattern
    tests: tuple[s.Expression, ...]
    defines: frozenset[str]


@dataclass(frozen=True)
class CliqueScan(Operator):
    clause: s.MatchClique


@dataclass(frozen=True)
class Unwind(Operator):
    items: s.Expression
    variable: s.Name


@dataclass(frozen=True)
class Call(Operator):
    clause: s.CallProcedure


@dataclass(frozen=True)
class Apply(Operator):
    """Joins each row with the rows that a subquery gives for it."""

    subquery: Plan
    optional: bool


@dataclass(frozen=True)
class Filter(Operator):
    test: s.Expression


@dataclass(frozen=True)
class Define(Operator):
    """Names some values, which are computed only for the rows that read them."""

    items: tuple[s.Item, ...]


@dataclass(frozen=True)
class Aggregate(Operator):
    """Groups by the items that hold no aggregate. Without any that do, it is DISTINCT."""

    items: tuple[s.Item, ...]


@dataclass(frozen=True)
class Sort(Operator):
    keys: tuple[s.SortKey, ...]


@dataclass(frozen=True)
class Limit(Operator):
    skip: s.Expression | None
    limit: s.Expression | None


@dataclass(frozen=True)
class TopK(Operator):
    """A `Sort` and a `Limit` in one, which holds only the best rows so far."""

    keys: tuple[s.SortKey, ...]
    skip: s.Expression | None
    limit: s.Expression | None
    diversity: s.Expression | None = None


@dataclass(frozen=True)
class Project(Operator):
    """Keeps only these variables."""

    names: tuple[str, ...]


def operators_of(plan: Plan) -> Iterator[Operator]:
    """Yield a plan's operators, but not those of their subqueries."""
    while isinstance(plan, Operator):
        yield plan
        plan = plan.source
    for part in plan.parts if isinstance(plan, Union) else ():
        yield from operators_of(part)


def is_random(plan: Plan) -> bool:
    """Say whether an operator, or any in its subquery, draws a random value for each row."""
    for value in vars(plan).values():
        for part in value if isinstance(value, tuple) else [value]:
            if isinstance(part, s.Syntax) and s.calls(part, s.RANDOM_FUNCTIONS):
                return True
    return isinstance(plan, Apply) and any(map(is_random, operators_of(plan.subquery)))


def names_of(plan: Plan) -> tuple[str, ...]:
    """List the columns of a plan that ends in a projection."""
    if isinstance(plan, Union):
        return names_of(plan.parts[0])
    assert isinstance(plan, Project)
    return plan.names


def imports_of(plan: Plan) -> frozenset[str]:
    """Collect the variables that a subquery can read of the rows around it."""
    while isinstance(plan, Operator):
        plan = plan.source
    return (
        plan.imports if isinstance(plan, Start) else frozenset().union(*map(imports_of, plan.parts))
    )
