"""The conditions of a MATCH, split so that each can be tested as early as its variables allow."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cliquescope.graph.arrays import Bools
from cliquescope.graph.errors import QueryError
from cliquescope.graph.nodes import NodeSet
from cliquescope.query import syntax as s
from cliquescope.query.binder import predicate
from cliquescope.query.rows import Rows
from cliquescope.query.scope import Context, Scope, variables_in


@dataclass(frozen=True)
class Test:
    expression: s.Expression
    variables: frozenset[str]
    passes: Callable[[Rows], Bools]


def conjuncts(expression: s.Expression | None) -> Iterator[s.Expression]:
    if isinstance(expression, s.Operation) and expression.operator == "AND":
        for operand in expression.operands:
            yield from conjuncts(operand)
    elif expression:
        yield expression


def bind_tests(expressions: Sequence[s.Expression], scope: Scope) -> list[Test]:
    return [Test(each, variables_in(each), predicate(each, scope)) for each in expressions]


def passing(tests: Sequence[Test], rows: Rows) -> Bools:
    """Each test sees only the rows that passed those before it."""
    passed = np.ones(rows.height, np.bool_)
    for number, test in enumerate(tests, 1):
        if rows.height:
            kept = test.passes(rows)
            if rows.height == len(passed):
                passed = kept
            else:
                passed[passed] = kept
            rows = rows.filter(kept) if number < len(tests) else rows
    return passed


def property_tests(variable: s.Variable, properties: s.Expression | None) -> list[s.Expression]:
    """An inline map as the equalities that it stands for."""
    entries: Sequence[tuple[s.Name, s.Expression]] = ()
    if isinstance(properties, s.MapLiteral):
        entries = properties.entries
    elif properties:
        raise QueryError(
            "A parameter cannot stand for a whole property map",
            "write {name: $name}.",
            properties.span,
        )
    return [
        s.Operation(value.span, "=", (s.Property(name.span, variable, name), value))
        for name, value in entries
    ]


def node_tests(variable: s.Variable, pattern: s.NodePattern, scanned: bool) -> list[s.Expression]:
    """What a pattern asks of its node, less the first label if only such nodes are `scanned`."""
    tests: list[s.Expression] = []
    for group in pattern.labels[scanned:]:
        either = tuple(s.HasLabels(name.span, variable, (name,)) for name in group)
        tests.append(either[0] if len(either) == 1 else s.Operation(pattern.span, "OR", either))
    return tests + property_tests(variable, pattern.properties)


def scanned_nodes(pattern: s.NodePattern, context: Context) -> NodeSet:
    return context.snapshot.nodes(context.labels(pattern.labels[0]) if pattern.labels else None)
