"""Groups an attribute's values, since single values are too noisy to count."""

from typing import NamedTuple

import numpy as np
import polars as pl

from cliquescope.graph.arrays import Floats, Int32s, run_starts
from cliquescope.graph.columns import Kind, locate
from cliquescope.outliers.options import ScoreOptions

_KMEANS_ROUNDS = 50
_MEMBERS_LINKED = 50
"""A set links its most frequent members only, because pairs grow with the square."""
_MEMBERS_NAMED = 3


class Clusters(NamedTuple):
    codes: Int32s
    """Each node's cluster, or -1 where its value is missing."""
    descriptions: pl.Series
    """What each cluster holds. Null where it is a single value."""


def cluster(values: pl.Series, options: ScoreOptions) -> Clusters:
    if Kind.of(values) is Kind.SET:
        return _partition_sets(values, options)
    if values.dtype.is_float():
        values = values.fill_nan(None)
    if values.dtype.is_numeric() or values.dtype.is_temporal():
        return _bin(values, options)
    return _categories(values)


def _categories(values: pl.Series) -> Clusters:
    distinct = values.drop_nulls().unique().sort()
    return Clusters(locate(values, distinct), pl.Series(dtype=pl.String).clear(len(distinct)))


def _bin(values: pl.Series, options: ScoreOptions) -> Clusters:
    physical = values.to_physical()
    ordered = physical.drop_nulls().sort().to_numpy()
    starts = run_starts(ordered)
    if np.count_nonzero(starts) <= options.clusters:
        lows = ordered[starts]
    elif options.binning == "kmeans":
        lows = ordered[_kmeans_starts(ordered.astype(np.float64), options)]
    else:
        # A value that equals a quantile starts the bin above it.
        ranks = -(-np.arange(options.clusters) * (len(ordered) - 1) // options.clusters)
        lows = np.unique(ordered[ranks])
    numbers = physical.fill_null(ordered[0].item()).to_numpy()
    codes = _count_at_most(lows[1:], numbers)
    if values.has_nulls():
        codes[values.is_null().to_numpy()] = -1
    highs = ordered[np.append(np.searchsorted(ordered, lows[1:]), len(ordered)) - 1]
    ends = (pl.Series(each).cast(values.dtype).to_list() for each in (lows, highs))
    spans = [
        None if low == high else f"{spell(low)} to {spell(high)}"
        for low, high in zip(*ends, strict=True)
    ]
    return Clusters(codes, pl.Series(spans, dtype=pl.String))


def _count_at_most(cuts: Floats, numbers: Floats) -> Int32s:
    """With a handful of cuts, comparing with each beats a binary search."""
    codes = np.zeros(len(numbers), np.int16)
    for cut in cuts:
        codes += numbers >= cut
    return codes.astype(np.int32)


def _kmeans_starts(ordered: Floats, options: ScoreOptions) -> Int32s:
    """Where each k-means cluster starts in the sorted values."""
    from scipy.cluster.vq import kmeans2

    finite = ordered[np.isfinite(ordered)]
    count = min(options.clusters, len(np.unique(finite)))
    scale = np.abs(finite).max() or 1.0
    centers, _ = kmeans2(finite / scale, count, _KMEANS_ROUNDS, minit="++", rng=options.seed)
    centers = np.sort(centers) * scale
    starts = np.searchsorted(ordered, centers[:-1] / 2 + centers[1:] / 2, side="right")
    return np.unique(np.append(0, starts[starts < len(ordered)])).astype(np.int32)


def _partition_sets(values: pl.Series, options: ScoreOptions) -> Clusters:
    """Partition the strings that occur together; a set joins the part that holds most of it."""
    members = values.to_frame("text").with_row_index("node").explode("text").drop_nulls().unique()
    strings = (
        members["text"]
        .value_counts(name="uses")
        .sort(["uses", "text"], descending=[True, False])["text"]
    )
    members = members.with_columns(string=locate(members["text"], strings)).sort("node", "string")
    parts: Int32s = np.arange(len(strings), dtype=np.int32)
    if len(strings) > options.clusters:
        linked = members.filter(pl.int_range(pl.len()).over("node") < _MEMBERS_LINKED)
        parts = _metis(
            linked["node"].to_numpy(), linked["string"].to_numpy(), len(strings), options
        )
    votes = (
        members.with_columns(part=parts[members["string"].to_numpy()])
        .group_by("node", "part")
        .len()
    )
    winners = votes.sort(["len", "part"], descending=[True, False]).unique("node", keep="first")
    codes = np.full(len(values), -1, np.int32)
    codes[winners["node"].to_numpy()] = winners["part"].to_numpy()
    named = [
        strings.filter(parts == part).head(_MEMBERS_NAMED)
        for part in range(parts.max(initial=-1) + 1)
    ]
    return Clusters(
        codes, pl.Series([f"like {', '.join(each)}" for each in named], dtype=pl.String)
    )


def _metis(sets: Int32s, strings: Int32s, count: int, options: ScoreOptions) -> Int32s:
    import pymetis
    from scipy.sparse import csr_array, diags_array

    holds = csr_array(
        (np.ones(len(sets), np.int64), (sets, strings)), shape=(sets.max() + 1, count)
    )
    together = csr_array(holds.T @ holds)
    together = csr_array(together - diags_array(together.diagonal(), dtype=np.int64))
    together.eliminate_zeros()
    together.sort_indices()
    partition = pymetis.part_graph(
        options.clusters,
        pymetis.CSRAdjacency(together.indptr, together.indices),
        eweights=together.data if together.nnz else None,
        recursive=True,
        options=pymetis.Options(seed=options.seed),
    )
    return np.array(partition.vertex_part, np.int32)


def spell(value: object) -> str:
    """A value as a reason shows it."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:.6g}"
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return str(value)


def spelt_at(column: pl.Series, row: int) -> str:
    value = column[int(row)]
    return spell(value.to_list() if isinstance(value, pl.Series) else value)
