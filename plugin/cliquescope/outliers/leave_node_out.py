"""Scores a node's attributes against its neighbors', with all its own links out of the counts.

A bulk error makes itself look normal: a hundred wrong links of one node vouch for each other.
A term says how much rarer the neighbor's value is among the other nodes with the node's value than
anywhere. So it is 0 for a value that is merely unique.
"""

import math

import numpy as np

from cliquescope.core.arrays import Floats, Int32s, Int64s, bucket, kernel
from cliquescope.core.graph.adjacency import Csr
from cliquescope.core.runtime import tasks
from cliquescope.outliers import counts
from cliquescope.outliers.attributes import Attribute
from cliquescope.outliers.counts import Block, Side, load_row, odds, row_margins, summed


def leave_node_out_surprise(attributes: list[Attribute], links: Csr, far: Side) -> Floats:
    """Sum, for each attribute and node, its links' mean terms with the far attributes."""
    width = len(far.attributes)

    def sums(attribute: Attribute) -> Floats:
        found = np.zeros(links.row_count)
        order = bucket(attribute.codes + 1, attribute.size + 1)[1]
        _sum_terms(counts.count(attribute, links, far, width, 0.0), *links, order, found)
        return found / width

    return np.array(list(tasks.run(sums, attributes)))


@kernel
def _sum_terms(
    block: Block, offsets: Int64s, neighbors: Int32s, order: Int32s, sums: Floats
) -> None:
    codes, near_windows, columns, owners, windows, width, table, starts, ends, counted = block
    column_sums, _, totals = counted
    row, filled, size = np.zeros(len(owners), np.int32), np.empty(len(owners) + 1, np.int32), 0
    own, own_filled, own_size = np.zeros_like(row), np.empty_like(filled), 0
    margins, own_margins = np.zeros((width + 1, 2), np.int64), np.zeros((width + 1, 2), np.int64)
    no_table, loaded = table[:0], -1
    for node in order:
        code = codes[node]
        if code < 0 or offsets[node] == offsets[node + 1]:
            continue
        if code != loaded:
            loaded, low, high = code, near_windows[code, 0], near_windows[code, 1]
            size = load_row(table, starts, ends, columns, width, low, high, row, filled, size)
            row_margins(owners, row, filled, size, 0.0, margins)
        own_size = load_row(
            no_table, offsets, neighbors, columns, width, node, node, own, own_filled, own_size
        )
        own_margins[:] = 0  # The node's links, and the peaks that go with them.
        for column in own_filled[:own_size]:
            own_margins[owners[column] + 1, 0] += own[column]
            own_margins[owners[column] + 1, 1] += own[column] == row[column]
        for column in own_filled[:own_size]:
            place = owners[column] + 1
            if place and totals[place - 1] > own_margins[place, 0]:
                own_links = summed(own, windows, column)
                joint = summed(row, windows, column) - own_links
                far = summed(column_sums, windows, column) - own_links
                near = margins[place, 0] - own_margins[place, 0]
                near_peaks = margins[place, 1] - own_margins[place, 1]
                total = totals[place - 1] - own_margins[place, 0]
                sums[node] -= own[column] * math.log(odds(joint, near, near_peaks, far, total))
