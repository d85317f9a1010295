"""Names the member that is most to blame for a match's score, and what would be usual there."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from cliquescope.graph.arrays import Int32s, Int64s, bucket
from cliquescope.graph.nodes import NodeId
from cliquescope.graph.snapshot import Snapshot
from cliquescope.outliers.attributes import cluster_name
from cliquescope.outliers.clues import Clue, Clues, End, per_match
from cliquescope.outliers.reasons import reason
from cliquescope.outliers.shapes import Scorer

_LESSER_END = 0.1
"""Of a link's ends, the one with fewer links has less to vouch for it, and takes more blame."""
_OWN_VALUES = 0.25
"""A record's score falls on few clues, and a link's on many, so the former look too strong."""
_CLUES_TRIED, _VALUES_LISTED = 20, 5


def suspects(
    scorer: Scorer, ids: Int64s, slot: int | None = None, records: bool = True
) -> list[dict[str, Any]]:
    """With `slot`, that member is the suspect. Without `records`, only clues about links count."""
    return per_match(scorer, ids, _Suspects(scorer.snapshot, slot).of, records)


def _involved(clues: Clues, clue: Clue) -> tuple[int, int]:
    """A link too many casts doubt on its far end, unless the clue stands for several such ends."""
    source, target = clue.source.slot, clue.target.slot
    is_shared = clue.target.attribute is None and clues.labels.count(clues.labels[target]) > 1
    return source, source if is_shared else target


def _to_blame(clues: Clues) -> Int64s:
    """Each match's slot that its clues name most."""
    pairs = [sorted(_involved(clues, each)) for each in clues.clues]
    slots, blame = np.array(pairs).reshape(-1, 2), np.zeros((len(clues.ids), len(clues.labels)))
    for slot in range(len(clues.labels)):
        blame[:, slot] = clues.contribution @ (slots == slot).sum(1)
    for near, far, scores in clues.links:
        degrees = scores.degrees_at(clues.numbers[near], clues.numbers[far])
        own = clues.contribution @ (slots == sorted((near, far))).all(1)
        blame[:, near] += _LESSER_END * own * (degrees[:, 0] < degrees[:, 1])
        blame[:, far] += _LESSER_END * own * (degrees[:, 1] < degrees[:, 0])
    chosen: Int64s = blame.round(9).argmax(1)
    return chosen


class _Usual(NamedTuple):
    weight: float
    own: End
    other: End
    codes: Int32s
    counts: Int64s


class _Suspects:
    def __init__(self, snapshot: Snapshot, slot: int | None) -> None:
        self._snapshot, self._slot, self._slots = snapshot, slot, lru_cache(1)(_to_blame)
        self._partners: dict[tuple[int, ...], tuple[Int64s, Int32s]] = {}
        self._names: dict[tuple[int, int], str] = {}

    def of(self, clues: Clues, row: int) -> dict[str, Any]:
        slot = int(self._slots(clues)[row]) if self._slot is None else self._slot
        end, words = clues.describe(row, End(slot, None))
        found: dict[str, Any] = {
            "usual": None,
            "beside": None,
            "counts": [],
            "text": f"No single value of {words} stands out",
        }
        if usual := max(self._candidates(clues, row, slot), key=attrgetter("weight"), default=None):
            end, beside = clues.describe(row, usual.own)[0], clues.describe(row, usual.other)[1]
            if usual.other.slot == slot:
                beside = beside.removeprefix(f"{end['label']} with ")
            counts = self._counts(clues, row, usual)
            name, share = counts[0]["value"], counts[0]["count"] / usual.counts.sum()
            has_value = usual.own.attribute and usual.own.attribute.name
            text = (
                f"{words} has {end['attribute']} {end['value']}"
                if has_value
                else f"{words} does not fit"
            )
            text = f"{text}; beside {beside}, {name} is usual ({share:.0%})"
            found = {"usual": name, "beside": beside, "counts": counts, "text": text}
        elif (column := next(self._about(clues, row, slot), None)) is not None:
            source, target, _ = clues.clues[column]
            is_extra = target.attribute is None and source.slot != slot
            found["text"] = (
                f"{words} may be one too many: " * is_extra + reason(clues, row, column)["text"]
            )
        del end["group"]
        return {"node": NodeId(int(clues.ids[row, slot])), **end, **found}

    def _counts(self, clues: Clues, row: int, usual: _Usual) -> list[dict[str, Any]]:
        """The commonest clusters, and the suspect's own."""
        attribute, own = usual.own.attribute, clues.code(row, usual.own)
        assert attribute
        order = np.argsort(-usual.counts, kind="stable")
        listed = []
        for at in dict.fromkeys([*order[:_VALUES_LISTED], *np.flatnonzero(usual.codes == own)]):
            code = int(usual.codes[at])
            if (name := (id(attribute), code)) not in self._names:
                self._names[name] = cluster_name(
                    self._snapshot, clues.nodes[usual.own.slot], attribute, code
                )
            listed.append(
                {"value": self._names[name], "count": int(usual.counts[at]), "isOwn": code == own}
            )
        return listed

    @staticmethod
    def _about(clues: Clues, row: int, slot: int) -> Iterator[int]:
        for column in clues.strongest(row):
            if slot in _involved(clues, clues.clues[column]):
                yield column

    def _candidates(self, clues: Clues, row: int, slot: int) -> Iterator[_Usual]:
        """A clue counts for more, the more clearly it points to one other value."""
        for column in islice(self._about(clues, row, slot), _CLUES_TRIED):
            clue = clues.clues[column]
            own, other = clue[:2] if clue.source.slot == slot else (clue.target, clue.source)
            if own.attribute:
                codes, counts = np.unique(
                    self._beside(clues, row, clue, own, other), return_counts=True
                )
                shares = counts / counts.sum()
                lead = shares.max() - shares[codes == clues.code(row, own)].sum()
                if lead > 0:
                    weight = (
                        clues.contribution[row, column]
                        * lead**2
                        * (1 if clue.scores else _OWN_VALUES)
                    )
                    yield _Usual(weight, own, other, codes, counts)

    def _beside(self, clues: Clues, row: int, clue: Clue, own: End, other: End) -> Int32s:
        """The clusters of one end, in all links or nodes that have this match's at the other."""
        assert own.attribute
        assert other.attribute
        name = id(clue.scores), own is clue.source, id(own.attribute), id(other.attribute)
        if name not in self._partners:
            near, far = own.attribute.codes, other.attribute.codes
            if clue.scores:
                ends = clue.scores.links.rows, clue.scores.links.neighbors
                near, far = near[ends[own is not clue.source]], far[ends[own is clue.source]]
            known = (near >= 0) & (far >= 0)
            offsets, order = bucket(far[known], other.attribute.size)
            self._partners[name] = offsets, near[known][order]
        (offsets, codes), code = self._partners[name], clues.code(row, other)
        return codes[offsets[code] : offsets[code + 1]]
