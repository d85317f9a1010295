"""The links between two labels, with all that a scoring method may read about them."""

from functools import cached_property

import numpy as np

from cliquescope.core.arrays import Hashes, Int64s
from cliquescope.core.graph.adjacency import Csr
from cliquescope.core.graph.derived import derived
from cliquescope.core.graph.nodes import NodeSet
from cliquescope.core.graph.sampling import link_hashes, node_hashes
from cliquescope.core.graph.snapshot import Snapshot, Types
from cliquescope.outliers.associations import Associations
from cliquescope.outliers.attributes import Attribute, attributes_of
from cliquescope.outliers.counts import Pairs, Side
from cliquescope.outliers.options import Preparation, ScoreOptions


class LabelPair:
    """Nodes are numbered within `first` and within `second`, which may be the same label.

    Link `i` joins `links.rows[i]` of the first to `links.neighbors[i]` of the second. Within one
    label, each link is listed in both directions. `matched` stands in for the network's links.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        first: NodeSet,
        second: NodeSet,
        via: Types,
        options: ScoreOptions,
        matched: Csr | None = None,
    ) -> None:
        self.snapshot, self.first, self.second = snapshot, first, second
        self.via, self.options, self.matched = via, options, matched
        self.nodes, self.tuning = (first, second), options.tuning
        self.is_one_label = first.labels == second.labels

    @cached_property
    def links(self) -> Csr:
        return self.matched or self.snapshot.links(self.first, self.second, self.via)

    @cached_property
    def ends(self) -> Pairs:
        return Pairs(self.links.rows, self.links.neighbors)

    @cached_property
    def degrees(self) -> tuple[Int64s, Int64s]:
        """For each label, how many of these links each of its nodes has."""
        return self.links.degrees, np.bincount(self.links.neighbors, minlength=len(self.second))

    @cached_property
    def link_hashes(self) -> Hashes:
        """A hash of each link's keys, for a `Sampler`."""
        ends = (node_hashes(self.snapshot, nodes) for nodes in (self.first, self.second))
        return link_hashes(self.links, *ends)

    def attributes(self, nodes: NodeSet) -> list[Attribute]:
        """Give the binned attributes of `first` or of `second`."""
        return attributes_of(self.snapshot, nodes, self.options.preparation)

    def associations(self, gamma: float) -> Associations:
        """Count the links between the bins of each pair of attributes."""
        snapshot, preparation = self.snapshot, self.options.preparation
        if self.matched:
            return _count(snapshot, self.first, self.second, self.matched, preparation, gamma)
        return _counted(snapshot, self.first, self.second, self.via, preparation, gamma)


@derived("side")
def side_of(snapshot: Snapshot, nodes: NodeSet, preparation: Preparation) -> Side:
    """Lay out all the attributes of some nodes for counting."""
    return Side.of(attributes_of(snapshot, nodes, preparation), len(nodes), preparation.tuning)


def _count(
    snapshot: Snapshot,
    first: NodeSet,
    second: NodeSet,
    links: Csr,
    preparation: Preparation,
    gamma: float,
) -> Associations:
    near, far = (side_of(snapshot, nodes, preparation) for nodes in (first, second))
    return Associations(near, far, links, gamma, snapshot.runner)


@derived("counts")
def _counted(
    snapshot: Snapshot,
    first: NodeSet,
    second: NodeSet,
    via: Types,
    preparation: Preparation,
    gamma: float,
) -> Associations:
    return _count(snapshot, first, second, snapshot.links(first, second, via), preparation, gamma)
