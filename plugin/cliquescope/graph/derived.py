"""Keeps derived data under the stamps of its sources, in memory and between processes.

On disk there is a folder per set of stamps and an `.npz` file per entry. Its checksums catch
damage, which kernels would otherwise follow out of bounds. Any of it is safe to delete.
"""

import hashlib
import io
import json
import shutil
import tempfile
import threading
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
import polars as pl

from cliquescope.graph.schema import VOLATILE

Value = TypeVar("Value")
Arrays = tuple[np.ndarray[Any, Any] | pl.Series, ...]

_STAMPS_FILE = "stamps.json"


@cache
def _code_version() -> str:
    """Changes with the package's files, so that no release reads what another derived."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return _digest([(each.stat().st_size, each.stat().st_mtime_ns) for each in files])


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:32]


class Derived:
    """The derived data of one database."""

    def __init__(self, folder: Path | None, current: frozenset[str] = frozenset()) -> None:
        self.folder = folder
        self._current = current
        self._memory: dict[tuple[Hashable, frozenset[str]], Any] = {}
        self._swept = False
        self._lock = threading.Lock()

    def at(self, current: set[str]) -> "Derived":
        """What still holds under these stamps. Calls that began earlier keep what they have."""
        if current == self._current:
            return self
        later = Derived(self.folder, frozenset(current))
        with self._lock:
            later._memory = {key: kept for key, kept in self._memory.items() if key[1] <= current}
        return later

    def files(self, prefix: str = "") -> list[Path]:
        self.sweep()
        return sorted(self.folder.glob(f"*/{prefix}*.npz")) if self.folder else []

    def size_on_disk(self) -> int:
        size = 0
        for each in self.files():
            with suppress(OSError):  # Another process swept it.
                size += each.stat().st_size
        return size

    def delete(self) -> int:
        """Gives the bytes that it freed."""
        size = self.size_on_disk()
        with self._lock:
            self._memory = {}
        if self.folder:
            shutil.rmtree(self.folder, ignore_errors=True)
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
        if arrays is None and (path := self._path(name, stamps)) and (arrays := _read(path)):
            self._hold(name, stamps, arrays)
        return arrays

    def put(self, name: Hashable, stamps: frozenset[str], arrays: Arrays) -> None:
        self._hold(name, stamps, arrays)
        objects = any(isinstance(each, pl.Series) and each.dtype == pl.Object for each in arrays)
        if not objects and (path := self._path(name, stamps)):
            with suppress(OSError):  # A read-only folder or a full disk costs time, not answers.
                self.sweep()
                _write(path, stamps | {_code_version()}, arrays)

    def sweep(self) -> None:
        """Delete the files that came from data that has changed since."""
        if self.folder is None or self._swept:
            return
        self._swept = True
        for listing in self.folder.glob(f"*/{_STAMPS_FILE}"):
            with suppress(OSError, ValueError, TypeError):
                if set(json.loads(listing.read_bytes())) <= self._current | {_code_version()}:
                    continue
            shutil.rmtree(listing.parent, ignore_errors=True)

    def _hold(self, name: Hashable, stamps: frozenset[str], value: object) -> None:
        with self._lock:
            self._memory[name, stamps] = value

    def _path(self, name: Hashable, stamps: Iterable[str]) -> Path | None:
        if self.folder is None or any(stamp.startswith(VOLATILE) for stamp in stamps):
            return None
        kind = name[0] if isinstance(name, tuple) else "note"
        return (
            self.folder
            / _digest([_code_version(), *sorted(stamps)])
            / f"{kind}-{_digest(name)}.npz"
        )


def _write(path: Path, stamps: frozenset[str], arrays: Arrays) -> None:
    path.parents[1].mkdir(mode=0o700, parents=True, exist_ok=True)
    path.parent.mkdir(exist_ok=True)
    if not (listing := path.with_name(_STAMPS_FILE)).exists():
        listing.write_text(json.dumps(sorted(stamps)))
    named: dict[str, Any] = {}
    for index, each in enumerate(arrays):
        if isinstance(each, pl.Series):
            buffer = each.to_frame().write_ipc(None, compression="lz4").getbuffer()
            named[f"series{index}"] = np.frombuffer(buffer, np.uint8)
        else:
            named[f"array{index}"] = each
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        draft = Path(scratch) / path.name
        np.savez(draft, **named)
        draft.replace(path)


def _read(path: Path) -> Arrays | None:
    try:
        with path.open("rb") as file, np.load(file) as archive:
            return tuple(
                pl.read_ipc(io.BytesIO(data)).to_series() if name.startswith("series") else data
                for name, data in archive.items()
            )
    except Exception:  # Damage shows as almost any error, and the cure is always to rebuild.
        return None
