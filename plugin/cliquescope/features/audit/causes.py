"""Groups findings by their explanation, ranks the groups, and sums each up in a sentence."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from cliquescope.detection.suspects import quoted
from cliquescope.features.audit.suspicions import PROBABLE, Suspicion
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
_KEYS_NAMED = 3
_SURENESS = 3
"""The power of the probability in a cause's rank. One sure fault outranks many doubtful ones."""

CAUSE_COLUMNS = ["cause", "status", "kind", "count", "probability", "summary"]
FINDING_COLUMNS = [
    *("finding", "cause", "status", "kind", "record", "property", "value", "suggestion"),
    *("probability", "reason", "file", "line"),
]


def cause_id(key: tuple[str | None, ...]) -> str:
    return "c" + id_of(repr(key))[1:]


def cause_ids(suspicions: Sequence[Suspicion]) -> list[str]:
    """Give each suspicion the id of its cause."""
    alike: dict[tuple[tuple[str | None, ...], str | None], set[str | None]] = {}
    for suspicion in suspicions:
        alike.setdefault((suspicion.cause.key, suspicion.suggestion), set()).add(suspicion.value)
    ids = {}
    for (key, suggestion), values in alike.items():
        is_apart = key[0] == "contradiction" and suggestion and len(values) >= _FEWEST_ALIKE
        ids[key, suggestion] = cause_id((*key, suggestion) if is_apart else key)
    return [ids[one.cause.key, one.suggestion] for one in suspicions]


def ranked(findings: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Give a row per cause, and the findings in the same order.

    What is probably wrong comes first, then what is only rare, and then what is settled.
    """
    status = pl.col("status").cast(pl.Enum(STATUSES))
    is_settled, probability = ~pl.col("status").is_in(UNSETTLED), pl.col("probability")
    kind = pl.col("kind")
    unexplained = kind.replace_strict(_WITHOUT_SUGGESTION, default=1.0)
    discount = pl.when(pl.col("suggestion").is_null()).then(unexplained).otherwise(1)
    sureness = probability * discount * kind.replace_strict(_GRAVITY, default=1.0)
    findings = findings.sort(
        is_settled, probability.neg(), "file", "line", "finding", nulls_last=True
    )
    counted = ~is_settled | is_settled.all()
    is_there = (status != "resolved") | (status == "resolved").all()
    causes = findings.group_by("cause", maintain_order=True).agg(
        status=status.min(),
        kind=pl.col("kind").mode().min(),
        count=is_there.sum().cast(pl.Int64),
        probability=probability.filter(counted).mean().round(4),
        rank=_rank(sureness.filter(counted)),
        example=pl.struct("heading", "record", "property", "value", "suggestion").first(),
        values=pl.col("value").filter(is_there).drop_nulls().unique(maintain_order=True),
        suggestions=pl.col("suggestion").filter(is_there).n_unique(),
    )
    stage = pl.when(is_settled).then(status.to_physical()).otherwise(pl.col("kind") == "rare")
    causes = causes.with_columns(pl.col("status").cast(pl.String))
    causes = causes.sort(stage, pl.col("rank").round(6).neg(), "cause")
    summaries = list(map(_summary, causes.iter_rows(named=True)))
    causes = causes.with_columns(summary=pl.Series(summaries, dtype=pl.String))
    in_order = causes.select("cause").join(findings, "cause", maintain_order="left_right")
    return causes.select(CAUSE_COLUMNS), in_order


def _rank(sureness: pl.Expr) -> pl.Expr:
    """Rank a cause by how sure its findings are, and by how many.

    Number counts only as far as they are sure, since many doubtful ones are likelier a custom. An
    order in time that many more records break by a little is only a tendency.
    """
    many = 1 + sureness.len().log() * (sureness.mean() - PROBABLE).clip(0)
    strictness = pl.len() / pl.max_horizontal(pl.col("out_of_order").max(), pl.len())
    return (sureness**_SURENESS).mean() * many * strictness


def _summary(cause: dict[str, Any]) -> str:
    """Give a cause's heading, with what its findings share or else with an example."""
    heading, record, name, value, suggestion = cause["example"].values()
    if cause["count"] > 1 and cause["suggestions"] == 1 and suggestion is not None:
        return f"{heading}. All should be {quoted(suggestion)}"
    if cause["count"] > 1 and cause["kind"] == "dangling":
        more = len(cause["values"]) - _KEYS_NAMED
        keys = ", ".join(map(quoted, cause["values"][:_KEYS_NAMED]))
        return f"{heading}: {keys} and {more:,} more" if more > 0 else f"{heading}: {keys}"
    if name and value is not None and cause["kind"] not in ("link", "dangling", "rare"):
        record += f" has {name} {quoted(value)}"
    if suggestion is not None:
        record += f", where {quoted(suggestion)} fits"
    return f"{heading}. For example, {record}" if cause["count"] > 1 else f"{heading}: {record}"
