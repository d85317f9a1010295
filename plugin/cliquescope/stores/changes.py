"""Compares a load with a snapshot. All checks happen here, before any store writes anything."""

from dataclasses import dataclass

import polars as pl

from cliquescope.graph import tasks
from cliquescope.graph.arrays import Int32s
from cliquescope.graph.errors import LoadError, suggest
from cliquescope.graph.snapshot import Snapshot
from cliquescope.graph.tables import EdgeTable, Load, LoadReport, NodeTable
from cliquescope.stores.ends import by_attribute, by_id, through_path
from cliquescope.stores.merge_edges import EdgeChanges, create_missing, find_ends, merge_edges
from cliquescope.stores.merge_nodes import NodeChanges, merge_nodes, refuse_twins, unchanged_label

_REJECTS = pl.Schema(
    {"source": pl.String(), "line": pl.Int64(), "table": pl.String(), "reason": pl.String()}
)


@dataclass(frozen=True)
class Changes:
    nodes: dict[str, NodeChanges]
    edges: list[EdgeChanges]
    report: LoadReport
    tables: list[str]
    """The labels and relationship tables that the sources fill."""


def plan_changes(snapshot: Snapshot, load: Load) -> Changes:
    notes = list(load.notes)
    node_parts: dict[str, list[NodeTable]] = {}
    for nodes in load.nodes:
        node_parts.setdefault(nodes.label, []).append(nodes)
    labels = {label: merge_nodes(snapshot, parts, notes) for label, parts in node_parts.items()}
    tables = list(by_id(load.edges, load.nodes, snapshot))
    for table in tables:
        for end in (table.source, table.target):
            if end.label not in labels:
                labels[end.label] = unchanged_label(snapshot, end.label, end.key, end.keys.dtype)
        if table.on_missing == "create":
            create_missing(table, labels)
    for label in {
        each for path in load.paths for each in (path.source, path.through, path.target)
    } - labels.keys():
        if label not in snapshot.table_number:
            raise LoadError(
                f"A path names the label `{label}`, which has no nodes",
                suggest(label, {*labels, *snapshot.labels}, "labels"),
            )
        labels[label] = unchanged_label(snapshot, label, "", pl.String())
    for each in labels.values():
        refuse_twins(snapshot, each)
    edge_parts: dict[tuple[str, str, str], list[tuple[EdgeTable, list[Int32s]]]] = {}
    edges: dict[tuple[str, str, str], EdgeChanges] = {}

    def merge(tables: list[EdgeTable]) -> None:
        names = [(each.type, each.source.label, each.target.label) for each in tables]
        ends = tasks.run(lambda table: find_ends(table, labels), tables)
        for name, table, own in zip(names, tables, ends, strict=True):
            edge_parts.setdefault(name, []).append((table, own))
        for name in dict.fromkeys(names):
            edges[name] = merge_edges(snapshot, edge_parts[name], labels, load.replace)

    merge([by_attribute(each, labels, snapshot) for each in tables])
    for path in load.paths:
        merge([through_path(path, labels, list(edges.values()), snapshot)])
    notes += [
        f"{each.report.table}: {each.report.absent:,} stored relationships are not in the source "
        "and were kept. To delete them, load with replace=True (--replace)."
        for each in edges.values()
        if each.report.absent
    ]
    node_reports = [
        each.report for each in labels.values() if each.report.read or each.label in node_parts
    ]
    rejects = [(each.label, rows) for each in load.nodes for rows in each.rejects]
    rejects += [(each.report.table, rows) for each in edges.values() for rows in each.rejects]
    skipped = pl.concat(
        [
            pl.DataFrame(schema=_REJECTS),
            *(
                rows.with_columns(table=pl.lit(name)).select(_REJECTS.names())
                for name, rows in rejects
            ),
        ]
    ).sort("source", "line", maintain_order=True)
    report = LoadReport(node_reports, [each.report for each in edges.values()], notes, skipped)
    return Changes(
        labels,
        list(edges.values()),
        report,
        [*node_parts, *(each.report.table for each in edges.values())],
    )
