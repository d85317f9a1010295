"""Records what a derived value reads from a snapshot while it is built."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Literal, NamedTuple


class Dependency(NamedTuple):
    """One thing that was asked of a snapshot, such as the nodes of some labels."""

    kind: Literal[
        "nodes", "table", "columns", "property names", "tables between", "tables at", "edges"
    ]
    arguments: tuple[Any, ...]
    """Names, and tuples of names, so that a later process can ask the same."""


class State(NamedTuple):
    """What a dependency stands for in one snapshot. If it is the same, so is the data."""

    stamps: frozenset[str] = frozenset()
    names: tuple[str, ...] = ()
    """For a list of names, which has no stamp, the list itself."""


_recorded: ContextVar[dict[Dependency, None] | None] = ContextVar("recorded", default=None)


@contextmanager
def recording() -> Iterator[dict[Dependency, None]]:
    """Collect the dependencies that this thread records inside the block, in order."""
    recorded: dict[Dependency, None] = {}
    token = _recorded.set(recorded)
    try:
        yield recorded
    finally:
        _recorded.reset(token)


def record(*dependencies: Dependency) -> None:
    """Note some dependencies for the value that is being built, if there is one."""
    recorded = _recorded.get()
    if recorded is not None:
        recorded.update(dict.fromkeys(dependencies))
