"""Where a network is kept. Every store serves the same protocol."""

from contextlib import AbstractContextManager
from typing import Protocol

from cliquescope.graph.snapshot import Snapshot
from cliquescope.graph.tables import Load, LoadReport
from cliquescope.stores.write_back import WriteBack


class Store(Protocol):
    def exists(self) -> bool:
        """Whether there is a network to read."""

    def snapshot(self, *, pinned: bool = False) -> AbstractContextManager[Snapshot]:
        """The current state, readable until the block ends. If `pinned`, it never changes."""

    def load(self, load: Load) -> LoadReport: ...

    def write(self, write: WriteBack) -> int:
        """Store a procedure's result, and count the values that changed."""

    def close(self) -> None: ...
