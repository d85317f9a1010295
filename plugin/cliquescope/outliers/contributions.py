"""Splits the scores of matches into what each pair of attributes and other evidence adds."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from cliquescope.core.arrays import Floats, Int32s, Int64s
from cliquescope.core.runtime.limits import check_time
from cliquescope.outliers.attributes import Attribute
from cliquescope.outliers.counts import Pairs
from cliquescope.outliers.link_scores import LinkScores
from cliquescope.outliers.links.evidence import Remark
from cliquescope.outliers.methods.model import Remarks, Terms
from cliquescope.outliers.scorer import DIGITS, Scorer
from cliquescope.outliers.wording import Wording

_TERMS_PER_CHUNK = 1_000_000


class SlotAttribute(NamedTuple):
    """An attribute of the node in one slot."""

    slot: int
    attribute: Attribute | None
    """None where the subject is the node's links."""


class Subject(NamedTuple):
    """What one contribution is about."""

    source: SlotAttribute
    target: SlotAttribute
    scores: LinkScores | None
    """None if both ends are one node. The source is then the attribute that seems wrong."""
    counted_among: Callable[[int], Pairs] | None = None
    """For two linked values, gives the links that one match's was compared with."""
    remark: Callable[[int], Remark] | None = None
    """For evidence from links, gives it in words for one match."""
    counts_links: bool = False
    """Whether that evidence is how many links the source has."""


class ScoredLink(NamedTuple):
    """Two slots, in the order that their scores have their labels in."""

    near: int
    far: int
    scores: LinkScores


