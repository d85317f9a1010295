"""Counts on a cluster. A task gets a range of rows and the columns of their neighbors alone."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from cliquescope.core.arrays import Floats, Int32s
from cliquescope.core.graph.adjacency import Csr
from cliquescope.core.runtime.tasks import Runner
from cliquescope.outliers import counts
from cliquescope.outliers.counts import Block, Margins

_LINKS_PER_SHARE = 250_000

Share = tuple[Csr, Int32s, list[Int32s]]


def fill(blocks: Sequence[Block], links: Csr, gamma: float, runner: Runner) -> None:
    """The blocks are empty ones of the same links and far side. Their parts add up."""
    if tabled := [block for block in blocks if len(block.table)]:
        shapes = [(block.width, block.table.shape) for block in tabled]
        shares = _shares(links, tabled[0].columns, [block.codes for block in tabled], runner)
        for tables in runner.map(partial(_tables, shapes), shares):
            for block, table in zip(tabled, tables, strict=True):
                block.table[:] += table

    def add_margins(block: Block, thresholds: Floats) -> None:
        work = partial(_margins, block.owners, block.width, thresholds)
        for total in block.margins:
            total[:] = 0
        for parts in runner.map(
            work, _shares(Csr(block.starts, block.ends), block.columns, [], runner)
        ):
            for total, part in zip(block.margins, parts, strict=True):
                total += part

    for block in blocks:
        counts.with_margins(block, gamma, counts.count_margins if len(block.table) else add_margins)


def _shares(links: Csr, columns: Int32s, codes: list[Int32s], runner: Runner) -> Iterator[Share]:
    for first, last in runner.ranges(links.offsets, _LINKS_PER_SHARE):
        offsets = links.offsets[first : last + 1]
        far, ends = np.unique(links.neighbors[offsets[0] : offsets[-1]], return_inverse=True)
        yield (
            Csr(offsets - offsets[0], ends.astype(np.int32)),
            columns[far],
            [of_attribute[first:last] for of_attribute in codes],
        )


def _tables(shapes: list[tuple[int, tuple[int, ...]]], share: Share) -> list[Int32s]:
    links, columns, codes = share
    tables = [np.zeros(shape, np.int32) for _, shape in shapes]
    for (width, _), own, table in zip(shapes, codes, tables, strict=True):
        counts.count_table(*links, own, columns, width, table)
    return tables


def _margins(owners: Int32s, width: int, thresholds: Floats, share: Share) -> Margins:
    links, columns, _ = share
    margins = Margins.empty(len(owners), width)
    no_codes, no_table = np.empty(0, np.int32), np.empty((0, 0), np.int32)
    layout = no_codes, no_table, columns, owners, no_table, width, no_table
    counts.count_margins(Block(*layout, *links, margins), thresholds)
    return margins
