"""Sets aside the rows that give a node other values than an earlier row does."""

from dataclasses import replace

import numpy as np
import polars as pl

from cliquescope.core.loads.tables import NodeTable
from cliquescope.core.values.columns import locate, nulls, stack, take
from cliquescope.stores.conform import differs

_CONFLICT = "an earlier row has this key, with other values"


def without_conflicts(parts: list[NodeTable]) -> list[NodeTable]:
    """Move such rows to the rejects, in those of one label's sources that ask for it."""
    skipping = [part for part in parts if part.on_conflict == "skip" and part.attributes]
    if not skipping:
        return parts
    keys = pl.concat(part.keys.cast(pl.String) for part in skipping)
    firsts = keys.arg_unique().to_numpy()
    if len(firsts) == len(keys):
        return parts
    first_rows = firsts[locate(keys, take(keys, firsts))]
    is_other = np.zeros(len(keys), np.bool_)
    for name in {name for part in skipping for name in part.attributes}:
        values = stack([part.attributes.get(name, nulls(len(part.keys))) for part in skipping])
        is_other |= differs(values, values.gather(first_rows))
    marks = np.split(is_other, np.cumsum([len(part.keys) for part in skipping]))
    kept = {
        id(part): _without(part, pl.Series(rows))
        for part, rows in zip(skipping, marks, strict=False)
    }
    return [kept.get(id(part), part) for part in parts]


def _without(part: NodeTable, skipped: pl.Series) -> NodeTable:
    if not skipped.any():
        return part
    keys = part.keys.filter(skipped).cast(pl.String)
    reasons = f"an earlier row has the {part.label} " + keys + ", with other values"
    rejects = part.origin.rejects(skipped, _CONFLICT, reasons, "conflict", value=keys)
    return replace(part.take((~skipped).arg_true()), rejects=(*part.rejects, rejects))
