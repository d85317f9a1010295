"""What graph formats hold: nodes with ids and labels, and typed links between ids."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl

from cliquescope.graph.columns import Kind, objects
from cliquescope.graph.errors import LoadError
from cliquescope.graph.tables import EdgeTable, End, Load, NodeTable, OnMissing, Origin
from cliquescope.ingest.kinds import Misfits, attribute_column, key_column, read_attribute, refusal
from cliquescope.ingest.loose import loose_sheet, plain
from cliquescope.ingest.options import Key, ReadOptions
from cliquescope.ingest.roles import StoredKinds, relationship_key
from cliquescope.ingest.sheet import Sheet
from cliquescope.ingest.specs import GraphSpec

MAX_TABLES = 2000
KINDS = {
    **dict.fromkeys(["int", "integer", "long", "short", "byte"], Kind.INTEGER),
    **dict.fromkeys(["float", "double"], Kind.FLOAT),
    **dict.fromkeys(["bool", "boolean"], Kind.BOOLEAN),
    **dict.fromkeys(["string", "char"], Kind.TEXT),
}
"""The formats' names of types. The kinds of others, such as dates, are found from the values."""


class Field(NamedTuple):
    name: str
    column: str
    kind: Kind | None = None


class Nodes(NamedTuple):
    sheet: Sheet
    fields: list[Field]
    ids: pl.Series
    labels: pl.Series | None
    """A list for each node."""
    space: str | None = None
    """Where ids are unique, if not in the whole load."""
    key: str = ""
    main: str | None = None
    """The label that the user gave them, which names their table."""


class Links(NamedTuple):
    sheet: Sheet
    fields: list[Field]
    sources: pl.Series
    targets: pl.Series
    types: pl.Series | None
    source_space: str | None = None
    target_space: str | None = None
    on_missing: OnMissing = "error"
    key: Key | None = None


Part = Nodes | Links


def _loose(
    records: Sequence[Mapping[Any, Any]], origin: Origin, options: ReadOptions
) -> tuple[Sheet, list[Field]]:
    sheet = loose_sheet(records, origin, options)
    return sheet, [Field(name, name) for name in sheet.columns]


def _column(values: list[Any], name: str, origin: Origin, as_key: bool = True) -> pl.Series:
    cells = objects([plain(each, origin.source) for each in values])
    sheet = Sheet({name: cells}, origin, {}, is_loose=True)
    return key_column(sheet, name) if as_key else attribute_column(sheet, name, Kind.SET)


def loose_nodes(
    ids: list[Any],
    labels: list[Any] | None,
    records: Sequence[Mapping[Any, Any]],
    origin: Origin,
    options: ReadOptions,
) -> Nodes:
    listed = None if labels is None else _column(labels, "labels", origin, as_key=False)
    return Nodes(*_loose(records, origin, options), _column(ids, "id", origin), listed)


def loose_links(
    sources: list[Any],
    targets: list[Any],
    types: list[Any] | None,
    records: Sequence[Mapping[Any, Any]],
    origin: Origin,
    options: ReadOptions,
) -> Links:
    ends = _column(sources, "source", origin), _column(targets, "target", origin)
    return Links(
        *_loose(records, origin, options),
        *ends,
        None if types is None else _column(types, "type", origin),
    )


def with_name(part: Part, spec: GraphSpec) -> Part:
    """A label that all the nodes have, or a type for the links that have none."""
    label = spec.label
    if isinstance(part, Links):
        return part._replace(
            types=_names(part.types, len(part.sources), spec.type or "LINK"),
            on_missing=spec.on_missing,
            key=spec.key,
            source_space=part.source_space or label,
            target_space=part.target_space or label,
        )
    lists = (
        pl.Series([[]], dtype=Kind.SET.dtype).new_from_index(0, len(part.ids))
        if part.labels is None
        else part.labels
    )
    member = pl.element().str.strip_chars()
    lists = lists.cast(Kind.SET.dtype).fill_null([]).list.eval(member.filter(member != ""))
    if label:
        lists = lists.list.concat(pl.Series([[label]]))
    return part._replace(
        labels=lists.list.unique(maintain_order=True), space=part.space or label, main=label
    )


def _names(given: pl.Series | None, count: int, default: str) -> pl.Series:
    return (
        pl.repeat(default, count, eager=True)
        if given is None
        else given.cast(pl.String).fill_null(default)
    )


def _groups(names: pl.Series, sheet: Sheet, noun: str) -> Iterator[tuple[str, pl.Series]]:
    groups = names.to_frame("name").with_row_index().group_by("name").agg("index").sort("name")
    if len(groups) > MAX_TABLES:
        raise LoadError(
            f"{sheet.origin.source} has {len(groups):,} {noun}; the limit is {MAX_TABLES:,}"
        )
    return zip(groups["name"], groups["index"], strict=True)


