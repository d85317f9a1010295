"""Compares a load with a snapshot. All checks happen here, before any store writes anything."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from cliquescope.graph import tasks
from cliquescope.graph.errors import LoadError, suggest
from cliquescope.graph.reports import REJECTS, Guess, LoadReport, Notes, TableReport, by_cause
from cliquescope.graph.snapshot import Snapshot
from cliquescope.graph.tables import EdgeTable, Load, NodeTable
from cliquescope.stores.doubts import counts_from_zero, first_stranger, is_same_graph
from cliquescope.stores.dropping import count_severed, plan_node_removal
from cliquescope.stores.edge_rows import Resolved, create_missing, resolve
from cliquescope.stores.ends import by_attribute, by_id, through_path
from cliquescope.stores.lineage import LogStep
from cliquescope.stores.merge_edges import EdgeChanges, merge_edges
from cliquescope.stores.merge_labels import in_their_tables, refuse_twins
from cliquescope.stores.merge_nodes import NodeChanges, merge_nodes, unchanged_label


@dataclass(frozen=True)
class Changes:
    nodes: dict[str, NodeChanges]
    edges: list[EdgeChanges]
    log: list[LogStep]
    """Where the records that change came from."""
    report: LoadReport
    tables: list[str]
    """The labels and relationship tables that the sources fill."""


def plan_changes(snapshot: Snapshot, load: Load) -> Changes:
    notes = list(load.notes)
    node_tables = list(in_their_tables(snapshot, load.nodes))
    node_parts: dict[str, list[NodeTable]] = {}
    for nodes in node_tables:
        node_parts.setdefault(nodes.label, []).append(nodes)
    edge_tables = list(by_id(load.edges, node_tables, snapshot))
    labels = {label: merge_nodes(snapshot, parts, notes) for label, parts in node_parts.items()}
    _add_named_labels(snapshot, load, edge_tables, labels)
    for changes in labels.values():
        refuse_twins(snapshot, changes.label, changes.key, changes.added[changes.key])
        _settle_absent(snapshot, load, changes, notes)
    edges = _plan_edges(snapshot, load, edge_tables, labels)
    _require_same_nodes(load, labels, edges)
    notes += [
        f"{each.report.table}: {each.report.absent:,} stored relationships are not in the source "
        "and were kept. To delete them, load with replace=True (--replace)."
        for each in edges
        if each.report.absent and not load.mode.append
    ]
    node_reports = [
        each.report
        for each in labels.values()
        if each.report.read or each.removal or each.label in node_parts
    ]
    edge_reports = _with_severed(snapshot, labels, edges)
    guesses = [note for note in notes if isinstance(note, Guess)]
    report = LoadReport(
        node_reports, edge_reports, list(map(str, notes)), guesses, _skipped_rows(load, edges)
    )
    log = [*(_log_step(snapshot, each) for each in labels.values()), *(each.log for each in edges)]
    filled = [*node_parts, *(each.report.table for each in edges)]
    return Changes(labels, edges, [step for step in log if step], report, filled)


def _add_named_labels(
    snapshot: Snapshot, load: Load, tables: list[EdgeTable], labels: dict[str, NodeChanges]
) -> None:
    """Add the labels that only relationships and paths name, and the nodes that they create."""
    for table in tables:
        for end in (table.source, table.target):
            if end.label not in labels:
                labels[end.label] = unchanged_label(snapshot, end.label, end.key, end.keys.dtype)
        if table.on_missing == "create":
            create_missing(table, labels)
    lists = [table for table in tables if table.lists_nodes]
    if len(lists) == 1 and lists[0].source.label == lists[0].target.label:  # Several are parts.
        _note_numbered_list(snapshot, lists[0], labels[lists[0].source.label])
    on_paths = {each for path in load.paths for each in (path.source, path.through, path.target)}
    for label in sorted(on_paths - labels.keys()):
        if label not in snapshot.table_number:
            raise LoadError(
                f"A path names the label `{label}`, which has no nodes",
                suggest(label, {*labels, *snapshot.labels}, "labels"),
            )
        labels[label] = unchanged_label(snapshot, label, "", pl.String())


def _note_numbered_list(snapshot: Snapshot, table: EdgeTable, changes: NodeChanges) -> None:
    """An edge list that counts its nodes from 0, as the stored one did, is a graph of its own."""
    named = pl.concat([changes.stored_keys.filter(changes.is_named), changes.added[changes.key]])
    if not (
        table.origin.location and counts_from_zero(changes.stored_keys) and counts_from_zero(named)
    ):
        return
    rows = np.flatnonzero(changes.is_named).astype(np.int32)
    lineage, sources = changes.lineage(snapshot)[0], table.origin.places().sources_used()
    node = first_stranger(sources, lineage, rows, {}, np.zeros(len(rows), np.bool_))
    if node is not None:
        changes.stranger = f"{table.origin.source}: {changes.label} {named[node]!r}"


def _settle_absent(snapshot: Snapshot, load: Load, changes: NodeChanges, notes: Notes) -> None:
    """Count the stored nodes that the label's sources lack, or plan their removal."""
    is_absent = ~changes.is_named
    if not (changes.is_listed and is_absent.any()):
        return
    if load.mode.remove_absent:
        changes.removal = plan_node_removal(snapshot, snapshot.table(changes.label), is_absent)
        changes.report.deleted = int(changes.removal.deleted.sum())
        if count := int(changes.removal.unlabelled.sum()):
            notes.append(
                f"{changes.label}: {count:,} absent nodes only lost the label, since they have "
                "another and no load made them."
            )
        return
    changes.report.absent = int(is_absent.sum())
    if load.mode.replace or changes.is_described.any():  # Otherwise it is plainly a further part.
        notes.append(
            f"{changes.label}: {changes.report.absent:,} stored nodes are not in the source and "
            "were kept. To delete them, load with remove_absent=True (--remove-absent)."
        )