class Contributions:
    """The parts of the scores of some matches whose slots have the same labels.

    `contribution`, `observed` and `expected` have a row per match and a column per subject.
    """

    def __init__(self, scorer: Scorer, ids: Int64s, labels: list[str]) -> None:
        self.scorer, self.ids, self.labels = scorer, ids, labels
        self.nodes = [scorer.snapshot.nodes([label]) for label in labels]
        self.numbers: list[Int32s] = [
            nodes.number(ids[:, slot]) for slot, nodes in enumerate(self.nodes)
        ]
        self.subjects: list[Subject] = []
        self.links: list[ScoredLink] = []
        self._repeatable: list[int] = []
        self.wording = Wording(scorer.snapshot)
        self._parts = [Terms(*np.empty((3, len(ids), 0)))]
        for first, second, via in scorer.shape.links:
            near, far = sorted((first, second), key=labels.__getitem__)
            self._add_link(ScoredLink(near, far, scorer.between(labels[near], labels[far], via)))
        if scorer.method.adds_record_scores:
            for slot in range(len(labels)):
                self._add_record(slot)
        contribution, self.observed, self.expected = (
            np.hstack([array.reshape(len(ids), -1) for array in arrays])
            for arrays in zip(*self._parts, strict=True)
        )
        self.contribution: Floats = contribution.round(DIGITS)

    def _add_link(self, link: ScoredLink) -> None:
        near, far, scores = link
        self.links.append(link)
        ends = self.numbers[near], self.numbers[far]
        explanation = scores.model.explain(*ends)
        self.subjects += [
            Subject(
                SlotAttribute(near, first),
                SlotAttribute(far, second),
                scores,
                explanation.counted_among,
            )
            for first in explanation.first_attributes
            for second in explanation.second_attributes
        ]
        self._parts.append(explanation.terms)
        if explanation.remarks:
            self._add_remarks(link, explanation.remarks)

    def _add_remarks(self, link: ScoredLink, remarks: Remarks) -> None:
        ends = SlotAttribute(link.near, None), SlotAttribute(link.far, None)
        self._repeatable += [len(self.subjects) + kind for kind in remarks.repeatable]
        for kind in range(remarks.contribution.shape[1]):
            source, target = ends[::-1] if remarks.ends.get(kind) == 1 else ends
            remark = cache(partial(_described, remarks, kind, self.wording))
            self.subjects.append(
                Subject(
                    source, target, link.scores, remark=remark, counts_links=kind in remarks.ends
                )
            )
        no_counts = np.zeros_like(remarks.contribution)
        self._parts.append(Terms(remarks.contribution, no_counts, no_counts))

    def _add_record(self, slot: int) -> None:
        """Add a slot's record score, which counts once for each of its links."""
        records, weights = None, np.zeros(len(self.ids))
        for near, far, scores in self.links:
            is_link = scores.pair.links.find(self.numbers[near], self.numbers[far]) >= 0
            for end_slot, end_records in zip((near, far), scores.records, strict=True):
                if end_slot == slot:
                    records = end_records
                    weights += scores.record_weight * is_link
        if records is None:
            return
        parts, observed, expected = records.explain(self.numbers[slot])
        # Two attributes that blame each other make one contribution, led by the likelier culprit.
        turned = parts.transpose(0, 2, 1)
        leads = (parts > turned) | ((parts == turned) & np.tri(parts.shape[1], dtype=np.bool_))
        self.subjects += [
            Subject(SlotAttribute(slot, suspect), SlotAttribute(slot, other), None)
            for suspect in records.attributes
            for other in records.attributes
        ]
        self._parts.append(
            Terms(weights[:, None, None] * (parts + turned) * leads, observed, expected)
        )

    def code(self, row: int, end: SlotAttribute) -> int:
        """Give the bin that a match has for an attribute."""
        assert end.attribute
        return int(end.attribute.codes[self.numbers[end.slot][row]])

    def merged(self, row: int) -> Floats:
        """Give a match's contributions, with those that say the same made one."""
        own: Floats = self.contribution[row].copy()
        columns: dict[str, int] = {}
        for column in self._repeatable:
            if own[column] > 0 and (remark := self.subjects[column].remark):
                first = columns.setdefault(remark(row).text, column)
                own[column], added = 0, own[column]
                own[first] += added
        return own

    def strongest(self, row: int) -> Iterator[int]:
        """List the columns that raise a match's score, the largest first.

        Those between two keys are left out, since every link is the only one between its ends.
        """
        own = self.merged(row)
        raising = np.flatnonzero(own > 0)
        for column in raising[np.argsort(-own[raising], kind="stable")].tolist():
            source, target, *_ = self.subjects[column]
            if any(end.attribute is None or end.attribute.name for end in (source, target)):
                yield column

    def describe(self, row: int, end: SlotAttribute) -> tuple[dict[str, Any], str]:
        """Describe a match's value for an attribute, as a map and in words."""
        slot, attribute = end
        name, label = attribute.name if attribute else None, self.labels[slot] or "Node"
        nodes, number = self.nodes[slot], self.numbers[slot][row]
        group = None
        if attribute and attribute.descriptions is not None:
            group = attribute.descriptions[self.code(row, end)]
        described = {
            "variable": self.scorer.shape.variables[slot],
            "label": label,
            "attribute": name or self.scorer.snapshot.tables[self.ids[row, slot] >> 32].key,
            "value": self.wording.value(nodes, number, name),
            "group": group,
        }
        return described, self.wording.holder(nodes, number, attribute)


def _described(remarks: Remarks, kind: int, wording: Wording, row: int) -> Remark:
    return remarks.describe(row, kind, wording)


def per_match[Value](
    scorer: Scorer, ids: Int64s, read: Callable[[Contributions, int], Value]
) -> list[Value]:
    """Read something off each match's contributions, a chunk of matches at a time."""
    found: list[Any] = [None] * len(ids)
    if not len(ids):
        return found
    for rows, labels in scorer.by_labels(range(ids.shape[1]), ids):
        start, size = 0, 32
        while len(chunk := rows[start : start + size]):
            check_time()
            parts = Contributions(scorer, ids[chunk], labels)
            for row, place in enumerate(chunk.tolist()):
                found[place] = read(parts, row)
            start, size = start + size, _TERMS_PER_CHUNK // (len(parts.subjects) + 1) + 1
    return found
