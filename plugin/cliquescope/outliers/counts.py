"""Counts how often bins of two labels are linked, and scores each link against the counts.

F(x, y) is the number of links between bin x of one attribute and bin y of another, f its
margins and P its total. A `Block` holds F for one attribute of the near label against several of
the far one. For an attribute with few bins it stores the table. For one with many, such as
the key, it recounts a row from that bin's few links when asked, so memory stays linear.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np

from cliquescope.core.arrays import (
    Floats,
    Int32s,
    Int64s,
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

SURPRISE, UNLINKED_SURPRISE, PEAKEDNESS = range(3)
"""The kinds of term. A link is left out of its own counts, and an unlinked pair is in none."""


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
    """Those with few bins, then any coarse copies of them, and then those with many."""
    plain: int
    few: int
    """Where the first two of these parts end."""
    columns: Int32s
    """A row per node: its column for each attribute."""
    starts: Int64s
    owners: Int32s
    """Each column's attribute, or -1 for the columns of missing values."""

    @classmethod
    def of(
        cls, attributes: Sequence[Attribute], nodes: int, tuning: Tuning, coarse: bool = False
    ) -> Self:
        """Lay attributes out. With `coarse`, each ordered one also gets a copy with fewer bins."""
        few = [attribute for attribute in attributes if attribute.size <= tuning.few_bins]
        many = [attribute for attribute in attributes if attribute.size > tuning.few_bins]
        bins = tuning.coarse_bins
        copies = [
            Attribute(attribute.name, attribute.codes * bins // attribute.size, bins)
            for attribute in few
            if coarse and attribute.is_ordered and attribute.size >= 2 * bins
        ]
        ordered = [*few, *copies, *many]
        starts = offsets_of(np.array([attribute.size + 1 for attribute in ordered], np.int64))
        columns = np.empty((len(ordered), nodes), np.int32)
        for index, attribute in enumerate(ordered):
            np.add(attribute.codes, starts[index] + 1, out=columns[index], casting="unsafe")
        owners = np.repeat(np.arange(len(ordered), dtype=np.int32), np.diff(starts))
        owners[starts[:-1]] = -1
        table = np.ascontiguousarray(columns.T)
        return cls(ordered, len(few), len(few) + len(copies), table, starts, owners)

    @property
    def originals(self) -> list[int]:
        """The attributes that are no copies."""
        return [*range(self.plain), *range(self.few, len(self.attributes))]

    def folded(self, values: Floats, axis: int) -> Floats:
        """Add the values of each copy to those of its original, and leave the copies out."""
        names, moved = (
            [attribute.name for attribute in self.attributes],
            np.moveaxis(values, axis, 0).copy(),
        )
        for copy in range(self.plain, self.few):
            moved[names.index(names[copy])] += moved[copy]
        return np.moveaxis(moved[self.originals], 0, axis)


class Block(NamedTuple):
    codes: Int32s  # The near attribute's bin per node.
    columns: Int32s  # As in the far `Side`, of which the first `width` attributes count.
    owners: Int32s
    width: int
    table: Int32s  # F, or no rows if it is not stored.
    starts: Int64s  # Otherwise, the far ends of each bin's links.
    ends: Int32s
    column_sums: Int64s
    column_peaks: Int64s
    totals: Int64s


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
    sums, peaks, totals = (np.zeros(size, np.int64) for size in (columns, columns, width))
    return Block(
        attribute.codes,
        far.columns,
        far.owners[:columns],
        width,
        table,
        starts,
        ends,
        sums,
        peaks,
        totals,
    )


def with_margins(block: Block, gamma: float, fill: Callable[[Block, Floats], None]) -> Block:
    fill(block, np.zeros(len(block.owners)))
    if gamma:  # Peaks need the finished sums.
        fill(block, gamma * block.column_sums.astype(np.float64))
    return block


def score_links(
    block: Block, near: Int32s, far: Int32s, formula: Formula, weights: Floats
) -> Floats:
    """For each link, the sum of its positive terms and the weighted sum of all its terms."""
    _, order = bucket(block.codes[near] + 1, len(block.starts))
    sums = np.zeros((len(near), 2))
    _score_links(block, near, far, order, formula, weights, sums)
    return sums


def detail_links(block: Block, near: Int32s, far: Int32s, formula: Formula) -> Floats:
    """The term, observed count and expected count of each link and far attribute."""
    order = np.argsort(block.codes[near]).astype(np.int32)
    details = np.zeros((3, len(near), block.width))
    _detail_links(block, near, far, order, formula, details)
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
    code: int,
    row: Int32s,
    filled: Int32s,
    size: int,
) -> int:
    """Replace `row` with F(code, ·), list its non-zero columns in `filled`, and count them."""
    for index in range(size):
        row[np.uint32(filled[index])] = 0
    size = 0
    if len(table):
        for column in range(len(row)):
            row[column] = table[code, column]
            filled[size] = column
            size += row[column] > 0
        return size
    for entry in range(starts[code], starts[code + 1]):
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
    _, columns, owners, width, table, starts, ends, sums, peaks, totals = block
    sums[:] = peaks[:] = totals[:] = 0
    row, filled, size = np.zeros(len(owners), np.int32), np.empty(len(owners) + 1, np.int32), 0
    for code in range(len(starts) - 1):
        size = load_row(table, starts, ends, columns, width, code, row, filled, size)
        for index in range(size):
            column = np.uint32(filled[index])
            sums[column] += row[column]
            peaks[column] += row[column] > thresholds[column]
    for other in range(len(owners)):
        if owners[other] >= 0:
            totals[owners[other]] += sums[other]


