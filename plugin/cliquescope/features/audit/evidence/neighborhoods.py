"""Pictures a link, a clique or a node among its neighbors, and two duplicates side by side."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from cliquescope.core.arrays import Int64s
from cliquescope.core.graph.nodes import row_of, table_of
from cliquescope.core.graph.schema import EdgeSchema
from cliquescope.features.audit.evidence.pictures import (
    Member,
    Named,
    Neighborhood,
    Role,
    SideBySide,
    Tie,
)
from cliquescope.features.audit.stored import StoredRecords
from cliquescope.features.review.changes import Change, Record
from cliquescope.outliers.wording import plural

_NEIGHBORS_LISTED = 4
_VALUES_LISTED = 7


def around_link(stored: StoredRecords, link: Record, change: Change | None) -> Neighborhood:
    """Picture a link's ends and, if one is likelier, that node."""
    type, nodes = link.table[0], link.nodes
    ties = [Tie(0, 1, "suspect")]
    if change is None or isinstance(change.field, str) or change.new is None:
        members = _members(stored, nodes, ["", ""], type)
        title = f"The {type} link in doubt{_among_parallel(stored, link)}"
        return Neighborhood(
            f"{title}, and its ends' other neighbors",
            members,
            ties,
        )
    end = change.field
    nodes = [nodes[end], nodes[1 - end], change.changed_record.nodes[end]]
    return Neighborhood(
        f"The {type} link in doubt, the likelier one, and their ends' other neighbors",
        _members(stored, nodes, ["suspect", "", "suggested"], type),
        [*ties, Tie(1, 2, "suggested")],
    )


def _among_parallel(stored: StoredRecords, link: Record) -> str:
    table, (source, target) = stored.table(link.table), map(stored.node_row, link.nodes)
    if not isinstance(table, EdgeSchema) or source is None or target is None:
        return ""
    count = len(stored.rows_between(table, source, target))
    return f" (one of {count:,} between these two)" if count > 1 else ""


def around_nodes(stored: StoredRecords, nodes: Sequence[Record], suspect: Record) -> Neighborhood:
    """Picture one node, or the members of a clique."""
    roles: list[Role] = ["suspect" if node == suspect else "" for node in nodes]
    ties = [
        Tie(first, second, roles[first] or roles[second])
        for first, second in combinations(range(len(nodes)), 2)
    ]
    title = "The clique, and its members' other neighbors" if ties else "The node and its neighbors"
    return Neighborhood(title, _members(stored, nodes, roles, None), ties)


def _neighbors(stored: StoredRecords, node: Record, type: str | None = None) -> Int64s:
    """List the ids of a node's neighbors, those by one type first."""
    row, found = stored.node_row(node), [np.empty(0, np.int64)]
    all_links = [] if row is None else stored.links_at(str(node.table), row)
    for links in sorted(all_links, key=lambda links: links.table.type != type):
        found.append(
            stored.snapshot.table_number[links.label] << 32 | links.neighbors.astype(np.int64)
        )
    ids = np.concatenate(found)
    return ids[np.sort(np.unique(ids, return_index=True)[1])]


def _members(
    stored: StoredRecords, nodes: Sequence[Record], roles: Sequence[Role], type: str | None
) -> list[Member]:
    rows, tables = [stored.node_row(node) for node in nodes], stored.snapshot.table_number
    own_ids = [
        tables[str(node.table)] << 32 | row
        for node, row in zip(nodes, rows, strict=True)
        if row is not None
    ]
    around = [_neighbors(stored, node, type) for node in nodes]
    ids, counts = np.unique(np.concatenate(around), return_counts=True)
    members = []
    for node, row, role, neighbors in zip(nodes, rows, roles, around, strict=True):
        neighbors = neighbors[~np.isin(neighbors, own_ids)]
        is_shared = np.isin(neighbors, ids[counts > 1])
        chosen = np.argsort(~is_shared, stable=True)[:_NEIGHBORS_LISTED]
        listed = []
        for place in chosen:
            label = stored.snapshot.tables[table_of(neighbors[[place]])[0]].label
            at = row_of(neighbors[[place]])
            listed.append(
                Named(stored.nodes(label, at)[0], stored.captions(label, at)[0], is_shared[place])
            )
        unlisted = len(neighbors) - len(listed)
        members.append(
            Member(Named(node, stored.caption(node)), row is not None, role, listed, unlisted)
        )
    return members


def side_by_side(stored: StoredRecords, first: Record, copy: Record) -> SideBySide | None:
    """Picture two nodes that may be one thing, with what differs first."""
    table, rows = stored.table(first.table), [stored.node_row(node) for node in (first, copy)]
    if table is None or rows[0] is None or rows[1] is None:
        return None
    ours, theirs = stored.values(table, rows[0]), stored.values(table, rows[1])
    values = [(name, ours[name], theirs[name]) for name in ours if ours[name] or theirs[name]]
    values.sort(key=lambda value: value[1] == value[2])
    shared = np.intersect1d(_neighbors(stored, first), _neighbors(stored, copy))
    footnote = f"They have {plural(len(shared), 'neighbor')} in common."
    if unlisted := values[_VALUES_LISTED:]:
        differences = plural(sum(one != other for _, one, other in unlisted), "difference")
        footnote = f"And {plural(len(unlisted), 'more value')}, with {differences}. {footnote}"
    named = [Named(node, stored.caption(node)) for node in (first, copy)]
    return SideBySide("The two records side by side", named, values[:_VALUES_LISTED], footnote)
