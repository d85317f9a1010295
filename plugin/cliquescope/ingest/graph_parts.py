"""What graph formats hold: nodes with ids and labels, and typed links between ids."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl

from cliquescope.core.errors import LoadError
from cliquescope.core.loads.tables import EdgeTable, End, Load, NodeTable, OnMissing, Origin
from cliquescope.core.names import unused_name
from cliquescope.core.values.columns import Kind, objects
from cliquescope.ingest.kinds import Misfits, attribute_column, key_column, read_attribute, refusal
from cliquescope.ingest.options import Key, ReadOptions
from cliquescope.ingest.python_values import plain, table_of_objects
from cliquescope.ingest.raw_table import RawTable
from cliquescope.ingest.roles import StoredKinds, relationship_key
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
    """A property, the raw table's column that holds it, and its kind if the format declares one."""

    name: str
    column: str
    kind: Kind | None = None


class Nodes(NamedTuple):
    """A graph's nodes, of any labels, with one in each row of a raw table."""

    raw: RawTable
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
    """A graph's links, of any types, with one in each row of a raw table."""

    raw: RawTable
    fields: list[Field]
    sources: pl.Series
    targets: pl.Series
    types: pl.Series | None
    source_space: str | None = None
    target_space: str | None = None
    on_missing: OnMissing = "error"
    key: Key | None = None


GraphPart = Nodes | Links


def _table_and_fields(
    records: Sequence[Mapping[Any, Any]], origin: Origin, options: ReadOptions
) -> tuple[RawTable, list[Field]]:
    raw = table_of_objects(records, origin, options)
    return raw, [Field(name, name) for name in raw.columns]


def _column(values: list[Any], name: str, origin: Origin, as_key: bool = True) -> pl.Series:
    cells = objects([plain(value, origin.source) for value in values])
    raw = RawTable({name: cells}, origin, {}, holds_objects=True)
    return key_column(raw, name) if as_key else attribute_column(raw, name, Kind.SET)


def nodes_of_objects(
    ids: list[Any],
    labels: list[Any] | None,
    records: Sequence[Mapping[Any, Any]],
    origin: Origin,
    options: ReadOptions,
) -> Nodes:
    """Make nodes from Python values: for each an id, perhaps labels, and a map of properties."""
    listed = None if labels is None else _column(labels, "labels", origin, as_key=False)
    return Nodes(*_table_and_fields(records, origin, options), _column(ids, "id", origin), listed)


def links_of_objects(
    sources: list[Any],
    targets: list[Any],
    types: list[Any] | None,
    records: Sequence[Mapping[Any, Any]],
    origin: Origin,
    options: ReadOptions,
) -> Links:
    """Make links from Python values: for each its ends, perhaps a type, and a map of properties."""
    ends = _column(sources, "source", origin), _column(targets, "target", origin)
    return Links(
        *_table_and_fields(records, origin, options),
        *ends,
        None if types is None else _column(types, "type", origin),
    )


def with_name(part: GraphPart, spec: GraphSpec) -> GraphPart:
    """Give a part the label, the default type and the property names that its spec asks for."""
    label, renamed = spec.label, spec.rename
    fields = [field._replace(name=renamed.get(field.name, field.name)) for field in part.fields]
    part = part._replace(fields=fields)
    if isinstance(part, Links):
        return part._replace(
            types=_names(part.types, len(part.sources), spec.type or "LINK"),
            on_missing=spec.on_missing,
            key=spec.key,
            source_space=part.source_space or label,
            target_space=part.target_space or label,
        )
    lists = part.labels
    if lists is None:
        lists = pl.Series([[]], dtype=Kind.SET.dtype).new_from_index(0, len(part.ids))
    member = pl.element().str.strip_chars()
    lists = lists.cast(Kind.SET.dtype).fill_null([]).list.eval(member.filter(member != ""))
    if label:
        lists = lists.list.concat(pl.Series([[label]]))
    return part._replace(
        labels=lists.list.unique(maintain_order=True),
        space=part.space or label,
        main=label,
        key=renamed.get(part.key, part.key),
    )


def _names(given: pl.Series | None, count: int, default: str) -> pl.Series:
    if given is None:
        return pl.repeat(default, count, eager=True)
    return given.cast(pl.String).fill_null(default)


