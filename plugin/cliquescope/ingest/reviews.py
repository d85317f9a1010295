"""Reads which findings a steward has dismissed."""

from typing import Any

from cliquescope.core.errors import LoadError
from cliquescope.core.values.columns import Kind
from cliquescope.ingest.kinds import attribute_column
from cliquescope.ingest.sources import read_table

_YES, _NO = ["x", "y", "yes", "true", "1", "dismissed", "ok"], ["", "n", "no", "false", "0"]


def dismissed_ids(source: Any) -> set[str]:
    """The `finding` of each row that has a mark under `dismissed`. The last mark counts."""
    names = ["finding", "dismissed"]
    raw = read_table(source, {"header": True}, names)
    ids, marks = (attribute_column(raw, raw.find(name), Kind.TEXT) for name in names)
    marks = marks.fill_null("").str.strip_chars().str.to_lowercase()
    is_unclear = ~marks.is_in(_YES + _NO)
    if is_unclear.any():
        row = is_unclear.arg_true()[0]
        raise LoadError(
            f"{raw.origin.place(row)}: {marks[row]!r} under `dismissed` is neither yes nor no",
            "write `yes` or `x` to hide a finding, and put remarks in another column.",
        )
    filled = marks != ""
    latest = dict(zip(ids.filter(filled).str.to_lowercase(), marks.filter(filled), strict=True))
    return {finding for finding, mark in latest.items() if finding and mark in _YES}
