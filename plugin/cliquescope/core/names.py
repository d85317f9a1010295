"""Finds unused names for labels and properties, and quotes them."""

from collections.abc import Iterable


def unused_name(name: str, taken: Iterable[str]) -> str:
    """Put underscores before a name until it is free, so `id` may become `_id`."""
    taken = set(taken)
    while name in taken:
        name = f"_{name}"
    return name


def in_backticks(name: str) -> str:
    r"""Write a name into Cypher so that it stays a name.

    Neo4j reads `\u0060` as a backtick even inside backticks, so backslashes are escaped too.
    """
    return "`" + name.replace("\\", "\\u005C").replace("`", "``") + "`"


def as_name(name: str) -> str:
    """Write a label, type or property into a query, in backticks only if it needs them."""
    return name if name.isascii() and name.isidentifier() else in_backticks(name)
