"""Builds the syntax tree of expressions, one method per rule of the grammar."""

import math
import re
from dataclasses import replace
from typing import Any

from lark import Token
from lark.tree import Meta
from lark.visitors import v_args

from cliquescope.core.errors import QueryError, Span
from cliquescope.query import syntax as s
from cliquescope.query.parsing.patterns import SHORTEST_FUNCTIONS, PatternBuilder
from cliquescope.query.syntax import literal

_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "\\": "\\", "'": "'", '"': '"'}
_CONSTANTS = {"true": True, "false": False, "null": None}


def _unquote(name: str) -> str:
    return name[1:-1].replace("``", "`") if name.startswith("`") else name


@v_args(meta=True, inline=True)
class ExpressionBuilder(PatternBuilder):
    # Operators

    def _chain(self, meta: Meta, *parts: Any) -> s.Operation:
        operands, operator = parts[::2], parts[1]
        return s.Operation(self._span(meta), operator.upper(), operands)

    disjunction = exclusive = conjunction = infix = _chain

    def comparison(self, meta: Meta, *parts: Any) -> s.Operation:
        """Build a comparison. A chain such as `a < b < c` becomes `a < b AND b < c`."""
        tests = tuple(
            s.Operation(
                Span(self._text, left.span.start, right.span.end), str(operator), (left, right)
            )
            for left, operator, right in zip(parts[::2], parts[1::2], parts[2::2], strict=False)
        )
        return tests[0] if len(tests) == 1 else s.Operation(self._span(meta), "AND", tests)

    def prefix(self, meta: Meta, operator: Token, operand: s.Expression) -> s.Expression:
        if (
            operator == "-"
            and isinstance(operand, s.Literal)
            and operand.type_name in ("int", "float")
        ):
            # The sign joins the literal, since the smallest integer has no opposite.
            return literal(self._span(meta), -operand.value)
        return s.Operation(
            self._span(meta), {"-": "negate", "+": "keep"}.get(operator, "NOT"), (operand,)
        )

    def is_null(
        self, meta: Meta, operand: s.Expression, negated: Token | None, _: Token
    ) -> s.Operation:
        return s.Operation(self._span(meta), "IS NOT NULL" if negated else "IS NULL", (operand,))

    def has_labels(self, meta: Meta, subject: s.Expression, labels: s.Labels) -> s.HasLabels:
        return s.HasLabels(self._span(meta), subject, labels)

    def property(self, meta: Meta, subject: s.Expression, name: s.Name) -> s.Property:
        return s.Property(self._span(meta), subject, name)

    def index(self, meta: Meta, *operands: s.Expression) -> s.Operation:
        return s.Operation(self._span(meta), "[]", operands)

    def slice(self, meta: Meta, subject: s.Expression, start: Any, end: Any) -> s.Operation:
        span = self._span(meta)
        return s.Operation(
            span, "[..]", (subject, start or literal(span, 0), end or literal(span, 2**63 - 1))
        )

    # Atoms

    def number(self, meta: Meta, written: Token) -> s.Literal:
        span, text = self._span(meta), written.replace("_", "")
        if len(text) < 400 and re.fullmatch(r"0[xo].*|0|[1-9]\d*", text):
            return literal(span, int(text, 0))
        if text.isdigit() and text.startswith("0"):
            raise QueryError(
                "A number cannot start with 0", f"if it is text, write '{text}'.", span
            )
        if text.startswith(("0x", "0o")) or math.isinf(float(text)):
            raise QueryError("This number is too large", span=span)
        return literal(span, float(text))

    def string(self, meta: Meta, text: Token) -> s.Literal:
        def unescape(match: re.Match[str]) -> str:
            escape = match[1]
            if escape == "u":
                raise QueryError("`\\u` needs four hexadecimal digits", span=self._span(meta))
            return chr(int(escape[1:], 16)) if len(escape) > 1 else _ESCAPES.get(escape, match[0])

        value = re.sub(r"\\(u[0-9a-fA-F]{4}|.)", unescape, text[1:-1], flags=re.DOTALL)
        try:
            return literal(
                self._span(meta), value.encode("utf-16", "surrogatepass").decode("utf-16")
            )
        except UnicodeError:
            raise QueryError(
                "This text holds half of a surrogate pair", span=self._span(meta)
            ) from None

    def constant(self, meta: Meta, text: Token) -> s.Literal:
        return literal(self._span(meta), _CONSTANTS[text.lower()])

    def name(self, meta: Meta, text: Token) -> s.Name:
        return s.Name(self._span(meta), _unquote(str(text)))

    def variable(self, _: Meta, name: s.Name) -> s.Variable:
        return s.Variable(name.span, name.text)

    def parameter(self, meta: Meta, text: Token) -> s.Parameter:
        return s.Parameter(self._span(meta), _unquote(text[1:]))

    def grouped(self, meta: Meta, expression: s.Expression) -> s.Expression:
        return replace(expression, span=self._span(meta))

    def map(self, meta: Meta, *parts: Any) -> s.MapLiteral:
        return s.MapLiteral(self._span(meta), tuple(zip(parts[::2], parts[1::2], strict=True)))

    def list(self, meta: Meta, *items: s.Expression) -> s.Expression:
        if len(items) == 1 and _iteration(items[0]) and not items[0].span.text.startswith("("):
            return self.comprehension(meta, items[0], None, None)
        return s.ListLiteral(self._span(meta), items)

    def selection(self, meta: Meta, head: s.Expression, where: s.Expression) -> s.Expression:
        return self.comprehension(meta, head, where, None)

    def comprehension(
        self, meta: Meta, head: s.Expression, where: Any, projection: Any
    ) -> s.Expression:
        if projection and (path := _bare_path(head)):
            return _collected(self._span(meta), path, where, projection)
        if not (iteration := _iteration(head)):
            raise QueryError("Expected `name IN list` here", span=head.span)
        return s.Comprehension(self._span(meta), *iteration, where, projection)

    def reduce(
        self, meta: Meta, _: Token, name: s.Name, initial: Any, head: s.Expression, step: Any
    ) -> s.Reduce:
        if not (iteration := _iteration(head)):
            raise QueryError("Expected `name IN list` here", span=head.span)
        return s.Reduce(self._span(meta), name.text, initial, *iteration, step)

    def map_entry(self, _: Meta, name: s.Name, value: s.Expression | None) -> tuple[Any, Any]:
        return name, value or s.Variable(name.span, name.text)

    def property_entry(self, _: Meta, name: s.Name | Token) -> tuple[Any, None]:
        return name, None

    def map_projection(self, meta: Meta, name: s.Name, *listed: Any) -> s.MapProjection:
        span, subject = self._span(meta), s.Variable(name.span, name.text)
        entries = tuple(
            (key, value or s.Property(key.span, subject, key))
            for key, value in listed
            if isinstance(key, s.Name)
        )
        has_star = len(entries) < len(listed)
        return s.MapProjection(span, subject, has_star, s.MapLiteral(span, entries))

    def quantifier(
        self, meta: Meta, name: s.Name, distinct: Any, head: s.Expression, test: Any
    ) -> s.Operation:
        if distinct or name.text.lower() not in ("all", "any", "none", "single"):
            raise QueryError("Only all, any, none and single take a WHERE", span=name.span)
        return s.Operation(
            self._span(meta), name.text.upper(), (self.comprehension(meta, head, None, test),)
        )

    def star_call(self, meta: Meta, name: s.Name, _: Token) -> s.Call:
        if name.text.lower() != "count":
            raise QueryError("Only `count` takes `*`", span=self._span(meta))
        return s.Call(self._span(meta), "count", ())

    def call(
        self, meta: Meta, name: s.Name, distinct: Token | None, *arguments: s.Expression
    ) -> s.Expression:
        if (
            name.text.lower() in SHORTEST_FUNCTIONS
            and arguments
            and (path := _bare_path(arguments[0]))
        ):
            return _shortest(self._span(meta), self.path(meta, self.selector(meta, name), path))
        if name.text.lower() == "count" and not arguments:
            raise QueryError("`count` needs an argument", "write `count(*)`.", self._span(meta))
        return s.Call(self._span(meta), name.text.lower(), arguments, bool(distinct))

    def qualified_call(
        self, meta: Meta, space: s.Expression, name: s.Name, *arguments: s.Expression
    ) -> s.Call:
        return s.Call(self._span(meta), f"{space.span.text}.{name.text}".lower(), arguments)

    def case(self, meta: Meta, subject: Any, branches: Any, default: Any) -> s.Case:
        tested = []
        for *tests, value in branches:
            if subject is None and len(tests) > 1:
                raise QueryError("Expected one condition", "join them with OR.", tests[1].span)
            for test in tests:
                equality = s.Operation(test.span, "=", (subject, test))
                tested.append((equality if subject else test, value))
        return s.Case(self._span(meta), tuple(tested), default)

    # Subqueries

    def bare_pattern(self, meta: Meta, *parts: Any) -> s.Subquery:
        path = self.elements(meta, *parts)
        match = s.MatchPattern(path.span, False, (path,), None)
        return s.Subquery(path.span, "PATTERN", s.Clauses(path.span, (match,)))

    def pattern_subquery(self, meta: Meta, start: Token, paths: Any, where: Any) -> s.Subquery:
        span = self._span(meta)
        match = s.MatchPattern(span, False, paths, where)
        return self.subquery(meta, start, s.Clauses(span, (match,)))

    def subquery(self, meta: Meta, start: Token, body: s.Body) -> s.Subquery:
        kind: Any = start.removesuffix("{").strip().upper()
        return s.Subquery(self._span(meta), kind, body)


