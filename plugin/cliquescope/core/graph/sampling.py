"""Draws samples of nodes and links by the hashes of their keys.

A sample by position would change wholly when one link is added, and a ranking with it. Here each
item has a place on a ring, by its hash, and a random point draws one of the next few items round
the ring. A new item changes only the draws whose points lie just before it.
"""

import hashlib
from collections.abc import Sequence

import numpy as np
import polars as pl

from cliquescope.core.arrays import Bools, Hashes, Int64s, Ints, mix
from cliquescope.core.graph.adjacency import Csr
from cliquescope.core.graph.derived import derived
from cliquescope.core.graph.nodes import NodeSet, table_of
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.values.digests import combined, digests_of

_POOL_SIZE = 60_000
"""Of more items, about this many take part, so that a large network need not be sorted."""
_WINDOW = 16
"""The gaps on the ring differ in size. Choosing among this many items evens out their chances."""
_HASH_RANGE = 2**64


def key_hashes(labels: Sequence[str], tables: Ints, keys: pl.Series) -> Hashes:
    """Hash nodes by their label and key. `tables` has each node's position in `labels`."""
    of_labels = digests_of(pl.Series(labels, dtype=pl.String))
    return combined(of_labels[tables], digests_of(keys)).view(np.uint64)


@derived("hashes")
def node_hashes(snapshot: Snapshot, nodes: NodeSet) -> Hashes:
    labels = [table.label for table in snapshot.tables]
    return key_hashes(labels, table_of(nodes.ids), snapshot.gather(nodes.ids, snapshot.keys))


def link_hashes(links: Csr, first: Hashes, second: Hashes) -> Hashes:
    """Hash each link from the hashes of its ends. Its two directions differ."""
    hashes = np.repeat(mix(first), links.degrees)
    hashes += second.take(links.neighbors)
    return hashes


def _salt(*numbers: int) -> np.uint64:
    """Make one random-looking word of some numbers."""
    digest = hashlib.blake2b(repr(tuple(map(int, numbers))).encode(), digest_size=8).digest()
    return np.uint64(int.from_bytes(digest))


def lowest(hashes: Hashes, count: int, seed: int) -> Int64s:
    """Choose `count` distinct items, and give their places in ascending order."""
    if count >= len(hashes):
        return np.arange(len(hashes))
    return np.sort(np.argpartition(mix(hashes ^ _salt(seed)), count)[:count])


class Sampler:
    """Draws items with replacement. Equal seeds give equal draws."""

    def __init__(self, hashes: Hashes, *seeds: int) -> None:
        self._seeds = seeds
        salt = _salt(*seeds)
        pool = np.arange(len(hashes))
        if len(hashes) > _POOL_SIZE:
            pool = np.flatnonzero(hashes + salt < _HASH_RANGE * _POOL_SIZE // len(hashes))
        places = mix(hashes[pool] ^ salt)
        order = np.argsort(places)
        self._ring, self._items = places[order], pool[order]

    def draw(self, count: int, *stream: int) -> Int64s:
        """Draw from one of many independent streams. A longer draw starts with a shorter one."""
        points = self._points(count, stream)
        places = np.searchsorted(self._ring, points) + (points % _WINDOW).astype(np.int64)
        drawn: Int64s = self._items.take(places, mode="wrap")
        return drawn

    def coins(self, count: int, *stream: int) -> Bools:
        """Toss a fair coin for each place of a draw."""
        return self._points(count, stream) < _HASH_RANGE // 2

    def _points(self, count: int, stream: tuple[int, ...]) -> Hashes:
        """Give random points by hashing a counter, which starts far quicker than a generator."""
        return mix(np.arange(count, dtype=np.uint64) + _salt(*self._seeds, *stream))
