"""Ranks single nodes, so that one bad record is one finding."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cliquescope.core.arrays import Floats, spread
from cliquescope.core.graph.adjacency import Csr
from cliquescope.core.graph.nodes import NodeSet
from cliquescope.core.graph.snapshot import Snapshot, Types
from cliquescope.outliers.attributes import attributes_of, bin_name
from cliquescope.outliers.leave_node_out import leave_node_out_surprise
from cliquescope.outliers.link_scores import LinkScores
from cliquescope.outliers.links.model import compared_side
from cliquescope.outliers.options import ScoreOptions
from cliquescope.outliers.records import Records
from cliquescope.outliers.scorer import DIGITS, Scorer, Shape
from cliquescope.outliers.wording import Wording


def link_scorer(snapshot: Snapshot, via: Types, options: ScoreOptions) -> Scorer:
    """Make a scorer for any link, under the primary labels of its ends."""
    everyone = snapshot.nodes(None)
    return Scorer(snapshot, Shape.of_clique([None, None], [everyone, everyone], via), options)


def linked_labels(snapshot: Snapshot, via: Types) -> list[tuple[str, str]]:
    """List the pairs of labels that relationships of these types join, each in name order."""
    tables = (table for table in snapshot.edge_tables if via is None or table.type in via)
    return sorted({(min(table.ends), max(table.ends)) for table in tables})


class _Partner(NamedTuple):
    """A label that the ranked one is linked to."""

    scores: LinkScores
    is_second: bool
    """Whether `scores` has this label as its second, and the ranked one as its first."""
    nodes: NodeSet
    links: Csr
    """A row per node of the ranked label."""


class NodeEvidence:
    """Scores the nodes of one label by three kinds of evidence.

    They are the scores of a node's links, its leave-node-out surprise, and its record score.
    `done` is called after each label that it is linked to.
    """

    def __init__(self, scorer: Scorer, label: str, done: Callable[[], None]) -> None:
        snapshot, (link,) = scorer.snapshot, scorer.shape.links
        preparation, tuning = scorer.options.preparation, scorer.options.tuning
        self._scorer, self.nodes = scorer, snapshot.nodes([label])
        attributes = attributes_of(snapshot, self.nodes, preparation)
        self._attributes = [attribute for attribute in attributes if attribute.name]
        self._partners: list[_Partner] = []
        of_links, of_record, degrees = np.zeros((3, len(self.nodes)))
        self._surprises = np.zeros((max(1, len(self._attributes)), len(self.nodes)))
        for first, second in linked_labels(snapshot, link.via):
            if label not in (first, second):
                continue
            scores, is_first = scorer.between(first, second, link.via), label == first
            pair, parts = scores.pair, scores.link_parts
            if len(parts):
                other = pair.second if is_first else pair.first
                links = snapshot.links(self.nodes, other, link.via)
                self._partners.append(_Partner(scores, is_first, other, links))
                degrees += links.degrees
                of_record = Records(snapshot, self.nodes, preparation).scores
                own_ends = pair.links.rows if is_first else pair.links.neighbors
                # The root keeps one very odd link from outweighing many that are a little odd.
                of_links += np.bincount(own_ends, _standardized(np.sqrt(parts)), len(self.nodes))
                if self._attributes and (far := compared_side(pair, other)).attributes:
                    self._surprises += leave_node_out_surprise(self._attributes, links, far)
            done()
        self.is_linked, sizes = degrees > 0, np.maximum(degrees, 1)
        damping = np.sqrt(sizes * (1 + (sizes - 1) * tuning.link_correlation))
        surprise = tuning.leave_node_out_weight * self._surprises.mean(0) / damping
        of_record = tuning.node_record_weight * of_record * self.is_linked
        evidence = np.array([of_links / damping, surprise, of_record]).clip(0)
        self.scores: Floats = np.sqrt((evidence**2).sum(0)).round(DIGITS)
        self._is_bulk = evidence.argmax(0) == 1

    def worst_neighbor(self, node: int) -> int:
        """Find the far end of a node's worst link. A label where it has few links tells most."""
        exponent, candidates = self._scorer.options.tuning.few_links_exponent, []
        for scores, is_second, other, links in self._partners:
            far = other.ids[links.neighbors[links.offsets[node] : links.offsets[node + 1]]]
            if len(far):
                near = np.full(len(far), self.nodes.ids[node])
                own = scores.of(near, far) if is_second else scores.of(far, near)
                candidates.append((own.max() / len(far) ** exponent, int(far[own.argmax()])))
        _, neighbor = max(candidates)
        return neighbor

    def bulk_error(self, node: int) -> dict[str, Any] | None:
        """Suggest the value that other nodes with the same neighbors have.

        This is only for a node whose leave-node-out surprise is its strongest evidence.
        """
        if not self._is_bulk[node]:
            return None
        attribute = self._attributes[self._surprises[:, node].argmax()]
        if attribute.codes[node] < 0:
            return None
        snapshot, votes = self._scorer.snapshot, np.zeros(attribute.size + 1)
        for scores, _, other, links in self._partners:
            back = snapshot.links(other, self.nodes, scores.pair.via)
            middle = links.neighbors[links.offsets[node] : links.offsets[node + 1]]
            sizes = back.offsets[middle + 1] - back.offsets[middle]
            owners, entries = spread(back.offsets[middle], sizes)
            peers = back.neighbors[entries]
            votes += np.bincount(
                attribute.codes[peers] + 1, (peers != node) / sizes[owners], len(votes)
            )
        best = int(attribute.windowed(votes[1:]).argmax())
        if attribute.are_near(best, attribute.codes[node]) or not votes[1:].any():
            return None
        wording = Wording(snapshot)
        value = wording.value(self.nodes, node, attribute.name)
        usual = bin_name(snapshot, self.nodes, attribute, best)
        text = f"{wording.holder(self.nodes, node, None)} has {attribute.name} {value}; "
        text += f"among nodes with the same neighbors, {usual} is usual"
        return {"attribute": attribute.name, "value": value, "usual": usual, "text": text}


def _standardized(values: Floats) -> Floats:
    """Give values in standard deviations from their mean. Rounding noise is no deviation."""
    deviation = values.std()
    return (values - values.mean()) / deviation if deviation > 1e-9 else np.zeros(len(values))
