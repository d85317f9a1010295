"""Writes names into Cypher so that they stay names."""

from collections.abc import Callable, Iterable
from typing import Any

Run = Callable[..., list[tuple[Any, ...]]]
"""Runs a statement, with parameters as keywords, and returns its rows."""

RESERVED_LABEL = "_Cliquescope"
"""Its nodes record locks, unfinished work and written properties. Snapshots leave them out."""


def quote(name: str) -> str:
    r"""Neo4j reads `\u0060` as a backtick even inside backticks, so backslashes are escaped too."""
    return "`" + name.replace("\\", "\\u005C").replace("`", "``") + "`"


def any_of(names: Iterable[str]) -> str:
    return "|".join(map(quote, sorted(names)))