def _plan_edges(
    snapshot: Snapshot, load: Load, tables: list[EdgeTable], labels: Mapping[str, NodeChanges]
) -> list[EdgeChanges]:
    parts: dict[tuple[str, str, str], list[Resolved]] = {}
    edges: dict[tuple[str, str, str], EdgeChanges] = {}

    def merge(tables: list[EdgeTable], may_doubt: bool) -> None:
        names = [(each.type, each.source.label, each.target.label) for each in tables]
        resolved = tasks.run(lambda table: resolve(table, labels), tables)
        for name, part in zip(names, resolved, strict=True):
            parts.setdefault(name, []).append(part)
        for name in dict.fromkeys(names):
            # A doubt about the nodes is the greater one, and stops the load if it adds anything.
            knows_ends = not any(labels[label].stranger for label in name[1:])
            edges[name] = merge_edges(
                snapshot, parts[name], labels, load.mode, may_doubt and knows_ends
            )

    merge([by_attribute(each, labels, snapshot) for each in tables], may_doubt=True)
    for path in load.paths:  # Their links follow from others, so none corrects a stored one.
        merge([through_path(path, labels, list(edges.values()), snapshot)], may_doubt=False)
    return list(edges.values())


def _require_same_nodes(
    load: Load, labels: Mapping[str, NodeChanges], edges: list[EdgeChanges]
) -> None:
    """Refuse to merge two sources' nodes just because both count theirs from the start."""
    if load.mode.replace or load.mode.append:
        return
    for label, changes in labels.items():
        links = [each.report for each in edges if label in each.name[1:]]
        is_changed = any(each.added or each.updated for each in (changes.report, *links))
        if changes.stranger and is_changed and not is_same_graph(changes.report, links):
            raise LoadError(
                f"{changes.stranger} is only a number, which another source gave to a stored node",
                "to keep the two apart, give this one another `label`, or a `name` if its rows are "
                "the nodes. If they are the same nodes, load with replace=True (--replace) for a "
                "new version, or with append=True (--append) to add to them.",
            )


def _with_severed(
    snapshot: Snapshot, labels: Mapping[str, NodeChanges], edges: list[EdgeChanges]
) -> list[TableReport]:
    """The reports on relationships, with those that go because their nodes are removed."""
    deleted = {label: each.removal.deleted for label, each in labels.items() if each.removal}
    replaced = {each.name for each in edges}
    tables = [
        table
        for table in snapshot.edge_tables
        if deleted.keys() & {table.source, table.target} and table.name not in replaced
    ]
    counts = count_severed(snapshot, tables, deleted)
    return [each.report for each in edges] + [
        TableReport(str(table), deleted=count)
        for table, count in zip(tables, counts, strict=True)
        if count
    ]


def _log_step(snapshot: Snapshot, changes: NodeChanges) -> LogStep | None:
    if not (changes.report.read or changes.removal):
        return None
    lineage, incoming = changes.lineage(snapshot)
    return lineage.revise(incoming, changes.is_removed(np.arange(len(changes.stored_keys))))


def _skipped_rows(load: Load, edges: list[EdgeChanges]) -> pl.DataFrame:
    rejects = [(each.label, rows) for each in load.nodes for rows in each.rejects]
    rejects += [(each.report.table, rows) for each in edges for rows in each.rejects]
    frames = [
        rows.with_columns(table=pl.lit(name)).select(REJECTS.names()) for name, rows in rejects
    ]
    return by_cause(pl.concat([REJECTS.to_frame(), *frames]))
