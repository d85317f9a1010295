"""Builds the syntax tree from the grammar's rules, one method per rule."""

import math
import re
from dataclasses import replace
from typing import Any

from lark import Token
from lark.tree import Meta
from lark.visitors import Transformer_NonRecursive, v_args

from cliquescope.core.errors import QueryError, Span
from cliquescope.query import syntax as s

_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "\\": "\\", "'": "'", '"': '"'}
_CONSTANTS = {"true": True, "false": False, "null": None}


def literal(span: Span, value: Any) -> s.Literal:
    return s.Literal(span, value, type(value).__name__)


def _unquote(name: str) -> str:
    return name[1:-1].replace("``", "`") if name.startswith("`") else name


@v_args(meta=True, inline=True)
class Builder(Transformer_NonRecursive[Token, Any]):
    """Turns a parse tree into `syntax`. A method gets its rule's parts, or None if left out."""

    def __init__(self, text: str) -> None:
        super().__init__(visit_tokens=False)
        self._text = text

    def _span(self, meta: Meta) -> Span:
        return Span(self._text, meta.start_pos, meta.end_pos)

    def _all(self, _: Meta, *parts: Any) -> tuple[Any, ...]:
        return parts

    def _only(self, _: Meta, part: Any) -> Any:
        return part

    script = slots = items = order = labels = alternatives = types = branches = _all
    arguments = yield_item = paths = detail = _all
    via = where = skip = limit = diversity = return_ = star = _only

    # Clauses

    def query(self, meta: Meta, mode: Token | None, *clauses: s.Syntax | None) -> s.Query:
        return s.Query(self._span(meta), tuple(filter(None, clauses)), mode and mode.upper())

    def call_procedure(
        self, meta: Meta, name: s.Name | None, arguments: Any, yields: Any
    ) -> s.CallProcedure:
        items, where = yields or ((), None)
        return s.CallProcedure(self._span(meta), name, arguments or (), items, where)

    def show(self, meta: Meta, yields: Any) -> s.CallProcedure:
        return self.call_procedure(meta, None, (), yields)

    def procedure_name(self, meta: Meta, *parts: s.Name) -> s.Name:
        return s.Name(self._span(meta), ".".join(part.text for part in parts))

    def yields(self, _: Meta, *parts: Any) -> tuple[Any, Any]:
        *items, where = parts
        return tuple(item for item in items if not isinstance(item, Token)), where

    def match_clique(self, meta: Meta, _: Token, *parts: Any) -> s.MatchClique:
        return s.MatchClique(self._span(meta), *parts)

    def unwind(self, meta: Meta, source: s.Expression, name: s.Name) -> s.Unwind:
        return s.Unwind(self._span(meta), source, name)

    def with_(self, _: Meta, projection: s.Projection, where: s.Expression | None) -> s.Projection:
        for item in projection.items:
            if not item.alias and not isinstance(item.expression, s.Variable):
                raise QueryError("An expression in WITH needs a name", "add `AS name`.", item.span)
        return replace(projection, where=where)

    def projection(
        self, meta: Meta, distinct: Token | None, items: Any, order: Any, *rest: Any
    ) -> s.Projection:
        star = isinstance(items[0], Token)
        if star:
            items = items[1:]
        return s.Projection(self._span(meta), bool(distinct), star, items, order or (), *rest)

    def item(self, meta: Meta, expression: s.Expression, alias: s.Name | None) -> s.Item:
        return s.Item(self._span(meta), expression, alias)

    def sort_key(self, meta: Meta, expression: s.Expression, direction: Token | None) -> s.SortKey:
        return s.SortKey(self._span(meta), expression, (direction or "").upper().startswith("D"))

    def node(self, meta: Meta, *parts: Any) -> s.NodePattern:
        name, labels, properties, where = parts[-4:]
        return s.NodePattern(self._span(meta), name, labels or (), properties, where)

    def match(self, meta: Meta, *parts: Any) -> s.MatchPattern:
        keyword, *_, paths, where = parts
        return s.MatchPattern(self._span(meta), keyword.type == "OPTIONAL", paths, where)

    def path(self, meta: Meta, name: s.Name | None, *parts: Any) -> s.PathPattern:
        nodes, relationships = parts[::2], parts[1::2]
        return s.PathPattern(self._span(meta), name, nodes, relationships)

    def relationship(
        self, meta: Meta, left: Any, _: Token, detail: Any, __: Token, right: Any
    ) -> s.RelationshipPattern:
        name, types, _length, properties, where = detail or (None,) * 5
        direction: Any = bool(right) - bool(left)
        return s.RelationshipPattern(self._span(meta), name, types, properties, where, direction)

    def length(self, meta: Meta, *_: Token) -> None:
        raise QueryError(
            "Paths of variable length are not supported", "write out each hop.", self._span(meta)
        )

    def bare_pattern(self, meta: Meta, *parts: Any) -> s.Subquery:
        span = self._span(meta)
        return s.Subquery(
            span, "PATTERN", s.MatchPattern(span, False, (self.path(meta, None, *parts),), None)
        )

    def subquery(self, meta: Meta, name: s.Name, *parts: Any) -> s.Subquery:
        if name.text.upper() not in ("EXISTS", "COUNT"):
            raise QueryError("Only EXISTS and COUNT take a pattern in braces", span=name.span)
        *_, paths, where = parts
        span = self._span(meta)
        return s.Subquery(span, name.text.upper(), s.MatchPattern(span, False, paths, where))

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

    def has_labels(self, meta: Meta, subject: s.Expression, *labels: s.Name) -> s.HasLabels:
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

    def number(self, meta: Meta, text: Token) -> s.Literal:
        span = self._span(meta)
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

    def selection(self, meta: Meta, head: s.Expression, where: s.Expression) -> s.Comprehension:
        return self.comprehension(meta, head, where, None)

    def comprehension(
        self, meta: Meta, head: s.Expression, where: Any, projection: Any
    ) -> s.Comprehension:
        if not (iteration := _iteration(head)):
            if isinstance(head, s.Subquery):
                hint = "use OPTIONAL MATCH and collect(), or COUNT { pattern }."
                raise QueryError("Pattern comprehensions are not supported", hint, head.span)
            raise QueryError("Expected `name IN list` here", span=head.span)
        return s.Comprehension(self._span(meta), *iteration, where, projection)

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
    ) -> s.Call:
        if name.text.lower() == "count" and not arguments:
            raise QueryError("`count` needs an argument", "write `count(*)`.", self._span(meta))
        return s.Call(self._span(meta), name.text.lower(), arguments, bool(distinct))

    def qualified_call(
        self, meta: Meta, space: s.Expression, name: s.Name, *arguments: s.Expression
    ) -> s.Call:
        return s.Call(self._span(meta), f"{space.span.text}.{name.text}".lower(), arguments)

    def case(self, meta: Meta, subject: Any, parts: tuple[Any, ...], default: Any) -> s.Case:
        tests = [
            s.Operation(test.span, "=", (subject, test)) if subject else test for test in parts[::2]
        ]
        return s.Case(self._span(meta), tuple(zip(tests, parts[1::2], strict=True)), default)


def _iteration(head: s.Expression) -> tuple[str, s.Expression] | None:
    """Take apart the `x IN list` of a comprehension, which the grammar reads as a test."""
    match head:
        case s.Operation(operator="IN", operands=(s.Variable(name=name), source)):
            return name, source
    return None
