"""Finds the nodes that a load names by something other than their label and key."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain, combinations

import numpy as np
import polars as pl

from cliquescope.graph.arrays import Bools, Int32s
from cliquescope.graph.columns import locate, nulls
from cliquescope.graph.errors import LoadError, suggest
from cliquescope.graph.snapshot import Snapshot
from cliquescope.graph.tables import EdgeTable, End, NodeTable, Origin, PathTable
from cliquescope.stores.merge_edges import EdgeChanges
from cliquescope.stores.merge_nodes import NodeChanges

_MAX_PATHS = 200_000_000


def by_id(
    tables: Sequence[EdgeTable], nodes: Sequence[NodeTable], snapshot: Snapshot
) -> Iterator[EdgeTable]:
    """Split links between bare ids by the labels of their ends.

    An id is looked for among the load's nodes of its space, then its others, then the stored ones.
    """
    labels = sorted({*(each.label for each in nodes), *snapshot.table_number, "Node"})

    def indexed(parts: Sequence[tuple[str, pl.Series]]) -> tuple[pl.Series, Int32s]:
        """Distinct ids with their labels' numbers, or -2 where several labels have one."""
        frames = [
            keys.cast(pl.String).to_frame("id").with_columns(label=labels.index(label))
            for label, keys in parts
        ]
        empty = pl.DataFrame(schema={"id": pl.String, "label": pl.Int32})
        label = pl.col("label")
        found = (
            pl.concat([empty, *frames])
            .group_by("id")
            .agg(pl.when(label.min() == label.max()).then(label.min()).otherwise(-2).alias("label"))
        )
        return found["id"], found["label"].to_numpy()

    @cache
    def index(space: str, stage: int) -> tuple[pl.Series, Int32s]:
        own = [each for each in nodes if each.space == space]
        if stage == 0:
            return indexed([(each.label, each.keys) for each in own])
        if stage == 1:
            others = [] if own and space else [each for each in nodes if each.space is not None]
            return indexed([(each.label, each.keys) for each in others])
        keyed = [
            each
            for each in snapshot.tables
            if each.key and snapshot.keys(each).dtype in (pl.String, pl.Int64)
        ]
        named = [each for each in keyed if space in (each.label, *each.further_labels)]
        return indexed([(each.label, snapshot.keys(each)) for each in named or keyed])

    def labels_of(end: End, origin: Origin) -> Int32s:
        space, found = end.space or "", np.full(len(end.keys), -1, np.int32)
        is_stored = space in snapshot.labels
        for stage in (0, 2) if is_stored else (0, 1, 2):
            ids, numbers = index(space, stage)
            found = np.where(
                found == -1, np.append(numbers, -1)[locate(end.keys.cast(pl.String), ids)], found
            )
            if not (found == -1).any():
                break
        for row in np.flatnonzero(found == -2)[:1].tolist():
            raise LoadError(
                f"{origin.place(row)}: nodes of several labels have the id {end.keys[row]!r}",
                "load the nodes and the links in one call, or give each label ids of its own.",
            )
        return found

    _require_apart(nodes)
    for table in tables:
        if table.source.space is None:
            yield table
            continue
        ends = [labels_of(end, table.origin) for end in (table.source, table.target)]
        unknown = (ends[0] < 0) | (ends[1] < 0)
        if table.on_missing == "error" and unknown.any():
            row = int(unknown.argmax())
            end = table.source if ends[0][row] < 0 else table.target
            raise LoadError(
                f"{table.origin.place(row)}: there is no node {end.keys[row]!r}",
                "load the file of nodes with this one or before it, or set on_missing to 'skip'.",
            )
        first, second = (
            np.where(
                each < 0,
                labels.index("Node") if table.on_missing == "create" else max(0, each.max()),
                each,
            )
            for each in ends
        )
        pairs = pl.DataFrame({"first": first, "second": second}).with_row_index()
        for one, other, rows in (
            pairs.group_by("first", "second").agg("index").sort("first", "second").iter_rows()
        ):
            part = table.take(pl.Series(rows, dtype=pl.UInt32))
            yield replace(
                part,
                source=End(labels[one], part.source.keys, "id"),
                target=End(labels[other], part.target.keys, "id"),
                properties={
                    name: each
                    for name, each in part.properties.items()
                    if each.null_count() < len(each)
                },
            )


