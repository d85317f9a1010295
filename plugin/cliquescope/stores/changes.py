"""Compares a load with a snapshot. All checks happen here, before any store writes anything.

Say that the store has the Person 1, and a load has the Persons 1 and 2 with a link between them:

    changes = plan_changes(snapshot, load)
    people = changes.nodes["Person"]
    links = changes.edges[0].added
    people.keys                 # [1, 2]: the stored keys, then the added ones
    people.added[people.key]    # [2]
    links.source, links.target  # [0], [1]: positions in `people.keys`

`merge_nodes` plans each label, and then `merge_edges` plans each relationship table.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from cliquescope.core.errors import LoadError, suggest
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.loads.reports import REJECTS, Guess, LoadReport, Notes, TableReport, by_cause
from cliquescope.core.loads.skipped import SkippedRows, as_skipped
from cliquescope.core.loads.tables import EdgeTable, Load, LoadMode, NodeTable
from cliquescope.core.runtime import tasks
from cliquescope.stores.conflicts import without_conflicts
from cliquescope.stores.doubts import counts_from_zero, first_stranger, is_same_graph
from cliquescope.stores.dropping import count_severed, plan_node_removal
from cliquescope.stores.edge_rows import Resolved, create_missing, resolve
from cliquescope.stores.endpoints import by_attribute, by_id, through_path
from cliquescope.stores.lineage import LogStep
from cliquescope.stores.merge_edges import EdgeChanges, merge_edges
from cliquescope.stores.merge_labels import in_their_tables, refuse_twins
from cliquescope.stores.merge_nodes import NodeChanges, merge_nodes, unchanged_label


@dataclass(frozen=True)
class Changes:
    """All that a store has to write for one load."""

    nodes: dict[str, NodeChanges]
    edges: list[EdgeChanges]
    log: list[LogStep]
    """Where the records that change came from."""
    report: LoadReport
    tables: list[str]
    """The labels and relationship tables that the sources fill."""
    skipped: list[SkippedRows]


def plan_changes(snapshot: Snapshot, load: Load) -> Changes:
    """Work out what a load adds, updates and deletes, or refuse it with a `LoadError`."""
    notes = list(load.notes)
    node_tables = list(in_their_tables(snapshot, load.nodes))
    node_parts: dict[str, list[NodeTable]] = {}
    for nodes in node_tables:
        node_parts.setdefault(nodes.label, []).append(nodes)
    node_parts = {label: without_conflicts(parts) for label, parts in node_parts.items()}
    edge_tables = list(by_id(load.edges, node_tables, snapshot))
    labels = {label: merge_nodes(snapshot, parts, notes) for label, parts in node_parts.items()}
    _add_named_labels(snapshot, load, edge_tables, labels)
    for changes in labels.values():
        refuse_twins(snapshot, changes.label, changes.key, changes.added[changes.key])
        _settle_absent(snapshot, load, changes, notes)
    edges = _plan_edges(snapshot, load, edge_tables, labels)
    _require_same_nodes(load, labels, edges)
    for links in edges:
        if links.report.absent and not load.mode.append:
            notes.append(
                f"{links.report.table}: {links.report.absent:,} stored relationships are not in "
                "the source and were kept. To delete them, load with replace=True (--replace)."
            )
    node_reports = [
        changes.report
        for changes in labels.values()
        if changes.report.read or changes.removal or changes.label in node_parts
    ]
    edge_reports = _with_severed(snapshot, labels, edges)
    guesses = [note for note in notes if isinstance(note, Guess)]
    report = LoadReport(
        node_reports, edge_reports, list(map(str, notes)), guesses, _skipped_rows(node_parts, edges)
    )
    log = [_log_step(snapshot, changes, load.mode) for changes in labels.values()]
    log += [links.log for links in edges]
    filled = [*node_parts, *(links.report.table for links in edges)]
    skipped = [*_skipped_by_table(load.mode, node_parts, edge_tables, edges), *load.skipped]
    return Changes(labels, edges, [step for step in log if step], report, filled, skipped)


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
    on_paths = {label for path in load.paths for label in (path.source, path.through, path.target)}
    for label in sorted(on_paths - labels.keys()):
        if label not in snapshot.table_number:
            raise LoadError(
                f"A path names the label `{label}`, which has no nodes",
                suggest(label, {*labels, *snapshot.labels}, "labels"),
            )
        labels[label] = unchanged_label(snapshot, label, "", pl.String())


def _note_numbered_list(snapshot: Snapshot, table: EdgeTable, changes: NodeChanges) -> None:
    """Note a node of an edge list that may only share its number with a stored one.

    An edge list that counts its nodes from 0, as the stored one did, is a graph of its own.
    """
    named = pl.concat([changes.stored_keys.filter(changes.is_named), changes.added[changes.key]])
    if not (
        table.origin.location and counts_from_zero(changes.stored_keys) and counts_from_zero(named)
    ):
        return
    rows = np.flatnonzero(changes.is_named).astype(np.int32)
    lineage, _ = changes.lineage(snapshot)
    sources = table.origin.places().sources_used()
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
        names = [(table.type, table.source.label, table.target.label) for table in tables]
        resolved = tasks.run(lambda table: resolve(table, labels), tables)
        for name, part in zip(names, resolved, strict=True):
            parts.setdefault(name, []).append(part)
        for name in dict.fromkeys(names):
            _, source, target = name
            # A doubt about the nodes is the greater one, and stops the load if it adds anything.
            knows_ends = not (labels[source].stranger or labels[target].stranger)
            edges[name] = merge_edges(
                snapshot, parts[name], labels, load.mode, may_doubt and knows_ends
            )

    merge([by_attribute(table, labels, snapshot) for table in tables], may_doubt=True)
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
        links = [table.report for table in edges if label in table.ends]
        is_changed = any(report.added or report.updated for report in (changes.report, *links))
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
    """List the reports on relationships, with those that go because their nodes are removed."""
    deleted = {label: nodes.removal.deleted for label, nodes in labels.items() if nodes.removal}
    replaced = {links.name for links in edges}
    tables = [
        table
        for table in snapshot.edge_tables
        if deleted.keys() & set(table.ends) and table.name not in replaced
    ]
    counts = count_severed(snapshot, tables, deleted)
    severed = [
        TableReport(str(table), deleted=count)
        for table, count in zip(tables, counts, strict=True)
        if count
    ]
    return [links.report for links in edges] + severed


def _log_step(snapshot: Snapshot, changes: NodeChanges, mode: LoadMode) -> LogStep | None:
    if not (changes.report.read or changes.removal):
        return None
    lineage, incoming = changes.lineage(snapshot)
    return lineage.revise(
        incoming, changes.is_removed(np.arange(len(changes.stored_keys))), mode.replace
    )


def _skipped_by_table(
    mode: LoadMode,
    node_parts: Mapping[str, list[NodeTable]],
    edge_tables: list[EdgeTable],
    edges: list[EdgeChanges],
) -> Iterator[SkippedRows]:
    """Give what each table now lacks of the files that were read, or of any for a new version."""
    for label, parts in node_parts.items():
        files = {part.origin.file for part in parts}
        rows = [rows for part in parts for rows in (*part.rejects, *part.origin.cleared)]
        yield SkippedRows(label, as_skipped(rows), None if mode.remove_absent else files)
    for links in edges:
        origins = [
            table.origin
            for table in edge_tables
            if (table.type, table.source.label, table.target.label) == links.name
        ]
        files = {origin.file for origin in origins}
        rows = [*links.rejects, *(rows for origin in origins for rows in origin.cleared)]
        yield SkippedRows(links.name, as_skipped(rows), None if mode.replace else files)


def _skipped_rows(
    node_parts: Mapping[str, list[NodeTable]], edges: list[EdgeChanges]
) -> pl.DataFrame:
    rejects = [
        (nodes.label, rows)
        for parts in node_parts.values()
        for nodes in parts
        for rows in nodes.rejects
    ]
    rejects += [(links.report.table, rows) for links in edges for rows in links.rejects]
    frames = [
        rows.with_columns(table=pl.lit(name)).select(REJECTS.names()) for name, rows in rejects
    ]
    return by_cause(pl.concat([REJECTS.to_frame(), *frames]))
