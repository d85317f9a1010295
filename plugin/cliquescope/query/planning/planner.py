"""Turns clauses into a logical plan, one after the other. `rewrites` then improves it."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import NamedTuple

from cliquescope.core.errors import QueryError, Span
from cliquescope.query import syntax as s
from cliquescope.query.catalog import yielded_columns
from cliquescope.query.expressions.aggregates import aggregates_in
from cliquescope.query.planning import operators as op
from cliquescope.query.syntax import conjuncts, variables_in

UNNAMED = "\x01"
"""Starts a name that the planner made up. Unlike a `HIDDEN` one, it outlasts its MATCH."""


class Planned(NamedTuple):
    """A plan, with the variables that it defines, in order."""

    plan: op.Plan
    names: tuple[str, ...]


def plan_body(body: s.Body, imports: Collection[str] = (), *, by_with: bool = False) -> Planned:
    """Plan a query or a subquery. If `by_with`, only a first WITH sees the `imports`."""
    if isinstance(body, s.Clauses):
        return _Planner(body, frozenset(imports), by_with).planned
    parts = [plan_body(part, imports, by_with=by_with) for part in body.parts]
    for part, clauses in zip(parts, body.parts, strict=True):
        if clauses.returns != body.parts[0].returns:
            raise QueryError("Each part of a UNION must end in RETURN", span=clauses.span)
        if clauses.returns and set(part.names) != set(parts[0].names):
            raise QueryError(
                "Each part of a UNION must return the same columns",
                f"name them {', '.join(parts[0].names)}, with AS.",
                clauses.clauses[-1].span,
            )
    names = parts[0].names if body.parts[0].returns else ()
    plans = tuple(part.plan if names else op.Project(part.plan, body.span, ()) for part in parts)
    return Planned(op.Union(plans, body.distinct and bool(names), body.span), names)


def require_return(body: s.Body, message: str) -> None:
    for part in body.parts if isinstance(body, s.Union) else [body]:
        if not part.returns:
            end = part.span.end
            raise QueryError(message, "expected `RETURN`.", Span(part.span.query, end, end + 1))


def named_in(paths: Iterable[s.PathPattern]) -> list[str]:
    """List the variables that some paths name, but not those that only their conditions do."""
    names = []
    for path in paths:
        parts: list[s.PathPattern | s.NodePattern | s.RelationshipPattern] = [path, *path.nodes]
        for link in path.relationships:
            if isinstance(link, s.Repetition):
                names += named_in([link.step])
            else:
                parts.append(link)
        names += [part.variable.text for part in parts if part.variable]
    return names


class _Planner:
    """Plans one run of clauses."""

    def __init__(self, body: s.Clauses, imports: frozenset[str], by_with: bool) -> None:
        if by_with and not _is_with(body.clauses[0]):
            imports = frozenset()
        self._plan: op.Plan = op.Start(imports, keeps_imports=not by_with)
        self._kept = frozenset() if by_with else imports
        self._names = sorted(imports) if by_with else []
        for clause in body.clauses:
            self._add(clause)
        self.planned = Planned(self._plan, tuple(self._names))

    @property
    def _visible(self) -> frozenset[str]:
        return self._kept.union(self._names)

    def _define(self, names: Iterable[str]) -> frozenset[str]:
        """Note some variables, and give those that are new."""
        new = [name for name in dict.fromkeys(names) if name not in self._visible]
        self._names += new
        return frozenset(new)

    def _add(self, clause: s.Syntax) -> None:
        match clause:
            case s.MatchPattern() if any(path.selector for path in clause.paths):
                if clause.optional:
                    self._add_optional(clause)
                else:
                    self._add_shortest(clause)
            case s.MatchPattern():
                tests = tuple(conjuncts(clause.where))
                self._add_match(clause.span, clause.paths, tests, clause.optional)
            case s.MatchClique():
                named = [clause.variable, *(slot.variable for slot in clause.slots)]
                self._define(name.text for name in named if name)
                self._plan = op.CliqueScan(self._plan, clause.span, clause)
            case s.Unwind():
                self._define([clause.variable.text])
                self._plan = op.Unwind(self._plan, clause.span, clause.source, clause.variable)
            case s.CallProcedure(optional=True):
                self._add_optional(clause)
            case s.CallProcedure():
                yielded = [(alias or name).text for name, alias in clause.yields]
                self._define(yielded or yielded_columns(clause.name))
                self._plan = op.Call(self._plan, clause.span, clause)
                self._add_filters(conjuncts(clause.where))
            case s.CallSubquery():
                self._add_subquery(clause)
            case s.Projection():
                self._add_projection(clause)

    def _add_filters(self, tests: Iterable[s.Expression]) -> None:
        for test in tests:
            self._plan = op.Filter(self._plan, test.span, test)

    # Patterns

    def _add_match(
        self,
        span: Span,
        paths: tuple[s.PathPattern, ...],
        tests: tuple[s.Expression, ...],
        optional: bool = False,
    ) -> None:
        tests = (*(test for path in paths for test in conjuncts(path.where)), *tests)
        paths = tuple(replace(path, where=None) for path in paths)
        defines = self._define(named_in(paths))
        self._plan = op.Match(self._plan, span, paths, tests, defines, optional)

    def _add_shortest(self, clause: s.MatchPattern) -> None:
        """Match the ends of each selected path first, and then find the paths between them."""
        others = [path for path in clause.paths if not path.selector]
        selected, inside = [], []
        for path in clause.paths:
            if path.selector:
                bare, ends = _without_ends(path)
                others += [
                    s.PathPattern(end.span, None, (replace(end, where=None),), ()) for end in ends
                ]
                selected.append(bare)
                inside.append([test for end in ends for test in conjuncts(end.where)])
                inside[-1] += conjuncts(path.where)
        waiting = set(named_in(selected)) - set(named_in(others)) - self._visible
        outside = list(conjuncts(clause.where))
        all_tests = [test for tests in (*inside, outside) for test in tests]
        early = [test for test in all_tests if not variables_in(test) & waiting]
        self._add_match(clause.span, tuple(others), tuple(early))
        outside = [test for test in outside if test not in early]
        for path, tests in zip(selected, inside, strict=True):
            defines = self._define(named_in([path]))
            waiting -= defines
            tests = [test for test in tests if test not in early]
            if path.selector and path.selector.is_function:
                tests += [test for test in outside if not variables_in(test) & waiting]
                outside = [test for test in outside if test not in tests]
            self._plan = op.ShortestPath(self._plan, path.span, path, tuple(tests), defines)
        self._add_filters(outside)
        self._names = [name for name in self._names if not name.startswith(UNNAMED)]

    # Subqueries

    def _add_optional(self, clause: s.MatchPattern | s.CallProcedure) -> None:
        required = s.Clauses(clause.span, (replace(clause, optional=False),))
        plan, names = plan_body(required, self._visible)
        self._define(names)
        subquery = op.Project(plan, clause.span, names)
        self._plan = op.Apply(self._plan, clause.span, subquery, optional=True)

    def _add_subquery(self, clause: s.CallSubquery) -> None:
        require_return(clause.body, "A subquery in CALL must return something")
        imports = self._visible
        for name in clause.imports or ():
            if name.text not in imports:
                raise QueryError(f"The variable `{name.text}` is not defined here", span=name.span)
        if clause.imports is not None and not clause.imports_all:
            imports = frozenset(name.text for name in clause.imports)
        plan, names = plan_body(clause.body, imports, by_with=clause.imports is None)
        self._define(names)
        self._plan = op.Apply(self._plan, clause.span, plan, clause.optional)

    # WITH and RETURN

    def _add_projection(self, clause: s.Projection) -> None:
        span, items = clause.span, self._items(clause)
        if clause.distinct or any(aggregates_in(item.expression) for item in items):
            self._plan = op.Aggregate(self._plan, span, items)
        else:
            self._plan = op.Define(self._plan, span, items)
        if clause.diversity:
            window = clause.skip, clause.limit
            self._plan = op.TopK(self._plan, span, clause.order, *window, clause.diversity)
        else:
            if clause.order:
                self._plan = op.Sort(self._plan, span, clause.order)
            if clause.skip or clause.limit:
                self._plan = op.Limit(self._plan, span, clause.skip, clause.limit)
        self._add_filters(conjuncts(clause.where))
        self._names = [item.name for item in items]
        self._plan = op.Project(self._plan, span, tuple(self._names))

    def _items(self, clause: s.Projection) -> tuple[s.Item, ...]:
        """List the clause's items, with `*` expanded, and check that their names differ."""
        items = clause.items
        if clause.star:
            kept = sorted(set(self._names) - {item.name for item in items})
            span = clause.span
            items = (*(s.Item(span, s.Variable(span, name), None) for name in kept), *items)
        names = set()
        for item in items:
            if item.name in names:
                raise QueryError(
                    f"Two columns are named `{item.name}`", "rename one with AS.", item.span
                )
            is_new = item.expression != s.Variable(item.span, item.name)
            if is_new and item.name in self._kept and not clause.is_return:
                hint = "choose another name."
                raise QueryError(f"`{item.name}` is defined outside already", hint, item.span)
            names.add(item.name)
        return items


def _is_with(clause: s.Syntax) -> bool:
    return isinstance(clause, s.Projection) and not clause.is_return


def _without_ends(path: s.PathPattern) -> tuple[s.PathPattern, list[s.NodePattern]]:
    """Take a path's first and last node out of it, and leave only their names."""
    nodes, ends = list(path.nodes), []
    for place in sorted({0, len(nodes) - 1}):
        node = nodes[place]
        name = node.variable or s.Name(node.span, f"{UNNAMED}{path.span.start}.{place}")
        ends.append(replace(node, variable=name))
        nodes[place] = s.NodePattern(node.span, name, None, None, None)
    return replace(path, nodes=tuple(nodes), where=None), ends