def _values(
    sheet: Sheet, fields: list[Field], stored: Mapping[str, Kind | None]
) -> tuple[dict[str, pl.Series], dict[str, pl.Series]]:
    """The properties that some record mentions, and for each the records that do not."""
    values: dict[str, pl.Series] = {}
    omitted, found = {}, []
    for name, column, kind in fields:
        cells, unmentioned = sheet.columns[column], sheet.omitted.get(column)
        is_blank = cells.null_count() == len(cells)
        if is_blank and (not sheet.is_loose or (unmentioned is not None and unmentioned.all())):
            continue
        while name in values:
            name += "_"
        values[name], misfits = read_attribute(sheet, column, kind, stored.get(name))
        if misfits is not None:
            found.append(
                Misfits(
                    column, misfits, kind or stored.get(name) or Kind.OTHER, None if kind else name
                )
            )
        if unmentioned is not None:
            omitted[name] = unmentioned
    if found:
        raise refusal(sheet, found, may_skip=False)
    return values, omitted


def _require_ids(sheet: Sheet, ids: pl.Series, what: str) -> None:
    if ids.has_nulls():
        raise LoadError(f"{sheet.origin.place(ids.is_null().arg_true()[0])}: {what} is missing")


def _primary_labels(
    parts: list[Nodes], is_stored: Callable[[str], bool]
) -> dict[tuple[str, ...], str]:
    """Of a node's labels, the given one names its table, or else a stored one, or the commonest.

    Among equals, the one that the files mention first does.
    """
    sets: Counter[tuple[str, ...]] = Counter()
    for part in parts:
        assert part.labels is not None
        sets.update(
            {
                tuple(labels): count
                for labels, count in part.labels.alias("labels")
                .to_frame()
                .group_by("labels", maintain_order=True)
                .len()
                .rows()
                if labels
            }
        )
    counts: Counter[str] = Counter()
    for labels, count in sets.items():
        counts.update(dict.fromkeys(labels, count))
    spaces, given = {part.space for part in parts}, {part.main for part in parts}
    merits = {
        label: (label in given, is_stored(label), label in spaces, count, -mention)
        for mention, (label, count) in enumerate(counts.items())
    }
    return {labels: max(labels, key=merits.__getitem__) for labels in sets}


def _are_numbered(ids: pl.Series) -> bool:
    """Whether ids only count the nodes, as in 0, 1, 2 or n1, n2, n3."""
    if ids.dtype == pl.String and len(ids):
        prefix = ids[0].rstrip("0123456789")
        ids = ids.str.strip_prefix(prefix).cast(pl.Int64, strict=False)
    if ids.dtype != pl.Int64 or ids.has_nulls():
        return False
    return ids.min() == 0 or (ids.min(), ids.max()) == (1, len(ids))


def add_parts(load: Load, parts: list[Part], stored: StoredKinds) -> None:
    """The parts have been through `with_name`. Links find their ends' labels by id."""
    nodes = [each for each in parts if isinstance(each, Nodes)]
    chosen = _primary_labels(nodes, lambda label: bool(stored(label)))
    primary = {"\0".join(labels): label for labels, label in chosen.items()}
    for part in parts:
        if isinstance(part, Nodes):
            load.nodes += _node_tables(part, primary, stored)
        else:
            load.edges += _edge_tables(part)
    load.notes += [note for part in parts for note in part.sheet.notes]


def _node_tables(part: Nodes, primary: dict[str, str], stored: StoredKinds) -> Iterator[NodeTable]:
    sheet, fields, ids, labels, space, key, _ = part
    assert labels is not None
    _require_ids(sheet, ids, "the node's id")
    taken = {field.name for field in fields}
    key = key or next(each for each in ("id", "_id", "__id") if each not in taken)
    names = labels.list.join("\0").replace_strict(
        primary | {"": space or "Node"}, return_dtype=pl.String
    )
    numbered = _are_numbered(ids)
    for label, rows in _groups(names, sheet, "labels"):
        own = sheet.take(rows)
        values, omitted = _values(own, fields, stored(label))
        yield NodeTable(
            label,
            key,
            ids[rows],
            values,
            own.origin,
            labels=labels[rows],
            space=space or "",
            omitted=omitted,
            numbered=numbered,
        )


def _edge_tables(part: Links) -> Iterator[EdgeTable]:
    sheet, fields, sources, targets, types, source_space, target_space, on_missing, key = part
    assert types is not None
    if on_missing != "skip":
        _require_ids(sheet, sources, "the link's source")
        _require_ids(sheet, targets, "the link's target")
    identity = relationship_key(
        key, [field.name for field in fields], None, (), sheet.origin.source
    )
    for type, rows in _groups(types, sheet, "relationship types"):
        own = sheet.take(rows)
        values, omitted = _values(own, fields, {})
        start = End("", sources[rows], "id", space=source_space or "")
        end = End("", targets[rows], "id", space=target_space or "")
        yield EdgeTable(
            type, start, end, values, own.origin, on_missing, key=identity, omitted=omitted
        )
