"""Compares a load with a snapshot. All checks happen here, before any store writes anything."""

from dataclasses import dataclass

from cliquescope.graph.snapshot import Snapshot
from cliquescope.graph.tables import EdgeTable, Load, LoadReport, NodeTable
from cliquescope.stores.merge_edges import EdgeChanges, create_missing, merge_edges
from cliquescope.stores.merge_nodes import NodeChanges, merge_nodes, unchanged_label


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
    edge_parts: dict[tuple[str, str, str], list[EdgeTable]] = {}
    for table in load.edges:
        edge_parts.setdefault((table.type, table.source.label, table.target.label), []).append(
            table
        )
        for end in (table.source, table.target):
            if end.label not in labels:
                labels[end.label] = unchanged_label(snapshot, end.label, end.key, end.keys.dtype)
        if table.on_missing == "create":
            create_missing(table, labels)
    edges = [merge_edges(snapshot, parts, labels, load.replace) for parts in edge_parts.values()]
    notes += [
        f"{each.report.table}: {each.report.absent:,} stored relationships are not in the source "
        "and were kept. To delete them, load with replace=True (--replace)."
        for each in edges
        if each.report.absent
    ]
    node_reports = [
        each.report for each in labels.values() if each.report.read or each.label in node_parts
    ]
    report = LoadReport(node_reports, [each.report for each in edges], notes)
    return Changes(labels, edges, report, [*node_parts, *(each.report.table for each in edges)])
