"""Suspicions from pairs of nodes that may be one thing."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from cliquescope.core.arrays import Bools, Ints
from cliquescope.core.graph.nodes import row_of, table_of
from cliquescope.core.graph.schema import NodeSchema
from cliquescope.detection import reading
from cliquescope.features.audit.stored import StoredRecords, title_of
from cliquescope.features.audit.suspicions import PROBABLE, REMEMBERED, Cause, Suspicion
from cliquescope.procedures.cleaning import Checked, duplicate_ids, duplicate_pairs


def suspect_duplicates(stored: StoredRecords, checked: Checked) -> Iterator[Suspicion]:
    snapshot = stored.snapshot
    found = duplicate_pairs(snapshot, checked).filter(
        pl.col("probability") >= REMEMBERED * PROBABLE
    )
    pairs = found.select("source", "target").to_numpy().astype(np.int64)
    found = found.with_columns(id=duplicate_ids(snapshot, pairs), table=table_of(pairs[:, 0]))
    for (number,), part in found.group_by("table", maintain_order=True):
        table = snapshot.tables[number]
        part = part.filter(~_are_other_events(stored, checked, table, part))
        firsts, copies = (
            stored.subjects(table, row_of(part[end].to_numpy()).tolist())
            for end in ("source", "target")
        )
        cause = Cause(("duplicate", table.label), f"{title_of(table)} has one thing under two keys")
        for pair, first, copy in zip(part.iter_rows(named=True), firsts, copies, strict=True):
            place = f" (line {first.line})" if first.line and first.file == copy.file else ""
            reason = f"It seems to be {first.caption}{place} again. {pair['reason']}"
            assert first.record
            yield Suspicion(
                [pair["id"]],
                cause,
                "duplicate",
                copy,
                pair["probability"],
                reason,
                related=[first.record],
            )


def _are_other_events(
    stored: StoredRecords, checked: Checked, table: NodeSchema, pairs: pl.DataFrame
) -> Bools:
    """Mark the pairs of events, such as sales, that have other times or name other things.

    Nothing links to an event. It names several nodes, or one and has no key of its own.
    """
    named = list(_single_neighbors(stored, table))
    has_own_key = not reading.has_made_keys(stored.keys(table.label))
    is_linked_to = any(links.target == table.label for links in stored.snapshot.edge_tables)
    if is_linked_to or len(named) <= has_own_key:
        return np.zeros(len(pairs), np.bool_)
    names = checked.scope.properties_of(table.label)
    columns = reading.coded_columns(stored.snapshot, table.label, names)
    times = [column.codes for column in columns if column.is_dated or column.holds_years]
    firsts, seconds = (row_of(pairs[end].to_numpy()) for end in ("source", "target"))
    return np.asarray(np.any([codes[firsts] != codes[seconds] for codes in (*named, *times)], 0))


def _single_neighbors(stored: StoredRecords, table: NodeSchema) -> Iterator[Ints]:
    """For each type that links a node to at most one with values, give that one's row or -1."""
    for links in stored.snapshot.edge_tables:
        sources, targets = stored.ends(links)
        is_single = links.source == table.label and not (sources[1:] == sources[:-1]).any()
        if is_single and not stored.is_bare(links.target):
            rows = np.full(len(stored.keys(table.label)), -1)
            rows[sources] = targets
            yield rows