def _iteration(head: s.Expression) -> tuple[str, s.Expression] | None:
    """Take apart the `x IN list` of a comprehension, which the grammar reads as a test."""
    match head:
        case s.Operation(operator="IN", operands=(s.Variable(name=name), source)):
            return name, source
    return None


def _bare_path(expression: s.Expression) -> s.PathPattern | None:
    """Find the path in `(a)-->(b)` or `p = (a)-->(b)`, which the grammar reads as tests."""
    match expression:
        case s.Subquery(kind="PATTERN", body=s.Clauses(clauses=(s.MatchPattern(paths=(path,)),))):
            return path
        case s.Operation(operator="=", operands=(s.Variable() as variable, s.Subquery() as bare)):
            if unnamed := _bare_path(bare):
                return replace(unnamed, variable=s.Name(variable.span, variable.name))
    return None


def _collected(
    span: Span, path: s.PathPattern, where: s.Expression | None, value: s.Expression
) -> s.Subquery:
    """Build `COLLECT { MATCH path WHERE where RETURN value }`."""
    item = s.Item(value.span, value, None)
    returned = s.Projection(span, False, False, (item,), (), None, None, None, is_return=True)
    match = s.MatchPattern(span, False, (path,), where)
    return s.Subquery(span, "COLLECT", s.Clauses(span, (match, returned)))


def _shortest(span: Span, path: s.PathPattern) -> s.Expression:
    """Build `shortestPath(...)` as an expression: the first of the paths that a MATCH finds."""
    name = s.Name(span, span.text)
    selected = replace(path, variable=name)
    paths = _collected(span, selected, None, s.Variable(span, name.text))
    return (
        paths if path.selector and path.selector.counts_lengths else s.Call(span, "head", (paths,))
    )
