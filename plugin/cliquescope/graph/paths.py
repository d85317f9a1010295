"""Paths as users type them."""

import os
from pathlib import Path


def expanded(path: str | os.PathLike[str]) -> Path:
    """`Path.expanduser` would fail on a file whose name starts with `~`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111
