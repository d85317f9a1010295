"""Builds the syntax tree of clauses and queries, one method per rule of the grammar."""

from dataclasses import replace
from typing import Any

from lark import Token
from lark.tree import Meta
from lark.visitors import v_args

from cliquescope.core.errors import QueryError, Span
from cliquescope.query import syntax as s
from cliquescope.query.parsing.expressions import ExpressionBuilder


def _with_star(span: Span) -> s.Projection:
    """Build `WITH *`, for the clauses that are short for a form of it."""
    return s.Projection(span, False, True, (), (), None, None, None)


@v_args(meta=True, inline=True)
class Builder(ExpressionBuilder):
    """Turns a parse tree into `syntax`, with the rules that it inherits for the smaller parts."""

    def _parts(self, _: Meta, *parts: Any) -> tuple[Any, ...]:
        return parts

    def _only(self, _: Meta, part: Any) -> Any:
        return part

    script = items = order = arguments = yield_item = imports = _parts
    via = where = skip = limit = diversity = star = _only

    # Queries

    def query(self, meta: Meta, mode: Token | None, body: s.Body) -> s.Query:
        return s.Query(self._span(meta), body, mode and mode.upper())

    def clauses(self, meta: Meta, *clauses: s.Syntax | None) -> s.Clauses:
        return s.Clauses(self._span(meta), tuple(filter(None, clauses)))

    def union_kind(self, _: Meta, word: Token | None) -> bool:
        """Say whether the UNION drops repeated rows."""
        return word is None or word.type == "DISTINCT"

    def union(self, meta: Meta, *parts: Any) -> s.Union:
        kinds = set(parts[1::2])
        if len(kinds) > 1:
            hint = "put one of them in `CALL () { ... }`."
            raise QueryError("UNION and UNION ALL cannot be mixed", hint, self._span(meta))
        return s.Union(self._span(meta), parts[::2], kinds.pop())

    # Calls

    def call_procedure(
        self, meta: Meta, optional: Any, name: s.Name | None, arguments: Any, yields: Any
    ) -> s.CallProcedure:
        items, where = yields or ((), None)
        span = self._span(meta)
        return s.CallProcedure(span, name, arguments or (), items, where, bool(optional))

    def call_subquery(self, meta: Meta, optional: Any, imports: Any, body: Any) -> s.CallSubquery:
        imports_all = bool(imports) and isinstance(imports[0], Token)
        names = () if imports_all else imports
        return s.CallSubquery(self._span(meta), bool(optional), names, imports_all, body)

    def show(self, meta: Meta, yields: Any) -> s.CallProcedure:
        return self.call_procedure(meta, None, None, (), yields)

    def procedure_name(self, meta: Meta, *parts: s.Name) -> s.Name:
        return s.Name(self._span(meta), ".".join(part.text for part in parts))

    def yields(self, _: Meta, *parts: Any) -> tuple[Any, Any]:
        *items, where = parts
        return tuple(item for item in items if not isinstance(item, Token)), where

    # Reading

    def match(self, meta: Meta, optional: Any, paths: Any, _: Any, where: Any) -> s.MatchPattern:
        """Build a MATCH. Hints for Neo4j's planner change no answer, and are left out."""
        return s.MatchPattern(self._span(meta), bool(optional), paths, where)

    def match_clique(self, meta: Meta, *parts: Any) -> s.MatchClique:
        return s.MatchClique(self._span(meta), *parts)

    def unwind(self, meta: Meta, source: s.Expression, name: s.Name) -> s.Unwind:
        return s.Unwind(self._span(meta), source, name)

    # Projections

    def with_(self, _: Meta, projection: s.Projection, where: s.Expression | None) -> s.Projection:
        for item in projection.items:
            if not item.alias and not isinstance(item.expression, s.Variable):
                raise QueryError("An expression in WITH needs a name", "add `AS name`.", item.span)
        return replace(projection, where=where)

    def return_(self, _: Meta, projection: s.Projection) -> s.Projection:
        return replace(projection, is_return=True)

    def projection(
        self, meta: Meta, distinct: Token | None, items: Any, order: Any, *rest: Any
    ) -> s.Projection:
        star = isinstance(items[0], Token)
        if star:
            items = items[1:]
        return s.Projection(self._span(meta), bool(distinct), star, items, order or (), *rest)

    def filter(self, meta: Meta, where: s.Expression) -> s.Projection:
        return replace(_with_star(self._span(meta)), where=where)

    def let(self, meta: Meta, *parts: Any) -> s.Projection:
        pairs = zip(parts[::2], parts[1::2], strict=True)
        items = tuple(s.Item(value.span, value, name) for name, value in pairs)
        return replace(_with_star(self._span(meta)), items=items)

    def arrange(self, meta: Meta, order: Any, skip: Any, limit: Any) -> s.Projection:
        return replace(_with_star(self._span(meta)), order=order, skip=skip, limit=limit)

    def skip_alone(self, meta: Meta, skip: s.Expression, limit: Any) -> s.Projection:
        return self.arrange(meta, (), skip, limit)

    def limit_alone(self, meta: Meta, limit: s.Expression) -> s.Projection:
        return self.arrange(meta, (), None, limit)

    def item(self, meta: Meta, expression: s.Expression, alias: s.Name | None) -> s.Item:
        return s.Item(self._span(meta), expression, alias)

    def sort_key(self, meta: Meta, expression: s.Expression, direction: Token | None) -> s.SortKey:
        return s.SortKey(self._span(meta), expression, (direction or "").upper().startswith("D"))
