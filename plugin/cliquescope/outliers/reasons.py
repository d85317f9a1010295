"""Names the attribute pairs behind a score, with their values and counts, in plain words."""

from typing import Any

import numpy as np

from cliquescope.graph.arrays import Int64s
from cliquescope.graph.nodes import table_of
from cliquescope.outliers.attributes import Attribute
from cliquescope.outliers.clusters import spell
from cliquescope.outliers.shapes import DIGITS, Scorer

Reason = dict[str, Any]

_TERMS_PER_CHUNK = 1_000_000


def reasons(scorer: Scorer, ids: Int64s, count: int) -> list[list[Reason]]:
    """For each match, up to `count` pairs that add to its score, the largest first."""
    if not len(ids):
        return []
    pairs = [
        ((first, near), (second, far))
        for first, second, scores in scorer.links
        for near in scores.sides[0].attributes
        for far in scores.sides[1].attributes
    ]
    size = max(1, _TERMS_PER_CHUNK // max(1, len(pairs)))
    return [
        each
        for start in range(0, len(ids), size)
        for each in _explain(scorer, ids[start : start + size], count, pairs)
    ]


def _explain(
    scorer: Scorer,
    ids: Int64s,
    count: int,
    pairs: list[tuple[tuple[int, Attribute], tuple[int, Attribute]]],
) -> list[list[Reason]]:
    numbers = [nodes.number(ids[:, slot]) for slot, nodes in enumerate(scorer.shape.slots)]
    terms = [
        scores.terms(numbers[first], numbers[second]) for first, second, scores in scorer.links
    ]
    contribution, observed, expected = (
        np.hstack([np.empty((len(ids), 0)), *(each[part].reshape(len(ids), -1) for each in terms)])
        for part in range(3)
    )
    contribution = contribution.round(DIGITS)
    best = np.argsort(-contribution, axis=1, kind="stable")[:, :count]
    ends = _Ends(scorer, ids)
    explained = []
    for row, chosen in enumerate(best.tolist()):
        found = []
        for pair in (each for each in chosen if contribution[row, each] > 0):
            (source, source_words), (target, target_words) = (
                ends.describe(row, slot, attribute, int(attribute.codes[numbers[slot][row]]))
                for slot, attribute in sorted(pairs[pair], key=lambda end: end[0])
            )
            counts = int(observed[row, pair]), float(expected[row, pair])
            found.append(
                {
                    "text": _sentence(source_words, target_words, *counts),
                    "source": source,
                    "target": target,
                    "observed": counts[0],
                    "expected": counts[1],
                    "contribution": float(contribution[row, pair]),
                }
            )
        explained.append(found)
    return explained


class _Ends:
    """Looks each attribute up once for all matches."""

    def __init__(self, scorer: Scorer, ids: Int64s) -> None:
        self.scorer, self.ids = scorer, ids
        self._values: dict[tuple[int, str | None], list[Any]] = {}

    def describe(
        self, row: int, slot: int, attribute: Attribute, code: int
    ) -> tuple[dict[str, Any], str]:
        snapshot, name = self.scorer.snapshot, attribute.name
        if (slot, name) not in self._values:
            ids = self.ids[:, slot]
            column = (
                snapshot.gather(ids, snapshot.keys) if name is None else snapshot.values(ids, name)
            )
            self._values[slot, name] = column.to_list()
        value = spell(self._values[slot, name][row])
        table = snapshot.tables[int(table_of(self.ids[row, slot]))]
        label = "|".join(self.scorer.shape.slots[slot].labels or [table.label]) or "Node"
        group = None if attribute.descriptions is None else attribute.descriptions[code]
        end = {
            "variable": self.scorer.shape.variables[slot],
            "label": label,
            "attribute": table.key if name is None else name,
            "value": value,
            "group": group,
        }
        if name is None:
            return end, f"{label} {value}"
        return end, f"{label} with {name} {value}" + (f" (group: {group})" if group else "")


def _sentence(source: str, target: str, observed: int, expected: float) -> str:
    rough = f"{expected:,.0f}" if expected >= 10 else f"{expected:.1f}"
    if expected >= 1.5 * observed:
        links = "1 link" if observed == 1 else f"{observed:,} links"
        return f"{source} and {target}: {links} where {rough} would be expected"
    # The score also rewards rarity, for which "1 where 0.9 would be expected" explains nothing.
    if observed == 1:
        return f"{source} and {target}: the only such link"
    return f"{source} and {target}: one of only {observed:,} such links"
