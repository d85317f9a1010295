"""What every feature works on: a store, the runner for its jobs, and the state that calls see.

with session.read() as snapshot:  # One state of the network, for the whole block.
    return describe(snapshot)
"""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar

from cliquescope.core.errors import warn
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.runtime.progress import progress
from cliquescope.core.runtime.tasks import Runner
from cliquescope.stores import Store
from cliquescope.stores.write_back import WriteBack, WriteCounts


class Session:
    def __init__(self, store: Store, runner: Runner, decisions: str | None = None) -> None:
        self.store, self.runner = store, runner
        self.decisions = decisions
        """The URL of the database that keeps the decisions, unless the store does."""
        self.may_merge_decisions = True
        """Whether that database takes over those that the store has."""
        self._pinned: ContextVar[Snapshot | None] = ContextVar("pinned", default=None)

    @property
    def is_pinned(self) -> bool:
        return self._pinned.get() is not None

    @contextmanager
    def pin(self) -> Iterator[Snapshot]:
        """Make this thread's reads inside the block all see the current state."""
        with self._open(pinned=True) as snapshot:
            token = self._pinned.set(snapshot)
            try:
                yield snapshot
            finally:
                self._pinned.reset(token)

    @contextmanager
    def read(self, *, quiet: bool = False) -> Iterator[Snapshot]:
        """Open the pinned state, or else the current one. Unless `quiet`, warn of its caveats."""
        with self._open(pinned=False) as snapshot:
            yield snapshot
        if not quiet:
            for caveat in snapshot.caveats():
                warn(caveat)

    def remembered(self) -> Snapshot | None:
        """Give the current state as `Store.remembered` does, unless another one is pinned."""
        snapshot = None if self.is_pinned else self.store.remembered()
        if snapshot:
            snapshot.runner = self.runner
        return snapshot

    @contextmanager
    def _open(self, *, pinned: bool) -> Iterator[Snapshot]:
        held = self._pinned.get()
        with nullcontext(held) if held else self.store.snapshot(pinned=pinned) as snapshot:
            snapshot.runner = self.runner
            yield snapshot

    def write(self, write: WriteBack) -> WriteCounts:
        """Store a procedure's result."""
        with progress(f"Writing {write.name}"):
            return self.store.write(write)

    def close(self) -> None:
        self.store.close()
        self.runner.close()
