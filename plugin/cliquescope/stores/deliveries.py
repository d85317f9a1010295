"""Compares a delivery of raw files with the last one, which the store holds."""

from collections import Counter
from dataclasses import replace

from cliquescope.core.errors import LoadError
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.loads.tables import Load
from cliquescope.core.values.columns import nulls
from cliquescope.stores.ownership import users_kinds


def compare_with_last(snapshot: Snapshot, load: Load) -> None:
    """Refuse a delivery that has lost a whole table, and clear the columns that it has lost."""
    _require_rows(snapshot, load)
    given = {(nodes.label, name) for nodes in load.nodes for name in nodes.attributes}
    for place, nodes in enumerate(load.nodes):
        if nodes.refers or nodes.label not in snapshot.table_number:
            continue
        table = snapshot.table(nodes.label)
        stored = sorted(users_kinds(snapshot, nodes.label).keys() - {table.key})
        lacking = [name for name in stored if (nodes.label, name) not in given]
        columns = zip(lacking, snapshot.columns(table, lacking), strict=True)
        gaps = {name: nulls(len(nodes.keys)) for name, column in columns if column.count()}
        load.nodes[place] = replace(nodes, attributes=nodes.attributes | gaps)
        load.notes += [f"{nodes.origin.source} no longer has the column `{name}`." for name in gaps]


def _require_rows(snapshot: Snapshot, load: Load) -> None:
    sizes: Counter[str] = Counter()
    for nodes in load.nodes:
        if not nodes.refers:
            sizes[nodes.label] += len(nodes.keys)
    for edges in load.edges:
        if not edges.distinct:
            sizes[edges.type] += len(edges.source.keys)
    for name in (name for name, size in sizes.items() if not size):
        stored = snapshot.edges([table for table in snapshot.edge_tables if table.type == name])
        if len(snapshot.nodes([name])) or any(len(edges.source) for edges in stored):
            raise LoadError(
                f"The files have no rows for {name}, which the last ones had",
                "if that is meant, drop the label or the type first.",
            )
