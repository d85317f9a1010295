"""Where a network is kept. Every store serves the same protocol."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from cliquescope.graph.snapshot import Snapshot
from cliquescope.graph.tables import Load, LoadReport
from cliquescope.stores.checks import Finding
from cliquescope.stores.dropping import Droppable
from cliquescope.stores.write_back import WriteBack


class Writable(Protocol):
    """What a query needs of a store, beside a snapshot."""

    def write(self, write: WriteBack) -> int:
        """Store a procedure's result, and count the values that changed."""


class Store(Writable, Protocol):
    def exists(self) -> bool:
        """Whether there is a network to read."""

    def snapshot(self, *, pinned: bool = False) -> AbstractContextManager[Snapshot]:
        """The current state, readable until the block ends. If `pinned`, it never changes."""

    def load(self, load: Load) -> LoadReport: ...

    def drop(self, what: Droppable, name: str) -> dict[str, int]:
        """Count what went."""

    def check(self) -> Iterator[Finding]: ...

    def backup(self, target: Path) -> None: ...

    def beside(self, suffix: str) -> Path:
        """A place for a file that belongs to this database."""

    def close(self) -> None: ...
