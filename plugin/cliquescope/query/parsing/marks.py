"""Marks two characters whose meaning shows only far ahead, where the parser does not look.

    [x IN nodes WHERE x:Film|Book | x.title]  // The last bar gives the value; the first means "or".
    WHERE (a) - 1 > 0 AND (a)-->(b)  // The second `(a)` starts a pattern.

Each is replaced by one control character, so that all positions stay as they are.
"""

import re
from dataclasses import dataclass

from cliquescope.core.errors import QueryError, Span

PATTERN_START, GIVES = "\x01", "\x02"

_QUOTED = re.compile(
    r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|`[^`]*`|(?P<comment>//[^\n]*|/\*.*?\*/)""", re.DOTALL
)
_TOKEN = re.compile(r"\w+|\|\||\S")
_NODE = re.compile(r"\(\s*+(?:(?!\d)\w++\s*+)?(?:[:{)$]|WHERE\b)", re.IGNORECASE)
_RELATIONSHIP = re.compile(r"\s*+<?\s*+-\s*+(?:\[|-\s*+>?\s*+\()")


@dataclass
class _Bracket:
    """A bracket that is still open, or the whole text."""

    start: int
    gives_value: bool = False
    """Whether it holds a comprehension or a `reduce`, if it holds a bar."""
    last_bar: int | None = None


def without_quotes(text: str) -> str:
    """Blank out comments, and fill texts and quoted names with letters. The length stays."""
    return _QUOTED.sub(lambda found: (" " if found["comment"] else "x") * len(found[0]), text)


def marked(text: str) -> str:
    """Replace each bracket that starts a linked node, and each bar that comes before a value."""
    plain, characters = without_quotes(text), list(text)
    brackets, previous = [_Bracket(0)], ""
    for token in _TOKEN.finditer(plain):
        word, at, inside = token[0], token.start(), brackets[-1]
        if word in (PATTERN_START, GIVES):
            raise QueryError(f"Unexpected `{word}`", "remove it.", Span(text, at, at + 1))
        if word in ("(", "[", "{"):
            is_list = word == "[" and previous != "-"
            brackets.append(_Bracket(at, is_list or previous.lower() == "reduce"))
        elif word in (")", "]", "}") and len(brackets) > 1:
            brackets.pop()
            if inside.gives_value and inside.last_bar is not None:
                characters[inside.last_bar] = GIVES
            if _NODE.match(plain, inside.start) and _RELATIONSHIP.match(plain, token.end()):
                characters[inside.start] = PATTERN_START
        elif word == "|":
            inside.last_bar = at
        previous = word
    return "".join(characters)
