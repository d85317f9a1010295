"""Counts how often bins of two labels are linked, and scores each link against the counts.

F(x, y) is the number of links between bin x of one attribute and bin y of another, f its
margins and P its total. A `Block` holds F for one attribute of the near label against several of
the far one. For an attribute with few bins it stores the table. For one with many, such as
the key, it recounts a row from that bin's few links when asked, so memory stays linear. Where a
bin has a window, its counts are summed over that.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np

from cliquescope.core.arrays import (
    Floats,
    Int32s,
    Int64s,
    Ints,
    bucket,
    inlined,
    kernel,
    offsets_of,
    prefetch,
    spread,
)
from cliquescope.core.graph.adjacency import Csr
from cliquescope.outliers.attributes import Attribute
from cliquescope.outliers.tuning import Tuning

_MOST_TABLED_BINS = 400
_LARGEST_TABLE = 1 << 24

SURPRISE, PEAKEDNESS = range(2)
"""The kinds of term."""


class Formula(NamedTuple):
    kind: int
    gamma: float = 0.0
    """A cell is a peak above this share of its margin. At 0, peaks are the distinct partners."""
    beta: float = 0.0
    min_support: float = 0.0
    normalize: bool = True


class Side(NamedTuple):
    """A label's attributes, with a column for each bin and one more for a missing value."""

    attributes: list[Attribute]
    """Those with few bins, and then those with many."""
    few: int
    columns: Int32s
    """A row per node: its column for each attribute."""
    starts: Int64s
    owners: Int32s
    """Each column's attribute, or -1 for the columns of missing values."""
    windows: Int32s
    """The first and the last column that each is counted with."""

    @classmethod
    def of(cls, attributes: Sequence[Attribute], nodes: int, tuning: Tuning) -> Self:
        few = [attribute for attribute in attributes if attribute.size <= tuning.few_bins]
        many = [attribute for attribute in attributes if attribute.size > tuning.few_bins]
        ordered = [*few, *many]
        starts = offsets_of(np.array([attribute.size + 1 for attribute in ordered], np.int64))
        columns = np.empty((len(ordered), nodes), np.int32)
        windows = np.zeros((starts[-1], 2), np.int32)
        for index, attribute in enumerate(ordered):
            first = starts[index] + 1
            np.add(attribute.codes, first, out=columns[index], casting="unsafe")
            windows[first : starts[index + 1]] = attribute.windows + first
        owners = np.repeat(np.arange(len(ordered), dtype=np.int32), np.diff(starts))
        owners[starts[:-1]] = -1
        return cls(ordered, len(few), np.ascontiguousarray(columns.T), starts, owners, windows)


class Margins(NamedTuple):
    column_sums: Int64s
    column_peaks: Int64s
    totals: Int64s
    """For each far attribute."""

    @classmethod
    def empty(cls, columns: int, width: int) -> Self:
        return cls(*(np.zeros(size, np.int64) for size in (columns, columns, width)))


class Block(NamedTuple):
    codes: Int32s  # The near attribute's bin per node.
    near_windows: Int32s
    columns: Int32s  # As in the far `Side`, of which the first `width` attributes count.
    owners: Int32s
    windows: Int32s
    width: int
    table: Int32s  # F, or no rows if it is not stored.
    starts: Int64s  # Otherwise, the far ends of each bin's links.
    ends: Int32s
    margins: Margins


class Pairs(NamedTuple):
    """Pairs of nodes, as their numbers in the first and in the second label."""

    first: Int32s
    second: Int32s

    @property
    def flipped(self) -> Pairs:
        return Pairs(self.second, self.first)


def count(attribute: Attribute, links: Csr, far: Side, width: int, gamma: float) -> Block:
    block = empty_block(attribute, links, far, width)
    if len(block.table):
        count_table(*links, attribute.codes, far.columns, width, block.table)
    return with_margins(block, gamma, count_margins)


def empty_block(attribute: Attribute, links: Csr, far: Side, width: int) -> Block:
    columns = int(far.starts[width])
    starts, ends = np.zeros(attribute.size + 1, np.int64), np.empty(0, np.int32)
    stored = attribute.size <= _MOST_TABLED_BINS and attribute.size * columns <= _LARGEST_TABLE
    table = np.zeros((attribute.size * stored, columns), np.int32)
    if not stored and attribute.name is None:
        starts, ends = links
    elif not stored:
        offsets, nodes = bucket(attribute.codes + 1, attribute.size + 1)
        degrees = links.degrees[nodes]
        starts = offsets_of(degrees)[offsets[1:]]
        ends = links.neighbors[spread(links.offsets[nodes], degrees)[1]]
    return Block(
        attribute.codes,
        attribute.windows,
        far.columns,
        far.owners[:columns],
        far.windows,
        width,
        table,
        starts,
        ends,
        Margins.empty(columns, width),
    )


def with_margins(block: Block, gamma: float, fill: Callable[[Block, Floats], None]) -> Block:
    fill(block, np.zeros(len(block.owners)))
    if gamma:  # Peaks need the finished sums.
        fill(block, gamma * block.margins.column_sums.astype(np.float64))
    return block


