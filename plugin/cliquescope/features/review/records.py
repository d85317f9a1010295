"""Describes one record for a reviewer: its values, where it came from, and its neighbors."""

from typing import NamedTuple

from cliquescope.core.graph.schema import EdgeSchema
from cliquescope.features.audit.evidence import subject_of
from cliquescope.features.audit.stored import LinksAt, StoredRecords, Table
from cliquescope.features.review.changes import Record, Texts, rows_at
from cliquescope.features.review.standing import Finding, Standing


class Neighbor(NamedTuple):
    node: Record
    caption: str
    link_values: Texts
    exists: bool = True


class Neighbors(NamedTuple):
    """Some of the neighbors that a record has in one way."""

    title: str
    total: int
    listed: list[Neighbor]


class Described(NamedTuple):
    record: Record
    caption: str
    file: str | None
    line: int | None
    values: Texts
    neighbors: list[Neighbors]
    is_stored: bool = True


def describe_subject(
    stored: StoredRecords, standing: Standing, finding: Finding, listed: slice
) -> Described | None:
    """Describe a finding's record as it is now or, if it is not stored, as the audit met it."""
    subject = subject_of(finding)
    if subject is None:
        return None
    if place := stored.locate(subject, finding, standing):
        return describe(stored, *place, listed)
    caption, file, line = finding["record"], finding["file"], finding["line"]
    return Described(subject, caption, file, line, subject.values, _ends(stored, subject), False)


def describe(stored: StoredRecords, table: Table, row: int, listed: slice) -> Described:
    """Describe a stored record. Of each group of neighbors, only a part is `listed`."""
    ((caption, record),) = stored.named(table, [row])
    file, line = stored.place(table, row)
    if isinstance(table, EdgeSchema):
        neighbors = _ends(stored, record)
    else:
        neighbors = [
            _neighbors(stored, links, listed) for links in stored.links_at(table.label, row)
        ]
    return Described(record, caption, file, line, stored.values(table, row), neighbors)


def _ends(stored: StoredRecords, link: Record) -> list[Neighbors]:
    if isinstance(link.table, str):
        return []
    return [
        Neighbors(
            title, 1, [Neighbor(node, stored.caption(node), {}, stored.node_row(node) is not None)]
        )
        for title, node in zip(("From", "To"), link.nodes, strict=True)
    ]


def _neighbors(stored: StoredRecords, links: LinksAt, listed: slice) -> Neighbors:
    rows, label = links.neighbors[listed], links.label
    values = rows_at(links.rows[listed].tolist(), [], stored.edges(links.table).properties)
    described = zip(stored.nodes(label, rows), stored.captions(label, rows), values, strict=True)
    title = f"{links.table.type} {'to' if links.far_end else 'from'} {label or 'nodes'}"
    neighbors = [Neighbor(node, caption, link.values) for node, caption, link in described]
    return Neighbors(title, len(links.rows), neighbors)
