"""Where a network is kept. Every store serves the same protocol."""

from contextlib import AbstractContextManager
from typing import Protocol

from cliquescope.graph.snapshot import Snapshot
from cliquescope.graph.tables import Load, LoadReport


class Store(Protocol):
    def exists(self) -> bool:
        """Whether there is a network to read."""

    def snapshot(self) -> AbstractContextManager[Snapshot]:
        """The current state, readable until the block ends."""

    def load(self, load: Load) -> LoadReport: ...

    def close(self) -> None: ...
