"""What a reviewer, or a load, decided about a finding."""

from typing import Literal, NamedTuple

Verdict = Literal["confirmed", "dismissed", "open"]
Action = Literal[Verdict, "fixed", "undone", "resolved", "returned", "moved"]
"""A load says `resolved` if the source has taken a fix over, and `returned` if the wrong value is
back. `moved` marks a ledger whose decisions went on in another."""


class Decision(NamedTuple):
    id: str
    finding: str
    decision: Action
    who: str
    at: str
    note: str | None
    detail: str | None
    """As JSON: the finding as it was listed and, for a fix, the change."""