def score_links(
    block: Block, near: Int32s, far: Int32s, formula: Formula, weights: Floats
) -> Floats:
    """For each link, the sum of its positive terms and the weighted sum of all its terms."""
    _, order = bucket(block.codes[near] + 1, len(block.starts))
    sums = np.zeros((len(near), 2))
    _score_links(block, near, far, order, formula, weights, sums)
    return sums


def detail_links(block: Block, pairs: Pairs, left_out: Pairs, formula: Formula) -> Floats:
    """Give the term, observed count and expected count of each pair and far attribute.

    Each pair has a link that is left out of its counts: itself, another, or none for -1.
    """
    _, order = bucket(block.codes[pairs.first] + 1, len(block.starts))
    details = np.zeros((3, len(order), block.width))
    _detail_links(block, pairs, left_out, order, formula, details)
    return details


@kernel
def count_table(
    offsets: Int64s, neighbors: Int32s, codes: Int32s, columns: Int32s, width: int, table: Int32s
) -> None:
    for node in range(len(codes)):
        code = codes[node]
        if code >= 0:
            for entry in range(offsets[node], offsets[node + 1]):
                ahead = neighbors[min(entry + 8, len(neighbors) - 1)]
                prefetch(columns, np.int64(ahead) * columns.shape[1])
                far = np.uint32(neighbors[entry])
                for attribute in range(width):
                    table[np.uint32(code), np.uint32(columns[far, attribute])] += 1


@inlined
def load_row(
    table: Int32s,
    starts: Int64s,
    ends: Int32s,
    columns: Int32s,
    width: int,
    low: int,
    high: int,
    row: Int32s,
    filled: Int32s,
    size: int,
) -> int:
    """Replace `row` with F summed over some bins, list its filled columns, and count them."""
    for index in range(size):
        row[np.uint32(filled[index])] = 0
    size = 0
    if len(table):
        for code in range(low, high + 1):
            for column in range(len(row)):
                row[column] += table[code, column]
        for column in range(len(row)):
            filled[size] = column
            size += row[column] > 0
        return size
    for entry in range(starts[low], starts[high + 1]):
        prefetch(columns, np.int64(ends[min(entry + 8, len(ends) - 1)]) * columns.shape[1])
        far = np.uint32(ends[entry])
        for attribute in range(width):
            cell = np.uint32(columns[far, attribute])
            filled[np.uint64(size)] = cell
            size += row[cell] == 0
            row[cell] += 1
    return size


@inlined
def row_margins(
    owners: Int32s, row: Int32s, filled: Int32s, size: int, gamma: float, margins: Int64s
) -> None:
    """The row's sum and peaks per far attribute, one place on: missing values take place 0."""
    for attribute in range(len(margins)):
        margins[attribute, 0] = margins[attribute, 1] = 0
    for index in range(size):
        column = np.uint32(filled[index])
        place = np.uint32(owners[column] + 1)
        margins[place, 0] += row[column]
        margins[place, 1] += 1
    if gamma:
        for index in range(size):
            place = np.uint32(owners[filled[index]] + 1)
            margins[place, 1] -= row[filled[index]] <= gamma * margins[place, 0]


@kernel
def count_margins(block: Block, thresholds: Floats) -> None:
    _, _, columns, owners, _, width, table, starts, ends, (sums, peaks, totals) = block
    sums[:] = peaks[:] = totals[:] = 0
    row, filled, size = np.zeros(len(owners), np.int32), np.empty(len(owners) + 1, np.int32), 0
    for code in range(len(starts) - 1):
        size = load_row(table, starts, ends, columns, width, code, code, row, filled, size)
        for index in range(size):
            column = np.uint32(filled[index])
            sums[column] += row[column]
            peaks[column] += row[column] > thresholds[column]
    for other in range(len(owners)):
        if owners[other] >= 0:
            totals[owners[other]] += sums[other]


@inlined
def summed(counts: Ints, windows: Int32s, column: int) -> int:
    """Add up counts over a column's window."""
    total = 0
    for other in range(windows[column, 0], windows[column, 1] + 1):
        total += counts[np.uint32(other)]
    return total


@inlined
def odds(joint: int, own: int, own_peaks: int, other: int, total: int) -> float:
    """How much likelier the other bin is beside this one than anywhere, smoothed."""
    share, strength = other + 0.5, own_peaks + 0.5
    return (joint * total + strength * share) / ((own + strength) * share)


@inlined
def _surprise(
    joint: int, near: int, near_peaks: int, far: int, far_peaks: int, total: int
) -> float:
    forth = odds(joint, near, near_peaks, far, total)
    return -0.5 * math.log(forth * odds(joint, far, far_peaks, near, total))


