"""Resolves the endpoints that a load names by something other than their label and key."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain, combinations

import numpy as np
import polars as pl

from cliquescope.core.arrays import Bools, Int32s
from cliquescope.core.errors import LoadError, suggest
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.loads.tables import EdgeTable, End, NodeTable, Origin, PathTable
from cliquescope.core.values.columns import locate, nulls
from cliquescope.stores.merge_edges import EdgeChanges
from cliquescope.stores.merge_nodes import NodeChanges

_MAX_PATHS = 200_000_000
_AMBIGUOUS = -2
"""Stands in place of a label's number for an id that several labels have."""


def by_id(
    tables: Sequence[EdgeTable], nodes: Sequence[NodeTable], snapshot: Snapshot
) -> Iterator[EdgeTable]:
    """Split links between bare ids by the labels of their ends.

    An id is looked for among the load's nodes of its space, then its others, then the stored ones.
    """
    labels = sorted({*(table.label for table in nodes), *snapshot.table_number, "Node"})

    def indexed(parts: Sequence[tuple[str, pl.Series]]) -> tuple[pl.Series, Int32s]:
        """List the distinct ids with their labels' numbers, or with `_AMBIGUOUS`."""
        frames = [
            keys.cast(pl.String).to_frame("id").with_columns(label=labels.index(label))
            for label, keys in parts
        ]
        empty = pl.DataFrame(schema={"id": pl.String, "label": pl.Int32})
        label = pl.col("label")
        number = pl.when(label.min() == label.max()).then(label.min()).otherwise(_AMBIGUOUS)
        found = pl.concat([empty, *frames]).group_by("id").agg(number.alias("label"))
        return found["id"], found["label"].to_numpy()

    @cache
    def index(space: str, stage: int) -> tuple[pl.Series, Int32s]:
        """Index the load's nodes of a space (stage 0), its others (1), or the stored ones (2)."""
        own = [table for table in nodes if table.space == space]
        if stage == 0:
            return indexed([(table.label, table.keys) for table in own])
        if stage == 1:
            others = [] if own and space else [table for table in nodes if table.space is not None]
            return indexed([(table.label, table.keys) for table in others])
        keyed = [
            table
            for table in snapshot.tables
            if table.key and snapshot.keys(table).dtype in (pl.String, pl.Int64)
        ]
        named = [table for table in keyed if space in (table.label, *table.further_labels)]
        return indexed([(table.label, snapshot.keys(table)) for table in named or keyed])

    def labels_of(end: End, origin: Origin) -> Int32s:
        """Give the number of each id's label, or -1 if no node has the id."""
        space, found = end.space or "", np.full(len(end.keys), -1, np.int32)
        is_stored = space in snapshot.labels
        stages = (0, 2) if is_stored else (0, 1, 2)
        for stage in stages:
            ids, numbers = index(space, stage)
            in_stage = np.append(numbers, -1)[locate(end.keys.cast(pl.String), ids)]
            found = np.where(found == -1, in_stage, found)
            if not (found == -1).any():
                break
        is_ambiguous = found == _AMBIGUOUS
        if is_ambiguous.any():
            row = int(is_ambiguous.argmax())
            raise LoadError(
                f"{origin.place(row)}: nodes of several labels have the id {end.keys[row]!r}",
                "load the nodes and the links in one call, or give each label ids of its own.",
            )
        return found

    def with_fallback(numbers: Int32s, table: EdgeTable) -> Int32s:
        """Give the unknown ids a label too, under which they are later created or skipped."""
        fallback = labels.index("Node") if table.on_missing == "create" else numbers.max(initial=0)
        return np.where(numbers < 0, fallback, numbers)

    _require_apart(nodes)
    for table in tables:
        if table.source.space is None:
            yield table
            continue
        source_labels = labels_of(table.source, table.origin)
        target_labels = labels_of(table.target, table.origin)
        unknown = (source_labels < 0) | (target_labels < 0)
        if table.on_missing == "error" and unknown.any():
            row = int(unknown.argmax())
            end = table.source if source_labels[row] < 0 else table.target
            raise LoadError(
                f"{table.origin.place(row)}: there is no node {end.keys[row]!r}",
                "load the file of nodes with this one or before it, or set on_missing to 'skip'.",
            )
        first, second = with_fallback(source_labels, table), with_fallback(target_labels, table)
        pairs = pl.DataFrame({"first": first, "second": second}).with_row_index()
        groups = pairs.group_by("first", "second").agg("index").sort("first", "second")
        for one, other, rows in groups.iter_rows():
            part = table.take(pl.Series(rows, dtype=pl.UInt32))
            yield replace(
                part,
                source=End(labels[one], part.source.keys, "id"),
                target=End(labels[other], part.target.keys, "id"),
                properties={
                    name: column
                    for name, column in part.properties.items()
                    if column.null_count() < len(column)
                },
            )


