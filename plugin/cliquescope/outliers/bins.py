"""Puts an attribute's values into bins, since single values are too noisy to count."""

from typing import NamedTuple

import numpy as np
import polars as pl

from cliquescope.core.arrays import Bools, Floats, Int32s, Int64s, run_starts
from cliquescope.core.values.columns import Kind, locate
from cliquescope.outliers.options import Preparation

_MEMBERS_NAMED = 3
_FEWEST_BESIDE_A_GAP = 10
_NEXT_TO_NOTHING, _ROUNDING = 0.02, 1e-12
"""As a share of the spread of the values, and of a value itself."""


class Bins(NamedTuple):
    codes: Int32s
    """Each node's bin, or -1 where its value is missing."""
    descriptions: pl.Series
    """What each bin's window holds. Null where it is a single value."""
    windows: Int32s | None = None
    """The first and the last bin that each is counted with. By default it stands alone."""


def bins_of(values: pl.Series, preparation: Preparation) -> Bins:
    """Bin numbers and moments by range, sets by their members, and all else by value."""
    if Kind.of(values) is Kind.SET:
        return _partition_sets(values, preparation)
    if values.dtype.is_float():
        values = values.fill_nan(None)
    if values.dtype.is_numeric() or values.dtype.is_temporal():
        return _ranges(values, preparation)
    return _categories(values)


def _categories(values: pl.Series) -> Bins:
    distinct = values.drop_nulls().unique().sort()
    return Bins(locate(values, distinct), pl.Series(dtype=pl.String).clear(len(distinct)))


def _ranges(values: pl.Series, preparation: Preparation) -> Bins:
    physical = values.to_physical()
    ordered = physical.drop_nulls().sort().to_numpy()
    starts = run_starts(ordered)
    windows = None
    if np.count_nonzero(starts) <= preparation.bins:
        lows = ordered[starts]
        if preparation.is_default:
            windows = _windows(~_nearly_repeats(lows, ordered))
    elif preparation.is_default:
        past_gaps = ordered[_wide_gaps(ordered, preparation.bins)]
        lows = np.union1d(_lows(ordered, 2 * preparation.bins, preparation), past_gaps)
        windows = _windows(np.isin(lows, past_gaps))
    else:
        lows = _lows(ordered, preparation.bins, preparation)
    numbers = physical.fill_null(ordered[0].item()).to_numpy()
    codes = _count_at_most(lows[1:], numbers)
    if values.has_nulls():
        codes[values.is_null().to_numpy()] = -1
    highs = ordered[np.append(np.searchsorted(ordered, lows[1:]), len(ordered)) - 1]
    if windows is not None:
        lows, highs = lows[windows[:, 0]], highs[windows[:, 1]]
    ends = (pl.Series(bounds).cast(values.dtype).to_list() for bounds in (lows, highs))
    spans = [
        None
        if low == high or (windows is not None and spell(low) == spell(high))
        else f"{spell(low)} to {spell(high)}"
        for low, high in zip(*ends, strict=True)
    ]
    return Bins(codes, pl.Series(spans, dtype=pl.String), windows)


