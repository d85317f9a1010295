"""Reads what the evidence about the links between two labels needs, once for all their types."""

import numpy as np

from cliquescope.core.arrays import Int64s
from cliquescope.core.graph.adjacency import Csr
from cliquescope.detection.columns import Column
from cliquescope.outliers.attributes import Attribute, binned
from cliquescope.outliers.counts import Pairs, Side
from cliquescope.outliers.label_pair import LabelPair, side_of
from cliquescope.outliers.links.associated import EndValues, OwnValues
from cliquescope.outliers.links.degrees import ExcessDegree
from cliquescope.outliers.links.evidence import Evidence, Examples
from cliquescope.outliers.links.neighborhoods import neighborhoods
from cliquescope.outliers.links.paths import Companions, SharedNeighbors
from cliquescope.outliers.links.predictions import Prediction, common_items, predicting_end
from cliquescope.outliers.links.rules import BrokenRules, coded_column
from cliquescope.outliers.links.typed import TypedLinks
from cliquescope.outliers.screening import most_associated

DEGREE_KINDS, SHARED_KINDS, KIND_COUNT = [1, 2], 7, 9
"""Places in the list of `Gatherer.evidence`. Only types with properties have the last kinds."""


class Gatherer:
    """Makes the evidence for each type of link between two labels."""

    def __init__(self, pair: LabelPair, types: list[TypedLinks]) -> None:
        snapshot, self._preparation = pair.snapshot, pair.options.preparation
        self._pair, self._is_one_type = pair, len(types) == 1 and pair.via is None
        ends = Pairs(*np.hstack([typed.ends for typed in types]))
        hashes = np.concatenate([typed.hashes for typed in types])
        if pair.is_one_label:  # A clique's link has no first end.
            ends, hashes = Pairs(*np.hstack([ends, ends.flipped])), np.append(hashes, ~hashes)
        first, second = map(pair.attributes, pair.nodes)
        chosen = most_associated(first, second, ends, hashes, self._preparation)
        near = self._side(0, chosen[0])
        self._sides = [near, near if pair.is_one_label else self._side(1, chosen[1])]
        self._columns = [self._coded_columns(end) for end in range(2)]
        self._around = [neighborhoods(snapshot, nodes, pair.via) for nodes in pair.nodes]
        self._joined = _joined(ends, pair)

    def _side(self, end: int, attributes: list[Attribute]) -> Side:
        pair, nodes = self._pair, self._pair.nodes[end]
        if len(attributes) == len(pair.attributes(nodes)):
            return side_of(pair.snapshot, nodes, self._preparation)
        return Side.of(attributes, len(nodes), pair.tuning)

    def _coded_columns(self, end: int) -> list[Column]:
        snapshot, nodes = self._pair.snapshot, self._pair.nodes[end]
        names = (attribute.name for attribute in self._sides[end].attributes)
        return [coded_column(snapshot, nodes, name) for name in names if name]

    def term_count(self, typed: TypedLinks) -> int:
        """Count the pairs of attributes that a type has at most."""
        first, second = (len(side.attributes) for side in self._sides)
        own = min(len(typed.properties), self._pair.tuning.linked_attributes)
        return first * second + own * (first + second)

    def evidence(self, typed: TypedLinks, examples: Examples) -> list[Evidence]:
        pair = self._pair
        common = common_items(pair.snapshot, pair.nodes[predicting_end(typed)], pair.via)
        return [
            EndValues(typed, self._sides, pair.snapshot.runner),
            ExcessDegree(typed, 0, self._is_one_type),
            ExcessDegree(typed, 1, self._is_one_type),
            Prediction(typed, common, pair.tuning),
            SharedNeighbors(typed, self._around, examples),
            Companions(typed, *self._joined),
            BrokenRules(typed, self._columns, examples),
            *self._own_values(typed),
        ]

    def _own_values(self, typed: TypedLinks) -> list[Evidence]:
        columns = {column.name: column.stored for column in typed.properties}
        attributes = binned(columns, self._preparation, scores_key=True)
        attributes = [attribute for attribute in attributes if attribute.size > 1]
        if not attributes:
            return []
        relationships = np.arange(len(typed.link_of), dtype=np.int32)
        found: list[Evidence] = []
        for end, side in enumerate(self._sides):
            links = Pairs(relationships, typed.ends[end][typed.link_of])
            hashes = typed.hashes[typed.link_of]
            own, _ = most_associated(attributes, side.attributes, links, hashes, self._preparation)
            own_side = Side.of(own, len(relationships), self._pair.tuning)
            found.append(OwnValues(typed, own_side, end, side))
        return found


def _joined(ends: Pairs, pair: LabelPair) -> tuple[Csr, Int64s]:
    """Merge the links of all types and directions, and count how many each stands for."""
    joined = Csr.from_pairs(*ends, len(pair.first))
    return joined, np.bincount(joined.find(*ends))
