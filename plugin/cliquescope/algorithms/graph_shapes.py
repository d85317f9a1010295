"""Groups whole graphs by their Weisfeiler-Lehman features (Shervashidze et al., 2011)."""

from typing import Any

import numpy as np
import polars as pl

from cliquescope.algorithms.forests import kruskal
from cliquescope.core.arrays import Hashes, Int32s, Int64s, mix
from cliquescope.core.graph.adjacency import Csr
from cliquescope.core.runtime.limits import check_time

MOST_LINKED = 3000
"""Rarer shapes join the nearest cluster of these."""
_SAME = 1e-9


def features(graph: Csr, kinds: Int32s, owners: Int32s, rounds: int) -> Any:
    """Count how often each neighborhood of radius 1 to `rounds` occurs: a unit row per graph.

    Exact neighborhoods make a clique of 20 as unlike one of 21 as anything else. So they are also
    counted coarsely, at twice the weight: by rough degrees, and by which neighbors a node has but
    not how many.
    """
    from scipy.sparse import csr_array, diags_array

    degrees, rows = graph.degrees, graph.rows
    rough = np.where(degrees <= 2, degrees, np.frexp(degrees)[1] + 1)
    rough[(degrees > 2) & (4 * degrees >= 3 * (np.bincount(owners)[owners] - 1))] = 63
    exact, coarse = (
        mix((kinds.astype(np.int64) << 8 | tag).astype(np.uint64)) for tag in (64, rough)
    )
    found: list[Hashes] = []
    for _ in range(rounds):
        check_time()
        palette, numbers = np.unique(coarse, return_inverse=True)
        distinct = Csr.from_pairs(rows, numbers[graph.neighbors], graph.row_count)
        exact, coarse = _refined(exact, graph, exact), _refined(coarse, distinct, palette)
        found += [exact, coarse, coarse]
    columns = pl.Series(np.concatenate(found)).rank("dense").to_numpy().astype(np.int64) - 1
    counts = csr_array((np.ones(len(columns)), (np.tile(owners, len(found)), columns)))
    return diags_array(counts.multiply(counts).sum(axis=1) ** -0.5) @ counts


def _refined(colors: Hashes, around: Csr, palette: Hashes) -> Hashes:
    """Hash each node's color together with the colors in its row of `around`."""
    sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(mix(palette)[around.neighbors])])
    return mix(colors * np.uint64(3) + np.diff(sums[around.offsets]))


def cluster_shapes(rows: Any, count: int | None) -> Int64s:
    """Cluster the rows of `features` by average linkage on cosine distance.

    Without `count`, the tree is cut at the largest gap.
    """
    from scipy.cluster.hierarchy import linkage
    from scipy.sparse import csr_array
    from scipy.spatial.distance import squareform

    prints = (rows @ np.random.default_rng(0).random(rows.shape[1])).round(11)
    _, examples, shapes, copies = np.unique(
        prints, return_index=True, return_inverse=True, return_counts=True
    )
    if len(examples) < 2:
        return shapes
    common = np.argsort(-copies, kind="stable")[:MOST_LINKED]
    linked = rows[examples[common]]
    merges = linkage(squareform(1 - (linked @ linked.T).toarray(), checks=False).clip(0), "average")
    heights = np.concatenate([[0], merges[:, 2]])
    done = int(np.diff(heights).argmax()) if count is None else max(0, len(common) - count)
    done = max(done, int(np.count_nonzero(heights[1:] < _SAME)))
    joined = merges[:done, :2].astype(np.int32).ravel()
    made = np.repeat(np.arange(done, dtype=np.int32) + len(common), 2)
    roots, _ = kruskal(joined, made, len(common) + done, 1)
    _, found = np.unique(roots[: len(common)], return_inverse=True)
    means = csr_array((1 / np.bincount(found)[found], (found, np.arange(len(found))))) @ linked
    clusters: Int64s = np.ravel((rows[examples] @ means.T).argmax(axis=1))
    clusters[common] = found
    return clusters[shapes]
