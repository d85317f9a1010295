"""How the kinds that are held as Python objects are written as text, and read from it."""

import datetime as dt
import json
import re
from collections.abc import Callable
from typing import Any

import polars as pl

from cliquescope.core.values.columns import Kind, objects
from cliquescope.core.values.objects import Point

_PLAIN_NUMBER = re.compile(
    r"[+-]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][+-]?\d+)?|-?Infinity|NaN", re.ASCII
)
_WHOLE = re.compile(r"[+-]?\d+")


def _numbers(text: str) -> list[Any]:
    """Parse a list of numbers as JSON writes it, or as numpy does, with spaces between."""
    if not (text.startswith("[") and text.endswith("]")):
        raise ValueError(text)
    items = [item.strip() for item in text[1:-1].split(",")] if "," in text else text[1:-1].split()
    if not all(map(_PLAIN_NUMBER.fullmatch, items)):
        raise ValueError(text)
    numbers = [int(item) if _WHOLE.fullmatch(item) else float(item) for item in items]
    if any(type(number) is int and not -(2**63) <= number < 2**63 for number in numbers):
        raise ValueError(text)
    return numbers


def _zoned(parse: Callable[[str], dt.time | dt.datetime]) -> Callable[[str], Any]:
    """Make a parser refuse a text that has no time of day or no time zone."""

    def read(text: str) -> Any:
        value = parse(text)
        if value.tzinfo is None or ":" not in text:
            raise ValueError(text)
        return value

    return read


_READERS: dict[Kind, Callable[[str], Any]] = {
    Kind.NUMBERS: _numbers,
    Kind.POINT: Point.parse,
    Kind.ZONED_TIME: _zoned(dt.time.fromisoformat),
    Kind.ZONED_DATETIME: _zoned(dt.datetime.fromisoformat),
}
OBJECT_KINDS = tuple(_READERS)


def read_each(texts: pl.Series, read: Callable[[str], Any]) -> list[Any]:
    """A value for each text, or None where `read` refuses it."""
    values = []
    for text in texts.to_list():
        try:
            values.append(None if text is None else read(text))
        except ValueError, OverflowError:
            values.append(None)
    return values


def read_objects(texts: pl.Series, kind: Kind) -> pl.Series:
    """Parse texts as one of the `OBJECT_KINDS`, with a null for each that is not of it."""
    return objects(read_each(texts, _READERS[kind]))


def spell_object(value: Any) -> str | None:
    """Write a value as the text that `read_objects` reads back."""
    if isinstance(value, list):
        return json.dumps(value)
    if isinstance(value, dt.time | dt.datetime):
        return value.isoformat()
    return None if value is None else str(value)


def spell_objects(column: pl.Series) -> pl.Series:
    return pl.Series(list(map(spell_object, column.to_list())), dtype=pl.String)
