"""Names the attribute pairs behind a score, with their values and counts, in plain words."""

from typing import Any

import numpy as np

from cliquescope.graph.arrays import Int64s
from cliquescope.graph.nodes import table_of
from cliquescope.outliers.attributes import Attribute
from cliquescope.outliers.clusters import spell
from cliquescope.outliers.scores import LinkScores
from cliquescope.outliers.shapes import DIGITS, Scorer

Reason = dict[str, Any]

_TERMS_PER_CHUNK = 1_000_000


def reasons(scorer: Scorer, ids: Int64s, count: int) -> list[list[Reason]]:
    """For each match, up to `count` pairs that add to its score, the largest first."""
    explained: list[list[Reason]] = [[] for _ in range(len(ids))]
    for rows, labels in scorer.by_labels(range(ids.shape[1]), ids) if len(ids) else ():
        links = []
        for first, second, via in scorer.shape.links:
            near, far = sorted((first, second), key=labels.__getitem__)
            links.append((near, far, scorer.between(labels[near], labels[far], via)))
        pairs = [
            ((first, near), (second, far))
            for first, second, scores in links
            for near in scores.sides[0].attributes
            for far in scores.sides[1].attributes
        ]
        for chunk in np.array_split(
            rows, min(len(rows), len(rows) * len(pairs) // _TERMS_PER_CHUNK + 1)
        ):
            found = _explain(_Ends(scorer, ids[chunk], labels), count, links, pairs)
            for row, each in zip(chunk.tolist(), found, strict=True):
                explained[row] = each
    return explained


def _explain(
    ends: "_Ends",
    count: int,
    links: list[tuple[int, int, LinkScores]],
    pairs: list[tuple[tuple[int, Attribute], tuple[int, Attribute]]],
) -> list[list[Reason]]:
    ids = ends.ids
    numbers = [
        ends.scorer.snapshot.nodes([label]).number(ids[:, slot])
        for slot, label in enumerate(ends.labels)
    ]
    terms = [scores.terms(numbers[first], numbers[second]) for first, second, scores in links]
    contribution, observed, expected = (
        np.hstack([np.empty((len(ids), 0)), *(each[part].reshape(len(ids), -1) for each in terms)])
        for part in range(3)
    )
    # Every link is the only one between its two keys, so that pair explains nothing.
    telling = [near.name is not None or far.name is not None for (_, near), (_, far) in pairs]
    contribution = contribution.round(DIGITS) * np.array(telling)
    best = np.argsort(-contribution, axis=1, kind="stable")[:, :count]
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

    def __init__(self, scorer: Scorer, ids: Int64s, labels: list[str]) -> None:
        self.scorer, self.ids, self.labels = scorer, ids, labels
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
        label = self.labels[slot] or "Node"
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