@inlined
def _peakedness(
    formula: Formula, joint: int, near: int, near_peaks: int, far: int, far_peaks: int, total: int
) -> float:
    usual_elsewhere = near_peaks > (joint > formula.gamma * near) and far_peaks > (
        joint > formula.gamma * far
    )
    if not usual_elsewhere or min(near, far) < formula.min_support * total:
        return 0.0
    peakedness = max(0.0, 1 - formula.beta * (near_peaks - 1)) + max(
        0.0, 1 - formula.beta * (far_peaks - 1)
    )
    return near * far / (joint * (total if formula.normalize else 1)) * peakedness / 2


@kernel
def _score_links(
    block: Block,
    near: Int32s,
    far: Int32s,
    order: Int32s,
    formula: Formula,
    weights: Floats,
    sums: Floats,
) -> None:
    codes, near_windows, columns, owners, windows, width, table, starts, ends, counted = block
    column_sums, column_peaks, totals = counted
    row, filled, size = np.zeros(len(owners), np.int32), np.empty(len(owners) + 1, np.int32), 0
    margins = np.zeros((width + 1, 2), np.int64)
    terms = np.zeros((len(owners), 2))
    loaded = -1
    for turn, link in enumerate(order):
        later, soon = order[min(turn + 16, len(order) - 1)], order[min(turn + 8, len(order) - 1)]
        prefetch(near, later)
        prefetch(far, later)
        prefetch(sums, 2 * np.int64(soon))
        prefetch(codes, near[soon])
        prefetch(columns, np.int64(far[soon]) * columns.shape[1])
        prefetch(columns, np.int64(far[soon]) * columns.shape[1] + width - 1)
        code = codes[near[link]]
        if code < 0:
            continue
        if code != loaded:
            loaded, low, high = code, near_windows[code, 0], near_windows[code, 1]
            size = load_row(table, starts, ends, columns, width, low, high, row, filled, size)
            row_margins(owners, row, filled, size, formula.gamma, margins)
            for index in range(size):
                column = filled[index]
                owner = owners[column]
                if owner < 0:
                    continue
                joint, total = summed(row, windows, column), totals[owner]
                own, peaks = margins[owner + 1, 0], margins[owner + 1, 1]
                other = summed(column_sums, windows, column)
                other_peaks = summed(column_peaks, windows, column)
                if formula.kind == PEAKEDNESS:
                    term = _peakedness(formula, joint, own, peaks, other, other_peaks, total)
                else:  # A link is left out of its own counts.
                    left, other_left = peaks - (row[column] == 1), other_peaks - (joint == 1)
                    term = _surprise(joint - 1, own - 1, left, other - 1, other_left, total)
                terms[column, 0], terms[column, 1] = max(term, 0.0), weights[owner] * term
        positive = weighted = 0.0
        end = np.uint32(far[link])
        for attribute in range(width):
            cell = np.uint32(columns[end, attribute])
            positive += terms[cell, 0]
            weighted += terms[cell, 1]
        sums[link, 0], sums[link, 1] = positive, weighted


@kernel
def _detail_links(
    block: Block, pairs: Pairs, left_out: Pairs, order: Int32s, formula: Formula, details: Floats
) -> None:
    codes, near_windows, columns, owners, windows, width, table, starts, ends, counted = block
    column_sums, column_peaks, totals = counted
    row, filled, size = np.zeros(len(owners), np.int32), np.empty(len(owners) + 1, np.int32), 0
    margins = np.zeros((width + 1, 2), np.int64)
    loaded = low = high = -1
    for pair in order:
        code = codes[pairs.first[pair]]
        if code < 0:
            continue
        if code != loaded:
            loaded, low, high = code, near_windows[code, 0], near_windows[code, 1]
            size = load_row(table, starts, ends, columns, width, low, high, row, filled, size)
            row_margins(owners, row, filled, size, formula.gamma, margins)
        gone_code = codes[left_out.first[pair]] if left_out.first[pair] >= 0 else -1
        far, gone_far = pairs.second[pair], max(left_out.second[pair], 0)
        for attribute in range(width):
            column, total = columns[far, attribute], totals[attribute]
            if owners[column] < 0 or not total:
                continue
            joint = summed(row, windows, column)
            own, peaks = margins[attribute + 1, 0], margins[attribute + 1, 1]
            other = summed(column_sums, windows, column)
            other_peaks = summed(column_peaks, windows, column)
            details[1, pair, attribute] = joint
            details[2, pair, attribute] = own * other / total
            if formula.kind == PEAKEDNESS:
                term = _peakedness(formula, joint, own, peaks, other, other_peaks, total)
            else:
                gone = columns[gone_far, attribute]
                is_counted = gone_code >= 0 and owners[gone] >= 0
                in_row = is_counted and low <= gone_code <= high
                in_window = is_counted and windows[column, 0] <= gone <= windows[column, 1]
                peaks -= in_row and row[gone] == 1
                # Of another row, all that is known is whether every cell holds one link.
                other_peaks -= in_window and (joint == 1 if in_row else other_peaks == other)
                joint -= in_row and in_window
                term = _surprise(joint, own - in_row, peaks, other - in_window, other_peaks, total)
            details[0, pair, attribute] = term
