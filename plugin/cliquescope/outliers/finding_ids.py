"""Ids for findings, which hold for as long as their nodes keep their labels and keys."""

import hashlib
import json

import polars as pl

from cliquescope.core.arrays import Int64s
from cliquescope.core.graph.nodes import table_of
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


def id_of(description: str) -> str:
    """Make the id of whatever a text describes. A letter keeps it text in a spreadsheet."""
    return "f" + hashlib.sha256(description.encode()).hexdigest()[:15]
