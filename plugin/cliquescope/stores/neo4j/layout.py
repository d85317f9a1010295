"""Finds out how a database is laid out, whoever filled it: its labels, keys and relationships."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import product
from typing import Any, NamedTuple

from cliquescope.graph.errors import StoreError
from cliquescope.graph.origins import TableName
from cliquescope.stores.neo4j.cypher import RESERVED_LABEL, Run, quote
from cliquescope.stores.neo4j.primary_labels import LabelSet, Share, share_out
from cliquescope.stores.neo4j.records import Record, read_records


class Match(NamedTuple):
    """A clause that binds `n` to each node or relationship of a table, and ends in a WHERE."""

    text: str
    parameters: dict[str, list[int]]


class Layout(NamedTuple):
    """Plain lists and dicts, so that it can be kept as JSON."""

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
    def from_json(cls, fields: list[Any]) -> "Layout":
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
    ) -> "Layout":
        """All but the connections. `counts` says how many nodes have each combination of labels."""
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
        return next((each.identity for each in self.records if each.identity), None)

    @property
    def loaded_labels(self) -> set[str]:
        return {each.loaded for each in self.records if each.loaded is not None}

    @property
    def has_format_1(self) -> bool:
        return any(each.format is None for each in self.records)

    def match(self, table: TableName) -> Match:
        if isinstance(table, str):
            pattern, ends = f"(n:{label_pattern(table)})", {"n": table}
        else:
            type, source, target = table
            pattern = f"(a:{label_pattern(source)})-[n:{quote(type)}]->(b:{label_pattern(target)})"
            ends = {"a": source, "b": target}
        guests = {end: self.guests[label] for end, label in ends.items() if label in self.guests}
        tests = " AND ".join(f"NOT id({end}) IN ${end}_guests" for end in guests)
        parameters = {f"{end}_guests": ids for end, ids in guests.items()}
        return Match(f"MATCH {pattern} WHERE {tests or 'true'}", parameters)


def label_pattern(label: str) -> str:
    """A label expression for a table's nodes and its guests."""
    return quote(label) if label else "!%"


def keys_of(
    unique: Sequence[tuple[str, str]], records: Sequence[Record], given: Mapping[str, str]
) -> dict[str, str]:
    """Each label's key: the one that the user names, or else a unique one, at best a load's."""
    loaded = {(each.loaded, each.key) for each in records}
    return {**dict(unique), **dict(each for each in unique if each in loaded), **given}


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
        (each.type, each.start_node["name"], each.end_node["name"]) for each in relationships
    }
    if "" in primary:
        types = [name for (name,) in run("CALL db.relationshipTypes()")]
        connections |= {each for each in product(types, primary, primary) if "" in each[1:]}
    return layout._replace(
        connections=sorted(list(each) for each in connections if set(each[1:]) <= primary)
    )


def unique_properties(run: Run) -> list[tuple[str, str]]:
    """The labels and properties that constraints keep unique. The first by name come last."""
    statement = """SHOW CONSTRAINTS YIELD type, entityType, labelsOrTypes, properties
        WHERE entityType = 'NODE' AND size(properties) = 1 AND type =~ '.*(UNIQUENESS|KEY).*'
        RETURN labelsOrTypes[0] AS label, properties[0] AS key ORDER BY key DESC"""
    with suppress(StoreError):  # Not every user may list constraints.
        return [(label, name) for label, name in run(statement)]
    return []
