"""Names the attribute pairs behind a score, with their values and counts, in plain words."""

from itertools import islice
from typing import Any

from cliquescope.core.arrays import Int64s
from cliquescope.outliers.contributions import Contributions, per_match
from cliquescope.outliers.scorer import Scorer

Reason = dict[str, Any]


def reasons(scorer: Scorer, ids: Int64s, count: int) -> list[list[Reason]]:
    """List up to `count` contributions to each match's score, the largest first."""

    def strongest(parts: Contributions, row: int) -> list[Reason]:
        return [reason(parts, row, column) for column in islice(parts.strongest(row), count)]

    return per_match(scorer, ids, strongest)


def reason(parts: Contributions, row: int, column: int) -> Reason:
    """Put one contribution to one match into words, with its values and counts."""
    ends = parts.subjects[column].source, parts.subjects[column].target
    counts_links = ends[0].attribute is None
    (source, source_words), (target, target_words) = (
        parts.describe(row, end)
        for end in sorted(ends, key=lambda end: 0 if counts_links else end.slot)
    )
    observed, expected = int(parts.observed[row, column]), float(parts.expected[row, column])
    if counts_links:
        source["attribute"] = target["attribute"] = None
        text = f"{source_words} has {observed:,} links to {target['label']} nodes"
        text += f", where {expected:,.0f} is usual"
    elif ends[0].slot == ends[1].slot:
        other = target_words.removeprefix(f"{target['label']} with ")
        text = _sentence(f"{source_words} and {other}", "node", observed, expected)
    else:
        text = _sentence(f"{source_words} and {target_words}", "link", observed, expected)
    return {
        "text": text,
        "source": source,
        "target": target,
        "observed": observed,
        "expected": expected,
        "contribution": float(parts.contribution[row, column]),
    }


def _sentence(subject: str, noun: str, observed: int, expected: float) -> str:
    rough = f"{expected:,.0f}" if expected >= 10 else f"{expected:.1f}"
    if expected >= 1.5 * observed:
        return (
            f"{subject}: {observed:,} {noun}{'s' * (observed != 1)} where {rough} would be expected"
        )
    # The score also rewards rarity, for which "1 where 0.9 would be expected" explains nothing.
    if observed == 1:
        return f"{subject}: the only such {noun}"
    return f"{subject}: one of only {observed:,} such {noun}s"
