"""Splits the scores of matches into clues: pairs of attributes, and nodes' numbers of links."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl

from cliquescope.graph.arrays import Floats, Int32s, Int64s
from cliquescope.graph.errors import QueryError
from cliquescope.graph.limits import check_time
from cliquescope.outliers.attributes import Attribute, column_of_set
from cliquescope.outliers.clusters import spelt_at
from cliquescope.outliers.scores import MIXES, LinkScores
from cliquescope.outliers.shapes import DIGITS, Scorer

Value = TypeVar("Value")

_TERMS_PER_CHUNK = 1_000_000


class End(NamedTuple):
    slot: int
    attribute: Attribute | None
    """None in a clue about how many links the source has to this slot's label."""


class Clue(NamedTuple):
    source: End
    target: End
    scores: LinkScores | None
    """None if both ends are one node. The source is then the attribute that seems wrong."""


class Clues:
    """For matches whose slots have the same labels. The arrays have a column per clue."""

    def __init__(self, scorer: Scorer, ids: Int64s, labels: list[str], records: bool) -> None:
        self.scorer, self.ids, self.labels = scorer, ids, labels
        self.nodes = [scorer.snapshot.nodes([each]) for each in labels]
        self.numbers: list[Int32s] = [each.number(ids[:, at]) for at, each in enumerate(self.nodes)]
        self.clues: list[Clue] = []
        self.links: list[tuple[int, int, LinkScores]] = []
        self._columns: dict[tuple[int, str | None], pl.Series] = {}
        self._crowding: dict[tuple[int, int], tuple[Floats, Floats, Floats]] = {}
        self._parts: list[tuple[Floats, Floats, Floats]] = []
        for first, second, via in scorer.shape.links:
            near, far = sorted((first, second), key=labels.__getitem__)
            self.links.append((near, far, scorer.between(labels[near], labels[far], via)))
            self._add_link(*self.links[-1])
        for slot in range(len(labels)) if records and MIXES[scorer.options.method].records else ():
            self._add_record(slot)
        contribution, self.observed, self.expected = (
            np.hstack(
                [
                    np.empty((len(ids), 0)),
                    *(each[part].reshape(len(ids), -1) for each in self._parts),
                ]
            )
            for part in range(3)
        )
        self.contribution: Floats = contribution.round(DIGITS)

    def _add_link(self, near: int, far: int, scores: LinkScores) -> None:
        ends = self.numbers[near], self.numbers[far]
        terms, crowded = scores.terms(*ends)
        first, second = (
            [side.attributes[each] for each in side.originals] for side in scores.sides
        )
        self.clues += [Clue(End(near, a), End(far, b), scores) for a in first for b in second]
        self._parts.append(terms)
        degrees = scores.degrees_at(*ends).astype(np.float64)
        for end, (own, other) in enumerate(((near, far), (far, near))) if crowded.any() else ():
            # A node has one number of links to a label, however many of them the match has.
            if known := self._crowding.get(name := (own, id(scores))):
                known[0][:] += crowded[:, end]
                continue
            self._crowding[name] = (
                crowded[:, end],
                degrees[:, end],
                np.full(len(degrees), scores.usual_degrees[end]),
            )
            self.clues.append(Clue(End(own, None), End(other, None), scores))
            self._parts.append(self._crowding[name])

    def _add_record(self, slot: int) -> None:
        own = [
            (scores.records[end], scores.links.find(*(self.numbers[each] for each in ends)) >= 0)
            for *ends, scores in self.links
            for end in (0, 1)
            if ends[end] == slot
        ]
        if not own:
            return
        records, times = own[0][0], np.sum([linked for _, linked in own], axis=0)
        parts, observed, expected = records.terms(self.numbers[slot])
        turned = parts.transpose(0, 2, 1)
        leads = (parts > turned) | ((parts == turned) & np.tri(parts.shape[1], dtype=np.bool_))
        share = MIXES[self.scorer.options.method].records * times[:, None, None]
        attributes = records.side.attributes
        self.clues += [
            Clue(End(slot, a), End(slot, b), None) for a in attributes for b in attributes
        ]
        self._parts.append((share * (parts + turned) * leads, observed, expected))

    def code(self, row: int, end: End) -> int:
        assert end.attribute
        return int(end.attribute.codes[self.numbers[end.slot][row]])

    def strongest(self, row: int) -> Iterator[int]:
        """A match's clues, without those between two keys: every link is the only one there."""
        own = self.contribution[row]
        raising = np.flatnonzero(own > 0)
        for column in raising[np.argsort(-own[raising], kind="stable")].tolist():
            if any(
                each.attribute is None or each.attribute.name for each in self.clues[column][:2]
            ):
                yield column

    def value(self, slot: int, number: int, name: str | None) -> str:
        """A node's property or key, as text."""
        if (slot, name) not in self._columns:
            self._columns[slot, name] = column_of_set(self.scorer.snapshot, self.nodes[slot], name)
        return spelt_at(self._columns[slot, name], number)

    def describe(self, row: int, end: End) -> tuple[dict[str, Any], str]:
        """An end as a map and in words."""
        slot, attribute = end
        name, label = attribute.name if attribute else None, self.labels[slot] or "Node"
        value = self.value(slot, self.numbers[slot][row], name)
        group = None
        if attribute and attribute.descriptions is not None:
            group = attribute.descriptions[self.code(row, end)]
        described = {
            "variable": self.scorer.shape.variables[slot],
            "label": label,
            "attribute": name or self.scorer.snapshot.tables[self.ids[row, slot] >> 32].key,
            "value": value,
            "group": group,
        }
        if name is None:
            return described, f"{label} {value}"
        return described, f"{label} with {name} {value}" + (f" (group: {group})" if group else "")


def per_match(
    scorer: Scorer, ids: Int64s, read: Callable[[Clues, int], Value], records: bool = True
) -> list[Value]:
    """Read something off each match's clues."""
    if scorer.options.method not in MIXES:
        raise QueryError(
            f"The method '{scorer.options.method}' has no reasons",
            "it compares no attribute pairs. Use another method.",
        )
    found: list[Any] = [None] * len(ids)
    for rows, labels in scorer.by_labels(range(ids.shape[1]), ids) if len(ids) else ():
        start, size = 0, 32
        while len(chunk := rows[start : start + size]):
            check_time()
            clues = Clues(scorer, ids[chunk], labels, records)
            for row, place in enumerate(chunk.tolist()):
                found[place] = read(clues, row)
            start, size = start + size, _TERMS_PER_CHUNK // (len(clues.clues) + 1) + 1
    return found