def _lows(ordered: Floats, count: int, preparation: Preparation) -> Floats:
    """Cut sorted values into up to `count` ranges, and give the lowest value of each."""
    if preparation.binning == "kmeans":
        return ordered[_kmeans_starts(ordered.astype(np.float64), count, preparation)]
    # A value that equals a quantile starts the bin above it.
    return np.unique(ordered[-(-np.arange(count) * (len(ordered) - 1) // count)])


def _wide_gaps(ordered: Floats, bins: int) -> Int64s:
    """Find the sorted values that follow a gap wider than a bin's worth of values on either side.

    >>> _wide_gaps(np.array([*range(30), 2500]), 10).tolist()
    [30]
    """
    numbers, reach = ordered.astype(np.float64), max(len(ordered) // bins, _FEWEST_BESIDE_A_GAP)
    with np.errstate(invalid="ignore"):  # Between two infinities.
        gaps = np.diff(numbers)
        steps = gaps[gaps > 0]
        # A step from one whole number to the next is no gap, however many values each has.
        after = 1 + np.flatnonzero(gaps > 2 * np.median(steps) if len(steps) else gaps > 0)
        below = numbers[after - 1] - numbers.take(after - 1 - reach, mode="clip")
        above = numbers.take(after + reach, mode="clip") - numbers[after]
        after = after[gaps[after - 1] > np.fmax(below, above)]
    return after[np.argsort(-gaps[after - 1], kind="stable")[:bins]]


def _nearly_repeats(distinct: Floats, ordered: Floats) -> Bools:
    """Mark the distinct values that differ from the one before by next to nothing.

    >>> prices = np.array([10, 10, 10.01, 20, 20])
    >>> _nearly_repeats(np.unique(prices), prices).tolist()
    [False, True, False]
    """
    numbers, tenth = distinct.astype(np.float64), len(ordered) // 10
    with np.errstate(invalid="ignore"):  # Between two infinities.
        spread = float(ordered[-1 - tenth]) - float(ordered[tenth])
        close = np.fmax(_NEXT_TO_NOTHING * spread, _ROUNDING * np.abs(numbers[1:]))
        return np.append(False, np.diff(numbers) < close)


def _windows(follows_a_gap: Bools) -> Int32s:
    """Join each bin to the one on either side, unless a wide gap lies between."""
    joins_previous = ~follows_a_gap
    joins_previous[0] = False
    own = np.arange(len(joins_previous), dtype=np.int32)
    return np.column_stack([own - joins_previous, own + np.append(joins_previous[1:], False)])


def _count_at_most(cuts: Floats, numbers: Floats) -> Int32s:
    """Count the cuts at or below each number. With a handful, comparing beats searching."""
    codes = np.zeros(len(numbers), np.int16)
    for cut in cuts:
        codes += numbers >= cut
    return codes.astype(np.int32)


def _kmeans_starts(ordered: Floats, count: int, preparation: Preparation) -> Int32s:
    """Where each k-means cluster starts in the sorted values."""
    from scipy.cluster.vq import kmeans2

    finite = ordered[np.isfinite(ordered)]
    count = min(count, len(np.unique(finite)))
    scale = np.abs(finite).max() or 1.0
    centers, _ = kmeans2(
        finite / scale, count, preparation.tuning.kmeans_rounds, minit="++", rng=preparation.seed
    )
    centers = np.sort(centers) * scale
    starts = np.searchsorted(ordered, centers[:-1] / 2 + centers[1:] / 2, side="right")
    return np.unique(np.append(0, starts[starts < len(ordered)])).astype(np.int32)


def _partition_sets(values: pl.Series, preparation: Preparation) -> Bins:
    """Partition the strings that occur together; a set joins the part that holds most of it."""
    members = values.to_frame("text").with_row_index("node").explode("text").drop_nulls().unique()
    strings = (
        members["text"]
        .value_counts(name="uses")
        .sort(["uses", "text"], descending=[True, False])["text"]
    )
    members = members.with_columns(string=locate(members["text"], strings)).sort("node", "string")
    parts: Int32s = np.arange(len(strings), dtype=np.int32)
    if len(strings) > preparation.bins:
        linked = members.filter(
            pl.int_range(pl.len()).over("node") < preparation.tuning.linked_members
        )
        parts = _metis(
            linked["node"].to_numpy(), linked["string"].to_numpy(), len(strings), preparation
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
    return Bins(
        codes, pl.Series([f"like {', '.join(members)}" for members in named], dtype=pl.String)
    )


def _metis(sets: Int32s, strings: Int32s, count: int, preparation: Preparation) -> Int32s:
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
        preparation.bins,
        pymetis.CSRAdjacency(together.indptr, together.indices),
        eweights=together.data if together.nnz else None,
        recursive=True,
        options=pymetis.Options(seed=preparation.seed),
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
