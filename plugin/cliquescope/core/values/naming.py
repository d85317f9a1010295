"""Finds what people call a node, from the names of its properties."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

VALUES_SHOWN = 2
"""How many values stand in for the name of a node that has neither that nor a key."""

_NAMING = {"name", "title", "label", "caption"}
_GIVEN, _FAMILY = {"first", "given", "fore"}, {"last", "family", "sur"}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


def _words(property: str) -> set[str]:
    """Split a name such as `nameFirst`, `first_name` or `firstname` into its words."""
    spaced = " ".join(_WORD.findall(property)).lower()
    return set(re.sub(r"name\b", " name", spaced).split())


def naming_properties(properties: Iterable[str]) -> list[str]:
    """List the properties that may hold a name, the plainest first.

    >>> naming_properties(["movie_title", "year", "Name"])
    ['Name', 'movie_title']
    """
    naming = [property for property in properties if _words(property) & _NAMING]
    return sorted(naming, key=lambda property: (len(_words(property)), property))


def name_in(values: Mapping[str, Any], key: Any, label: str = "") -> str | None:
    """Give a node's name, if it has one that is not its key.

    >>> name_in({"nameLast": "Venable", "nameFirst": "Will", "bats": "L"}, "venabwi01")
    'Will Venable'
    """
    texts = {
        property: text
        for property in naming_properties(values)
        if isinstance(text := values[property], str) and text.strip()
    }
    words = {property: _words(property) for property in texts}

    def having(wanted: set[str]) -> list[str]:
        return [texts[property] for property in texts if words[property] & wanted]

    own = _NAMING | _words(label) | {"full", "display"}
    names = [texts[property] for property in texts if words[property] <= own]
    if having(_GIVEN) and having(_FAMILY):
        names.append(f"{having(_GIVEN)[0]} {having(_FAMILY)[0]}")
    # A film has a `movie_title`, whereas its `director_name` is another's.
    names = names or having({"title"})[:1] or having(_NAMING)[:1]
    return next((name for name in names if name != key), None)


def captioned(label: str, key: str, name: str | None, values: Mapping[str, str]) -> str:
    """Write a node's label and key with its name, or else with some `values`.

    >>> captioned("Airline", "FL", "AirTran", {}), captioned("Sale", "17", None, {"total": "9.5"})
    ('Airline FL (AirTran)', 'Sale 17 (total: 9.5)')
    """
    aside = name or ", ".join(f"{property}: {text}" for property, text in values.items())
    return " ".join(filter(None, [label, key, aside and f"({aside})"]))
