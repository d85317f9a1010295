"""Replaces the ids in a query's result with nodes that outlive the snapshot."""

from typing import Any

import numpy as np
import polars as pl

from cliquescope.query import entities
from cliquescope.query.rows import require_memory
from cliquescope.query.scope import Context
from cliquescope.query.values import NODE, NodeId, to_values
from cliquescope.results.entities import Node

_BYTES_PER_VALUE = 200


def finished(column: pl.Series, context: Context) -> pl.Series:
    if column.dtype not in (pl.Object, NODE) and not isinstance(column.dtype, pl.Array):
        return column
    require_memory(len(column) * _BYTES_PER_VALUE)
    nodes: dict[int, Node] = {}

    def convert(value: Any) -> Any:
        if isinstance(value, NodeId):
            if value.id not in nodes:
                nodes[value.id] = Node((), None, {})
            return nodes[value.id]
        if isinstance(value, dict):
            return {name: convert(each) for name, each in value.items()}
        return list(map(convert, value)) if isinstance(value, list) else value

    values = list(map(convert, to_values(column)))
    _fill_nodes(nodes, context)
    return pl.Series(values, dtype=pl.Object)


def _fill_nodes(nodes: dict[int, Node], context: Context) -> None:
    ids, snapshot = np.array(list(nodes), np.int64), context.snapshot
    keys = snapshot.gather(ids, snapshot.keys).to_list()
    described = entities.node_labels(context, ids), keys, entities.node_properties(context, ids)
    for node, labels, key, properties in zip(nodes.values(), *described, strict=True):
        node.labels, node.key = tuple(labels), key
        node.update(properties)
