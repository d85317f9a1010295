"""Rewrites of a logical plan. Each gives a plan with the same rows that needs less work."""

from collections.abc import Callable
from dataclasses import replace

from cliquescope.query import syntax as s
from cliquescope.query.expressions.aggregates import aggregates_in
from cliquescope.query.expressions.operators import COMPARISONS
from cliquescope.query.planning import operators as op
from cliquescope.query.planning.planner import UNNAMED
from cliquescope.query.syntax import is_random, variables_in

_CONNECTIVES = {"AND", "OR", "XOR", "NOT"}
_TESTS_OF_ANY_VALUE = {*COMPARISONS, "STARTS", "ENDS", "CONTAINS", "IS NULL", "IS NOT NULL"}


def optimized(plan: op.Plan, *, only_existence: bool = False) -> op.Plan:
    """Apply all rewrites. With `only_existence`, the caller asks only whether there is a row."""
    plan = prune_repeats(fuse_top_k(push_filters(plan)))
    return find_reachability(plan, copies_matter=not only_existence)


def _bottom_up(plan: op.Plan, rewrite: Callable[[op.Operator], op.Plan]) -> op.Plan:
    if isinstance(plan, op.Start):
        return plan
    if isinstance(plan, op.Union):
        return replace(plan, parts=tuple(_bottom_up(part, rewrite) for part in plan.parts))
    chain = []  # A loop, since a long query would pass Python's limit of recursion.
    while isinstance(plan, op.Operator):
        chain.append(plan)
        plan = plan.source
    plan = _bottom_up(plan, rewrite)
    for operator in reversed(chain):
        if isinstance(operator, op.Apply):
            operator = replace(operator, subquery=_bottom_up(operator.subquery, rewrite))
        plan = rewrite(replace(operator, source=plan))
    return plan


# ORDER BY with LIMIT


def fuse_top_k(plan: op.Plan) -> op.Plan:
    """Make a `TopK` of each `Sort` that a LIMIT follows."""

    def fused(limit: op.Operator) -> op.Plan:
        if isinstance(limit, op.Limit) and limit.limit and isinstance(limit.source, op.Sort):
            sort = limit.source
            return op.TopK(sort.source, sort.span, sort.keys, limit.skip, limit.limit)
        return limit

    return _bottom_up(plan, fused)


# Filters


def push_filters(plan: op.Plan) -> op.Plan:
    """Move each test into the earliest MATCH that has all that it reads."""

    def pushed(operator: op.Operator) -> op.Plan:
        if isinstance(operator, op.Filter):
            return _with_test(operator.source, operator.test) or operator
        if not isinstance(operator, op.Match) or operator.optional:
            return operator
        source, kept = operator.source, []
        for test in operator.tests:
            read = variables_in(test)
            stays = read & operator.defines or _relabels(operator, read)
            earlier = None if stays else _with_test(source, test)
            if earlier:
                source = earlier
            else:
                kept.append(test)
        return replace(operator, source=source, tests=tuple(kept))

    return _bottom_up(plan, pushed)


def _is_plain_value(value: s.Expression) -> bool:
    if isinstance(value, s.ListLiteral):
        return all(map(_is_plain_value, value.items))
    if isinstance(value, s.Property):
        return isinstance(value.subject, s.Variable)
    return isinstance(value, s.Literal | s.Parameter | s.Variable)


def _cannot_fail(test: s.Expression) -> bool:
    """Say whether a test takes any values. One that runs earlier meets rows that it would not."""
    match test:
        case s.HasLabels(subject=s.Variable()):
            return True
        case s.Operation(operator="IN", operands=(_, s.ListLiteral() | s.Parameter())):
            return all(map(_is_plain_value, test.operands))
        case s.Operation(operator=name) if name in _TESTS_OF_ANY_VALUE:
            return all(map(_is_plain_value, test.operands))
        case s.Operation(operator=name) if name in _CONNECTIVES:
            return all(map(_cannot_fail, test.operands))
    return False


def _relabels(match: op.Match, read: frozenset[str]) -> bool:
    """Say whether a MATCH gives labels to one of some variables. Names are checked by those."""
    nodes = (node for path in match.paths for node in path.nodes)
    return any(node.labels and node.variable and node.variable.text in read for node in nodes)


def _with_test(plan: op.Plan, test: s.Expression) -> op.Plan | None:
    """Add a test to the MATCH that defines what it reads, or give None if it cannot go there."""
    if not _cannot_fail(test):
        return None
    read = variables_in(test)
    subjects = variables_in(
        *(part for part in test.walk() if isinstance(part, s.Property | s.HasLabels))
    )
    passed: list[op.Operator] = []
    while isinstance(plan, op.Operator):
        # A named path may be scored among all matches, which a filter must not change.
        if isinstance(plan, op.Match) and any(path.variable for path in plan.paths):
            return None
        if isinstance(plan, op.Match) and read & plan.defines:
            if plan.optional or not subjects <= variables_in(*plan.paths):
                return None
            plan = replace(plan, tests=(*plan.tests, test))
            for operator in reversed(passed):
                plan = replace(operator, source=plan)
            return plan
        if not _passes_through(plan, read):
            return None
        passed.append(plan)
        plan = plan.source
    return None


def _passes_through(operator: op.Operator, read: frozenset[str]) -> bool:
    """Say whether dropping rows by these variables gives the same before an operator as after."""
    match operator:
        case op.Filter() | op.Sort():
            return True
        case op.Match():
            return not _relabels(operator, read)
        case op.ShortestPath():
            return not read & operator.defines
        case op.Unwind():
            return operator.variable.text not in read
        case op.Project():
            return read <= set(operator.names)
        case op.Define():
            return all(_is_unchanged(item) for item in operator.items if item.name in read)
        case op.Aggregate():
            return read <= {item.name for item in operator.items if _is_unchanged(item)}
    return False


