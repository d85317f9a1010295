"""What a check says about a value, and the wording and arithmetic that all checks share."""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

FaultKind = Literal[
    "spelling", "format", "extreme", "placeholder", "missing", "contradiction", "rule", "repeat"
]

LEAST_PROBABILITY = 0.05
"""Weaker evidence is not kept."""
_LONGEST_QUOTE = 80


class Suspect(NamedTuple):
    probability: float
    kind: FaultKind
    reason: str
    suggestion: str | None = None
    rule: str | None = None
    """The rule that is broken, in words."""
    out_of_order: int = 0
    """If that is an order in time, how many records break it, also by too little to be suspect."""
    witness: int = -1
    """The row of the record that breaks a comparison. The blamed value may be a neighbor's."""
    grounds: str | None = None
    """The comparison or the peers that speak against it: `Grounds`, as JSON."""

    def scaled(self, factor: float) -> Suspect:
        return self._replace(probability=self.probability * factor)


type Suspects = dict[int, Suspect]
"""By the code of a distinct value, or by row. Each check says which."""


def strongest(findings: Iterable[Suspects]) -> Suspects:
    """Keep the likeliest finding for each place. It borrows a suggestion if it has none."""
    best: Suspects = {}
    for suspects in findings:
        for place, suspect in suspects.items():
            if suspect.probability < LEAST_PROBABILITY:
                continue
            if place in best:
                weaker, suspect = sorted((suspect, best[place]), key=lambda one: one.probability)
                if suspect.suggestion is None:
                    suspect = suspect._replace(suggestion=weaker.suggestion)
            best[place] = suspect
    return best


def rarity(count: Any, total: Any, half: float) -> Any:
    """Say how believable it is that `count` of `total` records are errors, and not a custom.

    It is near 1 for a few records, and ½ where their share is `half`. The first record counts
    half, since one odd record says little about a share.

    >>> [round(rarity(count, 1000, half=0.01), 2) for count in (1, 10, 50)]
    [1.0, 0.53, 0.04]
    """
    return 1 / (1 + ((count - 0.5) / total / half) ** 2)


def quoted(text: str) -> str:
    """Set a value off in a reason, and cut a long one short."""
    return f"`{text}`" if len(text) <= _LONGEST_QUOTE else f"`{text[:_LONGEST_QUOTE]}…`"


def times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count:,} times")
