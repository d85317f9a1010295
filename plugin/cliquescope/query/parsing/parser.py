"""Parses query text, and words syntax errors for people who never saw the grammar."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache

from lark import Lark, Token, UnexpectedCharacters, UnexpectedInput, UnexpectedToken
from lark.exceptions import VisitError
from lark.lark import PostLex
from platformdirs import user_cache_path

from cliquescope.core.errors import QueryError, Span, suggest
from cliquescope.query.parsing.builder import Builder
from cliquescope.query.parsing.marks import marked
from cliquescope.query.parsing.refusals import unsupported_at
from cliquescope.query.syntax import Clauses, Query, Syntax

MAX_LENGTH = 200_000
MAX_DEPTH = 100
MAX_CLAUSES = 100

_DESCRIPTIONS = {
    "NAME": "a name",
    "NUMBER": "a number",
    "PARAMETER": "a parameter",
    "STRING": "a text",
    "_GIVES": "|",
    "_PATTERN_START": "(",
    "$END": "the end of the query",
}
_OPERATORS = {"AND", "OR", "XOR", "IN", "IS", "CONTAINS", "STARTS", "ENDS", "=~", "<>", "<=", ">="}
_OPERATORS.add("||")
_OPERATORS |= set("+-*/%^<>=.[:(")


class _WholeWords(PostLex):
    """Keeps the lexer from reading a keyword out of the start of a longer word."""

    always_accept = ("NAME",)

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        return stream


@cache
def _lark() -> Lark:
    """Load the parser, with its tables cached on disk.

    Building the tables takes longer than most queries. Lark checks that its file still fits.
    """
    folder = user_cache_path("cliquescope")
    with suppress(OSError):
        folder.mkdir(0o700, parents=True, exist_ok=True)
    return Lark.open_from_package(
        __package__,
        "grammar.lark",
        start="script",
        parser="lalr",
        propagate_positions=True,
        postlex=_WholeWords(),
        cache=str(folder / "parser"),
    )


@lru_cache(maxsize=128)
def parse_script(text: str) -> tuple[Query, ...]:
    """Parse queries that are separated by semicolons."""
    if len(text) > MAX_LENGTH:
        raise QueryError(
            f"The query has {len(text):,} characters; the limit is {MAX_LENGTH:,}",
            "pass long lists as parameters.",
        )
    try:
        queries: tuple[Query, ...] = Builder(text).transform(_lark().parse(marked(text)))
    except UnexpectedInput as error:
        raise _syntax_error(text, error) from None
    except VisitError as error:
        raise error.orig_exc from None
    if not queries:
        raise QueryError("The query is empty")
    level: list[Syntax] = list(queries)
    for _ in range(MAX_DEPTH):
        # CASE and chained comparisons repeat an operand, so nesting them multiplies its size.
        if len(level) <= MAX_LENGTH:
            level = [child for part in level for child in part.children()]
    if level:
        raise QueryError(
            f"The query nests too deep; the limit is {MAX_DEPTH}",
            "name its parts with WITH.",
            level[0].span,
        )
    for query in queries:
        _check_clause_count(query, 0)
    return queries


def _check_clause_count(part: Syntax, around: int) -> None:
    """Refuse too many clauses in a row. A subquery's add to those `around` it."""
    if isinstance(part, Clauses):
        around += len(part.clauses)
        if around > MAX_CLAUSES:
            raise QueryError(
                f"The query has too many clauses; the limit is {MAX_CLAUSES}",
                span=part.clauses[-1].span,
            )
    for child in part.children():
        _check_clause_count(child, around)


def parse(text: str) -> Query:
    """Parse a text that holds exactly one query."""
    queries = parse_script(text)
    if len(queries) > 1:
        raise QueryError(
            "Expected one query, but another starts here", "run them one by one.", queries[1].span
        )
    return queries[0]


def keywords() -> list[str]:
    return [word for terminal in _lark().terminals if (word := terminal.pattern.value).isalpha()]


def _syntax_error(text: str, error: UnexpectedInput) -> QueryError:
    if refusal := unsupported_at(text, error.pos_in_stream or 0):
        return refusal
    if isinstance(error, UnexpectedCharacters):
        start = error.pos_in_stream or 0
        hint = "remove it, or put it in quotes. Text takes straight quotes, as in 'text'."
        if text[start] in "'\"`":
            hint = "this quote is never closed."
        return QueryError(f"Unexpected `{text[start]}`", hint, Span(text, start, start + 1))
    assert isinstance(error, UnexpectedToken)
    token, expected = error.token, _expected(error)
    if token.type == "$END":
        end = token.end_pos or 0
        return QueryError(
            "The query ends too early", _expecting(expected), Span(text, end, end + 1)
        )
    span = Span(text, token.start_pos or 0, token.end_pos or 0)
    hint = suggest(token, filter(str.isupper, expected), "keywords") if token.isalpha() else ""
    if token == "!":
        hint = "write `<>` for unequal, and `NOT` to negate."
    elif not hint.startswith("did you"):
        hint = _expecting(expected)
    return QueryError(f"Unexpected `{span.text[:40]}`", hint, span)


def _expected(error: UnexpectedToken) -> set[str]:
    names = (error.accepts or error.expected) - {"QUOTED_NAME"}
    if "STRING" in names:
        return {"an expression"}
    words = {_DESCRIPTIONS.get(name) or _lark().get_terminal(name).pattern.value for name in names}
    if "%" in words:
        return (words - _OPERATORS) | {"an operator"}
    return words


def _expecting(expected: set[str]) -> str:
    words = sorted(word if re.match("[a-z]+ ", word) else f"`{word}`" for word in expected - {";"})
    if len(words) > 1:
        return f"expected {', '.join(words[:-1])} or {words[-1]}."
    return f"expected {''.join(words)}."
