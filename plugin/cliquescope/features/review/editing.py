"""Plans the edits that make some changes in a store, and refuses a change that is out of date."""

from collections.abc import Iterator, Sequence

import polars as pl

from cliquescope.core.graph.schema import EdgeSchema, NodeSchema
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.loads.origins import TableName
from cliquescope.features.review.changes import Change, Rows, StaleChangeError, concerned, rows_at
from cliquescope.features.review.link_editing import LinkPlanner
from cliquescope.features.review.values import as_value
from cliquescope.stores import edits

LinkColumns = dict[TableName, dict[str, pl.Series]]


def link_columns(snapshot: Snapshot, changes: Sequence[Change]) -> LinkColumns:
    """Read the properties of the tables that get new values, which tell those values' kinds."""
    names = {one.record.table for one in changes if one.is_skipped or isinstance(one.field, str)}
    tables = [table for table in snapshot.edge_tables if table.name in names]
    read = zip(tables, snapshot.edges(tables, properties=True), strict=True)
    return {table.name: edges.properties for table, edges in read}


def check_edits(snapshot: Snapshot, changes: Sequence[Change], columns: LinkColumns) -> None:
    """Refuse what `plan_edits` would, in less time."""
    _plan_steps(snapshot, changes, columns, False, edits.Edits())


def plan_edits(
    snapshot: Snapshot, changes: Sequence[Change], columns: LinkColumns, undo: bool = False
) -> edits.Edits:
    """Plan some changes, or else their reversal. One that is undone already is passed over."""
    planned = edits.Edits()
    for planner in _plan_steps(snapshot, changes, columns, undo, planned):
        planner.plan_origins()
    return planned


def _plan_steps(
    snapshot: Snapshot,
    changes: Sequence[Change],
    columns: LinkColumns,
    undo: bool,
    planned: edits.Edits,
) -> list[LinkPlanner]:
    planners = []
    by_table: dict[TableName, list[Change]] = {}
    for change in changes:
        by_table.setdefault(change.record.table, []).append(change)
    for name, own in by_table.items():
        if isinstance(name, str):
            if name not in snapshot.table_number:
                raise StaleChangeError(own[0])
            planned.steps += _node_edits(snapshot, snapshot.table(name), own, undo)
    for name, own in by_table.items():
        if not isinstance(name, str):
            if name not in snapshot.edge_table_named:
                raise StaleChangeError(own[0])
            table = snapshot.edge_table_named[name]
            planners.append(LinkPlanner(snapshot, table, own, columns.get(name, {}), planned))
            planners[-1].plan(undo)
    made = [change.reversed() if undo else change for change in changes]
    return [*planners, *_move_mirrors(snapshot, made, planned)]


def _node_edits(
    snapshot: Snapshot, table: NodeSchema, changes: list[Change], undo: bool
) -> Iterator[edits.Edit]:
    names = list({str(change.field) for change in changes})
    keys, columns = (
        snapshot.keys(table),
        dict(zip(names, snapshot.columns(table, names), strict=True)),
    )
    rows = Rows(rows_at(concerned([keys], changes), [keys], columns))
    for change in changes:
        if row := rows.to_change(change, undo):
            name, wanted = str(change.field), change.reversed() if undo else change
            old, new = (
                columns[name].slice(row.position, 1),
                as_value(wanted.new, name, columns[name]),
            )
            rows.apply(wanted, row)
            yield edits.SetValue(edits.StoredNode(table, row.position), name, old, new)


def mirrored_columns(snapshot: Snapshot) -> dict[tuple[str, str], EdgeSchema]:
    """Find each label and property whose column in the file also gave links, as a draft's may."""
    origins, found = snapshot.reader.origins, {}
    for table in snapshot.edge_tables:
        of_nodes = {source.name: source for source in origins.sources(table.source)}
        for source in origins.sources(table.name):
            own = of_nodes.get(source.name)
            if own and source.is_named and source.key_columns[:1] == own.key_columns != ():
                for name in snapshot.reader.properties(snapshot.table(table.source)):
                    if own.column_of(name) == source.key_columns[1]:
                        found[table.source, name] = table
    return found


def _move_mirrors(
    snapshot: Snapshot, changes: list[Change], planned: edits.Edits
) -> list[LinkPlanner]:
    """Move the link that says the same as a changed property, if its new end exists."""
    mirrors = mirrored_columns(snapshot) if planned.steps else {}
    moves: dict[EdgeSchema, list[Change]] = {}
    for change in changes:
        table = mirrors.get((str(change.record.table), str(change.field)))
        if table and change.old is not None and change.new is not None:
            record = change.record._replace(
                table=table.name, keys=(*change.record.keys, change.old)
            )
            moves.setdefault(table, []).append(change._replace(record=record, field=1))
    planners = [LinkPlanner(snapshot, table, own, {}, planned) for table, own in moves.items()]
    for planner in planners:
        planner.move_where_possible()
    return planners
