"""Groups findings by their explanation, ranks the groups, and sums each up in a sentence."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from cliquescope.detection.suspects import quoted
from cliquescope.features.audit.suspicions import Cause, Suspicion
from cliquescope.outliers.finding_ids import id_of

_FEWEST_ALIKE = 5
"""So many different values that should all be the same one have a cause of their own."""
STATUSES = ["new", "open", "confirmed", "fixed", "dismissed", "resolved"]
"""A cause has the first that any of its findings has."""
UNSETTLED = STATUSES[:3]
_GRAVITY = {"missing": 0.8, "format": 0.75}
"""A gap or another way of writing matters less than a value that is false."""
_WITHOUT_SUGGESTION = {"missing": 0.5, "format": 0.7, "spelling": 0.7, "extreme": 0.8}
"""An oddity says less if nothing tells what it should have been."""
_SURENESS = 3
"""The power of the probability in a cause's rank. One sure fault outranks many doubtful ones."""

CAUSE_COLUMNS = ["cause", "status", "kind", "count", "probability", "summary"]
FINDING_COLUMNS = [
    *("finding", "cause", "status", "kind", "record", "property", "value", "suggestion"),
    *("probability", "reason", "file", "line"),
]


def cause_id(cause: Cause, *more: str | None) -> str:
    return "c" + id_of(repr((*cause.key, *more)))[1:]


def cause_ids(suspicions: Sequence[Suspicion]) -> list[str]:
    """Give each suspicion the id of its cause."""
    alike: dict[tuple[Cause, str | None], set[str | None]] = {}
    for suspicion in suspicions:
        alike.setdefault((suspicion.cause, suspicion.suggestion), set()).add(suspicion.value)
    ids = {}
    for (cause, suggestion), values in alike.items():
        is_apart = cause.key[0] == "contradiction" and suggestion and len(values) >= _FEWEST_ALIKE
        ids[cause, suggestion] = cause_id(cause, suggestion) if is_apart else cause_id(cause)
    return [ids[one.cause, one.suggestion] for one in suspicions]


def ranked(findings: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Give a row per cause, and the findings in the same order.

    What is probably wrong comes first, then what is only rare, and then what is settled.
    """
    status = pl.col("status").cast(pl.Enum(STATUSES))
    is_settled, probability = ~pl.col("status").is_in(UNSETTLED), pl.col("probability")
    kind = pl.col("kind")
    unexplained = kind.replace_strict(_WITHOUT_SUGGESTION, default=1.0)
    discount = pl.when(pl.col("suggestion").is_null()).then(unexplained).otherwise(1)
    weight = (probability * discount * kind.replace_strict(_GRAVITY, default=1.0)) ** _SURENESS
    findings = findings.sort(
        is_settled, probability.neg(), "file", "line", "finding", nulls_last=True
    )
    # A rule that many more records break by a little is only a tendency.
    strictness = (pl.len() / pl.max_horizontal(pl.col("exceptions").max(), pl.len())).sqrt()
    counted = ~is_settled | is_settled.all()
    is_there = (status != "resolved") | (status == "resolved").all()
    causes = findings.group_by("cause", maintain_order=True).agg(
        status=status.min(),
        kind=pl.col("kind").mode().min(),
        count=is_there.sum().cast(pl.Int64),
        probability=probability.filter(counted).mean().round(4),
        rank=weight.filter(counted).mean() * (1 + counted.sum().log() / 2) * strictness,
        example=pl.struct("heading", "record", "property", "value", "suggestion", "reason").first(),
        suggestions=pl.col("suggestion").filter(is_there).n_unique(),
    )
    stage = pl.when(is_settled).then(status.to_physical()).otherwise(pl.col("kind") == "rare")
    causes = causes.with_columns(pl.col("status").cast(pl.String))
    causes = causes.sort(stage, pl.col("rank").round(6).neg(), "cause")
    summaries = [_summary(*row) for row in causes.select("example", "count", "suggestions").rows()]
    causes = causes.with_columns(summary=pl.Series(summaries, dtype=pl.String))
    in_order = causes.select("cause").join(findings, "cause", maintain_order="left_right")
    return causes.select(CAUSE_COLUMNS), in_order


def _summary(example: dict[str, Any], count: int, suggestions: int) -> str:
    heading, record, value, suggestion = (
        example[name] for name in ("heading", "record", "value", "suggestion")
    )
    if count > 1 and suggestions == 1 and suggestion is not None:
        return f"{heading}. All should be {quoted(suggestion)}"
    if value is not None:
        record += f" has {example['property']} {quoted(value)}"
    if suggestion is not None:
        record += (
            f", which should be {quoted(suggestion)}"
            if value is not None
            else f" should have {quoted(suggestion)}"
        )
    return f"{heading}. For example, {record}" if count > 1 else f"{heading}: {record}"