@inlined
def odds(real: bool, joint: int, own: int, own_peaks: int, other: int, total: int) -> float:
    """How much likelier the other bin is beside this one than anywhere, smoothed.

    A real link is left out of its own counts. A negative example was never in them.
    """
    share = other + 0.5 - real
    strength = 0.5 + own_peaks - (real and joint == 1)
    return ((joint - real) * total + strength * share) / ((own - real + strength) * share)


@inlined
def _term(
    formula: Formula, joint: int, near: int, near_peaks: int, far: int, far_peaks: int, total: int
) -> float:
    if formula.kind != PEAKEDNESS:
        real = formula.kind == SURPRISE
        forth = odds(real, joint, near, near_peaks, far, total)
        return -0.5 * math.log(forth * odds(real, joint, far, far_peaks, near, total))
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
    codes, columns, owners, width, table, starts, ends, column_sums, column_peaks, totals = block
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
            loaded = code
            size = load_row(table, starts, ends, columns, width, code, row, filled, size)
            row_margins(owners, row, filled, size, formula.gamma, margins)
            for index in range(size):
                column = np.uint32(filled[index])
                if owners[column] >= 0:
                    owner = np.uint32(owners[column])
                    own, peaks = margins[owner + 1, 0], margins[owner + 1, 1]
                    term = _term(
                        formula,
                        row[column],
                        own,
                        peaks,
                        column_sums[column],
                        column_peaks[column],
                        totals[owner],
                    )
                    terms[column, 0], terms[column, 1] = max(term, 0.0), weights[owner] * term
        positive = weighted = 0.0
        end = np.uint32(far[link])
        for attribute in range(width):
            column = np.uint32(columns[end, attribute])
            positive += terms[column, 0]
            weighted += terms[column, 1]
        sums[link, 0], sums[link, 1] = positive, weighted


@kernel
def _detail_links(
    block: Block, near: Int32s, far: Int32s, order: Int32s, formula: Formula, details: Floats
) -> None:
    codes, columns, owners, width, table, starts, ends, column_sums, column_peaks, totals = block
    row, filled, size = np.zeros(len(owners), np.int32), np.empty(len(owners) + 1, np.int32), 0
    margins = np.zeros((width + 1, 2), np.int64)
    loaded = -1
    for link in order:
        code = codes[near[link]]
        if code < 0:
            continue
        if code != loaded:
            loaded = code
            size = load_row(table, starts, ends, columns, width, code, row, filled, size)
            row_margins(owners, row, filled, size, formula.gamma, margins)
        for attribute in range(width):
            column, total = columns[far[link], attribute], totals[attribute]
            if owners[column] >= 0 and total:
                own, peaks, other = (
                    margins[attribute + 1, 0],
                    margins[attribute + 1, 1],
                    column_sums[column],
                )
                details[0, link, attribute] = _term(
                    formula, row[column], own, peaks, other, column_peaks[column], total
                )
                details[1, link, attribute] = row[column]
                details[2, link, attribute] = own * other / total
