"""Works out a load's further labels, and keeps a node that has several in one table."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from cliquescope.core.arrays import Bools
from cliquescope.core.errors import LoadError
from cliquescope.core.graph.nodes import table_of
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.loads.tables import NodeTable
from cliquescope.core.values.columns import flags, locate
from cliquescope.stores.conform import conform_keys

_MAX_FURTHER_LABELS = 2000


def _is_stored(snapshot: Snapshot, label: str, keys: pl.Series) -> Bools:
    stored = snapshot.keys(snapshot.table(label)) if label in snapshot.table_number else None
    if stored is None or not snapshot.table(label).key or stored.dtype not in (pl.String, pl.Int64):
        return np.zeros(len(keys), np.bool_)
    return locate(conform_keys(keys, stored.dtype, label, None), stored.unique()) >= 0


def in_their_tables(snapshot: Snapshot, tables: Sequence[NodeTable]) -> Iterator[NodeTable]:
    """Send each node of a graph file to the table that holds it already.

    Such a file does not say which of a node's labels is the primary one, so that was a guess.
    """
    for table in tables:
        if table.space is None or table.labels is None or table.space == table.label:
            yield table
            continue
        is_placed = _is_stored(snapshot, table.label, table.keys)
        moved = np.zeros(len(is_placed), np.bool_)
        others = set(table.labels.explode(empty_as_null=True).unique()) - {table.label}
        for label in sorted(others & snapshot.table_number.keys()):
            carries = flags(table.labels.list.contains(label))
            belongs = carries & ~is_placed & ~moved & _is_stored(snapshot, label, table.keys)
            if belongs.any():
                moved |= belongs
                yield replace(table.take(pl.Series(np.flatnonzero(belongs))), label=label)
        if not moved.any():
            yield table
        elif not moved.all():
            yield table.take(pl.Series(np.flatnonzero(~moved)))


class Memberships(NamedTuple):
    """How a load's further labels compare with the stored ones."""

    gained: dict[str, pl.Series]
    """For each further label, the keys of the nodes that gain it."""
    has_others: Bools
    """Which stored nodes carry a further label that the load does not give them."""


def plan_memberships(
    snapshot: Snapshot, stored_keys: pl.Series, parts: list[NodeTable]
) -> Memberships:
    """Find the further labels that the nodes of one table gain from a load."""
    given = _labels_given(parts, stored_keys.dtype)
    number = snapshot.table_number.get(parts[0].label)
    gained, has_others = dict(given), np.zeros(len(stored_keys), np.bool_)
    if number is not None:
        for label in snapshot.tables[number].further_labels:
            carries = snapshot.nodes([label]).members[number]
            keys = given.get(label, stored_keys.clear())
            has_others |= carries & (locate(stored_keys, keys) < 0)
            gained[label] = keys.filter(locate(keys, stored_keys.filter(carries)) < 0)
    return Memberships({label: keys for label, keys in gained.items() if len(keys)}, has_others)


def _labels_given(parts: list[NodeTable], dtype: pl.DataType) -> dict[str, pl.Series]:
    frames = [
        pl.DataFrame({"key": part.keys.cast(dtype), "label": part.labels})
        for part in parts
        if part.labels is not None
    ]
    if not frames:
        return {}
    pairs = (
        pl.concat(frames)
        .explode("label", empty_as_null=True)
        .filter(~pl.col("label").is_in(["", parts[0].label]))
    )
    groups = (
        pairs.drop_nulls().unique(maintain_order=True).group_by("label").agg("key").sort("label")
    )
    if len(groups) > _MAX_FURTHER_LABELS:
        raise LoadError(
            f"{parts[0].origin.source} gives {len(groups):,} labels; "
            f"the limit is {_MAX_FURTHER_LABELS:,}"
        )
    return dict(zip(groups["label"], groups["key"], strict=True))


def refuse_twins(snapshot: Snapshot, label: str, key: str, added: pl.Series) -> None:
    """Refuse to make a node again that carries the label beside another primary one."""
    carriers = snapshot.nodes([label])
    others = carriers.ids[table_of(carriers.ids) != snapshot.table_number.get(label, -1)]
    if len(others) and (
        label not in snapshot.table_number
        or added.cast(pl.String).is_in(list(map(str, snapshot.values(others, key)))).any()
    ):
        raise LoadError(
            f"Cannot load {label}: some stored nodes carry it beside their primary label",
            "load them under their primary label, which `info` shows.",
        )
