"""The files in which derived data passes from one process to the next.

There is a folder per set of stamps and an `.npz` file per entry. Its checksums catch damage, which
kernels would otherwise follow out of bounds. Any of it is safe to delete.

The digest of the source code counts as a stamp, so that no release reads what another derived.
"""

import hashlib
import io
import json
import os
import shutil
import tempfile
from collections.abc import Hashable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from cliquescope.core.version import source_digest

Arrays = tuple[np.ndarray[Any, Any] | pl.Series, ...]

DEFAULT_CACHE_MB = 4096
CAVEAT = "caveat"
"""The kind of entry that qualifies the others. It is tiny, and never deleted to make room."""

_STAMPS_FILE = "stamps.json"
_SHARE_KEPT_WHEN_FULL = 0.8


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:32]


class DiskCache:
    """A folder of at most `budget` bytes. What was used longest ago makes room for the new."""

    def __init__(self, folder: Path, budget: int) -> None:
        self.folder, self.budget = folder, budget
        self._estimated_size: int | None = None

    def _path(self, name: Hashable, stamps: frozenset[str]) -> Path:
        kind = name[0] if isinstance(name, tuple) else "note"
        state = _digest([source_digest(), *sorted(stamps)])
        return self.folder / state / f"{kind}-{_digest(name)}.npz"

    def read(self, name: Hashable, stamps: frozenset[str]) -> Arrays | None:
        """Read an entry and mark it as used. Gives None if it is missing or damaged."""
        if not self.budget:
            return None
        path = self._path(name, stamps)
        try:
            with path.open("rb") as file, np.load(file) as archive:
                arrays = tuple(
                    pl.read_ipc(io.BytesIO(data)).to_series() if key.startswith("series") else data
                    for key, data in archive.items()
                )
        except Exception:  # Damage shows as almost any error, and the cure is always to rebuild.
            return None
        with suppress(OSError):
            os.utime(path)
        return arrays

    def write(self, name: Hashable, stamps: frozenset[str], arrays: Arrays) -> None:
        """Store an entry if that can be done. A read-only folder or a full disk costs only time."""
        if not self.budget:
            return
        named = _as_numpy(arrays)
        if sum(array.nbytes for array in named.values()) > self.budget:
            return
        path = self._path(name, stamps)
        with suppress(OSError):
            self._make_folder(path.parent, stamps)
            with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
                draft = Path(scratch) / path.name
                np.savez(draft, **named)
                draft.replace(path)
            self._keep_within_budget(path.stat().st_size)

    def read_note(self, name: Hashable, stamps: frozenset[str]) -> Any:
        """Read a small value, or give None if it is missing or was cut short."""
        if not self.budget:
            return None
        try:
            return json.loads(self._path(name, stamps).with_suffix(".json").read_bytes())
        except OSError, ValueError:
            return None

    def write_note(self, name: Hashable, stamps: frozenset[str], value: object) -> None:
        if self.budget:
            path = self._path(name, stamps).with_suffix(".json")
            with suppress(OSError):
                self._make_folder(path.parent, stamps)
                path.write_text(json.dumps(value))

    def _make_folder(self, folder: Path, stamps: frozenset[str]) -> None:
        listing = folder / _STAMPS_FILE
        if not listing.exists():
            self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.folder.mkdir(mode=0o700, exist_ok=True)
            folder.mkdir(exist_ok=True)
            listing.write_text(json.dumps(sorted(stamps | {source_digest()})))

    def _keep_within_budget(self, added: int) -> None:
        """Delete the files used longest ago, if the folder is over its budget.

        The folder is listed only when a running total says that it may be full.
        """
        if self._estimated_size is not None and self._estimated_size + added <= self.budget:
            self._estimated_size += added
            return
        files = self.files()
        size = sum(status.st_size for status in files.values())
        if size > self.budget:
            for path in sorted(files, key=lambda path: files[path].st_mtime_ns):
                if size <= self.budget * _SHARE_KEPT_WHEN_FULL:
                    break
                if not path.name.startswith(CAVEAT):
                    path.unlink(missing_ok=True)
                    size -= files[path].st_size
        self._estimated_size = size

    def files(self, prefix: str = "") -> dict[Path, os.stat_result]:
        found = {}
        with suppress(OSError):
            for path in self.folder.glob(f"*/{prefix}*.npz"):
                with suppress(OSError):  # Another process deleted it.
                    found[path] = path.stat()
        return found

    def keep_only(self, current: frozenset[str]) -> None:
        """Delete the files that came from data that has changed since."""
        self._estimated_size = None
        with suppress(OSError):
            for state in self.folder.iterdir():
                with suppress(OSError, ValueError, TypeError):
                    stamps = json.loads((state / _STAMPS_FILE).read_bytes())
                    if set(stamps) <= current | {source_digest()}:
                        continue
                shutil.rmtree(state, ignore_errors=True)

    def delete(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


def _as_numpy(arrays: Arrays) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for index, array in enumerate(arrays):
        if isinstance(array, pl.Series):
            buffer = array.to_frame().write_ipc(None, compression="lz4").getbuffer()
            named[f"series{index}"] = np.frombuffer(buffer, np.uint8)
        else:
            named[f"array{index}"] = np.asarray(array)
    return named
