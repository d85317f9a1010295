"""Writes names into Cypher so that they stay names."""

from collections.abc import Callable
from typing import Any

Run = Callable[..., list[tuple[Any, ...]]]
"""Runs a statement, with parameters as keywords, and returns its rows."""

RESERVED_LABEL = "_Cliquescope"
"""Its nodes are our locks and records. Snapshots leave them out."""


def quote(name: str) -> str:
    r"""Neo4j reads `\u0060` as a backtick even inside backticks, so backslashes are escaped too."""
    return "`" + name.replace("\\", "\\u005C").replace("`", "``") + "`"
