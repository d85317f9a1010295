"""Paths as users type them."""

import os
from pathlib import Path

from cliquescope.graph.errors import StoreError


def expanded(path: str | os.PathLike[str]) -> Path:
    """`Path.expanduser` would fail on a file whose name starts with `~`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def new_path(path: str | os.PathLike[str]) -> Path:
    """A place to write to, where nothing would be lost."""
    target = expanded(path).absolute()
    if not target.parent.is_dir():
        raise StoreError(f"There is no folder {target.parent}")
    if target.is_symlink() or (target.exists() and (not target.is_dir() or any(target.iterdir()))):
        raise StoreError(f"{target} exists already", "choose a new name, or remove it first.")
    return target


def is_replaceable(path: Path, opening: bytes) -> bool:
    """Whether a file is missing, is empty, or starts as those that we write do."""
    try:
        with path.open("rb") as file:
            return file.read(len(opening)) in (opening, b"")
    except FileNotFoundError:
        return True
