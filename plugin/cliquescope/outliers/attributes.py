"""Chooses which attributes of a label are scored, and clusters them."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from cliquescope.graph import tasks
from cliquescope.graph.arrays import Int32s
from cliquescope.graph.columns import Kind, stack
from cliquescope.graph.errors import QueryError, suggest
from cliquescope.graph.nodes import NodeSet
from cliquescope.graph.snapshot import Snapshot
from cliquescope.outliers.clusters import cluster, spelt_at
from cliquescope.outliers.options import ScoreOptions

_UNIQUE_SHARE = 0.9
"""Text with this share of distinct values, such as a name, only repeats what the key says."""


@dataclass(frozen=True)
class Attribute:
    name: str | None
    """None stands for the node's identity."""
    codes: Int32s
    size: int
    descriptions: pl.Series | None = None
    is_ordered: bool = False


def _label_names(snapshot: Snapshot, nodes: NodeSet) -> set[str]:
    return {*(nodes.labels or ()), *(snapshot.tables[each].label for each in nodes.tables)}


def _spellings(snapshot: Snapshot, nodes: NodeSet, name: str) -> set[str]:
    return {name, *(f"{label}.{name}" for label in _label_names(snapshot, nodes))}


def check_names(snapshot: Snapshot, sets: Sequence[NodeSet], options: ScoreOptions) -> None:
    known = {
        spelling
        for nodes in sets
        for name in snapshot.properties(nodes.tables)
        for spelling in _spellings(snapshot, nodes, name)
    }
    for name in (*(options.attributes or ()), *options.ignore):
        if name not in known:
            raise QueryError(
                f"None of these labels has an attribute `{name}`",
                suggest(name, known, "attributes"),
            )


def choose(
    snapshot: Snapshot, nodes: NodeSet, options: ScoreOptions
) -> tuple[tuple[str, ...], bool, frozenset[str]]:
    """The properties to score, whether the key is scored too, and the stamps of them all."""
    keys = {snapshot.tables[each].key for each in nodes.tables}
    key = keys.pop() if len(keys) == 1 else None
    reader, tables = snapshot.reader, [snapshot.tables[each] for each in nodes.tables]
    unscored = {name for each in tables for name in reader.written(each) | reader.unscored(each)}
    names, stamps, identity = [], set(nodes.stamps), options.keys
    for name, declared in sorted(snapshot.properties(nodes.tables).items()):
        spellings = _spellings(snapshot, nodes, name)
        ignored, named = (
            bool(spellings & set(options.ignore)),
            bool(spellings & set(options.attributes or ())),
        )
        if name == key:
            identity = (identity or named) and not ignored
        elif not ignored and (named or (options.attributes is None and name not in unscored)):
            names.append(name)
            stamps |= {each.stamp for each in declared}
    return tuple(names), identity, frozenset(stamps)


def attributes_of(snapshot: Snapshot, nodes: NodeSet, options: ScoreOptions) -> list[Attribute]:
    names, _, stamps = choose(snapshot, nodes, options)
    return snapshot.derived.remember(
        ("attributes", nodes.labels, names, options.preparation),
        stamps,
        lambda: _clustered(snapshot, nodes, options),
    )


def _clustered(snapshot: Snapshot, nodes: NodeSet, options: ScoreOptions) -> list[Attribute]:
    names, identity, _ = choose(snapshot, nodes, options)
    named = options.attributes is not None

    def prepare(column: tuple[str, pl.Series]) -> Attribute | None:
        name, values = column
        if Kind.of(values) is Kind.ZONED_DATETIME:
            values = pl.Series([each and each.astimezone(dt.UTC) for each in values])
        if values.dtype == pl.Object:
            if not all(type(each) in (int, float, type(None)) for each in values):
                if named:
                    raise QueryError(
                        f"`{name}` holds values of mixed or unsupported types, and cannot be scored"
                    )
                return None
            values = pl.Series(values.to_list(), dtype=pl.Float64)
        present = len(values) - values.null_count()
        if not present or (values.dtype.is_float() and values.is_nan().sum() == present):
            return None
        optional_text = identity and not named and Kind.of(values) is Kind.TEXT
        if optional_text and values.drop_nulls().n_unique() > max(
            options.clusters, _UNIQUE_SHARE * present
        ):
            return None
        clusters = cluster(values, options)
        ordered = values.dtype.is_numeric() or values.dtype.is_temporal()
        return Attribute(
            name, clusters.codes, len(clusters.descriptions), clusters.descriptions, ordered
        )

    columns = list(zip(names, snapshot.set_values(nodes, names), strict=True))
    found = [each for each in tasks.run(prepare, columns) if each and each.size]
    return found + [Attribute(None, np.arange(len(nodes), dtype=np.int32), len(nodes))] * identity


def column_of_set(snapshot: Snapshot, nodes: NodeSet, name: str | None) -> pl.Series:
    """The values behind an attribute."""
    if name is not None:
        return snapshot.set_values(nodes, [name])[0]
    return stack([snapshot.set_keys(nodes, each) for each in nodes.tables])


def cluster_name(snapshot: Snapshot, nodes: NodeSet, attribute: Attribute, code: int) -> str:
    if attribute.descriptions is not None and (group := attribute.descriptions[int(code)]):
        return str(group)
    holder = int((attribute.codes == code).argmax())
    return spelt_at(column_of_set(snapshot, nodes, attribute.name), holder)