def _is_unchanged(item: s.Item) -> bool:
    return isinstance(item.expression, s.Variable) and item.expression.name == item.name


# Tests of every relationship or node of a path


def prune_repeats(plan: op.Plan) -> op.Plan:
    """Move `all(x IN relationships(p) WHERE ...)` and its like into the part of `p` that repeats.

    A walk then turns back at the first step that fails. Short walks are left, since finding all
    steps that pass costs more than they do.
    """

    def pruned(operator: op.Operator) -> op.Plan:
        if isinstance(operator, op.ShortestPath):
            path, tests = _with_step_tests(operator.path, operator.tests)
            return replace(operator, path=path, tests=tests)
        if not isinstance(operator, op.Match):
            return operator
        paths, tests = [], operator.tests
        for path in operator.paths:
            if any(
                isinstance(link, s.Repetition) and link.most is None for link in path.relationships
            ):
                path, tests = _with_step_tests(path, tests)
            paths.append(path)
        return replace(operator, paths=tuple(paths), tests=tests)

    return _bottom_up(plan, pruned)


def _with_step_tests(
    path: s.PathPattern, tests: tuple[s.Expression, ...]
) -> tuple[s.PathPattern, tuple[s.Expression, ...]]:
    if len(path.relationships) != 1 or not isinstance(path.relationships[0], s.Repetition):
        return path, tests
    repetition, kept = path.relationships[0], []
    for test in tests:
        if moved := _with_step_test(path, repetition, test):
            repetition = moved
        else:
            kept.append(test)
    return replace(path, relationships=(repetition,)), tuple(kept)


def _with_step_test(
    path: s.PathPattern, repetition: s.Repetition, test: s.Expression
) -> s.Repetition | None:
    """Give the repetition with a test of each of its items, if that is what `test` is."""
    if not (isinstance(test, s.Operation) and test.operator in ("ALL", "NONE")):
        return None
    if is_random(test) or s.divides(test):
        return None
    (items,), step, span = test.operands, repetition.step, test.span
    assert isinstance(items, s.Comprehension)
    if variables_in(items.projection) - {items.variable} or len(step.relationships) > 1:
        return None
    (link,) = step.relationships
    assert isinstance(link, s.RelationshipPattern)
    whole = (s.Variable(span, path.variable.text if path.variable else UNNAMED),)

    def named[Part: (s.NodePattern, s.RelationshipPattern)](part: Part, place: int) -> Part:
        return replace(
            part, variable=part.variable or s.Name(span, f"{UNNAMED}{span.start}.{place}")
        )

    parts: tuple[s.NodePattern | s.RelationshipPattern, ...]
    is_listed = link.variable and items.source == s.Variable(span, link.variable.text)
    if is_listed or items.source == s.Call(span, "relationships", whole):
        parts = (link := named(link, 2),)
        step = replace(step, relationships=(link,))
    elif items.source == s.Call(span, "nodes", whole) and repetition.fewest > 0:
        parts = nodes = tuple(named(node, place) for place, node in enumerate(step.nodes))
        step = replace(step, nodes=nodes)
    else:
        return None
    assert items.projection
    variables = [s.Variable(span, part.variable.text) for part in parts if part.variable]
    listed = replace(items, source=s.ListLiteral(span, tuple(variables)))
    moved = replace(test, operands=(listed,))
    where = s.Operation(span, "AND", (repetition.where, moved)) if repetition.where else moved
    return replace(repetition, step=step, where=where)


# Reachability


def find_reachability(plan: op.Plan, copies_matter: bool = True) -> op.Plan:
    """Mark the repetitions whose rows are only told apart by their ends, as before a DISTINCT."""
    chain = []
    while isinstance(plan, op.Operator):
        if isinstance(plan, op.Apply):
            subquery = find_reachability(plan.subquery, copies_matter)
            plan = replace(plan, subquery=subquery)
        if isinstance(plan, op.Match) and not copies_matter and not op.is_random(plan):
            plan = replace(plan, paths=tuple(map(_reaching, plan.paths)))
        chain.append(plan)
        copies_matter = _counts_copies(plan, copies_matter)
        plan = plan.source
    if isinstance(plan, op.Union):
        copies_matter &= not plan.distinct
        parts = tuple(find_reachability(part, copies_matter) for part in plan.parts)
        plan = replace(plan, parts=parts)
    for operator in reversed(chain):
        plan = replace(operator, source=plan)
    return plan


def _reaching(path: s.PathPattern) -> s.PathPattern:
    if path.variable:
        return path
    links = tuple(
        replace(link, only_ends=True) if isinstance(link, s.Repetition) else link
        for link in path.relationships
    )
    return replace(path, relationships=links)


def _counts_copies(operator: op.Operator, copies_matter: bool) -> bool:
    """Say whether equal rows before an operator count, given whether they do after it."""
    if op.is_random(operator):
        return True
    match operator:
        case op.Aggregate():
            calls = [call for item in operator.items for call in aggregates_in(item.expression)]
            return not all(call.distinct or call.name in ("min", "max") for call in calls)
        case op.Limit() | op.TopK() | op.CliqueScan():
            return True
        case op.Match():
            return copies_matter or any(path.variable for path in operator.paths)
    return copies_matter
