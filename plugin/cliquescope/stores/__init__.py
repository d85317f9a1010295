"""Where a network is kept. Every store serves the same protocol."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from cliquescope.graph.reports import LoadReport
from cliquescope.graph.snapshot import Snapshot
from cliquescope.graph.tables import Load
from cliquescope.stores.checks import Finding
from cliquescope.stores.dropping import Droppable
from cliquescope.stores.write_back import WriteBack, WriteCounts


class Writable(Protocol):
    """What a query needs of a store, beside a snapshot."""

    def write(self, write: WriteBack) -> WriteCounts:
        """Store a procedure's result."""


class Store(Writable, Protocol):
    def exists(self) -> bool:
        """Whether there is a network to read."""

    def snapshot(self, *, pinned: bool = False) -> AbstractContextManager[Snapshot]:
        """The current state, readable until the block ends. If `pinned`, it never changes."""

    def load(self, load: Load) -> LoadReport: ...

    def drop(self, what: Droppable, name: str) -> dict[str, int]:
        """Count what went."""

    def drop_property(self, name: str) -> WriteCounts:
        """Clear what procedures wrote to a property."""

    def check(self) -> Iterator[Finding]: ...

    def backup(self, target: Path) -> None: ...

    def beside(self, suffix: str) -> Path | None:
        """A place for a file that belongs to this database, unless nothing may be on the disk."""

    def close(self) -> None: ...