def _require_apart(nodes: Sequence[NodeTable]) -> None:
    """Refuse an id that two sources of one label use for different nodes.

    That is so for two id spaces, and for two graphs that number their nodes.
    """
    by_label: dict[str, list[NodeTable]] = {}
    for table in nodes:
        if table.space is not None or table.numbered:
            by_label.setdefault(table.label, []).append(table)
    pairs = chain.from_iterable(combinations(tables, 2) for tables in by_label.values())
    for first, second in pairs:
        if first.space != second.space:
            hint = "give each id space its own `label` in a manifest."
        elif first.numbered and second.numbered and _are_two_sources(first.origin, second.origin):
            hint = "both only number their nodes, so give each a `label` or a `name` of its own."
        else:
            continue
        shared = second.keys.cast(pl.String).is_in(first.keys.cast(pl.String).implode())
        if shared.any():
            raise LoadError(
                f"{second.origin.place(shared.arg_true()[0])}: "
                f"{first.origin.source} has another {first.label} with this id",
                hint,
            )


def _are_two_sources(first: Origin, second: Origin) -> bool:
    return first.location is None or first.location != second.location


def by_attribute(
    table: EdgeTable, labels: Mapping[str, NodeChanges], snapshot: Snapshot
) -> EdgeTable:
    """Replace the values of an attribute by the keys of the nodes that have them."""
    for side in ("source", "target"):
        end: End = getattr(table, side)
        if end.by is None:
            continue
        values = _final_values(labels[end.label], end.by, snapshot).cast(pl.String)
        wanted = end.keys.cast(pl.String)
        stays = ~labels[end.label].is_removed(np.arange(len(values)))
        known = pl.DataFrame({"value": values, "key": labels[end.label].keys})
        known = known.filter(stays).drop_nulls("value")
        groups = known.group_by("value").agg(pl.col("key").sort().head(2))
        keys = groups["key"].gather(pl.Series(locate(wanted, groups["value"])).replace(-1, None))
        sizes = keys.list.len().fill_null(0).to_numpy()
        bad: Bools = np.zeros(len(sizes), np.bool_)
        for rows, problem, option, policy in (
            (sizes == 0, f"no {end.label} has", "on_missing", table.on_missing),
            (sizes > 1, f"several {end.label} nodes have", "on_ambiguous", table.on_ambiguous),
        ):
            if rows.any() and policy != "skip":
                row = int(rows.argmax())
                examples = f", such as {keys[row][0]!r} and {keys[row][1]!r}" if sizes[row] else ""
                raise LoadError(
                    f"{table.origin.place(row)}: {problem} the {end.by} {wanted[row]!r}{examples} "
                    f"({rows.sum():,} rows are like this)",
                    f"correct them, or set {option} to 'skip'.",
                )
            reasons = f"{problem} the {end.by} " + wanted.filter(rows)
            column = table.origin.key_column(side == "target")
            rejected = table.origin.rejects(
                pl.Series(rows),
                f"{problem} that {end.by}",
                reasons,
                "dangling",
                column=column,
                value=wanted.filter(rows),
            )
            table = replace(table, rejects=(*table.rejects, rejected))
            bad |= rows
        table = replace(table, **{side: End(end.label, keys.list.first(), end.key)})  # type: ignore[arg-type]
        table = table.take(pl.Series(np.flatnonzero(~bad)))
    return table