def _require_apart(nodes: Sequence[NodeTable]) -> None:
    """Two id spaces, or two graphs that number their nodes, use one id for different nodes."""
    by_label: dict[str, list[NodeTable]] = {}
    for table in nodes:
        if table.space is not None or table.numbered:
            by_label.setdefault(table.label, []).append(table)
    for first, second in chain.from_iterable(combinations(each, 2) for each in by_label.values()):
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
        values, wanted = (
            _final_values(labels[end.label], end.by, snapshot).cast(pl.String),
            end.keys.cast(pl.String),
        )
        stays = ~labels[end.label].is_removed(np.arange(len(values)))
        known = pl.DataFrame({"value": values, "key": labels[end.label].keys})
        known = known.filter(stays).drop_nulls("value")
        groups = known.group_by("value").agg(pl.col("key").sort().head(2))
        keys = groups["key"].gather(pl.Series(locate(wanted, groups["value"])).replace(-1, None))
        sizes = keys.list.len().fill_null(0).to_numpy()
        bad: Bools = np.zeros(len(sizes), np.bool_)
        for rows, skipped, problem, option in (
            (sizes == 0, table.on_missing == "skip", f"no {end.label} has", "on_missing"),
            (
                sizes > 1,
                table.on_ambiguous == "skip",
                f"several {end.label} nodes have",
                "on_ambiguous",
            ),
        ):
            if rows.any() and not skipped:
                row = int(rows.argmax())
                examples = f", such as {keys[row][0]!r} and {keys[row][1]!r}" if sizes[row] else ""
                raise LoadError(
                    f"{table.origin.place(row)}: {problem} the {end.by} {wanted[row]!r}{examples} "
                    f"({rows.sum():,} rows are like this)",
                    f"correct them, or set {option} to 'skip'.",
                )
            reasons = f"{problem} the {end.by} " + wanted.filter(rows)
            table = replace(
                table,
                rejects=(
                    *table.rejects,
                    table.origin.rejects(pl.Series(rows), f"{problem} that {end.by}", reasons),
                ),
            )
            bad |= rows
        table = replace(table, **{side: End(end.label, keys.list.first(), end.key)})  # type: ignore[arg-type]
        table = table.take(pl.Series(np.flatnonzero(~bad)))
    return table


def _final_values(nodes: NodeChanges, name: str, snapshot: Snapshot) -> pl.Series:
    """An attribute as it will be after the load, in the order of `nodes.keys`."""
    table = snapshot.table(nodes.label) if nodes.label in snapshot.table_number else None
    known = {*nodes.added, *(snapshot.reader.properties(table) if table else ())}
    if name not in known:
        raise LoadError(
            f"{nodes.label} has no attribute `{name}` to link by",
            suggest(name, known, "attributes"),
        )
    stored = snapshot.columns(table, [name])[0] if table else nulls(0)
    parts = [
        stored,
        nodes.added.get(name, nulls(len(nodes.added[nodes.key]))),
        nodes.updated.get(name, nulls(0)),
    ]
    if any(each.dtype == pl.Object or each.dtype.is_nested() for each in parts):
        raise LoadError(
            f"Cannot link by `{name}` of {nodes.label}, which holds lists or mixed values"
        )
    rows = np.arange(len(nodes.keys))
    if len(parts[2]):
        rows[locate(nodes.updated[nodes.key], nodes.keys)] = len(rows) + np.arange(len(parts[2]))
    return pl.concat([each.cast(pl.String) for each in parts]).gather(rows)


def through_path(
    path: PathTable,
    labels: Mapping[str, NodeChanges],
    edges: Sequence[EdgeChanges],
    snapshot: Snapshot,
) -> EdgeTable:
    """Links between the nodes that share a neighbor once the load is done."""
    replaced = {each.name for each in edges if each.whole}

    def steps(label: str, kind: str | None) -> pl.DataFrame:
        def fits(name: tuple[str, str, str]) -> bool:
            return (
                kind in (None, name[0])
                and name[0] != path.type
                and {*name[1:]} == {label, path.through}
            )

        stored = [
            each for each in snapshot.edge_tables if fits(each.name) and each.name not in replaced
        ]
        tables = [
            *zip((each.name for each in stored), snapshot.edges(stored), strict=True),
            *((each.name, each.whole or each.added) for each in edges if fits(each.name)),
        ]
        if not tables:
            raise LoadError(
                f"The path for {path.type} needs {kind or 'any'} relationships "
                f"between {label} and {path.through}, but there are none"
            )
        frames = [
            pl.DataFrame(dict(zip(("end", "middle"), own[:2][::way], strict=True)))
            for name, own in tables
            for way in (1, -1)
            if name[1:][::way] == (label, path.through)
        ]
        links = pl.concat(frames).unique()
        for column, nodes in (("end", labels[label]), ("middle", labels[path.through])):
            links = links.filter(~nodes.is_removed(links[column].to_numpy()))
        return links

    first, second = steps(path.source, path.via[0]), steps(path.target, path.via[1])
    sizes = (
        np.bincount(each["middle"].to_numpy(), minlength=len(labels[path.through].keys))
        for each in (first, second)
    )
    if (count := int(np.dot(*sizes))) > _MAX_PATHS:
        raise LoadError(
            f"There are {count:,} paths for {path.type}; the limit is {_MAX_PATHS:,}",
            f"make {path.through} part of the clique instead.",
        )
    pairs = (
        first.join(second, "middle").select("end", "end_right").unique().sort("end", "end_right")
    )
    start, end = (
        labels[path.source].keys[pairs["end"]],
        labels[path.target].keys[pairs["end_right"]],
    )
    if path.source == path.target:
        once = start < end if path.via[0] == path.via[1] else start != end
        start, end = start.filter(once), end.filter(once)
    origin = Origin.numbered(f"the path for {path.type}", len(start), "row")
    return EdgeTable(
        path.type, End(path.source, start, ""), End(path.target, end, ""), {}, origin, distinct=True
    )
