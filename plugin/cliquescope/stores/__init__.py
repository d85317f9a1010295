"""Where a network is kept. Every store serves the same protocol.

    report = store.load(load)
    with store.snapshot() as snapshot:
        keys = snapshot.keys(snapshot.table("Person"))
    counts = store.drop("label", "Person")

A change takes two steps. A planner compares it with a snapshot, in the same way for every store:
see `changes`, `write_back` and `dropping`. Then `sqlite` or `neo4j` carries the plan out.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.loads.reports import LoadReport
from cliquescope.core.loads.tables import Load
from cliquescope.stores.checks import CheckResult
from cliquescope.stores.dropping import Droppable
from cliquescope.stores.edits import Edits
from cliquescope.stores.write_back import WriteBack, WriteCounts

if TYPE_CHECKING:
    from cliquescope.stores.ledger import Ledger


class Writable(Protocol):
    """What a query needs of a store, beside a snapshot."""

    def write(self, write: WriteBack) -> WriteCounts:
        """Store a procedure's result."""


class Store(Writable, Protocol):
    """A network in an SQLite file or in Neo4j."""

    title: str
    """A short name for people: the file's, or the server's address."""

    def exists(self) -> bool:
        """Whether there is a network to read."""

    def snapshot(self, *, pinned: bool = False) -> AbstractContextManager[Snapshot]:
        """Open the current state until the block ends. If `pinned`, it never changes."""

    def remembered(self) -> Snapshot | None:
        """Give the current state without opening the store, if it is sure to be as last read.

        Reading what is not in the cache then raises `NotRememberedError`.
        """

    def load(self, load: Load) -> LoadReport: ...

    def drop(self, what: Droppable, name: str) -> dict[str, int]:
        """Drop a label or a relationship type, and count what went."""

    def drop_property(self, name: str) -> WriteCounts:
        """Clear what procedures wrote to a property."""

    def edit(self, plan_for: Callable[[Snapshot], Edits]) -> None:
        """Plan some edits while other writers wait, and make them."""

    def ledger(self, *, to_write: bool) -> Ledger | None:
        """Open the store's own place for decisions, if it can be written or else has any."""

    def check(self) -> Iterator[CheckResult]: ...

    def backup(self, target: Path) -> None: ...

    def beside(self, suffix: str) -> Path | None:
        """Give a path for a file of this database, or None if nothing may be on the disk."""

    def close(self) -> None: ...
