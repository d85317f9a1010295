"""Nodes, relationships and paths as results hold them. They need no open database."""

from dataclasses import dataclass
from typing import Any


class Node(dict[str, Any]):
    """A node's properties, with its `labels` and its `key`."""

    __slots__ = ("__dict__", "__weakref__", "key", "labels")  # Quicker to make than a second dict.

    def __init__(self, labels: tuple[str, ...], key: Any, properties: dict[str, Any]) -> None:
        super().__init__(properties)
        self.labels = labels
        """The primary label comes first."""
        self.key = key

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Node) and (self.labels, self.key) != (other.labels, other.key):
            return False
        return super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:  # type: ignore[override]
        return hash((self.labels, self.key))

    def __repr__(self) -> str:
        return f"({''.join(f':{label}' for label in self.labels)} {super().__repr__()})"


class Relationship(dict[str, Any]):
    """A relationship's properties, with its `type` and its `start` and `end` nodes."""

    type: str
    start: Node
    end: Node

    def __repr__(self) -> str:
        return f"[:{self.type} {super().__repr__()}]"


@dataclass(frozen=True)
class Path:
    nodes: list[Node]
    relationships: list[Relationship]
