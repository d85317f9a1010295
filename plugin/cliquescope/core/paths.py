"""Paths as users type them, and writing to them without losing what is there."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cliquescope.core.errors import StoreError, file_errors


def expanded(path: str | os.PathLike[str]) -> Path:
    """Expand a leading `~`. `Path.expanduser` would fail on a file whose name starts with one."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def exists(path: Path) -> bool:
    """Say whether a path exists. Unlike `Path.exists`, raise the error that keeps it hidden."""
    try:
        path.stat()
    except FileNotFoundError, NotADirectoryError:
        return False
    return True


def is_folder(path: Path) -> bool:
    return exists(path) and path.is_dir()


def new_path(path: str | os.PathLike[str]) -> Path:
    """Check that nothing would be lost by writing to a path, and give it as an absolute one."""
    target = expanded(path).absolute()
    with file_errors(f"write {target}"):
        if not is_folder(target.parent):
            raise StoreError(f"There is no folder {target.parent}")
        is_empty_folder = is_folder(target) and not any(target.iterdir())
        if target.is_symlink() or (target.exists() and not is_empty_folder):
            raise StoreError(f"{target} exists already", "choose a new name, or remove it first.")
    return target


def _is_stream(path: Path) -> bool:
    """Say whether a path is a stream, such as /dev/null or a pipe.

    It holds nothing, and must stay what it is.
    """
    return path.is_char_device() or path.is_fifo()


def is_replaceable(path: Path, opening: bytes) -> bool:
    """Whether a file is missing, is empty, or starts as those that we write do."""
    if _is_stream(path):
        return True
    try:
        with path.open("rb") as file:
            return file.read(len(opening)) in (opening, b"")
    except FileNotFoundError:
        return True


@contextmanager
def drafting(target: Path) -> Iterator[Path]:
    """Give a path at which to make a file or folder. It becomes `target` once it is complete.

    A file that it replaces passes its permissions on. After an error, the target is as it was.
    """
    with file_errors(f"write {target}"):
        if _is_stream(target):
            yield target
            return
        place = target.resolve()
        with tempfile.TemporaryDirectory(dir=place.parent) as scratch:
            draft = Path(scratch) / "draft"
            yield draft
            files = draft.iterdir() if draft.is_dir() else [draft]
            for file in files:
                with file.open("ab") as written:
                    os.fsync(written.fileno())  # A full disk may show only now.
            if place.is_dir():
                place.rmdir()
            elif place.exists():
                shutil.copymode(place, draft)
            draft.replace(place)
