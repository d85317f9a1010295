"""Names the member that is most to blame for a match's score, and what would be usual there."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from cliquescope.core.arrays import Floats, Int32s, Int64s, bucket
from cliquescope.core.graph.nodes import NodeId
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.outliers.attributes import bin_name
from cliquescope.outliers.contributions import Contributions, SlotAttribute, Subject, per_match
from cliquescope.outliers.reasons import reason
from cliquescope.outliers.scorer import Scorer

_VALUES_LISTED = 5


def suspects(scorer: Scorer, ids: Int64s, slot: int | None = None) -> list[dict[str, Any]]:
    """Name the suspect of each match, or describe the member in `slot` as the suspect."""
    return per_match(scorer, ids, _Suspects(scorer.snapshot, slot).of)


def _involved(parts: Contributions, subject: Subject) -> tuple[int, int]:
    """Give the two slots that a contribution casts doubt on.

    A link too many also does on its far end, unless the match has several nodes of that label.
    """
    source, target = subject.source.slot, subject.target.slot
    is_shared = subject.counts_links and parts.labels.count(parts.labels[target]) > 1
    return source, source if is_shared else target


def _to_blame(parts: Contributions) -> Int64s:
    """Find the slot of each match that its contributions involve most."""
    pairs = [sorted(_involved(parts, subject)) for subject in parts.subjects]
    slots, blame = np.array(pairs).reshape(-1, 2), np.zeros((len(parts.ids), len(parts.labels)))
    for slot in range(len(parts.labels)):
        blame[:, slot] = parts.contribution @ (slots == slot).sum(1)
    for near, far, scores in parts.links:
        first = scores.standing(0, parts.numbers[near])
        second = scores.standing(1, parts.numbers[far])
        of_link = parts.contribution @ (slots == sorted((near, far))).all(1)
        extra = parts.scorer.options.tuning.lesser_end_blame * of_link
        blame[:, near] += extra * (first < second)
        blame[:, far] += extra * (second < first)
    chosen: Int64s = blame.round(9).argmax(1)
    return chosen


class _Usual(NamedTuple):
    """The bins that an attribute has beside another value of the match, and how often."""

    weight: float
    own: SlotAttribute
    other: SlotAttribute
    counts: Floats
    """For each bin, over its window."""
    total: int


class _Suspects:
    def __init__(self, snapshot: Snapshot, slot: int | None) -> None:
        self._snapshot, self._slot, self._slots = snapshot, slot, lru_cache(1)(_to_blame)
        self._partners: dict[tuple[int, ...], tuple[Int64s, Int32s]] = {}
        self._names: dict[tuple[int, int], str] = {}

    def of(self, parts: Contributions, row: int) -> dict[str, Any]:
        slot = int(self._slots(parts)[row]) if self._slot is None else self._slot
        end, words = parts.describe(row, SlotAttribute(slot, None))
        found: dict[str, Any] = {
            "usual": None,
            "beside": None,
            "counts": [],
            "text": f"No single value of {words} stands out",
        }
        if usual := max(self._candidates(parts, row, slot), key=attrgetter("weight"), default=None):
            end, beside = parts.describe(row, usual.own)[0], parts.describe(row, usual.other)[1]
            if usual.other.slot == slot:
                beside = beside.removeprefix(f"{end['label']} with ")
            counts = self._counts(parts, row, usual)
            name, share = counts[0]["value"], counts[0]["count"] / usual.total
            if usual.own.attribute and usual.own.attribute.name:
                text, named = f"{words} has {end['attribute']} {end['value']}", name
            else:
                text = f"{words} does not fit"
                named = parts.wording.holder(parts.nodes[slot], int(usual.counts.argmax()), None)
            text = f"{text}; beside {beside}, {named} is usual ({share:.0%})"
            found = {"usual": name, "beside": beside, "counts": counts, "text": text}
        elif (column := next(self._about(parts, row, slot), None)) is not None:
            subject = parts.subjects[column]
            found["text"] = reason(parts, row, column)["text"]
            if subject.counts_links and subject.source.slot != slot:
                found["text"] = f"{words} may be one too many: {found['text']}"
        del end["group"]
        return {"node": NodeId(int(parts.ids[row, slot])), **end, **found}

    def _counts(self, parts: Contributions, row: int, usual: _Usual) -> list[dict[str, Any]]:
        """List the commonest bins, and the suspect's own."""
        attribute, own = usual.own.attribute, parts.code(row, usual.own)
        assert attribute
        present = np.flatnonzero(usual.counts)
        codes: list[int] = []
        for code in present[np.argsort(-usual.counts[present], kind="stable")].tolist():
            if code == own or not any(attribute.are_near(code, other) for other in [own, *codes]):
                codes.append(code)
            if len(codes) == _VALUES_LISTED:
                break
        listed = []
        for code in dict.fromkeys([*codes, own]):
            if (name := (id(attribute), code)) not in self._names:
                self._names[name] = bin_name(
                    self._snapshot, parts.nodes[usual.own.slot], attribute, code
                )
            listed.append(
                {"value": self._names[name], "count": int(usual.counts[code]), "isOwn": code == own}
            )
        return listed

    @staticmethod
    def _about(parts: Contributions, row: int, slot: int) -> Iterator[int]:
        for column in parts.strongest(row):
            if slot in _involved(parts, parts.subjects[column]):
                yield column

    def _candidates(self, parts: Contributions, row: int, slot: int) -> Iterator[_Usual]:
        """List usual values. One counts for more, the further it is ahead of the suspect's own."""
        tuning = parts.scorer.options.tuning
        against_link = 0.0  # The largest contribution so far that is no fault of a value.
        for column in islice(self._about(parts, row, slot), tuning.contributions_tried):
            subject, contribution = parts.subjects[column], parts.contribution[row, column]
            own, other = subject.source, subject.target
            if own.slot != slot:
                own, other = other, own
            if own.attribute is None or self._is_vouched_for(parts, row, subject, own):
                if self._slot is None:  # A ranked node is at fault, whatever its links add.
                    against_link = max(against_link, contribution)
                continue
            if contribution < tuning.outweighed_below * against_link:
                continue
            beside = self._beside(parts, row, subject, own, other)
            counts = own.attribute.windowed(np.bincount(beside, minlength=own.attribute.size))
            code = parts.code(row, own)
            lead = (counts.max() - counts[code]) / max(len(beside), 1)
            is_usual = counts.max() >= tuning.usual_share * len(beside)
            if lead > 0 and is_usual and not own.attribute.are_near(int(counts.argmax()), code):
                weight = contribution * lead**2
                if subject.scores is None:
                    weight *= tuning.own_values_weight
                yield _Usual(weight, own, other, counts, len(beside))

    def _is_vouched_for(
        self, parts: Contributions, row: int, subject: Subject, own: SlotAttribute
    ) -> bool:
        """Say whether a value fits its node's other links or values. Then the link is at fault."""
        if not (own.attribute and own.attribute.name):
            return False
        is_ranked_node, number = self._slot is not None, parts.numbers[own.slot][row]
        if is_ranked_node and subject.scores is None:  # Its record made the node suspect.
            return False
        sure = parts.scorer.options.tuning.sure_value_odds
        for near, far, scores in parts.links:
            if own.slot not in (near, far) or subject.scores not in (scores, None):
                continue
            end, odds = int(own.slot == far), 1.0
            if scores.record_weight:
                odds = scores.records[end].odds_of(number, own.attribute.name)
            if odds < 1 / sure and not is_ranked_node:
                return True
            is_doubted_twice = odds > sure and subject.scores is not None
            if scores.vouches_for(end, number) and not is_doubted_twice:
                return True
        return False

    def _beside(
        self,
        parts: Contributions,
        row: int,
        subject: Subject,
        own: SlotAttribute,
        other: SlotAttribute,
    ) -> Int32s:
        """List the bins of one end, in all links or nodes that have this match's at the other."""
        assert own.attribute
        assert other.attribute
        links = subject.counted_among(row) if subject.counted_among else None
        if links and own is not subject.source:
            links = links.flipped
        name = id(links.first) if links else 0, id(own.attribute), id(other.attribute)
        if name not in self._partners:
            near, far = own.attribute.codes, other.attribute.codes
            if links:
                near, far = near[links.first], far[links.second]
            known = (near >= 0) & (far >= 0)
            offsets, order = bucket(far[known], other.attribute.size)
            self._partners[name] = offsets, near[known][order]
        (offsets, codes), code = self._partners[name], parts.code(row, other)
        low, high = other.attribute.windows[code]
        return codes[offsets[low] : offsets[high + 1]]
