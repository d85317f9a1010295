"""Tells one state of the package's source code from another."""

import hashlib
from functools import cache
from pathlib import Path


@cache
def source_digest() -> str:
    """Digest the text of all source files, so that two installs of one release agree."""
    digest = hashlib.sha256()
    for file in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(file.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()[:32]