def _final_values(nodes: NodeChanges, name: str, snapshot: Snapshot) -> pl.Series:
    """Give an attribute as it will be after the load, in the order of `nodes.keys`."""
    table = snapshot.table(nodes.label) if nodes.label in snapshot.table_number else None
    known = {*nodes.added, *(snapshot.reader.properties(table) if table else ())}
    if name not in known:
        raise LoadError(
            f"{nodes.label} has no attribute `{name}` to link by",
            suggest(name, known, "attributes"),
        )
    stored = snapshot.columns(table, [name])[0] if table else nulls(0)
    added = nodes.added.get(name, nulls(len(nodes.added[nodes.key])))
    updated = nodes.updated.get(name, nulls(0))
    parts = [stored, added, updated]
    if any(part.dtype == pl.Object or part.dtype.is_nested() for part in parts):
        raise LoadError(
            f"Cannot link by `{name}` of {nodes.label}, which holds lists or mixed values"
        )
    rows = np.arange(len(nodes.keys))
    if len(updated):
        rows[locate(nodes.updated[nodes.key], nodes.keys)] = len(rows) + np.arange(len(updated))
    return pl.concat([part.cast(pl.String) for part in parts]).gather(rows)


def through_path(
    path: PathTable,
    labels: Mapping[str, NodeChanges],
    edges: Sequence[EdgeChanges],
    snapshot: Snapshot,
) -> EdgeTable:
    """Link the nodes that share a neighbor once the load is done."""
    replaced = {changes.name for changes in edges if changes.whole}

    def steps(label: str, kind: str | None) -> pl.DataFrame:
        """List the distinct links from a label's nodes (`end`) to the path's `middle` ones."""

        def fits(name: tuple[str, str, str]) -> bool:
            type, source, target = name
            return (
                kind in (None, type)
                and type != path.type
                and {source, target} == {label, path.through}
            )

        stored = [
            table
            for table in snapshot.edge_tables
            if fits(table.name) and table.name not in replaced
        ]
        tables = list(zip((table.name for table in stored), snapshot.edges(stored), strict=True))
        tables += [
            (changes.name, changes.whole or changes.added)
            for changes in edges
            if fits(changes.name)
        ]
        if not tables:
            raise LoadError(
                f"The path for {path.type} needs {kind or 'any'} relationships "
                f"between {label} and {path.through}, but there are none"
            )
        frames = []
        for (_, source, target), own in tables:  # A table within one label counts both ways.
            if (source, target) == (label, path.through):
                frames.append(pl.DataFrame({"end": own.source, "middle": own.target}))
            if (target, source) == (label, path.through):
                frames.append(pl.DataFrame({"end": own.target, "middle": own.source}))
        links = pl.concat(frames).unique()
        for column, nodes in (("end", labels[label]), ("middle", labels[path.through])):
            links = links.filter(~nodes.is_removed(links[column].to_numpy()))
        return links

    first_type, second_type = path.via
    first, second = steps(path.source, first_type), steps(path.target, second_type)
    sizes = (
        np.bincount(links["middle"].to_numpy(), minlength=len(labels[path.through].keys))
        for links in (first, second)
    )
    if (count := int(np.dot(*sizes))) > _MAX_PATHS:
        raise LoadError(
            f"There are {count:,} paths for {path.type}; the limit is {_MAX_PATHS:,}",
            f"make {path.through} part of the clique instead.",
        )
    pairs = (
        first.join(second, "middle").select("end", "end_right").unique().sort("end", "end_right")
    )
    start = labels[path.source].keys[pairs["end"]]
    end = labels[path.target].keys[pairs["end_right"]]
    if path.source == path.target:
        once = start < end if first_type == second_type else start != end
        start, end = start.filter(once), end.filter(once)
    origin = Origin.numbered(f"the path for {path.type}", len(start), "row")
    return EdgeTable(
        path.type, End(path.source, start, ""), End(path.target, end, ""), {}, origin, distinct=True
    )
