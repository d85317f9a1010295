"""The ids of all nodes and relationships that the caller sees, sorted into tables."""

import hashlib
from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np
import polars as pl

from cliquescope.core.arrays import Int32s, Int64s, kernel
from cliquescope.core.graph.schema import Edges
from cliquescope.core.values.columns import locate
from cliquescope.stores.neo4j.cypher import RESERVED_LABEL
from cliquescope.stores.neo4j.layout import Layout
from cliquescope.stores.neo4j.primary_labels import LabelSet, Share
from cliquescope.stores.neo4j.records import Record
from cliquescope.worker.channel import Channel, decoded

_TYPE_SHIFT = 48
_TABLE_SPREAD = 16


class Scan:
    """One reading of the graph's ids from the jar.

    Receiving and hashing is all that happens at first, since an equal scan may be at hand.
    """

    def __init__(self, channel: Channel) -> None:
        digest = hashlib.sha256()

        def frame() -> bytes:
            digest.update(content := channel.frame())
            digest.update(len(content).to_bytes(4))
            return content

        channel.send("scan")
        self._labels: list[str] = decoded(frame())
        # The ids of all nodes, then those of each label's nodes, and last the relationships.
        self._frames = [list(iter(frame, b"")) for _ in range(len(self._labels) + 2)]
        self._types, unique = decoded(frame())
        self.unique: list[tuple[str, str]] = sorted(map(tuple, unique), reverse=True)
        self.digest = self.stamp = digest.hexdigest()[:32]
        """The stamp also covers which table each node is in, once `divide` has said so."""
        self._shares: list[Share] = []
        self.property_names: list[str] = decoded(channel.frame())

    def _take(self, place: int) -> Int64s:
        """Decode one list of ids, and let go of its frames."""
        frames, self._frames[place] = self._frames[place], []
        return np.frombuffer(b"".join(frames), "<i8")

    @cached_property
    def _ids(self) -> pl.Series:
        return pl.Series(self._take(0)).sort()

    @cached_property
    def members(self) -> dict[str, pl.Series]:
        """The ids of the nodes that carry each label, for the labels that have any."""
        lists = {label: self._take(place) for place, label in enumerate(self._labels, 1)}
        return {label: pl.Series(ids) for label, ids in lists.items() if len(ids)}

    @cached_property
    def _label_sets(self) -> tuple[list[LabelSet], Int32s]:
        """The combinations of labels, some of which no node has, and each node's."""
        sets: list[list[str]] = [[]]
        codes = np.zeros(len(self._ids), np.int32)
        for label, ids in self.members.items():
            places = locate(ids, self._ids)
            places = places[places >= 0]
            met = np.bincount(codes[places], minlength=len(sets)) > 0
            codes[places] = (np.cumsum(met) + len(sets) - 1)[codes[places]]
            sets += [[*sets[code], label] for code in np.flatnonzero(met)]
        return [tuple(sorted(labels)) for labels in sets], codes

    @cached_property
    def counts(self) -> dict[LabelSet, int]:
        """How many nodes have each combination of labels."""
        sets, codes = self._label_sets
        sizes = zip(sets, np.bincount(codes).tolist(), strict=False)
        return {labels: size for labels, size in sizes if size and RESERVED_LABEL not in labels}

    def stamp_for(self, shares: list[Share]) -> str:
        """Give the stamp that the scan would have if it were divided into these shares."""
        return self.digest + hashlib.sha256(repr(shares).encode()).hexdigest()[:16]

    def divide(self, shares: list[Share]) -> None:
        """Say which table each node is in. This comes once, before any table is asked for."""
        self._shares, self.stamp = shares, self.stamp_for(shares)

    @cached_property
    def _primary(self) -> list[str]:
        return sorted({share.primary for share in self._shares})

    @cached_property
    def _owners(self) -> Int32s:
        """Each node's table, or -1."""
        sets, codes = self._label_sets
        numbers = {label: number for number, label in enumerate(self._primary)}
        whole = {
            share.labels: numbers[share.primary] for share in self._shares if share.ids is None
        }
        owners = np.array([whole.get(labels, -1) for labels in sets], np.int32)[codes]
        for share in self._shares:
            if share.ids is not None:
                places = locate(pl.Series(share.ids, dtype=pl.Int64), self._ids)
                owners[places[places >= 0]] = numbers[share.primary]
        return owners

    @cached_property
    def tables(self) -> dict[str, pl.Series]:
        """The ids of each primary label's nodes, ascending."""
        return {
            label: self._ids.filter(self._owners == at) for at, label in enumerate(self._primary)
        }

    @cached_property
    def _links(self) -> dict[tuple[str, str, str], Int32s]:
        """For each type and two labels, a row per relationship with the places of its ends."""
        ids, table = self._ids.to_numpy(), np.empty(0, np.int32)
        if len(ids) and ids[-1] < _TABLE_SPREAD * len(ids):  # As usual, ids are dense.
            table = np.full(ids[-1] + 1, -1, np.int32)
            table[ids] = np.arange(len(ids), dtype=np.int32)
        records, self._frames[-1] = self._frames[-1], []
        places = np.empty((sum(map(len, records)) // 16, 2), np.int32)
        keys, start = np.empty(len(places), np.int64), 0
        for frame in records:
            start = _place(
                np.frombuffer(frame, "<i8"),
                ids,
                table,
                self._owners,
                len(self._primary),
                places,
                keys,
                start,
            )
        keys, starts, ends = _grouped(keys, places)
        shape = len(self._types), len(self._primary), len(self._primary)
        names = (np.unravel_index(key, shape) for key in keys)
        return {
            (self._types[kind], self._primary[source], self._primary[target]): ends[start:stop]
            for (kind, source, target), start, stop in zip(names, starts, starts[1:], strict=False)
        }

    def layout(self, keys: Mapping[str, str], records: list[Record]) -> Layout:
        layout = Layout.of(self._shares, self.counts, keys, list(self.members), records)
        return layout._replace(connections=sorted(map(list, self._links)))

    def edges(
        self, names: list[tuple[str, str, str]], handles: Callable[[str], pl.Series]
    ) -> list[Edges]:
        """Give the named tables' relationships. `handles` gives a label's ids in row order."""
        rows = np.zeros(len(self._ids), np.int32)
        for label in {label for _, source, target in names for label in (source, target)}:
            rows[locate(handles(label), self._ids)] = np.arange(len(self.tables[label]))
        return [
            Edges(rows.take(self._links[name][:, 0]), rows.take(self._links[name][:, 1]), {})
            for name in names
        ]


@kernel
def _place(
    records: Int64s,
    ids: Int64s,
    table: Int32s,
    owners: Int32s,
    tables: int,
    places: Int32s,
    keys: Int64s,
    row: int,
) -> int:
    """Find the ends of some relationships, and key each by its type and their tables, or by -1."""
    for start in range(0, len(records), 2):
        key = records[start + 1] >> _TYPE_SHIFT
        for end in range(2):
            id = records[start + end] & (1 << _TYPE_SHIFT) - 1
            if len(table):
                place = table[id] if id < len(table) else -1
            else:
                place = np.searchsorted(ids, id)
                place = place if place < len(ids) and ids[place] == id else -1
            places[row, end] = place
            key = (
                key * tables + owners[place] if min(key, place) >= 0 and owners[place] >= 0 else -1
            )
        keys[row] = key
        row += 1
    return row


@kernel
def _grouped(own: Int64s, places: Int32s) -> tuple[Int64s, Int64s, Int32s]:
    """Sort relationships by their keys, without those that have an end in no table."""
    numbers, keys, sizes = {-1: -1}, [-1], [0]
    groups, last, group = np.empty(len(places), np.int32), -1, -1
    for row, key in enumerate(own):
        if key != last:
            if key not in numbers:
                numbers[key] = len(keys) - 1
                keys.append(key)
                sizes.append(0)
            last, group = key, numbers[key]
        groups[row] = group
        sizes[group + 1] += group >= 0
    starts = np.cumsum(np.array(sizes))
    cursors, ends = starts.copy(), np.empty((starts[-1], 2), np.int32)
    for row in range(len(groups)):
        group = groups[row]
        if group >= 0:
            ends[cursors[group], 0], ends[cursors[group], 1] = places[row, 0], places[row, 1]
            cursors[group] += 1
    return np.array(keys[1:]), starts, ends
