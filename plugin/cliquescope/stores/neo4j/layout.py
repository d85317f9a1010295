"""Finds out how a database is laid out, whoever filled it: its labels, keys and relationships."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import product
from typing import Any, NamedTuple

from cliquescope.core.errors import StoreError
from cliquescope.core.graph.schema import EdgeSchema, NodeSchema
from cliquescope.core.loads.origins import TableName
from cliquescope.core.names import in_backticks
from cliquescope.stores.neo4j.cypher import RESERVED_LABEL, Run
from cliquescope.stores.neo4j.primary_labels import LabelSet, Share, share_out
from cliquescope.stores.neo4j.records import Record, read_records


class TableMatch(NamedTuple):
    """A clause that binds `n` to each node or relationship of a table, and ends in a WHERE."""

    text: str
    parameters: dict[str, list[int]]


class Tables(NamedTuple):
    nodes: list[NodeSchema]
    edges: list[EdgeSchema]


class Layout(NamedTuple):
    """A database's tables and records, in plain lists and dicts so that it can be kept as JSON."""

    keys: dict[str, str]
    sizes: dict[str, int]
    """How many nodes have each primary label."""
    further_labels: dict[str, list[str]]
    guests: dict[str, list[int]]
    """For a primary label, the ids of the nodes that carry it but are in another table."""
    label_order: list[str]
    connections: list[list[str]]
    """The type, source label and target label that relationships may have."""
    records: list[Record]

    @classmethod
    def from_json(cls, fields: list[Any]) -> Layout:
        layout = cls(*fields)
        return layout._replace(records=list(map(Record._make, layout.records)))

    @classmethod
    def of(
        cls,
        shares: Sequence[Share],
        counts: Mapping[LabelSet, int],
        keys: Mapping[str, str],
        label_order: list[str],
        records: list[Record],
    ) -> Layout:
        """Make a layout that lacks only its connections.

        `counts` says how many nodes have each combination of labels.
        """
        layout = cls(dict(keys), {}, {}, {}, label_order, [], records)
        tables = {share.primary for share in shares} | keys.keys()
        for labels, primary, ids in shares:
            size = counts[labels] if ids is None else len(ids)
            layout.sizes[primary] = layout.sizes.get(primary, 0) + size
            further = set(labels) - {primary}
            layout.further_labels[primary] = sorted(
                {*layout.further_labels.get(primary, ()), *further}
            )
            for label in sorted(further & tables):
                layout.guests.setdefault(label, []).extend(ids or ())
        return layout

    @property
    def identity(self) -> str | None:
        return next((record.identity for record in self.records if record.identity), None)

    @property
    def loaded_labels(self) -> set[str]:
        return {record.loaded for record in self.records if record.loaded is not None}

    @property
    def has_format_1(self) -> bool:
        return any(record.format is None for record in self.records)

    def tables(self, stamp: str) -> Tables:
        """List the tables, all under one stamp, since Neo4j does not say which have changed."""
        order = tuple(self.label_order)
        nodes = [
            NodeSchema(
                label, self.keys.get(label), stamp, tuple(self.further_labels.get(label, ())), order
            )
            for label in {*self.sizes, *self.keys}
        ]
        return Tables(
            nodes,
            [EdgeSchema(type, source, target, stamp) for type, source, target in self.connections],
        )

    def match(self, table: TableName) -> TableMatch:
        """Write the clause that finds a table's nodes or relationships, and leaves guests out."""
        if isinstance(table, str):
            pattern, ends = f"(n:{label_pattern(table)})", {"n": table}
        else:
            type, source, target = table
            pattern = (
                f"(a:{label_pattern(source)})-[n:{in_backticks(type)}]->(b:{label_pattern(target)})"
            )
            ends = {"a": source, "b": target}
        guests = {end: self.guests[label] for end, label in ends.items() if label in self.guests}
        tests = " AND ".join(f"NOT id({end}) IN ${end}_guests" for end in guests)
        parameters = {f"{end}_guests": ids for end, ids in guests.items()}
        return TableMatch(f"MATCH {pattern} WHERE {tests or 'true'}", parameters)


def label_pattern(label: str) -> str:
    """Write a label expression for a table's nodes and its guests."""
    return in_backticks(label) if label else "!%"


def keys_of(
    unique: Sequence[tuple[str, str]], records: Sequence[Record], given: Mapping[str, str]
) -> dict[str, str]:
    """Choose each label's key: the one that the user names, or a unique one, at best a load's."""
    loaded = {(record.loaded, record.key) for record in records}
    from_loads = {label: key for label, key in unique if (label, key) in loaded}
    return {**dict(unique), **from_loads, **given}


def read_layout(run: Run, unique: Sequence[tuple[str, str]], given: Mapping[str, str]) -> Layout:
    counts = {
        tuple(sorted(labels)): count
        for labels, count in run("MATCH (n) RETURN labels(n) AS labels, count(*)")
        if RESERVED_LABEL not in labels
    }
    records, label_order = read_records(run), [label for (label,) in run("CALL db.labels()")]
    keys = keys_of(unique, records, given)
    shares = share_out(run, sorted(counts), label_order, keys, records)
    layout = Layout.of(shares, counts, keys, label_order, records)
    primary = set(layout.sizes)
    # This comes from the count store: it is quick, and may name connections that do not occur.
    ((_, relationships),) = run("CALL db.schema.visualization()")
    connections = {
        (link.type, link.start_node["name"], link.end_node["name"]) for link in relationships
    }
    if "" in primary:
        types = [name for (name,) in run("CALL db.relationshipTypes()")]
        connections |= {
            (type, source, target)
            for type, source, target in product(types, primary, primary)
            if "" in (source, target)
        }
    between_tables = sorted(
        [type, source, target]
        for type, source, target in connections
        if {source, target} <= primary
    )
    return layout._replace(connections=between_tables)


def unique_properties(run: Run) -> list[tuple[str, str]]:
    """List the labels and properties that constraints keep unique. The first by name come last."""
    statement = """SHOW CONSTRAINTS YIELD type, entityType, labelsOrTypes, properties
        WHERE entityType = 'NODE' AND size(properties) = 1 AND type =~ '.*(UNIQUENESS|KEY).*'
        RETURN labelsOrTypes[0] AS label, properties[0] AS key ORDER BY key DESC"""
    with suppress(StoreError):  # Not every user may list constraints.
        return [(label, name) for label, name in run(statement)]
    return []
