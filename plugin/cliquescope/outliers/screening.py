"""Chooses the attributes of a wide label that say most, since pairs of them grow with the square.

Two attributes are associated if two links that agree on one tend to agree on the other. That is
one product of matrices on a sample, however many bins each has.
"""

import numpy as np

from cliquescope.core.arrays import Floats, Hashes, Int32s
from cliquescope.core.graph.nodes import NodeSet
from cliquescope.core.graph.sampling import lowest, node_hashes
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.outliers.attributes import Attribute
from cliquescope.outliers.counts import Pairs
from cliquescope.outliers.options import Preparation
from cliquescope.outliers.regression import Features

_SAMPLE_SIZE = 6000
_PARTNERS_COUNTED = 3


def most_associated(
    first: list[Attribute],
    second: list[Attribute],
    links: Pairs,
    hashes: Hashes,
    preparation: Preparation,
) -> tuple[list[Attribute], list[Attribute]]:
    """Keep the attributes of each end that go most with those of the other."""
    most = preparation.tuning.linked_attributes
    if not _is_too_wide(max(len(first), len(second)), most, preparation):
        return first, second
    sample = _sample(hashes, preparation.seed)
    near, far = links.first[sample], links.second[sample]
    strengths = _agreements(first, near).T @ _agreements(second, far)
    return (
        _best(first, _merits(strengths) + _kinship(first, links, hashes), most),
        _best(second, _merits(strengths.T) + _kinship(second, links.flipped, hashes), most),
    )


def most_related(
    snapshot: Snapshot, nodes: NodeSet, attributes: list[Attribute], preparation: Preparation
) -> list[Attribute]:
    """Keep the attributes that go most with the other attributes of the same node."""
    most = preparation.tuning.record_attributes
    if not _is_too_wide(len(attributes), most, preparation):
        return attributes
    agreements = _agreements(attributes, _sample(node_hashes(snapshot, nodes), preparation.seed))
    strengths = agreements.T @ agreements
    np.fill_diagonal(strengths, 0)
    return _best(attributes, _merits(strengths), most)


def _is_too_wide(width: int, most: int, preparation: Preparation) -> bool:
    return width > most and preparation.attributes is None


def _sample(hashes: Hashes, seed: int) -> Int32s:
    """Draw some items, in an order that their keys decide."""
    chosen = lowest(hashes, _SAMPLE_SIZE, seed)
    return chosen[np.argsort(hashes[chosen])].astype(np.int32)


def _agreements(attributes: list[Attribute], nodes: Int32s) -> Features:
    """Mark where each node agrees with the one before, and scale each attribute's column to 1."""
    marks = np.zeros((len(attributes), len(nodes)), np.float32)
    for row, attribute in zip(marks, attributes, strict=True):
        row[:] = _agree(attribute, nodes, np.roll(nodes, 1))
    marks -= marks.sum(axis=1, keepdims=True) / max(len(nodes), 1)
    marks /= np.linalg.norm(marks, axis=1, keepdims=True) + 1e-9
    return marks.T


def _agree(attribute: Attribute, nodes: Int32s, others: Int32s) -> Floats:
    own, theirs = attribute.codes[nodes], attribute.codes[others]
    low, high = attribute.windows[own].T
    return ((own >= 0) & (low <= theirs) & (theirs <= high)).astype(np.float64)


def _merits(strengths: Features) -> Floats:
    """Give each row the sum of its few strongest associations."""
    strongest = np.sort(strengths, axis=1)[:, -_PARTNERS_COUNTED:]
    return strongest.sum(axis=1, dtype=np.float64).round(4)


def _kinship(attributes: list[Attribute], links: Pairs, hashes: Hashes) -> Floats:
    """Say how much more than by chance two nodes agree if they are linked to the same node."""
    by_far_end = np.argsort(links.second, kind="stable")
    earlier, later = by_far_end[:-1], by_far_end[1:]
    is_shared = links.second[earlier] == links.second[later]
    earlier, later = earlier[is_shared], later[is_shared]
    sample = _sample(hashes[later], 0)
    nodes, kin = links.first[earlier[sample]], links.first[later[sample]]
    gains = [
        (_agree(attribute, nodes, kin) - _agree(attribute, nodes, np.roll(kin, 1))).sum()
        for attribute in attributes
    ]
    return np.array(gains) / max(len(sample), _SAMPLE_SIZE // 10)


def _best(attributes: list[Attribute], merits: Floats, count: int) -> list[Attribute]:
    """Keep the best attributes in their order. The key is always one of them."""
    merits[[attribute.name is None for attribute in attributes]] = np.inf
    kept = np.sort(np.argsort(-merits, kind="stable")[:count])
    return [attributes[place] for place in kept]
