"""Names the evidence behind a score, with its values and counts, in plain words."""

from itertools import islice
from typing import Any

from cliquescope.core.arrays import Int64s
from cliquescope.outliers.contributions import Contributions, per_match
from cliquescope.outliers.scorer import Scorer
from cliquescope.outliers.wording import counted

Reason = dict[str, Any]


def reasons(scorer: Scorer, ids: Int64s, count: int) -> list[list[Reason]]:
    """List up to `count` contributions to each match's score, the largest first."""

    def strongest(parts: Contributions, row: int) -> list[Reason]:
        return [reason(parts, row, column) for column in islice(parts.strongest(row), count)]

    return per_match(scorer, ids, strongest)


def reason(parts: Contributions, row: int, column: int) -> Reason:
    """Put one contribution to one match into words, with its values and counts."""
    subject = parts.subjects[column]
    ends = [subject.source, subject.target]
    if not subject.counts_links:
        ends.sort(key=lambda end: end.slot)
    (source, source_words), (target, target_words) = (parts.describe(row, end) for end in ends)
    observed, expected = int(parts.observed[row, column]), float(parts.expected[row, column])
    if subject.remark:
        source["attribute"] = target["attribute"] = None
        text, observed, expected = subject.remark(row)
    elif subject.scores is None:
        other = target_words.removeprefix(f"{target['label']} with ")
        text = counted(f"{source_words} and {other}", "node", observed, expected)
    else:
        text = counted(f"{source_words} and {target_words}", "link", observed, expected)
    return {
        "text": text,
        "source": source,
        "target": target,
        "observed": observed,
        "expected": float(expected),
        "contribution": float(parts.merged(row)[column]),
    }
