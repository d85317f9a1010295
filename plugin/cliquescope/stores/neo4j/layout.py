"""Finds out how a database is laid out, whoever filled it: its labels, keys and relationships."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import product
from typing import NamedTuple

from cliquescope.graph.errors import StoreError
from cliquescope.stores.neo4j.cypher import RESERVED_LABEL, Run, any_of, quote


class Layout(NamedTuple):
    """Plain lists and dicts, so that it can be kept as JSON."""

    keys: dict[str, str]
    label_sets: list[list[str]]
    """The combinations of labels that nodes carry, each with its primary label first."""
    sizes: dict[str, int]
    """How many nodes have each primary label."""
    label_order: list[str]
    connections: list[list[str]]
    """The type, source label and target label that relationships may have."""
    records: list[dict[str, str]]
    """What cliquescope noted in the database about its own work."""

    def further_labels(self, label: str) -> tuple[str, ...]:
        return tuple(
            sorted(
                {each for labels in self.label_sets if labels[0] == label for each in labels[1:]}
            )
        )

    def pattern(self, label: str) -> str:
        """A label expression for the nodes whose primary label this is."""
        if not label:
            return "!%"
        before = {labels[0] for labels in self.label_sets if label in labels[1:]}
        return quote(label) + (f"&!({any_of(before)})" if before else "")


def primary_first(labels: list[str], keys: Mapping[str, str]) -> list[str]:
    """A node's primary label is its first by name, among those with a key if it has any."""
    return sorted(labels, key=lambda label: (label not in keys, label)) or [""]


def read_records(run: Run) -> list[dict[str, str]]:
    records = run(f"MATCH (r:{RESERVED_LABEL}) WHERE r.writer IS NULL RETURN properties(r)")
    return sorted((each for (each,) in records), key=lambda record: sorted(record.items()))


def read_layout(run: Run, keys: Mapping[str, str]) -> Layout:
    label_sets: list[list[str]] = []
    sizes: dict[str, int] = {}
    for labels, count in sorted(run("MATCH (n) RETURN labels(n) AS labels, count(*)")):
        if RESERVED_LABEL not in labels:
            label_sets.append(primary_first(labels, keys))
            sizes[label_sets[-1][0]] = sizes.get(label_sets[-1][0], 0) + count
    primary = set(sizes)
    # This comes from the count store: it is quick, and may name connections that do not occur.
    ((_, relationships),) = run("CALL db.schema.visualization()")
    connections = {
        (each.type, each.start_node["name"], each.end_node["name"]) for each in relationships
    }
    if "" in primary:
        types = [name for (name,) in run("CALL db.relationshipTypes()")]
        connections |= {each for each in product(types, primary, primary) if "" in each[1:]}
    return Layout(
        dict(keys),
        label_sets,
        sizes,
        [label for (label,) in run("CALL db.labels()")],
        sorted(list(each) for each in connections if set(each[1:]) <= primary),
        read_records(run),
    )


def unique_properties(run: Run) -> list[tuple[str, str]]:
    """The labels and properties that constraints keep unique. The first by name come last."""
    statement = """SHOW CONSTRAINTS YIELD type, entityType, labelsOrTypes, properties
        WHERE entityType = 'NODE' AND size(properties) = 1 AND type =~ '.*(UNIQUENESS|KEY).*'
        RETURN labelsOrTypes[0] AS label, properties[0] AS key ORDER BY key DESC"""
    with suppress(StoreError):  # Not every user may list constraints.
        return [(label, name) for label, name in run(statement)]
    return []
