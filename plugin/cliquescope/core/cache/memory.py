"""Keeps derived data under the stamps of its sources, in memory and between processes.

    cache = Derived(disk=None).at({"films-1"})
    cache.put("years", frozenset(["films-1"]), (years,))
    cache.get("years", frozenset(["films-1"]))  # (years,)
    cache = cache.at({"films-2"})  # The films have changed, so the entry is let go.

`put` and `get` are for arrays, and also use the disk. `hold`, `held` and `remember` are for any
value, in memory only.
"""

import threading
from collections.abc import Callable, Hashable
from functools import cache
from pathlib import Path
from typing import Any, cast

import numpy as np
import polars as pl
import psutil

from cliquescope.core.cache.disk import Arrays, DiskCache
from cliquescope.core.graph.schema import VOLATILE

_SHARE_OF_MEMORY = 0.25
_LEVELS_MEASURED = 3


@cache
def memory_budget() -> int:
    """How many bytes a database may keep from one call to the next."""
    return int(psutil.virtual_memory().total * _SHARE_OF_MEMORY)


def _size_of(value: object, levels: int = _LEVELS_MEASURED) -> int:
    """Estimate a value's bytes from the arrays near its surface."""
    if isinstance(value, np.ndarray):
        return value.nbytes
    if isinstance(value, pl.Series):
        return int(value.estimated_size())
    if not levels:
        return 0
    parts = value if isinstance(value, tuple | list) else getattr(value, "__dict__", {}).values()
    return sum(_size_of(part, levels - 1) for part in parts)


class Derived:
    """The derived data of one database."""

    def __init__(self, disk: DiskCache | None, current: frozenset[str] = frozenset()) -> None:
        self.disk = disk
        self._current = current
        self._memory: dict[tuple[Hashable, frozenset[str]], Any] = {}
        self._bytes_held = 0
        self.plans: dict[Hashable, Any] = {}
        """The bound plans of queries, which hold for just these stamps."""
        self._swept = False
        self._lock = threading.Lock()

    @property
    def is_full(self) -> bool:
        return self._bytes_held > memory_budget()

    def at(self, current: set[str]) -> Derived:
        """Give a cache of what still holds under these stamps. Earlier calls keep what they have.

        Memory that is over its budget is let go here, since a call must not lose what it has read.
        """
        is_full = self.is_full
        if current == self._current and not is_full:
            return self
        self.plans.clear()
        later = Derived(self.disk, frozenset(current))
        with self._lock:
            held = {} if is_full else dict(self._memory)
        for (name, stamps), value in held.items():
            if stamps <= current:
                later.hold(name, stamps, value)
        return later

    def files(self, prefix: str = "") -> list[Path]:
        self.sweep()
        return sorted(self.disk.files(prefix)) if self.disk else []

    def size_on_disk(self) -> int:
        self.sweep()
        return sum(status.st_size for status in self.disk.files().values()) if self.disk else 0

    def delete(self) -> int:
        """Delete everything, in memory and on disk, and give the bytes freed on disk."""
        size = self.size_on_disk()
        with self._lock:
            self._memory, self._bytes_held = {}, 0
            self.plans.clear()
        if self.disk:
            self.disk.delete()
        return size - self.size_on_disk()

    def remember[Value](
        self, name: Hashable, stamps: frozenset[str], build: Callable[[], Value]
    ) -> Value:
        """Build a value once per process."""
        if (value := self._memory.get((name, stamps))) is None:
            value = build()
            self.hold(name, stamps, value)
        return cast(Value, value)

    def get(self, name: Hashable, stamps: frozenset[str]) -> Arrays | None:
        """Find the arrays that `put` was given, by this process or another."""
        arrays = self._memory.get((name, stamps))
        if arrays is None and self.disk and _can_recur(stamps):
            arrays = self.disk.read(name, stamps)
            if arrays:
                self.hold(name, stamps, arrays)
        return arrays

    def put(self, name: Hashable, stamps: frozenset[str], arrays: Arrays) -> None:
        """Keep arrays in memory, and on disk too if a later process can use them."""
        self.hold(name, stamps, arrays)
        objects = any(isinstance(array, pl.Series) and array.dtype == pl.Object for array in arrays)
        if self.disk and _can_recur(stamps) and not objects:
            self.sweep()
            self.disk.write(name, stamps, arrays)

    def get_note(self, name: Hashable, stamps: frozenset[str]) -> Any:
        """Read what any process gave to `put_note`, or else None."""
        return self.disk.read_note(name, stamps) if self.disk and _can_recur(stamps) else None

    def put_note(self, name: Hashable, stamps: frozenset[str], value: object) -> None:
        """Keep a small value on the disk, as JSON."""
        if self.disk and _can_recur(stamps):
            self.sweep()
            self.disk.write_note(name, stamps, value)

    def sweep(self) -> None:
        """Delete the files that came from data that has changed since."""
        if self.disk and not self._swept:
            self._swept = True
            self.disk.keep_only(self._current)

    def held(self, name: Hashable, stamps: frozenset[str]) -> Any:
        """Give the value that is in memory under this name, or None."""
        return self._memory.get((name, stamps))

    def hold(self, name: Hashable, stamps: frozenset[str], value: object) -> None:
        """Keep a value in memory only."""
        size = _size_of(value)
        with self._lock:
            self._memory[name, stamps] = value
            self._bytes_held += size


def _can_recur(stamps: frozenset[str]) -> bool:
    """Whether a later call can meet these stamps again."""
    return not any(stamp.startswith(VOLATILE) for stamp in stamps)
