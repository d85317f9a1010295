"""Ranks single nodes and links, so that one bad record is one finding."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cliquescope.graph.adjacency import Csr
from cliquescope.graph.arrays import Floats, Int32s, Int64s, spread
from cliquescope.graph.nodes import NodeSet
from cliquescope.graph.snapshot import Snapshot, Types
from cliquescope.outliers.attributes import attributes_of, cluster_name, column_of_set
from cliquescope.outliers.clusters import spelt_at
from cliquescope.outliers.counts import Side
from cliquescope.outliers.left_out import left_out_surprise
from cliquescope.outliers.options import ScoreOptions
from cliquescope.outliers.scores import LinkScores
from cliquescope.outliers.shapes import DIGITS, Scorer, Shape

_LEFT_OUT, _RECORD = 4.0, 3.0
"""What these kinds of evidence weigh beside a node's links."""
_CORRELATION = 0.03
"""Between the scores of one node's links. It bounds what a hub gains from having many."""


def link_scorer(snapshot: Snapshot, via: Types, options: ScoreOptions) -> Scorer:
    """Scores any link under the primary labels of its ends."""
    everyone = snapshot.nodes(None)
    return Scorer(snapshot, Shape([None, None], [everyone] * 2, [(0, 1, via)]), options, list)


def linked_labels(snapshot: Snapshot, via: Types) -> list[tuple[str, str]]:
    tables = (each for each in snapshot.edge_tables if via is None or each.type in via)
    return sorted({(min(each.name[1:]), max(each.name[1:])) for each in tables})


def _ends(scores: LinkScores) -> tuple[Int32s, Int32s]:
    return scores.links.rows, scores.links.neighbors


def link_excess(scores: LinkScores) -> tuple[Int64s, Int64s, Floats]:
    """Each link once, with how far it exceeds the other links at either end."""
    parts, usual = scores.link_parts, np.zeros(len(scores.link_parts))
    for ends, degrees in zip(_ends(scores), scores.degrees, strict=True):
        others = np.bincount(ends, parts, len(degrees))[ends] - parts
        usual = np.maximum(usual, others / np.maximum(degrees[ends] - 1, 1))
    near, far = (
        nodes.ids[each]
        for nodes, each in zip((scores.first, scores.second), _ends(scores), strict=True)
    )
    kept = near < far if scores.first.labels == scores.second.labels else near != far
    return near[kept], far[kept], np.maximum(parts - usual, 0)[kept].round(DIGITS)


class _Partner(NamedTuple):
    scores: LinkScores
    end: int
    other: NodeSet
    links: Csr
    """A row per node of the ranked label."""


class NodeEvidence:
    """For the nodes of one label: their links, their values beside neighbors', their records."""

    def __init__(self, scorer: Scorer, label: str, done: Callable[[], None]) -> None:
        snapshot, via = scorer.snapshot, scorer.shape.links[0][2]
        self._scorer, self._label, self.nodes = scorer, label, snapshot.nodes([label])
        self._attributes = [
            each for each in attributes_of(snapshot, self.nodes, scorer.options) if each.name
        ]
        self._partners: list[_Partner] = []
        count = len(self.nodes)
        linked, record, degrees = np.zeros((3, count))
        self._left_out = np.zeros((max(1, len(self._attributes)), count))
        for pair in (each for each in linked_labels(snapshot, via) if label in each):
            scores, end = scorer.between(*pair, via), pair.index(label)
            other = (scores.second, scores.first)[end]
            links = snapshot.links(self.nodes, other, via)
            if len(parts := scores.link_parts):
                self._partners.append(_Partner(scores, end, other, links))
                degrees += links.degrees
                record = scores.records[end].scores
                linked += np.bincount(
                    _ends(scores)[end], _standard(parts - parts.mean(), parts.std()), count
                )
                if self._attributes and (theirs := attributes_of(snapshot, other, scorer.options)):
                    far = Side.of(theirs, len(other))
                    self._left_out += left_out_surprise(self._attributes, links, far)
            done()
        self.is_linked, sizes = degrees > 0, np.maximum(degrees, 1)
        damping = np.sqrt(sizes * (1 + (sizes - 1) * _CORRELATION))
        left_out = _LEFT_OUT * self._left_out.mean(0) / damping
        evidence = np.array([linked / damping, left_out, _RECORD * record * self.is_linked]).clip(0)
        self.scores: Floats = np.sqrt((evidence**2).sum(0)).round(DIGITS)
        self._is_bulk = evidence.argmax(0) == 1

    def worst_neighbor(self, node: int) -> int:
        """The id at the end of a high-scoring link. A label where it has few links tells most."""
        best = []
        for scores, end, other, links in self._partners:
            far = other.ids[links.neighbors[links.offsets[node] : links.offsets[node + 1]]]
            if len(far):
                own = scores.of(*(np.full(len(far), self.nodes.ids[node]), far)[:: 1 - 2 * end])
                best.append((own.max() / len(far) ** 0.25, int(far[own.argmax()])))
        return max(best)[1]

    def bulk_error(self, node: int) -> dict[str, Any] | None:
        """If leaving the node out tells most, the value that nodes with its neighbors have."""
        attribute = (
            self._attributes[self._left_out[:, node].argmax()] if self._is_bulk[node] else None
        )
        if attribute is None or attribute.codes[node] < 0:
            return None
        snapshot, votes = self._scorer.snapshot, np.zeros(attribute.size + 1)
        for scores, _, other, links in self._partners:
            back = snapshot.links(other, self.nodes, scores.via)
            middle = links.neighbors[links.offsets[node] : links.offsets[node + 1]]
            sizes = back.offsets[middle + 1] - back.offsets[middle]
            owners, entries = spread(back.offsets[middle], sizes)
            peers = back.neighbors[entries]
            votes += np.bincount(
                attribute.codes[peers] + 1, (peers != node) / sizes[owners], len(votes)
            )
        if (best := int(votes[1:].argmax())) == attribute.codes[node] or not votes[best + 1]:
            return None
        key, value = (
            spelt_at(column_of_set(snapshot, self.nodes, each), node)
            for each in (None, attribute.name)
        )
        usual = cluster_name(snapshot, self.nodes, attribute, best)
        text = f"{self._label or 'Node'} {key} has {attribute.name} {value}; "
        text += f"among nodes with the same neighbors, {usual} is usual"
        return {"attribute": attribute.name, "value": value, "usual": usual, "text": text}


def _standard(values: Floats, deviation: float) -> Floats:
    """Rounding noise is no deviation."""
    return values / deviation if deviation > 1e-9 else np.zeros(len(values))
