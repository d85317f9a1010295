"""Gives regular expressions the meaning that they have in Java, and so in Neo4j.

Polars matches in linear time, but its classes and its case folding cover Unicode. Java's cover
ASCII alone, unless the flags U and u say otherwise.
"""

import re
from functools import lru_cache

_CLASSES = {"w": "word", "d": "digit", "s": "space"}
_POSIX = "Lower|Upper|ASCII|Alpha|Digit|Alnum|Punct|Graph|Print|Blank|Cntrl|XDigit|Space"
_TOKEN = re.compile(
    rf"\\Q(?P<quoted>.*?)(?:\\E|$)|\\(?P<p>[pP])\{{(?P<posix>{_POSIX})\}}|\\.|.", re.DOTALL
)


@lru_cache(maxsize=256)
def whole_match(pattern: str) -> str:
    """Translate a Java pattern into one for polars that must match the whole text."""
    flags = "".join(re.findall(r"\(\?([a-zA-Z]+)[):]", pattern))
    parts, depth = [], 0
    for token in _TOKEN.finditer(pattern):
        text = token[0]
        if text == "[":
            depth += 1
        elif text == "]" and depth:
            depth -= 1
        if token["quoted"] is not None:
            text = "".join(f"\\x{{{ord(character):x}}}" for character in token["quoted"])
        elif "U" not in flags:
            if token["posix"]:
                negation = "^" if token["p"] == "P" else ""
                text = f"[[:{negation}{token['posix'].lower()}:]]"
            elif text[0] == "\\" and text[1:].lower() in _CLASSES:
                negation = "^" if text.isupper() else ""
                text = f"[[:{negation}{_CLASSES[text[1].lower()]}:]]"
            elif text.isalpha() and not text.isascii() and not depth and "u" not in flags:
                text = f"(?-i:{text})"
        parts.append(text)
    return rf"(?R)\A(?:{''.join(parts)})\z"
