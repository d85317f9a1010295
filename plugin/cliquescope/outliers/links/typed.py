"""The links between two labels, split by relationship type and stored direction."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from cliquescope.core.arrays import Bools, Hashes, Int32s, Int64s
from cliquescope.core.graph.adjacency import Csr
from cliquescope.core.graph.nodes import NodeSet
from cliquescope.core.graph.sampling import link_hashes, node_hashes
from cliquescope.core.graph.schema import EdgeSchema
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.values.columns import nulls, stack, take
from cliquescope.detection.columns import Column
from cliquescope.detection.reading import unqualified
from cliquescope.outliers.counts import Pairs
from cliquescope.outliers.label_pair import LabelPair


class Trials(NamedTuple):
    """Pairs of nodes to judge as links of one type: real ones, wrong ones, or alternatives."""

    first: Int32s
    second: Int32s
    relationship: Int64s
    """The relationship whose properties each has."""
    origin: Pairs
    """The ends of that relationship."""
    is_moved: Bools
    """Whether the origin's link is left out of the evidence. For a real link it is."""
    is_accompanied: Bools
    """Whether a wrong link keeps one of the paths between its origin's ends."""

    @property
    def pairs(self) -> Pairs:
        return Pairs(self.first, self.second)

    def at(self, rows: slice | Int64s) -> Trials:
        origin = Pairs(self.origin.first[rows], self.origin.second[rows])
        flags = self.is_moved[rows], self.is_accompanied[rows]
        return Trials(self.first[rows], self.second[rows], self.relationship[rows], origin, *flags)

    @property
    def left_out(self) -> Pairs:
        """The link that each trial is judged without, or -1."""
        return Pairs(*(np.where(self.is_moved, ends, np.int32(-1)) for ends in self.origin))


@dataclass(frozen=True, eq=False)
class TypedLinks:
    """The links of one type and direction. Parallel relationships make one link."""

    type: str
    is_forward: bool
    """Whether they lead from `first` to `second`."""
    first: NodeSet
    second: NodeSet
    links: Csr
    hashes: Hashes
    link_of: Int64s
    """Each relationship's link, in ascending order. Without properties a link has only one."""
    properties: list[Column]

    def __len__(self) -> int:
        return len(self.links.neighbors)

    @cached_property
    def ends(self) -> Pairs:
        return Pairs(self.links.rows, self.links.neighbors)

    @property
    def nodes(self) -> tuple[NodeSet, NodeSet]:
        return self.first, self.second

    @property
    def is_one_label(self) -> bool:
        return self.first.labels == self.second.labels

    @cached_property
    def degrees(self) -> tuple[Int32s, Int32s]:
        """For each end, how many of these links each of its nodes has."""
        second = np.bincount(self.links.neighbors, minlength=len(self.second))
        return self.links.degrees.astype(np.int32), second.astype(np.int32)

    def relationships_of(self, links: Int64s) -> tuple[Int64s, Int64s]:
        """Give the first relationship of some links, and how many each has."""
        starts = np.searchsorted(self.link_of, links)
        return starts, np.searchsorted(self.link_of, links, "right") - starts

    def trials(self, relationships: Int64s) -> Trials:
        """Put some relationships on trial as they are."""
        links = self.link_of[relationships]
        ends, size = Pairs(self.ends.first[links], self.ends.second[links]), len(links)
        return Trials(*ends, relationships, ends, np.ones(size, np.bool_), np.zeros(size, np.bool_))

    def step(self, end: int) -> tuple[str, bool]:
        """Give the type, and whether it leads out of the nodes at one end."""
        return self.type, self.is_forward == (end == 0)


def typed_links(pair: LabelPair) -> Iterator[TypedLinks]:
    """Split a pair's links. Within one label, `first` has the sources."""
    snapshot = pair.snapshot
    groups: dict[tuple[str, bool], list[EdgeSchema]] = {}
    for table in snapshot.tables_between(pair.first, pair.second, pair.via):
        groups.setdefault((table.type, True), []).append(table)
    if not pair.is_one_label:
        for table in snapshot.tables_between(pair.second, pair.first, pair.via):
            groups.setdefault((table.type, False), []).append(table)
    read_properties(snapshot, [table for tables in groups.values() for table in tables])
    for (type, is_forward), tables in sorted(groups.items()):
        near, far, columns = _relationships(pair, tables, is_forward)
        if not len(near):
            continue
        links = Csr.from_pairs(near, far, len(pair.first))
        ignored = unqualified(pair.options.ignore, type)
        names = sorted(columns.keys() - ignored) if pair.options.attributes is None else []
        link_of, properties = _in_order(links, near, far, {name: columns[name] for name in names})
        hashes = link_hashes(links, *(node_hashes(snapshot, nodes) for nodes in pair.nodes))
        yield TypedLinks(type, is_forward, *pair.nodes, links, hashes, link_of, properties)


def read_properties(snapshot: Snapshot, tables: list[EdgeSchema]) -> None:
    """Read those tables that have properties in one go, and before their ends alone are."""
    snapshot.edges(list(filter(snapshot.reader.properties, tables)), properties=True)


def _relationships(
    pair: LabelPair, tables: list[EdgeSchema], is_forward: bool
) -> tuple[Int32s, Int32s, dict[str, pl.Series]]:
    """Read the ends and the properties of the relationships between a pair's nodes, less loops."""
    snapshot = pair.snapshot
    stored = snapshot.edges(tables, properties=any(map(snapshot.reader.properties, tables)))
    walked = [
        snapshot.walk(table, edges, 1 if is_forward else -1, *pair.nodes)
        for table, edges in zip(tables, stored, strict=True)
    ]
    near, far = np.hstack(walked)
    kept = np.flatnonzero((near >= 0) & (far >= 0))
    kept = kept[pair.first.ids[near[kept]] != pair.second.ids[far[kept]]]
    if pair.matched:
        kept = kept[pair.matched.find(near[kept], far[kept]) >= 0]
    columns = {
        name: take(
            stack([edges.properties.get(name, nulls(len(edges.source))) for edges in stored]), kept
        )
        for name in {name for edges in stored for name in edges.properties}
    }
    return near[kept], far[kept], columns


def _in_order(
    links: Csr, near: Int32s, far: Int32s, columns: dict[str, pl.Series]
) -> tuple[Int64s, list[Column]]:
    """Sort relationships by their link and values, so that the order of loading does not count."""
    properties = [column for name in columns if (column := Column(name, columns[name])).present]
    if not properties:
        return np.arange(len(links.neighbors)), []
    link_of = links.find(near, far)
    codes = pl.DataFrame([link_of, *(column.codes for column in properties)], orient="col")
    order = codes.select(pl.arg_sort_by(codes.columns)).to_series().to_numpy()
    return link_of[order], [Column(old.name, take(old.stored, order)) for old in properties]