def _groups(names: pl.Series, raw: RawTable, noun: str) -> Iterator[tuple[str, pl.Series]]:
    """Give each distinct name, in sorted order, with the rows that have it."""
    groups = names.to_frame("name").with_row_index().group_by("name").agg("index").sort("name")
    if len(groups) > MAX_TABLES:
        raise LoadError(
            f"{raw.origin.source} has {len(groups):,} {noun}; the limit is {MAX_TABLES:,}"
        )
    return zip(groups["name"], groups["index"], strict=True)


def _values(
    raw: RawTable, fields: list[Field], stored: Mapping[str, Kind | None]
) -> tuple[dict[str, pl.Series], dict[str, pl.Series]]:
    """The properties that some record mentions, and for each the records that do not."""
    values: dict[str, pl.Series] = {}
    omitted, found = {}, []
    for name, column, kind in fields:
        cells, unmentioned = raw.columns[column], raw.omitted.get(column)
        is_blank = cells.null_count() == len(cells)
        if is_blank and (not raw.holds_objects or (unmentioned is not None and unmentioned.all())):
            continue
        while name in values:
            name += "_"
        values[name], misfits = read_attribute(raw, column, kind, stored.get(name))
        if misfits is not None:
            expected = kind or stored.get(name) or Kind.OTHER
            found.append(Misfits(column, misfits, expected, stored_as=None if kind else name))
        if unmentioned is not None:
            omitted[name] = unmentioned
    if found:
        raise refusal(raw, found, may_skip=False)
    return values, omitted


def _require_ids(raw: RawTable, ids: pl.Series, what: str) -> None:
    if ids.has_nulls():
        raise LoadError(f"{raw.origin.place(ids.is_null().arg_true()[0])}: {what} is missing")


def _primary_labels(
    parts: list[Nodes], is_stored: Callable[[str], bool]
) -> dict[tuple[str, ...], str]:
    """Choose, for each set of labels that nodes have, the one that names their table.

    That is the given one, or else a stored one, or the commonest. Among equals, it is the one that
    the files mention first.
    """
    sets: Counter[tuple[str, ...]] = Counter()
    for part in parts:
        assert part.labels is not None
        frame = part.labels.alias("labels").to_frame()
        sizes = frame.group_by("labels", maintain_order=True).len()
        sets.update({tuple(labels): count for labels, count in sizes.rows() if labels})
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


def add_parts(load: Load, parts: list[GraphPart], stored: StoredKinds) -> None:
    """Add parts that have been through `with_name` to a load, as a table per label or type.

    Links find their ends' labels by id.
    """
    nodes = [part for part in parts if isinstance(part, Nodes)]
    chosen = _primary_labels(nodes, lambda label: bool(stored(label)))
    primary = {"\0".join(labels): label for labels, label in chosen.items()}
    for part in parts:
        if isinstance(part, Nodes):
            load.nodes += _node_tables(part, primary, stored)
        else:
            load.edges += _edge_tables(part)
    load.notes += [note for part in parts for note in part.raw.notes]


def _node_tables(part: Nodes, primary: dict[str, str], stored: StoredKinds) -> Iterator[NodeTable]:
    raw, fields, ids, labels, space, key, _ = part
    assert labels is not None
    _require_ids(raw, ids, "the node's id")
    taken = {field.name for field in fields}
    key = key or unused_name("id", taken)
    names = labels.list.join("\0").replace_strict(
        primary | {"": space or "Node"}, return_dtype=pl.String
    )
    numbered = _are_numbered(ids)
    for label, rows in _groups(names, raw, "labels"):
        own = raw.take(rows)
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
    raw, fields, sources, targets, types, source_space, target_space, on_missing, key = part
    assert types is not None
    if on_missing != "skip":
        _require_ids(raw, sources, "the link's source")
        _require_ids(raw, targets, "the link's target")
    identity = relationship_key(key, [field.name for field in fields], None, (), raw.origin.source)
    for type, rows in _groups(types, raw, "relationship types"):
        own = raw.take(rows)
        values, omitted = _values(own, fields, {})
        start = End("", sources[rows], "id", space=source_space or "")
        end = End("", targets[rows], "id", space=target_space or "")
        yield EdgeTable(
            type, start, end, values, own.origin, on_missing, key=identity, omitted=omitted
        )
