"""Reads which findings a steward has dismissed."""

from typing import Any, NamedTuple

import polars as pl

from cliquescope.core.errors import LoadError
from cliquescope.core.values.columns import Kind
from cliquescope.ingest.kinds import attribute_column
from cliquescope.ingest.sources import read_table

_YES, _NO = ["x", "y", "yes", "true", "1", "dismissed", "ok"], ["", "n", "no", "false", "0"]


class Mark(NamedTuple):
    """What a reviewed list says of one finding."""

    is_dismissed: bool
    evidence: tuple[str, str] | None = None
    """The attribute and the value that were in doubt, if the list has them."""


def read_marks(source: Any) -> dict[str, Mark]:
    """Give each `finding` its last mark under `dismissed`."""
    names = ["finding", "dismissed"]
    raw = read_table(source, {"header": True}, names)

    def texts(name: str) -> pl.Series:
        return attribute_column(raw, raw.find(name), Kind.TEXT).fill_null("").str.strip_chars()

    ids, marks = (texts(name).str.to_lowercase() for name in names)
    is_unclear = ~marks.is_in(_YES + _NO)
    if is_unclear.any():
        row = is_unclear.arg_true()[0]
        raise LoadError(
            f"{raw.origin.place(row)}: {marks[row]!r} under `dismissed` is neither yes nor no",
            "write `yes` or `x` to hide a finding, and put remarks in another column.",
        )
    evidence: list[Any] = [None] * len(ids)
    if {"attribute", "value"} <= raw.columns.keys():
        evidence = list(zip(texts("attribute"), texts("value"), strict=True))
    rows = zip(ids, marks, evidence, strict=True)
    return {finding: Mark(mark in _YES, of) for finding, mark, of in rows if finding and mark}
