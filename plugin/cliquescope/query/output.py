"""Replaces the ids in a query's result with nodes that outlive the snapshot."""

from typing import Any

import numpy as np
import polars as pl

from cliquescope.core.graph.nodes import table_of
from cliquescope.core.runtime.limits import require_memory
from cliquescope.matching.arcs import ends_of
from cliquescope.query import entities
from cliquescope.query.scope import Context
from cliquescope.query.values import (
    BYTES_PER_ITEM,
    NODE,
    RELATIONSHIP,
    NodeId,
    PathIds,
    RelationshipId,
    to_values,
)
from cliquescope.results.entities import Node, Path, Relationship

_BYTES_PER_VALUE = 200


def finished(column: pl.Series, context: Context) -> pl.Series:
    """Replace a column's ids, at any depth, with the nodes, relationships and paths themselves."""
    may_hold_ids = column.dtype in (pl.Object, NODE, RELATIONSHIP) or isinstance(
        column.dtype, pl.Array
    )
    if not may_hold_ids:
        return column
    require_memory(len(column) * _BYTES_PER_VALUE * getattr(column.dtype, "size", 1))
    nodes: dict[int, Node] = {}
    relationships: dict[int, Relationship] = {}

    def convert(value: Any) -> Any:
        match value:
            case NodeId(id):
                return nodes[id] if id in nodes else nodes.setdefault(id, Node((), None, {}))
            case RelationshipId(id):
                return relationships.setdefault(id, Relationship())
            case PathIds(ids):
                return Path(
                    [convert(NodeId(node)) for node in ids[::2]],
                    [convert(RelationshipId(relationship)) for relationship in ids[1::2]],
                )
            case dict():
                return {name: convert(item) for name, item in value.items()}
            case list():
                return list(map(convert, value))
        return value

    values = list(map(convert, to_values(column)))
    ids = np.array(list(relationships), np.int64)
    starts, ends = (map(NodeId, nodes.tolist()) for nodes in ends_of(context.snapshot, ids))
    described = (
        entities.relationship_types(context, ids),
        starts,
        ends,
        entities.relationship_properties(context, ids),
    )
    for relationship, type, start, end, properties in zip(
        relationships.values(), *described, strict=True
    ):
        relationship.type, relationship.start, relationship.end = type, convert(start), convert(end)
        relationship.update(properties)
    _fill_nodes(nodes, context)
    return pl.Series(values, dtype=pl.Object)


def _fill_nodes(nodes: dict[int, Node], context: Context) -> None:
    ids, snapshot = np.array(list(nodes), np.int64), context.snapshot
    if context.bare_nodes:
        for node, handle in zip(nodes.values(), snapshot.handles_of(ids), strict=True):
            node.key = handle
        return
    width = len(snapshot.properties(np.unique(table_of(ids)).tolist()))
    require_memory(len(ids) * (_BYTES_PER_VALUE + width * BYTES_PER_ITEM))
    keys = snapshot.gather(ids, snapshot.keys).to_list()
    described = entities.node_labels(context, ids), keys, entities.node_properties(context, ids)
    for node, labels, key, properties in zip(nodes.values(), *described, strict=True):
        node.labels, node.key = tuple(labels), key
        node.update(properties)
