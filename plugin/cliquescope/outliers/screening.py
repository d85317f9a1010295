"""Chooses the attributes of a wide label that say most, since pairs of them grow with the square.

Two attributes are associated if two links that agree on one tend to agree on the other. That is
one product of matrices on a sample, however many bins each has.
"""

import numpy as np

from cliquescope.core.arrays import Bools, Floats, Hashes, Int32s, bucket
from cliquescope.core.graph.nodes import NodeSet
from cliquescope.core.graph.sampling import lowest, node_hashes
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.outliers.attributes import Attribute
from cliquescope.outliers.counts import Pairs
from cliquescope.outliers.options import Preparation
from cliquescope.outliers.regression import Features

_SAMPLE_SIZE = 4000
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
    codes = _codes(attributes, nodes)
    marks = _agree(attributes, codes, np.roll(codes, 1, axis=1)).astype(np.float32)
    marks -= marks.sum(axis=1, keepdims=True) / max(len(nodes), 1)
    marks /= np.linalg.norm(marks, axis=1, keepdims=True) + 1e-9
    return marks.T


def _codes(attributes: list[Attribute], nodes: Int32s) -> Int32s:
    codes = [attribute.codes.take(nodes) for attribute in attributes]
    return np.array(codes, np.int32).reshape(len(attributes), len(nodes))


def _agree(attributes: list[Attribute], own: Int32s, theirs: Int32s) -> Bools:
    """Mark the bins that are the same, or next to each other in a range."""
    reach = np.array([attribute.has_ranges for attribute in attributes], np.int32)
    agree: Bools = (np.abs(own - theirs) <= reach[:, None]) & (np.minimum(own, theirs) >= 0)
    return agree


def _merits(strengths: Features) -> Floats:
    """Give each row the sum of its few strongest associations."""
    strongest = np.sort(strengths, axis=1)[:, -_PARTNERS_COUNTED:]
    merits: Floats = strongest.sum(axis=1, dtype=np.float64).round(4)
    return merits


def _kinship(attributes: list[Attribute], links: Pairs, hashes: Hashes) -> Floats:
    """Say how much more than by chance two nodes agree if they are linked to the same node."""
    _, by_far_end = bucket(links.second, int(links.second.max(initial=0)) + 1)
    earlier, later = by_far_end[:-1], by_far_end[1:]
    is_shared = links.second[earlier] == links.second[later]
    earlier, later = earlier[is_shared], later[is_shared]
    sample = _sample(hashes[later], 0)
    own, kin = (_codes(attributes, links.first[chosen[sample]]) for chosen in (earlier, later))
    by_chance = _agree(attributes, own, np.roll(kin, 1, axis=1)).sum(axis=1)
    gains: Floats = (_agree(attributes, own, kin).sum(axis=1) - by_chance) / _SAMPLE_SIZE
    return gains


def _best(attributes: list[Attribute], merits: Floats, count: int) -> list[Attribute]:
    """Keep the best attributes in their order. The key is always one of them."""
    merits[[attribute.name is None for attribute in attributes]] = np.inf
    kept = np.sort(np.argsort(-merits, kind="stable")[:count])
    return [attributes[place] for place in kept]
