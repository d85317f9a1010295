"""Reads the tables of a snapshot as `Records`, with the context that their links give them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from cliquescope.core.arrays import Int32s, Int64s, kernel
from cliquescope.core.graph.derived import derived
from cliquescope.core.graph.nodes import NodeSet
from cliquescope.core.graph.schema import EdgeSchema, NodeSchema
from cliquescope.core.graph.snapshot import Snapshot, Types
from cliquescope.core.names import as_name
from cliquescope.core.runtime import tasks
from cliquescope.core.values.columns import Kind, locate
from cliquescope.detection.columns import Column
from cliquescope.detection.records import Field, Neighbor, Records, neighbor_fields, own_field

_MOSTLY_SINGLE = 0.9
"""A type gives context if this share of the nodes that have such a link have only one."""
_FEWEST_AGREEING = 2
_MOST_CATEGORIES = 0.1
"""A property is compared with the neighbors' if it has up to this many values per node."""


class Scope(NamedTuple):
    """What the checks may read."""

    properties: tuple[tuple[str, tuple[str, ...]], ...]
    """Each primary label with its properties, apart from the key."""
    types: Types
    ignored: tuple[str, ...]

    def properties_of(self, label: str) -> tuple[str, ...]:
        return dict(self.properties)[label]


def unqualified(names: tuple[str, ...], owner: str) -> set[str]:
    """Read names such as `year` and `Film.year` as the properties of one label or type."""
    return {*names, *(name.removeprefix(f"{owner}.") for name in names)}


def scope_of(snapshot: Snapshot, types: Types, ignored: tuple[str, ...]) -> Scope:
    """Take in every property but the ignored ones, and those that procedures wrote."""
    reader, properties = snapshot.reader, []
    for table in snapshot.tables:
        left_out = {table.key, *unqualified(ignored, table.label), *reader.written(table)}
        properties.append((table.label, tuple(sorted(reader.properties(table).keys() - left_out))))
    return Scope(tuple(properties), types, ignored)


class Tables(NamedTuple):
    """The tables to check."""

    nodes: list[NodeSchema]
    relationships: list[EdgeSchema]


def tables_of(snapshot: Snapshot, scope: Scope, nodes: NodeSet) -> Tables:
    """Choose the tables that hold some nodes, and those of their relationships."""
    chosen = [snapshot.tables[number] for number in nodes.tables]
    labels = {table.label for table in chosen}
    touching = [table for table in edge_tables(snapshot, scope) if labels & {*table.ends}]
    snapshot.edges(touching, properties=True)  # One reading serves all later ones.
    return Tables(chosen, touching)


def edge_tables(snapshot: Snapshot, scope: Scope, label: str | None = None) -> list[EdgeSchema]:
    """List the relationship tables in scope: all, or those with an end in a primary label."""
    everyone = snapshot.nodes(None)
    tables = snapshot.tables_between(everyone, everyone, scope.types)
    return [table for table in tables if label is None or label in table.ends]


class Links(NamedTuple):
    """The relationships of one table, as seen from the nodes at one end."""

    table: EdgeSchema
    is_outgoing: bool
    near: Int32s
    far: Int32s
    counted: str = ""
    """How a query counts them for one `node`."""

    @property
    def far_label(self) -> str:
        return self.table.target if self.is_outgoing else self.table.source

    def pattern(self, near: str, far: str = "") -> str:
        """Write the pattern from one variable to another, or to a node with no name."""
        link = f"-[:{as_name(self.table.type)}]-"
        arrow = f"{link}>" if self.is_outgoing else f"<{link}"
        return f"({near}){arrow}{node_pattern(far, self.far_label)}"


def links_of(snapshot: Snapshot, scope: Scope, label: str) -> Iterator[Links]:
    """Give a label's relationships, table by table and in each direction."""
    tables = edge_tables(snapshot, scope, label)
    for table, edges in zip(tables, snapshot.edges(tables), strict=True):
        outgoing = Links(table, True, edges.source, edges.target)
        incoming = Links(table, False, edges.target, edges.source)
        for links, near_label in zip((outgoing, incoming), table.ends, strict=True):
            if near_label == label and len(links.near):
                only = _where_primary(snapshot, other=links.far_label)
                pattern = links.pattern("node", "other" if only else "")
                yield links._replace(counted=f"COUNT {{ {pattern}{only} }}")


def _where_primary(snapshot: Snapshot, **labels: str) -> str:
    """Write a clause that keeps variables to primary labels, if a pattern alone would not."""
    conditions = []
    for variable, label in labels.items():
        if not label:
            conditions.append(f"size(labels({variable})) = 0")
        others = (table.label for table in snapshot.tables if label in table.further_labels)
        conditions += [f"NOT {variable}:{as_name(other)}" for other in others]
    return f" WHERE {' AND '.join(conditions)}" if conditions else ""


def node_pattern(variable: str, label: str) -> str:
    return f"({variable}:{as_name(label)})" if label else f"({variable})"


@derived("coded columns")
def coded_columns(snapshot: Snapshot, label: str, names: tuple[str, ...]) -> list[Column]:
    """Code some properties of a primary label. Those with no value are left out."""
    stored = zip(names, snapshot.columns(snapshot.table(label), names), strict=True)
    columns = tasks.run(lambda named: Column(*named), list(stored))
    return [column for column in columns if column.present]


@derived("coded keys")
def coded_keys(snapshot: Snapshot, label: str) -> Column:
    table = snapshot.table(label)
    return Column(table.key or "", snapshot.keys(table))


