"""What all code that sends Cypher shares."""

from collections.abc import Callable
from typing import Any

Run = Callable[..., list[tuple[Any, ...]]]
"""Runs a statement, with parameters as keywords, and returns its rows."""

RESERVED_LABEL = "_Cliquescope"
"""Its nodes are our locks and records. Snapshots leave them out."""
