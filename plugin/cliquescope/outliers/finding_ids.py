"""Ids for findings, which hold for as long as their nodes keep their labels and keys."""

import hashlib
import json

import numpy as np
import polars as pl

from cliquescope.core.arrays import Int64s
from cliquescope.core.graph.nodes import row_of, table_of
from cliquescope.core.graph.snapshot import Snapshot


def finding_ids(snapshot: Snapshot, ids: Int64s) -> pl.Series:
    """Make an id for each row of nodes, in any order."""
    flat, width = ids.ravel(), ids.shape[1]
    labels = [json.dumps(table.label) for table in snapshot.tables]
    keys = snapshot.gather(flat, snapshot.keys).to_list()
    names = [
        f"{labels[table]}{key}" for table, key in zip(table_of(flat).tolist(), keys, strict=True)
    ]
    groups = ("\0".join(sorted(names[at : at + width])) for at in range(0, len(names), width))
    return pl.Series(list(map(id_of, groups)), dtype=pl.String)


def link_ids(snapshot: Snapshot, sources: Int64s, types: pl.Series, targets: Int64s) -> pl.Series:
    """Make an id for each link. If no other joins its ends, it is that of their clique."""
    ids = finding_ids(snapshot, np.column_stack([sources, targets]))
    counts = np.zeros(len(ids), np.int64)
    for starts, ends in ((sources, targets), (targets, sources)):
        labels = set(zip(table_of(starts).tolist(), table_of(ends).tolist(), strict=True))
        for table in snapshot.edge_tables:
            start, end = map(snapshot.table_number.get, table.ends)
            if (start, end) in labels:
                (edges,) = snapshot.edges([table])
                stored = edges.source.astype(np.int64) << 32 | edges.target  # In this order.
                wanted = starts << 32 | row_of(ends)
                is_stored = np.searchsorted(stored, wanted) < np.searchsorted(
                    stored, wanted, "right"
                )
                counts += is_stored & (table_of(starts) == start) & (table_of(ends) == end)
    rows = zip(ids, types, (sources < targets).tolist(), counts.tolist(), strict=True)
    typed = [id if count == 1 else id_of(repr((id, *link))) for id, *link, count in rows]
    return pl.Series(typed, dtype=pl.String)


def id_of(description: str) -> str:
    """Make the id of whatever a text describes. A letter keeps it text in a spreadsheet."""
    return "f" + hashlib.sha256(description.encode()).hexdigest()[:15]