def has_made_keys(keys: pl.Series) -> bool:
    """Say whether keys are composite or rows' digests, which a load made and nobody typed."""
    return keys.dtype == pl.String and bool(keys.str.contains(r"\||^r[0-9a-f]{16}$").all())


def _columns(snapshot: Snapshot, scope: Scope, label: str) -> list[Column]:
    return coded_columns(snapshot, label, scope.properties_of(label))


def node_records(snapshot: Snapshot, scope: Scope, table: NodeSchema) -> Records:
    """Read the nodes of a primary label."""
    label, size = table.label, len(snapshot.keys(table))
    match = f"MATCH {node_pattern('node', label)}{_where_primary(snapshot, node=label)}"
    own = [own_field(column, "node") for column in _columns(snapshot, scope, label)]
    records = Records(label or "Node", size, match, "node", own)
    if not own:
        return records
    all_links = list(links_of(snapshot, scope, label))
    for number, links in enumerate(all_links, 1):
        records.context += _only_neighbor(snapshot, scope, links, size, f"neighbor{number}")
    for field in own:
        if echo := _most_neighbors(snapshot, scope, field.column, all_links):
            records.context.append(echo)
    return records


def _only_neighbor(
    snapshot: Snapshot, scope: Scope, links: Links, size: int, variable: str
) -> list[Field]:
    """Make fields of each node's only neighbor, if most nodes with such links have just one."""
    degrees = np.bincount(links.near, minlength=size)
    if np.count_nonzero(degrees == 1) < _MOSTLY_SINGLE * np.count_nonzero(degrees):
        return []
    rows = np.full(size, -1, np.int32)
    rows[links.near] = links.far
    rows[degrees > 1] = -1
    match = f"MATCH {links.pattern('node', variable)}"
    match += _where_primary(snapshot, **{variable: links.far_label})
    if degrees.max() > 1:
        match += f" WITH * WHERE {links.counted} = 1"
    label, type = links.far_label, links.table.type
    title = f"[{type}]->{label}" if links.is_outgoing else f"<-[{type}]{label}"
    neighbor = Neighbor(label, variable, title, int(links.is_outgoing), links.table.name, match)
    keys = coded_keys(snapshot, label)
    return neighbor_fields(neighbor, rows, keys, _columns(snapshot, scope, label))


def _most_neighbors(
    snapshot: Snapshot, scope: Scope, column: Column, all_links: list[Links]
) -> Field | None:
    """Make a field of the value that all of a node's neighbors have for one of its categories."""
    is_category = len(column.counts) <= _MOST_CATEGORIES * column.present
    if not is_category or column.kind not in (Kind.TEXT, Kind.INTEGER, Kind.BOOLEAN):
        return None
    size = len(column.codes)
    agreed, votes = np.full(size, -1, np.int32), np.zeros(size, np.int64)
    heard: dict[str, Int32s] = {}
    for label in {links.far_label for links in all_links}:
        for theirs in _columns(snapshot, scope, label):
            if theirs.name == column.name and theirs.kind is column.kind:
                heard[label] = _recoded(theirs, column)
    for links in all_links:
        if links.far_label in heard:
            has_loops = links.table.source == links.table.target
            _vote(links.near, links.far, heard[links.far_label], has_loops, agreed, votes)
    agreed[votes < _FEWEST_AGREEING] = -1
    if (agreed < 0).all():
        return None
    examples = np.full(len(column.counts) + 1, -1, np.int32)
    examples[column.codes] = np.arange(size, dtype=np.int32)
    examples[-1] = -1
    title = f"the neighbors' {column.name}"
    return Field(column, title, None, rows=examples[agreed], echoes=column.name)


def _recoded(theirs: Column, ours: Column) -> Int32s:
    """Give each of their rows our code for its value, or -1."""
    if theirs.values.equals(ours.values):
        return theirs.codes
    return np.append(locate(theirs.values, ours.values), np.int32(-1))[theirs.codes]


@kernel
def _vote(
    near: Int32s, far: Int32s, values: Int32s, has_loops: bool, agreed: Int32s, votes: Int64s
) -> None:
    """Count the neighbors that agree with a node's first. One that differs spoils the count."""
    for link in range(len(near)):
        node, value = near[link], values[far[link]]
        if value < 0 or votes[node] < 0 or (has_loops and node == far[link]):
            continue
        if votes[node] == 0 or agreed[node] == value:
            agreed[node] = value
            votes[node] += 1
        else:
            votes[node] = -1


def relationship_records(snapshot: Snapshot, scope: Scope, table: EdgeSchema) -> Records:
    """Read the relationships of a type between two primary labels."""
    (edges,) = snapshot.edges([table], properties=True)
    stored: dict[str, pl.Series] = edges.properties
    columns = [
        Column(name, stored[name])
        for name in sorted(stored.keys() - unqualified(scope.ignored, table.type))
    ]
    own = [own_field(column, "link") for column in columns if column.present]
    source, target = node_pattern("source", table.source), node_pattern("target", table.target)
    match = f"MATCH {source}-[link:{as_name(table.type)}]->{target}"
    match += _where_primary(snapshot, source=table.source, target=table.target)
    records = Records(str(table), len(edges.source), match, "link", own)
    if not records.size:
        return records
    has_two_labels = table.source != table.target and all(table.ends)
    for end, label, rows in (
        ("source", table.source, edges.source),
        ("target", table.target, edges.target),
    ):
        neighbor = Neighbor(label, end, label if has_two_labels else end, int(end == "target"))
        keys = coded_keys(snapshot, label)
        records.context += neighbor_fields(neighbor, rows, keys, _columns(snapshot, scope, label))
    return records
