"""Compares stored numbers straight from their columns, without making rows.

A null is held as NaN, since every comparison but `<>` passes neither.
"""

from collections.abc import Callable, Mapping
from typing import Any

import polars as pl

from cliquescope.core.arrays import Bools, Floats, Int32s
from cliquescope.core.graph.derived import derived
from cliquescope.core.graph.nodes import NodeSet
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.query import syntax as s
from cliquescope.query.expressions.binder import bind
from cliquescope.query.expressions.operators import COMPARISONS, EXACT_FLOATS, largest
from cliquescope.query.rows import ONE_ROW
from cliquescope.query.scope import Scope

SlotColumns = list[int]
"""The column of each slot's nodes."""


@derived("floats")
def _as_floats(snapshot: Snapshot, nodes: NodeSet, name: str) -> tuple[Floats, ...]:
    """Give a set's values of a property, or nothing if floats would lose any."""
    (column,) = snapshot.set_values(nodes, [name])
    is_exact = column.dtype == pl.Int64 and largest(column) <= EXACT_FLOATS
    return (column.cast(pl.Float64).to_numpy(),) if is_exact or column.dtype == pl.Float64 else ()


def _stored(side: s.Expression, scope: Scope, columns: SlotColumns) -> tuple[int, Floats] | None:
    """Find the slot and the numbers, if a side is a numeric property of a slot's node."""
    if not (isinstance(side, s.Property) and isinstance(side.subject, s.Variable)):
        return None
    node = scope.variables[side.subject.name]
    if node.nodes is None or node.stored is None or node.stored not in columns:
        return None
    numbers = _as_floats(scope.context.snapshot, node.nodes, side.name.text)
    return (columns.index(node.stored), numbers[0]) if numbers else None


def _comparison(test: s.Expression, scope: Scope) -> tuple[Any, s.Expression, s.Expression] | None:
    """Take a comparison apart, unless the report needs to count the rows that it sees."""
    if not isinstance(test, s.Operation) or test.operator == "<>" or scope.context.explains:
        return None
    if test.operator not in COMPARISONS:
        return None
    left, right = test.operands
    return COMPARISONS[test.operator], left, right


def between_slots(
    test: s.Expression, scope: Scope, columns: SlotColumns
) -> Callable[[Mapping[int, Int32s]], Bools] | None:
    """Bind a test like `a.x < b.y`, as a function of the numbers of each slot's nodes."""
    if not (parts := _comparison(test, scope)):
        return None
    compare, *sides = parts
    stored = [found for side in sides if (found := _stored(side, scope, columns))]
    if len(stored) < len(sides):
        return None
    return lambda slots: compare(*(values.take(slots[slot]) for slot, values in stored))


def with_constant(
    test: s.Expression, scope: Scope, columns: SlotColumns
) -> Callable[[], Bools | None] | None:
    """Bind a test like `a.x < $top` for all of a slot's nodes. Other values give None."""
    if not (parts := _comparison(test, scope)):
        return None
    compare, own, other = parts
    if not isinstance(other, s.Literal | s.Parameter) or not (
        stored := _stored(own, scope, columns)
    ):
        return None
    constant, (_, values) = bind(other, scope), stored

    def passing() -> Bools | None:
        value = constant.run(ONE_ROW).item()
        is_exact = type(value) is float or (type(value) is int and abs(value) <= EXACT_FLOATS)
        return compare(values, value) if is_exact else None

    return passing
