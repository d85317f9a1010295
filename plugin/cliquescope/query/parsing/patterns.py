"""Builds the syntax tree of patterns, one method per rule of the grammar."""

from dataclasses import replace
from typing import Any, NamedTuple

from lark import Token
from lark.tree import Meta
from lark.visitors import Transformer_NonRecursive, v_args

from cliquescope.core.errors import QueryError, Span
from cliquescope.query import syntax as s

SHORTEST_FUNCTIONS = {"shortestpath": False, "allshortestpaths": True}
"""Each with whether it keeps all paths of the shortest length."""
_SELECTORS = "SHORTEST k, SHORTEST k GROUPS, ALL SHORTEST, ANY SHORTEST, ANY k and ALL"
_MATCH_MODES = {"REPEATABLE", "DIFFERENT", "WALK", "TRAIL", "ACYCLIC", "SIMPLE"}
_MOST_REPEATS = 2**31 - 1


class _Repeats(NamedTuple):
    fewest: int
    most: int | None


def _any_node(span: Span) -> s.NodePattern:
    return s.NodePattern(span, None, None, None, None)


@v_args(meta=True, inline=True)
class PatternBuilder(Transformer_NonRecursive[Token, Any]):
    """Turns a parse tree into `syntax`. A method gets its rule's parts, or None if left out."""

    def __init__(self, text: str) -> None:
        super().__init__(visit_tokens=False)
        self._text = text

    def _span(self, meta: Meta) -> Span:
        return Span(self._text, meta.start_pos, meta.end_pos)

    def _all(self, _: Meta, *parts: Any) -> tuple[Any, ...]:
        return parts

    slots = paths = detail = branches = branch = _all

    # Labels and types

    def labels(self, meta: Meta, *parts: s.Labels) -> s.Labels:
        return parts[0] if len(parts) == 1 else self.all_labels(meta, *parts)

    def any_label(self, meta: Meta, *parts: s.Labels) -> s.Labels:
        return s.LabelOperation(self._span(meta), "|", parts)

    def all_labels(self, meta: Meta, *parts: s.Labels) -> s.Labels:
        return s.LabelOperation(self._span(meta), "&", parts)

    def no_label(self, meta: Meta, labels: s.Labels) -> s.Labels:
        return s.LabelOperation(self._span(meta), "!", (labels,))

    def some_label(self, meta: Meta, _: Token) -> s.Labels:
        return s.LabelOperation(self._span(meta), "%", ())

    # Nodes and relationships

    def node(self, meta: Meta, *parts: Any) -> s.NodePattern:
        return s.NodePattern(self._span(meta), *parts)

    def relationship(self, meta: Meta, *parts: Any) -> s.RelationshipPattern | s.Repetition:
        left, _, detail, _, right, quantity = parts
        name, types, length, properties, where = detail or (None,) * 5
        span = self._span(meta)
        direction: Any = bool(right) - bool(left)
        single = s.RelationshipPattern(span, name, types, properties, where, direction)
        if length and quantity:
            raise QueryError("A relationship cannot have both `*` and a quantifier", span=span)
        if repeats := length or quantity:
            step = s.PathPattern(span, None, (_any_node(span), _any_node(span)), (single,))
            return s.Repetition(span, step, None, *repeats)
        return single

    def _bound(self, meta: Meta, number: Token | None, default: Any) -> Any:
        if number is None:
            return default
        if not number.isdecimal():
            raise QueryError("A length must be a whole number", span=self._span(meta))
        return int(number) if len(number) < len(str(_MOST_REPEATS)) else _MOST_REPEATS

    def _repeats(self, meta: Meta, parts: Any, fewest: int) -> _Repeats:
        """Read `2..5`, `2..`, `..5`, `2` or nothing. Without a lower bound it is `fewest`."""
        low, separator, high = parts
        if not separator:
            high = low
        return _Repeats(self._bound(meta, low, fewest), self._bound(meta, high, None))

    def length(self, meta: Meta, _: Token, *parts: Any) -> _Repeats:
        return self._repeats(meta, parts, fewest=1)

    def quantity(self, meta: Meta, *parts: Any) -> _Repeats:
        if len(parts) == 1:
            return _Repeats(int(parts[0] == "+"), None)
        repeats = self._repeats(meta, parts, fewest=0)
        if not any(parts) or (repeats.most is not None and repeats.most < max(1, repeats.fewest)):
            hint = "write it like {1,3}, {2,} or {2}."
            raise QueryError("This quantifier allows no repeat", hint, self._span(meta))
        return repeats

    # Paths

    def group(
        self, meta: Meta, path: s.PathPattern, where: Any, quantity: _Repeats | None
    ) -> s.PathPattern | s.Repetition:
        span = self._span(meta)
        if quantity is None:
            return replace(path, where=_both(path.where, where))
        if any(isinstance(part, s.Repetition) for part in path.relationships):
            raise QueryError("A pattern that repeats cannot hold another", span=span)
        if not path.relationships or path.variable:
            raise QueryError("A pattern that repeats needs a relationship, and no name", span=span)
        return s.Repetition(span, replace(path, where=None), _both(path.where, where), *quantity)

    def elements(self, meta: Meta, *parts: Any) -> s.PathPattern:
        """Build a path, with a node of any kind at each end of a repetition that has none."""
        if len(parts) == 1 and isinstance(parts[0], s.PathPattern):
            return parts[0]
        nodes: list[s.NodePattern] = []
        links: list[s.RelationshipPattern | s.Repetition] = []
        ends_in_group = True
        for part in parts:
            wants_node = len(nodes) == len(links)
            if isinstance(part, s.PathPattern):
                hint = "put them around the whole path, or add a quantifier such as {1}."
                raise QueryError(
                    "Brackets around a part of a path are not supported", hint, part.span
                )
            if isinstance(part, s.NodePattern):
                if not wants_node:
                    raise QueryError("Expected a relationship or `,` before this", span=part.span)
                nodes.append(part)
                continue
            is_group = not part.span.text.startswith(("-", "<"))
            if wants_node and not (is_group and ends_in_group):
                raise QueryError("A relationship needs a node at each end", span=part.span)
            if wants_node:
                nodes.append(_any_node(part.span))
            links.append(part)
            ends_in_group = is_group
        if len(nodes) == len(links):
            if not ends_in_group:
                raise QueryError("A relationship needs a node at each end", span=links[-1].span)
            nodes.append(_any_node(links[-1].span))
        return s.PathPattern(self._span(meta), None, tuple(nodes), tuple(links))

    def selector(self, meta: Meta, *parts: Any) -> s.Selector | None:
        """Read the words before a path. They are no keywords, so that paths can be named so."""
        span = self._span(meta)
        words = [part.text.upper() for part in parts if isinstance(part, s.Name)]
        amounts = [part for part in parts if not isinstance(part, s.Name)]
        count: s.Expression = s.literal(span, 1)
        if amounts:
            is_number = isinstance(amounts[0], Token)
            count = s.literal(span, self._bound(meta, amounts[0], 1)) if is_number else amounts[0]
        match [word for word in words if word not in ("PATH", "PATHS")], len(amounts):
            case [function], 0 if function.lower() in SHORTEST_FUNCTIONS:
                return s.Selector(span, count, SHORTEST_FUNCTIONS[function.lower()], True)
            case ["ALL"], 0:
                return None
            case (["ANY", "SHORTEST"], 0) | (["ANY"], 0 | 1) | (["SHORTEST"], 1):
                return s.Selector(span, count, counts_lengths=False)
            case (["ALL", "SHORTEST"], 0) | (["SHORTEST", "GROUP" | "GROUPS"], 0 | 1):
                return s.Selector(span, count, counts_lengths=True)
        if _MATCH_MODES.intersection(words):
            hint = "a MATCH uses each relationship once, and any node any number of times."
            raise QueryError(f"The mode {span.text} is not supported", hint, span)
        hint = f"before a path can stand `name =`, or one of {_SELECTORS}."
        raise QueryError(f"Unexpected `{span.text[:40]}`", hint, span)

    def path(self, meta: Meta, *parts: Any) -> s.PathPattern:
        before: tuple[Any, ...] = parts[:-1]
        path: s.PathPattern = parts[-1]
        name = next((part for part in before if isinstance(part, s.Name)), None)
        selector = next((part for part in before if isinstance(part, s.Selector)), None)
        if name and path.variable:
            raise QueryError("A path with two names is not supported", span=name.span)
        if selector and selector.is_function and len(path.relationships) != 1:
            raise QueryError(
                f"`{selector.span.text}` takes a pattern with one relationship",
                "write `SHORTEST 1` or `ALL SHORTEST` before a longer one.",
                path.span,
            )
        variable = name or path.variable
        return replace(path, span=self._span(meta), variable=variable, selector=selector)


def _both(first: s.Expression | None, second: s.Expression | None) -> s.Expression | None:
    if first and second:
        return s.Operation(second.span, "AND", (first, second))
    return first or second
