"""Keeps derived data under the stamps of its sources, in memory and between processes."""

import threading
from collections.abc import Callable, Hashable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
import polars as pl
import psutil

from cliquescope.graph.disk_cache import Arrays, DiskCache
from cliquescope.graph.schema import VOLATILE

Value = TypeVar("Value")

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
        self._swept = False
        self._lock = threading.Lock()

    def at(self, current: set[str]) -> "Derived":
        """What still holds under these stamps. Calls that began earlier keep what they have.

        Memory that is over its budget is let go here, since a call must not lose what it has read.
        """
        is_full = self._bytes_held > memory_budget()
        if current == self._current and not is_full:
            return self
        later = Derived(self.disk, frozenset(current))
        with self._lock:
            held = {} if is_full else dict(self._memory)
        for (name, stamps), value in held.items():
            if stamps <= current:
                later._hold(name, stamps, value)
        return later

    def files(self, prefix: str = "") -> list[Path]:
        self.sweep()
        return sorted(self.disk.files(prefix)) if self.disk else []

    def size_on_disk(self) -> int:
        self.sweep()
        return sum(each.st_size for each in self.disk.files().values()) if self.disk else 0

    def delete(self) -> int:
        """Gives the bytes that it freed."""
        size = self.size_on_disk()
        with self._lock:
            self._memory, self._bytes_held = {}, 0
        if self.disk:
            self.disk.delete()
        return size - self.size_on_disk()

    def remember(self, name: Hashable, stamps: frozenset[str], build: Callable[[], Value]) -> Value:
        """Build a value once per process."""
        if (value := self._memory.get((name, stamps))) is None:
            value = build()
            self._hold(name, stamps, value)
        return cast(Value, value)

    def get(self, name: Hashable, stamps: frozenset[str]) -> Arrays | None:
        """Arrays that `put` was given, by this process or another."""
        arrays = self._memory.get((name, stamps))
        if arrays is None and self.disk and _last(stamps):
            arrays = self.disk.read(name, stamps)
            if arrays:
                self._hold(name, stamps, arrays)
        return arrays

    def put(self, name: Hashable, stamps: frozenset[str], arrays: Arrays) -> None:
        self._hold(name, stamps, arrays)
        objects = any(isinstance(each, pl.Series) and each.dtype == pl.Object for each in arrays)
        if self.disk and _last(stamps) and not objects:
            self.sweep()
            self.disk.write(name, stamps, arrays)

    def sweep(self) -> None:
        """Delete the files that came from data that has changed since."""
        if self.disk and not self._swept:
            self._swept = True
            self.disk.keep_only(self._current)

    def _hold(self, name: Hashable, stamps: frozenset[str], value: object) -> None:
        size = _size_of(value)
        with self._lock:
            self._memory[name, stamps] = value
            self._bytes_held += size


def _last(stamps: frozenset[str]) -> bool:
    """Whether a later call can meet these stamps again."""
    return not any(stamp.startswith(VOLATILE) for stamp in stamps)
